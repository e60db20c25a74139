/* The option table as --help, as an options file and as the reference page. */
#include <string.h>

#include "core/base/text.h"
#include "core/policy/option_parse.h"

enum { PAGE_WIDTH = 80 };

static void print_wrapped(FILE *out, const char *margin, const char *text)
{
    size_t room = PAGE_WIDTH - strlen(margin);
    while (*text) {
        const char *space = strlen(text) > room ? memrchr(text, ' ', room + 1) : NULL;
        size_t length = space ? (size_t)(space - text) : strlen(text);
        fprintf(out, "%s%.*s\n", margin, (int)length, text);
        text += length + (space != NULL);
    }
}

static void print_description(FILE *out, const char *margin, const struct option_row *row,
                              bool with_default)
{
    bool has_default = with_default && row->preset && !(row->traits & NO_EFFECT) &&
                       strcmp(row->preset, "FALSE") != 0;
    char *text = xasprintf("%s%s%s%s", row->traits & NO_EFFECT ? "No effect. " : "", row->help,
                           has_default ? " Default: " : "", has_default ? row->preset : "");
    print_wrapped(out, margin, text);
    free(text);
}

static void print_spellings(FILE *out, char letter, const char *alias, const char *name,
                            const char *placeholder)
{
    if (letter)
        fprintf(out, "-%c, ", letter);
    if (alias)
        fprintf(out, "--%s, ", alias);
    fprintf(out, "--%s%s%s", name, placeholder ? " " : "", placeholder ? placeholder : "");
}

void options_print_help(FILE *out)
{
    fputs("Usage: weftsm [OPTION]...\n"
          "An InfiniBand subnet manager and subnet administrator.\n\n"
          "Every key of the options file is also a flag. --KEY=FALSE turns a switch off.\n",
          out);
    FOR_EACH_SECTION(section) {
        fprintf(out, "\n%s:\n", section->title);
        FOR_EACH_ROW(row, section) {
            fputs("  ", out);
            print_spellings(out, row->letter, row->flag, row->key, row->type->placeholder);
            fputc('\n', out);
            print_description(out, "        ", row, true);
        }
    }
    fputs("\nShorthands:\n", out);
    for (const struct shorthand *shorthand = shorthands; shorthand->flag; shorthand++) {
        fputs("  ", out);
        print_spellings(out, shorthand->letter, NULL, shorthand->flag, shorthand->placeholder);
        fputc('\n', out);
        print_wrapped(out, "        ", shorthand->help);
    }
}

void option_print_lines(FILE *out, const struct options *options, const struct option_row *row)
{
    char *text = option_text(options, row);
    for (char *rest = text; rest;)
        fprintf(out, "%s %s\n", row->key, text_cut(&rest, "\n"));
    free(text);
}

void options_print_file(FILE *out, const struct options *options)
{
    fputs("# Options for weftsm. (null) means not set.\n", out);
    FOR_EACH_SECTION(section) {
        const char *title = section->title;
        FOR_EACH_ROW(row, section) {
            if (row->traits & FLAG_ONLY)
                continue;
            if (title)
                fprintf(out, "\n#\n# %s\n#\n", title);
            title = NULL;
            fputc('\n', out);
            print_description(out, "# ", row, false);
            option_print_lines(out, options, row);
        }
    }
}

static void print_reference_row(FILE *out, const struct option_row *row)
{
    fputs("| `", out);
    print_spellings(out, row->letter, row->flag, row->key, row->type->placeholder);
    char *preset = option_text(NULL, row);
    fprintf(out, "` | %s | %s%s", strcmp(preset, "(null)") == 0 ? "" : preset,
            row->traits & NO_EFFECT ? "**No effect.** " : "", row->help);
    free(preset);
    if (row->type == &number_type && row->most < UINT32_MAX)
        fprintf(out, " From %u to %u.", (unsigned)row->least, (unsigned)row->most);
    fprintf(out, "%s%s%s |\n", row->traits & FLAG_ONLY ? " Flag only." : "",
            row->traits & NEEDS_RESTART ? " Needs a restart." : "",
            row->traits & WEFT_ONLY ? " Not in OpenSM." : "");
}

void options_print_reference(FILE *out)
{
    fputs("# Options of weftsm\n\n"
          "The last long flag in each row is also the option's key in the options file. A flag\n"
          "outranks the file. A switch is turned on by `--KEY` and off by `--KEY=FALSE`.\n"
          "[configuration.md](configuration.md) describes the files.\n\n"
          "`make docs/options.md` writes this page from core/policy/option_table.c.\n",
          out);
    FOR_EACH_SECTION(section) {
        fprintf(out, "\n## %s\n\n| Option | Default | Meaning |\n|---|---|---|\n", section->title);
        FOR_EACH_ROW(row, section)
            print_reference_row(out, row);
    }
    fputs("\n## Shorthands\n\n| Flag | Meaning |\n|---|---|\n", out);
    for (const struct shorthand *shorthand = shorthands; shorthand->flag; shorthand++) {
        fputs("| `", out);
        print_spellings(out, shorthand->letter, NULL, shorthand->flag, shorthand->placeholder);
        fprintf(out, "` | %s |\n", shorthand->help);
    }
}
