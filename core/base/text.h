/* Words and numbers as people type them, and text from the fabric made safe to print. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Cuts white space from both ends, in place. */
char *text_trim(char *text);

/* The whole of `text` as a decimal or 0x number of at most `limit`. */
bool text_number(const char *text, uint64_t limit, uint64_t *number);

/*
 * Copies at most `length` bytes, up to the first NUL, into `out`, which holds length + 1.
 * The result is valid UTF-8 on one line: control characters and stray bytes become '?'.
 */
void text_sanitize(char *out, const void *bytes, size_t length);

/* Finds the valid word nearest to a mistyped one: offer each candidate, then read `best`. */
struct suggestion {
    const char *word;
    const char *best;
    unsigned distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
