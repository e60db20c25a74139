/* Finds the node or port that an administrator means. */
#pragma once

#include "core/base/error.h"
#include "core/map/map.h"

/*
 * Takes NODE or NODE:PORT, where NODE is a node GUID, a port GUID, a LID, a description, or whole
 * words of one that fit one node. The port is 0 when the text names a whole node.
 * Returns 0 or an errno.
 */
int lookup_port(const struct map *map, const char *text, struct port_ref *found,
                struct error *error);
/* Whether `text` holds `name` as whole words, in any case. */
bool mentions_name(const char *text, const char *name);
/* The same as lookup_port, but gives the port that holds a LID: port 0 of a switch, or an adapter's
 * own. */
int lookup_endport(const struct map *map, const char *text, struct port_ref *found,
                   struct error *error);
