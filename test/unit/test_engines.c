/* The named engines: what each promises on any fabric, the chain, and the option files. */
#include "core/base/log.h"
#include "routing/engines/hops.h"
#include "routing/quality.h"
#include "test/support/engines.h"
#include "test/support/unit.h"

enum { LONGEST_PATH = 512 };

static const struct promise {
    const char *engine;
    bool is_shortest, has_no_credit_loop, never_refuses;
} promises[] = {
    {"minhop", true, false, true}, {"dor", true, false, true},    {"sssp", true, false, true},
    {"dfsssp", true, true, false}, {"lash", true, true, false},   {"updn", false, true, false},
    {"dnup", false, true, true},   {"ftree", false, true, false}, {"nue", false, true, true},
};

static void assert_shortest(const struct routed *routed)
{
    const struct graph *graph = routed->graph;
    struct hops *hops = hops_new(graph, NULL);
    uint32_t path[LONGEST_PATH], order[LONGEST_PATH], searched[LONGEST_PATH];
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        order[0] = at;
        graph_search(graph, order, 1, searched);
        for (const struct endport *to = graph->endports;
             to < graph->endports + graph->endport_count; to++) {
            assert_int_equal(hops_from(hops, at)[to->home], searched[to->home]);
            assert_int_equal(routed_path(routed, at, to->lid + to->lid_count - 1, path),
                             searched[to->home]);
        }
    }
    hops_free(hops);
}

/* dor and lash give whole switches the same routes, which are then counted in one go. */
static void assert_loads_add_up(const struct routed *routed)
{
    const struct graph *graph = routed->graph;
    uint64_t *loads = quality_loads(graph, routed->routes, 1);
    uint32_t path[LONGEST_PATH];
    for (const struct endport *to = graph->endports; to < graph->endports + graph->endport_count;
         to++)
        for (uint32_t at = 0; at < graph->switch_count && to->kind == ENDPORT_HOST; at++)
            for (uint32_t hop = routed_path(routed, at, to->lid, path); hop-- > 0;)
                loads[path[hop]] -= graph->switches[at].host_count;
    for (uint32_t channel = 0; channel < graph->channel_count; channel++)
        assert_int_equal(loads[channel], 0);
    free(loads);
}

static bool keeps(const struct promise *promise, const struct fabric *fabric, const char *lmc,
                  const char *roots)
{
    struct routed routed = try_routing(fabric,
                                       FLAGS("-R", promise->engine, "-l", lmc, "--nue_max_num_vls",
                                             "3", roots ? "-a" : NULL, roots),
                                       NULL);
    assert_non_null(routed.routes);
    struct verdict verdict = verify_routes(
        &(struct verify_request){routed.graph, routed.routes, .with_tree = true}, NULL);
    bool is_used = !routed.routes->passed_over;
    assert_string_equal(routed.routes->engine, is_used ? promise->engine : "auto");
    assert_true(verdict_delivers(&verdict));
    assert_int_equal(routed.routes->credit_loop != NULL, verdict.credit_loop_length != 0);
    assert_true(is_used || !promise->never_refuses);
    assert_false(verdict.credit_loop_length && promise->has_no_credit_loop);
    assert_loads_add_up(&routed);
    if (is_used && promise->is_shortest)
        assert_shortest(&routed);
    routed_free(&routed);
    return is_used;
}

/* An LMC gives hosts several LIDs and a switch with a base port 0 only one. */
static void every_engine_keeps_its_promises_on_tangled_fabrics(void **state)
{
    const char *many = getenv("WEFT_TEST_SEEDS");
    unsigned seeds = many ? strtoul(many, NULL, 10) : 16, used[ARRAY_SIZE(promises)] = {0};
    for (uint64_t seed = 1; seed <= seeds; seed++) {
        struct fabric *fabric = tangled_fabric(seed, 12);
        const struct fabric_node *nodes = fabric->nodes.items;
        const char *roots = scratch_file("roots", "%#lx\n%#lx\n", (unsigned long)nodes[0].guid,
                                         (unsigned long)nodes[seed % fabric->nodes.count].guid);
        for (size_t i = 0; i < ARRAY_SIZE(promises); i++)
            used[i] += keeps(&promises[i], fabric, seed % 3 ? "0" : "2", seed % 2 ? roots : NULL);
        fabric_free(fabric);
    }
    for (size_t i = 0; i < ARRAY_SIZE(promises); i++)
        assert_true(used[i] >= seeds / 4);
}

static void tables_do_not_depend_on_threads(void **state)
{
    struct fabric *fabric = load_fabric("fattree:16,3", 2, 7);
    const char *engines[] = {"minhop", "updn", "ftree"};
    for (size_t i = 0; i < ARRAY_SIZE(engines); i++) {
        struct routed one = must_route(
            fabric, FLAGS("-R", engines[i], "--threads", "1", "--scatter_ports", "5", "-l", "1"));
        struct routed many = must_route(
            fabric, FLAGS("-R", engines[i], "--threads", "5", "--scatter_ports", "5", "-l", "1"));
        assert_true(graph_workers(many.graph, 5) > 1);
        assert_true(same_tables(&one, &many));
        routed_free(&one);
        routed_free(&many);
    }
    fabric_free(fabric);
}

/* Enough hosts for the balancer to work in batches, in a number that leaves the last one short. */
static void nue_is_sound_on_large_irregular_fabrics(void **state)
{
    const char *shapes[] = {"random:267,5,3", "torus:7,7,6,3"};
    for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
        struct fabric *fabric = load_fabric(shapes[i], 10, i + 1);
        struct routed routed =
            must_route(fabric, FLAGS("-R", "nue", "--nue_max_num_vls", i ? "2" : "1"));
        assert_null(routed.routes->credit_loop);
        routed_free(&routed);
        fabric_free(fabric);
    }
}

static void the_chain_ends_in_auto_and_says_why(void **state)
{
    struct fabric *torus = load_fabric("torus:5,5,1,1", 0, 0);
    assert_passed_over(torus, FLAGS("-R", "ftree,updn"),
                       "ftree: the fabric is not a tree\nupdn: no switch");
    assert_passed_over(torus, FLAGS("-R", "file", "-U", scratch_path("absent")), "no lfts_file");
    assert_passed_over(torus, FLAGS("-R", "dfsssp", "--max_op_vls", "1"), "more VLs than the 1");

    struct error error;
    struct routed routed = try_routing(torus, FLAGS("-R", "ftree,no_fallback"), &error);
    assert_null(routed.routes);
    assert_mentions(error.text, "ftree: the fabric is not a tree");
    routed_free(&routed);

    routed = try_routing(torus, FLAGS("-R", "ftree,minhop,dnup"), &error);
    assert_string_equal(routed.routes->engine, "minhop");
    assert_mentions(routed.routes->credit_loop, "\"switch-");
    routed_free(&routed);
    fabric_free(torus);
}

static double bandwidth_of(struct routed routed)
{
    double bandwidth =
        quality_bandwidth(&(struct quality_request){routed.graph, routed.routes, 50});
    routed_free(&routed);
    return bandwidth;
}

static void tree_engines_match_auto_on_a_whole_tree(void **state)
{
    struct fabric *tree = load_fabric("fattree:8,3", 0, 0);
    double best = bandwidth_of(must_route(tree, FLAGS("-R", "auto")));
    const char *engines[] = {"minhop", "updn", "dnup", "ftree", "sssp", "dfsssp", "nue"};
    for (size_t i = 0; i < ARRAY_SIZE(engines); i++)
        assert_true(bandwidth_of(must_route(tree, FLAGS("-R", engines[i]))) > 0.97 * best);
    fabric_free(tree);
}

/* On a ring of five with its root at 0, no route turns between 2 and 3 at the later of them. */
static void updn_obeys_roots_and_ids(void **state)
{
    struct fabric *ring = load_fabric("torus:5,1,1,1", 0, 0);
    enum { FORWARD = 2, BACK = 3 };
    const char *roots =
        scratch_file("roots", "%#lx # an adapter\n", guid_of(ring, "node00001 HCA-1"));
    struct routed routed = must_route(ring, FLAGS("-R", "updn", "-a", roots));
    assert_int_equal(shared_size(routed.routes->roots), sizeof(uint64_t));
    assert_int_equal(routed.routes->roots[0], guid_of(ring, "switch-0-0-0"));
    assert_int_equal(output_toward(&routed, ring, "switch-2-0-0", "switch-4-0-0"), BACK);
    assert_int_equal(output_toward(&routed, ring, "switch-1-0-0", "switch-3-0-0"), FORWARD);
    routed_free(&routed);

    const char *ids = scratch_file("ids", "%#lx 1\n", guid_of(ring, "switch-3-0-0"));
    routed = must_route(ring, FLAGS("-R", "updn", "-a", roots, "-m", ids));
    assert_int_equal(output_toward(&routed, ring, "switch-2-0-0", "switch-4-0-0"), FORWARD);
    assert_int_equal(output_toward(&routed, ring, "switch-1-0-0", "switch-3-0-0"), BACK);
    routed_free(&routed);

    assert_passed_over(ring, FLAGS("-R", "updn", "-a", scratch_file("roots", "0x77\n")),
                       "names no node");
    fabric_free(ring);
}

/* Each leaf of fattree:4,2 has hosts on ports 1 and 2, and a spine on each of 3 and 4. */
static void assert_outputs(const struct fabric *tree, const char *const *flags, unsigned third,
                           unsigned fourth)
{
    struct routed routed = must_route(tree, flags);
    assert_int_equal(output_toward(&routed, tree, "leaf001", "node00003 HCA-1"), third);
    assert_int_equal(output_toward(&routed, tree, "leaf001", "node00004 HCA-1"), fourth);
    routed_free(&routed);
}

static void minhop_obeys_its_options(void **state)
{
    struct fabric *tree = load_fabric("fattree:4,2", 0, 0);
    unsigned long leaf = guid_of(tree, "leaf001"), third = guid_of(tree, "node00003 HCA-1");
    const char *fourth_first =
        scratch_file("order", "%#lx\n", guid_of(tree, "node00004 HCA-1") + 1);
    const char *backward = scratch_file("search", "%#lx 4 3\n", leaf);
    assert_outputs(tree, FLAGS("-R", "minhop"), 3, 4);
    assert_outputs(tree, FLAGS("-R", "minhop", "-w", scratch_file("weights", "%#lx 3 2\n", leaf)),
                   4, 4);
    assert_outputs(tree, FLAGS("-R", "minhop", "-O", backward), 4, 3);
    assert_outputs(tree, FLAGS("-R", "minhop", "-X", fourth_first), 4, 3);
    assert_outputs(tree, FLAGS("-R", "minhop", "-i", scratch_file("ignore", "%#lx 1\n", third)), 3,
                   3);
    assert_outputs(tree, FLAGS("-R", "minhop", "--port_profile_switch_nodes"), 4, 3);
    assert_outputs(tree, FLAGS("-R", "dor"), 3, 3);
    assert_outputs(tree, FLAGS("-R", "dor", "-O", backward), 4, 4);

    struct routed plain = must_route(tree, FLAGS("-R", "minhop"));
    struct routed shifted = must_route(tree, FLAGS("-R", "minhop", "--port-shifting"));
    struct routed scattered = must_route(tree, FLAGS("-R", "minhop", "--scatter-ports", "8"));
    assert_false(same_tables(&plain, &shifted) || same_tables(&plain, &scattered));
    for (char seed[] = "1"; *seed <= '6'; ++*seed)
        assert_outputs(tree,
                       FLAGS("-R", "minhop", "--scatter-ports", seed, "-X", fourth_first,
                             "--guid_routing_order_no_scatter"),
                       4, 3);
    routed_free(&plain);
    routed_free(&shifted);
    routed_free(&scattered);
    fabric_free(tree);
}

static void the_lids_of_a_port_take_different_spines(void **state)
{
    struct fabric *tree = load_fabric("fattree:8,2", 0, 3);
    const char *engines[] = {"minhop", "updn", "ftree", "sssp"};
    for (size_t i = 0; i < ARRAY_SIZE(engines); i++) {
        struct routed routed = must_route(tree, FLAGS("-R", engines[i], "-l", "2"));
        const uint8_t *lft = routes_lft(routed.routes, mapped(&routed, tree, "leaf001"));
        unsigned lid = lid_of(mapped(&routed, tree, "node00020 HCA-1")), outputs = 0;
        for (unsigned offset = 0; offset < 4; offset++)
            outputs |= 1U << lft[lid + offset];
        assert_int_equal(__builtin_popcount(outputs), 4);
        routed_free(&routed);
    }
    fabric_free(tree);
}

/* Left to themselves, the first and third hosts of a leaf with two uplinks would share one. */
static void listed_nodes_are_balanced_apart(void **state)
{
    struct fabric *fabric = load_fabric("fattree:8,2", 0, 0);
    for (uint32_t leaf = 0; leaf < 8; leaf++)
        for (unsigned port = 7; port <= 8; port++)
            fabric_disconnect(fabric, leaf, port);
    const char *names[] = {"node00005 HCA-1", "node00006 HCA-1", "node00007 HCA-1"};
    const char *cases[][2] = {{"sssp", "-G"}, {"dfsssp", "-u"}, {"ftree", "-u"}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        for (size_t other = 1; other < ARRAY_SIZE(names); other++) {
            const char *list =
                scratch_file("list", "%#lx\n%#lx\n%#lx\n", guid_of(fabric, names[0]) + 1,
                             guid_of(fabric, names[other]) + 1, guid_of(fabric, "node00001 HCA-1"));
            struct routed routed = must_route(fabric, FLAGS("-R", cases[i][0], cases[i][1], list));
            assert_int_not_equal(output_toward(&routed, fabric, "leaf001", names[0]),
                                 output_toward(&routed, fabric, "leaf001", names[other]));
            if (routed.routes->host_order)
                assert_int_equal(shared_size(routed.routes->host_order), 3 * sizeof(uint16_t));
            routed_free(&routed);
        }
    fabric_free(fabric);
}

static void lash_uses_one_sl_both_ways_from_its_first_vl(void **state)
{
    struct fabric *torus = load_fabric("torus:5,5,1,1", 0, 0);
    struct routed routed = must_route(torus, FLAGS("-R", "lash", "--lash_start_vl", "2"));
    const struct endport *ports = routed.graph->endports;
    unsigned used = 0;
    for (uint32_t a = 0; a < routed.graph->endport_count; a++)
        for (uint32_t b = 0; b < a; b++) {
            unsigned sl = routes_path_sl(routed.routes, routed.map, ports[a].ref, ports[b].lid);
            assert_int_equal(sl,
                             routes_path_sl(routed.routes, routed.map, ports[b].ref, ports[a].lid));
            used |= 1U << sl;
        }
    assert_int_equal(used & 0xf, 0xc);
    routed_free(&routed);
    fabric_free(torus);
}

/* Dimension order on a hypercube needs one VL, but only if the dimensions are known. */
static void mesh_analysis_finds_dimensions_in_any_ports(void **state)
{
    struct fabric *cube = load_fabric("torus:4,4,4,1", 0, 5);
    assert_passed_over(cube, FLAGS("-R", "lash", "--max_op_vls", "1"), "more VLs");
    struct routed routed =
        must_route(cube, FLAGS("-R", "lash", "--max_op_vls", "1", "--do_mesh_analysis"));
    assert_false(routed.routes->uses_sls || routed.routes->credit_loop);
    routed_free(&routed);
    fabric_free(cube);
}

static void nue_uses_more_vls_only_to_carry_more(void **state)
{
    struct fabric *torus = load_fabric("torus:7,7,1,4", 0, 0);
    struct routed one = must_route(torus, FLAGS("-R", "nue"));
    struct routed many = must_route(torus, FLAGS("-R", "nue", "--nue_max_num_vls", "0"));
    assert_true(!one.routes->uses_sls && many.routes->uses_sls && !many.routes->credit_loop);
    assert_true(bandwidth_of(many) > bandwidth_of(one));
    fabric_free(torus);
}

static void malformed_option_files_are_refused_by_line(void **state)
{
    static const char *const cases[][3] = {
        {"-w", "0x10 1 1\n0x10 1 0\n", "file:2: expected GUID PORT WEIGHT"},
        {"-w", "# weights\n\n0x10 1\n", "file:3: expected"},
        {"-w", "0x10 1 2 3\n", "file:1: expected"},
        {"-O", "0x10 1 x\n", "file:1: expected GUID PORT..., not \"0x10 1 x\""},
        {"-m", "0x10\n", "file:1: expected GUID ID"},
        {"-i", "0x10 300\n", "file:1: expected"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_refused(
            FLAGS("-R", "updn,minhop", cases[i][0], scratch_file("file", "%s", cases[i][1])),
            cases[i][2]);
}

int main(void)
{
    log_set_levels(0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_engine_keeps_its_promises_on_tangled_fabrics),
        cmocka_unit_test(tables_do_not_depend_on_threads),
        cmocka_unit_test(nue_is_sound_on_large_irregular_fabrics),
        cmocka_unit_test(the_chain_ends_in_auto_and_says_why),
        cmocka_unit_test(tree_engines_match_auto_on_a_whole_tree),
        cmocka_unit_test(updn_obeys_roots_and_ids),
        cmocka_unit_test(minhop_obeys_its_options),
        cmocka_unit_test(the_lids_of_a_port_take_different_spines),
        cmocka_unit_test(listed_nodes_are_balanced_apart),
        cmocka_unit_test(lash_uses_one_sl_both_ways_from_its_first_vl),
        cmocka_unit_test(mesh_analysis_finds_dimensions_in_any_ports),
        cmocka_unit_test(nue_uses_more_vls_only_to_carry_more),
        cmocka_unit_test(malformed_option_files_are_refused_by_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
