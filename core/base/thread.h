/* Named threads that say what they are doing, so that a watchdog can name one that stalls. */
#pragma once

#include <stdint.h>

struct thread;

/* The new thread takes no signals. */
struct thread *thread_start(const char *name, void (*run)(void *context), void *context);
/* Waits for the thread to end and frees it. Accepts NULL. */
void thread_join(struct thread *thread);

/* Marks progress in `activity`, a string constant. Ignored on threads started otherwise. */
void thread_busy(const char *activity);
void thread_idle(void);

/* How long the thread has been busy with no progress, as of the last thread_check_stalls. */
int64_t thread_stalled_for(const struct thread *thread);
/* Call about once a second: logs, once, each thread that made no progress for `limit`. */
void thread_check_stalls(int64_t limit);

/* The CPUs that this process may run on. */
unsigned thread_cpu_count(void);
