/*
 * Each switch takes its neighbours' rows into its own, a vector of targets at a time, until
 * nothing changes. Sweeping the switches inward and outward by turns settles most fabrics in four
 * sweeps.
 */
#include "routing/engines/hops.h"

#include <string.h>
#include <sys/param.h>

#include "core/base/alloc.h"
#include "core/base/thread.h"
#include "routing/auto/switch_orders.h"

enum { VECTOR_LENGTH = 8 };
typedef int16_t lengths __attribute__((vector_size(VECTOR_LENGTH * sizeof(int16_t))));

static bool relax(struct hops *hops, uint32_t at)
{
    lengths *row = (lengths *)hops_from(hops, at), changed = {0};
    size_t count = hops->stride / VECTOR_LENGTH;
    FOR_EACH_OUTPUT(channel, hops->graph, at) {
        const lengths *next = (lengths *)hops_from(hops, hops->graph->channels[channel].to);
        int16_t weight = hops->weights[channel];
        for (size_t i = 0; i < count; i++) {
            lengths offer = next[i] + weight, is_shorter = offer < row[i];
            row[i] ^= (offer ^ row[i]) & is_shorter;
            changed |= is_shorter;
        }
    }
    bool any = false;
    for (unsigned lane = 0; lane < VECTOR_LENGTH; lane++)
        any |= changed[lane] != 0;
    return any;
}

struct hops *hops_new(const struct graph *graph, uint8_t *weights)
{
    uint32_t count = graph->switch_count;
    struct hops *hops = NEW(struct hops);
    hops->graph = graph;
    hops->weights =
        weights ? weights : memset(xmalloc(graph->channel_count), 1, graph->channel_count);
    hops->stride = roundup(count, VECTOR_LENGTH);
    hops->rows = xreallocarray(NULL, count * hops->stride, sizeof *hops->rows);
    for (uint32_t at = 0; at < count; at++)
        for (uint32_t target = 0; target < hops->stride; target++)
            hops_from(hops, at)[target] = target == at ? 0 : HOPS_FAR;

    uint32_t *order = count ? order_by_distance(graph, 0) : NULL;
    for (bool changed = true, inward = true; changed; inward = !inward) {
        thread_busy("measuring hops");
        changed = false;
        for (uint32_t i = 0; i < count; i++)
            changed |= relax(hops, order[inward ? count - 1 - i : i]);
    }
    free(order);
    return hops;
}

void hops_free(struct hops *hops)
{
    if (!hops)
        return;
    free(hops->weights);
    free(hops->rows);
    free(hops);
}

void hops_list_outputs(const void *context, uint32_t at, unsigned words, uint64_t *sets)
{
    enum { BITS = 16 };
    const struct hops *hops = context;
    const struct graph *graph = hops->graph;
    const struct graph_switch *here = &graph->switches[at];
    const lengths *row = (lengths *)hops_from(hops, at);
    memset(sets, 0, hops->stride * words * sizeof *sets);
    for (unsigned first = 0; first < here->channel_count; first += BITS)
        for (size_t i = 0; i < hops->stride / VECTOR_LENGTH; i++) {
            lengths bits = {0};
            for (unsigned output = first; output < MIN(first + BITS, here->channel_count);
                 output++) {
                uint32_t channel = here->first_channel + output;
                lengths next = ((lengths *)hops_from(hops, graph->channels[channel].to))[i];
                bits |= (next + hops->weights[channel] == row[i]) & (int16_t)(1U << output % BITS);
            }
            for (unsigned lane = 0; lane < VECTOR_LENGTH; lane++)
                sets[(i * VECTOR_LENGTH + lane) * words + first / 64] |=
                    (uint64_t)(uint16_t)bits[lane] << first % 64;
        }
}
