/*
 * Ends the adaptive routing that NVIDIA's SM leaves on, under which a switch does not follow the
 * table that it shows. Writing that table is believed to turn it off. What ARInfo tells is only
 * inferred, so every table that another SM wrote is written back, whatever ARInfo says.
 */
#pragma once

#include "core/sweep/forwarding/lft_writer.h"

struct adaptive *adaptive_new(struct subnet *subnet, struct lft_writer *writer);
void adaptive_free(struct adaptive *adaptive);

/* Call for each switch before it is routed, and before its table is read. */
void adaptive_meet(struct adaptive *adaptive, const struct node *node);
/* Takes every table that has not been written back yet for another SM's. */
void adaptive_distrust_tables(struct adaptive *adaptive);
/* A switch that has been reset routes by its table again. */
void adaptive_note_reset(struct adaptive *adaptive, uint32_t id);

/* Call before and after the writer in each turn. Returns when to call again at the latest. */
int64_t adaptive_advance(struct adaptive *adaptive);
/* Whether a plan that makes rewrites is needed. */
bool adaptive_awaits_rewrites(const struct adaptive *adaptive);
/* Nothing is left to do but with switches that are late, sick, or stay adaptive. */
bool adaptive_is_done(struct adaptive *adaptive);

/* Says where adaptive routing stays on, or is empty. */
const char *adaptive_concern(const struct adaptive *adaptive);
