/*
 * A standby writes nothing, and watches one SM. The next in line polls the master several times a
 * second, and takes over early only on proof: the master's link is down, or its IsSM bit is clear.
 * A master that is merely silent may be about to resume, and gets the configured time in full.
 */
#pragma once

#include "core/ha/manager.h"

void standby_turn(struct sm *sm, const struct changes *changes);
/* Whether the last master has merely gone silent, and not yet for long enough to replace it. */
bool standby_master_may_live(const struct sm *sm);
