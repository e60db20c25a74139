/* What is wrong with a configuration. A parser reports each fault here, and carries on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/base/file.h"
#include "core/base/vector.h"

typedef VECTOR(char *) text_list;

/* All zeros is an empty one. Each list keeps its first thousand messages. */
struct findings {
    text_list errors, warnings;
    text_list losses; /* those of the warnings that name a feature which Weft lacks */
};

/* A file being read. With no path the messages name no place, as suits a flag. */
struct source {
    struct lines lines;
    struct findings *findings;
};

/* file_read_text within the limits of a configuration file. */
int policy_file_read(const char *path, char **text, struct error *error);

/* Whether there are so many errors that a parser should stop. */
bool source_has_given_up(const struct source *source);
/* Both put "PATH:LINE: " in front. source_error returns false, for a parser to pass on. */
bool source_error(const struct source *source, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void source_warning(const struct source *source, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* A warning that is a loss too. */
void source_loss(const struct source *source, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The next line that holds more than a comment, trimmed; NULL at the end. */
char *source_next(struct source *source);

/* A decimal or 0x number within a range. `what` names it in the error. */
bool source_number(const struct source *source, const char *what, const char *text, uint64_t least,
                   uint64_t most, uint64_t *number);
/* An MTU or a rate, as its code or in plain units: 4 or 2048, 17 or 200Gb. */
bool source_mtu(const struct source *source, const char *text, uint8_t *code);
bool source_rate(const struct source *source, const char *text, uint8_t *code);

/*
 * Looks a word up, in either letter case, in a table whose rows each begin with a name. Returns the
 * row's index or -1; source_choose also reports an unknown `what`, with the name that was meant.
 */
struct words {
    const void *rows;
    size_t count, row_size;
};

#define WORDS(table) ((struct words){(table), ARRAY_SIZE(table), sizeof((table)[0])})

int words_find(struct words words, const char *word);
int source_choose(const struct source *source, const char *what, struct words words,
                  const char *word);

/* Keeps a copy of `text` in the list, and returns it. */
const char *text_list_keep(text_list *list, const char *text);
void text_list_free(text_list *list);
void findings_free(struct findings *findings);
