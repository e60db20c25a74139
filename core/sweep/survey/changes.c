#include "core/sweep/survey/changes.h"

#include "core/base/journal.h"
#include "core/sweep/holds.h"

static bool stays(const struct sweep *sweep, struct port_ref ref)
{
    const struct node_work *work = node_work(sweep, ref.node);
    return work->is_switch && work->reachable;
}

void changes_report_links(struct sweep *sweep)
{
    const struct map *map = sweep->draft;
    VECTOR_FOR_EACH(change, &sweep->link_changes) {
        bool swap = !stays(sweep, change->a) && stays(sweep, change->b);
        struct port_ref near = swap ? change->b : change->a, far = swap ? change->a : change->b;
        journal_add(LEVEL_INFO, change->came_up ? "link-up" : "link-down",
                    map_node(map, near.node)->guid, near.port, "link %s: %s to %s",
                    change->came_up ? "up" : "down", port_name(map, near).text,
                    port_name(map, far).text);
        if (!change->came_up && stays(sweep, near) && stays(sweep, far))
            holds_note_flap(sweep, near, far);
    }
    VECTOR_FREE(&sweep->link_changes);
}

void changes_report_departure(const struct sweep *sweep, struct port_ref endport)
{
    const struct node *node = map_node(sweep->draft, endport.node);
    journal_add(node->type == NODE_SWITCH ? LEVEL_INFO : LEVEL_VERBOSE, "node-gone", node->guid,
                endport.port, "%s %s has left the subnet", node_type_name(node->type),
                port_name(sweep->draft, endport).text);
}
