/*
 * Congestion control settings. They travel by LID, so they follow once ports are Active. The
 * exchanges run on the pipeline's workers and hold up no sweep.
 */
#pragma once

#include "core/sweep/sweep.h"

struct congestion;

struct congestion *congestion_new(struct identity *identity, struct wakeup *wakeup);
/* Call after pipeline_stop. Accepts NULL. */
void congestion_free(struct congestion *congestion);

/*
 * At the end of a round: calls on the devices whose PortInfo was just written, which includes all
 * that were reset; or every device, if the settings are new. With -o it waits for them.
 */
void congestion_reconcile(struct sweep *sweep);
