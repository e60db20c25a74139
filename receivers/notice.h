/* Traps: a master represses each one, limits their rate, and tells the sweeper and the SA. */
#pragma once

#include "receivers/identity.h"

struct traps;

typedef void trap_forwarder(void *context, const uint8_t *notice, uint16_t source_lid);

/* Receives traps from now on. Call before pipeline_start. */
struct traps *traps_new(struct identity *identity, trap_forwarder *forward, void *context);
void traps_free(struct traps *traps);
