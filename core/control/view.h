/* The subnet as the commands show it. On a standby that is the master's view, or there is none. */
#pragma once

#include "core/ha/replication/replication.h"
#include "core/ha/sm.h"

struct view {
    bool is_standby;
    const struct map *map;   /* may be NULL */
    struct name master;      /* on a standby: the master's port, or empty */
    struct master_copy copy; /* all zeros, unless this is a standby that has a whole one */
};

struct view view_hold(struct sm *sm);
void view_release(struct view *view);

/* How long ago the copy was last known to be current. */
int64_t view_age(const struct view *view);
/* A sentence that says whose view it is, and how old; NULL unless this is a standby. */
char *view_describe(const struct view *view);
