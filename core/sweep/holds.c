#include "core/sweep/holds.h"

#include <sys/param.h>

#include "core/base/disjoint.h"
#include "core/base/journal.h"
#include "core/sweep/retries.h"

enum { FLAPS_TO_HOLD = 3 };

#define FIRST_HOLD (10 * SECOND)
#define LONGEST_HOLD (640 * SECOND)
#define FLAP_MEMORY (60 * SECOND)
#define ERROR_HOLD (60 * SECOND)
#define PUT_OFF_INTERVAL (SECOND / 2)

struct hold {
    uint64_t guid;
    uint8_t port;
    unsigned flaps;
    int64_t held_until; /* or 0 */
    int64_t forget_flaps_at;
    bool is_drained;
    uint8_t before; /* its port's exclusion, while holds_apply runs */
};

struct holds {
    struct subnet *subnet;
    VECTOR(struct hold) list;
    bool has_changed;
    int64_t next_due;
};

struct holds *holds_new(struct subnet *subnet)
{
    struct holds *holds = NEW(struct holds);
    *holds = (struct holds){subnet, .next_due = NEVER};
    return holds;
}

void holds_free(struct holds *holds)
{
    if (holds)
        VECTOR_FREE(&holds->list);
    free(holds);
}

static struct hold *edit_hold(struct holds *holds, uint64_t guid, uint8_t port)
{
    holds->has_changed = true;
    VECTOR_FOR_EACH(hold, &holds->list)
        if (hold->guid == guid && hold->port == port)
            return hold;
    VECTOR_PUSH(&holds->list, (struct hold){.guid = guid, .port = port});
    return &holds->list.items[holds->list.count - 1];
}

static uint64_t guid_of(const struct holds *holds, struct port_ref ref)
{
    return map_node(holds->subnet->draft, ref.node)->guid;
}

void holds_note_flap(struct holds *holds, struct port_ref a, struct port_ref b)
{
    uint64_t a_guid = guid_of(holds, a), b_guid = guid_of(holds, b);
    struct hold *hold = a_guid < b_guid || (a_guid == b_guid && a.port < b.port)
                            ? edit_hold(holds, a_guid, a.port)
                            : edit_hold(holds, b_guid, b.port);
    int64_t now = clock_now(), wait = 0;
    hold->flaps = now < hold->forget_flaps_at ? hold->flaps + 1 : 1;
    if (hold->flaps >= FLAPS_TO_HOLD) {
        wait = backoff(FIRST_HOLD, hold->flaps - FLAPS_TO_HOLD, LONGEST_HOLD);
        hold->held_until = now + wait;
    }
    hold->forget_flaps_at = now + wait + FLAP_MEMORY;
}

void holds_note_errors(struct holds *holds, struct port_ref ref)
{
    struct hold *hold = edit_hold(holds, guid_of(holds, ref), ref.port);
    hold->held_until = MAX(hold->held_until, clock_now() + ERROR_HOLD);
}

void holds_set_drains(struct holds *holds, const struct drained_port *drains, size_t count)
{
    holds->has_changed = true;
    VECTOR_FOR_EACH(hold, &holds->list)
        hold->is_drained = false;
    for (size_t i = 0; i < count; i++)
        edit_hold(holds, drains[i].guid, drains[i].port)->is_drained = true;
}

link_hold_list holds_list(const struct holds *holds)
{
    link_hold_list list = {0};
    int64_t now = clock_now();
    VECTOR_FOR_EACH(hold, &holds->list)
        if (hold->held_until > now || hold->forget_flaps_at > now)
            VECTOR_PUSH(&list, (struct link_hold){hold->guid, hold->port, hold->flaps,
                                                  MAX(hold->held_until - now, 0)});
    return list;
}

void holds_restore(struct holds *holds, const struct link_hold *list, size_t count)
{
    for (const struct link_hold *copy = list; copy < list + count; copy++) {
        struct hold *hold = edit_hold(holds, copy->guid, copy->port);
        int64_t end = clock_now() + MIN(MAX(copy->remaining, 0), LONGEST_HOLD);
        hold->flaps = copy->flaps;
        hold->held_until = copy->remaining > 0 ? end : 0;
        hold->forget_flaps_at = end + FLAP_MEMORY;
    }
}

static bool is_hold(enum exclusion exclusion)
{
    return exclusion == EXCLUDED_FLAPPING || exclusion == EXCLUDED_DRAINED;
}

/* None if the port is absent, or is excluded for a graver reason. */
static struct port_ref locate(const struct holds *holds, const struct hold *hold)
{
    const struct node *node = map_find_node(holds->subnet->draft, hold->guid);
    bool applies =
        node && hold->port <= node->port_count &&
        (!node->ports[hold->port].exclusion || is_hold(node->ports[hold->port].exclusion));
    return applies ? port_ref(node->id, hold->port) : port_ref(NO_NODE, 0);
}

static enum exclusion wanted_exclusion(const struct map *map, const struct hold *hold,
                                       struct port_ref ref)
{
    bool joins_switches = map_joins_switches(map, ref);
    if (hold->is_drained && (joins_switches || ref.port == 0))
        return EXCLUDED_DRAINED;
    return hold->held_until && joins_switches ? EXCLUDED_FLAPPING : NOT_EXCLUDED;
}

static void set_exclusion(struct subnet *subnet, struct port_ref ref, enum exclusion exclusion)
{
    if (subnet_port(subnet, ref)->exclusion != exclusion)
        draft_edit_port(subnet->draft, ref)->exclusion = exclusion;
}

static bool has_host(const struct map *map, const struct node *node)
{
    FOR_EACH_PORT(number, node)
        if (node->ports[number].peer.node && !map_is_switch(map, node->ports[number].peer.node))
            return true;
    return false;
}

/* Paths enter a drained switch last of all, so one that passes through it had no other way. */
static void lift_needed_drains(struct subnet *subnet)
{
    for (uint32_t id = 1; id < subnet->draft->node_limit; id++) {
        if (!map_is_switch(subnet->draft, id) || subnet_port(subnet, port_ref(id, 0))->exclusion ||
            !has_host(subnet->draft, map_node(subnet->draft, id)))
            continue;
        for (struct port_ref at = port_ref(id, 0); map_is_switch(subnet->draft, at.node);
             at = paths_last_link(&subnet->paths, subnet->draft, at))
            if (is_hold(subnet_port(subnet, port_ref(at.node, 0))->exclusion))
                set_exclusion(subnet, port_ref(at.node, 0), NOT_EXCLUDED);
    }
}

static void lift_needed_holds(struct subnet *subnet)
{
    port_list forced = {0};
    subnet_find_paths(subnet, &forced);
    VECTOR_FOR_EACH(near, &forced) {
        struct port_ref ends[] = {*near, subnet_port(subnet, *near)->peer};
        for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
            if (is_hold(subnet_port(subnet, ends[i])->exclusion))
                set_exclusion(subnet, ends[i], NOT_EXCLUDED);
    }
    if (forced.count)
        lift_needed_drains(subnet);
    VECTOR_FREE(&forced);
}

/* Once routes are back on a link that works, moving them off again could only do harm. */
static void end_lifted_holds(struct holds *holds)
{
    VECTOR_FOR_EACH(hold, &holds->list) {
        struct port_ref ref = locate(holds, hold);
        if (ref.node && map_joins_switches(holds->subnet->draft, ref) &&
            !subnet_port(holds->subnet, ref)->exclusion)
            hold->held_until = 0;
    }
}

/* False if the link joins nothing new, or carries no traffic. */
static bool join_ends(const struct map *map, uint32_t *parts, struct port_ref ref)
{
    const struct port *port = map_port(map, ref);
    if (port->state != PORT_ACTIVE || !map_is_switch(map, port->peer.node) ||
        map_node(map, ref.node)->ports[0].exclusion ||
        map_node(map, port->peer.node)->ports[0].exclusion)
        return false;
    uint32_t near = disjoint_leader(parts, ref.node), far = disjoint_leader(parts, port->peer.node);
    parts[near] = far;
    return near != far;
}

/* Whether hosts that reach each other through the switch would be left in different parts. */
static bool joins_hosts(const struct map *map, uint32_t *parts, const struct node *through)
{
    bool *has_hosts = NEW_ARRAY(bool, map->node_limit);
    FOR_EACH_SWITCH(node, map)
        if (!node->ports[0].exclusion && has_host(map, node))
            has_hosts[disjoint_leader(parts, node->id)] = true;
    unsigned count = 0;
    FOR_EACH_PORT(number, through) {
        const struct port *port = &through->ports[number];
        if (port->state != PORT_ACTIVE || !map_is_switch(map, port->peer.node))
            continue;
        uint32_t part = disjoint_leader(parts, port->peer.node);
        count += has_hosts[part];
        has_hosts[part] = false;
    }
    free(has_hosts);
    return count > 1;
}

/* What is in use stays so until what replaces it is Active. True if any hold is put off. */
static bool put_off_early_holds(struct holds *holds)
{
    const struct map *map = holds->subnet->draft;
    uint32_t *parts = NEW_ARRAY(uint32_t, map->node_limit);
    for (uint32_t id = 0; id < map->node_limit; id++)
        parts[id] = id;
    FOR_EACH_SWITCH(node, map)
        FOR_EACH_PORT(number, node)
            if (node->ports[number].peer.node &&
                map_link_is_usable(map, port_ref(node->id, number)))
                join_ends(map, parts, port_ref(node->id, number));
    bool has_put_off = false;
    VECTOR_FOR_EACH(hold, &holds->list) {
        struct port_ref ref = locate(holds, hold);
        if (ref.node && !hold->before && map_port(map, ref)->exclusion &&
            (ref.port ? join_ends(map, parts, ref)
                      : joins_hosts(map, parts, map_node(map, ref.node)))) {
            set_exclusion(holds->subnet, ref, NOT_EXCLUDED);
            has_put_off = true;
        }
    }
    free(parts);
    return has_put_off;
}

static void report(const struct holds *holds, const struct hold *hold, struct port_ref ref)
{
    const struct port *port = subnet_port(holds->subnet, ref);
    if (port->exclusion || port->peer.node || ref.port == 0)
        journal_add(port->exclusion == EXCLUDED_FLAPPING ? LEVEL_ERROR : LEVEL_INFO,
                    port->exclusion ? "held" : "released", hold->guid, ref.port, "%s: %s",
                    port_name(holds->subnet->draft, ref).text,
                    port->exclusion ? exclusion_text(port->exclusion) : "it is back in use");
}

static void drop_spent_holds(struct holds *holds)
{
    size_t kept = 0;
    holds->next_due = NEVER;
    VECTOR_FOR_EACH(hold, &holds->list) {
        holds->next_due = MIN(holds->next_due, hold->held_until ? hold->held_until : NEVER);
        if (hold->is_drained || hold->held_until || clock_now() < hold->forget_flaps_at)
            holds->list.items[kept++] = *hold;
    }
    holds->list.count = kept;
}

void holds_apply(struct holds *holds, bool topology_has_changed, port_list *changed)
{
    struct subnet *subnet = holds->subnet;
    if (!holds->has_changed && !topology_has_changed && clock_now() < holds->next_due)
        return;
    bool holds_any = holds->has_changed = false;
    VECTOR_FOR_EACH(hold, &holds->list) {
        struct port_ref ref = locate(holds, hold);
        if (hold->held_until <= clock_now())
            hold->held_until = 0;
        if (!ref.node)
            continue;
        hold->before = subnet_port(subnet, ref)->exclusion;
        set_exclusion(subnet, ref, wanted_exclusion(subnet->draft, hold, ref));
        holds_any |= subnet_port(subnet, ref)->exclusion != NOT_EXCLUDED;
    }
    if (holds_any)
        lift_needed_holds(subnet);
    end_lifted_holds(holds);
    bool has_put_off = holds_any && put_off_early_holds(holds);
    VECTOR_FOR_EACH(hold, &holds->list) {
        struct port_ref ref = locate(holds, hold);
        if (ref.node && subnet_port(subnet, ref)->exclusion != hold->before) {
            report(holds, hold, ref);
            VECTOR_PUSH(changed, ref);
        }
    }
    drop_spent_holds(holds);
    if (has_put_off)
        holds->next_due = MIN(holds->next_due, clock_now() + PUT_OFF_INTERVAL);
}

int64_t holds_next_due(const struct holds *holds)
{
    return holds->has_changed ? 0 : holds->next_due;
}
