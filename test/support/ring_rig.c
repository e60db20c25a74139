#include "test/support/ring_rig.h"

#include <sys/param.h>

static bool receive(struct sim_listener *listener, const struct sim_packet *packet)
{
    struct inbox *inbox = SIM_OWNER(listener, struct inbox, listener);
    bool is_trap = ((const struct umad_hdr *)packet->message)->method == UMAD_METHOD_TRAP;
    memcpy(is_trap ? &inbox->trap : &inbox->mad, packet->message, MIN(packet->length, MAD_SIZE));
    ++*(is_trap ? &inbox->traps : &inbox->packets);
    inbox->last = *packet;
    return !inbox->declines;
}

static void changed(struct sim_listener *listener, unsigned changes)
{
    SIM_OWNER(listener, struct inbox, listener)->changes |= changes;
}

struct rig *rig_new(enum speed speed, struct sim_settings settings)
{
    struct fabric *fabric = fabric_new();
    for (unsigned node = 0; node < RIG_NODES; node++) {
        char name[] = {node < H0 ? 's' : 'h', (char)('0' + node % RIG_SWITCHES), 0};
        fabric_add_node(fabric, node < H0 ? NODE_SWITCH : NODE_CA, 0x100 * (node + 1),
                        node < H0 ? RIG_PORTS : 2, name);
        fabric->nodes.items[node].enhanced_port0 = node == S0 || node == S2;
    }
    struct link_rate rate = {4, speed};
    for (unsigned node = 0; node < RIG_SWITCHES; node++) {
        fabric_connect(fabric, node, NEXT, (node + 1) % RIG_SWITCHES, PREVIOUS, rate);
        fabric_connect(fabric, node, HOST, H0 + node, 1, rate);
        fabric->nodes.items[H0 + node].ports[1].lid = 100 + node;
    }
    fabric->origin = H0;
    clock_freeze(true);
    settings.manual_time = settings.check_loops = true;
    struct rig *rig = NEW(struct rig);
    rig->sim = sim_new(fabric, &settings);
    fabric_free(fabric);
    for (unsigned node = 0; node < RIG_NODES; node++) {
        rig->endports[node] = sim_port(rig->sim, node, node >= H0);
        rig->inboxes[node].listener = (struct sim_listener){receive, changed};
        sim_listen(rig->sim, rig->endports[node], &rig->inboxes[node].listener);
    }
    return rig;
}

static void set_live_ports(struct rig *rig, enum MAD_FIELDS field, uint32_t value)
{
    for (unsigned node = 0; node < RIG_NODES; node++)
        for (unsigned port = node != S0 && node != S2; port <= (node < H0 ? HOST : 1); port++)
            assert_int_equal(rig_set_port(rig, node, port, field, value), 0);
}

struct rig *rig_new_active(enum speed speed, struct sim_settings settings)
{
    struct rig *rig = rig_new(speed, settings);
    /* So that one Set gives every port its VLs. */
    rig_command(rig, "quirk all vls-need-reset off");
    rig_command(rig, "quirk all port0-one-vl off");
    for (unsigned node = 0; node < RIG_SWITCHES; node++) {
        assert_int_equal(rig_set_port(rig, node, 0, IB_PORT_LMC_F, 0), 0);
        assert_int_equal(rig_set_switch(rig, node, IB_SW_LINEAR_FDB_TOP_F, RIG_NODES), 0);
        for (unsigned to = 0; to < RIG_NODES; to++) {
            unsigned home = to % RIG_SWITCHES, local = to < H0 ? 0 : HOST;
            rig_route(rig, node, LID_OF(to), home == node ? local : home > node ? NEXT : PREVIOUS);
        }
    }
    set_live_ports(rig, IB_PORT_OPER_VLS_F, 3);
    set_live_ports(rig, IB_PORT_STATE_F, PORT_ARMED);
    set_live_ports(rig, IB_PORT_STATE_F, PORT_ACTIVE);
    for (unsigned node = 0; node < RIG_NODES; node++)
        rig->inboxes[node].changes = 0;
    return rig;
}

const char *rig_take_finding(struct rig *rig)
{
    size_t count = sim_finding_count(rig->sim);
    const char *rule = count > 1 ? "several" : count ? sim_finding(rig->sim, 0)->rule : "none";
    sim_clear_findings(rig->sim);
    return rule;
}

void rig_free(struct rig *rig)
{
    if (sim_finding_count(rig->sim))
        fail_msg("%s", sim_finding(rig->sim, 0)->text);
    sim_free(rig->sim);
    free(rig);
}

int rig_send(struct rig *rig, struct mad_address to, struct umad_smp *mad)
{
    struct inbox *inbox = &rig->inboxes[H0];
    unsigned before = inbox->packets;
    struct sim_packet packet = {.address = to, .message = (uint8_t *)mad, .length = sizeof *mad};
    assert_int_equal(sim_send(rig->sim, rig->endports[H0], &packet), 0);
    if (inbox->packets == before)
        return NO_REPLY;
    assert_int_equal(inbox->mad.tid, mad->tid);
    memcpy(rig->data, (uint8_t *)&inbox->mad + offsetof(struct umad_smp, data), sizeof rig->data);
    return be16toh(inbox->mad.status) & ~UMAD_SMP_DIRECTION;
}

struct umad_smp rig_directed(struct rig *rig, unsigned node, uint8_t method, uint16_t attribute,
                             uint32_t modifier)
{
    struct umad_smp smp = {
        .base_version = 1,
        .mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
        .class_version = 1,
        .method = method,
        .tid = htobe64(++rig->tid),
        .attr_id = htobe16(attribute),
        .attr_mod = htobe32(modifier),
        .mkey = htobe64(rig->mkey),
        .dr_slid = PERMISSIVE_LID,
        .dr_dlid = PERMISSIVE_LID,
    };
    memcpy(smp.data, rig->data, sizeof smp.data);
    for (unsigned hop = 0; node != H0 && hop <= node % RIG_SWITCHES; hop++)
        smp.initial_path[++smp.hop_cnt] = NEXT;
    if (node > H0)
        smp.initial_path[++smp.hop_cnt] = HOST;
    return smp;
}

int rig_get(struct rig *rig, unsigned node, uint16_t attribute, uint32_t modifier)
{
    struct umad_smp smp = rig_directed(rig, node, UMAD_METHOD_GET, attribute, modifier);
    return rig_send(rig, (struct mad_address){.lid = PERMISSIVE_LID}, &smp);
}

int rig_set(struct rig *rig, unsigned node, uint16_t attribute, uint32_t modifier)
{
    struct umad_smp smp = rig_directed(rig, node, UMAD_METHOD_SET, attribute, modifier);
    return rig_send(rig, (struct mad_address){.lid = PERMISSIVE_LID}, &smp);
}

int rig_by_lid(struct rig *rig, struct mad_address to, uint8_t mgmt_class, uint8_t method,
               uint16_t attribute, uint32_t modifier)
{
    struct umad_smp mad = rig_directed(rig, H0, method, attribute, modifier);
    mad.mgmt_class = mgmt_class;
    mad.class_version = mgmt_class == UMAD_CLASS_CONG_MGMT ? 2 : 1;
    to.qp = !mad_class_is_smp(mgmt_class);
    return rig_send(rig, to, &mad);
}

void rig_prepare(struct rig *rig, unsigned node, uint32_t port)
{
    assert_int_equal(rig_get(rig, node, UMAD_SM_ATTR_PORT_INFO, port), 0);
    field_set(rig->data, IB_PORT_STATE_F, 0);
    field_set(rig->data, IB_PORT_PHYS_STATE_F, 0);
    field_set(rig->data, IB_PORT_LID_F, LID_OF(node));
    field_set(rig->data, IB_PORT_SMLID_F, LID_OF(H0));
}

int rig_set_port(struct rig *rig, unsigned node, uint32_t port, enum MAD_FIELDS field,
                 uint32_t value)
{
    rig_prepare(rig, node, port);
    field_set(rig->data, field, value);
    return rig_set(rig, node, UMAD_SM_ATTR_PORT_INFO, port);
}

uint32_t rig_port_field(struct rig *rig, unsigned node, uint32_t port, enum MAD_FIELDS field)
{
    assert_int_equal(rig_get(rig, node, UMAD_SM_ATTR_PORT_INFO, port), 0);
    return field_get(rig->data, field);
}

int rig_set_switch(struct rig *rig, unsigned node, enum MAD_FIELDS field, uint32_t value)
{
    assert_int_equal(rig_get(rig, node, UMAD_SM_ATTR_SWITCH_INFO, 0), 0);
    field_set(rig->data, IB_SW_STATE_CHANGE_F, 0);
    field_set(rig->data, field, value);
    return rig_set(rig, node, UMAD_SM_ATTR_SWITCH_INFO, 0);
}

void rig_route(struct rig *rig, unsigned node, unsigned lid, uint8_t output)
{
    assert_int_equal(rig_get(rig, node, UMAD_SM_ATTR_LINEAR_FT, lid / LFT_BLOCK_SIZE), 0);
    rig->data[lid % LFT_BLOCK_SIZE] = output;
    assert_int_equal(rig_set(rig, node, UMAD_SM_ATTR_LINEAR_FT, lid / LFT_BLOCK_SIZE), 0);
}

void rig_multicast(struct rig *rig, unsigned node, uint16_t mask)
{
    memset(rig->data, 0, sizeof rig->data);
    store16(rig->data, mask);
    assert_int_equal(rig_set(rig, node, UMAD_SM_ATTR_MCAST_FT, 0), 0);
}

int rig_set_pkeys(struct rig *rig, unsigned node, unsigned port, uint16_t first, uint16_t second,
                  uint16_t third)
{
    memset(rig->data, 0, sizeof rig->data);
    store16(rig->data, first);
    store16(rig->data + 2, second);
    store16(rig->data + 4, third);
    return rig_set(rig, node, UMAD_SM_ATTR_PKEY_TABLE, port << 16);
}

enum port_state rig_state(struct rig *rig, unsigned node, unsigned port)
{
    return sim_port_status(rig->sim, sim_port(rig->sim, node, port)).state;
}

void rig_wait(struct rig *rig, int64_t duration)
{
    clock_warp(duration);
    sim_run_timers(rig->sim);
}

void rig_command(struct rig *rig, const char *command)
{
    struct error error;
    if (sim_command(rig->sim, &error, "%s", command))
        fail_msg("%s: %s", command, error.text);
}
