/* Warnings that a pure function hands back, for its caller to log. All zeros is an empty list. */
#pragma once

struct warnings {
    unsigned left_out; /* for lack of room */
    char text[8192];   /* each line ends with a newline */
};

/* `warnings` may be NULL. */
void warnings_add(struct warnings *warnings, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void warnings_log(const struct warnings *warnings);
