/* Prints the answer of a command: as JSON, or as text and tables for people. */
#pragma once

#include "core/control/command.h"
#include "core/control/values.h"

/* Prints sanitised text in double quotes, with a backslash before each quote and backslash. */
void print_quoted(FILE *out, const char *text);
/* Prints a value for people: a port as NODE:PORT, null as a dash, an array with commas. */
void print_value(struct request *request, FILE *out, const json_t *value);

/* For a request with no map: notes a node's name, so that shared names are shown with a GUID. */
void request_count_name(struct request *request, const char *name);

/* Prints an answer, as JSON or through `print`, and drops the reference. Returns 0. */
int reply(struct request *request, json_t *answer,
          void (*print)(struct request *request, const json_t *answer));
/* An answer that is one bare value, or an object with that one member. Returns 0. */
int reply_value(struct request *request, const char *key, json_t *value);
/* An answer that is one sentence, or {"message"}. Returns 0. */
int reply_message(struct request *request, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* The same, with more members for JSON, of which people see "warnings". Drops the reference. */
int reply_fields(struct request *request, json_t *fields, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* A column of a table. The last one has no key. A row may have other members, which only JSON
 * shows. */
struct heading {
    const char *key, *title;
};

typedef VECTOR(const struct node *) node_list;

/* The order for lists, since the map's own follows the chances of discovery. Free the result. */
node_list nodes_by_name(const struct map *map);

/* A list of any length. Its rows are never all held as JSON values. */
struct listing;

struct listing *listing_open(struct request *request, const struct heading *columns);
/* Drops the reference to the row. */
void listing_add(struct listing *listing, json_t *row);
/* Finishes and frees the list; people see `if_empty` when it has no rows. Returns 0. */
int listing_close(struct listing *listing, const char *if_empty);

/* Prints an array of objects as a table for people. */
void print_table(struct request *request, const struct heading *columns, const json_t *rows);
