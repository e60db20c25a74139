/* Lowers the worst load, which the balancer does not see: it lets routes to one host pile up. */
#pragma once

#include "routing/engine.h"
#include "routing/ranking.h"

/* The job's tables must be complete and follow the ranking, as they still do afterwards. */
void peaks_lower(const struct engine_job *job, const struct ranking *ranking);
