/* How much freed memory weftsm keeps. Faulting fresh pages in would be much of a repair's time. */
#include <malloc.h>
#include <sys/param.h>

#include "core/cmd/weftsm/daemon.h"

enum { LEAST_KEPT = 1 << 20, MOST_KEPT = 32 << 20, KEPT_PER_NODE = 8 << 10, ARENAS = 4 };

static void keep(int size)
{
    mallopt(M_MMAP_THRESHOLD, size / 2);
    mallopt(M_TRIM_THRESHOLD, size);
}

void heap_start(void)
{
    keep(MOST_KEPT);
    /* Each arena keeps its own, so threads that come and go must not spread over many. */
    mallopt(M_ARENA_MAX, ARENAS);
}

void heap_follow(struct daemon *daemon, enum sm_state state)
{
    if (state == SM_MASTER) {
        daemon->was_master = true;
    } else if (state == SM_STANDBY && daemon->was_master) {
        /* A standby has no repairs to be ready for. */
        malloc_trim(0);
        daemon->was_master = false;
    }

    const struct map *map = map_hold(sm_maps(daemon->sm));
    if (map && map->node_limit > daemon->most_nodes) {
        daemon->most_nodes = map->node_limit;
        keep((int)MIN(MAX((size_t)map->node_limit * KEPT_PER_NODE, LEAST_KEPT), MOST_KEPT));
    }
    shared_unref(map);
}
