/* What the commands share for printing: JSON values, and lists that are a table or an array. */
#pragma once

#include <time.h>

#include "core/control/command.h"

enum { GUID_TEXT_SIZE = sizeof "0x0123456789abcdef" };

/* Writes 0x and 16 digits, with the final NUL. */
void format_guid(char *text, uint64_t guid);

/* As in 4xHDR. */
struct name rate_text(struct link_rate rate);
/* As in "3 ms", "41 s" or "2.5 h". */
struct name duration_text(int64_t duration);

/* A string, formatted and then sanitised. */
json_t *json_text(const char *format, ...) __attribute__((format(printf, 1, 2)));
json_t *json_guid(uint64_t guid);
/* In UTC, as in 2027-01-02T12:00:00.000Z. */
json_t *json_time(struct timespec time);
/* {"node", "guid", "port"}: the form in which every answer names a port. */
json_t *json_place(const char *description, uint64_t guid, unsigned port);
/* The same from a map; null if it has no such node. */
json_t *json_port(const struct map *map, struct port_ref ref);
/* The keys that a port holds, as strings such as "0xffff". */
json_t *json_pkeys(const struct port *port);

/* Shorthands for a member of an object. A missing one gives "" or 0. */
const char *member_text(const json_t *object, const char *key);
double member_number(const json_t *object, const char *key);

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

/* The last one has no key. A row may have other members, which only JSON shows. */
struct column {
    const char *key, *title;
};

/* A list of any length. Its rows are never all held as JSON values. */
struct listing;

struct listing *listing_open(struct request *request, const struct column *columns);
/* Drops the reference to the row. */
void listing_add(struct listing *listing, json_t *row);
/* Finishes and frees the list; people see `if_empty` when it has no rows. Returns 0. */
int listing_close(struct listing *listing, const char *if_empty);

/* Prints an array of objects as a table for people. */
void print_table(struct request *request, const struct column *columns, const json_t *rows);
