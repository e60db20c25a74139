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
    struct watch *watch;
    pthread_mutex_t reload_lock;
    pthread_mutex_t acting_lock;      /* from the check of a drain or the like, to its end */
    struct guid_table *error_tallies; /* see auto_drain.c */
};

/* Reads the policy's files again, and returns once the result is in force. */
int control_reload(struct control *control, struct error *error);

/* Two orders that are each harmless may not be so together. This also renews the request's map. */
void request_begin_acting(struct request *request);
void request_end_acting(struct request *request);

/*
 * All that is wrong with ports and links, most urgent first. With a daemon (`control` may be NULL)
 * that includes lost cables and counted errors. Free it with VECTOR_FREE.
 */
problem_list control_find_problems(struct control *control, const struct map *map);
