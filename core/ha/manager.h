/* The inside of an SM, for the files of this folder. */
#pragma once

#include "core/ha/election.h"
#include "core/ha/policy_watch.h"
#include "core/ha/port_orders.h"
#include "core/ha/replication/replication.h"
#include "core/sweep/sweeper.h"
#include "core/wire/field.h"

/* The SM's states. SMInfo shows the last as Standby, so that the successor never finds two masters.
 */
enum role { ROLE_NOT_ACTIVE, ROLE_DISCOVERING, ROLE_STANDBY, ROLE_MASTER, ROLE_HANDING_OVER };

struct candidate {
    int64_t late_since;                    /* discovery has waited only for late devices; or 0 */
    int64_t undecided_until, ask_again_at; /* for other SMs that are discovering */
    uint16_t named_lid;                    /* on its own port, when it came out of hiding */
    bool has_come_out, is_copying;
};

struct master {
    uint64_t awaited;   /* a worse master, whose handover we wait for */
    uint64_t successor; /* to be handed the subnet, as soon as it has our orders */
    int64_t hand_over_by, ask_again_at;
    bool has_seen_fabric, may_be_overwritten;
    bool is_checking_handover; /* the Set went unanswered */
    bool handover_has_failed;
};

enum standby_phase { STANDBY_NEW, STANDBY_IDLE, STANDBY_POLLING, STANDBY_LOOKING_AROUND };

struct standby {
    enum standby_phase phase;
    uint64_t watched;       /* the SM that is polled: the master, or one that will be */
    uint64_t master;        /* the last master that answered, or 0 */
    uint64_t master_switch; /* the node GUID, and the port, behind which it sat */
    uint8_t master_switch_port;
    uint64_t was_ahead;   /* the standby that was ahead of us when the poll began, or 0 */
    int64_t silent_since; /* of that master, or 0 */
    int64_t poll_at, slow_poll_at;
    bool is_slow_poll, is_reading_fabric;
    bool is_introduced; /* the master has been told of us */
    unsigned slow_polls;
    unsigned searches;   /* polls in a row that found no master */
    uint64_t sought;     /* the last better standby for whose sake the fabric was read again */
    int64_t may_seek_at; /* an unknown master, by reading the fabric again */
    int64_t rivals_at, rivals_interval; /* for asking the master about better standbys */
    unsigned ports_in_init, ports_stuck_in_init;
};

enum copy_phase { COPY_NONE, COPY_AWAITING_PORT, COPY_INTRODUCING, COPY_RUNNING };

struct successor {
    struct client reads; /* of the SM's own P_Key table */
    enum copy_phase phase;
    int64_t phase_ends, read_at;
    uint64_t copies_before;
    bool copies_master, has_read_pkeys;
};

struct pending_order {
    STAILQ_ENTRY(pending_order) link;
    const struct sm_order *order;
    struct error *error;
    unsigned step;     /* the order's own */
    unsigned priority; /* the SM's, when the order began */
    int code;
    bool is_relayed, is_done;
};

STAILQ_HEAD(order_list, pending_order);

struct sm {
    struct transport *transport;
    struct pipeline *pipeline;
    struct published_map maps;
    struct identity identity;
    struct event_queue events;
    struct sa *sa;
    struct traps *traps;
    struct store *store;
    struct replication *replication;
    struct state_writer *map_writer;
    struct thread *_Atomic thread;
    struct wakeup wakeup;
    atomic_bool has_begun, is_stopping;
    _Atomic uint64_t rumoured_standby; /* a better one, of which the master's SA has told */

    /* The sweeper thread's own. */
    struct sweeper *sweeper;
    struct subnet *subnet;
    enum role role; /* written by the state machine alone */
    int64_t next_turn;
    struct election election;
    struct candidate candidate;
    struct master master;
    struct standby standby;
    struct successor successor;
    struct policy_watch policy_watch;
    struct port_orders port_orders;
    struct order_list running_orders;
    uint64_t edition_in_force, revision_in_force; /* of the store, and of its book */
    uint64_t jobs_edition;
    int64_t jobs_expire_at;
    uint64_t predecessor; /* the SM that handed over to us, until we have acknowledged */
    bool has_seen_own_port, has_tried;
    int64_t local_silent_since, local_check_at;
    char local_fault[256]; /* why the SM's own port cannot be used, or empty */
    char refusal[256];     /* why it will not manage this fabric at all, or empty */
    char master_reason[160];
    uint64_t announced_generation, saved_generation;
    struct table_work table_work;
    struct orders_in_force orders_in_force;
    struct mad_address default_address; /* of the default partition; QP 0 until that is known */

    /* The watchdog's. */
    struct timer *watchdog;
    _Atomic int64_t real_heartbeat, heartbeat, pause_limit;
    unsigned stuck_ticks;

    pthread_mutex_t
        drain_lock;       /* held by the thread that gives a drain, from its check to its end */
    pthread_mutex_t lock; /* held only to copy or to queue */
    pthread_cond_t order_done;
    struct order_list orders;
    struct sm_status status;
    void (*changed)(void *context);
    void *changed_context;
};

static inline const struct options *sm_options(const struct sm *sm)
{
    return subnet_options(sm->subnet);
}

static inline struct discovery *sm_discovery(const struct sm *sm)
{
    return sweeper_discovery(sm->sweeper);
}

/* The master's LID, as the SM's own port held it when it was last read. */
static inline uint16_t sm_named_lid(const struct sm *sm)
{
    return field_get(subnet_port(sm->subnet, sm->subnet->draft->local)->info, IB_PORT_SMLID_F);
}

/* Asks for another turn of the sweeper thread, at the latest then. 0 is at once. */
static inline void sm_turn_by(struct sm *sm, int64_t deadline)
{
    if (deadline < sm->next_turn)
        sm->next_turn = deadline;
}

/* Whether the time has come. If not, asks for a turn then. */
static inline bool sm_is_due(struct sm *sm, int64_t deadline)
{
    if (clock_now() >= deadline)
        return true;
    sm_turn_by(sm, deadline);
    return false;
}
