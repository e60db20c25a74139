/* The base layer and the map's sharing. */
#include <errno.h>
#include <string.h>

#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/random.h"
#include "core/base/text.h"
#include "core/map/draft.h"
#include "core/map/from_fabric.h"
#include "test/support/scratch.h"
#include "test/support/unit.h"

static void test_guid_table_agrees_with_an_array(void **state)
{
    uint64_t random = 1, model[200] = {0}, model_then[200];
    struct guid_table *table = NULL, *then = NULL;
    for (unsigned step = 1; step <= 20000; step++) {
        unsigned guid = 1 + random_below(&random, 199);
        model[guid] = random_below(&random, 2) ? step : 0;
        if (model[guid])
            guid_table_put(&table, guid, step);
        else
            guid_table_remove(&table, guid);
        if (step == 10000) {
            then = shared_ref(table);
            memcpy(model_then, model, sizeof model);
        }
    }
    for (unsigned guid = 0; guid < 200; guid++) {
        uint64_t now = 0, earlier = 0;
        guid_table_find(table, guid, &now);
        guid_table_find(then, guid, &earlier);
        assert_int_equal(now, model[guid]);
        assert_int_equal(earlier, model_then[guid]);
    }
    shared_unref(table);
    shared_unref(then);
}

static void test_text_from_the_fabric_is_made_safe(void **state)
{
    static const char *const cases[][2] = {
        {"nœud-01 ✓", "nœud-01 ✓"},
        {"a\033[2J\nb\177", "a?[2J?b?"},
        {"\xc2\x9b"
         "0m",
         "??0m"},
        {"\xff\xc0\xaf", "???"},
        {"cut \xe2\x9c", "cut ??"},
        {"\xed\xa0\x80", "???"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char out[32];
        text_sanitize(out, cases[i][0], sizeof out - 1);
        assert_string_equal(out, cases[i][1]);
    }
}

static void test_guids_and_percentages_as_people_type_them(void **state)
{
    uint64_t guid;
    assert_true(text_guid("0002c90300000100", &guid) && guid == 0x0002c90300000100);
    assert_true(text_guid("0002090300000100", &guid) && guid == 0x0002090300000100);
    assert_true(text_guid("0x2c9", &guid) && guid == 0x2c9);
    assert_true(text_guid("713", &guid) && guid == 713);
    assert_false(text_guid("0002c90300000100x", &guid) || text_guid("2c9", &guid));
    double percent;
    assert_true(text_percent("2.5%", &percent) && percent == 2.5);
    assert_false(text_percent("101", &percent) || text_percent("nan", &percent) ||
                 text_percent("%", &percent) || text_percent("5%%", &percent));
}

static void test_files_read_as_people_save_them(void **state)
{
    char *text;
    struct error error;
    assert_int_equal(
        file_read_text(scratch_file("saved", "\xef\xbb\xbfone\r\n\ttwo\xc2\xa0\rthree"), &text,
                       NULL),
        0);
    struct lines lines = {.rest = text};
    assert_string_equal(lines_next(&lines), "one");
    assert_string_equal(lines_next(&lines), "two");
    assert_string_equal(lines_next(&lines), "three");
    assert_null(lines_next(&lines));
    free(text);
    assert_int_equal(file_read_text(scratch_file("wide", "o%cn%c", 0, 0), &text, &error), EILSEQ);
    assert_non_null(strstr(error.text, "UTF-16"));
}

static void test_a_draft_copies_only_what_it_changes(void **state)
{
    struct fabric *fabric = fabric_load("fattree:4,2", NULL, NULL);
    struct map *map = map_from_fabric(fabric, 0), *draft = draft_from(map);
    const struct node *host = map_node(map, map->local.node);
    struct port_ref leaf = host->ports[1].peer;
    unsigned lid = host->ports[1].lid;

    draft_edit_node(draft, leaf.node);
    assert_false(draft_share_unchanged(draft, map));
    draft_remove_node(draft, host->id);
    assert_true(draft_share_unchanged(draft, map));
    FOR_EACH_NODE(node, draft)
        assert_int_equal(node != map_node(map, node->id), node->id == leaf.node);
    assert_int_equal(map_find_lid(draft, lid).node, NO_NODE);
    assert_int_equal(map_port(draft, leaf)->peer.node, NO_NODE);
    assert_int_equal(map_find_lid(map, lid).node, host->id);
    assert_int_equal(map_port(map, leaf)->peer.node, host->id);
    shared_unref(map);
    shared_unref(draft);
    fabric_free(fabric);
}

static void test_the_log_starts_again_at_its_size_limit(void **state)
{
    struct log_settings settings = {.path = scratch_file("limited.log", "%2000s", "old"),
                                    .size_limit = 1000};
    assert_int_equal(log_open(&settings, NULL), 0);
    log_info("a\nforged line");
    log_close();
    char *text;
    assert_int_equal(file_read_text(settings.path, &text, NULL), 0);
    assert_null(strstr(text, "old"));
    assert_non_null(strstr(text, " a?forged line\n"));
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_guid_table_agrees_with_an_array),
        cmocka_unit_test(test_text_from_the_fabric_is_made_safe),
        cmocka_unit_test(test_guids_and_percentages_as_people_type_them),
        cmocka_unit_test(test_files_read_as_people_save_them),
        cmocka_unit_test(test_the_log_starts_again_at_its_size_limit),
        cmocka_unit_test(test_a_draft_copies_only_what_it_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
