/* The parts of the history, without a daemon. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/control/capacity.h"
#include "core/control/health.h"
#include "core/control/history/writer.h"
#include "core/control/lookup.h"
#include "core/map/draft.h"
#include "core/map/from_fabric.h"
#include "core/sweep/places.h"
#include "test/support/scratch.h"
#include "test/support/unit.h"

#define NOW (INT64_C(1782900000) * WALL_SECOND) /* 2026-07-01 12:00 in the zone below */

static struct map *map_of(const char *shape)
{
    struct fabric *fabric = fabric_load(shape, NULL, NULL);
    struct map *map = map_from_fabric(fabric, 0);
    fabric_free(fabric);
    return map;
}

static struct port_ref find(const struct map *map, const char *name)
{
    struct port_ref ref;
    assert_int_equal(lookup_port(map, name, &ref, NULL), 0);
    return ref;
}

static void times_are_read_as_people_type_them(void **state)
{
    static const char *const cases[][2] = {
        {"now", "2026-07-01 12:00:00"},
        {"90s", "2026-07-01 11:58:30"},
        {" 1h30m ago ", "2026-07-01 10:30:00"},
        {"1.5 Hours", "2026-07-01 10:30:00"},
        {"-2d", "2026-06-29 12:00:00"},
        {"3:12", "2026-07-01 03:12:00"},
        {"23:12:40", "2026-06-30 23:12:40"},
        {"03:12Z", "2026-07-01 05:12:00"},
        {"today", "2026-07-01 00:00:00"},
        {"yesterday 03:12", "2026-06-30 03:12:00"},
        {"2026-01-04 03:12", "2026-01-04 03:12:00"},
        {"2026-01-04T03:12:05.250Z", "2026-01-04 04:12:05"},
        {"2026-01-04T03:12:05-05:00", "2026-01-04 09:12:05"},
    };
    static const char *const wrong[] = {"",      "5",          "1M",      "h",      "1e3s",
                                        "25:00", "2026-02-30", "999999w", "3:12pm", "04/01/2026"};
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    tzset();
    int64_t time;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_int_equal(parse_time(cases[i][0], "it", NOW, &time, NULL), 0);
        assert_string_equal(wall_text(time).text, cases[i][1]);
    }
    for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
        if (!parse_time(wrong[i], "it", NOW, &time, NULL))
            fail_msg("\"%s\" was taken for a time", wrong[i]);
}

struct story {
    struct map *map;
    timed_event_list events;
    entry_list entries;
    int64_t time;
};

static void happen(struct story *story, int64_t delay, const char *kind, struct port_ref at)
{
    struct queued_entry *item = NEW(struct queued_entry);
    item->entry = (struct journal_entry){.kind = kind, .at = place_of(story->map, at)};
    if (strcmp(kind, "node-gone") != 0)
        item->entry.peer = place_of(story->map, map_port(story->map, at)->peer);
    snprintf(item->entry.text, sizeof item->entry.text, "%s %zu", kind, story->events.count);
    VECTOR_PUSH(&story->events, (struct timed_event){story->time += delay, item});
}

/* Returns the number of new entries. */
static size_t conclude(struct story *story)
{
    struct guid_table *switches = NULL;
    size_t before = story->entries.count;
    FOR_EACH_SWITCH(node, story->map)
        guid_table_put(&switches, node->guid, 0);
    incidents_group(&story->events, switches, &story->entries);
    VECTOR_FOR_EACH(event, &story->events)
        free(event->item);
    VECTOR_FREE(&story->events);
    shared_unref(switches);
    return story->entries.count - before;
}

static void lose_power(struct story *story)
{
    FOR_EACH_NODE(node, story->map) {
        happen(story, 10, "node-gone", port_ref(node->id, node->type != NODE_SWITCH));
        FOR_EACH_PORT(number, node)
            if (link_starts_here(story->map, port_ref(node->id, number)))
                happen(story, 10, "link-cut-off", port_ref(node->id, number));
    }
}

static void story_end(struct story *story)
{
    entries_free(&story->entries);
    shared_unref(story->map);
}

static void one_cause_is_one_entry(void **state)
{
    struct story story = {map_of("fattree:8,3"), .time = NOW};
    happen(&story, 1, "link-down", find(story.map, "leaf001:5"));
    happen(&story, 1, "link-down", find(story.map, "leaf009:6"));
    happen(&story, 3 * WALL_SECOND, "link-down", find(story.map, "leaf001:6"));
    assert_int_equal(conclude(&story), 3);

    for (unsigned i = 0; i < 40; i++)
        happen(&story, WALL_SECOND, i % 2 ? "link-up" : "link-down", find(story.map, "leaf001:5"));
    assert_int_equal(conclude(&story), 2);
    assert_int_equal(story.entries.items[3]->details.items->count, 20);

    for (unsigned i = 0; i < 6; i++)
        happen(&story, 2 * WALL_SECOND, i % 2 ? "link-up" : "link-down",
               find(story.map, "leaf001:1"));
    int64_t failed_at = story.time += 2 * WALL_SECOND;
    lose_power(&story);
    for (unsigned i = 0; i < 30; i++)
        happen(&story, 1, i % 2 ? "order" : "trap", find(story.map, "leaf001:5"));
    assert_int_equal(conclude(&story), 2 + 1 + 15 + 1);
    const struct entry *outage = story.entries.items[7];
    assert_int_equal(outage->time, failed_at + 10);
    assert_int_equal(outage->counts[DETAIL_LINK], 384);
    assert_non_null(strstr(outage->text, "80 switches"));
    assert_non_null(strstr(outage->text, "128 hosts (node[00001-00128])"));
    story_end(&story);
}

static struct port_ref random_port(const struct map *map, uint64_t *seed)
{
    const struct node *node = map_node(map, 1 + random_below(seed, map_count(map).switches));
    return port_ref(node->id, 1 + random_below(seed, node->port_count));
}

static void tell_random_story(struct story *story, uint64_t *seed, unsigned bursts)
{
    static const char *const kinds[] = {"link-down", "link-up", "trap", "order"};
    while (bursts--) {
        for (unsigned count = 1 + random_below(seed, 30); count--;)
            happen(story, 1 + random_below(seed, WALL_SECOND), kinds[random_below(seed, 4)],
                   random_port(story->map, seed));
        conclude(story);
    }
}

static void store_story(struct transaction *transaction, void *story)
{
    events_store(transaction, &((struct story *)story)->entries);
}

static void compare_with_memory(struct transaction *transaction, void *context)
{
    struct story *story = context;
    uint64_t seed = 2;
    for (unsigned round = 0; round < 200; round++) {
        int64_t since = NOW + random_below(&seed, story->time - NOW);
        struct entry_filter filter = {since, since + random_below(&seed, story->time - NOW),
                                      1 + random_below(&seed, 40), .most_details = round % 5};
        for (unsigned count = random_below(&seed, 3); count--;)
            VECTOR_PUSH(&filter.kinds, count ? "trap" : "link-up");
        for (unsigned count = random_below(&seed, 4) * (1 + round % 4); count--;) {
            struct port_ref ref = random_port(story->map, &seed);
            struct place far = place_of(story->map, map_port(story->map, ref)->peer);
            bool is_host = count % 3 == 0 && far.type == PLACE_HOST;
            filter_add_subject(&filter, (struct subject){is_host ? host_key(far.name) : far.guid,
                                                         count % 3 == 1 ? far.port : 0, is_host});
        }
        entry_list stored = {0}, kept = {0};
        events_find(transaction, &filter, (struct time_range){1, 0}, &stored);
        VECTOR_FOR_EACH(entry, &story->entries) {
            const struct entry *part = filter_apply(&filter, *entry);
            if (part)
                VECTOR_PUSH(&kept, part);
        }
        entries_keep_last(&kept, filter.last);
        entries_keep_last(&stored, SIZE_MAX);
        assert_int_equal(stored.count, kept.count);
        for (size_t i = 0; i < kept.count; i++) {
            const struct entry *a = stored.items[i], *b = kept.items[i];
            assert_int_equal(a->time, b->time);
            assert_string_equal(a->text, b->text);
            assert_int_equal(a->details.count, b->details.count);
            for (size_t j = 0; j < a->details.count; j++)
                assert_string_equal(a->details.items[j].peer.name, b->details.items[j].peer.name);
        }
        entries_free(&stored);
        entries_free(&kept);
        filter_destroy(&filter);
    }
}

static void open_file(struct database *file, const char *name, const char *schema)
{
    database_init(file, scratch_path("."), name, schema);
}

static void the_disk_answers_as_memory_does(void **state)
{
    struct story story = {map_of("fattree:4,3"), .time = NOW};
    struct database file;
    tell_random_story(&story, &(uint64_t){1}, 40);
    open_file(&file, "same.db", event_schema);
    for (unsigned again = 0; again < 2; again++)
        assert_int_equal(database_update(&file, store_story, &story, NULL), 0);
    assert_int_equal(database_query(&file, compare_with_memory, &story, NULL), 0);
    database_destroy(&file);
    story_end(&story);
}

static size_t count_entries(struct transaction *transaction)
{
    entry_list found = {0};
    events_find(transaction, &(struct entry_filter){0, INT64_MAX, SIZE_MAX, .most_details = 200},
                (struct time_range){1, 0}, &found);
    size_t count = found.count;
    entries_free(&found);
    return count;
}

static void trim_in_steps(struct transaction *transaction, void *context)
{
    struct story *story = context;
    events_store(transaction, &story->entries);
    int64_t size = sql_size(transaction);
    events_trim(transaction, 0, size / 2);
    assert_in_range(sql_size(transaction), 1, size / 2);
    assert_int_equal(count_entries(transaction), story->entries.count);

    events_trim(transaction, story->entries.items[9]->time, size);
    assert_int_equal(count_entries(transaction), story->entries.count - 10);
    size = sql_size(transaction);
    events_trim(transaction, 0, size - 10000);
    assert_in_range(count_entries(transaction), 1, story->entries.count - 11);
    assert_int_equal(SQL_RUN(transaction, "SELECT max(time) FROM entries", 0),
                     story->entries.items[story->entries.count - 1]->time);
}

static void a_power_cycle_does_not_push_out_the_week(void **state)
{
    struct story story = {map_of("fattree:16,3"), .time = NOW};
    struct database file;
    tell_random_story(&story, &(uint64_t){1}, 20);
    lose_power(&story);
    conclude(&story);
    open_file(&file, "trim.db", event_schema);
    assert_int_equal(database_update(&file, trim_in_steps, &story, NULL), 0);
    database_destroy(&file);
    story_end(&story);
}

static void store_across_a_step_back(struct transaction *transaction, void *context)
{
    struct story *story = context;
    size_t earlier = story->entries.count;
    events_store(transaction, &story->entries);
    entries_drop_first(&story->entries, earlier);
    happen(story, WALL_SECOND, "order", port_ref(1, 1));
    conclude(story);
    happen(story, -WALL_HOUR, "order", port_ref(1, 1));
    conclude(story);
    events_store(transaction, &story->entries);
    assert_int_equal(count_entries(transaction), earlier + 2);
}

static void a_clock_that_is_set_back_costs_no_entries(void **state)
{
    struct story story = {map_of("fattree:4,3"), .time = NOW};
    struct database file;
    tell_random_story(&story, &(uint64_t){1}, 6);
    open_file(&file, "clock.db", event_schema);
    assert_int_equal(database_update(&file, store_across_a_step_back, &story, NULL), 0);
    database_destroy(&file);
    story_end(&story);
}

static void read_all(struct transaction *transaction, void *unused)
{
    count_entries(transaction);
}

static void any_damage_costs_only_the_history(void **state)
{
    struct story story = {map_of("fattree:4,3"), .time = NOW};
    uint64_t seed = 3, replacements = 0;
    tell_random_story(&story, &seed, 6);
    for (unsigned round = 0; round < 25; round++) {
        struct database file;
        open_file(&file, "damaged.db", event_schema);
        unlink(file.path);
        assert_int_equal(database_update(&file, store_story, &story, NULL), 0);
        database_destroy(&file);

        open_file(&file, "damaged.db", event_schema);
        struct stat status;
        FILE *bytes = fopen(file.path, "r+");
        fstat(fileno(bytes), &status);
        for (unsigned count = 1 + round * round; count--;) {
            fseek(bytes, random_below(&seed, status.st_size), SEEK_SET);
            putc((int)random_below(&seed, 256), bytes);
        }
        fclose(bytes);
        if (database_update(&file, read_all, NULL, NULL) ||
            database_update(&file, store_story, &story, NULL))
            assert_int_equal(database_update(&file, store_story, &story, NULL), 0);
        replacements += file.replacements;
        database_destroy(&file);
    }
    assert_true(replacements > 0);
    story_end(&story);
}

enum { READINGS = 300 };
#define SPAN (10 * WALL_MINUTE)

static void check_counters(struct transaction *transaction, void *context)
{
    const struct map *map = context;
    struct port_ref port = find(map, "leaf001:1"), host = map_port(map, port)->peer;
    uint64_t seed = 4, added[READINGS];
    struct loads loads = loads_new(map);
    for (unsigned i = 0; i < READINGS; i++) {
        struct reading *reading = reading_new(NOW + i * SPAN, SPAN);
        added[i] = random_below(&seed, 3) ? 0 : 1 + random_below(&seed, 1000);
        if (added[i])
            VECTOR_PUSH(&reading->rises, (struct error_rise){map_node(map, port.node)->guid, 1,
                                                             COUNTER_RECEIVE_ERRORS, added[i]});
        *loads_edit(&loads, host) = (struct load){i % 2 ? 1e9F : 3e9F, UNKNOWN_LOAD};
        reading_add_traffic(reading, map, &loads);
        counters_store(transaction, reading);
        shared_unref(reading);
    }
    counters_condense(transaction, NOW + READINGS * SPAN);
    assert_in_range(SQL_RUN(transaction, "SELECT count(*) FROM readings", 0), 100, 120);
    counters_trim(transaction, NOW + 12 * SPAN, INT64_MAX);

    for (unsigned round = 0; round < 100; round++) {
        unsigned first = 12 + random_below(&seed, READINGS - 12),
                 last = first + random_below(&seed, 30);
        uint64_t sum = 0;
        for (unsigned i = first; i <= last && i < READINGS; i++)
            sum += added[i];
        port_errors_list ports = {0};
        counters_sum_errors(transaction, NULL, 0, NOW + first * SPAN, NOW + last * SPAN, &ports);
        assert_int_equal(ports.count, sum > 0);
        assert_int_equal(sum ? ports.items->counts[COUNTER_RECEIVE_ERRORS] : 0, sum);
        VECTOR_FREE(&ports);
    }

    struct period period = {0};
    counters_trace(transaction, map, host,
                   &(struct timeline){NOW, NOW + WALL_DAY, NOW, 2 * WALL_DAY, &period});
    assert_in_range(period.load.words, 1.998e9, 2.002e9);
    assert_true(period.wait_span == 0);
    int64_t time = NOW + 5 * WALL_HOUR + WALL_MINUTE, span;
    assert_true(counters_find_loads(transaction, map, &time, &span, &loads));
    assert_int_equal(span, WALL_HOUR);
    assert_in_range(loads_at(&loads, host).words, 1.998e9, 2.002e9);

    int64_t size = sql_size(transaction);
    counters_trim(transaction, 0, size * 3 / 4);
    assert_in_range(sql_size(transaction), size / 2, size * 3 / 4);
    loads_destroy(&loads);
}

static void counters_add_up_over_any_time(void **state)
{
    struct map *map = map_of("fattree:8,2");
    struct database file;
    open_file(&file, "counters.db", counter_schema);
    assert_int_equal(database_update(&file, check_counters, map, NULL), 0);
    database_destroy(&file);
    shared_unref(map);
}

static unsigned percent_without(const struct map *map, const char *name)
{
    return (unsigned)(100 * capacity_without(map, find(map, name)).share + 0.5);
}

static void capacity_is_that_of_the_part_that_suffers_most(void **state)
{
    struct map *tree = map_of("fattree:8,3"), *torus = map_of("torus:4,4,4,1");
    assert_int_equal(percent_without(tree, "leaf001:5"), 75);
    assert_int_equal(percent_without(tree, "spine1-001"), 75);
    assert_int_equal(percent_without(tree, "core001"), 94);
    assert_int_equal(percent_without(tree, "spine1-001:5"), 94);
    draft_edit_port(tree, find(tree, "spine1-002"))->exclusion = EXCLUDED_DRAINED;
    assert_int_equal(percent_without(tree, "core001"), 69);
    assert_int_equal(percent_without(tree, "leaf009:5"), 75);
    assert_false(capacity_without(tree, find(tree, "spine1-002")).is_reduced);
    assert_int_equal((unsigned)(100 * capacity_without(torus, port_ref(1, 0)).share), 83);
    shared_unref(tree);
    shared_unref(torus);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_read_as_people_type_them),
        cmocka_unit_test(one_cause_is_one_entry),
        cmocka_unit_test(the_disk_answers_as_memory_does),
        cmocka_unit_test(a_power_cycle_does_not_push_out_the_week),
        cmocka_unit_test(a_clock_that_is_set_back_costs_no_entries),
        cmocka_unit_test(any_damage_costs_only_the_history),
        cmocka_unit_test(counters_add_up_over_any_time),
        cmocka_unit_test(capacity_is_that_of_the_part_that_suffers_most),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
