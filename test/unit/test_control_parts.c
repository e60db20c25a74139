/* The dump and its reader, the naming of nodes, and the arithmetic of port counters. */
#include "core/base/clock.h"
#include "core/base/random.h"
#include "core/control/dump.h"
#include "core/control/lookup.h"
#include "core/control/perfmgr/counters.h"
#include "core/fabric/fabric.h"
#include "core/map/from_fabric.h"
#include "core/wire/field.h"
#include "test/support/scratch.h"
#include "test/support/unit.h"

static struct error error;

static struct fabric *read_dump(const char *text)
{
    return fabric_load(scratch_file("dump", "%s", text), NULL, &error);
}

static char *dump_text(const struct map *map, bool tables)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    dump_write(&(struct dump){map, .tables = tables}, out);
    fclose(out);
    return text;
}

static void scramble(struct fabric *fabric, uint64_t seed)
{
    for (uint32_t index = 0; index < fabric->nodes.count; index++) {
        struct fabric_node *node = &fabric->nodes.items[index];
        for (size_t at = 0; at < DESCRIPTION_SIZE; at++)
            node->description[at] = (char)(1 + random_below(&seed, 255));
        for (unsigned number = 1; number <= node->port_count; number++) {
            struct fabric_port port = node->ports[number];
            struct link_rate rate = {1 << random_below(&seed, 3), random_below(&seed, SPEED_COUNT)};
            if (port.peer != FABRIC_NO_NODE && random_below(&seed, 3) == 0)
                fabric_connect(fabric, index, number, port.peer, port.peer_port, rate);
        }
    }
}

static void a_dump_reads_back_as_the_same_fabric(void **state)
{
    static const char *const shapes[] = {"fattree:4,3", "torus:3,3,2,1", "random:12,4,2"};
    for (uint64_t seed = 0; seed < 12; seed++) {
        struct fabric *fabric = fabric_load(shapes[seed % ARRAY_SIZE(shapes)],
                                            &(struct fabric_variation){10, true, seed}, &error);
        scramble(fabric, seed);
        struct map *map = map_from_fabric(fabric, seed % 3);
        char *text = dump_text(map, seed % 2);
        struct fabric *copy = read_dump(text);
        assert_non_null(copy);
        assert_int_equal(copy->nodes.count, fabric->nodes.count);
        assert_int_equal(copy->origin, fabric->origin);
        FOR_EACH_NODE(node, map) {
            const struct fabric_node *read = &copy->nodes.items[node->id - 1];
            assert_int_equal(read->guid, node->guid);
            assert_string_equal(read->description, node->description);
            for (unsigned number = 0; number <= node->port_count; number++) {
                const struct port *port = &node->ports[number];
                assert_int_equal(read->ports[number].lid, port->lid);
                assert_int_equal(read->ports[number].lmc, port->lmc);
                assert_int_equal((uint32_t)(read->ports[number].peer + 1), port->peer.node);
                assert_int_equal(read->ports[number].peer_port, port->peer.port);
                if (port->peer.node)
                    assert_memory_equal(&read->ports[number].rate, &port->rate, sizeof port->rate);
            }
        }
        fabric_free(copy);
        free(text);
        shared_unref(map);
        fabric_free(fabric);
    }
}

#define NODE(guid, ports)                                                                          \
    "{\"guid\":\"" guid "\",\"type\":\"switch\",\"description\":\"\",\"port_count\":2,"            \
    "\"ports\":[" ports "]}"
#define DUMP(nodes) "{\"format\":1,\"nodes\":[" nodes "]}"

static void a_bad_dump_is_refused_with_its_place(void **state)
{
    static const char *const cases[][2] = {
        {"{\n\"format\":", "dump:2:"},
        {"{\"format\":2,\"nodes\":[" NODE("0x1", "") "]}", "not a Weft dump"},
        {DUMP(NODE("0x1", "") "," NODE("0x1", "")), "nodes[1]: the node has no GUID of its own"},
        {DUMP("{\"type\":1,\"type\":2}"), "a new member"},
        {DUMP("{\"a\":01}"), "dump:1: invalid token"},
        {DUMP("{\"a\":\"\\x\"}"), "dump:1: invalid escape"},
        {DUMP("{\"a\":\"\xff\"}"), "dump:1: unable to decode"},
        {DUMP("[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[["), "past the limit"},
        {DUMP(NODE("0x1", "")) "x", "nothing after"},
        {DUMP(NODE("one", "")), "\"guid\" must be a GUID"},
        {DUMP(NODE("0x1", "{\"port\":3}")), "\"port\" must be a number from 0 to 2"},
        {DUMP(NODE("0x1", "{\"port\":1,\"peer\":\"0x2\",\"peer_port\":1}")), "not listed"},
        {DUMP(NODE("0x1", "{\"port\":1,\"peer\":\"0x1\",\"peer_port\":1}")), "impossible"},
        {DUMP(NODE("0x1", "{\"port\":1,\"peer\":\"0x1\",\"peer_port\":2,\"rate\":\"3x\"}")),
         "rate"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_null(read_dump(cases[i][0]));
        assert_non_null(strstr(error.text, cases[i][1]));
    }
}

static void nodes_are_found_as_people_name_them(void **state)
{
    struct fabric *fabric = fabric_load("fattree:4,2", NULL, &error);
    static const char *const names[] = {"MF0;leaf1:MQM8700/U1",
                                        "MF0;leaf10:MQM8700/U1",
                                        "twin",
                                        "twin",
                                        "rack:9",
                                        "0x0002c90300000100",
                                        "gpu7 mlx5_0"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        snprintf(fabric->nodes.items[i].description, DESCRIPTION_SIZE, "%s", names[i]);
    struct map *map = map_from_fabric(fabric, 0);
    static const struct {
        const char *text;
        unsigned node, port;
        const char *refusal;
    } cases[] = {
        {"leaf1", 1, 0},
        {"LEAF10:3", 2, 3},
        {"MF0;leaf1:MQM8700/U1[4]", 1, 4},
        {"rack:9", 5, 0},
        {"gpu7", 7, 0},
        {"gpu", .refusal = "no node"},
        {"0x0002c90300000100", 1, 0},
        {"0002c90300000701", 7, 1},
        {"0002:c903:0000:0200", 2, 0},
        {"2", 2, 0},
        {"0x7:1", 7, 1},
        {"twin", .refusal = "fits 2 nodes"},
        {"leaf1:5", .refusal = "has no port 5"},
        {"gpu8 mlx5_0", .refusal = "weftctl nodes lists them"},
        {"gpx7", .refusal = "the nearest name is \"gpu7 mlx5_0\""},
        {"lid:2", 2, 0},
        {"00:02:c9:03:00:00:02:00", 2, 0},
        {"999", .refusal = "has the LID 999"},
        {"", .refusal = "no node"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct port_ref found;
        int code = lookup_port(map, cases[i].text, &found, &error);
        if (cases[i].refusal
                ? !code || !strstr(error.text, cases[i].refusal)
                : code || !port_ref_equal(found, port_ref(cases[i].node, cases[i].port)))
            fail_msg("%s: %s", cases[i].text, code ? error.text : "found the wrong port");
    }
    shared_unref(map);
    fabric_free(fabric);
}

static void totals_outlast_clearing(void **state)
{
    struct port_counters counters = {0};
    struct counter_support support = {.extended = true};
    uint8_t basic[IB_PC_DATA_SZ] = {0}, extended[IB_PC_DATA_SZ] = {0};
    field_set(basic, IB_PC_ERR_SYM_F, 50000);
    field_set(basic, IB_PC_XMT_BYTES_F, UINT32_MAX);
    field_set64(extended, IB_PC_EXT_XMT_BYTES_F, UINT64_C(1) << 40);
    uint32_t full = counters_record(&counters, support, basic, extended, SECOND);
    assert_int_equal(full, 1 << COUNTER_SYMBOL_ERRORS);
    assert_int_equal(counters.totals[COUNTER_TRANSMIT_WORDS], UINT64_C(1) << 40);
    assert_int_equal(counters.recent_faults, 0);

    counters_cleared(&counters, full);
    field_set(basic, IB_PC_ERR_SYM_F, 50001);
    counters_record(&counters, support, basic, extended, 31 * SECOND);
    assert_int_equal(counters_faults(&counters), 100001);
    assert_int_equal(counters_faults_per_minute(&counters), 100002);

    field_set(basic, IB_PC_ERR_SYM_F, 7); /* someone else cleared it */
    field_set(basic, IB_PC_ERR_SWITCH_REL_F, 5);
    assert_int_equal(counters_record(&counters, support, basic, extended, 61 * SECOND), 0);
    assert_int_equal(counters.recent_faults, 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dump_reads_back_as_the_same_fabric),
        cmocka_unit_test(a_bad_dump_is_refused_with_its_place),
        cmocka_unit_test(nodes_are_found_as_people_name_them),
        cmocka_unit_test(totals_outlast_clearing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
