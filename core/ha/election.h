/* The other SMs of the subnet: finding them, asking them, and ranking them. */
#pragma once

#include "core/ha/sm.h"
#include "core/sweep/discovery/discovery.h"

struct peer {
    struct peer_sm sm; /* one that does not answer counts as not active */
    bool is_due;       /* to be asked */
    bool is_asked;     /* and the answer is still to come */
    bool is_new;       /* it has never answered, nor failed to */
    bool is_silent;
    bool is_verified; /* its last answer, by directed route, had our SM_Key */
};

enum set_outcome { SET_PENDING, SET_ACCEPTED, SET_FAILED };

struct election {
    struct subnet *subnet;
    struct client client;
    VECTOR(struct peer) peers;
    enum set_outcome handover;
};

void election_init(struct election *election, struct subnet *subnet);
void election_destroy(struct election *election);
void election_forget(struct election *election);

/* Follows the IsSM bits of the ports that were read, and marks those SMs as due. */
void election_follow(struct election *election, const struct changes *changes);
void election_mark_all_due(struct election *election);
/* Asks those that are due. With `once`, a lost query is not sent again. */
void election_ask_due(struct election *election, bool once);
/* Whether any SM, or any that is new, has yet to answer or time out. */
bool election_is_busy(const struct election *election, bool only_new);

struct peer *election_find(const struct election *election, uint64_t port_guid);
struct port_ref election_port(const struct election *election, const struct peer *peer);
struct name election_name(const struct election *election, const struct peer *peer);
/* The best SM in a state that takes part in elections, or NULL. */
struct peer *election_best(const struct election *election, enum sm_state state);
/* The higher priority wins, then the lower GUID. */
bool election_ranks_higher(const struct peer_sm *one, const struct peer_sm *other);
/* False for NULL. */
bool election_outranks_us(const struct election *election, const struct peer *peer);

struct rivals {
    const struct peer *master, *better; /* the second is a standby, or discovering */
};

struct rivals election_rivals(const struct election *election);

/* Sends a Set of SMInfo in which we claim `state`. The outcome of a handover goes to `handover`. */
void election_send(struct election *election, const struct peer *peer, enum sm_control control,
                   enum sm_state state);
/*
 * Sends trap 144, since not every adapter reports a new SM or priority by itself. False if either
 * port has no LID.
 */
bool election_send_trap(struct election *election, const struct peer *peer);
