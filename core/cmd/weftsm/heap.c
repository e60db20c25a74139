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

void heap_fit_subnet(size_t nodes)
{
    keep((int)MIN(MAX(nodes * KEPT_PER_NODE, LEAST_KEPT), MOST_KEPT));
}

void heap_release(void)
{
    malloc_trim(0);
}
