/* weftctl events: the history, or with --follow or --after the journal's single events. */
#include <errno.h>
#include <string.h>

#include "core/base/text.h"
#include "core/control/commands/commands.h"
#include "core/control/commands/window.h"
#include "core/control/history/wording.h"
#include "core/control/output.h"
#include "core/control/selection.h"
#include "core/control/server.h"
#include "core/control/state.h"
#include "core/control/view.h"
#include "core/control/watch/watch.h"

enum {
    DEFAULT_LAST = 50,
    DEFAULT_LAST_IN_WINDOW = 1000,
    DEFAULT_DETAILS = 128,
    BATCH = 64,
    FOLLOW_INTERVAL_MS = 50
};

static const struct heading columns[] = {
    {"time", "TIME"}, {"kind", "KIND"}, {"text", "EVENT"}, {0}};

static void add_row(struct listing *listing, int64_t time, const char *kind, json_t *text)
{
    listing_add(listing,
                json_pack("{ss ss so}", "time", wall_text(time).text, "kind", kind, "text", text));
}

static json_t *describe_event(uint64_t number, int64_t time, const char *kind, uint64_t guid,
                              unsigned port, const char *text, const char *user)
{
    return json_pack("{sI so ss so? si ss ss*}", "number", (json_int_t)number, "time",
                     json_wall_time(time), "kind", kind, "guid", guid ? json_guid(guid) : NULL,
                     "port", port, "text", text, "user", *user ? user : NULL);
}

/* Prints the events numbered above *after: into the listing if there is one, or else as lines. */
static void print_journal(struct request *request, const struct entry_filter *filter,
                          struct listing *listing, uint64_t *after)
{
    struct journal_entry events[BATCH];
    size_t count;
    while (!ferror(request->out) && (count = journal_read(*after, events, BATCH))) {
        for (const struct journal_entry *event = events; event < events + count; event++) {
            int64_t time = wall_time(event->time);
            if (time < filter->since || time > filter->until ||
                !filter_allows_kind(filter, event->kind) ||
                !filter_allows_places(filter, &event->at, &event->peer))
                continue;
            if (listing)
                add_row(listing, time, event->kind, json_string(event->text));
            else
                reply(request,
                      describe_event(event->number, time, event->kind, event->at.guid,
                                     event->at.port, event->text, event->user),
                      NULL);
        }
        *after = events[count - 1].number;
    }
}

static int list_journal(struct request *request, const struct entry_filter *filter,
                        struct error *error)
{
    const char *after_text = request_option(request, "after");
    bool follows = request_option(request, "follow");
    uint64_t newest = journal_last_number(),
             after = newest > filter->last ? newest - filter->last : 0;
    if (after_text && parse_number(after_text, "--after", 0, newest, &after, error))
        return EINVAL;
    if (follows && request_option(request, "until"))
        return error_set(error, EINVAL, "--follow has no end, so it takes no --until");

    /* A follower must not keep an old map alive for months. */
    shared_unref(request->map);
    request->map = NULL;
    view_release(request->view);
    *request->view = (struct view){0};
    request->json |= follows;
    struct listing *listing = request->json ? NULL : listing_open(request, columns);
    do
        print_journal(request, filter, listing, &after);
    while (follows && server_linger(request, FOLLOW_INTERVAL_MS));
    if (follows)
        return error_set(error, ECANCELED, "the SM is stopping");
    return listing ? listing_close(listing, "Nothing has happened.") : 0;
}

/* An entry of one event says all that its detail does. */
static bool has_more_to_say(const struct entry *entry)
{
    return entry->counts[DETAIL_EVENT] != 1;
}

static json_t *describe_entry(const struct entry *entry)
{
    static const char *const lists[DETAIL_ROLES][2] = {
        {"nodes", "node_count"}, {"links", "link_count"}, {"events", "event_count"}};
    json_t *answer = describe_event(entry->number, entry->time, entry->kind, entry->guid,
                                    entry->port, entry->text, entry->user);
    json_object_set_new(answer, "warning", json_boolean(entry->is_warning));
    json_object_set_new(answer, "maintenance", json_boolean(entry->is_maintenance));
    if (!has_more_to_say(entry))
        return answer;
    json_object_set_new(answer, "ended", json_wall_time(entry->ended));
    for (unsigned role = 0; role < DETAIL_ROLES; role++) {
        json_object_set_new(answer, lists[role][1], json_integer(entry->counts[role]));
        json_object_set_new(answer, lists[role][0], json_array());
    }
    VECTOR_FOR_EACH(detail, &entry->details)
        json_array_append_new(json_object_get(answer, lists[detail->role][0]),
                              json_pack("{so si so so* ss*}", "time", json_wall_time(detail->time),
                                        "count", detail->count, "port",
                                        json_known_place(&detail->at), "peer",
                                        detail->peer.guid ? json_known_place(&detail->peer) : NULL,
                                        "text", detail->text));
    return answer;
}

static void add_detail_row(struct listing *listing, const struct entry *entry,
                           const struct detail *detail)
{
    static const char *const roles[DETAIL_ROLES] = {"  node", "  link", "  event"};
    char times[24] = "";
    if (detail->count > 1)
        snprintf(times, sizeof times, ", %u times", detail->count);
    bool is_link = detail->role == DETAIL_LINK;
    add_row(listing, detail->time, roles[detail->role],
            detail->role == DETAIL_EVENT
                ? json_text("%s%s", detail->text ? detail->text : entry->text, times)
                : json_text("%s%s%s%s", place_name(&detail->at).text, is_link ? " to " : "",
                            is_link ? place_name(&detail->peer).text : "", times));
}

/* Orders, and what they lead to at once, speak for themselves. */
static bool is_excused(const struct entry *entry)
{
    return entry->is_maintenance && !*entry->user && strcmp(entry->kind, "held") != 0 &&
           strcmp(entry->kind, "released") != 0;
}

static void print_entries(struct request *request, const entry_list *entries, bool is_filtered)
{
    struct listing *listing = listing_open(request, columns);
    VECTOR_FOR_EACH(item, entries) {
        const struct entry *entry = *item;
        add_row(listing, entry->time, entry->kind,
                json_text("%s%s", entry->text, is_excused(entry) ? " (maintenance)" : ""));
        if (has_more_to_say(entry))
            VECTOR_FOR_EACH(detail, &entry->details)
                add_detail_row(listing, entry, detail);
    }
    listing_close(listing,
                  is_filtered ? "Nothing of the sort is in the history." : "Nothing has happened.");
}

/* `unknown` is why the node was not found, if only the history may know it. */
static int list_history(struct request *request, struct entry_filter *filter, bool is_filtered,
                        const struct error *unknown, struct error *error)
{
    struct history *history = watch_history(request->control->watch);
    bool notes_more = !request->json && !request_option(request, "last") && is_filtered;
    filter->most_details = request_option(request, "details") ? SIZE_MAX
                           : request->json                    ? DEFAULT_DETAILS
                                                              : 0;
    filter->last += notes_more;
    entry_list entries = {0};
    struct error fault;
    int code = history_find(history, filter, &entries, &fault);
    if (unknown && !entries.count)
        return error_set(error, ENOENT, "%s", unknown->text);
    if (notes_more && entries.count == filter->last) {
        entries_drop_first(&entries, 1);
        fprintf(request->out, "These are the last %zu; --last N shows more.\n", entries.count);
    }
    if (!request->json)
        print_entries(request, &entries, is_filtered);
    for (size_t i = 0; request->json && i < entries.count && !ferror(request->out); i++)
        reply(request, describe_entry(entries.items[i]), NULL);
    entries_free(&entries);
    if (!request->json && (code || history_is_failing(history, &fault)))
        fprintf(request->out, "Warning: entries may be missing: %s.\n", fault.text);
    return 0;
}

/* Cuts up the text. A switch that comes or goes takes links along. */
static void add_kinds(struct entry_filter *filter, char *text)
{
    for (const char *kind; (kind = text_cut(&text, ","));) {
        VECTOR_PUSH(&filter->kinds, kind);
        if (strcmp(kind, "link-down") == 0)
            VECTOR_PUSH(&filter->kinds, "switch-down");
        if (strcmp(kind, "link-up") == 0)
            VECTOR_PUSH(&filter->kinds, "switch-up");
    }
}

/* ENOENT leaves a subject that the history may still know. */
static int add_subjects(struct request *request, struct entry_filter *filter, const char *text,
                        struct error *error)
{
    int code =
        error_set(error, ENOENT, "this SM has no view of the fabric to find \"%s\" in", text);
    if (request->map) {
        struct selection selection = selection_new(request->control, request->map);
        code = selection_add(&selection, text, error);
        if (!code)
            selection_fill_filter(&selection, filter);
        selection_destroy(&selection);
    }
    uint64_t guid;
    bool is_guid = text_guid(text, &guid);
    if (code == ENOENT && (is_guid || text[plain_name_length(text)] == '\0'))
        filter_add_subject(filter, (struct subject){is_guid ? guid : host_key(text), 0, !is_guid});
    return code;
}

int command_events(struct request *request, struct error *error)
{
    const char *last_text = request_option(request, "last"),
               *node = request_option(request, "node"), *kind = request_option(request, "kind");
    bool reads_journal = request_option(request, "follow") || request_option(request, "after");
    struct window window;
    if (request_window(request, &window, error))
        return EINVAL;
    uint64_t last = !request_option(request, "since") ? DEFAULT_LAST
                    : request->json || reads_journal  ? UINT32_MAX
                                                      : DEFAULT_LAST_IN_WINDOW;
    if (last_text && parse_number(last_text, "--last", 0, UINT32_MAX, &last, error))
        return EINVAL;
    struct entry_filter filter = {
        window.since, request_option(request, "until") ? window.until : INT64_MAX, .last = last};
    char *kinds = kind ? xstrdup(kind) : NULL;
    add_kinds(&filter, kinds);
    struct error unknown;
    int code = node ? add_subjects(request, &filter, node, &unknown) : 0;
    if (code && (reads_journal || !filter.subjects.count))
        *error = unknown;
    else if (reads_journal)
        code = list_journal(request, &filter, error);
    else
        code = list_history(request, &filter, window.is_given || node || kind,
                            code ? &unknown : NULL, error);
    filter_destroy(&filter);
    free(kinds);
    return code;
}
