/* Which partition a word means, and whether its members have their keys. */
#pragma once

#include "core/control/command.h"
#include "core/policy/partitions.h"

/* By name or P_Key. Returns 0 or an errno. */
int find_partition(const struct policy *policy, const char *word, const struct partition **found,
                   struct error *error);

/* What the map's policy gives the endpoint. `scratch` is room for the work. */
enum membership wanted_membership(const struct map *map, const struct endpoint *endpoint,
                                  uint16_t pkey, struct wanted_pkeys *scratch);
/* Why the endpoint does not have the membership that it should, or NULL. */
const char *membership_shortfall(const struct map *map, const struct endpoint *endpoint,
                                 uint16_t pkey, enum membership wanted);
/* The switch port that holds the endport's keys too; its node is NO_NODE if there is none. */
struct port_ref enforcing_switch_port(const struct map *map, struct port_ref endport);

json_t *json_pkey(uint16_t pkey);
