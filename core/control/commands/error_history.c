#include "core/control/commands/error_history.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "core/control/output.h"
#include "core/control/state.h"
#include "core/control/watch/watch.h"

/* Both ends of each adapter of a large host. */
enum { MOST_TIMELINES = 32, MOST_PERIODS = 48 };

struct question {
    const struct map *map;
    struct window window;
    port_list ends; /* empty for all */
    struct timeline shape;
    size_t period_count;

    int64_t oldest;
    port_errors_list sums;
    struct period *periods; /* for each end in turn, or NULL */
};

const struct heading error_columns[] = {
    {"port", "COUNTED AT"}, {"peer", "FAR END"},      {"errors_per_minute", "PER MINUTE"},
    {"errors", "ERRORS"},   {"counters", "COUNTERS"}, {0},
};

json_t *describe_counts(const struct request *request, const uint64_t *counts, unsigned count)
{
    json_t *answer = request->json ? json_object() : json_array();
    for (unsigned counter = 0; counter < count; counter++)
        if (request->json)
            json_object_set_new(answer, counter_name(counter),
                                json_integer(counts[counter] & INT64_MAX));
        else if (counts[counter])
            json_array_append_new(answer,
                                  json_text("%s %" PRIu64, counter_name(counter), counts[counter]));
    return answer;
}

/* Periods begin on round local times. */
static void shape_timeline(struct question *question)
{
    static const int64_t steps[] = {WALL_MINUTE, 5 * WALL_MINUTE, 15 * WALL_MINUTE,
                                    WALL_HOUR,   6 * WALL_HOUR,   WALL_DAY};
    int64_t since = question->window.since, until = question->window.until, step = steps[0];
    for (size_t i = 1; (until - since) / step > MOST_PERIODS; i++)
        step = i < ARRAY_SIZE(steps) ? steps[i] : 2 * step;
    struct tm local = {0};
    localtime_r(&(time_t){since / WALL_SECOND}, &local);
    int64_t origin = since - ((since + local.tm_gmtoff * WALL_SECOND) % step + step) % step;
    question->shape = (struct timeline){since, until, origin, step, NULL};
    question->period_count = (until - origin) / step + 1;
}

static void sum_ends(struct transaction *transaction, struct question *question)
{
    VECTOR(uint64_t) guids = {0};
    struct guid_table *positions = NULL, *nodes = NULL;
    VECTOR_FOR_EACH(end, &question->ends) {
        uint64_t guid = map_node(question->map, end->node)->guid;
        guid_table_put(&positions, place_key(guid, end->port), question->sums.count);
        VECTOR_PUSH(&question->sums, (struct port_errors){guid, .port = end->port});
        if (!guid_table_find(nodes, guid, NULL))
            VECTOR_PUSH(&guids, guid);
        guid_table_put(&nodes, guid, 0);
    }
    port_errors_list found = {0};
    counters_sum_errors(transaction, guids.items, guids.count, question->window.since,
                        question->window.until, &found);
    uint64_t position;
    VECTOR_FOR_EACH(port, &found)
        if (guid_table_find(positions, place_key(port->guid, port->port), &position))
            question->sums.items[position] = *port;
    VECTOR_FREE(&found);
    VECTOR_FREE(&guids);
    shared_unref(positions);
    shared_unref(nodes);
}

static void ask(struct transaction *transaction, void *context)
{
    struct question *question = context;
    question->oldest = counters_oldest(transaction);
    question->window.since =
        MIN(MAX(question->window.since, question->oldest), question->window.until);
    if (!question->ends.count) {
        counters_sum_errors(transaction, NULL, 0, question->window.since, question->window.until,
                            &question->sums);
        return;
    }
    sum_ends(transaction, question);
    if (question->ends.count > MOST_TIMELINES)
        return;
    shape_timeline(question);
    question->periods = NEW_ARRAY(struct period, question->ends.count * question->period_count);
    for (size_t i = 0; i < question->ends.count; i++) {
        struct timeline timeline = question->shape;
        timeline.periods = question->periods + i * question->period_count;
        counters_trace(transaction, question->map, question->ends.items[i], &timeline);
    }
}

static uint64_t sum_all(const uint64_t *counts)
{
    uint64_t sum = 0;
    for (unsigned counter = 0; counter < ERROR_COUNTER_COUNT; counter++)
        sum += counts[counter];
    return sum;
}

static json_t *describe_periods(const struct request *request, const struct question *question,
                                size_t index)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < question->period_count; i++) {
        const struct period *period = &question->periods[index * question->period_count + i];
        int64_t time = question->shape.origin + (int64_t)i * question->shape.step;
        if (!sum_all(period->errors) && period->words_span <= 0 && period->wait_span <= 0)
            continue;
        json_array_append_new(
            rows,
            json_pack("{so sI sI so so so}", "time",
                      request->json ? json_wall_time(time) : json_string(wall_text(time).text),
                      "length_s", (json_int_t)(question->shape.step / WALL_SECOND), "errors",
                      (json_int_t)errors_faults(period->errors), "transmit_gbps",
                      json_figure(period->words_span > 0 ? load_gbps(period->load) : UNKNOWN_LOAD),
                      "wait_per_s",
                      json_whole_figure(period->wait_span > 0 ? period->load.wait : UNKNOWN_LOAD),
                      "counters", describe_counts(request, period->errors, ERROR_COUNTER_COUNT)));
    }
    return rows;
}

static json_t *describe(const struct request *request, const struct question *question,
                        size_t index)
{
    const struct port_errors *sum = &question->sums.items[index];
    const struct map *map = question->map;
    struct port_ref ref = find_node_port(map, sum->guid, sum->port);
    uint64_t faults = errors_faults(sum->counts);
    double minutes =
        (double)MAX(question->window.until - question->window.since, WALL_MINUTE) / WALL_MINUTE;
    return json_pack("{so so sf sI so so*}", "port",
                     ref.node ? json_port(map, ref) : json_place("", sum->guid, sum->port), "peer",
                     ref.node ? json_port(map, map_port(map, ref)->peer) : json_null(),
                     "errors_per_minute", (double)faults / minutes, "errors", (json_int_t)faults,
                     "counters", describe_counts(request, sum->counts, ERROR_COUNTER_COUNT),
                     "periods",
                     question->periods ? describe_periods(request, question, index) : NULL);
}

struct rank {
    uint64_t faults, all;
    size_t index;
};

static int compare_worst_first(const void *left, const void *right)
{
    const struct rank *a = left, *b = right;
    int order = COMPARE(b->faults, a->faults);
    order = order ? order : COMPARE(b->all, a->all);
    return order ? order : COMPARE(a->index, b->index);
}

/* People get the course of one link whatever it counted, and of more links only where it is bad. */
static void print_periods(struct request *request, const struct question *question,
                          const json_t *rows)
{
    static const struct heading columns[] = {
        {"time", "FROM"},         {"errors", "ERRORS"},     {"transmit_gbps", "SENT Gb/s"},
        {"wait_per_s", "WAIT/s"}, {"counters", "COUNTERS"}, {0}};
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i), *periods = json_object_get(row, "periods");
        if (!json_array_size(periods) ||
            (question->ends.count > 2 && !json_array_size(json_object_get(row, "counters"))))
            continue;
        putc('\n', request->out);
        print_value(request, request->out, json_object_get(row, "port"));
        fprintf(request->out, ", in periods of %s:\n",
                duration_text(question->shape.step * MICROSECOND).text);
        print_table(request, columns, periods);
    }
}

static void print_answer(struct request *request, const struct question *question, uint64_t top)
{
    size_t count = question->sums.count;
    struct rank *ranks = NEW_ARRAY(struct rank, count + 1);
    for (size_t i = 0; i < count; i++)
        ranks[i] = (struct rank){errors_faults(question->sums.items[i].counts),
                                 sum_all(question->sums.items[i].counts), i};
    qsort(ranks, count, sizeof *ranks, compare_worst_first);
    json_t *rows = json_array();
    struct listing *listing = listing_open(request, error_columns);
    for (size_t i = 0; i < count && i < top; i++) {
        json_t *row = describe(request, question, ranks[i].index);
        if (question->periods)
            json_array_append(rows, row);
        listing_add(listing, row);
    }
    listing_close(listing, "No port counted an error in that time.");
    if (!request->json && count > top)
        fprintf(request->out, "These are the worst of %zu ports; --top shows more.\n", count);
    if (!request->json)
        print_periods(request, question, rows);
    json_decref(rows);
    free(ranks);
}

int list_past_errors(struct request *request, const struct selection *selection,
                     struct window window, uint64_t top, struct error *error)
{
    struct history *history = watch_history(request->control->watch);
    struct question question = {selection->map, window, .ends = selection_list_ends(selection)};
    int code = selection->ports.count && !question.ends.count
                   ? error_set(error, ENOENT, "it has no cable")
                   : history_read_counters(history, ask, &question, error);
    if (!code && !question.oldest)
        code = error_set(error, ENODATA,
                         "the history has no counters; weftsm --perfmgr records them at intervals");
    if (!code)
        print_answer(request, &question, top);
    struct error fault;
    if (!code && !request->json && history_is_failing(history, &fault))
        fprintf(request->out, "Warning: readings may be missing: %s.\n", fault.text);
    VECTOR_FREE(&question.ends);
    VECTOR_FREE(&question.sums);
    free(question.periods);
    return code;
}
