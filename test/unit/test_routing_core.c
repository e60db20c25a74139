/* The graph, the turn sets, the verifier and the quality figures, beside naive versions. */
#include <string.h>

#include "core/base/random.h"
#include "core/map/draft.h"
#include "core/map/from_fabric.h"
#include "routing/acyclic.h"
#include "routing/balance.h"
#include "routing/quality.h"
#include "routing/verify.h"
#include "test/support/routed.h"
#include "test/support/unit.h"

enum { MOST_SWITCHES = 8, RING_SIZE = 5 };

static const struct link_rate hdr = {4, SPEED_HDR};

/* Port 1 of each switch leads to port 2 of the next, and port 3 to a host. */
static struct fabric *ring(void)
{
    struct fabric *fabric = fabric_new();
    for (unsigned at = 0; at < RING_SIZE; at++)
        fabric_add_node(fabric, NODE_SWITCH, 0x100 * (at + 1), 6, "switch");
    for (unsigned at = 0; at < RING_SIZE; at++) {
        fabric_connect(fabric, at, 1, (at + 1) % RING_SIZE, 2, hdr);
        fabric_connect(fabric, at, 3,
                       fabric_add_node(fabric, NODE_CA, 0x1000 * (at + 1), 1, "host"), 1, hdr);
    }
    return fabric;
}

static struct routed clockwise_ring(void)
{
    struct routed routed = route_fabric(ring(), 0);
    for (uint32_t index = 0; index < routed.graph->endport_count; index++)
        for (uint32_t at = 0; at < RING_SIZE; at++)
            if (at != routed.graph->endports[index].home)
                routes_edit_lft(routed.routes, routed.graph,
                                at)[routed.graph->endports[index].lid] = 1;
    return routed;
}

static struct verdict judge(const struct routed *routed, bool hosts_only)
{
    return verify_routes(&(struct verify_request){routed->graph, routed->routes, hosts_only}, NULL);
}

static void the_graph_holds_only_what_routes_can_use(void **state)
{
    struct fabric *fabric = ring();
    fabric_connect(fabric, 0, 4, 0, 5, hdr);
    fabric_connect(
        fabric, 0, 6,
        fabric_add_node(fabric, NODE_CA, 0x9000, 1, "Mellanox Technologies Aggregation Node"), 1,
        hdr);
    struct map *map = map_from_fabric(fabric, 0);
    fabric_free(fabric);
    draft_edit_port(map, port_ref(3, 1))->exclusion = EXCLUDED_FLAPPING;
    draft_edit_port(map, port_ref(3, 2))->state = PORT_DOWN;
    draft_set_lid(map, map_port(map, port_ref(2, 3))->peer, 0, 0);

    struct routed routed = route_map(map);
    assert_int_equal(routed.graph->switch_count, 4);
    assert_int_equal(routed.graph->channel_count, 6);
    assert_int_equal(routed.graph->host_count, 3);
    assert_int_equal(routed.graph->endport_count, 4 + 3 + 1);
    assert_null(routes_lft(routed.routes, map_node(map, 3)));
    routed_free(&routed);
}

static void two_hosts_need_no_switch(void **state)
{
    struct fabric *fabric = fabric_new();
    fabric_add_node(fabric, NODE_CA, 0x10, 1, "a");
    fabric_add_node(fabric, NODE_CA, 0x20, 1, "b");
    fabric_connect(fabric, 0, 1, 1, 1, hdr);
    struct routed routed = route_fabric(fabric, 0);
    assert_int_equal(routed.graph->host_count, 2);
    struct verdict verdict = judge(&routed, true);
    assert_true(verdict_is_sound(&verdict));
    assert_true(
        quality_measure(&(struct quality_request){routed.graph, routed.routes, 10}).bandwidth == 1);
    routed_free(&routed);
}

/* Strikes out channels that turn into none that is left, for as long as there are any. */
static bool has_cycle(const struct turns *turns)
{
    uint32_t count = turns->graph->channel_count, left = count;
    bool *struck = NEW_ARRAY(bool, count);
    for (uint32_t before = NO_INDEX; left < before;) {
        before = left;
        for (uint32_t in = 0; in < count; in++) {
            bool leads_on = struck[in];
            FOR_EACH_OUTPUT(out, turns->graph, turns->graph->channels[in].to)
                leads_on |= turns_has(turns, in, out) && !struck[out];
            left -= !leads_on;
            struck[in] |= !leads_on;
        }
    }
    free(struck);
    return left > 0;
}

static struct verdict judge_naively(const struct routed *routed, bool hosts_only,
                                    struct turns *turns)
{
    const struct graph *graph = routed->graph;
    struct verdict verdict = {0};
    for (uint32_t source = 0; source < graph->switch_count; source++)
        for (uint32_t index = 0; index < graph->endport_count; index++) {
            const struct endport *target = &graph->endports[index];
            if (hosts_only && (target->kind != ENDPORT_HOST || !graph->switches[source].host_count))
                continue;
            uint32_t path[MOST_SWITCHES], length = routed_path(routed, source, target->lid, path);
            uint32_t last = length ? graph->channels[path[length - 1]].to : source;
            unsigned port = routes_at(routed->routes, graph, last)->lft[target->lid];
            for (uint32_t hop = 1; hop < length; hop++)
                turns_add(turns, path[hop - 1], path[hop]);
            if (length == graph->switch_count) {
                verdict.looping++;
                turns_add(turns, path[length - 1], graph_channel_at(graph, last, port));
            } else {
                verdict.unreachable += last != target->home || port != target->home_port;
            }
        }
    verdict.credit_loop_length = has_cycle(turns);
    return verdict;
}

static void assert_same_turns(const struct turns *a, const struct turns *b)
{
    assert_memory_equal(a->rows, b->rows, a->graph->channel_count * a->words * sizeof *a->rows);
}

static void spoil_an_entry(struct routed *routed, uint64_t *seed)
{
    const struct graph *graph = routed->graph;
    uint32_t at = random_below(seed, graph->switch_count), port = random_below(seed, 256);
    const struct graph_switch *here = &graph->switches[at];
    if (here->channel_count && random_below(seed, 6))
        port = graph->channels[here->first_channel + random_below(seed, here->channel_count)].port;
    routes_edit_lft(routed->routes, graph,
                    at)[random_below(seed, graph->map->top_lid + 2) % graph->lid_limit] = port;
}

static struct routed route_with_any_turn(uint64_t seed)
{
    struct routed routed = route_fabric(load_fabric("random:8,3,2", 0, seed), 0);
    balance_routes(&(struct engine_job){.graph = routed.graph, .routes = routed.routes},
                   &(struct balance_plan){.passes = 1});
    return routed;
}

static void the_verifier_agrees_with_following_every_route(void **state)
{
    unsigned sound = 0, lost = 0, looping = 0, only_credit_loop = 0;
    for (uint64_t round = 1; round <= 60; round++) {
        struct routed routed = round % 4 ? route_fabric(tangled_fabric(round, MOST_SWITCHES), 0)
                                         : route_with_any_turn(round);
        uint64_t seed = round;
        for (unsigned step = 0; step < 12; step++) {
            struct turns *expected_turns = turns_new(routed.graph, 1), *turns;
            struct verdict expected = judge_naively(&routed, step % 2, expected_turns);
            struct verdict found = verify_routes(
                &(struct verify_request){routed.graph, routed.routes, step % 2}, &turns);
            assert_int_equal(found.unreachable, expected.unreachable);
            assert_int_equal(found.looping, expected.looping);
            assert_int_equal(found.credit_loop_length > 0, expected.credit_loop_length);
            assert_int_equal(found.fault.text[0] == 0, verdict_delivers(&found));
            assert_same_turns(turns, expected_turns);
            sound += verdict_is_sound(&found);
            lost += found.unreachable > 0;
            looping += found.looping > 0;
            only_credit_loop += verdict_delivers(&found) && found.credit_loop_length;
            turns_free(turns);
            turns_free(expected_turns);
            spoil_an_entry(&routed, &seed);
        }
        routed_free(&routed);
    }
    assert_true(sound && lost && looping && only_credit_loop);
}

static void missing_tables_lose_every_route(void **state)
{
    struct routed routed = route_fabric(ring(), 0);
    shared_unref(routed.routes);
    routed.routes = routes_from_switches(routed.graph);
    struct verdict verdict = judge(&routed, false);
    assert_int_equal(verdict.unreachable, RING_SIZE * 2 * RING_SIZE);
    assert_non_null(strstr(verdict.fault.text, "has no entry"));
    routed_free(&routed);
}

static void a_credit_loop_is_spelled_out(void **state)
{
    struct routed routed = clockwise_ring();
    struct verdict verdict = judge(&routed, false);
    assert_true(verdict_delivers(&verdict));
    assert_int_equal(verdict.credit_loop_length, RING_SIZE);
    assert_non_null(
        strstr(verdict.credit_loop.text, "0200) port 1 -> \"switch\" (0x0000000000000300) port 1"));
    routed_free(&routed);
}

static void the_verifier_follows_sls(void **state)
{
    struct routed routed = clockwise_ring();
    const struct graph *graph = routed.graph;
    routed.routes->uses_sls = true;
    assert_int_equal(judge(&routed, false).credit_loop_length, RING_SIZE);

    /* The routes that wrap round get SL 1 or 2, so that no VL goes all the way. */
    for (uint32_t at = 0; at < RING_SIZE; at++) {
        uint8_t *sls = routes_at(routed.routes, graph, at)->path_sls =
            shared_new(graph->lid_limit, NULL);
        for (uint32_t index = 0; index < graph->endport_count; index++)
            if (graph->endports[index].home < at)
                sls[graph->endports[index].lid] = at > 2 ? 1 : 2;
    }
    struct verdict verdict = judge(&routed, false);
    assert_true(verdict_is_sound(&verdict));

    size_t size = routes_sl2vl_offset(graph->switches[0].node, 0, 7);
    for (uint32_t at = 0; at < RING_SIZE; at++)
        routes_at(routed.routes, graph, at)->sl2vl = shared_edit(NULL, size, 0x33);
    assert_non_null(strstr(judge(&routed, false).credit_loop.text, "VL 3"));
    memset(routes_at(routed.routes, graph, 0)->sl2vl, 0xff, size);
    assert_non_null(strstr(judge(&routed, false).fault.text, "SL2VL"));
    routed_free(&routed);
}

static void the_guard_refuses_exactly_the_turns_that_close_a_cycle(void **state)
{
    for (uint64_t round = 1; round <= 6; round++) {
        struct routed routed = route_fabric(load_fabric("random:10,3,1", 0, round), 0);
        const struct graph *graph = routed.graph;
        struct turns *turns = turns_new(graph, 1);
        struct acyclic *acyclic = acyclic_new(turns);
        uint64_t seed = round;
        for (unsigned step = 0; step < 200; step++) {
            uint32_t in = random_below(&seed, graph->channel_count);
            const struct graph_switch *middle = &graph->switches[graph->channels[in].to];
            uint32_t out = middle->first_channel + random_below(&seed, middle->channel_count);
            bool added = acyclic_add(acyclic, in, out);
            assert_int_equal(turns_has(turns, in, out), added);
            turns_add(turns, in, out);
            assert_int_equal(has_cycle(turns), !added);
            if (!added || step % 7 == 0)
                turns_remove(turns, in, out);
        }
        acyclic_free(acyclic);
        turns_free(turns);
        routed_free(&routed);
    }
}

static uint32_t same_channel(const struct graph *to, const struct graph *from, uint32_t index)
{
    return graph_channel_at(to, from->channels[index].from, from->channels[index].port);
}

static void stored_turns_outlive_a_cut(void **state)
{
    struct routed routed = route_fabric(load_fabric("hyperx:4,4,1", 0, 1), 0);
    struct turns *used, *loaded = turns_load(routed.graph, routed.routes);
    verify_routes(&(struct verify_request){routed.graph, routed.routes, .with_tree = true}, &used);
    assert_same_turns(loaded, used);
    turns_free(loaded);

    struct map *draft = draft_from(routed.map);
    draft_unlink(draft,
                 port_ref(routed.graph->switches[0].node->id, routed.graph->channels[1].port));
    struct graph *graph = graph_build(draft);
    loaded = turns_load(graph, routed.routes);
    for (uint32_t in = 0; in < graph->channel_count; in++)
        FOR_EACH_OUTPUT(out, graph, graph->channels[in].to)
            assert_int_equal(turns_has(loaded, in, out),
                             turns_has(used, same_channel(routed.graph, graph, in),
                                       same_channel(routed.graph, graph, out)));
    turns_free(loaded);
    turns_free(used);
    graph_free(graph);
    shared_unref(draft);
    routed_free(&routed);
}

static void quality_matches_figures_worked_out_on_paper(void **state)
{
    struct routed routed = clockwise_ring();
    struct quality quality =
        quality_measure(&(struct quality_request){routed.graph, routed.routes});
    assert_int_equal(quality.worst_load, 1 + 2 + 3 + 4);
    assert_int_equal(quality.most_hops, 4);
    assert_true(quality.mean_hops == 2.5);
    routed_free(&routed);

    /* One host on each side of a cable a quarter as fast as they are. */
    struct fabric *fabric = fabric_new();
    for (unsigned at = 0; at < 2; at++)
        fabric_add_node(fabric, NODE_SWITCH, 0x100 * (at + 1), 2, "switch");
    for (unsigned at = 0; at < 2; at++)
        fabric_connect(fabric, at, 2,
                       fabric_add_node(fabric, NODE_CA, 0x1000 * (at + 1), 1, "host"), 1, hdr);
    fabric_connect(fabric, 0, 1, 1, 1, (struct link_rate){1, SPEED_HDR});
    routed = route_fabric(fabric, 0);
    struct quality_request request = {routed.graph, routed.routes, 1000};
    assert_true(quality_bandwidth(&request) == 1);
    request.count_rates = true;
    /* In half the permutations each sends to itself. */
    assert_float_equal(quality_bandwidth(&request), (0.25 + 1) / 2, 0.04);
    routed_free(&routed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_graph_holds_only_what_routes_can_use),
        cmocka_unit_test(two_hosts_need_no_switch),
        cmocka_unit_test(the_verifier_agrees_with_following_every_route),
        cmocka_unit_test(missing_tables_lose_every_route),
        cmocka_unit_test(a_credit_loop_is_spelled_out),
        cmocka_unit_test(the_verifier_follows_sls),
        cmocka_unit_test(the_guard_refuses_exactly_the_turns_that_close_a_cycle),
        cmocka_unit_test(stored_turns_outlive_a_cut),
        cmocka_unit_test(quality_matches_figures_worked_out_on_paper),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
