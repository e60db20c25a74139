/* The options file. Whatever is accepted must be accepted again after -c has written it out. */
#include <assert.h>
#include <string.h>

#include "core/policy/option_parse.h"
#include "test/support/fuzz.h"

/* Frees the text. Returns it as -c would write it, or NULL if it has errors. */
static char *rewrite(char *text)
{
    struct options options;
    text_list texts = {0};
    struct findings findings = {0};
    struct option_builder builder = {&options, &texts, &findings, true};
    options_set_defaults(&builder);
    options_read_file(&builder, "input", text);
    free(text);
    text = NULL;
    if (!findings.errors.count) {
        size_t length;
        FILE *out = open_memstream(&text, &length);
        options_print_file(out, &options);
        fclose(out);
    }
    options_finish(&builder);
    text_list_free(&texts);
    findings_free(&findings);
    return text;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = rewrite(strndup((const char *)data, size));
    if (text) {
        text = rewrite(text);
        assert(text);
    }
    free(text);
    return 0;
}
