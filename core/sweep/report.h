/* What a sweep cost: the time from its cause until the subnet was in order again. */
#pragma once

#include <time.h>

#include "core/pipeline/pipeline.h"

struct subnet;

enum sweep_phase {
    PHASE_DISCOVER,
    PHASE_PARTITIONS,
    PHASE_LIDS,
    PHASE_ROUTE,
    PHASE_TABLES,
    PHASE_LINKS,
    PHASE_COUNT
};

const char *sweep_phase_name(enum sweep_phase phase);

struct sweep_report {
    char cause[96]; /* such as "start" or "a trap from leaf01" */
    struct timespec ended;
    int64_t duration, phases[PHASE_COUNT];
    uint64_t gets, sets, lft_blocks;
};

/* All zeros is one with no sweep in progress. */
struct sweep_meter {
    struct sweep_report report;
    bool is_running;
    bool is_full;    /* the whole fabric is being read */
    bool is_routine; /* so a later cause is the one to report */
    enum sweep_phase phase;
    int64_t began, phase_began, progress_at;
    struct smp_stats smps_before;
    uint64_t sets_before, blocks_before, generation_before;

    uint64_t sweeps; /* those that ended, light ones aside */
    struct sweep_report last;
};

/* Begins a sweep, unless one is in progress. The first cause is the one that is reported. */
void sweep_meter_begin(struct sweep_meter *meter, const struct subnet *subnet, bool is_routine,
                       const char *cause);
/* Charges the time from now on to a phase. During a first sweep it also logs the progress. */
void sweep_meter_enter(struct sweep_meter *meter, const struct subnet *subnet,
                       enum sweep_phase phase, bool is_first);
/* Logs the sweep if it was full or wrote anything. True if it was that, or changed the map. */
bool sweep_meter_end(struct sweep_meter *meter, const struct subnet *subnet);
