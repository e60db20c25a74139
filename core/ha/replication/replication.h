/*
 * Replication between Weft SMs: a standby pulls the order book, the map with its routes, the SA's
 * registries and a summary from the master's memory, first whole and then as changes.
 *
 * It runs on a thread of its own. Every function is safe from any thread, and only
 * replication_await_orders waits. docs/failover.md has the trust model.
 */
#pragma once

#include "core/ha/replication/summary.h"
#include "core/ha/store/store.h"
#include "receivers/identity.h"

struct replication;
struct sa;
struct snapshot;

/* Call before pipeline_start. `wakeup` is signalled when the copy or a peer's state has changed. */
struct replication *replication_new(struct identity *identity, struct sa *sa, struct store *store,
                                    struct wakeup *wakeup);
/* Call before pipeline_stop. It ends the waits too. */
void replication_stop(struct replication *replication);
/* Call after pipeline_free. Accepts NULL. */
void replication_free(struct replication *replication);

/* An SM that answered SMInfo by directed route with our SM_Key, in whatever state. */
struct verified_sm {
    uint64_t port_guid;
    enum sm_state state;
    bool is_next; /* it is the standby that is next in line */
    /* For SMPs. `device` is its number in the poller. */
    struct directed_path path;
    uint32_t device;
    struct mad_address address; /* as from sa_default_address; LID 0 unless both ports are Active */
};

struct replication_view {
    enum sm_state role;
    bool is_next;                /* we are next in line, or about to be: copy more than orders */
    const struct policy *policy; /* the one in force, which copied maps are given */
    const struct verified_sm *peers; /* keep one that is merely silent, or its copy starts anew */
    size_t peer_count;
    uint64_t predecessor; /* the SM that has just handed over to us, or 0 */
};

/* Says who is who. Call it whenever that may have changed; repeating it costs next to nothing. */
void replication_set_view(struct replication *replication, const struct replication_view *view);

enum peer_kind {
    PEER_UNKNOWN, /* it has not answered a greeting yet */
    PEER_FOREIGN, /* OpenSM, or a Weft with another stream format: use sa_mirror_master */
    PEER_WEFT,
};

enum peer_kind replication_peer_kind(struct replication *replication, uint64_t port_guid);

/* Whether that SM has our order book as it is now. Ask before a handover. */
bool replication_peer_has_orders(struct replication *replication, uint64_t port_guid);
/*
 * Waits until the book as it is now has reached the next standby, or from a standby, the master.
 * Returns 0, also if there is no such SM; or EHOSTUNREACH and its port GUID.
 */
int replication_await_orders(struct replication *replication, int64_t deadline, uint64_t *lacking);
/* Whether a master takes a standby's orders at any time: only under an SM_Key that was chosen. */
bool replication_passes_orders(const struct policy *policy);

/* As master: takes over the block, and adds the host. The map and the registries need no call. */
void replication_set_summary(struct replication *replication, struct summary *summary);
/*
 * Tells the next standby, by one SMP that nothing waits for, that the summary's table work has
 * begun. It then knows that its copy is behind, even if we die before it hears more.
 */
void replication_warn_of_writes(struct replication *replication);

struct master_copy {
    uint64_t master_guid; /* 0 if there is no copy */
    /* When every part was last known to be the latest; 0 while one is missing. */
    int64_t current_at;
    bool is_at_rest; /* the master has written no forwarding table that the map does not show */
    /* Shared blocks, or NULL. The map has our policy, and its `local` is the master's port. */
    const struct map *map;
    const struct snapshot *registries; /* for sa_restore_from */
    const struct summary *summary;
};

/* The copy outlives its master, until another master's replaces it or it is dropped. */
struct master_copy replication_hold_copy(struct replication *replication);
/* Whether it is whole, and recent enough to act on. */
bool master_copy_is_fresh(const struct master_copy *copy);
void master_copy_release(struct master_copy *copy);
void replication_drop_copy(struct replication *replication);
