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

enum { FIRST_RATE_CODE = 2, LAST_RATE_CODE = 26 };

/* LinkSpeedExt2 in PortInfo, which libibmad does not know: its byte, and bits in it. */
enum {
    SPEED_EXT2_BYTE = 56,
    SPEED_EXT2_ENABLED = 7,
    XDR_ENABLED = 1 << 0,
    XDR_SUPPORTED = 1 << 3,
    XDR_ACTIVE = 1 << 5,
};

/* "SDR" to "XDR". */
const char *speed_name(enum speed speed);
/* The nominal rate: 40,000 for 4xQDR. */
uint32_t link_rate_mbps(struct link_rate rate);
uint8_t link_rate_code(struct link_rate rate);

/* The nominal rate of a code, or 0 if it is undefined. Codes are not in speed order. */
uint32_t rate_code_mbps(unsigned code);
/* The fastest code of at most `mbps`, or 0 if there is none. */
uint8_t rate_code_at_most(uint32_t mbps);

/* The bit for a number of lanes in PortInfo's width fields, or 0 if there is no such width. */
uint8_t width_bit(unsigned lanes);

/*
 * The rate at which a port runs, and the best that it supports, from its PortInfo. The capability
 * masks are its own, or those of port 0 on a switch; `fdr10` comes from ExtendedPortInfo.
 */
struct link_rate link_rate_active(const uint8_t *port_info, uint32_t capabilities,
                                  uint16_t capabilities2, bool fdr10);
struct link_rate link_rate_supported(const uint8_t *port_info, uint32_t capabilities,
                                     uint16_t capabilities2, bool fdr10);
