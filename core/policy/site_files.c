#include "core/policy/site_files.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/base/text.h"

#define ENTERPRISE_FOLDER "/etc/rdma"

static const char *path_of(const struct loader *loader, const struct option_row *row)
{
    return *(const char **)option_field(&loader->policy->options, row);
}

bool site_file_is_default(const struct option_row *row, const char *path)
{
    return row->preset &&
           (strcmp(path, row->preset) == 0 ||
            (text_starts_with(path, ENTERPRISE_FOLDER) &&
             strcmp(path + strlen(ENTERPRISE_FOLDER), strrchr(row->preset, '/')) == 0));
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
    if (file_read_text(row->preset, &texts[0], &error) || file_read_text(other, &texts[1], &error))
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
    if (may_exist(row->preset) && may_exist(other))
        demand_same(loader, row, other);
    else if (may_exist(row->preset) || may_exist(other))
        options_set(&loader->builder, key, may_exist(other) ? other : row->preset);
    free(other);
}
