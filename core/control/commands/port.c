/* weftctl port: disables, enables or resets a link, at the end that the SM can still reach. */
#include <errno.h>
#include <string.h>

#include "core/control/capacity.h"
#include "core/control/commands/commands.h"
#include "core/control/disabled.h"
#include "core/control/output.h"
#include "core/control/selection.h"
#include "core/control/state.h"
#include "core/control/watch/watch.h"
#include "core/ha/relay.h"
#include "core/ha/store/kinds.h"
#include "core/policy/findings.h"
#include "core/sweep/places.h"

static const struct verb {
    const char *name, *done;
} verbs[] = {[PORT_DISABLE] = {"disable", "Disabled"},
             [PORT_ENABLE] = {"enable", "Enabled"},
             [PORT_RESET] = {"reset", "Reset"}};

struct operation {
    struct request *request;
    struct sm *sm;
    struct sm_status status;
    enum port_action action;
    const struct map *present, *map;
    struct port_ref end, far; /* the end that is written to, and the other or none */
    unsigned cut_off;         /* the nodes that only this link leads to */
};

static int find_named_port(struct operation *operation, struct selection *selection,
                           struct error *error)
{
    const char *text = request_argument(operation->request, 1);
    int code = selection_add(selection, text, error);
    if (code)
        return code;
    port_list ports = selection_list_ports(selection);
    struct port_ref first = *selection->ports.items;
    if (ports.count == 1 && (first.port || !map_is_switch(operation->map, first.node)))
        operation->end = *ports.items;
    else
        code = error_set(error, ENOTUNIQ,
                         "\"%s\" is not one port; give NODE:PORT, or the whole name of an adapter",
                         text);
    VECTOR_FREE(&ports);
    return code;
}

/* By node id, for the caller to free: 1 + the hops from the SM without that link, or 0. */
static uint32_t *find_distances(const struct map *map, struct port_ref without)
{
    uint32_t *distances = NEW_ARRAY(uint32_t, map->node_limit + 1);
    uint32_t *queue = NEW_ARRAY(uint32_t, map->node_limit + 1), count = 1;
    distances[queue[0] = map->local.node] = 1;
    for (uint32_t at = 0; at < count; at++) {
        const struct node *node = map_node(map, queue[at]);
        FOR_EACH_PORT(number, node) {
            struct port_ref end = port_ref(node->id, number), peer = node->ports[number].peer;
            if (peer.node && !distances[peer.node] && !port_ref_equal(end, without) &&
                !port_ref_equal(peer, without) &&
                (node->type == NODE_SWITCH || port_ref_equal(end, map->local)))
                distances[queue[count++] = peer.node] = distances[node->id] + 1;
        }
    }
    free(queue);
    return distances;
}

static bool has_order(const struct operation *operation, struct port_ref ref)
{
    const struct order_book *book = store_hold(sm_store(operation->sm), NULL);
    bool has = ref.node && book_find_port_order(book, KIND_DISABLE,
                                                map_node(operation->map, ref.node)->guid, ref.port);
    shared_unref(book);
    return has;
}

/* The lower, the better an end is to write to. 0 is one that is disabled already. */
static uint32_t rank_end(const struct operation *operation, struct port_ref ref,
                         const uint32_t *distances)
{
    const struct map *present = operation->present;
    bool is_here = map_is_switch(present, ref.node);
    if (has_order(operation, ref) || (is_here && port_is_disabled(map_port(present, ref))))
        return 0;
    return !is_here ? UINT32_MAX : distances[ref.node] ? distances[ref.node] : UINT32_MAX - 1;
}

/* A port that is disabled on the far side of a link could never be enabled through it. */
static int choose_end(struct operation *operation, struct error *error)
{
    const struct map *present = operation->present;
    struct port_ref near = operation->end, far = map_port(operation->map, near)->peer;
    uint32_t *distances = find_distances(present, near);
    uint32_t ranks[] = {rank_end(operation, near, distances), rank_end(operation, far, distances)};
    FOR_EACH_NODE(node, present)
        operation->cut_off += !distances[node->id];
    free(distances);
    operation->end = ranks[1] < ranks[0] ? far : near;
    operation->far = ranks[1] < ranks[0] ? near : far;
    if (ranks[0] == UINT32_MAX && ranks[1] == UINT32_MAX)
        return error_set(error, ENOENT, "%s is not cabled to a switch that is in the subnet",
                         port_name(operation->map, near).text);
    return 0;
}

static bool is_own_link(const struct operation *operation)
{
    return port_ref_equal(operation->far, operation->present->local);
}

static bool leads_to_sm(const struct operation *operation)
{
    const struct port *far = map_port(operation->map, operation->far);
    for (unsigned i = 0; i < operation->status.peer_count; i++)
        if (far->guid == operation->status.peers[i].port_guid)
            return true;
    return false;
}

static int check_harm(const struct operation *operation, struct error *error)
{
    const struct map *map = operation->map;
    struct name name = port_name(map, operation->end);
    const char *verb = verbs[operation->action].name;
    const struct port *port = map_port(operation->present, operation->end);
    if (!port || !port->peer.node)
        return 0;
    if (is_own_link(operation) || leads_to_sm(operation))
        return error_set(error, ENOTEMPTY, "cannot %s %s without --force: it would cut off %s",
                         verb, name.text, is_own_link(operation) ? "this SM" : "another SM");
    if (!map_is_switch(map, operation->far.node))
        return 0;
    if (operation->cut_off)
        return error_set(error, ENOTEMPTY,
                         "cannot %s %s without --force: it would split the fabric, and cut off %u "
                         "of its nodes",
                         verb, name.text, operation->cut_off);
    struct capacity capacity = capacity_without(map, operation->end);
    if (operation->action == PORT_DISABLE && capacity.is_reduced && capacity.share < 0.5)
        return error_set(error, ENOTEMPTY, "cannot %s %s without --force: it would leave %s", verb,
                         name.text, capacity_text(map, &capacity).text);
    return 0;
}

static int check(const struct operation *operation, struct error *error)
{
    const struct port *port = map_port(operation->present, operation->end);
    if (operation->status.state != SM_MASTER)
        return relay_refuse(operation->sm, error);
    if (operation->action == PORT_RESET &&
        (has_order(operation, operation->end) || (port && port_is_disabled(port))))
        return error_set(error, EPERM, "%s is disabled; weftctl port enable turns it on",
                         port_name(operation->map, operation->end).text);
    return operation->action == PORT_ENABLE || request_option(operation->request, "force")
               ? 0
               : check_harm(operation, error);
}

/* Returns whether the book changed. An SM must not undo the rescue of its own link. */
static bool store(const struct operation *operation, const struct place *at,
                  const struct place *far)
{
    struct store *book = sm_store(operation->sm);
    if (operation->action == PORT_ENABLE) {
        bool had_far =
            far->guid && store_port_order(book, KIND_DISABLE, far->guid, far->port, NULL);
        return store_port_order(book, KIND_DISABLE, at->guid, at->port, NULL) || had_far;
    }
    if (operation->action == PORT_RESET || is_own_link(operation))
        return false;
    store_disable(book, at, far);
    return true;
}

static void answer(const struct operation *operation, const struct place *at, const char *warning)
{
    const struct map *now = map_hold(sm_maps(operation->sm));
    const struct port *port = map_port(now, find_node_port(now, at->guid, at->port));
    bool is_off = operation->action == PORT_DISABLE;
    const char *state = port_state_name(port && !is_off ? port->state : PORT_DOWN);
    const char *sequel = is_off ? ""
                         : port && port->state == PORT_ACTIVE
                             ? " Its link is Active."
                             : " Its link is not Active yet; see weftctl why.";
    json_t *warnings = json_array();
    if (warning)
        json_array_append_new(warnings, json_text("%s", warning));
    if (is_off && is_own_link(operation))
        json_array_append_new(warnings, json_string("this SM is cut off, so only the switch's "
                                                    "console or another host can enable the port"));
    const struct map *map = operation->map;
    reply_fields(operation->request,
                 json_pack("{so so sb ss so}", "port", json_port(map, operation->end), "peer",
                           json_port(map, operation->far), "disabled", is_off, "state", state,
                           "warnings", warnings),
                 "%s %s%s%s.%s", verbs[operation->action].done, port_name(map, operation->end).text,
                 operation->far.node ? ", which leads to " : "",
                 operation->far.node ? port_name(map, operation->far).text : "", sequel);
    shared_unref(now);
}

static int carry_out(struct operation *operation, struct error *error)
{
    struct place at = place_of(operation->map, operation->end),
                 far = place_of(operation->map, operation->far);
    bool is_stored = store(operation, &at, &far);
    /* The port is under maintenance from before its link goes down. */
    if (operation->action == PORT_DISABLE)
        watch_catch_up(operation->request->control->watch);
    struct error failure;
    int code = sm_order(operation->sm,
                        &(struct sm_order){ORDER_SET_PORT, .guid = at.guid, .port = at.port,
                                           .action = operation->action},
                        &failure);
    if (code && code != EHOSTUNREACH && !(is_own_link(operation) && code == EAGAIN))
        return error_set(error, is_stored ? EINPROGRESS : code, "%s %s %s: %s",
                         is_stored ? "the order is saved, but could not yet" : "cannot",
                         verbs[operation->action].name,
                         port_name(operation->map, operation->end).text, failure.text);
    answer(operation, &at, code == EHOSTUNREACH && is_stored ? failure.text : NULL);
    return 0;
}

int command_port(struct request *request, struct error *error)
{
    int action = words_find(WORDS(verbs), request_argument(request, 0));
    if (action < 0)
        return error_set(error, WRONG_USAGE, "usage: weftctl port %s", request->command->usage);
    request_begin_acting(request);
    struct selection selection = selection_new(request->control, request->map);
    struct operation operation = {request, request->control->settings.sm, .action = action,
                                  .present = request->map, .map = selection.map};
    sm_read_status(operation.sm, &operation.status);
    int code = find_named_port(&operation, &selection, error);
    if (!code)
        code = choose_end(&operation, error);
    if (!code) {
        request->subject = place_of(operation.map, operation.end);
        request->subject_peer = place_of(operation.map, operation.far);
        code = check(&operation, error);
    }
    if (!code)
        code = carry_out(&operation, error);
    request_end_acting(request);
    selection_destroy(&selection);
    return code;
}
