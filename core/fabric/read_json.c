/* Reads Weft's JSON dump as a fabric. Members that it has no use for are ignored. */
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "core/base/guid_table.h"
#include "core/base/shared.h"
#include "core/base/text.h"
#include "core/fabric/formats.h"
#include "core/fabric/json_stream.h"
#include "core/fabric/scan.h"

/* Its far node may come later in the file. */
struct cable {
    uint32_t node;
    uint8_t port, peer_port;
    struct link_rate rate, capability;
    uint64_t peer;
};

struct reader {
    const char *path;
    struct fabric *fabric;
    struct guid_table *indices, *port_guids;
    VECTOR(struct cable) cables;
    size_t at; /* the node being read */
    unsigned switch_count;
    char rate_text[16];
    struct link_rate rate; /* the last one read, and its text */
    struct error *error;
};

__attribute__((format(printf, 2, 3))) static int refuse(const struct reader *reader,
                                                        const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_sanitize(text, text, sizeof text - 1);
    return error_set(reader->error, EINVAL, "%s: nodes[%zu]: %s", reader->path, reader->at, text);
}

/* Leaves `guid` alone if the member is absent. */
static int read_guid(const struct reader *reader, const struct dump_value *object, const char *key,
                     uint64_t *guid)
{
    const struct dump_value *value = dump_member(object, key);
    if (value && (value->type != DUMP_STRING || !text_number(value->text, UINT64_MAX, guid)))
        return refuse(reader, "\"%s\" must be a GUID such as \"0x0002c90300000100\"", key);
    return 0;
}

/* An absent member counts as 0. */
static int read_number(const struct reader *reader, const struct dump_value *object,
                       const char *key, unsigned lowest, unsigned highest, unsigned *number)
{
    const struct dump_value *value = dump_member(object, key);
    int64_t found = !value ? 0 : value->type == DUMP_INTEGER ? value->integer : -1;
    *number = found;
    if (found < lowest || found > highest)
        return refuse(reader, "\"%s\" must be a number from %u to %u", key, lowest, highest);
    return 0;
}

/* Leaves `rate` alone if the member is absent. Most rates are the same as the one before. */
static int read_rate(struct reader *reader, const struct dump_value *port, const char *key,
                     struct link_rate *rate)
{
    const struct dump_value *value = dump_member(port, key);
    if (!value)
        return 0;
    const char *text = value->type == DUMP_STRING ? value->text : "";
    if (!*text || strcmp(text, reader->rate_text) != 0) {
        char *rest = reader->rate_text;
        snprintf(rest, sizeof reader->rate_text, "%s", text);
        if (!scan_rate(&rest, &reader->rate) || *rest)
            return refuse(reader, "\"%s\" must be a width and a speed, such as \"4xHDR\"", key);
    }
    *rate = reader->rate;
    return 0;
}

static int read_endport(struct reader *reader, struct fabric_node *node, unsigned number,
                        const struct dump_value *object)
{
    unsigned lid, lmc;
    if (node->type == NODE_SWITCH && number)
        return 0;
    if (read_number(reader, object, "lid", 0, MAX_UNICAST_LID, &lid) ||
        read_number(reader, object, "lmc", 0, 7, &lmc))
        return EINVAL;
    struct fabric_port *port = &node->ports[number];
    port->lid = lid;
    port->lmc = lmc;
    if (read_guid(reader, object, "guid", &port->guid))
        return EINVAL;
    if (!port->guid || guid_table_find(reader->port_guids, port->guid, NULL))
        return refuse(reader, "port %u has no GUID of its own", number);
    guid_table_put(&reader->port_guids, port->guid, 1);
    return 0;
}

static int read_cable(struct reader *reader, unsigned number, const struct dump_value *object)
{
    struct cable cable = {.node = reader->at, .port = number, .rate = DEFAULT_RATE};
    unsigned far;
    if (read_guid(reader, object, "peer", &cable.peer))
        return EINVAL;
    if (!cable.peer)
        return 0;
    if (read_number(reader, object, "peer_port", 1, MAX_PORTS, &far) ||
        read_rate(reader, object, "rate", &cable.rate) ||
        read_rate(reader, object, "capability", &cable.capability))
        return EINVAL;
    cable.peer_port = far;
    VECTOR_PUSH(&reader->cables, cable);
    return 0;
}

static int read_node(struct reader *reader, const struct dump_value *object)
{
    const char *type_name = dump_member_text(object, "type");
    const char *description = dump_member_text(object, "description");
    const struct dump_value *ports = dump_member(object, "ports");
    enum node_type type = NODE_CA;
    while (!type_name || strcmp(type_name, node_type_name(type)) != 0)
        if (++type > NODE_ROUTER)
            return refuse(reader, "\"type\" must be \"switch\", \"ca\" or \"router\"");
    if (!description || !ports || ports->type != DUMP_ARRAY)
        return refuse(reader, "a node needs a \"description\" and a list of \"ports\"");

    uint64_t guid = 0;
    unsigned port_count, vendor, device;
    if (read_guid(reader, object, "guid", &guid) ||
        read_number(reader, object, "port_count", 1, MAX_PORTS, &port_count) ||
        read_number(reader, object, "vendor", 0, 0xffffff, &vendor) ||
        read_number(reader, object, "device", 0, 0xffff, &device))
        return EINVAL;
    if (!guid || guid_table_find(reader->indices, guid, NULL))
        return refuse(reader, "the node has no GUID of its own");
    reader->switch_count += type == NODE_SWITCH;
    if (reader->at == FABRIC_MAX_NODES || reader->switch_count > FABRIC_MAX_SWITCHES)
        return refuse(reader, "a fabric may have at most %d nodes and %d switches",
                      FABRIC_MAX_NODES, FABRIC_MAX_SWITCHES);
    uint32_t index = fabric_add_node(reader->fabric, type, guid, port_count, description);
    guid_table_put(&reader->indices, guid, index);

    struct fabric_node *node = &reader->fabric->nodes.items[index];
    node->vendor_id = vendor;
    node->device_id = device;
    const struct dump_value *enhanced = dump_member(object, "enhanced_port0");
    node->enhanced_port0 = enhanced && enhanced->type == DUMP_TRUE;
    unsigned listed = 0, number;
    FOR_EACH_DUMP_VALUE(port, ports) {
        if (listed++ > port_count)
            return refuse(reader, "it lists more ports than its \"port_count\"");
        if (read_number(reader, port, "port", type != NODE_SWITCH, port_count, &number) ||
            read_endport(reader, node, number, port) || read_cable(reader, number, port))
            return EINVAL;
    }
    return read_guid(reader, object, "system_guid", &node->system_guid);
}

static bool is_free_or_joins(const struct fabric_port *port, uint32_t peer, unsigned peer_port)
{
    return port->peer == FABRIC_NO_NODE || (port->peer == peer && port->peer_port == peer_port);
}

static int connect_cable(struct reader *reader, const struct cable *cable)
{
    uint64_t index;
    unsigned near = cable->port, far = cable->peer_port;
    reader->at = cable->node;
    if (!guid_table_find(reader->indices, cable->peer, &index))
        return refuse(reader, "port %u leads to 0x%016" PRIx64 ", which is not listed", near,
                      cable->peer);
    const struct fabric_node *nodes = reader->fabric->nodes.items;
    if (!near || far > nodes[index].port_count || (index == reader->at && near == far) ||
        !is_free_or_joins(&nodes[reader->at].ports[near], index, far) ||
        !is_free_or_joins(&nodes[index].ports[far], reader->at, near))
        return refuse(reader, "the cable on port %u is impossible, or contradicts another", near);
    fabric_connect(reader->fabric, reader->at, near, index, far, cable->rate);
    nodes[reader->at].ports[near].capability = cable->capability;
    return 0;
}

static int take_node(void *context, const struct dump_value *node, struct error *error)
{
    (void)error;
    struct reader *reader = context;
    reader->at = reader->fabric->nodes.count;
    return read_node(reader, node);
}

static int finish(struct reader *reader, struct dump_header header)
{
    if (header.format != 1 || !reader->fabric->nodes.count)
        return error_set(reader->error, EINVAL,
                         "%s: not a Weft dump: it needs \"format\": 1 and some \"nodes\"",
                         reader->path);
    VECTOR_FOR_EACH(cable, &reader->cables)
        if (connect_cable(reader, cable))
            return EINVAL;
    uint64_t origin = 0;
    guid_table_find(reader->indices, header.origin_guid, &origin);
    reader->fabric->origin = origin;
    return 0;
}

struct fabric *fabric_read_json(const char *path, const char *head, FILE *in, struct error *error)
{
    struct reader reader = {.path = path, .fabric = fabric_new(), .error = error};
    struct dump_header header;
    if (dump_stream_read(path, head, in, take_node, &reader, &header, error) ||
        finish(&reader, header)) {
        fabric_free(reader.fabric);
        reader.fabric = NULL;
    }
    shared_unref(reader.indices);
    shared_unref(reader.port_guids);
    VECTOR_FREE(&reader.cables);
    return reader.fabric;
}
