/* The SA tells virtual ports from each other and from their host. */
#include "core/wire/field.h"
#include "sa/limits.h"
#include "sa/wire.h"
#include "test/support/guests.h"
#include "test/support/rivals.h"
#include "test/support/scratch.h"
#include "test/support/served.h"

enum { GET = UMAD_METHOD_GET, SET = UMAD_METHOD_SET };
enum { RED = 0x8010, BLUE = 0x8020, TRAP_GID_UP = 64, TRAP_GID_DOWN = 65 };

static struct testbed *bed;
static struct test_sm *sm;

/* The odd machines are red, the even ones blue. Those from 3 share their host's LID. */
static struct sa_user *guests[5], *host;

static unsigned host_of(unsigned machine)
{
    return machine == 1 || machine == 4 ? 6 : 3;
}

static uint64_t host_guid(void)
{
    return testbed_port(bed, HOST(3), 1).guid;
}

static int start(void **state)
{
    const char *partitions =
        scratch_file("partitions", "Default=0x7fff : ALL=limited, SELF=full;\n"
                                   "red=0x10, ipoib, defmember=full : 0x5254000000000001, "
                                   "0x5254000000000003, 0x5254000000000005;\n"
                                   "blue=0x20, ipoib, defmember=full : 0x5254000000000002, "
                                   "0x5254000000000004;\n");
    const char *qos = scratch_file(
        "qos", "port-groups\nport-group\nname: One\nport-guid: 0x5254000000000001\n"
               "end-port-group\nend-port-groups\n"
               "qos-levels\nqos-level\nname: DEFAULT\nsl: 0\nend-qos-level\n"
               "qos-level\nname: Fast\nsl: 2\nend-qos-level\nend-qos-levels\n"
               "qos-match-rules\nqos-match-rule\ndestination: One\nqos-level-name: Fast\n"
               "end-qos-match-rule\nend-qos-match-rules\n");
    bed = testbed_new("fattree:4,2", NULL);
    testbed_fault(bed, "quirk '%s' vports-aliases", HOST(3));
    for (unsigned machine = 1; machine <= 4; machine++)
        guest_add(bed, host_of(machine), vm(machine), machine >= 3 ? "shared-lid" : "");
    sm = testbed_start_sm(bed, HOST(1), "--virt_enabled", "2", "-P", partitions, "-Q", "-Y", qos,
                          NULL);
    testbed_await_up(bed, sm);
    for (unsigned machine = 1; machine <= 4; machine++)
        guests[machine] = sa_user_new(bed, guest_port(bed, host_of(machine), vm(machine)), true);
    host = sa_user_new(bed, host_endport(bed, 3), false);
    return 0;
}

static int stop(void **state)
{
    for (unsigned machine = 1; machine <= 4; machine++)
        sa_user_free(guests[machine]);
    sa_user_free(host);
    testbed_free(bed);
    return 0;
}

static int join(struct sa_user *user, uint64_t guid, uint16_t pkey)
{
    uint8_t record[MCMEMBER_SIZE] = {0xff, 0x12, 0x40, 0x1b, [12] = 0xff, 0xff, 0xff, 0xff};
    store16(record + 4, pkey);
    gid_store(record + GID_SIZE, DEFAULT_GID_PREFIX, guid);
    field_set(record, IB_SA_MCM_PKEY_F, pkey);
    field_set(record, IB_SA_MCM_JOIN_STATE_F, 1);
    return sa_user_ask(user, SET, UMAD_SA_ATTR_MCMEMBER_REC, JOIN_MASK, record, sizeof record);
}

static void each_has_its_own_partitions(void **state)
{
    for (unsigned from = 1; from <= 4; from++) {
        for (unsigned to = 1; to <= 4; to++) {
            int status = sa_user_ask_path(guests[from], vm(from), vm(to));
            assert_int_equal(status == 0, from % 2 == to % 2);
            assert_true(status || from == to || sa_user_reaches(guests[from], guests[to]->port));
        }
        assert_int_equal(join(guests[from], vm(from), from % 2 ? RED : BLUE), 0);
        assert_true(join(guests[from], vm(from), from % 2 ? BLUE : RED) > 0);
    }
}

static void neither_host_nor_guest_speaks_for_the_other(void **state)
{
    assert_true(sa_user_ask_path(host, host_guid(), vm(1)) > 0);
    assert_true(sa_user_ask_path(host, vm(3), vm(1)) > 0);
    assert_true(sa_user_ask_path(guests[2], vm(3), vm(1)) > 0);
    assert_true(join(host, host_guid(), RED) > 0);
    assert_true(join(host, vm(3), RED) > 0);
    assert_true(join(guests[2], vm(3), RED) > 0);
    assert_true(join(guests[3], host_guid(), RED) > 0);
}

static void paths_have_a_hop_limit_and_follow_qos_rules(void **state)
{
    const uint8_t *path = guests[3]->answer.data;
    assert_int_equal(sa_user_ask_path(guests[3], vm(3), vm(1)), 0);
    assert_int_equal(path[PATH_FLOW_AND_HOPS + 3], 2);
    assert_int_equal(load16(path + PATH_SLID), testbed_port(bed, HOST(3), 1).lid);
    assert_int_equal(load16(path + PATH_DLID), guest_status(bed, 6, vm(1)).lid);
    assert_int_equal(load16(path + PATH_CLASS_AND_SL), 2);
    assert_int_equal(sa_user_ask_path(guests[2], vm(2), vm(4)), 0);
    assert_int_equal(load16(guests[2]->answer.data + PATH_CLASS_AND_SL), 0);
}

static int subscribe(struct sa_user *user, uint16_t trap)
{
    uint8_t inform[INFORM_SIZE] = {0};
    served_inform_info(inform, trap, true);
    return sa_user_ask(user, SET, UMAD_ATTR_INFORM_INFO, 0, inform, sizeof inform);
}

static unsigned count_reports(const struct sa_user *user, uint16_t trap, uint64_t guid)
{
    unsigned count = 0;
    VECTOR_FOR_EACH(report, &user->reports)
        count += load16(report->data + NOTICE_TRAP) == trap &&
                 load64(report->data + NOTICE_SUBJECT_GID + 8) == guid;
    return count;
}

static void only_its_partition_hears_that_one_came_and_went(void **state)
{
    struct sa_user *const users[] = {guests[3], guests[2], host};
    for (size_t i = 0; i < ARRAY_SIZE(users); i++)
        assert_int_equal(subscribe(users[i], UINT16_MAX), 0);
    guest_add(bed, 8, vm(5), "");
    testbed_pass(SECOND);
    guest_remove(bed, 8, vm(5));
    testbed_pass(SECOND);
    for (size_t i = 0; i < ARRAY_SIZE(users); i++) {
        assert_int_equal(count_reports(users[i], TRAP_GID_UP, vm(5)), i == 0);
        assert_int_equal(count_reports(users[i], TRAP_GID_DOWN, vm(5)), i == 0);
    }
}

static void a_guest_uses_up_only_its_own_limit(void **state)
{
    for (unsigned trap = 0; trap < MAX_PORT_SUBSCRIPTIONS; trap++)
        assert_int_equal(subscribe(guests[3], 1000 + trap), 0);
    assert_true(subscribe(guests[3], TRAP_GID_UP) > 0);
    assert_int_equal(subscribe(guests[2], TRAP_GID_UP), 0);
    assert_int_equal(subscribe(host, TRAP_GID_UP), 0);
}

static void an_alias_has_the_partitions_of_its_virtual_port(void **state)
{
    uint8_t record[GUID_RECORD_SIZE] = {0};
    store16(record, guest_status(bed, 3, vm(3)).lid);
    store64(record + GUID_RECORD_GUIDS + 8, vm(30));
    assert_int_equal(
        sa_user_ask(guests[3], SET, UMAD_SA_ATTR_GUID_INFO_REC, 0x23, record, sizeof record), 0);
    testbed_pass(SECOND);
    assert_int_equal(sa_user_ask_path(guests[1], vm(1), vm(30)), 0);
    assert_true(sa_user_reaches(guests[1], guests[3]->port));
    assert_true(sa_user_ask_path(guests[4], vm(4), vm(30)) > 0);
}

static void a_change_of_partitions_reaches_a_running_guest(void **state)
{
    struct sm_order order = {ORDER_EDIT_PARTITIONS,
                             .change =
                                 "red=0x10 : 0x5254000000000004=full, 0x5254000000000003=none;\n"};
    assert_int_equal(join(guests[3], vm(3), RED), 0);
    assert_int_equal(sm_order(sm->sm, &order, NULL), 0);
    assert_true(port_holds_key(bed, guests[4]->port, RED));
    assert_false(port_holds_key(bed, guests[3]->port, RED));
    assert_false(port_holds_key(bed, testbed_port(bed, HOST(3), 1).peer, RED));
    assert_int_equal(join(guests[4], vm(4), RED), 0);
    assert_true(sa_user_ask_path(guests[3], vm(3), vm(1)) > 0);
}

static bool is_answered(struct served *served, uint16_t lid, uint64_t guid)
{
    struct mad mad = served_request(served, 1, GET, UMAD_ATTR_CLASS_PORT_INFO, 0, NULL, 0);
    mad.address.lid = lid;
    mad.address.has_grh = true;
    gid_store(mad.address.gid, DEFAULT_GID_PREFIX, guid);
    return served_handle(served, &mad) != NO_ANSWER;
}

/* The emulator's adapters cannot lie about a GID, so these requests are made by hand. */
static void a_gid_must_belong_to_the_sending_port(void **state)
{
    enum { OWN_LID = 100 };
    struct served *served =
        served_new("fattree:4,2", NULL, (const char *[]){"--virt_enabled", "2", NULL});
    struct map *draft = draft_from(served->map);
    for (unsigned machine = 1; machine <= 2; machine++) {
        struct vport_ref ref = {served_host(served, 1), machine};
        draft_add_vport(draft, ref)->info[VPORT_STATE_AND_FLAGS] =
            PORT_ACTIVE << 4 | (machine == 1 ? VPORT_NEEDS_LID : 0);
        draft_set_vport_guid(draft, ref, vm(machine));
        if (machine == 1)
            draft_set_vport_lid(draft, ref, OWN_LID);
    }
    served_publish(served, draft);
    const struct port *own = served_port(served, 1), *other = served_port(served, 2);
    assert_true(is_answered(served, OWN_LID, vm(1)));
    assert_true(is_answered(served, own->lid, vm(2)));
    assert_false(is_answered(served, other->lid, vm(2)));
    assert_false(is_answered(served, own->lid, other->guid));
    assert_false(is_answered(served, own->lid, vm(9)));
    assert_false(is_answered(served, OWN_LID, own->guid));
    assert_false(is_answered(served, OWN_LID, vm(2)));
    served_free(served);
}

int main(int argc, char **argv)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)
    const struct CMUnitTest tests[] = {
        TEST(each_has_its_own_partitions),
        TEST(neither_host_nor_guest_speaks_for_the_other),
        TEST(paths_have_a_hop_limit_and_follow_qos_rules),
        TEST(only_its_partition_hears_that_one_came_and_went),
        TEST(a_guest_uses_up_only_its_own_limit),
        TEST(an_alias_has_the_partitions_of_its_virtual_port),
        TEST(a_change_of_partitions_reaches_a_running_guest),
        cmocka_unit_test(a_gid_must_belong_to_the_sending_port),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
