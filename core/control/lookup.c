/*
 * Numbers are tried before names, so that a host cannot take another's GUID or LID as its
 * description and draw a command to itself. Names are tried from the closest kind of match to the
 * loosest, and the first kind that fits anything must fit exactly one node. Part of a word never
 * fits: with spine1 gone, an order for it must not reach spine10.
 */
#include "core/control/lookup.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "core/base/alloc.h"
#include "core/base/text.h"

enum match { MATCH_NONE, MATCH_WORD, MATCH_ANY_CASE, MATCH_EXACT };

/* Also reads a GUID in the groups of four digits that sysfs shows. */
static bool read_address(const char *text, uint64_t *number)
{
    if (strlen(text) != 19 || text[4] != ':' || text[9] != ':' || text[14] != ':')
        return text_guid(text, number);
    char joined[sizeof "0x0123456789abcdef"];
    snprintf(joined, sizeof joined, "0x%.4s%.4s%.4s%.4s", text, text + 5, text + 10, text + 15);
    return text_guid(joined, number);
}

static struct port_ref find_address(const struct map *map, uint64_t number)
{
    if (!number)
        return port_ref(NO_NODE, 0);
    struct port_ref port = map_find_port(map, number);
    const struct node *node = map_find_node(map, number);
    if (!port.node && !node && number <= MAX_UNICAST_LID)
        return map_find_lid(map, number);
    return port.node || !node ? port : port_ref(node->id, 0);
}

static enum match match_name(const char *description, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = description; length && (at = strcasestr(at, name)); at++) {
        if (at == description && !at[length])
            return strcmp(description, name) ? MATCH_ANY_CASE : MATCH_EXACT;
        bool starts_word = at == description || !isalnum((uint8_t)at[-1]);
        if (starts_word && !isalnum((uint8_t)at[length]))
            return MATCH_WORD;
    }
    return MATCH_NONE;
}

bool mentions_name(const char *text, const char *name)
{
    return match_name(text, name) != MATCH_NONE;
}

static int refuse_unknown(const struct map *map, const char *name, struct error *error)
{
    struct suggestion nearest = {.word = name};
    FOR_EACH_NODE(node, map)
        suggestion_offer(&nearest, node->description);
    if (!nearest.best)
        return error_set(error, ENOENT, "the subnet has no nodes");
    return error_set(error, ENOENT, "no node is called \"%s\"; the nearest name is \"%s\"", name,
                     nearest.best);
}

static int find_name(const struct map *map, const char *name, enum match loosest,
                     struct port_ref *found, struct error *error)
{
    const struct node *first[2] = {0};
    unsigned count = 0;
    FOR_EACH_NODE(node, map) {
        enum match match = match_name(node->description, name);
        if (match > loosest)
            loosest = match, count = 0;
        if (match == loosest && count++ < ARRAY_SIZE(first))
            first[count - 1] = node;
    }
    if (count > 1)
        return error_set(error, EEXIST,
                         "\"%s\" fits %u nodes, such as %s and %s; give all of a name, or a GUID",
                         name, count, node_name(first[0]).text, node_name(first[1]).text);
    if (count)
        *found = port_ref(first[0]->id, 0);
    return count ? 0 : ENOENT;
}

static int find_node(const struct map *map, const char *text, struct port_ref *found,
                     struct error *error)
{
    uint64_t number;
    if (!read_address(text, &number)) {
        int code = find_name(map, text, MATCH_WORD, found, error);
        return code == ENOENT ? refuse_unknown(map, text, error) : code;
    }
    *found = find_address(map, number);
    if (found->node)
        return 0;
    return error_set(error, ENOENT, "no node in the subnet has the %s %s",
                     number <= MAX_UNICAST_LID ? "LID" : "GUID", text);
}

/* The length of NODE in NODE:PORT or NODE[PORT], or 0 if the text has neither form. */
static size_t split_port(const char *text, unsigned *port)
{
    const char *colon = strrchr(text, ':'), *bracket = strrchr(text, '[');
    const char *mark = bracket && (!colon || bracket > colon) ? bracket : colon;
    size_t digits = mark ? strspn(mark + 1, "0123456789") : 0;
    if (!digits || digits > 3 || strcmp(mark + 1 + digits, *mark == '[' ? "]" : "") != 0)
        return 0;
    *port = strtoul(mark + 1, NULL, 10);
    return mark - text;
}

int lookup_port(const struct map *map, const char *text, struct port_ref *found,
                struct error *error)
{
    unsigned port = 0;
    size_t length = split_port(text, &port);
    if (!length)
        return find_node(map, text, found, error);

    char *name = xasprintf("%.*s", (int)length, text);
    int code = find_node(map, name, found, error);
    free(name);
    const struct node *node = code ? NULL : map_node(map, found->node);
    if (node && (port > node->port_count || (!port && node->type != NODE_SWITCH)))
        code = error_set(error, ENOENT, "%s has no port %u; its ports are 1 to %u",
                         node_name(node).text, port, node->port_count);
    if (code) /* a description may itself end in a colon and a number */
        return find_name(map, text, MATCH_ANY_CASE, found, NULL) ? code : 0;
    found->port = port;
    return 0;
}

int lookup_endport(const struct map *map, const char *text, struct port_ref *found,
                   struct error *error)
{
    int code = lookup_port(map, text, found, error);
    if (code)
        return code;
    const struct node *node = map_node(map, found->node);
    unsigned port = found->port ? node_endport(node, found->port) : node_next_endport(node, 0);
    if (port > node->port_count || !node_is_endport(node, port))
        return error_set(error, ENOENT, "%s is not in this subnet", port_name(map, *found).text);
    found->port = port;
    return 0;
}
