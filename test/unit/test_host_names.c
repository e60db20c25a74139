/* Slurm's lists of hosts, and the adapters that a host's name stands for. */
#include <errno.h>
#include <string.h>

#include "core/control/host_index.h"
#include "core/map/from_fabric.h"
#include "test/support/unit.h"

static struct error error;

static void assert_expands(const char *text, const char *expected)
{
    host_list list = {0};
    char names[200] = "";
    assert_int_equal(host_list_expand(text, &list, &error), 0);
    VECTOR_FOR_EACH(name, &list)
        sprintf(names + strlen(names), "%s ", name->text);
    assert_string_equal(names, expected);
    VECTOR_FREE(&list);
}

static int expansion_code(const char *text)
{
    host_list list = {0};
    int code = host_list_expand(text, &list, &error);
    VECTOR_FREE(&list);
    return code;
}

static void lists_expand_in_the_order_written(void **state)
{
    assert_expands("", "");
    assert_expands(" b, a,,b\r\nc ", "b a b c ");
    assert_expands("gpu[098-101,7],login", "gpu098 gpu099 gpu100 gpu101 gpu7 login ");
    assert_expands("n[9-10, 3]-ib", "n9-ib n10-ib n3-ib ");
    assert_expands("r[1-2]n[01-02]", "r1n01 r1n02 r2n01 r2n02 ");
}

static void bad_lists_are_refused(void **state)
{
    const char *bad[] = {"n[",    "n]",    "n[]",     "n[1,]",  "n[2-1]",       "n[a]",
                         "n[1-]", "n[-1]", "n[1[2]]", "n[1]]x", "n[1234567890]"};
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_int_equal(expansion_code(bad[i]), EINVAL);
    char long_name[DESCRIPTION_SIZE + 10];
    sprintf(long_name, "%0*d[9-10]", DESCRIPTION_SIZE - 1, 0);
    assert_int_equal(expansion_code(long_name), EINVAL);
    assert_int_equal(expansion_code("n[1-50000]"), 0);
    assert_int_equal(expansion_code("n[1-50000],m"), E2BIG);
    assert_int_equal(expansion_code("a[0-999999999]b[0-999999999]"), E2BIG);
}

static void names_find_their_adapters(void **state)
{
    const char *descriptions[] = {"n10 mlx5_10", "n10  mlx5_2 ", "n9 mlx5_2",
                                  "twin HCA-1",  "twin HCA-1",   "localhost HCA-1",
                                  "Far.x.org",   "two.a",        "two.b"};
    struct fabric *fabric = fabric_new();
    uint32_t leaf = fabric_add_node(fabric, NODE_SWITCH, 0x100, 16, "leaf");
    for (size_t i = 0; i < ARRAY_SIZE(descriptions); i++)
        fabric_connect(fabric, leaf, i + 1,
                       fabric_add_node(fabric, NODE_CA, 0x200 + 2 * i, 1, descriptions[i]), 1,
                       (struct link_rate){4, 0});
    fabric->origin = leaf;
    struct map *map = map_from_fabric(fabric, 0);
    struct host_index index = host_index_new(map);
    struct host_adapters host;

    assert_int_equal(index.nameless_adapters, 3);
    assert_int_equal(index.hosts.count, 5);
    assert_int_equal(host_index_find(&index, "n10", &host, &error), 0);
    assert_int_equal(host.count, 2);
    assert_string_equal(host.items[0].rail.text, "mlx5_2");
    assert_int_equal(host.items[1].port_guid, 0x201);
    assert_int_equal(host_rail_compare(host.items, index.hosts.items[1].items), 0);
    const char *known[] = {"N9", "n9.x.org", "far", "far.X.org", "two.b"};
    for (size_t i = 0; i < ARRAY_SIZE(known); i++)
        assert_int_equal(host_index_find(&index, known[i], &host, &error), 0);
    const char *unknown[] = {"n1", "far.y.org", "localhost", "leaf", ""};
    for (size_t i = 0; i < ARRAY_SIZE(unknown); i++)
        assert_int_equal(host_index_find(&index, unknown[i], &host, &error), ENOENT);
    assert_int_equal(host_index_find(&index, "twin", &host, &error), ENOTUNIQ);
    assert_int_equal(host_index_find(&index, "two", &host, &error), ENOTUNIQ);

    host_index_destroy(&index);
    shared_unref(map);
    fabric_free(fabric);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_expand_in_the_order_written),
        cmocka_unit_test(bad_lists_are_refused),
        cmocka_unit_test(names_find_their_adapters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
