/*
 * Carries the edits of weftctl partition between SMs, over the fabric, so that they survive a
 * failover to another host.
 *
 * An SM that has edits offers them to its counterparts, in Sets of an SA attribute of Weft's own.
 * The receiver takes them if their revision is later than its own and the sender has both its
 * SM_Key and its M_Key. One who holds the revision before is sent only the last change.
 */
#pragma once

#include "core/base/clock.h"
#include "receivers/identity.h"

struct edit_relay;

/* Call before pipeline_start. `wakeup` rings when edits have arrived, or an offer has ended. */
struct edit_relay *edit_relay_new(struct identity *identity, struct wakeup *wakeup);
/* Call after pipeline_stop. Accepts NULL. */
void edit_relay_free(struct edit_relay *relay);

/* Says what is in force here. `change`, if not NULL, is what made it from the revision before. */
void edit_relay_set(struct edit_relay *relay, const char *edits, const char *change);
/* Later edits from another SM, for the caller to free; or NULL. */
char *edit_relay_take(struct edit_relay *relay);

/*
 * Offers the edits to the SM with this port GUID, unless it is known to have them or refused them a
 * moment ago; `insist` offers them even then. Returns when to call again.
 */
int64_t edit_relay_offer(struct edit_relay *relay, uint64_t guid, struct mad_address address,
                         bool insist);

enum offer_state {
    OFFER_TAKEN,
    OFFER_RUNNING,
    OFFER_FAILED, /* the last one did, though another may be running */
};

enum offer_state edit_relay_state(struct edit_relay *relay, uint64_t guid);
