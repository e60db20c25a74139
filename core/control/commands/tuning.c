/* weftctl threads and weftctl stats: the dispatcher's size, and whether it suits the load. */
#include <errno.h>
#include <sys/param.h>

#include "core/base/thread.h"
#include "core/control/commands/commands.h"
#include "core/control/output.h"
#include "core/control/pulse.h"
#include "core/control/state.h"
#include "sa/inspect.h"

enum { BUSY_PERCENT = 75 };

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
        json_array_append_new(list,
                              json_pack("{ss sI sf sf sf}", "name", receiver->name, "count",
                                        (json_int_t)receiver->count, "mean_wait_us",
                                        mean_us(receiver->wait, receiver->count), "worst_wait_us",
                                        mean_us(receiver->worst_wait, 1), "mean_service_us",
                                        mean_us(receiver->service, receiver->count)));
    }
    return list;
}

/* Since the earlier reading, or since the worker began if it is younger than that. */
static double recent_load(const struct pipeline_stats *now, const struct pipeline_stats *earlier,
                          unsigned index)
{
    const struct worker_stats *worker = &now->workers[index];
    int64_t span = now->uptime - earlier->uptime, busy = worker->busy;
    if (index < earlier->worker_count && worker->age > span)
        busy -= earlier->workers[index].busy;
    return MIN(100, 100.0 * (double)MAX(busy, 0) / (double)MAX(MIN(span, worker->age), 1));
}

static json_t *advise(const struct pipeline_stats *stats, double load, unsigned cpus)
{
    bool is_busy = load >= BUSY_PERCENT, would_help = is_busy && stats->worker_count < cpus;
    const char *reason = would_help ? "CPUs are left over"
                         : is_busy  ? "every CPU that weftsm may use already has one"
                         : stats->smps.queued && stats->smps.in_flight >= stats->smps.window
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
        {"mean_wait_us", "WAIT us"},
        {"worst_wait_us", "WORST WAIT us"},
        {"mean_service_us", "SERVICE us"},
        {0},
    };
    static const struct heading workers[] = {
        {"worker", "WORKER"}, {"count", "COUNT"}, {"load_percent", "RECENT LOAD %"}, {0}};
    const json_t *smps = json_object_get(stats, "smps"), *sa = json_object_get(stats, "sa");
    print_table(request, receivers, json_object_get(stats, "receivers"));
    putc('\n', request->out);
    print_table(request, workers, json_object_get(stats, "workers"));
    fprintf(request->out,
            "\nSMP window:  %.0f of at most %.0f, and %.0f for each device; %.0f in flight, %.0f "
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

int command_stats(struct request *request, struct error *error)
{
    (void)error;
    struct sm *sm = request->control->settings.sm;
    struct pipeline_stats stats, earlier;
    struct sa_counters sa;
    pulse_read_earlier_stats(request->control->pulse, &earlier);
    pipeline_read_stats(sm_pipeline(sm), &stats);
    sa_read_counters(sm_sa(sm), &sa);

    json_t *workers = json_array();
    double mean_load = 0;
    for (unsigned i = 0; i < stats.worker_count; i++) {
        double load = recent_load(&stats, &earlier, i);
        mean_load += load / stats.worker_count;
        json_array_append_new(workers,
                              json_pack("{si sI sf}", "worker", i + 1, "count",
                                        (json_int_t)stats.workers[i].count, "load_percent", load));
    }
    const struct smp_stats *smp = &stats.smps;
    json_t *smps = json_pack("{si si si si si sI sI sI sI}", "window", smp->window, "window_limit",
                             smp->window_limit, "device_window", smp->device_window, "in_flight",
                             smp->in_flight, "queued", smp->queued, "gets", (json_int_t)smp->gets,
                             "sets", (json_int_t)smp->sets, "retries", (json_int_t)smp->retries,
                             "timeouts", (json_int_t)smp->timeouts);
    json_t *requests =
        json_pack("{si sI sI sI sI sI sI sI}", "queued", stats.sa_queued, "dropped_full",
                  (json_int_t)stats.sa_dropped_full, "dropped_stale",
                  (json_int_t)stats.sa_dropped_stale, "refused_joins", (json_int_t)sa.refused_joins,
                  "errors", (json_int_t)sa.errors, "reports_delivered",
                  (json_int_t)sa.reports.delivered, "reports_lost", (json_int_t)sa.reports.lost,
                  "subscriptions_dropped", (json_int_t)sa.reports.subscriptions_dropped);
    unsigned cpus = thread_cpu_count();
    json_t *answer = json_pack(
        "{si si so so so so sI sI sI so}", "threads", stats.worker_count, "cpus", cpus, "receivers",
        describe_receivers(&stats), "workers", workers, "smps", smps, "sa", requests,
        "traps_dropped", (json_int_t)stats.traps_dropped, "unhandled", (json_int_t)stats.unhandled,
        "send_errors", (json_int_t)stats.send_errors, "advice", advise(&stats, mean_load, cpus));
    return reply(request, answer, print_stats);
}
