/*
 * Links that work now but should not be trusted: those of hosts that keep dropping, and any that
 * send traps about errors. All zeros is none.
 */
#pragma once

#include "core/base/journal.h"
#include "core/control/health.h"

struct restless_port {
    struct place at, peer;
    int64_t dropped_at, flapped_at, trapped_at; /* as in times.h, or 0 */
    unsigned drops, quick_drops;                /* in a row */
    uint16_t trap;
};

struct unrest {
    VECTOR(struct restless_port) ports;
    struct guid_table *positions; /* by place_key */
};

void unrest_destroy(struct unrest *unrest);
void unrest_take_event(struct unrest *unrest, const struct journal_entry *event);
/* Drops the ports that have been quiet for long enough. */
void unrest_review(struct unrest *unrest, int64_t now);
void unrest_find_problems(const struct unrest *unrest, const struct map *map, int64_t now,
                          problem_list *problems);
