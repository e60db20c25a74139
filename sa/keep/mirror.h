/*
 * The standby's copy of the registries of a master that has no stream, such as OpenSM, fetched with
 * ordinary trusted queries. A round of queries that is not answered in full is thrown away.
 */
#pragma once

#include "sa/keep/snapshot.h"

struct mirror;

struct mirror *mirror_new(struct pipeline *pipeline);
/* Call after pipeline_stop. */
void mirror_free(struct mirror *mirror);

/* Keeps copying from that address; LID 0 stops, and keeps the last copy. */
void mirror_follow(struct mirror *mirror, struct mad_address master, uint64_t sa_key);
/* Stops, and hands over the last whole copy; NULL if there is none. */
struct snapshot *mirror_take(struct mirror *mirror);
/* How many whole copies it has made. */
uint64_t mirror_copy_count(const struct mirror *mirror);
