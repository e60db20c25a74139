#include "core/control/socket.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/base/alloc.h"
#include "core/base/text.h"

static const char system_folder[] = "/run/weft";

static char *default_folder(bool personal)
{
    const char *chosen = getenv("WEFT_RUN_DIR");
    if (chosen && *chosen)
        return xstrdup(chosen);
    return personal ? xasprintf("/tmp/weft-%u", (unsigned)geteuid()) : xstrdup(system_folder);
}

/* Anyone can make a folder in /tmp, and could then stand in for the daemon. */
static bool folder_is_ours(const char *folder)
{
    struct stat status;
    return lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/* A new socket that is bound or connected to `path`; -1 with errno set on failure. */
static int open_socket(const char *path, bool bound)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    memcpy(address.sun_path, path, strlen(path));
    int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return -1;
    /* The file that bind makes takes this mode, so it is never open to others. */
    if (bound ? fchmod(descriptor, 0600) || bind(descriptor, &address, sizeof address) ||
                    listen(descriptor, SOMAXCONN)
              : connect(descriptor, &address, sizeof address)) {
        int code = errno;
        close(descriptor);
        errno = code;
        return -1;
    }
    return descriptor;
}

/* 0 if a daemon listens there, and otherwise why not. */
static int probe(const char *path)
{
    int descriptor = open_socket(path, false);
    if (descriptor < 0)
        return errno;
    close(descriptor);
    return 0;
}

static int listen_at(char *path, struct listener *listener, struct error *error)
{
    struct stat status;
    bool exists = lstat(path, &status) == 0, is_socket = exists && S_ISSOCK(status.st_mode);
    if (is_socket && probe(path) == ECONNREFUSED)
        unlink(path);
    int descriptor = open_socket(path, true);
    if (descriptor >= 0) {
        *listener = (struct listener){.descriptor = descriptor, .path = path};
        return 0;
    }
    int code = errno;
    error_set(error, code, "cannot make the control socket %s: %s; name another with --control",
              path,
              code != EADDRINUSE ? strerror(code)
              : is_socket        ? "another daemon listens there"
                                 : "a file that is not a socket is in the way");
    free(path);
    return code;
}

int socket_listen(const char *path, uint64_t port_guid, bool simulated, struct listener *listener,
                  struct error *error)
{
    if (path)
        return listen_at(xstrdup(path), listener, error);
    char *folder = default_folder(simulated || geteuid() != 0);
    int code = mkdir(folder, 0700) && errno != EEXIST ? errno : 0;
    if (code || !folder_is_ours(folder))
        code = error_set(error, code ? code : EPERM,
                         "cannot keep the control socket in %s: %s; name a path with --control",
                         folder, code ? strerror(code) : "others can write there");
    /* Emulated fabrics repeat each other's GUIDs. */
    for (unsigned copy = 1; !code || code == EADDRINUSE; copy++) {
        char suffix[16] = "";
        if (copy > 1)
            snprintf(suffix, sizeof suffix, "-%u", copy);
        code = listen_at(xasprintf("%s/0x%016" PRIx64 "%s.sock", folder, port_guid, suffix),
                         listener, error);
        if (!code)
            break;
    }
    free(folder);
    listener->is_in_default_folder = true;
    return code;
}

int socket_open_to_all(const struct listener *listener, struct error *error)
{
    char *copy = xstrdup(listener->path);
    const char *folder = dirname(copy);
    struct stat status;
    bool is_hidden = listener->is_in_default_folder && stat(folder, &status) == 0 &&
                     (status.st_mode & 0755) != 0755;
    int code = 0;
    if ((is_hidden && chmod(folder, 0755)) || chmod(listener->path, 0666))
        code = error_set(error, errno, "cannot open the control socket %s to a group: %s",
                         listener->path, strerror(errno));
    free(copy);
    return code;
}

void socket_unlisten(struct listener *listener)
{
    unlink(listener->path);
    close(listener->descriptor);
    free(listener->path);
}

static int connect_to(const char *path, int *descriptor, struct error *error)
{
    *descriptor = open_socket(path, false);
    if (*descriptor >= 0)
        return 0;
    int code = errno;
    return error_set(error, code == EACCES ? EACCES : ENOTCONN, "cannot reach weftsm at %s: %s; %s",
                     path, strerror(code),
                     code == EACCES
                         ? "only the user who runs it may ask, unless control_read_group is set"
                         : "is it running?");
}

/* Collects the sockets in the default folders whose names start with `prefix`. */
static void list_sockets(const char *prefix, glob_t *found)
{
    char *folders[] = {default_folder(false), default_folder(true)};
    size_t count = strcmp(folders[0], folders[1]) != 0 && folder_is_ours(folders[1]) ? 2 : 1;
    for (size_t i = 0; i < count; i++) {
        char *pattern = xasprintf("%s/%s*.sock", folders[i], prefix);
        glob(pattern, i ? GLOB_APPEND : 0, NULL, found);
        free(pattern);
    }
    free(folders[0]);
    free(folders[1]);
}

int socket_connect(const char *which, int *descriptor, struct error *error)
{
    char prefix[24] = "";
    uint64_t guid;
    if (which && (strncmp(which, "0x", 2) != 0 || !text_number(which, UINT64_MAX, &guid)))
        return connect_to(which, descriptor, error);
    if (which)
        snprintf(prefix, sizeof prefix, "0x%016" PRIx64, guid);

    glob_t found = {0};
    list_sockets(prefix, &found);
    const char *live = NULL;
    int code = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        if (probe(path) == ECONNREFUSED)
            continue;
        if (live && !code)
            code =
                error_set(error, ENOTUNIQ, "several SMs run here; choose with --control: %s", live);
        if (live)
            error_set(error, code, "%s, %s", error->text, path);
        live = path;
    }
    if (!live && access(system_folder, R_OK) && errno == EACCES)
        code = error_set(error, EACCES, "found no weftsm of yours, and only root can look in %s",
                         system_folder);
    else if (!live)
        code =
            error_set(error, ENOTCONN,
                      "no weftsm is running here%s%s; start one, name its socket with --control, "
                      "or work offline with --fabric",
                      which ? " on port " : "", prefix);
    else if (!code)
        code = connect_to(live, descriptor, error);
    globfree(&found);
    return code;
}
