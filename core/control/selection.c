#include "core/control/selection.h"

#include <errno.h>
#include <string.h>

#include "core/base/text.h"
#include "core/control/lookup.h"
#include "core/control/state.h"
#include "core/control/watch/watch.h"

enum { PRESENT, RECALLED };

struct selection selection_new(struct control *control, const struct map *map)
{
    return (struct selection){
        map, .map = watch_recall(control ? control->watch : NULL, map, wall_now())};
}

void selection_clear(struct selection *selection)
{
    VECTOR_FREE(&selection->ports);
    VECTOR_FREE(&selection->hosts);
    shared_unref(selection->chosen);
    selection->chosen = NULL;
}

void selection_destroy(struct selection *selection)
{
    selection_clear(selection);
    for (unsigned which = PRESENT; which <= RECALLED; which++) {
        host_index_destroy(&selection->host_indices[which]);
        name_index_free(selection->names[which]);
    }
    shared_unref(selection->map);
}

static void choose(struct selection *selection, struct port_ref ref)
{
    uint64_t key = place_key(ref.node, ref.port);
    if (!guid_table_find(selection->chosen, key, NULL))
        VECTOR_PUSH(&selection->ports, ref);
    guid_table_put(&selection->chosen, key, 0);
}

static int find_host(struct selection *selection, unsigned which, const char *name,
                     struct host_adapters *found, struct error *error)
{
    if (!selection->has_host_index[which])
        selection->host_indices[which] =
            host_index_new(which == PRESENT ? selection->present : selection->map);
    selection->has_host_index[which] = true;
    return host_index_find(&selection->host_indices[which], name, found, error);
}

/* Numbers come first, so that a host cannot take another's GUID or LID as its name. */
static bool may_be_host(const char *text)
{
    uint64_t number;
    return *text && !text[plain_name_length(text)] && !text_guid(text, &number);
}

static int add_host(struct selection *selection, const char *name, struct error *error)
{
    struct host_adapters host = {0};
    int code = may_be_host(name) ? find_host(selection, RECALLED, name, &host, error) : ENOENT;
    /* An adapter that was replaced has the name of its successor. */
    if (code == ENOTUNIQ && !find_host(selection, PRESENT, name, &host, NULL))
        code = 0;
    for (size_t i = 0; !code && i < host.count; i++)
        choose(selection, port_ref(host.items[i].port.node, 0));
    if (!code)
        VECTOR_PUSH(&selection->hosts, host_key(name));
    return code;
}

static int add_node(struct selection *selection, const char *text, bool is_one_of_many,
                    struct error *error)
{
    struct port_ref ref;
    struct name_index **names = is_one_of_many ? selection->names : NULL;
    bool has_absent = selection->map != selection->present;
    int code = lookup_indexed(selection->present, names, text, &ref, has_absent ? NULL : error);
    if (code == ENOENT && has_absent)
        code = lookup_indexed(selection->map, names ? names + RECALLED : NULL, text, &ref, error);
    else if (code && has_absent)
        lookup_port(selection->present, text, &ref, error);
    if (!code)
        choose(selection, ref);
    return code;
}

static bool looks_like_list(const char *text)
{
    return strpbrk(text, "[,") != NULL;
}

static int add_list(struct selection *selection, const char *text, bool hosts_only,
                    struct error *error)
{
    host_list names = {0};
    int code = host_list_expand(text, &names, error);
    if (!code && !names.count)
        code = error_set(error, EINVAL, "the list \"%s\" names nothing", text);
    for (size_t i = 0; !code && i < names.count; i++)
        if ((code = add_host(selection, names.items[i].text, error)) && !hosts_only)
            code = add_node(selection, names.items[i].text, true, error);
    VECTOR_FREE(&names);
    return code;
}

/* leaf1[5] is a port, and a description may hold a comma. */
static bool names_one_node(const struct selection *selection, const char *text)
{
    struct port_ref ref;
    return !lookup_port(selection->present, text, &ref, NULL) ||
           (selection->map != selection->present && !lookup_port(selection->map, text, &ref, NULL));
}

int selection_add(struct selection *selection, const char *text, struct error *error)
{
    if (looks_like_list(text) && !names_one_node(selection, text)) {
        /* If leaf1 is a node, then leaf1[99] means a port that it lacks. */
        unsigned port;
        char *stem = xasprintf("%.*s", (int)split_port(text, &port), text);
        bool is_port = *stem && names_one_node(selection, stem);
        free(stem);
        if (!is_port)
            return add_list(selection, text, false, error);
    }
    return add_host(selection, text, NULL) ? add_node(selection, text, false, error) : 0;
}

int selection_add_hosts(struct selection *selection, const char *text, struct error *error)
{
    if (looks_like_list(text) && !names_one_node(selection, text))
        return add_list(selection, text, true, error) ? EINVAL : 0;
    return add_host(selection, text, NULL) ? ENOENT : 0;
}

port_list selection_list_ports(const struct selection *selection)
{
    port_list ports = {0};
    VECTOR_FOR_EACH(ref, &selection->ports) {
        const struct node *node = map_node(selection->map, ref->node);
        bool is_in_whole =
            ref->port && guid_table_find(selection->chosen, place_key(ref->node, 0), NULL);
        FOR_EACH_PORT(number, node)
            if (ref->port ? number == ref->port && !is_in_whole : node->ports[number].peer.node)
                VECTOR_PUSH(&ports, port_ref(node->id, number));
    }
    return ports;
}

port_list selection_list_ends(const struct selection *selection)
{
    port_list named = selection_list_ports(selection), ends = {0};
    struct guid_table *seen = NULL;
    VECTOR_FOR_EACH(ref, &named) {
        struct port_ref both[] = {*ref, map_port(selection->map, *ref)->peer};
        for (size_t i = 0; i < ARRAY_SIZE(both) && both[i].node; i++) {
            if (!guid_table_find(seen, place_key(both[i].node, both[i].port), NULL))
                VECTOR_PUSH(&ends, both[i]);
            guid_table_put(&seen, place_key(both[i].node, both[i].port), 0);
        }
    }
    shared_unref(seen);
    VECTOR_FREE(&named);
    return ends;
}

void selection_fill_filter(const struct selection *selection, struct entry_filter *filter)
{
    VECTOR_FOR_EACH(key, &selection->hosts)
        filter_add_subject(filter, (struct subject){*key, 0, true});
    VECTOR_FOR_EACH(ref, &selection->ports)
        filter_add_subject(
            filter, (struct subject){map_node(selection->map, ref->node)->guid, ref->port, false});
}
