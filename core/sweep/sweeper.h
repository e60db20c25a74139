/*
 * The sweeper keeps the draft true to the fabric, and as master keeps the fabric true to the
 * policy.
 *
 * It works in turns, none of which waits for anything: sweeper_observe takes in replies and traps,
 * the caller settles who is master, and sweeper_reconcile has each step send what it can. A step
 * that has more to do gives way after about a millisecond, and the poller sends a repair's SMPs
 * first. Every function belongs to the sweeper thread.
 */
#pragma once

#include "core/base/error.h"
#include "core/sweep/discovery/discovery.h"
#include "core/sweep/holds.h"
#include "core/sweep/report.h"
#include "core/sweep/restore.h"

/* Call before pipeline_start. `wakeup` is signalled whenever a turn is needed. */
struct sweeper *sweeper_new(struct identity *identity, struct sa *sa, const struct policy *policy,
                            struct wakeup *wakeup);
/* Makes the calling thread the sweeper's. */
void sweeper_enter_thread(struct sweeper *sweeper);
/* Cancels all its work. Call before pipeline_stop. */
void sweeper_stop(struct sweeper *sweeper);
/* Call after pipeline_free. */
void sweeper_free(struct sweeper *sweeper);

struct subnet *sweeper_subnet(struct sweeper *sweeper);
/* It is replaced when the sweeper starts over. */
struct discovery *sweeper_discovery(struct sweeper *sweeper);
struct holds *sweeper_holds(struct sweeper *sweeper);

/* Ends the term, cancels every query, and forgets the fabric, so that all of it is read again. */
void sweeper_start_over(struct sweeper *sweeper, const char *cause);
/*
 * Right after that: begins from a copied or saved map, if it can. The map may be NULL. Until it is
 * confirmed the caller must permit no write, and if it turns out stale, start over. See restore.h.
 */
void sweeper_restore(struct sweeper *sweeper, const struct map *map, bool is_at_rest);
enum restore_stage sweeper_restore_stage(const struct sweeper *sweeper);

/* A term as master, in which the whole draft is reconciled. Ending it cancels its Sets. */
void sweeper_begin_term(struct sweeper *sweeper);
void sweeper_end_term(struct sweeper *sweeper);

struct observation {
    struct changes changes;
    bool is_light_sweep; /* one has begun */
};

/* The result lasts until the next call. Lowers `next` to when the next turn is due. */
const struct observation *sweeper_observe(struct sweeper *sweeper, int64_t *next);

enum permission {
    MAY_WRITE_NOTHING,
    MAY_REPAIR, /* what is new to the map may be another master's */
    MAY_WRITE_ALL,
};

/* Ends the turn. Outside a term it only sends what has been asked. Lowers `next` likewise. */
void sweeper_reconcile(struct sweeper *sweeper, enum permission permission, int64_t *next);

/* From any thread: the SA has joins, alias GUIDs or the like to be written. */
void sweeper_note_sa_changes(struct sweeper *sweeper);

/* Puts a policy in force. Unless only its partitions differ, every port is compared with it. */
void sweeper_set_policy(struct sweeper *sweeper, const struct policy *policy, bool only_partitions);
/* The jobs that are running; NULL for none. */
void sweeper_set_jobs(struct sweeper *sweeper, const struct jobs *jobs);
/* These three do nothing outside a term. */
void sweeper_read_all(struct sweeper *sweeper);
void sweeper_rebalance(struct sweeper *sweeper, bool force);
void sweeper_settle(struct sweeper *sweeper);
/* Gives the next sweep's cause, for an order that leads to one. */
void sweeper_note_cause(struct sweeper *sweeper, const char *cause);

enum sweep_part {
    SWEEP_DISCOVERY = 1,
    SWEEP_PORTS = 2,
    SWEEP_UPDATE = 4,  /* of the tables, to fit the map */
    SWEEP_BALANCE = 8, /* settling that is due, and rebalancing */
    SWEEP_TABLES = SWEEP_UPDATE | SWEEP_BALANCE,
    SWEEP_WHOLE = SWEEP_DISCOVERY | SWEEP_PORTS | SWEEP_TABLES,
    SWEEP_STEERING = 16, /* for jobs; no sweep waits for it */
};

/* Whether those parts have nothing left to do, retries of sick devices aside. */
bool sweeper_is_done(struct sweeper *sweeper, unsigned parts);
/* Whether tables that came with a restored map are still being read back. */
bool sweeper_is_auditing(const struct sweeper *sweeper);

struct sweeper_status {
    bool subnet_up;
    bool key_is_unsaved;
    const char *obstacle; /* why the subnet cannot come up. Each of these may be empty */
    const char *refusal;  /* why the last rebalance was not made */
    const char *advice;   /* on the balance of the routes */
    const char *pkey_shortage;
    const struct sweep_meter *meter;
    const char *adaptive_routing; /* where it stays on */
};

struct sweeper_status sweeper_status(const struct sweeper *sweeper);
