/*
 * partitions.conf: rules of the form  NAME=PKEY, FLAG... : MEMBER or GROUP, ... ;
 *
 * The file is first cut into rules, so that every key it names is known before one is chosen for a
 * partition that names none. The edits made by weftctl are more rules, read after the file's.
 */
#include <ctype.h>
#include <string.h>

#include "core/base/bitset.h"
#include "core/base/text.h"
#include "core/policy/partition_edits.h"
#include "core/policy/partition_groups.h"
#include "core/policy/partitions.h"
#include "core/policy/state_files.h"

enum { MAX_FILE_RULES = 1 << 18, MAX_GROUPS = LAST_MLID - FIRST_MLID + 1 };

/* One line's worth of a rule's members and groups. */
struct body {
    char *text;
    unsigned line;
};

struct rule {
    struct source source; /* at the rule's first line */
    const char *name;
    uint16_t pkey; /* 0 until one is chosen */
    bool is_edit, has_members, ipoib, pinned;
    enum membership default_membership;
    struct group_draft flags;
    size_t first_body, end_body;
};

struct parser {
    const struct partition_input *input;
    struct partitions *partitions;
    VECTOR(struct rule) rules;
    VECTOR(struct body) bodies;
    bool key_taken[PKEY_BASE + 1];
    uint16_t last_chosen_key;
    uint32_t sequence, group_count;
    FILE *text;
};

/* As in OpenSM, a membership may be cut short, and an unknown one counts as limited. */
static enum membership parse_membership(const struct rule *rule, const char *word,
                                        const struct source *source)
{
    for (unsigned i = rule->is_edit ? MEMBER_NONE : MEMBER_LIMITED; *word && i <= MEMBER_BOTH; i++)
        if (strncasecmp(word, membership_names[i], strlen(word)) == 0)
            return i;
    if (strpbrk(word, " \t=:"))
        source_error(source, "'%.80s' is not full, limited or both; is a ',' or ';' missing?",
                     word);
    else
        source_warning(source, "'%.80s' is not full, limited or both, so it counts as limited",
                       word);
    return MEMBER_LIMITED;
}

static void parse_rule_flag(struct rule *rule, char *value)
{
    enum { IPOIB, INDX0, DEFMEMBER };
    static const char *const names[] = {"ipoib", "indx0", "defmember", GROUP_FLAG_NAMES};
    const char *name = text_cut(&value, "="), *word = value ? text_trim(value) : "";
    if ((!*name && !value) || group_draft_set_flag(&rule->flags, name, word, &rule->source))
        return;
    int flag = source_choose(&rule->source, "partition flag", WORDS(names), name);
    if (flag == DEFMEMBER)
        rule->default_membership = parse_membership(rule, word, &rule->source);
    else if (flag >= 0 && value)
        source_error(&rule->source, "'%s' takes no value", name);
    rule->ipoib |= flag == IPOIB;
    rule->pinned |= flag == INDX0;
}

static void parse_heading(struct rule *rule, char *text)
{
    char *key = text_cut(&text, ",");
    char *name = text_cut(&key, "=");
    bool key_alone = !key && isdigit((unsigned char)*name);
    rule->name = key_alone ? "" : name;
    key = key_alone ? name : key;
    if (strlen(rule->name) >= sizeof((struct partition){0}).name)
        source_error(&rule->source, "the name '%.40s...' is longer than 127 bytes", name);

    uint64_t number = DEFAULT_PKEY;
    if (key && source_number(&rule->source, "P_Key", text_trim(key), 0, UINT16_MAX, &number) &&
        !(number & PKEY_BASE))
        source_error(&rule->source, "'%s' is not a P_Key: its low 15 bits are zero",
                     text_trim(key));
    rule->pkey = key ? number & PKEY_BASE : 0;
    while (text)
        parse_rule_flag(rule, text_cut(&text, ","));
}

/* Starts a rule and moves `*text` past its heading. False if there is none. */
static bool open_rule(struct parser *parser, char **text, const struct source *source, bool is_edit)
{
    size_t length = strcspn(*text, ":;");
    if ((*text)[length] != ':') {
        const char *stray = text_cut(text, ";");
        return *stray && source_error(source, "expected 'NAME=PKEY :' before '%.80s'", stray);
    }
    struct rule rule = {
        .source = *source,
        .is_edit = is_edit,
        .default_membership = MEMBER_LIMITED,
        .flags = group_draft_new(),
        .first_body = parser->bodies.count,
    };
    parse_heading(&rule, text_cut(text, ":"));
    rule.has_members = (*text)[strspn(*text, " ")] != ';';
    /* A key that weftctl chose must not be chosen again. */
    parser->key_taken[rule.pkey] |= !is_edit || !rule.has_members;
    VECTOR_PUSH(&parser->rules, rule);
    return true;
}

static void cut_into_rules(struct parser *parser, struct source source, bool is_edit)
{
    bool inside = false;
    for (char *line; (line = source_next(&source));) {
        while (line) {
            if (!is_edit && parser->rules.count > MAX_FILE_RULES) {
                source_error(&source, "the file is past the limit of %d rules", MAX_FILE_RULES);
                parser->rules.count = 1;
                return;
            }
            if (!inside && !open_rule(parser, &line, &source, is_edit))
                continue;
            VECTOR_PUSH(&parser->bodies, (struct body){text_cut(&line, ";"), source.lines.number});
            parser->rules.items[parser->rules.count - 1].end_body = parser->bodies.count;
            inside = !line;
        }
    }
    if (inside)
        source_warning(&source, "the last rule does not end with ';'");
}

/* That of the first partition with the name, or 0. */
static uint16_t key_by_name(const struct partitions *partitions, const char *name)
{
    uint64_t pkey = 0;
    if (!partitions || !*name || !guid_table_find(partitions->keys_by_name, text_hash(name), &pkey))
        return 0;
    return strcmp(partitions->list.items[partitions->positions[pkey] - 1].name, name) ? 0 : pkey;
}

/*
 * Never a key that the file names, or that was another partition's a moment ago. 0 if none is left.
 */
static uint16_t choose_key(struct parser *parser, const struct rule *rule)
{
    const struct partitions *previous = parser->input->previous;
    uint16_t pkey = key_by_name(previous, rule->name);
    while (!pkey || parser->key_taken[pkey]) {
        if (parser->last_chosen_key == DEFAULT_PKEY) {
            source_error(&rule->source, "no P_Key is left for '%s'", rule->name);
            return 0;
        }
        pkey = ++parser->last_chosen_key;
        if (*rule->name && previous && previous->positions[pkey])
            pkey = 0;
    }
    parser->key_taken[pkey] = true;
    if (*rule->name)
        fprintf(parser->text, "%s=0x%04x : ;\n", rule->name, pkey);
    return pkey;
}

static void add_member(struct parser *parser, const struct rule *rule,
                       const struct partition *partition, const char *word, const char *membership,
                       const struct source *source)
{
    static const struct {
        const char *name;
        unsigned first, last;
    } classes[] = {
        {"ALL", NODE_CA, GRANT_TO_VIRTUAL_PORTS},
        {"ALL_CAS", NODE_CA, NODE_CA},
        {"ALL_SWITCHES", NODE_SWITCH, NODE_SWITCH},
        {"ALL_ROUTERS", NODE_ROUTER, NODE_ROUTER},
        {"ALL_VCAS", GRANT_TO_VIRTUAL_PORTS, GRANT_TO_VIRTUAL_PORTS},
        {"SELF", GRANT_TO_SELF, GRANT_TO_SELF},
    };
    struct grant grant = {
        .sequence = parser->sequence++,
        .pkey = rule->pkey,
        .membership =
            membership ? parse_membership(rule, membership, source) : rule->default_membership,
        .pinned = rule->is_edit ? partition->is_pinned : rule->pinned,
    };
    if (isdigit((unsigned char)*word)) {
        if (source_number(source, "port GUID", word, 1, UINT64_MAX, &grant.guid))
            VECTOR_PUSH(&parser->partitions->grants[GRANT_TO_GUID], grant);
        return;
    }
    int index = source_choose(source, "member", WORDS(classes), word);
    if (index >= 0 && classes[index].first == GRANT_TO_VIRTUAL_PORTS &&
        !options_enable_vports(parser->input->options))
        source_warning(source, "ALL_VCAS means all virtual ports, so without virt_enabled 2 it "
                               "admits nobody");
    if (index >= 0)
        for (unsigned grantee = classes[index].first; grantee <= classes[index].last; grantee++)
            VECTOR_PUSH(&parser->partitions->grants[grantee], grant);
}

/* A group's flags follow it on its line. */
static void parse_body(struct parser *parser, const struct rule *rule, struct partition *partition,
                       struct body body)
{
    struct source source = rule->source;
    source.lines.number = body.line;
    struct group_draft group;
    bool in_group = false;
    for (char *value; (value = text_cut(&body.text, ","));) {
        if (strchr(value, ':') && strncasecmp(value, "mgid", 4) != 0) {
            source_error(&source, "unexpected '%.80s': does the rule before it lack its ';'?",
                         value);
            return;
        }
        const char *word = text_cut(&value, "=");
        value = value ? text_trim(value) : NULL;
        if ((!*word && !value) ||
            (in_group && group_draft_set_flag(&group, word, value ? value : "", &source)))
            continue;
        if (in_group)
            group_draft_add(&group, partition, &source);
        group = rule->flags;
        in_group = strcasecmp(word, "mgid") == 0;
        if (in_group && ++parser->group_count > MAX_GROUPS) {
            source_error(&source, "the file is past the limit of %d multicast groups", MAX_GROUPS);
            return;
        }
        if (in_group)
            in_group = group_draft_set_mgid(&group, value ? value : "", &source);
        else
            add_member(parser, rule, partition, word, value, &source);
    }
    if (in_group)
        group_draft_add(&group, partition, &source);
}

/*
 * An edit names its partition, so it gives nobody a key that the file has since put to another use.
 * Nor does an edit to the members bring back a partition that has left the file.
 */
static bool edit_applies(const struct parser *parser, const struct rule *rule)
{
    unsigned position = parser->partitions->positions[rule->pkey];
    if (position)
        return strcmp(parser->partitions->list.items[position - 1].name, rule->name) == 0;
    return !rule->has_members;
}

static void note_ordered_keys(struct parser *parser)
{
    uint64_t *keys = parser->partitions->ordered_keys;
    VECTOR_FOR_EACH(rule, &parser->rules)
        bitset_add_if(keys, rule->pkey, rule->is_edit && !rule->has_members);
    const char *line = parser->input->edits;
    while (line && (line = strstr(line, EDITS_DROP))) {
        line += strcspn(line, "=\n");
        if (*line == '=')
            bitset_add(keys, strtoul(line + 1, NULL, 0) & PKEY_BASE);
    }
    bitset_remove(keys, 0);
    bitset_remove(keys, DEFAULT_PKEY);
}

/* As when both halves of a split subnet gave out the same key. */
static void note_displaced(struct parser *parser)
{
    struct partitions *partitions = parser->partitions;
    VECTOR_FOR_EACH(rule, &parser->rules)
        if (rule->is_edit && !rule->has_members && !partitions->displaced &&
            !key_by_name(partitions, rule->name))
            partitions->displaced = xstrdup(rule->name);
}

static void apply_rule(struct parser *parser, struct rule *rule)
{
    if (!rule->pkey)
        rule->pkey = key_by_name(parser->partitions, rule->name);
    if (!rule->pkey)
        rule->pkey = choose_key(parser, rule);
    if (!rule->pkey || (rule->is_edit && !edit_applies(parser, rule)))
        return;
    /* The key may have been seen on the fabric before the order for it arrived. */
    if (!rule->is_edit && !parser->input->text &&
        bitset_has(parser->partitions->ordered_keys, rule->pkey))
        return;
    bool is_new = !parser->partitions->positions[rule->pkey];
    struct partition *partition = partitions_define(parser->partitions, rule->pkey, rule->name);
    partition->made_by_edit |= is_new && rule->is_edit;
    partition->is_pinned |= rule->pinned;
    if (rule->flags.has_sl)
        partition->configured_sl = rule->flags.group.sl;

    if (rule->flags.group.sl && !parser->input->options->qos) {
        source_warning(&rule->source, "sl=%u counts only with qos on", rule->flags.group.sl);
        rule->flags.group.sl = 0;
    }
    if (rule->flags.has_sl)
        partition->sl = rule->flags.group.sl;
    if (rule->ipoib) {
        struct group_draft broadcast = group_draft_broadcast(rule->flags);
        broadcast.group.is_guess = !parser->input->text && !rule->is_edit;
        group_draft_add(&broadcast, partition, &rule->source);
    }
    for (size_t i = rule->first_body; i < rule->end_body; i++)
        parse_body(parser, rule, partition, parser->bodies.items[i]);
}

struct partitions *partitions_parse(const struct partition_input *input, struct findings *findings)
{
    struct partitions *partitions = partitions_new();
    if (!input->text)
        partitions->found =
            shared_ref(input->found || !input->previous ? input->found : input->previous->found);
    partitions->allow_both = input->options->allow_both_pkeys || partitions->found;
    partitions->edits = input->edits ? xstrdup(input->edits) : NULL;
    struct parser *parser = NEW(struct parser);
    parser->input = input;
    parser->partitions = partitions;
    size_t length;
    parser->text = open_memstream(&partitions->text, &length);

    char implied[] = "Default=0x7fff : ALL=limited, SELF=full;";
    const char *stand_in = partitions->found ? partitions->found : OPEN_PARTITIONS;
    char *file = xstrdup(input->text ? input->text : stand_in);
    char *edits = xstrdup(input->edits ? input->edits : "");
    cut_into_rules(parser, (struct source){{NULL, implied, 0}, findings}, false);
    cut_into_rules(parser, (struct source){{input->path, file, 0}, findings}, false);
    cut_into_rules(
        parser, (struct source){{input->path ? PARTITION_EDITS : NULL, edits, 0}, findings}, true);
    note_ordered_keys(parser);
    VECTOR_FOR_EACH(rule, &parser->rules)
        apply_rule(parser, rule);
    note_displaced(parser);
    partitions_index(partitions);

    fputs(input->text ? input->text : "", parser->text);
    fclose(parser->text);
    if (!input->text) {
        free(partitions->text);
        partitions->text = NULL;
    }
    free(file);
    free(edits);
    VECTOR_FREE(&parser->rules);
    VECTOR_FREE(&parser->bodies);
    free(parser);
    return partitions;
}
