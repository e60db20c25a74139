/* Drains as orders: the checks, which may take long and so run on the caller's thread. */
#pragma once

#include "core/ha/manager.h"

/* Checks an ORDER_DRAIN or ORDER_UNDRAIN against the published map, and puts it in the store. */
int drain_store_order(struct sm *sm, const struct sm_order *order, struct error *error);
