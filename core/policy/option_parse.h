/* From flags and the options file to struct options, and back to text. */
#pragma once

#include "core/policy/option_table.h"

/* One flag, already looked up. A NULL row is -v. */
struct flag {
    const struct option_row *row;
    const char *value;
};

typedef VECTOR(struct flag) flag_list;

/* `texts` receives the values. */
void flags_parse(flag_list *flags, int argc, const char *const *argv, text_list *texts,
                 struct findings *findings);

/* Options being built. `texts` owns the strings that they point to. */
struct option_builder {
    struct options *options;
    text_list *texts;
    struct findings *findings;
    bool isolated; /* no default names a real file */
};

/* Each step overrides the ones before. */
void options_set_defaults(const struct option_builder *builder);
void options_read_file(const struct option_builder *builder, const char *path, char *text);
void options_apply_flags(const struct option_builder *builder, const flag_list *flags);
/* Sets one key, as a flag would. */
void options_set(const struct option_builder *builder, const char *key, const char *value);
/* The same with messages about a place in a file. */
void options_set_row(const struct option_builder *builder, const struct option_row *row,
                     const char *value, const struct source *source);
/* Settles what follows from several options. */
void options_finish(const struct option_builder *builder);

/* An option's value as it would be typed, for the caller to free. NULL options give the default. */
char *option_text(const struct options *options, const struct option_row *row);

/* One option as the options file has it. */
void option_print_lines(FILE *out, const struct options *options, const struct option_row *row);
void options_print_help(FILE *out);
void options_print_file(FILE *out, const struct options *options);
/* The reference page, in Markdown. */
void options_print_reference(FILE *out);
