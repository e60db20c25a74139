#include "routing/live/damage.h"

#include <string.h>
#include <sys/param.h>

#include "routing/live/change.h"
#include "routing/live/fixed.h"
#include "routing/live/upkeep.h"

static struct routes *inherit_tables(struct damage *damage, const struct graph *graph,
                                     const struct routes *from)
{
    struct routes *routes = routes_copy(from, graph);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct graph_switch *here = &graph->switches[at];
        uint32_t was = damage->was[at] = change_find_switch(damage->old, here->guid);
        if (was == NO_INDEX)
            continue;
        damage->was_freed |= damage->old->switches[was].is_fixed && !here->is_fixed;
        if (damage->old->switches[was].id != here->id) {
            routes_share_switch(routes_at(routes, graph, at), routes_of(from, damage->old, was));
            damage->renumbered = true;
        }
    }
    return routes;
}

/* The entries of fixed switches, and those that lead to silent ports, must all fit. */
static uint32_t choose_table_size(const struct graph *graph, const struct routes *from)
{
    uint32_t size = from->upkeep->table_size;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct graph_switch *here = &graph->switches[at];
        if (here->is_fixed || here->has_silent_port)
            size = MAX(size,
                       MAX(shared_size(here->node->lft), shared_size(here->node->unconfirmed_lft)));
    }
    return size;
}

static void lose_channel(struct damage *damage, struct repair *repair, uint32_t at,
                         uint32_t old_channel)
{
    const struct node *node = repair->graph->switches[at].node;
    unsigned port = damage->old->channels[old_channel].port;
    repair_close_port(repair, at, port);
    damage->failed |= port > node->port_count || node->ports[port].state != PORT_ACTIVE ||
                      !node->ports[port].peer.node;
    damage->lost = true;
}

/* Its port may have led elsewhere before, so neither entries nor turns carry over. */
static void gain_channel(struct damage *damage, struct repair *repair, uint32_t channel)
{
    const struct graph *graph = repair->graph;
    const struct channel *link = &graph->channels[channel];
    repair_close_port(repair, link->from, link->port);
    FOR_EACH_OUTPUT(other, graph, link->from) {
        turns_remove(damage->turns, link->reverse, other);
        turns_remove(damage->turns, graph->channels[other].reverse, channel);
    }
    damage->old_channels[channel] = NO_INDEX;
    damage->gained = true;
}

/* Both graphs list a switch's channels by port. */
static void compare_channels(struct damage *damage, struct repair *repair, uint32_t at)
{
    const struct graph *graph = repair->graph, *before = damage->old;
    uint32_t old = 0, end = 0;
    if (damage->was[at] != NO_INDEX) {
        old = before->switches[damage->was[at]].first_channel;
        end = old + before->switches[damage->was[at]].channel_count;
    }
    FOR_EACH_OUTPUT(channel, graph, at) {
        const struct channel *link = &graph->channels[channel];
        while (old < end && before->channels[old].port < link->port)
            lose_channel(damage, repair, at, old++);
        if (old < end && before->channels[old].port == link->port &&
            before->channels[old].to == damage->was[link->to] &&
            before->channels[old].to_port == link->to_port)
            damage->old_channels[channel] = old++;
        else
            gain_channel(damage, repair, channel);
    }
    while (old < end)
        lose_channel(damage, repair, at, old++);
}

static void compare_lids(struct damage *damage, struct repair *repair)
{
    for (unsigned lid = 0; lid < repair->graph->lid_limit; lid++) {
        const struct endport *owner = graph_owner(repair->graph, lid),
                             *old = graph_owner(damage->old, lid);
        if (owner && (!old || damage->was[owner->home] == NO_INDEX ||
                      old->home != damage->was[owner->home] || old->home_port != owner->home_port))
            repair->is_suspect[lid] = damage->has_new_lids = true;
    }
}

/* Whatever had no route gets another try. */
static void reopen_dead_ends(const struct damage *damage, struct repair *repair, uint32_t at)
{
    struct switch_routes *own = routes_at(repair->routes, repair->graph, at);
    if (own->has_dead_ends || damage->was[at] == NO_INDEX)
        repair_close_dead_ends(repair, at);
    own->has_dead_ends = false;
}

struct damage damage_find(struct repair *repair, const struct reroute_request *request,
                          const struct graph *graph, const struct routes *from)
{
    struct damage damage = {
        .old = from->upkeep->graph,
        .was = NEW_ARRAY(uint32_t, graph->switch_count),
        .old_channels = NEW_ARRAY(uint32_t, graph->channel_count),
    };
    repair_init(repair, request, graph, inherit_tables(&damage, graph, from),
                choose_table_size(graph, from));
    damage.fixed_differs = fixed_take_tables(repair);
    damage.turns = turns_load(graph, repair->routes);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        compare_channels(&damage, repair, at);
        reopen_dead_ends(&damage, repair, at);
    }
    repair_close_idle_links(repair);
    compare_lids(&damage, repair);
    return damage;
}

void damage_destroy(struct damage *damage)
{
    free(damage->was);
    free(damage->old_channels);
    turns_free(damage->turns);
}

uint32_t *damage_carry_order(const struct damage *damage, const struct graph *graph,
                             const uint32_t *old_order)
{
    uint32_t old_count = damage->old->channel_count, count = 0;
    uint32_t *order = NEW_ARRAY(uint32_t, graph->channel_count);
    uint32_t *successors = memset(NEW_ARRAY(uint32_t, old_count), 0xff, old_count * sizeof *order);
    for (uint32_t channel = 0; channel < graph->channel_count; channel++)
        if (damage->old_channels[channel] == NO_INDEX)
            order[count++] = channel;
        else
            successors[damage->old_channels[channel]] = channel;
    for (uint32_t i = 0; i < old_count; i++)
        if (successors[old_order[i]] != NO_INDEX)
            order[count++] = successors[old_order[i]];
    free(successors);
    return order;
}

float *damage_carry_loads(const struct damage *damage, const struct graph *graph,
                          const float *old_loads)
{
    float *loads = NEW_ARRAY(float, graph->channel_count);
    for (uint32_t channel = 0; channel < graph->channel_count; channel++)
        if (damage->old_channels[channel] != NO_INDEX)
            loads[channel] = old_loads[damage->old_channels[channel]];
    return loads;
}
