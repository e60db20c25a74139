/* Finds the node or port that an administrator means. */
#pragma once

#include "core/base/error.h"
#include "core/control/name_index.h"

/*
 * Takes NODE or NODE:PORT, where NODE is a node GUID, a port GUID, a LID, a description, or whole
 * words of one that fit one node. The port is 0 when the text names a whole node.
 * Returns 0 or an errno.
 */
int lookup_port(const struct map *map, const char *text, struct port_ref *found,
                struct error *error);
/* The length of NODE in NODE:PORT or NODE[PORT], or 0 if the text has neither form. */
size_t split_port(const char *text, unsigned *port);
/* The same for one of many names. `index` may be NULL, and is otherwise as for lookup_member. */
int lookup_indexed(const struct map *map, struct name_index **index, const char *text,
                   struct port_ref *found, struct error *error);
/* Whether `text` holds `name` as whole words, in any case. */
bool mentions_name(const char *text, const char *name);
/* The same as lookup_port, but gives the port that holds a LID: port 0 of a switch, or an adapter's
 * own. */
int lookup_endport(const struct map *map, const char *text, struct port_ref *found,
                   struct error *error);
/*
 * The same for a member of a partition, where a mistake lets a stranger in: a LID must be written
 * as lid:NUMBER, and a virtual port is not found by the name that its guest gave it.
 * A GUID may be that of an absent port. `*index` starts as NULL, speeds up later
 * calls on the same map, and is the caller's to free.
 */
int lookup_member(const struct map *map, struct name_index **index, const char *text,
                  uint64_t *port_guid, struct error *error);
/*
 * Finds a virtual port by its GUID, its own LID or all of its description, unless a node fits the
 * text. Returns 0, ENOTUNIQ, or ENOENT with no message.
 */
int lookup_vport(const struct map *map, const char *text, struct vport_ref *found,
                 struct error *error);
