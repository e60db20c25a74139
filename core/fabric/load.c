/* Decides what kind of source a FABRIC is, and hands it to the code that reads that kind. */
#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "core/fabric/assembly.h"
#include "core/fabric/formats.h"

/* A terminal's log holds the sequences that set colours and move the cursor. */
static void remove_escape_sequences(char *text)
{
    char *out = text;
    for (const char *in = text; *in;) {
        if (in[0] == '\033' && in[1] == '[') {
            in += 2 + strspn(in + 2, "0123456789;?");
            in += isalpha((unsigned char)*in) != 0;
        } else {
            *out++ = *in++;
        }
    }
    *out = '\0';
}

struct fabric *fabric_parse(const char *path, char *text, struct error *error)
{
    if (text[strspn(text, " \t\n")] == '{')
        return fabric_read_json(path, text, error);
    remove_escape_sequences(text);
    struct assembly assembly = {
        .fabric = fabric_new(), .lines = {.path = path, .rest = text}, .error = error};
    int code = is_port_list(text) ? read_port_list(&assembly) : read_topology(&assembly);
    return assembly_finish(&assembly, code);
}

struct fabric *fabric_load(const char *source, const struct fabric_variation *variation,
                           struct error *error)
{
    struct fabric *fabric = NULL;
    char *text = NULL;
    if (shape_is_named(source) && access(source, F_OK) != 0)
        fabric = shape_generate(source, variation ? variation->seed : 0, error);
    else if (file_read_text(source, &text, error) == 0)
        fabric = fabric_parse(source, text, error);
    free(text);
    if (fabric && variation)
        fabric_vary(fabric, variation);
    return fabric;
}
