#include "core/wire/rate.h"

#include "core/base/alloc.h"
#include "core/wire/field.h"
#include "core/wire/ib.h"

static const struct {
    const char *name;
    uint32_t lane_mbps;
} speeds[SPEED_COUNT] = {
    {"SDR", 2500},  {"DDR", 5000},  {"QDR", 10000},  {"FDR10", 10000}, {"FDR", 14000},
    {"EDR", 25000}, {"HDR", 50000}, {"NDR", 100000}, {"XDR", 200000},
};

static const uint32_t code_mbps[LAST_RATE_CODE + 1] = {
    [2] = 2500,    [3] = 10000,   [4] = 30000,    [5] = 5000,     [6] = 20000,
    [7] = 40000,   [8] = 60000,   [9] = 80000,    [10] = 120000,  [11] = 14000,
    [12] = 56000,  [13] = 112000, [14] = 168000,  [15] = 25000,   [16] = 100000,
    [17] = 200000, [18] = 300000, [19] = 28000,   [20] = 50000,   [21] = 400000,
    [22] = 600000, [23] = 800000, [24] = 1200000, [25] = 1600000, [26] = 2400000,
};

static const struct {
    uint8_t lanes, bit;
} widths[] = {{12, 8}, {8, 4}, {4, 2}, {2, 16}, {1, 1}};

const char *speed_name(enum speed speed)
{
    return speeds[speed].name;
}

uint32_t link_rate_mbps(struct link_rate rate)
{
    return rate.lanes * speeds[rate.speed].lane_mbps;
}

uint8_t link_rate_code(struct link_rate rate)
{
    return rate_code_at_most(link_rate_mbps(rate));
}

uint32_t rate_code_mbps(unsigned code)
{
    return code <= LAST_RATE_CODE ? code_mbps[code] : 0;
}

uint8_t rate_code_at_most(uint32_t mbps)
{
    unsigned best = 0;
    for (unsigned code = FIRST_RATE_CODE; code <= LAST_RATE_CODE; code++)
        if (code_mbps[code] <= mbps && code_mbps[code] > code_mbps[best])
            best = code;
    return best;
}

uint8_t width_bit(unsigned lanes)
{
    for (size_t i = 0; i < ARRAY_SIZE(widths); i++)
        if (widths[i].lanes == lanes)
            return widths[i].bit;
    return 0;
}

static uint8_t widest_lanes(unsigned mask)
{
    for (size_t i = 0; i < ARRAY_SIZE(widths); i++)
        if (mask & widths[i].bit)
            return widths[i].lanes;
    return 1;
}

struct rate_fields {
    enum MAD_FIELDS width, speed, extended_speed;
    uint8_t xdr_bit;
};

static struct link_rate decode(const struct rate_fields *fields, const uint8_t *port_info,
                               uint32_t capabilities, uint16_t capabilities2, bool fdr10)
{
    struct link_rate rate = {.lanes = widest_lanes(field_get(port_info, fields->width))};
    unsigned basic = field_get(port_info, fields->speed) & 7;
    unsigned extended =
        capabilities & CAP_EXTENDED_SPEEDS ? field_get(port_info, fields->extended_speed) : 0;
    if (capabilities2 & CAP2_EXTENDED_SPEEDS2 && port_info[SPEED_EXT2_BYTE] & fields->xdr_bit)
        rate.speed = SPEED_XDR;
    else if (extended)
        rate.speed = SPEED_FDR + 31 - __builtin_clz(extended);
    else if (fdr10)
        rate.speed = SPEED_FDR10;
    else
        rate.speed = SPEED_SDR + 31 - __builtin_clz(basic | 1);
    return rate;
}

struct link_rate link_rate_active(const uint8_t *port_info, uint32_t capabilities,
                                  uint16_t capabilities2, bool fdr10)
{
    static const struct rate_fields active = {IB_PORT_LINK_WIDTH_ACTIVE_F,
                                              IB_PORT_LINK_SPEED_ACTIVE_F,
                                              IB_PORT_LINK_SPEED_EXT_ACTIVE_F, XDR_ACTIVE};
    return decode(&active, port_info, capabilities, capabilities2, fdr10);
}

struct link_rate link_rate_supported(const uint8_t *port_info, uint32_t capabilities,
                                     uint16_t capabilities2, bool fdr10)
{
    static const struct rate_fields supported = {IB_PORT_LINK_WIDTH_SUPPORTED_F,
                                                 IB_PORT_LINK_SPEED_SUPPORTED_F,
                                                 IB_PORT_LINK_SPEED_EXT_SUPPORTED_F, XDR_SUPPORTED};
    return decode(&supported, port_info, capabilities, capabilities2, fdr10);
}
