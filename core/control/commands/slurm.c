/*
 * A host's name is the first word of its adapter's description. A host with several adapters is
 * listed once, under the first of them by name, so that hosts on one rail stay together. Slurm lets
 * a switch have either hosts or switches below it, so one with both becomes two. Only names made of
 * safe characters are written; nothing from the fabric can start a line, a range or a comment.
 */
#include "core/control/commands/slurm.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/vector.h"
#include "core/control/commands/tiers.h"

struct named {
    struct name name;
    const struct node *node;
    uint32_t at; /* the switch itself, or a host's */
};

typedef VECTOR(struct named) named_list;

struct tree {
    struct graph *graph;
    uint32_t *tiers;
    struct name *names;
    named_list hosts; /* by switch, then by name */
    unsigned nameless_hosts;
    bool *has_hosts, *is_listed, *has_parent;
    uint32_t *marks, mark; /* a switch is marked while the two are equal */
    FILE *out;
};

/* The length of the name at the start of `text`, if a space or the end follows; else 0. */
static int plain_name_length(const char *text)
{
    int length = 0;
    while (isalnum((uint8_t)text[length]) ||
           (length && text[length] && strchr("._-", text[length])))
        length++;
    return text[length] && text[length] != ' ' ? 0 : length;
}

static int compare_names(const void *left, const void *right)
{
    const struct named *a = left, *b = right;
    int order = strverscmp(a->name.text, b->name.text);
    order = order ? order : strverscmp(a->node->description, b->node->description);
    return order ? order : COMPARE(a->at, b->at);
}

static int compare_switches(const void *left, const void *right)
{
    const struct named *a = left, *b = right;
    return a->at != b->at ? COMPARE(a->at, b->at) : compare_names(a, b);
}

static bool same_name(const named_list *list, size_t a, size_t b)
{
    return b < list->count && strcmp(list->items[a].name.text, list->items[b].name.text) == 0;
}

static void name_hosts(struct tree *tree)
{
    named_list all = {0};
    for (uint32_t i = 0; i < tree->graph->endport_count; i++) {
        const struct endport *endport = &tree->graph->endports[i];
        struct named host = {.node = map_node(tree->graph->map, endport->ref.node),
                             .at = endport->home};
        if (endport->kind != ENDPORT_HOST || host.node->type != NODE_CA || host.at == NO_INDEX)
            continue;
        const char *description = host.node->description;
        int length =
            strstr(description, "Mellanox Technologies") ? 0 : plain_name_length(description);
        snprintf(host.name.text, sizeof host.name.text, "%.*s", length, description);
        if (length)
            VECTOR_PUSH(&all, host);
        tree->nameless_hosts += !length;
    }
    VECTOR_SORT(&all, compare_names);
    for (size_t i = 0; i < all.count; i++)
        if (!same_name(&all, i, i - 1))
            VECTOR_PUSH(&tree->hosts, all.items[i]);
    VECTOR_SORT(&tree->hosts, compare_switches);
    VECTOR_FOR_EACH(host, &tree->hosts)
        tree->has_hosts[host->at] = true;
    VECTOR_FREE(&all);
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

static void write_hosts(struct tree *tree)
{
    const struct named *first = tree->hosts.items, *last = first + tree->hosts.count - 1;
    VECTOR_FOR_EACH(host, &tree->hosts) {
        bool starts = host == first || host[-1].at != host->at;
        if (starts)
            fprintf(tree->out, "SwitchName=%s%s Nodes=", tree->tiers[host->at] ? "ib_hosts_" : "",
                    tree->names[host->at].text);
        fprintf(tree->out, "%s%s%s", starts ? "" : ",", host->name.text,
                host == last || host[1].at != host->at ? "\n" : "");
        tree->is_listed[host->at] = !tree->tiers[host->at];
    }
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

void slurm_write_topology(const struct map *map, FILE *out)
{
    struct graph *graph = graph_build(map);
    uint32_t count = graph->switch_count;
    bool *flags = NEW_ARRAY(bool, 3 * count + 1);
    struct tree tree = {
        .graph = graph,
        .tiers = find_tiers(graph),
        .names = NEW_ARRAY(struct name, count + 1),
        .has_hosts = flags,
        .is_listed = flags + count,
        .has_parent = flags + 2 * count,
        .marks = NEW_ARRAY(uint32_t, count + 1),
        .out = out,
    };
    name_hosts(&tree);
    name_switches(&tree);
    fputs("# topology.conf for TopologyPlugin=topology/tree, written by weftctl\n", out);
    if (tree.nameless_hosts)
        fprintf(out, "# Adapters left out, since their descriptions start with no host name: %u\n",
                tree.nameless_hosts);
    if (tree.hosts.count) {
        write_hosts(&tree);
        for (uint32_t tier = 1, top = 1; tier <= top; tier++)
            for (uint32_t at = 0; at < count; at++) {
                top = MAX(top, tree.tiers[at]);
                if (tree.tiers[at] == tier)
                    write_upper_switch(&tree, at);
            }
        write_root_if_needed(&tree);
    }
    VECTOR_FREE(&tree.hosts);
    free(tree.tiers);
    free(tree.names);
    free(tree.marks);
    free(flags);
    graph_free(graph);
}
