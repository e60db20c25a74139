/*
 * Routes on a running fabric. To reroute is to make one of five calls: update follows a change in
 * the map, adopt takes over the tables of the switches, settle regains balance, rebalance goes
 * to the routes of a cold start, and steer gives the flows of jobs links of their own. plan.h turns
 * the result into safely ordered writes.
 *
 * These are pure functions: they log nothing, and any number may run at once on the same map. Each
 * returns a shared block for the caller to drop with shared_unref, in which tables that did not
 * change are the same blocks as before. If it cannot, or is cancelled, it returns NULL and a
 * message.
 */
#pragma once

#include <stdatomic.h>

#include "core/base/error.h"
#include "core/base/warnings.h"
#include "core/map/map.h"

struct foresight;
struct jobs;

struct reroute_request {
    /* map->routes are the previous routes, or NULL. node->lft is what the switches hold. */
    const struct map *map;
    const atomic_bool *cancel; /* may be NULL. Once set it must stay set until the call ends */
    bool force;                /* the administrator accepts interruptions */
    bool keeps_links;          /* nothing has failed, so no link is to be proposed for dropping */
    const struct jobs *jobs;   /* that are running; NULL for none */
    const struct foresight *foresight; /* from routes_can_drain, or NULL */
};

enum change_scope {
    CHANGE_NONE,       /* every entry is as it was */
    CHANGE_LOCAL,      /* only broken and missing routes were touched */
    CHANGE_WIDENED,    /* working routes had to move too, to keep clear of credit loops */
    CHANGE_RESTORED,   /* routes went back to where they were before the failures */
    CHANGE_RECOMPUTED, /* the routes of a cold start */
    CHANGE_SPREAD,     /* some routes moved from busy links to idle ones */
};

enum { MOST_LINKS_TO_DROP = 8 };

struct change {
    enum change_scope scope;
    uint64_t entries;     /* how many table entries differ from before */
    uint64_t interrupted; /* for a drain or a forced rebalance: what plan_interrupted will say */
    /* Pairs of a switch with hosts and a host's LID that fixed tables leave without a route. */
    uint64_t unreachable;
    bool is_drain;      /* routes leave a link that still works */
    bool is_rehearsed;  /* so that `interrupted` is known */
    bool should_settle; /* something arrived: call routes_settle after the hold-down */
    /* The routes are one step. Write them, then make the same call with them as map->routes. */
    bool has_more;

    /*
     * Links of fixed switches, each by an end that can be written, which keep other switches'
     * hosts apart for as long as they are up. The routes are safe with or without them. Take them
     * down and update again.
     */
    struct port_ref links_to_drop[MOST_LINKS_TO_DROP];
    unsigned drop_count;

    char reason[sizeof(struct error) + 400]; /* a sentence for the log, or empty */
    struct warnings warnings;                /* for warnings_log, even if the call fails */
};

/*
 * Routes that differ as little as they can from map->routes, or those of a cold start under
 * map->policy if there are none.
 */
const struct routes *routes_update(const struct reroute_request *request, struct change *change,
                                   struct error *error);

/* Routes that keep what the switches hold, repaired where it is missing or unsafe. */
const struct routes *routes_adopt(const struct reroute_request *request, struct change *change,
                                  struct error *error);

/*
 * The balance of a cold start, as far as moving few routes and interrupting none can give it.
 * Another manager's routes only go back to how they were adopted.
 */
const struct routes *routes_settle(const struct reroute_request *request, struct change *change,
                                   struct error *error);

/* The routes of a cold start. Without `force` it fails if they would interrupt traffic. */
const struct routes *routes_rebalance(const struct reroute_request *request, struct change *change,
                                      struct error *error);

/*
 * Routes on which the flows of request->jobs share as few links as can be, and in which nothing is
 * left of jobs that have ended. It interrupts no route. Updates take no notice of jobs, so call
 * this after each. Settling and rebalancing keep the jobs' paths by themselves.
 */
const struct routes *routes_steer(const struct reroute_request *request, struct change *change,
                                  struct error *error);
/* Whether routes_steer has anything to do for these routes, which may be NULL. */
bool routes_need_steering(const struct routes *routes, const struct jobs *jobs);
/* Whether the routes are of a kind that can be steered: safe on one VL. */
bool routes_can_be_steered(const struct routes *routes);

/*
 * For a map with a new EXCLUDED_DRAINED: whether all the steps of routes_update will be lossless.
 * Unless `foresight` is NULL it gets a shared block, or NULL, which saves routes_update the work of
 * the first step if the map is still the same.
 */
bool routes_can_drain(const struct reroute_request *request, const struct foresight **foresight,
                      struct error *why_not);

/*
 * After an adoption: true, with a sentence for the log, if a cold start would balance clearly
 * better than map->routes. This costs a cold start's routing, so ask once the subnet is up.
 */
bool routes_are_unbalanced(const struct reroute_request *request, struct error *advice);

/* Does for the map's routes what their first repair would have to do first. Call it when idle. */
void routes_prepare_for_repair(const struct map *map);

/* Whether the routes come from another manager's tables, and have not been rebalanced since. */
bool routes_are_foreign(const struct routes *routes);
