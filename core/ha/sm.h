/*
 * One subnet manager on one port: the pipeline, the sweeper and the SA, and the ways to ask them.
 */
#pragma once

#include "core/base/error.h"
#include "core/map/published.h"
#include "core/pipeline/pipeline.h"
#include "core/sweep/report.h"

struct sm;
struct sa;
struct store;
struct replication;

/* Borrows the transport, and takes a reference to the policy. NULL on failure. */
struct sm *sm_start(struct transport *transport, const struct policy *policy, struct error *error);
/* The same in two steps, for a caller that must be ready before the first sweep begins. */
struct sm *sm_prepare(struct transport *transport, const struct policy *policy,
                      struct error *error);
void sm_begin(struct sm *sm);
/* Stops promptly in any phase, and frees the SM. Accepts NULL. */
void sm_stop(struct sm *sm);

struct published_map *sm_maps(struct sm *sm);
struct pipeline *sm_pipeline(struct sm *sm);
struct sa *sm_sa(struct sm *sm);
struct store *sm_store(struct sm *sm);
struct replication *sm_replication(struct sm *sm);

struct peer_sm {
    uint64_t port_guid;
    enum sm_state state;
    uint8_t priority;
    uint32_t activity;
    bool key_differs; /* its SM_Key is not ours, so it takes no part in elections */
    bool is_barred;   /* by allowed_sm_guids; key_differs is then set too */
};

enum { MAX_PEER_SMS = 256, MAX_CONCERNS = 16 };

struct sm_status {
    enum sm_state state;
    uint64_t port_guid;
    uint8_t priority;
    bool subnet_up;
    bool routes_adaptively;  /* some switch does, so the tables prove nothing */
    bool has_tried;          /* the first attempt is over, whether or not the subnet came up */
    char obstacle[256];      /* why it is not up, or empty */
    uint64_t master_guid;    /* ours when we are master; 0 while there is none */
    char master_reason[160]; /* why that SM is the master */
    uint64_t sweeps;         /* those that ended, light ones aside */
    struct sweep_report last_sweep;
    unsigned peer_count;
    struct peer_sm peers[MAX_PEER_SMS];
    /* What needs attention, beyond the ports with faults that the map shows. */
    unsigned concern_count;
    char concerns[MAX_CONCERNS][256];
};

/* A copy, from any thread; it never waits for a sweep. */
void sm_read_status(struct sm *sm, struct sm_status *status);

/* Calls `changed`, which must not block, now and whenever the status or the map may be new. */
void sm_watch(struct sm *sm, void (*changed)(void *context), void *context);

enum sm_order_kind {
    ORDER_SWEEP,     /* read the whole fabric again */
    ORDER_RELOAD,    /* put `policy` in force, and write the difference */
    ORDER_REBALANCE, /* move to the routes of a cold start */
    ORDER_DRAIN,     /* route around port `port` of node `guid`; port 0 is the whole switch */
    ORDER_UNDRAIN,
    ORDER_SETTLE,   /* regain balance now; an undrain ends with this */
    ORDER_SET_PORT, /* do `action` to that port of a switch, once its standing order is stored */
    ORDER_STEER,    /* only waits for the routes of the stored jobs; see job_orders.h */
    ORDER_PRIORITY, /* take `priority` */
    ORDER_HANDOVER, /* give mastership to the standby with port GUID `guid`; 0 is the best one */
    /* Apply `change` (see partition_edits.h). EHOSTUNREACH: done, but not yet durable. */
    ORDER_EDIT_PARTITIONS,
};

enum port_action { PORT_DISABLE, PORT_ENABLE, PORT_RESET };

struct sm_order {
    enum sm_order_kind kind;
    const struct policy *policy;
    uint64_t guid;
    uint8_t port, priority;
    const char *change;
    enum port_action action;
    bool
        force; /* a drain or a rebalance may interrupt traffic; otherwise it fails with ENOTEMPTY */
};

/*
 * Has the sweeper carry out an order, and waits until the result is programmed and published.
 * Returns 0, or an errno with the reason; ECANCELED if the SM is stopping.
 */
int sm_order(struct sm *sm, const struct sm_order *order, struct error *error);
/* Ends the orders that wait, and refuses later ones. The SM stops working; sm_stop must follow. */
void sm_cancel_orders(struct sm *sm);
