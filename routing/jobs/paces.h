/* Which rings to slow, and how much, where the fabric has too few links for them all. */
#pragma once

#include "routing/jobs/traffic.h"

/*
 * By ring, for the caller to free: a limit at which all flows fit through every cut, with as little
 * loss as can be found. The present limits are kept unless a change gains.
 */
float *paces_choose(const struct traffic *traffic);
