#include "core/control/route_dumps.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/file.h"
#include "core/base/thread.h"
#include "core/base/vector.h"
#include "core/wire/field.h"
#include "routing/engines/hops.h"
#include "routing/switch_tables.h"

struct dump {
    const struct map *map;
    const struct graph *graph;
    const struct hops *hops;
    const struct switch_table *tables;
};

static const struct endport *owner_of(const struct dump *dump, unsigned lid)
{
    uint32_t index = dump->graph->lid_endports[lid];
    return index == NO_INDEX ? NULL : &dump->graph->endports[index];
}

/* Braces end a description in the subnet list, and quotes end one in the tables. */
static struct name plain_description(const struct node *node, const char *forbidden)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "%s", node->description);
    for (char *at = name.text; (at = strpbrk(at, forbidden));)
        *at = '_';
    return name;
}

static void write_link_end(FILE *out, const struct map *map, struct port_ref ref, int vendor_digits)
{
    static const char *const types[] = {
        [NODE_CA] = "CA", [NODE_SWITCH] = "SW", [NODE_ROUTER] = "Rt"};
    const struct node *node = map_node(map, ref.node);
    struct port_ref own = port_ref(ref.node, node_endport(node, ref.port));
    fprintf(out,
            "{ %s%s Ports:%02X SystemGUID:%016" PRIx64 " NodeGUID:%016" PRIx64
            " PortGUID:%016" PRIx64 " VenID:%0*X DevID:%04X Rev:%08X {%s} LID:%04X PN:%02X } ",
            types[node->type], port_ref_equal(own, map->local) ? "-SM" : "", node->port_count,
            field_get64(node->info, IB_NODE_SYSTEM_GUID_F), node->guid, map_port(map, own)->guid,
            vendor_digits, field_get(node->info, IB_NODE_VENDORID_F),
            field_get(node->info, IB_NODE_DEVID_F), field_get(node->info, IB_NODE_REVISION_F),
            plain_description(node, "{}").text, map_port(map, own)->lid, ref.port);
}

static void write_subnet(FILE *out, const void *context)
{
    static const char *const speeds[SPEED_COUNT] = {"2.5", "5",  "10",  "FDR10", "14",
                                                    "25",  "50", "100", "200"};
    static const char *const states[] = {"DWN", "DWN", "INI", "ARM", "ACT"};
    const struct map *map = ((const struct dump *)context)->map;
    FOR_EACH_NODE(node, map)
        FOR_EACH_PORT(number, node) {
            const struct port *port = &node->ports[number];
            if (!port->peer.node)
                continue;
            write_link_end(out, map, port_ref(node->id, number), 6);
            write_link_end(out, map, port->peer, 8);
            fprintf(out, "PHY=%ux LOG=%s SPD=%s\n", port->rate.lanes,
                    states[MIN(port->state, PORT_ACTIVE)], speeds[port->rate.speed]);
        }
}

static void write_multicast_entry(FILE *out, const struct node *node, size_t index)
{
    const uint16_t *masks = &node->mft[index * node_mft_positions(node)];
    bool is_used = false;
    for (unsigned port = 0; port <= node->port_count; port++) {
        if (!(masks[port / MFT_POSITION_PORTS] >> port % MFT_POSITION_PORTS & 1))
            continue;
        if (!is_used)
            fprintf(out, "0x%04zX :", FIRST_MLID + index);
        is_used = true;
        fprintf(out, " 0x%03X ", port);
    }
    if (is_used)
        fputc('\n', out);
}

static void write_mcfdbs(FILE *out, const void *context)
{
    FOR_EACH_SWITCH(node, ((const struct dump *)context)->map) {
        size_t count = shared_size(node->mft) / sizeof *node->mft, used = count;
        while (used && !node->mft[used - 1])
            used--;
        if (used)
            fprintf(out, "\nSwitch 0x%016" PRIx64 "\nLID    : Out Port(s)\n", node->guid);
        for (size_t index = 0; used && index < count / node_mft_positions(node); index++)
            write_multicast_entry(out, node, index);
    }
}

static unsigned hops_by(const struct dump *dump, uint32_t channel, uint32_t target)
{
    return 1 + hops_from(dump->hops, dump->graph->channels[channel].to)[target];
}

static void write_fdb_entry(FILE *out, const struct dump *dump, uint32_t at, unsigned lid)
{
    const struct endport *owner = owner_of(dump, lid);
    unsigned port = dump->tables[at].lft[lid];
    if (!owner || port == NO_ROUTE) {
        fprintf(out, "0x%04X : UNREACHABLE\n", lid);
        return;
    }
    uint32_t channel = table_channel(&dump->tables[at], lid);
    unsigned last = owner->kind != ENDPORT_SWITCH, least = hops_from(dump->hops, at)[owner->home];
    unsigned hops = channel == NO_INDEX ? least : hops_by(dump, channel, owner->home);
    if (hops == least) {
        fprintf(out, "0x%04X : %03u  : %02u   : yes\n", lid, port, hops + last);
        return;
    }
    unsigned best = 0;
    FOR_EACH_OUTPUT(output, dump->graph, at)
        if (!best && hops_by(dump, output, owner->home) == least)
            best = dump->graph->channels[output].port;
    fprintf(out, "0x%04X : %03u  : %02u   : No %u hop path possible via port %u!\n", lid, port,
            hops + last, least + last, best);
}

static unsigned top_lid(const struct dump *dump)
{
    return MIN(dump->map->top_lid, dump->graph->lid_limit - 1);
}

static void write_fdbs(FILE *out, const void *context)
{
    const struct dump *dump = context;
    for (uint32_t at = 0; at < dump->graph->switch_count; at++) {
        thread_busy("writing dump files");
        fprintf(out, "dump_ucast_routes: Switch 0x%016" PRIx64 "\nLID    : Port : Hops : Optimal\n",
                dump->graph->switches[at].node->guid);
        for (unsigned lid = 1; lid <= top_lid(dump); lid++)
            write_fdb_entry(out, dump, at, lid);
    }
}

/* A LID's line is the same for every switch but for the port, so each is formatted once. */
static char **format_lft_lines(const struct dump *dump)
{
    static const char *const types[] = {
        [NODE_CA] = "Channel Adapter", [NODE_SWITCH] = "Switch", [NODE_ROUTER] = "Router"};
    char **lines = NEW_ARRAY(char *, dump->graph->lid_limit);
    for (unsigned lid = 1; lid <= top_lid(dump); lid++) {
        const struct endport *owner = owner_of(dump, lid);
        const struct node *node = owner ? map_node(dump->map, owner->ref.node) : NULL;
        if (node)
            lines[lid] =
                xasprintf("0x%04x 000 # %s portguid 0x%016" PRIx64 ": '%s'\n", lid,
                          types[node->type], owner->guid, plain_description(node, "'").text);
    }
    return lines;
}

static void write_lfts(FILE *out, const void *context)
{
    const struct dump *dump = context;
    char **lines = format_lft_lines(dump);
    for (uint32_t at = 0; at < dump->graph->switch_count; at++) {
        const struct node *node = dump->graph->switches[at].node;
        thread_busy("writing dump files");
        fprintf(out, "Unicast lids [0-%u] of switch Lid %u guid 0x%016" PRIx64 " ('%s'):\n",
                top_lid(dump), node->ports[0].lid, node->guid, plain_description(node, "'").text);
        for (unsigned lid = 1; lid <= top_lid(dump); lid++) {
            unsigned port = dump->tables[at].lft[lid];
            if (!lines[lid] || port == NO_ROUTE)
                continue;
            for (char *digit = lines[lid] + strlen("0x0000 00"); *digit != ' '; port /= 10)
                *digit-- = (char)('0' + port % 10);
            fputs(lines[lid], out);
        }
        fprintf(out, "%u lids dumped\n", top_lid(dump));
    }
    for (unsigned lid = 1; lid <= top_lid(dump); lid++)
        free(lines[lid]);
    free(lines);
}

static void write_matrix_row(FILE *out, const struct dump *dump, uint32_t at, unsigned lid)
{
    static const char digits[] = "0123456789abcdef";
    const struct endport *owner = owner_of(dump, lid);
    char row[3 * (MAX_PORTS + 1)], *end = row;
    for (unsigned port = 0; port <= dump->graph->switches[at].node->port_count; port++) {
        uint32_t channel = graph_channel_at(dump->graph, at, port);
        unsigned hops = !port                 ? (unsigned)hops_from(dump->hops, at)[owner->home]
                        : channel == NO_INDEX ? UINT8_MAX
                                              : hops_by(dump, channel, owner->home);
        hops = MIN(hops, UINT8_MAX);
        *end++ = ' ';
        *end++ = digits[hops >> 4];
        *end++ = digits[hops & 0xf];
    }
    fprintf(out, "0x%04x:%.*s # portguid 0x%016" PRIx64 "\n", lid, (int)(end - row), row,
            owner->guid);
}

static void write_lid_matrix(FILE *out, const void *context)
{
    const struct dump *dump = context;
    for (uint32_t at = 0; at < dump->graph->switch_count; at++) {
        thread_busy("writing dump files");
        fprintf(out, "Switch: guid 0x%016" PRIx64 "\n", dump->graph->switches[at].node->guid);
        for (unsigned lid = 1; lid <= top_lid(dump); lid++)
            if (owner_of(dump, lid) && owner_of(dump, lid)->kind == ENDPORT_SWITCH)
                write_matrix_row(out, dump, at, lid);
    }
}

static void write_host_order(FILE *out, const void *context)
{
    const struct map *map = ((const struct dump *)context)->map;
    const uint16_t *lids = map->routes->host_order;
    for (size_t i = 0; i < shared_size(lids) / sizeof *lids; i++) {
        const struct node *node = map_node(map, map_find_lid(map, lids[i]).node);
        if (node)
            fprintf(out, "0x%04x\t%s\n", lids[i], node->description);
    }
}

static const struct {
    const char *name;
    void (*write)(FILE *out, const void *context);
    bool is_unicast;
} files[] = {
    {"opensm-subnet.lst", write_subnet, false},
    {"opensm.mcfdbs", write_mcfdbs, false},
    {"opensm.fdbs", write_fdbs, true},
    {"opensm-lfts.dump", write_lfts, true},
    {"opensm-lid-matrix.dump", write_lid_matrix, true},
    {"opensm-ftree-ca-order.dump", write_host_order, true},
};

int route_dumps_write(const struct map *map, const char *folder, bool with_unicast,
                      struct error *error)
{
    struct graph *graph = graph_build(map);
    struct hops *hops = with_unicast ? hops_new(graph, NULL) : NULL;
    struct dump dump = {map, graph, hops, switch_tables_new(graph, map->routes)};
    int code = 0;
    for (size_t i = 0; i < ARRAY_SIZE(files) && !code; i++) {
        char *path = xasprintf("%s/%s", folder, files[i].name);
        if (files[i].write == write_host_order && !map->routes->host_order)
            remove(path); /* an order from earlier routes would mislead */
        else if (with_unicast || !files[i].is_unicast)
            code = file_replace(path, 0644, files[i].write, &dump, error);
        free(path);
    }
    shared_unref(dump.tables);
    hops_free(hops);
    graph_free(graph);
    return code;
}
