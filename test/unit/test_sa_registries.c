/* Groups, services, subscriptions and alias GUIDs, and how they follow the map. */
#include "core/base/clock.h"
#include "core/base/random.h"
#include "core/base/thread.h"
#include "sa/limits.h"
#include "test/support/served.h"
#include "test/support/unit.h"

enum { HOSTS = 8, SET = UMAD_METHOD_SET, DELETE = UMAD_SA_METHOD_DELETE };
enum { MEMBER = UMAD_SA_ATTR_MCMEMBER_REC, SERVICE = UMAD_SA_ATTR_SERVICE_REC };

typedef struct umad_sa_mcmember_record member;

static int set_up(void **state)
{
    *state = served_new("fattree:4,2", NULL, NULL);
    return 0;
}

static int tear_down(void **state)
{
    served_free(*state);
    return 0;
}

static member answer(const struct served *served)
{
    member record;
    memcpy(&record, served_record(served, 0), sizeof record);
    return record;
}

static int ask(struct served *served, unsigned host, uint8_t method, uint64_t mask, member record)
{
    return served_ask(served, host, method, MEMBER, mask, &record, sizeof record);
}

static void change_policy(struct served *served, const char *partitions, const char *flag)
{
    struct map *draft = draft_from(served->map);
    served_apply_policy(draft, partitions, (const char *[]){flag, NULL});
    served_publish(served, draft);
}

/* As IPoIB does: the broadcast group's parameters under another MGID. */
static int join_ipoib(struct served *served, unsigned host, uint64_t prefix, uint64_t guid,
                      uint8_t state)
{
    assert_int_equal(served_join(served, host, 0, JOIN_FULL), SA_OK);
    member record = answer(served);
    gid_store(record.mgid, prefix, guid);
    umad_sa_mcm_set_join_state(&record, state);
    return ask(served, host, SET, IPOIB_MASK, record);
}

static void linux_joins_are_answered(void **state)
{
    struct served *served = *state;
    assert_int_equal(served_join(served, 1, 0, JOIN_FULL), SA_OK);
    member wanted = served_member(served, 1, 0, 0x21);
    wanted.qkey = htobe32(0xb1b);
    wanted.mlid = htobe16(0xc000);
    wanted.mtu = 0x84, wanted.rate = 0x83, wanted.pkt_life = 0x92;
    assert_memory_equal(served_record(served, 0), &wanted, sizeof wanted);
    assert_int_equal(served->answer->mad_hdr.method, UMAD_METHOD_GET_RESP);

    assert_int_equal(join_ipoib(served, 1, 0xff12401bffff0000, 1, JOIN_FULL), SA_OK);
    assert_int_equal(be16toh(answer(served).mlid), 0xc001);
    assert_int_equal(join_ipoib(served, 1, 0xff12601bffff0000, 2, JOIN_SEND_ONLY_FULL), SA_OK);
    assert_int_equal(answer(served).scope_state, 0x28);

    /* rdma_cm leaves the MTU and rate open, and may leave the MGID to the SA. */
    member record = served_member(served, 2, 5, JOIN_FULL);
    assert_int_equal(ask(served, 2, SET, CREATE_MASK, record), SA_OK);
    assert_true(answer(served).mtu == 0x85 &&
                answer(served).rate == (0x80 | served_port(served, 2)->rate_code));
    memset(record.mgid, 0, GID_SIZE);
    assert_int_equal(ask(served, 2, SET, CREATE_MASK, record), SA_OK);
    assert_int_equal(load32(answer(served).mgid), 0xff12a01b);

    /* ibacm. */
    gid_store(record.mgid, 0xff154001ffff0000, 0);
    record.mtu = 0x84, record.rate = 0x83, record.scope_state = 0x51;
    assert_int_equal(ask(served, 2, SET, 0x1b3f7, record), SA_OK);
    assert_true(answer(served).mtu == 0x84 && answer(served).rate == 0x83);
    assert_int_equal(served_leave(served, 2, 5, JOIN_FULL), SA_OK);
    assert_int_equal(served->answer->mad_hdr.method, UMAD_SA_METHOD_DELETE_RESP);
}

/* Random joins and leaves give the statuses, states and groups that a plain model does. */
static void join_states_follow_a_model(void **state)
{
    enum { GROUPS = 4 };
    struct served *served = *state;
    uint8_t model[GROUPS][HOSTS] = {0};
    for (uint64_t seed = 1, step = 0; step < 4000; step++) {
        unsigned group = random_below(&seed, GROUPS), host = random_below(&seed, 3);
        uint8_t bits = 1 << random_below(&seed, 4) | (step % 5 ? 0 : random_below(&seed, 16));
        uint8_t *held = model[group], all = held[0] | held[1] | held[2];
        bool joins = random_below(&seed, 3) == 0;
        bool allowed = joins ? !group || (all | bits) & KEEPS_GROUP : !(bits & ~held[host]);
        assert_int_equal((joins ? served_join : served_leave)(served, host, group, bits),
                         allowed ? SA_OK : SA_INVALID);
        if (allowed) {
            held[host] = joins ? held[host] | bits : held[host] & ~bits;
            assert_int_equal(answer(served).scope_state & 0xf, held[host]);
        }
        if (group && !((held[0] | held[1] | held[2]) & KEEPS_GROUP))
            memset(held, 0, HOSTS);
        size_t memberships = 0, groups = 0;
        for (group = 0; group < GROUPS; group++) {
            size_t count = !!model[group][0] + !!model[group][1] + !!model[group][2];
            memberships += count;
            groups += count || !group;
        }
        assert_int_equal(served_counters(served).memberships, memberships);
        assert_int_equal(served_count(served, 0, MEMBER, 0, NULL, 0), groups);
    }
}

static void assert_refused(struct served *served, unsigned host, int status, const char *reason)
{
    struct sa_refusal refusal;
    assert_int_equal(status, SA_INVALID);
    assert_true(sa_last_refusal(served->sa, served_port(served, host)->guid, &refusal));
    if (!strstr(refusal.reason, reason))
        fail_msg("the reason is: %s", refusal.reason);
}

static void refused_joins_are_explained_and_change_nothing(void **state)
{
    struct served *served = *state;
    struct map *draft = draft_from(served->map);
    draft_edit_port(draft, served_host(served, 1))->mtu = 3;
    draft_edit_port(draft, served_host(served, 2))->rate_code = 5;
    served_publish(served, draft);
    assert_int_equal(served_join(served, 5, 0, JOIN_NON_MEMBER), SA_OK);

    assert_refused(served, 1, served_join(served, 1, 0, JOIN_FULL), "MTU of 1024");
    assert_refused(served, 2, served_join(served, 2, 0, JOIN_FULL), "runs at 5 Gb/s");
    member record = served_member(served, 3, 0, JOIN_FULL);
    assert_refused(served, 3, ask(served, 3, SET, CREATE_MASK, record), "Q_Key");
    record.mtu = 0x06;
    assert_refused(served, 3, ask(served, 3, SET, JOIN_MASK | 0x30, record), "another MTU");
    record = served_member(served, 4, 0, JOIN_FULL);
    record.mgid[15] = 1;
    assert_refused(served, 4, ask(served, 4, SET, CREATE_MASK, record), "the broadcast group has");
    record = served_member(served, 4, 1, JOIN_FULL);
    record.pkey = htobe16(0x8005);
    store16(record.mgid + MGID_PKEY, 0x8005);
    assert_refused(served, 4, ask(served, 4, SET, CREATE_MASK, record), "P_Key 0x0005");
    assert_int_equal(ask(served, 4, SET, JOIN_MASK, record), SA_INSUFFICIENT_COMPONENTS);

    struct sa_counters counters = served_counters(served);
    assert_true(counters.refused_joins == 7 && counters.groups == 1 && counters.memberships == 1);
}

static void proxies_have_limited_rights(void **state)
{
    struct served *served = *state;
    member record = served_member(served, 1, 0, JOIN_FULL);
    assert_int_equal(ask(served, 2, SET, JOIN_MASK, record), SA_OK);
    assert_int_equal(answer(served).proxy_join, PROXY_JOIN);
    assert_int_equal(ask(served, 3, DELETE, LEAVE_MASK, record), SA_OK);
    assert_int_equal(ask(served, 1, SET, JOIN_MASK, record), SA_OK);
    assert_int_equal(ask(served, 2, DELETE, LEAVE_MASK, record), SA_INVALID);
    change_policy(served, "Default=0x7fff, ipoib : ALL=limited, SELF=full;", NULL);
    assert_int_equal(ask(served, 2, SET, JOIN_MASK, served_member(served, 3, 0, 1)), SA_INVALID);
}

static void members_are_shown_only_to_the_trusted(void **state)
{
    struct served *served = *state;
    for (unsigned host = 1; host <= 3; host++)
        served_join(served, host, 0, host);
    served_join(served, 1, 9, JOIN_FULL);
    member record = served_member(served, 1, 0, JOIN_NON_MEMBER);
    record.mlid = htobe16(0xc001);
    record.rate = 0x03;
    static const struct {
        uint64_t mask;
        size_t untrusted, trusted;
    } cases[] = {{0, 2, 4},       {0x1, 1, 3},   {0x2, 2, 2},  {0x3, 1, 1}, {0x8, 1, 1},
                 {0x10002, 0, 0}, {0x300, 1, 1}, {0x80, 2, 4}, {0x4, 1, 1}};
    for (size_t i = 0; i < 2 * ARRAY_SIZE(cases); i++) {
        served->key = i % 2;
        size_t count = served_count(served, 5, MEMBER, cases[i / 2].mask, &record, sizeof record);
        assert_int_equal(count, served->key ? cases[i / 2].trusted : cases[i / 2].untrusted);
        assert_true(!count || gid_is_zero(answer(served).portgid) == !served->key);
    }

    uint8_t path[PATH_SIZE] = {0};
    memcpy(path + PATH_DGID, record.mgid, GID_SIZE);
    for (unsigned host = 3; host <= 4; host++) {
        served_gid(served, host, path + PATH_SGID);
        assert_int_equal(served_count(served, host, UMAD_SA_ATTR_PATH_REC, 0xc, path, 64),
                         host == 3);
    }
}

static void mlids_are_shared_and_bounded(void **state)
{
    struct served *served = *state;
    change_policy(served, NULL, "--consolidate_ipv6_snm_req");
    for (unsigned host = 0; host < HOSTS; host++) {
        assert_int_equal(join_ipoib(served, host, 0xff12601bffff0000, 0x1ff000000 + host, 1),
                         SA_OK);
        assert_int_equal(be16toh(answer(served).mlid), 0xc001);
    }
    struct map *draft = draft_from(served->map);
    uint32_t leaf = served_port(served, 7)->peer.node;
    field_set(draft_edit_node(draft, leaf)->switch_info, IB_SW_MCAST_FDB_CAP_F, 4);
    served_publish(served, draft);
    assert_int_equal(served_join(served, 1, 1, JOIN_FULL), SA_OK);
    assert_int_equal(served_join(served, 1, 2, JOIN_FULL), SA_OK);
    assert_int_equal(served_join(served, 1, 3, JOIN_FULL), SA_NO_RESOURCES);
    assert_int_equal(served_leave(served, 1, 1, JOIN_FULL), SA_OK);
    assert_int_equal(served_join(served, 1, 3, JOIN_FULL), SA_OK);
    assert_int_equal(be16toh(answer(served).mlid), 0xc002);
}

static void one_port_is_held_to_its_limits(void **state)
{
    struct served *served = *state;
    for (unsigned i = 1; i <= MAX_PORT_MEMBERSHIPS + 1; i++)
        assert_int_equal(served_join(served, 1, i, JOIN_FULL),
                         i <= MAX_PORT_MEMBERSHIPS ? SA_OK : SA_NO_RESOURCES);
    for (unsigned i = 1; i <= MAX_PORT_SERVICES + 1; i++)
        assert_int_equal(served_register(served, 1, i, ENDLESS_LEASE),
                         i <= MAX_PORT_SERVICES ? SA_OK : SA_NO_RESOURCES);
    for (unsigned i = 1; i <= MAX_PORT_SUBSCRIPTIONS + 1; i++)
        assert_int_equal(served_subscribe(served, 1, 1000 + i, true),
                         i <= MAX_PORT_SUBSCRIPTIONS ? SA_OK : SA_NO_RESOURCES);
    /* It may renew what it has, and its neighbour is not affected. */
    for (unsigned host = 1; host <= 2; host++)
        assert_true(!served_join(served, host, 1, JOIN_FULL) &&
                    !served_register(served, host, 1, 9) &&
                    !served_subscribe(served, host, 1001, true));
}

/* A port's memberships are found in one way while they are few, and in another beyond that. */
static void memberships_are_found_however_many_a_port_has(void **state)
{
    struct served *served = *state;
    bool is_member[17] = {false};
    size_t count = 0;
    uint64_t seed = 1;
    for (unsigned round = 0; round < 2000; round++) {
        unsigned group = random_below(&seed, ARRAY_SIZE(is_member));
        bool joins = random_below(&seed, 2);
        assert_int_equal((joins ? served_join : served_leave)(served, 1, group, JOIN_FULL),
                         joins || is_member[group] ? SA_OK : SA_INVALID);
        count += joins - is_member[group];
        is_member[group] = joins;
        assert_int_equal(served_counters(served).memberships, count);
    }
}

static void leases_end(void **state)
{
    struct served *served = *state;
    clock_freeze(true);
    assert_int_equal(served_register(served, 1, 1, 10), SA_OK);
    assert_int_equal(load16(served_record(served, 0) + SERVICE_PKEY), 0xffff);
    served_register(served, 1, 2, 10);
    clock_warp(6 * SECOND);
    served_register(served, 1, 2, 10);
    clock_warp(4 * SECOND);
    assert_int_equal(served_count(served, 2, SERVICE, 0, NULL, 0), 1);
    assert_int_equal(load32(served_record(served, 0) + SERVICE_LEASE), 6);
    uint8_t record[SERVICE_SIZE];
    memcpy(record, served_record(served, 0), SERVICE_SIZE);
    assert_int_equal(served_ask(served, 1, DELETE, SERVICE, 7, record, sizeof record), SA_OK);
    assert_int_equal(served_ask(served, 1, DELETE, SERVICE, 7, record, sizeof record),
                     SA_NO_RECORDS);
    clock_freeze(false);
}

static uint64_t alias_shown(const struct served *served, unsigned index)
{
    return load64(served_record(served, 0) + GUID_RECORD_GUIDS + index % GUID_BLOCK_SIZE * 8);
}

static void alias_guids_work_like_the_ports_own(void **state)
{
    struct served *served = *state;
    assert_int_equal(served_alias(served, 1, SET, 0, 7), SA_INVALID);
    assert_int_equal(served_alias(served, 1, SET, 24, 7), SA_NO_RECORDS);
    assert_true(!served_alias(served, 1, SET, TEST_GUID_CAPACITY, 7) && !alias_shown(served, 20));
    assert_true(!served_alias(served, 1, SET, 9, 0) && served->wakes == 1);
    uint64_t alias = alias_shown(served, 9);
    assert_true(alias >> 40 == 0x001405 && served_record(served, 0)[GUID_RECORD_BLOCK] == 1);
    assert_true(!served_alias(served, 2, SET, 1, alias) && !alias_shown(served, 1));
    assert_true(!served_alias(served, 2, SET, 1, served_port(served, 3)->guid) &&
                !alias_shown(served, 1));

    uint8_t path[PATH_SIZE] = {0};
    served_gid(served, 2, path + PATH_SGID);
    gid_store(path + PATH_DGID, DEFAULT_GID_PREFIX, alias);
    assert_int_equal(served_count(served, 2, UMAD_SA_ATTR_PATH_REC, 0xc, path, PATH_SIZE), 1);
    assert_int_equal(load16(served_record(served, 0) + PATH_DLID), served_port(served, 1)->lid);
    assert_int_equal(gid_guid(served_record(served, 0) + PATH_DGID), alias);

    member record = served_member(served, 1, 0, JOIN_FULL);
    gid_store(record.portgid, DEFAULT_GID_PREFIX, alias);
    assert_true(!ask(served, 1, SET, JOIN_MASK, record) && !answer(served).proxy_join);
    assert_int_equal(served_leave(served, 1, 0, JOIN_FULL), SA_INVALID);
    assert_int_equal(served_alias(served, 1, DELETE, 9, 0), SA_DENIED);
    assert_int_equal(ask(served, 1, DELETE, LEAVE_MASK, record), SA_OK);
    assert_true(!served_alias(served, 1, DELETE, 9, 0) && !alias_shown(served, 9));
    assert_int_equal(served_count(served, 2, UMAD_SA_ATTR_PATH_REC, 0xc, path, PATH_SIZE), 0);
    assert_true(!served_alias(served, 1, SET, 9, 0) && alias_shown(served, 9) == alias);
}

/* The trap numbers of the reports since the last call. */
static const char *reported(struct served *served)
{
    static char text[100];
    text[0] = '\0';
    served_take_reports(served);
    VECTOR_FOR_EACH(report, &served->reports)
        sprintf(text + strlen(text), "%s%u", *text ? " " : "",
                load16(report->sa.data + NOTICE_TRAP));
    served->reports.count = 0;
    return text;
}

static void what_vanishes_is_reported_and_dropped(void **state)
{
    struct served *served = *state;
    served->qp = 42;
    assert_true(!served_subscribe(served, 1, ANY_TRAP, true) &&
                !served_subscribe(served, 1, ANY_TRAP, true));
    served_join(served, 7, 3, JOIN_FULL);
    served_join(served, 2, 3, JOIN_NON_MEMBER);
    served_register(served, 7, 1, ENDLESS_LEASE);
    served_alias(served, 7, SET, 1, 0);
    served_take_reports(served);
    const struct mad *report = &served->reports.items[0];
    assert_true(report->address.qp == 42 && report->address.lid == served_port(served, 1)->lid);
    assert_int_equal(load32(report->sa.data), 0x83000004);
    assert_int_equal(gid_guid(report->sa.data + NOTICE_SUBJECT_GID), 3);
    assert_int_equal(gid_guid(report->sa.data + NOTICE_ISSUER_GID), served_port(served, 0)->guid);
    assert_string_equal(reported(served), "66");

    struct map *whole = draft_from(served->map), *draft = draft_from(served->map);
    draft_remove_node(draft, served_host(served, 7).node);
    served_publish(served, draft);
    assert_string_equal(reported(served), "65 67");
    struct sa_counters left = served_counters(served);
    assert_true(left.groups == 1 && !left.memberships && !left.services && !left.alias_guids);
    served_publish(served, whole);
    assert_string_equal(reported(served), "64");

    assert_int_equal(served_subscribe(served, 1, 256, true), SA_INVALID);
    static const uint16_t traps[] = {144, 129, 256, 65, 128};
    for (size_t i = 0; i < ARRAY_SIZE(traps); i++) {
        uint8_t notice[ATTRIBUTE_SIZE] = {0x84, 0, 0, 1, traps[i] >> 8, traps[i] & 0xff};
        sa_forward_trap(served->sa, notice, served_port(served, 4)->lid);
    }
    assert_string_equal(reported(served), "144 128");
    assert_int_equal(served_subscribe(served, 1, ANY_TRAP, false), SA_OK);
    assert_int_equal(served_subscribe(served, 1, ANY_TRAP, false), SA_INVALID);
}

static void registries_follow_the_partitions(void **state)
{
    struct served *served = *state;
    change_policy(served, "Default=0x7fff : ALL, SELF=full; blue=5, ipoib : ALL=full;", NULL);
    sa_group_list groups = sa_list_groups(served->sa, false);
    assert_true(groups.count == 1 && groups.items[0].parameters.pkey == 0x8005);
    member record = served_member(served, 1, 0, JOIN_FULL);
    memcpy(record.mgid, groups.items[0].parameters.mgid, GID_SIZE);
    sa_free_groups(&groups);
    assert_int_equal(ask(served, 1, SET, LEAVE_MASK, record), SA_OK);

    served_subscribe(served, 2, ANY_TRAP, true);
    change_policy(served, "Default=0x7fff : ALL, SELF=full; blue=5, ipoib : SELF=full;", NULL);
    assert_int_equal(served_counters(served).memberships, 0);
    assert_int_equal(served_count(served, 1, MEMBER, 0, NULL, 0), 0);
    sa_forward_trap(served->sa, (uint8_t[ATTRIBUTE_SIZE]){0x84, 0, 0, 1, 0, 144},
                    served_port(served, 4)->lid);
    assert_string_equal(reported(served), "");
}

static void discard(struct served *served, const struct mad_address *to, const void *message,
                    size_t length)
{
}

struct churn {
    struct served *served;
    struct mad requests[64];
    uint64_t seed;
};

static void churn(void *context)
{
    struct churn *own = context;
    for (unsigned step = 0; step < 4000; step++)
        sa_handle(own->served->sa, &own->requests[random_below(&own->seed, 64)]);
}

/* For the sanitizers above all: readers and writers race with a port that comes and goes. */
static void readers_and_writers_run_together(void **state)
{
    struct served *served = *state;
    static struct churn churns[3];
    struct thread *threads[ARRAY_SIZE(churns)];
    served->key = SA_KEY;
    served_subscribe(served, 1, ANY_TRAP, true);
    served->divert = discard;
    for (unsigned i = 0; i < 64; i++) {
        static const uint8_t methods[] = {SET, DELETE, UMAD_SA_METHOD_GET_TABLE, SET};
        unsigned host = 4 + i / 16;
        member record = served_member(served, host, i / 4 % 4, JOIN_FULL);
        uint8_t service[SERVICE_SIZE] = {i % 3};
        served_gid(served, host, service + SERVICE_GID);
        churns[0].requests[i] =
            i % 16 < 12 ? served_request(served, host, methods[i % 4], MEMBER,
                                         i % 4 == 2 ? 0 : CREATE_MASK, &record, sizeof record)
                        : served_request(served, host, methods[i % 4], SERVICE, i % 4 == 2 ? 0 : 3,
                                         service, sizeof service);
    }
    for (size_t i = ARRAY_SIZE(churns); i--;) {
        memmove(churns[i].requests, churns[0].requests, sizeof churns[0].requests);
        churns[i].served = served;
        churns[i].seed = i;
        threads[i] = thread_start("churn", churn, &churns[i]);
    }
    const struct map *whole = shared_ref(served->map);
    struct port_ref last = served_host(served, 7);
    for (unsigned step = 0; step < 201; step++) {
        struct map *draft = draft_from(whole);
        if (step % 2 == 0)
            draft_remove_node(draft, last.node);
        served_publish(served, draft);
    }
    for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
        thread_join(threads[i]);

    sa_group_list groups = sa_list_groups(served->sa, true);
    VECTOR_FOR_EACH(group, &groups)
        for (size_t i = 0; i < group->member_count; i++)
            assert_int_not_equal(group->members[i].guid, map_port(whole, last)->guid);
    assert_true(served_counters(served).joins > 100);
    sa_free_groups(&groups);
    shared_unref(whole);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(linux_joins_are_answered),
        TEST(join_states_follow_a_model),
        TEST(refused_joins_are_explained_and_change_nothing),
        TEST(proxies_have_limited_rights),
        TEST(members_are_shown_only_to_the_trusted),
        TEST(mlids_are_shared_and_bounded),
        TEST(one_port_is_held_to_its_limits),
        TEST(leases_end),
        TEST(memberships_are_found_however_many_a_port_has),
        TEST(alias_guids_work_like_the_ports_own),
        TEST(what_vanishes_is_reported_and_dropped),
        TEST(registries_follow_the_partitions),
        TEST(readers_and_writers_run_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
