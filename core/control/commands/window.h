/* The options --since and --until. */
#pragma once

#include "core/control/command.h"
#include "core/control/times.h"

struct window {
    int64_t since, until; /* by default from 0 until now */
    bool is_given;
};

/* Returns 0 or EINVAL. */
int request_window(const struct request *request, struct window *window, struct error *error);
