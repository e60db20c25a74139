#include "core/base/rcu.h"

#include <urcu/urcu-bp.h>

#include "core/base/alloc.h"

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>

/* A barrier's own record is allocated on one thread and freed on another, all inside liburcu. */
const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void)
{
    return "called_from_lib:liburcu-bp.so";
}
#else
#define __tsan_acquire(address) (void)(address)
#define __tsan_release(address) (void)(address)
#endif

struct retired {
    struct rcu_head head;
    void *object;
    void (*release)(void *object);
};

/* Addresses that stand for "the sections so far have ended" and "the releases so far have run". */
static char sections_ended, releases_done;

void rcu_enter(void)
{
    urcu_bp_read_lock();
}

void rcu_leave(void)
{
    __tsan_release(&sections_ended);
    urcu_bp_read_unlock();
}

static void release_retired(struct rcu_head *head)
{
    __tsan_acquire(head);
    __tsan_acquire(&sections_ended);
    struct retired *retired = caa_container_of(head, struct retired, head);
    retired->release(retired->object);
    free(retired);
    __tsan_release(&releases_done);
}

void rcu_retire(void *object, void (*release)(void *object))
{
    if (!object)
        return;
    struct retired *retired = NEW(struct retired);
    retired->object = object;
    retired->release = release;
    __tsan_release(&retired->head);
    urcu_bp_call_rcu(&retired->head, release_retired);
}

void rcu_drain(void)
{
    urcu_bp_barrier();
    __tsan_acquire(&releases_done);
}
