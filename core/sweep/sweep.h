/*
 * What the sweeper's steps share: the draft map, notes on each node, and the way to send SMPs.
 * All of it belongs to the sweeper thread.
 *
 * A step decides first and writes after. It looks at the touched nodes, calls sweep_get and
 * sweep_set for what differs, and then sweep_commit. Nothing is sent before the commit, so the step
 * may read the whole draft; afterwards the draft holds what the devices answered.
 */
#pragma once

#include <stdio.h>
#include <string.h>

#include "core/map/draft.h"
#include "core/policy/policy.h"
#include "core/sweep/sm.h"
#include "receivers/identity.h"
#include "receivers/receivers.h"
#include "sa/sa.h"

enum probe_state { PROBE_NONE, PROBE_OUT, PROBE_DONE, PROBE_UNANSWERED, PROBE_NONSENSE };

struct port_work {
    /* What this port's own probe found in the current wave of the survey. */
    uint64_t seen_guid;
    uint8_t seen_port;
    uint8_t probe; /* enum probe_state */
    bool must_probe;
    bool needs_read; /* on an adapter, whose ports are read one by one */
    bool is_active;  /* as last read */
    bool was_armed;  /* so a port that reads Init again has bounced */

    uint8_t probe_strikes, read_strikes, set_strikes;
    bool failed;         /* an SMP failed in this round; on port 0, it speaks for the switch */
    bool is_blamed;      /* and by its own fault, so it is among the suspects */
    bool introduced;     /* it has taken a Set from us as master */
    bool written;        /* PortInfo was Set in this round */
    bool was_refused;    /* a Set of its PortInfo, in the last round */
    bool refuses_tuning; /* so it is given only the settings that it cannot work without */
    bool resized;        /* with a new MTU or number of VLs */
    bool lid_is_new;     /* and not acknowledged yet */
    uint8_t enforce;     /* enum enforcement: what the switch port's P_Key table is ready for */
    bool lanes_refused;  /* and that has been reported */
    uint16_t keys_left_out, key_left_out; /* how many P_Keys do not fit, and one of them */
    uint32_t accepted; /* a digest of the fields that the port acknowledged yet shows otherwise */
};

struct node_work {
    struct visit visit;
    bool is_switch;

    /* Switches: the last link of the directed path, by its nearer end. */
    struct port_ref via;
    bool reachable;

    /* The survey. */
    uint8_t wanted, done; /* enum read_depth */
    bool is_pending, is_reading, is_visited;
    bool get_failed, set_failed;
    uint8_t reading_port, links_lost;
    struct directed_path path; /* by which it was last read */

    bool is_touched, is_routed;
    uint8_t accepted_life; /* the LifeTimeValue that the switch was last given, plus one */
    /* A bit set: the blocks of its `mft` that are true. */
    uint64_t mft_blocks_known[MFT_BLOCK_COUNT / 64];
    uint16_t mft_top_sent;
    struct port_work ports[];
};

typedef VECTOR(uint32_t) id_list;
typedef VECTOR(struct port_ref) port_list;

struct planned_smp {
    const struct receiver *receiver;
    struct port_ref about;
    uint32_t modifier;
    bool is_set;
    uint8_t data[ATTRIBUTE_SIZE];
};

struct link_change {
    struct port_ref a, b;
    bool came_up;
};

struct sweep {
    /* These last as long as the SM. */
    struct identity *identity;
    struct exchange *exchange;
    struct poller *poller;
    struct sa *sa;
    struct state *state;
    struct holds *holds;
    struct congestion *congestion;
    struct dry_run *dry_run;
    const struct routes *lanes_routes; /* those whose SL2VL tables were last planned */
    struct wakeup wakeup;              /* the exchange's */
    atomic_bool stopping;

    const struct policy *policy;
    enum sm_state role; /* the state that the sweeper is acting on */

    struct map *draft;
    const struct map *published;
    VECTOR(struct node_work *) work; /* by node id */

    /* The survey. */
    id_list pending, visited;
    VECTOR(struct link_change) link_changes;
    unsigned switches_reading;
    bool claims_new_switches; /* their PortStateChange may be cleared */
    bool paths_are_stale, may_have_orphans, lost_a_link;

    /* What the reconciler has yet to look at. */
    id_list touched;
    bool topology_changed;
    bool is_first; /* since the fabric was last forgotten, the subnet has not come up */
    enum routing_goal { GOAL_REPAIR, GOAL_SETTLE, GOAL_REBALANCE } goal;
    int64_t settle_at;
    /* The routes were read from the switches, and their balance is not judged yet. */
    bool has_adopted;
    char key_shortage[256]; /* which P_Keys do not fit, or empty */
    char obstacle[256];     /* why the subnet cannot come up, or empty */

    /* What the SA's registries ask of the fabric. */
    uint64_t mft_blocks_used[MFT_BLOCK_COUNT / 64]; /* bits */
    struct mlid_set stale_mlids;
    struct guid_table *stale_aliases; /* by port GUID */

    /* This round. */
    VECTOR(struct planned_smp) plan;
    VECTOR(struct query *) failed_queries;
    port_list failed_ports, suspects;
    unsigned switches_timed_out;
    bool is_interrupted, has_shut_poller;
    bool may_change_keys;

    struct sweep_report report;
    enum sweep_phase phase;
    int64_t phase_began, next_progress;
    uint64_t smps_before;
};

static inline const struct options *sweep_options(const struct sweep *sweep)
{
    return &sweep->policy->options;
}

static inline struct node_work *node_work(const struct sweep *sweep, uint32_t id)
{
    return sweep->work.items[id];
}

static inline struct port_work *port_work(const struct sweep *sweep, struct port_ref ref)
{
    return &node_work(sweep, ref.node)->ports[ref.port];
}

/* The SM is stopping, or its state was changed for it. Nothing more is sent. */
static inline bool sweep_is_cancelled(const struct sweep *sweep)
{
    return sweep->stopping || sweep->identity->state != sweep->role;
}

/* Nodes. */

struct node *sweep_add_node(struct sweep *sweep, const uint8_t *node_info);
void sweep_remove_node(struct sweep *sweep, uint32_t id);
/* Starts again from an empty draft. The published map stays until there is a new one. */
void sweep_forget_fabric(struct sweep *sweep);
void sweep_publish(struct sweep *sweep);

/* A touched node is compared with what it should be, until a round ends with no failure. */
void sweep_touch(struct sweep *sweep, uint32_t id);
void sweep_touch_all(struct sweep *sweep);
void sweep_clear_touched(struct sweep *sweep);

const struct node *sweep_next_touched(const struct sweep *sweep, size_t *cursor);

/* Declares `node_`, a const pointer that goes stale if the node is edited. More may be touched. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_TOUCHED(node_, sweep)                                                             \
    for (size_t node_##cursor = 0, node_##once = 1; node_##once; node_##once = 0)                  \
        for (const struct node *node_; (node_ = sweep_next_touched(sweep, &node_##cursor));)
/* NOLINTEND(bugprone-macro-parentheses) */

/* SMPs. */

void sweep_get(struct sweep *sweep, const struct receiver *receiver, struct port_ref about,
               uint32_t modifier);
void sweep_set(struct sweep *sweep, const struct receiver *receiver, struct port_ref about,
               uint32_t modifier, const void *data, size_t size);
/* Sends the plan and waits for it. False if anything has failed in this round. */
bool sweep_commit(struct sweep *sweep);

/*
 * For more SMPs than a plan should hold: sends at once, waiting only while the backlog is full.
 * The caller must leave the draft alone until sweep_commit.
 */
void sweep_stream(struct sweep *sweep, const struct planned_smp *smp);

/* Whether steps should write to the port: it is not set aside, and has not failed in this round. */
bool sweep_may_write(const struct sweep *sweep, struct port_ref ref);
/* Leaves the port for the next round, through no fault of its own. */
void sweep_postpone(struct sweep *sweep, struct port_ref ref);
/* Counts as a failed SMP: the round is repeated, and the port is set aside if it keeps failing. */
void sweep_blame(struct sweep *sweep, struct port_ref ref);
/* Clears the marks of the last round. `suspects` stays, for the caller to judge. */
void sweep_begin_round(struct sweep *sweep);

/* A query with the path and the key of the port that it is about. The node is lent from now on. */
struct query *sweep_query(struct sweep *sweep, const struct receiver *receiver,
                          struct port_ref about, uint32_t modifier);

typedef void fact_handler(struct sweep *sweep, const struct query *fact, void *context);

/* Handles the facts at hand, or waits for some. False once no query is outstanding. */
bool sweep_take_facts(struct sweep *sweep, fact_handler *handle, void *context);

/* Charges the time from now on to a phase. */
void sweep_enter_phase(struct sweep *sweep, enum sweep_phase phase);
