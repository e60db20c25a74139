/* The SM's state machine (IBA 14.4.1). It alone changes the state, and only on the sweeper thread.
 */
#pragma once

#include "core/ha/manager.h"

enum sm_event {
    /* From the election. */
    SM_ELECTED,
    SM_OUTRANKED,
    SM_GAVE_UP, /* a single run has found another SM */
    SM_LOST_MASTER,
    SM_HEARD_OF_SM, /* of a master or a better standby, on a host that is not in the map */
    SM_SENT_HANDOVER,
    SM_HANDOVER_TAKEN,
    SM_HANDOVER_REFUSED,
    SM_RIVAL_GONE,
    SM_STALE_MAP,   /* the copied or saved map that we began from does not fit the fabric */
    SM_OVERWRITTEN, /* another master may have come and gone */

    /* From the SM's own port and the watchdog. */
    SM_PORT_DOWN,
    SM_PAUSED,
    SM_UNSTUCK,

    /* From another SM's Set of SMInfo. */
    SM_GOT_HANDOVER,
    SM_GOT_ACKNOWLEDGE,
    SM_GOT_DISABLE,
    SM_GOT_STANDBY,
    SM_GOT_DISCOVER,
};

void state_machine_start(struct sm *sm);
/* False if the event means nothing in the present state. */
bool state_machine_handle(struct sm *sm, enum sm_event event);

/* Handles the watchdog's findings, and obeys and answers the Sets of SMInfo that have come. */
void state_machine_take_events(struct sm *sm);
