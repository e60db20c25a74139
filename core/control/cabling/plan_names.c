#include "core/control/cabling/plan_names.h"

#include <ctype.h>
#include <string.h>

#include "core/base/guid_table.h"
#include "core/base/shared.h"
#include "core/base/text.h"
#include "core/control/cabling/plan_file.h"
#include "core/control/host_index.h"

enum form { FORM_DESCRIPTION, FORM_SHORT, FORM_HOST, FORM_COUNT };

/* A name that fits more nodes than this is of no use to anybody. */
enum { MOST_FOUND = 1024 };

struct plan_names {
    const struct fabric *fabric;
    struct guid_table *guids;
    /* For each form, the first node with a key, and by node the next one with the same key. */
    struct guid_table *firsts[FORM_COUNT];
    uint32_t *nexts[FORM_COUNT];
    uint32_t found[MOST_FOUND];
};

/* A hash of the name in that form, or 0 if it has no such form. */
static uint64_t key_of(const char *name, enum form form)
{
    char folded[2 * PLAN_MAX_NAME + 2], *out = folded;
    const char *end = name + strlen(name), *colon = strrchr(name, ':');
    const char *domain = NULL, *rest = NULL;
    if (form == FORM_SHORT && colon && strncasecmp(name, "MF0;", 4) == 0) {
        name += 4;
        end = colon;
    }
    if (form != FORM_DESCRIPTION) {
        rest = name + strcspn(name, " :");
        domain = name + strcspn(name, " :.");
    }
    if (form == FORM_HOST && !plain_name_length(name))
        return 0;
    if (form == FORM_HOST)
        end = domain;
    for (const char *in = name; in < end && out < folded + sizeof folded - 1; in++)
        if ((in < domain || in >= rest) && (*in != ' ' || (out > folded && out[-1] != ' ')))
            *out++ = (char)tolower((unsigned char)*in);
    *out = '\0';
    return text_hash(text_trim(folded));
}

static void add_node(struct plan_names *names, uint32_t index)
{
    const struct fabric_node *node = &names->fabric->nodes.items[index];
    guid_table_put(&names->guids, node->guid, index);
    for (unsigned port = 1; node->type != NODE_SWITCH && port <= node->port_count; port++)
        if (node->ports[port].peer != FABRIC_NO_NODE &&
            !guid_table_find(names->guids, node->ports[port].guid, NULL))
            guid_table_put(&names->guids, node->ports[port].guid, index);
    for (enum form form = 0; form < (node->type == NODE_SWITCH ? FORM_HOST : FORM_COUNT); form++) {
        uint64_t key = key_of(node->description, form), next = FABRIC_NO_NODE;
        if (!key)
            continue;
        guid_table_find(names->firsts[form], key, &next);
        guid_table_put(&names->firsts[form], key, index);
        names->nexts[form][index] = next;
    }
}

struct plan_names *plan_names_new(const struct fabric *fabric)
{
    struct plan_names *names = NEW(struct plan_names);
    names->fabric = fabric;
    for (enum form form = 0; form < FORM_COUNT; form++)
        names->nexts[form] = NEW_ARRAY(uint32_t, fabric->nodes.count);
    for (uint32_t index = fabric->nodes.count; index--;)
        add_node(names, index);
    return names;
}

void plan_names_free(struct plan_names *names)
{
    for (enum form form = 0; form < FORM_COUNT; form++) {
        shared_unref(names->firsts[form]);
        free(names->nexts[form]);
    }
    shared_unref(names->guids);
    free(names);
}

/* Those whose description is the name to the letter, if there are any. */
static size_t keep_exact(struct plan_names *names, size_t count, const char *name)
{
    size_t kept = 0;
    for (size_t i = 0; count > 1 && i < count; i++)
        if (strcmp(names->fabric->nodes.items[names->found[i]].description, name) == 0)
            names->found[kept++] = names->found[i];
    return kept ? kept : count;
}

struct named_nodes plan_names_find(struct plan_names *names, const char *name)
{
    uint64_t guid, index;
    if (text_guid(name, &guid) && guid_table_find(names->guids, guid, &index)) {
        names->found[0] = index;
        return (struct named_nodes){names->found, 1, false};
    }
    for (enum form form = 0; form < FORM_COUNT; form++) {
        if ((form == FORM_HOST && strchr(name, ' ')) ||
            !guid_table_find(names->firsts[form], key_of(name, form), &index))
            continue;
        size_t count = 0;
        for (; index != FABRIC_NO_NODE && count < MOST_FOUND; index = names->nexts[form][index])
            names->found[count++] = index;
        return (struct named_nodes){names->found, keep_exact(names, count, name),
                                    form == FORM_HOST};
    }
    return (struct named_nodes){0};
}
