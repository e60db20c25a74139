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
    struct guid_table *dormant; /* the ends of links that a plan has taken to carry nothing */
};

void link_tickets_destroy(struct link_tickets *tickets);

/* Both take either end. A link that has long been in the routes has ticket 0. */
uint64_t link_ticket(const struct link_tickets *tickets, struct port_ref end);
void link_tickets_put(struct link_tickets *tickets, const struct map *map, struct port_ref end,
                      uint64_t ticket);
/* A new link is dormant as well as withheld. */
void link_tickets_add(struct link_tickets *tickets, const struct map *map, struct port_ref end);
/* Forgets the links that are gone, and those that the tables have reached. */
void link_tickets_forget(struct link_tickets *tickets, const struct map *map, uint64_t reached);

/* The ends of links between switches that are not Active, for the caller to free. */
port_list link_tickets_find_inactive(const struct map *map);
/* Whether routes may use such a link all the same. */
bool link_is_rising(const struct link_tickets *tickets, const struct map *map, struct port_ref end);
/*
 * Makes a copy of the draft what routing is to see. Withheld links are excluded. A rising link that
 * the tables have reached may turn Active at any moment, and so a plan must take it as Armed. A
 * dormant link shows as Init even if a late Set has armed it: the entries that lead into it were
 * left unguarded, and a plan that counted them could find a cycle that is not there.
 */
void link_tickets_mark_snapshot(struct link_tickets *tickets, struct map *snapshot,
                                const port_list *inactive, uint64_t reached);
