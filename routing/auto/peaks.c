/*
 * Each round sets a goal a little under the worst load, and changes single entries upstream of the
 * channels above it, to routes that are no longer and stay under it. It ends with the first
 * channel that cannot be brought down, or after a fixed amount of work.
 */
#include "routing/auto/peaks.h"

#include <math.h>
#include <sys/param.h>

#include "core/base/alloc.h"
#include "routing/quality.h"

#define GOAL_STEP 0.98

enum { STEP_LIMIT = 1 << 21 };

/* A switch whose route to the LID crosses the busy channel. */
struct feeder {
    uint32_t at, next; /* the latter is a feeder too */
    uint32_t hops;     /* to the LID's switch */
    uint32_t sources;
    uint32_t least_rank; /* that its output port must have, for the routes that come in */
};

struct shaver {
    const struct graph *graph;
    const uint32_t *ranks;
    uint8_t **lfts;
    uint64_t *loads;
    struct feeder *feeders;
    double goal; /* in routes for each Mb/s */
    uint32_t busy;
    unsigned lid;
    uint64_t steps;
};

static double pressure(const struct shaver *shaver, uint32_t channel, uint32_t extra)
{
    return (double)(shaver->loads[channel] + extra) / shaver->graph->channels[channel].mbps;
}

static uint32_t output_of(const struct shaver *shaver, uint32_t at)
{
    const struct graph *graph = shaver->graph;
    return graph->port_channels[graph->switches[at].first_port + shaver->lfts[at][shaver->lid]];
}

static uint32_t after(const struct shaver *shaver, uint32_t channel)
{
    return output_of(shaver, shaver->graph->channels[channel].to);
}

/* Adds to the load of a route from its first channel on, and returns its length. */
static uint32_t add_load(struct shaver *shaver, uint32_t first, int64_t routes)
{
    uint32_t hops = 0;
    for (uint32_t channel = first; channel != NO_INDEX; channel = after(shaver, channel), hops++)
        shaver->loads[channel] += routes;
    return hops;
}

/* The greatest pressure on the route that starts with `first`, if it took the feeder's sources. */
static double judge_route(struct shaver *shaver, const struct feeder *feeder, uint32_t first)
{
    uint32_t second = after(shaver, first), hops = 0;
    if (shaver->ranks[first] < feeder->least_rank ||
        (second != NO_INDEX && shaver->ranks[second] <= shaver->ranks[first]))
        return INFINITY;
    double worst = 0;
    for (uint32_t channel = first; channel != NO_INDEX; channel = after(shaver, channel)) {
        shaver->steps++;
        if (channel == shaver->busy || ++hops > feeder->hops)
            return INFINITY;
        worst = MAX(worst, pressure(shaver, channel, feeder->sources));
    }
    return worst;
}

static bool divert(struct shaver *shaver, const struct feeder *feeder)
{
    const struct graph *graph = shaver->graph;
    uint32_t old = output_of(shaver, feeder->at), best = old;
    double least = shaver->goal;
    add_load(shaver, old, -(int64_t)feeder->sources);
    FOR_EACH_OUTPUT(channel, graph, feeder->at) {
        double worst = judge_route(shaver, feeder, channel);
        if (worst < least) {
            least = worst;
            best = channel;
        }
    }
    add_load(shaver, best, feeder->sources);
    shaver->lfts[feeder->at][shaver->lid] = graph->channels[best].port;
    return best != old;
}

/* Lists the feeders, nearest first, and returns how many there are. */
static uint32_t find_feeders(struct shaver *shaver)
{
    const struct graph *graph = shaver->graph;
    struct feeder *feeders = shaver->feeders;
    uint32_t count = 1;
    feeders[0] = (struct feeder){.at = graph->channels[shaver->busy].from,
                                 .hops = add_load(shaver, shaver->busy, 0)};
    for (uint32_t i = 0; i < count; i++) {
        feeders[i].sources = graph->switches[feeders[i].at].host_count;
        shaver->steps += graph->switches[feeders[i].at].channel_count;
        FOR_EACH_OUTPUT(index, graph, feeders[i].at) {
            const struct channel *back = &graph->channels[index];
            if (shaver->lfts[back->to][shaver->lid] != back->to_port)
                continue;
            feeders[i].least_rank = MAX(feeders[i].least_rank, shaver->ranks[back->reverse] + 1);
            feeders[count++] =
                (struct feeder){.at = back->to, .next = i, .hops = feeders[i].hops + 1};
        }
    }
    return count;
}

static bool is_over_goal(const struct shaver *shaver)
{
    return pressure(shaver, shaver->busy, 0) > shaver->goal;
}

static void divert_feeders(struct shaver *shaver)
{
    for (uint32_t i = find_feeders(shaver); i-- > 0 && is_over_goal(shaver);) {
        const struct feeder *feeder = &shaver->feeders[i];
        if (feeder->sources && !divert(shaver, feeder) && i)
            shaver->feeders[feeder->next].sources += feeder->sources;
    }
}

static void relieve(struct shaver *shaver)
{
    const struct graph *graph = shaver->graph;
    const struct channel *busy = &graph->channels[shaver->busy];
    for (uint32_t index = 0;
         index < graph->endport_count && is_over_goal(shaver) && shaver->steps < STEP_LIMIT;
         index++) {
        shaver->steps++;
        shaver->lid = graph->endports[index].lid;
        if (graph->endports[index].kind == ENDPORT_HOST &&
            shaver->lfts[busy->from][shaver->lid] == busy->port)
            divert_feeders(shaver);
    }
}

static double find_peak(const struct shaver *shaver)
{
    double peak = 0;
    for (uint32_t channel = 0; channel < shaver->graph->channel_count; channel++)
        peak = MAX(peak, pressure(shaver, channel, 0));
    return peak;
}

void peaks_lower(const struct engine_job *job, const struct ranking *ranking)
{
    const struct graph *graph = job->graph;
    struct shaver shaver = {
        .graph = graph,
        .ranks = ranking->ranks,
        .lfts = NEW_ARRAY(uint8_t *, graph->switch_count),
        .loads = quality_loads(graph, job->routes, job->threads),
        .feeders = NEW_ARRAY(struct feeder, graph->switch_count),
    };
    for (uint32_t at = 0; at < graph->switch_count; at++)
        shaver.lfts[at] = routes_edit_lft(job->routes, graph, at);
    double peak = find_peak(&shaver), before = INFINITY;
    while (peak < before && !engine_is_cancelled(job)) {
        shaver.goal = peak * GOAL_STEP;
        for (shaver.busy = 0; shaver.busy < graph->channel_count; shaver.busy++)
            relieve(&shaver);
        before = peak;
        peak = find_peak(&shaver);
    }
    free(shaver.lfts);
    free(shaver.loads);
    free(shaver.feeders);
}
