/* The map in the state folder, in the stream's encoding, from which a restart begins. */
#pragma once

#include "core/base/state_writer.h"
#include "core/policy/policy.h"

/* Give it published maps with state_writer_save. NULL if the policy keeps no state. */
struct state_writer *saved_map_writer(const struct policy *policy);
/* The map, with that policy; or NULL, and a line in the log unless there is no file. */
const struct map *saved_map_read(const struct policy *policy);
