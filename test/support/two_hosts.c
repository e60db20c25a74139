#include "test/support/two_hosts.h"

#include <errno.h>

#include "core/wire/field.h"
#include "test/support/unit.h"

struct mad take_mad(struct transport *transport)
{
    struct mad mad;
    int code = EAGAIN;
    for (int attempt = 0; attempt < 20 && code == EAGAIN; attempt++)
        code = transport->ops->receive(transport, &mad, 1000);
    assert_int_equal(code, 0);
    return mad;
}

void assert_no_mad(struct transport *transport)
{
    struct mad mad;
    assert_int_equal(transport->ops->receive(transport, &mad, 0), EAGAIN);
}

struct mad sa_request(uint8_t method, uint64_t tid)
{
    return (struct mad){.address = {.qp = 1, .lid = SM_LID},
                        .header = {.base_version = 1,
                                   .mgmt_class = UMAD_CLASS_SUBN_ADM,
                                   .class_version = UMAD_SA_CLASS_VERSION,
                                   .method = method,
                                   .tid = htobe64(tid),
                                   .attr_id = htobe16(UMAD_SA_ATTR_PATH_REC)}};
}

void claim_quietly(struct transport *transport)
{
    assert_int_equal(transport->ops->claim(transport, NULL), 0);
    struct mad trap = take_mad(transport);
    assert_int_equal(trap.header.method, UMAD_METHOD_TRAP);
    trap.header.method = UMAD_METHOD_TRAP_REPRESS;
    assert_int_equal(transport->ops->send(transport, &trap.address, trap.bytes, MAD_SIZE, 0, 0), 0);
}

static void ask_own_port(struct transport *transport, uint8_t method, uint16_t attribute,
                         uint8_t *data)
{
    struct umad_smp smp = {.base_version = 1,
                           .mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
                           .class_version = 1,
                           .method = method,
                           .attr_id = htobe16(attribute),
                           .dr_slid = PERMISSIVE_LID,
                           .dr_dlid = PERMISSIVE_LID};
    memcpy(smp.data, data, ATTRIBUTE_SIZE);
    struct mad_address to = {.lid = PERMISSIVE_LID};
    assert_int_equal(transport->ops->send(transport, &to, &smp, MAD_SIZE, 1000, 0), 0);
    struct mad reply = take_mad(transport);
    assert_int_equal(be16toh(reply.smp.status), UMAD_SMP_DIRECTION);
    memcpy(data, reply.smp.data, ATTRIBUTE_SIZE);
}

void set_own_port(struct transport *transport, int field, uint32_t value)
{
    uint8_t info[ATTRIBUTE_SIZE] = {0};
    ask_own_port(transport, UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO, info);
    field_set64(info, IB_PORT_GID_PREFIX_F, DEFAULT_GID_PREFIX);
    field_set(info, IB_PORT_SMLID_F, SM_LID);
    field_set(info, IB_PORT_STATE_F, PORT_NO_CHANGE);
    field_set(info, IB_PORT_PHYS_STATE_F, 0);
    field_set(info, field, value);
    ask_own_port(transport, UMAD_METHOD_SET, UMAD_SM_ATTR_PORT_INFO, info);
}

static struct transport *arm(struct simulation *simulation, const char *name, uint16_t lid)
{
    struct transport *transport = simulation_transport(simulation, name, NULL);
    uint8_t pkeys[ATTRIBUTE_SIZE] = {0xff, 0xff};
    store16(pkeys + 2 * lid, SECOND_PKEY);
    ask_own_port(transport, UMAD_METHOD_SET, UMAD_SM_ATTR_PKEY_TABLE, pkeys);
    set_own_port(transport, IB_PORT_LID_F, lid);
    set_own_port(transport, IB_PORT_STATE_F, PORT_ARMED);
    return transport;
}

void two_hosts_start(struct two_hosts *net, const struct simulation_settings *settings)
{
    struct fabric *fabric = fabric_new();
    uint32_t sm = fabric_add_node(fabric, NODE_CA, 0x100, 1, "sm");
    uint32_t host = fabric_add_node(fabric, NODE_CA, 0x200, 1, "host");
    fabric_connect(fabric, sm, 1, host, 1, (struct link_rate){4, SPEED_QDR});
    net->simulation = simulation_new(fabric, settings, NULL);
    fabric_free(fabric);
    assert_non_null(net->simulation);
    net->sm = arm(net->simulation, "sm", SM_LID);
    net->host = arm(net->simulation, "host", HOST_LID);
    set_own_port(net->sm, IB_PORT_STATE_F, PORT_ACTIVE);
    set_own_port(net->host, IB_PORT_STATE_F, PORT_ACTIVE);
}

void two_hosts_stop(struct two_hosts *net)
{
    if (net->sm)
        net->sm->ops->close(net->sm);
    if (net->host)
        net->host->ops->close(net->host);
    simulation_free(net->simulation);
}

void two_hosts_advance(struct two_hosts *net, int64_t duration)
{
    clock_warp(duration);
    sim_run_timers(net->simulation->sim);
}
