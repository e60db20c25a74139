#include "routing/twins.h"

#include "core/base/alloc.h"

/* A LID, and the lowest LID of its switch. */
struct pair {
    uint16_t lid, lowest, home;
};

static uint32_t list_pairs(const struct graph *graph, const struct switch_table *tables,
                           bool hosts_only, struct pair *pairs)
{
    uint16_t *lowest = NEW_ARRAY(uint16_t, graph->switch_count);
    uint32_t count = 0;
    for (uint32_t lid = 1; lid < graph->lid_limit && graph->switch_count; lid++) {
        if (graph->lid_endports[lid] == NO_INDEX)
            continue;
        const struct endport *owner = &graph->endports[graph->lid_endports[lid]];
        if ((hosts_only && owner->kind != ENDPORT_HOST) || owner->lid != lid ||
            tables[owner->home].lft[lid] != owner->home_port)
            continue;
        if (lowest[owner->home])
            pairs[count++] = (struct pair){lid, lowest[owner->home], owner->home};
        else
            lowest[owner->home] = lid;
    }
    free(lowest);
    return count;
}

/* Keeps the pairs that a table of bytes by LID treats alike, and those of the switch `exempt`. */
static uint32_t keep_alike(struct pair *pairs, uint32_t count, const uint8_t *table,
                           uint32_t exempt)
{
    uint32_t kept = 0;
#pragma GCC unroll 4
    for (; kept < count; kept++) /* nothing moves until one is dropped */
        if (table[pairs[kept].lid] != table[pairs[kept].lowest] && pairs[kept].home != exempt)
            break;
    for (const struct pair *pair = pairs + kept; pair < pairs + count; pair++)
        if (table[pair->lid] == table[pair->lowest] || pair->home == exempt)
            pairs[kept++] = *pair;
    return kept;
}

uint32_t *twins_count(const struct graph *graph, const struct routes *routes,
                      const struct switch_table *tables, bool hosts_only)
{
    struct pair *pairs = NEW_ARRAY(struct pair, graph->lid_limit);
    uint32_t count = list_pairs(graph, tables, hosts_only, pairs);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct switch_routes *own = routes_of(routes, graph, at);
        count = keep_alike(pairs, count, tables[at].lft, at);
        if (own && own->path_sls)
            count = shared_size(own->path_sls) < graph->lid_limit
                        ? 0
                        : keep_alike(pairs, count, own->path_sls, NO_INDEX);
    }
    uint32_t *counts = NEW_ARRAY(uint32_t, graph->lid_limit);
    for (uint32_t lid = 1; lid < graph->lid_limit; lid++)
        counts[lid] = graph->lid_endports[lid] != NO_INDEX;
    for (const struct pair *pair = pairs; pair < pairs + count; pair++) {
        counts[pair->lid] = 0;
        counts[pair->lowest]++;
    }
    free(pairs);
    return counts;
}
