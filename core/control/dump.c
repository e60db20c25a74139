/*
 * jansson encodes one node at a time, so a dump needs no memory that grows with the fabric.
 * Making and freeing values would cost more than encoding them, so the objects for the ports are
 * made once and filled in again for each node. A port that is simply Down is left out.
 */
#include "core/control/dump.h"

#include <errno.h>
#include <sys/stat.h>

#include "core/base/file.h"
#include "core/control/health.h"
#include "core/control/output.h"
#include "core/wire/field.h"

enum { MAX_LANES = 12, BUFFER_SIZE = 1 << 15 };

/* The object for a switch port that has nothing unusual to tell, and the members that vary. */
struct plain_port {
    json_t *object, *peer, *peer_port;
    const json_t *rate;
};

struct dumper {
    const struct map *map;
    bool tables;
    FILE *out;
    struct plain_port plain_ports[MAX_PORTS + 1];
    json_t *rates[MAX_LANES + 1][SPEED_COUNT];
    size_t used;
    char buffer[BUFFER_SIZE];
};

static void flush(struct dumper *dumper)
{
    fwrite(dumper->buffer, 1, dumper->used, dumper->out);
    dumper->used = 0;
}

/* jansson hands over a few bytes at a time, too few for a call into stdio each. */
static int append(const char *bytes, size_t size, void *context)
{
    struct dumper *dumper = context;
    for (size_t at = 0; at < size; at++) {
        if (dumper->used == BUFFER_SIZE)
            flush(dumper);
        dumper->buffer[dumper->used++] = bytes[at];
    }
    return 0;
}

static void append_text(struct dumper *dumper, const char *text)
{
    append(text, strlen(text), dumper);
}

static void set(json_t *object, const char *key, json_t *value)
{
    json_object_set_new_nocheck(object, key, value);
}

static json_t *json_hex(const uint8_t *bytes, size_t size)
{
    char *text = xmalloc(2 * size + 1);
    for (size_t at = 0; at < 2 * size; at++)
        text[at] = "0123456789abcdef"[bytes[at / 2] >> (at % 2 ? 0 : 4) & 15];
    json_t *string = json_stringn_nocheck(text, 2 * size);
    free(text);
    return string;
}

/* Borrowed. */
static json_t *json_rate(struct dumper *dumper, struct link_rate rate)
{
    json_t **known = &dumper->rates[rate.lanes][rate.speed];
    if (!*known)
        *known = json_string_nocheck(rate_text(rate).text);
    return *known;
}

static json_t *describe_port(struct dumper *dumper, const struct node *node, unsigned number)
{
    const struct port *port = &node->ports[number];
    const struct node *peer = map_node(dumper->map, port->peer.node);
    json_t *object = json_object();
    set(object, "port", json_integer(number));
    if (port->guid) {
        set(object, "guid", json_guid(port->guid));
        set(object, "lid", json_integer(port->lid));
    }
    if (port->lmc)
        set(object, "lmc", json_integer(port->lmc));
    set(object, "state", json_string_nocheck(port_state_name(port->state)));
    if (number && port->state >= PORT_INIT && port->rate.lanes)
        set(object, "rate", json_incref(json_rate(dumper, port->rate)));
    if (peer) {
        set(object, "peer", json_guid(peer->guid));
        set(object, "peer_port", json_integer(port->peer.port));
    }
    if (port_is_disabled(port))
        set(object, "disabled", json_true());
    if (port->exclusion)
        set(object, "trouble", json_string_nocheck(exclusion_text(port->exclusion)));
    if (dumper->tables && port->state >= PORT_INIT) {
        set(object, "mtu", json_integer(mtu_bytes(port->mtu)));
        set(object, "vls", json_integer(vl_count(port->vls)));
    }
    if (dumper->tables && port->pkeys)
        set(object, "pkeys", json_pkeys(port));
    if (dumper->tables && port->sl2vl)
        set(object, "sl2vl", json_hex(port->sl2vl, shared_size(port->sl2vl)));
    return object;
}

static json_t *describe_port_quickly(struct dumper *dumper, const struct node *node,
                                     unsigned number)
{
    const struct port *port = &node->ports[number];
    const struct node *peer = map_node(dumper->map, port->peer.node);
    if (dumper->tables || !peer || port->guid || port->exclusion || port->state != PORT_ACTIVE ||
        !port->rate.lanes)
        return describe_port(dumper, node, number);

    struct plain_port *plain = &dumper->plain_ports[number];
    if (plain->rate != json_rate(dumper, port->rate)) {
        json_decref(plain->object);
        plain->object = describe_port(dumper, node, number);
        plain->rate = json_object_get(plain->object, "rate");
        plain->peer = json_object_get(plain->object, "peer");
        plain->peer_port = json_object_get(plain->object, "peer_port");
    }
    char guid[GUID_TEXT_SIZE];
    format_guid(guid, peer->guid);
    json_string_setn_nocheck(plain->peer, guid, sizeof guid - 1);
    json_integer_set(plain->peer_port, port->peer.port);
    return json_incref(plain->object);
}

static json_t *describe_mft(const struct node *node)
{
    json_t *table = json_object();
    unsigned positions = node_mft_positions(node);
    size_t mlid_count = shared_size(node->mft) / sizeof *node->mft / positions;
    for (size_t index = 0; index < mlid_count; index++) {
        const uint16_t *masks = &node->mft[index * positions];
        json_t *exits = json_array();
        for (unsigned number = 0; number <= node->port_count; number++)
            if (masks[number / MFT_POSITION_PORTS] >> number % MFT_POSITION_PORTS & 1)
                json_array_append_new(exits, json_integer(number));
        char mlid[24];
        snprintf(mlid, sizeof mlid, "0x%04zx", FIRST_MLID + index);
        if (json_array_size(exits))
            json_object_set_nocheck(table, mlid, exits);
        json_decref(exits);
    }
    return table;
}

static json_t *describe_node(struct dumper *dumper, const struct node *node)
{
    json_t *object = json_object(), *ports = json_array();
    uint64_t system_guid = field_get64(node->info, IB_NODE_SYSTEM_GUID_F);
    set(object, "guid", json_guid(node->guid));
    set(object, "type", json_string_nocheck(node_type_name(node->type)));
    set(object, "description", json_string_nocheck(node->description));
    if (system_guid != node->guid)
        set(object, "system_guid", json_guid(system_guid));
    set(object, "vendor", json_integer(field_get(node->info, IB_NODE_VENDORID_F)));
    set(object, "device", json_integer(field_get(node->info, IB_NODE_DEVID_F)));
    set(object, "port_count", json_integer(node->port_count));
    if (node->enhanced_port0)
        set(object, "enhanced_port0", json_true());
    for (unsigned number = 0; number <= node->port_count; number++) {
        const struct port *port = &node->ports[number];
        if (port->guid || port->peer.node || port->exclusion || port->state >= PORT_INIT ||
            port_is_disabled(port))
            json_array_append_new(ports, describe_port_quickly(dumper, node, number));
    }
    set(object, "ports", ports);
    if (dumper->tables && node->lft) {
        size_t size = shared_size(node->lft), used = dumper->map->top_lid + 1;
        set(object, "lft", json_hex(node->lft, size < used ? size : used));
    }
    if (dumper->tables && node->mft)
        set(object, "mft", describe_mft(node));
    return object;
}

static void encode(struct dumper *dumper, json_t *value, size_t flags)
{
    json_dump_callback(value, append, dumper, JSON_COMPACT | flags);
    json_decref(value);
}

void dump_write(const struct map *map, bool tables, FILE *out)
{
    struct dumper *dumper = NEW(struct dumper);
    dumper->map = map;
    dumper->tables = tables;
    dumper->out = out;
    append_text(dumper, "{");
    encode(dumper,
           json_pack("{si sI so}", "format", 1, "generation", (json_int_t)map->generation, "origin",
                     json_port(map, map->local)),
           JSON_EMBED);
    append_text(dumper, ",\"nodes\":[");
    const char *separator = "\n";
    FOR_EACH_NODE(node, map) {
        if (ferror(out))
            break;
        append_text(dumper, separator);
        encode(dumper, describe_node(dumper, node), 0);
        separator = ",\n";
    }
    append_text(dumper, "\n]}\n");
    flush(dumper);

    for (size_t number = 0; number <= MAX_PORTS; number++)
        json_decref(dumper->plain_ports[number].object);
    for (size_t lanes = 0; lanes <= MAX_LANES; lanes++)
        for (size_t speed = 0; speed < SPEED_COUNT; speed++)
            json_decref(dumper->rates[lanes][speed]);
    free(dumper);
}

static void write_without_tables(FILE *out, const void *map)
{
    dump_write(map, false, out);
}

int dump_to_file(const struct map *map, const char *path, struct error *error)
{
    bool is_stdout = strcmp(path, "-") == 0;
    struct stat status;
    if (!is_stdout && (lstat(path, &status) || S_ISREG(status.st_mode)))
        return file_replace(path, 0644, write_without_tables, map, error);

    /* A device, a pipe or a link such as /dev/stdout must be written to, not replaced. */
    FILE *out = is_stdout ? stdout : fopen(path, "we");
    if (out)
        dump_write(map, false, out);
    int code = !out || fflush(out) || ferror(out) ? (errno ? errno : EIO) : 0;
    if (out && !is_stdout)
        fclose(out);
    return code ? error_set(error, code, "cannot write %s: %s", path, strerror(code)) : 0;
}
