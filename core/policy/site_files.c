#include "core/policy/site_files.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/base/text.h"

#define ENTERPRISE_FOLDER "/etc/rdma"
/* OFED's, which the options file of Enterprise Linux 6 names although nothing is there. */
#define OFED_FOLDER "/etc/ofed"

static const char *path_of(const struct loader *loader, const struct option_row *row)
{
    return *(const char **)option_field(&loader->policy->options, row);
}

static bool is_default_in(const char *folder, const struct option_row *row, const char *path)
{
    return text_starts_with(path, folder) &&
           strcmp(path + strlen(folder), strrchr(row->preset, '/')) == 0;
}

bool site_file_is_default(const struct option_row *row, const char *path)
{
    return row->preset &&
           (strcmp(path, row->preset) == 0 || is_default_in(ENTERPRISE_FOLDER, row, path) ||
            is_default_in(OFED_FOLDER, row, path));
}

bool site_file_is_named(const struct loader *loader, const struct option_row *row)
{
    const char *path = path_of(loader, row);
    return path && (loader_has_flag(loader, row) || !site_file_is_default(row, path));
}

/* A file that cannot be looked at may be there. */
static bool may_exist(const char *path)
{
    return access(path, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

static void demand_same(struct loader *loader, const struct option_row *row, const char *other)
{
    struct source source = {.findings = &loader->origin->findings};
    struct error error;
    char *texts[2] = {0};
    if (policy_file_read(row->preset, &texts[0], &error) ||
        policy_file_read(other, &texts[1], &error))
        source_error(&source, "cannot read %s", error.text);
    else if (strcmp(texts[0], texts[1]) != 0)
        source_error(&source, "%s and %s differ; remove one, or choose one with --%s", row->preset,
                     other, row->key);
    free(texts[0]);
    free(texts[1]);
}

void site_file_locate(struct loader *loader, const char *key)
{
    const struct option_row *row = option_find(key);
    const char *path = path_of(loader, row);
    if (!path || site_file_is_named(loader, row))
        return;
    bool is_chosen = path != *(const char **)option_field(&loader->before_file, row);
    if (is_chosen && may_exist(path))
        return;
    char *other = xasprintf(ENTERPRISE_FOLDER "%s", strrchr(row->preset, '/'));
    const char *found = may_exist(other) ? other : may_exist(row->preset) ? row->preset : NULL;
    if (found && is_default_in(OFED_FOLDER, row, path))
        source_warning(&(struct source){.findings = &loader->origin->findings},
                       "%s is not used, since %s names %s, which is absent", found, key, path);
    else if (found == other && may_exist(row->preset))
        demand_same(loader, row, other);
    else if (found)
        options_set(&loader->builder, key, found);
    free(other);
}
