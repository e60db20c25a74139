/*
 * All targets are solved at once, a vector of them at a time, in two scans of the switches. The
 * backward scan finds the routes that only go down. The forward scan lets them go up first.
 *
 * A switch has one output port for a LID, so if a route comes down into it, it must go on down. Its
 * earlier neighbours mark that in the top bit of its distance before the forward scan gets to it.
 */
#include "routing/auto/distances.h"

#include <string.h>
#include <sys/param.h>

#include "core/base/alloc.h"

enum { MUST_GO_DOWN = 0x80, HOPS_MASK = 0x7f, FAR = 0x7e };

typedef uint8_t bytes __attribute__((vector_size(16)));

static bytes least(bytes a, bytes b)
{
    bytes a_is_less = (bytes)(a < b);
    return (a & a_is_less) | (b & ~a_is_less);
}

static bytes *row_of(const struct distances *distances, uint32_t at)
{
    return (bytes *)&distances->rows[at * distances->stride];
}

static bool leads_down(const struct distances *distances, uint32_t index)
{
    const struct channel *channel = &distances->graph->channels[index];
    return distances->positions[channel->to] > distances->positions[channel->from];
}

/* Fills `hops` with the length of the shortest routes that start down, or up; at most FAR. */
static void measure(const struct distances *distances, uint32_t at, bool down, bytes *hops)
{
    const struct graph *graph = distances->graph;
    size_t count = distances->stride / sizeof *hops;
    memset(hops, FAR, distances->stride);
    FOR_EACH_OUTPUT(index, graph, at) {
        if (leads_down(distances, index) != down)
            continue;
        const bytes *next = row_of(distances, graph->channels[index].to);
        for (size_t i = 0; i < count; i++)
            hops[i] = least(hops[i], (next[i] & HOPS_MASK) + 1);
    }
}

/*
 * Where going up is as short, a switch with no hosts that nothing comes down into does not bind
 * the switches below it: that would narrow the choice of their hosts for nobody's gain.
 * False if a route is too long.
 */
static bool settle(struct distances *distances, uint32_t at, bytes *up, bytes *binding)
{
    const struct graph *graph = distances->graph;
    size_t count = distances->stride / sizeof *up;
    bytes *row = row_of(distances, at);
    measure(distances, at, false, up);
    for (size_t i = 0; i < count; i++) {
        bytes down = row[i] & HOPS_MASK;
        bytes goes_down = (bytes)(row[i] >= MUST_GO_DOWN) | (bytes)(down < up[i]);
        bytes tie = graph->switches[at].host_count ? (bytes)(down == up[i]) : (bytes){0};
        row[i] = ((down | MUST_GO_DOWN) & goes_down) | (up[i] & ~goes_down);
        binding[i] = down & (goes_down | tie);
    }
    FOR_EACH_OUTPUT(index, graph, at) {
        if (!leads_down(distances, index))
            continue;
        bytes *next = row_of(distances, graph->channels[index].to);
        for (size_t i = 0; i < count; i++)
            next[i] |= (bytes)((next[i] & HOPS_MASK) + 1 == binding[i]) & MUST_GO_DOWN;
    }
    const uint8_t *hops = (const uint8_t *)row;
    return !memchr(hops, FAR, graph->switch_count) &&
           !memchr(hops, FAR | MUST_GO_DOWN, graph->switch_count);
}

struct distances *distances_new(const struct graph *graph, const uint32_t *order)
{
    uint32_t count = graph->switch_count;
    size_t stride = roundup(count, sizeof(bytes));
    struct distances *distances = NEW(struct distances);
    *distances =
        (struct distances){graph, NEW_ARRAY(uint32_t, count), stride, xmalloc(count * stride)};
    for (uint32_t position = 0; position < count; position++)
        distances->positions[order[position]] = position;
    for (uint32_t position = count; position-- > 0;) {
        uint32_t at = order[position];
        measure(distances, at, true, row_of(distances, at));
        distances->rows[at * stride + at] = 0;
    }
    bytes *up = xmalloc(stride), *binding = xmalloc(stride);
    bool fits = true;
    for (uint32_t position = 0; position < count && fits; position++)
        fits = settle(distances, order[position], up, binding);
    free(up);
    free(binding);
    if (fits)
        return distances;
    distances_free(distances);
    return NULL;
}

void distances_free(struct distances *distances)
{
    if (!distances)
        return;
    free(distances->positions);
    free(distances->rows);
    free(distances);
}

/* Down needs a next switch that goes on down; up needs a switch that is free to go up. */
static bytes allowed(bytes here, bytes next, bool down)
{
    return down ? (bytes)(next + 1 == (here | MUST_GO_DOWN))
                : (bytes)((next & HOPS_MASK) + 1 == here);
}

bool distances_allow(const struct distances *distances, uint32_t channel, uint32_t target)
{
    const struct channel *ends = &distances->graph->channels[channel];
    size_t i = target / sizeof(bytes);
    return allowed(row_of(distances, ends->from)[i], row_of(distances, ends->to)[i],
                   leads_down(distances, channel))[target % sizeof(bytes)];
}

void distances_list_outputs(const struct distances *distances, uint32_t at, unsigned words,
                            uint64_t *sets)
{
    const struct graph *graph = distances->graph;
    const struct graph_switch *here = &graph->switches[at];
    size_t count = distances->stride / sizeof(bytes);
    const bytes *row = row_of(distances, at);
    bytes *octets = xmalloc(distances->stride);
    memset(sets, 0, distances->stride * words * sizeof *sets);
    for (unsigned first = 0; first < here->channel_count; first += 8) {
        memset(octets, 0, distances->stride);
        for (unsigned output = first; output < MIN(first + 8, here->channel_count); output++) {
            const bytes *next = row_of(distances, graph->channels[here->first_channel + output].to);
            bool down = leads_down(distances, here->first_channel + output);
            uint8_t bit = 1U << output % 8;
            for (size_t i = 0; i < count; i++)
                octets[i] |= allowed(row[i], next[i], down) & bit;
        }
        for (size_t target = 0; target < distances->stride; target++)
            sets[target * words + first / 64] |= (uint64_t)((uint8_t *)octets)[target]
                                                 << first % 64;
    }
    free(octets);
}
