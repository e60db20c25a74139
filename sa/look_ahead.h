/*
 * In a large subnet a quick request mostly waits for memory, at each step from a LID to its port,
 * its keys, its groups and the switches on its path. Taken for a batch of requests together, the
 * steps wait only once. This only prefetches, so no answer depends on it.
 */
#pragma once

#include "core/wire/mad.h"

/* A mad_look_ahead whose context is the SA. */
void sa_look_ahead(void *context, const struct mad *const *mads, unsigned count);
