/*
 * All that a running SM offers its administrator: the control socket, the performance manager,
 * the metrics file, and word to systemd that it is ready and alive.
 */
#pragma once

#include "core/base/error.h"
#include "core/ha/sm.h"

struct control;

struct control_settings {
    struct sm *sm;
    const struct transport *transport;
    const struct policy *policy; /* that of the start: it names the socket and the metrics file */
    /*
     * Reads the files again and returns once the result is in force, as SIGHUP does. It is called
     * on a thread of the control socket, by one client at a time.
     */
    int (*reload)(void *context, struct error *error);
    void *context;
};

/* Call after sm_start. It takes a reference to the policy. NULL on failure. */
struct control *control_start(const struct control_settings *settings, struct error *error);
/*
 * Call before sm_stop. It waits for the orders that clients have given, so cancel those first.
 * Accepts NULL.
 */
void control_stop(struct control *control);
