/*
 * weftctl plan: takes a link or a switch out of a copy of the map, and repairs the routes as the
 * daemon would. Nothing is sent.
 */
#include <errno.h>

#include "core/base/thread.h"
#include "core/control/commands/commands.h"
#include "core/control/commands/figures.h"
#include "core/control/lookup.h"
#include "core/control/output.h"
#include "core/map/draft.h"
#include "routing/live/live.h"
#include "routing/live/plan.h"

enum { MOST_SHOWN = 20 };

static int check_target(const struct map *map, struct port_ref target, struct error *error)
{
    const struct node *node = map_node(map, target.node);
    if (target.port && !node->ports[target.port].peer.node)
        return error_set(error, EINVAL, "%s has no cable", port_name(map, target).text);
    if (!target.port && node->type != NODE_SWITCH)
        return error_set(error, EINVAL, "%s is not a switch; name one of its ports",
                         node_name(node).text);
    return 0;
}

/* The switches of the result hold the routes. */
static struct map *map_without(const struct map *map, const struct routes *routes,
                               struct port_ref target)
{
    struct map *draft = draft_from(map);
    draft_set_routes(draft, routes);
    FOR_EACH_SWITCH(node, map)
        if (!node->lft)
            draft_edit_node(draft, node->id)->lft = shared_ref(routes_lft(routes, node));
    FOR_EACH_PORT(number, map_node(map, target.node))
        if (!target.port || number == target.port)
            draft_unlink(draft, port_ref(target.node, number));
    return draft;
}

static json_t *list_cut_off(const struct graph *before, const struct graph *after,
                            struct port_ref target)
{
    json_t *ports = json_array();
    for (uint32_t index = 0; index < before->endport_count; index++) {
        const struct endport *endport = &before->endports[index];
        bool stays =
            endport->lid < after->lid_limit && after->lid_endports[endport->lid] != NO_INDEX;
        if (!stays && !port_ref_equal(endport->ref, target))
            json_array_append_new(ports, json_port(before->map, endport->ref));
    }
    return ports;
}

static json_t *count_writes(const struct map *map, const struct routes *routes)
{
    struct plan *plan = plan_new(map, routes);
    json_int_t writes = 0, stages = 0;
    for (struct lft_write write; plan_next_stage(plan); stages++)
        while (plan_next_write(plan, &write))
            writes++;
    json_t *cost = json_pack("{sI sI sI}", "blocks", writes, "stages", stages, "interrupted",
                             (json_int_t)plan_interrupted(plan));
    plan_free(plan);
    return cost;
}

static void print_answer(struct request *request, const json_t *answer)
{
    FILE *out = request->out;
    const json_t *cut_off = json_object_get(answer, "cut_off");
    const json_t *writes = json_object_get(answer, "writes");
    size_t count = json_array_size(cut_off);
    fprintf(out, "Removing %s\nCut off:      %zu ports\n", member_text(answer, "removed"), count);
    for (size_t i = 0; i < count && i < MOST_SHOWN; i++) {
        fputs("  ", out);
        print_value(request, out, json_array_get(cut_off, i));
        fputc('\n', out);
    }
    if (count > MOST_SHOWN)
        fprintf(out, "  and %zu more, which --json lists\n", count - MOST_SHOWN);
    fprintf(out, "Moved:        %.0f table entries\nWrites:       %.0f blocks in %.0f stages\n",
            member_number(answer, "entries_moved"), member_number(writes, "blocks"),
            member_number(writes, "stages"));
    fputs("\nBefore\n", out);
    figures_print(request, json_object_get(answer, "before"));
    fputs("\nAfter\n", out);
    figures_print(request, json_object_get(answer, "after"));
}

static int foresee(struct request *request, const struct routes *routes, struct port_ref target,
                   struct error *error)
{
    const struct map *map = request->map;
    struct map *reduced = map_without(map, routes, target);
    struct change change;
    const struct routes *repaired =
        routes_update(&(struct reroute_request){.map = reduced}, &change, error);
    if (repaired) {
        struct graph *before = graph_build(map), *after = graph_build(reduced);
        unsigned threads = request->control ? 1 : thread_cpu_count();
        struct name name =
            target.port ? port_name(map, target) : node_name(map->nodes[target.node]);
        reply(request,
              json_pack("{so so sI so so so}", "removed", json_text("%s", name.text), "cut_off",
                        list_cut_off(before, after, target), "entries_moved",
                        (json_int_t)change.entries, "writes", count_writes(reduced, repaired),
                        "before", figures_measure(before, routes, threads), "after",
                        figures_measure(after, repaired, threads)),
              print_answer);
        graph_free(before);
        graph_free(after);
    }
    shared_unref(repaired);
    shared_unref(reduced);
    return repaired ? 0 : EINVAL;
}

int command_plan(struct request *request, struct error *error)
{
    const struct map *map = request->map;
    struct port_ref target;
    int code = lookup_port(map, request_argument(request, 0), &target, error);
    if (!code)
        code = check_target(map, target, error);
    if (code)
        return code;
    struct change change;
    const struct routes *routes =
        map->routes ? shared_ref(map->routes)
                    : routes_update(&(struct reroute_request){.map = map}, &change, error);
    code = routes ? foresee(request, routes, target, error) : EINVAL;
    shared_unref(routes);
    return code;
}
