/* The keys that only NVIDIA's SM knows. A file that it wrote holds about 200 of them. */
#pragma once

#include "core/policy/findings.h"

/* True if the key is one of them. Warns if it switches on something that a site may rely on. */
bool foreign_key_check(const struct source *source, const char *key, const char *value);
