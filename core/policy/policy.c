#include "core/policy/policy.h"

#include <errno.h>
#include <string.h>

#include "core/policy/load.h"
#include "core/policy/site_files.h"

static void release_origin(void *block)
{
    struct policy_origin *origin = block;
    VECTOR_FREE(&origin->flags);
    text_list_free(&origin->texts);
    findings_free(&origin->findings);
}

static void release_policy(void *block)
{
    struct policy *policy = block;
    shared_unref(policy->partitions);
    shared_unref(policy->qos_policy);
    shared_unref(policy->prefix_routes);
    shared_unref(policy->node_names);
    shared_unref(policy->routing_files);
    shared_unref(policy->origin);
}

struct policy *policy_copy(const struct policy *policy)
{
    shared_ref(policy->partitions);
    shared_ref(policy->qos_policy);
    shared_ref(policy->prefix_routes);
    shared_ref(policy->node_names);
    shared_ref(policy->routing_files);
    shared_ref(policy->origin);
    return shared_copy(policy);
}

static struct loader loader_new(bool isolated)
{
    struct policy *policy = shared_new(sizeof *policy, release_policy);
    struct policy_origin *origin = shared_new(sizeof *origin, release_origin);
    policy->origin = origin;
    origin->isolated = isolated;
    return (struct loader){
        .policy = policy,
        .origin = origin,
        .builder = {&policy->options, &origin->texts, &origin->findings, isolated},
    };
}

/* Sets the options as if there were no file, which shows what file to read. */
static void apply_flags_alone(struct loader *loader)
{
    VECTOR_FOR_EACH(flag, &loader->origin->flags)
        loader->builder.isolated |= flag->row == option_find("simulate");
    options_set_defaults(&loader->builder);
    static const char *const variables[][2] = {{"OSM_CACHE_DIR", "cache_dir"},
                                               {"OSM_TMP_DIR", "dump_files_dir"}};
    for (size_t i = 0; !loader->origin->isolated && i < ARRAY_SIZE(variables); i++) {
        const char *value = getenv(variables[i][0]);
        if (value && *value)
            options_set(&loader->builder, variables[i][1], value);
    }
    /* The flags are applied again after the file: only that pass may warn, or count -v. */
    struct findings first_pass = {0};
    struct option_builder builder = loader->builder;
    builder.findings = &first_pass;
    unsigned log_flags = builder.options->log_flags;
    options_apply_flags(&builder, &loader->origin->flags);
    builder.options->log_flags = log_flags;
    findings_free(&first_pass);
    loader->before_file = *builder.options;
}

struct loader loader_from_flags(int argc, const char *const *argv, bool isolated)
{
    struct loader loader = loader_new(isolated);
    struct policy_origin *origin = loader.origin;
    flags_parse(&origin->flags, argc, argv, &origin->texts, &origin->findings);
    apply_flags_alone(&loader);
    return loader;
}

bool loader_has_flag(const struct loader *loader, const struct option_row *row)
{
    VECTOR_FOR_EACH(flag, &loader->origin->flags)
        if (flag->row == row)
            return true;
    return false;
}

/* A dry run reads the files of an SM that may be running, and must not write where that does. */
static void spare_running_sm(const struct option_builder *builder)
{
    static const char *const settings[][2] =
        {
            {"once", "TRUE"},        {"log_file", "stderr"}, {"daemon", "FALSE"},
            {"pidfile", ""},         {"dump_files_dir", ""}, {"sm_inactive", "FALSE"},
            {"link_hold_down", "0"}, /* so that it shows the routes as they would settle */
        };
    for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
        options_set(builder, settings[i][0], settings[i][1]);
}

void loader_read_options(struct loader *loader)
{
    site_file_locate(loader, "config");
    const char *path = loader->policy->options.config;
    char *text = path ? loader_read_options_file(loader) : NULL;
    if (text)
        options_read_file(&loader->builder, path, text);
    free(text);
    if (loader->policy->options.dry_run)
        spare_running_sm(&loader->builder);
    options_apply_flags(&loader->builder, &loader->origin->flags);
}

static void keep_what_needs_a_restart(struct loader *loader)
{
    FOR_EACH_SECTION(section) {
        FOR_EACH_ROW(row, section) {
            if (!(row->traits & NEEDS_RESTART))
                continue;
            char *old = option_text(&loader->in_force->options, row);
            char *wanted = option_text(&loader->policy->options, row);
            if (strcmp(old, wanted) != 0) {
                source_warning(&(struct source){.findings = &loader->origin->findings},
                               "%s stays %s until a restart", row->key, old);
                options_set(&loader->builder, row->key, old);
            }
            free(old);
            free(wanted);
        }
    }
}

/* Drops the policy if there is an error. */
static bool is_sound(struct loader *loader, struct error *error)
{
    const text_list *errors = &loader->origin->findings.errors;
    if (!errors->count)
        return true;
    if (errors->count == 1)
        error_set(error, EINVAL, "%s", errors->items[0]);
    else
        error_set(error, EINVAL, "%s (and %zu more; --check-config lists them)", errors->items[0],
                  errors->count - 1);
    shared_unref(loader->policy);
    return false;
}

static void read_and_finish_options(struct loader *loader)
{
    loader_read_options(loader);
    options_finish(&loader->builder);
}

static const struct policy *finish(struct loader *loader, const char *state_folder,
                                   struct error *error)
{
    loader->policy->options.cache_dir =
        state_folder ? text_list_keep(&loader->origin->texts, state_folder) : NULL;
    loader_read_files(loader);
    if (loader->in_force)
        keep_what_needs_a_restart(loader);
    return is_sound(loader, error) ? loader->policy : NULL;
}

const struct policy *policy_load(int argc, const char *const *argv, state_folder_finder *find,
                                 void *context, struct error *error)
{
    struct loader loader = loader_from_flags(argc, argv, false);
    read_and_finish_options(&loader);
    if (!is_sound(&loader, error))
        return NULL;
    const char *state_folder = NULL;
    if (find(context, &loader.policy->options, &state_folder, error) == 0)
        return finish(&loader, state_folder, error);
    shared_unref(loader.policy);
    return NULL;
}

const struct policy *policy_from_flags(const char *const *flags, struct error *error)
{
    VECTOR(const char *) words = {0};
    VECTOR_PUSH(&words, "weftsm");
    for (; flags && *flags; flags++)
        VECTOR_PUSH(&words, *flags);
    struct loader loader = loader_from_flags((int)words.count, words.items, true);
    VECTOR_FREE(&words);
    read_and_finish_options(&loader);
    return finish(&loader, loader.policy->options.cache_dir, error);
}

const struct policy *policy_reload(const struct policy *in_force, struct error *error)
{
    struct loader loader = loader_new(in_force->origin->isolated);
    loader.in_force = in_force;
    VECTOR_FOR_EACH(flag, &in_force->origin->flags) {
        const char *value = flag->value ? text_list_keep(&loader.origin->texts, flag->value) : NULL;
        VECTOR_PUSH(&loader.origin->flags, (struct flag){flag->row, value});
    }
    apply_flags_alone(&loader);
    read_and_finish_options(&loader);
    return finish(&loader, in_force->options.cache_dir, error);
}
