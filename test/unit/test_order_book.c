/* The order book: how two of them merge, and what becomes of one on disk. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/random.h"
#include "core/ha/store/kinds.h"
#include "core/ha/store/store.h"
#include "core/policy/partition_edits.h"
#include "test/support/scratch.h"
#include "test/support/unit.h"

#define BLUE "blue=0x0010"
#define MEMBER(digit, membership) BLUE " : 0x000000000000100" #digit "=" #membership ";\n"

static void replace(const struct order_book **book, const struct order_book *later)
{
    shared_unref(*book);
    *book = later;
}

static void change(const struct order_book **book, const char *text)
{
    /* Revisions come from the wall clock, and the tests rely on their order. */
    usleep(100);
    replace(book, book_with_partition_change(*book, text));
}

static char *text_of(const struct order_book *book)
{
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    book_print(out, book);
    fclose(out);
    return text;
}

static void assert_same(const struct order_book *a, const struct order_book *b)
{
    char *one = text_of(a), *other = text_of(b);
    assert_string_equal(one, other);
    free(one);
    free(other);
}

static void assert_edits(const struct order_book *book, const char *lines)
{
    char *edits = book_partition_edits(book);
    assert_string_equal(strchr(edits, '\n') + 1, lines);
    free(edits);
}

static const struct order_book *left, *right;

static int fork_books(void **state)
{
    left = book_new();
    change(&left, BLUE ", ipoib : ;\n" MEMBER(1, full));
    right = shared_ref(left);
    return 0;
}

static int free_books(void **state)
{
    shared_unref(left);
    shared_unref(right);
    return 0;
}

static void merge_both_ways(void)
{
    const struct order_book *one = book_merge(left, right);
    replace(&right, book_merge(right, left));
    replace(&left, one);
    assert_same(left, right);
}

static void edits_to_different_members_are_both_kept(void **state)
{
    change(&left, MEMBER(2, full));
    change(&right, MEMBER(3, limited));
    merge_both_ways();
    assert_edits(left, BLUE ", ipoib : ;\n" MEMBER(1, full) MEMBER(2, full) MEMBER(3, limited));
}

static void a_removal_outranks_a_later_addition_that_did_not_know_of_it(void **state)
{
    change(&left, MEMBER(1, none));
    change(&right, MEMBER(1, limited));
    merge_both_ways();
    assert_edits(right, BLUE ", ipoib : ;\n" MEMBER(1, none));
    change(&right, MEMBER(1, full));
    merge_both_ways();
    assert_edits(left, BLUE ", ipoib : ;\n" MEMBER(1, full));
}

static void a_partition_that_is_made_anew_has_none_of_its_old_members(void **state)
{
    change(&left, EDITS_DROP BLUE "\n" BLUE " : ;\n" MEMBER(4, full));
    change(&right, MEMBER(2, full));
    merge_both_ways();
    assert_edits(left, BLUE " : ;\n" MEMBER(4, full));
}

static void a_reset_leaves_drains_alone(void **state)
{
    replace(&right, book_with_drain(right, (struct drain){0x20, 1, "leaf"}));
    replace(&right, book_with_drain(right, (struct drain){0x20, 12, "leaf"}));
    replace(&right, book_with_drain(right, (struct drain){0x20, 1, NULL}));
    change(&left, EDITS_DROP "\n");
    merge_both_ways();
    assert_edits(left, "");
    drain_list drains = book_drains(left);
    assert_true(drains.count == 1 && drains.items[0].guid == 0x20 && drains.items[0].port == 12);
    VECTOR_FREE(&drains);
}

static void books_agree_whatever_the_order_of_merging(void **state)
{
    static const char *const keys[] = {"", "a", "a:1", "a:2", "a1", "b", "b:1", "b:1:x", "%\t\n"};
    static const char *const values[] = {NULL, "", "x", "tab\tand\nline %41"};
    const struct order_book *books[3] = {book_new(), book_new(), book_new()};
    uint64_t random = 1;
    for (unsigned step = 0; step < 3000; step++) {
        const struct order_book **book = &books[random_below(&random, 3)];
        struct amendment amendment = {"future", keys[random_below(&random, ARRAY_SIZE(keys))],
                                      values[random_below(&random, ARRAY_SIZE(values))],
                                      random_below(&random, 8) == 0};
        replace(book, book_amend(*book, &amendment, 1));
        const char *found = book_find(*book, amendment.kind, amendment.key);
        assert_true(amendment.value ? found && strcmp(found, amendment.value) == 0 : !found);
        if (step % 4 == 0)
            replace(book, book_merge(*book, books[random_below(&random, 3)]));

        const struct order_book *one = book_merge(books[0], books[1]),
                                *other = book_merge(books[2], books[1]);
        replace(&one, book_merge(one, books[2]));
        replace(&other, book_merge(books[0], other));
        assert_same(one, other);
        char *text = text_of(one);
        shared_unref(other);
        assert_int_equal(book_parse(text, &other, NULL), 0);
        replace(&other, book_merge(one, other));
        assert_ptr_equal(other, one);
        shared_unref(one);
        shared_unref(other);
        free(text);
    }
    for (size_t i = 0; i < ARRAY_SIZE(books); i++)
        shared_unref(books[i]);
}

static void no_cut_and_no_changed_byte_passes(void **state)
{
    char *text = text_of(left);
    const struct order_book *book;
    for (size_t at = 0; at + 1 < strlen(text); at++) {
        char *cut = strndup(text, at), *changed = xstrdup(text);
        changed[at] ^= 4;
        assert_int_not_equal(book_parse(cut, &book, NULL), 0);
        assert_int_not_equal(book_parse(changed, &book, NULL), 0);
        free(cut);
        free(changed);
    }
    free(text);
}

static struct error error;

static struct store *open_store(const char *folder)
{
    const struct policy *policy =
        policy_from_flags((const char *[]){"--cache_dir", scratch_path(folder), NULL}, &error);
    assert_non_null(policy);
    struct store *store = store_open(policy, &error);
    shared_unref(policy);
    return store;
}

static void save_left(const char *folder)
{
    struct store *store = open_store(folder);
    replace(&left, book_with_drain(left, (struct drain){0x20, 0, "spine"}));
    assert_true(store_merge(store, left));
    assert_false(store_merge(store, left));
    assert_int_equal(store_await_disk(store, NEVER, &error), 0);
    store_close(store);
}

static void assert_holds_left(const char *folder)
{
    struct store *store = open_store(folder);
    assert_non_null(store);
    replace(&right, store_hold(store, NULL));
    assert_same(left, right);
    store_close(store);
}

static void the_loss_of_any_one_file_loses_nothing(void **state)
{
    static const char *const names[] = {"one/orders", "one/orders.spare", "one/partitions.edits"};
    save_left("one");
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        scratch_file(names[i], "%s", "");
        assert_holds_left("one");
        assert_int_equal(unlink(scratch_path(names[i])), 0);
        assert_holds_left("one");
    }
}

static void a_book_that_is_lost_or_newer_stops_the_start(void **state)
{
    save_left("two");
    scratch_file("two/orders", "weft-orders 2\n");
    assert_null(open_store("two"));
    assert_non_null(strstr(error.text, "a later Weft wrote it, in format 2"));
    scratch_file("two/orders", "weft-orders 1\n");
    scratch_file("two/orders.spare", "weft-orders 1\n");
    assert_null(open_store("two"));
    assert_non_null(strstr(error.text, "cut short"));
}

static void an_order_says_when_it_is_not_on_disk(void **state)
{
    struct store *store = open_store("three");
    scratch_file("three", "a file where the folder should be");
    store_merge(store, left);
    assert_int_equal(store_await_disk(store, NEVER, &error), ENOTDIR);
    store_close(store);
}

static void a_released_edits_file_is_taken_in_and_outranks_only_what_is_older(void **state)
{
    save_left("four");
    scratch_file("four/partitions.edits", EDITS_REVISION "5\n" MEMBER(5, full));
    assert_holds_left("four");
    scratch_file("four/partitions.edits", EDITS_REVISION "%llu\n" BLUE " : ;\n" MEMBER(5, full),
                 (unsigned long long)left->revision + 1);
    struct store *store = open_store("four");
    replace(&right, store_hold(store, NULL));
    store_close(store);
    merge_both_ways();
    assert_edits(left, BLUE " : ;\n" MEMBER(5, full));
    assert_true(book_has_drain(left, 0x20, 0));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, fork_books, free_books)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(edits_to_different_members_are_both_kept),
        TEST(a_removal_outranks_a_later_addition_that_did_not_know_of_it),
        TEST(a_partition_that_is_made_anew_has_none_of_its_old_members),
        TEST(a_reset_leaves_drains_alone),
        TEST(books_agree_whatever_the_order_of_merging),
        TEST(no_cut_and_no_changed_byte_passes),
        TEST(the_loss_of_any_one_file_loses_nothing),
        TEST(a_book_that_is_lost_or_newer_stops_the_start),
        TEST(an_order_says_when_it_is_not_on_disk),
        TEST(a_released_edits_file_is_taken_in_and_outranks_only_what_is_older),
    };
    log_open(&(struct log_settings){.path = "/dev/null"}, NULL);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    log_close();
    return failures;
}
