/*
 * Two links of a switch lie in different dimensions if they are sides of a square, and then each
 * is in the dimension of the side opposite. Two that make no square are in the same one.
 */
#include "routing/engines/mesh.h"

#include <sys/param.h>

#include "core/base/alloc.h"
#include "core/base/disjoint.h"
#include "core/base/thread.h"

static void unite(uint32_t *leaders, uint32_t a, uint32_t b)
{
    a = disjoint_leader(leaders, a);
    b = disjoint_leader(leaders, b);
    leaders[MAX(a, b)] = MIN(a, b);
}

/* `beyond` holds, by switch, the side's index plus one if the side's far end is next to it. */
static void unite_across(const struct graph *graph, uint32_t *leaders, uint32_t *beyond,
                         uint32_t side)
{
    uint32_t corner = graph->channels[side].from, end = graph->channels[side].to;
    FOR_EACH_OUTPUT(onward, graph, end)
        beyond[graph->channels[onward].to] = side + 1;
    FOR_EACH_OUTPUT(other, graph, corner) {
        uint32_t beside = graph->channels[other].to;
        bool makes_square = false;
        FOR_EACH_OUTPUT(opposite, graph, beside) {
            uint32_t far = graph->channels[opposite].to;
            if (beside == end || far == corner || beyond[far] != side + 1)
                continue;
            makes_square = true;
            unite(leaders, side, opposite);
        }
        if (!makes_square)
            unite(leaders, side, other);
    }
}

uint32_t *mesh_dimensions(const struct graph *graph)
{
    uint32_t *leaders = NEW_ARRAY(uint32_t, graph->channel_count);
    uint32_t *beyond = NEW_ARRAY(uint32_t, graph->switch_count);
    for (uint32_t channel = 0; channel < graph->channel_count; channel++)
        leaders[channel] = MIN(channel, graph->channels[channel].reverse);
    for (uint32_t channel = 0; channel < graph->channel_count; channel++) {
        thread_busy("looking for a mesh");
        unite_across(graph, leaders, beyond, channel);
    }
    for (uint32_t channel = 0; channel < graph->channel_count; channel++)
        leaders[channel] = disjoint_leader(leaders, channel);
    free(beyond);
    return leaders;
}
