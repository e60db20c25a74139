/* weftctl threads and weftctl stats: the dispatcher's size, and whether it suits the load. */
#include <errno.h>
#include <sys/param.h>

#include "core/base/thread.h"
#include "core/control/commands/commands.h"
#include "core/control/load.h"
#include "core/control/output.h"
#include "core/control/pulse.h"
#include "core/control/server.h"
#include "core/control/state.h"
#include "core/control/times.h"
#include "core/control/view.h"

enum { BUSY_PERCENT = 75, MOST_REQUESTERS = 10 };

#define SHORTEST_INTERVAL (100 * MILLISECOND)
#define LONGEST_INTERVAL (3600 * SECOND)

int command_threads(struct request *request, struct error *error)
{
    struct pipeline *pipeline = sm_pipeline(request->control->settings.sm);
    uint64_t count;
    if (request->arguments.count) {
        if (request_check_order(request, error))
            return EACCES;
        if (parse_number(request_argument(request, 0), "the number of threads", 1, MAX_WORKERS,
                         &count, error))
            return EINVAL;
        pipeline_set_threads(pipeline, count);
    }
    struct pipeline_stats stats;
    pipeline_read_stats(pipeline, &stats);
    return reply_value(request, "threads", json_integer(stats.worker_count));
}

static double mean_us(int64_t total, uint64_t count)
{
    return count ? (double)total / (double)count / MICROSECOND : 0;
}

static json_t *describe_receivers(const struct pipeline_stats *stats)
{
    json_t *list = json_array();
    for (unsigned i = 0; i < stats->receiver_count; i++) {
        const struct receiver_stats *receiver = &stats->receivers[i];
        json_array_append_new(
            list, json_pack("{ss sI sf sf sf sf}", "name", receiver->name, "count",
                            (json_int_t)receiver->count, "per_second",
                            (double)receiver->count * SECOND / (double)MAX(stats->uptime, 1),
                            "mean_wait_us", mean_us(receiver->wait, receiver->count),
                            "worst_wait_us", mean_us(receiver->worst_wait, 1), "mean_service_us",
                            mean_us(receiver->service, receiver->count)));
    }
    return list;
}

static double percent(int64_t part, int64_t whole)
{
    return MIN(100, 100.0 * (double)part / (double)MAX(whole, 1));
}

static json_t *describe_requesters(const struct load *load, const struct map *map)
{
    requester_loads requesters = load_by_requester(load, map);
    int64_t total = 0;
    VECTOR_FOR_EACH(requester, &requesters)
        total += requester->load.service;
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(requesters.count, MOST_REQUESTERS); i++) {
        const struct requester_load *requester = &requesters.items[i];
        const struct sa_load *cost = &requester->load;
        json_array_append_new(
            list,
            json_pack("{so si sI sI sf sf}", "port",
                      requester->port.node ? json_port(map, requester->port) : json_null(), "lid",
                      requester->lid, "requests", (json_int_t)cost->requests, "dropped",
                      (json_int_t)cost->dropped, "service_ms", clock_ms(cost->service),
                      "share_percent", percent(cost->service, total)));
    }
    VECTOR_FREE(&requesters);
    return list;
}

static double worker_load(const struct pipeline_stats *recent, unsigned index)
{
    return index < recent->worker_count
               ? percent(recent->workers[index].busy, recent->workers[index].age)
               : 0;
}

static json_t *advise(const struct pipeline_stats *recent, unsigned cpus)
{
    double load = 0;
    for (unsigned i = 0; i < recent->worker_count; i++)
        load += worker_load(recent, i) / recent->worker_count;
    bool is_busy = load >= BUSY_PERCENT, would_help = is_busy && recent->worker_count < cpus;
    const char *reason = would_help ? "CPUs are left over"
                         : is_busy  ? "every CPU that weftsm may use already has one"
                         : percent(recent->intake_busy, recent->uptime) >= BUSY_PERCENT
                             ? "the limit is the one thread that reads the port"
                         : recent->smps.queued && recent->smps.in_flight >= recent->smps.window
                             ? "the limit is the SMP window, which -n sets"
                             : "they have time to spare";
    return json_pack("{sb so}", "more_threads_would_help", would_help, "text",
                     json_text("More threads would %shelp: the workers are %.0f%% busy, and %s.",
                               would_help ? "" : "not ", load, reason));
}

static void print_stats(struct request *request, const json_t *stats)
{
    static const struct heading receivers[] = {
        {"name", "RECEIVER"},
        {"count", "COUNT"},
        {"per_second", "A SECOND"},
        {"mean_wait_us", "WAIT us"},
        {"worst_wait_us", "WORST WAIT us"},
        {"mean_service_us", "SERVICE us"},
        {0},
    };
    static const struct heading workers[] = {
        {"worker", "WORKER"}, {"count", "COUNT"}, {"load_percent", "LOAD %"}, {0}};
    static const struct heading requesters[] = {
        {"port", "SA REQUESTS FROM"},
        {"lid", "LID"},
        {"requests", "COUNT"},
        {"dropped", "DROPPED"},
        {"service_ms", "SERVICE ms"},
        {"share_percent", "SHARE %"},
        {0},
    };
    const json_t *smps = json_object_get(stats, "smps"), *sa = json_object_get(stats, "sa");
    struct name span = duration_text((int64_t)(member_number(stats, "seconds") * SECOND));
    fprintf(request->out,
            request_option(request, "interval")
                ? "All figures are for the last %s.\n\n"
                : "Counts are for the %s since the start, and loads for the last few seconds.\n\n",
            span.text);
    json_t *active = json_array(), *receiver;
    size_t index;
    json_array_foreach(json_object_get(stats, "receivers"), index, receiver)
        if (member_number(receiver, "count") > 0)
            json_array_append(active, receiver);
    if (json_array_size(active))
        print_table(request, receivers, active);
    else
        fputs("No MAD was handled.\n", request->out);
    json_decref(active);
    putc('\n', request->out);
    print_table(request, workers, json_object_get(stats, "workers"));
    if (json_array_size(json_object_get(stats, "requesters"))) {
        putc('\n', request->out);
        print_table(request, requesters, json_object_get(stats, "requesters"));
    }
    fprintf(request->out, "\nIntake:      %.0f%% busy reading the port\n",
            member_number(stats, "intake_load_percent"));
    fprintf(request->out,
            "SMP window:  %.0f of at most %.0f, and %.0f for each device; %.0f in flight, %.0f "
            "queued\n"
            "SMPs:        %.0f Gets, %.0f Sets, %.0f retries, %.0f timeouts\n"
            "SA:          %.0f queued, %.0f refused joins, %.0f other errors\n"
            "Reports:     %.0f delivered, %.0f lost, %.0f silent subscriptions dropped\n"
            "Dropped:     %.0f at a full SA queue, %.0f traps, %.0f too old to answer, %.0f with "
            "no receiver, "
            "%.0f failed sends\n\n%s\n",
            member_number(smps, "window"), member_number(smps, "window_limit"),
            member_number(smps, "device_window"), member_number(smps, "in_flight"),
            member_number(smps, "queued"), member_number(smps, "gets"), member_number(smps, "sets"),
            member_number(smps, "retries"), member_number(smps, "timeouts"),
            member_number(sa, "queued"), member_number(sa, "refused_joins"),
            MAX(member_number(sa, "errors") - member_number(sa, "refused_joins"), 0),
            member_number(sa, "reports_delivered"), member_number(sa, "reports_lost"),
            member_number(sa, "subscriptions_dropped"), member_number(sa, "dropped_full"),
            member_number(stats, "traps_dropped"), member_number(sa, "dropped_stale"),
            member_number(stats, "unhandled"), member_number(stats, "send_errors"),
            member_text(json_object_get(stats, "advice"), "text"));
}

/* The threads' loads come from `recent`, and all else from `load`. */
static json_t *describe_load(const struct load *load, const struct pipeline_stats *recent,
                             const struct map *map)
{
    const struct pipeline_stats *stats = &load->pipeline;
    const struct sa_counters *sa = &load->sa;
    json_t *workers = json_array();
    for (unsigned i = 0; i < stats->worker_count; i++)
        json_array_append_new(workers, json_pack("{si sI sf}", "worker", i + 1, "count",
                                                 (json_int_t)stats->workers[i].count,
                                                 "load_percent", worker_load(recent, i)));
    const struct smp_stats *smp = &stats->smps;
    json_t *smps = json_pack("{si si si si si sI sI sI sI}", "window", smp->window, "window_limit",
                             smp->window_limit, "device_window", smp->device_window, "in_flight",
                             smp->in_flight, "queued", smp->queued, "gets", (json_int_t)smp->gets,
                             "sets", (json_int_t)smp->sets, "retries", (json_int_t)smp->retries,
                             "timeouts", (json_int_t)smp->timeouts);
    json_t *requests = json_pack(
        "{si sI sI sI sI sI sI sI}", "queued", stats->sa_queued, "dropped_full",
        (json_int_t)stats->sa_dropped_full, "dropped_stale", (json_int_t)stats->sa_dropped_stale,
        "refused_joins", (json_int_t)sa->refused_joins, "errors", (json_int_t)sa->errors,
        "reports_delivered", (json_int_t)sa->reports.delivered, "reports_lost",
        (json_int_t)sa->reports.lost, "subscriptions_dropped",
        (json_int_t)sa->reports.subscriptions_dropped);
    unsigned cpus = thread_cpu_count();
    return json_pack(
        "{sf si si so so sf so so so sI sI sI so}", "seconds", (double)stats->uptime / SECOND,
        "threads", stats->worker_count, "cpus", cpus, "receivers", describe_receivers(stats),
        "workers", workers, "intake_load_percent", percent(recent->intake_busy, recent->uptime),
        "requesters", describe_requesters(load, map), "smps", smps, "sa", requests, "traps_dropped",
        (json_int_t)stats->traps_dropped, "unhandled", (json_int_t)stats->unhandled, "send_errors",
        (json_int_t)stats->send_errors, "advice", advise(recent, cpus));
}

/* False if the client has gone. The wait keeps no old map alive. */
static bool wait_for(struct request *request, int64_t interval)
{
    shared_unref(request->map);
    view_release(request->view);
    bool is_connected = server_linger(request, (int)(interval / MILLISECOND));
    *request->view = view_hold(request->control->settings.sm);
    request->map = shared_ref(request->view->map);
    return is_connected;
}

int command_stats(struct request *request, struct error *error)
{
    struct sm *sm = request->control->settings.sm;
    const char *text = request_option(request, "interval");
    int64_t interval = 0;
    if (text && (!read_duration(text, &interval) || interval < SHORTEST_INTERVAL ||
                 interval > LONGEST_INTERVAL))
        return error_set(error, EINVAL,
                         "--interval must be a time from 100ms to 1h, such as 10s, and not '%s'",
                         text);
    struct load *before = interval ? load_read(sm) : NEW(struct load);
    if (!interval) {
        pulse_read_earlier_stats(request->control->pulse, &before->pipeline);
    } else if (!wait_for(request, interval)) {
        free(before);
        return error_set(error, ECANCELED, "the SM is stopping");
    }
    struct load *load = load_read(sm);
    struct pipeline_stats recent = load->pipeline;
    load_subtract_pipeline(&recent, &before->pipeline);
    if (interval)
        load_subtract(load, before);
    json_t *answer = describe_load(load, &recent, request->map);
    free(before);
    free(load);
    return reply(request, answer, print_stats);
}
