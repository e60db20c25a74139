/* The options file. Whatever is accepted must be accepted again as -c would write it out. */
#include <assert.h>
#include <string.h>

#include "core/base/text.h"
#include "core/policy/option_parse.h"
#include "test/support/fuzz.h"

/* The other keys have their defaults, and writing those for each input would show nothing new. */
static char *write_named_keys(const struct options *options, const char *input)
{
    char *written, *copy = xstrdup(input), *lines = copy;
    size_t length;
    FILE *out = open_memstream(&written, &length);
    for (char *line; (line = text_cut(&lines, "\n"));) {
        const struct option_row *row = option_find(text_cut(&line, " \t="));
        if (row && !(row->traits & FLAG_ONLY))
            option_print_lines(out, options, row);
    }
    fclose(out);
    free(copy);
    return written;
}

/* NULL if the text has errors. */
static char *rewrite(const char *input)
{
    static struct options defaults;
    static text_list default_texts;
    static bool has_defaults;
    struct findings findings = {0};
    if (!has_defaults)
        options_set_defaults(&(struct option_builder){&defaults, &default_texts, &findings, true});
    has_defaults = true;

    struct options options = defaults;
    text_list texts = {0};
    struct option_builder builder = {&options, &texts, &findings, true};
    char *text = xstrdup(input);
    options_read_file(&builder, "input", text);
    char *written = findings.errors.count ? NULL : write_named_keys(&options, input);
    options_finish(&builder);
    free(text);
    text_list_free(&texts);
    findings_free(&findings);
    return written;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *input = strndup((const char *)data, size), *written = rewrite(input);
    char *again = written ? rewrite(written) : NULL;
    assert(again || !written);
    free(again);
    free(written);
    free(input);
    return 0;
}
