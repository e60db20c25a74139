#pragma once

#include <jansson.h>

#include "core/policy/options.h"

/* Each option that has an effect, with its value as it would be typed. A key shows as "secret". */
json_t *describe_options(const struct options *options);
