#include "core/control/commands/job/flows.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/file.h"
#include "core/base/text.h"
#include "routing/jobs/sharing.h"

#define FIELD_SEPARATORS " \t,;\""

static const double MOST_WEIGHT = 1e18, LEAST_SHARE = 1e-6;

typedef VECTOR(struct job_flow) flow_list;

/* An adapter in a ring. */
struct member {
    const struct host_adapter *adapter, *rail; /* the latter has the name that the rail goes by */
    uint32_t position;
};

typedef VECTOR(struct member) member_list;

int job_check_name(const char *name, struct error *error)
{
    size_t length =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._+-");
    if (length && length < JOB_NAME_SIZE && !name[length])
        return 0;
    return error_set(error, EINVAL,
                     "a job's name is up to %d letters, digits and any of ._+-, not \"%.80s\"",
                     JOB_NAME_SIZE - 1, name);
}

/* Hosts may name their adapters in different ways, such as HCA-1 and mlx5_0. Those go by their
 * order. */
static const struct host_adapter *rail_of(struct host_adapters host, size_t index,
                                          struct host_adapters model)
{
    for (size_t own = 0; own < host.count; own++)
        for (size_t other = 0; other < model.count; other++)
            if (!host_rail_compare(&host.items[own], &model.items[other]))
                return &host.items[index];
    return index < model.count ? &model.items[index] : &host.items[index];
}

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    int order = host_rail_compare(a->rail, b->rail);
    return order ? order : COMPARE(a->position, b->position);
}

/* Adapters that have no rail's name, of which a host may have several, are taken by the first. */
static member_list sort_into_rails(const struct host_adapters *hosts, size_t count)
{
    member_list members = {0};
    struct host_adapters model = {0};
    for (size_t i = 0; i < count; i++)
        model = hosts[i].count > model.count ? hosts[i] : model;
    for (uint32_t position = 0; position < count; position++)
        for (size_t i = 0; i < hosts[position].count; i++)
            if (!i || host_rail_compare(&hosts[position].items[i - 1], &hosts[position].items[i]))
                VECTOR_PUSH(&members,
                            (struct member){&hosts[position].items[i],
                                            rail_of(hosts[position], i, model), position});
    VECTOR_SORT(&members, compare_members);
    return members;
}

static flow_list make_rings(const struct host_adapters *hosts, size_t count)
{
    member_list list = sort_into_rails(hosts, count);
    const struct member *members = list.items;
    flow_list flows = {0};
    uint32_t ring = 0;
    for (size_t first = 0, end = 0; first < list.count; first = end) {
        while (end < list.count && !host_rail_compare(members[first].rail, members[end].rail))
            end++;
        for (size_t i = first; end - first > 1 && i < end; i++)
            VECTOR_PUSH(&flows,
                        (struct job_flow){members[i].adapter->port_guid,
                                          members[i + 1 < end ? i + 1 : first].adapter->port_guid,
                                          1, ring});
        ring += end - first > 1;
    }
    VECTOR_FREE(&list);
    return flows;
}

static int find_hosts(const struct host_index *index, const host_list *names,
                      struct host_adapters *hosts, struct error *error)
{
    struct guid_table *seen = NULL;
    int code = names->count ? 0 : error_set(error, EINVAL, "the list of hosts is empty");
    for (size_t i = 0; !code && i < names->count; i++) {
        code = host_index_find(index, names->items[i].text, &hosts[i], error);
        if (!code && guid_table_find(seen, hosts[i].items->port_guid, NULL))
            code =
                error_set(error, EINVAL, "%s is in the list twice, and a ring passes a host once",
                          names->items[i].text);
        if (!code)
            guid_table_put(&seen, hosts[i].items->port_guid, 0);
    }
    shared_unref(seen);
    return code;
}

int job_from_hosts(const struct host_index *index, const char *name, const char *text,
                   struct cluster_job **job, struct error *error)
{
    host_list names = {0};
    int code = host_list_expand(text, &names, error);
    struct host_adapters *hosts = NEW_ARRAY(struct host_adapters, names.count + 1);
    code = code ? code : find_hosts(index, &names, hosts, error);
    if (!code) {
        flow_list flows = make_rings(hosts, names.count);
        *job = job_new(name, flows.items, flows.count);
        (*job)->hosts = xstrdup(text);
        for (char *space = (*job)->hosts; (space = strpbrk(space, "\t\r\n"));)
            *space = ' ';
        VECTOR_FREE(&flows);
    }
    free(hosts);
    VECTOR_FREE(&names);
    return code;
}

/* Files of flows. */

/* HOST, HOST:RAIL or a port GUID. `lone` is room for the adapter that a GUID names. */
static int find_end(const struct map *map, const struct host_index *index, char *word,
                    struct host_adapter *lone, struct host_adapters *found, struct error *error)
{
    if (strncasecmp(word, "0x", 2) == 0 && text_guid(word, &lone->port_guid)) {
        const struct node *node =
            lone->port_guid ? map_node(map, map_find_port(map, lone->port_guid).node) : NULL;
        *found = (struct host_adapters){lone, 1};
        return node && node->type != NODE_SWITCH
                   ? 0
                   : error_set(error, ENOENT, "no adapter in the subnet has the port GUID %s",
                               word);
    }
    const char *host = strsep(&word, ":");
    int code = host_index_find(index, host, found, error);
    if (code || !word)
        return code;
    for (size_t i = 0; i < found->count; i++)
        if (strcasecmp(found->items[i].rail.text, word) == 0) {
            *found = (struct host_adapters){&found->items[i], 1};
            return 0;
        }
    return error_set(error, ENOENT,
                     "%s has no adapter \"%.80s\" in the subnet; its first is \"%s\"", host, word,
                     found->items->rail.text);
}

static int read_weight(const char *word, float *weight, struct error *error)
{
    char *end;
    double number = strtod(word, &end);
    if (*end || !(number >= 0 && number <= MOST_WEIGHT))
        return error_set(error, EINVAL, "a weight is a number from 0 to %g, not \"%.80s\"",
                         MOST_WEIGHT, word);
    *weight = (float)number;
    return 0;
}

static int add_pairs(flow_list *flows, const struct host_adapters *ends, float weight,
                     struct error *error)
{
    member_list list = sort_into_rails(ends, 2);
    for (const struct member *from = list.items; weight > 0 && from + 1 < list.items + list.count;
         from++)
        if (!host_rail_compare(from->rail, from[1].rail) &&
            from->adapter->port_guid != from[1].adapter->port_guid)
            VECTOR_PUSH(flows, (struct job_flow){from->adapter->port_guid,
                                                 from[1].adapter->port_guid, weight, 0});
    VECTOR_FREE(&list);
    return jobs_check_size(1, flows->count, error);
}

static bool is_heading(const char *word)
{
    return !strcasecmp(word, "from") || !strcasecmp(word, "source") || !strcasecmp(word, "src");
}

static int read_flow(const struct map *map, const struct host_index *index, char *line,
                     flow_list *flows, struct error *error)
{
    char *words[4], *rest;
    /* A spreadsheet's #DIV/0! is no comment. */
    char *comment = *line == '#' ? line : strstr(line, "# ");
    if (comment)
        *comment = '\0';
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        words[i] = strtok_r(i ? NULL : line, FIELD_SEPARATORS, &rest);
    struct host_adapter lone[2] = {0};
    struct host_adapters ends[2];
    if (!words[0] ||
        (!flows->count && is_heading(words[0]) && host_index_find(index, words[0], ends, NULL)))
        return 0;
    if (!words[1] || words[3])
        return error_set(
            error, EINVAL,
            "a line is FROM TO [WEIGHT], where an end is HOST, HOST:RAIL or a port GUID");
    float weight = 1;
    if (find_end(map, index, words[0], &lone[0], &ends[0], error) ||
        find_end(map, index, words[1], &lone[1], &ends[1], error) ||
        (words[2] && read_weight(words[2], &weight, error)))
        return EINVAL;
    return add_pairs(flows, ends, weight, error);
}

static int compare_flows(const void *left, const void *right)
{
    const struct job_flow *a = left, *b = right;
    int order = a->from != b->from ? COMPARE(a->from, b->from) : COMPARE(a->to, b->to);
    return order ? order : COMPARE(a->weight, b->weight);
}

/* Adds to a port's total, and returns that. */
static double add_to_total(struct guid_table **totals, uint64_t guid, double weight)
{
    union {
        uint64_t bits;
        double weight;
    } total = {0};
    guid_table_find(*totals, guid, &total.bits);
    total.weight += weight;
    guid_table_put(totals, guid, total.bits);
    return total.weight;
}

/* Weights are relative. They are scaled so that the busiest port sends or receives at line rate. */
static void scale_weights(flow_list *flows)
{
    struct guid_table *sent = NULL, *received = NULL;
    double busiest = 0;
    VECTOR_SORT(flows, compare_flows);
    VECTOR_FOR_EACH(flow, flows) {
        busiest = fmax(busiest, add_to_total(&sent, flow->from, flow->weight));
        busiest = fmax(busiest, add_to_total(&received, flow->to, flow->weight));
    }
    VECTOR_FOR_EACH(flow, flows)
        flow->weight = (float)fmax(flow->weight / busiest, LEAST_SHARE);
    shared_unref(sent);
    shared_unref(received);
}

int job_from_flows(const struct map *map, const struct host_index *index, const char *name,
                   const char *path, char *text, struct cluster_job **job, struct error *error)
{
    struct lines lines = {.path = path, .rest = text};
    struct error problem;
    flow_list flows = {0};
    int code = 0;
    for (char *line; !code && (line = lines_next(&lines));)
        if (read_flow(map, index, line, &flows, &problem))
            code = lines_error(&lines, error, "%s", problem.text);
    if (!code && !flows.count)
        code = error_set(error, EINVAL, "%s has no flows between two ports", path);
    scale_weights(&flows);
    if (!code)
        *job = job_new(name, flows.items, flows.count);
    VECTOR_FREE(&flows);
    return code;
}

static bool share_a_partition(const struct port *a, const struct port *b)
{
    for (size_t i = 0; i < port_pkey_count(a); i++) {
        int index = port_pkey_index(b, a->pkeys[i]);
        if (index >= 0 && (a->pkeys[i] | b->pkeys[index]) & PKEY_FULL)
            return true;
    }
    return !a->pkeys || !b->pkeys;
}

static int refuse_flow(const struct map *map, const struct job_flow *flow, const char *why,
                       struct error *error)
{
    return error_set(error, ENETUNREACH, "there is no path from %s to %s: %s",
                     port_name(map, map_find_port(map, flow->from)).text,
                     port_name(map, map_find_port(map, flow->to)).text, why);
}

int job_check_paths(const struct map *map, const struct cluster_job *job, struct error *error)
{
    const struct job_flow *broken = sharing_find_broken_flow(map, job);
    if (broken)
        return refuse_flow(map, broken, "it has no route; weftctl why tells more of each port",
                           error);
    FOR_EACH_FLOW(flow, job)
        if (!share_a_partition(map_port(map, map_find_port(map, flow->from)),
                               map_port(map, map_find_port(map, flow->to))))
            return refuse_flow(map, flow, "they share no partition in which one is a full member",
                               error);
    return 0;
}
