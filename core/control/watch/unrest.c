#include "core/control/watch/unrest.h"

#include <infiniband/umad_sm.h>
#include <string.h>
#include <sys/param.h>

#include "core/control/history/wording.h"
#include "core/control/times.h"

/* A host that boots drops its link once or twice, for its firmware and for its driver. */
enum { QUICK_DROPS_TO_FLAP = 3, DROPS_TO_FLAP = 6 };

#define QUICK_INTERVAL WALL_MINUTE
#define DROP_INTERVAL (20 * WALL_MINUTE)
#define MEMORY WALL_HOUR

void unrest_destroy(struct unrest *unrest)
{
    VECTOR_FREE(&unrest->ports);
    shared_unref(unrest->positions);
}

static struct restless_port *port_at(struct unrest *unrest, const struct journal_entry *event)
{
    uint64_t position = unrest->ports.count, key = place_key(event->at.guid, event->at.port);
    if (!guid_table_find(unrest->positions, key, &position)) {
        guid_table_put(&unrest->positions, key, position);
        VECTOR_PUSH(&unrest->ports, (struct restless_port){0});
    }
    struct restless_port *port = &unrest->ports.items[position];
    port->at = event->at;
    port->peer = event->peer;
    return port;
}

static void note_drop(struct restless_port *port, int64_t time)
{
    port->quick_drops = time - port->dropped_at <= QUICK_INTERVAL ? port->quick_drops + 1 : 1;
    port->drops = time - port->dropped_at <= DROP_INTERVAL ? port->drops + 1 : 1;
    port->dropped_at = time;
    if (port->quick_drops < QUICK_DROPS_TO_FLAP && port->drops < DROPS_TO_FLAP)
        return;
    if (time - port->flapped_at > MEMORY)
        journal_record(
            &(struct journal_entry){
                .level = LEVEL_ERROR, .kind = "flapping", .at = port->at, .peer = port->peer},
            "the link from %s to %s is flapping: it has dropped %u times in a row",
            place_name(&port->at).text, place_name(&port->peer).text, port->drops);
    port->flapped_at = time;
}

static const char *trap_meaning(unsigned trap)
{
    return trap == UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP   ? "link integrity errors"
           : trap == UMAD_SM_BUFFER_OVERRUN_THRESHOLD_TRAP ? "buffer overruns"
           : trap == UMAD_SM_WATCHDOG_TIMER_EXPIRED_TRAP   ? "lost flow control"
                                                           : NULL;
}

void unrest_take_event(struct unrest *unrest, const struct journal_entry *event)
{
    if (event->is_maintenance || !event->at.guid)
        return;
    if (trap_meaning(event->trap)) {
        struct restless_port *port = port_at(unrest, event);
        port->trapped_at = wall_time(event->time);
        port->trap = event->trap;
    }
    /* The sweeper itself deals with links between switches. */
    if (strcmp(event->kind, "link-down") == 0 &&
        (event->at.type != PLACE_SWITCH || event->peer.type != PLACE_SWITCH))
        note_drop(port_at(unrest, event), wall_time(event->time));
}

void unrest_review(struct unrest *unrest, int64_t now)
{
    for (size_t position = unrest->ports.count; position--;) {
        struct restless_port *port = &unrest->ports.items[position];
        if (now - MAX(port->dropped_at, port->trapped_at) <= MEMORY)
            continue;
        const struct restless_port *last = &unrest->ports.items[--unrest->ports.count];
        guid_table_put(&unrest->positions, place_key(last->at.guid, last->at.port), position);
        guid_table_remove(&unrest->positions, place_key(port->at.guid, port->at.port));
        *port = *last;
    }
}

void unrest_find_problems(const struct unrest *unrest, const struct map *map, int64_t now,
                          problem_list *problems)
{
    VECTOR_FOR_EACH(port, &unrest->ports) {
        struct port_ref ref = find_node_port(map, port->at.guid, port->at.port);
        if (ref.node && now - port->flapped_at <= MEMORY)
            problem_add(problems, PROBLEM_FLAPPING, ref,
                        "the link to %s keeps dropping, last at %s", place_name(&port->peer).text,
                        wall_text(port->dropped_at).text);
        if (ref.node && now - port->trapped_at <= MEMORY)
            problem_add(problems, PROBLEM_TRAPS, ref, "it reported %s with trap %u at %s",
                        trap_meaning(port->trap), port->trap, wall_text(port->trapped_at).text);
    }
}
