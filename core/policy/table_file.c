#include "core/policy/table_file.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "core/base/file.h"
#include "core/base/guid_table.h"
#include "core/base/shared.h"
#include "core/fabric/scan.h"

/* Where a line such as "0x0001 007 # ..." has its port. */
enum { PORT_START = 7, PORT_END = 10, LONGEST_REMEMBERED = 256 };

/* What is known of a LID. */
struct lid_memory {
    unsigned line;   /* of its latest row */
    unsigned length; /* of `text` */
    char *text;      /* an earlier line for it in a table, with its line ending; or NULL */
};

struct reader {
    struct table_file *file;
    struct lines lines;
    bool is_matrix, in_multicast;
    struct guid_table *header_lines;
    struct lid_memory *lids;
    size_t lid_count;
    unsigned last_lid; /* of the switch being read */
};

static void make_room(struct reader *reader, size_t lid)
{
    size_t old = reader->lid_count;
    if (lid < old)
        return;
    reader->lid_count = 2 * lid;
    reader->lids = xreallocarray(reader->lids, reader->lid_count, sizeof *reader->lids);
    memset(reader->lids + old, 0, (reader->lid_count - old) * sizeof *reader->lids);
}

/* A number after any blanks and colons. A dump has millions, and strtoull is too slow. */
static bool take_digits(char **cursor, unsigned base, uint64_t most, uint64_t *number)
{
    char *at = *cursor;
    while (*at == ' ' || *at == '\t' || *at == ':')
        at++;
    if (base == 16 && at[0] == '0' && (at[1] | ' ') == 'x')
        at += 2;
    const char *start = at;
    uint64_t value = 0;
    for (; isxdigit((unsigned char)*at); at++) {
        unsigned digit = *at <= '9' ? *at - '0' : (*at | ' ') - 'a' + 10;
        if (digit >= base || value >> 60)
            return false;
        value = value * base + digit;
    }
    *cursor = at;
    *number = value;
    return at > start && value <= most && !isalpha((unsigned char)*at);
}

static int start_switch(struct reader *reader, char *guid_text, struct error *error)
{
    uint64_t guid, earlier;
    if (!guid_text || !take_digits(&guid_text, 16, UINT64_MAX, &guid) || !guid)
        return lines_error(&reader->lines, error, "the heading lacks the switch's GUID");
    if (guid_table_find(reader->header_lines, guid, &earlier))
        return lines_error(&reader->lines, error,
                           "switch 0x%016" PRIx64 " was already listed on line %" PRIu64, guid,
                           earlier);
    guid_table_put(&reader->header_lines, guid, reader->lines.number);
    VECTOR_PUSH(&reader->file->switches,
                (struct dumped_switch){.guid = guid, .line = reader->lines.number});
    reader->in_multicast = false;
    reader->last_lid = 0;
    return 0;
}

/* What follows the first `label` in the text, or NULL. */
static char *after(char *text, const char *label)
{
    char *found = strstr(text, label);
    return found ? found + strlen(label) : NULL;
}

static int note_owner(struct reader *reader, unsigned lid, char *rest, struct error *error)
{
    struct table_file *file = reader->file;
    char *text = after(rest, "portguid");
    uint64_t guid;
    if (!text || !take_digits(&text, 16, UINT64_MAX, &guid) || !guid || guid == file->owners[lid])
        return 0;
    if (file->owners[lid])
        return lines_error(&reader->lines, error, "line %u gives LID 0x%04x to another port",
                           file->owner_lines[lid], lid);
    file->owners[lid] = guid;
    file->owner_lines[lid] = reader->lines.number;
    return 0;
}

static void add_row(struct dumped_switch *owner, struct row_run row)
{
    struct row_run *last = owner->runs.count ? &owner->runs.items[owner->runs.count - 1] : NULL;
    if (last && last->width == row.width && last->lid + last->count == row.lid &&
        last->line + last->count == row.line)
        last->count++;
    else
        VECTOR_PUSH(&owner->runs, row);
}

static bool has_three_digit_port(const char *line)
{
    return isdigit((unsigned char)line[PORT_START]) &&
           isdigit((unsigned char)line[PORT_START + 1]) &&
           isdigit((unsigned char)line[PORT_START + 2]);
}

static void remember_line(struct lid_memory *memory, const char *line, size_t length)
{
    if (memory->text || length <= PORT_END || line[PORT_START - 1] != ' ' ||
        strcspn(line, " \t:") != PORT_START - 1 || !has_three_digit_port(line) ||
        !isspace((unsigned char)line[PORT_END]))
        return;
    memory->text = xmemdup(line, length);
    memory->length = length;
}

/*
 * A table repeats the lines of the one before it but for the ports, and comparing is far quicker
 * than parsing. Takes the next line if it is such a repeat.
 */
static bool take_repeat(struct reader *reader, const char *end)
{
    struct table_file *file = reader->file;
    unsigned lid = reader->last_lid + 1;
    struct lid_memory *memory = &reader->lids[lid];
    char *line = reader->lines.rest;
    if (!memory->text || memory->length > end - line || reader->in_multicast ||
        memcmp(line, memory->text, PORT_START) != 0 || !has_three_digit_port(line) ||
        memcmp(line + PORT_END, memory->text + PORT_END, memory->length - PORT_END) != 0)
        return false;
    struct dumped_switch *owner = &file->switches.items[file->switches.count - 1];
    const char *digits = line + PORT_START;
    unsigned port = (digits[0] - '0') * 100 + (digits[1] - '0') * 10 + (digits[2] - '0');
    if (port > UINT8_MAX || memory->line > owner->line)
        return false;
    reader->lines.rest += memory->length;
    memory->line = ++reader->lines.number;
    reader->last_lid = lid;
    add_row(owner, (struct row_run){file->bytes.count, memory->line, lid, 1, 1});
    VECTOR_PUSH(&file->bytes, port);
    return true;
}

static int read_row(struct reader *reader, char *line, struct error *error)
{
    struct table_file *file = reader->file;
    uint64_t lid, value;
    if (!file->switches.count)
        return lines_error(&reader->lines, error, "an entry comes before any switch's heading");
    struct dumped_switch *owner = &file->switches.items[file->switches.count - 1];
    if (!take_digits(&line, 16, MAX_UNICAST_LID, &lid))
        return lines_error(&reader->lines, error, "expected a unicast LID such as 0x0001");
    make_room(reader, lid + 1);
    if (reader->lids[lid].line > owner->line)
        return lines_error(&reader->lines, error, "line %u already gave LID 0x%04" PRIx64,
                           reader->lids[lid].line, lid);
    reader->lids[lid].line = reader->lines.number;
    reader->last_lid = lid;

    struct row_run row = {file->bytes.count, reader->lines.number, lid, 1, 0};
    for (; row.width < (reader->is_matrix ? MAX_PORTS + 1 : 1) &&
           take_digits(&line, reader->is_matrix ? 16 : 10, UINT8_MAX, &value);
         row.width++)
        VECTOR_PUSH(&file->bytes, value);
    if (!row.width && strstr(line, "UNREACHABLE"))
        return 0;
    if (!row.width || (reader->is_matrix && *line && !scan_text(&line, "#")))
        return lines_error(&reader->lines, error, "expected %s after the LID",
                           reader->is_matrix ? "hops from 00 to ff" : "a port from 0 to 255");
    add_row(owner, row);
    return note_owner(reader, lid, line, error);
}

/* Column titles, totals, and the warnings that tools mix into their output. */
static bool is_decoration(char *line)
{
    uint64_t count;
    if (scan_decimal(&line, &count))
        return strstr(line, "lids dumped");
    return !*line || *line == '#' || scan_text(&line, "Lid") || scan_text(&line, "Port") ||
           scan_text(&line, "ibwarn:");
}

static int read_line(struct reader *reader, char *line, struct error *error)
{
    if (line[0] == '0' && (line[1] | ' ') == 'x')
        return reader->in_multicast ? 0 : read_row(reader, line, error);
    if (reader->is_matrix ? scan_text(&line, "Switch:") : scan_text(&line, "Unicast lids"))
        return start_switch(reader, after(line, "guid"), error);
    if (!reader->is_matrix && strstr(line, "ucast_routes:"))
        return start_switch(reader, after(line, "Switch"), error);
    reader->in_multicast |= scan_text(&line, "Multicast mlids");
    if (reader->in_multicast || is_decoration(line))
        return 0;
    return lines_error(&reader->lines, error, "expected an entry, or a heading that starts \"%s\"",
                       reader->is_matrix ? "Switch: guid" : "Unicast lids");
}

static int read_piece(void *context, char *text, size_t length, struct error *error)
{
    struct reader *reader = context;
    const char *end = text + length;
    for (reader->lines.rest = text; reader->lines.rest && reader->lines.rest < end;) {
        if (take_repeat(reader, end))
            continue;
        char original[LONGEST_REMEMBERED], *start = reader->lines.rest;
        size_t size = strchrnul(start, '\n') + 1 - start;
        bool can_repeat = !reader->is_matrix && size <= sizeof original && start[size - 1] == '\n';
        if (can_repeat)
            memcpy(original, start, size);
        if (read_line(reader, lines_next(&reader->lines), error))
            return EINVAL;
        if (can_repeat && reader->lids[reader->last_lid].line == reader->lines.number)
            remember_line(&reader->lids[reader->last_lid], original, size);
    }
    return 0;
}

static void release(void *block)
{
    struct table_file *file = block;
    VECTOR_FOR_EACH(dumped, &file->switches)
        VECTOR_FREE(&dumped->runs);
    VECTOR_FREE(&file->switches);
    VECTOR_FREE(&file->bytes);
    free(file->path);
}

static const struct table_file *load(const char *path, bool is_matrix, struct error *error)
{
    struct reader reader = {
        .file = shared_new(sizeof *reader.file, release),
        .lines = {.path = path},
        .is_matrix = is_matrix,
    };
    make_room(&reader, 1);
    reader.file->path = xstrdup(path);
    int code = file_read_pieces(path, read_piece, &reader, error);
    if (!code && !reader.file->switches.count)
        code = error_set(error, EINVAL, "%s lists no switch", path);
    for (unsigned lid = 0; lid < reader.lid_count; lid++)
        free(reader.lids[lid].text);
    free(reader.lids);
    shared_unref(reader.header_lines);
    if (!code)
        return reader.file;
    shared_unref(reader.file);
    return NULL;
}

const struct table_file *table_file_load(const char *path, struct error *error)
{
    return load(path, false, error);
}

const struct table_file *lid_matrix_load(const char *path, struct error *error)
{
    return load(path, true, error);
}
