#include "core/policy/policy_record.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/policy/load.h"
#include "core/policy/partitions.h"
#include "core/policy/qos_policy.h"
#include "core/policy/state_files.h"

/* A NULL text removes the record. */
static int record(const char *folder, const char *name, const char *text, struct error *error)
{
    char *path = xasprintf("%s/%s", folder, name), *old = NULL;
    int code = 0;
    if (!text && access(path, F_OK) == 0 && unlink(path))
        code = error_set(error, errno, "cannot remove %s: %s", path, strerror(errno));
    if (text && (file_read_text(path, &old, NULL) || strcmp(old, text) != 0))
        code = state_file_write(folder, name, text, error);
    free(old);
    free(path);
    return code;
}

static int write_records(const char *folder, const void *content, struct error *error)
{
    const struct policy *policy = content;
    const char *partitions = policy->partitions->text;
    int code = partitions ? record(folder, PARTITIONS_RECORD, partitions, error) : 0;
    if (!code)
        code = record(folder, OPTIONS_RECORD, policy->origin->options_record, error);
    if (!code)
        code = record(folder, QOS_POLICY_RECORD,
                      policy->qos_policy ? policy->qos_policy->text : NULL, error);
    return code;
}

struct state_writer *policy_record_writer(const struct options *options)
{
    return state_writer_new(&(struct state_writer_settings){
        options->dry_run ? NULL : options->cache_dir, "policy record", .write = write_records});
}
