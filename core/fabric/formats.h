/* What the sources of a fabric share. Code outside this folder calls fabric_load. */
#pragma once

#include "core/fabric/fabric.h"

/* Of generated cables, and of those for which a file gives none. */
#define DEFAULT_RATE ((struct link_rate){4, SPEED_HDR})

/* The GUID of the nth node that has none of its own, with room above it for port GUIDs. */
static inline uint64_t invented_guid(uint32_t index)
{
    return UINT64_C(0x0002c90300000000) + ((uint64_t)(index + 1) << 8);
}

/* How ibnetdiscover spells each type of node, by enum node_type. */
struct node_spelling {
    char letter; /* starts the node's name */
    const char *record, *guid_key, *in_port_list;
};

extern const struct node_spelling node_spellings[NODE_ROUTER + 1];

/* Whether the text starts with a word and a colon, as a shape does. */
bool shape_is_named(const char *text);
/* Builds a shape such as fattree:36,3. `seed` drives the random ones. Returns NULL on failure. */
struct fabric *shape_generate(const char *text, uint64_t seed, struct error *error);

/* Reads a file of any kind. `path` is for messages. NULL on failure. */
struct fabric *fabric_read(const char *path, FILE *in, struct error *error);
/* The same for a JSON dump, of which `head` has been read already. */
struct fabric *fabric_read_json(const char *path, const char *head, FILE *in, struct error *error);
