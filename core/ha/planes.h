/*
 * A fabric with planes needs adaptive routing and rules that no open source gives, so an SM that
 * finds one takes no part in it.
 */
#pragma once

#include "core/ha/manager.h"

/* For a candidate that has seen the fabric. True if it has planes, and the SM is now not active. */
bool planes_refuse(struct sm *sm);
