#include "core/policy/table_file.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "core/base/file.h"
#include "core/base/guid_table.h"
#include "core/base/shared.h"
#include "core/fabric/scan.h"

struct reader {
    struct table_file *file;
    struct lines lines;
    bool is_matrix, in_multicast;
    struct guid_table *header_lines;
    unsigned *row_lines; /* by LID: the line of its latest row */
};

/* Dumps run to millions of lines, on which the library's conversions would take most of the time.
 */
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

static int read_row(struct reader *reader, char *line, struct error *error)
{
    struct table_file *file = reader->file;
    uint64_t lid, value;
    if (!file->switches.count)
        return lines_error(&reader->lines, error, "an entry comes before any switch's heading");
    struct dumped_switch *owner = &file->switches.items[file->switches.count - 1];
    if (!take_digits(&line, 16, MAX_UNICAST_LID, &lid))
        return lines_error(&reader->lines, error, "expected a unicast LID such as 0x0001");
    if (reader->row_lines[lid] > owner->line)
        return lines_error(&reader->lines, error, "line %u already gave LID 0x%04" PRIx64,
                           reader->row_lines[lid], lid);
    reader->row_lines[lid] = reader->lines.number;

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
    char *text;
    if (file_read_text(path, &text, error))
        return NULL;
    struct reader reader = {
        .file = shared_new(sizeof *reader.file, release),
        .lines = {path, text, 0},
        .is_matrix = is_matrix,
        .row_lines = NEW_ARRAY(unsigned, MAX_UNICAST_LID + 1),
    };
    reader.file->path = xstrdup(path);
    int code = 0;
    for (char *line; !code && (line = lines_next(&reader.lines));)
        code = read_line(&reader, line, error);
    if (!code && !reader.file->switches.count)
        code = error_set(error, EINVAL, "%s lists no switch", path);
    free(text);
    free(reader.row_lines);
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
