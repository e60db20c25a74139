/*
 * A set of turns that grows but never gains a cycle. It keeps the channels in an order that every
 * turn follows, so most additions are one comparison, and the others search
 * only the channels that lie between the two.
 */
#pragma once

#include "routing/turns.h"

struct acyclic;

/*
 * Guards a set of one lane, which it borrows. NULL if the set has a cycle already.
 * Afterwards turns may be removed from the set directly, but added only through the guard.
 */
struct acyclic *acyclic_new(struct turns *turns);
/* The same for a set whose turns are known to follow an order of all the channels. */
struct acyclic *acyclic_with_order(struct turns *turns, const uint32_t *order);
void acyclic_free(struct acyclic *acyclic);

/* Adds the turn unless it would close a cycle. True if it is in the set afterwards. */
bool acyclic_add(struct acyclic *acyclic, uint32_t in, uint32_t out);
/* Whether the turn follows the present order, so that adding it is free and sure to succeed. */
bool acyclic_follows_order(const struct acyclic *acyclic, uint32_t in, uint32_t out);
