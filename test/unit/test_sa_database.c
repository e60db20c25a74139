/* The SA database file: what it keeps, what it refuses, and what becomes of what it restores. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/base/random.h"
#include "sa/keep/database.h"
#include "test/support/fuzz.h"
#include "test/support/served.h"
#include "test/support/unit.h"

static char folder[32], path[64], kept_aside[64];

static int set_up(void **state)
{
    assert_non_null(mkdtemp(strcpy(folder, "/tmp/weft-sa-XXXXXX")));
    sprintf(path, "%s/sa_db", folder);
    sprintf(kept_aside, "%s/sa_db.damaged", folder);
    return 0;
}

static int tear_down(void **state)
{
    unlink(path);
    unlink(kept_aside);
    return rmdir(folder);
}

static struct served *start(void)
{
    return served_new("fattree:4,2", NULL, (const char *[]){"--cache_dir", folder, NULL});
}

/* Group 2 is left with the third MLID, which it would not get again by itself. */
static struct served *start_with_everything(void)
{
    struct served *served = start();
    assert_false(
        served_join(served, 1, 1, JOIN_FULL) || served_join(served, 1, 2, JOIN_FULL) ||
        served_leave(served, 1, 1, JOIN_FULL) || served_join(served, 2, 2, JOIN_SEND_ONLY) ||
        served_join(served, 1, 0, JOIN_FULL) || served_register(served, 3, 7, ENDLESS_LEASE) ||
        served_subscribe(served, 4, 145, true) || served_alias(served, 5, UMAD_METHOD_SET, 11, 0));
    return served;
}

/* A sum over every record of the registries, in any order. */
static uint64_t digest(struct served *served)
{
    static const uint16_t attributes[] = {UMAD_SA_ATTR_MCMEMBER_REC, UMAD_SA_ATTR_SERVICE_REC,
                                          UMAD_SA_ATTR_INFORM_INFO_REC, UMAD_SA_ATTR_GUID_INFO_REC};
    uint64_t sum = 0;
    served->key = SA_KEY;
    for (size_t i = 0; i < ARRAY_SIZE(attributes); i++) {
        for (size_t left = served_count(served, 0, attributes[i], 0, NULL, 0); left--;) {
            uint64_t hash = 0;
            for (size_t word = 0; word < be16toh(served->answer->attr_offset); word++)
                hash = hash64(hash + load64(served_record(served, left) + word * 8));
            sum += hash;
        }
    }
    return sum;
}

static void a_restart_keeps_everything(void **state)
{
    struct served *served = start_with_everything();
    uint64_t before = digest(served);
    sa_stop_serving(served->sa);
    assert_int_equal(served_counters(served).groups, 0);
    sa_start_serving(served->sa);
    assert_int_equal(digest(served), before);
    served_free(served);

    struct stat status;
    assert_true(!stat(path, &status) && (status.st_mode & 0777) == 0600);
    served = start();
    assert_int_equal(digest(served), before);
    sa_stop_serving(served->sa);
    served_free(served);
    served = start();
    assert_int_equal(digest(served), before);
    served_free(served);
}

static void a_damaged_file_is_kept_aside(void **state)
{
    served_free(start_with_everything());
    char *text;
    assert_int_equal(file_read_text(path, &text, NULL), 0);
    for (size_t length = 40; length < strlen(text) - 1; length++) {
        struct snapshot *snapshot;
        assert_int_equal(database_read(fuzz_file(text, length), &snapshot, NULL), EINVAL);
    }
    assert_int_equal(truncate(path, strlen(text) / 2), 0);
    free(text);

    struct served *served = start();
    assert_true(served_counters(served).groups == 1 && !served_counters(served).alias_guids);
    assert_int_equal(access(kept_aside, R_OK), 0);
    served_free(served);
}

static void errors_name_the_line(void **state)
{
    static const char *const cases[][2] = {
        {"# Weft SA database, format 2\n", ":1: this version"},
        {"\nmcm_port: port_gid=0x1:0x2 scope_state=0x21 proxy_join=0x0", ":2: a member comes"},
        {"GUIDInfo Record: base_guid=0x1 lid=0x10000", ":1: bad value for \"lid\""},
        {"GUIDInfo Record: base_guid=0x1 block_num=0x0", ":1: expected \"lid=\""},
        {"hello: world", ":1: this is no record"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct snapshot *snapshot;
        struct error error;
        assert_int_equal(
            database_read(fuzz_file(cases[i][0], strlen(cases[i][0])), &snapshot, &error), EINVAL);
        assert_non_null(strstr(error.text, cases[i][1]));
    }
}

static void inherited_entries_give_way(void **state)
{
    served_free(start_with_everything());
    struct served *served = start();
    /* Host 1 joins again, and no longer wants group 2; of host 2 nothing is heard. */
    assert_int_equal(served_join(served, 1, 0, JOIN_FULL), SA_OK);
    assert_int_equal(served_counters(served).memberships, 3);
    snapshot_drop_unconfirmed(served->sa, served->map);
    assert_true(served_counters(served).groups == 1 && served_counters(served).memberships == 1);
    served_free(served);

    served_free(start_with_everything());
    served = start();
    struct umad_sa_mcmember_record record = served_member(served, 6, 2, JOIN_FULL);
    for (unsigned attempt = 1; attempt <= 2; attempt++) {
        record.qkey = htobe32(attempt);
        assert_int_equal(served_ask(served, 6, UMAD_METHOD_SET, UMAD_SA_ATTR_MCMEMBER_REC,
                                    CREATE_MASK, &record, sizeof record),
                         attempt == 1 ? SA_OK : SA_INVALID);
    }
    served_free(served);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_restart_keeps_everything),
        TEST(a_damaged_file_is_kept_aside),
        TEST(errors_name_the_line),
        TEST(inherited_entries_give_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
