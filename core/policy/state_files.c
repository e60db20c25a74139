#include "core/policy/state_files.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "core/wire/ib.h"

enum { MAX_FIELDS = 4 };

/* Each line of each file is a few numbers, set apart by spaces or colons. */
struct format {
    const char *name;
    unsigned field_count;
    bool (*take)(void *result, const uint64_t *fields);
};

static bool parse_line(char *line, const struct format *format, void *result)
{
    uint64_t fields[MAX_FIELDS];
    unsigned count = 0;
    for (char *rest, *word = strtok_r(line, " \t:", &rest); word;
         word = strtok_r(NULL, " \t:", &rest))
        if (count == format->field_count || !text_number(word, UINT64_MAX, &fields[count++]))
            return false;
    return count == format->field_count && fields[0] && format->take(result, fields);
}

void state_file_keep_aside(const char *path, const char *problem)
{
    char *copy = xasprintf("%s.damaged", path);
    unlink(copy);
    if (link(path, copy) == 0)
        log_warning("%s; the file is kept as %s", problem, copy);
    else
        log_warning("%s", problem);
    free(copy);
}

static void read_file(const char *folder, const struct format *format, void *result)
{
    if (!folder)
        return;
    char *path = xasprintf("%s/%s", folder, format->name), *text = NULL;
    struct error error;
    int code = file_read_text(path, &text, &error);
    struct lines lines = {path, text, 0};
    for (char *line; (line = lines_next(&lines));)
        if (*line && *line != '#' && !parse_line(line, format, result) && !code)
            code = lines_error(&lines, &error, "damaged, so only the good lines are used");
    if (code && code != ENOENT)
        state_file_keep_aside(path, error.text);
    free(text);
    free(path);
}

int state_file_print(const char *folder, const char *name,
                     void (*print)(FILE *out, const void *context), const void *context,
                     struct error *error)
{
    if (!folder)
        return 0;
    folder_make(folder);
    char *path = xasprintf("%s/%s", folder, name);
    int code = file_replace(path, 0600, print, context, error);
    free(path);
    return code;
}

static void print_text(FILE *out, const void *text)
{
    fputs(text, out);
}

int state_file_write(const char *folder, const char *name, const char *text, struct error *error)
{
    return state_file_print(folder, name, print_text, text, error);
}

#define SEAL " checksum "

static void print_sealed(FILE *out, const void *context)
{
    const char *text = context;
    int first_line = (int)strcspn(text, "\n");
    fprintf(out, "%.*s" SEAL "%016" PRIx64 "%s", first_line, text, text_hash(text),
            text + first_line);
}

int state_file_write_sealed(const char *folder, const char *name, const char *text,
                            struct error *error)
{
    return state_file_print(folder, name, print_sealed, text, error);
}

/* Takes the checksum out, and says what is wrong or returns NULL. */
static const char *unseal(char *text, const char *heading)
{
    if (!*text)
        return "it is empty";
    if (!text_starts_with(text, heading))
        return "its first line is missing";
    if (text[strlen(text) - 1] != '\n')
        return "it is cut short";
    char *end = strchr(text, '\n'), *seal = memmem(text, end - text, SEAL, strlen(SEAL));
    /* So that damage to the word itself does not pass for a file without a checksum. */
    if (!seal)
        return text + strlen(heading) + strspn(text + strlen(heading), "0123456789") == end
                   ? NULL
                   : "its first line is garbled";
    uint64_t checksum = strtoull(seal + strlen(SEAL), NULL, 16);
    memmove(seal, end, strlen(end) + 1);
    return checksum == text_hash(text) ? NULL : "it does not match its checksum";
}

int state_file_read_sealed(const char *folder, const char *name, const char *heading, char **text,
                           struct error *error)
{
    char *path = xasprintf("%s/%s", folder, name);
    *text = NULL;
    int code = file_read_text(path, text, error);
    const char *problem = code == EILSEQ ? "it holds NUL bytes" : NULL;
    if (!code)
        problem = unseal(*text, heading);
    if (problem) {
        code = error_set(error, EBADMSG, "%s is damaged: %s", path, problem);
        free(*text);
        *text = NULL;
    }
    free(path);
    return code;
}

struct entry {
    uint64_t guid, value;
};

typedef VECTOR(struct entry) entry_list;

static int compare_entries(const void *left, const void *right)
{
    return COMPARE(((const struct entry *)left)->guid, ((const struct entry *)right)->guid);
}

static int write_table(const char *folder, const char *name, const struct guid_table *table,
                       void (*print)(FILE *out, const void *entries), struct error *error)
{
    if (!folder)
        return 0;
    entry_list entries = {0};
    struct entry entry;
    for (size_t cursor = 0; guid_table_next(table, &cursor, &entry.guid, &entry.value);)
        VECTOR_PUSH(&entries, entry);
    VECTOR_SORT(&entries, compare_entries);
    int code = state_file_print(folder, name, print, &entries, error);
    VECTOR_FREE(&entries);
    return code;
}

static bool take_lids(void *table, const uint64_t *fields)
{
    if (!fields[1] || fields[1] > fields[2] || fields[2] > MAX_UNICAST_LID)
        return false;
    guid_table_put(table, fields[0], lid_range(fields[1], fields[2]));
    return true;
}

/* OpenSM needs the blank line after each entry. */
static void print_lids(FILE *out, const void *entries)
{
    VECTOR_FOR_EACH(entry, (const entry_list *)entries)
        fprintf(out, "0x%016" PRIx64 " 0x%04x 0x%04x\n\n", entry->guid,
                lid_range_first(entry->value), lid_range_last(entry->value));
}

struct guid_table *guid2lid_read(const char *folder)
{
    struct guid_table *table = NULL;
    read_file(folder, &(struct format){"guid2lid", 3, take_lids}, &table);
    return table;
}

int guid2lid_write(const char *folder, const struct guid_table *ranges, struct error *error)
{
    return write_table(folder, "guid2lid", ranges, print_lids, error);
}

static bool take_key(void *table, const uint64_t *fields)
{
    guid_table_put(table, fields[0], fields[1]);
    return true;
}

static void print_keys(FILE *out, const void *entries)
{
    VECTOR_FOR_EACH(entry, (const entry_list *)entries)
        fprintf(out, "0x%016" PRIx64 " 0x%016" PRIx64 "\n\n", entry->guid, entry->value);
}

struct guid_table *guid2mkey_read(const char *folder)
{
    struct guid_table *table = NULL;
    read_file(folder, &(struct format){"guid2mkey", 2, take_key}, &table);
    return table;
}

int guid2mkey_write(const char *folder, const struct guid_table *keys, struct error *error)
{
    return write_table(folder, "guid2mkey", keys, print_keys, error);
}

struct guid_table *route_digests_read(const char *folder)
{
    struct guid_table *table = NULL;
    read_file(folder, &(struct format){ROUTE_DIGESTS, 2, take_key}, &table);
    return table;
}

int route_digests_write(const char *folder, const struct guid_table *digests, struct error *error)
{
    return write_table(folder, ROUTE_DIGESTS, digests, print_keys, error);
}

static bool take_neighbor(void *list, const uint64_t *fields)
{
    if (fields[1] > MAX_PORTS || !fields[2] || fields[3] > MAX_PORTS)
        return false;
    VECTOR_PUSH((neighbor_list *)list,
                (struct neighbor){fields[0], fields[2], fields[1], fields[3]});
    return true;
}

static int compare_neighbors(const void *left, const void *right)
{
    const struct neighbor *a = left, *b = right;
    return a->guid != b->guid ? COMPARE(a->guid, b->guid) : COMPARE(a->port, b->port);
}

static void print_neighbors(FILE *out, const void *list)
{
    VECTOR_FOR_EACH(neighbor, (const neighbor_list *)list)
        fprintf(out, "0x%016" PRIx64 ":%u 0x%016" PRIx64 ":%u\n\n", neighbor->guid, neighbor->port,
                neighbor->peer_guid, neighbor->peer_port);
}

neighbor_list neighbors_read(const char *folder)
{
    neighbor_list list = {0};
    read_file(folder, &(struct format){"neighbors", 4, take_neighbor}, &list);
    VECTOR_SORT(&list, compare_neighbors);
    return list;
}

const struct neighbor *neighbors_find(const neighbor_list *sorted, uint64_t guid, uint8_t port)
{
    struct neighbor key = {.guid = guid, .port = port};
    return sorted->count
               ? bsearch(&key, sorted->items, sorted->count, sizeof key, compare_neighbors)
               : NULL;
}

int neighbors_write(const char *folder, neighbor_list *neighbors, struct error *error)
{
    VECTOR_SORT(neighbors, compare_neighbors);
    return state_file_print(folder, "neighbors", print_neighbors, neighbors, error);
}
