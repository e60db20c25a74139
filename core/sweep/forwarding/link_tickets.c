#include "core/sweep/forwarding/link_tickets.h"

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

void link_tickets_forget(struct link_tickets *tickets, const struct map *map, uint64_t reached)
{
    struct guid_table *left = NULL;
    uint64_t key, ticket;
    for (size_t cursor = 0; guid_table_next(tickets->by_end, &cursor, &key, &ticket);)
        if (ticket > reached && map_joins_switches(map, end_of(key)))
            guid_table_put(&left, key, ticket);
    shared_unref(tickets->by_end);
    tickets->by_end = left;
}

port_list link_tickets_find_rising(const struct link_tickets *tickets, const struct map *map)
{
    port_list ends = {0};
    FOR_EACH_SWITCH(node, map) {
        FOR_EACH_PORT(number, node) {
            struct port_ref end = port_ref(node->id, number);
            if (node->ports[number].state != PORT_ACTIVE && map_joins_switches(map, end) &&
                map_link_is_usable(map, end) && link_ticket(tickets, end) != LINK_WITHHELD)
                VECTOR_PUSH(&ends, end);
        }
    }
    return ends;
}

void link_tickets_mark_snapshot(const struct link_tickets *tickets, struct map *snapshot,
                                const port_list *rising, uint64_t reached)
{
    VECTOR_FOR_EACH(end, rising)
        if (link_ticket(tickets, *end) <= reached)
            draft_edit_port(snapshot, *end)->state = PORT_ARMED;
    uint64_t key, ticket;
    for (size_t cursor = 0; guid_table_next(tickets->by_end, &cursor, &key, &ticket);)
        if (ticket == LINK_WITHHELD && map_joins_switches(snapshot, end_of(key)) &&
            !map_port(snapshot, end_of(key))->exclusion)
            draft_edit_port(snapshot, end_of(key))->exclusion = EXCLUDED_NOT_ADMITTED;
}
