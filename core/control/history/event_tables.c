#include "core/control/history/event_tables.h"

#include <sys/param.h>

/* What a large entry keeps when room is short. */
enum { DETAILS_ALWAYS_KEPT = 128, TRIMMING_STEPS = 16 };

const char event_schema[] =
    "CREATE TABLE entries(time INTEGER PRIMARY KEY, ended, number, guid, port, is_warning,"
    "  is_maintenance, nodes, links, events, kind, user, text);"
    "CREATE INDEX entries_by_kind ON entries(kind);"
    "CREATE TABLE details(entry, position, role, count, delay, host, guid, port, type,"
    "  peer_guid, peer_port, peer_type, name, peer_name, text,"
    "  PRIMARY KEY(entry, position)) WITHOUT ROWID;"
    "CREATE INDEX details_by_host ON details(host) WHERE host != 0;"
    "CREATE INDEX details_by_node ON details(guid, entry, port) WHERE guid != 0;"
    "CREATE INDEX details_by_peer ON details(peer_guid, entry, peer_port) WHERE peer_guid != 0;"
    "CREATE TABLE lost_cables(time, guid, port, type, port_guid, port_count, peer_guid, peer_port,"
    "  peer_type, peer_port_guid, peer_port_count, name, peer_name);";

static void store_details(struct transaction *transaction, sqlite3_stmt *insert,
                          const struct entry *entry)
{
    VECTOR_FOR_EACH(detail, &entry->details) {
        const struct place *at = &detail->at, *peer = &detail->peer;
        SQL_BIND(insert, entry->time, detail - entry->details.items, detail->role, detail->count,
                 detail->time - entry->time, detail_host_key(detail), at->guid, at->port, at->type,
                 peer->guid, peer->port, peer->type);
        sql_bind_text(insert, 13, at->name);
        sql_bind_text(insert, 14, peer->name);
        sql_bind_text(insert, 15, detail->text);
        sql_step(transaction, insert);
    }
}

static void delete_between(struct transaction *transaction, int64_t first, int64_t last)
{
    SQL_RUN(transaction, "DELETE FROM entries WHERE time BETWEEN ? AND ?", first, last);
    SQL_RUN(transaction, "DELETE FROM details WHERE entry BETWEEN ? AND ?", first, last);
}

/*
 * An open incident takes in entries that are stored already. What lies between two entries must
 * stay: after the clock was set back, that is all the history of the time that comes again.
 */
static void delete_superseded(struct transaction *transaction, const entry_list *entries)
{
    sqlite3_stmt *deletes[] = {
        sql_prepare(transaction, "DELETE FROM entries WHERE time BETWEEN ? AND ?"),
        sql_prepare(transaction, "DELETE FROM details WHERE entry BETWEEN ? AND ?")};
    VECTOR_FOR_EACH(item, entries) {
        int64_t first = (*item)->time, last = MAX(first, (*item)->ended);
        VECTOR_FOR_EACH(detail, &(*item)->details) {
            first = MIN(first, detail->time);
            last = MAX(last, detail->time);
        }
        for (size_t i = 0; i < ARRAY_SIZE(deletes); i++)
            sql_step(transaction, SQL_BIND(deletes[i], first, last));
    }
}

void events_store(struct transaction *transaction, const entry_list *entries)
{
    delete_superseded(transaction, entries);
    sqlite3_stmt *insert =
        sql_prepare(transaction, "REPLACE INTO entries VALUES(?,?,?,?,?,?,?,?,?,?,?,?,?)");
    sqlite3_stmt *insert_detail =
        sql_prepare(transaction, "REPLACE INTO details VALUES(?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)");
    VECTOR_FOR_EACH(item, entries) {
        const struct entry *entry = *item;
        SQL_BIND(insert, entry->time, entry->ended, entry->number, entry->guid, entry->port,
                 entry->is_warning, entry->is_maintenance, entry->counts[DETAIL_NODE],
                 entry->counts[DETAIL_LINK], entry->counts[DETAIL_EVENT]);
        sql_bind_text(insert, 11, entry->kind);
        sql_bind_text(insert, 12, entry->user);
        sql_bind_text(insert, 13, entry->text);
        sql_step(transaction, insert);
        store_details(transaction, insert_detail, entry);
    }
}

/* An entry that fits, and with subjects one of its details that does. */
struct hit {
    int64_t time, position;
};

struct search {
    struct transaction *transaction;
    const struct entry_filter *filter;
    struct time_range left_out;
    int64_t since; /* it rises once enough has been found */
    VECTOR(struct hit) hits;
    size_t settled; /* the number of hits when they were last sorted */
};

static int compare_newest_first(const void *left, const void *right)
{
    const struct hit *a = left, *b = right;
    return a->time != b->time ? COMPARE(b->time, a->time) : COMPARE(a->position, b->position);
}

/* Drops repeats, and what is past the filter's limits. */
static void settle(struct search *search)
{
    VECTOR_SORT(&search->hits, compare_newest_first);
    size_t kept = 0, entries = 0, details = 0;
    struct hit before = {-1, -1};
    VECTOR_FOR_EACH(hit, &search->hits) {
        if (hit->time != before.time && entries++ == search->filter->last) {
            search->since = before.time;
            break;
        }
        details = hit->time == before.time ? details + (hit->position != before.position) : 0;
        bool is_new = compare_newest_first(hit, &before);
        before = *hit;
        if (is_new && details < MAX(search->filter->most_details, 1))
            search->hits.items[kept++] = before;
    }
    search->settled = search->hits.count = kept;
}

/* The rows are a time, a position and a kind, with the newest first. */
static void collect(struct search *search, sqlite3_stmt *select)
{
    size_t entries = 0;
    for (int64_t before = -1; sql_step(search->transaction, select);) {
        struct hit hit = {sqlite3_column_int64(select, 0), sqlite3_column_int64(select, 1)};
        const char *kind = (const char *)sqlite3_column_text(select, 2);
        if ((hit.time >= search->left_out.first && hit.time <= search->left_out.last) ||
            (kind && !filter_allows_kind(search->filter, kind)))
            continue;
        if (hit.time != before && entries++ == search->filter->last)
            break;
        before = hit.time;
        VECTOR_PUSH(&search->hits, hit);
    }
    if (search->hits.count > 2 * search->settled + search->filter->last / 2)
        settle(search);
}

#define SELECT_DETAILS(key, port_test)                                                             \
    "SELECT entry, position, CASE WHEN ?5 THEN (SELECT kind FROM entries WHERE time = entry) END " \
    "FROM details WHERE " key " = ?1 AND " key " != 0 AND entry BETWEEN ?2 AND ?3 " port_test      \
    " ORDER BY entry DESC"

static void collect_by_subject(struct search *search)
{
    struct transaction *transaction = search->transaction;
    const struct entry_filter *filter = search->filter;
    sqlite3_stmt *selects[] = {
        sql_prepare(transaction, SELECT_DETAILS("host", "")),
        sql_prepare(transaction, SELECT_DETAILS("guid", "AND ?4 IN (0, port)")),
        sql_prepare(transaction, SELECT_DETAILS("peer_guid", "AND ?4 IN (0, peer_port)"))};
    VECTOR_FOR_EACH(subject, &filter->subjects)
        for (size_t i = 0; i < ARRAY_SIZE(selects); i++)
            if (subject->is_host == (i == 0))
                collect(search, SQL_BIND(selects[i], subject->key, search->since, filter->until,
                                         subject->port, filter->kinds.count));
}

static void collect_by_kind(struct search *search)
{
    const struct entry_filter *filter = search->filter;
    sqlite3_stmt *select = sql_prepare(
        search->transaction,
        filter->kinds.count
            ? "SELECT time, 0, NULL FROM entries WHERE time BETWEEN ? AND ? AND kind = ? "
              "ORDER BY time DESC"
            : "SELECT time, 0, NULL FROM entries WHERE time BETWEEN ? AND ? ORDER BY time DESC");
    for (size_t i = 0; i < MAX(filter->kinds.count, 1); i++) {
        SQL_BIND(select, search->since, filter->until);
        if (filter->kinds.count)
            sql_bind_text(select, 3, filter->kinds.items[i]);
        collect(search, select);
    }
}

/* Three columns from `column` on, and the name. */
static struct place read_place(sqlite3_stmt *row, int column, int name_column)
{
    struct place place = {.guid = sqlite3_column_int64(row, column),
                          .port = sqlite3_column_int(row, column + 1),
                          .type = sqlite3_column_int(row, column + 2)};
    sql_copy_text(row, name_column, place.name, sizeof place.name);
    return place;
}

static void read_details(struct transaction *transaction, sqlite3_stmt *select, struct entry *entry)
{
    while (sql_step(transaction, select)) {
        char text[JOURNAL_TEXT_SIZE];
        sql_copy_text(select, 14, text, sizeof text);
        VECTOR_PUSH(&entry->details,
                    (struct detail){.role = (unsigned)sqlite3_column_int(select, 2) % DETAIL_ROLES,
                                    .count = sqlite3_column_int(select, 3),
                                    .time = entry->time + sqlite3_column_int(select, 4),
                                    .at = read_place(select, 6, 12),
                                    .peer = read_place(select, 9, 13),
                                    .text = *text ? xstrdup(text) : NULL});
    }
}

static struct entry *read_entry(sqlite3_stmt *row)
{
    struct entry *entry = entry_new();
    entry->time = sqlite3_column_int64(row, 0);
    entry->ended = sqlite3_column_int64(row, 1);
    entry->number = sqlite3_column_int64(row, 2);
    entry->guid = sqlite3_column_int64(row, 3);
    entry->port = sqlite3_column_int(row, 4);
    entry->is_warning = sqlite3_column_int(row, 5);
    entry->is_maintenance = sqlite3_column_int(row, 6);
    for (int role = 0; role < DETAIL_ROLES; role++)
        entry->counts[role] = sqlite3_column_int(row, 7 + role);
    sql_copy_text(row, 10, entry->kind, sizeof entry->kind);
    sql_copy_text(row, 11, entry->user, sizeof entry->user);
    sql_copy_text(row, 12, entry->text, sizeof entry->text);
    return entry;
}

void events_find(struct transaction *transaction, const struct entry_filter *filter,
                 struct time_range left_out, entry_list *found)
{
    struct search search = {transaction, filter, left_out, .since = filter->since};
    (filter->subjects.count ? collect_by_subject : collect_by_kind)(&search);
    settle(&search);
    sqlite3_stmt *select = sql_prepare(transaction, "SELECT * FROM entries WHERE time = ?");
    sqlite3_stmt *select_details = sql_prepare(
        transaction, "SELECT * FROM details WHERE entry = ? AND position BETWEEN ? AND ?");
    struct entry *entry = NULL;
    VECTOR_FOR_EACH(hit, &search.hits) {
        if (!entry || entry->time != hit->time) {
            if (!sql_step(transaction, SQL_BIND(select, hit->time)))
                continue;
            entry = read_entry(select);
            VECTOR_PUSH(found, entry);
        }
        int64_t last = filter->subjects.count ? hit->position
                                              : (int64_t)MIN(filter->most_details, INT32_MAX) - 1;
        if (filter->most_details)
            read_details(transaction, SQL_BIND(select_details, hit->time, hit->position, last),
                         entry);
    }
    VECTOR_FREE(&search.hits);
}

/* The long lists of a power cycle go before any entry does. */
static void shorten_large_entries(struct transaction *transaction, int64_t size_limit)
{
    sqlite3_stmt *select = sql_prepare(
        transaction, "SELECT time FROM entries WHERE nodes + links + events > ? ORDER BY time");
    sqlite3_stmt *shorten =
        sql_prepare(transaction, "DELETE FROM details WHERE entry = ? AND position >= ?");
    SQL_BIND(select, DETAILS_ALWAYS_KEPT);
    while (sql_size(transaction) > size_limit && sql_step(transaction, select))
        sql_step(transaction,
                 SQL_BIND(shorten, sqlite3_column_int64(select, 0), DETAILS_ALWAYS_KEPT));
    sqlite3_reset(select);
}

void events_trim(struct transaction *transaction, int64_t before, int64_t size_limit)
{
    delete_between(transaction, INT64_MIN, before);
    if (sql_size(transaction) > size_limit)
        shorten_large_entries(transaction, size_limit);
    for (int64_t count; sql_size(transaction) > size_limit &&
                        (count = SQL_RUN(transaction, "SELECT count(*) FROM entries", 0));)
        delete_between(transaction, INT64_MIN,
                       SQL_RUN(transaction, "SELECT time FROM entries ORDER BY time LIMIT ?, 1",
                               count / TRIMMING_STEPS));
    sql_shrink(transaction);
}

void cables_store(struct transaction *transaction, const lost_cable_list *cables)
{
    SQL_RUN(transaction, "DELETE FROM lost_cables", 0);
    sqlite3_stmt *insert =
        sql_prepare(transaction, "INSERT INTO lost_cables VALUES(?,?,?,?,?,?,?,?,?,?,?,?,?)");
    VECTOR_FOR_EACH(cable, cables) {
        const struct place *at = &cable->at, *peer = &cable->peer;
        SQL_BIND(insert, cable->time, at->guid, at->port, at->type, at->port_guid, at->port_count,
                 peer->guid, peer->port, peer->type, peer->port_guid, peer->port_count);
        sql_bind_text(insert, 12, at->name);
        sql_bind_text(insert, 13, peer->name);
        sql_step(transaction, insert);
    }
}

static struct place read_end(sqlite3_stmt *row, int column, int name_column)
{
    struct place place = read_place(row, column, name_column);
    place.port_guid = sqlite3_column_int64(row, column + 3);
    place.port_count = sqlite3_column_int(row, column + 4);
    return place;
}

void cables_load(struct transaction *transaction, lost_cable_list *cables)
{
    sqlite3_stmt *select = sql_prepare(transaction, "SELECT * FROM lost_cables");
    while (sql_step(transaction, select))
        VECTOR_PUSH(cables, (struct lost_cable){sqlite3_column_int64(select, 0),
                                                read_end(select, 1, 11), read_end(select, 6, 12)});
}
