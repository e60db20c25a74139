#include "core/control/drains.h"

#include "core/control/disabled.h"
#include "core/control/history/wording.h"
#include "core/control/times.h"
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

struct port_ref drained_end(const struct map *map, struct store *store, struct port_ref port)
{
    const struct order_book *book = store_hold(store, NULL);
    struct port_ref far = map_port(map, port)->peer;
    bool is_far = far.node && book_has_drain(book, map_node(map, far.node)->guid, far.port) &&
                  !book_has_drain(book, map_node(map, port.node)->guid, port.port);
    shared_unref(book);
    return is_far ? far : port;
}

static void list_drain(problem_list *problems, const struct map *map, const struct map *whole,
                       const struct drain *drain, const char *reason)
{
    struct port_ref ref = find_node_port(map, drain->guid, drain->port);
    enum problem_kind kind = reason ? PROBLEM_AUTO_DRAINED : PROBLEM_DRAINED;
    if (!ref.node)
        problem_add(problems, kind, ref, "%s is drained, and is not in the subnet",
                    port_name(whole, find_node_port(whole, drain->guid, drain->port)).text);
    else if (reason)
        problem_add(problems, kind, ref, "the SM drained it for %s; repair it, and undrain it",
                    reason);
    else
        problem_add(problems, kind, ref, "%s", exclusion_text(EXCLUDED_DRAINED));
}

static void list_disabled(problem_list *problems, const struct map *map,
                          const struct lost_cable *cable)
{
    struct port_ref ref = find_node_port(map, cable->at.guid, cable->at.port);
    bool has_link = ref.node && map_port(map, ref)->state > PORT_DOWN;
    problem_add(problems, has_link ? PROBLEM_EXCLUDED : PROBLEM_DISABLED, ref,
                "%s%s%s was disabled at %s%s", place_name(&cable->at).text,
                cable->peer.guid ? " to " : "",
                cable->peer.guid ? place_name(&cable->peer).text : "", wall_text(cable->time).text,
                has_link ? ", but has a link" : "");
    problems->items[problems->count - 1].peer = cable->peer;
}

void list_port_orders(problem_list *problems, const struct map *map, struct store *store)
{
    const struct order_book *book = store_hold(store, NULL);
    drain_list drains = book_drains(book);
    lost_cable_list disabled = book_disabled_cables(book);
    const struct map *whole = add_absent(map, &drains);
    VECTOR_FOR_EACH(drain, &drains)
        list_drain(problems, map, whole, drain,
                   book_find_port_order(book, KIND_AUTO_DRAIN, drain->guid, drain->port));
    VECTOR_FOR_EACH(cable, &disabled)
        list_disabled(problems, map, cable);
    shared_unref(whole);
    VECTOR_FREE(&disabled);
    VECTOR_FREE(&drains);
    shared_unref(book);
}
