#include "core/sweep/triggers.h"

#include <sys/param.h>

#include "core/base/journal.h"
#include "core/sweep/ports/port_settings.h"
#include "core/wire/field.h"

/* A source that is past its rate limit is looked at no more often than this. */
#define DEFERRAL SECOND
/* No trap can tell of the SM's own link. */
#define LOCAL_CHECK_INTERVAL (2 * SECOND)

struct triggers {
    struct subnet *subnet;
    struct discovery *discovery;
    struct holds *holds;
    struct virtual_ports *virtual_ports;
    struct sweep_meter *meter;
    struct client disables;

    event_list deferred;
    int64_t deferred_at, light_sweep_at, local_check_at;
    bool wants_light_sweep; /* for a trap, no sooner than this: */
    int64_t early_sweep_at;
};

static void disable_done(void *context, const struct query *set)
{
    struct triggers *triggers = context;
    discovery_read_link(triggers->discovery, set->about, PRIORITY_REPAIR);
}

struct triggers *triggers_new(struct subnet *subnet, struct discovery *discovery,
                              struct holds *holds, struct virtual_ports *virtual_ports,
                              struct sweep_meter *meter)
{
    struct triggers *triggers = NEW(struct triggers);
    *triggers = (struct triggers){
        subnet, discovery,
        holds,  virtual_ports,
        meter,  .disables = {disable_done, triggers, .priority = PRIORITY_REPAIR}};
    client_open(subnet, &triggers->disables);
    triggers_restart_clock(triggers);
    return triggers;
}

void triggers_free(struct triggers *triggers)
{
    client_close(triggers->subnet, &triggers->disables);
    VECTOR_FREE(&triggers->deferred);
    free(triggers);
}

void triggers_restart_clock(struct triggers *triggers)
{
    int64_t interval = subnet_options(triggers->subnet)->sweep_interval * SECOND;
    triggers->light_sweep_at = interval ? clock_now() + interval : NEVER;
    triggers->local_check_at = interval ? clock_now() + LOCAL_CHECK_INTERVAL : NEVER;
}

/* A disabled port can be turned on again only if it is a switch's, and on our side of the link. */
static void disable_babbler(struct triggers *triggers, struct port_ref ref)
{
    struct subnet *subnet = triggers->subnet;
    const struct map *map = subnet->draft;
    struct port_ref peer = map_port(map, ref)->peer;
    if (!subnet_can_send(subnet, ref))
        return;
    if (peer.node && port_ref_equal(paths_last_link(&subnet->paths, map, ref), peer))
        ref = peer;
    if (!map_is_switch(map, ref.node) || port_ref_equal(map_port(map, ref)->peer, map->local))
        return;
    journal_add(
        LEVEL_ERROR, "disabled", map_node(map, ref.node)->guid, ref.port,
        "disabling %s, whose link reports errors without end; weftctl port enable undoes it",
        port_name(map, ref).text);
    port_settings_write_physical(subnet, &triggers->disables, ref, PHYSICAL_DISABLED);
}

static void heed_trap(struct triggers *triggers, const struct event *trap)
{
    struct subnet *subnet = triggers->subnet;
    struct port_ref source = map_find_lid(subnet->draft, trap->lid);
    const struct node *node = map_node(subnet->draft, source.node);
    if (!node || trap->kind == EVENT_LIGHT_SWEEP) {
        triggers->wants_light_sweep = true;
        return;
    }
    char cause[sizeof(struct name) + 16];
    snprintf(cause, sizeof cause, "a trap from %s", node_name(node).text);
    sweep_meter_begin(triggers->meter, subnet, false, cause);
    discovery_note_trap(triggers->discovery, source);
    struct port_ref port = node->type == NODE_SWITCH ? port_ref(node->id, trap->port) : source;
    bool names_a_link = port.port >= 1 && port.port <= node->port_count;

    if (trap->kind == EVENT_PORT_STATE)
        discovery_read(triggers->discovery, source, READ_PORTS, PRIORITY_REPAIR);
    else if (trap->kind == EVENT_LOCAL_CHANGE)
        discovery_read(triggers->discovery, source, READ_ALL, PRIORITY_BRING_UP);
    else if (trap->kind == EVENT_VPORT_STATE || trap->kind == EVENT_VPORT_CHANGE)
        virtual_ports_take_trap(triggers->virtual_ports, source, trap);
    else if (trap->kind == EVENT_SYSTEM_GUID)
        field_set64(draft_edit_node(subnet->draft, node->id)->info, IB_NODE_SYSTEM_GUID_F,
                    trap->guid);
    else if (trap->kind == EVENT_LINK_ERRORS && names_a_link)
        holds_note_errors(triggers->holds, port);
    else if (names_a_link && subnet_options(subnet)->babbling_port_policy)
        disable_babbler(triggers, port);
}

static void defer(struct triggers *triggers, const struct event *trap)
{
    VECTOR_FOR_EACH(earlier, &triggers->deferred)
        if (earlier->kind == trap->kind && earlier->lid == trap->lid && earlier->port == trap->port)
            return;
    if (!triggers->deferred.count)
        triggers->deferred_at = clock_now() + DEFERRAL;
    VECTOR_PUSH(&triggers->deferred, *trap);
}

void triggers_take_event(struct triggers *triggers, const struct event *event)
{
    if (!subnet_options(triggers->subnet)->sweep_on_trap)
        return;
    if (event->is_rate_limited && event->kind != EVENT_BABBLING)
        defer(triggers, event);
    else
        heed_trap(triggers, event);
}

static void sweep_lightly(struct triggers *triggers, enum read_depth depth, const char *cause)
{
    sweep_meter_begin(triggers->meter, triggers->subnet, true, cause);
    discovery_read_all(triggers->discovery, depth, PRIORITY_BACKGROUND);
}

bool triggers_advance(struct triggers *triggers, int64_t *next)
{
    struct subnet *subnet = triggers->subnet;
    int64_t now = clock_now();
    if (triggers->deferred.count && now >= triggers->deferred_at) {
        VECTOR_FOR_EACH(trap, &triggers->deferred)
            heed_trap(triggers, trap);
        VECTOR_FREE(&triggers->deferred);
    }
    /* Any host can cause a violation trap, so these bring a light sweep forward only so far. */
    if (triggers->wants_light_sweep && now >= triggers->early_sweep_at) {
        triggers->wants_light_sweep = false;
        triggers->early_sweep_at = now + DEFERRAL;
        sweep_lightly(triggers, READ_IF_CHANGED, "a trap");
    }
    bool is_light_sweep = now >= triggers->light_sweep_at;
    if (is_light_sweep) {
        triggers_restart_clock(triggers);
        sweep_lightly(triggers,
                      subnet_options(subnet)->force_heavy_sweep ? READ_ALL : READ_IF_CHANGED,
                      "a light sweep");
        virtual_ports_poll(triggers->virtual_ports);
    } else if (now >= triggers->local_check_at) {
        triggers->local_check_at = now + LOCAL_CHECK_INTERVAL;
        sweep_meter_begin(triggers->meter, subnet, true, "a look at the local port");
        if (subnet->draft->local.node)
            discovery_read(triggers->discovery, subnet->draft->local, READ_IF_CHANGED,
                           PRIORITY_BACKGROUND);
    }
    *next = MIN(*next, MIN(triggers->light_sweep_at, triggers->local_check_at));
    if (triggers->deferred.count)
        *next = MIN(*next, triggers->deferred_at);
    if (triggers->wants_light_sweep)
        *next = MIN(*next, triggers->early_sweep_at);
    return is_light_sweep;
}
