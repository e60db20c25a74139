/* Several SMs on one fabric: who becomes master, and how mastership moves. */
#include <errno.h>

#include "core/base/log.h"
#include "core/base/random.h"
#include "sa/inspect.h"
#include "test/support/rivals.h"

enum { SM_KEY = 1, CLIENT = 4 };

static struct testbed *bed;

static int start(void **state)
{
    bed = testbed_new("fattree:4,2", NULL);
    return 0;
}

static int stop(void **state)
{
    testbed_free(bed);
    return 0;
}

static struct test_sm *start_sm(unsigned host, unsigned priority)
{
    char text[8];
    sprintf(text, "%u", priority);
    return testbed_start_sm(bed, HOST(host), "-p", text, "--threads", "1", NULL);
}

static struct test_sm *start_master(unsigned host, unsigned priority)
{
    struct test_sm *sm = start_sm(host, priority);
    await_sole_master(bed, sm);
    return sm;
}

static struct test_sm *start_standby(unsigned host, unsigned priority)
{
    struct test_sm *sm = start_sm(host, priority);
    AWAIT(state_of(sm) == SM_STANDBY);
    return sm;
}

static void assert_hosts_follow(unsigned master)
{
    for (unsigned host = 1; host <= 8; host++)
        assert_int_equal(host_port(bed, host).sm_lid, host_port(bed, master).lid);
}

static void the_higher_priority_wins_and_a_standby_writes_nothing(void **state)
{
    struct test_sm *master = start_master(8, 3);
    uint64_t sets = sim_counters(bed->sim).sets;
    struct test_sm *standby = start_standby(1, 2);
    pass_seconds(25);
    assert_int_equal(sim_counters(bed->sim).sets, sets);
    assert_int_equal(testbed_status(standby).master_guid, master->transport->port_guid);
    assert_string_equal(testbed_status(standby).master_reason, "its priority is higher than ours");
    assert_int_equal(testbed_status(master).peers[0].state, SM_STANDBY);
}

static void the_lower_guid_wins_a_tie(void **state)
{
    start_sm(7, 1);
    struct test_sm *lowest = start_sm(2, 1);
    struct test_sm *other = start_sm(5, 1);
    assert_true(await_sole_master(bed, lowest) < 2 * SECOND);
    testbed_pass(2 * SECOND);
    assert_hosts_follow(2);
    assert_non_null(strstr(testbed_status(other).master_reason, "port GUID is lower"));
}

static void a_slow_sm_that_missed_our_start_is_not_raced(void **state)
{
    testbed_fault(bed, "delay \"%s\" 20ms", HOST(7));
    struct test_sm *slow = start_sm(7, 1);
    AWAIT(sim_counters(bed->sim).gets_of[UMAD_SM_ATTR_NODE_DESC] >= 12);
    assert_int_equal(state_of(slow), SM_DISCOVERING);
    struct test_sm *quick = start_sm(8, 2);
    AWAIT(state_of(slow) != SM_DISCOVERING);
    assert_int_equal(state_of(slow), SM_MASTER);
    assert_int_not_equal(state_of(quick), SM_MASTER);
    testbed_fault(bed, "heal");
    await_sole_master(bed, quick);
}

static void a_better_sm_is_handed_the_subnet_as_it_is(void **state)
{
    struct test_sm *first = start_master(1, 1);
    uint64_t digest = fabric_digest(bed);
    /* Some adapters do not report IsSM. */
    testbed_fault(bed, "quirk \"%s\" no-change-trap", HOST(8));
    struct test_sm *better = start_sm(8, 2);
    assert_true(await_sole_master(bed, better) < 2 * SECOND);
    assert_hosts_follow(8);
    assert_int_equal(testbed_events(bed, "handover", "node00008"), 1);
    assert_int_equal(testbed_status(first).master_guid, better->transport->port_guid);
    assert_int_equal(fabric_digest(bed), digest);
}

static void priorities_move_mastership_both_ways(void **state)
{
    struct test_sm *one = start_master(1, 5), *other = start_standby(8, 3);
    assert_int_equal(give_order(other, (struct sm_order){ORDER_PRIORITY, .priority = 9}), 0);
    assert_true(await_sole_master(bed, other) < SECOND);
    assert_int_equal(give_order(other, (struct sm_order){ORDER_PRIORITY, .priority = 0}), 0);
    assert_true(await_sole_master(bed, one) < SECOND);
    assert_hosts_follow(1);
}

static void await_master_named(struct test_sm *standby, struct test_sm *master)
{
    AWAIT(testbed_status(standby).master_guid == master->transport->port_guid);
    assert_string_equal(testbed_status(standby).concerns[0], "");
}

/* The last standby has read the fabric before the new master's SM started. */
static void hand_over_behind_the_last_standby(bool is_on_new_host)
{
    if (is_on_new_host)
        testbed_fault(bed, "cut \"%s\"", HOST(1));
    struct test_sm *first = start_master(8, 5);
    start_standby(6, 3);
    struct test_sm *last = start_standby(3, 1);
    await_master_named(last, first);
    if (is_on_new_host)
        testbed_fault(bed, "restore \"%s\"", HOST(1));
    await_master_named(last, start_master(1, 9));
}

static void a_standby_further_back_finds_a_master_that_started_later(void **state)
{
    hand_over_behind_the_last_standby(false);
}

static void it_finds_one_on_a_new_host_too(void **state)
{
    hand_over_behind_the_last_standby(true);
}

static void sms_that_start_together_soon_agree_who_is_next(void **state)
{
    start_master(1, 9);
    struct test_sm *last = start_standby(3, 1);
    AWAIT(copied_at(last));
    struct test_sm *next = start_standby(6, 5);
    testbed_pass(2 * SECOND);
    assert_true(copied_at(next));
    assert_false(copied_at(last));
}

static void an_ordered_handover_lasts(void **state)
{
    struct sm_order handover = {.kind = ORDER_HANDOVER};
    struct test_sm *one = start_master(1, 5);
    assert_int_equal(give_order(one, handover), ENOENT);
    struct test_sm *other = start_standby(8, 3);
    assert_int_equal(give_order(other, handover), EPERM);
    assert_int_equal(give_order(one, handover), 0);
    await_sole_master(bed, other);
    pass_seconds(25);
    assert_int_equal(testbed_events(bed, "state", "MASTER"), 2);
    assert_int_equal(testbed_status(one).priority, 2);
}

static void a_handover_that_is_not_taken_leaves_the_master(void **state)
{
    struct test_sm *master = start_master(1, 5), *standby = start_standby(8, 3);
    testbed_pass(SECOND);
    struct gag gag;
    gag_on(bed, &gag, standby->port);
    give_order(master, (struct sm_order){ORDER_PRIORITY, .priority = 0});
    testbed_pass(2 * SECOND);
    assert_int_equal(await_sole_master(bed, master), 0);
    gag_off(bed, &gag);
    await_sole_master(bed, standby);
}

static struct sm_info_reply order(unsigned host, enum sm_control control, enum sm_state claimed,
                                  uint64_t sm_key)
{
    return ask_sm_info(bed, (struct sm_info_request){CLIENT, host_port(bed, host).lid, 0, sm_key,
                                                     control, claimed});
}

static void a_standby_obeys_disable_standby_and_discover(void **state)
{
    struct test_sm *master = start_master(1, 5), *standby = start_standby(8, 3);
    assert_int_equal(order(8, CONTROL_DISCOVER, SM_MASTER, SM_KEY).state, SM_DISCOVERING);
    AWAIT(state_of(standby) == SM_STANDBY);

    assert_int_equal(order(8, CONTROL_DISABLE, SM_MASTER, SM_KEY).state, SM_NOT_ACTIVE);
    assert_true(host_port(bed, 8).capabilities & CAP_IS_SM);
    assert_int_not_equal(order(8, CONTROL_HANDOVER, SM_MASTER, SM_KEY).status, 0);
    assert_int_equal(order(8, CONTROL_STANDBY, SM_MASTER, SM_KEY).state, SM_STANDBY);
    AWAIT(testbed_status(standby).master_guid == master->transport->port_guid);

    order(8, CONTROL_DISABLE, SM_MASTER, SM_KEY);
    testbed_stop_sm(bed, master);
    pass_seconds(60);
    assert_int_equal(state_of(standby), SM_NOT_ACTIVE);
    order(8, CONTROL_STANDBY, SM_MASTER, SM_KEY);
    assert_true(await_sole_master(bed, standby) < SECOND);
}

/* As OpenSM does, and relies on where no trap is repressed. */
static void a_better_sm_is_handed_the_subnet_while_it_discovers(void **state)
{
    struct test_sm *master = start_master(1, 5), *slow = start_standby(8, 3);
    testbed_fault(bed, "delay leaf002 60ms");
    order(8, CONTROL_DISCOVER, SM_MASTER, SM_KEY);
    give_order(master, (struct sm_order){ORDER_PRIORITY, .priority = 0});
    assert_int_equal(state_of(slow), SM_DISCOVERING);
    assert_int_equal(state_of(master), SM_STANDBY);
    testbed_fault(bed, "heal");
    await_sole_master(bed, slow);
}

static void other_orders_are_refused(void **state)
{
    start_master(1, 5);
    start_standby(8, 3);
    const struct sm_info_reply replies[] = {
        order(1, CONTROL_DISABLE, SM_MASTER, SM_KEY), order(1, CONTROL_DISCOVER, SM_MASTER, SM_KEY),
        order(8, CONTROL_STANDBY, SM_MASTER, SM_KEY), order(8, CONTROL_DISABLE, SM_STANDBY, SM_KEY),
        order(8, CONTROL_HANDOVER, SM_MASTER, 2),     order(8, 6, SM_MASTER, SM_KEY),
    };
    for (size_t i = 0; i < ARRAY_SIZE(replies); i++)
        assert_int_equal(replies[i].status, UMAD_STATUS_INVALID_ATTR_VALUE);
    assert_int_equal(testbed_events(bed, "state", ""), 2);
    uint32_t activity = order(1, 0, 0, 0).activity;
    assert_true(order(1, 0, 0, 0).activity > activity);
}

static void an_sm_with_another_sm_key_is_named_and_ignored(void **state)
{
    struct test_sm *one = start_master(1, 0);
    struct test_sm *other = testbed_start_sm(bed, HOST(8), "-p", "9", "--sm_key", "2", NULL);
    AWAIT(testbed_status(other).subnet_up);
    pass_seconds(25);
    assert_int_equal(state_of(one), SM_MASTER);
    assert_non_null(strstr(testbed_status(one).concerns[0], "another SM_Key"));
    assert_int_equal(testbed_events(bed, "sm-key", ""), 2);
    /* Neither takes the other's writes as a reason to configure everything again. */
    assert_int_equal(testbed_events(bed, "subnet-up", ""), 2);
}

static struct sm_info_reply get_with_key(unsigned host, uint64_t m_key)
{
    return ask_sm_info(bed, (struct sm_info_request){CLIENT, host_port(bed, host).lid, m_key});
}

static void sm_info_is_guarded_by_the_key_of_the_port(void **state)
{
    const char *levels[] = {"0", "1", "2"};
    for (unsigned level = 0; level < ARRAY_SIZE(levels); level++) {
        struct test_sm *sms[2];
        for (unsigned i = 0; i < 2; i++) {
            sms[i] = testbed_start_sm(bed, HOST(i + 1), "--m_key", "0x77",
                                      "--m_key_protection_level", levels[level], NULL);
            await_sole_master(bed, sms[0]);
        }
        assert_int_equal(get_with_key(2, 0x77).sm_key, SM_KEY);
        assert_int_equal(get_with_key(2, 0x78).is_answered, level < 2);
        assert_int_equal(get_with_key(1, 0).sm_key, level ? 0 : SM_KEY);
        struct sm_info_request disable = {CLIENT, host_port(bed, 2).lid, 0x78,
                                          SM_KEY, CONTROL_DISABLE,       SM_MASTER};
        assert_false(ask_sm_info(bed, disable).is_answered);
        testbed_stop_sm(bed, sms[0]);
        assert_true(await_sole_master(bed, sms[1]) < SECOND);
        testbed_stop_sm(bed, sms[1]);
    }
}

static void a_key_that_is_only_configured_guards_nothing(void **state)
{
    struct test_sm *master = start_master(1, 5);
    testbed_start_sm(bed, HOST(8), "--m_key", "0x77", "--m_key_protection_level", "2", NULL);
    await_sole_master(bed, master);
    assert_true(get_with_key(8, 0).is_answered);
}

static void a_single_run_beside_a_master_writes_nothing(void **state)
{
    struct test_sm *master = start_master(1, 0);
    uint64_t sets = sim_counters(bed->sim).sets;
    struct test_sm *once = testbed_start_sm(bed, HOST(8), "-o", "-p", "15", NULL);
    testbed_pass(3 * SECOND);
    assert_true(testbed_status(once).has_tried);
    assert_false(testbed_status(once).subnet_up);
    assert_int_equal(state_of(master), SM_MASTER);
    assert_int_equal(sim_counters(bed->sim).sets, sets);
}

static void an_sm_inside_a_switch_takes_each_part(void **state)
{
    struct test_sm *inside = testbed_start_sm(bed, "spine002", "-p", "1", NULL);
    await_sole_master(bed, inside);
    struct test_sm *outside = start_standby(1, 0);
    assert_int_equal(testbed_status(outside).master_guid, inside->transport->port_guid);
    give_order(outside, (struct sm_order){ORDER_PRIORITY, .priority = 2});
    await_sole_master(bed, outside);
    testbed_stop_sm(bed, outside);
    assert_true(await_sole_master(bed, inside) < SECOND);
    outside = start_standby(1, 0);
    testbed_fault(bed, "kill spine002");
    AWAIT(state_of(outside) == SM_MASTER);
    assert_true(testbed_await_up(bed, outside) < 5 * SECOND);
}

/* Hosts 1 to 4 are then on one side, and 5 to 8 on the other. */
static void split(const char *verb)
{
    for (unsigned leaf = 1; leaf <= 4; leaf++)
        testbed_fault(bed, "%s leaf%03u[%u]", verb, leaf, leaf <= 2 ? 4 : 3);
}

static bool hosts_are_settled(void)
{
    return hosts_counters(bed->simulation->hosts).settled == 8;
}

static void assert_groups_work(struct test_sm *master)
{
    sa_group_list groups = sa_list_groups(sm_sa(master->sm), true);
    /* Broadcast, two for all hosts, two for routers, and one for each host. */
    assert_int_equal(groups.count, 13);
    VECTOR_FOR_EACH(group, &groups) {
        struct sim_port *members[8];
        size_t count = 0;
        for (size_t i = 0; i < group->member_count; i++)
            for (unsigned host = 1; host <= 8; host++)
                if (host_port(bed, host).guid == group->members[i].port_guid)
                    members[count++] = sim_port(bed->sim, host_port(bed, host).node, 1);
        struct error error;
        if (sim_check_multicast(bed->sim, group->parameters.mlid, members, count, &error))
            fail_msg("%s", error.text);
    }
    sa_free_groups(&groups);
}

static void merge(const char *deaf_switch)
{
    testbed_free(bed);
    bed = testbed_new("fattree:4,2",
                      &(struct simulation_settings){.start_hosts = true, .hosts.ipv6 = true});
    split("cut");
    struct test_sm *worse = start_sm(1, 1), *better = start_sm(8, 2);
    AWAIT(testbed_status(worse).subnet_up && testbed_status(better).subnet_up &&
          hosts_are_settled());
    assert_int_equal(host_port(bed, 1).lid, host_port(bed, 8).lid);
    uint16_t lids[9];
    for (unsigned host = 5; host <= 8; host++)
        lids[host] = host_port(bed, host).lid;

    if (deaf_switch) {
        testbed_fault(bed, "quirk %s no-traps", deaf_switch);
        testbed_fault(bed, "restore leaf003[3]");
    } else {
        split("restore");
    }
    assert_true(await_sole_master(bed, better) < 15 * SECOND);
    assert_hosts_follow(8);
    for (unsigned host = 5; host <= 8; host++)
        assert_int_equal(host_port(bed, host).lid, lids[host]);
    AWAIT(hosts_are_settled());
    testbed_pass(SECOND);
    assert_groups_work(better);
}

static void two_subnets_merge(void **state)
{
    merge(NULL);
}

static void they_merge_when_only_the_better_master_hears_of_it(void **state)
{
    merge("spine001");
}

static void they_merge_when_only_the_worse_master_hears_of_it(void **state)
{
    merge("leaf003");
}

static void a_master_that_was_awaited_may_die(void **state)
{
    split("cut");
    struct test_sm *worse = start_sm(1, 1), *better = start_sm(8, 2);
    AWAIT(testbed_status(worse).subnet_up && testbed_status(better).subnet_up);
    testbed_fault(bed, "quirk spine001 no-traps");
    testbed_fault(bed, "restore leaf003[3]");
    AWAIT(testbed_events(bed, "merge", ""));
    uint64_t sets = sim_counters(bed->sim).sets;
    testbed_pass(2 * SECOND);
    assert_int_equal(sim_counters(bed->sim).sets, sets);
    testbed_stop_sm(bed, worse);
    assert_true(await_sole_master(bed, better) < 2 * SECOND);
}

enum { PLACES = 4 };

struct place {
    unsigned host, priority;
    struct test_sm *sm;
    bool is_cut;
};

static void random_event(uint64_t *random, struct place *places, bool *is_split)
{
    struct place *place = &places[random_below(random, PLACES)];
    unsigned choice = random_below(random, 8);
    if (choice < 3 && place->sm) {
        log_info("test: kill the SM on host %u", place->host);
        testbed_stop_sm(bed, place->sm);
        place->sm = NULL;
    } else if (choice < 6) {
        place->priority = random_below(random, 3);
        log_info("test: priority %u on host %u", place->priority, place->host);
        if (place->sm)
            give_order(place->sm, (struct sm_order){ORDER_PRIORITY, .priority = place->priority});
        else
            place->sm = start_sm(place->host, place->priority);
    } else if (choice == 6) {
        testbed_fault(bed, "%s \"%s\"", place->is_cut ? "restore" : "cut", HOST(place->host));
        place->is_cut = !place->is_cut;
    } else {
        split(*is_split ? "restore" : "cut");
        *is_split = !*is_split;
    }
}

static void run_random_events(uint64_t seed)
{
    struct place places[PLACES] = {{1}, {3}, {6}, {8}}, *best = NULL;
    bool is_split = false;
    log_info("test: seed %u", (unsigned)seed);
    for (unsigned event = 0; event < 24; event++) {
        random_event(&seed, places, &is_split);
        /* With no wait the next event races with this one. */
        unsigned steps = random_below(&seed, 4);
        if (steps)
            testbed_pass((steps - 1) * (steps - 1) * TESTBED_STEP);
    }
    if (is_split)
        split("restore");
    for (struct place *place = places; place < places + PLACES; place++) {
        if (place->is_cut)
            testbed_fault(bed, "restore \"%s\"", HOST(place->host));
        if (place->sm && (!best || place->priority > best->priority))
            best = place;
    }
    if (!best)
        return;
    await_sole_master(bed, best->sm);
    pass_seconds(12);
    await_sole_master(bed, best->sm);
    unsigned changes = testbed_events(bed, "state", "MASTER");
    pass_seconds(12);
    assert_int_equal(testbed_events(bed, "state", "MASTER"), changes);
    assert_hosts_follow(best->host);
    for (struct place *place = places; place < places + PLACES; place++)
        if (place->sm && place != best)
            await_master_named(place->sm, best->sm);
}

/* In these runs one SM becomes master where another has not looked, or has looked too early. */
static void an_sm_that_was_missed_is_found(void **state)
{
    static const unsigned seeds[] = {230, 396, 490, 647, 780};
    for (size_t i = 0; i < ARRAY_SIZE(seeds); i++) {
        run_random_events(seeds[i]);
        stop(state);
        start(state);
    }
}

/* WEFT_TEST_SEEDS=FIRST-LAST in the environment picks other runs. */
static void one_master_remains_after_any_order_of_events(void **state)
{
    unsigned first = 1, last = 8;
    if (getenv("WEFT_TEST_SEEDS"))
        sscanf(getenv("WEFT_TEST_SEEDS"), "%u-%u", &first, &last);
    for (unsigned seed = first; seed <= last; seed++) {
        run_random_events(seed);
        stop(state);
        start(state);
    }
}

static void a_hundred_standbys_cost_little(void **state)
{
    enum { STANDBYS = 100, SECONDS = 20 };
    testbed_free(bed);
    bed = testbed_new("fattree:16,2", NULL);
    struct test_sm *master = start_master(1, 1), *next = NULL;
    /* Each outranks those before it, so each believes at first that it is next in line. */
    for (unsigned i = 0; i < STANDBYS; i++)
        next = start_sm(STANDBYS + 1 - i, 0);
    pass_seconds(13);

    struct sim_counters before = sim_counters(bed->sim);
    pass_seconds(SECONDS);
    assert_int_equal(sim_counters(bed->sim).sets, before.sets);
    assert_in_range(sim_counters(bed->sim).packets - before.packets, 1, 2 * STANDBYS * SECONDS);
    assert_int_equal(testbed_status(master).peer_count, STANDBYS);
    assert_int_equal(before.sets_of[UMAD_SM_ATTR_SM_INFO], 0);

    testbed_stop_sm(bed, master);
    assert_true(await_sole_master(bed, next) < SECOND);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(the_higher_priority_wins_and_a_standby_writes_nothing),
        TEST(the_lower_guid_wins_a_tie),
        TEST(a_slow_sm_that_missed_our_start_is_not_raced),
        TEST(a_better_sm_is_handed_the_subnet_as_it_is),
        TEST(priorities_move_mastership_both_ways),
        TEST(a_standby_further_back_finds_a_master_that_started_later),
        TEST(it_finds_one_on_a_new_host_too),
        TEST(sms_that_start_together_soon_agree_who_is_next),
        TEST(an_ordered_handover_lasts),
        TEST(a_handover_that_is_not_taken_leaves_the_master),
        TEST(a_standby_obeys_disable_standby_and_discover),
        TEST(a_better_sm_is_handed_the_subnet_while_it_discovers),
        TEST(other_orders_are_refused),
        TEST(an_sm_with_another_sm_key_is_named_and_ignored),
        TEST(sm_info_is_guarded_by_the_key_of_the_port),
        TEST(a_key_that_is_only_configured_guards_nothing),
        TEST(a_single_run_beside_a_master_writes_nothing),
        TEST(an_sm_inside_a_switch_takes_each_part),
        TEST(two_subnets_merge),
        TEST(they_merge_when_only_the_better_master_hears_of_it),
        TEST(they_merge_when_only_the_worse_master_hears_of_it),
        TEST(a_master_that_was_awaited_may_die),
        TEST(one_master_remains_after_any_order_of_events),
        TEST(an_sm_that_was_missed_is_found),
        TEST(a_hundred_standbys_cost_little),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
