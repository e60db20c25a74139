/* What the commands see of a running daemon. */
#pragma once

#include "core/base/clock.h"
#include "core/control/command.h"
#include "core/control/control.h"

struct control {
    struct control_settings settings;
    struct server *server;
    pthread_mutex_t reload_lock;
};

/* Reads the policy's files again, and returns once the result is in force. */
int control_reload(struct control *control, struct error *error);
