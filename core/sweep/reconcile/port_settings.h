/*
 * What a port's PortInfo should be. A Set has no field mask, so each one is built here, whole, from
 * what the port last showed. Some devices acknowledge a value and go on showing another; that is
 * reported once and then left alone.
 */
#pragma once

#include "core/sweep/sweep.h"

/* Plans a Set of the endport's LID, SM, prefix and key, if it is new to us or anything differs. */
void port_settings_plan_endport(struct sweep *sweep, struct port_ref ref);
/* Plans a Set if the port's MTU or VLs must change, or if it is past Init and anything differs. */
void port_settings_plan_link(struct sweep *sweep, struct port_ref ref);
/* Plans a Set of a state, with every other setting. */
void port_settings_plan_state(struct sweep *sweep, struct port_ref ref, enum port_state state);
/* Plans a Set that turns a switch port off until an administrator turns it on. */
void port_settings_plan_disable(struct sweep *sweep, struct port_ref ref);

/* After the round: notes and reports what the written ports did not take. */
void port_settings_review(struct sweep *sweep);
