/* The draft's nodes with the sweeper's notes on them, and the draft's publication. */
#include "core/sweep/sweep.h"

#include <string.h>

struct node *sweep_add_node(struct sweep *sweep, const uint8_t *node_info)
{
    struct node *node = draft_add_node(sweep->draft, node_info);
    while (sweep->work.count <= node->id)
        VECTOR_PUSH(&sweep->work, NULL);
    struct node_work *work =
        xcalloc(1, sizeof *work + (node->port_count + 1) * sizeof(struct port_work));
    work->is_switch = node->type == NODE_SWITCH;
    sweep->work.items[node->id] = work;
    return node;
}

void sweep_remove_node(struct sweep *sweep, uint32_t id)
{
    draft_remove_node(sweep->draft, id);
    free(node_work(sweep, id));
    sweep->work.items[id] = NULL;
    sweep->topology_changed = true;
}

void sweep_forget_fabric(struct sweep *sweep)
{
    VECTOR_FOR_EACH(work, &sweep->work)
        free(*work);
    VECTOR_FREE(&sweep->work);
    VECTOR_FREE(&sweep->pending);
    VECTOR_FREE(&sweep->visited);
    VECTOR_FREE(&sweep->link_changes);
    VECTOR_FREE(&sweep->touched);
    VECTOR_FREE(&sweep->failed_ports);
    VECTOR_FREE(&sweep->suspects);
    memset(sweep->mft_blocks_used, 0, sizeof sweep->mft_blocks_used);
    shared_unref(sweep->stale_aliases);
    sweep->stale_aliases = NULL;
    sweep->switches_reading = 0;
    sweep->is_first = sweep->topology_changed = true;
    sweep->goal = GOAL_REPAIR;
    sweep->settle_at = NEVER;

    shared_unref(sweep->draft);
    sweep->draft = draft_new();
    draft_set_policy(sweep->draft, sweep->policy);
}

void sweep_publish(struct sweep *sweep)
{
    const struct map *old = sweep->published;
    if (old && !draft_share_unchanged(sweep->draft, old))
        return;
    sweep->draft->generation = old ? old->generation + 1 : 1;
    sweep->published = sweep->draft;
    sweep->draft = draft_from(sweep->published);
    map_publish(sweep->identity->maps, sweep->published);
    sa_map_published(sweep->sa, old, sweep->published);
    shared_unref(old);
}

void sweep_touch(struct sweep *sweep, uint32_t id)
{
    struct node_work *work = node_work(sweep, id);
    if (!work->is_touched)
        VECTOR_PUSH(&sweep->touched, id);
    work->is_touched = true;
}

void sweep_touch_all(struct sweep *sweep)
{
    FOR_EACH_NODE(node, sweep->draft)
        sweep_touch(sweep, node->id);
}

void sweep_clear_touched(struct sweep *sweep)
{
    FOR_EACH_TOUCHED(node, sweep)
        node_work(sweep, node->id)->is_touched = false;
    sweep->touched.count = 0;
}

const struct node *sweep_next_touched(const struct sweep *sweep, size_t *cursor)
{
    return *cursor < sweep->touched.count
               ? map_node(sweep->draft, sweep->touched.items[(*cursor)++])
               : NULL;
}
