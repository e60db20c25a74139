/*
 * Congestion control settings. They travel by LID, so they follow once ports are Active. The
 * exchanges run on the pipeline's threads, and no function here waits for them.
 */
#pragma once

#include "core/base/clock.h"
#include "core/map/map.h"
#include "receivers/identity.h"

struct congestion;

/* The wakeup is signalled each time that it ceases to be busy. */
struct congestion *congestion_new(struct identity *identity, struct wakeup *wakeup);
/* Call after pipeline_stop. Accepts NULL. */
void congestion_free(struct congestion *congestion);

/*
 * Brings these endports to the settings of the map's policy: name those that may have been reset.
 * With `all`, or if the settings differ from those of the last call, it takes every endport. Ports
 * that are not Active are skipped. The map may be a draft, and is not kept.
 */
void congestion_configure(struct congestion *congestion, const struct map *map, bool all,
                          const struct port_ref *endports, size_t count);

bool congestion_is_busy(struct congestion *congestion);

/* A dry run only reads. This takes the next endport that it would have written, if there is one. */
bool congestion_take_differing(struct congestion *congestion, struct port_ref *endport);
