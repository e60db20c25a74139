#include "core/control/metrics_links.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "core/control/commands/tiers.h"
#include "core/control/metrics.h"
#include "core/control/output.h"
#include "core/control/state.h"
#include "core/control/watch/watch.h"

struct link {
    struct port_ref end;
    size_t labels, labels_length; /* in the text of all labels */
    bool is_read[2];              /* each of these is for this end, and for the far one */
    uint64_t words[2], wait[2];
};

struct links {
    VECTOR(struct link) list;
    char *labels;
    FILE *out;
};

static void print_end(FILE *out, const char *label, const struct map *map, struct port_ref end)
{
    const struct node *node = map_node(map, end.node);
    char guid[GUID_TEXT_SIZE];
    format_guid(guid, node->guid);
    fprintf(out, ",%s=", label);
    print_quoted(out, node->description);
    fprintf(out, ",%s_guid=\"%s\",%s_port=\"%u\"", label, guid, label, (unsigned)end.port);
}

static void print_tier(FILE *out, const struct map *map, const uint8_t *tiers, struct port_ref end)
{
    uint32_t near = end.node, far = map_port(map, end)->peer.node;
    if (!map_is_switch(map, near) || !map_is_switch(map, far))
        fputs(",tier=\"host\"", out);
    else if (!tiers[near] || !tiers[far])
        fputs(",tier=\"mesh\"", out);
    else
        fprintf(out, ",tier=\"%u-%u\"", MIN(tiers[near], tiers[far]), MAX(tiers[near], tiers[far]));
}

static void read_counters(struct link *link, struct perfmgr *perfmgr, const struct map *map)
{
    struct port_ref ends[] = {link->end, map_port(map, link->end)->peer};
    for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
        struct port_counters counters;
        link->is_read[i] =
            perfmgr_read_port(perfmgr, map_node(map, ends[i].node)->guid, ends[i].port, &counters);
        link->words[i] = link->is_read[i] ? counters.totals[COUNTER_TRANSMIT_WORDS] : 0;
        link->wait[i] = link->is_read[i] ? counters.totals[COUNTER_TRANSMIT_WAIT] : 0;
    }
}

/* The labels are spelt once, since each link has six series. */
static void list_links(struct links *links, struct perfmgr *perfmgr, const struct map *map,
                       const char *sm)
{
    size_t size;
    FILE *labels = open_memstream(&links->labels, &size);
    uint8_t *tiers = find_node_tiers(map);
    FOR_EACH_NODE(node, map)
        FOR_EACH_PORT(number, node) {
            struct link link = {.end = port_ref(node->id, number)};
            if (!link_starts_here(map, link.end))
                continue;
            link.labels = ftell(labels);
            fprintf(labels, "{sm=\"%s\"", sm);
            print_end(labels, "from", map, link.end);
            print_end(labels, "to", map, node->ports[number].peer);
            print_tier(labels, map, tiers, link.end);
            link.labels_length = ftell(labels) - link.labels;
            read_counters(&link, perfmgr, map);
            VECTOR_PUSH(&links->list, link);
        }
    free(tiers);
    fclose(labels);
}

static void sample(const struct links *links, const struct link *link, const char *name,
                   const char *more_labels, uint64_t value)
{
    fputs_unlocked("weft_", links->out);
    fputs_unlocked(name, links->out);
    fwrite_unlocked(links->labels + link->labels, 1, link->labels_length, links->out);
    fprintf(links->out, "%s} %" PRIu64 "\n", more_labels, value);
}

static void write_traffic(const struct links *links)
{
    static const char *const directions[] = {",direction=\"forward\"", ",direction=\"back\""};
    static const char *const families[][2] = {
        {"link_transmit_bytes_total", "The data sent forward, from the end in from, or back."},
        {"link_transmit_wait_total", "The ticks in which that sender had data but no credit."}};
    for (size_t family = 0; family < ARRAY_SIZE(families); family++) {
        metrics_print_family(links->out, families[family][0], families[family][1]);
        VECTOR_FOR_EACH(link, &links->list)
            for (size_t i = 0; i < ARRAY_SIZE(directions); i++)
                if (link->is_read[i])
                    sample(links, link, families[family][0], directions[i],
                           family ? link->wait[i] : link->words[i] * BYTES_PER_WORD);
    }
}

void metrics_write_links(struct control *control, const struct map *present, const char *sm,
                         FILE *out)
{
    const struct map *map = watch_recall(control->watch, present, LOST_CABLE_MEMORY);
    struct maintenance maintenance = watch_hold_maintenance(control->watch);
    struct links links = {.out = out};
    list_links(&links, control->perfmgr, map, sm);

    metrics_print_family(out, "link_state", "1 for Down, 2 for Init, 3 for Armed, 4 for Active.");
    VECTOR_FOR_EACH(link, &links.list)
        sample(&links, link, "link_state", "", MAX(link_state(map, link->end), PORT_DOWN));
    metrics_print_family(out, "link_rate_bytes_per_second",
                         "The data that a link that is up can carry in each direction.");
    VECTOR_FOR_EACH(link, &links.list)
        if (link_state(map, link->end) > PORT_DOWN)
            sample(&links, link, "link_rate_bytes_per_second", "",
                   llround(link_data_gbps(map_port(map, link->end)->rate) * 1e9 / 8));
    metrics_print_family(out, "link_maintenance",
                         "1 for a link that is drained or disabled, or whose switch is drained.");
    VECTOR_FOR_EACH(link, &links.list)
        if (maintenance_covers(&maintenance, map_node(map, link->end.node)->guid, link->end.port,
                               NEVER))
            sample(&links, link, "link_maintenance", "", 1);
    write_traffic(&links);

    VECTOR_FREE(&links.list);
    free(links.labels);
    maintenance_release(&maintenance);
    shared_unref(map);
}
