/* The verifier of changes, against the one that reads everything. */
#include <string.h>

#include "core/base/random.h"
#include "core/map/draft.h"
#include "routing/verify.h"
#include "routing/verify_change.h"
#include "test/support/routed.h"
#include "test/support/unit.h"

static bool passes(const struct routed *old, const struct graph *graph, const struct routes *routes,
                   struct error *fault)
{
    struct change_proof proof = {0};
    bool is_sound = verify_change(&(struct change_check){graph, old->graph, routes, old->routes},
                                  &proof, fault);
    free(proof.order);
    return is_sound;
}

static uint32_t any_channel(const struct graph *graph, uint64_t *seed)
{
    return random_below(seed, graph->channel_count);
}

/* What a correct repair would store, or sometimes less. */
static void store_turns(const struct graph *graph, struct routes *routes, uint64_t *seed)
{
    struct turns *used;
    verify_routes(&(struct verify_request){graph, routes, .with_tree = true}, &used);
    uint32_t in = any_channel(graph, seed), out = turns_next(used, in, 0);
    if (out != NO_INDEX && !random_below(seed, 4))
        turns_remove(used, in, out);
    turns_store(used, routes);
    turns_free(used);
}

static bool stores_every_turn(const struct graph *graph, const struct routes *routes)
{
    struct turns *used, *stored = turns_load(graph, routes);
    verify_routes(&(struct verify_request){graph, routes, .with_tree = true}, &used);
    turns_merge(used, stored);
    bool is_same = !memcmp(used->rows, stored->rows,
                           (size_t)graph->channel_count * used->words * sizeof *used->rows);
    turns_free(used);
    turns_free(stored);
    return is_same;
}

static void it_passes_just_what_the_whole_verifier_does(void **state)
{
    static const char *const shapes[] = {"fattree:4,3", "torus:4,3,1,2", "random:12,4,3"};
    unsigned passed = 0, failed = 0;
    for (uint64_t round = 1; round <= 15; round++) {
        struct routed old =
            route_fabric(load_fabric(shapes[round % ARRAY_SIZE(shapes)], 0, round), 0);
        const struct graph *graph = old.graph;
        for (uint64_t trial = 0, seed = round; trial < 100; trial++) {
            struct routes *routes = routes_copy(old.routes, graph);
            for (unsigned edits = 1 + trial % 3; edits--;) {
                const struct channel *link = &graph->channels[any_channel(graph, &seed)];
                unsigned lid = graph->endports[random_below(&seed, graph->endport_count)].lid;
                routes_edit_lft(routes, graph, link->from)[lid] =
                    trial % 10 ? link->port : random_below(&seed, 256);
            }
            if (trial % 4)
                store_turns(graph, routes, &seed);
            struct verdict whole =
                verify_routes(&(struct verify_request){graph, routes, .with_tree = true}, NULL);
            bool is_sound = passes(&old, graph, routes, NULL),
                 has_turns = stores_every_turn(graph, routes);
            /* Turns that are stored and no longer used can close a cycle, too. */
            if (is_sound)
                assert_true(verdict_is_sound(&whole) && has_turns);
            else if (trial % 4)
                assert_false(verdict_is_sound(&whole) && has_turns);
            *(is_sound ? &passed : &failed) += 1;
            shared_unref(routes);
        }
        routed_free(&old);
    }
    assert_true(passed > 100 && failed > 100);
}

static void assert_refused_on(const struct routed *old, struct map *map, const char *why)
{
    struct graph *graph = graph_build(map);
    struct routes *routes = routes_copy(old->routes, graph);
    struct error fault;
    assert_false(passes(old, graph, routes, &fault));
    assert_non_null(strstr(fault.text, why));
    shared_unref(routes);
    graph_free(graph);
    shared_unref(map);
}

static void tables_that_did_not_follow_the_map_are_refused(void **state)
{
    struct routed old = route_fabric(load_fabric("fattree:4,2", 0, 0), 0);
    const struct graph *graph = old.graph;
    for (uint32_t channel = 0; channel < graph->channel_count; channel++) {
        struct map *cut = draft_from(old.map);
        draft_unlink(cut, port_ref(graph->switches[graph->channels[channel].from].id,
                                   graph->channels[channel].port));
        assert_refused_on(&old, cut, "leads nowhere");
    }
    struct map *moved = draft_from(old.map);
    draft_set_lid(moved, graph->endports[0].ref, graph->lid_limit - 1, 0);
    assert_refused_on(&old, moved, "leads nowhere");

    struct map *fixed = draft_from(old.map);
    struct node *node = draft_edit_node(fixed, graph->switches[0].id);
    node->lft = shared_copy(routes_lft(old.routes, node));
    node->lft[graph->endports[graph->endport_count - 1].lid] = NO_ROUTE;
    node->lft_is_fixed = true;
    assert_refused_on(&old, fixed, "cannot be written");
    routed_free(&old);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_passes_just_what_the_whole_verifier_does),
        cmocka_unit_test(tables_that_did_not_follow_the_map_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
