#include "core/sweep/discovery/read.h"

#include <sys/param.h>

#include "core/base/journal.h"
#include "core/sweep/discovery/probe.h"
#include "core/sweep/discovery/topology.h"
#include "core/sweep/keys.h"
#include "core/wire/field.h"

/* So many silent ports in one reading mean a silent switch. */
enum { PORT_TIMEOUTS_FOR_SILENCE = 3 };
/* What a read of a port is for. Its tag has these, and above them its epoch. */
enum { FOR_DEVICE = 1, MAY_HAVE_BOUNCED = 2, PROBES_ALWAYS = 4, IS_REVIEWED = 8, FLAG_BITS = 4 };

#define LONGEST_HOST_RETRY (16 * SECOND)

static struct query *get_port(struct discovery *discovery, struct port_ref ref,
                              enum priority priority, unsigned flags)
{
    struct subnet *subnet = discovery->subnet;
    const struct node *node = map_node(subnet->draft, ref.node);
    const struct port *endport = &node->ports[node_endport(node, ref.port)];
    struct query *query = subnet_get(subnet, &discovery->reads[priority], &port_info_receiver, ref,
                                     port_info_modifier(node, ref.port));
    query->sent.tag = discovery->epoch << FLAG_BITS | flags;
    query->reading = (struct port_reading){
        .is_on = true,
        .wants_fdr10 = subnet_options(subnet)->fdr10 && node_has_extended_port_info(node),
        .learns_key = subnet_options(subnet)->m_key_lookup,
        .capabilities = endport->capabilities,
        .capabilities2 = endport->capabilities2,
    };
    return query;
}

static void read_port(struct discovery *discovery, struct port_ref ref, enum priority priority,
                      unsigned flags)
{
    struct link_end *end = link_end_at(discovery, ref);
    /* What an earlier read shows may be older than the reason for this one. */
    if (end->being_read & 1 << priority) {
        end->is_read_again |= flags != 0;
        return;
    }
    if (end->is_unreadable && end->being_read)
        return;
    struct query *query = get_port(discovery, ref, priority, flags);
    /* The switch has just answered, so silence is this port's own. */
    query->smp.exploring = flags & IS_REVIEWED && !query->is_about_endport;
    query->smp.once = end->is_unreadable;
    if (end->is_unreadable || device_at(discovery, ref)->is_sick)
        subnet_mark_retry(discovery->subnet, query);
    end->being_read |= 1 << priority;
    device_at(discovery, ref)->port_reads++;
}

void read_link(struct discovery *discovery, struct port_ref ref, enum priority priority)
{
    struct link_end *end = link_end_at(discovery, ref);
    bool is_requested = end->queued & 1 << priority;
    end->queued &= ~(1 << priority);
    read_port(discovery, ref, priority, is_requested ? IS_REVIEWED : 0);
}

static void mark_if_sick(struct discovery *discovery, struct query *query)
{
    const struct device *device = device_at(discovery, query->about);
    if (device->is_sick)
        subnet_mark_retry(discovery->subnet, query);
}

static void read_endport(struct discovery *discovery, struct port_ref endport)
{
    const struct device *device = device_at(discovery, endport);
    struct query *query = get_port(discovery, endport, device->priority, FOR_DEVICE);
    query->reading.wants_description = device->depth == READ_ALL;
    mark_if_sick(discovery, query);
}

void read_device(struct discovery *discovery, struct port_ref endport, enum priority priority)
{
    struct device *device = device_at(discovery, endport);
    device->depth = device->is_read ? device->wanted[priority] : READ_ALL;
    device->priority = priority;
    device->epoch = discovery->epoch;
    device->port_timeouts = 0;
    for (enum priority other = priority; other < PRIORITY_COUNT; other++)
        if (device->wanted[other] <= device->depth)
            device->wanted[other] = READ_NOTHING;
    if (map_is_switch(discovery->subnet->draft, endport.node))
        mark_if_sick(discovery, subnet_get(discovery->subnet, &discovery->reads[priority],
                                           &switch_info_receiver, endport, 0));
    else
        read_endport(discovery, endport);
}

/* Failures. */

static void rest(struct discovery *discovery, struct port_ref endport, int64_t delay)
{
    device_at(discovery, endport)->is_resting = true;
    retries_add(&discovery->device_retries, endport, delay);
}

/* Takes a device that carries no traffic out of the map. Its neighbours keep probing for it. */
static void give_up(struct discovery *discovery, struct port_ref endport)
{
    const struct map *map = discovery->subnet->draft;
    struct name name = port_name(map, endport);
    FOR_EACH_PORT(number, map_node(map, endport.node)) {
        struct port_ref ref = port_ref(endport.node, number), near = map_port(map, ref)->peer;
        if (near.node && port_ref_equal(map_endport(map, ref), endport))
            topology_set_aside(discovery, near, EXCLUDED_SILENT_PEER, name.text);
    }
    if (map_is_switch(map, endport.node))
        probe_turn_away_claimants(discovery, map_node(map, endport.node)->guid, name.text);
}

/* Has the device read again: at once a few times, and then as a retry. */
static void fail(struct discovery *discovery, struct port_ref endport, enum read_depth depth,
                 enum priority priority)
{
    struct subnet *subnet = discovery->subnet;
    struct device *device = device_at(discovery, endport);
    const struct node *node = map_node(subnet->draft, endport.node);
    discovery->epoch++;
    request_device(discovery, endport, depth, priority);
    device->failures += device->failures < UINT8_MAX;
    if (device->failures < keys_attempts(subnet) && !device->is_sick)
        return;
    device->is_sick = true;
    bool is_local = port_ref_equal(endport, subnet->draft->local);
    if (!is_local && !(device->is_read && node_endport_is_live(node, endport.port)))
        give_up(discovery, endport);
    else
        subnet_mark_fault(subnet, endport, AGENT_SILENT, true);
    rest(discovery, endport,
         node->type == NODE_SWITCH || is_local
             ? FIRST_RETRY / 4
             : backoff(FIRST_RETRY, device->failures - 1, LONGEST_HOST_RETRY));
}

static void heed_timeout(struct discovery *discovery, const struct timeout *timeout)
{
    struct subnet *subnet = discovery->subnet;
    struct device *device = device_at(discovery, timeout->endport);
    keys_try_next(subnet, timeout->endport, timeout->m_key);
    struct port_ref last = paths_last_link(&subnet->paths, subnet->draft, timeout->endport);
    if (map_is_switch(subnet->draft, timeout->endport.node) && last.node &&
        last.port == timeout->path.ports[timeout->path.hops] &&
        path_leads_to(subnet->draft, &timeout->path, timeout->path.hops - 1U, last.node))
        paths_suspect(&subnet->paths, subnet->draft, timeout->endport.node);
    device->is_sick |= timeout->was_retry;
    discovery->epoch++;
    request_device(discovery, timeout->endport, READ_IF_CHANGED, PRIORITY_BRING_UP);
}

static void succeed(struct discovery *discovery, struct port_ref endport)
{
    struct subnet *subnet = discovery->subnet;
    struct device *device = device_at(discovery, endport);
    discovery->changes.has_recovered |= subnet_is_silent(subnet, endport) || device->is_sick;
    subnet_end_silence(subnet, endport);
    subnet_mark_fault(subnet, endport, AGENT_SILENT, false);
    device->depth = READ_NOTHING;
    device->failures = 0;
    device->is_sick = false;
    if (device->is_read)
        return;
    device->is_read = true;
    topology_note_name(discovery);
    struct port_ref near = paths_last_link(&subnet->paths, subnet->draft, endport);
    if (near.node && link_end_at(discovery, near)->setbacks) {
        link_end_at(discovery, near)->setbacks = 0;
        journal_add(LEVEL_INFO, "recovered", map_node(subnet->draft, near.node)->guid, near.port,
                    "%s works again", port_name(subnet->draft, near).text);
    }
}

/* False if the reading has failed, and has been dealt with. */
static bool goes_on(struct discovery *discovery, const struct query *query)
{
    struct device *device = device_at(discovery, query->about);
    enum read_depth depth = device->depth;
    if (query->sent.result == RESULT_OK && subnet_reaches(discovery->subnet, query->about))
        return true;
    device->depth = READ_NOTHING;
    if (query->sent.result == RESULT_OK || query->sent.result == RESULT_ABANDONED)
        request_device(discovery, query->about, depth, device->priority);
    else
        fail(discovery, query->about, depth, device->priority);
    return false;
}

/* Ports. */

/* What a port that cannot be read must be like, if the far end of its link is in use. */
static void mirror_unreadable_peer(struct discovery *discovery, struct port_ref ref)
{
    struct subnet *subnet = discovery->subnet;
    struct port own = *subnet_port(subnet, ref);
    if (!own.peer.node || !link_end_at(discovery, own.peer)->is_unreadable)
        return;
    struct port *other = draft_edit_port(subnet->draft, own.peer);
    other->state = own.state;
    other->mtu = own.mtu;
    other->vls = own.vls;
    other->rate = own.rate;
    other->rate_code = own.rate_code;
}

static void examine_port(struct discovery *discovery, struct port_ref ref, unsigned flags,
                         enum priority priority)
{
    struct subnet *subnet = discovery->subnet;
    struct link_end *end = link_end_at(discovery, ref);
    struct port *port = draft_edit_port(subnet->draft, ref);
    bool has_bounced = end->has_bounced;
    end->has_bounced = false;
    /* A switch that has had no link in use for a moment may have been reset. */
    if (has_bounced && map_is_switch(subnet->draft, ref.node) &&
        !node_endport_is_live(map_node(subnet->draft, ref.node), 0))
        VECTOR_PUSH(&discovery->changes.reset_switches, ref.node);
    if (port->state == PORT_DOWN) {
        end->must_probe = false;
        end->setbacks = 0;
        topology_clear_exclusion(discovery, ref);
        port_forget_tables(port);
        topology_lose_link(discovery, ref);
        return;
    }
    /* Either end of a link that has been down may have been reset, or the cable moved. */
    if (has_bounced || (port->state != PORT_ACTIVE && flags & MAY_HAVE_BOUNCED)) {
        port_forget_tables(port);
        VECTOR_PUSH(&discovery->changes.reset, ref);
        end->must_probe |= port->peer.node && can_probe(subnet->draft, ref) && !end->is_fresh;
        if (has_bounced && port->peer.node)
            topology_note_bounce(discovery, ref);
    } else if (flags & IS_REVIEWED || port->state != PORT_ACTIVE) {
        VECTOR_PUSH(&discovery->changes.read, ref);
    }
    mirror_unreadable_peer(discovery, ref);

    bool is_unexplored =
        !port->peer.node && !exclusion_is_about_peer(port->exclusion) && end->probe == PROBE_NONE;
    bool is_checked = flags & PROBES_ALWAYS && !end->is_fresh && end->probe == PROBE_NONE;
    end->is_fresh = false;
    /* No repair depends on what is behind a port, unless that is a switch. */
    if (!map_is_switch(subnet->draft, port->peer.node))
        priority = port->peer.node ? MAX(priority, PRIORITY_BRING_UP) : PRIORITY_BRING_UP;
    if (can_probe(subnet->draft, ref) && (end->must_probe || is_unexplored || is_checked))
        probe_send(discovery, ref, priority);
}

static void fail_port(struct discovery *discovery, const struct query *query)
{
    struct subnet *subnet = discovery->subnet;
    struct port_ref ref = query->about;
    struct link_end *end = link_end_at(discovery, ref);
    struct device *device = device_at(discovery, ref);
    enum priority priority = query->sent.client->priority;
    bool is_switch_at_fault = query->sent.result == RESULT_ABANDONED ||
                              (query->sent.result == RESULT_TIMED_OUT && !query->smp.exploring) ||
                              (query->sent.result == RESULT_TIMED_OUT && !end->is_unreadable &&
                               ++device->port_timeouts >= PORT_TIMEOUTS_FOR_SILENCE);
    if (is_switch_at_fault) {
        if (query->sent.result == RESULT_TIMED_OUT && query->smp.exploring)
            subnet_note_timeout(subnet, query);
        request_link(discovery, ref, priority);
        return;
    }
    end->read_failures += end->read_failures < UINT8_MAX;
    if (end->read_failures < 2) {
        request_link(discovery, ref, priority);
        return;
    }
    end->is_unreadable = true;
    subnet_mark_fault(subnet, ref, AGENT_UNREADABLE_PORT, true);
    retries_add(&discovery->link_retries, ref, 2 * FIRST_RETRY);
    /* A probe can still tell whether there is a link, and its far end what state it is in. */
    struct port_ref peer = subnet_port(subnet, ref)->peer;
    if (peer.node && can_probe(subnet->draft, peer))
        request_link(discovery, peer, PRIORITY_BACKGROUND);
    else
        probe_send(discovery, ref, PRIORITY_BRING_UP);
}

static void port_done(struct discovery *discovery, const struct query *query)
{
    struct link_end *end = link_end_at(discovery, query->about);
    enum priority priority = query->sent.client->priority;
    unsigned flags = query->sent.tag & ((1 << FLAG_BITS) - 1);
    end->being_read &= ~(1 << priority);
    device_at(discovery, query->about)->port_reads--;
    if (query->sent.result != RESULT_OK) {
        end->may_have_bounced |= (flags & MAY_HAVE_BOUNCED) != 0;
        fail_port(discovery, query);
        return;
    }
    if (end->may_have_bounced)
        flags |= MAY_HAVE_BOUNCED;
    end->may_have_bounced = end->is_read_again;
    end->read_in = MAX(end->read_in, query->sent.tag >> FLAG_BITS);
    end->is_unreadable = false;
    end->read_failures = 0;
    subnet_mark_fault(discovery->subnet, query->about, AGENT_UNREADABLE_PORT, false);
    examine_port(discovery, query->about, flags, priority);
    if (end->is_read_again)
        request_link(discovery, query->about, priority);
    end->is_read_again = false;
}

/* Switches. */

static void clear_done(struct discovery *discovery, const struct query *set)
{
    struct device *device = device_at(discovery, set->about);
    bool is_cleared = set->sent.result == RESULT_OK;
    device->is_clearing = false;
    if (set->sent.result == RESULT_ABANDONED) {
        request_device(discovery, set->about, READ_IF_CHANGED, PRIORITY_BRING_UP);
        return;
    }
    bool was_stuck = device->failed_clears >= keys_attempts(discovery->subnet);
    device->failed_clears = is_cleared ? 0 : device->failed_clears + !was_stuck;
    bool is_stuck = device->failed_clears >= keys_attempts(discovery->subnet);
    subnet_mark_fault(discovery->subnet, set->about, AGENT_KEEPS_PORT_CHANGE, is_stuck);
    if (set->sent.result == RESULT_TIMED_OUT)
        keys_try_next(discovery->subnet, set->about, set->smp.m_key);

    if (is_stuck) {
        /* While the bit is set the switch may send no trap, so it is polled. */
        retries_add(&discovery->device_retries, set->about, FIRST_RETRY / 2);
    } else if (!is_cleared || set->smp.attempts > 1) {
        /* A Set that landed after the ports were read may have erased a change. */
        device->may_have_changed |= is_cleared;
        request_device(discovery, set->about, READ_IF_CHANGED, PRIORITY_BRING_UP);
    }
}

/* Writing a 1 clears it. Clearing it before the ports are read lets any later change set it. */
static void clear_port_change(struct discovery *discovery, struct port_ref ref)
{
    struct subnet *subnet = discovery->subnet;
    struct device *device = device_at(discovery, ref);
    uint8_t data[SWITCH_INFO_SIZE];
    subnet_copy_switch_info(subnet, ref.node, data);
    field_set(data, IB_SW_STATE_CHANGE_F, 1);
    struct query *set = subnet_set(subnet, &discovery->reads[PRIORITY_BRING_UP],
                                   &switch_info_receiver, ref, 0, data, sizeof data);
    /* The ports of a switch that drops Sets must be read all the same. */
    set->smp.exploring = true;
    if (device->failed_clears >= keys_attempts(subnet))
        subnet_mark_retry(subnet, set);
    device->is_clearing = true;
}

static void switch_info_done(struct discovery *discovery, const struct query *query)
{
    struct subnet *subnet = discovery->subnet;
    struct device *device = device_at(discovery, query->about);
    if (!goes_on(discovery, query))
        return;
    bool shows_change = field_get(query->smp.reply, IB_SW_STATE_CHANGE_F);
    bool is_clearer = discovery->may_set && device->is_claimed;
    if (shows_change && is_clearer && !device->is_clearing)
        clear_port_change(discovery, query->about);
    if (!shows_change && !device->is_clearing) {
        device->failed_clears = 0;
        subnet_mark_fault(subnet, query->about, AGENT_KEEPS_PORT_CHANGE, false);
    }
    /* Another master may have cleared it. */
    bool is_unexplained = shows_change || (device->depth >= READ_PORTS && !is_clearer);
    device->may_have_changed |= is_unexplained && device->depth != READ_BEYOND_INIT;
    if (device->may_have_changed)
        device->depth = MAX(device->depth, READ_PORTS);
    if (device->depth > READ_IF_CHANGED) {
        read_endport(discovery, query->about);
        return;
    }
    if (!device->port_reads)
        device->unchanged_in = device->epoch;
    succeed(discovery, query->about);
}

/* A switch that has lost its LID has been reset. */
static void look_for_reset(struct discovery *discovery, uint32_t id)
{
    struct node *node = draft_edit_node(discovery->subnet->draft, id);
    bool has_lost_lid = field_get(node->ports[0].info, IB_PORT_LID_F) != node->ports[0].lid;
    if (node->ports[0].lid && has_lost_lid && discovery->may_set) {
        VECTOR_PUSH(&discovery->changes.reset_switches, id);
        port_forget_tables(&node->ports[0]);
        VECTOR_PUSH(&discovery->changes.reset, port_ref(id, 0));
    } else {
        VECTOR_PUSH(&discovery->changes.read, port_ref(id, 0));
    }
}

static void read_external_ports(struct discovery *discovery, uint32_t id, enum read_depth depth,
                                enum priority priority, unsigned flags)
{
    unsigned count = map_node(discovery->subnet->draft, id)->port_count;
    /* Neighbouring switches are cabled alike: in step, their probes would all hit one device. */
    for (unsigned i = 0; i < count; i++) {
        struct port_ref ref = port_ref(id, 1 + (i + id) % count);
        if (depth != READ_BEYOND_INIT || subnet_port(discovery->subnet, ref)->state != PORT_INIT)
            read_port(discovery, ref, priority, flags);
    }
}

static void endport_done(struct discovery *discovery, const struct query *query)
{
    struct subnet *subnet = discovery->subnet;
    struct port_ref ref = query->about;
    struct device *device = device_at(discovery, ref);
    if (!goes_on(discovery, query))
        return;
    enum read_depth depth = device->depth;
    unsigned flags = IS_REVIEWED | (device->may_have_changed ? MAY_HAVE_BOUNCED : 0) |
                     (depth == READ_ALL ? PROBES_ALWAYS : 0);
    device->may_have_changed = false;
    if (!device->is_read)
        VECTOR_PUSH(&discovery->changes.reset, ref);
    succeed(discovery, ref);
    if (map_is_switch(subnet->draft, ref.node)) {
        look_for_reset(discovery, ref.node);
        read_external_ports(discovery, ref.node, depth, device->priority, flags);
        return;
    }
    struct link_end *end = link_end_at(discovery, ref);
    end->read_in = MAX(end->read_in, device->epoch);
    examine_port(discovery, ref, flags, device->priority);
}

void read_done(void *context, const struct query *query)
{
    struct discovery *discovery = context;
    read_follow_up(discovery);
    if (query->receiver == &switch_info_receiver)
        (query->smp.is_set ? clear_done : switch_info_done)(discovery, query);
    else if (query->sent.tag & FOR_DEVICE)
        endport_done(discovery, query);
    else
        port_done(discovery, query);
}

void read_follow_up(struct discovery *discovery)
{
    struct subnet *subnet = discovery->subnet;
    VECTOR_FOR_EACH(ref, &subnet->bounced_ports) {
        struct link_end *end = link_end_at(discovery, *ref);
        end->has_bounced = true;
        if (end->being_read || device_at(discovery, *ref)->depth)
            continue;
        discovery->epoch++;
        request_link(discovery, *ref, PRIORITY_REPAIR);
    }
    subnet->bounced_ports.count = 0;
    VECTOR_FOR_EACH(timeout, &subnet->timeouts)
        heed_timeout(discovery, timeout);
    subnet->timeouts.count = 0;
}
