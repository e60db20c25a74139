#include "core/policy/torus_file.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "core/base/file.h"
#include "core/base/shared.h"
#include "core/base/text.h"
#include "core/policy/findings.h"

struct reader {
    struct torus_file *file;
    struct lines lines;
    char *rest; /* of the line */
    struct torus_seed seed;
    struct error *error;
};

static char *next_word(struct reader *reader)
{
    return strtok_r(NULL, " \t", &reader->rest);
}

static bool next_number(struct reader *reader, uint64_t most, uint64_t *number)
{
    const char *word = next_word(reader);
    return word && text_number(word, most, number);
}

static int refuse(struct reader *reader, const char *why)
{
    return lines_error(&reader->lines, reader->error, "%s", why);
}

static int read_size(struct reader *reader, unsigned is_open)
{
    struct torus_file *file = reader->file;
    if (file->radix[0])
        return refuse(reader, "the size was already given");
    uint64_t cells = 1;
    for (unsigned axis = 0; axis < TORUS_AXES; axis++) {
        char *word = next_word(reader), *last = word ? word + strlen(word) - 1 : NULL;
        file->is_open[axis] = is_open;
        if (last && strchr("mMtT", *last)) {
            file->is_open[axis] = tolower(*last) == 'm';
            *last = '\0';
        }
        uint64_t radix;
        if (!word || !text_number(word, TORUS_MOST_CELLS, &radix) || !radix)
            return refuse(reader, "expected three radices, such as 4 8 1 or 4T 8M 1");
        file->radix[axis] = radix;
        cells *= radix;
    }
    return cells < 2 || cells > TORUS_MOST_CELLS
               ? refuse(reader, "a torus has from 2 to 65,536 switches")
               : 0;
}

static int read_link(struct reader *reader, unsigned direction)
{
    struct torus_seed *seed = &reader->seed;
    uint64_t from, to;
    if (!next_number(reader, UINT64_MAX, &from) || !next_number(reader, UINT64_MAX, &to) || !from ||
        !to || from == to)
        return refuse(reader, "expected the GUIDs of two switches");
    if (seed->origin && seed->origin != from)
        return refuse(reader, "all the links of a seed must start at the same switch");
    if (reader->file->radix[direction / 2] == 1)
        return refuse(reader, "a dimension of radix 1 has no links");
    seed->origin = from;
    seed->neighbours[direction] = to;
    seed->lines[direction] = reader->lines.number;
    return 0;
}

static int read_dateline(struct reader *reader, unsigned axis)
{
    const char *word = next_word(reader);
    uint64_t distance, radix = reader->file->radix[axis];
    if (!word || !text_number(word + (*word == '-' || *word == '+'), INT32_MAX, &distance))
        return refuse(reader, "expected a position such as 2 or -1");
    reader->seed.position[axis] = (*word == '-' ? distance : radix - distance % radix) % radix;
    return 0;
}

/* A ring of four looks like any other square of links, so both its directions must be named. */
static int end_seed(struct reader *reader, unsigned unused)
{
    (void)unused;
    struct torus_file *file = reader->file;
    if (!reader->seed.origin && file->seeds.count)
        return 0;
    for (unsigned axis = 0; axis < TORUS_AXES; axis++) {
        const uint64_t *pair = &reader->seed.neighbours[2 * axis];
        bool needs_both = file->radix[axis] == 4 && !file->is_open[axis];
        if (file->radix[axis] > 1 && (needs_both ? !pair[0] || !pair[1] : !pair[0] && !pair[1]))
            return lines_error(&reader->lines, reader->error,
                               "the seed that ends here needs %cp_link %s %cm_link", 'x' + axis,
                               needs_both ? "and" : "or", 'x' + axis);
    }
    VECTOR_PUSH(&file->seeds, reader->seed);
    reader->seed = (struct torus_seed){0};
    return 0;
}

static int read_port_order(struct reader *reader, unsigned unused)
{
    (void)unused;
    for (const char *word; (word = next_word(reader));) {
        uint64_t port;
        if (!text_number(word, MAX_PORTS, &port))
            return refuse(reader, "expected port numbers");
        VECTOR_PUSH(&reader->file->port_order, port);
    }
    return 0;
}

/* These size OpenSM's arrays and reports. Weft has no such limits. */
static int read_limit(struct reader *reader, unsigned unused)
{
    (void)unused;
    uint64_t limit;
    return next_number(reader, UINT32_MAX, &limit) ? 0 : refuse(reader, "expected a number");
}

static const struct keyword {
    const char *name;
    int (*read)(struct reader *reader, unsigned argument);
    unsigned argument;
} keywords[] = {
    {"torus", read_size, false},        {"mesh", read_size, true},
    {"xp_link", read_link, 0},          {"xm_link", read_link, 1},
    {"yp_link", read_link, 2},          {"ym_link", read_link, 3},
    {"zp_link", read_link, 4},          {"zm_link", read_link, 5},
    {"x_dateline", read_dateline, 0},   {"y_dateline", read_dateline, 1},
    {"z_dateline", read_dateline, 2},   {"next_seed", end_seed, 0},
    {"port_order", read_port_order, 0}, {"portgroup_max_ports", read_limit, 0},
    {"max_changes", read_limit, 0},
};

static int read_line(struct reader *reader, char *line)
{
    *strchrnul(line, '#') = '\0';
    reader->rest = line;
    struct suggestion nearest = {.word = next_word(reader)};
    if (!nearest.word)
        return 0;
    for (const struct keyword *key = keywords; key < keywords + ARRAY_SIZE(keywords); key++) {
        suggestion_offer(&nearest, key->name);
        if (strcasecmp(nearest.word, key->name) != 0)
            continue;
        if (key->read != read_size && !reader->file->radix[0])
            return refuse(reader, "the first keyword must be torus or mesh");
        return key->read(reader, key->argument);
    }
    return lines_error(&reader->lines, reader->error,
                       "unknown keyword \"%.40s\"; the nearest is \"%s\"", nearest.word,
                       nearest.best);
}

static void release(void *block)
{
    struct torus_file *file = block;
    free(file->path);
    VECTOR_FREE(&file->seeds);
    VECTOR_FREE(&file->port_order);
}

const struct torus_file *torus_file_load(const char *path, struct error *error)
{
    char *text;
    if (policy_file_read(path, &text, error))
        return NULL;
    struct reader reader = {
        .file = shared_new(sizeof *reader.file, release), .lines = {path, text, 0}, .error = error};
    reader.file->path = xstrdup(path);
    int code = 0;
    for (char *line; !code && (line = lines_next(&reader.lines));)
        code = read_line(&reader, line);
    if (!code)
        code = reader.file->radix[0]
                   ? end_seed(&reader, 0)
                   : error_set(error, EINVAL, "%s has no torus or mesh line", path);
    free(text);
    if (!code)
        return reader.file;
    shared_unref(reader.file);
    return NULL;
}
