/*
 * An endpoint is whatever has a GID: a physical endport, an alias GUID, or a virtual port. LIDs,
 * partitions, paths, groups and notices deal in endpoints. It is a value that points into one map,
 * and all zeros is none.
 */
#pragma once

#include "core/map/map.h"

struct endpoint {
    uint64_t guid;
    /* Whose partitions and limits count. An alias has those of the endpoint that it names. */
    uint64_t holder;
    const uint16_t *pkeys;     /* the holder's shared block, or NULL while it is unknown */
    const struct port *port;   /* the physical port that carries it */
    const struct vport *vport; /* NULL unless the holder is a virtual port */
    struct port_ref ref;       /* of `port` */
    uint16_t lid;              /* the base LID, which may be borrowed; 0 while it has none */
    uint8_t lmc;
    uint8_t state; /* enum port_state, and no higher than that of `port` */
};

static inline struct endpoint endpoint_of_port(const struct node *node, unsigned number)
{
    const struct port *port = &node->ports[number];
    if (!port->guid)
        return (struct endpoint){0};
    return (struct endpoint){port->guid, port->guid, port->pkeys,
                             port,       NULL,       port_ref(node->id, number),
                             port->lid,  port->lmc,  port->state};
}

/* None for a virtual port that has not been admitted. */
struct endpoint endpoint_of_vport(const struct node *node, const struct vport *vport);

static inline struct endpoint endpoint_at(const struct map *map, struct port_ref ref)
{
    const struct node *node = map_node(map, ref.node);
    return node && ref.port <= node->port_count ? endpoint_of_port(node, ref.port)
                                                : (struct endpoint){0};
}

/* The map knows no aliases: they are the SA's, which makes their endpoints with this. */
static inline struct endpoint endpoint_alias(struct endpoint holder, uint64_t guid)
{
    holder.guid = holder.guid ? guid : 0;
    return holder;
}

struct endpoint map_find_endpoint(const struct map *map, uint64_t guid);
/* The one whose own LID this is, and not one that borrows it. */
struct endpoint map_find_lid_owner(const struct map *map, unsigned lid);

static inline bool endpoint_has_lid(const struct endpoint *endpoint, unsigned lid)
{
    return endpoint->lid && lid - endpoint->lid < 1U << endpoint->lmc;
}

/* Whether it is a virtual port that answers to the LID of another endpoint. */
static inline bool endpoint_borrows_lid(const struct endpoint *endpoint)
{
    return endpoint->vport && !vport_needs_lid(endpoint->vport);
}

static inline size_t endpoint_pkey_count(const struct endpoint *endpoint)
{
    return shared_size(endpoint->pkeys) / sizeof *endpoint->pkeys;
}

/* Its key of that partition, as a full member if it is one; 0 if it has none. */
static inline uint16_t endpoint_partition_key(const struct endpoint *endpoint, uint16_t pkey)
{
    int index = pkey_table_index(endpoint->pkeys, pkey);
    return index < 0 ? 0 : endpoint->pkeys[index];
}

/* How many entries its tables hold. The first GUID is its own. */
unsigned endpoint_pkey_capacity(const struct map *map, const struct endpoint *endpoint);
unsigned endpoint_guid_capacity(const struct endpoint *endpoint);
/* The GUIDInfo table that it is known to hold: a shared block, or NULL. */
const uint64_t *endpoint_guids(const struct endpoint *endpoint);

/* As port_name gives it, or as in: virtual port 3 of "host1" (0x0002c90300000020) port 1 */
struct name endpoint_name(const struct map *map, const struct endpoint *endpoint);

/* Declares its loop variable: each endport of the node, and then each admitted virtual port. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_ENDPOINT(endpoint_, node)                                                         \
    for (struct endpoint endpoint_ = {0}; node_next_endpoint(node, &endpoint_);)
/* NOLINTEND(bugprone-macro-parentheses) */

bool node_next_endpoint(const struct node *node, struct endpoint *endpoint);
