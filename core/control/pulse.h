/*
 * Takes the SM's pulse every few seconds. It keeps recent statistics, so that load can be told
 * from totals, and tells systemd that the SM is ready, what state it is in, and that it lives.
 */
#pragma once

#include "core/ha/sm.h"

struct pulse;

struct pulse *pulse_start(struct sm *sm);
void pulse_stop(struct pulse *pulse);

/* The pipeline's totals as they were a few seconds ago; all zeros just after the start. */
void pulse_read_earlier_stats(struct pulse *pulse, struct pipeline_stats *stats);
