/*
 * A heading counts only if all its words are known, so "Source rack" and "Cable type" are passed
 * over. A port's column belongs to the end whose heading it shares a word with, as "To port" does
 * with "To node". Where words do not tell, the order of the columns does.
 */
#include "core/control/cabling/plan_columns.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "core/base/alloc.h"

enum meaning {
    NEAR = 1 << 0,
    FAR = 1 << 1,
    SWITCH = 1 << 2,
    HOST = 1 << 3,
    LEAF = 1 << 4,
    SPINE = 1 << 5,
    NODE = 1 << 6,
    NAME = 1 << 7,
    GUID = 1 << 8,
    PORT = 1 << 9,
    ADAPTER = 1 << 10,
    FILLER = 1 << 11,
    UNKNOWN = 1 << 12,
    NAMES_A_NODE = SWITCH | HOST | LEAF | SPINE | NODE | NAME,
};

static const struct {
    enum meaning meaning;
    const char *words;
} vocabulary[] = {
    {NEAR, " from source src local near origin a 1 "},
    {FAR, " to destination dest dst remote far peer target neighbor neighbour b z 2 "},
    {SWITCH, " switch sw "},
    {HOST, " host hostname server "},
    {LEAF, " leaf "},
    {SPINE, " spine core "},
    {NODE, " node device dev system "},
    {NAME, " name desc "},
    {GUID, " guid "},
    {PORT, " port interface intf "},
    {ADAPTER, " hca nic adapter adaptor "},
    {FILLER, " end side number num no nr id ib "},
};

/* Known words may be run together, as in SrcPort. */
static unsigned understand_word(const char *word, size_t length)
{
    for (size_t i = 0; i < ARRAY_SIZE(vocabulary); i++)
        for (const char *known = vocabulary[i].words + 1; *known; known = strchr(known, ' ') + 1) {
            size_t size = strcspn(known, " ");
            if (size > length || (size < 2 && length > 1) || strncasecmp(word, known, size) != 0)
                continue;
            unsigned rest = size == length ? 0 : understand_word(word + size, length - size);
            if (rest != UNKNOWN)
                return vocabulary[i].meaning | rest;
        }
    return UNKNOWN;
}

/* A remark in brackets is no part of the heading. */
static unsigned understand(const char *heading)
{
    enum { LONGEST_WORD = 24 };
    unsigned meanings = 0;
    for (const char *at = heading; *at && *at != '(';) {
        size_t length = 0;
        while (isalnum((unsigned char)at[length]))
            length++;
        if (length)
            meanings |= length > LONGEST_WORD ? UNKNOWN : understand_word(at, length);
        at += length ? length : 1;
    }
    return meanings & UNKNOWN ? 0 : meanings;
}

struct choice {
    int columns[2];
    unsigned count;
};

static struct choice choose(const unsigned *meanings, size_t count, unsigned any_of,
                            unsigned none_of)
{
    struct choice choice = {0};
    for (size_t i = 0; i < count; i++)
        if (meanings[i] & any_of && !(meanings[i] & none_of) && choice.count++ < 2)
            choice.columns[choice.count - 1] = (int)i;
    return choice;
}

/* From the plainest headings to the vaguest: "From node", "Switch", "From", and "From GUID". */
static struct choice choose_nodes(const unsigned *meanings, size_t count)
{
    static const unsigned tries[][2] = {
        {NAMES_A_NODE, PORT | ADAPTER | GUID},
        {NAMES_A_NODE | NEAR | FAR, PORT | ADAPTER | GUID},
        {NAMES_A_NODE | NEAR | FAR | GUID, PORT | ADAPTER},
        {NAMES_A_NODE | NEAR | FAR | GUID | ADAPTER, PORT},
    };
    struct choice nodes = {0};
    for (size_t i = 0; i < ARRAY_SIZE(tries) && nodes.count < 2; i++)
        nodes = choose(meanings, count, tries[i][0], tries[i][1]);
    return nodes;
}

/* 0 or 1, or -1 if the words do not tell. */
static int end_by_words(const unsigned *meanings, struct choice nodes, int column)
{
    unsigned first = meanings[nodes.columns[0]], second = meanings[nodes.columns[1]];
    unsigned own = meanings[column], telling = own & (NEAR | FAR) & (first | second);
    own = telling ? telling : own & ~(NAME | FILLER);
    bool fits_first = own & first & ~second, fits_second = own & second & ~first;
    return fits_first == fits_second ? -1 : fits_second;
}

/* False if two columns claim the same end. */
static bool share_out(const unsigned *meanings, struct choice nodes, struct choice extras,
                      int *first, int *second)
{
    int ends[2] = {-1, -1};
    for (unsigned i = 0; i < extras.count; i++)
        ends[i] = end_by_words(meanings, nodes, extras.columns[i]);
    if (extras.count == 1 && ends[0] < 0)
        ends[0] = extras.columns[0] > nodes.columns[1];
    if (extras.count == 2 && ends[0] < 0)
        ends[0] = ends[1] == 0;
    if (extras.count == 2 && ends[1] < 0)
        ends[1] = !ends[0];
    *first = *second = NO_COLUMN;
    for (unsigned i = 0; i < extras.count; i++)
        *(ends[i] ? second : first) = extras.columns[i];
    return extras.count < 2 || ends[0] != ends[1];
}

enum heading_verdict plan_columns_find(char *const *cells, size_t count,
                                       struct plan_columns *columns)
{
    unsigned meanings[PLAN_MAX_COLUMNS];
    for (size_t i = 0; i < count; i++)
        meanings[i] = understand(cells[i]);
    struct choice nodes = choose_nodes(meanings, count);
    if (nodes.count < 2)
        return HEADINGS_NONE;
    struct choice ports = choose(meanings, count, PORT, GUID);
    bool adapters_are_nodes = (meanings[nodes.columns[0]] | meanings[nodes.columns[1]]) & ADAPTER;
    struct choice adapters = choose(meanings, count, adapters_are_nodes ? 0 : ADAPTER, PORT | GUID);
    struct end_columns *ends = columns->ends;
    ends[0].node = nodes.columns[0];
    ends[1].node = nodes.columns[1];
    bool is_clear = nodes.count == 2 && ports.count <= 2 && adapters.count <= 2 &&
                    share_out(meanings, nodes, ports, &ends[0].port, &ends[1].port) &&
                    share_out(meanings, nodes, adapters, &ends[0].adapter, &ends[1].adapter);
    return is_clear ? HEADINGS_FOUND : HEADINGS_UNCLEAR;
}
