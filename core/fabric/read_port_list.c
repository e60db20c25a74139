/*
 * The output of ibnetdiscover -p: a row for each port, with the far end if it has a cable.
 *
 *     CA 182 1 0x001175000077d284 4x QDR - SW 18 18 0x00066a00ec002dd9 ( 'node179' - 'leaf' )
 *     SW  18 1 0x00066a00ec002dd9 4x SDR                                 'leaf'
 *
 * Rows give port GUIDs only. The node that wrote the listing comes last.
 */
#include <string.h>

#include "core/fabric/port_rows.h"
#include "core/fabric/scan.h"

/* Takes the type, the LID and the number. */
static bool scan_row_start(char **line, struct listed_port *port)
{
    return scan_node_type(line, &port->type) && scan_decimal(line, &port->lid) &&
           scan_decimal(line, &port->number);
}

bool is_port_list_row(char *line)
{
    struct listed_port port;
    return scan_row_start(&line, &port) && scan_text(&line, "0x");
}

/* Reads what follows the start of a row. */
static bool scan_row(char *line, struct port_row *row)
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

int read_port_list(struct assembly *assembly)
{
    port_row_list rows = {0};
    int code = 0;
    for (char *line; !code && (line = lines_next(&assembly->lines));) {
        struct port_row row = {.line = assembly->lines.number};
        char *rest = line;
        if (!scan_row_start(&rest, &row.near)) {
            assembly_pass_over(assembly, line);
            continue;
        }
        assembly_note_record(assembly);
        if (row.near.number)
            code = scan_row(rest, &row)
                       ? port_rows_add(assembly, &rows, row)
                       : ASSEMBLY_FAIL(assembly, "not a whole row of ibnetdiscover -p; "
                                                 "is the line cut short or wrapped?");
    }
    if (!code)
        code = port_rows_assemble(assembly, &rows);
    VECTOR_FREE(&rows);
    return code;
}
