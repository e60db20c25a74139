/*
 * Takes down the links of fixed switches that routing has shown to keep healthy hosts apart. It
 * waits first, since a link takes seconds to train again and a slow switch catches up sooner.
 */
#pragma once

#include "core/sweep/forwarding/lft_writer.h"
#include "routing/live/live.h"

struct link_drops {
    struct subnet *subnet;
    struct client client;
    struct change proposal;
    int64_t due; /* or 0 if nothing is proposed */
};

void link_drops_init(struct link_drops *drops, struct subnet *subnet);
void link_drops_destroy(struct link_drops *drops);

/* Call for each update that has been written. It replaces the last one's proposal. */
void link_drops_propose(struct link_drops *drops, const struct change *change);
/* Call while no update is under way. Returns when to call again at the latest. */
int64_t link_drops_advance(struct link_drops *drops, struct lft_writer *writer);
