/* Metrics in Prometheus's text format. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct control;

/* On a large fabric each of these adds very many series. */
enum metrics_extra { METRICS_OF_LINKS = 1, METRICS_OF_TRAFFIC = 2 };

void metrics_write(struct control *control, unsigned extras, FILE *out);
/* The name lacks its weft_. One that ends in _total is that of a counter. */
void metrics_print_family(FILE *out, const char *name, const char *help);
