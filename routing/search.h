/* The cheapest routes from every switch to one, among those that a ranking allows. */
#pragma once

#include "routing/flow.h"
#include "routing/ranking.h"

/* Every channel costs from one to SEARCH_COST_RANGE times SEARCH_LEAST_COST. */
enum { SEARCH_LEAST_COST = 1 << 10, SEARCH_COST_RANGE = 62 };

/* A channel as seen from the switch that it enters. */
struct arrival {
    uint32_t from, channel, rank, cost;
};

struct search {
    const struct graph *graph;
    const struct ranking *ranking;
    struct arrival *arrivals; /* for each switch, from its first_channel on, by rising rank */
    uint32_t *slots;          /* by channel: its place in `arrivals` */
    struct label *labels;
    struct queued *queue;

    /*
     * For search_shortest: the output ports on shortest routes to the last target, nearest switch
     * first.
     */
    uint32_t last_target, *nearest_first, *step_ends;
    struct step *steps;
};

/* Borrows both. With no ranking every turn is allowed. All channels start at the least cost. */
struct search *search_new(const struct graph *graph, const struct ranking *ranking);
void search_free(struct search *search);

static inline uint32_t *search_cost(struct search *search, uint32_t channel)
{
    return &search->arrivals[search->slots[channel]].cost;
}

/* Fills the flow's output ports, order and count with routes from all switches to `target`. */
void search_routes(struct search *search, uint32_t target, struct flow *flow);
/* The same among the routes of the fewest hops. It is quicker when the target is the last one. */
void search_shortest(struct search *search, uint32_t target, struct flow *flow);
