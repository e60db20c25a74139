/*
 * The one table of options. Parsing, --help, -c and the reference page all come from it, so a new
 * option is one field in options.h and one row in option_table.c.
 */
#pragma once

#include "core/policy/findings.h"
#include "core/policy/options.h"

struct option_row;

/* A value on its way into an option. Parsers may cut `text` up. */
struct option_input {
    const struct option_row *row;
    const struct source *source;
    text_list *texts; /* owns the strings that options point to */
    char *text;
};

struct option_type {
    const char *placeholder; /* as in --lmc N; NULL for a flag that takes no value */
    bool (*parse)(const struct option_input *input, void *field);
    /* Prints the value as it would be typed: one line for each use of the key. */
    void (*print)(FILE *out, const void *field);
};

extern const struct option_type boolean_type, number_type, mask_type, guid_type, limit_type,
    percent_type, text_type, path_type, enforcement_type, engines_type, fdr10_type,
    arbitration_type, sl2vl_type, port_mask_type, delay_type, delays_type, per_sl_type,
    allowed_sms_type;

enum option_trait {
    FLAG_ONLY = 1 << 0,     /* it is not a key of the options file */
    HEX_FLAG = 1 << 1,      /* as a flag, its value is hex even without 0x */
    SITE_DEFAULT = 1 << 2,  /* its default is a real path, which a simulation leaves alone */
    LIVE_ONLY = 1 << 3,     /* a simulation takes it from a flag, but not from the file */
    NEEDS_RESTART = 1 << 4, /* a reload keeps the old value */
    NO_EFFECT = 1 << 5,     /* it is checked and dropped; `help` gives the reason */
    MISSED = 1 << 6,        /* with NO_EFFECT: any value but the default earns a warning */
    WEFT_ONLY = 1 << 7,     /* OpenSM lacks it */
    INPUT_FILE = 1 << 8,    /* a file that another part reads; --check-config looks for it */
};

struct option_row {
    const char *key; /* also a long flag */
    const struct option_type *type;
    size_t offset;
    const char *preset; /* the default as it would be typed, or NULL for all zeros */
    uint64_t least, most;
    const char *help;
    const char *flag; /* OpenSM's long flag, where that is not the key */
    char letter;
    unsigned traits;
};

struct option_section {
    const char *title;
    const struct option_row *rows;
    size_t count;
};

/* Ends with a NULL title. */
extern const struct option_section option_sections[];

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_SECTION(section)                                                                  \
    for (const struct option_section *section = option_sections; section->title; section++)
#define FOR_EACH_ROW(row, section)                                                                 \
    for (const struct option_row *row = section->rows; row < section->rows + section->count; row++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A flag that stands for settings of other options. */
struct shorthand {
    const char *flag;
    char letter;
    const char *placeholder, *help;
    const char *key, *value; /* a NULL value passes the flag's own on; a NULL key is special */
};

/* Ends with a NULL flag. */
extern const struct shorthand shorthands[];

/* NULL if there is no such key. */
const struct option_row *option_find(const char *key);

static inline void *option_field(const struct options *options, const struct option_row *row)
{
    return (char *)options + row->offset;
}
