/* The commands of weftsim. Each returns the exit status, and may leave a message in `error`. */
#pragma once

#include "core/cmd/weftsim/arguments.h"

enum { STATUS_FALSE = 1, STATUS_FAILURE = 2 };

int command_generate(struct arguments *arguments, struct error *error);
int command_run(struct arguments *arguments, struct error *error);
int command_attach(struct arguments *arguments, struct error *error);
int command_fault(struct arguments *arguments, struct error *error);
int command_query(struct arguments *arguments, struct error *error);
int command_wait(struct arguments *arguments, struct error *error);
