/* Runs a program, and its children, on an emulator. */
#pragma once

#include <stdbool.h>

#include "core/base/error.h"

/* Sets up the environment that program_run passes on. Returns 0 or an errno. */
int program_prepare(const char *socket_name, struct error *error);

/*
 * Waits for the program, ends whatever it left running, and gives its status as a shell would.
 * With `own_daemons`, weftctl in it sees only the daemons that it starts. Returns 0 or an errno.
 */
int program_run(char **argv, bool own_daemons, int *status, struct error *error);
