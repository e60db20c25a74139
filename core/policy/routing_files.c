#include "core/policy/routing_files.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/base/shared.h"
#include "core/base/text.h"
#include "core/policy/site_files.h"

enum { MAX_ENTRIES = 1 << 21 };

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

static bool read_guid(const char *word, uint64_t *guid)
{
    return text_guid(word, guid) && *guid;
}

static bool read_entries(const struct list_format *format, char *line, struct guid_file *file,
                         const struct source *source)
{
    struct guid_entry entry = {.line = source->lines.number};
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
    word = next_word(&line);
    uint64_t guid;
    if (!format->form && word && read_guid(word, &guid) && guid > UINT16_MAX)
        source_warning(source, "only the first GUID of a line counts, as in OpenSM");
    return ports >= format->fewest_ports && (!format->form || !word);
}

/* OpenSM skips the lines of a plain list that it cannot read, so sites have such lines. */
static void load_list(const struct list_format *format, const char *path, struct guid_file *file,
                      struct findings *findings)
{
    char *text;
    struct error error;
    if (policy_file_read(path, &text, &error)) {
        source_error(&(struct source){.findings = findings}, "cannot read %s", error.text);
        return;
    }
    file->path = xstrdup(path);
    struct source source = {{path, text, 0}, findings};
    for (char *line; (line = source_next(&source));) {
        if (file->entries.count > MAX_ENTRIES) {
            source_error(&source, "the file is past the limit of %d entries", MAX_ENTRIES);
            break;
        }
        char quoted[48];
        text_sanitize(quoted, line, sizeof quoted - 1);
        if (read_entries(format, line, file, &source))
            continue;
        if (format->form)
            source_error(&source, "expected %s, not \"%s\"", format->form, quoted);
        else
            source_warning(&source, "\"%s\" is not a GUID, so the line is skipped", quoted);
    }
    free(text);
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
}

static bool is_to_be_read(const struct options *options, const char *path, const char *engines,
                          struct findings *findings)
{
    if (!path)
        return false;
    if (!names_one_of(options, engines)) {
        if (!site_file_is_default(option_find("torus_config"), path))
            source_warning(&(struct source){.findings = findings},
                           "%s has no effect, since routing_engine names none of these:%.*s", path,
                           (int)strlen(engines) - 1, engines);
        return false;
    }
    if (access(path, F_OK) == 0 || errno != ENOENT)
        return true;
    source_warning(&(struct source){.findings = findings},
                   "%s is missing, so routing goes without it", path);
    return false;
}

const struct routing_files *routing_files_load(const struct options *options,
                                               struct findings *findings)
{
    struct routing_files *files = shared_new(sizeof *files, release);
    for (unsigned kind = 0; kind < GUID_FILE_KINDS; kind++) {
        const char *path = *(const char *const *)((const char *)options + formats[kind].option);
        if (is_to_be_read(options, path, formats[kind].engines, findings))
            load_list(&formats[kind], path, &files->lists[kind], findings);
    }
    struct error errors[3] = {0};
    if (is_to_be_read(options, options->lfts_file, " file ", findings))
        files->tables = table_file_load(options->lfts_file, &errors[0]);
    if (is_to_be_read(options, options->lid_matrix_dump_file, " file ", findings))
        files->lid_matrix = lid_matrix_load(options->lid_matrix_dump_file, &errors[1]);
    if (is_to_be_read(options, options->torus_config, " torus-2QoS ", findings))
        files->torus = torus_file_load(options->torus_config, &errors[2]);
    for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
        if (errors[i].text[0])
            source_error(&(struct source){.findings = findings}, "%s", errors[i].text);
    return files;
}
