/*
 * Two methods give one verdict.
 *
 * The quick one reads each table once, beside those of its neighbours. If every entry delivers or
 * names a channel, a route can fail only by going round for ever, and then its turns form a
 * cycle. So tables with no bad entry and no cycle of turns are sound, and no route is followed.
 *
 * The thorough one follows the routes to each LID. It serves for SLs, for a part of the traffic,
 * and to say what is wrong when the quick one finds fault.
 */
#include "routing/verify.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/alloc.h"
#include "core/base/parallel.h"
#include "core/base/thread.h"
#include "routing/table_scan.h"
#include "routing/twins.h"

enum fate { FATE_UNKNOWN, FATE_ON_PATH, FATE_DELIVERED, FATE_LOST, FATE_LOOPS };

struct fault {
    uint32_t lid, source, last; /* the LID is 0 if there is no fault */
    enum fate fate;
};

struct worker {
    /* The quick method. */
    struct table_scan *scan;
    bool found_dead_end;

    /* The thorough one. */
    struct turns *turns;
    uint8_t *fates;     /* by switch, for the current LID */
    uint32_t *path;     /* switches */
    uint32_t *lane_sls; /* by lane: a LID in the upper half, and its SLs seen there in the lower */
    uint64_t unreachable, looping;
    struct fault fault;
};

struct entrances {
    const uint8_t *path_sls;
    unsigned lid_limit, count;
    uint8_t ports[MAX_PORTS + 1];
};

struct check {
    const struct verify_request *request;
    const struct graph *graph;
    const struct switch_table *tables;
    struct turns *turns;
    struct entrances *entrances; /* by switch, where SLs are used */
    uint32_t *twins;             /* by LID */
    struct worker *workers;
    unsigned worker_count;
};

static bool is_cancelled(const struct check *check)
{
    thread_busy("verifying routes");
    return check->request->cancel && *check->request->cancel;
}

static void scan_switch(void *context, unsigned worker_number, uint32_t at)
{
    struct check *check = context;
    struct worker *worker = &check->workers[worker_number];
    if (!is_cancelled(check))
        worker->found_dead_end |= !table_scan_switch(worker->scan, at, check->turns);
}

/* Collects the turns, and tells whether every entry delivers or names a channel. */
static bool scan_tables(struct check *check)
{
    if (!check->graph->switch_count)
        return true;
    for (unsigned i = 0; i < check->worker_count; i++)
        check->workers[i].scan = table_scan_new(check->graph, check->tables, true);
    parallel_for(check->worker_count, check->graph->switch_count, scan_switch, check);
    bool good = true;
    for (unsigned i = 0; i < check->worker_count; i++) {
        good &= !check->workers[i].found_dead_end;
        table_scan_free(check->workers[i].scan);
    }
    return good;
}

/* One more than the highest VL that the SL of some path maps to. */
static unsigned count_vls(const struct graph *graph, const struct routes *routes)
{
    if (!routes->uses_sls)
        return 1;
    unsigned sls = 1, vl_count = 1;
    for (uint32_t id = 0; id < routes->node_limit; id++)
        for (size_t lid = shared_size(routes->switches[id].path_sls); lid-- > 0;)
            sls |= 1U << routes->switches[id].path_sls[lid] % SL_COUNT;
    for (uint32_t index = 0; index < graph->channel_count; index++) {
        const struct node *node = graph->switches[graph->channels[index].from].node;
        for (unsigned in = 0; in <= node->port_count; in++) {
            const uint8_t *sl2vl = routes_sl2vl(routes, node, in, graph->channels[index].port);
            for (unsigned rest = sls; rest; rest &= rest - 1)
                vl_count = MAX(vl_count, sl2vl_get(sl2vl, __builtin_ctz(rest)) % DROP_VL + 1);
        }
    }
    return vl_count;
}

/* Adds the turns of one route by lane. False if an SL2VL table drops it. */
static bool follow_vls(const struct check *check, struct worker *worker, uint32_t at, unsigned in,
                       unsigned lid, unsigned sl)
{
    const struct graph *graph = check->graph;
    uint32_t before = NO_INDEX;
    for (uint32_t index; (index = table_channel(&check->tables[at], lid)) != NO_INDEX;) {
        const struct channel *channel = &graph->channels[index];
        const struct node *node = graph->switches[at].node;
        unsigned vl = sl2vl_get(routes_sl2vl(check->request->routes, node, in, channel->port), sl);
        if (vl == DROP_VL)
            return false;
        uint32_t lane = index * worker->turns->vl_count + vl, *seen = &worker->lane_sls[lane];
        if (before != NO_INDEX)
            turns_add(worker->turns, before, lane);
        if (*seen >> SL_COUNT != lid)
            *seen = lid << SL_COUNT;
        if (*seen >> sl & 1)
            break;
        *seen |= 1U << sl;
        before = lane;
        at = channel->to;
        in = channel->to_port;
    }
    return true;
}

static bool is_judged(const struct check *check, const struct endport *endport)
{
    return !check->request->hosts_only || endport->kind == ENDPORT_HOST;
}

static bool map_sls_alike(const struct check *check, uint32_t at, unsigned in, unsigned other)
{
    const struct graph *graph = check->graph;
    const struct routes *routes = check->request->routes;
    FOR_EACH_OUTPUT(index, graph, at) {
        unsigned out = graph->channels[index].port;
        if (memcmp(routes_sl2vl(routes, graph->switches[at].node, in, out),
                   routes_sl2vl(routes, graph->switches[at].node, other, out), SL2VL_SIZE) != 0)
            return false;
    }
    return true;
}

/* Of the ports by which traffic enters a switch, one stands for those with the same SL2VL rows. */
static void find_entrances(struct check *check)
{
    const struct graph *graph = check->graph;
    check->entrances = NEW_ARRAY(struct entrances, graph->switch_count);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        struct entrances *own = &check->entrances[at];
        const struct switch_routes *routes =
            routes_switch(check->request->routes, graph->switches[at].node);
        own->path_sls = routes ? routes->path_sls : NULL;
        own->lid_limit = shared_size(own->path_sls);
        FOR_EACH_DELIVERY(index, graph, at) {
            unsigned port = graph->endports[index].home_port;
            if (is_judged(check, &graph->endports[index]) &&
                !(own->count && map_sls_alike(check, at, port, own->ports[own->count - 1])))
                own->ports[own->count++] = port;
        }
    }
}

static bool follow_sl(const struct check *check, struct worker *worker, uint32_t source,
                      unsigned lid)
{
    const struct entrances *own = &check->entrances[source];
    unsigned sl = lid < own->lid_limit ? own->path_sls[lid] % SL_COUNT : 0;
    bool passes = true;
    for (unsigned i = 0; i < own->count; i++)
        passes &= follow_vls(check, worker, source, own->ports[i], lid, sl);
    return passes;
}

/* Follows a route until it meets one whose fate is known. `last` is where that happened. */
static enum fate follow(const struct check *check, struct worker *worker, uint32_t at, unsigned lid,
                        uint32_t *last)
{
    const struct graph *graph = check->graph;
    uint32_t length = 0, channel = table_channel(&check->tables[at], lid);
    while (worker->fates[at] == FATE_UNKNOWN) {
        if (channel == NO_INDEX) {
            const struct endport *target = &graph->endports[graph->lid_endports[lid]];
            bool delivers = at == target->home && check->tables[at].lft[lid] == target->home_port;
            worker->fates[at] = delivers ? FATE_DELIVERED : FATE_LOST;
            break;
        }
        worker->fates[at] = FATE_ON_PATH;
        worker->path[length++] = at;
        at = graph->channels[channel].to;
        uint32_t next = table_channel(&check->tables[at], lid);
        if (next != NO_INDEX && worker->turns->vl_count == 1)
            turns_add(worker->turns, channel, next);
        channel = next;
    }
    enum fate fate = worker->fates[at] == FATE_ON_PATH ? FATE_LOOPS : worker->fates[at];
    while (length)
        worker->fates[worker->path[--length]] = fate;
    *last = at;
    return fate;
}

static void keep_first_fault(struct fault *first, struct fault fault)
{
    if (fault.lid && (!first->lid || fault.lid < first->lid))
        *first = fault;
}

static void follow_to_lid(const struct check *check, struct worker *worker, unsigned lid)
{
    const struct graph *graph = check->graph;
    memset(worker->fates, FATE_UNKNOWN, graph->switch_count);
    for (uint32_t source = 0; source < graph->switch_count; source++) {
        if (check->request->hosts_only && !graph->switches[source].host_count)
            continue;
        uint32_t last;
        enum fate fate = follow(check, worker, source, lid, &last);
        if (check->request->routes->uses_sls && !follow_sl(check, worker, source, lid) &&
            fate == FATE_DELIVERED) {
            fate = FATE_LOST;
            last = NO_INDEX;
        }
        if (fate == FATE_DELIVERED)
            continue;
        *(fate == FATE_LOOPS ? &worker->looping : &worker->unreachable) += check->twins[lid];
        keep_first_fault(&worker->fault, (struct fault){lid, source, last, fate});
    }
}

static void follow_block(void *context, unsigned worker, uint32_t block)
{
    struct check *check = context;
    const struct graph *graph = check->graph;
    if (is_cancelled(check))
        return;
    for (unsigned lid = block * LFT_BLOCK_SIZE; lid < (block + 1) * LFT_BLOCK_SIZE; lid++)
        if (check->twins[lid] && is_judged(check, &graph->endports[graph->lid_endports[lid]]))
            follow_to_lid(check, &check->workers[worker], lid);
}

static void describe_fault(const struct check *check, struct fault fault, struct error *text)
{
    const struct graph *graph = check->graph;
    char cause[sizeof(struct name) + 64] = "is dropped by an SL2VL table";
    if (fault.last != NO_INDEX) {
        struct name last = node_name(graph->switches[fault.last].node);
        unsigned port = check->tables[fault.last].lft[fault.lid];
        if (fault.fate == FATE_LOOPS)
            snprintf(cause, sizeof cause, "goes round in a loop through %s", last.text);
        else if (port == NO_ROUTE)
            snprintf(cause, sizeof cause, "ends at %s, which has no entry for it", last.text);
        else
            snprintf(cause, sizeof cause, "is lost on port %u of %s", port, last.text);
    }
    error_set(text, 0, "the route from %s to LID %u, %s, %s",
              node_name(graph->switches[fault.source].node).text, fault.lid,
              port_name(graph->map, graph->endports[graph->lid_endports[fault.lid]].ref).text,
              cause);
}

static void follow_routes(struct check *check, struct verdict *verdict)
{
    const struct graph *graph = check->graph;
    unsigned vl_count = count_vls(graph, check->request->routes);
    for (unsigned i = 0; i < check->worker_count; i++)
        check->workers[i] = (struct worker){
            .turns = turns_new(graph, vl_count),
            .fates = NEW_ARRAY(uint8_t, graph->switch_count),
            .path = NEW_ARRAY(uint32_t, graph->switch_count),
            .lane_sls = NEW_ARRAY(uint32_t, graph->channel_count * vl_count),
        };
    check->twins =
        twins_count(graph, check->request->routes, check->tables, check->request->hosts_only);
    if (check->request->routes->uses_sls)
        find_entrances(check);
    parallel_for(check->worker_count, graph->lid_limit / LFT_BLOCK_SIZE, follow_block, check);
    free(check->entrances);
    free(check->twins);

    struct fault first = {0};
    check->turns = turns_new(graph, vl_count);
    for (unsigned i = 0; i < check->worker_count; i++) {
        struct worker *worker = &check->workers[i];
        verdict->unreachable += worker->unreachable;
        verdict->looping += worker->looping;
        keep_first_fault(&first, worker->fault);
        turns_merge(check->turns, worker->turns);
        turns_free(worker->turns);
        free(worker->fates);
        free(worker->path);
        free(worker->lane_sls);
    }
    verdict->fault_lid = first.lid;
    verdict->fault_switch = first.last == NO_INDEX ? first.source : first.last;
    if (first.lid)
        describe_fault(check, first, &verdict->fault);
}

void verify_describe_cycle(const struct turns *turns, const uint32_t *cycle, uint32_t length,
                           struct error *description)
{
    const struct graph *graph = turns->graph;
    char *text = description->text, *end = text + sizeof description->text;
    for (uint32_t i = 0; i < length; i++) {
        if ((size_t)(end - text) < sizeof(struct name) + 64) {
            sprintf(text, " -> %u more links", length - i);
            return;
        }
        const struct channel *channel = &graph->channels[cycle[i] / turns->vl_count];
        struct port_ref output = port_ref(graph->switches[channel->from].node->id, channel->port);
        text += sprintf(text, "%s%s", i ? " -> " : "", port_name(graph->map, output).text);
        if (turns->vl_count > 1)
            text += sprintf(text, " VL %u", cycle[i] % turns->vl_count);
    }
}

static void find_credit_loop(const struct check *check, struct verdict *verdict)
{
    const struct routes *routes = check->request->routes;
    struct turns *turns = check->turns;
    if (check->request->with_tree && routes->has_tree && turns->vl_count == 1)
        turns_add_tree(turns, routes);
    uint32_t *order = NEW_ARRAY(uint32_t, check->graph->channel_count * turns->vl_count);
    verdict->credit_loop_length = turns_sort(turns, order);
    verify_describe_cycle(turns, order, verdict->credit_loop_length, &verdict->credit_loop);
    free(order);
}

static bool is_plainly_sound(struct check *check)
{
    if (check->request->hosts_only || check->request->routes->uses_sls)
        return false;
    check->turns = turns_new(check->graph, 1);
    if (scan_tables(check)) {
        struct verdict verdict = {0};
        find_credit_loop(check, &verdict);
        if (!verdict.credit_loop_length)
            return true;
    }
    turns_free(check->turns);
    return false;
}

struct verdict verify_routes(const struct verify_request *request, struct turns **used)
{
    struct check check = {
        .request = request,
        .graph = request->graph,
        .tables = switch_tables_new(request->graph, request->routes),
        .worker_count = graph_workers(request->graph, request->threads),
    };
    check.workers = NEW_ARRAY(struct worker, check.worker_count);
    struct verdict verdict = {0};
    if (!is_plainly_sound(&check)) {
        follow_routes(&check, &verdict);
        find_credit_loop(&check, &verdict);
    }
    if (used)
        *used = check.turns;
    else
        turns_free(check.turns);
    shared_unref(check.tables);
    free(check.workers);
    return verdict;
}
