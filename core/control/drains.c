#include "core/control/drains.h"

#include "core/control/lookup.h"
#include "core/ha/store/kinds.h"
#include "core/map/draft.h"
#include "core/wire/field.h"

static const struct map *add_absent(const struct map *map, const drain_list *drains)
{
    if (!drains->count)
        return shared_ref(map);
    struct map *draft = draft_from(map);
    VECTOR_FOR_EACH(drain, drains) {
        if (!drain->guid || map_find_node(draft, drain->guid))
            continue;
        uint8_t info[NODE_INFO_SIZE] = {0}, description[DESCRIPTION_SIZE + 1] = {0};
        field_set(info, IB_NODE_TYPE_F, NODE_SWITCH);
        field_set(info, IB_NODE_NPORTS_F, MAX_PORTS);
        field_set64(info, IB_NODE_GUID_F, drain->guid);
        snprintf((char *)description, sizeof description, "%s", drain->name);
        node_store_description(draft_add_node(draft, info), description);
    }
    return draft;
}

const struct map *map_with_drained_nodes(const struct map *map, struct store *store)
{
    const struct order_book *book = store_hold(store, NULL);
    drain_list drains = book_drains(book);
    const struct map *whole = add_absent(map, &drains);
    VECTOR_FREE(&drains);
    shared_unref(book);
    return whole;
}

static void drop_lost_cables(problem_list *problems, const char *name)
{
    size_t kept = 0;
    VECTOR_FOR_EACH(problem, problems)
        if (problem->kind != PROBLEM_LOST || !mentions_name(problem->text, name))
            problems->items[kept++] = *problem;
    problems->count = kept;
}

void account_for_drains(problem_list *problems, const struct map *map, struct store *store)
{
    const struct order_book *book = store_hold(store, NULL);
    drain_list drains = book_drains(book);
    const struct map *whole = add_absent(map, &drains);
    VECTOR_FOR_EACH(drain, &drains) {
        const struct node *node = map_find_node(whole, drain->guid);
        struct port_ref ref = port_ref(node ? node->id : NO_NODE, drain->port);
        const struct port *port = map_port(map, ref);
        struct name name = port_name(whole, ref);
        drop_lost_cables(problems, name.text);
        if (!port)
            problem_add(problems, PROBLEM_DRAINED, port_ref(NO_NODE, 0),
                        "%s is drained, and is not in the subnet", name.text);
        else if (port->exclusion != EXCLUDED_DRAINED)
            problem_add(problems, PROBLEM_DRAINED, ref, "%s", exclusion_text(EXCLUDED_DRAINED));
    }
    shared_unref(whole);
    VECTOR_FREE(&drains);
    shared_unref(book);
}
