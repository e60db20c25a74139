/*
 * Takes tokens from the front of a line. Each function skips blanks, then either takes its token
 * and returns true, or returns false and leaves the cursor where it was.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/wire/ib.h"
#include "core/wire/rate.h"

/* Whether only blanks are left. */
bool scan_end_of_line(char **cursor);
/* The given text, in either case. */
bool scan_text(char **cursor, const char *text);
bool scan_decimal(char **cursor, uint64_t *number);
/* With or without 0x. */
bool scan_hex(char **cursor, uint64_t *number);
/* Text between double quotes, which is cut out of the line in place. */
bool scan_quoted(char **cursor, char **text);
/* As in 4xQDR or 4x QDR. */
bool scan_rate(char **cursor, struct link_rate *rate);
/* Its first half alone. */
bool scan_width(char **cursor, struct link_rate *rate);
/* The speed of one lane in Gb/s, as in 2.5, 14.0625 or 50; or FDR10. */
bool scan_lane_speed(char **cursor, struct link_rate *rate);
/* SW, CA or RT. */
bool scan_node_type(char **cursor, enum node_type *type);
