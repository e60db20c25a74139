/* Building policies in unit tests. */
#pragma once

#include <string.h>

#include "core/policy/policy_record.h"
#include "test/support/scratch.h"
#include "test/support/unit.h"

#define FLAGS(...) ((const char *const[]){__VA_ARGS__, NULL})

static inline const struct policy *must_load(const char *const *flags)
{
    struct error error;
    const struct policy *policy = policy_from_flags(flags, &error);
    if (!policy)
        fail_msg("%s", error.text);
    return policy;
}

static inline void assert_mentions(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("'%s' lacks '%s'", text, part);
}

static inline void assert_refused(const char *const *flags, const char *message)
{
    struct error error;
    if (policy_from_flags(flags, &error))
        fail_msg("accepted, but expected: %s", message);
    assert_mentions(error.text, message);
}

/* As weftsm does once a policy is in force. */
static inline void record_policy(const struct policy *policy)
{
    struct state_writer *writer = policy_record_writer(&policy->options);
    state_writer_save(writer, policy);
    state_writer_free(writer);
}
