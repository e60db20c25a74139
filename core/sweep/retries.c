#include "core/sweep/retries.h"

#include <sys/param.h>

int64_t backoff(int64_t first, unsigned times, int64_t longest)
{
    return MIN(first << MIN(times, 16), longest);
}

void retries_add(struct retries *retries, struct port_ref port, int64_t delay)
{
    int64_t at = clock_now() + delay;
    retries->earliest = MIN(retries_next(retries), at);
    VECTOR_PUSH(&retries->list, (struct retry){port, at});
}

port_list retries_take_due(struct retries *retries, const struct map *map)
{
    port_list due = {0};
    int64_t now = clock_now();
    if (now < retries_next(retries))
        return due;
    size_t kept = 0;
    retries->earliest = NEVER;
    VECTOR_FOR_EACH(retry, &retries->list) {
        if (retry->at > now) {
            retries->earliest = MIN(retries->earliest, retry->at);
            retries->list.items[kept++] = *retry;
        } else if (map_port(map, retry->port)) {
            VECTOR_PUSH(&due, retry->port);
        }
    }
    retries->list.count = kept;
    return due;
}

int64_t retries_next(const struct retries *retries)
{
    return retries->list.count ? retries->earliest : NEVER;
}

void retries_clear(struct retries *retries)
{
    VECTOR_FREE(&retries->list);
}
