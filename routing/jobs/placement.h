/* Giving each flow a path, so that as few rings as possible are slowed. */
#pragma once

#include <stdatomic.h>

#include "routing/jobs/path_search.h"

/*
 * For traffic in which no flow has a path yet. Flows of rings that are not new keep the paths that
 * they hold, unless they must make way or, with `seeks_gains`, some ring can be made faster.
 * `cancel` may be NULL.
 */
void placement_run(struct traffic *traffic, struct path_search *search, bool seeks_gains,
                   const atomic_bool *cancel);
