/*
 * For each LID a switch takes an output port that is on a shortest route to the LID's switch and,
 * if it can, to the top of the LID's trunk as well. Where several are, or where a missing cable
 * leaves none, it deals the LIDs of that top out among them in turn. No switch needs another's
 * choices, so they are filled in parallel. An output port that is slower than its fellows passes
 * some turns on.
 */
#include "routing/auto/tree.h"

#include <string.h>
#include <sys/param.h>

#include "core/base/bitset.h"
#include "core/base/parallel.h"
#include "core/base/random.h"
#include "routing/auto/trunks.h"

enum { MOST_WORDS = howmany(MAX_PORTS, 64) };

struct filling {
    const struct engine_job *job;
    const struct levels *levels;
    const struct distances *distances;
    const struct trunks *trunks;
};

/* The first output port of a set that is not empty, going round from `start`. */
static inline unsigned next_output(const uint64_t *set, unsigned words, unsigned start)
{
    unsigned word = start / 64 % words;
    uint64_t rest = set[word] & UINT64_MAX << start % 64;
    if (words == 1)
        return __builtin_ctzll(rest ? rest : *set);
    while (!rest) {
        word = (word + 1) % words;
        rest = set[word];
    }
    return word * 64 + __builtin_ctzll(rest);
}

/* The output ports of a switch that are slower than the fastest one in the same direction. */
struct slow_outputs {
    uint64_t set[MOST_WORDS];
    float shares[MAX_PORTS], credits[MAX_PORTS];
};

static void find_slow_outputs(const struct filling *filling, uint32_t at, struct slow_outputs *slow)
{
    const struct graph *graph = filling->job->graph;
    const struct channel *outputs = &graph->channels[graph->switches[at].first_channel];
    uint32_t fastest[2] = {0}, count = graph->switches[at].channel_count;
    for (unsigned output = 0; output < count; output++) {
        bool up = levels_lead_up(filling->levels, &outputs[output]);
        fastest[up] = MAX(fastest[up], outputs[output].mbps);
    }
    for (unsigned output = 0; output < count; output++) {
        uint32_t full = fastest[levels_lead_up(filling->levels, &outputs[output])];
        slow->shares[output] = (float)outputs[output].mbps / full;
        bitset_add_if(slow->set, output, outputs[output].mbps < full);
    }
}

/* A slow output port keeps its share of the LIDs that fall to it. The rest go to fast ones, if any.
 */
static unsigned spare_slow_output(struct slow_outputs *slow, unsigned output,
                                  const uint64_t *choices, unsigned words, unsigned *turn)
{
    uint64_t fast[MOST_WORDS], any = 0;
    for (unsigned word = 0; word < words; word++)
        any |= fast[word] = choices[word] & ~slow->set[word];
    if (!any)
        return output;
    slow->credits[output] += slow->shares[output];
    if (slow->credits[output] >= 1) {
        slow->credits[output]--;
        return output;
    }
    output = next_output(fast, words, *turn);
    *turn = output + 1;
    return output;
}

/*
 * Like switches take the links up in turn, so that together they load them evenly. Those whose link
 * is no choice take the others in turn. Returns `otherwise` if no link up is a choice.
 */
static unsigned spread_output(const struct filling *filling, uint32_t at, const uint64_t *choices,
                              unsigned lid, unsigned otherwise)
{
    const struct trunks *trunks = filling->trunks;
    const uint8_t *ups = &trunks->up_outputs[filling->job->graph->switches[at].first_channel];
    unsigned count = trunks->up_counts[at], turn = trunks->places[at] + (uint16_t)hash64(lid);
    if (!count)
        return otherwise;
    unsigned output = ups[turn % count];
    if (choices[output / 64] >> output % 64 & 1)
        return output;
    uint8_t others[MAX_PORTS];
    unsigned other_count = 0;
    for (unsigned i = 0; i < count; i++) {
        others[other_count] = ups[i];
        other_count += choices[ups[i] / 64] >> ups[i] % 64 & 1;
    }
    return other_count ? others[turn / count % other_count] : otherwise;
}

/* Always inlined, so that the usual case of one word is compiled without its loops. */
static inline __attribute__((always_inline)) void fill_table(const struct filling *filling,
                                                             uint32_t at, unsigned words)
{
    const struct graph *graph = filling->job->graph;
    const struct graph_switch *here = &graph->switches[at];
    uint8_t *lft = routes_at(filling->job->routes, graph, at)->lft, ports[MAX_PORTS];
    uint64_t *sets = xreallocarray(NULL, filling->distances->stride * words, sizeof *sets);
    uint8_t *turns = xmalloc(graph->switch_count); /* by top: where its next LID starts looking */
    struct slow_outputs slow = {0};
    unsigned fast_turn = 0;
    find_slow_outputs(filling, at, &slow);
    distances_list_outputs(filling->distances, at, words, sets);
    sets[at * words] = 1;
    for (unsigned output = 0; output < here->channel_count; output++)
        ports[output] = graph->channels[here->first_channel + output].port;
    for (uint32_t top = 0, output = at % here->channel_count; top < graph->switch_count; top++) {
        turns[top] = output;
        output = output + 1 == here->channel_count ? 0 : output + 1;
    }

    bool may_be_slow = words > 1 || slow.set[0];
    const struct trunk *next = filling->trunks->lids.items;
    for (const struct trunk *end = next + filling->trunks->lids.count; next < end; next++) {
        struct trunk trunk = *next; /* or each byte that is stored would have it read again */
        const uint64_t *to_home = &sets[trunk.home * words], *to_top = &sets[trunk.top * words];
        uint64_t to_both[MOST_WORDS], any = 0;
        for (unsigned word = 0; word < words; word++)
            any |= to_both[word] = to_home[word] & to_top[word];
        for (unsigned word = 0; word < words; word++)
            to_both[word] = any ? to_both[word] : to_home[word];
        unsigned output = next_output(to_both, words, turns[trunk.top]);
        if (trunk.home != at)
            turns[trunk.top] = output + 1;
        if (__builtin_expect(trunk.is_spread, false))
            output = spread_output(filling, at, to_both, trunk.lid, output);
        if (__builtin_expect(may_be_slow, false) && slow.set[output / 64] >> output % 64 & 1)
            output = spare_slow_output(&slow, output, to_home, words, &fast_turn);
        lft[trunk.lid] = ports[output];
    }
    free(sets);
    free(turns);
}

static void fill_switch(void *context, unsigned worker, uint32_t at)
{
    (void)worker;
    const struct filling *filling = context;
    const struct graph *graph = filling->job->graph;
    unsigned words = howmany(graph->switches[at].channel_count, 64);
    if (engine_is_cancelled(filling->job))
        return;
    if (words == 1)
        fill_table(filling, at, 1);
    else
        fill_table(filling, at, words);
    FOR_EACH_DELIVERY(index, graph, at) {
        const struct endport *endport = &graph->endports[index];
        memset(&routes_at(filling->job->routes, graph, at)->lft[endport->lid], endport->home_port,
               endport->lid_count);
    }
}

bool tree_route(const struct engine_job *job, const struct levels *levels)
{
    const struct graph *graph = job->graph;
    struct distances *distances = distances_new(graph, levels->order);
    if (!distances)
        return false;
    struct trunks *trunks = trunks_plan(levels, distances);
    struct filling filling = {job, levels, distances, trunks};
    parallel_for(graph_workers(graph, job->threads), graph->switch_count, fill_switch, &filling);
    VECTOR_FOR_EACH(link, &trunks->links) {
        const struct channel *channel = &graph->channels[link->channel];
        routes_at(job->routes, graph, channel->from)->lft[link->lid] = channel->port;
    }
    job->routes->host_order = shared_new(graph->host_count * sizeof(uint16_t), NULL);
    for (uint32_t i = 0; i < graph->host_count; i++)
        job->routes->host_order[i] = trunks->lids.items[i].lid;
    trunks_free(trunks);
    distances_free(distances);
    return true;
}
