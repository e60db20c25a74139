/* Words and numbers as people type them, and text from the fabric made safe to print. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Cuts white space from both ends, in place. */
char *text_trim(char *text);
/* Cuts `*rest` at the first of `separators` and returns the trimmed front; NULL when used up. */
char *text_cut(char **rest, const char *separators);
bool text_starts_with(const char *text, const char *start);

/* Never 0. It is stored in state files, so it must not change. */
uint64_t text_hash(const char *text);

/* The whole of `text` as a decimal or 0x number of at most `limit`. */
bool text_number(const char *text, uint64_t limit, uint64_t *number);
/* The same for a GUID. Sixteen digits are hexadecimal even without 0x, and may be in groups of
 * two or four between colons, as some tools print them. */
bool text_guid(const char *text, uint64_t *guid);
/* The whole of `text` as a number from 0 to 100, with or without a percent sign. */
bool text_percent(const char *text, double *percent);

/*
 * Copies at most `length` bytes, up to the first NUL, into `out`, which holds length + 1.
 * The result is valid UTF-8 on one line: control characters and stray bytes become '?'.
 */
void text_sanitize(char *out, const void *bytes, size_t length);

/* Finds the valid word nearest to a mistyped one: offer each candidate, then read `best`. */
struct suggestion {
    const char *word;
    bool only_slips; /* quicker, but `best` means nothing unless suggestion_is_slip */
    const char *best;
    unsigned distance;
    bool is_tied; /* another candidate is as near */
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
/* Whether the word can only be a slip of the fingers for the best. If not, a hint may do harm. */
bool suggestion_is_slip(const struct suggestion *suggestion);
