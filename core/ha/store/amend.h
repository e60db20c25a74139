/* Gives standing orders: each is checked against the subnet, and then put in the store. */
#pragma once

#include "core/ha/store/store.h"

/* Each returns 0, or an errno with the reason. Port 0 stands for a whole switch. */
int store_drain(struct store *store, const struct map *map, uint64_t node_guid, uint8_t port,
                struct error *error);
/* The node need not be in the subnet, and a link may be named by either end. */
void store_undrain(struct store *store, const struct map *map, uint64_t node_guid, uint8_t port);
/* `change` is as in partition_edits.h. */
int store_edit_partitions(struct store *store, const struct policy *policy, const char *change,
                          struct error *error);
