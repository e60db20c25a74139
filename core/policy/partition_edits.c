#include "core/policy/partition_edits.h"

#include <errno.h>
#include <string.h>

#include "core/base/text.h"
#include "core/policy/load.h"
#include "core/policy/partitions.h"
#include "core/policy/state_files.h"

uint64_t edits_revision(const char *edits)
{
    return edits && text_starts_with(edits, EDITS_REVISION)
               ? strtoull(edits + strlen(EDITS_REVISION), NULL, 10)
               : 0;
}

size_t edits_count(const char *edits)
{
    size_t count = 0;
    for (; edits && (edits = strchr(edits, ';')); edits++)
        count++;
    return count;
}

const struct policy *policy_with_edits(const struct policy *policy, const char *edits,
                                       struct error *error)
{
    struct partition_input input = {.text = policy->partitions->text,
                                    .edits = edits,
                                    .previous = policy->partitions,
                                    .options = &policy->options};
    struct findings findings = {0};
    struct policy *edited = policy_copy(policy);
    edited->partitions = partitions_parse(&input, &findings);
    shared_unref(policy->partitions);
    int code = findings.errors.count ? error_set(error, EINVAL, "%s", findings.errors.items[0]) : 0;
    if (!code && edits && strlen(edits) > MAX_EDITS_SIZE)
        code =
            error_set(error, EFBIG, "more than 64 MiB of changes; move them to the partition file");
    findings_free(&findings);
    if (!code)
        return edited;
    shared_unref(edited);
    return NULL;
}

const char *policy_edits(const struct policy *policy)
{
    return policy->partitions->edits;
}

int edits_save(const char *folder, const char *edits, struct error *error)
{
    return state_file_write_sealed(folder, PARTITION_EDITS, edits, error);
}
