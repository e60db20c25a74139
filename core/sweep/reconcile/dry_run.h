/* --dry-run: the Sets that a sweep would send are noted here instead, and printed for people. */
#pragma once

#include "core/sweep/sweep.h"

void dry_run_note(struct sweep *sweep, const struct planned_smp *set);
void dry_run_note_congestion(struct sweep *sweep, struct port_ref endport);

/* Prints one line for each change, port by port, and a total. Frees the notes. */
void dry_run_print(struct sweep *sweep, FILE *out);
/* Accepts NULL. */
void dry_run_free(struct dry_run *notes);
