#include "core/control/output.h"

#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/text.h"

enum { JSON_FLAGS = JSON_COMPACT | JSON_REAL_PRECISION(12), MAX_COLUMNS = 12 };

void request_count_name(struct request *request, const char *name)
{
    uint64_t hash = text_hash(name), count = 0;
    guid_table_find(request->name_counts, hash, &count);
    guid_table_put(&request->name_counts, hash, count + 1);
}

static int compare_by_name(const void *left, const void *right)
{
    const struct node *a = *(const struct node *const *)left,
                      *b = *(const struct node *const *)right;
    int order = strverscmp(a->description, b->description);
    return order ? order : COMPARE(a->guid, b->guid);
}

node_list nodes_by_name(const struct map *map)
{
    node_list nodes = {0};
    FOR_EACH_NODE(node, map)
        VECTOR_PUSH(&nodes, node);
    VECTOR_SORT(&nodes, compare_by_name);
    return nodes;
}

/* Switches often keep their factory description, which then tells an administrator nothing. */
static bool name_is_unique(struct request *request, const char *name)
{
    if (request->map && !request->name_counts)
        FOR_EACH_NODE(node, request->map)
            request_count_name(request, node->description);
    uint64_t count = 0;
    guid_table_find(request->name_counts, text_hash(name), &count);
    /* A node that has left is not counted. */
    return *name && (count == 1 || (!count && request->map));
}

static void print_place(struct request *request, FILE *out, const json_t *place)
{
    const char *name = member_text(place, "node");
    unsigned port = (unsigned)member_number(place, "port");
    bool is_unique = !*member_text(place, "guid") || name_is_unique(request, name);
    fputs(is_unique ? name : member_text(place, "guid"), out);
    if (port)
        fprintf(out, ":%u", port);
    if (!is_unique && *name)
        fprintf(out, " (%s)", name);
    if (member_number(place, "vport"))
        fprintf(out, " vport %.0f", member_number(place, "vport"));
}

void print_quoted(FILE *out, const char *text)
{
    putc_unlocked('"', out);
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            putc_unlocked('\\', out);
        putc_unlocked(*text, out);
    }
    putc_unlocked('"', out);
}

void print_value(struct request *request, FILE *out, const json_t *value)
{
    if (json_is_string(value))
        fputs(json_string_value(value), out);
    else if (json_is_integer(value))
        fprintf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        fprintf(out, "%.1f", json_real_value(value));
    else if (json_is_boolean(value))
        fputs(json_is_true(value) ? "yes" : "no", out);
    else if (json_is_object(value))
        print_place(request, out, value);
    else if (!json_array_size(value))
        putc('-', out);
    for (size_t index = 0; index < json_array_size(value); index++) {
        fputs(index ? ", " : "", out);
        print_value(request, out, json_array_get(value, index));
    }
}

static int append_to_stream(const char *bytes, size_t size, void *out)
{
    return fwrite_unlocked(bytes, 1, size, out) == size ? 0 : -1;
}

int reply(struct request *request, json_t *answer,
          void (*print)(struct request *request, const json_t *answer))
{
    if (request->json) {
        json_dump_callback(answer, append_to_stream, request->out, JSON_FLAGS);
        putc('\n', request->out);
    } else {
        print(request, answer);
    }
    request->has_answered = true;
    json_decref(answer);
    return 0;
}

static void print_only_member(struct request *request, const json_t *answer)
{
    print_value(request, request->out, json_object_iter_value(json_object_iter((json_t *)answer)));
    putc('\n', request->out);
}

int reply_value(struct request *request, const char *key, json_t *value)
{
    return reply(request, json_pack("{so}", key, value), print_only_member);
}

int reply_message(struct request *request, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *message = json_text_from(format, arguments);
    va_end(arguments);
    return reply_value(request, "message", message);
}

static void print_message(struct request *request, const json_t *answer)
{
    const json_t *warnings = json_object_get(answer, "warnings");
    fprintf(request->out, "%s\n", member_text(answer, "message"));
    for (size_t i = 0; i < json_array_size(warnings); i++)
        fprintf(request->out, "Warning: %s.\n", json_string_value(json_array_get(warnings, i)));
}

int reply_fields(struct request *request, json_t *fields, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_object_set_new(fields, "message", json_text_from(format, arguments));
    va_end(arguments);
    return reply(request, fields, print_message);
}

struct listing {
    struct request *request;
    const struct heading *columns;
    size_t row_count;
    /* For people: the text of every cell, each ending in NUL, kept until the widths are known. */
    FILE *cells;
    char *text;
    size_t size;
};

struct listing *listing_open(struct request *request, const struct heading *columns)
{
    struct listing *listing = NEW(struct listing);
    listing->request = request;
    listing->columns = columns;
    if (request->json) {
        putc('[', request->out);
        return listing;
    }
    listing->cells = open_memstream(&listing->text, &listing->size);
    for (const struct heading *column = columns; column->key; column++)
        fwrite(column->title, 1, strlen(column->title) + 1, listing->cells);
    return listing;
}

void listing_add(struct listing *listing, json_t *row)
{
    if (listing->cells) {
        for (const struct heading *column = listing->columns; column->key; column++) {
            print_value(listing->request, listing->cells, json_object_get(row, column->key));
            putc_unlocked('\0', listing->cells);
        }
    } else {
        fputs(listing->row_count ? ",\n" : "\n", listing->request->out);
        json_dump_callback(row, append_to_stream, listing->request->out, JSON_FLAGS);
    }
    listing->row_count++;
    json_decref(row);
}

static unsigned count_characters(const char *text)
{
    unsigned count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

static void print_cells(const struct listing *listing, FILE *out)
{
    unsigned widths[MAX_COLUMNS] = {0}, count = 1, at = 0, padding = 0;
    while (listing->columns[count].key)
        count++;
    const char *end = listing->text + listing->size;
    for (const char *cell = listing->text; cell < end; cell += strlen(cell) + 1, at++)
        widths[at % count] = MAX(widths[at % count], count_characters(cell));
    for (const char *cell = listing->text; cell < end; cell += strlen(cell) + 1, at++) {
        for (; *cell && padding; padding--)
            putc_unlocked(' ', out);
        fputs_unlocked(cell, out);
        padding += widths[at % count] - count_characters(cell) + 2;
        if (at % count == count - 1) {
            putc_unlocked('\n', out);
            padding = 0;
        }
    }
}

int listing_close(struct listing *listing, const char *if_empty)
{
    FILE *out = listing->request->out;
    if (!listing->cells) {
        fputs("\n]\n", out);
    } else {
        fclose(listing->cells);
        if (listing->row_count)
            print_cells(listing, out);
        else if (if_empty)
            fprintf(out, "%s\n", if_empty);
    }
    free(listing->text);
    free(listing);
    return 0;
}

void print_table(struct request *request, const struct heading *columns, const json_t *rows)
{
    struct listing *listing = listing_open(request, columns);
    for (size_t index = 0; index < json_array_size(rows); index++)
        listing_add(listing, json_incref(json_array_get(rows, index)));
    listing_close(listing, NULL);
}
