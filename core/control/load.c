#include "core/control/load.h"

#include <sys/param.h>

struct load *load_read(struct sm *sm)
{
    struct load *load = NEW(struct load);
    pipeline_read_stats(sm_pipeline(sm), &load->pipeline);
    pipeline_read_sa_loads(sm_pipeline(sm), load->by_lid, ARRAY_SIZE(load->by_lid));
    sa_read_counters(sm_sa(sm), &load->sa);
    return load;
}

/* Unless it set a record, the worst wait is known only by its class. */
static void subtract_receiver(struct receiver_stats *receiver, const struct receiver_stats *before)
{
    int64_t bound = 0;
    for (unsigned slot = 0; slot < WAIT_CLASSES; slot++)
        if ((receiver->waits[slot] -= before->waits[slot]))
            bound = wait_class_limit(slot);
    receiver->count -= before->count;
    receiver->wait -= before->wait;
    receiver->service -= before->service;
    if (receiver->worst_wait == before->worst_wait)
        receiver->worst_wait = MIN(MIN(receiver->worst_wait, bound), receiver->wait);
}

void load_subtract_pipeline(struct pipeline_stats *stats, const struct pipeline_stats *before)
{
    stats->uptime -= before->uptime;
    stats->intake_busy -= before->intake_busy;
    for (unsigned i = 0; i < before->receiver_count; i++)
        subtract_receiver(&stats->receivers[i], &before->receivers[i]);
    /* A worker that was started meanwhile counts from 0. */
    for (unsigned i = 0; i < MIN(stats->worker_count, before->worker_count); i++) {
        struct worker_stats *worker = &stats->workers[i];
        if (worker->started != before->workers[i].started)
            continue;
        worker->count -= before->workers[i].count;
        worker->busy -= before->workers[i].busy;
        worker->age -= before->workers[i].age;
    }
    stats->smps.gets -= before->smps.gets;
    stats->smps.sets -= before->smps.sets;
    stats->smps.retries -= before->smps.retries;
    stats->smps.timeouts -= before->smps.timeouts;
    stats->traps_dropped -= before->traps_dropped;
    stats->sa_dropped_full -= before->sa_dropped_full;
    stats->sa_dropped_stale -= before->sa_dropped_stale;
    stats->unhandled -= before->unhandled;
    stats->send_errors -= before->send_errors;
}

void load_subtract(struct load *load, const struct load *before)
{
    load_subtract_pipeline(&load->pipeline, &before->pipeline);
    load->sa.refused_joins -= before->sa.refused_joins;
    load->sa.errors -= before->sa.errors;
    load->sa.reports.delivered -= before->sa.reports.delivered;
    load->sa.reports.lost -= before->sa.reports.lost;
    load->sa.reports.subscriptions_dropped -= before->sa.reports.subscriptions_dropped;
    for (size_t lid = 0; lid < ARRAY_SIZE(load->by_lid); lid++) {
        load->by_lid[lid].requests -= before->by_lid[lid].requests;
        load->by_lid[lid].dropped -= before->by_lid[lid].dropped;
        load->by_lid[lid].service -= before->by_lid[lid].service;
    }
}

static int compare_costs(const void *left, const void *right)
{
    const struct requester_load *a = left, *b = right;
    return a->load.service != b->load.service ? COMPARE(b->load.service, a->load.service)
                                              : COMPARE(a->lid, b->lid);
}

requester_loads load_by_requester(const struct load *load, const struct map *map)
{
    requester_loads list = {0};
    struct guid_table *places = NULL; /* by port GUID, since a port may have several LIDs */
    for (unsigned lid = 0; lid < ARRAY_SIZE(load->by_lid); lid++) {
        const struct sa_load *part = &load->by_lid[lid];
        if (!part->requests && !part->dropped)
            continue;
        struct port_ref ref = map ? map_find_lid(map, lid) : port_ref(NO_NODE, 0);
        const struct port *port = ref.node ? map_port(map, ref) : NULL;
        uint64_t place = list.count;
        if (!port || !guid_table_find(places, port->guid, &place))
            VECTOR_PUSH(&list, (struct requester_load){.lid = port ? port->lid : lid, .port = ref});
        if (port)
            guid_table_put(&places, port->guid, place);
        list.items[place].load.requests += part->requests;
        list.items[place].load.dropped += part->dropped;
        list.items[place].load.service += part->service;
    }
    shared_unref(places);
    VECTOR_SORT(&list, compare_costs);
    return list;
}
