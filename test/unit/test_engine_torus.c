/* torus-2QoS: placement, detours, and SLs that no failure changes. */
#include "core/base/log.h"
#include "core/base/random.h"
#include "test/support/engines.h"
#include "test/support/unit.h"

struct torus {
    struct fabric *fabric;
    unsigned radix[3];
    const char *config;
};

/* The switches of the shape come first, x fastest. */
static uint32_t index_at(const struct torus *torus, unsigned x, unsigned y, unsigned z)
{
    const unsigned *radix = torus->radix;
    return x % radix[0] + radix[0] * (y % radix[1] + radix[1] * (z % radix[2]));
}

static unsigned long guid_at(const struct torus *torus, const unsigned *position)
{
    return torus->fabric->nodes.items[index_at(torus, position[0], position[1], position[2])].guid;
}

/* Only a ring of four is given both its directions. */
static void print_seed(FILE *out, const struct torus *torus, unsigned offset)
{
    for (unsigned axis = 0; axis < 3; axis++) {
        unsigned origin[3] = {offset, offset, offset}, next[3] = {offset, offset, offset};
        if (torus->radix[axis] == 1)
            continue;
        next[axis]++;
        fprintf(out, "%cp_link %#lx %#lx\n", 'x' + axis, guid_at(torus, origin),
                guid_at(torus, next));
        next[axis] += 2;
        if (torus->radix[axis] == 4)
            fprintf(out, "%cm_link %#lx %#lx\n", 'x' + axis, guid_at(torus, origin),
                    guid_at(torus, next));
        fprintf(out, "%c_dateline -%u\n", 'x' + axis, offset);
    }
}

static struct torus torus_new(const char *kind, unsigned x, unsigned y, unsigned z, uint64_t seed)
{
    char shape[40];
    snprintf(shape, sizeof shape, "torus:%u,%u,%u,2", x, y, z);
    struct torus torus = {load_fabric(shape, 0, seed), {x, y, z}, scratch_path("torus.conf")};
    FILE *out = fopen(torus.config, "w");
    fprintf(out, "%s %u %u %u\n", kind, x, y, z);
    print_seed(out, &torus, 0);
    fputs("next_seed\n", out);
    print_seed(out, &torus, 2);
    fclose(out);
    return torus;
}

#define TORUS_FLAGS(torus) FLAGS("-R", "torus-2QoS", "--torus_config", (torus)->config)

/* With FABRIC_NO_NODE, every cable of the switch. */
static void cut(struct torus *torus, uint32_t from, uint32_t to)
{
    struct fabric_node *node = &torus->fabric->nodes.items[from];
    for (unsigned port = 1; port <= node->port_count; port++)
        if (to == FABRIC_NO_NODE || node->ports[port].peer == to)
            fabric_disconnect(torus->fabric, from, port);
    while (torus->fabric->nodes.items[torus->fabric->origin].ports[1].peer == FABRIC_NO_NODE)
        torus->fabric->origin++;
}

static bool is_in_tree(const struct routed *routed, uint32_t index)
{
    const struct channel *channel = &routed->graph->channels[index];
    return routes_at(routed->routes, routed->graph, channel->from)->tree_port == channel->port ||
           routes_at(routed->routes, routed->graph, channel->to)->tree_port == channel->to_port;
}

static uint32_t lane_of_sl0(const struct routed *routed, const struct turns *turns, unsigned in,
                            uint32_t out)
{
    const struct channel *channel = &routed->graph->channels[out];
    const struct node *node = routed->graph->switches[channel->from].node;
    unsigned vl = *routes_sl2vl(routed->routes, node, in, channel->port) >> 4;
    return out * turns->vl_count + vl;
}

/* Floods the tree on SL 0 onward from a lane, and adds the turns that it takes. */
static void flood(const struct routed *routed, struct turns *turns, uint32_t lane)
{
    const struct channel *in = &routed->graph->channels[lane / turns->vl_count];
    FOR_EACH_OUTPUT(out, routed->graph, in->to)
        if (out != in->reverse && is_in_tree(routed, out)) {
            turns_add(turns, lane, lane_of_sl0(routed, turns, in->to_port, out));
            flood(routed, turns, lane_of_sl0(routed, turns, in->to_port, out));
        }
}

static void assert_multicast_adds_no_loop(const struct routed *routed)
{
    const struct graph *graph = routed->graph;
    struct turns *unicast, *turns = turns_new(graph, 4);
    verify_routes(&(struct verify_request){graph, routed->routes}, &unicast);
    for (uint32_t in = 0, vl_count = unicast->vl_count; in < graph->channel_count * vl_count; in++)
        FOR_EACH_TURN(out, unicast, in)
            turns_add(turns, in / vl_count * 4 + in % vl_count,
                      out / vl_count * 4 + out % vl_count);
    for (uint32_t channel = 0; channel < graph->channel_count; channel++)
        if (is_in_tree(routed, channel))
            flood(routed, turns, lane_of_sl0(routed, turns, 0, channel));
    uint32_t *order = NEW_ARRAY(uint32_t, graph->channel_count * 4);
    assert_int_equal(turns_sort(turns, order), 0);
    free(order);
    turns_free(turns);
    turns_free(unicast);
}

static struct routed route_soundly(const struct torus *torus)
{
    struct routed routed = must_route(torus->fabric, TORUS_FLAGS(torus));
    if (routed.routes->credit_loop)
        fail_msg("%s", routed.routes->credit_loop);
    assert_true(routed.routes->has_tree);
    assert_multicast_adds_no_loop(&routed);
    return routed;
}

static unsigned sl_between(const struct routed *routed, uint32_t from, uint32_t to)
{
    return routes_path_sl(routed->routes, routed->map, port_ref(from, 0),
                          lid_of(map_node(routed->map, to)));
}

static void assert_same_sls(const struct routed *before, const struct routed *after)
{
    FOR_EACH_SWITCH(from, after->map)
        FOR_EACH_SWITCH(to, after->map)
            assert_int_equal(sl_between(after, from->id, to->id),
                             sl_between(before, to->id, from->id));
}

/*
 * The seed decides which switch fails, or which cable; a failed seed switch brings in the second.
 */
static void one_failure_changes_no_sl_and_closes_no_loop(void **state)
{
    static const unsigned sizes[][3] = {{6, 5, 1}, {1, 4, 5}, {5, 4, 3},
                                        {4, 4, 4}, {3, 6, 2}, {5, 5, 5}};
    const char *many = getenv("WEFT_TEST_SEEDS");
    for (uint64_t seed = 1; seed <= (many ? strtoul(many, NULL, 10) : 17); seed++) {
        const unsigned *size = sizes[seed % ARRAY_SIZE(sizes)];
        struct torus torus = torus_new("torus", size[0], size[1], size[2], seed);
        struct routed whole = route_soundly(&torus);
        uint64_t random = seed;
        unsigned x = random_below(&random, 60), y = random_below(&random, 60),
                 z = random_below(&random, 60);
        cut(&torus, index_at(&torus, x, y, z),
            seed % 5 ? FABRIC_NO_NODE : index_at(&torus, x, y + 1, z));
        struct routed broken = route_soundly(&torus);
        assert_same_sls(&whole, &broken);
        routed_free(&whole);
        routed_free(&broken);
        fabric_free(torus.fabric);
    }
}

/* `expected` has the x and y of each switch after the first. */
static void assert_path(const struct torus *torus, const char *from, const char *to,
                        const char *expected)
{
    struct routed routed = route_soundly(torus);
    const struct graph *graph = routed.graph;
    uint32_t path[64], start = graph->node_switches[mapped(&routed, torus->fabric, from)->id];
    uint32_t length = routed_path(&routed, start, lid_of(mapped(&routed, torus->fabric, to)), path);
    char text[256] = "", *end = text;
    for (uint32_t i = 0; i < length; i++)
        end += sprintf(end, " %.3s",
                       graph->switches[graph->channels[path[i]].to].node->description +
                           strlen("switch-"));
    assert_string_equal(text + 1, expected);
    routed_free(&routed);
}

static void detours_go_the_long_way_or_turn_early(void **state)
{
    const char *from = "switch-1-1-0", *to = "switch-3-3-0";
    struct torus torus = torus_new("torus", 6, 6, 1, 0);
    assert_path(&torus, from, to, "2-1 3-1 3-2 3-3");
    cut(&torus, index_at(&torus, 2, 1, 0), index_at(&torus, 3, 1, 0));
    assert_path(&torus, from, to, "0-1 5-1 4-1 3-1 3-2 3-3");
    cut(&torus, index_at(&torus, 3, 1, 0), index_at(&torus, 4, 1, 0));
    assert_passed_over(torus.fabric, TORUS_FLAGS(&torus), "is broken in two");
    cut(&torus, index_at(&torus, 3, 1, 0), FABRIC_NO_NODE);
    assert_path(&torus, from, to, "2-1 2-2 3-2 3-3");
    cut(&torus, index_at(&torus, 3, 2, 0), FABRIC_NO_NODE);
    assert_path(&torus, from, to, "2-1 2-2 2-3 3-3");
    fabric_free(torus.fabric);
}

static void sls_name_datelines_and_vls_follow_them(void **state)
{
    struct torus torus = torus_new("torus", 5, 5, 5, 0);
    struct routed routed = route_soundly(&torus);
    assert_int_equal(sl_between(&routed, 1, 1 + index_at(&torus, 2, 2, 2)), 0);
    assert_int_equal(sl_between(&routed, 1, 1 + index_at(&torus, 3, 2, 4)), 5);
    enum { HOST = 1, X = 3, Y = 5 };
    const struct node *node = map_node(routed.map, 1);
    assert_memory_equal(routes_sl2vl(routed.routes, node, X, Y), "\x00\x11\x00\x11\x44\x55\x44\x55",
                        8);
    assert_memory_equal(routes_sl2vl(routed.routes, node, Y, X), "\x23\x23\x23\x23\x67\x67\x67\x67",
                        8);
    assert_memory_equal(routes_sl2vl(routed.routes, node, X, HOST), "\0\0\0\0\x11\x11\x11\x11", 8);
    routed_free(&routed);
    fabric_free(torus.fabric);
}

static void a_mesh_needs_no_sls(void **state)
{
    struct torus mesh = torus_new("mesh", 5, 4, 1, 9);
    for (unsigned i = 0; i < 5; i++) {
        cut(&mesh, index_at(&mesh, 0, i, 0), index_at(&mesh, 4, i, 0));
        cut(&mesh, index_at(&mesh, i, 0, 0), index_at(&mesh, i, 3, 0));
    }
    struct routed routed = route_soundly(&mesh);
    FOR_EACH_SWITCH(node, routed.map)
        assert_int_equal(sl_between(&routed, 1, node->id), 0);
    routed_free(&routed);
    fabric_free(mesh.fabric);
}

/* A ring of two has two cables between its switches. */
static void parallel_links_follow_port_order(void **state)
{
    struct torus torus = torus_new("torus", 2, 1, 1, 0);
    for (unsigned round = 0; round < 2; round++) {
        struct routed routed = route_soundly(&torus);
        assert_int_equal(output_toward(&routed, torus.fabric, "switch-0-0-0", "node00003 HCA-1"),
                         3 + round);
        assert_int_equal(output_toward(&routed, torus.fabric, "switch-0-0-0", "node00004 HCA-1"),
                         4 - round);
        routed_free(&routed);
        FILE *out = fopen(torus.config, "a");
        fputs("port_order 2 2 1\n", out);
        fclose(out);
    }
    fabric_free(torus.fabric);
}

static void a_configuration_that_does_not_fit_is_explained(void **state)
{
    struct torus torus = torus_new("torus", 6, 5, 1, 0);
    unsigned long origin = guid_of(torus.fabric, "switch-0-0-0");
    unsigned long x = guid_of(torus.fabric, "switch-1-0-0"),
                  y = guid_of(torus.fabric, "switch-0-1-0");
    scratch_file("torus.conf", "torus 7 5 1\nxp_link %#lx %#lx\nyp_link %#lx %#lx\n", origin, x,
                 origin, y);
    assert_passed_over(torus.fabric, TORUS_FLAGS(&torus), "do not fit the 7x5x1 torus");
    scratch_file("torus.conf", "torus 6 5 1\nxp_link %#lx %#lx\nyp_link %#lx 0x99\n", origin, x,
                 origin);
    assert_passed_over(torus.fabric, TORUS_FLAGS(&torus),
                       "torus.conf:3: switch 0x0000000000000099 is not");
    static const char *const cases[][2] = {
        {"xp_link 1 2\n", ":1: the first keyword"},
        {"torus 4 1 1\nxp_link 1 2\n", "needs xp_link and xm_link"},
        {"torus 3 3 1\nxp_link 1 2\nyp_link 2 3\n", ":3: all the links of a seed"},
        {"torus 3 3\n", ":1: expected three radices"},
        {"mesh 3T 1 1\nxp_lnk 1 2\n", ":2: unknown keyword \"xp_lnk\"; the nearest is \"xp_link\""},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        scratch_file("torus.conf", "%s", cases[i][0]);
        assert_refused(TORUS_FLAGS(&torus), cases[i][1]);
    }
    fabric_free(torus.fabric);
}

static void a_torus_in_tatters_is_routed_or_refused(void **state)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct torus torus =
            torus_new(seed % 4 ? "torus" : "mesh", 3 + seed % 3, 4, 1 + seed % 2, 0);
        fabric_vary(torus.fabric, &(struct fabric_variation){.cut_percent = seed, .seed = seed});
        struct routed routed = try_routing(torus.fabric, TORUS_FLAGS(&torus), NULL);
        struct verdict verdict =
            verify_routes(&(struct verify_request){routed.graph, routed.routes}, NULL);
        assert_true(seed % 4 ? verdict_is_sound(&verdict) : verdict_delivers(&verdict));
        routed_free(&routed);
        fabric_free(torus.fabric);
    }
}

int main(void)
{
    log_set_levels(0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_failure_changes_no_sl_and_closes_no_loop),
        cmocka_unit_test(detours_go_the_long_way_or_turn_early),
        cmocka_unit_test(sls_name_datelines_and_vls_follow_them),
        cmocka_unit_test(a_mesh_needs_no_sls),
        cmocka_unit_test(parallel_links_follow_port_order),
        cmocka_unit_test(a_configuration_that_does_not_fit_is_explained),
        cmocka_unit_test(a_torus_in_tatters_is_routed_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
