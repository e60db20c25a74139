/* The actions of weftctl job. Argument 0 of each request is the action's name. */
#pragma once

#include "core/control/commands/commands.h"
#include "routing/jobs/jobs.h"

/* orders.c */
command_function job_add, job_remove;
/* show.c */
command_function job_list, job_show;
/* plan.c */
command_function job_plan;

/* Reads a FILE argument, of which - is standard input. Returns 0 or an errno. */
int job_read_file(const char *path, char **text, struct error *error);
/* Returns ENOENT. */
int job_refuse_unknown(const char *name, struct error *error);
