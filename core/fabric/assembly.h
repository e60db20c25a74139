/*
 * Puts a fabric together from the lines of a file. A reader adds nodes, and notes what each line
 * says of one end of a cable. Cables are connected at the end, once both of their ends agree.
 */
#pragma once

#include "core/base/file.h"
#include "core/base/guid_table.h"
#include "core/fabric/fabric.h"

enum { FABRIC_TEXT_LIMIT = 256 * MIB };

struct cable_end {
    const char *path;
    unsigned line;
    uint32_t node;
    uint64_t port, peer_port;
    uint64_t peer_key;
    const char *peer_name;   /* for messages */
    uint64_t peer_port_guid; /* 0 if the line gives none */
    struct link_rate rate;   /* with no lanes if the line gives none */
};

struct assembly {
    struct fabric *fabric;
    struct lines lines;
    struct error *error;
    uint64_t origin_guid; /* of the node that wrote the file, or 0 */

    struct guid_table *indices; /* from a node's key to its index */
    VECTOR(unsigned) node_lines;
    VECTOR(struct cable_end) ends;
    unsigned switch_count;

    const char *top_path;
    VECTOR(char *) included; /* the paths and texts of further files, which the ends point into */
    size_t included_size;
    /* Lines of no known kind: since the last record, and between records. */
    struct passed_lines {
        unsigned count, first;
    } trailing, inside;
    bool has_records;
};

/* Sets a message about the current line, and gives EINVAL. */
#define ASSEMBLY_FAIL(assembly, ...) lines_error(&(assembly)->lines, (assembly)->error, __VA_ARGS__)

/* A key is how a file's lines refer to a node. This one is made from a text and a number. */
uint64_t assembly_key(const char *text, uint64_t number);

/* The functions that return an int give 0, or an errno with a message about the current line. */
int assembly_add_node(struct assembly *assembly, uint64_t key, enum node_type type, uint64_t guid,
                      uint64_t port_count, const char *description);
int assembly_add_end(struct assembly *assembly, struct cable_end end);
/* Notes the LID of an endport, unless it is not a unicast LID. */
void assembly_set_lid(struct fabric_port *port, uint64_t lid, uint64_t lmc);
/* A line of no known kind. Those between records, unlike prompts around them, get a warning. */
void assembly_pass_over(struct assembly *assembly, char *line);
void assembly_note_record(struct assembly *assembly);
/* Frees the assembly. Returns the fabric, or NULL if the reader's `code` or a last check fails. */
struct fabric *assembly_finish(struct assembly *assembly, int code);

/* The output of ibnetdiscover, with or without -g, and the net files of ibsim. */
bool is_topology_node(char *line);
int read_topology(struct assembly *assembly);
/* The output of ibnetdiscover -p. */
bool is_port_list_row(char *line);
int read_port_list(struct assembly *assembly);
/* The output of iblinkinfo, with or without -l. */
bool is_link_info_row(char *line);
int read_link_info(struct assembly *assembly);
/* opensm-subnet.lst and ibdiagnet.lst. */
bool is_subnet_list_row(char *line);
int read_subnet_list(struct assembly *assembly);
