/*
 * Unicast forwarding: decides what to route and when, has it routed on another thread, and has the
 * plan written. A repair overtakes every other plan, and cancels routing that is optional.
 *
 * A new link between switches is withheld from the routes until it is admitted, so a repair never
 * depends on a part of the fabric that is still being discovered or brought up.
 */
#pragma once

#include "core/base/error.h"
#include "core/sweep/forwarding/mft_blocks.h"
#include "core/sweep/forwarding/router.h"

/* `wakeup` is signalled when routing is done. Routing that is cancelled goes to `abandoned`. */
struct tables *tables_new(struct subnet *subnet, struct mft_blocks *mft_blocks,
                          struct routing_jobs *abandoned, struct wakeup *wakeup);
void tables_free(struct tables *tables);

/* Something that routes may use is gone. */
void tables_note_loss(struct tables *tables);
/* Something has come that needs routes, or the policy has changed. */
void tables_note_growth(struct tables *tables);
/* The tables were taken for our own, but another SM has been at work on them. */
void tables_note_other_sm(struct tables *tables);
/* Links have been held out, drained or released. */
void tables_note_holds(struct tables *tables);
/* The switch has lost its table, and its links are as new. */
void tables_note_reset(struct tables *tables, uint32_t id);

/* Each takes either end, and does nothing unless the link joins two switches. */
void tables_add_link(struct tables *tables, struct port_ref end);
void tables_withhold_link(struct tables *tables, struct port_ref end);
/* False while the link cannot be brought up, because a table at one end cannot be written. */
bool tables_admit_link(struct tables *tables, struct port_ref end);
/* Links have turned Active. Settling and rebalancing wait for those that routes may use. */
void tables_note_activation(struct tables *tables);

/* Asks for the balance of a cold start, by moving few routes, after so long. */
void tables_settle(struct tables *tables, int64_t delay);
/* Asks for the routes of a cold start. */
void tables_rebalance(struct tables *tables, bool force);
/* subnet->jobs have changed. */
void tables_note_jobs(struct tables *tables);

struct tables_progress {
    bool has_written;  /* a plan is complete */
    bool has_new_tree; /* and multicast must follow it */
    bool has_new_sls;  /* and SL2VL tables too */
    int64_t next;      /* when to call again at the latest */
};

/* Growth is routed only with `may_grow`, or once it has waited too long for that. */
struct tables_progress tables_advance(struct tables *tables, bool may_grow);

/* What has been noted so far is in the switches once its ticket is reached. A ticket is never 0. */
uint64_t tables_ticket(const struct tables *tables);
bool tables_have_reached(const struct tables *tables, uint64_t ticket);
/* Whether the switch has been given routes. */
bool tables_cover_switch(struct tables *tables, uint32_t id);
/* Whether the link is part of the routes that have been written. */
bool tables_use_link(struct tables *tables, struct port_ref end);
/* Whether the link may carry traffic: the tables at both of its ends have been made safe for that.
 */
bool tables_allow_link(struct tables *tables, struct port_ref end);

/* Whether the draft's routes fit the draft. */
bool tables_are_current(const struct tables *tables);
/* The switches hold routes that fit the draft, however well they are balanced. */
bool tables_are_updated(struct tables *tables);
/* Nothing is left to do but retries, steering, and settling that is not due yet. */
bool tables_are_done(struct tables *tables);
/* The routes have been steered for the jobs, as far as they can be. */
bool tables_are_steered(const struct tables *tables);

struct tables_status {
    bool is_routing, is_writing, is_due_to_settle;
    const char *obstacle;         /* why there are no routes, or empty */
    const char *refusal;          /* why the last rebalance was not made, or empty */
    const char *advice;           /* on the balance of adopted routes, or empty */
    const char *adaptive_routing; /* where it stays on, or empty */
};

struct tables_status tables_status(const struct tables *tables);
