#include "core/control/auto_drain.h"

#include <errno.h>
#include <sys/param.h>

#include "core/base/thread.h"
#include "core/control/capacity.h"
#include "core/control/disabled.h"
#include "core/control/state.h"
#include "core/control/watch/watch.h"
#include "core/ha/store/kinds.h"
#include "core/policy/policy.h"
#include "core/sweep/places.h"

/* One period may hold a burst, as when a cable is touched. */
enum { PERIODS_TO_DRAIN = 2, MOST_TRIES_AT_ONCE = 16 };

#define MINUTE_MS 60000

/*
 * A few errors in a short interval are no rate, so readings are summed into periods. A period is
 * bad as soon as it has enough errors, and good once it has lasted a minute with too few.
 */
union tally {
    struct {
        uint32_t errors;
        uint16_t elapsed_ms, bad_periods; /* the latter in a row */
    };
    uint64_t packed;
};

struct suspect {
    struct port_ref end;
    double per_minute;
    uint16_t bad_periods;
};

struct review {
    const struct map *map;
    const struct guid_table *before;
    struct guid_table *after;
    VECTOR(struct suspect) suspects;
};

static bool is_drainable(const struct map *map, struct port_ref end)
{
    return map_is_switch(map, end.node) && map_is_switch(map, map_port(map, end)->peer.node) &&
           link_exclusion(map, end) != EXCLUDED_DRAINED;
}

static void examine(void *context, const struct port_counters *counters)
{
    struct review *review = context;
    uint64_t key = place_key(counters->guid, counters->port);
    union tally tally = {.packed = 0};
    guid_table_find(review->before, key, &tally.packed);
    /* Discards come from congestion, and a link that went down counts errors as it dies. */
    uint64_t errors =
        tally.errors + counters->recent_faults - counters->recent_errors[COUNTER_TRANSMIT_DISCARDS];
    if ((!errors && !tally.bad_periods) || counters->recent_errors[COUNTER_LINK_DOWNED])
        return;
    struct port_ref end = counters_port(counters, review->map);
    if (!is_drainable(review->map, end))
        return;

    int64_t elapsed_ms = tally.elapsed_ms + counters->interval / MILLISECOND;
    double per_minute = (double)errors * MINUTE_MS / (double)MAX(elapsed_ms, MINUTE_MS);
    if (per_minute >= review->map->policy->options.auto_drain_errors)
        VECTOR_PUSH(&review->suspects,
                    (struct suspect){end, per_minute, MIN(tally.bad_periods + 1, UINT16_MAX)});
    else if (elapsed_ms < MINUTE_MS)
        guid_table_put(&review->after, key,
                       (union tally){{errors, elapsed_ms, tally.bad_periods}}.packed);
}

static int compare_worst_first(const void *a, const void *b)
{
    return COMPARE(((const struct suspect *)b)->per_minute,
                   ((const struct suspect *)a)->per_minute);
}

/* The map is the latest, since each drain changes what the next may take. */
static int drain(struct control *control, const struct place *at, const char *reason,
                 struct error *outcome)
{
    struct sm *sm = control->settings.sm;
    const struct map *map = map_hold(sm_maps(sm));
    const struct map *whole = watch_recall(control->watch, map, LOST_CABLE_MEMORY);
    struct port_ref end = find_node_port(map, at->guid, at->port);
    struct capacity capacity = capacity_without(whole, end);
    unsigned cap = map->policy->options.auto_drain_max_percent;
    int code;
    if (!end.node || !map_port(map, end)->peer.node || link_exclusion(map, end) == EXCLUDED_DRAINED)
        code = EALREADY;
    else if (100 * capacity.share + 1e-9 < 100 - cap)
        code = error_set(outcome, EDQUOT, "that would leave %s, and auto_drain_max_percent is %u",
                         capacity_text(whole, &capacity).text, cap);
    else
        code = sm_order(sm, &(struct sm_order){ORDER_DRAIN, .guid = at->guid, .port = at->port},
                        outcome);
    /* An order that is saved holds, even if it is not on disk or on the fabric yet. */
    const struct order_book *book = store_hold(sm_store(sm), NULL);
    if (code != EALREADY && book_has_drain(book, at->guid, at->port)) {
        store_port_order(sm_store(sm), KIND_AUTO_DRAIN, at->guid, at->port, reason);
        code = error_set(outcome, 0, "%s remains", capacity_text(whole, &capacity).text);
    }
    shared_unref(book);
    shared_unref(whole);
    shared_unref(map);
    return code;
}

static void act(struct control *control, const struct map *map, const struct suspect *suspect)
{
    struct journal_entry event = {.level = LEVEL_ERROR,
                                  .kind = "auto-drain",
                                  .at = place_of(map, suspect->end),
                                  .peer = place_of(map, map_port(map, suspect->end)->peer),
                                  .is_alarm = true};
    char reason[96];
    snprintf(reason, sizeof reason, "%.0f errors a minute at %s", suspect->per_minute,
             wall_text(wall_now()).text);
    struct error outcome;
    pthread_mutex_lock(&control->acting_lock);
    int code = drain(control, &event.at, reason, &outcome);
    pthread_mutex_unlock(&control->acting_lock);
    thread_idle(); /* the drain was planned on this thread */
    if (!code || (code != EALREADY && suspect->bad_periods == PERIODS_TO_DRAIN))
        journal_record(&event, "the link of %s counts %.0f errors a minute, %s %s",
                       port_name(map, suspect->end).text, suspect->per_minute,
                       code ? "but stays in use:" : "and is drained;", outcome.text);
}

void auto_drain_review(struct control *control, struct perfmgr *perfmgr, const struct map *map)
{
    const struct options *options = &map->policy->options;
    struct review review = {map, .before = control->error_tallies};
    /* Without the option, readings come only from questions, and those must change nothing. */
    if (options->perfmgr && options->auto_drain_errors)
        perfmgr_visit_ports(perfmgr, examine, &review);
    VECTOR_SORT(&review.suspects, compare_worst_first);
    unsigned tries = 0;
    VECTOR_FOR_EACH(suspect, &review.suspects) {
        if (suspect->bad_periods >= PERIODS_TO_DRAIN && tries++ < MOST_TRIES_AT_ONCE)
            act(control, map, suspect);
        else
            suspect->bad_periods = MIN(suspect->bad_periods, PERIODS_TO_DRAIN - 1);
        guid_table_put(&review.after,
                       place_key(map_node(map, suspect->end.node)->guid, suspect->end.port),
                       (union tally){.bad_periods = suspect->bad_periods}.packed);
    }
    control->error_tallies = review.after;
    shared_unref(review.before);
    VECTOR_FREE(&review.suspects);
}
