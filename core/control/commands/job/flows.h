/* Jobs from what users write: a list of hosts, or a file of flows. Each returns 0 or an errno. */
#pragma once

#include "core/control/host_index.h"
#include "routing/jobs/jobs.h"

int job_check_name(const char *name, struct error *error);

/* One ring on each rail, over the hosts in the order written. */
int job_from_hosts(const struct host_index *index, const char *name, const char *text,
                   struct cluster_job **job, struct error *error);

/* From lines of FROM TO [WEIGHT]. It cuts up the text; `path` is for messages. */
int job_from_flows(const struct map *map, const struct host_index *index, const char *name,
                   const char *path, char *text, struct cluster_job **job, struct error *error);

/* Whether each flow has a route, and a partition for its ends.  */
int job_check_paths(const struct map *map, const struct cluster_job *job, struct error *error);
