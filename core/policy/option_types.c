/* How each kind of option value is read and printed. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "core/base/text.h"
#include "core/policy/engine_names.h"
#include "core/policy/option_table.h"

static const char unset[] = "(null)";

static bool is_unset(const char *text)
{
    return !*text || strcmp(text, unset) == 0;
}

static bool parse_part(const struct option_input *input, const char *text, uint64_t most,
                       unsigned *part)
{
    uint64_t value;
    if (!source_number(input->source, input->row->key, text, input->row->least, most, &value))
        return false;
    *part = value;
    return true;
}

static int choose(const struct option_input *input, struct words words, const char *word)
{
    if (!*word) {
        source_error(input->source, "%s needs a value", input->row->key);
        return -1;
    }
    char what[96];
    snprintf(what, sizeof what, "%s value", input->row->key);
    return source_choose(input->source, what, words, word);
}

static bool parse_boolean(const struct option_input *input, void *field)
{
    static const char *const names[] = {"FALSE", "TRUE", "no", "yes", "off", "on"};
    const char *text = input->text;
    bool is_digit = strcmp(text, "0") == 0 || strcmp(text, "1") == 0;
    int index = is_digit ? *text - '0' : choose(input, WORDS(names), text);
    *(bool *)field = index % 2 == 1;
    if (*(bool *)field && input->source->lines.path && strcmp(text, "TRUE") != 0)
        source_warning(input->source,
                       "'%s %s' counts as TRUE, but OpenSM had it off: it takes only TRUE, in "
                       "capitals. Write TRUE or FALSE",
                       input->row->key, text);
    return index >= 0;
}

static void print_boolean(FILE *out, const void *field)
{
    fputs(*(const bool *)field ? "TRUE" : "FALSE", out);
}

static bool parse_number(const struct option_input *input, void *field)
{
    return parse_part(input, input->text, input->row->most, field);
}

static void print_number(FILE *out, const void *field)
{
    fprintf(out, "%u", *(const unsigned *)field);
}

static void print_mask(FILE *out, const void *field)
{
    fprintf(out, "0x%02x", *(const unsigned *)field);
}

static bool parse_guid(const struct option_input *input, void *field)
{
    if (strcmp(input->row->key, "guid") == 0 && strpbrk(input->text, ", \t"))
        return source_error(input->source,
                            "guid: '%.80s' names several ports; each port needs an instance of "
                            "weftsm, with its own -g",
                            input->text);
    return source_number(input->source, input->row->key, input->text, 0, UINT64_MAX, field);
}

static void print_guid(FILE *out, const void *field)
{
    fprintf(out, "0x%016" PRIx64, *(const uint64_t *)field);
}

static bool parse_limit(const struct option_input *input, void *field)
{
    *(int *)field = -1;
    return strcmp(input->text, "-1") == 0 || parse_number(input, field);
}

static void print_limit(FILE *out, const void *field)
{
    fprintf(out, "%d", *(const int *)field);
}

static bool parse_percent(const struct option_input *input, void *field)
{
    if (!text_percent(input->text, field))
        return source_error(input->source, "%s: '%.80s' is not a percentage from 0 to 100",
                            input->row->key, input->text);
    return true;
}

static void print_percent(FILE *out, const void *field)
{
    fprintf(out, "%g", *(const double *)field);
}

static bool parse_text(const struct option_input *input, void *field)
{
    *(const char **)field =
        is_unset(input->text) ? NULL : text_list_keep(input->texts, input->text);
    return true;
}

static void print_text(FILE *out, const void *field)
{
    const char *text = *(const char *const *)field;
    if (!text) {
        fputs(unset, out);
        return;
    }
    char *line = xstrdup(text);
    text_sanitize(line, line, strlen(line));
    fprintf(out, strchr(line, '#') ? "\"%s\"" : "%s", line);
    free(line);
}

static const char *const enforcement_names[] = {"off", "in", "out", "both"};

static bool parse_enforcement(const struct option_input *input, void *field)
{
    int index = choose(input, WORDS(enforcement_names), input->text);
    *(unsigned *)field = index < 0 ? ENFORCE_BOTH : index;
    return index >= 0;
}

static void print_enforcement(FILE *out, const void *field)
{
    fputs(enforcement_names[*(const unsigned *)field], out);
}

/* NVIDIA's SM writes 255 for "as the device prefers". */
static bool parse_fdr10(const struct option_input *input, void *field)
{
    return parse_part(input, strcmp(input->text, "255") == 0 ? "1" : input->text, 2, field);
}

/* The next item of a list, or NULL. A comma may trail. */
static char *next_item(char **rest)
{
    if (*rest)
        *rest += strspn(*rest, ", \t");
    return *rest && !is_unset(*rest) ? text_cut(rest, ",") : NULL;
}

static bool has_room(const struct option_input *input, unsigned count, unsigned capacity)
{
    return count < capacity ||
           source_error(input->source, "%s: more than %u entries", input->row->key, capacity);
}

/* A 0 names no port, so alone it allows no other SM. */
static bool parse_allowed_sms(const struct option_input *input, void *field)
{
    struct allowed_sms *list = memset(field, 0, sizeof *list);
    char *rest = input->text;
    while (rest && *(rest += strspn(rest, ", \t")) && !is_unset(rest)) {
        const char *item = text_cut(&rest, ", \t");
        uint64_t guid;
        if (!text_guid(item, &guid))
            return source_error(input->source, "%s: '%.80s' is not a port GUID", input->row->key,
                                item);
        if (!has_room(input, list->count, MAX_ALLOWED_SMS))
            return false;
        list->is_set = true;
        if (guid)
            list->port_guids[list->count++] = guid;
    }
    return true;
}

static void print_allowed_sms(FILE *out, const void *field)
{
    const struct allowed_sms *list = field;
    for (unsigned i = 0; i < list->count; i++)
        fprintf(out, "%s0x%016" PRIx64, i ? "," : "", list->port_guids[i]);
    if (!list->count)
        fputs(list->is_set ? "0" : unset, out);
}

#define ENGINE_ROW(id, name) {name, NULL},

static bool parse_engines(const struct option_input *input, void *field)
{
    static const struct {
        const char *name, *stand_in;
    } engines[] = {
        {"no_fallback", NULL},
        {"auto", NULL},
        NAMED_ENGINES(ENGINE_ROW)
        /* NVIDIA's engines. */
        {"ar_updn", updn_engine_name},
        {"ar_ftree", ftree_engine_name},
        {"ar_dor", dor_engine_name},
        {"ar_torus", torus_engine_name},
        {"ar_minhop", minhop_engine_name},
        {"pqft", ftree_engine_name},
        {"dfp", "auto"},
        {"dfp2", "auto"},
        {"kdor-hc", "auto"},
        {"chain", "auto"},
    };
    struct engine_list *list = memset(field, 0, sizeof *list);
    char *rest = input->text;
    while (rest && *(rest += strspn(rest, ", \t")) && !is_unset(rest)) {
        int index =
            source_choose(input->source, "routing engine", WORDS(engines), text_cut(&rest, ", \t"));
        if (index < 0 || !has_room(input, list->count, MAX_ENGINES))
            return false;
        const char *name = engines[index].name, *stand_in = engines[index].stand_in;
        if (stand_in)
            source_loss(input->source,
                        "%s is an engine of NVIDIA's SM; Weft routes with %s instead, without "
                        "adaptive routing",
                        name, stand_in);
        if (index == 0)
            list->no_fallback = true;
        else
            list->names[list->count++] = stand_in ? stand_in : name;
    }
    return true;
}

static void print_engines(FILE *out, const void *field)
{
    const struct engine_list *list = field;
    for (unsigned i = 0; i < list->count; i++)
        fprintf(out, "%s%s", i ? "," : "", list->names[i]);
    if (!list->count)
        fputs(list->no_fallback ? "auto" : unset, out);
    if (list->no_fallback)
        fputs(",no_fallback", out);
}

static bool parse_pair(const struct option_input *input, char *text, unsigned most_first,
                       unsigned most_second, unsigned pair[2])
{
    if (!strchr(text, ':'))
        return source_error(input->source, "%s: '%.80s' is not of the form %s", input->row->key,
                            text, input->row->type->placeholder);
    return parse_part(input, text_cut(&text, ":"), most_first, &pair[0]) &&
           parse_part(input, text_trim(text), most_second, &pair[1]);
}

static bool parse_arbitration(const struct option_input *input, void *field)
{
    struct arbitration_list *list = memset(field, 0, sizeof *list);
    for (char *rest = input->text, *item; (item = next_item(&rest));) {
        unsigned pair[2] = {0};
        if (!has_room(input, list->count, MAX_ARBITRATION_ENTRIES) ||
            !parse_pair(input, item, DROP_VL - 1, UINT8_MAX, pair))
            return false;
        list->entries[list->count++] = (struct arbitration_entry){pair[0], pair[1]};
    }
    return true;
}

static void print_arbitration(FILE *out, const void *field)
{
    const struct arbitration_list *list = field;
    for (unsigned i = 0; i < list->count; i++)
        fprintf(out, "%s%u:%u", i ? "," : "", list->entries[i].vl, list->entries[i].weight);
    if (!list->count)
        fputs(unset, out);
}

static bool parse_sl2vl(const struct option_input *input, void *field)
{
    struct sl2vl_list *list = memset(field, 0, sizeof *list);
    for (char *rest = input->text, *item; (item = next_item(&rest));) {
        unsigned vl;
        if (!has_room(input, list->count, SL_COUNT) || !parse_part(input, item, DROP_VL, &vl))
            return false;
        list->vls[list->count++] = vl;
    }
    return true;
}

static void print_sl2vl(FILE *out, const void *field)
{
    const struct sl2vl_list *list = field;
    for (unsigned i = 0; i < list->count; i++)
        fprintf(out, "%s%u", i ? "," : "", list->vls[i]);
    if (!list->count)
        fputs(unset, out);
}

static bool parse_port_mask(const struct option_input *input, void *field)
{
    const char *digits = input->text + (strncasecmp(input->text, "0x", 2) == 0 ? 2 : 0);
    size_t length = strspn(digits, "0123456789abcdefABCDEF");
    if (!length || digits[length] || length > (size_t)PORT_MASK_SIZE * 2)
        return source_error(input->source, "%s: '%.80s' is not a hex mask of up to 256 bits",
                            input->row->key, input->text);
    uint8_t *mask = memset(field, 0, PORT_MASK_SIZE);
    for (size_t i = 0; i < length; i++) {
        int digit = tolower(digits[length - 1 - i]);
        int value = isdigit(digit) ? digit - '0' : digit - 'a' + 10;
        mask[PORT_MASK_SIZE - 1 - i / 2] |= value << (i % 2 * 4);
    }
    return true;
}

static void print_port_mask(FILE *out, const void *field)
{
    const uint8_t *mask = field;
    size_t first = 0;
    while (first < PORT_MASK_SIZE - 1 && !mask[first])
        first++;
    fputs("0x", out);
    for (size_t i = first; i < PORT_MASK_SIZE; i++)
        fprintf(out, "%02x", mask[i]);
}

enum { MULTIPLIER_BITS = 14, MAX_MULTIPLIER = (1 << MULTIPLIER_BITS) - 1 };

static bool parse_delay_text(const struct option_input *input, char *text, unsigned *delay)
{
    unsigned pair[2] = {0};
    bool good = parse_pair(input, text, 3, MAX_MULTIPLIER, pair);
    *delay = pair[0] << MULTIPLIER_BITS | pair[1];
    return good;
}

static bool parse_delay(const struct option_input *input, void *field)
{
    return parse_delay_text(input, input->text, field);
}

static void print_delay(FILE *out, const void *field)
{
    unsigned delay = *(const unsigned *)field;
    fprintf(out, "%u:%u", delay >> MULTIPLIER_BITS, delay & MAX_MULTIPLIER);
}

static bool parse_delays(const struct option_input *input, void *field)
{
    struct delay_list *list = memset(field, 0, sizeof *list);
    for (char *rest = input->text, *item; (item = next_item(&rest));) {
        unsigned delay;
        if (!has_room(input, list->count, MAX_CONGESTION_DELAYS) ||
            !parse_delay_text(input, item, &delay))
            return false;
        list->delays[list->count++] = delay;
    }
    return true;
}

static void print_delays(FILE *out, const void *field)
{
    const struct delay_list *list = field;
    for (unsigned i = 0; i < list->count; i++) {
        fputs(i ? "," : "", out);
        print_delay(out, &(unsigned){list->delays[i]});
    }
    if (!list->count)
        fputs(unset, out);
}

/* Each use of the key sets the value of one SL. */
static bool parse_per_sl(const struct option_input *input, void *field)
{
    char *rest = input->text;
    unsigned sl;
    return parse_part(input, text_cut(&rest, " \t"), SL_COUNT - 1, &sl) &&
           parse_part(input, text_cut(&rest, ""), input->row->most, (unsigned *)field + sl);
}

static void print_per_sl(FILE *out, const void *field)
{
    const unsigned *values = field;
    fprintf(out, "0 %u", values[0]);
    for (unsigned sl = 1; sl < SL_COUNT; sl++)
        if (values[sl])
            fprintf(out, "\n%u %u", sl, values[sl]);
}

const struct option_type boolean_type = {NULL, parse_boolean, print_boolean},
                         number_type = {"N", parse_number, print_number},
                         mask_type = {"N", parse_number, print_mask},
                         guid_type = {"0xN", parse_guid, print_guid},
                         limit_type = {"N", parse_limit, print_limit},
                         percent_type = {"PERCENT", parse_percent, print_percent},
                         text_type = {"TEXT", parse_text, print_text},
                         path_type = {"PATH", parse_text, print_text},
                         enforcement_type = {"both/in/out/off", parse_enforcement,
                                             print_enforcement},
                         engines_type = {"ENGINE,...", parse_engines, print_engines},
                         fdr10_type = {"N", parse_fdr10, print_number},
                         arbitration_type = {"VL:WEIGHT,...", parse_arbitration, print_arbitration},
                         sl2vl_type = {"VL,...", parse_sl2vl, print_sl2vl},
                         port_mask_type = {"0xN", parse_port_mask, print_port_mask},
                         delay_type = {"SHIFT:MULTIPLIER", parse_delay, print_delay},
                         delays_type = {"SHIFT:MULTIPLIER,...", parse_delays, print_delays},
                         allowed_sms_type = {"GUID,...", parse_allowed_sms, print_allowed_sms},
                         per_sl_type = {"'SL N'", parse_per_sl, print_per_sl};
