#include "routing/engines/ranks.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "routing/engines/hops.h"
#include "routing/engines/settings.h"
#include "routing/ranking.h"

/* Takes over the marks, by switch. NULL if there are none. */
static uint32_t *hops_from_marked(const struct graph *graph, bool *is_marked)
{
    uint32_t *order = NEW_ARRAY(uint32_t, graph->switch_count), count = 0;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        if (is_marked[at])
            order[count++] = at;
    uint32_t *hops = count ? NEW_ARRAY(uint32_t, graph->switch_count) : NULL;
    if (count)
        graph_search(graph, order, count, hops);
    free(order);
    free(is_marked);
    return hops;
}

uint32_t *hops_from_hosts(const struct graph *graph)
{
    bool *has_hosts = NEW_ARRAY(bool, graph->switch_count);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        has_hosts[at] = graph->switches[at].host_count || !graph->host_count;
    return hops_from_marked(graph, has_hosts);
}

uint32_t *ranks_from_root_file(const struct engine_job *job, struct error *error)
{
    const struct graph *graph = job->graph;
    uint32_t *listed = listed_endports(job, FILE_ROOTS);
    bool *is_root = NEW_ARRAY(bool, graph->switch_count);
    for (uint32_t index = 0; index < graph->endport_count; index++)
        is_root[graph->endports[index].home] |= listed[index] != 0;
    free(listed);
    uint32_t *ranks = hops_from_marked(graph, is_root);
    if (!ranks)
        error_set(error, EINVAL, "%s names no node of this fabric",
                  job_files(job)->lists[FILE_ROOTS].path);
    return ranks;
}

/* The distance at which a switch has nine tenths of the hosts, or NO_INDEX. */
static uint32_t common_distance(const struct hops *hops, uint32_t at, uint32_t *histogram)
{
    const struct graph *graph = hops->graph;
    memset(histogram, 0, graph->switch_count * sizeof *histogram);
    for (uint32_t other = 0; other < graph->switch_count; other++) {
        uint32_t distance = hops_from(hops, at)[other];
        histogram[distance] += graph->switches[other].host_count;
        if (histogram[distance] * 10 >= graph->host_count * 9)
            return distance;
    }
    return NO_INDEX;
}

/* The leaves of a large tree have most hosts at one distance too, but at a greater one. */
uint32_t *ranks_from_found_roots(const struct graph *graph, struct error *error)
{
    struct hops *hops = hops_new(graph, NULL);
    uint32_t *histogram = NEW_ARRAY(uint32_t, graph->switch_count);
    uint32_t *distances = NEW_ARRAY(uint32_t, graph->switch_count), least = NO_INDEX;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        distances[at] = common_distance(hops, at, histogram);
        least = MIN(least, distances[at]);
    }
    bool *is_root = NEW_ARRAY(bool, graph->switch_count);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        is_root[at] = least != NO_INDEX && distances[at] == least;
    free(distances);
    free(histogram);
    hops_free(hops);
    if (least == NO_INDEX)
        error_set(error, EINVAL, "no switch stands out as a root; name some with root_guid_file");
    return hops_from_marked(graph, is_root);
}

static bool outranks(const uint32_t *ranks, const uint64_t *ids, uint32_t at, uint32_t other)
{
    if (ranks[at] != ranks[other])
        return ranks[at] < ranks[other];
    return ids && ids[at] != ids[other] ? ids[at] < ids[other] : at < other;
}

/* The next is always the best of those next to the ones before it, which wait at the end. */
uint32_t *order_by_rank(const struct graph *graph, const uint32_t *ranks, const uint64_t *ids)
{
    uint32_t *order = NEW_ARRAY(uint32_t, graph->switch_count), count = 1;
    bool *is_seen = NEW_ARRAY(bool, graph->switch_count);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        if (outranks(ranks, ids, at, order[0]))
            order[0] = at;
    is_seen[order[0]] = true;
    for (uint32_t next = 0; next < count; next++) {
        uint32_t best = next;
        for (uint32_t i = next; i < count; i++)
            if (outranks(ranks, ids, order[i], order[best]))
                best = i;
        uint32_t chosen = order[best];
        order[best] = order[next];
        order[next] = chosen;
        FOR_EACH_OUTPUT(channel, graph, chosen) {
            uint32_t to = graph->channels[channel].to;
            if (!is_seen[to])
                order[count++] = to;
            is_seen[to] = true;
        }
    }
    free(is_seen);
    return order;
}

void record_ranks(const struct engine_job *job, const uint32_t *ranks, const uint32_t *order)
{
    const struct graph *graph = job->graph;
    uint64_t *roots = shared_new(graph->switch_count * sizeof *roots, NULL);
    size_t count = 0;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        if (!ranks[at])
            roots[count++] = graph->switches[at].node->guid;
    job->routes->roots = shared_edit(roots, count * sizeof *roots, 0);
    struct ranking *ranking = ranking_up_down(graph, order);
    ranking_reserve_tree(ranking, graph, job->routes);
    ranking_free(ranking);
}
