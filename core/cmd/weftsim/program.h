/* Runs a program, and its children, on an emulator. */
#pragma once

#include "core/base/error.h"

/* Sets up the environment that program_run passes on. Returns 0 or an errno. */
int program_prepare(const char *socket_name, struct error *error);

/*
 * Waits for the program, ends whatever it left running, and gives its status as a shell would.
 * Returns 0, or an errno if it could not be started.
 */
int program_run(char **argv, int *status, struct error *error);
