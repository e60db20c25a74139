/* Metrics in Prometheus's text format. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct control;

/* `traffic` adds the data counters of every port, which on a large fabric are many. */
void metrics_write(struct control *control, bool traffic, FILE *out);
