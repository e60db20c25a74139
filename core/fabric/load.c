/* Decides what kind of source a FABRIC is, and hands it to the code that reads that kind. */
#include <string.h>
#include <unistd.h>

#include "core/fabric/assembly.h"
#include "core/fabric/formats.h"

struct fabric *fabric_parse(const char *path, char *text, struct error *error)
{
    if (text[strspn(text, " \t\n")] == '{')
        return fabric_read_json(path, text, error);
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
