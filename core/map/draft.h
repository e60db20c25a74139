/*
 * Editing a map. A draft belongs to one thread. Each function copies what it changes if another
 * map still holds it, so a node pointer taken earlier may refer to the old copy. That copy stays
 * valid for as long as the other map is held. Free a map with shared_unref.
 */
#pragma once

#include "core/map/map.h"

struct map *draft_new(void);
/* A draft with the same content, which shares every node. */
struct map *draft_from(const struct map *map);

/* Adds the node that a NodeInfo describes, with no ports in the subnet yet. */
struct node *draft_add_node(struct map *draft, const uint8_t *node_info);
/* The same, with an id that is free. */
struct node *draft_add_node_at(struct map *draft, uint32_t id, const uint8_t *node_info);
/* Removes the node with its links, port GUIDs and LIDs. */
void draft_remove_node(struct map *draft, uint32_t id);

/* The draft's own copy of a node or port. Links, GUIDs and LIDs change only as below. */
struct node *draft_edit_node(struct map *draft, uint32_t id);
struct port *draft_edit_port(struct map *draft, struct port_ref ref);

/* Makes the port an endport of the subnet; GUID 0 takes it out again, with its LID and its
 * virtual ports. A virtual port that has the GUID loses it. */
void draft_set_port_guid(struct map *draft, struct port_ref ref, uint64_t guid);
/* Gives an endport 2^lmc LIDs that are free; LID 0 takes them away. */
void draft_set_lid(struct map *draft, struct port_ref ref, uint16_t lid, uint8_t lmc);

/* The node's own copy of a virtual port, or NULL. Its GUID and LID change only as below. */
struct vport *node_edit_vport(struct node *node, unsigned port, unsigned index);
struct vport *draft_edit_vport(struct map *draft, struct vport_ref ref);
/* Adds one that the map lacks. Earlier pointers to the node's virtual ports go stale. */
struct vport *draft_add_vport(struct map *draft, struct vport_ref ref);
void draft_remove_vport(struct map *draft, struct vport_ref ref);
void draft_remove_vports(struct map *draft, struct port_ref ref);
/* Admits it with a GUID that is free; GUID 0 takes that back, with its LID. */
void draft_set_vport_guid(struct map *draft, struct vport_ref ref, uint64_t guid);
/* Gives it a LID that is free, or with 0 none. */
void draft_set_vport_lid(struct map *draft, struct vport_ref ref, uint16_t lid);

/* Records a cable, replacing any other on either port. */
void draft_link(struct map *draft, struct port_ref a, struct port_ref b);
void draft_unlink(struct map *draft, struct port_ref end);

/*
 * Goes back to sharing each node that was copied from `base` but came out the same. True if the
 * draft still differs from it.
 */
bool draft_share_unchanged(struct map *draft, const struct map *base);

/* Both take a reference of their own. */
void draft_set_policy(struct map *draft, const struct policy *policy);
void draft_set_routes(struct map *draft, const struct routes *routes);

/*
 * Record an attribute in a node that the caller may edit, and decode what follows from it. On a
 * switch, store SwitchInfo first, then port 0, then the other ports.
 */
void node_store_description(struct node *node, const uint8_t *description);
void node_store_switch_info(struct node *node, const uint8_t *switch_info);
void port_store_info(struct node *node, unsigned number, const uint8_t *port_info);
/* Drops the port's tables, as after a reset of the device. */
void port_forget_tables(struct port *port);
/* Drops only its SL2VL and arbitration tables. */
void port_forget_qos(struct port *port);
void vport_forget_tables(struct vport *vport);
