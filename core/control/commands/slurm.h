/* The fabric as a topology.conf for Slurm's tree plugin. */
#pragma once

#include <stdio.h>

#include "core/map/map.h"

void slurm_write_topology(const struct map *map, FILE *out);
