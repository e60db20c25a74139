/*
 * The hosts of a map. A host's name is the first word of its adapters' descriptions, and the rest
 * names the rail. An adapter whose cable is down is not in the map, and so not here.
 */
#pragma once

#include "core/control/host_list.h"
#include "core/map/map.h"

struct host_adapter {
    struct host_name host;
    struct host_name rail; /* trimmed, and perhaps empty */
    struct port_ref port;  /* an adapter with two ports in the subnet is listed twice */
    uint64_t port_guid;
};

/* The adapters of one host, by rail and then by port. There is at least one. */
struct host_adapters {
    const struct host_adapter *items;
    size_t count;
};

struct host_index {
    VECTOR(struct host_adapter) adapters; /* those of one host stand together */
    VECTOR(struct host_adapters) hosts;   /* by name, in the order of host_name_compare */
    /* Ports whose descriptions name no host, or a host that several claim to be. */
    unsigned nameless_adapters;
    struct guid_table *by_name, *by_short_name;
};

/* It keeps no pointer into the map. */
struct host_index host_index_new(const struct map *map);
void host_index_destroy(struct host_index *index);

/*
 * Finds the host of that name, or else the only one that differs from it just in case or in having
 * or lacking a domain. Returns 0 or an errno.
 */
int host_index_find(const struct host_index *index, const char *name, struct host_adapters *found,
                    struct error *error);

/* By rail, in natural order, and then by port. Adapters that are equal are on the same rail. */
int host_rail_compare(const struct host_adapter *a, const struct host_adapter *b);
/* The order in which Slurm lists hosts: node9 comes before node10. */
int host_name_compare(const char *a, const char *b);
/* The length of a name without the number at its end. */
int host_name_stem_length(const char *name);
/* False for a maker's description, or that of a host that has no name yet. */
bool description_names_host(const char *description);
/* Of the first word of `name`, in any case and without its domain. It is stored. */
uint64_t host_short_name_hash(const char *name);
/* The length of the name at the start of `text`, if a space or the end follows; else 0. */
int plain_name_length(const char *text);
