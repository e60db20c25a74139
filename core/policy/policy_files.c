/*
 * Reading the files.
 *
 * Losing the options file, the partition file or the QoS policy file must not lift its policy. A
 * reload that finds one missing or empty is refused, and a start falls back on the record in the
 * state folder.
 */
#include <errno.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/base/text.h"
#include "core/policy/load.h"
#include "core/policy/node_names.h"
#include "core/policy/partition_edits.h"
#include "core/policy/partitions.h"
#include "core/policy/prefix_routes.h"
#include "core/policy/qos_policy.h"
#include "core/policy/routing_files.h"
#include "core/policy/site_files.h"
#include "core/policy/state_files.h"
#include "core/policy/state_folder.h"

static struct source no_place(const struct loader *loader)
{
    return (struct source){.findings = &loader->origin->findings};
}

static bool says_nothing(const char *text)
{
    while (*(text += strspn(text, " \t\n\f\v;")) == '#')
        text += strcspn(text, "\n");
    return !*text;
}

/* The text, or NULL if the file is missing. Any other failure is an error. */
static char *read_if_there(const struct loader *loader, const char *path)
{
    struct source source = no_place(loader);
    struct error error;
    char *text = NULL;
    int code = path ? policy_file_read(path, &text, &error) : 0;
    if (code && code != ENOENT)
        source_error(&source, "cannot read %s", error.text);
    return text;
}

static char *unless_empty(char *text)
{
    if (text && !says_nothing(text))
        return text;
    free(text);
    return NULL;
}

/* Nobody asked for a default file, so its absence is not worth a word. */
static void warn_if_missing(const struct loader *loader, const struct option_row *row)
{
    const char *path = *(const char **)option_field(&loader->policy->options, row);
    struct source source = no_place(loader);
    if (site_file_is_named(loader, row) && access(path, F_OK) != 0)
        source_warning(&source, "%s: %s: %s", row->key, path, strerror(errno));
}

static char *read_named(struct loader *loader, const char *key)
{
    const struct option_row *row = option_find(key);
    site_file_locate(loader, key);
    return unless_empty(
        read_if_there(loader, *(const char **)option_field(&loader->policy->options, row)));
}

/* For a file that gave no policy, when there is no earlier one to keep either. */
static void refuse_if_missing(const struct loader *loader, const char *key)
{
    const struct option_row *row = option_find(key);
    const char *path = *(const char **)option_field(&loader->policy->options, row);
    struct source source = no_place(loader);
    if (!site_file_is_named(loader, row))
        return;
    if (access(path, F_OK) != 0 && errno == ENOENT)
        source_error(&source, "%s: %s: %s", key, path, strerror(ENOENT));
    else if (!source.findings->errors.count)
        source_warning(&source, "%s: %s is empty, or holds only comments", key, path);
}

/* --check-config judges the files alone, and may have no right to the state folder. */
static bool has_records(const struct loader *loader)
{
    return loader->policy->options.cache_dir && !loader->policy->options.check_config;
}

static char *read_record(const struct loader *loader, const char *name)
{
    if (!has_records(loader))
        return NULL;
    char *path = xasprintf("%s/%s", loader->policy->options.cache_dir, name);
    char *text = read_if_there(loader, path);
    struct source source = no_place(loader);
    if (text && !*text)
        source_warning(&source, "the record %s is damaged: it is empty", path);
    free(path);
    return text;
}

/* The port is not known before the options are, so this is the latest record of any port. */
static char *read_options_record(const struct loader *loader, const char *heading)
{
    if (!has_records(loader))
        return NULL;
    static const char *const places[] = {"", PORT_FOLDER_PREFIX "*/"};
    glob_t found = {0};
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        char *pattern =
            xasprintf("%s/%s" OPTIONS_RECORD, loader->policy->options.cache_dir, places[i]);
        glob(pattern, i ? GLOB_APPEND : GLOB_NOCHECK, NULL, &found);
        free(pattern);
    }
    char *latest = NULL;
    int64_t latest_time = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *text = read_if_there(loader, found.gl_pathv[i]);
        int64_t time = file_modified_at(found.gl_pathv[i]);
        bool is_later = text && text_starts_with(text, heading) && time >= latest_time;
        free(is_later ? latest : text);
        latest = is_later ? text : latest;
        latest_time = is_later ? time : latest_time;
    }
    globfree(&found);
    return latest;
}

/* Starting without them would put back members that were removed, and cut off those added. */
static char *read_edits(const struct loader *loader)
{
    struct source source = no_place(loader);
    struct error error;
    char *edits = NULL;
    int code = has_records(loader)
                   ? state_file_read_sealed(loader->policy->options.cache_dir, PARTITION_EDITS,
                                            EDITS_REVISION, &edits, &error)
                   : 0;
    char *book = code ? xasprintf("%s/" ORDER_BOOK, loader->policy->options.cache_dir) : NULL;
    bool has_book = book && access(book, F_OK) == 0;
    free(book);
    if (code && code != ENOENT && has_book)
        source_warning(&source, "%s; it is written again from the SM's orders", error.text);
    else if (code && code != ENOENT)
        source_error(&source,
                     "%s; copy it from a standby or a backup, or remove it to give up the changes "
                     "made with weftctl partition",
                     error.text);
    return edits;
}

static void report_lost_file(const struct loader *loader, const char *path, bool was_there,
                             const char *what, const char *remedy)
{
    struct source source = no_place(loader);
    char *message = xasprintf("%s is missing or empty, so the last %s in force; to %s",
                              path ? path : "the partition file", what, remedy);
    if (was_there)
        source_error(&source, "%s", message);
    else
        source_warning(&source, "%s", message);
    free(message);
}

/* The record's first line holds the path, so that it never stands in for another file. */
char *loader_read_options_file(struct loader *loader)
{
    const struct option_row *row = option_find("config");
    bool must_exist = site_file_is_named(loader, row);
    struct policy_origin *origin = loader->origin;
    const struct policy_origin *before = loader->in_force ? loader->in_force->origin : NULL;
    const char *path = loader->policy->options.config;
    struct source source = no_place(loader);
    struct error error;
    char *text = NULL;
    int code = policy_file_read(path, &text, &error);
    if (code && (code != ENOENT || must_exist)) {
        source_error(&source, "cannot read the options file %s", error.text);
        return NULL;
    }
    char *heading = xasprintf("# %s\n", must_exist ? path : row->preset), *record = NULL;
    origin->had_options = text && *text;
    if (origin->had_options)
        record = xasprintf("%s%s", heading, text);
    else if (before && before->options_record)
        record = xstrdup(before->options_record);
    else if (!before && !loader->policy->options.create_config)
        record = read_options_record(loader, heading);
    free(text);
    text = NULL;

    if (record && text_starts_with(record, heading)) {
        origin->options_record = text_list_keep(&origin->texts, record);
        text = xstrdup(record + strlen(heading));
        if (!origin->had_options)
            report_lost_file(loader, path, before && before->had_options, "options stay",
                             "return to the defaults, put just a comment in it");
    }
    free(record);
    free(heading);
    return text;
}

static const struct partitions *recorded_partitions(const struct loader *loader, bool is_needed)
{
    char *text = unless_empty(read_record(loader, PARTITIONS_RECORD));
    char *edits = read_edits(loader);
    struct partition_input input = {.path = PARTITIONS_RECORD,
                                    .text = text,
                                    .edits = edits,
                                    .options = &loader->policy->options};
    struct findings findings = {0};
    struct partitions *partitions = partitions_parse(&input, &findings);
    struct source source = no_place(loader);
    if (is_needed && findings.errors.count)
        source_error(&source, "the state folder %s is damaged: %s", input.options->cache_dir,
                     findings.errors.items[0]);
    findings_free(&findings);
    free(text);
    free(edits);
    return partitions;
}

static void load_partitions(struct loader *loader)
{
    const struct policy *in_force = loader->in_force;
    char *text = read_named(loader, "partition_config_file");
    const char *path = loader->policy->options.partition_config_file;
    loader->origin->had_partitions = text != NULL;
    const struct partitions *previous =
        in_force ? shared_ref(in_force->partitions) : recorded_partitions(loader, !text);
    if (!text && !previous->text)
        refuse_if_missing(loader, "partition_config_file");
    if (!text && previous->text)
        report_lost_file(loader, path, in_force && in_force->origin->had_partitions,
                         "partitions stay", "open the fabric, write '" OPEN_PARTITIONS "' in it");
    struct partition_input input = {
        .path = text ? path : PARTITIONS_RECORD,
        .text = text ? text : previous->text,
        .edits = previous->edits,
        .previous = previous,
        .options = &loader->policy->options,
    };
    loader->policy->partitions = partitions_parse(&input, &loader->origin->findings);
    shared_unref(previous);
    free(text);
}

static void load_qos_policy(struct loader *loader)
{
    const struct policy *in_force = loader->in_force;
    const struct options *options = &loader->policy->options;
    const struct option_row *row = option_find("qos_policy_file");
    if (!options->qos_policy_file ||
        !(options->qos || (options->check_config && site_file_is_named(loader, row))))
        return;
    char *text = read_named(loader, row->key);
    const char *path = options->qos_policy_file;
    loader->origin->had_qos_policy = text != NULL;
    if (text && !options->qos)
        source_warning(&(struct source){.findings = &loader->origin->findings},
                       "%s counts only with qos on", path);
    if (!text && in_force)
        loader->policy->qos_policy = shared_ref(in_force->qos_policy);
    else if (!text)
        text = unless_empty(read_record(loader, QOS_POLICY_RECORD));
    if (text)
        loader->policy->qos_policy =
            qos_policy_parse(loader->origin->had_qos_policy ? path : QOS_POLICY_RECORD, text,
                             &loader->origin->findings);
    if (!loader->policy->qos_policy && options->qos)
        refuse_if_missing(loader, row->key);
    else if (!loader->policy->qos_policy)
        warn_if_missing(loader, row);
    else if (!loader->origin->had_qos_policy)
        report_lost_file(loader, path, in_force && in_force->origin->had_qos_policy,
                         "QoS policy stays", "lift it, set qos_policy_file to (null)");
    free(text);
}

void loader_read_files(struct loader *loader)
{
    struct policy *policy = loader->policy;
    struct findings *findings = &loader->origin->findings;
    load_partitions(loader);
    load_qos_policy(loader);
    if (policy->options.routing_engine.count)
        site_file_locate(loader, "torus_config");
    policy->routing_files = routing_files_load(&policy->options, findings);

    warn_if_missing(loader, option_find("prefix_routes_file"));
    char *text = read_named(loader, "prefix_routes_file");
    if (text)
        policy->prefix_routes = prefix_routes_parse(
            (struct source){{policy->options.prefix_routes_file, text, 0}, findings});
    free(text);

    warn_if_missing(loader, option_find("node_name_map_name"));
    text = read_named(loader, "node_name_map_name");
    if (text)
        policy->node_names = node_names_parse(
            (struct source){{policy->options.node_name_map_name, text, 0}, findings});
    free(text);

    FOR_EACH_SECTION(section)
        FOR_EACH_ROW(row, section)
            if (policy->options.check_config && (row->traits & INPUT_FILE))
                warn_if_missing(loader, row);
}

const char *policy_lost_feature(const struct policy *policy, size_t index)
{
    const text_list *losses = &policy->origin->findings.losses;
    return index < losses->count ? losses->items[index] : NULL;
}

void policy_log_warnings(const struct policy *policy)
{
    VECTOR_FOR_EACH(warning, &policy->origin->findings.warnings)
        log_warning("%s", *warning);
}
