#include "core/control/capacity.h"

#include <math.h>
#include <stdio.h>
#include <sys/param.h>

#include "core/base/disjoint.h"
#include "core/control/commands/tiers.h"
#include "core/control/health.h"

struct part {
    double whole, left;
    bool is_touched, is_reduced;
    uint32_t example;
    unsigned leaves;
};

struct survey {
    const struct map *map;
    struct port_ref target;
    uint8_t *tiers;
    uint32_t *leaders;
    struct part *parts; /* by leader */
};

static bool is_target(const struct survey *survey, struct port_ref end)
{
    return end.node == survey->target.node &&
           (!survey->target.port || end.port == survey->target.port);
}

static bool is_up(const struct map *map, struct port_ref end)
{
    return link_state(map, end) > PORT_DOWN;
}

/* A cable that is down shows no rate, and is taken to be like the best of its neighbours. */
static double typical_mbps(const struct map *map, uint32_t id)
{
    const struct node *node = map_node(map, id);
    double best = 0;
    FOR_EACH_PORT(number, node)
        if (map_is_switch(map, node->ports[number].peer.node) && is_up(map, port_ref(id, number)))
            best = MAX(best, link_rate_mbps(node->ports[number].rate));
    return best;
}

static void add_link(const struct survey *survey, struct part *part, struct port_ref end)
{
    const struct map *map = survey->map;
    const struct port *port = map_port(map, end);
    bool goes = is_target(survey, end) || is_target(survey, port->peer);
    bool works = link_state(map, end) == PORT_ACTIVE && !link_exclusion(map, end);
    part->whole += is_up(map, end)
                       ? link_rate_mbps(link_capability(map, end))
                       : MAX(typical_mbps(map, end.node), typical_mbps(map, port->peer.node));
    part->left += works && !goes ? link_rate_mbps(port->rate) : 0;
    part->is_touched |= goes;
    part->is_reduced |= goes && works;
}

static void join_parts(struct survey *survey, unsigned tier)
{
    const struct map *map = survey->map;
    FOR_EACH_SWITCH(node, map) {
        survey->leaders[node->id] = node->id;
        survey->parts[node->id] = (struct part){0};
    }
    FOR_EACH_SWITCH(node, map)
        FOR_EACH_PORT(number, node) {
            uint32_t peer = node->ports[number].peer.node;
            if (tier && map_is_switch(map, peer) &&
                MAX(survey->tiers[node->id], survey->tiers[peer]) <= tier)
                survey->leaders[disjoint_leader(survey->leaders, peer)] =
                    disjoint_leader(survey->leaders, node->id);
        }
}

/* Tier 0 is that of a fabric that is no tree. */
static void measure_parts(struct survey *survey, unsigned tier)
{
    const struct map *map = survey->map;
    FOR_EACH_SWITCH(node, map) {
        struct part *part = &survey->parts[disjoint_leader(survey->leaders, node->id)];
        if (survey->tiers[node->id] > tier)
            continue;
        /* A switch that has left or is drained has no traffic of its own to count for. */
        if (survey->tiers[node->id] <= 1 && node->ports[0].lid && !node->ports[0].exclusion &&
            !is_target(survey, port_ref(node->id, 0))) {
            part->example = part->example ? part->example : node->id;
            part->leaves += tier > 0;
        }
        FOR_EACH_PORT(number, node) {
            uint32_t peer = node->ports[number].peer.node;
            if (map_is_switch(map, peer) && peer != node->id &&
                (!tier || survey->tiers[peer] > tier))
                add_link(survey, part, port_ref(node->id, number));
        }
    }
}

struct capacity capacity_without(const struct map *map, struct port_ref target)
{
    struct survey survey = {map, target, find_node_tiers(map), NEW_ARRAY(uint32_t, map->node_limit),
                            NEW_ARRAY(struct part, map->node_limit)};
    struct capacity worst = {.share = 1};
    unsigned top = 0;
    FOR_EACH_SWITCH(node, map)
        top = MAX(top, survey.tiers[node->id]);
    for (unsigned tier = top > 0; tier < MAX(top, 1); tier++) {
        join_parts(&survey, tier);
        measure_parts(&survey, tier);
        FOR_EACH_SWITCH(node, map) {
            const struct part *part = &survey.parts[node->id];
            if (!part->is_touched || !part->example || part->whole <= 0)
                continue;
            struct capacity own = {part->left / part->whole, part->is_reduced, part->example,
                                   part->leaves};
            if (own.is_reduced != worst.is_reduced ? own.is_reduced : own.share < worst.share)
                worst = own;
        }
    }
    free(survey.tiers);
    free(survey.leaders);
    free(survey.parts);
    return worst;
}

struct sentence capacity_text(const struct map *map, const struct capacity *capacity)
{
    struct sentence sentence = {"all the capacity between switches"};
    char group[48] = "";
    if (capacity->leaves > 1)
        snprintf(group, sizeof group, "the group of %u leaves with ", capacity->leaves);
    if (capacity->example)
        snprintf(sentence.text, sizeof sentence.text, "%.0f%% of the %scapacity of %s%s",
                 floor(100 * capacity->share + 1e-9), capacity->leaves ? "uplink " : "", group,
                 node_name(map_node(map, capacity->example)).text);
    return sentence;
}
