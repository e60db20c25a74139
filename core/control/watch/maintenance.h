/* The ports whose faults are expected: both ends of each cable that is drained or disabled. */
#pragma once

#include "core/ha/store/book.h"
#include "core/map/map.h"

/* Both are by place_key, and all zeros is none. */
struct maintenance {
    struct guid_table *ports;
    struct guid_table *ended; /* when, by clock_now */
};

/* `map` should have the lost cables too. */
void maintenance_update(struct maintenance *maintenance, const struct map *map,
                        const struct order_book *book);
/* Another reference to the same tables. */
struct maintenance maintenance_hold(const struct maintenance *maintenance);
void maintenance_release(struct maintenance *maintenance);

/* Whether the port is under maintenance, or has been since that time by clock_now. */
bool maintenance_covers(const struct maintenance *maintenance, uint64_t guid, unsigned port,
                        int64_t since);
