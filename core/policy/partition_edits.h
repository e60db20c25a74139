/*
 * The changes made with weftctl partition. They are kept apart from partitions.conf, which often
 * belongs to a configuration manager, as a text of further rules that override it:
 *
 *     # revision 1767355200000000
 *     blue=0x0010, ipoib : ;
 *     blue=0x0010 : 0x0002c90300000801=full;
 *     Default=0x7fff : 0x0002c90300000901=none;
 *
 * A change has the same form. Each of its lines replaces the one for the same partition and port.
 */
#pragma once

#include "core/policy/policy.h"

#define EDITS_REVISION "# revision "
/*
 * In a change: drops the lines of the partition whose NAME=KEY follows, or all if nothing does. In
 * the edits it marks a partition that was deleted.
 */
#define EDITS_DROP "# drop "

enum { MAX_EDITS_SIZE = 64 << 20 };

/* NULL counts as no edits, and revision 0. Of two revisions the higher is the later. */
uint64_t edits_revision(const char *edits);
size_t edits_count(const char *edits);

/* A policy that differs only in its edits. NULL if they do not parse. */
const struct policy *policy_with_edits(const struct policy *policy, const char *edits,
                                       struct error *error);
/* NULL if there have never been any. */
const char *policy_edits(const struct policy *policy);
/* Writes them to the state folder, for the next policy_load. */
int edits_save(const char *folder, const char *edits, struct error *error);
