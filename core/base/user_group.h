/* The system's groups of users. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* By name or number. It may wait for the name service. */
bool user_group_find(const char *name, gid_t *group);
