/* How the flows of jobs share links, by following the tables that the switches hold. */
#pragma once

#include "core/base/vector.h"
#include "routing/graph.h"
#include "routing/jobs/jobs.h"

/* One flow on one direction of one link, which may be a host's. */
struct crossing {
    struct port_ref port; /* by which it leaves */
    uint32_t job;
    float utilisation; /* of the link, by all its flows */
};

struct job_share {
    /* A flow gets its part of the busiest link on its route, and a ring what its slowest flow gets.
     */
    double mean, least;    /* over the flows, as shares of line rate. 1 if there are none */
    uint32_t absent_flows; /* with an end that is not in the subnet; they do not count */
    uint32_t broken_flows; /* with no route; they get nothing */
};

struct sharing {
    VECTOR(struct crossing) crossings; /* by port, and then by job */
    struct job_share *shares;          /* by job */
    double mean;                       /* over the flows of all jobs */
};

struct sharing sharing_measure(const struct map *map, const struct jobs *jobs);
void sharing_destroy(struct sharing *sharing);

/* The first flow of a job that the tables do not deliver, or NULL. */
const struct job_flow *sharing_find_broken_flow(const struct map *map,
                                                const struct cluster_job *job);
