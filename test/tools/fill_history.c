/*
 * fill_history FABRIC FOLDER DAYS: writes the history of a restless cluster, with the code that the
 * daemon writes it with.
 *
 * Each hour 30 hosts reboot, 20 orders are given and 20 ports count errors. Each day a leaf dies
 * and returns, and every 10 days the power fails. Counters are read every 3 minutes: every link has
 * random traffic and waits, and 100 bad links count errors at every reading.
 */
#include <stdio.h>

#include "core/control/health.h"
#include "core/control/history/writer.h"
#include "core/map/from_fabric.h"
#include "core/sweep/places.h"
#include "core/sweep/port_table.h"

enum { REBOOTS = 30, ORDERS = 20, WARNINGS = 20, READINGS = 20, BAD_LINKS = 100 };

static const struct map *map;
static port_list links, host_links;
static struct guid_table *switches;
static uint64_t seed = 1;

static int64_t hour; /* that is being written */
static timed_event_list events;

static struct port_ref pick(const port_list *ports)
{
    return ports->items[random_below(&seed, ports->count)];
}

static void add_event(int64_t time, const char *kind, struct port_ref at, struct port_ref peer)
{
    struct queued_entry *item = NEW(struct queued_entry);
    item->entry =
        (struct journal_entry){.kind = kind, .at = place_of(map, at), .peer = place_of(map, peer)};
    snprintf(item->entry.text, sizeof item->entry.text, "%s, which concerns %s and %s", kind,
             port_name(map, at).text, port_name(map, peer).text);
    VECTOR_PUSH(&events, (struct timed_event){time + (int64_t)events.count, item});
}

static void store_events(struct transaction *transaction)
{
    entry_list entries = {0};
    incidents_group(&events, switches, &entries);
    events_store(transaction, &entries);
    entries_free(&entries);
    VECTOR_FOR_EACH(event, &events)
        free(event->item);
    events.count = 0;
}

static void fail_and_return(struct transaction *transaction, int64_t time, const port_list *ends,
                            uint32_t lost_switch)
{
    VECTOR_FOR_EACH(end, ends) {
        struct port_ref peer = map_port(map, *end)->peer;
        add_event(time, "link-down", *end, peer);
        if (!map_is_switch(map, peer.node))
            add_event(time, "node-gone", peer, port_ref(NO_NODE, 0));
    }
    if (lost_switch)
        add_event(time, "node-gone", port_ref(lost_switch, 0), port_ref(NO_NODE, 0));
    store_events(transaction);
    VECTOR_FOR_EACH(end, ends)
        add_event(time + 10 * WALL_SECOND, "link-up", *end, map_port(map, *end)->peer);
    store_events(transaction);
}

static bool has_power_failure(void)
{
    return hour / WALL_HOUR % 240 == 0;
}

static void write_events(struct transaction *transaction, void *unused)
{
    (void)unused;
    int64_t time = hour, step = WALL_HOUR / (REBOOTS + ORDERS + WARNINGS + 3);
    for (unsigned i = 0; i < REBOOTS; i++)
        fail_and_return(transaction, time += step,
                        &(port_list){(struct port_ref[]){pick(&host_links)}, 1}, NO_NODE);
    for (unsigned i = 0; i < ORDERS + WARNINGS; i++) {
        struct port_ref end = pick(&links);
        add_event(time += step, i < ORDERS ? "order" : "port-errors", end,
                  map_port(map, end)->peer);
        store_events(transaction);
    }
    const struct node *leaf = map_node(map, pick(&host_links).node);
    port_list ends = {0};
    FOR_EACH_PORT(number, leaf)
        if (leaf->ports[number].peer.node)
            VECTOR_PUSH(&ends, port_ref(leaf->id, number));
    if (hour / WALL_HOUR % 24 == 3)
        fail_and_return(transaction, time + step, &ends, leaf->id);
    if (has_power_failure())
        fail_and_return(transaction, time + 2 * step, &links, leaf->id);
    VECTOR_FREE(&ends);
}

static void add_rise(struct reading *reading, struct port_ref end, enum counter counter)
{
    VECTOR_PUSH(&reading->rises, (struct error_rise){map_node(map, end.node)->guid, end.port,
                                                     counter, 1 + random_below(&seed, 20)});
}

/* An old hour is given traffic once, since the daemon would have made one row of its readings. */
static void write_counters(struct transaction *transaction, void *loads)
{
    bool is_old = hour < wall_now() - 13 * WALL_HOUR;
    for (unsigned i = 1; i <= READINGS; i++) {
        int64_t span = !is_old ? WALL_HOUR / READINGS : i == READINGS ? WALL_HOUR : 0;
        struct reading *reading = reading_new(hour + i * (WALL_HOUR / READINGS) - 1, span);
        for (size_t bad = 0; bad < BAD_LINKS; bad++)
            add_rise(reading, links.items[bad * links.count / BAD_LINKS], COUNTER_SYMBOL_ERRORS);
        for (size_t at = 0; i == 1 && has_power_failure() && at < links.count; at++) {
            add_rise(reading, links.items[at], COUNTER_LINK_DOWNED);
            add_rise(reading, map_port(map, links.items[at])->peer, COUNTER_LINK_DOWNED);
        }
        if (span)
            reading_add_traffic(reading, map, loads);
        counters_store(transaction, reading);
        shared_unref(reading);
    }
    counters_condense(transaction, wall_now());
}

int main(int argc, char **argv)
{
    struct error error = {"usage: fill_history FABRIC FOLDER DAYS"};
    struct fabric *fabric = argc == 4 ? fabric_load(argv[1], NULL, &error) : NULL;
    if (!fabric)
        return fprintf(stderr, "%s\n", error.text) > 0;
    map = map_from_fabric(fabric, 0);
    struct loads loads = loads_new(map);
    FOR_EACH_NODE(node, map)
        FOR_EACH_PORT(number, node) {
            struct port_ref end = port_ref(node->id, number);
            *loads_edit(&loads, end) = (struct load){(float)random_below(&seed, 4000000000U),
                                                     (float)random_below(&seed, 1000000)};
            if (!link_starts_here(map, end))
                continue;
            VECTOR_PUSH(&links, end);
            if (!map_is_switch(map, node->ports[number].peer.node))
                VECTOR_PUSH(&host_links, end);
        }
    FOR_EACH_SWITCH(node, map)
        guid_table_put(&switches, node->guid, 0);

    struct database files[2];
    database_init(&files[0], argv[2], EVENTS_FILE, event_schema);
    database_init(&files[1], argv[2], COUNTERS_FILE, counter_schema);
    int64_t end = wall_now() / WALL_HOUR * WALL_HOUR;
    int code = 0;
    for (hour = end - strtol(argv[3], NULL, 10) * WALL_DAY; !code && hour < end; hour += WALL_HOUR)
        code = database_update(&files[0], write_events, NULL, &error) ||
               database_update(&files[1], write_counters, &loads, &error);
    database_destroy(&files[0]);
    database_destroy(&files[1]);
    loads_destroy(&loads);
    fabric_free(fabric);
    return code && fprintf(stderr, "%s\n", error.text) > 0;
}
