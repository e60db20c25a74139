/*
 * Paths for single flows, to be laid over the plain routes, which are those with no jobs.
 *
 * A path is permitted if its turns, and those by which the plain routes to its LID would join it,
 * fit a set that has no cycle. Paths to one LID must also agree wherever they meet. Then any number
 * of them can be written into the plain tables, and no loop results.
 */
#pragma once

#include "routing/acyclic.h"
#include "routing/jobs/traffic.h"
#include "routing/switch_tables.h"

struct path_search;

/*
 * Borrows all of these. `turns` include those of the plain tables, and grow through `acyclic`. The
 * `held` tables are those from which as few entries as possible are to move.
 */
struct path_search *path_search_new(const struct traffic *traffic, const struct switch_table *plain,
                                    const struct switch_table *held, const struct turns *turns,
                                    struct acyclic *acyclic);
void path_search_free(struct path_search *search);

/* How many channels its searches have looked at. */
uint64_t path_search_work(const struct path_search *search);

/* 0 for a channel that touches a switch with hosts, 1 for those next to them, and so on. */
unsigned path_search_level(const struct path_search *search, uint32_t channel);

/* The rest are for a flow that has no path. They return an empty one if none is permitted. */

/* The flow's path in the held tables. */
struct flow_path path_search_held(struct path_search *search, uint32_t flow);

enum path_aim {
    FEWEST_OVERLOADS, /* those at a low level count most, as they have the fewest ways around */
    LEAST_SLOWDOWN,   /* of the rings that it would meet, the slowest of which count most */
};

/* The best path that keeps off the `barred` channel. Chance decides between equals. */
struct flow_path path_search_best(struct path_search *search, uint32_t flow, enum path_aim aim,
                                  uint32_t barred);
