/* Writes the alias GUIDs that the SA has given out to their ports' GUIDInfo tables. */
#pragma once

#include "core/sweep/subnet.h"

struct alias_guids *alias_guids_new(struct subnet *subnet);
void alias_guids_free(struct alias_guids *aliases);

/* Writes what the SA has changed, and what had to wait for its port. */
void alias_guids_advance(struct alias_guids *aliases);
