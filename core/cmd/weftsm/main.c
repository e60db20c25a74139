/* weftsm: opens the log and the port, starts the SM, and waits for signals. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/cmd/weftsm/daemon.h"
#include "core/control/capture/file.h"
#include "core/control/control.h"
#include "core/policy/policy_record.h"
#include "vendor/sim/simulation.h"
#include "vendor/umad.h"

/* As systemd.exec(5) says to tell it. There, a line that also went to syslog would show twice. */
static bool is_stdout_the_journal(void)
{
    struct stat out = {0};
    char identity[48];
    const char *journal = getenv("JOURNAL_STREAM");
    fstat(STDOUT_FILENO, &out);
    snprintf(identity, sizeof identity, "%ju:%ju", (uintmax_t)out.st_dev, (uintmax_t)out.st_ino);
    return journal && strcmp(journal, identity) == 0;
}

static int open_log(const struct options *options, struct error *error)
{
    bool use_syslog = !options->simulate && !options->dry_run;
    log_set_levels(options->log_flags);
    return log_open(&(struct log_settings){.path = options->log_file,
                                           .prefix = options->log_prefix,
                                           .truncate = !options->accum_log_file,
                                           .size_limit = (uint64_t)options->log_max_size << 20,
                                           .use_terminal = !use_syslog || !is_stdout_the_journal(),
                                           .use_syslog = use_syslog,
                                           .use_journald = use_syslog},
                    error);
}

static void warn_of_other_subnets(const struct fabric *fabric, const struct options *options)
{
    struct fabric_outside outside = fabric_outside_subnet(fabric, options->guid);
    const struct fabric_node *node = outside.example;
    if (node)
        log_warning("%s: %zu of its %zu nodes, such as \"%s\", are not on this subnet and stay "
                    "unmanaged; -g 0x%016" PRIx64 " chooses the subnet of that one",
                    options->simulate, outside.count, fabric->nodes.count, node->description,
                    node->ports[fabric_first_endport(node)].guid);
}

static struct transport *open_simulated_port(struct daemon *daemon, const struct options *options,
                                             struct error *error)
{
    char socket[32], guid[24];
    snprintf(socket, sizeof socket, "@weftsm-%d", getpid());
    snprintf(guid, sizeof guid, "0x%016" PRIx64, options->guid);
    struct simulation_settings settings = {.sim.seed = options->seed,
                                           .socket = options->once ? NULL : socket};
    struct fabric_variation variation = {options->cut, options->shuffle, options->seed};
    struct fabric *fabric = fabric_load(options->simulate, &variation, error);
    if (!fabric)
        return NULL;
    warn_of_other_subnets(fabric, options);
    daemon->simulation = simulation_new(fabric, &settings, error);
    fabric_free(fabric);
    if (!daemon->simulation)
        return NULL;
    if (settings.socket)
        log_info("to run other programs on this simulated fabric: weftsim attach %s -- COMMAND",
                 socket);
    return simulation_transport(daemon->simulation, options->guid ? guid : NULL, error);
}

static int open_port_and_state(void *context, const struct options *options, const char **folder,
                               struct error *error)
{
    struct daemon *daemon = context;
    if ((options->daemon && background_begin(&daemon->ready, error)) || open_log(options, error))
        return EINVAL;
    daemon->transport = tap_open(options->simulate ? open_simulated_port(daemon, options, error)
                                                   : umad_transport_open(options->guid, error));
    if (!daemon->transport)
        return ENODEV;
    log_info("Weft " WEFT_VERSION " on %s, port GUID 0x%016" PRIx64, daemon->transport->name,
             daemon->transport->port_guid);
    if (options->dry_run)
        log_info("this is a dry run: the log tells what would be done, and nothing is written");
    int code = state_folder_open(&daemon->state_folder, options->cache_dir,
                                 daemon->transport->port_guid, options->dry_run, error);
    *folder = daemon->state_folder.path;
    return code;
}

static int start(struct daemon *daemon, struct error *error)
{
    const struct options *options = &daemon->policy->options;
    if (options->capture) {
        daemon->capture = capture_file_start(daemon->transport, options->capture,
                                             (uint64_t)options->capture_size << 20, error);
        if (!daemon->capture)
            return EINVAL;
    }
    daemon->sm = sm_prepare(daemon->transport, daemon->policy, error);
    if (!daemon->sm)
        return EBUSY;
    policy_log_warnings(daemon->policy);
    daemon->record = policy_record_writer(options);
    state_writer_save(daemon->record, daemon->policy);
    chores_start(daemon);

    if (!options->once) {
        struct control_settings settings = {daemon->sm, daemon->transport, daemon->start_policy,
                                            chores_reload, daemon};
        daemon->control = control_start(&settings, error);
        if (!daemon->control)
            return EINVAL;
    }
    if (options->pidfile && pidfile_write(options->pidfile, error))
        return EINVAL;
    if (daemon->ready >= 0)
        background_ready(daemon->ready);
    /* Last, so that whoever sees SUBNET UP finds the control socket and the pid file. */
    sm_begin(daemon->sm);
    return 0;
}

static void serve(struct daemon *daemon, const sigset_t *signals)
{
    for (int number; sigwait(signals, &number) == 0;) {
        if (number == SIGUSR1) {
            log_reopen();
        } else if (number == SIGHUP) {
            daemon->hangup = true;
            wakeup_signal(&daemon->wakeup);
        } else {
            break;
        }
    }
    if (daemon->start_policy->options.pidfile)
        unlink(daemon->start_policy->options.pidfile);
}

enum { STOP_DEADLINE_SECONDS = 3 };

static void exit_now(int signal)
{
    (void)signal;
    _exit(EXIT_SUCCESS);
}

/* A blocked log or disk must not keep a dying SM on its port. Files are whole at any instant. */
static void limit_stop(void)
{
    signal(SIGALRM, exit_now);
    alarm(STOP_DEADLINE_SECONDS);
}

static void stop(struct daemon *daemon)
{
    if (daemon->sm) {
        sm_cancel_orders(daemon->sm);
        control_stop(daemon->control);
        chores_stop(daemon);
        sm_stop(daemon->sm);
        state_writer_free(daemon->record);
        log_info("stopped");
    }
    capture_file_stop(daemon->capture);
    if (daemon->transport)
        daemon->transport->ops->close(daemon->transport);
    state_folder_close(&daemon->state_folder);
    simulation_free(daemon->simulation);
    shared_unref(daemon->policy);
    shared_unref(daemon->start_policy);
    wakeup_destroy(&daemon->wakeup);
}

int main(int argc, char **argv)
{
    int status;
    if (policy_run_command(argc, (const char *const *)argv, &status))
        return status;

    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    heap_start();

    struct error error;
    struct daemon daemon = {.ready = -1, .reload_lock = PTHREAD_MUTEX_INITIALIZER};
    wakeup_init(&daemon.wakeup);
    daemon.start_policy =
        policy_load(argc, (const char *const *)argv, open_port_and_state, &daemon, &error);
    daemon.policy = shared_ref(daemon.start_policy);
    bool has_started = daemon.policy && start(&daemon, &error) == 0;
    if (has_started)
        serve(&daemon, &signals);
    if (has_started && !daemon.start_policy->options.once)
        limit_stop();
    stop(&daemon);

    const char *failure = has_started ? daemon.outcome.text : error.text;
    if (*failure)
        log_fatal(failure);
    log_close();
    return *failure ? EXIT_FAILURE : EXIT_SUCCESS;
}
