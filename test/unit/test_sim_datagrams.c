/* How the emulator carries the datagrams of hosts. */
#include "test/support/ring_rig.h"
#include "vendor/sim/datagram.h"

enum { TO_NEXT = 1 << NEXT, TO_PREVIOUS = 1 << PREVIOUS, TO_HOST = 1 << HOST, SOME_QP = 0x48 };

struct arrivals {
    struct rig *rig;
    unsigned copies[RIG_NODES];
};

static void count_arrival(void *context, struct sim_port *endport, const struct mad_address *from,
                          uint16_t pkey)
{
    struct arrivals *arrivals = context;
    assert_int_equal(from->lid, LID_OF(H0));
    assert_int_equal(from->qp, SOME_QP);
    arrivals->copies[sim_port_status(arrivals->rig->sim, endport).node]++;
}

/* Sends from h0, and gives the copies that reach h1, h2 and h3 as three decimal digits. */
static unsigned copies(struct rig *rig, struct mad_address to, size_t length)
{
    struct arrivals arrivals = {rig};
    to.qp = SOME_QP;
    to.has_grh = to.lid >= FIRST_MLID;
    sim_carry_datagram(rig->sim, rig->endports[H0], &(struct sim_packet){to, SOME_QP, NULL, length},
                       count_arrival, &arrivals);
    return arrivals.copies[H1] * 100 + arrivals.copies[H2] * 10 + arrivals.copies[H3];
}

static void unicast_obeys_the_tables_and_the_mtu(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, (struct sim_settings){0});
    struct mad_address to = {.lid = LID_OF(H2)};
    unsigned mtu = mtu_bytes(rig_port_field(rig, S1, NEXT, IB_PORT_NEIGHBOR_MTU_F));
    assert_int_equal(copies(rig, to, mtu), 10);
    assert_int_equal(copies(rig, to, mtu + 1), 0);
    rig_route(rig, S1, LID_OF(H2), HOST);
    assert_int_equal(copies(rig, to, 1), 0);
    rig_free(rig);
}

static void multicast_obeys_the_tables_vls_and_keys(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, (struct sim_settings){0});
    struct mad_address group = {.lid = FIRST_MLID};
    assert_int_equal(copies(rig, group, 1), 0);
    rig_multicast(rig, S0, TO_HOST | TO_NEXT);
    rig_multicast(rig, S1, TO_HOST | TO_PREVIOUS | TO_NEXT);
    rig_multicast(rig, S2, TO_PREVIOUS | TO_NEXT);
    rig_multicast(rig, S3, TO_HOST | TO_PREVIOUS);
    assert_int_equal(copies(rig, group, 1), 101);

    store64(rig->data, UINT64_C(0x0f) << 56);
    assert_int_equal(rig_set(rig, S1, UMAD_SM_ATTR_SLVL_TABLE, 1 << 17 | NEXT), 0);
    assert_int_equal(copies(rig, (struct mad_address){.lid = FIRST_MLID, .sl = 1}, 1), 100);

    rig_set_pkeys(rig, H0, 0, 0xffff, 0x8001, 0);
    rig_set_pkeys(rig, H3, 0, 0xffff, 0, 0x0001);
    assert_int_equal(copies(rig, (struct mad_address){.lid = FIRST_MLID, .pkey_index = 1}, 1), 1);

    rig_multicast(rig, S3, TO_HOST | TO_PREVIOUS | TO_NEXT);
    rig_multicast(rig, S0, TO_HOST | TO_PREVIOUS | TO_NEXT);
    assert_true(copies(rig, group, 1) > 101);
    sim_clear_findings(rig->sim);
    rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unicast_obeys_the_tables_and_the_mtu),
        cmocka_unit_test(multicast_obeys_the_tables_vls_and_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
