/* The sentence of an entry that holds several events. */
#pragma once

#include "core/control/history/entry.h"
#include "core/map/map.h"

/* As port_name has it. */
struct name place_name(const struct place *place);

/* Sets the kind and the text from the sorted details. `repaired` is a time, or 0. */
void word_incident(struct entry *entry, bool came_up, int64_t repaired);
void word_repeats(struct entry *entry, unsigned events);
