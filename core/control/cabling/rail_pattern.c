/*
 * In a rail-optimised fabric each leaf serves one rail, such as every mlx5_0 of some hosts, and the
 * hosts that share one leaf share the others too. An adapter may be on a leaf of another rail, or
 * on a leaf of its own rail that serves other hosts.
 */
#include <string.h>
#include <sys/param.h>

#include "core/base/random.h"
#include "core/base/text.h"
#include "core/control/cabling/patterns.h"
#include "core/control/host_index.h"

/* A host with more adapters than any has would only cost time. */
enum { FEWEST_FOR_A_PATTERN = 3, MOST_ADAPTERS = 32 };

struct adapter {
    const struct host_adapter *named;
    uint32_t leaf;
    uint64_t rail;
};

struct host {
    struct adapter adapters[MOST_ADAPTERS];
    unsigned count;
};

struct leaf {
    uint64_t rail; /* 0 if it serves no one rail */
    const struct host_adapter *example;
    unsigned lead, on_rail, adapters;
    unsigned host_size; /* the most adapters that a host on its rail has */
};

struct survey {
    const struct graph *graph;
    struct host_index index;
    struct adapter *adapters; /* as in the index */
    struct leaf *leaves;      /* by switch */
    struct guid_table *rails; /* those that have a leaf */
    /* By two leaves: the hosts that they share. By a leaf and a rail: the most << 32 | that leaf.
     */
    struct guid_table *shared, *partners;
};

static uint64_t pair_key(uint32_t leaf, uint64_t other)
{
    return (hash64(other) + leaf * UINT64_C(2)) | 1;
}

static void gather(const struct survey *survey, const struct host_adapters *named,
                   struct host *host)
{
    const struct adapter *all = survey->adapters + (named->items - survey->index.adapters.items);
    host->count = 0;
    for (size_t i = 0; named->count > 1 && named->count <= MOST_ADAPTERS && i < named->count; i++)
        if (all[i].leaf != NO_INDEX)
            host->adapters[host->count++] = all[i];
}

static void for_each_adapter(struct survey *survey,
                             void (*visit)(struct survey *survey, const struct host *host,
                                           const struct adapter *adapter))
{
    struct host host;
    VECTOR_FOR_EACH(named, &survey->index.hosts) {
        gather(survey, named, &host);
        for (unsigned i = 0; i < host.count; i++)
            visit(survey, &host, &host.adapters[i]);
    }
}

static bool is_on_its_rail(const struct survey *survey, const struct adapter *adapter)
{
    return survey->leaves[adapter->leaf].rail == adapter->rail;
}

/* The vote of Boyer and Moore: a rail that most adapters are on is the one that is left. */
static void vote(struct survey *survey, const struct host *host, const struct adapter *adapter)
{
    (void)host;
    struct leaf *leaf = &survey->leaves[adapter->leaf];
    if (!leaf->lead) {
        leaf->rail = adapter->rail;
        leaf->example = adapter->named;
    }
    leaf->lead += leaf->rail == adapter->rail ? 1 : -1;
    leaf->adapters++;
}

static void count_votes(struct survey *survey, const struct host *host,
                        const struct adapter *adapter)
{
    struct leaf *leaf = &survey->leaves[adapter->leaf];
    if (!is_on_its_rail(survey, adapter))
        return;
    leaf->on_rail++;
    leaf->host_size = MAX(leaf->host_size, host->count);
}

static void find_rails(struct survey *survey)
{
    for_each_adapter(survey, vote);
    for_each_adapter(survey, count_votes);
    for (uint32_t at = 0; at < survey->graph->switch_count; at++) {
        struct leaf *leaf = &survey->leaves[at];
        if (leaf->on_rail >= FEWEST_FOR_A_PATTERN && leaf->on_rail * 4 >= leaf->adapters * 3)
            guid_table_put(&survey->rails, leaf->rail, 1);
        else
            leaf->rail = 0;
    }
}

static void count_shared(struct survey *survey, const struct host *host,
                         const struct adapter *adapter)
{
    for (const struct adapter *other = host->adapters; other < host->adapters + host->count;
         other++) {
        if (other == adapter || !is_on_its_rail(survey, adapter) || !is_on_its_rail(survey, other))
            continue;
        uint64_t count = 0, best = 0;
        uint64_t key = pair_key(other->leaf, adapter->leaf);
        uint64_t rail_key = pair_key(other->leaf, adapter->rail);
        guid_table_find(survey->shared, key, &count);
        guid_table_put(&survey->shared, key, ++count);
        guid_table_find(survey->partners, rail_key, &best);
        if (count > best >> 32)
            guid_table_put(&survey->partners, rail_key, count << 32 | adapter->leaf);
    }
}

/* The leaf on which most of the host's neighbours have this rail; NO_INDEX if it is not another. */
static uint32_t find_better_leaf(const struct survey *survey, const struct host *host,
                                 const struct adapter *adapter)
{
    uint32_t better = NO_INDEX;
    int balance = 0;
    for (const struct adapter *other = host->adapters; other < host->adapters + host->count;
         other++) {
        uint64_t count = 1, best = 0;
        if (other == adapter || !is_on_its_rail(survey, other))
            continue;
        if (is_on_its_rail(survey, adapter))
            guid_table_find(survey->shared, pair_key(other->leaf, adapter->leaf), &count);
        guid_table_find(survey->partners, pair_key(other->leaf, adapter->rail), &best);
        bool is_stray = count * FEWEST_FOR_A_PATTERN <= best >> 32;
        better = is_stray ? (uint32_t)best : better;
        balance += is_stray ? 1 : -1;
    }
    return balance > 0 ? better : NO_INDEX;
}

/* Service nodes have few adapters, and other kinds of host may name theirs differently. */
static bool is_like_the_others(const struct host *host, const struct leaf *leaf)
{
    for (unsigned i = 0; i < host->count && host->count * 2 > leaf->host_size; i++)
        if (host->adapters[i].rail == leaf->rail)
            return true;
    return false;
}

static struct name rail_name(const struct host_adapter *adapter, const struct map *map)
{
    struct name name;
    bool has_one_port = map_node(map, adapter->port.node)->port_count == 1;
    snprintf(name.text, sizeof name.text, has_one_port ? "%s" : "%s port %u",
             *adapter->rail.text ? adapter->rail.text : "adapter", (unsigned)adapter->port.port);
    return name;
}

static bool judge(const struct survey *survey, const struct host *host,
                  const struct adapter *adapter, problem_list *problems)
{
    const struct graph *graph = survey->graph;
    const struct leaf *leaf = &survey->leaves[adapter->leaf];
    struct port_ref port = map_port(graph->map, adapter->named->port)->peer;
    bool is_off_rail = !is_on_its_rail(survey, adapter);
    if (!leaf->rail || (is_off_rail && !(guid_table_find(survey->rails, adapter->rail, NULL) &&
                                         is_like_the_others(host, leaf))))
        return false;
    uint32_t better = find_better_leaf(survey, host, adapter);
    if (!is_off_rail && better == NO_INDEX)
        return false;
    char advice[2 * sizeof(struct name)] = "";
    if (better != NO_INDEX)
        snprintf(advice, sizeof advice, "; the hosts beside it have theirs on %s",
                 node_name(graph->switches[better].node).text);
    struct name own = rail_name(adapter->named, graph->map);
    if (is_off_rail)
        problem_add(problems, PROBLEM_MISCABLED, port,
                    "%s has its %s on a leaf where %u other hosts have their %s%s",
                    adapter->named->host.text, own.text, leaf->on_rail,
                    rail_name(leaf->example, graph->map).text, advice);
    else
        problem_add(problems, PROBLEM_MISCABLED, port,
                    "%s has its %s on a leaf that serves other hosts%s", adapter->named->host.text,
                    own.text, advice);
    return true;
}

static void judge_hosts(const struct survey *survey, problem_list *problems)
{
    size_t first = problems->count, odd_hosts = 0;
    struct host host;
    VECTOR_FOR_EACH(named, &survey->index.hosts) {
        gather(survey, named, &host);
        bool is_odd = false;
        /* Of two adapters on their own rails, nothing tells which is on the wrong leaf. */
        for (unsigned i = 0; i < host.count; i++)
            if (!is_odd || host.count > 2 || !is_on_its_rail(survey, &host.adapters[i]))
                is_odd |= judge(survey, &host, &host.adapters[i], problems);
        odd_hosts += is_odd;
    }
    if (!oddities_are_rare(odd_hosts, survey->index.hosts.count))
        problems->count = first;
}

/* Saves sorting the hosts by name where all have one adapter of the same name. */
static bool may_have_rails(const struct graph *graph)
{
    const char *first = NULL;
    for (uint32_t i = 0; i < graph->endport_count; i++) {
        struct port_ref ref = graph->endports[i].ref;
        if (graph->endports[i].kind != ENDPORT_HOST)
            continue;
        const char *rail = strchrnul(map_node(graph->map, ref.node)->description, ' ');
        first = first ? first : rail;
        if (ref.port > 1 || strcmp(rail, first) != 0)
            return true;
    }
    return false;
}

void find_cables_off_rail(const struct graph *graph, problem_list *problems)
{
    if (!may_have_rails(graph))
        return;
    struct survey survey = {graph, host_index_new(graph->map),
                            .leaves = NEW_ARRAY(struct leaf, graph->switch_count)};
    survey.adapters = NEW_ARRAY(struct adapter, survey.index.adapters.count);
    VECTOR_FOR_EACH(named, &survey.index.adapters)
        survey.adapters[named - survey.index.adapters.items] = (struct adapter){
            named, graph_switch_with_id(graph, map_port(graph->map, named->port)->peer.node),
            pair_key(named->port.port, text_hash(named->rail.text))};
    find_rails(&survey);
    for_each_adapter(&survey, count_shared);
    judge_hosts(&survey, problems);
    shared_unref(survey.rails);
    shared_unref(survey.shared);
    shared_unref(survey.partners);
    free(survey.leaves);
    free(survey.adapters);
    host_index_destroy(&survey.index);
}
