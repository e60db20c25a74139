/* The options file: a key and its value on each line. */
#include <string.h>

#include "core/base/guid_table.h"
#include "core/base/shared.h"
#include "core/base/text.h"
#include "core/policy/option_foreign.h"
#include "core/policy/option_parse.h"

enum { FOREIGN_FILE_KEYS = 20, MAX_SETTINGS = 10000 };

/* A key that is not in the table. */
struct other_key {
    const char *key, *value;
    unsigned line;
    enum foreign_kind kind;
};

struct reader {
    const struct option_builder *builder;
    struct source source;
    VECTOR(struct other_key) others;
    struct guid_table *last_values; /* by row: the hash of its last value, over its line */
};

/* Keys of OpenSM's releases from 3.2 on that later ones renamed or dropped. */
static const struct retired_key {
    const char *key;
    const char *successor; /* or NULL */
    const char *loss;      /* with no successor: what a file that switches it on should know */
} retired_keys[] = {
    {"dimn_ports_file", "port_search_ordering_file", NULL},
    {"ucast_dump_file", "lfts_file", NULL},
    {"updn_guid_file", "root_guid_file", NULL},
    {"no_multicast_option", "disable_multicast", NULL},
    {"reassign_lfts", NULL, "routes that work are kept; weftctl rebalance makes them afresh"},
    {"per_module_logging", NULL, "the log has no levels for modules"},
    {"remote_guid_sorting", NULL,
     "equal output ports are not ordered by the GUID at their far end"},
};

/* Takes off an equals sign, quotes and a comment. */
static char *clean_value(const struct source *source, char *text)
{
    text += strspn(text, " \t=");
    char *closing = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
    if (!closing)
        return text_cut(&text, "#");
    *closing++ = '\0';
    const char *rest = text_cut(&closing, "#");
    if (*rest)
        source_warning(source, "'%.80s' after the quoted value is passed over", rest);
    return text + 1;
}

static void warn_of_repeat(struct reader *reader, const struct option_row *row, const char *value)
{
    const uint64_t line_mask = UINT32_MAX;
    uint64_t now = (text_hash(value) & ~line_mask) | reader->source.lines.number, before = now;
    guid_table_find(reader->last_values, (uintptr_t)row, &before);
    guid_table_put(&reader->last_values, (uintptr_t)row, now);
    if (row->type != &per_sl_type && (before ^ now) & ~line_mask)
        source_warning(&reader->source, "%s is also set on line %u, and only the last one counts%s",
                       row->key, (unsigned)(before & line_mask),
                       strcmp(row->key, "guid") ? "" : "; each port needs an instance of weftsm");
}

static void take_row(struct reader *reader, const struct option_row *row, const char *value)
{
    if (row->traits & FLAG_ONLY) {
        source_error(&reader->source, "'%s' is a flag, and cannot be set in a file", row->key);
        return;
    }
    warn_of_repeat(reader, row, value);
    struct options unused = *reader->builder->options;
    struct option_builder builder = *reader->builder;
    if (builder.options->simulate && (row->traits & LIVE_ONLY))
        builder.options = &unused;
    options_set_row(&builder, row, value, &reader->source);
}

/* One that is off must not undo its successor, which the file may have as well. */
static void take_retired(struct reader *reader, const struct retired_key *retired,
                         const char *value)
{
    if (option_value_is_off(value))
        return;
    if (retired->successor)
        take_row(reader, option_find(retired->successor), value);
    else
        source_warning(&reader->source, "%s has no effect: %s", retired->key, retired->loss);
}

static void take_line(struct reader *reader, char *line)
{
    bool has_equals_sign = line[strcspn(line, " \t=")] == '=';
    const char *key = text_cut(&line, " \t=");
    const char *value = line ? clean_value(&reader->source, line) : "";
    const struct option_row *row = option_find(key);
    int retired = row ? -1 : words_find(WORDS(retired_keys), key);
    if (row && !(row->traits & (WEFT_ONLY | FLAG_ONLY)) &&
        (has_equals_sign || strcmp(key, row->key) != 0))
        source_warning(&reader->source,
                       "this line counts, but OpenSM passed over it: it takes only '%s VALUE'",
                       row->key);
    if (row)
        take_row(reader, row, value);
    else if (retired >= 0)
        take_retired(reader, &retired_keys[retired], value);
    else
        VECTOR_PUSH(&reader->others,
                    (struct other_key){key, value, reader->source.lines.number,
                                       foreign_key_check(&reader->source, key, value)});
}

/*
 * Each release of NVIDIA's SM adds keys. In a file that it evidently wrote, an unknown key counts
 * as one of those, unless it is a slip away from a real one.
 */
static bool excuse_unknown_key(const struct source *source, const char *key, bool file_is_foreign)
{
    struct suggestion nearest = {.word = key, .only_slips = true};
    FOR_EACH_SECTION(section)
        FOR_EACH_ROW(row, section)
            if (!(row->traits & FLAG_ONLY))
                suggestion_offer(&nearest, row->key);
    if (suggestion_is_slip(&nearest))
        return source_error(source, "unknown key '%.80s'; did you mean '%s'?", key, nearest.best);
    return (file_is_foreign && nearest.distance > 2) ||
           source_error(source, "unknown key '%.80s'; weftsm -c writes all that there are", key);
}

/* A file that NVIDIA's SM wrote has scores of them at its own defaults, so those share lines. */
static void name_idle_keys(struct reader *reader, bool file_is_foreign)
{
    enum { LIST_SIZE = 600 };
    struct source whole_file = {.findings = reader->source.findings};
    char list[LIST_SIZE + 128];
    int length = 0;
    for (size_t i = 0; i < reader->others.count; i++) {
        const struct other_key *other = &reader->others.items[i];
        bool is_idle = other->kind == FOREIGN_KEY && !option_value_is_off(other->value);
        reader->source.lines.number = other->line;
        if (is_idle && file_is_foreign)
            length += sprintf(list + length, "%s%.80s (line %u)", length ? ", " : "", other->key,
                              other->line);
        else if (is_idle)
            source_warning(&reader->source, "%.80s %.80s has no effect: only NVIDIA's SM knows it",
                           other->key, other->value);
        if (length >= LIST_SIZE || (length && i + 1 == reader->others.count)) {
            source_warning(&whole_file, "%s: set, but with no effect: %s",
                           reader->source.lines.path, list);
            length = 0;
        }
    }
}

static void judge_other_keys(struct reader *reader)
{
    unsigned count = 0;
    VECTOR_FOR_EACH(other, &reader->others)
        count += other->kind != NOT_FOREIGN;
    bool file_is_foreign = count >= FOREIGN_FILE_KEYS;
    VECTOR_FOR_EACH(other, &reader->others) {
        reader->source.lines.number = other->line;
        if (other->kind == NOT_FOREIGN && !source_has_given_up(&reader->source) &&
            excuse_unknown_key(&reader->source, other->key, file_is_foreign)) {
            other->kind = FOREIGN_KEY;
            count++;
        }
    }
    name_idle_keys(reader, file_is_foreign);
    if (count)
        source_warning(&(struct source){.findings = reader->source.findings},
                       "%s: ignoring %u key%s that only NVIDIA's SM knows",
                       reader->source.lines.path, count, count == 1 ? "" : "s");
}

void options_read_file(const struct option_builder *builder, const char *path, char *text)
{
    struct reader reader = {.builder = builder, .source = {{path, text, 0}, builder->findings}};
    unsigned count = 0;
    for (char *line; count <= MAX_SETTINGS && (line = lines_next(&reader.source.lines));) {
        if (!*line || *line == '#')
            continue;
        if (++count > MAX_SETTINGS)
            source_error(&reader.source, "the file is past the limit of %d settings", MAX_SETTINGS);
        else
            take_line(&reader, line);
    }
    if (count <= MAX_SETTINGS)
        judge_other_keys(&reader);
    VECTOR_FREE(&reader.others);
    shared_unref(reader.last_values);
}
