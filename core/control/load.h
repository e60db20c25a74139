/* The load on the SM: its counters at one moment, or what they gained between two moments. */
#pragma once

#include "core/ha/sm.h"
#include "sa/inspect.h"

struct load {
    struct pipeline_stats pipeline;
    struct sa_counters sa;
    struct sa_load by_lid[FIRST_MLID];
};

/* The totals since the start. The caller frees them. */
struct load *load_read(struct sm *sm);
/* Leaves what was gained since `before`. Gauges, such as the length of a queue, stay as they are.
 */
void load_subtract(struct load *load, const struct load *before);
/* The same for the pipeline's figures alone. */
void load_subtract_pipeline(struct pipeline_stats *stats, const struct pipeline_stats *before);

struct requester_load {
    unsigned lid;         /* the port's base LID */
    struct port_ref port; /* no node if the map does not have that LID */
    struct sa_load load;
};

typedef VECTOR(struct requester_load) requester_loads;

/* Each port that has asked the SA, the most costly first. The map may be NULL. */
requester_loads load_by_requester(const struct load *load, const struct map *map);
