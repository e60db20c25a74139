/*
 * The reconciler's steps, in the order in which reconcile runs them. Each compares the touched
 * nodes with what they should be and writes the difference. Those that return a bool give false if
 * anything has failed in this round.
 */
#pragma once

#include "core/sweep/sweep.h"
#include "routing/live/plan.h"

/* Takes down live links to devices that are out of our control, whose tables could form loops. */
bool links_isolate(struct sweep *sweep);
bool partitions_reconcile(struct sweep *sweep);
/* Gives out LIDs, and writes each endport's own settings. */
bool lids_reconcile(struct sweep *sweep);
/* Routes, and writes the forwarding tables. */
bool tables_reconcile(struct sweep *sweep);
/* Before a plan is written: clears the multicast bits that are not safe with all its stages. */
bool multicast_prune(struct sweep *sweep, const struct plan *plan);
/* These two follow the SA's registries rather than the touched nodes. */
bool multicast_reconcile(struct sweep *sweep);
bool alias_guids_reconcile(struct sweep *sweep);
/* Link parameters, then Init to Armed, then Armed to Active. */
bool links_reconcile(struct sweep *sweep);

/* Runs them all and publishes the result. False if another round is needed. */
bool reconcile(struct sweep *sweep);

/* For an SM that writes nothing: takes the LIDs that the ports show into the draft. */
void lids_observe(struct sweep *sweep);
/* Whether any cabled port of the node is Active, or for an adapter this one. */
bool lids_port_is_live(const struct node *node, unsigned endport);
