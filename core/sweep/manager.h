/* The inside of an SM, for the files that run the sweeper thread. */
#pragma once

#include "core/base/log.h"
#include "core/ha/replication/replication.h"
#include "core/sweep/election/election.h"
#include "core/sweep/election/policy_watch.h"
#include "core/sweep/sweep.h"

/* What the sweeper is to do, and when. */
struct agenda {
    bool has_work;  /* something is in doubt, or touched */
    bool is_full;   /* the whole fabric is being read */
    bool polls_sms; /* ask every known SM, not only the touched ones */
    int64_t light_sweep_at, local_check_at, retry_at, registries_at;
    unsigned batches_put_off;
    news_list deferred; /* from sources past their rate limit */
    int64_t deferred_at;
    bool has_suspicion; /* a trap that calls for a light sweep, no sooner than suspicion_at */
    int64_t suspicion_at;
    char cause[96];
};

struct standby {
    uint64_t watched;       /* the SM that is polled: the master, or one that will be */
    uint64_t master;        /* the last master that answered, or 0 */
    uint64_t master_switch; /* the node GUID, and the port, behind which it sat */
    uint8_t master_switch_port;
    int64_t silent_since; /* of that master, or 0 */
    int64_t poll_at, slow_poll_at;
    bool is_introduced; /* the master has been told of us */
    unsigned searches;  /* polls in a row that found no master */
    uint64_t sought;    /* the last better standby for whose sake the fabric was read again */
    unsigned ports_in_init, ports_stuck_in_init;
};

struct pending_order {
    STAILQ_ENTRY(pending_order) link;
    const struct sm_order *order;
    struct error *error;
    int code;
    bool is_done;
};

struct sm {
    struct transport *transport;
    struct pipeline *pipeline;
    struct published_map maps;
    struct identity identity;
    struct inbox inbox;
    struct traps *traps;
    struct store *store;
    struct replication *replication;
    struct thread *_Atomic sweeper;
    struct wakeup wakeup;
    atomic_bool has_begun;
    atomic_bool registries_changed; /* the SA has joins or alias GUIDs to be written */

    _Atomic uint64_t rumoured_standby; /* a better one, of which the master's SA has told */

    /* The sweeper's own. */
    struct sweep sweep;
    struct agenda agenda;
    struct election election;
    struct standby standby;
    struct policy_watch policy_watch;
    uint64_t edition_in_force; /* of the store */
    bool copies_master;
    uint64_t awaited_master; /* a worse master, whose handover we wait for */
    uint64_t predecessor;    /* the SM that handed over to us, until we have acknowledged */
    bool local_port_is_down, subnet_up, has_tried;
    char master_reason[160], balance_advice[256];
    struct log_limit obstacle_limit;
    uint64_t sweeps;
    struct sweep_report last_sweep;

    /* The watchdog. */
    struct timer *watchdog;
    _Atomic int64_t real_heartbeat, heartbeat, pause_limit;
    unsigned stuck_ticks;
    bool has_resigned;
    atomic_bool was_paused; /* since the fabric was last forgotten */

    pthread_mutex_t lock; /* held only to copy or to queue */
    pthread_cond_t order_done;
    STAILQ_HEAD(, pending_order) orders;
    struct sm_status status;
    void (*changed)(void *context);
    void *changed_context;
};

/* sweeper.c */
/* The body of the thread; `context` is the SM. */
void sweeper_run(void *context);
/* Asks for a sweep. The first cause is the one that is reported. */
void sweeper_schedule(struct sm *sm, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* As master: surveys and reconciles until nothing fails. False if the subnet is not in order. */
bool sweeper_converge(struct sm *sm);

/* election/roles.c */
/* Looks at the local port, for a sign of another master. */
void role_begin(struct sm *sm);
/* False if another party changed the state first. */
bool role_change(struct sm *sm, enum sm_state role);
/* Follows a change of state that another SM or the watchdog made. */
void role_follow_state(struct sm *sm);
/* Forgets the fabric, so that the next sweep reads and checks all of it. */
void role_start_over(struct sm *sm, const char *cause);
/* After a survey: settles who is master. True if it is we, and we may write. */
bool role_elect(struct sm *sm);
bool role_hand_over(struct sm *sm, const struct peer *successor);

/* election/standby.c */
void standby_begin(struct sm *sm, uint64_t watched);
/* Takes a new priority, and tells the master. */
void standby_set_priority(struct sm *sm, uint8_t priority);
/* Polls if it is time, and returns when to come again. */
int64_t standby_turn(struct sm *sm);
/* Whether the last master has merely gone silent, and not yet for long enough to replace it. */
bool standby_master_may_live(const struct sm *sm);

/* election/successor.c */
/* Reads the PortInfo of the local port, and nothing else. */
const struct port *successor_read_own_port(struct sweep *sweep);
/* Keeps a copy of the master's SA from now on. NULL stops, and keeps the last copy. */
void successor_mirror(struct sm *sm, const struct peer *master);
/* Waits a short while for a fresh copy, ahead of a handover. */
void successor_copy_now(struct sm *sm, const struct peer *master);
/* Asks the master's SA for its standbys. The answer comes as a rumour. */
void successor_ask_for_rivals(struct sm *sm, const struct peer *master);
/* Puts a rumoured standby in doubt. True if the fabric had to be forgotten to find it. */
bool successor_heed_rumour(struct sm *sm);

/* news.c: turns the inbox into doubts. */
void news_read(struct sm *sm);

/* orders.c */
void orders_carry_out(struct sm *sm);
struct pipeline_settings orders_pipeline_settings(const struct options *options);
void orders_apply_policy(struct sm *sm, const struct policy *policy);

/* election/copying.c */
/* Stores a change made with weftctl partition, puts it in force and schedules its writes. */
int copying_edit_partitions(struct sm *sm, const char *change, struct error *error);
/* Puts in force what the store has gained. */
void copying_follow_store(struct sm *sm);
/* Tells replication our role, and which SMs are verified. */
void copying_tell_peers(struct sm *sm);
/* On becoming master: has the SA begin from the copy. */
void copying_begin_term(struct sm *sm);
/* On the thread that gave an order: waits for the disk and the next standby, or says why not. */
int copying_await_order(struct sm *sm, struct error *error);

/* status.c */
void status_publish(struct sm *sm);

/* election/watchdog.c */
void watchdog_start(struct sm *sm);
