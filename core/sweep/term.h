/* A term as master: the steps that write to the fabric, and what each passes on to the next. */
#pragma once

#include "core/sweep/forwarding/tables.h"
#include "core/sweep/ports/bring_up.h"
#include "core/sweep/sweeper.h"
#include "core/sweep/virtual/virtual_ports.h"

struct term {
    struct subnet *subnet;
    struct discovery *discovery;
    struct holds *holds;
    struct congestion *congestion;

    struct bring_up *bring_up;
    struct tables *tables;
    struct mft_blocks *mft_blocks;
    struct multicast *multicast;
    struct alias_guids *aliases;
    struct virtual_ports *virtual_ports;
    struct restore *restore; /* borrowed, until the ports have been told of us */
    struct lft_audit *audit; /* until the tables that came with it have been read back */

    bool topology_has_changed, has_new_policy;
    uint64_t held_ticket; /* that of the tables when the holds were last looked at */
    bool is_serving, has_sa_changes, has_configured_congestion;
};

/*
 * Takes every port of the draft as dirty, and every link as new, unless `restore`, which may be
 * NULL, vouches for it.
 */
struct term *term_begin(struct subnet *subnet, struct discovery *discovery, struct holds *holds,
                        struct congestion *congestion, struct routing_jobs *abandoned,
                        struct restore *restore, struct wakeup *wakeup);
/* Accepts NULL. */
void term_end(struct term *term);

void term_take_changes(struct term *term, const struct changes *changes);
/* Lowers `next` to when to call again. */
void term_advance(struct term *term, enum permission permission, int64_t *next);
bool term_multicast_is_done(const struct term *term);
