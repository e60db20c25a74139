/* Link widths, lane speeds and the SA's rate codes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Slow to fast. */
enum speed {
    SPEED_SDR,
    SPEED_DDR,
    SPEED_QDR,
    SPEED_FDR10,
    SPEED_FDR,
    SPEED_EDR,
    SPEED_HDR,
    SPEED_NDR,
    SPEED_XDR,
    SPEED_COUNT
};

struct link_rate {
    uint8_t lanes; /* 1, 2, 4, 8 or 12 */
    uint8_t speed; /* enum speed */
};

enum { FIRST_RATE_CODE = 2, LAST_RATE_CODE = 24 };

/* "SDR" to "XDR". */
const char *speed_name(enum speed speed);
/* The nominal rate: 40,000 for 4xQDR. */
uint32_t link_rate_mbps(struct link_rate rate);
uint8_t link_rate_code(struct link_rate rate);

/* The nominal rate of a code, or 0 if it is undefined. Codes are not in speed order. */
uint32_t rate_code_mbps(unsigned code);
/* The fastest code of at most `mbps`, or 0 if there is none. */
uint8_t rate_code_at_most(uint32_t mbps);

/* Between a number of lanes and its bit in PortInfo's width fields; a mask gives its widest. */
uint8_t width_bit(unsigned lanes);
uint8_t width_lanes(unsigned mask);

/*
 * The rate at which a port runs, and the best that it supports, from its PortInfo. The capability
 * masks are its own, or those of port 0 on a switch; `fdr10` comes from ExtendedPortInfo.
 */
struct link_rate link_rate_active(const uint8_t *port_info, uint32_t capabilities,
                                  uint16_t capabilities2, bool fdr10);
struct link_rate link_rate_supported(const uint8_t *port_info, uint32_t capabilities,
                                     uint16_t capabilities2, bool fdr10);
