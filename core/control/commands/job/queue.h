/* The running jobs in the output of Slurm's squeue. */
#pragma once

#include "core/control/commands/job/flows.h"

/*
 * A job's name is the column JOBID and its hosts are NODELIST; with no heading, they are the first
 * word and the last. Jobs that wait, and those on one host, are left out. It cuts up the text, and
 * `path` is for messages. Returns 0 or EINVAL.
 */
int queue_read(const struct host_index *index, const char *path, char *text,
               const struct jobs **jobs, struct error *error);
