/*
 * The output of iblinkinfo: a heading for each node and a row for each port.
 *
 *     Switch: 0x0002c90300000200 leaf:
 *           3    1[  ] ==( 4X  53.125 Gbps Active/  LinkUp)==>   9    1[  ] "head HCA-1" ( )
 *     CA: head HCA-1:
 *       0x0002c90300000901   9    1[  ] ==( 4X  53.125 Gbps Active/  LinkUp)==>   3    1[  ] "leaf"
 * ( )
 *
 * A row does not give the far end's GUID, so that end is the row that says the same from the other
 * side. With -l there are no headings: each row has both GUIDs and both descriptions, but no types.
 */
#include <errno.h>
#include <string.h>

#include "core/base/log.h"
#include "core/base/shared.h"
#include "core/base/text.h"
#include "core/fabric/formats.h"
#include "core/fabric/port_rows.h"
#include "core/fabric/scan.h"

#define LINK_START "==("
#define LINK_END ")==>"

enum { MAX_ADAPTER_PORTS = 4, AMBIGUOUS = UINT32_MAX };

bool is_link_info_row(char *line)
{
    char *link = strstr(line, LINK_START);
    return link && memchr(line, ']', link - line);
}

static bool scan_guid(char **line, uint64_t *guid)
{
    char *start = *line;
    return scan_text(&start, "0x") && scan_hex(line, guid);
}

/* As in: 3    1[  ], where the brackets may hold the number on the chassis. */
static bool scan_place(char **line, struct listed_port *port)
{
    uint64_t external;
    return scan_decimal(line, &port->lid) && scan_decimal(line, &port->number) &&
           scan_text(line, "[") && (scan_decimal(line, &external), scan_text(line, "]"));
}

/* A description may itself hold quotes, so it ends at the last before `end`. */
static bool scan_description(char **line, const char *end, struct listed_port *port)
{
    char *last = scan_text(line, "\"") && *line <= end ? memrchr(*line, '"', end - *line) : NULL;
    if (!last)
        return false;
    *last = '\0';
    port->description = text_trim(*line);
    *line = last + 1;
    return true;
}

static bool scan_heading(char *line, struct listed_port *node)
{
    static const char *const words[] = {
        [NODE_CA] = "CA", [NODE_SWITCH] = "Switch", [NODE_ROUTER] = "Router"};
    char *end = strrchr(line, ':');
    for (enum node_type type = NODE_CA; end && type <= NODE_ROUTER; type++) {
        char *rest = line;
        uint64_t guid = 0;
        if (!scan_text(&rest, words[type]))
            continue;
        bool has_colon = scan_text(&rest, ":");
        if (!(type == NODE_SWITCH ? scan_guid(&rest, &guid) : has_colon) || rest > end)
            return false;
        *end = '\0';
        *node = (struct listed_port){.type = type, .guid = guid, .description = text_trim(rest)};
        return true;
    }
    return false;
}

/* A port with a cable gets NODE_CA as its far type, until the far end's own row is found. */
static bool scan_row(char *line, struct port_row *row)
{
    char *link = strstr(line, LINK_START), *far = strstr(link, LINK_END);
    scan_guid(&line, &row->near.guid);
    if (scan_description(&line, link, &row->near))
        row->near.type = 0;
    if (!far || !row->near.description || !row->near.guid || !scan_place(&line, &row->near))
        return false;
    link += strlen(LINK_START);
    struct link_rate rate;
    if (scan_width(&link, &rate) && scan_lane_speed(&link, &rate))
        row->rate = rate;
    if (row->rate.speed == SPEED_QDR && memmem(link, far > link ? far - link : 0, "FDR10", 5))
        row->rate.speed = SPEED_FDR10;

    far += strlen(LINK_END);
    if (scan_text(&far, "["))
        return true;
    scan_guid(&far, &row->far.guid);
    row->far.type = NODE_CA;
    return scan_place(&far, &row->far) && scan_description(&far, far + strlen(far), &row->far);
}

/* Every port of a switch has a row, under the one GUID. Each port of an adapter has its own GUID.
 */
static void infer_types(port_row_list *rows)
{
    struct guid_table *first_numbers = NULL, *switches = NULL;
    VECTOR_FOR_EACH(row, rows) {
        uint64_t first = row->near.number;
        guid_table_find(first_numbers, row->near.guid, &first);
        guid_table_put(&first_numbers, row->near.guid, first);
        if (first != row->near.number)
            guid_table_put(&switches, row->near.guid, 0);
    }
    VECTOR_FOR_EACH(row, rows)
        if (!row->near.type)
            row->near.type =
                guid_table_find(switches, row->near.guid, NULL) ? NODE_SWITCH : NODE_CA;
    shared_unref(first_numbers);
    shared_unref(switches);
}

static uint64_t end_key(const struct listed_port *port, bool by_guid)
{
    return by_guid ? assembly_key("", port->guid + (port->number << 56))
                   : assembly_key(port->description, port->lid << 8 | port->number);
}

static uint64_t row_key(const struct port_row *row, bool by_guid)
{
    return assembly_key("", 2 * end_key(&row->near, by_guid) + end_key(&row->far, by_guid));
}

/* With --switches-only, and in old releases, an adapter shows only at the far end of a row. */
static int add_adapter(struct assembly *assembly, port_row_list *rows, size_t index,
                       struct guid_table **lids)
{
    struct listed_port *far = &rows->items[index].far;
    if (far->number > MAX_ADAPTER_PORTS || (far->lid && guid_table_find(*lids, far->lid, NULL)))
        return ENOENT;
    if (far->lid)
        guid_table_put(lids, far->lid, 0);
    if (!far->guid)
        far->guid = invented_guid(index) + far->number;
    return port_rows_add(assembly, rows, port_row_reversed(rows->items[index]));
}

static int find_far_ends(struct assembly *assembly, port_row_list *rows)
{
    struct guid_table *positions = NULL, *added_lids = NULL;
    bool lists_adapters = false;
    size_t count = rows->count;
    for (size_t i = 0; i < count; i++) {
        const struct port_row *row = &rows->items[i];
        lists_adapters |= row->near.type != NODE_SWITCH;
        uint64_t key = row->far.type ? row_key(row, row->far.guid) : 0;
        if (key)
            guid_table_put(&positions, key, guid_table_find(positions, key, NULL) ? AMBIGUOUS : i);
    }
    int code = 0;
    for (size_t i = 0; i < count && !code; i++) {
        struct port_row *row = &rows->items[i], reversed = port_row_reversed(*row);
        uint64_t position;
        assembly->lines.number = row->line;
        if (!row->far.type)
            continue;
        if (!guid_table_find(positions, row_key(&reversed, row->far.guid), &position))
            code = lists_adapters ? ENOENT : add_adapter(assembly, rows, i, &added_lids);
        else if (position == AMBIGUOUS)
            code = ASSEMBLY_FAIL(assembly, "several ports have the LID and the description of the "
                                           "far end; use iblinkinfo -l, which gives its GUID");
        else
            row->far = rows->items[position].near;
        if (code == ENOENT)
            code = ASSEMBLY_FAIL(assembly,
                                 "the cable leads to \"%s\", which has no row for it; is the file "
                                 "cut short?",
                                 reversed.near.description);
    }
    if (!code && rows->count > count)
        log_warning("%s lists only switches, so the %zu ports at the far ends count as adapters",
                    assembly->lines.path, rows->count - count);
    shared_unref(positions);
    shared_unref(added_lids);
    return code;
}

int read_link_info(struct assembly *assembly)
{
    port_row_list rows = {0};
    struct listed_port node = {0};
    int code = 0;
    for (char *line; !code && (line = lines_next(&assembly->lines));) {
        struct port_row row = {.line = assembly->lines.number, .near = node};
        if (!is_link_info_row(line)) {
            if (!scan_heading(line, &node))
                assembly_pass_over(assembly, line);
            continue;
        }
        assembly_note_record(assembly);
        if (!scan_row(line, &row))
            code = ASSEMBLY_FAIL(assembly, "not a whole row of iblinkinfo; is the line cut short "
                                           "or wrapped, or the heading above it missing?");
        else if (row.near.number)
            code = port_rows_add(assembly, &rows, row);
    }
    size_t listed = rows.count;
    infer_types(&rows);
    if (!code)
        code = find_far_ends(assembly, &rows);
    if (!code)
        code = port_rows_assemble(assembly, &rows);
    if (rows.count > listed)
        assembly->origin_guid = 0;
    VECTOR_FREE(&rows);
    return code;
}
