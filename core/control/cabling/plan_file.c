/*
 * The top of the file is read with each separator in turn, until one gives a row of headings.
 * Failing that, the plan has no headings and begins at the first row that looks like a cable.
 */
#include "core/control/cabling/plan_file.h"

#include <csv.h>
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "core/base/file.h"
#include "core/base/text.h"
#include "core/control/cabling/plan_columns.h"
#include "core/control/lookup.h"

enum { LINES_SEARCHED = 100, CELL_SIZE = PLAN_MAX_NAME + 2, STOP = -1 };

struct reader {
    struct cabling_plan *plan;
    struct error *error;
    struct lines lines;
    /* Returns 0, an errno or STOP. */
    int (*take_row)(struct reader *reader);
    int code;
    bool has_ended_row;
    char *cells[PLAN_MAX_COLUMNS];
    size_t cell_count;
    struct plan_columns columns;
    unsigned first_line; /* of the cables; 0 until it is known */
    char texts[PLAN_MAX_COLUMNS][CELL_SIZE];
};

/* Keeps one byte more than a name may have, so that a longer one shows. */
static void add_cell(void *bytes, size_t size, void *context)
{
    struct reader *reader = context;
    if (reader->cell_count == PLAN_MAX_COLUMNS)
        return;
    char *text = reader->texts[reader->cell_count], *out = text;
    for (const char *in = bytes; size && out < text + CELL_SIZE - 1; in++, size--)
        if (!isspace((unsigned char)*in))
            *out++ = *in;
        else if (out > text && out[-1] != ' ')
            *out++ = ' ';
    *out = '\0';
    reader->cells[reader->cell_count++] = text_trim(text);
}

static void end_row(int terminator, void *context)
{
    struct reader *reader = context;
    (void)terminator;
    reader->has_ended_row = true;
    if (!reader->code)
        reader->code = reader->take_row(reader);
    reader->cell_count = 0;
}

/* libcsv is given a line at a time, so that a row is known by the line on which it starts. */
static int read_rows(struct reader *reader, const char *text, char separator, unsigned last_line,
                     int (*take_row)(struct reader *reader))
{
    struct csv_parser parser;
    csv_init(&parser, CSV_REPALL_NL);
    csv_set_delim(&parser, separator);
    csv_set_blk_size(&parser, MIB);
    reader->take_row = take_row;
    reader->code = 0;
    reader->cell_count = 0;
    bool is_in_row = false;
    for (unsigned line = 1; *text && !reader->code && line <= last_line; line++) {
        size_t length = strcspn(text, "\n");
        if (!is_in_row)
            reader->lines.number = line;
        csv_parse(&parser, text, length, add_cell, end_row, reader);
        reader->has_ended_row = false;
        csv_parse(&parser, "\n", 1, add_cell, end_row, reader);
        is_in_row = !reader->has_ended_row;
        text += length + (text[length] != '\0');
    }
    if (!reader->code && is_in_row && last_line == UINT_MAX)
        reader->code = lines_error(&reader->lines, reader->error,
                                   "a quotation mark in this row is never closed");
    csv_free(&parser);
    return reader->code == STOP ? 0 : reader->code;
}

/* As in 5, 05, P5, Port 5, and the 5.0 of a column that was formatted as decimals. */
static bool read_port_number(const char *text, unsigned *port)
{
    text += strncasecmp(text, "port", 4) == 0 ? 4 : *text && strchr("Pp#'", *text);
    text += *text == ' ';
    if (!isdigit((unsigned char)*text))
        return false;
    char *rest;
    unsigned long number = strtoul(text, &rest, 10);
    if ((*rest == '.' || *rest == ',') && strspn(rest + 1, "0") <= 2)
        rest += 1 + strspn(rest + 1, "0");
    if (*rest || number < 1 || number > MAX_PORTS)
        return false;
    *port = number;
    return true;
}

/* A row such as "leaf1,5,spine,1" has the words of headings, but no heading is a port. */
static enum heading_verdict read_headings(struct reader *reader, struct plan_columns *columns)
{
    unsigned port;
    for (size_t i = 0; i < reader->cell_count; i++)
        if (read_port_number(reader->cells[i], &port)
                ? strncasecmp(reader->cells[i], "port", 4) != 0
                : split_port(reader->cells[i], &port) != 0)
            return HEADINGS_NONE;
    return plan_columns_find(reader->cells, reader->cell_count, columns);
}

static int find_headings(struct reader *reader)
{
    enum heading_verdict verdict = read_headings(reader, &reader->columns);
    if (verdict == HEADINGS_UNCLEAR)
        return lines_error(&reader->lines, reader->error,
                           "these headings do not tell which columns hold the two ends of a cable; "
                           "call those From, From port, To and To port, and the others otherwise");
    if (verdict == HEADINGS_NONE)
        return 0;
    reader->first_line = reader->lines.number + 1;
    return STOP;
}

static int find_first_cable(struct reader *reader)
{
    char **cells = reader->cells;
    unsigned port;
    if (reader->cell_count >= 4 && !read_port_number(cells[0], &port) &&
        !read_port_number(cells[2], &port) && *cells[0] && *cells[2] &&
        (read_port_number(cells[1], &port) || read_port_number(cells[3], &port)))
        reader->columns = (struct plan_columns){{{0, NO_COLUMN, 1}, {2, NO_COLUMN, 3}}};
    else if (reader->cell_count >= 2 && *cells[0] && *cells[1] &&
             (split_port(cells[0], &port) || split_port(cells[1], &port)))
        reader->columns =
            (struct plan_columns){{{0, NO_COLUMN, NO_COLUMN}, {1, NO_COLUMN, NO_COLUMN}}};
    else
        return 0;
    reader->first_line = reader->lines.number;
    return STOP;
}

bool plan_word_means_nothing(const char *text)
{
    static const char *const words[] = {"-",     "--",     "n/a",      "na",   "none", "spare",
                                        "empty", "unused", "reserved", "free", "tbd"};
    int first = tolower((unsigned char)*text);
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (first == *words[i] && strcasecmp(text, words[i]) == 0)
            return true;
    return false;
}

static char *cell_at(struct reader *reader, int column)
{
    static char empty[1];
    return column == NO_COLUMN || (size_t)column >= reader->cell_count ||
                   plan_word_means_nothing(reader->cells[column])
               ? empty
               : reader->cells[column];
}

/* Cuts the port off NAME:PORT or NAME[PORT], or off ADAPTER/PORT if `slash_too`. */
static void cut_port(char *text, bool slash_too, unsigned *port)
{
    uint64_t guid;
    char *slash = slash_too ? strrchr(text, '/') : NULL;
    size_t length = text_guid(text, &guid) ? 0 : split_port(text, port);
    if (!length && slash && read_port_number(slash + 1, port))
        length = slash - text;
    if (length)
        text[length] = '\0';
}

/* The end borrows the cells. */
static int read_end(struct reader *reader, struct end_columns columns, struct plan_end *end)
{
    char *port = cell_at(reader, columns.port), *adapter = cell_at(reader, columns.adapter);
    end->node = cell_at(reader, columns.node);
    if (strlen(end->node) > PLAN_MAX_NAME)
        return lines_error(&reader->lines, reader->error,
                           "the name \"%.40s...\" is longer than any node's", end->node);
    if (!*port) {
        cut_port(end->node, false, &end->port);
    } else if (!read_port_number(port, &end->port)) {
        if (*adapter || !isalpha((unsigned char)*port))
            return lines_error(&reader->lines, reader->error,
                               "\"%s\" is no port: write the number, from 1 to %d, that weftctl "
                               "links shows",
                               port, MAX_PORTS);
        adapter = port;
    }
    if (!end->port)
        cut_port(adapter, true, &end->port);
    end->adapter = adapter;
    if (end->port > MAX_PORTS)
        return lines_error(&reader->lines, reader->error, "no node has a port %u; the last is %d",
                           end->port, MAX_PORTS);
    return 0;
}

static void keep_end(struct plan_end *end)
{
    size_t node_length = strlen(end->node), adapter_length = strlen(end->adapter);
    char *texts = xmalloc(node_length + adapter_length + 2), *adapter = texts + node_length + 1;
    text_sanitize(texts, end->node, node_length);
    text_sanitize(adapter, end->adapter, adapter_length);
    end->node = texts;
    end->adapter = adapter;
}

static bool is_blank(struct reader *reader, struct end_columns columns)
{
    return !*cell_at(reader, columns.node) && !*cell_at(reader, columns.port);
}

/* Sheets that were pasted together repeat their headings, perhaps in another order. */
static bool is_row_of_headings(struct reader *reader)
{
    struct plan_columns columns;
    if (read_headings(reader, &columns) != HEADINGS_FOUND)
        return false;
    reader->columns = columns;
    return true;
}

/* A row with only one end is a spare port, a subheading or a total. */
static int read_cable(struct reader *reader)
{
    const struct end_columns *columns = reader->columns.ends;
    if (reader->lines.number < reader->first_line || is_blank(reader, columns[0]) ||
        is_blank(reader, columns[1]) || *cell_at(reader, columns[0].node) == '#' ||
        is_row_of_headings(reader))
        return 0;
    struct plan_cable cable = {.line = reader->lines.number};
    for (size_t i = 0; i < 2; i++) {
        if (read_end(reader, columns[i], &cable.ends[i]))
            return EINVAL;
        if (!*cable.ends[i].node)
            return lines_error(&reader->lines, reader->error,
                               "a port has no node beside it; if cells are merged, write the name "
                               "in every row");
    }
    if (reader->plan->cables.count == PLAN_MAX_CABLES)
        return error_set(reader->error, EFBIG, "%s: more than the limit of %d cables",
                         reader->plan->path, PLAN_MAX_CABLES);
    keep_end(&cable.ends[0]);
    keep_end(&cable.ends[1]);
    VECTOR_PUSH(&reader->plan->cables, cable);
    return 0;
}

static int read_text(struct reader *reader, const char *text)
{
    static int (*const searches[])(struct reader * reader) = {find_headings, find_first_cable};
    for (size_t i = 0; i < ARRAY_SIZE(searches); i++)
        for (const char *separator = "\t;,|"; *separator; separator++) {
            int code = read_rows(reader, text, *separator, LINES_SEARCHED, searches[i]);
            if (code || reader->first_line)
                return code ? code : read_rows(reader, text, *separator, UINT_MAX, read_cable);
        }
    return error_set(reader->error, EINVAL,
                     "%s: no row has the headings of a cabling plan, such as From, From port, To "
                     "and To port",
                     reader->plan->path);
}

static bool has_ending(const char *path, const char *const *endings)
{
    const char *dot = strrchr(path, '.');
    while (dot && *endings && strcasecmp(dot + 1, *endings) != 0)
        endings++;
    return dot && *endings;
}

static bool is_workbook(const char *path)
{
    return has_ending(path, (const char *[]){"xlsx", "xls", "ods", NULL});
}

bool plan_has_its_name(const char *path)
{
    return has_ending(path, (const char *[]){"csv", "tsv", NULL}) || is_workbook(path);
}

int plan_file_read(const char *path, struct cabling_plan *plan, struct error *error)
{
    *plan = (struct cabling_plan){.path = path};
    if (is_workbook(path))
        return error_set(error, EINVAL, "%s: save the sheet of cables as CSV, and name that", path);
    char *text;
    int code = file_read_limited(path, PLAN_SIZE_LIMIT, &text, error);
    if (code)
        return code;
    struct reader *reader = NEW(struct reader);
    reader->plan = plan;
    reader->error = error;
    reader->lines.path = path;
    code = read_text(reader, text);
    if (!code && !plan->cables.count)
        code = error_set(error, EINVAL, "%s: no row names both ends of a cable", path);
    free(reader);
    free(text);
    return code;
}

void cabling_plan_destroy(struct cabling_plan *plan)
{
    VECTOR_FOR_EACH(cable, &plan->cables) {
        free(cable->ends[0].node);
        free(cable->ends[1].node);
    }
    VECTOR_FREE(&plan->cables);
}
