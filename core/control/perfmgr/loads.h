/* What each port of a map sends and how long it waits to, between two readings. */
#pragma once

#include "core/control/perfmgr/perfmgr.h"

#define UNKNOWN_LOAD (-1.0F)

/* For each second. The length of a tick of waiting is the device's own. */
struct load {
    float words, wait;
};

struct loads {
    uint32_t *first; /* by node id: where its port 0 is */
    struct load *ports;
};

/* With every figure unknown. */
struct loads loads_new(const struct map *map);
/* From the last two readings. */
struct loads loads_read(struct perfmgr *perfmgr, const struct map *map);
void loads_destroy(struct loads *loads);

static inline struct load *loads_edit(struct loads *loads, struct port_ref ref)
{
    return &loads->ports[loads->first[ref.node] + ref.port];
}

/* Unknown for a reference to nowhere. */
static inline struct load loads_at(const struct loads *loads, struct port_ref ref)
{
    return loads->ports[loads->first[ref.node] + ref.port];
}

struct load counters_load(const struct port_counters *counters);
double link_data_gbps(struct link_rate rate);
/* Each of these is below 0 if it is unknown. */
double load_gbps(struct load load);
/* The share of the link's data rate that is used. */
double load_percent(struct load load, struct link_rate rate);
/* A number, or null for what is unknown. */
json_t *json_figure(double figure);
/* The same, rounded to a whole number. */
json_t *json_whole_figure(double figure);
