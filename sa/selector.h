/* MTU, rate and packet life as requests constrain them: a selector above a 6-bit code. */
#pragma once

#include "core/map/map.h"
#include "core/policy/options.h"
#include "sa/wire.h"

enum quantity { QUANTITY_MTU, QUANTITY_RATE, QUANTITY_LIFE };

enum { UNCONSTRAINED = UMAD_SA_SELECTOR_LARGEST_AVAIL << UMAD_SA_SELECTOR_SHIFT };

static inline uint8_t exactly(uint8_t code)
{
    return umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, code);
}

static inline unsigned constraint_selector(uint8_t constraint)
{
    return constraint >> UMAD_SA_SELECTOR_SHIFT;
}

/* A constraint counts only if the mask has both its selector's bit and the next, its value's. */
static inline uint8_t constraint_given(uint64_t mask, uint64_t selector_bit, uint8_t byte)
{
    return mask & selector_bit && mask & selector_bit << 1 ? byte : UNCONSTRAINED;
}

/* False if it names a code that is not defined. */
bool constraint_is_valid(enum quantity quantity, uint8_t constraint);
bool constraint_holds(enum quantity quantity, uint8_t constraint, uint8_t code);
/* Lowers `code` as little as the constraint needs. False if lowering cannot meet it. */
bool constraint_fit(enum quantity quantity, uint8_t constraint, uint8_t *code);

/* The smaller of two codes, by what they stand for. */
uint8_t quantity_min(enum quantity quantity, uint8_t a, uint8_t b);

/* A bit for each rate code. */
typedef uint32_t rate_codes;

/* Those that the options allow and that the port understands. */
rate_codes rates_known(const struct options *options, const struct port *endport);
/* The fastest of them up to `code`. */
uint8_t rate_among(rate_codes known, uint8_t code);
