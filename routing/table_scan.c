#include "routing/table_scan.h"

#include <string.h>

#include "core/base/vector.h"

enum { PORT_VALUES = 256 };

struct lid_run {
    uint32_t first, end;
};

struct table_scan {
    const struct graph *graph;
    const struct switch_table *tables;
    VECTOR(struct lid_run) runs; /* of the LIDs to look at */
    VECTOR(uint16_t) strays;     /* owned outside their endport's range: see live/followers.h */
    uint8_t seen[PORT_VALUES][PORT_VALUES]; /* [output port here][output port at the next switch] */
    uint8_t is_remote[];                    /* by LID: 1 if another switch delivers it */
};

struct table_scan *table_scan_new(const struct graph *graph, const struct switch_table *tables,
                                  bool owned_only)
{
    size_t size = shared_size(tables[0].lft);
    struct table_scan *scan = xmalloc(sizeof *scan + size);
    memset(scan->is_remote, 0, size);
    memset(&scan->runs, 0, sizeof scan->runs);
    memset(&scan->strays, 0, sizeof scan->strays);
    scan->graph = graph;
    scan->tables = tables;
    if (!owned_only)
        VECTOR_PUSH(&scan->runs, (struct lid_run){0, size});
    for (unsigned lid = 0; lid < graph->lid_limit; lid++) {
        const struct endport *owner = graph_owner(graph, lid);
        scan->is_remote[lid] = owner != NULL;
        if (graph->fixed_count && owner && lid - owner->lid >= owner->lid_count)
            VECTOR_PUSH(&scan->strays, lid);
        if (!owned_only || !scan->is_remote[lid])
            continue;
        if (!lid || !scan->is_remote[lid - 1])
            VECTOR_PUSH(&scan->runs, (struct lid_run){lid, lid});
        scan->runs.items[scan->runs.count - 1].end++;
    }
    return scan;
}

void table_scan_free(struct table_scan *scan)
{
    VECTOR_FREE(&scan->runs);
    VECTOR_FREE(&scan->strays);
    free(scan);
}

/* Returns whether the table delivers them all. */
static bool mark_local_lids(struct table_scan *scan, uint32_t at, const uint8_t *lft,
                            uint8_t is_remote)
{
    bool delivers = true;
    FOR_EACH_DELIVERY(index, scan->graph, at) {
        const struct endport *endport = &scan->graph->endports[index];
        for (unsigned lid = endport->lid; lid < endport->lid + endport->lid_count; lid++) {
            scan->is_remote[lid] = is_remote;
            delivers &= lft[lid] == endport->home_port;
        }
    }
    VECTOR_FOR_EACH(lid, &scan->strays) {
        const struct endport *owner = graph_owner(scan->graph, *lid);
        if (owner->home != at)
            continue;
        scan->is_remote[*lid] = is_remote;
        delivers &= lft[*lid] == owner->home_port;
    }
    return delivers;
}

/* A port that is no channel is paired with is_remote, so that a 1 shows a dead end. */
static bool pair_ports(struct table_scan *scan, uint32_t at, const uint8_t *lft,
                       bool with_unconfirmed)
{
    const struct graph *graph = scan->graph;
    const uint8_t *next_lfts[PORT_VALUES];
    uint8_t *rows[PORT_VALUES], elsewhere[2] = {0};
    for (unsigned port = 0; port < PORT_VALUES; port++) {
        next_lfts[port] = scan->is_remote;
        rows[port] = elsewhere;
    }
    FOR_EACH_OUTPUT(index, graph, at) {
        const struct switch_table *next = &scan->tables[graph->channels[index].to];
        unsigned port = graph->channels[index].port;
        next_lfts[port] =
            with_unconfirmed && next->unconfirmed_lft ? next->unconfirmed_lft : next->lft;
        rows[port] = scan->seen[port];
    }

    bool is_good = mark_local_lids(scan, at, lft, 0);
    VECTOR_FOR_EACH(run, &scan->runs)
#pragma GCC unroll 4
        for (size_t lid = run->first, end = run->end; lid < end; lid++)
            rows[lft[lid]][next_lfts[lft[lid]][lid]] = 1;
    mark_local_lids(scan, at, lft, 1);
    return is_good && !elsewhere[1];
}

bool table_scan_switch(struct table_scan *scan, uint32_t at, struct turns *turns)
{
    const struct graph *graph = scan->graph;
    bool has_unsure_neighbour = false, is_good = true;
    FOR_EACH_OUTPUT(in, graph, at) {
        memset(scan->seen[graph->channels[in].port], 0, PORT_VALUES);
        has_unsure_neighbour |= scan->tables[graph->channels[in].to].unconfirmed_lft != NULL;
    }
    const uint8_t *own[] = {scan->tables[at].lft, scan->tables[at].unconfirmed_lft};
    for (size_t i = 0; i < ARRAY_SIZE(own) && own[i]; i++) {
        is_good &= pair_ports(scan, at, own[i], false);
        if (has_unsure_neighbour)
            pair_ports(scan, at, own[i], true);
    }
    FOR_EACH_OUTPUT(in, graph, at) {
        const uint8_t *seen = scan->seen[graph->channels[in].port];
        uint64_t *row = turns_row(turns, in);
        unsigned bit = 0;
        FOR_EACH_OUTPUT(out, graph, graph->channels[in].to)
            bitset_add_if(row, bit++, seen[graph->channels[out].port]);
    }
    return is_good;
}
