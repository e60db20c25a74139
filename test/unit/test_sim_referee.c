/* Each of the referee's rules fires when it should, and not for what an SM cannot know. */
#include <errno.h>

#include "core/base/random.h"
#include "core/wire/virtual.h"
#include "test/support/ring_rig.h"

#define PLAIN ((struct sim_settings){0})

enum { TO_NEXT = 1 << NEXT, TO_PREVIOUS = 1 << PREVIOUS, TO_HOST = 1 << HOST };

static int set_state(struct rig *rig, unsigned node, unsigned port, enum port_state state)
{
    return rig_set_port(rig, node, port, IB_PORT_STATE_F, state);
}

static void activate_link(struct rig *rig, unsigned node)
{
    for (enum port_state state = PORT_ARMED; state <= PORT_ACTIVE; state++) {
        set_state(rig, node, NEXT, state);
        set_state(rig, (node + 1) % RIG_SWITCHES, PREVIOUS, state);
    }
}

static int check_fabric(struct rig *rig)
{
    return sim_check_fabric(rig->sim, rig->endports[H0], NULL);
}

static void harmful_activations(void **state)
{
    struct rig *rig = rig_new(SPEED_QDR, PLAIN);
    rig_get(rig, S1, UMAD_SM_ATTR_SWITCH_INFO, 0);
    rig_prepare(rig, S1, HOST);
    set_state(rig, H1, 0, PORT_ARMED);
    set_state(rig, H1, 0, PORT_ACTIVE);
    assert_finding(rig, "early-activation");
    set_state(rig, S1, HOST, PORT_ARMED);
    set_state(rig, S1, HOST, PORT_ACTIVE);
    assert_non_null(strstr(sim_finding(rig->sim, 0)->text, "PortInfo at \"s1\""));
    assert_finding(rig, "empty-tables");
    rig_set_port(rig, H2, 0, IB_PORT_NEIGHBOR_MTU_F, 4);
    set_state(rig, S2, HOST, PORT_ARMED);
    set_state(rig, H2, 0, PORT_ARMED);
    set_state(rig, H2, 0, PORT_ACTIVE);
    assert_finding(rig, "link-mismatch");
    rig_free(rig);
}

static void harmful_port_settings(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    rig_set_port(rig, H1, 0, IB_PORT_LMC_F, 2);
    assert_finding(rig, "unaligned-lid");
    rig_set_port(rig, S1, 0, IB_PORT_CLIENT_REREG_F, 1);
    assert_finding(rig, "unsupported-reregister");
    assert_int_equal(rig_set_port(rig, H2, 2, IB_PORT_LID_F, 77), 0);
    assert_int_equal(field_get(rig->data, IB_PORT_LID_F), 0);
    assert_finding(rig, "wrong-port");
    rig_set_port(rig, H3, 0, IB_PORT_PHYS_STATE_F, PHYSICAL_DISABLED);
    assert_finding(rig, "disabled-host");
    rig_free(rig);
}

static void enable_vports(struct rig *rig, unsigned node, bool is_on)
{
    memset(rig->data, 0, sizeof rig->data);
    rig->data[VIRTUALIZATION_FLAGS] = is_on ? VIRTUALIZATION_ENABLE : 0;
    assert_int_equal(rig_set(rig, node, ATTRIBUTE_VIRTUALIZATION_INFO, 0), 0);
}

static void activate_vport(struct rig *rig, unsigned node, unsigned index, bool reads_keys)
{
    if (reads_keys)
        rig_get(rig, node, ATTRIBUTE_VPORT_PKEY_TABLE, vport_modifier(index, 0));
    rig_get(rig, node, ATTRIBUTE_VPORT_INFO, vport_modifier(index, 0));
    rig->data[VPORT_STATE_AND_FLAGS] = PORT_ACTIVE << 4;
    store16(rig->data + VPORT_LID, 50);
    assert_int_equal(rig_set(rig, node, ATTRIBUTE_VPORT_INFO, vport_modifier(index, 0)), 0);
}

static void harmful_sets_of_virtual_ports(void **state)
{
    struct rig *rig = rig_new_active(SPEED_HDR, PLAIN);
    rig_command(rig, "vport h1 add 0x51 shared-lid");
    rig_command(rig, "vport h1 add 0x52 shared-lid");
    rig_command(rig, "vport h1 add 0x53");
    rig_command(rig, "vport h2 add 0x51 shared-lid");
    enable_vports(rig, H1, true);
    enable_vports(rig, H2, true);
    activate_vport(rig, H1, 1, true);
    assert_no_finding(rig);
    activate_vport(rig, H1, 2, false);
    assert_finding(rig, "vport-unkeyed");
    activate_vport(rig, H1, 3, true);
    assert_finding(rig, "vport-unrouted");
    activate_vport(rig, H2, 1, true);
    assert_finding(rig, "vport-duplicate");
    rig_get(rig, H1, ATTRIBUTE_VPORT_PKEY_TABLE, 0);
    rig_set(rig, H1, ATTRIBUTE_VPORT_PKEY_TABLE, 0);
    assert_finding(rig, "vport-index");
    enable_vports(rig, H2, false);
    assert_finding(rig, "vport-disabled");
    rig_free(rig);
}

static void harmful_tables(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    rig_set_pkeys(rig, H1, 0, 0xffff, 0x8001, 0x8002);
    rig_set_pkeys(rig, H1, 0, 0xffff, 0, 0x8002);
    assert_no_finding(rig);
    rig_set_pkeys(rig, H1, 0, 0xffff, 0x8002, 0);
    assert_finding(rig, "moved-pkey");
    rig_set_pkeys(rig, H1, 0, 0x8002, 0xffff, 0);
    assert_no_finding(rig);
    rig_set_port(rig, S1, HOST, IB_PORT_PART_EN_INB_F, 1);
    assert_finding(rig, "early-enforcement");
    rig_set_pkeys(rig, H1, 0, 0x8002, 0, 0);
    assert_finding(rig, "lost-default-pkey");
    rig_route(rig, S1, 200, RIG_PORTS + 1);
    assert_finding(rig, "bad-exit");
    store64(rig->data, 4);
    rig_set(rig, H2, UMAD_SM_ATTR_SLVL_TABLE, 0);
    assert_finding(rig, "missing-vl");
    rig_set(rig, S1, UMAD_SM_ATTR_SLVL_TABLE, 9);
    assert_finding(rig, "down-port");
    rig_free(rig);
}

static const struct mad_address directed = {.lid = PERMISSIVE_LID};

/* Returns the Set, to be sent again. */
static struct umad_smp arm_h1(struct rig *rig)
{
    rig_prepare(rig, H1, 0);
    field_set(rig->data, IB_PORT_STATE_F, PORT_ARMED);
    struct umad_smp arm = rig_directed(rig, H1, UMAD_METHOD_SET, UMAD_SM_ATTR_PORT_INFO, 0);
    assert_int_equal(rig_send(rig, directed, &arm), 0);
    return arm;
}

static void retries_and_unseen_changes_are_excused(void **state)
{
    struct rig *rig = rig_new(SPEED_QDR, PLAIN);
    struct umad_smp arm = arm_h1(rig);
    assert_int_equal(rig_send(rig, directed, &arm), REFUSED);
    assert_no_finding(rig);
    assert_int_equal(set_state(rig, H1, 0, PORT_ARMED), REFUSED);
    assert_finding(rig, "refused-set");

    rig_prepare(rig, H1, 0);
    field_set(rig->data, IB_PORT_STATE_F, PORT_ACTIVE);
    rig_command(rig, "flap h1");
    assert_int_equal(rig_set(rig, H1, UMAD_SM_ATTR_PORT_INFO, 0), REFUSED);
    assert_no_finding(rig);

    rig_command(rig, "loss all 40");
    for (unsigned i = 0; i < 50; i++) {
        rig_command(rig, "flap h1");
        do
            arm.tid++;
        while (rig_send(rig, directed, &arm) == NO_REPLY);
    }
    rig_free(rig);
}

static void read_own_port_from_h1(struct rig *rig)
{
    struct umad_smp get = rig_directed(rig, H0, UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO, 0);
    struct sim_packet packet = {
        .address.lid = PERMISSIVE_LID, .message = (uint8_t *)&get, .length = sizeof get};
    unsigned before = rig->inboxes[H1].packets;
    assert_int_equal(sim_send(rig->sim, rig->endports[H1], &packet), 0);
    assert_int_equal(rig->inboxes[H1].packets, before + 1);
}

static void what_another_sm_has_read_is_not_held_against_the_sender(void **state)
{
    struct rig *rig = rig_new(SPEED_QDR, PLAIN);
    struct umad_smp arm = arm_h1(rig);
    read_own_port_from_h1(rig);
    assert_int_equal(rig_send(rig, directed, &arm), REFUSED);
    assert_no_finding(rig);

    rig_prepare(rig, H1, 0);
    field_set(rig->data, IB_PORT_STATE_F, PORT_ACTIVE);
    rig_command(rig, "flap h1");
    read_own_port_from_h1(rig);
    assert_int_equal(rig_set(rig, H1, UMAD_SM_ATTR_PORT_INFO, 0), REFUSED);
    assert_no_finding(rig);
    assert_int_equal(set_state(rig, H1, 0, PORT_ACTIVE), REFUSED);
    assert_finding(rig, "refused-set");
    rig_free(rig);
}

static void forwarding_loops(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    rig_route(rig, S2, LID_OF(H3), PREVIOUS);
    assert_finding(rig, "forwarding-loop");
    assert_int_equal(check_fabric(rig), ELOOP);
    rig_route(rig, S2, LID_OF(H3), NEXT);
    assert_int_equal(check_fabric(rig), 0);
    rig_command(rig, "cut h3");
    rig_route(rig, S2, LID_OF(H3), PREVIOUS);
    assert_no_finding(rig);
    rig_free(rig);
}

/* Two more turns in the direction of NEXT close the ring. */
static void wrap_round(struct rig *rig, unsigned first_kind)
{
    rig_route(rig, S3, LID_OF(first_kind + 1), NEXT);
    rig_route(rig, S3, LID_OF(first_kind), NEXT);
    assert_no_finding(rig);
    rig_route(rig, S2, LID_OF(first_kind), NEXT);
}

static void credit_loops(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    wrap_round(rig, H0);
    assert_finding(rig, "credit-loop");
    rig_route(rig, S1, LID_OF(S0), NO_ROUTE);
    rig_route(rig, S1, LID_OF(S0), PREVIOUS);
    rig_set_switch(rig, S1, IB_SW_LINEAR_FDB_TOP_F, 63);
    assert_no_finding(rig);

    rig_command(rig, "flap s1[1]");
    assert_no_finding(rig);
    activate_link(rig, S1);
    rig_command(rig, "flap s1[1]");
    assert_finding(rig, "credit-loop");
    rig_free(rig);

    rig = rig_new_active(SPEED_EDR, PLAIN);
    wrap_round(rig, S0);
    assert_finding(rig, "credit-loop");
    rig_free(rig);
    rig = rig_new_active(SPEED_EDR, (struct sim_settings){.host_traffic_only = true});
    wrap_round(rig, S0);
    rig_free(rig);
}

static unsigned own_sl_from_s3(void *context, uint16_t source, uint16_t destination)
{
    return source == LID_OF(H3) || source == LID_OF(S3);
}

static void separate_lanes_break_a_credit_loop(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, (struct sim_settings){.path_sl = own_sl_from_s3});
    for (unsigned node = 0; node < RIG_SWITCHES; node++) {
        store64(rig->data, UINT64_C(1) << 56);
        rig_set(rig, node, UMAD_SM_ATTR_SLVL_TABLE, 3 << 16);
    }
    wrap_round(rig, H0);
    assert_no_finding(rig);
    for (unsigned node = 0; node < RIG_SWITCHES; node++) {
        store64(rig->data, 0);
        rig_set(rig, node, UMAD_SM_ATTR_SLVL_TABLE, 3 << 16);
    }
    assert_finding(rig, "credit-loop");
    rig_free(rig);
}

static int check_group(struct rig *rig, unsigned count)
{
    return sim_check_multicast(rig->sim, FIRST_MLID, &rig->endports[H0], count, NULL);
}

static void multicast_reach_and_loops(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    rig_multicast(rig, S0, TO_HOST | TO_NEXT);
    rig_multicast(rig, S1, TO_HOST | TO_PREVIOUS | TO_NEXT);
    assert_int_equal(check_group(rig, 2), 0);
    assert_int_equal(check_group(rig, 3), EPROTO);
    rig_multicast(rig, S2, TO_HOST | TO_PREVIOUS | TO_NEXT);
    assert_int_equal(check_group(rig, 3), 0);
    assert_int_equal(check_group(rig, 2), EPROTO);
    rig_set_switch(rig, S1, IB_SW_MCAST_FDB_TOP_F, MAX_UNICAST_LID);
    assert_false(sim_mft(rig->sim, S1, FIRST_MLID, HOST));
    assert_int_equal(check_group(rig, 3), EPROTO);
    rig_set_switch(rig, S1, IB_SW_MCAST_FDB_TOP_F, FIRST_MLID);
    assert_no_finding(rig);
    rig_multicast(rig, S3, TO_NEXT);
    assert_finding(rig, "multicast-loop");
    assert_int_equal(check_group(rig, 3), EPROTO);
    rig_free(rig);
}

static void a_tree_and_routes_make_a_credit_loop_together(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    rig_multicast(rig, S2, TO_HOST | TO_NEXT);
    rig_multicast(rig, S3, TO_NEXT);
    assert_no_finding(rig);
    rig_multicast(rig, S0, TO_NEXT);
    assert_finding(rig, "credit-loop");
    rig_free(rig);
}

/* The checks after each Set must agree with a fresh look at the whole fabric. */
static void incremental_checks_match_full_ones(void **state)
{
    static const uint8_t out_ports[] = {NEXT, PREVIOUS, NO_ROUTE};
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    uint64_t random = 7;
    unsigned loops = 0;
    for (unsigned i = 0; i < 3000; i++) {
        unsigned node = random_below(&random, RIG_SWITCHES);
        unsigned lid = LID_OF(random_below(&random, RIG_NODES));
        uint8_t old = sim_lft(rig->sim, node, lid);
        rig_route(rig, node, lid, out_ports[random_below(&random, ARRAY_SIZE(out_ports))]);
        bool found = sim_finding_count(rig->sim);
        assert_int_equal(found, check_fabric(rig) == ELOOP);
        if (found)
            rig_route(rig, node, lid, old);
        loops += found;
        sim_clear_findings(rig->sim);
    }
    assert_in_range(loops, 100, 2000);
    rig_free(rig);
}

static void the_fabric_check_finds_each_fault(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    assert_int_equal(check_fabric(rig), 0);
    rig_route(rig, S3, LID_OF(S1), NO_ROUTE);
    assert_int_equal(check_fabric(rig), EHOSTUNREACH);
    rig_route(rig, S3, LID_OF(S1), HOST);
    assert_int_equal(check_fabric(rig), EHOSTUNREACH);
    rig_command(rig, "kill s3");
    assert_int_equal(check_fabric(rig), 0);
    rig_command(rig, "flap s1[1]");
    assert_int_equal(check_fabric(rig), EHOSTUNREACH);
    rig_command(rig, "lid h2 6");
    assert_int_equal(check_fabric(rig), EADDRINUSE);
    rig_command(rig, "lid h2 0");
    assert_int_equal(check_fabric(rig), EADDRNOTAVAIL);
    rig_command(rig, "flap h2");
    assert_int_equal(check_fabric(rig), ENETDOWN);
    rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(harmful_activations),
        cmocka_unit_test(harmful_port_settings),
        cmocka_unit_test(harmful_sets_of_virtual_ports),
        cmocka_unit_test(harmful_tables),
        cmocka_unit_test(retries_and_unseen_changes_are_excused),
        cmocka_unit_test(what_another_sm_has_read_is_not_held_against_the_sender),
        cmocka_unit_test(forwarding_loops),
        cmocka_unit_test(credit_loops),
        cmocka_unit_test(separate_lanes_break_a_credit_loop),
        cmocka_unit_test(multicast_reach_and_loops),
        cmocka_unit_test(a_tree_and_routes_make_a_credit_loop_together),
        cmocka_unit_test(incremental_checks_match_full_ones),
        cmocka_unit_test(the_fabric_check_finds_each_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
