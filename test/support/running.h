/*
 * A running fabric for the tests of repair: faults to inject, the tables that its switches hold,
 * and a judge of those tables that shares no code with routing. Failures fail the test.
 */
#pragma once

#include "core/fabric/fabric.h"
#include "routing/live/live.h"
#include "routing/routes.h"

struct running {
    struct map *built; /* every node and cable that there is, with the faults' exclusions */
    bool *is_absent;   /* by id in `built` */
    bool (*is_cut)[MAX_PORTS + 1];
    bool (*multicast)[MAX_PORTS + 1]; /* the ports in each switch's multicast table */

    struct map *map; /* what the SM sees */
    const struct routes *routes;
    struct change change; /* of the last call that gave routes */
    struct error error;   /* of the last that gave none */
    uint64_t random;
    const struct jobs *jobs; /* for requests; shared */

    bool
        fixes_in_mid_plan; /* a plan that is given up leaves a switch fixed, with Sets unanswered */
    bool forces;           /* requests accept interruptions */
    bool shuffles_ids;     /* each map numbers its nodes afresh */
    bool judges_writes;    /* look for loops and lost packets after every write */
    bool allows_loops;     /* look for none at the end of a plan either */

    /* Pairs of a switch with hosts and a host's LID with no route, after the last whole plan. */
    uint64_t unreachable;
    /* Of the last plan. */
    uint64_t writes, stages, interrupted;
};

/* Takes over the fabric. Its links are in Init and its tables unknown. */
struct running *running_new(struct fabric *fabric, unsigned lmc, uint64_t seed);
/* The same after a cold start. */
struct running *running_start(struct fabric *fabric, unsigned lmc, uint64_t seed);
void running_free(struct running *running);

/* These name nodes by their ids in `built`, and take effect at the next running_discover. */
void running_cut(struct running *running, struct port_ref end, bool cut);
void running_hold_out(struct running *running, struct port_ref end, enum exclusion exclusion);
/* Makes a switch one that cannot be written, or ends that. */
void running_fix(struct running *running, uint32_t id, bool is_fixed);
/* One that the SM sees, chosen at random. */
uint32_t running_any_switch(struct running *running);
/* A cable between switches, chosen at random; none if there is none. */
struct port_ref running_any_link(struct running *running);
/* A fault, or the end of one, chosen at random. */
void running_random_event(struct running *running);
void running_end_faults(struct running *running);
/* Gives the switches shortest routes by the lowest port, as a simple manager would write them. */
void running_hold_foreign_tables(struct running *running, bool to_hosts_only);

/* Makes the map that a sweep would find. Links that are back are in Init. */
void running_discover(struct running *running);
/*
 * Takes over the routes and writes them, in random order within each stage, giving up after
 * `most_writes`. If it gets to the end it arms the links and judges the result.
 */
void running_write(struct running *running, const struct routes *routes, uint64_t most_writes);

typedef const struct routes *reroute_call(const struct reroute_request *, struct change *,
                                          struct error *);

/* Makes the call on the present map and routes. */
const struct routes *running_reroute(struct running *running, reroute_call *call);
/* Makes it and writes the result, for as long as it has more. */
void running_write_steps(struct running *running, reroute_call *call);

/* Each discovers, calls the function of its name, and writes all. */
void running_update(struct running *running);
void running_settle(struct running *running);
void running_adopt(struct running *running);

/* How many random runs to make: the usual number, times LIVE_ROUNDS if that is set. */
unsigned running_rounds(unsigned usual);
