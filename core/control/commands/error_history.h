/* weftctl errors --since: what links counted over a time, from the history. */
#pragma once

#include "core/control/commands/window.h"
#include "core/control/output.h"
#include "core/control/perfmgr/counters.h"
#include "core/control/selection.h"

/* With nothing selected, the `top` worst of all ports. Returns 0 or an errno. */
int list_past_errors(struct request *request, const struct selection *selection,
                     struct window window, uint64_t top, struct error *error);

extern const struct heading error_columns[];

/* The first `count` counters: all by name for JSON, and for people those that are not 0. */
json_t *describe_counts(const struct request *request, const uint64_t *counts, unsigned count);
