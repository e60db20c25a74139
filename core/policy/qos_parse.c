/*
 * The QoS policy file: sections that hold blocks, which hold "keyword: value" lines. Names are
 * looked up at the end, so the sections may come in any order.
 */
#include <string.h>

#include "core/base/text.h"
#include "core/policy/qos_policy.h"

enum { MAX_BLOCKS = 1 << 16, MAX_HINTS = 20 };

/* A port group or a level. */
struct named {
    const char *name;
    const void *block;
    unsigned line;
};

struct parser {
    struct source source;
    struct qos_policy *policy;
    VECTOR(struct named) groups, levels;
    unsigned block_count;
};

static const char *keep(struct parser *parser, const char *text)
{
    return text_list_keep(&parser->policy->texts, text);
}

static char *unquote(char *text)
{
    size_t length = strlen(text);
    if (length < 2 || text[0] != '"' || text[length - 1] != '"')
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

static void add_names(struct parser *parser, name_list *names, char *text)
{
    do
        VECTOR_PUSH(names, keep(parser, unquote(text_cut(&text, ","))));
    while (text && *text);
}

/* The next line before "end-NAME". NULL there, or after reporting that it is missing. */
static char *next_within(struct parser *parser, const char *name)
{
    char *line = source_next(&parser->source);
    if (line && strncasecmp(line, "end-", 4) != 0)
        return line;
    if (!line)
        source_error(&parser->source, "the file ends before 'end-%s'", name);
    else if (strcasecmp(line + 4, name) != 0)
        source_error(&parser->source, "expected 'end-%s', not '%.80s'", name, line);
    return NULL;
}

/* The index of the block's next keyword, with its value; -1 at the block's end. */
static int next_field(struct parser *parser, const char *block, struct words keywords, char **value)
{
    for (char *line; (line = next_within(parser, block));) {
        const char *keyword = text_cut(&line, ":");
        int index = source_choose(&parser->source, "keyword", keywords, keyword);
        *value = text_cut(&line, "");
        if (index >= 0 && *value && (**value || strcasecmp(keyword, "use") == 0))
            return index;
        if (index >= 0)
            source_error(&parser->source, "'%s' needs a ':' and a value", keyword);
    }
    return -1;
}

static void add_node_types(struct parser *parser, struct port_group *group, char *text)
{
    static const char *const names[] = {"SELF", "CA", "SWITCH", "ROUTER", "ALL"};
    do {
        int type = source_choose(&parser->source, "node type", WORDS(names), text_cut(&text, ","));
        group->has_self |= type == 0;
        if (type > 0)
            group->node_types |= type > NODE_ROUTER ? ~0U : 1U << type;
    } while (text && *text);
}

static void add_port_names(struct parser *parser, struct port_group *group, char *text)
{
    size_t first = group->port_names.count;
    add_names(parser, &group->port_names, text);
    for (size_t i = first; i < group->port_names.count; i++) {
        char *name = (char *)group->port_names.items[i], *slash = strrchr(name, '/');
        uint64_t port;
        if (slash && (slash[1] == 'P' || slash[1] == 'p') &&
            text_number(slash + 2, MAX_PORTS, &port))
            sprintf(slash, "/P%u", (unsigned)port);
        else
            source_error(&parser->source, "'%.80s' is not of the form DESCRIPTION/P1", name);
    }
}

static void parse_group(struct parser *parser, const char *block)
{
    enum { NAME, USE, PORT_GUID, PORT_NAME, PARTITION, PKEY, NODE_TYPE };
    static const char *const keywords[] = {"name",      "use",  "port-guid", "port-name",
                                           "partition", "pkey", "node-type"};
    struct port_group *group = qos_policy_add_group(parser->policy);
    unsigned line = parser->source.lines.number;
    char *value;
    for (int field; (field = next_field(parser, block, WORDS(keywords), &value)) >= 0;) {
        if (field == NAME)
            group->name = keep(parser, unquote(value));
        else if (field == PORT_GUID)
            ranges_parse(&group->guids, keywords[field], value, UINT64_MAX, &parser->source);
        else if (field == PORT_NAME)
            add_port_names(parser, group, value);
        else if (field == PARTITION)
            add_names(parser, &group->partitions, value);
        else if (field == PKEY)
            ranges_parse(&group->pkeys, keywords[field], value, UINT16_MAX, &parser->source);
        else if (field == NODE_TYPE)
            add_node_types(parser, group, value);
    }
    if (group->name)
        VECTOR_PUSH(&parser->groups, (struct named){group->name, group, line});
    else
        source_error(&parser->source, "this port-group has no 'name'");
}

static bool parse_small(struct parser *parser, const char *what, const char *text, unsigned most,
                        uint8_t *field)
{
    uint64_t number = 0;
    bool good = source_number(&parser->source, what, text, 0, most, &number);
    *field = number;
    return good;
}

static void add_level_pkeys(struct parser *parser, struct qos_level *level, char *text)
{
    range_list ranges = {0};
    ranges_parse(&ranges, "pkey", text, UINT16_MAX, &parser->source);
    VECTOR_FOR_EACH(range, &ranges)
        VECTOR_PUSH(&level->pkeys, (struct pkey_range){range->first, range->last});
    VECTOR_FREE(&ranges);
}

static void parse_level(struct parser *parser, const char *block)
{
    enum { NAME, USE, SL, MTU, RATE, PKEY, LIFE, PATH_BITS };
    static const char *const keywords[] = {"name",       "use",  "sl",          "mtu-limit",
                                           "rate-limit", "pkey", "packet-life", "path-bits"};
    struct qos_level *level = qos_policy_add_level(parser->policy);
    unsigned line = parser->source.lines.number;
    char *value;
    for (int field; (field = next_field(parser, block, WORDS(keywords), &value)) >= 0;) {
        if (field == NAME)
            level->name = keep(parser, unquote(value));
        else if (field == SL)
            level->has_sl = parse_small(parser, keywords[field], value, SL_COUNT - 1, &level->sl);
        else if (field == MTU)
            source_mtu(&parser->source, value, &level->mtu_limit);
        else if (field == RATE)
            source_rate(&parser->source, value, &level->rate_limit);
        else if (field == PKEY)
            add_level_pkeys(parser, level, value);
        else if (field == LIFE)
            level->has_packet_life =
                parse_small(parser, keywords[field], value, 63, &level->packet_life);
        else if (field == PATH_BITS)
            source_warning(&parser->source, "path-bits has no effect");
    }
    if (level->name)
        VECTOR_PUSH(&parser->levels, (struct named){level->name, level, line});
    else
        source_error(&parser->source, "this qos-level has no 'name'");
}

static void parse_rule(struct parser *parser, const char *block)
{
    enum { USE, CLASS, SOURCE, DESTINATION, SERVICE_ID, PKEY, LEVEL };
    static const char *const keywords[] = {
        "use", "qos-class", "source", "destination", "service-id", "pkey", "qos-level-name"};
    struct qos_rule rule = {.line = parser->source.lines.number};
    char *value;
    for (int field; (field = next_field(parser, block, WORDS(keywords), &value)) >= 0;) {
        if (field == USE)
            rule.use = keep(parser, unquote(value));
        else if (field == CLASS)
            ranges_parse(&rule.classes, keywords[field], value, 0xfff, &parser->source);
        else if (field == SOURCE)
            add_names(parser, &rule.source_names, value);
        else if (field == DESTINATION)
            add_names(parser, &rule.destination_names, value);
        else if (field == SERVICE_ID)
            ranges_parse(&rule.service_ids, keywords[field], value, UINT64_MAX, &parser->source);
        else if (field == PKEY)
            ranges_parse(&rule.pkeys, keywords[field], value, UINT16_MAX, &parser->source);
        else
            rule.level_name = keep(parser, unquote(value));
    }
    if (!rule.level_name)
        source_error(&parser->source, "this qos-match-rule has no 'qos-level-name'");
    VECTOR_PUSH(&parser->policy->rules, rule);
}

static void skip_setup(struct parser *parser)
{
    bool warned = false;
    for (const char *line; (line = source_next(&parser->source)); warned = true) {
        if (strcasecmp(line, "end-qos-setup") == 0)
            return;
        if (!warned)
            source_warning(&parser->source,
                           "qos-setup has no effect; the qos_* options set the tables");
    }
    source_error(&parser->source, "the file ends before 'end-qos-setup'");
}

static void parse_section(struct parser *parser, const char *heading)
{
    enum { SETUP, ULPS };
    static const struct section {
        const char *name, *block;
        void (*parse)(struct parser *parser, const char *block);
    } sections[] = {
        {"qos-setup", NULL, NULL},
        {"qos-ulps", NULL, NULL},
        {"port-groups", "port-group", parse_group},
        {"qos-levels", "qos-level", parse_level},
        {"qos-match-rules", "qos-match-rule", parse_rule},
    };
    int index = source_choose(&parser->source, "section", WORDS(sections), heading);
    if (index == SETUP)
        skip_setup(parser);
    for (char *line; index > SETUP && (line = next_within(parser, sections[index].name));) {
        const struct section *section = &sections[index];
        if (++parser->block_count > MAX_BLOCKS) {
            source_error(&parser->source,
                         "the file is past the limit of %d groups, levels and rules", MAX_BLOCKS);
            parser->source.lines.rest = NULL;
            return;
        }
        struct words block = {&section->block, 1, sizeof section->block};
        if (index == ULPS)
            qos_ulp_parse(parser->policy, line, &parser->source);
        else if (source_choose(&parser->source, "keyword", block, line) == 0)
            section->parse(parser, section->block);
    }
}

static int compare_in_any_case(const void *left, const void *right)
{
    return strcasecmp(*(const char *const *)left, *(const char *const *)right);
}

static int compare_named(const void *left, const void *right)
{
    int order = compare_in_any_case(left, right);
    return order ? order : compare_names(left, right);
}

static void sort_names(struct parser *parser, const char *what, struct named *all, size_t count)
{
    if (count)
        qsort(all, count, sizeof *all, compare_named);
    for (size_t i = 1; i < count; i++) {
        parser->source.lines.number = all[i].line;
        if (strcmp(all[i].name, all[i - 1].name) == 0)
            source_error(&parser->source, "the %s '%.80s' is also defined on line %u", what,
                         all[i].name, all[i - 1].line);
    }
}

/* An exact match, or else one in another letter case. NULL after an error. */
static const struct named *look_up(struct parser *parser, const char *what, const struct named *all,
                                   size_t count, const char *name)
{
    if (!count) {
        source_error(&parser->source, "unknown %s '%.80s': the file defines none", what, name);
        return NULL;
    }
    const struct named *found = bsearch(&name, all, count, sizeof *all, compare_named);
    if (!found)
        found = bsearch(&name, all, count, sizeof *all, compare_in_any_case);
    /* Finding the nearest name is slow, and the file is refused already. */
    if (!found && parser->source.findings->errors.count >= MAX_HINTS)
        source_error(&parser->source, "unknown %s '%.80s'", what, name);
    else if (!found)
        source_choose(&parser->source, what, (struct words){all, count, sizeof *all}, name);
    return found;
}

static void look_up_groups(struct parser *parser, const name_list *names, group_list *groups)
{
    VECTOR_FOR_EACH(name, names) {
        const struct named *group =
            look_up(parser, "port-group", parser->groups.items, parser->groups.count, *name);
        if (group)
            VECTOR_PUSH(groups, group->block);
    }
}

static void finish_rule(struct parser *parser, struct qos_rule *rule, const char *kind)
{
    parser->source.lines.number = rule->line;
    look_up_groups(parser, &rule->source_names, &rule->sources);
    look_up_groups(parser, &rule->destination_names, &rule->destinations);
    if (rule->level_name) {
        const struct named *level = look_up(parser, "qos-level", parser->levels.items,
                                            parser->levels.count, rule->level_name);
        rule->level = level ? level->block : NULL;
    }
    ranges_settle(&rule->classes);
    ranges_settle(&rule->service_ids);
    ranges_settle(&rule->pkeys);

    char phrase[512];
    bool has_use = rule->use && *rule->use;
    snprintf(phrase, sizeof phrase, "%s%s%.120s%s at %s:%u", kind, has_use ? " '" : "",
             has_use ? rule->use : "", has_use ? "'" : "", parser->source.lines.path, rule->line);
    text_sanitize(phrase, phrase, sizeof phrase - 1);
    rule->description = keep(parser, phrase);
}

/* The level named DEFAULT outranks the default of qos-ulps. */
static void finish_fallback(struct parser *parser)
{
    struct qos_rule *fallback = &parser->policy->fallback;
    struct words levels = {parser->levels.items, parser->levels.count, sizeof(struct named)};
    int index = words_find(levels, "DEFAULT");
    if (index >= 0) {
        const struct named *level = &parser->levels.items[index];
        *fallback =
            (struct qos_rule){.level = level->block, .line = level->line, .use = level->name};
    }
    if (fallback->level)
        finish_rule(parser, fallback, index >= 0 ? "qos-level" : "qos-ulps rule");
    else
        source_error(&parser->source,
                     "there is no qos-level named 'DEFAULT', and no 'default' in qos-ulps");
}

struct qos_policy *qos_policy_parse(const char *path, const char *text, struct findings *findings)
{
    char *copy = xstrdup(text);
    struct qos_policy *policy = qos_policy_new();
    struct parser parser = {.source = {{path, copy, 0}, findings}, .policy = policy};
    policy->text = keep(&parser, text);
    for (const char *line; (line = source_next(&parser.source));)
        parse_section(&parser, line);

    finish_fallback(&parser);
    sort_names(&parser, "port-group", parser.groups.items, parser.groups.count);
    sort_names(&parser, "qos-level", parser.levels.items, parser.levels.count);
    VECTOR_FOR_EACH(group, &policy->groups) {
        ranges_settle(&(*group)->guids);
        ranges_settle(&(*group)->pkeys);
        VECTOR_SORT(&(*group)->port_names, compare_names);
        VECTOR_SORT(&(*group)->partitions, compare_names);
    }
    VECTOR_FOR_EACH(rule, &policy->rules)
        finish_rule(&parser, rule, "qos-match-rule");
    VECTOR_FOR_EACH(rule, &policy->ulp_rules)
        finish_rule(&parser, rule, "qos-ulps rule");

    VECTOR_FREE(&parser.groups);
    VECTOR_FREE(&parser.levels);
    free(copy);
    return policy;
}
