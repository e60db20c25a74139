/* Ranks of switches, for the engines that route up and then down. Arrays are by switch. */
#pragma once

#include "routing/engine.h"

/* The hops to the nearest switch with a host, or all 0 if there is none. The caller frees it. */
uint32_t *hops_from_hosts(const struct graph *graph);

/*
 * The hops to the nearest switch of the root GUID file, where an adapter stands for its switch.
 * NULL, with the reason, if the file names none. The caller frees it.
 */
uint32_t *ranks_from_root_file(const struct engine_job *job, struct error *error);
/* The same for roots that are found by how evenly far they are from the hosts. */
uint32_t *ranks_from_found_roots(const struct graph *graph, struct error *error);

/*
 * An order for ranking_up_down, by rank and then by id, for the caller to free. `ids` may be NULL
 * for the GUIDs. A root other than the first comes just after its first neighbour, which joins
 * the roots with no credit loop.
 */
uint32_t *order_by_rank(const struct graph *graph, const uint32_t *ranks, const uint64_t *ids);

/* Records the switches of rank 0 as the roots, and the order's spanning tree. */
void record_ranks(const struct engine_job *job, const uint32_t *ranks, const uint32_t *order);
