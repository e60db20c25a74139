/* Text files as people save them, and files that are replaced whole or not at all. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include "core/base/error.h"

enum { MIB = 1 << 20, FILE_SIZE_LIMIT = 1024 * MIB };

/*
 * The whole of a text file, for the caller to free: with no byte order mark, every line ending
 * turned to \n and no-break spaces turned to spaces. Returns 0 or an errno.
 */
int file_read_text(const char *path, char **text, struct error *error);
/* The same with a limit of the caller's, in whole MiB. */
int file_read_limited(const char *path, size_t limit, char **text, struct error *error);
/* The same for an open file, of which the `length` bytes at `head` have been read already. */
int file_read_rest(const char *path, const char *head, size_t length, FILE *in, size_t limit,
                   char **text, struct error *error);

/* The same for a file of any size: `take` gets some whole lines at a time, until it fails. */
typedef int piece_reader(void *context, char *text, size_t length, struct error *error);
int file_read_pieces(const char *path, piece_reader *take, void *context, struct error *error);

/* When the file was last written, in nanoseconds since 1970. 0 if it is absent, or for NULL. */
int64_t file_modified_at(const char *path);
/* Makes a folder and its parents. A failure shows when the folder is used. */
void folder_make(const char *folder);

/* Cuts a text into lines, in place, counting them for error messages. */
struct lines {
    const char *path;
    char *rest;
    unsigned number;
};

/* The next line, trimmed, or NULL at the end. */
char *lines_next(struct lines *lines);
/* Sets "PATH:LINE: message" and returns EINVAL. */
int lines_error(const struct lines *lines, struct error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/*
 * Replaces `path` with what `write` prints, durably. After a failure the old file is intact. It
 * also removes the temporary file that a crash in an earlier call left.
 */
int file_replace(const char *path, mode_t mode, void (*write)(FILE *out, const void *context),
                 const void *context, struct error *error);
