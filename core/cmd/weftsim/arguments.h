/* The command line of weftsim, after the name of the command. */
#pragma once

#include "vendor/sim/simulation.h"

/* Each flag belongs to some of these. */
enum flag_group { SHAPE_FLAGS = 1, RUN_FLAGS = 2, SOCKET_FLAG = 4, WAIT_FLAGS = 8 };

struct arguments {
    struct fabric_variation variation;
    struct simulation_settings settings;
    const char *script, *loss, *service_time;
    bool referee, strict;
    unsigned timeout; /* in seconds */

    VECTOR(char *) words; /* what is not a flag, up to "--" */
    char **program;       /* what follows "--", or NULL */
};

/* `argv` ends with NULL. Returns 0 or EINVAL. The caller frees `words`. */
int arguments_parse(char **argv, unsigned groups, struct arguments *arguments, struct error *error);
void arguments_help(FILE *out);
