/* The hosts of a subnet, as the descriptions of their adapters name them, each under one switch. */
#pragma once

#include <stdio.h>

#include "core/control/host_index.h"
#include "routing/graph.h"

struct host {
    char name[DESCRIPTION_SIZE + 1];
    uint32_t home; /* a switch of the graph */
};

struct hosts {
    VECTOR(struct host) list; /* by home, then by name */
    unsigned nameless_adapters, adapters_on_rail;
};

/* `rail` may be NULL. Free the list with VECTOR_FREE. */
struct hosts hosts_place(const struct graph *graph, const char *rail);
/* As in node[01-04,07],login. */
void hosts_print_ranges(FILE *out, const struct host *hosts, size_t count);
