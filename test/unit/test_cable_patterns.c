/* Cables that break a pattern are pointed out, and no others, with up to a quarter of the cables
 * missing. */
#include <unistd.h>

#include "core/base/random.h"
#include "core/control/cabling/patterns.h"
#include "core/map/from_fabric.h"
#include "test/support/unit.h"

struct plug {
    uint32_t node;
    unsigned port;
};

static struct fabric *load(const char *source, double cut, uint64_t seed)
{
    struct error error;
    struct fabric *fabric =
        fabric_load(source, &(struct fabric_variation){cut, false, seed}, &error);
    assert_non_null(fabric);
    return fabric;
}

static struct plug plug_at(const struct fabric *fabric, const char *name, unsigned port)
{
    uint32_t node = fabric_find_node(fabric, name);
    assert_int_not_equal(node, FABRIC_NO_NODE);
    return (struct plug){node, port};
}

static void exchange(struct fabric *fabric, struct plug a, struct plug b)
{
    struct fabric_port from_a = fabric->nodes.items[a.node].ports[a.port];
    struct fabric_port from_b = fabric->nodes.items[b.node].ports[b.port];
    fabric_connect(fabric, a.node, a.port, from_b.peer, from_b.peer_port, from_b.rate);
    fabric_connect(fabric, b.node, b.port, from_a.peer, from_a.peer_port, from_a.rate);
}

/* A line for each finding. It frees the fabric. */
static const char *findings(struct fabric *fabric)
{
    static char text[1 << 16];
    struct map *map = map_from_fabric(fabric, 0);
    problem_list problems = {0};
    find_miscabling(map, &problems);
    FILE *out = fmemopen(text, sizeof text, "w");
    *text = '\0';
    VECTOR_FOR_EACH(problem, &problems)
        fprintf(out, "%s:%u %s\n", map_node(map, problem->port.node)->description,
                (unsigned)problem->port.port, problem->text);
    fclose(out);
    VECTOR_FREE(&problems);
    shared_unref(map);
    fabric_free(fabric);
    return text;
}

/* `starts` is a list, ended by NULL, of how each line starts. */
static void assert_findings(struct fabric *fabric, const char *const *starts)
{
    const char *all = findings(fabric), *line = all;
    for (; *starts; line = strchr(line, '\n') + 1, starts++)
        if (strncmp(line, *starts, strlen(*starts)) != 0)
            fail_msg("expected \"%s\" in:\n%s", *starts, all);
    assert_string_equal(line, "");
}

#define ASSERT_FINDINGS(fabric, ...) assert_findings(fabric, (const char *[]){__VA_ARGS__, NULL})

/* Each `rails` leaves in a row serve the same hosts. */
static struct fabric *with_rails(struct fabric *fabric, unsigned rails)
{
    VECTOR_FOR_EACH(node, &fabric->nodes)
        if (node->type == NODE_CA)
            snprintf(node->description, sizeof node->description, "gpu%u-%u mlx5_%u",
                     node->ports[1].peer / rails, node->ports[1].peer_port,
                     node->ports[1].peer % rails);
    return fabric;
}

static void missing_cables_raise_no_alarm(void **state)
{
    static const char *const shapes[] = {
        "fattree:4,3", "fattree:6,3",   "fattree:8,3",     "fattree:8,2",  "fattree:12,3",
        "fattree:6,4", "torus:4,4,3,2", "dragonfly:4,2,2", "hyperx:4,5,3", "random:30,6,4"};
    for (uint64_t seed = 0; seed < 26 * ARRAY_SIZE(shapes); seed++) {
        const char *shape = shapes[seed % ARRAY_SIZE(shapes)];
        unsigned cut_percent = seed / ARRAY_SIZE(shapes);
        struct fabric *fabric = with_rails(load(shape, cut_percent, seed), 4);
        uint64_t random = seed;
        VECTOR_FOR_EACH(node, &fabric->nodes)
            if (node->type == NODE_CA && node - fabric->nodes.items != fabric->origin &&
                random_below(&random, 100) < seed % 7 * 8)
                fabric_disconnect(fabric, node - fabric->nodes.items, 1);
        const char *found = findings(fabric);
        if (*found)
            fail_msg("%s with seed %u:\n%s", shape, (unsigned)seed, found);
    }
}

static void a_cable_to_the_wrong_tier_or_group_is_found(void **state)
{
    static const struct {
        const char *shape, *a, *b;
        unsigned a_port, b_port;
        const char *found[3];
    } cases[] = {
        {"fattree:8,3",
         "leaf001",
         "leaf005",
         5,
         5,
         {"leaf001:5 the cable leads to \"spine1-005\"",
          "leaf005:5 the cable leads to \"spine1-001\""}},
        {"fattree:8,3", "leaf001", "leaf009", 5, 6, {"leaf001:5 the cable", "leaf009:6 the cable"}},
        {"fattree:8,3",
         "spine1-001",
         "spine1-002",
         5,
         5,
         {"spine1-001:5 the cable", "spine1-002:5 the cable"}},
        {"fattree:12,3",
         "leaf001",
         "spine1-002",
         7,
         3,
         {"leaf001:7 the cable leads to \"leaf003\"",
          "spine1-001:1 the cable leads to \"spine1-002\""}},
        {"fattree:12,3",
         "leaf001",
         "spine1-008",
         7,
         7,
         {"leaf001:7 the cable leads to \"core", "spine1-00"}},
        {"fattree:12,2",
         "leaf001",
         "leaf002",
         7,
         8,
         {"leaf001:8 this is one of 2 cables to \"spine002\"", "leaf002:8 this is one of 2"}},
        /* These two change nothing but port numbers. */
        {"fattree:8,3", "leaf001", "leaf002", 5, 5, {NULL}},
        {"fattree:8,3", "leaf001", "leaf001", 5, 6, {NULL}},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct fabric *fabric = load(cases[i].shape, 0, 0);
        exchange(fabric, plug_at(fabric, cases[i].a, cases[i].a_port),
                 plug_at(fabric, cases[i].b, cases[i].b_port));
        assert_findings(fabric, cases[i].found);
    }
}

/* With some cables missing too, only switches at the exchanged plugs are named, and mostly are. */
static void random_mistakes_name_only_their_own_switches(void **state)
{
    enum { TRIES = 60, HALF = 6, LOWER_SWITCHES = 4 * HALF * HALF };
    unsigned found_count = 0;
    for (uint64_t seed = 0; seed < TRIES; seed++) {
        struct fabric *fabric = load("fattree:12,3", 2, seed);
        struct plug plugs[2];
        char names[4][DESCRIPTION_SIZE + 2];
        uint64_t random = hash64(seed);
        for (size_t i = 0; i < 2;) {
            plugs[i] = (struct plug){random_below(&random, LOWER_SWITCHES),
                                     HALF + 1 + random_below(&random, HALF)};
            const struct fabric_node *node = &fabric->nodes.items[plugs[i].node];
            uint32_t peer = node->ports[plugs[i].port].peer;
            if (peer == FABRIC_NO_NODE)
                continue;
            sprintf(names[2 * i], "%s:", node->description);
            sprintf(names[2 * i++ + 1], "%s:", fabric->nodes.items[peer].description);
        }
        exchange(fabric, plugs[0], plugs[1]);
        const char *found = findings(fabric);
        found_count += *found != '\0';
        for (const char *line = found; *line; line = strchr(line, '\n') + 1) {
            bool is_own = false;
            for (size_t i = 0; i < ARRAY_SIZE(names); i++)
                is_own |= strncmp(line, names[i], strlen(names[i])) == 0;
            if (!is_own)
                fail_msg("seed %u:\n%s", (unsigned)seed, found);
        }
    }
    assert_in_range(found_count, TRIES * 9 / 10, TRIES);
}

static void an_adapter_on_the_wrong_leaf_is_found(void **state)
{
    struct fabric *fabric = with_rails(load("fattree:12,2", 0, 0), 4);
    exchange(fabric, plug_at(fabric, "gpu1-2 mlx5_0", 1), plug_at(fabric, "gpu1-2 mlx5_3", 1));
    ASSERT_FINDINGS(fabric,
                    "leaf008:2 gpu1-2 has its mlx5_0 on a leaf where 5 other hosts have their "
                    "mlx5_3; the hosts beside it have theirs on \"leaf005\"",
                    "leaf005:2 gpu1-2 has its mlx5_3");

    fabric = with_rails(load("fattree:12,2", 0, 0), 4);
    exchange(fabric, plug_at(fabric, "gpu0-2 mlx5_1", 1), plug_at(fabric, "gpu2-5 mlx5_1", 1));
    ASSERT_FINDINGS(fabric,
                    "leaf010:5 gpu0-2 has its mlx5_1 on a leaf that serves other hosts; the hosts "
                    "beside it have theirs on \"leaf002\"",
                    "leaf002:2 gpu2-5 has its mlx5_1");

    fabric = with_rails(load("fattree:12,2", 0, 0), 2);
    exchange(fabric, plug_at(fabric, "gpu3-1 mlx5_0", 1), plug_at(fabric, "gpu3-1 mlx5_1", 1));
    ASSERT_FINDINGS(fabric, "leaf008:1 gpu3-1 has its mlx5_0", "leaf007:1 gpu3-1 has its mlx5_1");
}

/* In ndr-dgx one host does have two of its cables the wrong way round. */
static void real_fabrics_raise_no_false_alarm(void **state)
{
    static const char *const names[] = {"selene-compute", "avakas", "plafrim", "fdr-8sw",
                                        "ufm-small"};
    if (access("../shared/fabrics", R_OK) != 0)
        skip();
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        for (unsigned cut = 0; cut <= 20; cut += 10) {
            char path[64];
            sprintf(path, "../shared/fabrics/%s.topo", names[i]);
            assert_string_equal(findings(load(path, cut, cut)), "");
        }
    const char *found = findings(load("../shared/fabrics/ndr-dgx.topo", 0, 0));
    const char *second = strchr(found, '\n');
    assert_non_null(strstr(found, "has its HCA-5 on a leaf where 13 other hosts have their HCA-6"));
    assert_non_null(
        strstr(second, "has its HCA-6 on a leaf where 13 other hosts have their HCA-5"));
    assert_string_equal(strchr(second + 1, '\n'), "\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(missing_cables_raise_no_alarm),
        cmocka_unit_test(a_cable_to_the_wrong_tier_or_group_is_found),
        cmocka_unit_test(random_mistakes_name_only_their_own_switches),
        cmocka_unit_test(an_adapter_on_the_wrong_leaf_is_found),
        cmocka_unit_test(real_fabrics_raise_no_false_alarm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
