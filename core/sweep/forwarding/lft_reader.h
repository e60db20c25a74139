/*
 * Reads the LFTs of switches that carry traffic: they may hold routes worth keeping, and a safe
 * order of writes needs them. A table enters the map only when it is whole.
 */
#pragma once

#include "core/sweep/subnet.h"

struct lft_reader *lft_reader_new(struct subnet *subnet);
void lft_reader_free(struct lft_reader *reader);

/* Has the table read, again and again until that succeeds. */
void lft_reader_add(struct lft_reader *reader, uint32_t id);
/* For a switch that has been reset. */
void lft_reader_drop(struct lft_reader *reader, uint32_t id);

/* Does what can be done now, and returns when to call again at the latest. */
int64_t lft_reader_advance(struct lft_reader *reader);
/* True, once, after a table has entered the map. */
bool lft_reader_take_progress(struct lft_reader *reader);

/* Whether tables are coming in, those of late and sick switches aside. */
bool lft_reader_is_waiting(struct lft_reader *reader);
/* The same, but late switches count. */
bool lft_reader_is_busy(struct lft_reader *reader);
