#include "core/control/history/wording.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/text.h"
#include "core/control/commands/slurm/hosts.h"
#include "core/control/times.h"

enum { HOST_NAMES_SHOWN = 100 }; /* characters */

struct name place_name(const struct place *place)
{
    struct name name;
    int length = snprintf(name.text, sizeof name.text, "\"%s\" (0x%016" PRIx64 ")", place->name,
                          place->guid);
    if (place->port)
        snprintf(name.text + length, sizeof name.text - length, " port %u", place->port);
    return name;
}

struct census {
    const struct place *first_switch;
    unsigned switches, adapters, most_repeats;
    bool joins_switches;
    VECTOR(struct host) hosts; /* sorted, and each once */
};

static int compare_hosts(const void *a, const void *b)
{
    return host_name_compare(((const struct host *)a)->name, ((const struct host *)b)->name);
}

static struct census take_census(const struct entry *entry)
{
    struct census census = {0};
    VECTOR_FOR_EACH(detail, &entry->details) {
        const struct place *at = &detail->at;
        census.most_repeats =
            MAX(census.most_repeats, detail->count * (detail->role == DETAIL_LINK));
        census.joins_switches |= at->type == PLACE_SWITCH && detail->peer.type == PLACE_SWITCH;
        if (detail->role != DETAIL_NODE)
            continue;
        if (at->type == PLACE_SWITCH && !census.switches++)
            census.first_switch = at;
        census.adapters += at->type == PLACE_HOST || at->type == PLACE_ROUTER;
        struct host host = {0};
        memcpy(host.name, at->name, plain_name_length(at->name));
        if (place_host_key(at))
            VECTOR_PUSH(&census.hosts, host);
    }
    VECTOR_SORT(&census.hosts, compare_hosts);
    size_t kept = 0;
    VECTOR_FOR_EACH(host, &census.hosts)
        if (!kept || strcmp(host->name, census.hosts.items[kept - 1].name) != 0)
            census.hosts.items[kept++] = *host;
    census.hosts.count = kept;
    return census;
}

static void print_count(FILE *out, size_t count, const char *noun)
{
    fprintf(out, "%zu %s%s", count, noun, count == 1 ? "" : "s");
}

static void print_hosts(FILE *out, const struct census *census)
{
    if (census->adapters != census->hosts.count)
        print_count(out, census->adapters, "adapter");
    if (!census->hosts.count)
        return;
    fputs(census->adapters != census->hosts.count ? " of " : "", out);
    print_count(out, census->hosts.count, "host");
    char *names;
    size_t length;
    FILE *list = open_memstream(&names, &length);
    hosts_print_ranges(list, census->hosts.items, census->hosts.count);
    fclose(list);
    fprintf(out, " (%.*s%s)", HOST_NAMES_SHOWN, names, length > HOST_NAMES_SHOWN ? "..." : "");
    free(names);
}

/* The switch that all the links have in common, as when it was rebooted quickly; or NULL. */
static const struct place *find_common_switch(const struct detail *links, unsigned count)
{
    const struct place *ends[] = {&links->at, &links->peer};
    for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
        unsigned sharing = 0;
        while (sharing < count && (links[sharing].at.guid == ends[i]->guid ||
                                   links[sharing].peer.guid == ends[i]->guid))
            sharing++;
        if (sharing == count && ends[i]->type == PLACE_SWITCH)
            return ends[i];
    }
    return NULL;
}

static void print_change(FILE *out, const struct entry *entry, const struct census *census,
                         bool came_up)
{
    const char *direction = came_up ? "up" : "down", *verb = came_up ? "joined" : "left";
    unsigned links = entry->counts[DETAIL_LINK];
    const struct detail *link = links ? &entry->details.items[entry->counts[DETAIL_NODE]] : NULL;
    if (links == 1 && !census->switches) {
        fprintf(out, "link %s: %s to %s", direction, place_name(&link->at).text,
                place_name(&link->peer).text);
        return;
    }
    if (census->switches == 1)
        fprintf(out, "switch %s %s the subnet", place_name(census->first_switch).text, verb);
    else if (census->switches)
        fprintf(out, "%u switches, such as %s, %s the subnet", census->switches,
                place_name(census->first_switch).text, verb);
    if (census->adapters) {
        fputs(census->switches ? " with " : "", out);
        print_hosts(out, census);
    }
    if (census->adapters && !census->switches)
        fprintf(out, " %s the subnet", verb);
    bool has_nodes = census->switches || census->adapters;
    fputs(has_nodes ? "; " : "", out);
    print_count(out, links, "link");
    fprintf(out, " %s", direction);
    const struct place *common = link && !census->switches ? find_common_switch(link, links) : NULL;
    if (common)
        fprintf(out, " at \"%s\" (0x%016" PRIx64 ")", common->name, common->guid);
    else if (link && !has_nodes)
        fprintf(out, ", such as %s to %s", place_name(&link->at).text,
                place_name(&link->peer).text);
}

void word_incident(struct entry *entry, bool came_up, int64_t repaired)
{
    struct census census = take_census(entry);
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    print_change(out, entry, &census, came_up);
    if (census.most_repeats > 1)
        fprintf(out, "; %s%u times", entry->counts[DETAIL_LINK] > 1 ? "up to " : "",
                census.most_repeats);
    if (entry->ended - entry->time >= WALL_SECOND)
        fprintf(out, ", over %s", duration_text((entry->ended - entry->time) * MICROSECOND).text);
    if (repaired)
        fprintf(out, "; in order %s later",
                duration_text((repaired - entry->ended) * MICROSECOND).text);
    fclose(out);
    text_sanitize(entry->text, text, sizeof entry->text - 1);
    free(text);

    snprintf(entry->kind, sizeof entry->kind, "%s-%s", census.switches ? "switch" : "link",
             came_up ? "up" : "down");
    if (census.first_switch) {
        entry->guid = census.first_switch->guid;
        entry->port = 0;
    }
    /* Hosts come and go all day. */
    entry->is_warning =
        !came_up && !entry->is_maintenance && (census.switches || census.joins_switches);
    VECTOR_FREE(&census.hosts);
}

void word_repeats(struct entry *entry, unsigned events)
{
    /* The first detail loses the entry's text as its own. */
    VECTOR_FOR_EACH(detail, &entry->details)
        if (!detail->text)
            detail->text = xstrdup(entry->text);
    char *text =
        xasprintf("%u events in %s, the first: %s", events,
                  duration_text((entry->ended - entry->time) * MICROSECOND).text, entry->text);
    text_sanitize(entry->text, text, sizeof entry->text - 1);
    free(text);
}
