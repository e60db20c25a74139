/* What the fuzzers of the configuration files share. */
#pragma once

#include "core/policy/policy.h"

/*
 * Loads a policy with the input as the file that `flag` names, and puts every query to it. Aborts
 * if a refusal does not name the file, or an answer breaks its promise. NULL if it was refused.
 */
const struct policy *fuzz_policy(const char *flag, const uint8_t *data, size_t size);
