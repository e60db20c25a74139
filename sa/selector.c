#include "sa/selector.h"

#include "core/wire/rate.h"

/* Rises with what the code stands for; 0 if the code is not defined. */
static uint32_t magnitude(enum quantity quantity, uint8_t code)
{
    if (quantity == QUANTITY_RATE)
        return rate_code_mbps(code);
    if (quantity == QUANTITY_MTU)
        return code <= MTU_4096 ? code : 0;
    return code + 1;
}

bool constraint_is_valid(enum quantity quantity, uint8_t constraint)
{
    return constraint >= UNCONSTRAINED ||
           magnitude(quantity, umad_sa_get_rate_mtu_or_life(constraint));
}

bool constraint_holds(enum quantity quantity, uint8_t constraint, uint8_t code)
{
    if (constraint >= UNCONSTRAINED)
        return true;
    if (!constraint_is_valid(quantity, constraint))
        return false;
    uint32_t held = magnitude(quantity, code);
    uint32_t bound = magnitude(quantity, umad_sa_get_rate_mtu_or_life(constraint));
    if (constraint_selector(constraint) == UMAD_SA_SELECTOR_GREATER_THAN)
        return held > bound;
    return constraint_selector(constraint) == UMAD_SA_SELECTOR_LESS_THAN ? held < bound
                                                                         : held == bound;
}

bool constraint_fit(enum quantity quantity, uint8_t constraint, uint8_t *code)
{
    if (constraint_holds(quantity, constraint, *code))
        return true;
    uint8_t bound = umad_sa_get_rate_mtu_or_life(constraint);
    if (constraint_selector(constraint) == UMAD_SA_SELECTOR_EXACTLY)
        *code = quantity_min(quantity, *code, bound);
    else if (constraint_selector(constraint) == UMAD_SA_SELECTOR_LESS_THAN && bound)
        *code =
            quantity == QUANTITY_RATE ? rate_code_at_most(rate_code_mbps(bound) - 1) : bound - 1;
    return magnitude(quantity, *code) && constraint_holds(quantity, constraint, *code);
}

uint8_t quantity_min(enum quantity quantity, uint8_t a, uint8_t b)
{
    return a == b || magnitude(quantity, a) < magnitude(quantity, b) ? a : b;
}

rate_codes rates_known(const struct options *options, const struct port *endport)
{
    enum { LAST_ORIGINAL_CODE = 18 };
    /* A port knows a code if it has any of these capabilities, as OpenSM has it. */
    static const uint16_t needs[LAST_RATE_CODE + 1] = {
        [19] = CAP2_WIDTH_2X,
        [20] = CAP2_WIDTH_2X | CAP2_HDR,
        [21] = CAP2_HDR | CAP2_NDR | CAP2_XDR,
        [22] = CAP2_HDR,
        [23] = CAP2_NDR | CAP2_XDR,
        [24] = CAP2_NDR,
        [25] = CAP2_XDR,
        [26] = CAP2_XDR,
    };
    rate_codes known = (2U << LAST_ORIGINAL_CODE) - 1;
    if (!options->use_original_extended_sa_rates_only)
        for (unsigned code = LAST_ORIGINAL_CODE + 1; code <= LAST_RATE_CODE; code++)
            known |= (rate_codes)((needs[code] & endport->capabilities2) != 0) << code;
    return options->max_rate_enum < LAST_RATE_CODE ? known & ((2U << options->max_rate_enum) - 1)
                                                   : known;
}

uint8_t rate_among(rate_codes known, uint8_t code)
{
    while (code > FIRST_RATE_CODE && code <= LAST_RATE_CODE && !(known >> code & 1))
        code = rate_code_at_most(rate_code_mbps(code) - 1);
    return code;
}
