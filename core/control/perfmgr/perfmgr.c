#include "core/control/perfmgr/perfmgr.h"

#include <errno.h>
#include <inttypes.h>

#include "core/base/file.h"
#include "core/base/journal.h"
#include "core/control/output.h"
#include "core/control/perfmgr/pass.h"
#include "core/control/ticker.h"
#include "core/policy/policy.h"

struct perfmgr {
    struct sm *sm;
    pass_listener *listener;
    void *context;
    struct ticker *ticker;
    atomic_bool cancelled;

    /* Held for a whole pass, and guards the members up to the next lock. */
    pthread_mutex_t pass_lock;
    const struct map *map;
    unsigned ports_read;
    struct log_limit log_limit;

    /* Held briefly. */
    pthread_mutex_t lock;
    counters_list ports;
    struct guid_table *indices;
    struct perfmgr_summary summary;
};

static struct port_counters *find_port(struct perfmgr *perfmgr, uint64_t node_guid, unsigned port)
{
    uint64_t index;
    bool found = guid_table_find(perfmgr->indices, place_key(node_guid, port), &index);
    return found ? &perfmgr->ports.items[index] : NULL;
}

static struct port_counters *find_or_add_port(struct perfmgr *perfmgr, struct port_ref ref)
{
    uint64_t guid = map_node(perfmgr->map, ref.node)->guid;
    if (!find_port(perfmgr, guid, ref.port)) {
        guid_table_put(&perfmgr->indices, place_key(guid, ref.port), perfmgr->ports.count);
        VECTOR_PUSH(&perfmgr->ports, (struct port_counters){.guid = guid, .port = ref.port});
    }
    return find_port(perfmgr, guid, ref.port);
}

static void announce(struct perfmgr *perfmgr, struct port_ref ref, const char *kind, uint64_t count,
                     const char *what)
{
    const struct map *map = perfmgr->map;
    if (log_limit_allows(&perfmgr->log_limit))
        journal_add(LEVEL_ERROR, kind, map_node(map, ref.node)->guid, ref.port,
                    "%s, linked to %s, counted %" PRIu64 " %s since the last reading",
                    port_name(map, ref).text, port_name(map, map_port(map, ref)->peer).text, count,
                    what);
}

static uint32_t record(void *context, struct port_ref ref, struct counter_support support,
                       const uint8_t *basic, const uint8_t *extended)
{
    struct perfmgr *perfmgr = context;
    const struct options *options = &perfmgr->map->policy->options;
    pthread_mutex_lock(&perfmgr->lock);
    struct port_counters *counters = find_or_add_port(perfmgr, ref);
    uint32_t to_clear = counters_record(counters, support, basic, extended, clock_now());
    uint64_t faults = counters_new_faults(counters), wait = counters->recent_wait;
    pthread_mutex_unlock(&perfmgr->lock);

    perfmgr->ports_read++;
    if (faults && options->perfmgr_log_errors)
        announce(perfmgr, ref, "port-errors", faults, "errors");
    if (wait > options->perfmgr_xmit_wait_threshold && options->perfmgr_xmit_wait_log)
        announce(perfmgr, ref, "port-congested", wait, "ticks of waiting to send");
    /* Other tools rely on the counters, so they are cleared only if this SM is their keeper. */
    return options->perfmgr ? to_clear : 0;
}

static void cleared(void *context, struct port_ref ref, uint32_t which)
{
    struct perfmgr *perfmgr = context;
    pthread_mutex_lock(&perfmgr->lock);
    counters_cleared(find_or_add_port(perfmgr, ref), which);
    pthread_mutex_unlock(&perfmgr->lock);
}

/* A port that the pass did not reach has no recent errors, and may have left the subnet. */
static void age_unread_ports(struct perfmgr *perfmgr, int64_t pass_began)
{
    for (size_t index = perfmgr->ports.count; index--;) {
        struct port_counters *port = &perfmgr->ports.items[index];
        if (port->read_at >= pass_began)
            continue;
        counters_forget_recent(port);
        if (!perfmgr->map->policy->options.perfmgr_rm_nodes ||
            map_find_node(perfmgr->map, port->guid))
            continue;
        const struct port_counters *last = &perfmgr->ports.items[--perfmgr->ports.count];
        guid_table_put(&perfmgr->indices, place_key(last->guid, last->port), index);
        guid_table_remove(&perfmgr->indices, place_key(port->guid, port->port));
        *port = *last;
    }
}

/* Reads under the pass lock alone, which every writer of the counters also holds. */
static void print_counters(FILE *out, const void *context)
{
    const struct perfmgr *perfmgr = context;
    struct request request = {.json = true, .out = out};
    struct listing *listing = listing_open(&request, NULL);
    VECTOR_FOR_EACH(port, &perfmgr->ports) {
        const struct node *node = map_find_node(perfmgr->map, port->guid);
        json_t *row = json_place(node ? node->description : "", port->guid, port->port);
        json_object_set_new(row, "counters", json_counters(port));
        listing_add(listing, row);
    }
    listing_close(listing, NULL);
}

static void read_all_ports(struct perfmgr *perfmgr)
{
    int64_t began = clock_now();
    perfmgr->ports_read = 0;
    unsigned failures = pass_run(&(struct pass_job){sm_pipeline(perfmgr->sm), perfmgr->map,
                                                    &perfmgr->cancelled, record, cleared, perfmgr});
    int64_t now = clock_now(), span = perfmgr->summary.passes ? now - perfmgr->summary.ended : 0;
    pthread_mutex_lock(&perfmgr->lock);
    age_unread_ports(perfmgr, began);
    perfmgr->summary = (struct perfmgr_summary){perfmgr->summary.passes + 1, now,      now - began,
                                                perfmgr->ports_read,         failures, span};
    pthread_mutex_unlock(&perfmgr->lock);

    if (perfmgr->listener)
        perfmgr->listener(perfmgr->context, perfmgr, perfmgr->map, span);
    const char *path = perfmgr->map->policy->options.event_db_dump_file;
    struct error error;
    if (path && file_replace(path, 0644, print_counters, perfmgr, &error))
        log_warning("%s", error.text);
}

int perfmgr_pass(struct perfmgr *perfmgr, struct error *error)
{
    struct sm_status status;
    pthread_mutex_lock(&perfmgr->pass_lock);
    sm_read_status(perfmgr->sm, &status);
    perfmgr->map = map_hold(sm_maps(perfmgr->sm));
    bool may_read = status.state == SM_MASTER && (status.subnet_up || status.sweeps) &&
                    perfmgr->map && perfmgr->map->routes;
    if (may_read)
        read_all_ports(perfmgr);
    shared_unref(perfmgr->map);
    pthread_mutex_unlock(&perfmgr->pass_lock);
    if (!may_read)
        return error_set(error, EAGAIN, "only a master that has routed the subnet reads counters");
    return perfmgr->cancelled ? error_set(error, ECANCELED, "the SM is stopping") : 0;
}

static void pass_if_due(void *context)
{
    struct perfmgr *perfmgr = context;
    struct perfmgr_summary last = perfmgr_read_summary(perfmgr);
    const struct map *map = map_hold(sm_maps(perfmgr->sm));
    const struct options *options = map && map->policy ? &map->policy->options : NULL;
    bool is_due =
        options && options->perfmgr &&
        (!last.passes || clock_now() - last.ended >= options->perfmgr_sweep_time_s * SECOND);
    shared_unref(map);
    if (is_due)
        perfmgr_pass(perfmgr, NULL);
}

struct perfmgr *perfmgr_start(struct sm *sm, pass_listener *listener, void *context)
{
    struct perfmgr *perfmgr = NEW(struct perfmgr);
    perfmgr->sm = sm;
    perfmgr->listener = listener;
    perfmgr->context = context;
    pthread_mutex_init(&perfmgr->pass_lock, NULL);
    pthread_mutex_init(&perfmgr->lock, NULL);
    perfmgr->ticker = ticker_start("perfmgr", SECOND, pass_if_due, perfmgr);
    return perfmgr;
}

void perfmgr_cancel(struct perfmgr *perfmgr)
{
    perfmgr->cancelled = true;
}

void perfmgr_stop(struct perfmgr *perfmgr)
{
    if (!perfmgr)
        return;
    perfmgr_cancel(perfmgr);
    ticker_stop(perfmgr->ticker);
    pthread_mutex_destroy(&perfmgr->pass_lock);
    pthread_mutex_destroy(&perfmgr->lock);
    VECTOR_FREE(&perfmgr->ports);
    shared_unref(perfmgr->indices);
    free(perfmgr);
}

void perfmgr_forget_errors(struct perfmgr *perfmgr)
{
    pthread_mutex_lock(&perfmgr->pass_lock);
    pthread_mutex_lock(&perfmgr->lock);
    VECTOR_FOR_EACH(port, &perfmgr->ports) {
        for (unsigned counter = 0; counter < ERROR_COUNTER_COUNT; counter++)
            port->totals[counter] = 0;
        port->recent_faults = 0;
    }
    pthread_mutex_unlock(&perfmgr->lock);
    pthread_mutex_unlock(&perfmgr->pass_lock);
}

bool perfmgr_read_port(struct perfmgr *perfmgr, uint64_t node_guid, unsigned port,
                       struct port_counters *counters)
{
    pthread_mutex_lock(&perfmgr->lock);
    const struct port_counters *found = find_port(perfmgr, node_guid, port);
    if (found)
        *counters = *found;
    pthread_mutex_unlock(&perfmgr->lock);
    return found;
}

void perfmgr_visit_ports(struct perfmgr *perfmgr,
                         void (*visit)(void *context, const struct port_counters *counters),
                         void *context)
{
    pthread_mutex_lock(&perfmgr->lock);
    VECTOR_FOR_EACH(port, &perfmgr->ports)
        visit(context, port);
    pthread_mutex_unlock(&perfmgr->lock);
}

counters_list perfmgr_list_ports(struct perfmgr *perfmgr, bool only_with_errors)
{
    counters_list list = {0};
    pthread_mutex_lock(&perfmgr->lock);
    VECTOR_FOR_EACH(port, &perfmgr->ports)
        if (!only_with_errors || counters_all_errors(port))
            VECTOR_PUSH(&list, *port);
    pthread_mutex_unlock(&perfmgr->lock);
    return list;
}

struct perfmgr_summary perfmgr_read_summary(struct perfmgr *perfmgr)
{
    pthread_mutex_lock(&perfmgr->lock);
    struct perfmgr_summary summary = perfmgr->summary;
    pthread_mutex_unlock(&perfmgr->lock);
    return summary;
}
