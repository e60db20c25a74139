#include "core/policy/node_names.h"

#include "core/base/text.h"
#include "core/policy/policy.h"

struct node_names {
    struct guid_table *indices;
    text_list names;
};

static void release(void *block)
{
    struct node_names *names = block;
    shared_unref(names->indices);
    text_list_free(&names->names);
}

/* NULL after an error. The quotes may be left out. */
static const char *parse_name(const struct source *source, const char *guid, char *text)
{
    text = text_cut(&text, "");
    bool quoted = text && *text == '"';
    text = quoted ? text + 1 : text;
    const char *name = text_cut(&text, quoted ? "\"" : "#");
    if (!name || !*name)
        source_error(source, "'%.80s' is given no name", guid);
    else if (quoted && !text)
        source_error(source, "the name '%.80s' lacks its closing quote", name);
    else
        return name;
    return NULL;
}

struct node_names *node_names_parse(struct source source)
{
    struct node_names *names = shared_new(sizeof *names, release);
    for (char *line; (line = lines_next(&source.lines));) {
        if (!*line || *line == '#')
            continue;
        const char *word = text_cut(&line, " \t"), *name;
        uint64_t guid;
        if (!source_number(&source, "node GUID", word, 1, UINT64_MAX, &guid) ||
            !(name = parse_name(&source, word, line)))
            continue;
        if (guid_table_find(names->indices, guid, NULL)) {
            source_warning(&source, "%.40s has a name already, and only the first one counts",
                           word);
            continue;
        }
        char clean[DESCRIPTION_SIZE + 1];
        text_sanitize(clean, name, DESCRIPTION_SIZE);
        guid_table_put(&names->indices, guid, names->names.count);
        text_list_keep(&names->names, clean);
    }
    return names;
}

const char *policy_node_name(const struct policy *policy, uint64_t node_guid)
{
    const struct node_names *names = policy->node_names;
    uint64_t index;
    return names && guid_table_find(names->indices, node_guid, &index) ? names->names.items[index]
                                                                       : NULL;
}
