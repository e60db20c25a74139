/* Chooses what to read next, and sees that the way to it stands. */
#include <string.h>
#include <sys/param.h>

#include "core/sweep/discovery/probe.h"
#include "core/sweep/discovery/read.h"
#include "core/sweep/discovery/topology.h"
#include "core/sweep/keys.h"
#include "core/wire/field.h"

/* No reading begins while this many queries are out. It bounds their memory. */
enum { QUERIES_AT_ONCE = 4096, PORTS_PER_SWITCH = 32 };

void changes_free(struct changes *changes)
{
    VECTOR_FREE(&changes->read);
    VECTOR_FREE(&changes->reset);
    VECTOR_FREE(&changes->new_links);
    VECTOR_FREE(&changes->reset_switches);
    VECTOR_FREE(&changes->flaps);
}

struct discovery *discovery_new(struct subnet *subnet)
{
    struct discovery *discovery = NEW(struct discovery);
    *discovery = (struct discovery){
        .subnet = subnet,
        .devices = {.entry_size = sizeof(struct device), .is_by_endport = true},
        .link_ends = {.entry_size = sizeof(struct link_end)},
        .epoch = 1,
        .settle_by = NEVER,
    };
    subnet_open_table(subnet, &discovery->devices);
    subnet_open_table(subnet, &discovery->link_ends);
    for (enum priority priority = 0; priority < PRIORITY_COUNT; priority++) {
        discovery->reads[priority] =
            (struct client){.done = read_done, .context = discovery, .priority = priority};
        discovery->probes[priority] =
            (struct client){.done = probe_done, .context = discovery, .priority = priority};
        client_open(subnet, &discovery->reads[priority]);
        client_open(subnet, &discovery->probes[priority]);
    }
    return discovery;
}

void discovery_free(struct discovery *discovery)
{
    if (!discovery)
        return;
    for (enum priority priority = 0; priority < PRIORITY_COUNT; priority++) {
        client_close(discovery->subnet, &discovery->reads[priority]);
        client_close(discovery->subnet, &discovery->probes[priority]);
        VECTOR_FREE(&discovery->queues[priority].requests);
    }
    subnet_close_table(&discovery->devices);
    subnet_close_table(&discovery->link_ends);
    changes_free(&discovery->changes);
    VECTOR_FREE(&discovery->link_changes);
    VECTOR_FREE(&discovery->cut_off);
    VECTOR_FREE(&discovery->unsettled);
    VECTOR_FREE(&discovery->unclaimed);
    retries_clear(&discovery->device_retries);
    retries_clear(&discovery->link_retries);
    free(discovery);
}

void discovery_trust_draft(struct discovery *discovery)
{
    discovery->local_probe_at = NEVER;
    FOR_EACH_NODE(node, discovery->subnet->draft) {
        FOR_EACH_ENDPORT(number, node)
            device_at(discovery, port_ref(node->id, number))->is_read = true;
        FOR_EACH_PORT(number, node)
            if (exclusion_is_about_peer(node->ports[number].exclusion))
                retries_add(&discovery->link_retries, port_ref(node->id, number), FIRST_RETRY);
        if (node->type == NODE_SWITCH)
            VECTOR_PUSH(&discovery->unclaimed, node->id);
    }
}

void discovery_read(struct discovery *discovery, struct port_ref ref, enum read_depth depth,
                    enum priority priority)
{
    discovery->epoch++;
    request_device(discovery, ref, depth, priority);
}

void discovery_read_all(struct discovery *discovery, enum read_depth depth, enum priority priority)
{
    const struct map *map = discovery->subnet->draft;
    if (!map->local.node)
        return;
    /* With no switch nothing reports a change. */
    discovery_read(discovery, map->local, map_next_switch(map, NO_NODE) ? depth : READ_ALL,
                   priority);
    FOR_EACH_SWITCH(node, map)
        request_device(discovery, port_ref(node->id, 0), depth, priority);
}

void discovery_read_link(struct discovery *discovery, struct port_ref ref, enum priority priority)
{
    discovery->epoch++;
    link_end_at(discovery, ref)->may_have_bounced = true;
    if (subnet_port(discovery->subnet, ref)->peer.node)
        request_link(discovery, ref, priority);
    else
        request_probe(discovery, ref, priority);
}

void discovery_note_trap(struct discovery *discovery, struct port_ref ref)
{
    device_at(discovery, ref)->is_resting = false;
}

void discovery_claim_switches(struct discovery *discovery)
{
    const struct map *map = discovery->subnet->draft;
    VECTOR_FOR_EACH(id, &discovery->unclaimed) {
        if (!map_is_switch(map, *id))
            continue;
        device_at(discovery, port_ref(*id, 0))->is_claimed = true;
        if (discovery->may_set && field_get(map_node(map, *id)->switch_info, IB_SW_STATE_CHANGE_F))
            request_device(discovery, port_ref(*id, 0), READ_BEYOND_INIT, PRIORITY_BRING_UP);
    }
    VECTOR_FREE(&discovery->unclaimed);
}

void discovery_allow_sets(struct discovery *discovery, bool is_allowed)
{
    discovery->may_set = is_allowed;
}

enum readiness { READY, WAITING, HELD_UP };

/* Whether a link on the way to a request has been seen to stand. If not, asks for that. */
static enum readiness check_link(struct discovery *discovery, struct port_ref near,
                                 const struct read_request *request, enum priority priority)
{
    struct subnet *subnet = discovery->subnet;
    const struct link_end *end = link_end_at(discovery, near);
    const struct device *device = device_at(discovery, near);
    if (end->probe == PROBE_OUT && subnet_port(subnet, near)->state != PORT_ACTIVE)
        return HELD_UP;
    if (end->read_in >= request->epoch || end->is_unreadable ||
        (priority != PRIORITY_REPAIR && device->unchanged_in >= request->epoch))
        return READY;
    /* It cannot be asked. The paths avoid it unless there is no other way. */
    if (device->is_sick || subnet_is_late(subnet, near) || subnet_is_silent(subnet, near))
        return READY;
    /* A reading of the whole device will tell, but a repair does not wait for a whole switch. */
    bool is_covered = (priority != PRIORITY_REPAIR || subnet_port(subnet, near)->guid) &&
                      (device->wanted[priority] || (device->depth && device->priority <= priority));
    if (!is_covered && !(end->being_read & ((2 << priority) - 1)))
        read_link(discovery, near, priority);
    return WAITING;
}

static enum readiness check_path(struct discovery *discovery, const struct read_request *request,
                                 struct port_ref ref, enum priority priority)
{
    const struct subnet *subnet = discovery->subnet;
    struct port_ref near = paths_last_link(&subnet->paths, subnet->draft, ref);
    if (!near.node || !request->epoch)
        return READY;
    enum readiness readiness = check_path(discovery, request, near, priority);
    return readiness == READY ? check_link(discovery, near, request, priority) : readiness;
}

static bool is_still_wanted(struct discovery *discovery, const struct read_request *request,
                            enum priority priority)
{
    const struct map *map = discovery->subnet->draft;
    if (!map_port(map, request->port) || !map_port(map, map_endport(map, request->port))->guid)
        return false;
    return request->is_link ? link_end_at(discovery, request->port)->queued & 1 << priority
                            : device_at(discovery, request->port)->wanted[priority];
}

/* Begins the reading if it can. Otherwise notes in the queue whether that is worth waiting for. */
static bool begin(struct discovery *discovery, const struct read_request *request,
                  enum priority priority)
{
    struct subnet *subnet = discovery->subnet;
    struct request_queue *queue = &discovery->queues[priority];
    struct device *device = device_at(discovery, request->port);
    if (device->is_resting || !subnet_reaches(subnet, request->port))
        return false;

    enum readiness readiness;
    if (request->is_link ? subnet_is_silent(subnet, request->port) : device->depth) {
        if (device->depth && priority < device->priority) {
            device->priority = priority;
            subnet_promote(subnet, request->port, priority);
        }
        bool is_slow =
            subnet_is_late(subnet, request->port) || subnet_is_silent(subnet, request->port);
        readiness = is_slow ? HELD_UP : WAITING;
    } else {
        readiness = check_path(discovery, request, request->port, priority);
    }
    if (readiness == READY)
        (request->is_link ? read_link : read_device)(discovery, request->port, priority);
    queue->is_busy |= readiness != READY && !device->is_sick;
    queue->is_waiting |= readiness == WAITING && !device->is_sick;
    return readiness == READY;
}

/* The reading of a switch may lead to a query for each of its ports. */
static unsigned weight_of(struct port_ref ref)
{
    return ref.port ? 1 : PORTS_PER_SWITCH;
}

/* Late devices do not count, or they would use up the room of the others. */
static unsigned expected_queries(struct discovery *discovery, enum priority priority)
{
    unsigned load = 0;
    const struct query *query;
    TAILQ_FOREACH(query, &discovery->reads[priority].queries, sent.link)
        if (query_is_awaited(discovery->subnet, query) &&
            (load += weight_of(query->about)) >= QUERIES_AT_ONCE)
            break;
    return load + MIN(discovery->probes[priority].count, QUERIES_AT_ONCE / 2);
}

static void serve_queue(struct discovery *discovery, enum priority priority)
{
    struct request_queue *queue = &discovery->queues[priority];
    size_t kept = 0, next = 0;
    unsigned load = queue->requests.count ? expected_queries(discovery, priority) : 0;
    queue->is_busy = queue->is_waiting = false;
    for (; next < queue->requests.count && load < QUERIES_AT_ONCE; next++) {
        struct read_request request = queue->requests.items[next];
        if (!is_still_wanted(discovery, &request, priority))
            continue;
        if (begin(discovery, &request, priority))
            load += weight_of(request.port);
        else
            queue->requests.items[kept++] = request;
    }
    size_t left = queue->requests.count - next;
    if (left && kept != next)
        memmove(queue->requests.items + kept, queue->requests.items + next,
                left * sizeof *queue->requests.items);
    queue->requests.count = kept + left;
    queue->is_busy |= left > 0;
    queue->is_waiting |= left > 0;
}

static void release_retries(struct discovery *discovery)
{
    const struct map *map = discovery->subnet->draft;
    port_list devices = retries_take_due(&discovery->device_retries, map);
    port_list links = retries_take_due(&discovery->link_retries, map);
    discovery->epoch += devices.count || links.count;
    VECTOR_FOR_EACH(ref, &devices) {
        device_at(discovery, *ref)->is_resting = false;
        request_device(discovery, *ref, READ_IF_CHANGED, PRIORITY_BRING_UP);
    }
    VECTOR_FOR_EACH(ref, &links) {
        const struct port *port = map_port(map, *ref);
        if (exclusion_is_about_peer(port->exclusion))
            request_probe(discovery, *ref, PRIORITY_BACKGROUND);
        else if (link_end_at(discovery, *ref)->is_unreadable || !port->peer.node)
            request_link(discovery, *ref, PRIORITY_BACKGROUND);
    }
    VECTOR_FREE(&devices);
    VECTOR_FREE(&links);
}

static void serve_queues(struct discovery *discovery)
{
    discovery->has_new_requests = false;
    for (enum priority priority = 0; priority < PRIORITY_COUNT; priority++)
        serve_queue(discovery, priority);
}

int64_t discovery_advance(struct discovery *discovery)
{
    struct subnet *subnet = discovery->subnet;
    if (!subnet->draft->local.node) {
        if (clock_now() >= discovery->local_probe_at)
            probe_send_local(discovery);
        return discovery->local_probe_at;
    }
    read_follow_up(discovery);
    release_retries(discovery);
    serve_queues(discovery);

    bool has_more = false;
    if (discovery->settle_by != NEVER &&
        (discovery_is_quiet(discovery, PRIORITY_REPAIR) || clock_now() >= discovery->settle_by)) {
        topology_settle(discovery);
        has_more = true;
    }
    if (discovery->unsettled.count && discovery_is_quiet(discovery, PRIORITY_BRING_UP)) {
        probe_judge_unsettled(discovery);
        has_more = true;
    }
    if (has_more)
        serve_queues(discovery);
    if (discovery->settle_by != NEVER && discovery_is_quiet(discovery, PRIORITY_REPAIR))
        return 0;
    return MIN(discovery->settle_by, MIN(retries_next(&discovery->device_retries),
                                         retries_next(&discovery->link_retries)));
}

bool discovery_has_new_requests(const struct discovery *discovery)
{
    return discovery->has_new_requests || !discovery->local_probe_at;
}

struct changes discovery_take_changes(struct discovery *discovery)
{
    struct changes changes = discovery->changes;
    discovery->changes = (struct changes){0};
    return changes;
}

bool discovery_is_quiet(struct discovery *discovery, enum priority priority)
{
    for (enum priority urgent = 0; urgent <= priority; urgent++)
        if (discovery->queues[urgent].is_waiting ||
            client_is_waiting(discovery->subnet, &discovery->reads[urgent]) ||
            client_is_waiting(discovery->subnet, &discovery->probes[urgent]))
            return false;
    return discovery->subnet->draft->local.node;
}

bool discovery_is_done(struct discovery *discovery, enum priority priority)
{
    for (enum priority urgent = 0; urgent <= priority; urgent++)
        if (discovery->queues[urgent].is_busy || client_is_busy(&discovery->reads[urgent]) ||
            client_is_busy(&discovery->probes[urgent]))
            return false;
    return discovery->subnet->draft->local.node && discovery->settle_by == NEVER &&
           (priority == PRIORITY_REPAIR || !discovery->unsettled.count);
}

bool discovery_is_sure(struct discovery *discovery, struct port_ref ref)
{
    const struct device *device = device_at(discovery, ref);
    const struct link_end *end = link_end_at(discovery, ref);
    if (!device->is_read || end->is_unreadable || end->has_bounced)
        return false;
    return subnet_port(discovery->subnet, ref)->state == PORT_ACTIVE ||
           !(device->may_have_changed || end->may_have_bounced || end->must_probe ||
             end->probe == PROBE_OUT || end->being_read);
}

enum local_port discovery_local_port(struct discovery *discovery)
{
    const struct map *map = discovery->subnet->draft;
    if (!map->local.node)
        return discovery->local_attempts >= keys_attempts(discovery->subnet) ? LOCAL_SILENT
                                                                             : LOCAL_UNKNOWN;
    const struct device *device = device_at(discovery, map->local);
    if (device->is_sick)
        return LOCAL_SILENT;
    if (!device->is_read)
        return LOCAL_UNKNOWN;
    return map->local.port && map_port(map, map->local)->state == PORT_DOWN ? LOCAL_DOWN : LOCAL_UP;
}
