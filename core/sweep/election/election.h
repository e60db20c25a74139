/* The other SMs of the subnet: finding them, asking them, and ranking them. */
#pragma once

#include "core/sweep/sweep.h"

struct peer {
    struct peer_sm sm; /* one that does not answer counts as not active */
    bool is_due;       /* to be asked in the next poll */
    bool is_silent;
    bool is_verified; /* its last answer, by directed route, had our SM_Key */
};

struct election {
    VECTOR(struct peer) peers;
};

/* Follows the IsSM bits of the touched nodes, and asks those SMs and the ones that are due. */
void election_poll(struct sweep *sweep, struct election *election);
/* Asks only those that are due. */
void election_ask_due(struct sweep *sweep, struct election *election);
void election_mark_all_due(struct election *election);

struct peer *election_find(const struct election *election, uint64_t port_guid);
/* The best SM in a state that takes part in elections, or NULL. */
struct peer *election_best(const struct election *election, enum sm_state state);
/* The higher priority wins, then the lower GUID. */
bool election_ranks_higher(const struct peer_sm *one, const struct peer_sm *other);
/* False for NULL. */
bool election_outranks_us(const struct sweep *sweep, const struct peer *peer);

/* Whether the port was last told of a master at another LID than ours. */
bool election_names_other_sm(const struct sweep *sweep, const struct port *endport);

/* Sends a Set of SMInfo in which we claim `state`. True if it was accepted. */
bool election_send(struct sweep *sweep, const struct peer *peer, enum sm_control control,
                   enum sm_state state);
/* Sends trap 144, since not every adapter reports a new SM or priority by itself. False if either
 * port has no LID. */
bool election_prod(struct sweep *sweep, const struct peer *peer);
