#include "core/control/host_index.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "core/base/text.h"
#include "routing/graph.h"

/* Stands in the tables in place of a host's position. */
static const uint64_t SEVERAL_HOSTS = UINT64_MAX;

int plain_name_length(const char *text)
{
    int length = 0;
    while (isalnum((uint8_t)text[length]) ||
           (length && text[length] && strchr("._-", text[length])))
        length++;
    return text[length] && text[length] != ' ' ? 0 : length;
}

/* An adapter has its maker's description until its host sets one, perhaps before it has a name. */
static bool names_no_host(const char *description)
{
    static const char *const makers[] = {"Mellanox Technologies", "QLogic Infiniband", "ConnectX"};
    static const char *const stand_ins[] = {"localhost", "HCA-", "mlx4_", "mlx5_", "qib0"};
    for (size_t i = 0; i < ARRAY_SIZE(makers); i++)
        if (strstr(description, makers[i]))
            return true;
    for (size_t i = 0; i < ARRAY_SIZE(stand_ins); i++)
        if (strncmp(description, stand_ins[i], strlen(stand_ins[i])) == 0 &&
            !isalpha((uint8_t)description[strlen(stand_ins[i])]))
            return true;
    return !plain_name_length(description);
}

bool description_names_host(const char *description)
{
    return !names_no_host(description);
}

int host_name_stem_length(const char *name)
{
    int length = (int)strlen(name), stem = length;
    while (stem && isdigit((uint8_t)name[stem - 1]) && length - stem < MAX_RANGE_DIGITS)
        stem--;
    return stem;
}

int host_name_compare(const char *a, const char *b)
{
    int a_stem = host_name_stem_length(a), b_stem = host_name_stem_length(b);
    int order = strncmp(a, b, a_stem < b_stem ? a_stem : b_stem);
    order = order ? order : COMPARE(a_stem, b_stem);
    order = order ? order : COMPARE(strlen(a), strlen(b));
    return order ? order : strcmp(a, b);
}

int host_rail_compare(const struct host_adapter *a, const struct host_adapter *b)
{
    int order = strverscmp(a->rail.text, b->rail.text);
    return order ? order : COMPARE((unsigned)a->port.port, (unsigned)b->port.port);
}

static int compare_adapters(const void *left, const void *right)
{
    const struct host_adapter *a = left, *b = right;
    int order = host_name_compare(a->host.text, b->host.text);
    order = order ? order : host_rail_compare(a, b);
    return order ? order : COMPARE(a->port_guid, b->port_guid);
}

static void add_adapter(struct host_index *index, const struct node *node, unsigned port)
{
    if (names_no_host(node->description)) {
        index->nameless_adapters++;
        return;
    }
    struct host_adapter adapter = {.port = port_ref(node->id, port),
                                   .port_guid = node->ports[port].guid};
    int length = plain_name_length(node->description);
    struct host_name rest;
    memcpy(adapter.host.text, node->description, length);
    snprintf(rest.text, sizeof rest.text, "%s", node->description + length);
    snprintf(adapter.rail.text, sizeof adapter.rail.text, "%s", text_trim(rest.text));
    VECTOR_PUSH(&index->adapters, adapter);
}

/* No host has two adapters called HCA-1, so such a name is one that several hosts took. */
static bool is_several_hosts(struct host_adapters host)
{
    for (size_t i = 1; i < host.count; i++)
        if (*host.items[i].rail.text && !host_rail_compare(&host.items[i - 1], &host.items[i]))
            return true;
    return false;
}

uint64_t host_short_name_hash(const char *name)
{
    struct host_name lower = {0};
    for (size_t i = 0; i < DESCRIPTION_SIZE && !strchr(". ", name[i]); i++)
        lower.text[i] = (char)tolower((uint8_t)name[i]);
    return text_hash(lower.text);
}

static void add_host(struct host_index *index, struct host_adapters host)
{
    uint64_t position = is_several_hosts(host) ? SEVERAL_HOSTS : index->hosts.count;
    uint64_t short_name = host_short_name_hash(host.items->host.text);
    bool is_taken = guid_table_find(index->by_short_name, short_name, NULL);
    guid_table_put(&index->by_name, text_hash(host.items->host.text), position);
    guid_table_put(&index->by_short_name, short_name, is_taken ? SEVERAL_HOSTS : position);
    if (position == SEVERAL_HOSTS)
        index->nameless_adapters += host.count;
    else
        VECTOR_PUSH(&index->hosts, host);
}

struct host_index host_index_new(const struct map *map)
{
    struct host_index index = {0};
    FOR_EACH_NODE(node, map)
        if (node->type == NODE_CA && !node_is_aggregation(node))
            FOR_EACH_ENDPORT(port, node)
                add_adapter(&index, node, port);
    VECTOR_SORT(&index.adapters, compare_adapters);
    const struct host_adapter *adapters = index.adapters.items;
    for (size_t first = 0, end = 0; first < index.adapters.count; first = end) {
        while (end < index.adapters.count &&
               strcmp(adapters[first].host.text, adapters[end].host.text) == 0)
            end++;
        add_host(&index, (struct host_adapters){adapters + first, end - first});
    }
    return index;
}

void host_index_destroy(struct host_index *index)
{
    VECTOR_FREE(&index->adapters);
    VECTOR_FREE(&index->hosts);
    shared_unref(index->by_name);
    shared_unref(index->by_short_name);
}

/* Two names with different domains are two hosts. */
static bool may_mean(const char *name, const char *host)
{
    size_t length = strcspn(name, ".");
    return strcasecmp(name, host) == 0 ||
           (length == strcspn(host, ".") && strncasecmp(name, host, length) == 0 &&
            !(name[length] && host[length]));
}

int host_index_find(const struct host_index *index, const char *name, struct host_adapters *found,
                    struct error *error)
{
    uint64_t position;
    bool is_known = guid_table_find(index->by_name, text_hash(name), &position) ||
                    guid_table_find(index->by_short_name, host_short_name_hash(name), &position);
    if (is_known && position == SEVERAL_HOSTS)
        return error_set(
            error, ENOTUNIQ,
            "the adapters of several hosts are called \"%s\"; weftctl nodes lists them", name);
    if (!is_known || !may_mean(name, index->hosts.items[position].items->host.text))
        return error_set(error, ENOENT,
                         "no host is called \"%s\"; a host's name is the first word of its "
                         "adapters' descriptions, which weftctl nodes lists",
                         name);
    *found = index->hosts.items[position];
    return 0;
}
