/*
 * The files that steer the routing engines, parsed. They are checked here for form alone: whether
 * they fit the fabric shows only when it is routed, so every item keeps its line number.
 */
#pragma once

#include "core/policy/findings.h"
#include "core/policy/options.h"
#include "core/policy/table_file.h"
#include "core/policy/torus_file.h"

enum guid_file_kind {
    FILE_ROOTS,
    FILE_COMPUTE_NODES,
    FILE_IO_NODES,
    FILE_ROUTING_ORDER,
    FILE_IDS,           /* GUID ID */
    FILE_IGNORED_PORTS, /* GUID [PORT] */
    FILE_HOP_WEIGHTS,   /* GUID PORT WEIGHT */
    FILE_PORT_ORDER,    /* GUID PORT... */
    GUID_FILE_KINDS
};

/* A line that lists several ports gives one entry for each. */
struct guid_entry {
    uint64_t guid;
    uint64_t value; /* the id or the weight */
    unsigned line;
    uint8_t port;
};

struct guid_file {
    char *path; /* NULL if the file is not in use */
    VECTOR(struct guid_entry) entries;
};

struct routing_files {
    struct guid_file lists[GUID_FILE_KINDS];
    /* Shared blocks, or NULL. */
    const struct table_file *tables, *lid_matrix;
    const struct torus_file *torus;
};

/*
 * A shared block. Only the files that a named engine uses are read. One that is missing is a
 * warning, and the engine goes without it.
 */
const struct routing_files *routing_files_load(const struct options *options,
                                               struct findings *findings);
