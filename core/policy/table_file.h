/*
 * Dumped forwarding tables and LID matrices. Both are a list of switches, each with a row for each
 * LID: its output port in a table, and the hops by way of each port in a matrix.
 */
#pragma once

#include "core/base/error.h"
#include "core/base/vector.h"
#include "core/wire/ib.h"

/* Rows of one width, for consecutive LIDs on consecutive lines. */
struct row_run {
    size_t offset; /* in `bytes` */
    unsigned line;
    uint16_t lid, count, width;
};

struct dumped_switch {
    uint64_t guid;
    unsigned line;
    VECTOR(struct row_run) runs;
};

struct table_file {
    char *path;
    VECTOR(struct dumped_switch) switches;
    VECTOR(uint8_t) bytes;
    /* By LID: the port GUID that the file gives for it, or 0; and the first line that does. */
    uint64_t owners[MAX_UNICAST_LID + 1];
    unsigned owner_lines[MAX_UNICAST_LID + 1];
};

/* Reads the output of dump_fts or ibroute, or an lfts or fdbs dump. A shared block, or NULL. */
const struct table_file *table_file_load(const char *path, struct error *error);
/* The same for a LID matrix dump. */
const struct table_file *lid_matrix_load(const char *path, struct error *error);
