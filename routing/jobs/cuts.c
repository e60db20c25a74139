#include "routing/jobs/cuts.h"

#include <math.h>
#include <sys/param.h>

#include "core/base/disjoint.h"

static const float ROUNDING = 0.01F;

enum { OUTWARD, INWARD, DIRECTIONS, MOST_BRANCH_HEIGHT = 3 };

struct border {
    float links, mbps, load_mbps;
    uint32_t cut;       /* or NO_INDEX if it is wide enough */
    uint32_t last_load; /* its place in the list, plus 1 */
};

static void add_load(struct cuts *cuts, struct border *border, const struct steered_flow *flow)
{
    if (border->cut == NO_INDEX)
        return;
    if (!border->last_load || cuts->loads.items[border->last_load - 1].ring != flow->ring) {
        VECTOR_PUSH(&cuts->loads, (struct cut_load){flow->ring, border->cut, 0});
        border->last_load = cuts->loads.count;
    }
    cuts->loads.items[border->last_load - 1].load += flow->mbps * border->links / border->mbps;
}

/* `leaders` gives the branch of each switch. */
static void add_narrow_borders(struct cuts *cuts, const struct traffic *traffic, uint32_t *leaders)
{
    const struct graph *graph = traffic->graph;
    struct border(*borders)[DIRECTIONS] = xcalloc(graph->switch_count, sizeof *borders);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        leaders[at] = disjoint_leader(leaders, at);
    for (const struct channel *link = graph->channels;
         link < graph->channels + graph->channel_count; link++)
        for (unsigned way = 0; leaders[link->from] != leaders[link->to] && way < DIRECTIONS;
             way++) {
            borders[leaders[link->from]][way].links++;
            borders[leaders[link->from]][way].mbps += (float)link->mbps;
        }
    VECTOR_FOR_EACH(flow, &traffic->flows)
        if (leaders[flow->source] != leaders[flow->home]) {
            borders[leaders[flow->source]][OUTWARD].load_mbps += flow->mbps;
            borders[leaders[flow->home]][INWARD].load_mbps += flow->mbps;
        }
    for (uint32_t at = 0; at < graph->switch_count; at++)
        for (struct border *border = borders[at]; border < borders[at] + DIRECTIONS; border++) {
            border->cut = border->mbps > 0 && exceeds(border->load_mbps, border->mbps)
                              ? cuts->list.count
                              : NO_INDEX;
            if (border->cut != NO_INDEX)
                VECTOR_PUSH(&cuts->list, (struct cut){.links = border->links});
        }
    VECTOR_FOR_EACH(flow, &traffic->flows)
        if (leaders[flow->source] != leaders[flow->home]) {
            add_load(cuts, &borders[leaders[flow->source]][OUTWARD], flow);
            add_load(cuts, &borders[leaders[flow->home]][INWARD], flow);
        }
    free(borders);
}

static int compare_loads(const void *left, const void *right)
{
    const struct cut_load *a = left, *b = right;
    return a->ring != b->ring ? COMPARE(a->ring, b->ring) : COMPARE(a->cut, b->cut);
}

struct cuts cuts_find(const struct traffic *traffic)
{
    const struct graph *graph = traffic->graph;
    struct cuts cuts = {0};
    uint32_t *leaders = NEW_ARRAY(uint32_t, graph->switch_count);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        leaders[at] = at;
    for (uint32_t height = 0, joined = 1; joined && height <= MOST_BRANCH_HEIGHT; height++) {
        add_narrow_borders(&cuts, traffic, leaders);
        joined = 0;
        for (const struct channel *link = graph->channels;
             link < graph->channels + graph->channel_count; link++)
            if (traffic->heights[link->from] == height + 1 &&
                traffic->heights[link->to] <= height + 1) {
                leaders[disjoint_leader(leaders, link->from)] = disjoint_leader(leaders, link->to);
                joined++;
            }
    }
    free(leaders);
    VECTOR_SORT(&cuts.loads, compare_loads);
    return cuts;
}

void cuts_destroy(struct cuts *cuts)
{
    VECTOR_FREE(&cuts->list);
    VECTOR_FREE(&cuts->loads);
}

/*
 * The fastest flows are packed first, and slower ones fill what they leave. The fluid figure gives
 * a search a slope where the packed one has steps.
 */
float cut_shortage(const struct cut *cut)
{
    float packed = 0, fluid = 0, room = 0;
    for (unsigned limit = 1; limit <= MOST_CUT_LIMIT; limit++) {
        if (cut->loads[limit] < ROUNDING)
            continue;
        float load = cut->loads[limit] - room;
        float links = load > 0 ? ceilf(load / (float)limit - ROUNDING) : 0;
        room = links * (float)limit - load;
        packed += links;
        fluid += cut->loads[limit] / (float)limit;
    }
    return packed > cut->links ? (packed - cut->links + MAX(fluid - cut->links, 0)) / 2 : 0;
}
