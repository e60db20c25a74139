#include "sa/path.h"

#include <byteswap.h>
#include <stdio.h>
#include <sys/param.h>

#include "routing/routes.h"
#include "sa/access.h"

enum { TAVOR_DEVICE = 23108, TAVOR_MTU = MTU_1024 };

/* One direction of a path, with what the ports so far allow. */
struct walk {
    struct port_ref at, destination;
    unsigned lid, hops;
    bool has_ended;
    const char *failure;
    uint8_t mtu, rate;
    uint16_t dropped_sls;
    struct sa_path *trace;
};

static void cross_port(struct walk *walk, const struct port *port)
{
    walk->mtu = MIN(walk->mtu, port->mtu);
    if (port->rate_code != walk->rate)
        walk->rate = quantity_min(QUANTITY_RATE, walk->rate, port->rate_code);
}

static uint16_t dropped_sls(const struct port *output, unsigned row)
{
    if ((row + 1) * SL2VL_SIZE > shared_size(output->sl2vl))
        return 0;
    uint64_t vls = load64(output->sl2vl + row * SL2VL_SIZE);
    /* Leaves the lowest bit of each nibble that holds DROP_VL. */
    vls &= vls >> 2;
    vls &= vls >> 1 & UINT64_C(0x1111111111111111);
    uint16_t sls = 0;
    for (; vls; vls &= vls - 1)
        sls |= 1 << (SL_COUNT - 1 - __builtin_ctzll(vls) / 4);
    return sls;
}

/* In place: copying a structure that was just written field by field stalls the processor. */
static inline void start_walk(struct walk *walk, const struct map *map, struct port_ref source,
                              struct port_ref destination, unsigned lid)
{
    const struct port *last = map_port(map, destination);
    *walk = (struct walk){source, destination, lid, .mtu = last->mtu, .rate = last->rate_code};
    cross_port(walk, map_port(map, source));
}

static void end_walk(struct walk *walk, const char *failure)
{
    walk->has_ended = true;
    walk->failure = failure;
}

/* Both ends of a cable run at one rate and MTU, so only the port that sends is read. */
static inline void cross_cable(struct walk *walk, const struct node *node, unsigned number)
{
    const struct port *output = &node->ports[number];
    if (!output->peer.node) {
        end_walk(walk, "the route leaves by a port with no link");
        return;
    }
    cross_port(walk, output);
    if (output->sl2vl)
        walk->dropped_sls |= dropped_sls(output, node->type == NODE_SWITCH ? walk->at.port : 0);
    if (walk->trace)
        walk->trace->hops[walk->trace->hop_count++] =
            (struct sa_hop){port_ref(node->id, number), output->peer};
    walk->at = output->peer;
    walk->hops++;
}

static inline void step(const struct map *map, struct walk *walk)
{
    const struct node *node = map->nodes[walk->at.node];
    bool is_switch = map->types[walk->at.node] == NODE_SWITCH;
    unsigned number = is_switch ? node_out_port(node, walk->lid) : walk->at.port;
    if (is_switch ? !number : walk->hops || port_ref_equal(walk->at, walk->destination)) {
        bool has_arrived = port_ref_equal(port_ref(walk->at.node, number), walk->destination);
        end_walk(walk, has_arrived ? NULL : "the route ends at another port");
    } else if (number > node->port_count) {
        end_walk(walk, "a switch has no route to the destination");
    } else if (walk->hops > MAX_HOPS) {
        end_walk(walk, "the route is a loop");
    } else {
        cross_cable(walk, node, number);
    }
}

/* A step mostly waits for memory, so the two directions take turns and wait together. */
static void walk_both_ways(const struct map *map, struct walk *out, struct walk *back)
{
    while (!out->has_ended || !back->has_ended) {
        if (!out->has_ended)
            step(map, out);
        if (!back->has_ended)
            step(map, back);
    }
}

/*
 * A partition that the ends share and the level allows, as the source holds it; or 0. The order is
 * by low byte and then by high byte, so that paths keep the keys that OpenSM gave them.
 */
static uint16_t common_key(const struct endpoint *source, const struct endpoint *destination,
                           const struct endpoint *viewer, const struct qos_level *level)
{
    uint16_t best = 0;
    for (size_t i = 0, count = endpoint_pkey_count(source); i < count; i++) {
        uint16_t key = source->pkeys[i] & PKEY_BASE;
        if (key && (!best || bswap_16(key) < bswap_16(best)) &&
            endpoints_share_partition(source, destination, key) &&
            (!viewer || endpoint_partition_key(viewer, key)) &&
            (!level || qos_level_allows_pkey(level, key)))
            best = key;
    }
    return endpoint_partition_key(source, best);
}

static const char *choose_key(const struct path_query *query, const struct qos_level *level,
                              struct path *path)
{
    const struct endpoint *source = query->qos.source, *destination = query->qos.destination;
    if (!query->qos.has_pkey) {
        path->pkey = common_key(source, destination, query->viewer, level);
        if (path->pkey)
            return NULL;
        return endpoints_see_each_other(source, destination)
                   ? "the QoS level allows none of the partitions that the ports share"
                   : "the ports share no partition in which one of them is a full member";
    }
    path->pkey = query->qos.pkey;
    if (!endpoints_share_partition(source, destination, path->pkey))
        return "that partition does not hold both ports with one of them as a full member";
    if (query->viewer && !endpoint_partition_key(query->viewer, path->pkey))
        return "the requester is not in that partition";
    if (level && !qos_level_allows_pkey(level, path->pkey))
        return "the QoS level does not allow that partition";
    return NULL;
}

static const char *choose_sl(const struct map *map, const struct path_query *query,
                             const struct qos_level *level, unsigned destination_lid,
                             struct path *path)
{
    if (level && level->has_sl) {
        path->sl = level->sl;
        path->sl_source = SL_BY_QOS;
    } else if (query->has_sl) {
        path->sl = query->sl;
        path->sl_source = SL_BY_REQUEST;
    } else {
        const struct partition *partition = policy_find_partition(map->policy, path->pkey);
        path->sl = partition ? partition->sl : 0;
        path->sl_source = path->sl ? SL_BY_PARTITION : SL_BY_DEFAULT;
    }
    if (map->routes && map->routes->uses_sls) {
        /* A virtual port has the routes of its physical port's base LID. */
        const struct endpoint *destination = query->qos.destination;
        unsigned routed_lid = destination->vport ? destination->port->lid : destination_lid;
        path->sl = (path->sl & map->routes->qos_sl_bits) |
                   routes_path_sl(map->routes, map, query->qos.source->ref, routed_lid);
        path->sl_source = SL_BY_ROUTING;
    }
    return query->has_sl && query->sl != path->sl ? "the path must use another SL" : NULL;
}

static bool is_tavor(const struct map *map, const struct endpoint *end)
{
    return field_get(map_node(map, end->ref.node)->info, IB_NODE_DEVID_F) == TAVOR_DEVICE;
}

static void apply_limits(const struct map *map, const struct path_query *query,
                         const struct qos_level *level, struct path *path)
{
    if (level && level->mtu_limit)
        path->mtu = MIN(path->mtu, level->mtu_limit);
    if (level && level->rate_limit)
        path->rate = quantity_min(QUANTITY_RATE, path->rate, level->rate_limit);
    if (query->qos.source->port == query->qos.destination->port)
        path->life = 0;
    else if (level && level->has_packet_life)
        path->life = level->packet_life;
    else
        path->life = map->policy->options.subnet_timeout;

    /* That adapter is faster with small packets. */
    if (map->policy->options.enable_quirks && path->mtu > TAVOR_MTU &&
        constraint_holds(QUANTITY_MTU, query->mtu, TAVOR_MTU) &&
        (is_tavor(map, query->qos.source) || is_tavor(map, query->qos.destination)))
        path->mtu = TAVOR_MTU;
}

static const char *apply_constraints(const struct map *map, const struct path_query *query,
                                     struct path *path)
{
    const struct options *options = &map->policy->options;
    rate_codes known = rates_known(options, query->qos.source->port) &
                       rates_known(options, query->qos.destination->port);
    path->rate = rate_among(known, path->rate);
    if (!constraint_fit(QUANTITY_MTU, query->mtu, &path->mtu))
        return "the path does not have the MTU asked for";
    if (!constraint_fit(QUANTITY_LIFE, query->life, &path->life))
        return "the path does not have the packet life asked for";
    /* A host that asks for an exact rate wants to know that the path has it. */
    if (constraint_selector(query->rate) == UMAD_SA_SELECTOR_EXACTLY
            ? !constraint_holds(QUANTITY_RATE, query->rate, path->rate)
            : !constraint_fit(QUANTITY_RATE, query->rate, &path->rate))
        return "the path does not have the rate asked for";
    path->rate = rate_among(known, path->rate);
    return NULL;
}

const char *path_find(const struct map *map, const struct path_query *query, unsigned source_lid,
                      unsigned destination_lid, struct path *path, struct sa_path *trace)
{
    struct port_ref source = query->qos.source->ref, destination = query->qos.destination->ref;
    struct walk out, back;
    start_walk(&out, map, source, destination, destination_lid);
    start_walk(&back, map, destination, source, source_lid);
    out.trace = trace;
    walk_both_ways(map, &out, &back);
    const char *failure = out.failure;
    if (failure)
        return failure;
    const struct qos_level *level =
        policy_qos_level(map->policy, map, &query->qos, &path->qos_rule);
    if ((failure = choose_key(query, level, path)) ||
        (failure = choose_sl(map, query, level, destination_lid, path)))
        return failure;
    if (out.dropped_sls >> path->sl & 1)
        return "a port on the way drops that SL";

    path->reversible = !back.failure && !(back.dropped_sls >> path->sl & 1);
    if (query->must_reverse && !path->reversible)
        return "there is no way back";
    /* A connection uses one MTU in both directions, which may take different cables. */
    path->mtu = path->reversible ? MIN(out.mtu, back.mtu) : out.mtu;
    path->rate = out.rate;
    apply_limits(map, query, level, path);
    return apply_constraints(map, query, path);
}

static void name_sl_rule(const struct map *map, const struct path *path, char *text, size_t size)
{
    if (path->sl_source == SL_BY_ROUTING)
        snprintf(text, size, "the %s routing engine", map->routes->engine);
    else if (path->sl_source == SL_BY_QOS)
        snprintf(text, size, "%s", path->qos_rule);
    else if (path->sl_source == SL_BY_PARTITION)
        snprintf(text, size, "partition \"%s\"",
                 policy_find_partition(map->policy, path->pkey)->name);
    else
        snprintf(text, size, "the default");
}

void sa_explain_path(const struct map *map, struct endpoint source, struct endpoint destination,
                     const struct sa_path_components *components, struct sa_path *path)
{
    *path = (struct sa_path){.failure = "one of the ports has no LID"};
    if (!source.lid || !destination.lid)
        return;
    struct sa_path_components given = components ? *components : (struct sa_path_components){0};
    struct path_query query = {
        .qos = {&source, &destination, given.service_id != 0, given.qos_class != 0, given.pkey != 0,
                given.service_id, given.qos_class, given.pkey},
        .mtu = UNCONSTRAINED,
        .rate = UNCONSTRAINED,
        .life = UNCONSTRAINED,
    };
    struct path found = {0};
    path->destination_lid = destination.lid;
    path->failure = path_find(map, &query, source.lid, destination.lid, &found, path);
    path->pkey = found.pkey;
    path->mtu = found.mtu;
    path->rate = found.rate;
    path->life = found.life;
    path->sl = found.sl;
    path->reversible = found.reversible;
    name_sl_rule(map, &found, path->sl_rule, sizeof path->sl_rule);
}
