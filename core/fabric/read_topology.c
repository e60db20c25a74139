/*
 * The topology form of ibnetdiscover. Settings such as caguid= apply to the node line that follows
 * them, and port lines to the node line before them. Descriptions, LIDs and rates are in comments,
 * which the net files of ibsim leave out. What ibsim's own settings mean was found by running it.
 */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "core/base/text.h"
#include "core/fabric/assembly.h"
#include "core/fabric/formats.h"
#include "core/fabric/scan.h"
#include "core/fabric/terminal.h"

enum { MAX_INCLUDES = 256, WORD_SIZE = 16 };

/* The GUIDs of nodes come first, by enum node_type. Those from VENDOR on last for one node. */
enum setting {
    WIDTHS = NODE_ROUTER + 1,
    SPEEDS,
    EXTENDED_SPEEDS,
    VENDOR,
    DEVICE,
    SYSTEM_GUID,
    PORT_GUID,
    GUID_IS_FRESH, /* a bit for each type whose GUID is set for the next node, and not counted on */
    SETTING_COUNT
};

static const struct {
    const char *key;
    unsigned setting;
    uint64_t limit;
} setting_keys[] = {
    {"vendid", VENDOR, 0xffffff},
    {"devid", DEVICE, 0xffff},
    {"sysimgguid", SYSTEM_GUID, UINT64_MAX},
    {"switchguid", NODE_SWITCH, UINT64_MAX},
    {"caguid", NODE_CA, UINT64_MAX},
    {"hcaguid", NODE_CA, UINT64_MAX},
    {"hcaguids", NODE_CA, UINT64_MAX},
    {"rtguid", NODE_ROUTER, UINT64_MAX},
    {"routerguid", NODE_ROUTER, UINT64_MAX},
    {"width", WIDTHS, 31},
    {"speed", SPEEDS, 7},
    {"extspeed", EXTENDED_SPEEDS, 15},
};

static const struct {
    const char *word;
    enum node_type type;
} node_words[] = {
    {"Switch", NODE_SWITCH}, {"Ca", NODE_CA},         {"Hca", NODE_CA},
    {"Rt", NODE_ROUTER},     {"Router", NODE_ROUTER},
};

/* An optional GUID in parentheses. */
static bool scan_port_guid(char **line, uint64_t *guid)
{
    return !scan_text(line, "(") || (scan_hex(line, guid) && scan_text(line, ")"));
}

/* As in [5], [1](2c90300000011) or, with the number on the chassis, [13][ext 6]. */
static bool scan_port(char **line, uint64_t *number, uint64_t *guid)
{
    uint64_t external;
    return scan_text(line, "[") && scan_decimal(line, number) && scan_text(line, "]") &&
           (!scan_text(line, "[ext") || (scan_decimal(line, &external) && scan_text(line, "]"))) &&
           scan_port_guid(line, guid);
}

static void scan_lid(char **line, struct fabric_port *port)
{
    uint64_t lid, lmc;
    if (scan_text(line, "lid") && scan_decimal(line, &lid) && scan_text(line, "lmc") &&
        scan_decimal(line, &lmc))
        assembly_set_lid(port, lid, lmc);
}

/* Cuts the description out of a comment, and moves past it. It may itself hold quotes. */
static const char *take_description(char **comment)
{
    char *first = strchr(*comment, '"'), *last = strrchr(*comment, '"');
    if (first == last)
        return NULL;
    *last = '\0';
    *comment = last + 1;
    return first + 1;
}

/* Hexadecimal, unless it can only be decimal. */
static bool scan_value(char **line, uint64_t *value)
{
    scan_end_of_line(line);
    size_t digits = strspn(*line, "0123456789");
    bool is_decimal = **line != '0' && digits < 12 && !isalpha((unsigned char)(*line)[digits]);
    return is_decimal ? scan_decimal(line, value) : scan_hex(line, value);
}

/* ENOENT if there is no such key. */
static int read_setting(struct assembly *assembly, const char *key, char *line, uint64_t *settings)
{
    for (size_t i = 0; i < ARRAY_SIZE(setting_keys); i++) {
        unsigned setting = setting_keys[i].setting;
        if (strcasecmp(key, setting_keys[i].key) != 0)
            continue;
        bool is_guid = setting <= NODE_ROUTER, is_step = is_guid && scan_text(&line, "+");
        uint64_t value;
        if (!scan_value(&line, &value) || value > setting_keys[i].limit ||
            !scan_port_guid(&line, &settings[PORT_GUID]) ||
            !(scan_end_of_line(&line) || scan_text(&line, "#")))
            return ASSEMBLY_FAIL(assembly, "%s= takes a hexadecimal number that fits the field",
                                 key);
        if (is_step && !settings[setting])
            return 0;
        settings[setting] = is_step ? settings[setting] + value : value;
        settings[GUID_IS_FRESH] |= is_guid ? 1U << setting : 0;
        return 0;
    }
    return ENOENT;
}

/* A name such as H-0002c90300000010 holds the GUID. Else GUIDs count on from the last one set. */
static uint64_t choose_guid(char *name, enum node_type type, uint32_t index,
                            const uint64_t *settings)
{
    uint64_t guid;
    bool is_usual = strlen(name) == strlen("H-0002c90300000010") && name[1] == '-';
    char *digits = is_usual ? name + 2 : name;
    if (settings[type] && settings[GUID_IS_FRESH] >> type & 1)
        return settings[type];
    if (is_usual && scan_hex(&digits, &guid) && !*digits)
        return guid;
    return settings[type] ? settings[type] : invented_guid(index);
}

static int add_node(struct assembly *assembly, enum node_type type, uint64_t port_count, char *name,
                    char *comment, uint64_t *settings)
{
    size_t index = assembly->fabric->nodes.count;
    uint64_t guid = choose_guid(name, type, index, settings);
    if (guid == settings[type])
        settings[type] += type == NODE_SWITCH ? 1 : port_count + 1;
    /* ibsim allows a port 255, which no cable can use. */
    port_count -= port_count == MAX_PORTS + 1;
    const char *description = take_description(&comment);
    if (assembly_add_node(assembly, assembly_key(name, 0), type, guid, port_count,
                          description ? description : name))
        return EINVAL;
    struct fabric_node *node = &assembly->fabric->nodes.items[index];
    free(node->name);
    node->name = xstrdup(name);
    text_sanitize(node->name, name, strlen(name));
    node->vendor_id = settings[VENDOR];
    node->device_id = settings[DEVICE];
    if (settings[SYSTEM_GUID])
        node->system_guid = settings[SYSTEM_GUID];
    if (type != NODE_SWITCH)
        return 0;
    if (settings[PORT_GUID])
        node->ports[0].guid = settings[PORT_GUID];
    node->enhanced_port0 = scan_text(&comment, "enhanced");
    if ((node->enhanced_port0 || scan_text(&comment, "base")) && scan_text(&comment, "port") &&
        scan_text(&comment, "0"))
        scan_lid(&comment, &node->ports[0]);
    return 0;
}

/* Takes the letters at the start of a line. */
static void scan_word(char **line, char word[WORD_SIZE])
{
    size_t length = 0;
    scan_end_of_line(line);
    while (isalpha((unsigned char)**line) && length < WORD_SIZE - 1)
        word[length++] = *(*line)++;
    word[length] = '\0';
}

/* 0 for a word that is none. */
static enum node_type type_of(const char *word)
{
    for (size_t i = 0; i < ARRAY_SIZE(node_words); i++)
        if (strcasecmp(word, node_words[i].word) == 0)
            return node_words[i].type;
    return 0;
}

static bool scan_port_count(char **line, uint64_t *count)
{
    char *start = *line;
    return scan_text(&start, "0x") ? scan_hex(line, count) : scan_decimal(line, count);
}

bool is_topology_node(char *line)
{
    char word[WORD_SIZE];
    uint64_t port_count;
    scan_word(&line, word);
    return type_of(word) && scan_port_count(&line, &port_count) && scan_text(&line, "\"");
}

/* What follows the word at the start of a line. ENOENT if that describes no node. */
static int read_node(struct assembly *assembly, const char *word, char *line, uint64_t *settings)
{
    bool is_apart = !isdigit((unsigned char)*line);
    enum node_type type = type_of(word);
    uint64_t port_count;
    char *name;
    if (!scan_port_count(&line, &port_count))
        return type && scan_text(&line, "\"")
                   ? ASSEMBLY_FAIL(assembly, "expected the number of ports before the node's name")
                   : ENOENT;
    if (!scan_quoted(&line, &name))
        return type && is_apart
                   ? ASSEMBLY_FAIL(assembly, "expected the node's name in double quotes")
                   : ENOENT;
    if (!type)
        return is_apart
                   ? ASSEMBLY_FAIL(assembly, "a node is a Switch, Ca, Hca or Rt, not a %s", word)
                   : ENOENT;
    assembly_note_record(assembly);
    int code = add_node(assembly, type, port_count, name, line, settings);
    memset(settings + VENDOR, 0, (SETTING_COUNT - VENDOR) * sizeof *settings);
    return code;
}

/* From PortInfo's bits for the enabled widths and speeds: the best of each. */
static struct link_rate rate_of(const uint64_t *link)
{
    static const uint8_t widest_first[] = {12, 8, 4, 2, 1};
    struct link_rate rate = {4, SPEED_SDR};
    for (size_t i = ARRAY_SIZE(widest_first); i--;)
        if (link[WIDTHS] & width_bit(widest_first[i]))
            rate.lanes = widest_first[i];
    if (link[EXTENDED_SPEEDS])
        rate.speed = SPEED_FDR + 63 - __builtin_clzll(link[EXTENDED_SPEEDS]);
    else if (link[SPEEDS])
        rate.speed = SPEED_SDR + 63 - __builtin_clzll(link[SPEEDS]);
    return rate;
}

/* ibsim's manual has w= as a number of lanes, and its code takes any other value as those bits. */
static int read_link_options(struct assembly *assembly, char **line, const uint64_t *settings,
                             struct link_rate *rate)
{
    uint64_t link[SETTING_COUNT];
    memcpy(link, settings, sizeof link);
    for (;;) {
        unsigned option = scan_text(line, "w=")   ? WIDTHS
                          : scan_text(line, "s=") ? SPEEDS
                          : scan_text(line, "e=") ? EXTENDED_SPEEDS
                                                  : 0;
        if (!option)
            break;
        uint64_t value, limit = option == WIDTHS ? 31 : option == SPEEDS ? 7 : 15;
        if (!scan_decimal(line, &value) || value > limit || (!value && option != EXTENDED_SPEEDS))
            return ASSEMBLY_FAIL(assembly, "w= is a number of lanes, s= is 1, 2 or 4, and e= is 1, "
                                           "2, 4 or 8");
        link[option] = option == WIDTHS && width_bit(value) ? width_bit(value) : value;
        link[SPEEDS] = link[SPEEDS] ? link[SPEEDS] : 1;
    }
    if (link[WIDTHS] || link[SPEEDS] || link[EXTENDED_SPEEDS])
        *rate = rate_of(link);
    return 0;
}

/* What ibnetdiscover says of the far end and of the cable. The # before it may be missing. */
static void read_port_comment(struct assembly *assembly, char *line, struct fabric_port *recorded,
                              struct link_rate *rate)
{
    uint64_t peer_lid;
    bool is_marked = scan_text(&line, "#");
    scan_lid(&line, recorded);
    take_description(&line);
    /* With no blank between them, the LID has swallowed the number of lanes. */
    if (scan_text(&line, "lid") && scan_decimal(&line, &peer_lid) && *line == 'x')
        line--;
    if (!scan_rate(&line, rate) && !is_marked && !scan_end_of_line(&line)) {
        assembly_pass_over(assembly, line);
        assembly_note_record(assembly);
    }
}

/* Prompts start with a bracket too, and so do the shell's notes about jobs. */
static bool is_port_line(char *line)
{
    uint64_t number;
    return scan_text(&line, "[") && scan_decimal(&line, &number) &&
           (!*line || (scan_text(&line, "]") && *line != '+'));
}

static int read_port(struct assembly *assembly, char *line, const uint64_t *settings)
{
    /* As in ibsim, a far end that names no port means its first. */
    struct cable_end end = {.node = assembly->fabric->nodes.count - 1, .peer_port = 1};
    uint64_t guid = 0;
    char *peer_name;
    if (!assembly->fabric->nodes.count)
        return strchr(line, '"')
                   ? ASSEMBLY_FAIL(assembly,
                                   "a port comes before any node; is the top of the file missing?")
                   : 0;
    assembly_note_record(assembly);
    if (!scan_port(&line, &end.port, &guid) || !scan_quoted(&line, &peer_name) ||
        (!scan_end_of_line(&line) && *line == '[' &&
         !scan_port(&line, &end.peer_port, &end.peer_port_guid)))
        return ASSEMBLY_FAIL(assembly, "expected a cable such as [1] \"Switch2\"[3]; "
                                       "is the line cut short?");
    if (read_link_options(assembly, &line, settings, &end.rate))
        return EINVAL;
    struct fabric_port recorded = {0};
    read_port_comment(assembly, line, &recorded, &end.rate);
    end.peer_name = peer_name;
    end.peer_key = assembly_key(peer_name, 0);
    if (assembly_add_end(assembly, end))
        return EINVAL;

    struct fabric_node *node = &assembly->fabric->nodes.items[end.node];
    if (node->type != NODE_SWITCH) {
        assembly_set_lid(&node->ports[end.port], recorded.lid, recorded.lmc);
        if (guid)
            node->ports[end.port].guid = guid;
    }
    return 0;
}

static int read_lines(struct assembly *assembly, uint64_t *settings);

/* As in ibsim, the path is taken from the working directory. */
static int read_include(struct assembly *assembly, const char *path, uint64_t *settings)
{
    struct error cause;
    char *text;
    if (assembly->included.count / 2 == MAX_INCLUDES || assembly->included_size > FABRIC_TEXT_LIMIT)
        return ASSEMBLY_FAIL(assembly, "past the limit of %d included files or %d MiB of them",
                             MAX_INCLUDES, FABRIC_TEXT_LIMIT / MIB);
    if (file_read_limited(path, FABRIC_TEXT_LIMIT, &text, &cause))
        return ASSEMBLY_FAIL(assembly, "cannot include %s", cause.text);
    char *name = xasprintf("%s, in %s", assembly->top_path, path);
    text_sanitize(name, name, strlen(name));
    VECTOR_PUSH(&assembly->included, name);
    VECTOR_PUSH(&assembly->included, text);
    assembly->included_size += strlen(text);
    struct lines outer = assembly->lines;
    assembly->lines = (struct lines){.path = name, .rest = text};
    int code = read_lines(assembly, settings);
    assembly->lines = outer;
    return code;
}

static int read_line(struct assembly *assembly, char *line, uint64_t *settings)
{
    if (is_port_line(line))
        return read_port(assembly, line, settings);
    char word[WORD_SIZE], *rest = line, *path;
    if (scan_text(&rest, "#")) {
        if (scan_text(&rest, "Initiated") && scan_text(&rest, "from") && scan_text(&rest, "node"))
            scan_hex(&rest, &assembly->origin_guid);
        return 0;
    }
    scan_word(&rest, word);
    if (strcmp(word, "include") == 0 && scan_quoted(&rest, &path))
        return read_include(assembly, path, settings);
    if (strcmp(word, "do") == 0 || strcmp(word, "module") == 0) {
        assembly_note_record(assembly);
        assembly_pass_over(assembly, line);
        assembly_note_record(assembly);
        return 0;
    }
    int code = !*word                  ? ENOENT
               : scan_text(&rest, "=") ? read_setting(assembly, word, rest, settings)
                                       : read_node(assembly, word, rest, settings);
    if (code == ENOENT)
        assembly_pass_over(assembly, line);
    return code == ENOENT ? 0 : code;
}

static int read_lines(struct assembly *assembly, uint64_t *settings)
{
    for (char *line; (line = lines_next(&assembly->lines));)
        if (read_line(assembly, line, settings))
            return EINVAL;
    return 0;
}

/* The tail of a wrapped line may begin with a port too, but a comment follows that. */
static bool begins_record(char *line)
{
    char word[WORD_SIZE], *rest = line;
    scan_word(&rest, word);
    if (is_port_line(line))
        return line[strcspn(line, "#\"")] == '"';
    return is_topology_node(line) || (strlen(word) > 1 && *rest == '=');
}

/* The last line is a port's, and a prompt may follow it. When whole, it ends in a rate. */
static bool is_cut(const char *line, const char *end, char *next)
{
    char first[1024], second[64];
    snprintf(first, sizeof first, "%.*s", (int)(end - line), line);
    snprintf(second, sizeof second, "%.*s", (int)strcspn(next, "\n"), next);
    if (!*second || begins_record(second))
        return false;
    char *last_word = strrchr(text_trim(first), ' ');
    struct link_rate rate;
    if (is_port_line(first))
        return !last_word || !scan_rate(&last_word, &rate) || strcmp(second, "10") == 0;
    return is_topology_node(first) && *second != '#';
}

int read_topology(struct assembly *assembly)
{
    uint64_t settings[SETTING_COUNT] = {0};
    terminal_unwrap(assembly->lines.rest, is_cut);
    assembly->top_path = assembly->lines.path;
    return read_lines(assembly, settings);
}
