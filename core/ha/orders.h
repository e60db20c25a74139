/* The administrator's orders: queued by any thread, and carried out in the sweeper's turns. */
#pragma once

#include "core/ha/manager.h"

struct pipeline_settings orders_pipeline_settings(const struct options *options);
/* Gives the pipeline and the identity their part of a policy. `before` is NULL at the start. */
void orders_apply_options(struct sm *sm, const struct options *before,
                          const struct options *options);

/* Begins the new orders, and moves on with the others. */
void orders_advance(struct sm *sm);
/* Lets go of the threads whose orders have ended. Call after status_publish. */
void orders_answer(struct sm *sm);
