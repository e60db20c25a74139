/*
 * The balancer. It gives each host LID in turn the cheapest routes, where a channel costs more the
 * more routes to other hosts it carries for its rate. Routes to the same host are free, since in
 * an exchange between pairs they never compete. Later passes take each LID's routes out and lay
 * them again. Each LID of an LMC range is balanced with those at the same offset, and keeps away
 * from the switches that the lower ones go through.
 */
#pragma once

#include "routing/engine.h"
#include "routing/ranking.h"

struct balance_plan {
    const struct ranking *ranking; /* NULL allows every turn, and so credit loops */
    unsigned passes;
    bool shortest;   /* with no ranking: only the routes of the fewest hops */
    bool in_batches; /* with a ranking: far quicker, but too coarse to refine a tree's routes */
    bool keep_start; /* the tables hold routes that follow the ranking: improve on them */
    bool by_switch; /* or: the hosts of a switch share their routes, which is quicker and coarser */
};

/* Fills every entry of the job's tables, unless the job is cancelled. */
void balance_routes(const struct engine_job *job, const struct balance_plan *plan);
