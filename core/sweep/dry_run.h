/* --dry-run: the Sets that a sweep would send are noted here instead, and then judged. */
#pragma once

#include <stdio.h>

#include "receivers/receivers.h"

struct noted_set {
    const struct receiver *receiver;
    struct port_ref about;
    uint32_t modifier;
    uint8_t data[ATTRIBUTE_SIZE];
};

struct dry_run *dry_run_new(void);
/* Accepts NULL. */
void dry_run_free(struct dry_run *all);

void dry_run_note(struct dry_run *all, const struct map *map, const struct noted_set *set);
/* For a switch whose table would be written back unchanged. */
void dry_run_note_rewrite(struct dry_run *all, uint32_t id, bool is_adaptive);
void dry_run_note_congestion(struct dry_run *all, struct port_ref endport);

/* Prints the verdict, in the form that the map's options ask for. */
void dry_run_print(struct dry_run *all, const struct map *map, FILE *out);
