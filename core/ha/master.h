/* A master's part in the election: it watches for other masters and better SMs, and hands over. */
#pragma once

#include "core/ha/manager.h"

/* Returns what the sweeper may write in this turn. */
enum permission master_turn(struct sm *sm, const struct observation *observation);
/* Hands over once the successor has our orders. sm->master.successor is 0 again if that fails. */
void master_begin_handover(struct sm *sm, const struct peer *successor);
/* For ROLE_HANDING_OVER. */
void master_await_handover_reply(struct sm *sm);
