/* The state folder, and restarts on a live fabric, with a disk that fills up, hangs and crashes. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/policy/state_files.h"
#include "core/wire/field.h"
#include "sa/inspect.h"
#include "test/support/rivals.h"
#include "test/support/scratch.h"

enum { ENDPORTS = 14 };

static struct testbed *bed;
static char folder[256];

static _Atomic enum { DISK_WORKS, DISK_IS_FULL, DISK_HANGS } disk;
static atomic_int syncs_left; /* then the disk is full; negative for no limit */
static struct wakeup disk_wakeup;

/* Takes the place of the C library's, for this program. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc reserves its name. */
int fsync(int descriptor)
{
    (void)descriptor;
    while (disk == DISK_HANGS)
        wakeup_wait(&disk_wakeup, clock_now() + SECOND);
    if (syncs_left >= 0 && syncs_left-- == 0)
        disk = DISK_IS_FULL;
    errno = ENOSPC;
    return disk == DISK_IS_FULL ? -1 : 0;
}

static int start(void **state)
{
    static unsigned runs;
    char name[32];
    sprintf(name, "cache%u", runs++);
    snprintf(folder, sizeof folder, "%s", scratch_path(name));
    disk = DISK_WORKS;
    syncs_left = -1;
    bed = testbed_new("fattree:4,2",
                      &(struct simulation_settings){.start_hosts = true, .hosts.ipv6 = true});
    return 0;
}

static int stop(void **state)
{
    disk = DISK_WORKS;
    pass_seconds(1);
    testbed_free(bed);
    return 0;
}

static const char *path_of(const char *name)
{
    static char path[512];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

static void write_file(const char *name, const char *text)
{
    assert_int_equal(state_file_write(folder, name, text, NULL), 0);
}

static bool hosts_are_settled(void)
{
    return hosts_counters(bed->simulation->hosts).settled == 8;
}

static struct test_sm *launch(const char *m_key)
{
    return testbed_start_sm(bed, NULL, "--cache_dir", folder, "--m_key", m_key,
                            "--m_key_protection_level", "2", NULL);
}

static struct test_sm *bring_up(const char *m_key)
{
    struct test_sm *sm = launch(m_key);
    testbed_await_up(bed, sm);
    AWAIT(hosts_are_settled());
    return sm;
}

static unsigned ports_with_key(uint64_t key)
{
    unsigned count = 0;
    for (uint32_t node = 0; node < sim_node_count(bed->sim); node++) {
        uint8_t info[ATTRIBUTE_SIZE];
        sim_port_info(bed->sim,
                      sim_port(bed->sim, node, sim_node(bed->sim, node)->type != NODE_SWITCH),
                      info);
        count += field_get64(info, IB_PORT_MKEY_F) == key;
    }
    return count;
}

static void assert_lids_are_on_disk(void)
{
    struct guid_table *lids = guid2lid_read(folder);
    assert_int_equal(guid_table_count(lids), ENDPORTS);
    for (unsigned host = 1; host <= 8; host++) {
        uint64_t range = 0;
        guid_table_find(lids, host_port(bed, host).guid, &range);
        assert_int_equal(lid_range_first(range), host_port(bed, host).lid);
    }
    shared_unref(lids);
}

static void the_files_are_private(void **state)
{
    testbed_stop_sm(bed, bring_up("0x77"));
    assert_lids_are_on_disk();
    const char *names[] = {"guid2lid", "guid2mkey", "neighbors", "weft-mkeys", "sa_db"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        struct stat status;
        assert_int_equal(stat(path_of(names[i]), &status), 0);
        assert_int_equal(status.st_mode & 0777, 0600);
    }
}

static void a_restart_changes_nothing(void **state)
{
    struct test_sm *sm = bring_up("0");
    /* What has been repaired is not what a cold start would give. */
    testbed_fault(bed, "cut leaf002[3]");
    pass_seconds(1);
    uint64_t digest = fabric_digest(bed);
    struct sim_counters before = sim_counters(bed->sim);
    sa_group_list groups = sa_list_groups(sm_sa(sm->sm), false);
    testbed_stop_sm(bed, sm);

    sm = bring_up("0");
    pass_seconds(15);
    assert_int_equal(fabric_digest(bed), digest);
    assert_int_equal(sim_counters(bed->sim).sets_of[UMAD_SM_ATTR_LINEAR_FT],
                     before.sets_of[UMAD_SM_ATTR_LINEAR_FT]);
    assert_int_equal(sim_counters(bed->sim).mft_entries_changed, before.mft_entries_changed);
    sa_group_list after = sa_list_groups(sm_sa(sm->sm), false);
    assert_int_equal(after.count, groups.count);
    for (size_t i = 0; i < after.count; i++) {
        assert_memory_equal(after.items[i].parameters.mgid, groups.items[i].parameters.mgid, 16);
        assert_int_equal(after.items[i].parameters.mlid, groups.items[i].parameters.mlid);
    }
    sa_free_groups(&groups);
    sa_free_groups(&after);
}

static void a_restart_leaves_p_keys_at_their_indices(void **state)
{
    const char *files[] = {"Default=0x7fff, ipoib: ALL=full; a=0x10: ALL=full; b=0x20: ALL=full;",
                           "Default=0x7fff, ipoib: ALL=full; b=0x20: ALL=full;"};
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        struct test_sm *sm =
            testbed_start_sm(bed, NULL, "-P", scratch_file("partitions", "%s\n", files[i]), NULL);
        testbed_await_up(bed, sm);
        struct sim_port *port = sim_port(bed->sim, host_port(bed, 5).node, 1);
        assert_int_equal(sim_port_pkey(bed->sim, port, 1), i ? 0 : 0x8010);
        assert_int_equal(sim_port_pkey(bed->sim, port, 2), 0x8020);
        testbed_stop_sm(bed, sm);
    }
}

static void damaged_files_are_kept_aside_and_the_fabric_wins(void **state)
{
    testbed_stop_sm(bed, bring_up("0x77"));
    uint64_t digest = fabric_digest(bed);
    char wrong_lid[128];
    sprintf(wrong_lid, "0x%016" PRIx64 " 0x%04x 0x%04x\n\n0x0002c9", host_port(bed, 3).guid,
            host_port(bed, 4).lid, host_port(bed, 4).lid);
    const char *files[][2] = {{"guid2lid", wrong_lid},
                              {"guid2mkey", "0x0002c90300000701 0x77\n\n0x0002c9"},
                              {"neighbors", "\x7f\x01"},
                              {"weft-mkeys", ""}};
    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        write_file(files[i][0], files[i][1]);

    testbed_stop_sm(bed, bring_up("0x77"));
    assert_int_equal(fabric_digest(bed), digest);
    assert_lids_are_on_disk();
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        char name[32], *kept;
        sprintf(name, "%s.damaged", files[i][0]);
        assert_int_equal(file_read_text(path_of(name), &kept, NULL), 0);
        assert_string_equal(kept, files[i][1]);
        free(kept);
    }
}

static void assert_key_waits_for_the_disk(int exclusion)
{
    disk = exclusion;
    struct test_sm *sm = bring_up("0x77");
    assert_int_equal(ports_with_key(0), ENDPORTS);
    assert_non_null(strstr(testbed_status(sm).concerns[0], "not on disk"));
    testbed_fault(bed, "cut leaf002[3]");
    assert_int_equal(testbed_await_up(bed, sm), 0);
    pass_seconds(70);
    assert_true(sa_answers(bed, 4));
    assert_int_equal(testbed_events(bed, "unsaved-key", ""), 1);

    disk = DISK_WORKS;
    pass_seconds(11);
    assert_int_equal(ports_with_key(0x77), ENDPORTS);
    assert_int_equal(testbed_status(sm).concern_count, 0);
    assert_lids_are_on_disk();
    assert_int_equal(access(path_of("neighbors"), F_OK), 0);
}

static void a_full_disk_holds_up_only_the_key(void **state)
{
    assert_key_waits_for_the_disk(DISK_IS_FULL);
}

static void a_hung_disk_holds_up_only_the_key(void **state)
{
    assert_key_waits_for_the_disk(DISK_HANGS);
}

/* The files are left as a crash before each of their writes would leave them. */
static void a_crash_in_the_saving_of_a_key_locks_nobody_out(void **state)
{
    testbed_stop_sm(bed, bring_up("0x77"));
    for (int syncs = 0; syncs < 4; syncs++) {
        syncs_left = syncs;
        testbed_stop_sm(bed, bring_up("0x88"));
        disk = DISK_WORKS;
        testbed_stop_sm(bed, bring_up("0x77"));
        assert_int_equal(ports_with_key(0x77), ENDPORTS);
    }
}

static void crash_while_setting(const char *text, uint64_t key)
{
    testbed_fault(bed, "service all 50ms");
    struct test_sm *sm = launch(text);
    AWAIT(ports_with_key(key) > 2);
    testbed_stop_sm(bed, sm);
    assert_true(ports_with_key(key) < ENDPORTS);
    testbed_fault(bed, "service all 0ms");
    pass_seconds(1);
}

static void a_crash_in_a_change_of_key_locks_nobody_out(void **state)
{
    testbed_stop_sm(bed, bring_up("0x77"));
    uint64_t digest = fabric_digest(bed);
    testbed_fault(bed, "delay \"%s\" 150ms", HOST(6));
    crash_while_setting("0x88", 0x88);
    crash_while_setting("0x99", 0x99);
    testbed_fault(bed, "heal");
    bring_up("0");
    assert_int_equal(ports_with_key(0), ENDPORTS);
    assert_int_equal(fabric_digest(bed), digest);
}

/* Some SMs give each port a key of its own. */
static void nor_does_it_where_each_port_had_its_own_key(void **state)
{
    testbed_stop_sm(bed, bring_up("0"));
    struct guid_table *keys = NULL;
    for (unsigned host = 1; host <= 8; host++) {
        testbed_fault(bed, "mkey \"%s\" %u", HOST(host), 100 + host);
        guid_table_put(&keys, host_port(bed, host).guid, 100 + host);
    }
    assert_int_equal(guid2mkey_write(folder, keys, NULL), 0);
    shared_unref(keys);

    testbed_fault(bed, "quirk all ignores-sets");
    struct test_sm *sm = launch("0x88");
    pass_seconds(1);
    testbed_stop_sm(bed, sm);
    testbed_fault(bed, "quirk all ignores-sets off");
    assert_int_equal(ports_with_key(0x88), 0);
    bring_up("0x88");
    assert_int_equal(ports_with_key(0x88), ENDPORTS);
    assert_int_equal(testbed_events(bed, "set-aside", "HCA"), 0);
}

static void a_foreign_key_is_set_aside_once_and_tried_ever_less(void **state)
{
    testbed_fault(bed, "mkey \"%s\" 0x666", HOST(6));
    struct test_sm *sm = launch("0x77");
    AWAIT(testbed_status(sm).subnet_up);
    assert_int_equal(ports_with_key(0x77), ENDPORTS - 1);
    pass_seconds(130);
    uint64_t probes = sim_counters(bed->sim).gets_of[UMAD_SM_ATTR_NODE_INFO];
    pass_seconds(130);
    assert_in_range(sim_counters(bed->sim).gets_of[UMAD_SM_ATTR_NODE_INFO] - probes, 1, 3);
    assert_int_equal(testbed_events(bed, "set-aside", ""), 1);
    assert_int_equal(testbed_events(bed, "subnet-up", ""), 1);
    testbed_fault(bed, "mkey \"%s\" 0", HOST(6));
    pass_seconds(66);
    assert_int_equal(ports_with_key(0x77), ENDPORTS);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(the_files_are_private),
        TEST(a_restart_changes_nothing),
        TEST(a_restart_leaves_p_keys_at_their_indices),
        TEST(damaged_files_are_kept_aside_and_the_fabric_wins),
        TEST(a_full_disk_holds_up_only_the_key),
        TEST(a_hung_disk_holds_up_only_the_key),
        TEST(a_crash_in_the_saving_of_a_key_locks_nobody_out),
        TEST(a_crash_in_a_change_of_key_locks_nobody_out),
        TEST(nor_does_it_where_each_port_had_its_own_key),
        TEST(a_foreign_key_is_set_aside_once_and_tried_ever_less),
    };
    wakeup_init(&disk_wakeup);
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
