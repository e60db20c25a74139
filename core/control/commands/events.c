/* weftctl events: the journal, as a table or as one line of JSON for each event. */
#include <errno.h>

#include "core/base/journal.h"
#include "core/control/commands/commands.h"
#include "core/control/output.h"
#include "core/control/server.h"

enum { DEFAULT_LAST = 50, BATCH = 64, FOLLOW_INTERVAL_MS = 50 };

static json_t *describe_event(const struct journal_entry *entry)
{
    return json_pack("{sI so ss so? si ss}", "number", (json_int_t)entry->number, "time",
                     json_time(entry->time), "kind", entry->kind, "guid",
                     entry->at.guid ? json_guid(entry->at.guid) : NULL, "port", entry->at.port,
                     "text", entry->text);
}

/* Prints the events numbered above *after: into the listing if there is one, or else as lines. */
static void print_events(struct request *request, struct listing *listing, uint64_t *after)
{
    struct journal_entry entries[BATCH];
    size_t count;
    while (!ferror(request->out) && (count = journal_read(*after, entries, BATCH))) {
        for (size_t i = 0; i < count; i++)
            if (listing)
                listing_add(listing, describe_event(&entries[i]));
            else
                reply(request, describe_event(&entries[i]), NULL);
        *after = entries[count - 1].number;
    }
}

int command_events(struct request *request, struct error *error)
{
    static const struct heading columns[] = {
        {"time", "TIME"}, {"kind", "KIND"}, {"text", "EVENT"}, {0}};
    const char *last_text = request_option(request, "last"),
               *after_text = request_option(request, "after");
    bool follows = request_option(request, "follow");
    uint64_t last = DEFAULT_LAST, after, newest = journal_last_number();
    if (last_text && parse_number(last_text, "--last", 0, UINT32_MAX, &last, error))
        return EINVAL;
    after = newest > last ? newest - last : 0;
    if (after_text && parse_number(after_text, "--after", 0, newest, &after, error))
        return EINVAL;

    /* A follower must not keep an old map alive for months. */
    shared_unref(request->map);
    request->map = NULL;
    request->json |= follows;
    struct listing *listing = request->json ? NULL : listing_open(request, columns);
    do
        print_events(request, listing, &after);
    while (follows && server_linger(request, FOLLOW_INTERVAL_MS));
    if (follows)
        return error_set(error, ECANCELED, "the SM is stopping");
    return listing ? listing_close(listing, "Nothing has happened.") : 0;
}
