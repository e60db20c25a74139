/* The fabric as a topology.conf for Slurm. */
#pragma once

#include <stdio.h>

#include "core/base/error.h"
#include "core/map/map.h"

struct slurm_settings {
    const char *rail; /* words of an adapter's description, or NULL */
    bool as_blocks;   /* for the block plugin, not the tree plugin */
};

/* Returns 0, or ENOENT if no adapter is on the rail. */
int slurm_write_topology(const struct map *map, const struct slurm_settings *settings, FILE *out,
                         struct error *error);
