/* The cables of a map as a cabling plan, to start a spreadsheet from. */
#pragma once

#include <stdio.h>

#include "core/map/map.h"

void plan_export(const struct map *map, FILE *out);
