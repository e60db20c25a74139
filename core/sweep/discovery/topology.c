#include "core/sweep/discovery/topology.h"

#include <sys/param.h>

#include "core/sweep/places.h"

/* One fault takes many links, so its repair waits for the rest of them, but only this long. */
#define LONGEST_UNSETTLED (250 * MILLISECOND)

static void unsettle(struct discovery *discovery)
{
    if (discovery->settle_by == NEVER)
        discovery->settle_by = clock_now() + LONGEST_UNSETTLED;
}

static void note_link(struct discovery *discovery, struct port_ref a, struct port_ref b,
                      bool came_up)
{
    VECTOR_PUSH(&discovery->link_changes, (struct link_change){a, b, came_up});
    unsettle(discovery);
}

void topology_note_bounce(struct discovery *discovery, struct port_ref near)
{
    struct port_ref far = subnet_port(discovery->subnet, near)->peer;
    note_link(discovery, near, far, false);
    note_link(discovery, near, far, true);
    /* The far end has bounced too, and that is no second bounce when it shows. */
    struct port *other = draft_edit_port(discovery->subnet->draft, far);
    other->state = MIN(other->state, PORT_INIT);
    link_end_at(discovery, far)->has_bounced = false;
}

static void drop_link(struct discovery *discovery, struct port_ref near)
{
    struct subnet *subnet = discovery->subnet;
    struct port_ref ends[] = {near, subnet_port(subnet, near)->peer};
    if (!ends[1].node)
        return;
    paths_note_link(&subnet->paths, subnet->draft, near);
    draft_unlink(subnet->draft, near);
    subnet_cancel_stranded(subnet);
    for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
        VECTOR_PUSH(&discovery->cut_off, ends[i]);
        VECTOR_PUSH(&discovery->changes.reset, ends[i]);
    }
    unsettle(discovery);
}

/* A switch that keeps losing links is probably dead, and its other neighbours will know. */
static void ask_neighbours(struct discovery *discovery, uint32_t id)
{
    const struct map *map = discovery->subnet->draft;
    const struct node *node = map_node(map, id);
    FOR_EACH_PORT(number, node)
        if (map_is_switch(map, node->ports[number].peer.node))
            request_link(discovery, node->ports[number].peer, PRIORITY_REPAIR);
}

void topology_lose_link(struct discovery *discovery, struct port_ref near)
{
    const struct map *map = discovery->subnet->draft;
    struct port_ref far = map_port(map, near)->peer;
    if (!far.node)
        return;
    drop_link(discovery, near);
    note_link(discovery, near, far, false);
    if (!can_probe(map, far))
        return;
    request_link(discovery, far, PRIORITY_REPAIR);
    if (!map_is_switch(map, far.node))
        return;
    /* Its trap may be lost, and PortStateChange must not stay set. */
    request_device(discovery, far, READ_IF_CHANGED, PRIORITY_BACKGROUND);
    if (++device_at(discovery, far)->links_lost == 2)
        ask_neighbours(discovery, far.node);
}

void topology_clear_exclusion(struct discovery *discovery, struct port_ref ref)
{
    if (exclusion_is_about_peer(subnet_port(discovery->subnet, ref)->exclusion))
        draft_edit_port(discovery->subnet->draft, ref)->exclusion = NOT_EXCLUDED;
    struct link_end *end = link_end_at(discovery, ref);
    end->strikes = 0;
    end->seen_guid = 0;
    if (end->probe != PROBE_OUT)
        end->probe = PROBE_NONE;
}

void topology_make_link(struct discovery *discovery, struct port_ref near, struct port_ref far)
{
    struct subnet *subnet = discovery->subnet;
    topology_clear_exclusion(discovery, near);
    topology_clear_exclusion(discovery, far);
    if (port_ref_equal(subnet_port(subnet, near)->peer, far))
        return;
    topology_lose_link(discovery, far);
    draft_link(subnet->draft, near, far);
    /* An adapter that went and came back between two reads still shows as it was before. */
    if (subnet_port(subnet, near)->state == PORT_INIT && !map_is_switch(subnet->draft, far.node) &&
        subnet_port(subnet, far)->state > PORT_INIT)
        draft_edit_port(subnet->draft, far)->state = PORT_INIT;
    paths_note_link(&subnet->paths, subnet->draft, near);
    VECTOR_PUSH(&discovery->changes.reset, near);
    VECTOR_PUSH(&discovery->changes.reset, far);
    discovery->changes.has_recovered |= subnet->paths.is_stale;
    if (map_is_switch(subnet->draft, near.node) && map_is_switch(subnet->draft, far.node))
        VECTOR_PUSH(&discovery->changes.new_links, near);
    else
        discovery->changes.has_moved_endports |= subnet_port(subnet, far)->lid != 0;
    /* What a first sweep finds is no change, and neither is a retry of a device that is sick. */
    if (subnet->draft->routes && !link_end_at(discovery, near)->setbacks)
        note_link(discovery, near, far, true);
}

void topology_set_aside(struct discovery *discovery, struct port_ref near, enum exclusion exclusion,
                        const char *peer_name)
{
    struct map *draft = discovery->subnet->draft;
    struct link_end *end = link_end_at(discovery, near);
    /* The far end may be the only one that is left in reach. */
    struct port_ref far = map_port(draft, near)->peer;
    if (far.node && can_probe(draft, far))
        retries_add(&discovery->link_retries, far, FIRST_RETRY);
    drop_link(discovery, near);
    draft_edit_port(draft, near)->exclusion = exclusion;
    end->seen_guid = 0;
    end->probe = PROBE_NONE;
    /* What is behind an Active link may be a switch that carries traffic. */
    retries_add(
        &discovery->link_retries, near,
        backoff(FIRST_RETRY, end->setbacks,
                map_port(draft, near)->state == PORT_ACTIVE && exclusion == EXCLUDED_SILENT_PEER
                    ? FIRST_RETRY
                    : LONGEST_RETRY));
    if (!end->setbacks)
        journal_add(LEVEL_ERROR, "set-aside", map_node(draft, near.node)->guid, near.port,
                    "%s is left out: %s%s%s", port_name(draft, near).text,
                    exclusion_text(exclusion), peer_name ? ": " : "", peer_name ? peer_name : "");
    end->setbacks += end->setbacks < UINT8_MAX;
}

static bool is_staying_switch(struct subnet *subnet, struct port_ref ref)
{
    return map_is_switch(subnet->draft, ref.node) && subnet_reaches(subnet, ref);
}

static bool has_no_name_yet(struct discovery *discovery, struct port_ref ref)
{
    return !device_at(discovery, ref)->is_read && subnet_reaches(discovery->subnet, ref);
}

static void report_link(const struct map *map, enum log_level level, const char *kind,
                        const char *change, struct port_ref near, struct port_ref far)
{
    struct journal_entry entry = {
        .level = level, .kind = kind, .at = place_of(map, near), .peer = place_of(map, far)};
    journal_record(&entry, "link %s: %s to %s", change, port_name(map, near).text,
                   port_name(map, far).text);
}

static void report_links(struct discovery *discovery)
{
    struct subnet *subnet = discovery->subnet;
    size_t kept = 0;
    VECTOR_FOR_EACH(change, &discovery->link_changes) {
        if (change->came_up && subnet_reaches(subnet, change->a) &&
            has_no_name_yet(discovery, change->b)) {
            discovery->link_changes.items[kept++] = *change;
            continue;
        }
        bool swap = !is_staying_switch(subnet, change->a) && is_staying_switch(subnet, change->b);
        struct port_ref near = swap ? change->b : change->a, far = swap ? change->a : change->b;
        report_link(subnet->draft, LEVEL_INFO, change->came_up ? "link-up" : "link-down",
                    change->came_up ? "up" : "down", near, far);
        if (!change->came_up && is_staying_switch(subnet, near) && is_staying_switch(subnet, far))
            VECTOR_PUSH(&discovery->changes.flaps, *change);
    }
    discovery->link_changes.count = kept;
}

void topology_note_name(struct discovery *discovery)
{
    if (discovery->link_changes.count)
        unsettle(discovery);
}

/* Its neighbours are out of reach too, but for those from which it is too many hops away. */
static void cut_off_switch(struct discovery *discovery, uint32_t id)
{
    struct subnet *subnet = discovery->subnet;
    FOR_EACH_PORT(number, map_node(subnet->draft, id)) {
        struct port_ref peer = subnet_port(subnet, port_ref(id, number))->peer;
        if (!peer.node)
            continue;
        report_link(subnet->draft, LEVEL_DEBUG, "link-cut-off", "cut off", port_ref(id, number),
                    peer);
        draft_unlink(subnet->draft, peer);
        VECTOR_PUSH(&discovery->cut_off, peer);
        if (is_staying_switch(subnet, peer))
            request_probe(discovery, peer, PRIORITY_BRING_UP);
    }
}

static void remove_if_out_of_reach(struct discovery *discovery, struct port_ref end)
{
    struct subnet *subnet = discovery->subnet;
    struct port_ref endport = map_endport(subnet->draft, end);
    const struct port *port = subnet_port(subnet, endport);
    if (!port || !port->guid)
        return;
    device_at(discovery, endport)->links_lost = 0;
    if (subnet_reaches(subnet, endport))
        return;
    const struct node *node = map_node(subnet->draft, endport.node);
    struct journal_entry entry = {.level = node->type == NODE_SWITCH ? LEVEL_INFO : LEVEL_VERBOSE,
                                  .kind = "node-gone",
                                  .at = place_of(subnet->draft, endport)};
    if (device_at(discovery, endport)->is_read)
        journal_record(&entry, "%s %s has left the subnet", node_type_name(node->type),
                       port_name(subnet->draft, endport).text);
    if (node->type == NODE_SWITCH)
        cut_off_switch(discovery, node->id);
    else
        draft_unlink(subnet->draft, endport);
    subnet_remove_endport(subnet, endport);
}

void topology_settle(struct discovery *discovery)
{
    report_links(discovery);
    discovery->changes.has_lost |= discovery->cut_off.count > 0;
    for (size_t i = 0; i < discovery->cut_off.count; i++)
        remove_if_out_of_reach(discovery, discovery->cut_off.items[i]);
    VECTOR_FREE(&discovery->cut_off);
    discovery->settle_by = NEVER;
}
