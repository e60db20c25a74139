/*
 * One command of weftctl. It prints its own answer, as text or as JSON, so the same function
 * serves the control socket and, on a map made from a FABRIC, weftctl with no daemon.
 * Adding one takes a function and a row in commands/table.c.
 */
#pragma once

#include <errno.h>
#include <jansson.h>
#include <stdio.h>

#include "core/base/error.h"
#include "core/base/journal.h"
#include "core/base/vector.h"
#include "core/map/map.h"

/* What a command returns for a wrong command line. */
enum { WRONG_USAGE = EBADRQC };

struct control;
struct fabric_variation;
struct request;
struct view;

enum command_flag {
    NEEDS_DAEMON = 1 << 0,
    NEEDS_MAP = 1 << 1,
    NEEDS_ROUTES = 1 << 2, /* offline, the fabric is routed first */
    TAKES_FABRIC = 1 << 3, /* one more argument, if there is one, is a FABRIC to work on offline */
    IS_BULKY = 1 << 4,     /* it gives way to the threads that serve the fabric */
    TAKES_FLAGS = 1 << 5,  /* options that it does not know are arguments, for it to pass on */
    IS_BINARY = 1 << 6,    /* it prints hexadecimal, which weftctl turns into bytes */
    IS_QUERY = 1 << 7,     /* readers may run it; if it can also order, see request_check_order */
    SHOWS_AGE = 1 << 8,    /* on a standby, its text ends with the age of the view */
};

/* Of a request from someone who may order, and so of a file that it carries. */
enum { MAX_INPUT_SIZE = 16 << 20, MAX_INPUT_VALUES = 1 << 19 };

struct command {
    const char *name;
    const char *usage; /* what follows the name */
    const char *summary;
    int (*run)(struct request *request, struct error *error);
    unsigned flags;
    unsigned fewest, most; /* arguments */
    const char *options;   /* such as "tables node=", where = marks one that takes a value */
};

/* The commands that the daemon serves. The last row has no name. */
extern const struct command control_commands[];

/* All zeros is an empty one. */
struct request {
    const struct command *command;
    VECTOR(const char *) arguments;
    json_t *options;
    const json_t *input; /* the content of a FILE argument, or NULL */
    bool json;
    FILE *out;
    bool has_answered;     /* reply() has printed */
    const struct map *map; /* held until the request is freed; never NULL with NEEDS_MAP */

    /* In the daemon only. */
    struct control *control;
    struct view *view; /* where `map` came from */
    int connection;
    bool may_only_read;
    const char *sudo_user; /* what the client says; may be NULL */
    /* For the history: whether it gave an order, and about which port, if any. */
    bool is_order;
    struct place subject, subject_peer;

    /* In weftctl only. */
    const char *control_path; /* NULL for the default */
    const struct fabric_variation *variation;
    const char *origin; /* the node of a FABRIC whose subnet counts, or NULL */

    struct guid_table *name_counts; /* see output.c */
};

/* NULL if the table has no such command. */
const struct command *command_find(const struct command *table, const char *name);

/*
 * Sorts the words after the command's name into options and arguments, and checks both. The
 * request keeps pointers to the words. Returns 0 or EINVAL.
 */
int request_parse(struct request *request, const char *const *words, size_t count,
                  struct error *error);
/* Frees what the request holds, but not `out`. */
void request_release(struct request *request);

/* EACCES if the client may only read. Otherwise the request is noted as an order. */
int request_check_order(struct request *request, struct error *error);

/* NULL past the last one. */
const char *request_argument(const struct request *request, size_t index);
/* The value of an option, "" if it takes none, or NULL if it was not given. */
const char *request_option(const struct request *request, const char *name);
/* Reads `text` as a number from `lowest` to `highest`; `what` names it in the message. */
int parse_number(const char *text, const char *what, uint64_t lowest, uint64_t highest,
                 uint64_t *number, struct error *error);
