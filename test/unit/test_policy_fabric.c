/* Partitions, QoS, congestion control and keys, as whole SMs leave them on emulated devices. */
#include <errno.h>
#include <stdio.h>

#include "core/base/random.h"
#include "core/policy/partition_edits.h"
#include "core/policy/pkey_layout.h"
#include "core/wire/field.h"
#include "sa/inspect.h"
#include "test/support/policies.h"
#include "test/support/testbed.h"
#include "test/support/unit.h"

/* On fattree:4,2 the SM's host is node00001, and node00003 hangs on port 1 of leaf002. */
#define HOST "node00003 HCA-1"
#define HOST_GUID "0x0002c90300000901"
#define OTHER_HOST "node00008 HCA-1"

static struct testbed *bed;
static struct test_sm *sm;
static struct sim_counters marked;

#define SINCE_MARK(counter) (sim_counters(bed->sim).counter - marked.counter)
#define START(...) (sm = testbed_start_sm(bed, NULL, __VA_ARGS__, NULL), await_up())
#define PARTITIONS(...) scratch_file("partitions.conf", __VA_ARGS__)
#define OPTIONS(...) scratch_file("opensm.conf", __VA_ARGS__)

static int make_bed(void **state)
{
    bed = testbed_new("fattree:4,2", NULL);
    return 0;
}

static int free_bed(void **state)
{
    testbed_free(bed);
    return 0;
}

static void await_up(void)
{
    testbed_await_up(bed, sm);
    testbed_pass(SECOND);
    marked = sim_counters(bed->sim);
}

static void reload(void)
{
    struct error error;
    const struct policy *policy = policy_reload(sm->policy, &error);
    if (!policy || sm_order(sm->sm, &(struct sm_order){ORDER_RELOAD, .policy = policy}, &error))
        fail_msg("%s", error.text);
    shared_unref(policy);
}

static int edit(const char *change)
{
    return sm_order(sm->sm, &(struct sm_order){ORDER_EDIT_PARTITIONS, .change = change}, NULL);
}

static struct sim_port *port_of(const char *node, unsigned number)
{
    return sim_port(bed->sim, testbed_port(bed, node, number).node, number);
}

static void assert_table(const char *node, unsigned number, const char *expected)
{
    char text[512] = "", *end = text;
    for (unsigned index = 0; index < 48; index++) {
        uint16_t key = sim_port_pkey(bed->sim, port_of(node, number), index);
        if (key)
            end += sprintf(end, "%s%u=%04x", end == text ? "" : " ", index, key);
    }
    assert_string_equal(text, expected);
}

static uint64_t port_field(const char *node, unsigned number, enum MAD_FIELDS field)
{
    uint8_t info[ATTRIBUTE_SIZE];
    sim_port_info(bed->sim, port_of(node, number), info);
    return field == IB_PORT_MKEY_F ? field_get64(info, field) : field_get(info, field);
}

static void keys_stay_put_except_the_one_that_indx0_displaces(void **state)
{
    START("-P", PARTITIONS("a=1:ALL; b=2:ALL; c=3:ALL;"));
    assert_table(HOST, 1, "0=7fff 1=0001 2=0002 3=0003");
    PARTITIONS("b=2:ALL=full; c=3:ALL; d=4:ALL;");
    reload();
    assert_table(HOST, 1, "0=7fff 2=8002 3=0003 4=0004");
    PARTITIONS("b=2:ALL=full; c=3,indx0:ALL; d=4:ALL;");
    reload();
    assert_table(HOST, 1, "0=0003 1=7fff 2=8002 4=0004");
    assert_table("leaf002", 1, "0=0003 1=7fff 2=8002 4=0004");

    testbed_stop_sm(bed, sm);
    marked = sim_counters(bed->sim);
    sm = testbed_start_sm(bed, NULL, "-P", scratch_path("partitions.conf"), NULL);
    testbed_await_up(bed, sm);
    assert_int_equal(SINCE_MARK(sets_of[UMAD_SM_ATTR_PKEY_TABLE]), 0);

    await_up();
    PARTITIONS("b=2:ALL=full; d=4:ALL;");
    reload();
    assert_table(HOST, 1, "0=7fff 2=8002 4=0004");
}

#define TENANTS                                                                                    \
    "Default=0x7fff, ipoib : ALL=limited, SELF=full; b=0x20, ipoib : ALL_CAS;"                     \
    "a=0x10, indx0, ipoib, mtu=4096 : " HOST_GUID "=full;"
#define TENANT_KEYS "0=8010 1=0020 2=7fff"

static void leave_tenants_behind(void)
{
    START("-P", PARTITIONS(TENANTS));
    assert_table(HOST, 1, TENANT_KEYS);
    testbed_stop_sm(bed, sm);
}

static void fault(const char *command)
{
    testbed_fault(bed, "%s", command);
    testbed_pass(SECOND);
    await_up();
}

static void with_no_file_the_partitions_of_the_fabric_are_kept(void **state)
{
    leave_tenants_behind();
    struct sim_counters before = marked;
    START("--cache_dir", scratch_path("found"));
    assert_int_equal(marked.sets_of[UMAD_SM_ATTR_PKEY_TABLE],
                     before.sets_of[UMAD_SM_ATTR_PKEY_TABLE]);
    assert_int_equal(testbed_events(bed, "partitions-kept", ""), 1);
    sa_group_list groups = sa_list_groups(sm_sa(sm->sm), false);
    assert_int_equal(groups.count, 3);
    sa_free_groups(&groups);
    reload();
    assert_int_equal(SINCE_MARK(sets), 0);

    fault("reboot leaf002");
    fault("reboot \"" HOST "\"");
    assert_table(HOST, 1, TENANT_KEYS);
    assert_table("leaf002", 1, TENANT_KEYS);

    /* The record serves a host that is away at the start, and whose switch forgot it too. */
    testbed_stop_sm(bed, sm);
    testbed_fault(bed, "kill \"" HOST "\"");
    testbed_fault(bed, "reboot leaf002");
    START("--cache_dir", scratch_path("found"));
    fault("revive \"" HOST "\"");
    assert_table(HOST, 1, TENANT_KEYS);

    /* Another host on its cable gets nothing of it, and cannot reach the limited members. */
    fault("guid \"" HOST "\" 0x1234500");
    assert_table(HOST, 1, "0=7fff");
    assert_table("leaf002", 1, "0=7fff");
}

static void a_host_that_was_reset_meanwhile_has_the_keys_of_its_switch_port(void **state)
{
    leave_tenants_behind();
    testbed_fault(bed, "reboot \"" HOST "\"");
    START("-p", "0");
    assert_table(HOST, 1, TENANT_KEYS);
}

static void a_key_that_the_switch_blocks_is_not_kept(void **state)
{
    testbed_fault(bed, "capacity leaf002 enforced-pkeys 2");
    leave_tenants_behind();
    START("-p", "0");
    assert_table(HOST, 1, "0=8010 2=7fff");
}

static void an_edit_is_not_taken_for_a_find(void **state)
{
    const char *folder = scratch_path("open");
    START("--cache_dir", folder);
    assert_int_equal(edit("c=0x0030 : ;\nc=0x0030 : " HOST_GUID "=full;\n"
                          "Default=0x7fff : " HOST_GUID "=limited;"),
                     0);
    testbed_stop_sm(bed, sm);
    START("--cache_dir", folder);
    assert_table(HOST, 1, "0=7fff 1=8030");
    assert_int_equal(edit(EDITS_DROP "\n"), 0);
    reload();
    assert_table(HOST, 1, "0=ffff");
    assert_int_equal(testbed_events(bed, "partitions-kept", ""), 0);
}

static void a_standby_with_no_file_keeps_the_partitions_and_groups_of_the_master(void **state)
{
    START("-P", PARTITIONS(TENANTS), "-p", "5");
    struct test_sm *standby = testbed_start_sm(bed, OTHER_HOST, NULL);
    testbed_pass(30 * SECOND);
    testbed_stop_sm(bed, sm);
    sm = standby;
    await_up();
    assert_table(HOST, 1, TENANT_KEYS);
    assert_int_equal(testbed_events(bed, "standby-policy", "differs"), 0);
    sa_group_list groups = sa_list_groups(sm_sa(sm->sm), false);
    assert_int_equal(groups.count, 3);
    VECTOR_FOR_EACH(group, &groups)
        assert_int_equal(mtu_bytes(group->parameters.mtu),
                         group->parameters.pkey == 0x8010 ? 4096 : 2048);
    sa_free_groups(&groups);
}

static void a_switch_port_enforces_the_keys_that_fit(void **state)
{
    testbed_fault(bed, "capacity leaf002 enforced-pkeys 3");
    START("-P", PARTITIONS("a=1:" HOST_GUID "; b=2:" HOST_GUID "; c=3,indx0:" HOST_GUID ";"));
    assert_table(HOST, 1, "0=0003 1=0001 2=0002 3=7fff");
    assert_table("leaf002", 1, "0=0003 1=0001 2=7fff");
    assert_true(port_field("leaf002", 1, IB_PORT_PART_EN_INB_F));
    assert_false(port_field("leaf002", 3, IB_PORT_PART_EN_INB_F));
    reload();
    assert_int_equal(SINCE_MARK(sets), 0);
    assert_int_equal(testbed_events(bed, "pkeys-left-out", "such as 0x0002, are blocked there"), 1);
    assert_mentions(testbed_status(sm).concerns[0], "too small on 1 port");
}

static void a_port_that_does_not_take_its_keys_is_not_armed(void **state)
{
    testbed_fault(bed, "quirk \"" HOST "\" ignores-sets");
    sm = testbed_start_sm(bed, NULL, "-P", PARTITIONS("a=1:ALL;"), NULL);
    AWAIT(testbed_status(sm).subnet_up);
    assert_int_equal(testbed_port(bed, OTHER_HOST, 1).state, PORT_ACTIVE);
    assert_int_equal(testbed_port(bed, HOST, 1).state, PORT_INIT);
    assert_int_equal(testbed_port(bed, "leaf002", 1).state, PORT_INIT);
}

static void a_new_member_costs_two_sets_and_outlives_a_restart(void **state)
{
    const char *file = PARTITIONS("a=1:SELF=full;"), *folder = scratch_path("restart");
    START("-P", file, "--cache_dir", folder);
    assert_int_equal(edit("a=0x0001 : " HOST_GUID "=full;"), 0);
    assert_int_equal(SINCE_MARK(sets), 2);
    assert_int_equal(SINCE_MARK(gets), 0);
    reload();
    assert_table("leaf002", 1, "0=7fff 1=8001");

    testbed_stop_sm(bed, sm);
    START("-P", file, "--cache_dir", folder);
    assert_table(HOST, 1, "0=7fff 1=8001");
    /* The key now means another tenant, to whom the edit does not apply. */
    PARTITIONS("stranger=1:SELF=full;");
    reload();
    assert_table(HOST, 1, "0=7fff");
}

static void edits_follow_the_mastership_between_hosts(void **state)
{
    const char *file = PARTITIONS("a=1:SELF=full;");
    START("-P", file, "-p", "5");
    char many[2048], *end = many;
    for (unsigned i = 0; i < 30; i++)
        end += sprintf(end, "a=0x0001 : 0x%016x=full;\n", 0x10000 + i);
    assert_int_equal(edit(many), 0);

    struct test_sm *standby = testbed_start_sm(bed, OTHER_HOST, "-P", file, NULL);
    AWAIT(testbed_events(bed, "partitions", "from another SM") == 1);
    assert_int_equal(edit("a=0x0001 : " HOST_GUID "=full;"), 0);
    testbed_stop_sm(bed, sm);
    sm = standby;
    await_up();
    assert_table(HOST, 1, "0=7fff 1=8001");

    /* The first SM returns with no state, and takes the mastership back. */
    assert_int_equal(edit("b=0x0002 : ;\nb=0x0002 : " HOST_GUID "=limited;"), 0);
    START("-P", file, "-p", "5");
    assert_table(HOST, 1, "0=7fff 1=8001 2=0002");
    const struct map *map = map_hold(sm_maps(sm->sm));
    assert_int_equal(edits_count(policy_edits(map->policy)), 33);
    shared_unref(map);
    assert_int_equal(testbed_events(bed, "standby-policy", "differs"), 0);
}

static void an_sm_with_another_m_key_takes_no_edits(void **state)
{
    START("-p", "5");
    struct test_sm *standby = testbed_start_sm(bed, OTHER_HOST, "--m_key", "7", NULL);
    AWAIT(testbed_status(standby).state == SM_STANDBY && testbed_status(sm).peer_count);
    testbed_pass(SECOND);
    assert_int_equal(edit("b=0x0002 : ;"), EHOSTUNREACH);
    assert_int_equal(testbed_events(bed, "partitions", "from another SM"), 0);
}

static void a_standby_warns_while_its_policy_differs(void **state)
{
    START("-p", "5", "-P", PARTITIONS("a=1:SELF=full," HOST_GUID ";"));
    struct test_sm *standby =
        testbed_start_sm(bed, OTHER_HOST, "-P", scratch_file("other.conf", "a=1:SELF=full;"), NULL);
    AWAIT(testbed_events(bed, "standby-policy", "change 1 port, such as the P_Keys of \"" HOST));
    assert_mentions(testbed_status(standby).concerns[0], "differs");
    PARTITIONS("a=1:SELF=full;");
    reload();
    AWAIT(testbed_events(bed, "standby-policy", "agrees"));
    assert_int_equal(testbed_status(standby).concern_count, 0);
}

static void only_the_lanes_that_differ_are_written(void **state)
{
    const char *file = OPTIONS("qos TRUE\nqos_sl2vl 0,1,2,3,4,5,6,15\n");
    START("-F", file);
    reload();
    assert_int_equal(SINCE_MARK(sets), 0);
    OPTIONS("qos TRUE\nqos_sl2vl 0,1,2,3,4,5,6,15\nqos_ca_vlarb_high 1:9\nqos_ca_high_limit 3\n");
    reload();
    assert_int_equal(SINCE_MARK(sets_of[UMAD_SM_ATTR_VL_ARB_TABLE]), 8);
    assert_int_equal(SINCE_MARK(sets_of[UMAD_SM_ATTR_SLVL_TABLE]), 0);
    assert_int_equal(port_field(HOST, 1, IB_PORT_VL_HIGH_LIMIT_F), 3);

    testbed_stop_sm(bed, sm);
    marked = sim_counters(bed->sim);
    sm = testbed_start_sm(bed, NULL, "-F", file, NULL);
    testbed_await_up(bed, sm);
    assert_int_equal(SINCE_MARK(sets_of[UMAD_SM_ATTR_SLVL_TABLE]) +
                         SINCE_MARK(sets_of[UMAD_SM_ATTR_VL_ARB_TABLE]),
                     0);

    testbed_fault(bed, "reboot \"" HOST "\"");
    testbed_await_up(bed, sm);
    assert_true(SINCE_MARK(sets_of[UMAD_SM_ATTR_VL_ARB_TABLE]) >= 2);
}

static void a_device_without_congestion_control_holds_nothing_up(void **state)
{
    testbed_fault(bed, "quirk \"" HOST "\" no-congestion");
    sm = testbed_start_sm(bed, NULL, "--congestion_control", "--cc_cct", "0:1", NULL);
    assert_true(testbed_await_up(bed, sm) < SECOND / 2);
    AWAIT(testbed_events(bed, "congestion", "1 of 14 devices"));
}

static void assert_m_key(uint64_t key, unsigned level, unsigned lease)
{
    for (unsigned port = 0; port < 2; port++) {
        const char *node = port ? HOST : "spine002";
        assert_int_equal(port_field(node, port, IB_PORT_MKEY_F), key);
        assert_int_equal(port_field(node, port, IB_PORT_MKEY_PROT_BITS_F), level);
        assert_int_equal(port_field(node, port, IB_PORT_MKEY_LEASE_F), lease);
    }
}

static void the_m_key_changes_on_a_live_fabric_and_across_a_restart(void **state)
{
    const char *file = OPTIONS("m_key 0x11\nm_key_protection_level 2\nm_key_lease_period 60\n");
    START("-F", file, "--cache_dir", scratch_path("keys"));
    assert_m_key(0x11, 2, 60);
    OPTIONS("m_key 0x22\nm_key_protection_level 1\n");
    reload();
    assert_m_key(0x22, 1, 0);
    testbed_fault(bed, "reboot \"" HOST "\"");
    testbed_await_up(bed, sm);
    assert_m_key(0x22, 1, 0);

    testbed_stop_sm(bed, sm);
    OPTIONS("m_key 0x33\nm_key_protection_level 3\n");
    START("-F", file, "--cache_dir", scratch_path("keys"));
    assert_m_key(0x33, 3, 0);
    OPTIONS("m_key 0\n");
    reload();
    assert_m_key(0, 0, 0);
}

static void an_unknown_m_key_is_recovered_when_its_lease_ends(void **state)
{
    testbed_fault(bed, "mkey \"" HOST "\" 0x99 2 20");
    sm = testbed_start_sm(bed, NULL, "--m_key", "0x11", "--m_key_protection_level", "2", NULL);
    AWAIT(testbed_status(sm).subnet_up);
    assert_int_equal(testbed_port(bed, HOST, 1).state, PORT_INIT);
    AWAIT(testbed_port(bed, HOST, 1).state == PORT_ACTIVE);
    assert_m_key(0x11, 2, 0);
}

static void a_port_that_keeps_its_prefix_is_reported(void **state)
{
    testbed_fault(bed, "quirk \"" HOST "\" keeps-prefix");
    START("--subnet_prefix", "0xfec0000000000001");
    assert_int_equal(testbed_port(bed, OTHER_HOST, 1).gid_prefix, 0xfec0000000000001);
    assert_int_equal(testbed_events(bed, "ignored-setting", HOST), 1);
}

static size_t index_of(const uint16_t *table, size_t count, uint16_t key)
{
    size_t index = 0;
    while (index < count && table[index] != key)
        index++;
    return index;
}

static void random_layouts_move_no_key_and_waste_no_room(void **state)
{
    struct pkey_layout layout = {0};
    struct wanted_pkeys wanted = {0};
    for (uint64_t seed = 0; seed < 300; seed++) {
        uint64_t random = seed;
        size_t capacity = 2 + random_below(&random, 10), count = 1;
        uint16_t held[12] = {0xffff};
        for (unsigned step = 0; step < 20; step++) {
            wanted.keys.count = 0;
            for (uint16_t key = 1; key <= 12; key++)
                if (random_below(&random, 2))
                    VECTOR_PUSH(&wanted.keys, key);
            wanted.first_is_pinned = wanted.keys.count && !random_below(&random, 4);
            VECTOR_PUSH(&wanted.keys, 0xffff);
            pkey_layout_make(&layout, held, count, capacity, &wanted);

            const uint16_t *table = layout.table.items;
            size_t size = layout.table.count, placed = 0;
            assert_true(size <= capacity && index_of(table, size, 0xffff) < size);
            assert_int_not_equal(table[0], 0);
            assert_true(!wanted.first_is_pinned || table[0] == wanted.keys.items[0]);
            VECTOR_FOR_EACH(key, &wanted.keys) {
                size_t before = index_of(held, count, *key), after = index_of(table, size, *key);
                placed += after < size;
                if (before < count && after < size && !(*key == 0xffff && !after) &&
                    !(wanted.first_is_pinned && (!before || !after)))
                    assert_int_equal(after, before);
                assert_true(before == count || after < size || wanted.first_is_pinned);
            }
            assert_int_equal(placed, wanted.keys.count < capacity ? wanted.keys.count : capacity);
            assert_int_equal(layout.left_out, wanted.keys.count - placed);
            count = size;
            memcpy(held, table, size * sizeof *held);
        }
    }
    VECTOR_FREE(&wanted.keys);
    pkey_layout_free(&layout);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(keys_stay_put_except_the_one_that_indx0_displaces, make_bed,
                                        free_bed),
        cmocka_unit_test_setup_teardown(with_no_file_the_partitions_of_the_fabric_are_kept,
                                        make_bed, free_bed),
        cmocka_unit_test_setup_teardown(
            a_host_that_was_reset_meanwhile_has_the_keys_of_its_switch_port, make_bed, free_bed),
        cmocka_unit_test_setup_teardown(a_key_that_the_switch_blocks_is_not_kept, make_bed,
                                        free_bed),
        cmocka_unit_test_setup_teardown(an_edit_is_not_taken_for_a_find, make_bed, free_bed),
        cmocka_unit_test_setup_teardown(
            a_standby_with_no_file_keeps_the_partitions_and_groups_of_the_master, make_bed,
            free_bed),
        cmocka_unit_test_setup_teardown(a_switch_port_enforces_the_keys_that_fit, make_bed,
                                        free_bed),
        cmocka_unit_test_setup_teardown(a_port_that_does_not_take_its_keys_is_not_armed, make_bed,
                                        free_bed),
        cmocka_unit_test_setup_teardown(a_new_member_costs_two_sets_and_outlives_a_restart,
                                        make_bed, free_bed),
        cmocka_unit_test_setup_teardown(edits_follow_the_mastership_between_hosts, make_bed,
                                        free_bed),
        cmocka_unit_test_setup_teardown(an_sm_with_another_m_key_takes_no_edits, make_bed,
                                        free_bed),
        cmocka_unit_test_setup_teardown(a_standby_warns_while_its_policy_differs, make_bed,
                                        free_bed),
        cmocka_unit_test_setup_teardown(only_the_lanes_that_differ_are_written, make_bed, free_bed),
        cmocka_unit_test_setup_teardown(a_device_without_congestion_control_holds_nothing_up,
                                        make_bed, free_bed),
        cmocka_unit_test_setup_teardown(the_m_key_changes_on_a_live_fabric_and_across_a_restart,
                                        make_bed, free_bed),
        cmocka_unit_test_setup_teardown(an_unknown_m_key_is_recovered_when_its_lease_ends, make_bed,
                                        free_bed),
        cmocka_unit_test_setup_teardown(a_port_that_keeps_its_prefix_is_reported, make_bed,
                                        free_bed),
        cmocka_unit_test(random_layouts_move_no_key_and_waste_no_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
