/* A plain topology, for the emulator and offline commands: nodes and cables, with no SM state. */
#pragma once

#include <stdio.h>

#include "core/base/error.h"
#include "core/base/vector.h"
#include "core/wire/ib.h"
#include "core/wire/rate.h"

#define FABRIC_NO_NODE UINT32_MAX

/* More than the LID space holds, so that running out of LIDs can be tried. */
enum { FABRIC_MAX_NODES = 65536, FABRIC_MAX_SWITCHES = 16384 };

struct fabric_port {
    uint32_t peer; /* an index into nodes, or FABRIC_NO_NODE with no cable */
    uint8_t peer_port;
    struct link_rate rate;       /* of the cable, the same at both ends */
    struct link_rate capability; /* the best that both ends support; no lanes if it is not known */
    /* Endports only: port 0 of a switch, and the ports of other nodes. */
    uint64_t guid;
    uint16_t lid; /* as the file recorded it, or 0 */
    uint8_t lmc;
};

struct fabric_node {
    enum node_type type;
    uint64_t guid, system_guid;
    uint32_t vendor_id;
    uint16_t device_id;
    bool enhanced_port0;
    char description[DESCRIPTION_SIZE + 1];
    char *name; /* the quoted name in a topology file, such as H-0002c90300000010 */
    uint8_t port_count;
    struct fabric_port *ports; /* 0 .. port_count */
};

struct fabric {
    VECTOR(struct fabric_node) nodes;
    /* Where a program runs unless told otherwise: the node that wrote the file, or the first CA. */
    uint32_t origin;
};

/* What --cut, --shuffle and --seed ask for. */
struct fabric_variation {
    double cut_percent; /* of the links between switches; the fabric stays connected */
    bool shuffle;       /* GUIDs and port numbers */
    uint64_t seed;
};

/* Records a flag, named "cut", "shuffle" (which takes no value) or "seed". Returns 0 or EINVAL. */
int fabric_variation_set(struct fabric_variation *variation, const char *flag, const char *value,
                         struct error *error);
/* Cuts and shuffles. It cuts fewer links than asked if more would split the fabric. */
void fabric_vary(struct fabric *fabric, const struct fabric_variation *variation);

struct fabric *fabric_new(void);
void fabric_free(struct fabric *fabric);
/* Adds a node with no cables, named and numbered as by fabric_set_guid; returns its index. */
uint32_t fabric_add_node(struct fabric *fabric, enum node_type type, uint64_t guid,
                         uint8_t port_count, const char *description);
/* Also sets the system GUID, the name, and each endport's GUID to `guid` plus its number. */
void fabric_set_guid(struct fabric_node *node, uint64_t guid);
void fabric_connect(struct fabric *fabric, uint32_t a, uint8_t a_port, uint32_t b, uint8_t b_port,
                    struct link_rate rate);
/* Removes the cable on a port, if it has one. */
void fabric_disconnect(struct fabric *fabric, uint32_t node, uint8_t port);
/* The endport that a program on the node uses: port 0 of a switch, or the first with a cable. */
unsigned fabric_first_endport(const struct fabric_node *node);

/*
 * Loads a FABRIC: a shape such as fattree:36,3, or a file in a form of docs/fabrics.md.
 * `variation` may be NULL. Returns NULL on failure.
 */
struct fabric *fabric_load(const char *source, const struct fabric_variation *variation,
                           struct error *error);
/* Prints the fabric as ibnetdiscover would, in a form that ibsim loads too. */
void fabric_write(const struct fabric *fabric, FILE *out);

/* By name, node or port GUID, or description; FABRIC_NO_NODE if there is none. */
uint32_t fabric_find_node(const struct fabric *fabric, const char *name);

struct fabric_outside {
    size_t count;
    const struct fabric_node *example; /* a switch if there is one */
};

/* The nodes that an SM on this port would not find. With 0, on the origin's first endport. */
struct fabric_outside fabric_outside_subnet(const struct fabric *fabric, uint64_t port_guid);
