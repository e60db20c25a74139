/*
 * Reads a JSON dump a node at a time, so that memory does not follow the size of the file. A large
 * dump has half a million values, which jansson would take half a second to allocate. So plain
 * strings and numbers go into one flat array here, and jansson decodes whatever is not plain.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "core/base/error.h"

enum dump_type { DUMP_OTHER, DUMP_TRUE, DUMP_INTEGER, DUMP_STRING, DUMP_ARRAY, DUMP_OBJECT };

/* What an array or an object holds follows it. */
struct dump_value {
    enum dump_type type;
    uint32_t span;   /* this value and all those inside it */
    const char *key; /* "" unless it is a member of an object */
    union {
        const char *text;
        int64_t integer;
    };
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_DUMP_VALUE(item, parent)                                                          \
    for (const struct dump_value *item = (parent) + 1; item < (parent) + (parent)->span;           \
         item += item->span)
/* NOLINTEND(bugprone-macro-parentheses) */

/* NULL if there is no such member, or for NULL. */
const struct dump_value *dump_member(const struct dump_value *object, const char *key);
/* NULL unless the member is a string. */
const char *dump_member_text(const struct dump_value *object, const char *key);

/* What a dump says besides its nodes; 0 where it says nothing. */
struct dump_header {
    int64_t format;
    uint64_t origin_guid;
};

/* Returns 0 or an errno. It borrows the node. */
typedef int dump_node_reader(void *context, const struct dump_value *node, struct error *error);

/*
 * Gives each element of "nodes" to `take`. `head` holds what has been read from `in` already.
 * Returns 0 or an errno.
 */
int dump_stream_read(const char *path, const char *head, FILE *in, dump_node_reader *take,
                     void *context, struct dump_header *header, struct error *error);
