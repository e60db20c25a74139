#include "core/base/parallel.h"

#include <stdatomic.h>
#include <sys/param.h>

#include "core/base/alloc.h"
#include "core/base/thread.h"

struct loop {
    void (*step)(void *context, unsigned worker, uint32_t index);
    void *context;
    uint32_t count;
    atomic_uint next_index, next_worker;
};

unsigned parallel_workers(unsigned threads, uint32_t count)
{
    return MAX(MIN(threads, count), 1);
}

static void take_steps(struct loop *loop, unsigned worker)
{
    for (uint32_t index; (index = loop->next_index++) < loop->count;)
        loop->step(loop->context, worker, index);
}

static void help(void *argument)
{
    struct loop *loop = argument;
    take_steps(loop, ++loop->next_worker);
}

void parallel_for(unsigned threads, uint32_t count,
                  void (*step)(void *context, unsigned worker, uint32_t index), void *context)
{
    struct loop loop = {.step = step, .context = context, .count = count};
    unsigned workers = parallel_workers(threads, count);
    struct thread **helpers = NEW_ARRAY(struct thread *, workers);
    for (unsigned i = 1; i < workers; i++)
        helpers[i] = thread_start("parallel", help, &loop);
    take_steps(&loop, 0);
    for (unsigned i = 1; i < workers; i++)
        thread_join(helpers[i]);
    free(helpers);
}
