#include "core/policy/findings.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "core/base/text.h"
#include "core/wire/ib.h"
#include "core/wire/rate.h"

enum { MAX_FINDINGS = 1000, MAX_FILE_SIZE = 64 * MIB, MAX_FILE_ITEMS = 1 << 21 };

int policy_file_read(const char *path, char **text, struct error *error)
{
    int code = file_read_limited(path, MAX_FILE_SIZE, text, error);
    size_t items = 0;
    for (const char *at = code ? "" : *text; *at; at++)
        items += *at == '\n' || *at == ',' || *at == ';';
    if (items <= MAX_FILE_ITEMS)
        return code;
    free(*text);
    *text = NULL;
    return error_set(error, EFBIG, "%s: more than the limit of %d lines and items", path,
                     MAX_FILE_ITEMS);
}

bool source_has_given_up(const struct source *source)
{
    return source->findings->errors.count >= MAX_FINDINGS;
}

__attribute__((format(printf, 3, 0))) static void add(text_list *list, const struct lines *place,
                                                      const char *format, va_list arguments)
{
    if (list->count >= MAX_FINDINGS)
        return;
    struct error message = {0};
    vsnprintf(message.text, sizeof message.text, format, arguments);
    text_sanitize(message.text, message.text, sizeof message.text - 1);
    if (place->path)
        lines_error(place, &message, "%s", message.text);
    text_list_keep(list, message.text);
}

bool source_error(const struct source *source, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(&source->findings->errors, &source->lines, format, arguments);
    va_end(arguments);
    return false;
}

void source_warning(const struct source *source, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(&source->findings->warnings, &source->lines, format, arguments);
    va_end(arguments);
}

void source_loss(const struct source *source, const char *format, ...)
{
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    add(&source->findings->warnings, &source->lines, format, arguments);
    add(&source->findings->losses, &source->lines, format, again);
    va_end(again);
    va_end(arguments);
}

char *source_next(struct source *source)
{
    for (char *line; !source_has_given_up(source) && (line = lines_next(&source->lines));) {
        line = text_cut(&line, "#");
        if (*line)
            return line;
    }
    return NULL;
}

bool source_number(const struct source *source, const char *what, const char *text, uint64_t least,
                   uint64_t most, uint64_t *number)
{
    if (!text || !*text)
        return source_error(source, "%s needs a value", what);
    uint64_t value;
    if (!text_number(text, most, &value) || value < least) {
        if (most == UINT64_MAX)
            return source_error(source, "%s: '%.80s' is not a %s64-bit number, decimal or with 0x",
                                what, text, least ? "non-zero " : "");
        return source_error(source, "%s: '%.80s' is not a number from %" PRIu64 " to %" PRIu64,
                            what, text, least, most);
    }
    if (text[0] == '0' && value > 7 && !strpbrk(text, "xX"))
        return source_error(source,
                            "%s: '%.80s' could be octal, decimal or hex; drop the leading zero or "
                            "write 0x",
                            what, text);
    *number = value;
    return true;
}

bool source_mtu(const struct source *source, const char *text, uint8_t *code)
{
    uint64_t value = 0;
    if (!text_number(text, UINT16_MAX, &value) && strlen(text) == 2 && strchr("kK", text[1]))
        value = (text[0] - '0') * UINT64_C(1024);
    for (unsigned candidate = MTU_256; candidate <= MTU_4096; candidate++) {
        if (value == candidate || value == mtu_bytes(candidate)) {
            *code = candidate;
            return true;
        }
    }
    return source_error(source,
                        "'%.80s' is not an MTU: use 256, 512, 1024, 2048, 4096, or a code "
                        "from 1 to 5",
                        text);
}

bool source_rate(const struct source *source, const char *text, uint8_t *code)
{
    static const char *const units[] = {"G", "Gb", "Gbps", "Gb/s", "Gbit", "Gb/sec"};
    uint64_t value = 0;
    text_number(text, LAST_RATE_CODE, &value);
    char *unit;
    double mbps = strtod(text, &unit) * 1000;
    bool has_unit = words_find(WORDS(units), unit + strspn(unit, " ")) >= 0;
    for (unsigned candidate = FIRST_RATE_CODE; candidate <= LAST_RATE_CODE; candidate++) {
        if (has_unit ? mbps == rate_code_mbps(candidate) : value == candidate) {
            *code = candidate;
            return true;
        }
    }
    return source_error(source,
                        "'%.80s' is not a rate: use a link rate such as 56Gb or 200Gb, or "
                        "a code from %d to %d",
                        text, FIRST_RATE_CODE, LAST_RATE_CODE);
}

static const char *word_at(struct words words, size_t index)
{
    return *(const char *const *)((const char *)words.rows + index * words.row_size);
}

/* The low five bits of a letter are the same in either case, and rule out most words. */
int words_find(struct words words, const char *word)
{
    for (size_t i = 0; i < words.count; i++)
        if (!((*word_at(words, i) ^ *word) & 31) && strcasecmp(word_at(words, i), word) == 0)
            return (int)i;
    return -1;
}

static void list_choices(const struct source *source, const char *what, struct words words,
                         const char *word)
{
    char list[400] = "";
    size_t length = 0;
    for (size_t i = 0; i < words.count && length < sizeof list; i++)
        length += snprintf(list + length, sizeof list - length, "%s%s",
                           i ? ", " : "; the choices are ", word_at(words, i));
    source_error(source, "unknown %s '%.80s'%s", what, word, length < sizeof list ? list : "");
}

int source_choose(const struct source *source, const char *what, struct words words,
                  const char *word)
{
    int index = words_find(words, word);
    if (index >= 0 || source_has_given_up(source))
        return index;
    struct suggestion nearest = {.word = word};
    for (size_t i = 0; i < words.count; i++)
        suggestion_offer(&nearest, word_at(words, i));
    if (suggestion_is_slip(&nearest))
        source_error(source, "unknown %s '%.80s'; did you mean '%s'?", what, word, nearest.best);
    else
        list_choices(source, what, words, word);
    return -1;
}

const char *text_list_keep(text_list *list, const char *text)
{
    VECTOR_PUSH(list, xstrdup(text));
    return list->items[list->count - 1];
}

void text_list_free(text_list *list)
{
    VECTOR_FOR_EACH(text, list)
        free(*text);
    VECTOR_FREE(list);
}

void findings_free(struct findings *findings)
{
    text_list_free(&findings->errors);
    text_list_free(&findings->warnings);
    text_list_free(&findings->losses);
}
