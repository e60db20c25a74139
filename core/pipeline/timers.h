/* The thread that fires the pipeline's timers. There are few, so they are kept in a plain list. */
#pragma once

#include "core/pipeline/pipeline.h"

struct timers;

struct timers *timers_new(void);
void timers_start(struct timers *timers);
void timers_stop(struct timers *timers);
/* Frees the timers too. */
void timers_free(struct timers *timers);

struct timer *timers_add(struct timers *timers, void (*fire)(void *context), void *context);
