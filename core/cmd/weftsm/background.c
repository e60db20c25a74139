/* Running in the background, in a way that still reports a failed start to the shell. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/cmd/weftsm/daemon.h"

int background_begin(int *ready, struct error *error)
{
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) ? -1 : fork();
    if (child < 0)
        return error_set(error, errno, "cannot go into the background: %s", strerror(errno));
    if (child > 0) {
        char byte;
        close(ends[1]);
        _exit(read(ends[0], &byte, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    close(ends[0]);
    setsid();
    *ready = ends[1];
    return 0;
}

void background_ready(int ready)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        dup2(null, descriptor);
    close(null);
    dprintf(ready, "1");
    close(ready);
}

static void print_pid(FILE *out, const void *unused)
{
    (void)unused;
    fprintf(out, "%d\n", getpid());
}

int pidfile_write(const char *path, struct error *error)
{
    return file_replace(path, 0644, print_pid, NULL, error);
}
