/* OpenSM's files are in /etc/opensm on most systems, and in /etc/rdma on Enterprise Linux. */
#pragma once

#include "core/policy/load.h"

/* Whether the path is the option's default on some distribution. */
bool site_file_is_default(const struct option_row *row, const char *path);
/* Whether the administrator asked for this file. `opensm -c` writes defaults out, unasked. */
bool site_file_is_named(const struct loader *loader, const struct option_row *row);
/*
 * Points an option that has a default path at the folder where its file is. Two files that differ
 * are an error, unless the options file chooses between them.
 */
void site_file_locate(struct loader *loader, const char *key);
