/* Who may do what on the control socket, by the credentials that the kernel gives for the peer. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

enum access { ACCESS_NONE, ACCESS_READ, ACCESS_ORDER };

/* Each is a group's name or number, or NULL for nobody. The daemon's user and root may order. */
struct access_groups {
    const char *read, *order;
};

/* It may wait for the name service. */
enum access access_of_peer(int connection, const struct access_groups *groups);
