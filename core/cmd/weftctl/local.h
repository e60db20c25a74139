/* The commands that weftctl runs itself, and what they share. */
#pragma once

#include "core/control/commands/commands.h"

/* Loads a FABRIC of which one subnet will be used, and warns of any other. NULL on failure. */
struct fabric *offline_load(const struct request *request, const char *source, struct error *error);
/* Gives the request the map of a FABRIC, in place of a daemon's. Returns 0 or an errno. */
int offline_prepare(struct request *request, const char *source, struct error *error);

command_function command_bundle, command_diff, command_route, command_verify;

/* check.c: each prints the one line of status --check, and returns the exit status. */
int check_status(const char *control, bool json);
int check_refuse(bool json, const struct error *error);
