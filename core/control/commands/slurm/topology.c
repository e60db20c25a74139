/*
 * Slurm lets a switch have either hosts or switches below it, so one with both becomes two. Only
 * names made of safe characters are written; nothing from the fabric can start a line, a range or a
 * comment.
 */
#include "core/control/commands/slurm/topology.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "core/control/commands/slurm/hosts.h"
#include "core/control/commands/tiers.h"

struct named {
    struct name name;
    const struct node *node;
    uint32_t at;
};

typedef VECTOR(struct named) named_list;

struct tree {
    struct graph *graph;
    uint32_t *tiers;
    struct name *names;
    struct hosts hosts;
    bool *has_hosts, *is_listed, *has_parent;
    uint32_t *marks, mark; /* a switch is marked while the two are equal */
    FILE *out;
};

static int compare_names(const void *left, const void *right)
{
    const struct named *a = left, *b = right;
    int order = strverscmp(a->name.text, b->name.text);
    order = order ? order : strverscmp(a->node->description, b->node->description);
    return order ? order : COMPARE(a->at, b->at);
}

static bool same_name(const named_list *list, size_t a, size_t b)
{
    return b < list->count && strcmp(list->items[a].name.text, list->items[b].name.text) == 0;
}

/* Made-up names start with ib_, which no name from the fabric may. */
static void name_switches(struct tree *tree)
{
    named_list all = {0};
    for (uint32_t at = 0; at < tree->graph->switch_count; at++) {
        struct named entry = {.node = tree->graph->switches[at].node, .at = at};
        const char *text = entry.node->description;
        bool is_managed = strncmp(text, "MF0;", 4) == 0; /* as in MF0;leaf01:MQM8700/U1 */
        text += is_managed ? 4 : 0;
        snprintf(entry.name.text, sizeof entry.name.text, "%.*s",
                 (int)strcspn(text, is_managed ? ":" : ""), text);
        VECTOR_PUSH(&all, entry);
    }
    VECTOR_SORT(&all, compare_names);
    for (size_t i = 0; i < all.count; i++) {
        const char *text = all.items[i].name.text;
        struct name *name = &tree->names[all.items[i].at];
        *name = all.items[i].name;
        if (!*text || text[plain_name_length(text)] || strncmp(text, "ib_", 3) == 0 ||
            same_name(&all, i, i - 1) || same_name(&all, i, i + 1))
            snprintf(name->text, sizeof name->text, "ib_%016" PRIx64, all.items[i].node->guid);
    }
    VECTOR_FREE(&all);
}

/* Returns the fewest hosts that a line has. */
static size_t write_hosts(struct tree *tree, bool as_blocks)
{
    const struct host *hosts = tree->hosts.list.items;
    size_t count = tree->hosts.list.count, fewest = count;
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint32_t at = hosts[first].home;
        while (end < count && hosts[end].home == at)
            end++;
        fprintf(tree->out, "%sName=%s%s Nodes=", as_blocks ? "Block" : "Switch",
                tree->tiers[at] && !as_blocks ? "ib_hosts_" : "", tree->names[at].text);
        hosts_print_ranges(tree->out, hosts + first, end - first);
        putc('\n', tree->out);
        tree->has_hosts[at] = true;
        tree->is_listed[at] = !tree->tiers[at];
        fewest = MIN(fewest, end - first);
    }
    return fewest;
}

/* Marks and gives the switch at the far end, if it is lower and not yet marked. */
static uint32_t mark_child(struct tree *tree, uint32_t channel)
{
    uint32_t from = tree->graph->channels[channel].from, to = tree->graph->channels[channel].to;
    if (!tree->is_listed[to] || tree->tiers[to] >= tree->tiers[from] ||
        tree->marks[to] == tree->mark)
        return NO_INDEX;
    tree->marks[to] = tree->mark;
    return to;
}

static void write_member(struct tree *tree, uint32_t at, const char *prefix, uint32_t member)
{
    if (!tree->is_listed[at])
        fprintf(tree->out, "SwitchName=%s Switches=", tree->names[at].text);
    fprintf(tree->out, "%s%s%s", tree->is_listed[at] ? "," : "", prefix, tree->names[member].text);
    tree->is_listed[at] = true;
}

static void write_upper_switch(struct tree *tree, uint32_t at)
{
    tree->mark++;
    if (tree->has_hosts[at])
        write_member(tree, at, "ib_hosts_", at);
    FOR_EACH_OUTPUT(channel, tree->graph, at) {
        uint32_t child = mark_child(tree, channel);
        if (child != NO_INDEX) {
            write_member(tree, at, "", child);
            tree->has_parent[child] = true;
        }
    }
    if (tree->is_listed[at])
        putc('\n', tree->out);
}

static uint32_t count_below(struct tree *tree, uint32_t at)
{
    uint32_t count = tree->has_hosts[at];
    FOR_EACH_OUTPUT(channel, tree->graph, at) {
        uint32_t child = mark_child(tree, channel);
        count += child == NO_INDEX ? 0 : count_below(tree, child);
    }
    return count;
}

/* Slurm places a job only on hosts that have a switch above them all. */
static void write_root_if_needed(struct tree *tree)
{
    uint32_t count = tree->graph->switch_count, with_hosts = 0;
    for (uint32_t at = 0; at < count; at++)
        with_hosts += tree->has_hosts[at];
    for (uint32_t at = 0; at < count; at++) {
        tree->mark++;
        if (!tree->has_parent[at] && count_below(tree, at) == with_hosts)
            return;
    }
    const char *lead = "# No one switch is above all hosts, so this one is made up.\n"
                       "SwitchName=ib_fabric Switches=";
    for (uint32_t at = 0; at < count; at++)
        if (tree->is_listed[at] && !tree->has_parent[at]) {
            fprintf(tree->out, "%s%s", lead, tree->names[at].text);
            lead = ",";
        }
    putc('\n', tree->out);
}

static void write_upper_switches(struct tree *tree)
{
    for (uint32_t tier = 1, top = 1; tier <= top; tier++)
        for (uint32_t at = 0; at < tree->graph->switch_count; at++) {
            top = MAX(top, tree->tiers[at]);
            if (tree->tiers[at] == tier)
                write_upper_switch(tree, at);
        }
    write_root_if_needed(tree);
}

static void write_file(struct tree *tree, bool as_blocks)
{
    name_switches(tree);
    fprintf(tree->out, "# topology.conf for TopologyPlugin=topology/%s, written by weftctl\n",
            as_blocks ? "block" : "tree");
    if (tree->hosts.nameless_adapters)
        fprintf(tree->out,
                "# Adapters left out, since their descriptions start with no host name: %u\n",
                tree->hosts.nameless_adapters);
    size_t fewest = write_hosts(tree, as_blocks);
    if (fewest && as_blocks)
        fprintf(tree->out, "BlockSizes=%zu\n", fewest);
    else if (fewest)
        write_upper_switches(tree);
}

int slurm_write_topology(const struct map *map, const struct slurm_settings *settings, FILE *out,
                         struct error *error)
{
    struct graph *graph = graph_build(map);
    uint32_t count = graph->switch_count;
    bool *flags = NEW_ARRAY(bool, 3 * count + 1);
    struct tree tree = {
        .graph = graph,
        .tiers = find_tiers(graph),
        .names = NEW_ARRAY(struct name, count + 1),
        .hosts = hosts_place(graph, settings->rail),
        .has_hosts = flags,
        .is_listed = flags + count,
        .has_parent = flags + 2 * count,
        .marks = NEW_ARRAY(uint32_t, count + 1),
        .out = out,
    };
    int code = 0;
    if (settings->rail && !tree.hosts.adapters_on_rail)
        code = error_set(error, ENOENT,
                         "no adapter's description has \"%s\" after the host's name; a rail is a "
                         "word such as mlx5_1 or HCA-2",
                         settings->rail);
    else
        write_file(&tree, settings->as_blocks);
    VECTOR_FREE(&tree.hosts.list);
    free(tree.tiers);
    free(tree.names);
    free(tree.marks);
    free(flags);
    graph_free(graph);
    return code;
}
