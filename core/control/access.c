#include "core/control/access.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/base/alloc.h"
#include "core/base/user_group.h"

/* Looked up each time: a directory server may be reachable only once the subnet is up. */
static bool is_in_group(const char *name, const gid_t *memberships, size_t count)
{
    gid_t group;
    if (name && user_group_find(name, &group))
        for (size_t i = 0; i < count; i++)
            if (memberships[i] == group)
                return true;
    return false;
}

static enum access access_of_user(uid_t user, const gid_t *memberships, size_t count,
                                  const struct access_groups *groups)
{
    if (user == 0 || user == geteuid() || is_in_group(groups->order, memberships, count))
        return ACCESS_ORDER;
    return is_in_group(groups->read, memberships, count) ? ACCESS_READ : ACCESS_NONE;
}

enum access access_of_peer(int connection, const struct access_groups *groups)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size))
        return ACCESS_NONE;
    gid_t *memberships = xreallocarray(NULL, NGROUPS_MAX + 1, sizeof(gid_t));
    memberships[0] = peer.gid;
    size = NGROUPS_MAX * sizeof(gid_t);
    if (getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, memberships + 1, &size))
        size = 0;
    enum access access = access_of_user(peer.uid, memberships, 1 + size / sizeof(gid_t), groups);
    free(memberships);
    return access;
}
