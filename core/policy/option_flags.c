/* The command line: every key is a long flag, beside OpenSM's own spellings. */
#include <getopt.h>
#include <string.h>

#include "core/base/text.h"
#include "core/policy/option_parse.h"

enum { FIRST_LONG_CODE = 256 };

struct meaning {
    const struct option_row *row;
    const struct shorthand *shorthand;
    char letter;
};

/* What getopt_long needs, and the meaning of each of its entries. */
struct grammar {
    VECTOR(struct option) names;
    VECTOR(struct meaning) meanings;
    VECTOR(char) letters;
};

static void add_flag(struct grammar *grammar, const char *name, const char *alias, int argument,
                     struct meaning meaning)
{
    int code = FIRST_LONG_CODE + (int)grammar->meanings.count;
    VECTOR_PUSH(&grammar->meanings, meaning);
    VECTOR_PUSH(&grammar->names, (struct option){name, argument, NULL, code});
    if (alias)
        VECTOR_PUSH(&grammar->names, (struct option){alias, argument, NULL, code});
    if (meaning.letter)
        VECTOR_PUSH(&grammar->letters, meaning.letter);
    if (meaning.letter && argument == required_argument)
        VECTOR_PUSH(&grammar->letters, ':');
}

static struct grammar grammar_new(void)
{
    struct grammar grammar = {0};
    VECTOR_PUSH(&grammar.letters, '-'); /* stray words come back in order, as code 1 */
    VECTOR_PUSH(&grammar.letters, ':');
    FOR_EACH_SECTION(section)
        FOR_EACH_ROW(row, section)
            add_flag(&grammar, row->key, row->flag,
                     row->type->placeholder ? required_argument : optional_argument,
                     (struct meaning){.row = row, .letter = row->letter});
    for (const struct shorthand *shorthand = shorthands; shorthand->flag; shorthand++)
        add_flag(&grammar, shorthand->flag, NULL,
                 shorthand->placeholder ? required_argument : no_argument,
                 (struct meaning){.shorthand = shorthand, .letter = shorthand->letter});
    VECTOR_PUSH(&grammar.names, (struct option){0});
    VECTOR_PUSH(&grammar.letters, '\0');
    return grammar;
}

static struct words long_names(const struct grammar *grammar)
{
    return (struct words){grammar->names.items, grammar->names.count - 1, sizeof(struct option)};
}

static const struct meaning *find_meaning(const struct grammar *grammar, int code)
{
    if (code >= FIRST_LONG_CODE)
        return &grammar->meanings.items[code - FIRST_LONG_CODE];
    VECTOR_FOR_EACH(meaning, &grammar->meanings)
        if (meaning->letter == code)
            return meaning;
    return NULL;
}

static void add_debug_flag(flag_list *flags, const char *value, const struct source *source)
{
    static const char *const keys[] = {"ignore_other_sm", "single_thread", "force_log_flush",
                                       "disable_multicast"};
    uint64_t number;
    if (strcmp(value, "10") == 0)
        source_warning(source, "-d10 has no effect: Weft has no separate mode for tests");
    else if (source_number(source, "-d", value, 0, ARRAY_SIZE(keys) - 1, &number))
        VECTOR_PUSH(flags, (struct flag){option_find(keys[number]), "TRUE"});
}

static void add_meaning(flag_list *flags, const struct meaning *meaning, const char *value,
                        text_list *texts, const struct source *source)
{
    const struct option_row *row = meaning->row;
    const struct shorthand *shorthand = meaning->shorthand;
    if (row && (row->traits & HEX_FLAG) && strncasecmp(value, "0x", 2) != 0) {
        VECTOR_PUSH(texts, xasprintf("0x%s", value));
        VECTOR_PUSH(flags, (struct flag){row, texts->items[texts->count - 1]});
    } else if (row || shorthand->key) {
        value = shorthand && shorthand->value ? shorthand->value : value;
        VECTOR_PUSH(flags, (struct flag){row ? row : option_find(shorthand->key),
                                         text_list_keep(texts, value)});
    } else if (shorthand->placeholder) {
        add_debug_flag(flags, value, source);
    } else {
        VECTOR_PUSH(flags, (struct flag){0});
    }
}

static void report_bad_flag(const struct grammar *grammar, int code, const char *word,
                            const struct source *source)
{
    if (code == 1) {
        source_error(source, "unexpected argument '%.80s'; see --help", word);
    } else if (code == ':') {
        source_error(source, "%.80s needs a value", word);
    } else if (optopt >= FIRST_LONG_CODE) {
        source_error(source, "%.80s takes no value", word);
    } else if (optopt) {
        source_error(source, "unknown flag '-%c'; see --help", optopt);
    } else {
        char name[80];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(word + 2, "="), word + 2);
        struct suggestion nearest = {.word = name};
        for (size_t i = 0; i < long_names(grammar).count; i++)
            suggestion_offer(&nearest, grammar->names.items[i].name);
        if (suggestion_is_slip(&nearest))
            source_error(source, "unknown flag '--%s'; did you mean '--%s'?", name, nearest.best);
        else
            source_error(source, "unknown or ambiguous flag '--%s'; see --help", name);
    }
}

/* OpenSM also takes a long flag after a single dash. */
static char *normal_spelling(const struct grammar *grammar, const char *word)
{
    if (strcmp(word, "-?") == 0)
        return xstrdup("--help");
    bool is_long =
        word[0] == '-' && strlen(word) > 3 && words_find(long_names(grammar), word + 1) >= 0;
    return xasprintf("%s%s", is_long ? "-" : "", word);
}

void flags_parse(flag_list *flags, int argc, const char *const *argv, text_list *texts,
                 struct findings *findings)
{
    struct grammar grammar = grammar_new();
    struct source source = {.findings = findings};
    text_list words = {0};
    for (int i = 0; i < argc; i++)
        VECTOR_PUSH(&words, normal_spelling(&grammar, argv[i]));
    VECTOR_PUSH(&words, NULL);

    optind = 0;
    for (int code; (code = getopt_long(argc, words.items, grammar.letters.items,
                                       grammar.names.items, NULL)) != -1;) {
        const struct meaning *meaning = find_meaning(&grammar, code);
        if (meaning)
            add_meaning(flags, meaning, optarg ? optarg : "TRUE", texts, &source);
        else
            report_bad_flag(&grammar, code, words.items[optind - 1], &source);
    }
    if (optind < argc)
        report_bad_flag(&grammar, 1, words.items[optind], &source);

    text_list_free(&words);
    VECTOR_FREE(&grammar.names);
    VECTOR_FREE(&grammar.meanings);
    VECTOR_FREE(&grammar.letters);
}
