/* Files for unit tests, in a folder that is removed when the program ends. */
#pragma once

/* The path of a file or folder in it. The same name gives the same path. */
const char *scratch_path(const char *name);
/* Writes a file, and returns its path. */
const char *scratch_file(const char *name, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
