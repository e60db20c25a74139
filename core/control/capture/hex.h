/* The control socket carries only text, so bytes cross it as pairs of hexadecimal digits. */
#pragma once

#include <stdint.h>
#include <stdio.h>

void hex_write(const uint8_t *bytes, size_t size, FILE *out);
/* A stream that turns the digits written to it into bytes on `out`. Closing it leaves `out` open.
 */
FILE *hex_decoder_open(FILE *out);
