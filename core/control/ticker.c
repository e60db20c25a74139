#include "core/control/ticker.h"

#include "core/base/alloc.h"
#include "core/base/clock.h"
#include "core/base/thread.h"

struct ticker {
    int64_t interval;
    void (*tick)(void *context);
    void *context;
    struct wakeup stop;
    struct thread *thread;
};

static void run(void *context)
{
    struct ticker *ticker = context;
    do
        ticker->tick(ticker->context);
    while (!wakeup_wait(&ticker->stop, clock_now() + ticker->interval));
}

struct ticker *ticker_start(const char *name, int64_t interval, void (*tick)(void *context),
                            void *context)
{
    struct ticker *ticker = NEW(struct ticker);
    ticker->interval = interval;
    ticker->tick = tick;
    ticker->context = context;
    wakeup_init(&ticker->stop);
    ticker->thread = thread_start(name, run, ticker);
    return ticker;
}

void ticker_stop(struct ticker *ticker)
{
    if (!ticker)
        return;
    wakeup_signal(&ticker->stop);
    thread_join(ticker->thread);
    wakeup_destroy(&ticker->stop);
    free(ticker);
}
