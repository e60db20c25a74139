#include "test/support/rivals.h"

#include "core/base/random.h"
#include "core/base/thread.h"
#include "core/ha/replication/replication.h"
#include "core/wire/field.h"
#include "sa/wire.h"

struct name host_name(unsigned number)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "node%05u HCA-1", number);
    return name;
}

struct sim_port_status host_port(struct testbed *bed, unsigned number)
{
    return testbed_port(bed, HOST(number), 1);
}

enum sm_state state_of(struct test_sm *sm)
{
    return testbed_status(sm).state;
}

static bool others_stand_back(struct testbed *bed, struct test_sm *sm)
{
    VECTOR_FOR_EACH(other, &bed->sms)
        if (*other != sm && (state_of(*other) == SM_MASTER || state_of(*other) == SM_DISCOVERING))
            return false;
    return true;
}

int64_t copied_at(struct test_sm *sm)
{
    struct master_copy copy = replication_hold_copy(sm_replication(sm->sm));
    int64_t current_at = copy.current_at;
    master_copy_release(&copy);
    return current_at;
}

int64_t await_sole_master(struct testbed *bed, struct test_sm *sm)
{
    int64_t began = clock_now();
    AWAIT(state_of(sm) == SM_MASTER && others_stand_back(bed, sm));
    testbed_await_up(bed, sm);
    assert_true(others_stand_back(bed, sm));
    return clock_now() - began;
}

void pass_seconds(unsigned seconds)
{
    for (testbed_quiesce(); seconds--; testbed_quiesce())
        clock_warp(SECOND);
}

struct errand {
    struct test_sm *sm;
    struct sm_order order;
    atomic_int code;
};

static void run_errand(void *context)
{
    struct errand *errand = context;
    struct error error;
    errand->code = sm_order(errand->sm->sm, &errand->order, &error);
}

int give_order(struct test_sm *sm, struct sm_order order)
{
    struct errand errand = {sm, order, -1};
    struct thread *thread = thread_start("errand", run_errand, &errand);
    AWAIT(errand.code >= 0);
    thread_join(thread);
    return errand.code;
}

bool host_transact(struct testbed *bed, unsigned from, struct mad *mad)
{
    struct error error;
    struct transport *client = simulation_transport(bed->simulation, HOST(from), &error);
    assert_non_null(client);
    assert_int_equal(client->ops->send(client, &mad->address, mad->bytes, MAD_SIZE, 1000, 0), 0);
    testbed_quiesce();
    bool is_answered = client->ops->receive(client, mad, 0) == 0 && !mad->status;
    client->ops->close(client);
    return is_answered;
}

struct sm_info_reply ask_sm_info(struct testbed *bed, struct sm_info_request request)
{
    struct mad mad = {.address.lid = request.lid,
                      .smp = {.base_version = UMAD_BASE_VERSION,
                              .mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
                              .class_version = 1,
                              .method = request.control ? UMAD_METHOD_SET : UMAD_METHOD_GET,
                              .attr_id = htobe16(UMAD_SM_ATTR_SM_INFO),
                              .attr_mod = htobe32(request.control),
                              .mkey = htobe64(request.m_key)}};
    uint8_t *info = mad.smp.data;
    field_set64(info, IB_SMINFO_KEY_F, request.sm_key);
    field_set(info, IB_SMINFO_STATE_F, request.claimed);
    if (!host_transact(bed, request.from, &mad))
        return (struct sm_info_reply){0};
    return (struct sm_info_reply){true, be16toh(mad.smp.status), field_get64(info, IB_SMINFO_KEY_F),
                                  field_get(info, IB_SMINFO_ACT_F),
                                  field_get(info, IB_SMINFO_STATE_F)};
}

bool sa_answers(struct testbed *bed, unsigned from)
{
    struct mad mad = {.address = {.qp = 1, .lid = host_port(bed, from).sm_lid},
                      .sa = sa_packet(UMAD_METHOD_GET, UMAD_ATTR_CLASS_PORT_INFO)};
    const struct sim_port *port = sim_port(bed->sim, host_port(bed, from).node, 1);
    while ((sim_port_pkey(bed->sim, port, mad.address.pkey_index) & PKEY_BASE) != DEFAULT_PKEY)
        mad.address.pkey_index++;
    return host_transact(bed, from, &mad) && !mad.header.status;
}

static bool swallow_sm_info(struct sim_listener *listener, const struct sim_packet *packet)
{
    (void)listener;
    const struct umad_hdr *header = (const void *)packet->message;
    return mad_class_is_smp(header->mgmt_class) && !(header->method & UMAD_METHOD_RESP_MASK) &&
           be16toh(header->attr_id) == UMAD_SM_ATTR_SM_INFO;
}

void gag_on(struct testbed *bed, struct gag *gag, struct sim_port *port)
{
    gag->listener = (struct sim_listener){.receive = swallow_sm_info};
    sim_listen(bed->sim, port, &gag->listener);
}

void gag_off(struct testbed *bed, struct gag *gag)
{
    sim_unlisten(bed->sim, &gag->listener);
}

uint64_t fabric_digest(struct testbed *bed)
{
    enum { LIDS = 512, PKEYS = 8 };
    uint64_t digest = sim_counters(bed->sim).link_bounces;
    for (uint32_t node = 0; node < sim_node_count(bed->sim); node++) {
        bool is_switch = sim_node(bed->sim, node)->type == NODE_SWITCH;
        const struct sim_port *endport = sim_port(bed->sim, node, !is_switch);
        digest = hash64(digest + sim_port_status(bed->sim, endport).lid);
        for (unsigned index = 0; index < PKEYS; index++)
            digest = hash64(digest + sim_port_pkey(bed->sim, endport, index));
        for (unsigned lid = 1; is_switch && lid < LIDS; lid++)
            digest = hash64(digest + sim_lft(bed->sim, node, lid));
    }
    return digest;
}
