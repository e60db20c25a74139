/* A message for a person, filled in by the function that failed. */
#pragma once

struct error {
    char text[1024];
};

/* Sets the message and returns `code`, an errno value. `error` may be NULL. */
int error_set(struct error *error, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
