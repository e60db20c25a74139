/*
 * Which links between switches the routes may use. A new link is withheld. Once it is admitted it
 * has the ticket of that moment, and it is in the routes when the tables have reached that ticket.
 */
#pragma once

#include "core/map/draft.h"
#include "core/sweep/port_table.h"

#define LINK_WITHHELD UINT64_MAX

/* All zeros means that every link is in the routes. */
struct link_tickets {
    struct guid_table *by_end;
};

void link_tickets_destroy(struct link_tickets *tickets);

/* Both take either end. A link that has long been in the routes has ticket 0. */
uint64_t link_ticket(const struct link_tickets *tickets, struct port_ref end);
void link_tickets_put(struct link_tickets *tickets, const struct map *map, struct port_ref end,
                      uint64_t ticket);
/* Forgets the links that are gone, and those that the tables have reached. */
void link_tickets_forget(struct link_tickets *tickets, const struct map *map, uint64_t reached);

/* The ends of the links that routes may use although they are not Active, for the caller to free.
 */
port_list link_tickets_find_rising(const struct link_tickets *tickets, const struct map *map);
/*
 * Makes a copy of the draft what routing is to see. Withheld links are excluded. A rising link that
 * the tables have reached may turn Active at any moment, and so a plan must take it as Armed.
 */
void link_tickets_mark_snapshot(const struct link_tickets *tickets, struct map *snapshot,
                                const port_list *rising, uint64_t reached);
