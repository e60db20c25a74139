/*
 * Takes tokens from the front of a line. Each function skips blanks, then either takes its token
 * and returns true, or returns false and leaves the cursor where it was.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/wire/rate.h"

/* The given text, in either case. */
bool scan_text(char **cursor, const char *text);
bool scan_decimal(char **cursor, uint64_t *number);
/* With or without 0x. */
bool scan_hex(char **cursor, uint64_t *number);
/* Text between double quotes, which is cut out of the line in place. */
bool scan_quoted(char **cursor, char **text);
/* As in 4xQDR or 4x QDR. */
bool scan_rate(char **cursor, struct link_rate *rate);
