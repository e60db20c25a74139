/* The series of each cable, labelled with both its ends and its tier. */
#pragma once

#include <stdio.h>

#include "core/map/map.h"

struct control;

/* `sm` is the value of the label that every series has. */
void metrics_write_links(struct control *control, const struct map *present, const char *sm,
                         FILE *out);
