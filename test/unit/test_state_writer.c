/* The writer of state files, and the temporary files that a crash leaves. */
#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/shared.h"
#include "core/base/state_writer.h"
#include "test/support/scratch.h"
#include "test/support/unit.h"

static atomic_int disk_code, on_disk;
static atomic_bool disk_hangs;
static struct wakeup attempted, disk_entered, disk_released;

static int write_number(const char *folder, const void *number, struct error *error)
{
    if (disk_hangs) {
        wakeup_signal(&disk_entered);
        wakeup_wait(&disk_released, NEVER);
    }
    if (disk_code)
        return error_set(error, disk_code, "%s is full", folder);
    on_disk = *(const int *)number;
    return 0;
}

static void ring(void *wakeup)
{
    wakeup_signal(wakeup);
}

static struct state_writer *new_writer(int64_t delay)
{
    return state_writer_new(
        &(struct state_writer_settings){"disk", "number", write_number, delay, ring, &attempted});
}

static uint64_t save(struct state_writer *writer, int number)
{
    int *content = shared_new(sizeof number, NULL);
    *content = number;
    uint64_t version = state_writer_save(writer, content);
    shared_unref(content);
    return version;
}

static void assert_unsaved(const char *reason)
{
    unsaved_list unsaved = state_writers_unsaved();
    assert_int_equal(unsaved.count, reason != NULL);
    if (reason)
        assert_non_null(strstr(unsaved.items[0].text, reason));
    VECTOR_FREE(&unsaved);
}

static void a_failed_write_is_shown_and_tried_again(void **state)
{
    struct state_writer *writer = new_writer(0);
    uint64_t first = save(writer, 1);
    assert_int_equal(state_writer_wait(writer, first, NEVER, NULL), 0);
    disk_code = ENOSPC;
    struct error error;
    uint64_t second = save(writer, 2);
    assert_int_equal(state_writer_wait(writer, second, NEVER, &error), ENOSPC);
    assert_string_equal(error.text, "disk is full");
    assert_int_equal(state_writer_outcome(writer, first, NULL), 0);
    assert_int_equal(state_writers_failures(), 1);
    assert_unsaved("disk is full");

    disk_code = 0;
    clock_warp(SECOND);
    while (state_writer_outcome(writer, second, NULL))
        wakeup_wait(&attempted, NEVER);
    assert_int_equal(on_disk, 2);
    assert_unsaved(NULL);
    state_writer_free(writer);
}

static void a_hung_disk_holds_up_no_caller_and_no_other_file(void **state)
{
    struct state_writer *writer = new_writer(0), *other = new_writer(0);
    disk_hangs = true;
    save(writer, 3);
    wakeup_wait(&disk_entered, NEVER);
    disk_hangs = false;
    uint64_t version = save(writer, 4);
    assert_int_equal(state_writer_wait(other, save(other, 5), NEVER, NULL), 0);
    assert_int_equal(state_writer_wait(writer, version, clock_now(), NULL), EINPROGRESS);
    clock_warp(5 * SECOND);
    assert_unsaved("number is still waiting");

    wakeup_signal(&disk_released);
    assert_int_equal(state_writer_wait(writer, version, NEVER, NULL), 0);
    assert_int_equal(on_disk, 4);
    state_writer_free(writer);
    state_writer_free(other);
}

static void the_end_cuts_a_delay_short(void **state)
{
    struct state_writer *writer = new_writer(SECOND);
    assert_int_equal(state_writer_outcome(writer, save(writer, 6), NULL), EINPROGRESS);
    state_writer_free(writer);
    assert_int_equal(on_disk, 6);
}

static void crash(FILE *out, const void *unused)
{
    raise(SIGKILL);
}

static void print_word(FILE *out, const void *word)
{
    fputs(word, out);
}

static void replace_meanwhile(FILE *out, const void *path)
{
    assert_int_equal(file_replace(path, 0600, print_word, "inner", NULL), 0);
}

static size_t count_files(const char *pattern)
{
    glob_t found = {0};
    glob(scratch_path(pattern), 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static void crashes_pile_up_no_temporary_files(void **state)
{
    const char *path = scratch_path("kept");
    scratch_file("kept.backup", "the administrator's");
    for (int i = 0; i < 3; i++) {
        if (!fork())
            file_replace(path, 0600, crash, NULL, NULL);
        wait(NULL);
        assert_int_equal(count_files("kept*"), 2);
    }
    assert_int_equal(file_replace(path, 0600, replace_meanwhile, path, NULL), 0);
    assert_int_equal(count_files("kept*"), 2);
    assert_int_equal(count_files("kept") + count_files("kept.backup"), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(crashes_pile_up_no_temporary_files),
        cmocka_unit_test(a_failed_write_is_shown_and_tried_again),
        cmocka_unit_test(a_hung_disk_holds_up_no_caller_and_no_other_file),
        cmocka_unit_test(the_end_cuts_a_delay_short),
    };
    clock_freeze(true);
    wakeup_init(&attempted);
    wakeup_init(&disk_entered);
    wakeup_init(&disk_released);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
