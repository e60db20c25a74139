/*
 * weftsim adopts the orphans of the program that it runs, so that at the end it can find and stop
 * every descendant: one left behind would spin on a device that has gone.
 */
#include "core/cmd/weftsim/program.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/alloc.h"
#include "core/base/clock.h"
#include "core/base/guid_table.h"
#include "core/base/shared.h"
#include "vendor/sim/server/call.h"

#define GRACE (2 * SECOND)

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127, KILLED_BY_SIGNAL = 128 };

static void prepend_to_variable(const char *name, const char *item)
{
    const char *old = getenv(name);
    char *value = old && *old ? xasprintf("%s:%s", item, old) : xstrdup(item);
    setenv(name, value, 1);
    free(value);
}

/* The build tree has the shape of an installed prefix, so one relative path serves both. */
static int preload_library(struct error *error)
{
    char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return error_set(error, errno, "cannot read /proc/self/exe: %s", strerror(errno));
    char *path = xasprintf("%s/lib/weft/libweftsim.so", dirname(dirname(self)));
    int file = open(path, O_RDONLY | O_CLOEXEC), code = 0;
    if (file < 0) {
        code = error_set(error, errno, "cannot open %s: %s", path, strerror(errno));
    } else if (strpbrk(path, " :")) {
        /* The loader would split this path, skip the library and leave the real adapter in view. */
        char alias[64];
        snprintf(alias, sizeof alias, "/proc/%d/fd/%d", getpid(), file);
        prepend_to_variable("LD_PRELOAD", alias);
    } else {
        prepend_to_variable("LD_PRELOAD", path);
        close(file);
    }
    free(path);
    free(self);
    return code;
}

static sigset_t awaited_signals(void)
{
    static const int numbers[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        sigaddset(&signals, numbers[i]);
    return signals;
}

int program_prepare(const char *socket_name, struct error *error)
{
    char folder[PATH_MAX];
    bool relative = socket_name[0] != '@' && socket_name[0] != '/' && getcwd(folder, sizeof folder);
    char *absolute = relative ? xasprintf("%s/%s", folder, socket_name) : xstrdup(socket_name);
    setenv(SOCKET_VARIABLE, absolute, 1);
    free(absolute);
    /* AddressSanitizer would refuse to run with a library in front of its own. */
    prepend_to_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
    signal(SIGCHLD, SIG_DFL);
    return preload_library(error);
}

/* Between fork and exec, in a copy of a process that has threads. */
static _Noreturn void become(char **argv, pid_t parent, const sigset_t *mask)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    if (getppid() == parent)
        execvp(argv[0], argv);
    int code = errno;
    dprintf(STDERR_FILENO, "weftsim: cannot run %s: %s\n", argv[0], strerror(code));
    _exit(code == ENOENT ? NOT_FOUND : CANNOT_EXECUTE);
}

static int supervise(pid_t program, const sigset_t *signals)
{
    for (;;) {
        siginfo_t info;
        int number = sigwaitinfo(signals, &info), status;
        /* What the terminal sends has reached the program already. */
        if (number > 0 && number != SIGCHLD && info.si_code != SI_KERNEL)
            kill(program, number);
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
            if (ended == program)
                return WIFEXITED(status) ? WEXITSTATUS(status)
                                         : KILLED_BY_SIGNAL + WTERMSIG(status);
        }
    }
}

/* The process that a /proc/PID/stat file describes, if it is our child; else 0. */
static pid_t child_described_by(const char *path)
{
    char line[256] = "";
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    size_t size = fread(line, 1, sizeof line - 1, file);
    fclose(file);
    /* The line is "PID (NAME) S PARENT ...", and the name may hold anything. */
    const char *name_end = memrchr(line, ')', size);
    bool ours = name_end && strlen(name_end) > 4 && strtol(name_end + 4, NULL, 10) == getpid();
    return ours ? (pid_t)strtol(line, NULL, 10) : 0;
}

/* Each child is asked once, and killed if it is still there after the grace. */
static void stop_children(struct guid_table **asked, bool grace_over)
{
    glob_t found = {0};
    glob("/proc/[1-9]*/stat", GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        pid_t child = child_described_by(found.gl_pathv[i]);
        if (child > 0 && (grace_over || !guid_table_find(*asked, child, NULL))) {
            kill(child, grace_over ? SIGKILL : SIGTERM);
            guid_table_put(asked, child, 1);
        }
    }
    globfree(&found);
}

static void end_leftovers(void)
{
    struct guid_table *asked = NULL;
    int64_t start = clock_now();
    for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) >= 0;) {
        if (clock_now() - start > 3 * GRACE)
            break; /* it has become another user's */
        if (ended == 0) {
            stop_children(&asked, clock_now() - start > GRACE);
            usleep(5000);
        }
    }
    shared_unref(asked);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

/* Programs hold a descriptor each here; the program itself keeps the limit that it was given. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static int start_and_wait(char **argv, int *status, struct error *error)
{
    sigset_t signals = awaited_signals(), before;
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t parent = getpid(), program = fork();
    if (program < 0)
        return error_set(error, errno, "cannot start %s: %s", argv[0], strerror(errno));
    if (program == 0)
        become(argv, parent, &before);
    raise_descriptor_limit();
    *status = supervise(program, &signals);
    end_leftovers();
    return 0;
}

/*
 * A copy of a real fabric has its GUIDs. So an SM on it must not overwrite the real SM's files, and
 * weftctl must not mistake the real daemon for it.
 */
static const char *const folder_variables[] = {"OSM_CACHE_DIR", "OSM_TMP_DIR", "WEFT_RUN_DIR"};

static bool is_unset(const char *name)
{
    const char *value = getenv(name);
    return !value || !*value;
}

int program_run(char **argv, bool own_daemons, int *status, struct error *error)
{
    size_t count = ARRAY_SIZE(folder_variables) - !own_daemons, missing = 0;
    for (size_t i = 0; i < count; i++)
        missing += is_unset(folder_variables[i]);
    if (!missing)
        return start_and_wait(argv, status, error);

    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/weftsim.XXXXXX",
             is_unset("TMPDIR") ? "/tmp" : getenv("TMPDIR"));
    if (!mkdtemp(folder))
        return error_set(error, errno, "cannot create %s: %s", folder, strerror(errno));
    for (size_t i = 0; i < count; i++)
        setenv(folder_variables[i], folder, is_unset(folder_variables[i]));
    int code = start_and_wait(argv, status, error);
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    return code;
}
