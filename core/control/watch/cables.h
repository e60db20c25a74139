/* The cables that have lost their link, which a map forgets. All zeros is none. */
#pragma once

#include "core/control/history/event_tables.h"
#include "core/map/map.h"

struct cables {
    lost_cable_list lost;
    struct guid_table *positions; /* by the place_key of either end */
    uint64_t edition;             /* rises with each change */
};

void cables_destroy(struct cables *cables);
void cables_take_event(struct cables *cables, const struct journal_entry *event);
/* Adds one from an earlier run, unless something later is known of its ports. */
void cables_restore(struct cables *cables, const struct lost_cable *cable);
/* Drops those that were lost before that time, and those that the map shows to be back. */
void cables_review(struct cables *cables, const struct map *map, int64_t before);
/* NULL if none is lost at that port. */
const struct lost_cable *cables_find(const struct cables *cables, uint64_t guid, unsigned port);

/* Adds the cable to a draft, with any node that it lacks, unless one of the ports has another. */
void draft_recall_cable(struct map *draft, const struct lost_cable *cable);
