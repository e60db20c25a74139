/*
 * Reads back, in the background, LFTs that the map has on another SM's word. A block that differs
 * goes into the map, and the routes are written again once all have been read.
 */
#pragma once

#include "core/sweep/forwarding/tables.h"

struct lft_audit *lft_audit_new(struct subnet *subnet, struct tables *tables);
/* Accepts NULL. */
void lft_audit_free(struct lft_audit *audit);
/* True once it is done. */
bool lft_audit_advance(struct lft_audit *audit);
