/* Giving each flow a path, so that as few rings as possible are slowed. */
#pragma once

#include <stdatomic.h>

#include "routing/jobs/path_search.h"

/*
 * For traffic in which no flow has a path yet. A running ring keeps the paths that it holds, unless
 * it gets faster by moving or, with `may_disturb`, must make way for another. `cancel` may be NULL.
 */
void placement_run(struct traffic *traffic, struct path_search *search, bool may_disturb,
                   const atomic_bool *cancel);
