/* A thread that does one chore again and again. */
#pragma once

#include <stdint.h>

struct ticker;

/* Calls `tick` at once, and then `interval` after each call has returned. */
struct ticker *ticker_start(const char *name, int64_t interval, void (*tick)(void *context),
                            void *context);
/* Waits for a call that is under way. Accepts NULL. */
void ticker_stop(struct ticker *ticker);
