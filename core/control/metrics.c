/*
 * Every series carries the SM's port GUID as the label sm, so that the files of several SMs on one
 * host can share a collector. A port's error counter appears once it is above zero.
 */
#include "core/control/metrics.h"

#include <string.h>
#include <time.h>

#include "core/base/state_writer.h"
#include "core/control/commands/commands.h"
#include "core/control/concerns.h"
#include "core/control/metrics_links.h"
#include "core/control/output.h"
#include "core/control/perfmgr/perfmgr.h"
#include "core/control/state.h"
#include "core/control/view.h"
#include "core/control/watch/watch.h"
#include "routing/routes.h"
#include "sa/inspect.h"

struct writer {
    FILE *out;
    char sm[GUID_TEXT_SIZE];
    const char *family;
};

void metrics_print_family(FILE *out, const char *name, const char *help)
{
    const char *last_word = strrchr(name, '_');
    bool is_counter = last_word && strcmp(last_word, "_total") == 0;
    fprintf(out, "# HELP weft_%s %s\n# TYPE weft_%s %s\n", name, help, name,
            is_counter ? "counter" : "gauge");
}

static void family(struct writer *writer, const char *name, const char *help)
{
    metrics_print_family(writer->out, name, help);
    writer->family = name;
}

/* `labels` holds names and values in turn, and ends in NULL. */
static void sample(struct writer *writer, double value, const char *const *labels)
{
    FILE *out = writer->out;
    fprintf(out, "weft_%s{sm=\"%s\"", writer->family, writer->sm);
    for (; *labels; labels += 2) {
        fprintf(out, ",%s=", labels[0]);
        print_quoted(out, labels[1]);
    }
    fprintf(out, "} %.15g\n", value);
}

static void labelled(struct writer *writer, const char *label, const char *text, double value)
{
    sample(writer, value, (const char *[]){label, text, NULL});
}

static void single(struct writer *writer, const char *name, const char *help, double value)
{
    family(writer, name, help);
    labelled(writer, NULL, NULL, value);
}

static double seconds(int64_t duration)
{
    return (double)duration / SECOND;
}

static void write_sm(struct writer *writer, const struct sm_status *status)
{
    family(writer, "build_info", "The version of weftsm.");
    labelled(writer, "version", WEFT_VERSION, 1);
    single(writer, "timestamp_seconds", "When these metrics were taken.", (double)time(NULL));
    family(writer, "sm_state", "1 for the state that the SM is in.");
    for (unsigned state = SM_NOT_ACTIVE; state <= SM_MASTER; state++)
        labelled(writer, "state", sm_state_name(state), state == status->state);
    single(writer, "subnet_up", "1 if this SM has brought the subnet up.", status->subnet_up);
    single(writer, "sm_priority", "The priority of this SM.", status->priority);
    single(writer, "other_sms", "The other SMs on the subnet.", status->peer_count);
    unsaved_list unsaved = state_writers_unsaved();
    single(writer, "unsaved_state_files", "State files that wait for a full or blocked disk.",
           unsaved.count);
    VECTOR_FREE(&unsaved);
    single(writer, "state_write_failures_total", "Attempts to write a state file that failed.",
           state_writers_failures());
    single(writer, "sweeps_total", "Sweeps and repairs that have ended.", status->sweeps);
    single(writer, "last_sweep_timestamp_seconds", "When the last one ended.",
           status->last_sweep.ended.tv_sec);
    family(writer, "last_sweep_phase_seconds", "The time that each of its phases took.");
    for (unsigned phase = 0; phase < PHASE_COUNT; phase++)
        labelled(writer, "phase", sweep_phase_name(phase),
                 seconds(status->last_sweep.phases[phase]));
}

static void write_view(struct writer *writer, const struct view *view)
{
    if (view->is_standby)
        single(writer, "standby_has_copy", "1 if this standby has a copy of the master's view.",
               view->map != NULL);
    if (view->is_standby && view->map)
        single(writer, "standby_copy_age_seconds", "How long ago that copy was last current.",
               seconds(view_age(view)));
}

static void write_fabric(struct writer *writer, struct control *control, const struct map *map)
{
    struct map_counts counts = map_count(map);
    family(writer, "nodes", "The nodes of the subnet.");
    labelled(writer, "type", node_type_name(NODE_SWITCH), counts.switches);
    labelled(writer, "type", node_type_name(NODE_CA), counts.cas);
    labelled(writer, "type", node_type_name(NODE_ROUTER), counts.routers);
    single(writer, "lids", "The unicast LIDs in use.", counts.lids);
    single(writer, "links", "The cables that have a link.", counts.links);
    single(writer, "active_links", "The links that are Active at both ends.", counts.active_links);
    single(writer, "virtual_ports", "The virtual ports that are not Down.", counts.vports);
    single(writer, "active_virtual_ports", "The virtual ports that are Active.",
           counts.active_vports);

    single(writer, "credit_loop", "1 if the routes have a credit loop.",
           map->routes && map->routes->credit_loop);

    unsigned by_kind[PROBLEM_KINDS] = {0};
    problem_list problems = control_find_problems(control, map);
    VECTOR_FOR_EACH(problem, &problems)
        by_kind[problem->kind]++;
    VECTOR_FREE(&problems);
    family(writer, "problems", "The ports and links that need attention.");
    for (unsigned kind = 0; kind < PROBLEM_KINDS; kind++)
        labelled(writer, "kind", problem_kind_name(kind), by_kind[kind]);
}

static void write_pipeline(struct writer *writer, const struct pipeline_stats *stats)
{
    const struct receiver_stats *first = stats->receivers, *end = first + stats->receiver_count;
    single(writer, "uptime_seconds", "The time since weftsm started.", seconds(stats->uptime));
    family(writer, "mads_total", "The MADs that each receiver has handled.");
    for (const struct receiver_stats *receiver = first; receiver < end; receiver++)
        labelled(writer, "receiver", receiver->name, receiver->count);
    family(writer, "mad_wait_seconds_total", "The time that they waited for a worker.");
    for (const struct receiver_stats *receiver = first; receiver < end; receiver++)
        labelled(writer, "receiver", receiver->name, seconds(receiver->wait));
    family(writer, "mad_service_seconds_total", "The time that it took to handle them.");
    for (const struct receiver_stats *receiver = first; receiver < end; receiver++)
        labelled(writer, "receiver", receiver->name, seconds(receiver->service));
    single(writer, "workers", "The dispatcher's threads.", stats->worker_count);
    single(writer, "smp_window", "The SMPs that may be in flight now.", stats->smps.window);
    family(writer, "smps_total", "The SMPs that were sent.");
    labelled(writer, "method", "get", stats->smps.gets);
    labelled(writer, "method", "set", stats->smps.sets);
    single(writer, "smp_retries_total", "The SMPs that were sent again.", stats->smps.retries);
    single(writer, "smp_timeouts_total", "The SMPs that were never answered.",
           stats->smps.timeouts);
    single(writer, "sa_queued_requests", "The SA requests that wait for a worker.",
           stats->sa_queued);
    single(writer, "sa_memory_bytes", "What SA requests and their answers take of their budget.",
           stats->sa_memory);
    family(writer, "dropped_mads_total", "The MADs that were dropped.");
    labelled(writer, "reason", "sa_queue_full", stats->sa_dropped_full);
    labelled(writer, "reason", "trap_queue_full", stats->traps_dropped);
    labelled(writer, "reason", "too_old", stats->sa_dropped_stale);
    labelled(writer, "reason", "no_receiver", stats->unhandled);
    labelled(writer, "reason", "send_failed", stats->send_errors);
}

static void write_sa(struct writer *writer, const struct sa_counters *sa)
{
    family(writer, "sa_records", "What hosts have registered with the SA.");
    labelled(writer, "kind", "groups", sa->groups);
    labelled(writer, "kind", "memberships", sa->memberships);
    labelled(writer, "kind", "services", sa->services);
    labelled(writer, "kind", "subscriptions", sa->subscriptions);
    labelled(writer, "kind", "alias_guids", sa->alias_guids);
    single(writer, "sa_joins_total", "The multicast joins that were granted.", sa->joins);
    single(writer, "sa_refused_joins_total", "The multicast joins that were refused.",
           sa->refused_joins);
    single(writer, "sa_errors_total", "The SA requests that were answered with an error.",
           sa->errors);
    single(writer, "sa_queued_notices",
           "The notices that are kept for subscribers that are behind.",
           sa->reports.queued_notices);
    family(writer, "sa_reports_total", "The Reports of notices to subscribers.");
    labelled(writer, "outcome", "delivered", sa->reports.delivered);
    labelled(writer, "outcome", "resent", sa->reports.resent);
    labelled(writer, "outcome", "lost", sa->reports.lost);
    single(writer, "sa_dropped_subscriptions_total", "The subscriptions that answered no Reports.",
           sa->reports.subscriptions_dropped);
}

/* Writes counters `first` to `last` of each port into the current family. */
static void write_ports(struct writer *writer, const counters_list *ports, const struct map *map,
                        enum counter first, enum counter last, unsigned scale)
{
    VECTOR_FOR_EACH(port, ports) {
        const struct node *node = map_find_node(map, port->guid);
        char guid[GUID_TEXT_SIZE], number[12];
        format_guid(guid, port->guid);
        snprintf(number, sizeof number, "%u", port->port);
        for (unsigned counter = first; node && counter <= last; counter++)
            if (port->totals[counter] || first == last)
                sample(writer, (double)port->totals[counter] * scale,
                       (const char *[]){"node", node->description, "guid", guid, "port", number,
                                        first == last ? NULL : "counter", counter_name(counter),
                                        NULL});
    }
}

static void write_counters(struct writer *writer, struct perfmgr *perfmgr, const struct map *map,
                           bool traffic)
{
    static const struct {
        const char *name, *help;
        enum counter counter;
        unsigned scale;
    } traffic_families[] = {
        {"port_transmit_bytes_total", "The data that a port sent.", COUNTER_TRANSMIT_WORDS,
         BYTES_PER_WORD},
        {"port_receive_bytes_total", "The data that a port received.", COUNTER_RECEIVE_WORDS,
         BYTES_PER_WORD},
        {"port_transmit_wait_total", "The ticks in which a port could not send.",
         COUNTER_TRANSMIT_WAIT, 1},
    };
    struct perfmgr_summary pass = perfmgr_read_summary(perfmgr);
    single(writer, "perfmgr_passes_total", "The times that the counters were read.", pass.passes);
    if (!pass.passes)
        return;
    single(writer, "perfmgr_pass_seconds", "The time that the last reading took.",
           seconds(pass.duration));
    single(writer, "perfmgr_failed_devices", "The devices that did not answer it.",
           pass.failed_devices);
    counters_list ports = perfmgr_list_ports(perfmgr, !traffic);
    family(writer, "port_errors_total", "The errors that a port has counted.");
    write_ports(writer, &ports, map, 0, ERROR_COUNTER_COUNT - 1, 1);
    for (size_t i = 0; traffic && i < ARRAY_SIZE(traffic_families); i++) {
        enum counter counter = traffic_families[i].counter;
        family(writer, traffic_families[i].name, traffic_families[i].help);
        write_ports(writer, &ports, map, counter, counter, traffic_families[i].scale);
    }
    VECTOR_FREE(&ports);
}

void metrics_write(struct control *control, unsigned extras, FILE *out)
{
    struct sm *sm = control->settings.sm;
    struct sm_status status;
    struct pipeline_stats stats;
    struct sa_counters sa;
    sm_read_status(sm, &status);
    pipeline_read_stats(sm_pipeline(sm), &stats);
    sa_read_counters(sm_sa(sm), &sa);
    struct view view = view_hold(sm);
    if (view.copy.registries)
        sa_count_copied(view.copy.registries, &sa);
    struct writer writer = {.out = out};
    format_guid(writer.sm, status.port_guid);
    write_sm(&writer, &status);
    json_t *concerns = list_concerns(control, &view, &status);
    single(&writer, "sm_concerns", "Warnings in weftctl status that are about no link or disk.",
           json_array_size(concerns));
    json_decref(concerns);
    struct error fault;
    single(&writer, "history_failing", "1 if history is not being kept, or some was lately lost.",
           history_is_failing(watch_history(control->watch), &fault));
    write_pipeline(&writer, &stats);
    write_sa(&writer, &sa);

    write_view(&writer, &view);
    const struct map *map = view.map;
    if (map) {
        write_fabric(&writer, control, map);
        write_counters(&writer, control->perfmgr, map, extras & METRICS_OF_TRAFFIC);
        if (extras & METRICS_OF_LINKS && status.state == SM_MASTER)
            metrics_write_links(control, map, writer.sm, out);
    }
    view_release(&view);
}

int command_metrics(struct request *request, struct error *error)
{
    (void)error;
    metrics_write(request->control,
                  (request_option(request, "links") ? METRICS_OF_LINKS : 0) |
                      (request_option(request, "traffic") ? METRICS_OF_TRAFFIC : 0),
                  request->out);
    return 0;
}
