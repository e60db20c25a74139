/* The SA within a whole SM: multicast tables, alias GUIDs, overload and the standby's mirror. */
#include "core/base/random.h"
#include "test/support/rivals.h"
#include "test/support/served.h"
#include "test/support/unit.h"

enum { MOST_HOSTS = 128 };

static struct testbed *bed;
static struct test_sm *sm;

static struct client {
    struct sim_listener listener;
    struct sim_port *port;
    struct umad_sa_packet answer;
    unsigned answers, flood_answers_before;
} clients[MOST_HOSTS];

static unsigned host_count;

static bool keep_answer(struct sim_listener *listener, const struct sim_packet *packet)
{
    struct client *client = (struct client *)listener;
    const struct umad_hdr *header = (const void *)packet->message;
    if (!(header->method & UMAD_METHOD_RESP_MASK) || be64toh(header->tid) >> 63 == 0)
        return false;
    memcpy(&client->answer, packet->message, packet->length < MAD_SIZE ? packet->length : MAD_SIZE);
    client->answers++;
    client->flood_answers_before = clients[1].answers;
    return true;
}

static void start(const char *shape, const char *fault)
{
    bed = testbed_new(shape, NULL);
    if (fault)
        testbed_fault(bed, "%s", fault);
    sm = testbed_start_sm(bed, NULL, "-p", "2", NULL);
    testbed_await_up(bed, sm);
    host_count = 0;
    for (uint32_t node = 0; node < sim_node_count(bed->sim); node++) {
        if (sim_node(bed->sim, node)->type != NODE_CA)
            continue;
        struct client *client = &clients[host_count++];
        *client = (struct client){{keep_answer}, sim_port(bed->sim, node, 1)};
        sim_listen(bed->sim, client->port, &client->listener);
    }
}

static int stop(void **state)
{
    testbed_free(bed);
    return 0;
}

static struct sim_port_status status_of(unsigned host)
{
    return sim_port_status(bed->sim, clients[host].port);
}

static void send_packet(unsigned host, struct umad_sa_packet *packet)
{
    static uint64_t tid = BIT(63);
    uint32_t qp = packet->mad_hdr.mgmt_class == UMAD_CLASS_SUBN_ADM;
    packet->mad_hdr.tid = htobe64(++tid);
    struct sim_packet sent = {
        {.qp = qp, .lid = status_of(host).sm_lid}, qp, (uint8_t *)packet, MAD_SIZE};
    assert_int_equal(sim_send(bed->sim, clients[host].port, &sent), 0);
}

static void send_request(unsigned host, uint8_t method, uint16_t attribute, uint64_t mask,
                         const void *record, size_t size)
{
    struct umad_sa_packet packet = sa_packet(method, attribute);
    packet.comp_mask = htobe64(mask);
    memcpy(packet.data, record, size);
    send_packet(host, &packet);
}

static void send_membership(unsigned host, unsigned group, bool joins)
{
    struct umad_sa_mcmember_record record = {.pkey = 0xffff, .scope_state = JOIN_FULL};
    gid_store(record.mgid, 0xff124001ffff0000, group + 1);
    gid_store(record.portgid, DEFAULT_GID_PREFIX, status_of(host).guid);
    send_request(host, joins ? UMAD_METHOD_SET : UMAD_SA_METHOD_DELETE, UMAD_SA_ATTR_MCMEMBER_REC,
                 CREATE_MASK, &record, sizeof record);
}

static void send_alias(unsigned host, uint8_t method, uint64_t guid)
{
    uint8_t record[GUID_RECORD_SIZE] = {0};
    store16(record, status_of(host).lid);
    store64(record + GUID_RECORD_GUIDS + 8, guid);
    send_request(host, method, UMAD_SA_ATTR_GUID_INFO_REC, 0x23, record, sizeof record);
}

static struct sa_counters counters_of(struct test_sm *which)
{
    struct sa_counters counters;
    sa_read_counters(sm_sa(which->sm), &counters);
    return counters;
}

/* Each group's packets reach each of its members once, and nobody else. */
static void assert_trees_deliver(void)
{
    testbed_pass(TESTBED_STEP);
    sa_group_list groups = sa_list_groups(sm_sa(sm->sm), true);
    VECTOR_FOR_EACH(group, &groups) {
        struct sim_port *members[MOST_HOSTS];
        size_t count = 0;
        for (size_t i = 0; i < group->member_count; i++)
            for (unsigned host = 0; host < host_count; host++)
                if (status_of(host).guid == group->members[i].port_guid)
                    members[count++] = clients[host].port;
        struct error error;
        if (sim_check_multicast(bed->sim, group->parameters.mlid, members, count, &error))
            fail_msg("%s", error.text);
    }
    sa_free_groups(&groups);
    testbed_assert_no_findings(bed);
}

/* The referee looks for multicast loops and credit loops after every Set. */
static void trees_follow_joins_and_faults(const char *shape, const char *fault, uint64_t seed)
{
    start(shape, fault);
    for (unsigned round = 0; round < 12; round++) {
        for (unsigned i = 0; i < 60; i++)
            send_membership(random_below(&seed, host_count), random_below(&seed, 40),
                            random_below(&seed, 3));
        assert_trees_deliver();
        /* Cuts a cable of a tree, and later puts it back. */
        uint32_t node = random_below(&seed, sim_node_count(bed->sim) - host_count);
        const struct fabric_node *chosen = sim_node(bed->sim, node);
        for (unsigned number = 1; chosen->type == NODE_SWITCH && number <= chosen->port_count;
             number++) {
            struct sim_port *peer =
                sim_port_status(bed->sim, sim_port(bed->sim, node, number)).peer;
            if (!peer ||
                sim_node(bed->sim, sim_port_status(bed->sim, peer).node)->type != NODE_SWITCH ||
                !sim_mft(bed->sim, node, FIRST_MLID + 1, number))
                continue;
            testbed_fault(bed, round % 3 ? "cut %s[%u]" : "reboot %s", chosen->name, number);
            break;
        }
        testbed_await_up(bed, sm);
        assert_trees_deliver();
        testbed_fault(bed, "heal");
        testbed_await_up(bed, sm);
    }
    assert_true(counters_of(sm).groups > MFT_BLOCK_SIZE);
}

static void trees_on_a_fat_tree(void **state)
{
    trees_follow_joins_and_faults("fattree:4,3", NULL, 1);
}

static void trees_on_a_torus_that_refuses_the_top(void **state)
{
    trees_follow_joins_and_faults("torus:3,3,2,1", "quirk all refuses-mft-top", 2);
}

static void joins_are_batched(void **state)
{
    start("fattree:16,2", NULL);
    send_membership(0, 0, true);
    send_membership(1, 0, true);
    assert_trees_deliver();
    uint64_t sets = sim_counters(bed->sim).sets;
    for (unsigned host = 2; host < host_count; host++)
        send_membership(host, 0, true);
    assert_trees_deliver();
    /* Two batches, for two positions of 16 leaves and a spine. */
    assert_in_range(sim_counters(bed->sim).sets - sets, 17, 2 * 2 * 17);

    sets = sim_counters(bed->sim).sets;
    send_membership(77, 0, false);
    assert_trees_deliver();
    testbed_pass(11 * SECOND);
    assert_int_equal(sim_counters(bed->sim).sets - sets, 1);
}

static void aliases_reach_the_port(void **state)
{
    start("fattree:4,2", NULL);
    send_alias(3, UMAD_METHOD_SET, 0xa11a5);
    AWAIT(sim_port_guid(bed->sim, clients[3].port, 1) == 0xa11a5);
    send_alias(3, UMAD_SA_METHOD_DELETE, 0);
    AWAIT(sim_port_guid(bed->sim, clients[3].port, 1) == 0);
}

static void a_flood_starves_nobody(void **state)
{
    enum { FLOOD = 200 };
    start("fattree:8,2", NULL);
    pipeline_set_threads(sm_pipeline(sm->sm), 1);
    /* No answer leaves while the lock is held, so the others truly ask behind the whole flood. */
    sim_lock(bed->sim);
    for (unsigned i = 0; i < FLOOD; i++)
        send_request(1, UMAD_SA_METHOD_GET_TABLE, UMAD_SA_ATTR_PATH_REC, 0, "", 0);
    send_membership(2, 0, true);
    struct umad_sa_packet sm_info = sa_packet(UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO);
    sm_info.mad_hdr.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED;
    sm_info.mad_hdr.class_version = 1;
    send_packet(3, &sm_info);
    sim_unlock(bed->sim);

    testbed_quiesce();
    sim_lock(bed->sim);
    assert_int_equal(clients[1].answers, FLOOD);
    for (unsigned host = 2; host <= 3; host++) {
        assert_true(clients[host].answers == 1 && !clients[host].answer.mad_hdr.status);
        assert_in_range(clients[host].flood_answers_before, 0, FLOOD / 2);
    }
    sim_unlock(bed->sim);
}

static void a_takeover_keeps_the_registries(void **state)
{
    start("fattree:4,2", NULL);
    for (unsigned group = 0; group < 3; group++) {
        send_membership(2, group, true);
        send_membership(5, group, true);
        testbed_quiesce();
    }
    send_membership(2, 0, false);
    send_membership(5, 0, false);
    send_alias(3, UMAD_METHOD_SET, 0xa11a5);
    struct test_sm *standby = testbed_start_sm(bed, "node00007 HCA-1", NULL);
    AWAIT(copied_at(standby));
    sa_group_list before = sa_list_groups(sm_sa(sm->sm), false);
    uint64_t changed = sim_counters(bed->sim).mft_entries_changed;

    testbed_stop_sm(bed, sm);
    testbed_await_up(bed, sm = standby);
    sa_group_list after = sa_list_groups(sm_sa(sm->sm), true);
    assert_true(before.count == 3 && after.count == 3 && counters_of(sm).alias_guids == 1);
    for (size_t i = 1; i < after.count; i++) {
        assert_int_equal(after.items[i].parameters.mlid, before.items[i].parameters.mlid);
        assert_true(after.items[i].member_count == 2 && after.items[i].members[0].provisional);
    }
    assert_trees_deliver();
    assert_int_equal(sim_counters(bed->sim).mft_entries_changed, changed);
    sa_free_groups(&before);
    sa_free_groups(&after);
}

/* Answers the mirror's queries with one record each, of which the last table may be cut short. */
static struct short_master {
    struct sim_listener listener;
    size_t missing;
} short_master;

static bool answer_mirror(struct sim_listener *listener, const struct sim_packet *packet)
{
    struct umad_sa_packet reply = sa_packet(UMAD_SA_METHOD_GET_TABLE_RESP, 0);
    const struct umad_hdr *header = (const void *)packet->message;
    if (header->method != UMAD_SA_METHOD_GET_TABLE)
        return false;
    reply.mad_hdr.tid = header->tid;
    reply.mad_hdr.attr_id = header->attr_id;
    reply.attr_offset = htobe16(SERVICE_SIZE / 8);
    bool is_last = be16toh(header->attr_id) == UMAD_SA_ATTR_GUID_INFO_REC;
    size_t length = SA_HEADER_SIZE + SERVICE_SIZE - (is_last ? short_master.missing : 0);
    enum { FIRST_AND_LAST = 6, RMPP_HEADER_END = 36 };
    reply.rmpp_hdr =
        (struct umad_rmpp_hdr){1, 1, UMAD_RMPP_FLAG_ACTIVE | FIRST_AND_LAST, .seg_num = htobe32(1),
                               .paylen_newwin = htobe32(length - RMPP_HEADER_END)};
    return !sim_send(bed->sim, clients[4].port,
                     &(struct sim_packet){packet->address, 1, (uint8_t *)&reply, length});
}

static void an_incomplete_mirror_is_discarded(void **state)
{
    start("fattree:4,2", NULL);
    short_master = (struct short_master){{answer_mirror}, 8};
    sim_listen(bed->sim, clients[4].port, &short_master.listener);
    const struct map *map = map_hold(sm_maps(sm->sm));
    sa_mirror_master(sm_sa(sm->sm), map, status_of(4).lid);
    shared_unref(map);
    testbed_pass(3 * SECOND);
    assert_int_equal(counters_of(sm).mirror_copies, 0);
    sim_lock(bed->sim);
    short_master.missing = 0;
    sim_unlock(bed->sim);
    AWAIT(counters_of(sm).mirror_copies);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(trees_on_a_fat_tree, stop),
        cmocka_unit_test_teardown(trees_on_a_torus_that_refuses_the_top, stop),
        cmocka_unit_test_teardown(joins_are_batched, stop),
        cmocka_unit_test_teardown(aliases_reach_the_port, stop),
        cmocka_unit_test_teardown(a_flood_starves_nobody, stop),
        cmocka_unit_test_teardown(a_takeover_keeps_the_registries, stop),
        cmocka_unit_test_teardown(an_incomplete_mirror_is_discarded, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
