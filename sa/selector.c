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

uint8_t rate_for_host(uint8_t code, uint16_t capabilities2)
{
    static const struct {
        uint16_t needs;
        uint8_t instead;
    } newer[LAST_RATE_CODE + 1] = {
        [19] = {CAP2_WIDTH_2X, 15}, [20] = {CAP2_WIDTH_2X, 7}, [21] = {CAP2_HDR, 18},
        [22] = {CAP2_HDR, 18},      [23] = {CAP2_NDR, 22},     [24] = {CAP2_NDR, 22},
    };
    while (code <= LAST_RATE_CODE && newer[code].needs & ~capabilities2)
        code = newer[code].instead;
    return code;
}
