/* Partition edits, as the state folder or another SM may give them. */
#include <assert.h>
#include <string.h>

#include "core/policy/partition_edits.h"
#include "test/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct policy *policy;
    if (!policy)
        policy = policy_from_flags(NULL, NULL);
    char *change = strndup((const char *)data, size);
    char *once = edits_apply(NULL, change), *twice = edits_apply(once, change);
    assert(strcmp(once, twice) == 0);
    shared_unref(policy_with_edits(policy, once, NULL));
    free(change);
    free(once);
    free(twice);
    return 0;
}
