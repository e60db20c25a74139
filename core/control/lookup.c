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
#include "core/map/endpoint.h"

enum match { MATCH_NONE, MATCH_WORD, MATCH_ANY_CASE, MATCH_EXACT };

#define LID_MARK "lid:"

struct search {
    const struct map *map;
    struct name_index **index; /* made when it is first needed; NULL to look at every node */
    bool lids_need_mark;
    struct error *error;
};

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

/* The nearest name is often a neighbour's, and an order must not be steered there. */
static int refuse_unknown(const struct map *map, const char *name, struct error *error)
{
    if (!error)
        return ENOENT;
    FOR_EACH_NODE(node, map) {
        char first_word[sizeof node->description];
        snprintf(first_word, sizeof first_word, "%.*s", (int)strcspn(node->description, " "),
                 node->description);
        struct suggestion nearest = {.word = name};
        suggestion_offer(&nearest, node->description);
        suggestion_offer(&nearest, first_word);
        if (suggestion_is_slip(&nearest))
            return error_set(error, ENOENT, "no node is called \"%s\"; the nearest name is \"%s\"",
                             name, node->description);
    }
    return error_set(error, ENOENT, "no node is called \"%s\"; weftctl nodes lists them", name);
}

struct matches {
    enum match closest;
    const struct node *first[2];
    unsigned count;
};

static void try_node(struct matches *matches, const struct node *node, const char *name)
{
    enum match match = match_name(node->description, name);
    if (match > matches->closest)
        *matches = (struct matches){.closest = match};
    if (match == matches->closest && matches->count++ < ARRAY_SIZE(matches->first))
        matches->first[matches->count - 1] = node;
}

static int find_name(const struct search *search, const char *name, enum match loosest,
                     struct port_ref *found, struct error *error)
{
    struct matches matches = {.closest = loosest};
    if (search->index && !*search->index)
        *search->index = name_index_new(search->map);
    struct name_candidates candidates = {0};
    if (search->index)
        candidates = name_index_find(*search->index, name);
    else
        FOR_EACH_NODE(node, search->map)
            try_node(&matches, node, name);
    for (size_t i = 0; i < candidates.count; i++)
        try_node(&matches, candidates.items[i].node, name);
    if (matches.count > 1)
        return error_set(error, ENOTUNIQ,
                         "\"%s\" fits %u nodes, such as %s and %s; give all of a name, or a GUID",
                         name, matches.count, node_name(matches.first[0]).text,
                         node_name(matches.first[1]).text);
    if (matches.count)
        *found = port_ref(matches.first[0]->id, 0);
    return matches.count ? 0 : ENOENT;
}

static bool read_marked_lid(const char *text, uint64_t *lid)
{
    return strncasecmp(text, LID_MARK, strlen(LID_MARK)) == 0 &&
           text_number(text + strlen(LID_MARK), UINT16_MAX, lid);
}

/* Written so that it can be nothing else: with all 16 digits, or in hex and too large for a LID. */
static bool read_plain_guid(const char *text, uint64_t *guid)
{
    bool has_prefix = strncasecmp(text, "0x", 2) == 0;
    uint64_t decimal;
    if (!text_guid(text, guid) || !*guid)
        return false;
    if (has_prefix)
        return *guid > UINT16_MAX || strlen(text) == strlen("0x0123456789abcdef");
    return !text_number(text, UINT64_MAX, &decimal) || strlen(text) == strlen("0123456789abcdef");
}

static int find_node(const struct search *search, const char *text, struct port_ref *found)
{
    const struct map *map = search->map;
    uint64_t number;
    bool is_lid = read_marked_lid(text, &number);
    if (!is_lid && !text_guid(text, &number)) {
        int code = find_name(search, text, MATCH_WORD, found, search->error);
        return code == ENOENT ? refuse_unknown(map, text, search->error) : code;
    }
    if (!is_lid && search->lids_need_mark && !read_plain_guid(text, &number))
        return error_set(search->error, EINVAL,
                         "the number %s is no member; give a name, a GUID as 0x and 16 digits, or "
                         "a LID as " LID_MARK "NUMBER",
                         text);
    *found = is_lid ? map_find_lid(map, number) : find_address(map, number);
    if (found->node)
        return 0;
    return error_set(search->error, ENOENT, "no node in the subnet has the %s %s",
                     number <= MAX_UNICAST_LID ? "LID" : "GUID",
                     text + (is_lid ? strlen(LID_MARK) : 0));
}

size_t split_port(const char *text, unsigned *port)
{
    const char *colon = strrchr(text, ':'), *bracket = strrchr(text, '[');
    const char *mark = bracket && (!colon || bracket > colon) ? bracket : colon;
    size_t digits = mark ? strspn(mark + 1, "0123456789") : 0;
    if (!digits || digits > 3 || strcmp(mark + 1 + digits, *mark == '[' ? "]" : "") != 0)
        return 0;
    *port = strtoul(mark + 1, NULL, 10);
    return mark - text;
}

static int find_port(const struct search *search, const char *text, struct port_ref *found)
{
    unsigned port = 0;
    uint64_t number;
    size_t length = split_port(text, &port);
    if (!length || read_marked_lid(text, &number) || text_guid(text, &number))
        return find_node(search, text, found);

    char *name = xasprintf("%.*s", (int)length, text);
    int code = find_node(search, name, found);
    free(name);
    const struct node *node = code ? NULL : map_node(search->map, found->node);
    if (node && (port > node->port_count || (!port && node->type != NODE_SWITCH)))
        code = error_set(search->error, ENOENT, "%s has no port %u; its ports are 1 to %u",
                         node_name(node).text, port, node->port_count);
    if (code) /* a description may itself end in a colon and a number */
        return find_name(search, text, MATCH_ANY_CASE, found, NULL) ? code : 0;
    found->port = port;
    return 0;
}

static int find_endport(const struct search *search, const char *text, struct port_ref *found)
{
    int code = find_port(search, text, found);
    if (code)
        return code;
    const struct node *node = map_node(search->map, found->node);
    unsigned port = found->port ? node_endport(node, found->port) : node_next_endport(node, 0);
    if (port > node->port_count || !node_is_endport(node, port))
        return error_set(search->error, ENOENT, "%s is not in this subnet",
                         port_name(search->map, *found).text);
    found->port = port;
    return 0;
}

int lookup_port(const struct map *map, const char *text, struct port_ref *found,
                struct error *error)
{
    return find_port(&(struct search){map, .error = error}, text, found);
}

int lookup_indexed(const struct map *map, struct name_index **index, const char *text,
                   struct port_ref *found, struct error *error)
{
    return find_port(&(struct search){map, index, .error = error}, text, found);
}

int lookup_endport(const struct map *map, const char *text, struct port_ref *found,
                   struct error *error)
{
    return find_endport(&(struct search){map, .error = error}, text, found);
}

int lookup_member(const struct map *map, struct name_index **index, const char *text,
                  uint64_t *port_guid, struct error *error)
{
    if (read_plain_guid(text, port_guid) &&
        (map_find_port(map, *port_guid).node || !map_find_node(map, *port_guid)))
        return 0;
    struct port_ref found = {0};
    int code = find_endport(&(struct search){map, index, true, error}, text, &found);
    uint64_t lid;
    if (!code)
        *port_guid = read_marked_lid(text, &lid) ? map_find_lid_owner(map, lid).guid
                                                 : map_port(map, found)->guid;
    return code;
}

int lookup_vport(const struct map *map, const char *text, struct vport_ref *found,
                 struct error *error)
{
    uint64_t number = 0;
    struct port_ref physical;
    bool is_lid = read_marked_lid(text, &number), is_number = is_lid || text_guid(text, &number);
    bool is_taken =
        !is_number ? !*text || lookup_port(map, text, &physical, NULL) != ENOENT
                   : !is_lid && (map_find_port(map, number).node || map_find_node(map, number));
    if (is_taken || (is_number && !number))
        return ENOENT;
    *found = is_number && !is_lid ? map_find_vport(map, number) : (struct vport_ref){0};
    if (found->port.node)
        return 0;
    unsigned count = 0;
    FOR_EACH_NODE(node, map)
        FOR_EACH_VPORT(vport, node)
            if (is_number ? vport->lid == number || (!is_lid && vport_shown_guid(vport) == number)
                          : strcasecmp(vport->description, text) == 0) {
                *found = (struct vport_ref){port_ref(node->id, vport->port), vport->index};
                count++;
            }
    if (count > 1)
        return error_set(error, ENOTUNIQ,
                         "\"%s\" fits %u virtual ports; weftctl nodes --type vport lists them",
                         text, count);
    return count ? 0 : ENOENT;
}
