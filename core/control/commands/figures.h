/* The quality figures of a routing, as the commands that judge one give them. */
#pragma once

#include "core/control/command.h"
#include "routing/routes.h"

/* {"bandwidth", "bandwidth_with_rates", "worst_load", "worst_link", "mean_hops", "most_hops"}. */
json_t *figures_measure(const struct graph *graph, const struct routes *routes, unsigned threads);
void figures_print(struct request *request, const json_t *figures);
