/* The default engine: sound on any fabric, and as well balanced as promised. */
#include <string.h>
#include <unistd.h>

#include "core/base/random.h"
#include "core/map/draft.h"
#include "core/map/from_fabric.h"
#include "routing/quality.h"
#include "routing/verify.h"
#include "test/support/routed.h"
#include "test/support/unit.h"

enum { LONGEST_PATH = 512 };

static struct quality measure(const struct routed *routed, unsigned permutations, bool count_rates)
{
    return quality_measure(
        &(struct quality_request){routed->graph, routed->routes, permutations, count_rates});
}

static void assert_tree_spans(const struct routed *routed)
{
    const struct graph *graph = routed->graph;
    uint32_t root = NO_INDEX;
    assert_true(routed->routes->has_tree);
    for (uint32_t start = 0; start < graph->switch_count; start++) {
        uint32_t at = start;
        for (unsigned port, hops = 0; (port = routes_at(routed->routes, graph, at)->tree_port);
             hops++) {
            assert_true(hops < graph->switch_count);
            at = graph->channels[graph_channel_at(graph, at, port)].to;
        }
        assert_true(root == NO_INDEX || root == at);
        root = at;
    }
}

static void assert_sound(struct routed routed)
{
    struct verdict verdict = verify_routes(
        &(struct verify_request){routed.graph, routed.routes, .with_tree = true}, NULL);
    assert_true(verdict_is_sound(&verdict));
    assert_tree_spans(&routed);
    routed_free(&routed);
}

static void any_tangle_is_routed_soundly(void **state)
{
    for (uint64_t seed = 1; seed <= 120; seed++)
        assert_sound(route_fabric(tangled_fabric(seed, seed % 8 ? 10 : 50), seed % 5 ? 0 : 2));
}

static void damaged_shapes_are_routed_soundly(void **state)
{
    const char *shapes[] = {"fattree:4,4",     "fattree:6,3",  "fattree:8,2",    "torus:3,4,2,1",
                            "dragonfly:3,1,1", "hyperx:3,4,1", "torus:300,1,1,1"};
    for (size_t i = 0; i < ARRAY_SIZE(shapes); i++)
        for (unsigned cut = 0; cut <= (i < 6 ? 30 : 0); cut += 10)
            assert_sound(route_fabric(load_fabric(shapes[i], cut, cut + 1), 0));
}

static void lmc_may_differ_between_ports(void **state)
{
    for (uint64_t seed = 1; seed <= 10; seed++) {
        struct fabric *fabric =
            seed % 2 ? tangled_fabric(seed, 8) : load_fabric("fattree:4,3", 0, seed);
        struct map *map = map_from_fabric(fabric, 3);
        fabric_free(fabric);
        for (unsigned lid = 1; lid <= map->top_lid; lid++) {
            struct port_ref owner = map_find_lid(map, lid);
            if (owner.node && map_port(map, owner)->lid == lid && map_port(map, owner)->lmc)
                draft_set_lid(map, owner, lid, hash64(seed + lid) % 4);
        }
        assert_sound(route_map(map));
    }
}

static void assert_same_tables(const struct routed *a, const struct routed *b)
{
    assert_int_equal(a->graph->switch_count, b->graph->switch_count);
    for (uint32_t at = 0; at < a->graph->switch_count; at++)
        assert_memory_equal(routes_at(a->routes, a->graph, at)->lft,
                            routes_at(b->routes, b->graph, at)->lft, a->graph->lid_limit);
}

static void tables_do_not_depend_on_threads(void **state)
{
    struct routed one = route_fabric(load_fabric("fattree:18,3", 3, 1), 0), many = one;
    assert_true(graph_workers(one.graph, 4) > 1);
    many.routes = routes_compute(&(struct routes_request){.map = one.map, .threads = 4}, NULL);
    assert_same_tables(&one, &many);
    shared_unref(many.routes);
    routed_free(&one);
}

static struct fabric *reverse_nodes(struct fabric *fabric)
{
    uint32_t last = fabric->nodes.count - 1;
    for (uint32_t i = 0; i < last - i; i++) {
        struct fabric_node swapped = fabric->nodes.items[i];
        fabric->nodes.items[i] = fabric->nodes.items[last - i];
        fabric->nodes.items[last - i] = swapped;
    }
    VECTOR_FOR_EACH(node, &fabric->nodes)
        FOR_EACH_PORT(port, node)
            if (node->ports[port].peer != FABRIC_NO_NODE)
                node->ports[port].peer = last - node->ports[port].peer;
    fabric->origin = last - fabric->origin;
    return fabric;
}

static void tables_do_not_depend_on_node_ids(void **state)
{
    for (uint64_t seed = 1; seed <= 10; seed++) {
        struct routed a = route_fabric(tangled_fabric(seed, 12), 0);
        struct routed b = route_fabric(reverse_nodes(tangled_fabric(seed, 12)), 0);
        assert_same_tables(&a, &b);
        routed_free(&a);
        routed_free(&b);
    }
}

static void a_cancelled_request_gives_nothing(void **state)
{
    const char *shapes[] = {"fattree:6,3", "torus:3,3,3,1"};
    for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
        struct routed routed = route_fabric(load_fabric(shapes[i], 5, 1), 1);
        atomic_bool cancel = true;
        struct error error;
        assert_null(
            routes_compute(&(struct routes_request){.map = routed.map, .cancel = &cancel}, &error));
        assert_non_null(strstr(error.text, "cancelled"));
        routed_free(&routed);
    }
}

static void assert_shifts_are_free(const struct routed *routed, unsigned offset)
{
    const struct graph *graph = routed->graph;
    const uint16_t *lids = routed->routes->host_order;
    uint32_t *last_shift = NEW_ARRAY(uint32_t, graph->channel_count), path[LONGEST_PATH];
    for (uint32_t shift = 1; shift < graph->host_count; shift++)
        for (uint32_t i = 0; i < graph->host_count; i++) {
            uint32_t home = graph->endports[graph->lid_endports[lids[i]]].home;
            unsigned lid = lids[(i + shift) % graph->host_count] + offset;
            for (uint32_t hop = routed_path(routed, home, lid, path); hop-- > 0;) {
                assert_int_not_equal(last_shift[path[hop]], shift);
                last_shift[path[hop]] = shift;
            }
        }
    free(last_shift);
}

/* Two spines and four leaves of six hosts, with three cables between each leaf and spine. */
static struct fabric *tree_with_parallel_links(struct link_rate first_cable)
{
    struct fabric *fabric = fabric_new();
    struct link_rate rate = {4, SPEED_HDR};
    for (unsigned at = 0; at < 6; at++)
        fabric_add_node(fabric, NODE_SWITCH, 0x100 * (at + 1), 12, "switch");
    for (unsigned i = 0; i < 24; i++) {
        unsigned leaf = i / 6, link = i % 6;
        uint32_t host = fabric_add_node(fabric, NODE_CA, 0x1000 + 0x10 * i, 1, "host");
        fabric_connect(fabric, host, 1, 2 + leaf, 7 + link, rate);
        fabric_connect(fabric, 2 + leaf, 1 + link, link / 3, 1 + leaf * 3 + link % 3,
                       i ? rate : first_cable);
    }
    return fabric;
}

static void shifts_do_not_contend_on_regular_trees(void **state)
{
    struct fabric *trees[] = {load_fabric("fattree:12,2", 0, 1), load_fabric("fattree:8,3", 0, 0),
                              load_fabric("fattree:8,3", 0, 2), load_fabric("fattree:6,4", 0, 3),
                              tree_with_parallel_links((struct link_rate){4, SPEED_HDR})};
    for (size_t i = 0; i < ARRAY_SIZE(trees); i++) {
        struct routed routed = route_fabric(trees[i], 1);
        assert_shifts_are_free(&routed, 0);
        assert_shifts_are_free(&routed, 1);
        routed_free(&routed);
    }
}

/* The share of pairs of a switch with hosts and a far host whose two LIDs part at that switch. */
static double share_of_lids_apart(struct routed routed)
{
    const struct graph *graph = routed.graph;
    unsigned pairs = 0, apart = 0;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        for (uint32_t index = 0; graph->switches[at].host_count && index < graph->endport_count;
             index++) {
            const struct endport *host = &graph->endports[index];
            uint32_t first[LONGEST_PATH], second[LONGEST_PATH];
            if (host->kind != ENDPORT_HOST || routed_path(&routed, at, host->lid, first) < 2)
                continue;
            routed_path(&routed, at, host->lid + 1, second);
            pairs++;
            apart += graph->channels[first[0]].to != graph->channels[second[0]].to;
        }
    routed_free(&routed);
    return (double)apart / pairs;
}

static void lmc_paths_cross_different_switches(void **state)
{
    struct link_rate rate = {4, SPEED_HDR};
    assert_true(share_of_lids_apart(route_fabric(load_fabric("fattree:8,3", 0, 1), 1)) == 1);
    assert_true(share_of_lids_apart(route_fabric(tree_with_parallel_links(rate), 1)) == 1);
    assert_true(share_of_lids_apart(route_fabric(load_fabric("fattree:8,3", 4, 1), 1)) > 0.9);
    assert_true(share_of_lids_apart(route_fabric(load_fabric("hyperx:4,4,2", 0, 1), 1)) > 0.4);
}

static void assert_slow_links_are_spared(struct routed routed)
{
    const struct graph *graph = routed.graph;
    uint64_t *loads = quality_loads(graph, routed.routes, 1);
    unsigned slow = 0;
    for (uint32_t channel = 0; channel < graph->channel_count; channel++)
        if (graph->channels[channel].mbps < graph->endports[graph->endport_count - 1].mbps ||
            graph->channels[channel].mbps < graph->channels[graph->channel_count - 1].mbps) {
            slow++;
            assert_true(loads[channel] * 2 < graph->host_count);
        }
    assert_int_equal(slow, 2);
    free(loads);
    routed_free(&routed);
}

static void a_slow_link_gets_less_load(void **state)
{
    assert_slow_links_are_spared(
        route_fabric(tree_with_parallel_links((struct link_rate){1, SPEED_HDR}), 0));

    /* Too large for the balancer, so the tree's own rules must see to it. */
    struct fabric *fabric = load_fabric("fattree:20,3", 0, 0);
    uint32_t leaf = fabric->nodes.items[fabric->origin].ports[1].peer;
    struct fabric_port *up = &fabric->nodes.items[leaf].ports[1];
    while (fabric->nodes.items[up->peer].type != NODE_SWITCH)
        up++;
    up->rate.lanes = fabric->nodes.items[up->peer].ports[up->peer_port].rate.lanes = 1;
    assert_slow_links_are_spared(route_fabric(fabric, 0));
}

struct promise {
    const char *source;
    double cut_percent, bandwidth;
    uint64_t worst_load;
    unsigned permutations;
};

static void assert_promise(const struct promise *promise, uint64_t seed)
{
#ifdef __SANITIZE_THREAD__
    skip(); /* these run on one thread, and are slow under this sanitizer */
#endif
    struct routed routed =
        route_fabric(load_fabric(promise->source, promise->cut_percent, seed), 0);
    struct quality quality = measure(&routed, promise->permutations, false);
    if (quality.bandwidth < promise->bandwidth || quality.worst_load > promise->worst_load)
        fail_msg("%s: bandwidth %.4f, worst load %lu", promise->source, quality.bandwidth,
                 (unsigned long)quality.worst_load);
    routed_free(&routed);
}

static void shapes_keep_their_quality(void **state)
{
    static const struct promise promises[] = {
        {"fattree:24,3", 0, 0.508, 3444, 20},    {"fattree:24,3", 2, 0.485, 4700, 20},
        {"fattree:8,4", 5, 0.43, 1600, 20},      {"torus:8,8,8,4", 0, 0.11, 50000, 10},
        {"dragonfly:8,4,4", 0, 0.405, 3000, 20}, {"random:256,12,8", 0, 0.315, 6000, 20},
        {"hyperx:8,8,4", 10, 0.6, 400, 20},      {"fattree:32,3", 0.04, 0.495, 8900, 5},
    };
    for (size_t i = 0; i < ARRAY_SIZE(promises); i++)
        assert_promise(&promises[i], i + 1);
}

static void real_clusters_keep_their_quality(void **state)
{
    static const struct promise promises[] = {
        {"../shared/fabrics/plafrim.topo", 0, 0.318, 2646, 1000},
        {"../shared/fabrics/fdr-8sw.topo", 0, 0.415, 472, 1000},
        {"../shared/fabrics/avakas.topo", 0, 0.695, 350, 1000},
        {"../shared/fabrics/ndr-dgx.topo", 0, 0.635, 700, 200},
        {"../shared/fabrics/selene-compute.topo", 0, 0.525, 11010, 20},
    };
    if (access(promises[0].source, R_OK) != 0)
        skip();
    for (size_t i = 0; i < ARRAY_SIZE(promises); i++)
        assert_promise(&promises[i], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_tangle_is_routed_soundly),
        cmocka_unit_test(damaged_shapes_are_routed_soundly),
        cmocka_unit_test(lmc_may_differ_between_ports),
        cmocka_unit_test(tables_do_not_depend_on_threads),
        cmocka_unit_test(tables_do_not_depend_on_node_ids),
        cmocka_unit_test(a_cancelled_request_gives_nothing),
        cmocka_unit_test(shifts_do_not_contend_on_regular_trees),
        cmocka_unit_test(lmc_paths_cross_different_switches),
        cmocka_unit_test(a_slow_link_gets_less_load),
        cmocka_unit_test(shapes_keep_their_quality),
        cmocka_unit_test(real_clusters_keep_their_quality),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
