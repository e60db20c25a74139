/* The sweeper thread's view of the SM, copied out for other threads. */
#pragma once

#include "core/ha/manager.h"

/* True if the status or the published map has changed since the last call. */
bool status_publish(struct sm *sm);
