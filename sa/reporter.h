/*
 * Delivers notices to their subscribers as Reports, on the pipeline's timer thread.
 *
 * Each notice is queued once, and each subscription that is behind has a place in that queue, so
 * neither the memory nor the cost of adding a notice depends on how many subscribe to it.
 */
#pragma once

#include "sa/inspect.h"
#include "sa/notice.h"

struct reporter;

struct reporter *reporter_new(struct sa *sa);
/* Call after pipeline_stop. */
void reporter_free(struct reporter *reporter);

/* From any thread, in constant time. It takes a reference to the subject's P_Keys. */
void reporter_add(struct reporter *reporter, const struct notice *notice);

/* What its timer runs: a bounded piece of the work. True if more could be done at once. */
bool reporter_step(struct reporter *reporter);

/* From any thread. */
struct report_counters reporter_counters(const struct reporter *reporter);
