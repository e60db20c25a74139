/* Decides what kind of source a FABRIC is, and hands it to the code that reads that kind. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/fabric/assembly.h"
#include "core/fabric/formats.h"
#include "core/fabric/scan.h"
#include "core/fabric/terminal.h"

enum { HEAD_SIZE = 512, MAX_LINES = 1 << 23 };

/* A row of a subnet list begins with a brace too, and a prompt may with a bracket. */
static bool is_json(char *head)
{
    char *line = head + strspn(head, " \t\r\n\xef\xbb\xbf");
    if (*line == '{')
        return !is_subnet_list_row(line);
    if (*line++ != '[')
        return false;
    line += strspn(line, " \t\r\n0123456789");
    return *line && strchr("{[\",", *line);
}

typedef int text_reader(struct assembly *assembly);

/* The first line that only one form can have decides. */
static text_reader *choose_reader(char *text)
{
    static const struct {
        bool (*is_row)(char *line);
        text_reader *read;
    } forms[] = {
        {is_port_list_row, read_port_list},
        {is_subnet_list_row, read_subnet_list},
        {is_topology_node, read_topology},
        {is_link_info_row, read_link_info},
    };
    text_reader *read = NULL;
    for (char *line = text, *end; !read && *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');
        char ending = *end;
        *end = '\0';
        for (size_t i = 0; i < ARRAY_SIZE(forms) && !read && *line; i++)
            read = forms[i].is_row(line) ? forms[i].read : NULL;
        *end = ending;
    }
    return read ? read : read_topology;
}

static bool has_too_many_lines(const char *text)
{
    size_t count = 0;
    while (count <= MAX_LINES && (text = strchr(text, '\n')))
        text++, count++;
    return count > MAX_LINES;
}

struct fabric *fabric_read(const char *path, FILE *in, struct error *error)
{
    char head[HEAD_SIZE + 1] = "", *text;
    size_t length = fread(head, 1, HEAD_SIZE, in);
    if (strlen(head) == length && is_json(head))
        return fabric_read_json(path, head, in, error);
    if (file_read_rest(path, head, length, in, FABRIC_TEXT_LIMIT, &text, error))
        return NULL;
    if (has_too_many_lines(text)) {
        error_set(error, EFBIG, "%s: more than the limit of %d lines", path, MAX_LINES);
        free(text);
        return NULL;
    }
    terminal_remove_escapes(text);
    struct assembly assembly = {
        .fabric = fabric_new(), .lines = {.path = path, .rest = text}, .error = error};
    struct fabric *fabric = assembly_finish(&assembly, choose_reader(text)(&assembly));
    free(text);
    return fabric;
}

static struct fabric *read_file(const char *path, struct error *error)
{
    FILE *in = fopen(path, "re");
    if (!in) {
        error_set(error, errno, "%s: %s", path, strerror(errno));
        return NULL;
    }
    struct fabric *fabric = fabric_read(path, in, error);
    fclose(in);
    return fabric;
}

struct fabric *fabric_load(const char *source, const struct fabric_variation *variation,
                           struct error *error)
{
    struct fabric *fabric = shape_is_named(source) && access(source, F_OK) != 0
                                ? shape_generate(source, variation ? variation->seed : 0, error)
                                : read_file(source, error);
    if (fabric && variation)
        fabric_vary(fabric, variation);
    return fabric;
}
