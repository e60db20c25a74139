#include "core/policy/routing_files.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>

#include "core/base/file.h"
#include "core/base/shared.h"
#include "core/base/text.h"
#include "core/fabric/scan.h"

enum { MOST_WARNINGS = 10 };

struct list_format {
    size_t option;
    const char *engines; /* those that read it, between spaces */
    const char *form;    /* NULL for a GUID alone, after which anything may follow */
    unsigned fewest_ports, most_ports;
    uint64_t least_value, most_value; /* no value follows if the latter is 0 */
};

#define OPTION(name) offsetof(struct options, name)
#define DEALERS " minhop updn dnup dor file "
#define BALANCERS " ftree sssp dfsssp "

static const struct list_format formats[GUID_FILE_KINDS] = {
    [FILE_ROOTS] = {OPTION(root_guid_file), " updn ftree "},
    [FILE_COMPUTE_NODES] = {OPTION(cn_guid_file), BALANCERS},
    [FILE_IO_NODES] = {OPTION(io_guid_file), BALANCERS},
    [FILE_ROUTING_ORDER] = {OPTION(guid_routing_order_file), DEALERS},
    [FILE_IDS] = {OPTION(ids_guid_file), " updn ", "GUID ID", .most_value = UINT64_MAX},
    [FILE_IGNORED_PORTS] = {OPTION(port_prof_ignore_file), DEALERS, "GUID [PORT]", 0, 1},
    [FILE_HOP_WEIGHTS] = {OPTION(hop_weights_file), " minhop dor ",
                          "GUID PORT WEIGHT, with a weight from 1 to 255", 1, 1, 1, UINT8_MAX},
    [FILE_PORT_ORDER] = {OPTION(port_search_ordering_file), DEALERS "lash ", "GUID PORT...", 1,
                         MAX_PORTS},
};

static bool names_one_of(const struct options *options, const char *engines)
{
    for (unsigned i = 0; i < options->routing_engine.count; i++) {
        char word[32];
        snprintf(word, sizeof word, " %s ", options->routing_engine.names[i]);
        if (strstr(engines, word))
            return true;
    }
    return false;
}

static char *next_word(char **rest)
{
    return strtok_r(NULL, " \t,", rest);
}

/* Sixteen digits are hexadecimal even without 0x, as some tools print them. */
static bool read_guid(char *word, uint64_t *guid)
{
    bool is_read = strlen(word) == 16 && !strpbrk(word, "xX") ? scan_hex(&word, guid) && !*word
                                                              : text_number(word, UINT64_MAX, guid);
    return is_read && *guid;
}

static bool read_entries(const struct list_format *format, char *line, unsigned number,
                         struct guid_file *file)
{
    struct guid_entry entry = {.line = number};
    char *word = next_word(&line);
    if (word && !read_guid(word, &entry.guid))
        return false;
    if (!word)
        return true;
    unsigned ports = 0;
    for (; ports < format->most_ports && (word = next_word(&line)); ports++) {
        uint64_t port;
        if (!text_number(word, MAX_PORTS, &port))
            return false;
        if (ports)
            VECTOR_PUSH(&file->entries, entry);
        entry.port = port;
    }
    if (format->most_value &&
        (!(word = next_word(&line)) || !text_number(word, format->most_value, &entry.value) ||
         entry.value < format->least_value))
        return false;
    VECTOR_PUSH(&file->entries, entry);
    return ports >= format->fewest_ports && (!format->form || !next_word(&line));
}

static void add_warning(struct routing_files *files, const struct error *warning)
{
    char *earlier = files->warnings;
    files->warnings = xasprintf("%s%s\n", earlier ? earlier : "", warning->text);
    free(earlier);
}

/* OpenSM skips the lines of a plain list that it cannot read, so sites have such lines. */
static int load_list(struct routing_files *files, enum guid_file_kind kind, const char *path,
                     struct error *error)
{
    const struct list_format *format = &formats[kind];
    char *text;
    int code = file_read_text(path, &text, error);
    if (code)
        return code;
    files->lists[kind].path = xstrdup(path);
    struct lines lines = {path, text, 0};
    unsigned skipped = 0;
    for (char *line; !code && (line = lines_next(&lines));) {
        *strchrnul(line, '#') = '\0';
        char quoted[48];
        text_sanitize(quoted, line, sizeof quoted - 1);
        if (read_entries(format, line, lines.number, &files->lists[kind]))
            continue;
        if (format->form) {
            code = lines_error(&lines, error, "expected %s, not \"%s\"", format->form, quoted);
        } else if (skipped++ < MOST_WARNINGS) {
            struct error warning;
            lines_error(&lines, &warning, "\"%s\" is not a GUID, so the line is skipped", quoted);
            add_warning(files, &warning);
        }
    }
    free(text);
    return code;
}

static void release(void *block)
{
    struct routing_files *files = block;
    for (unsigned kind = 0; kind < GUID_FILE_KINDS; kind++) {
        free(files->lists[kind].path);
        VECTOR_FREE(&files->lists[kind].entries);
    }
    shared_unref(files->tables);
    shared_unref(files->lid_matrix);
    shared_unref(files->torus);
    free(files->warnings);
}

static bool load_files(struct routing_files *files, const struct options *options,
                       struct error *error)
{
    for (unsigned kind = 0; kind < GUID_FILE_KINDS; kind++) {
        const char *path = *(const char *const *)((const char *)options + formats[kind].option);
        if (path && names_one_of(options, formats[kind].engines) &&
            load_list(files, kind, path, error))
            return false;
    }
    if (names_one_of(options, " file ")) {
        if (options->lfts_file && !(files->tables = table_file_load(options->lfts_file, error)))
            return false;
        if (options->lid_matrix_dump_file &&
            !(files->lid_matrix = lid_matrix_load(options->lid_matrix_dump_file, error)))
            return false;
    }
    if (options->torus_config && names_one_of(options, " torus-2QoS "))
        return (files->torus = torus_file_load(options->torus_config, error)) != NULL;
    return true;
}

const struct routing_files *routing_files_load(const struct options *options, struct error *error)
{
    struct routing_files *files = shared_new(sizeof *files, release);
    if (load_files(files, options, error))
        return files;
    shared_unref(files);
    return NULL;
}
