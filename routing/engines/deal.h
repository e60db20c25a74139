/*
 * The second stage of minhop and its kin. An engine lists the output ports that each switch may
 * take to each other switch, and the switch deals the LIDs out among them: each goes to the output
 * port that has the fewest so far. No switch needs another's choices, so they are filled in
 * parallel.
 */
#pragma once

#include "routing/engine.h"

/*
 * Fills `words` words for each target switch, with a bit for each output port of `at` that leads
 * there. `sets` has room for the switches rounded up to a multiple of 16.
 */
typedef void output_lister(const void *context, uint32_t at, unsigned words, uint64_t *sets);

struct deal {
    output_lister *list_outputs;
    const void *context;
    bool in_dimension_order; /* only the first output port, and those parallel to it */
    bool by_switch;          /* all the LIDs of a switch share their routes */
    const uint32_t
        *dimensions; /* by channel, or NULL: output ports are tried by this, then by port */
};

/* Fills the job's tables. It obeys the options on port order, routing order and what is load. */
void deal_routes(const struct engine_job *job, const struct deal *deal);
