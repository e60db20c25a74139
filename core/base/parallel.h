/* A loop whose steps are shared out among threads. */
#pragma once

#include <stdint.h>

/* How many workers parallel_for uses: at least 1, and no more than `threads` or `count`. */
unsigned parallel_workers(unsigned threads, uint32_t count);

/*
 * Calls `step` once for each index below `count`, in no fixed order, and returns when all are
 * done. Steps with the same `worker` number never overlap. The caller is worker 0.
 */
void parallel_for(unsigned threads, uint32_t count,
                  void (*step)(void *context, unsigned worker, uint32_t index), void *context);
