/* The keys of NVIDIA's SM that OpenSM lacks. */
#pragma once

#include "core/policy/findings.h"

enum foreign_kind {
    NOT_FOREIGN,
    FOREIGN_KEY,
    FOREIGN_FEATURE, /* if it is on, there has been a warning or an error */
};

enum foreign_kind foreign_key_check(const struct source *source, const char *key,
                                    const char *value);

/* Whether it is 0, -1, FALSE, (null) or nothing. */
bool option_value_is_off(const char *value);
