/* What subnet.c, queries.c and agents.c keep between them. */
#pragma once

#include "core/sweep/subnet.h"

/* The management agent behind an endport. */
struct agent {
    unsigned late_smps, switch_info_sets; /* those that are out now */
    bool is_silent;
    uint8_t *switch_info_sent; /* the last of those Sets */
};

struct subnet_books {
    LIST_HEAD(, port_table) tables;
    LIST_HEAD(, client) clients;
    struct client orphans; /* has the queries of clients that are closed */
    struct port_table agents;

    /* By node id. It changes when an endport leaves, and so tells a fact that is out of date. */
    VECTOR(uint32_t) incarnations;
    unsigned unflushed, probes;
    bool has_stranded;
};

static inline struct agent *agent_at(struct subnet *subnet, struct port_ref ref)
{
    return port_table_at(&subnet->books->agents, subnet->draft, ref);
}

static inline uint32_t *incarnation_of(struct subnet *subnet, uint32_t id)
{
    while (subnet->books->incarnations.count <= id)
        VECTOR_PUSH(&subnet->books->incarnations, 0);
    return &subnet->books->incarnations.items[id];
}

#define ASSERT_SWEEPER(subnet) assert(pthread_equal((subnet)->sweeper, pthread_self()))
