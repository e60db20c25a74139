#include "core/sweep/discovery/probe.h"

#include <sys/param.h>

#include "core/sweep/discovery/topology.h"
#include "core/sweep/keys.h"
#include "core/wire/field.h"

enum { TRIES_FOR_A_CLAIM = 3 };

#define LOCAL_PROBE_INTERVAL (SECOND / 2)

void probe_send(struct discovery *discovery, struct port_ref ref, enum priority priority)
{
    struct subnet *subnet = discovery->subnet;
    struct link_end *end = link_end_at(discovery, ref);
    if (end->probe == PROBE_OUT || !subnet_reaches(subnet, ref))
        return;
    struct directed_path path;
    paths_find(&subnet->paths, subnet->draft, ref, &path);
    if (path.hops == MAX_HOPS) {
        if (!subnet_port(subnet, ref)->peer.node)
            topology_set_aside(discovery, ref, EXCLUDED_TOO_FAR, NULL);
        return;
    }
    struct query *probe = subnet_probe(subnet, &discovery->probes[priority], ref,
                                       keys_behind(subnet, ref, end->strikes + end->setbacks));
    /* A device that has been set aside may cost one timeout, not several. */
    probe->smp.once = exclusion_is_about_peer(subnet_port(subnet, ref)->exclusion) ||
                      (end->is_unreadable && end->read_failures > 2);
    if (probe->smp.once)
        subnet_mark_retry(subnet, probe);
    end->probe = PROBE_OUT;
    end->must_probe = false;
    end->seen_guid = 0;
}

void probe_send_local(struct discovery *discovery)
{
    struct subnet *subnet = discovery->subnet;
    uint64_t key = keys_candidate(subnet, subnet->identity->port_guid, discovery->local_attempts);
    subnet_probe(subnet, &discovery->probes[PRIORITY_BRING_UP], port_ref(NO_NODE, 0), key);
    discovery->local_probe_at = NEVER;
}

static void leave_unsettled(struct discovery *discovery, struct port_ref ref)
{
    struct link_end *end = link_end_at(discovery, ref);
    if (!end->is_unsettled)
        VECTOR_PUSH(&discovery->unsettled, ref);
    end->is_unsettled = true;
    end->probe = PROBE_CLAIMED;
}

/* Makes the port that answered an endport of the subnet. */
static void admit(struct discovery *discovery, struct port_ref endport, const struct query *probe,
                  bool was_first_guess)
{
    struct subnet *subnet = discovery->subnet;
    uint64_t guid = field_get64(probe->smp.reply, IB_NODE_PORT_GUID_F);
    if (subnet_port(subnet, endport)->guid == guid)
        return;
    draft_set_port_guid(subnet->draft, endport, guid);
    /* A key that was not the first guess has just proved itself, where the first did not. */
    draft_edit_port(subnet->draft, endport)->m_key =
        was_first_guess ? keys_candidate(subnet, guid, 0) : probe->smp.m_key;
    if (map_is_switch(subnet->draft, endport.node)) {
        paths_add_switch(&subnet->paths, endport.node, probe->about);
        VECTOR_PUSH(&discovery->unclaimed, endport.node);
    }
}

static enum priority priority_of(const struct query *probe)
{
    return probe->sent.client->priority;
}

static void meet_endport(struct discovery *discovery, const struct query *probe,
                         struct port_ref far)
{
    struct link_end *end = link_end_at(discovery, probe->about);
    struct port_ref endport = map_endport(discovery->subnet->draft, far);
    admit(discovery, endport, probe, !end->strikes && !end->setbacks);
    topology_make_link(discovery, probe->about, far);
    if (port_ref_equal(far, discovery->subnet->draft->local))
        return;
    struct device *device = device_at(discovery, endport);
    link_end_at(discovery, far)->is_fresh = !device->is_read;
    device->is_sick |= probe->sent.is_retry;
    device->may_have_changed |= subnet_port(discovery->subnet, probe->about)->state != PORT_ACTIVE;
    request_device_at_once(discovery, endport,
                           device->is_read ? MAX(priority_of(probe), PRIORITY_BRING_UP)
                                           : PRIORITY_BRING_UP);
}

static void meet_known_switch(struct discovery *discovery, const struct query *probe,
                              struct port_ref far)
{
    const struct map *map = discovery->subnet->draft;
    struct port_ref near = probe->about;
    const struct link_end *other = link_end_at(discovery, far);
    bool is_known = port_ref_equal(map_port(map, near)->peer, far);
    bool is_mutual = other->seen_guid == map_node(map, near.node)->guid &&
                     other->seen_port == near.port && !port_ref_equal(near, far);
    /* A switch that is out of reach cannot be asked, and has no better claim to its place. */
    bool is_adrift = !subnet_reaches(discovery->subnet, far) && !map_port(map, far)->peer.node;
    if (is_known || is_mutual || is_adrift)
        topology_make_link(discovery, near, far);
    else
        leave_unsettled(discovery, near);

    const struct device *device = device_at(discovery, far);
    if (!device->is_read || is_mutual)
        return;
    if (is_adrift)
        request_device_at_once(discovery, far, PRIORITY_BRING_UP);
    else if (!is_known && other->probe == PROBE_NONE && !other->being_read)
        request_probe(discovery, far, PRIORITY_BRING_UP);
    else if (is_known && map_port(map, near)->state != PORT_ACTIVE && map->routes &&
             device->epoch < discovery->epoch)
        /* It may have been reset, with no trap. Once is enough, or two could lead to each other. */
        request_device(discovery, far, READ_IF_CHANGED, priority_of(probe));
}

static bool has_same_shape(const struct node *node, const uint8_t *info)
{
    return node->type == field_get(info, IB_NODE_TYPE_F) &&
           node->port_count == field_get(info, IB_NODE_NPORTS_F);
}

/* Only the switch's word on XDR counts, so that a faulty adapter cannot stop an older fabric. */
static bool is_further_plane(const struct map *map, struct port_ref near, struct port_ref far,
                             struct port_ref owner)
{
    return owner.node && owner.node == far.node && owner.port != far.port &&
           !map_is_switch(map, far.node) &&
           map_port(map, map_endport(map, near))->capabilities2 & CAP2_XDR;
}

static void meet(struct discovery *discovery, const struct query *probe)
{
    struct map *draft = discovery->subnet->draft;
    const uint8_t *info = probe->smp.reply;
    struct port_ref near = probe->about;
    struct link_end *end = link_end_at(discovery, near);
    end->seen_guid = field_get64(info, IB_NODE_GUID_F);
    end->seen_port = field_get(info, IB_NODE_LOCAL_PORT_F);

    const struct node *node = map_find_node(draft, end->seen_guid);
    struct port_ref far = port_ref(node ? node->id : NO_NODE, end->seen_port);
    struct port_ref owner = map_find_port(draft, field_get64(info, IB_NODE_PORT_GUID_F));
    bool fits = node ? has_same_shape(node, info) &&
                           (!owner.node || port_ref_equal(owner, map_endport(draft, far)))
                     : !owner.node;
    if (!fits || !port_ref_equal(map_port(draft, near)->peer, far))
        topology_lose_link(discovery, near);

    if (fits && !node) {
        far.node = draft_add_node(draft, info)->id;
        meet_endport(discovery, probe, far);
    } else if (fits && map_is_switch(draft, far.node)) {
        meet_known_switch(discovery, probe, far);
    } else if (fits && (port_ref_equal(map_port(draft, far)->peer, near) ||
                        (!map_port(draft, far)->peer.node && !port_ref_equal(far, draft->local)))) {
        meet_endport(discovery, probe, far);
    } else if (is_further_plane(draft, near, far, owner)) {
        topology_set_aside(discovery, near, EXCLUDED_PLANE, node_name(node).text);
    } else {
        leave_unsettled(discovery, near);
    }
}

static void meet_local(struct discovery *discovery, const struct query *probe)
{
    struct subnet *subnet = discovery->subnet;
    if (probe->sent.result != RESULT_OK) {
        bool has_more_keys = ++discovery->local_attempts < keys_attempts(subnet);
        discovery->local_probe_at = clock_now() + (has_more_keys ? 0 : LOCAL_PROBE_INTERVAL);
        return;
    }
    struct node *node = draft_add_node(subnet->draft, probe->smp.reply);
    unsigned arrival = field_get(probe->smp.reply, IB_NODE_LOCAL_PORT_F);
    subnet->draft->local = port_ref(node->id, node_endport(node, arrival));
    admit(discovery, subnet->draft->local, probe, false);
    request_device_at_once(discovery, subnet->draft->local, PRIORITY_BRING_UP);
}

static void miss(struct discovery *discovery, const struct query *probe)
{
    struct subnet *subnet = discovery->subnet;
    struct port_ref near = probe->about;
    const struct port *port = subnet_port(subnet, near);
    struct link_end *end = link_end_at(discovery, near);
    /* An Active link has not been moved, so it is the known device that does not answer. */
    if (port->peer.node && port->state == PORT_ACTIVE) {
        request_device(discovery, port->peer, READ_IF_CHANGED, PRIORITY_BACKGROUND);
        return;
    }
    /* A switch may pass no SMP on. The link by which it is reached stands all the same. */
    if (port->peer.node &&
        port_ref_equal(paths_last_link(&subnet->paths, subnet->draft, near), port->peer))
        return;
    /* Behind a port that cannot be read there may be no cable at all. */
    if (end->is_unreadable && !port->peer.node)
        return;
    if (++end->strikes < keys_attempts(subnet) && !probe->sent.is_retry) {
        discovery->epoch++;
        request_probe(discovery, near, MAX(priority_of(probe), PRIORITY_BRING_UP));
        return;
    }
    struct name name = port_name(subnet->draft, port->peer);
    end->strikes = 0;
    topology_set_aside(discovery, near,
                       probe->sent.result == RESULT_NONSENSE ? EXCLUDED_BAD_PEER
                                                             : EXCLUDED_SILENT_PEER,
                       port->peer.node ? name.text : NULL);
}

void probe_done(void *context, const struct query *probe)
{
    struct discovery *discovery = context;
    if (!probe->about.node) {
        meet_local(discovery, probe);
        return;
    }
    struct link_end *end = link_end_at(discovery, probe->about);
    const struct port *port = subnet_port(discovery->subnet, probe->about);
    end->probe = PROBE_NONE;
    if (port->state == PORT_DOWN)
        return;
    VECTOR_PUSH(&discovery->changes.read, probe->about);
    /* The link may have been down since the probe crossed it, or the way to it may have. */
    if (end->must_probe || probe->is_cancelled || probe->sent.result == RESULT_ABANDONED)
        request_probe(discovery, probe->about, priority_of(probe));
    else if (probe->sent.result == RESULT_OK)
        meet(discovery, probe);
    else
        miss(discovery, probe);
}

static bool is_being_looked_at(struct discovery *discovery, struct port_ref ref)
{
    const struct link_end *end = link_end_at(discovery, ref);
    const struct device *device = device_at(discovery, ref);
    return !device->is_sick &&
           (end->probe == PROBE_OUT || end->being_read || end->queued || !device->is_read);
}

/* False if it is too early to tell. */
static bool judge_claim(struct discovery *discovery, struct port_ref near)
{
    struct subnet *subnet = discovery->subnet;
    struct link_end *end = link_end_at(discovery, near);
    const struct node *node = map_find_node(subnet->draft, end->seen_guid);
    struct port_ref far = port_ref(node ? node->id : NO_NODE, end->seen_port);
    const struct port *other = subnet_port(subnet, far);
    bool is_in_subnet = other && subnet_port(subnet, map_endport(subnet->draft, far))->guid;
    struct port_ref rival = other ? other->peer : port_ref(NO_NODE, 0);
    if ((is_in_subnet && is_being_looked_at(discovery, far)) ||
        (rival.node && is_being_looked_at(discovery, rival)))
        return false;

    bool cannot_confirm = is_in_subnet && can_probe(subnet->draft, far) &&
                          (device_at(discovery, far)->is_sick ||
                           subnet_port(subnet, far)->exclusion == EXCLUDED_SILENT_PEER);
    bool was_set_aside = exclusion_is_about_peer(subnet_port(subnet, near)->exclusion);
    if (++end->strikes >= TRIES_FOR_A_CLAIM || (was_set_aside && end->strikes > 1) ||
        (node && subnet_port(subnet, near)->exclusion == EXCLUDED_DUPLICATE_GUID)) {
        end->strikes = 0;
        topology_set_aside(discovery, near,
                           cannot_confirm ? EXCLUDED_SILENT_PEER : EXCLUDED_DUPLICATE_GUID,
                           node ? node_name(node).text : NULL);
        return true;
    }
    end->probe = PROBE_NONE;
    request_probe(discovery, near, PRIORITY_BRING_UP);
    if (rival.node)
        request_probe(discovery, rival, PRIORITY_BRING_UP);
    if (is_in_subnet && can_probe(subnet->draft, far))
        request_probe(discovery, far, PRIORITY_BRING_UP);
    return true;
}

void probe_judge_unsettled(struct discovery *discovery)
{
    port_list *ports = &discovery->unsettled;
    size_t kept = 0;
    discovery->epoch += ports->count > 0;
    VECTOR_FOR_EACH(ref, ports) {
        if (!subnet_port(discovery->subnet, *ref))
            continue;
        struct link_end *end = link_end_at(discovery, *ref);
        if (end->is_unsettled && end->probe == PROBE_CLAIMED && !judge_claim(discovery, *ref))
            ports->items[kept++] = *ref;
        else
            end->is_unsettled = false;
    }
    ports->count = kept;
}

void probe_turn_away_claimants(struct discovery *discovery, uint64_t guid, const char *name)
{
    VECTOR_FOR_EACH(ref, &discovery->unsettled)
        if (subnet_port(discovery->subnet, *ref) && link_end_at(discovery, *ref)->seen_guid == guid)
            topology_set_aside(discovery, *ref, EXCLUDED_SILENT_PEER, name);
}
