/* P_Key tables, beyond the reconciler's step. */
#pragma once

#include "core/policy/pkey_layout.h"
#include "core/sweep/sweep.h"

/* Plans Gets of the port's whole P_Key table. */
void partitions_plan_read(struct sweep *sweep, struct port_ref ref);
/* Whether a port's table is as in the layout. */
bool partitions_port_matches(const struct port *port, const struct pkey_layout *layout);

/* Touches the endports whose keys differ from those that `before` gave them, and their switches. */
void partitions_touch_changed(struct sweep *sweep, const struct policy *before);
