/* Keeps the groups of the partition file as the policy describes them. */
#pragma once

#include "sa/state.h"

/*
 * Learns how many MLIDs the switches hold, and creates, changes or frees the configured groups.
 * Call it with no lock held.
 */
void sa_configure_groups(struct sa *sa, const struct map *map);
