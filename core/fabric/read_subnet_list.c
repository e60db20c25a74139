/*
 * opensm-subnet.lst and ibdiagnet.lst: a row for each cable, from one of its ends or from both.
 *
 *     { SW Ports:24 SystemGUID:... NodeGUID:... PortGUID:... VenID:0002C9 DevID:D2F0 Rev:000000A0
 *       {leaf} LID:0002 PN:01 } { CA-SM Ports:01 ... {head HCA-1} LID:0001 PN:01 }
 *       PHY=4x LOG=ACT SPD=50
 */
#include <string.h>

#include "core/base/log.h"
#include "core/fabric/formats.h"
#include "core/fabric/port_rows.h"
#include "core/fabric/scan.h"

static bool scan_field(char **line, const char *name, uint64_t *value)
{
    return scan_text(line, name) && scan_hex(line, value);
}

static bool scan_end_start(char **line, struct listed_port *port, bool *has_sm)
{
    if (!scan_text(line, "{") || !scan_node_type(line, &port->type))
        return false;
    *has_sm = scan_text(line, "-SM");
    return scan_field(line, "Ports:", &port->port_count);
}

bool is_subnet_list_row(char *line)
{
    struct listed_port port;
    bool has_sm;
    return scan_end_start(&line, &port, &has_sm);
}

static bool scan_end(char **line, struct listed_port *port, uint64_t *sm_guid)
{
    uint64_t revision;
    bool has_sm;
    if (!scan_end_start(line, port, &has_sm) ||
        !scan_field(line, "SystemGUID:", &port->system_guid) ||
        !scan_field(line, "NodeGUID:", &port->node_guid) ||
        !scan_field(line, "PortGUID:", &port->guid) ||
        !scan_field(line, "VenID:", &port->vendor_id) ||
        !scan_field(line, "DevID:", &port->device_id) || !scan_field(line, "Rev:", &revision) ||
        !scan_text(line, "{"))
        return false;
    /* Some writers pad these with zeros on the right. */
    while (port->device_id > UINT16_MAX)
        port->device_id >>= 16;
    port->vendor_id &= 0xffffff;
    if (has_sm)
        *sm_guid = port->node_guid;

    port->description = *line;
    for (char *brace = *line; (brace = strchr(brace, '}')); brace++) {
        *line = brace + 1;
        if (scan_field(line, "LID:", &port->lid)) {
            *brace = '\0';
            return scan_field(line, "PN:", &port->number) && scan_text(line, "}");
        }
    }
    return false;
}

static bool scan_row(char *line, struct port_row *row, uint64_t *sm_guid)
{
    if (!scan_end(&line, &row->near, sm_guid) || !scan_end(&line, &row->far, sm_guid))
        return false;
    char *speed = strstr(line, "SPD=");
    struct link_rate rate;
    if (speed && scan_text(&speed, "SPD=") && scan_text(&line, "PHY=") &&
        scan_width(&line, &rate) && scan_lane_speed(&speed, &rate))
        row->rate = rate;
    return speed != NULL;
}

int read_subnet_list(struct assembly *assembly)
{
    port_row_list rows = {0};
    uint64_t sm_guid = 0;
    int code = 0;
    for (char *line; !code && (line = lines_next(&assembly->lines));) {
        struct port_row row = {.line = assembly->lines.number};
        if (!is_subnet_list_row(line))
            assembly_pass_over(assembly, line);
        else if (!scan_row(line, &row, &sm_guid))
            code = ASSEMBLY_FAIL(assembly, "not a whole row of a subnet list; is the line cut "
                                           "short or wrapped?");
        else if (!(code = port_rows_add(assembly, &rows, row)))
            code = port_rows_add(assembly, &rows, port_row_reversed(row));
        if (row.near.type)
            assembly_note_record(assembly);
    }
    if (!code)
        code = port_rows_assemble(assembly, &rows);
    assembly->origin_guid = sm_guid;
    if (!code && rows.count != assembly->ends.count && rows.count != 2 * assembly->ends.count)
        log_warning("%s lists some cables from both ends and some from one; is it cut short?",
                    assembly->lines.path);
    VECTOR_FREE(&rows);
    return code;
}
