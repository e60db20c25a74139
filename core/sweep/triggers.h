/* Turns traps, and the passing of time, into things for discovery to read. */
#pragma once

#include "core/sweep/discovery/discovery.h"
#include "core/sweep/holds.h"
#include "core/sweep/report.h"
#include "core/sweep/virtual/virtual_ports.h"

struct triggers *triggers_new(struct subnet *subnet, struct discovery *discovery,
                              struct holds *holds, struct virtual_ports *virtual_ports,
                              struct sweep_meter *meter);
void triggers_free(struct triggers *triggers);

void triggers_take_event(struct triggers *triggers, const struct event *event);
/* Has the interval of the light sweep begin again, as after a reload. */
void triggers_restart_clock(struct triggers *triggers);

/* Asks for what is due. Lowers `next` to when to call again. True if a light sweep has begun. */
bool triggers_advance(struct triggers *triggers, int64_t *next);
