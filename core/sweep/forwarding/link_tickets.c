#include "core/sweep/forwarding/link_tickets.h"

#include <sys/param.h>

static uint64_t key_of(struct port_ref end)
{
    return (uint64_t)end.node << 8 | end.port;
}

static struct port_ref end_of(uint64_t key)
{
    return port_ref(key >> 8, key & UINT8_MAX);
}

void link_tickets_destroy(struct link_tickets *tickets)
{
    shared_unref(tickets->by_end);
    shared_unref(tickets->dormant);
}

uint64_t link_ticket(const struct link_tickets *tickets, struct port_ref end)
{
    uint64_t ticket = 0;
    guid_table_find(tickets->by_end, key_of(end), &ticket);
    return ticket;
}

void link_tickets_put(struct link_tickets *tickets, const struct map *map, struct port_ref end,
                      uint64_t ticket)
{
    guid_table_put(&tickets->by_end, key_of(end), ticket);
    guid_table_put(&tickets->by_end, key_of(map_port(map, end)->peer), ticket);
}

void link_tickets_add(struct link_tickets *tickets, const struct map *map, struct port_ref end)
{
    link_tickets_put(tickets, map, end, LINK_WITHHELD);
    guid_table_put(&tickets->dormant, key_of(end), 1);
    guid_table_put(&tickets->dormant, key_of(map_port(map, end)->peer), 1);
}

static bool is_dormant(const struct link_tickets *tickets, struct port_ref end)
{
    return guid_table_find(tickets->dormant, key_of(end), NULL);
}

void link_tickets_forget(struct link_tickets *tickets, const struct map *map, uint64_t reached)
{
    struct link_tickets left = {0};
    uint64_t key, ticket;
    for (size_t cursor = 0; guid_table_next(tickets->by_end, &cursor, &key, &ticket);) {
        if (ticket <= reached || !map_joins_switches(map, end_of(key)))
            continue;
        guid_table_put(&left.by_end, key, ticket);
        if (is_dormant(tickets, end_of(key)))
            guid_table_put(&left.dormant, key, 1);
    }
    link_tickets_destroy(tickets);
    *tickets = left;
}

port_list link_tickets_find_inactive(const struct map *map)
{
    port_list ends = {0};
    FOR_EACH_SWITCH(node, map) {
        FOR_EACH_PORT(number, node) {
            struct port_ref end = port_ref(node->id, number);
            if (node->ports[number].state != PORT_ACTIVE && map_joins_switches(map, end))
                VECTOR_PUSH(&ends, end);
        }
    }
    return ends;
}

bool link_is_rising(const struct link_tickets *tickets, const struct map *map, struct port_ref end)
{
    return map_link_is_usable(map, end) && link_ticket(tickets, end) != LINK_WITHHELD;
}

/* Active is sent only once both ends are Armed, so until then no such Set can be on its way. */
static bool carries_nothing(const struct link_tickets *tickets, const struct map *map,
                            struct port_ref end)
{
    const struct port *near = map_port(map, end), *far = map_port(map, near->peer);
    return far->state != PORT_ACTIVE &&
           (MIN(near->state, far->state) < PORT_ARMED || is_dormant(tickets, end));
}

static void mark_states(struct link_tickets *tickets, struct map *snapshot,
                        const port_list *inactive, uint64_t reached)
{
    struct guid_table *dormant = NULL;
    VECTOR_FOR_EACH(end, inactive) {
        if (link_is_rising(tickets, snapshot, *end) && link_ticket(tickets, *end) <= reached) {
            draft_edit_port(snapshot, *end)->state = PORT_ARMED;
        } else if (carries_nothing(tickets, snapshot, *end)) {
            guid_table_put(&dormant, key_of(*end), 1);
            if (map_port(snapshot, *end)->state == PORT_ARMED)
                draft_edit_port(snapshot, *end)->state = PORT_INIT;
        }
    }
    shared_unref(tickets->dormant);
    tickets->dormant = dormant;
}

void link_tickets_mark_snapshot(struct link_tickets *tickets, struct map *snapshot,
                                const port_list *inactive, uint64_t reached)
{
    mark_states(tickets, snapshot, inactive, reached);
    uint64_t key, ticket;
    for (size_t cursor = 0; guid_table_next(tickets->by_end, &cursor, &key, &ticket);)
        if (ticket == LINK_WITHHELD && map_joins_switches(snapshot, end_of(key)) &&
            !map_port(snapshot, end_of(key))->exclusion)
            draft_edit_port(snapshot, end_of(key))->exclusion = EXCLUDED_NOT_ADMITTED;
}
