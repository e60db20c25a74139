/* A dump is printed as it is made, so it needs no memory that grows with the number of ports. */
#include "core/control/dump.h"

#include <errno.h>
#include <sys/stat.h>

#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/control/commands/tiers.h"
#include "core/control/health.h"
#include "core/control/json_writer.h"
#include "core/control/perfmgr/perfmgr.h"
#include "core/control/values.h"
#include "core/ha/store/kinds.h"
#include "core/ha/store/store.h"
#include "core/wire/field.h"

/* Most counters of most ports are 0, and are left out. */
static void write_counters(struct json_writer *writer, struct perfmgr *perfmgr, uint64_t guid,
                           unsigned number)
{
    struct port_counters counters;
    if (!perfmgr_read_port(perfmgr, guid, number, &counters))
        return;
    write_begin(writer, "counters", '{');
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        if (counters.totals[counter])
            write_number(writer, counter_name(counter), counters.totals[counter] & INT64_MAX);
    write_end(writer, '}');
}

static void write_port_tables(struct json_writer *writer, const struct port *port)
{
    if (port->state >= PORT_INIT) {
        write_number(writer, "mtu", mtu_bytes(port->mtu));
        write_number(writer, "vls", vl_count(port->vls));
    }
    if (port->pkeys)
        write_value(writer, "pkeys", json_pkeys(port->pkeys));
    if (port->sl2vl)
        write_hex(writer, "sl2vl", port->sl2vl, shared_size(port->sl2vl));
}

static void write_vport(struct json_writer *writer, const struct dump *dump,
                        const struct node *node, const struct vport *vport)
{
    write_begin(writer, NULL, '{');
    write_number(writer, "index", vport->index);
    write_guid(writer, "guid", vport_shown_guid(vport));
    write_number(writer, "lid", endpoint_of_vport(node, vport).lid);
    if (!vport_needs_lid(vport))
        write_true(writer, "shares_lid");
    write_string(writer, "state", port_state_name(vport_state(vport)));
    write_string(writer, "description", vport->description);
    if (vport->fault)
        write_string(writer, "trouble", vport_fault_text(vport->fault));
    if (dump->tables && vport->pkeys)
        write_value(writer, "pkeys", json_pkeys(vport->pkeys));
    write_end(writer, '}');
}

static void write_vports(struct json_writer *writer, const struct dump *dump,
                         const struct node *node, unsigned number)
{
    size_t first = node_vport_position(node, number, 0),
           end = node_vport_position(node, number + 1, 0);
    if (first == end)
        return;
    write_begin(writer, "vports", '[');
    for (size_t at = first; at < end; at++)
        write_vport(writer, dump, node, &node->vports[at]);
    write_end(writer, ']');
}

static void write_port(struct json_writer *writer, const struct dump *dump, const struct node *node,
                       unsigned number)
{
    const struct port *port = &node->ports[number];
    const struct node *peer = map_node(dump->map, port->peer.node);
    write_begin(writer, NULL, '{');
    write_number(writer, "port", number);
    if (port->guid) {
        write_guid(writer, "guid", port->guid);
        write_number(writer, "lid", port->lid);
    }
    if (port->lmc)
        write_number(writer, "lmc", port->lmc);
    write_string(writer, "state", port_state_name(port->state));
    if (number && port->state >= PORT_INIT && port->rate.lanes) {
        write_rate(writer, "rate", port->rate);
        if (peer)
            write_rate(writer, "capability",
                       link_capability(dump->map, port_ref(node->id, number)));
    }
    if (peer) {
        write_guid(writer, "peer", peer->guid);
        write_number(writer, "peer_port", port->peer.port);
    }
    if (port_is_disabled(port))
        write_true(writer, "disabled");
    if (port->exclusion)
        write_string(writer, "trouble", exclusion_text(port->exclusion));
    if (port->exclusion == EXCLUDED_DRAINED)
        write_true(writer, "drained");
    if (dump->counters)
        write_counters(writer, dump->counters, node->guid, number);
    if (dump->tables)
        write_port_tables(writer, port);
    write_vports(writer, dump, node, number);
    write_end(writer, '}');
}

static void write_mft(struct json_writer *writer, const struct node *node)
{
    unsigned positions = node_mft_positions(node);
    size_t mlid_count = shared_size(node->mft) / sizeof *node->mft / positions;
    write_begin(writer, "mft", '{');
    for (size_t index = 0; index < mlid_count; index++) {
        const uint16_t *masks = &node->mft[index * positions];
        char mlid[24] = "";
        for (unsigned number = 0; number <= node->port_count; number++) {
            if (!(masks[number / MFT_POSITION_PORTS] >> number % MFT_POSITION_PORTS & 1))
                continue;
            if (!*mlid) {
                snprintf(mlid, sizeof mlid, "0x%04zx", FIRST_MLID + index);
                write_begin(writer, mlid, '[');
            }
            write_number(writer, NULL, number);
        }
        if (*mlid)
            write_end(writer, ']');
    }
    write_end(writer, '}');
}

static void write_node(struct json_writer *writer, const struct dump *dump, const struct node *node,
                       unsigned tier)
{
    uint64_t system_guid = field_get64(node->info, IB_NODE_SYSTEM_GUID_F);
    write_line_break(writer);
    write_begin(writer, NULL, '{');
    write_guid(writer, "guid", node->guid);
    write_string(writer, "type", node_type_name(node->type));
    write_string(writer, "description", node->description);
    if (system_guid != node->guid)
        write_guid(writer, "system_guid", system_guid);
    write_number(writer, "vendor", field_get(node->info, IB_NODE_VENDORID_F));
    write_number(writer, "device", field_get(node->info, IB_NODE_DEVID_F));
    write_number(writer, "port_count", node->port_count);
    if (node->enhanced_port0)
        write_true(writer, "enhanced_port0");
    if (tier)
        write_number(writer, "tier", tier);
    write_begin(writer, "ports", '[');
    for (unsigned number = 0; number <= node->port_count; number++) {
        const struct port *port = &node->ports[number];
        if (port->guid || port->peer.node || port->exclusion || port->state >= PORT_INIT ||
            port_is_disabled(port))
            write_port(writer, dump, node, number);
    }
    write_end(writer, ']');
    if (dump->tables && node->lft) {
        size_t size = shared_size(node->lft), used = dump->map->top_lid + 1;
        write_hex(writer, "lft", node->lft, size < used ? size : used);
    }
    if (dump->tables && node->mft)
        write_mft(writer, node);
    write_end(writer, '}');
}

/* A drain outlasts its switch, so the map alone does not show them all. */
static void write_drains(struct json_writer *writer, struct store *store)
{
    const struct order_book *book = store_hold(store, NULL);
    drain_list drains = book_drains(book);
    write_begin(writer, "drains", '[');
    VECTOR_FOR_EACH(drain, &drains)
        write_value(writer, NULL,
                    json_pack("{so so si}", "node", json_text("%s", drain->name), "guid",
                              json_guid(drain->guid), "port", drain->port));
    write_end(writer, ']');
    VECTOR_FREE(&drains);
    shared_unref(book);
}

static json_t *json_time_ago(int64_t age)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t then = now.tv_sec * SECOND + now.tv_nsec - age;
    return json_time((struct timespec){then / SECOND, then % SECOND});
}

void dump_write(const struct dump *dump, FILE *out)
{
    const struct map *map = dump->map;
    struct json_writer *writer = writer_open(out, false);
    write_begin(writer, NULL, '{');
    write_number(writer, "format", 1);
    write_number(writer, "generation", map->generation);
    write_value(writer, "time", json_time_ago(dump->age));
    if (dump->counters)
        write_value(writer, "counters_time",
                    json_time_ago(clock_now() - perfmgr_read_summary(dump->counters).ended));
    write_value(writer, "origin", json_port(map, map->local));
    if (dump->drains)
        write_drains(writer, dump->drains);
    write_begin(writer, "nodes", '[');
    uint8_t *tiers = find_node_tiers(map);
    FOR_EACH_NODE(node, map)
        if (!ferror(out))
            write_node(writer, dump, node, tiers[node->id]);
    free(tiers);
    write_line_break(writer);
    write_end(writer, ']');
    write_end(writer, '}');
    writer_close(writer);
    putc('\n', out);
}

static void write_file(FILE *out, const void *dump)
{
    dump_write(dump, out);
}

int dump_to_file(const struct dump *dump, const char *path, struct error *error)
{
    bool is_stdout = strcmp(path, "-") == 0;
    struct stat status;
    if (!is_stdout && (lstat(path, &status) || S_ISREG(status.st_mode)))
        return file_replace(path, 0644, write_file, dump, error);

    /* A device, a pipe or a link such as /dev/stdout must be written to, not replaced. */
    FILE *out = is_stdout ? stdout : fopen(path, "we");
    if (out)
        dump_write(dump, out);
    int code = !out || fflush(out) || ferror(out) ? (errno ? errno : EIO) : 0;
    if (out && !is_stdout)
        fclose(out);
    return code ? error_set(error, code, "cannot write %s: %s", path, strerror(code)) : 0;
}
