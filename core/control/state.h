/* What the commands see of a running daemon. */
#pragma once

#include "core/base/clock.h"
#include "core/control/command.h"
#include "core/control/control.h"
#include "core/control/health.h"

struct control {
    struct control_settings settings;
    struct server *server;
    struct perfmgr *perfmgr;
    struct pulse *pulse;
    struct metrics_file *metrics_file;
    pthread_mutex_t reload_lock;
};

/* Reads the policy's files again, and returns once the result is in force. */
int control_reload(struct control *control, struct error *error);

/*
 * All that is wrong with ports and links, most urgent first. With a daemon (`control` may be NULL)
 * that includes lost cables and counted errors. Free it with VECTOR_FREE.
 */
problem_list control_find_problems(struct control *control, const struct map *map);
