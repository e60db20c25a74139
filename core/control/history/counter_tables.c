#include "core/control/history/counter_tables.h"

#include <endian.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "core/control/times.h"

enum { CODES_PER_DOUBLING = 1024, FIGURES = 4, TRIMMING_STEPS = 16 };

#define AGE_TO_CONDENSE (12 * WALL_HOUR)

/* Each error row has the running total, so the sum over any time takes two rows at most. */
const char counter_schema[] =
    "CREATE TABLE series(guid, port, counter, total, first, last,"
    "  PRIMARY KEY(guid, port, counter)) WITHOUT ROWID;"
    "CREATE TABLE errors(guid, port, counter, time, added, total,"
    "  PRIMARY KEY(guid, port, counter, time)) WITHOUT ROWID;"
    "CREATE TABLE readings(time INTEGER PRIMARY KEY, span, is_hour);"
    "CREATE TABLE traffic(time, guid, links, PRIMARY KEY(time, guid)) WITHOUT ROWID;";

/* Without the plus, SQLite would convert each time in traffic, and could not use its key. */
#define READINGS_WITH_TRAFFIC "readings CROSS JOIN traffic ON traffic.time = +readings.time "

/* A logarithm in two bytes, which is right to 0.04%. 0 stands for unknown. */
static uint16_t encode(double figure)
{
    return figure < 0 ? 0 : htole16(1 + MIN(lround(log2(1 + figure) * CODES_PER_DOUBLING), 65534));
}

static float decode(uint16_t code)
{
    return code ? exp2f((float)(le16toh(code) - 1) / CODES_PER_DOUBLING) - 1 : UNKNOWN_LOAD;
}

static void release(void *block)
{
    struct reading *reading = block;
    VECTOR_FREE(&reading->rises);
    VECTOR_FREE(&reading->switches);
    VECTOR_FREE(&reading->links);
}

struct reading *reading_new(int64_t time, int64_t span)
{
    struct reading *reading = shared_new(sizeof *reading, release);
    *reading = (struct reading){.time = time, .span = span};
    return reading;
}

void reading_add_traffic(struct reading *reading, const struct map *map, const struct loads *loads)
{
    FOR_EACH_SWITCH(node, map) {
        VECTOR_PUSH(&reading->switches,
                    (struct switch_traffic){node->guid, reading->links.count, node->port_count});
        FOR_EACH_PORT(number, node) {
            struct load own = loads_at(loads, port_ref(node->id, number));
            struct load far = loads_at(loads, node->ports[number].peer);
            VECTOR_PUSH(&reading->links, (struct stored_link){encode(own.words), encode(own.wait),
                                                              encode(far.words), encode(far.wait)});
        }
    }
}

static void store_traffic(struct transaction *transaction, const struct reading *reading,
                          bool is_hour)
{
    SQL_RUN(transaction, "REPLACE INTO readings VALUES(?,?,?)", reading->time, reading->span,
            is_hour);
    sqlite3_stmt *insert = sql_prepare(transaction, "REPLACE INTO traffic VALUES(?,?,?)");
    VECTOR_FOR_EACH(at, &reading->switches) {
        SQL_BIND(insert, reading->time, at->guid);
        sqlite3_bind_blob(insert, 3, reading->links.items + at->first_link,
                          (int)(at->port_count * sizeof(struct stored_link)), SQLITE_STATIC);
        sql_step(transaction, insert);
    }
}

void counters_store(struct transaction *transaction, const struct reading *reading)
{
    sqlite3_stmt *raise =
        sql_prepare(transaction,
                    "INSERT INTO series VALUES(?1,?2,?3,?5,?4,?4) ON CONFLICT(guid, port, counter) "
                    "DO UPDATE SET total = total + ?5, last = max(last + 1, ?4)");
    sqlite3_stmt *insert =
        sql_prepare(transaction, "REPLACE INTO errors SELECT ?1, ?2, ?3, last, ?5, total FROM "
                                 "series WHERE guid = ?1 AND port = ?2 AND counter = ?3");
    VECTOR_FOR_EACH(rise, &reading->rises) {
        const int64_t values[] = {(int64_t)rise->guid, rise->port, rise->counter, reading->time,
                                  rise->added};
        sql_step(transaction, sql_bind(raise, values, ARRAY_SIZE(values)));
        sql_step(transaction, sql_bind(insert, values, ARRAY_SIZE(values)));
    }
    if (reading->span)
        store_traffic(transaction, reading, false);
}

/* Copies the links of a row, which may be misaligned, and returns how many. */
static size_t read_links(sqlite3_stmt *row, int column, struct stored_link *links)
{
    const void *blob = sqlite3_column_blob(row, column);
    size_t count = MIN(sqlite3_column_bytes(row, column) / sizeof *links, MAX_PORTS);
    if (count)
        memcpy(links, blob, count * sizeof *links);
    return count;
}

struct mean {
    double sum, span;
};

static void condense_hour(struct transaction *transaction, int64_t first, int64_t last)
{
    struct reading *hour = reading_new(
        SQL_RUN(transaction, "SELECT max(time) FROM readings WHERE time <= ?", last),
        SQL_RUN(transaction, "SELECT sum(span) FROM readings WHERE time BETWEEN ? AND ?", first,
                last));
    sqlite3_stmt *select =
        sql_prepare(transaction, "SELECT guid, span, links FROM " READINGS_WITH_TRAFFIC
                                 "WHERE readings.time BETWEEN ? AND ? ORDER BY guid");
    bool has_row = sql_step(transaction, SQL_BIND(select, first, last));
    while (has_row) {
        struct switch_traffic at = {sqlite3_column_int64(select, 0), hour->links.count, 0};
        struct mean means[MAX_PORTS][FIGURES] = {0};
        do {
            uint16_t codes[MAX_PORTS][FIGURES];
            size_t count = read_links(select, 2, (struct stored_link *)codes);
            double span = sqlite3_column_double(select, 1);
            at.port_count = MAX(at.port_count, count);
            for (size_t port = 0; port < count; port++)
                for (size_t i = 0; i < FIGURES; i++) {
                    means[port][i].sum += codes[port][i] ? decode(codes[port][i]) * span : 0;
                    means[port][i].span += codes[port][i] ? span : 0;
                }
            has_row = sql_step(transaction, select);
        } while (has_row && (uint64_t)sqlite3_column_int64(select, 0) == at.guid);
        for (size_t port = 0; port < at.port_count; port++) {
            uint16_t codes[FIGURES];
            for (size_t i = 0; i < FIGURES; i++)
                codes[i] =
                    means[port][i].span > 0 ? encode(means[port][i].sum / means[port][i].span) : 0;
            VECTOR_PUSH(&hour->links, (struct stored_link){codes[0], codes[1], codes[2], codes[3]});
        }
        VECTOR_PUSH(&hour->switches, at);
    }
    SQL_RUN(transaction, "DELETE FROM readings WHERE time BETWEEN ? AND ?", first, last);
    SQL_RUN(transaction, "DELETE FROM traffic WHERE time BETWEEN ? AND ?", first, last);
    store_traffic(transaction, hour, true);
    shared_unref(hour);
}

void counters_condense(struct transaction *transaction, int64_t now)
{
    int64_t oldest;
    while ((oldest = SQL_RUN(transaction, "SELECT min(time) FROM readings WHERE NOT is_hour", 0)) >
               0 &&
           oldest < now - AGE_TO_CONDENSE - WALL_HOUR)
        condense_hour(transaction, oldest, oldest - oldest % WALL_HOUR + WALL_HOUR - 1);
}

static void delete_before(struct transaction *transaction, int64_t time)
{
    SQL_RUN(transaction, "DELETE FROM readings WHERE time < ?", time);
    SQL_RUN(transaction, "DELETE FROM traffic WHERE time < ?", time);
    SQL_RUN(transaction,
            "DELETE FROM errors WHERE (guid, port, counter) IN "
            "(SELECT guid, port, counter FROM series WHERE first < ?1) AND time < ?1",
            time);
    SQL_RUN(transaction, "DELETE FROM series WHERE last < ?", time);
}

void counters_trim(struct transaction *transaction, int64_t before, int64_t size_limit)
{
    delete_before(transaction, before);
    int64_t oldest = MAX(before, SQL_RUN(transaction, "SELECT min(time) FROM readings", 0));
    int64_t newest = SQL_RUN(transaction, "SELECT max(time) FROM readings", 0);
    while (oldest < newest && sql_size(transaction) > size_limit) {
        oldest += (newest - oldest) / TRIMMING_STEPS + 1;
        delete_before(transaction, oldest);
    }
    sql_shrink(transaction);
}

int64_t counters_oldest(struct transaction *transaction)
{
    return SQL_RUN(transaction, "SELECT time - span FROM readings ORDER BY time LIMIT 1", 0);
}

#define ROW_OF_THE_SERIES                                                                          \
    "FROM errors AS e WHERE e.guid = s.guid AND e.port = s.port AND e.counter = s.counter AND "
#define SUM_ERRORS                                                                                 \
    "SELECT guid, port, counter, CASE WHEN last <= ?2 THEN total ELSE (SELECT "                    \
    "total " ROW_OF_THE_SERIES "time <= ?2 ORDER BY time DESC) END - CASE WHEN first >= ?1 THEN "  \
    "0 ELSE (SELECT total - added " ROW_OF_THE_SERIES "time >= ?1 ORDER BY time) END "             \
    "FROM series AS s WHERE last >= ?1 AND first <= ?2"

void counters_sum_errors(struct transaction *transaction, const uint64_t *guids, size_t count,
                         int64_t since, int64_t until, port_errors_list *ports)
{
    sqlite3_stmt *select =
        sql_prepare(transaction, guids ? SUM_ERRORS " AND guid = ?3" : SUM_ERRORS);
    for (size_t i = 0; i < (guids ? count : 1); i++) {
        SQL_BIND(select, since, until, guids ? guids[i] : 0);
        while (sql_step(transaction, select)) {
            int64_t sum = sqlite3_column_int64(select, 3);
            unsigned counter = sqlite3_column_int(select, 2);
            if (sum <= 0 || counter >= ERROR_COUNTER_COUNT)
                continue;
            struct port_errors port = {sqlite3_column_int64(select, 0),
                                       .port = sqlite3_column_int(select, 1)};
            const struct port_errors *last = ports->count ? &ports->items[ports->count - 1] : NULL;
            if (!last || last->guid != port.guid || last->port != port.port)
                VECTOR_PUSH(ports, port);
            ports->items[ports->count - 1].counts[counter] = sum;
        }
    }
}

static struct period *period_at(const struct timeline *timeline, int64_t time)
{
    time = MIN(MAX(time, timeline->since), timeline->until);
    return &timeline->periods[(time - timeline->origin) / timeline->step];
}

static void add_to_mean(float *mean, double *known_span, uint16_t code, double span)
{
    if (!code || span <= 0)
        return;
    *known_span += span;
    *mean += (float)((decode(code) - *mean) * span / *known_span);
}

static void trace_traffic(struct transaction *transaction, const struct map *map,
                          struct port_ref port, const struct timeline *timeline)
{
    bool is_own = map_is_switch(map, port.node);
    struct port_ref end = is_own ? port : map_port(map, port)->peer;
    if (!map_is_switch(map, end.node) || !end.port)
        return;
    sqlite3_stmt *select =
        sql_prepare(transaction, "SELECT readings.time, span, links FROM " READINGS_WITH_TRAFFIC
                                 "WHERE readings.time BETWEEN ? AND ? AND guid = ?");
    SQL_BIND(select, timeline->since, timeline->until, map_node(map, end.node)->guid);
    struct stored_link links[MAX_PORTS];
    while (sql_step(transaction, select)) {
        if (read_links(select, 2, links) < end.port)
            continue;
        struct period *period = period_at(timeline, sqlite3_column_int64(select, 0));
        const struct stored_link *link = &links[end.port - 1];
        double span = sqlite3_column_double(select, 1);
        add_to_mean(&period->load.words, &period->words_span, is_own ? link->sent : link->peer_sent,
                    span);
        add_to_mean(&period->load.wait, &period->wait_span, is_own ? link->wait : link->peer_wait,
                    span);
    }
}

void counters_trace(struct transaction *transaction, const struct map *map, struct port_ref port,
                    const struct timeline *timeline)
{
    sqlite3_stmt *select =
        sql_prepare(transaction, "SELECT time, added FROM errors WHERE guid = ? AND port = ? AND "
                                 "counter = ? AND time BETWEEN ? AND ?");
    for (unsigned counter = 0; counter < ERROR_COUNTER_COUNT; counter++) {
        SQL_BIND(select, map_node(map, port.node)->guid, port.port, counter, timeline->since,
                 timeline->until);
        while (sql_step(transaction, select))
            period_at(timeline, sqlite3_column_int64(select, 0))->errors[counter] +=
                sqlite3_column_int64(select, 1);
    }
    trace_traffic(transaction, map, port, timeline);
}

bool counters_find_loads(struct transaction *transaction, const struct map *map, int64_t *time,
                         int64_t *span, struct loads *loads)
{
    int64_t asked = *time;
    *time = SQL_RUN(transaction, "SELECT min(time) FROM readings WHERE time >= ?", asked);
    *span = SQL_RUN(transaction, "SELECT span FROM readings WHERE time = ?", *time);
    /* A pass takes time of its own, so the spans need not meet. */
    if (!*time || *time - *span - WALL_MINUTE > asked)
        return false;
    sqlite3_stmt *select =
        sql_prepare(transaction, "SELECT guid, links FROM traffic WHERE time = ?");
    struct stored_link links[MAX_PORTS];
    for (SQL_BIND(select, *time); sql_step(transaction, select);) {
        const struct node *node = map_find_node(map, sqlite3_column_int64(select, 0));
        size_t count = node ? MIN(read_links(select, 1, links), node->port_count) : 0;
        for (unsigned number = 1; number <= count; number++) {
            const struct stored_link *link = &links[number - 1];
            struct port_ref peer = node->ports[number].peer;
            *loads_edit(loads, port_ref(node->id, number)) =
                (struct load){decode(link->sent), decode(link->wait)};
            if (peer.node && !map_is_switch(map, peer.node))
                *loads_edit(loads, peer) =
                    (struct load){decode(link->peer_sent), decode(link->peer_wait)};
        }
    }
    return true;
}
