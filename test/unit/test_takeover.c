/* When a standby takes over, what it keeps, and when a master gives up. */
#include <semaphore.h>

#include "core/base/file.h"
#include "core/base/log.h"
#include "sa/inspect.h"
#include "test/support/rivals.h"
#include "test/support/scratch.h"

/* By default: four polls, ten seconds apart. */
#define PATIENCE (40 * SECOND)

static struct testbed *bed;
static struct test_sm *master, *standby;

static struct host_counters hosts(void)
{
    return hosts_counters(bed->simulation->hosts);
}

/* Limited members do not see each other, and the default partition is not at index 0. */
static const char *partitions(void)
{
    static const char *path;
    if (!path)
        path = scratch_file("partitions", "Default=0x7fff: ALL, SELF=full;\n"
                                          "storage=0x10, ipoib, indx0: ALL=limited;\n");
    return path;
}

static struct test_sm *start_sm(unsigned host, const char *priority)
{
    return testbed_start_sm(bed, HOST(host), "-p", priority, "-P", partitions(), NULL);
}

static int start(void **state)
{
    bed = testbed_new("fattree:4,2",
                      &(struct simulation_settings){.start_hosts = true, .hosts.ipv6 = true});
    master = start_sm(1, "5");
    testbed_await_up(bed, master);
    standby = start_sm(8, "3");
    AWAIT(hosts().settled == 8 && state_of(standby) == SM_STANDBY);
    return 0;
}

static int stop(void **state)
{
    testbed_free(bed);
    return 0;
}

static void the_death_of_the_process_is_proof(void **state)
{
    uint64_t changed = sim_counters(bed->sim).lft_entries_changed;
    testbed_stop_sm(bed, master);
    assert_true(await_sole_master(bed, standby) <= 200 * MILLISECOND);
    assert_int_equal(sim_counters(bed->sim).lft_entries_changed, changed);
    assert_true(sa_answers(bed, 4));
}

static void assert_prompt_takeover(const char *fault)
{
    testbed_fault(bed, "%s", fault);
    int64_t began = clock_now();
    AWAIT(state_of(standby) == SM_MASTER);
    testbed_await_up(bed, standby);
    assert_true(clock_now() - began < SECOND);
}

static void a_link_that_is_down_is_proof(void **state)
{
    assert_prompt_takeover("cut leaf001[1]");
    testbed_fault(bed, "restore leaf001[1]");
    assert_true(await_sole_master(bed, master) < 5 * SECOND);
}

static void the_loss_of_the_masters_switch_is_proof(void **state)
{
    assert_prompt_takeover("kill leaf001");
}

static void a_cut_on_the_way_to_the_master_neither_unseats_nor_hides_it(void **state)
{
    for (unsigned spine = 1; spine <= 2; spine++) {
        testbed_fault(bed, "cut spine%03u[1]", spine);
        testbed_pass(2 * SECOND);
        assert_int_equal(testbed_status(standby).master_guid, master->transport->port_guid);
        testbed_fault(bed, "restore spine%03u[1]", spine);
        testbed_pass(2 * SECOND);
    }
    assert_int_equal(testbed_events(bed, "state", "MASTER"), 1);
    assert_int_equal(testbed_events(bed, "set-aside", ""), 0);
    testbed_stop_sm(bed, master);
    assert_true(await_sole_master(bed, standby) < SECOND);
}

static void assert_late_takeover(struct test_sm *heir)
{
    pass_seconds(PATIENCE / SECOND - 1);
    assert_int_equal(state_of(heir), SM_STANDBY);
    assert_string_equal(testbed_status(heir).concerns[0], "the master has stopped answering");
    int64_t began = clock_now();
    while (state_of(heir) != SM_MASTER && clock_now() - began < PATIENCE)
        pass_seconds(1);
    assert_int_equal(state_of(heir), SM_MASTER);
}

static void silence_gets_the_full_time(void **state)
{
    struct gag gag;
    gag_on(bed, &gag, master->port);
    pass_seconds(30);
    gag_off(bed, &gag);
    pass_seconds(2);
    gag_on(bed, &gag, master->port);
    assert_late_takeover(standby);
    gag_off(bed, &gag);
    await_sole_master(bed, master);
}

static void so_does_a_silent_adapter(void **state)
{
    testbed_fault(bed, "loss \"%s\" 100", HOST(1));
    assert_late_takeover(standby);
}

static void so_does_a_standby_that_may_have_taken_over_unseen(void **state)
{
    struct test_sm *third = start_sm(5, "1");
    testbed_pass(SECOND);
    testbed_stop_sm(bed, master);
    await_sole_master(bed, standby);
    struct gag gag;
    gag_on(bed, &gag, standby->port);
    assert_late_takeover(third);
    gag_off(bed, &gag);
}

static void a_master_learns_that_it_was_replaced_for_a_moment(void **state)
{
    testbed_fault(bed, "cut leaf001[3]");
    testbed_fault(bed, "cut leaf001[4]");
    AWAIT(testbed_status(standby).subnet_up);
    testbed_fault(bed, "restore leaf001[3]");
    testbed_fault(bed, "restore leaf001[4]");
    assert_true(await_sole_master(bed, master) < 2 * SECOND);
    assert_int_equal(host_port(bed, 6).sm_lid, host_port(bed, 1).lid);
}

static void it_learns_that_when_its_link_was_down_and_the_other_is_gone(void **state)
{
    testbed_fault(bed, "cut leaf001[1]");
    AWAIT(testbed_status(standby).subnet_up);
    testbed_stop_sm(bed, standby);
    testbed_fault(bed, "restore leaf001[1]");
    testbed_pass(3 * SECOND);
    assert_int_equal(host_port(bed, 6).sm_lid, host_port(bed, 1).lid);
}

static void a_master_undoes_the_work_of_one_that_came_and_went(void **state)
{
    struct gag gag;
    gag_on(bed, &gag, master->port);
    testbed_stop_sm(bed, standby);
    struct test_sm *passing = testbed_start_sm(bed, HOST(8), "-o", NULL);
    AWAIT(testbed_status(passing).subnet_up);
    testbed_stop_sm(bed, passing);
    gag_off(bed, &gag);
    testbed_pass(3 * SECOND);
    assert_int_equal(host_port(bed, 6).sm_lid, host_port(bed, 1).lid);
}

static void assert_same_groups(sa_group_list *before, struct test_sm *heir)
{
    sa_group_list after = sa_list_groups(sm_sa(heir->sm), true);
    assert_int_equal(before->count, 13);
    assert_int_equal(after.count, before->count);
    for (size_t i = 0; i < after.count; i++) {
        const struct sa_group *old = &before->items[i], *new = &after.items[i];
        assert_memory_equal(new->parameters.mgid, old->parameters.mgid, 16);
        assert_int_equal(new->parameters.mlid, old->parameters.mlid);
        assert_int_equal(new->member_count, old->member_count);
    }
    sa_free_groups(&after);
    sa_free_groups(before);
}

static void a_takeover_keeps_groups_and_their_trees(void **state)
{
    testbed_pass(2 * SECOND);
    sa_group_list before = sa_list_groups(sm_sa(master->sm), true);
    struct sim_counters counters = sim_counters(bed->sim);
    testbed_stop_sm(bed, master);
    await_sole_master(bed, standby);
    AWAIT(hosts().settled == 8);
    assert_same_groups(&before, standby);
    assert_int_equal(sim_counters(bed->sim).mft_entries_changed, counters.mft_entries_changed);
    assert_int_equal(sim_counters(bed->sim).reregistrations - counters.reregistrations, 8);
}

/* Hosts that hear nothing of the new master do not join again, so only the copy can know them. */
static void a_better_sm_copies_the_groups_before_it_is_handed_the_subnet(void **state)
{
    sa_group_list before = sa_list_groups(sm_sa(master->sm), true);
    testbed_fault(bed, "quirk all no-sm-event");
    uint64_t joins = hosts().joins;
    struct test_sm *better =
        testbed_start_sm(bed, HOST(5), "-p", "9", "-P", partitions(), "--no_clients_rereg", NULL);
    await_sole_master(bed, better);
    assert_int_equal(hosts().joins, joins);
    assert_same_groups(&before, better);
}

static void only_the_next_in_line_keeps_a_copy(void **state)
{
    AWAIT(copied_at(standby));
    struct test_sm *next = start_sm(5, "4");
    pass_seconds(12);
    int64_t before = clock_now();
    /* In small steps, since a stride can time a held poll out before it is answered. */
    testbed_pass(4 * SECOND);
    assert_true(copied_at(next) > before);
    assert_int_equal(copied_at(standby), 0);
    testbed_stop_sm(bed, next);
    pass_seconds(12);
    testbed_pass(4 * SECOND);
    assert_true(copied_at(standby) > before);
}

static void a_standby_warns_when_ports_stay_in_init(void **state)
{
    testbed_fault(bed, "quirk all no-traps");
    testbed_stop_sm(bed, master);
    await_sole_master(bed, standby);
    master = testbed_start_sm(bed, "spine001", "-p", "9", "-P", partitions(), "--sweep", "0", NULL);
    await_sole_master(bed, master);
    pass_seconds(21);
    assert_string_equal(testbed_status(standby).concerns[0], "");
    testbed_fault(bed, "flap leaf002[1]");
    pass_seconds(21);
    assert_int_equal(testbed_events(bed, "idle-master", "spine001"), 1);
    assert_non_null(strstr(testbed_status(standby).concerns[0], "stay in Init"));
}

static sem_t release;
static atomic_bool is_trap_set;

static void hold_sweeper(void *unused)
{
    if (atomic_exchange(&is_trap_set, false))
        sem_wait(&release);
}

static void make_stuck(struct test_sm *sm)
{
    sem_init(&release, 0, 0);
    sm_watch(sm->sm, hold_sweeper, NULL);
    is_trap_set = true;
    AWAIT(!is_trap_set);
}

static enum sm_state shown_state(unsigned host)
{
    struct sm_info_reply reply =
        ask_sm_info(bed, (struct sm_info_request){4, host_port(bed, host).lid});
    assert_true(reply.is_answered);
    return reply.state;
}

static void a_stuck_master_answers_and_then_gives_up(void **state)
{
    const char *log = scratch_path("stuck.log");
    log_close();
    log_set_levels(LEVEL_ERROR);
    assert_int_equal(log_open(&(struct log_settings){.path = log}, NULL), 0);
    make_stuck(master);
    pass_seconds(55);
    char *text;
    assert_int_equal(file_read_text(log, &text, NULL), 0);
    assert_non_null(strstr(text, "the sweeper thread has made no progress for 5 s while sweeping"));
    assert_ptr_equal(strchr(text, '\n'), strrchr(text, '\n'));
    free(text);
    assert_int_equal(shown_state(1), SM_MASTER);
    assert_true(sa_answers(bed, 4));
    pass_seconds(12);
    assert_int_equal(shown_state(1), SM_NOT_ACTIVE);
    assert_true(testbed_status(standby).subnet_up);
    assert_int_equal(testbed_events(bed, "stuck", "mastership"), 1);
    sem_post(&release);
    await_sole_master(bed, master);
}

static void a_stuck_standby_leaves_the_line(void **state)
{
    struct test_sm *third = start_sm(5, "1");
    make_stuck(standby);
    testbed_stop_sm(bed, master);
    pass_seconds(80);
    assert_int_equal(state_of(third), SM_MASTER);
    sem_post(&release);
    await_sole_master(bed, standby);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(the_death_of_the_process_is_proof),
        TEST(a_link_that_is_down_is_proof),
        TEST(the_loss_of_the_masters_switch_is_proof),
        TEST(a_cut_on_the_way_to_the_master_neither_unseats_nor_hides_it),
        TEST(silence_gets_the_full_time),
        TEST(so_does_a_silent_adapter),
        TEST(so_does_a_standby_that_may_have_taken_over_unseen),
        TEST(a_master_learns_that_it_was_replaced_for_a_moment),
        TEST(it_learns_that_when_its_link_was_down_and_the_other_is_gone),
        TEST(a_master_undoes_the_work_of_one_that_came_and_went),
        TEST(a_takeover_keeps_groups_and_their_trees),
        TEST(a_better_sm_copies_the_groups_before_it_is_handed_the_subnet),
        TEST(only_the_next_in_line_keeps_a_copy),
        TEST(a_standby_warns_when_ports_stay_in_init),
        TEST(a_stuck_master_answers_and_then_gives_up),
        TEST(a_stuck_standby_leaves_the_line),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
