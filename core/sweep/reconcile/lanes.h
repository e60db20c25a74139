/* SL2VL and VL arbitration tables. */
#pragma once

#include "core/sweep/sweep.h"

/*
 * Call once both ends of each link agree on their VLs, and before they are armed. A port whose
 * tables are not written counts as failed.
 */
void lanes_reconcile(struct sweep *sweep);

/* The SL2VL row that the QoS options give a port, in wire form. */
void lanes_configured_row(const struct policy *policy, const struct node *node, unsigned port,
                          uint8_t *row);
