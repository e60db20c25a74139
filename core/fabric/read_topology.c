/*
 * The topology form of ibnetdiscover. Settings such as caguid= apply to the node line that follows
 * them, and port lines to the node line before them. Descriptions, LIDs and rates are in comments,
 * which the net files of ibsim leave out. A line of no known kind is passed over: it is a prompt,
 * a progress line, a warning or a chassis heading.
 */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "core/base/text.h"
#include "core/fabric/assembly.h"
#include "core/fabric/formats.h"
#include "core/fabric/scan.h"

enum setting { VENDOR, DEVICE, SYSTEM_GUID, NODE_GUID, PORT_GUID, SETTING_COUNT };

static const struct {
    const char *key;
    enum setting setting;
    uint64_t limit;
} setting_keys[] = {
    {"vendid", VENDOR, 0xffffff},
    {"devid", DEVICE, 0xffff},
    {"sysimgguid", SYSTEM_GUID, UINT64_MAX},
    {"switchguid", NODE_GUID, UINT64_MAX},
    {"caguid", NODE_GUID, UINT64_MAX},
    {"hcaguid", NODE_GUID, UINT64_MAX},
    {"rtguid", NODE_GUID, UINT64_MAX},
    {"routerguid", NODE_GUID, UINT64_MAX},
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

static int read_setting(struct assembly *assembly, const char *key, char *line, uint64_t *settings)
{
    for (size_t i = 0; i < ARRAY_SIZE(setting_keys); i++) {
        uint64_t *value = &settings[setting_keys[i].setting];
        if (strcasecmp(key, setting_keys[i].key) != 0)
            continue;
        if (!scan_hex(&line, value) || *value > setting_keys[i].limit ||
            !scan_port_guid(&line, &settings[PORT_GUID]) || (*line && !scan_text(&line, "#")))
            return ASSEMBLY_FAIL(assembly, "%s= takes a hexadecimal number that fits the field",
                                 key);
    }
    return 0;
}

/* A name such as H-0002c90300000010 holds the GUID. */
static uint64_t guid_for_name(char *name, uint32_t index)
{
    uint64_t guid;
    bool is_usual = strlen(name) == strlen("H-0002c90300000010") && name[1] == '-';
    char *digits = is_usual ? name + 2 : name;
    return is_usual && scan_hex(&digits, &guid) && !*digits ? guid : invented_guid(index);
}

static int add_node(struct assembly *assembly, enum node_type type, uint64_t port_count, char *name,
                    char *comment, const uint64_t *settings)
{
    size_t index = assembly->fabric->nodes.count;
    uint64_t guid = settings[NODE_GUID] ? settings[NODE_GUID] : guid_for_name(name, index);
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

/* A line that starts with a word and a number. */
static int read_node(struct assembly *assembly, const char *word, uint64_t port_count, char *line,
                     uint64_t *settings)
{
    char *name;
    bool is_named = scan_quoted(&line, &name);
    for (size_t i = 0; i < ARRAY_SIZE(node_words); i++) {
        if (strcasecmp(word, node_words[i].word) != 0)
            continue;
        if (!is_named)
            return ASSEMBLY_FAIL(assembly, "expected the node's name in double quotes");
        int code = add_node(assembly, node_words[i].type, port_count, name, line, settings);
        memset(settings, 0, SETTING_COUNT * sizeof *settings);
        return code;
    }
    return is_named ? ASSEMBLY_FAIL(assembly, "a node is a Switch, Ca, Hca or Rt, not a %s", word)
                    : 0;
}

/* ibsim's w= is a number of lanes; its s= and e= are PortInfo's speed and extended speed bits. */
static int read_link_options(struct assembly *assembly, char **line, struct link_rate *rate)
{
    while (**line && !scan_text(line, "#")) {
        uint64_t value;
        bool is_width = scan_text(line, "w="), is_extended = !is_width && scan_text(line, "e=");
        if ((!is_width && !is_extended && !scan_text(line, "s=")) || !scan_decimal(line, &value) ||
            value > 15 || (is_width ? !width_bit(value) : !is_extended && (!value || value > 7)))
            return ASSEMBLY_FAIL(assembly, "only w=LANES, s=SPEED, e=SPEED or a # comment may "
                                           "follow the far port");
        if (!rate->lanes)
            *rate = (struct link_rate){4, SPEED_SDR};
        if (is_width)
            rate->lanes = value;
        else if (value && (is_extended || rate->speed < SPEED_FDR))
            rate->speed = (is_extended ? SPEED_FDR : SPEED_SDR) + 31 - __builtin_clz(value);
    }
    return 0;
}

static int read_port(struct assembly *assembly, char *line)
{
    struct cable_end end = {.node = assembly->fabric->nodes.count - 1};
    bool follows_node = assembly->fabric->nodes.count > 0;
    uint64_t guid = 0, peer_lid;
    char *peer_name;
    /* Prompts start with a bracket too, and so do the shell's notes about jobs. */
    char *start = line + 1;
    if (!scan_decimal(&start, &end.port) || (*start && !scan_text(&start, "]")) || *start == '+' ||
        (!follows_node && !strchr(line, '"')))
        return 0;
    if (!follows_node)
        return ASSEMBLY_FAIL(assembly,
                             "a port comes before any node; is the top of the file missing?");
    if (!scan_port(&line, &end.port, &guid) || !scan_quoted(&line, &peer_name) ||
        !scan_port(&line, &end.peer_port, &end.peer_port_guid))
        return ASSEMBLY_FAIL(assembly, "expected a cable such as [1] \"Switch2\"[3]; "
                                       "is the line cut short?");
    if (read_link_options(assembly, &line, &end.rate))
        return EINVAL;
    struct fabric_port recorded = {0};
    scan_lid(&line, &recorded);
    take_description(&line);
    if (scan_text(&line, "lid"))
        scan_decimal(&line, &peer_lid);
    scan_rate(&line, &end.rate);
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

static int read_line(struct assembly *assembly, char *line, uint64_t *settings)
{
    if (*line == '[')
        return read_port(assembly, line);
    if (scan_text(&line, "#")) {
        if (scan_text(&line, "Initiated from node"))
            scan_hex(&line, &assembly->origin_guid);
        return 0;
    }
    char word[16];
    size_t length = 0;
    while (isalpha((unsigned char)*line) && length < sizeof word - 1)
        word[length++] = *line++;
    word[length] = '\0';
    uint64_t port_count;
    if (scan_text(&line, "="))
        return read_setting(assembly, word, line, settings);
    if (length && isblank((unsigned char)*line) && scan_decimal(&line, &port_count))
        return read_node(assembly, word, port_count, line, settings);
    return 0;
}

int read_topology(struct assembly *assembly)
{
    uint64_t settings[SETTING_COUNT] = {0};
    for (char *line; (line = lines_next(&assembly->lines));)
        if (read_line(assembly, line, settings))
            return EINVAL;
    return 0;
}
