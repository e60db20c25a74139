/*
 * The output of ibnetdiscover -p: a row for each port, with the far end if it has a cable.
 *
 *     CA 182 1 0x001175000077d284 4x QDR - SW 18 18 0x00066a00ec002dd9 ( 'node179' - 'leaf' )
 *     SW  18 1 0x00066a00ec002dd9 4x SDR                                 'leaf'
 *
 * Rows give port GUIDs only. Adapter ports count as one node when they have one description and
 * their GUIDs differ as their numbers do, and the node takes the GUID of its lowest port. The
 * node that wrote the listing comes last.
 */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/shared.h"
#include "core/fabric/assembly.h"
#include "core/fabric/formats.h"
#include "core/fabric/scan.h"

struct listed_port {
    enum node_type type; /* 0 for the far end of a port with no cable */
    uint64_t lid, number, guid;
    char *description;
};

struct row {
    unsigned line;
    struct listed_port near, far;
    struct link_rate rate;
};

/* Takes the type, the LID and the number. */
static bool scan_row_start(char **line, struct listed_port *port)
{
    for (port->type = NODE_CA; port->type <= NODE_ROUTER; port->type++)
        if (scan_text(line, node_spellings[port->type].in_port_list))
            return scan_decimal(line, &port->lid) && scan_decimal(line, &port->number);
    return false;
}

bool is_port_list(char *text)
{
    struct listed_port port;
    for (char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (scan_row_start(&line, &port) && scan_text(&line, "0x"))
            return true;
    }
    return false;
}

/* Reads what follows the start of a row. */
static bool scan_row(char *line, struct row *row)
{
    static const char between[] = "' - '";
    char *first = strchr(line, '\''), *last = strrchr(line, '\'');
    if (first == last || !scan_hex(&line, &row->near.guid))
        return false;
    *first = *last = '\0';
    row->near.description = first + 1;
    scan_rate(&line, &row->rate);
    line = strchr(line, '-');
    if (!line)
        return true;
    line++;
    char *middle = strstr(first + 1, between);
    if (!middle || !scan_row_start(&line, &row->far) || !scan_hex(&line, &row->far.guid))
        return false;
    *middle = '\0';
    row->far.description = middle + strlen(between);
    return true;
}

static uint64_t key_of(const struct listed_port *port)
{
    return port->type == NODE_SWITCH
               ? assembly_key("", port->guid)
               : assembly_key(port->description, ~(port->guid - port->number));
}

/* The lowest and highest port numbers of each node, by key. */
struct port_ranges {
    struct guid_table *lowest, *highest;
};

static void widen_range(struct port_ranges *ranges, const struct listed_port *port)
{
    uint64_t key = key_of(port), lowest = port->number, highest = port->number;
    guid_table_find(ranges->lowest, key, &lowest);
    guid_table_find(ranges->highest, key, &highest);
    guid_table_put(&ranges->lowest, key, MIN(lowest, port->number));
    guid_table_put(&ranges->highest, key, MAX(highest, port->number));
}

static int add_row(struct assembly *assembly, const struct row *row,
                   const struct port_ranges *ranges)
{
    const struct listed_port *near = &row->near;
    bool is_switch = near->type == NODE_SWITCH;
    uint64_t key = key_of(near), index = assembly->fabric->nodes.count, lowest = 0, highest = 0;
    guid_table_find(ranges->lowest, key, &lowest);
    guid_table_find(ranges->highest, key, &highest);
    uint64_t guid = is_switch ? near->guid : near->guid - near->number + lowest;
    assembly->lines.number = row->line;
    assembly->origin_guid = guid;
    if (!guid_table_find(assembly->indices, key, &index) &&
        assembly_add_node(assembly, key, near->type, guid, highest, near->description))
        return EINVAL;

    struct fabric_node *node = &assembly->fabric->nodes.items[index];
    struct fabric_port *endport = &node->ports[is_switch ? 0 : MIN(near->number, node->port_count)];
    endport->guid = near->guid;
    assembly_set_lid(endport, near->lid, 0);
    if (!row->far.type)
        return 0;
    return assembly_add_end(assembly, (struct cable_end){.node = index,
                                                         .port = near->number,
                                                         .peer_port = row->far.number,
                                                         .peer_key = key_of(&row->far),
                                                         .peer_name = row->far.description,
                                                         .rate = row->rate});
}

int read_port_list(struct assembly *assembly)
{
    VECTOR(struct row) rows = {0};
    struct port_ranges ranges = {0};
    int code = 0;
    for (char *line; !code && (line = lines_next(&assembly->lines));) {
        struct row row = {.line = assembly->lines.number};
        if (!scan_row_start(&line, &row.near) || row.near.number == 0)
            continue;
        if (scan_row(line, &row)) {
            widen_range(&ranges, &row.near);
            VECTOR_PUSH(&rows, row);
        } else {
            code = ASSEMBLY_FAIL(assembly, "not a whole row of ibnetdiscover -p; "
                                           "is the line cut short or wrapped?");
        }
    }
    for (size_t i = 0; i < rows.count && !code; i++)
        code = add_row(assembly, &rows.items[i], &ranges);
    shared_unref(ranges.lowest);
    shared_unref(ranges.highest);
    VECTOR_FREE(&rows);
    return code;
}
