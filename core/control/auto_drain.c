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

/* One reading may hold a burst, as when a cable is touched. */
enum { READINGS_TO_DRAIN = 2, MOST_TRIES_AT_ONCE = 16 };

struct suspect {
    struct port_ref end;
    double per_minute;
    uint64_t readings; /* in a row */
};

struct review {
    const struct map *map;
    const struct guid_table *before;
    VECTOR(struct suspect) suspects;
};

/* Discards come from congestion, and a link that went down counts errors as it dies. */
static double physical_errors_per_minute(const struct port_counters *counters)
{
    const uint16_t *errors = counters->recent_errors;
    if (errors[COUNTER_LINK_DOWNED])
        return 0;
    double count = (double)(counters->recent_faults - errors[COUNTER_TRANSMIT_DISCARDS]);
    /* A few errors in a short interval are no rate. */
    return count * 60 * SECOND / (double)MAX(counters->interval, 60 * SECOND);
}

static void examine(void *context, const struct port_counters *counters)
{
    struct review *review = context;
    const struct map *map = review->map;
    struct suspect suspect = {.per_minute = physical_errors_per_minute(counters)};
    if (suspect.per_minute < map->policy->options.auto_drain_errors)
        return;
    suspect.end = counters_port(counters, map);
    if (!map_is_switch(map, suspect.end.node) ||
        !map_is_switch(map, map_port(map, suspect.end)->peer.node) ||
        link_exclusion(map, suspect.end) == EXCLUDED_DRAINED)
        return;
    guid_table_find(review->before, place_key(counters->guid, counters->port), &suspect.readings);
    suspect.readings++;
    VECTOR_PUSH(&review->suspects, suspect);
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
    if (!code || (code != EALREADY && suspect->readings == READINGS_TO_DRAIN))
        journal_record(&event, "the link of %s counts %.0f errors a minute, %s %s",
                       port_name(map, suspect->end).text, suspect->per_minute,
                       code ? "but stays in use:" : "and is drained;", outcome.text);
}

void auto_drain_review(struct control *control, struct perfmgr *perfmgr, const struct map *map)
{
    const struct options *options = &map->policy->options;
    struct review review = {map, .before = control->bad_readings};
    /* Without the option, readings come only from questions, and those must change nothing. */
    if (options->perfmgr && options->auto_drain_errors)
        perfmgr_visit_ports(perfmgr, examine, &review);
    VECTOR_SORT(&review.suspects, compare_worst_first);
    control->bad_readings = NULL;
    unsigned tries = 0;
    VECTOR_FOR_EACH(suspect, &review.suspects) {
        if (suspect->readings >= READINGS_TO_DRAIN && tries++ < MOST_TRIES_AT_ONCE)
            act(control, map, suspect);
        else
            suspect->readings = MIN(suspect->readings, READINGS_TO_DRAIN - 1);
        guid_table_put(&control->bad_readings,
                       place_key(map_node(map, suspect->end.node)->guid, suspect->end.port),
                       suspect->readings);
    }
    shared_unref(review.before);
    VECTOR_FREE(&review.suspects);
}
