/* The nodes of a fabric under each name that a cabling plan may use for them. */
#pragma once

#include "core/fabric/fabric.h"

struct plan_names;

struct named_nodes {
    const uint32_t *items; /* indices of nodes; they last until the next search */
    size_t count;
    bool is_host; /* they are the adapters of a host, and the name does not say which */
};

/* Borrows the fabric. */
struct plan_names *plan_names_new(const struct fabric *fabric);
void plan_names_free(struct plan_names *names);

/*
 * Tries, in this order: a node's or a port's GUID; a description; the name inside a managed
 * switch's description, or a description without the host's domain; and a host's name. Case and the
 * number of spaces matter only between nodes that differ in nothing else.
 */
struct named_nodes plan_names_find(struct plan_names *names, const char *name);
