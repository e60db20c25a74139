/*
 * Finds all that a word stands for: a NODE or a PORT, a host with all its adapters, or a list of
 * these as Slurm writes it. It also knows the nodes that have left.
 */
#pragma once

#include "core/control/command.h"
#include "core/control/history/entry.h"
#include "core/control/host_index.h"
#include "core/control/name_index.h"
#include "core/sweep/port_table.h"

struct selection {
    const struct map *present; /* borrowed */
    const struct map *map;     /* the same with what has left; see watch_recall */
    port_list ports;           /* in that map, each once; port 0 is a whole node */
    VECTOR(uint64_t) hosts;    /* the host_key of each host that was named */

    struct guid_table *chosen;
    struct host_index host_indices[2]; /* each of these is made when it is first needed */
    bool has_host_index[2];
    struct name_index *names[2];
};

/* `control` may be NULL. */
struct selection selection_new(struct control *control, const struct map *map);
void selection_destroy(struct selection *selection);
void selection_clear(struct selection *selection);

/* Returns 0 or an errno. */
int selection_add(struct selection *selection, const char *text, struct error *error);
/* Adds only a host or a list of them; ENOENT, with no message, for a word that is neither. */
int selection_add_hosts(struct selection *selection, const char *text, struct error *error);

static inline bool selection_is_present(const struct selection *selection, struct port_ref ref)
{
    return map_node(selection->present, ref.node) != NULL;
}

/* The numbered ports, or for a whole node those that have or had a cable. The caller frees it. */
port_list selection_list_ports(const struct selection *selection);
/* The same with the far end of each. */
port_list selection_list_ends(const struct selection *selection);
void selection_fill_filter(const struct selection *selection, struct entry_filter *filter);
