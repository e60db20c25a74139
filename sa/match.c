/* The matcher, and the choice of the endports whose records are candidates. */
#include <sys/param.h>

#include "sa/request.h"

static void set_bits(uint8_t *bytes, unsigned first, unsigned count)
{
    for (unsigned bit = first, end = first + count; bit < end;) {
        unsigned taken = MIN(8 - bit % 8, end - bit);
        bytes[bit / 8] |= (uint8_t)(0xff00 >> taken) >> bit % 8;
        bit += taken;
    }
}

void match_prepare(struct request *request)
{
    const struct record_type *type = request->type;
    uint64_t components = request->mask & ~type->unmatched;
    request->compared_size = 0;
    if (components)
        memset(request->compared, 0, sizeof request->compared);
    for (unsigned i = 0, bit = 0; components && type->widths[i]; i++, components >>= 1) {
        if (components & 1)
            set_bits((uint8_t *)request->compared, bit, type->widths[i]);
        bit += type->widths[i];
        request->compared_size = howmany(bit, 8);
    }
}

bool match_record(const struct request *request, const void *record)
{
    const uint8_t *candidate = record, *compared = (const uint8_t *)request->compared;
    for (size_t at = 0; at < request->compared_size; at++)
        if ((candidate[at] ^ request->record[at]) & compared[at])
            return false;
    return true;
}

struct span match_span(const struct request *request, uint64_t component, unsigned value,
                       unsigned end)
{
    return request_has(request, component) ? (struct span){value, MIN(value + 1, end)}
                                           : (struct span){0, end};
}

bool request_selects(const struct request *request, struct port_ref ref)
{
    struct endpoint endport = endpoint_at(request->map, ref);
    return endport.lid && request_sees(request, &endport) &&
           (!request_has(request, BY_LID) || endpoint_has_lid(&endport, load16(request->record)));
}

void visit_endport(struct request *request, struct port_ref ref, endport_visitor *visit)
{
    if (request_selects(request, ref))
        visit(request, map_node(request->map, ref.node), ref.port);
}

static size_t count_whole_table(struct request *request)
{
    size_t count = 0;
    FOR_EACH_NODE(node, request->map) {
        if (!answer_continues(request))
            break;
        FOR_EACH_ENDPORT(number, node)
            if (request_selects(request, port_ref(node->id, number)))
                count += request->type->count_records(node, number);
    }
    return count;
}

enum sa_status visit_endports(struct request *request, endport_visitor *visit)
{
    const struct map *map = request->map;
    if (request_has(request, BY_LID)) {
        visit_endport(request, map_find_lid(map, load16(request->record)), visit);
        return SA_OK;
    }
    answer_expect(request, map->top_lid);
    if (request->type->count_records && !request->mask && request->method != UMAD_METHOD_GET)
        answer_reserve(request, count_whole_table(request));
    for (unsigned lid = 1; lid <= map->top_lid && answer_continues(request); lid++) {
        const struct port *port = map_port(map, map_find_lid(map, lid));
        if (port && port->lid == lid)
            visit_endport(request, map_find_lid(map, lid), visit);
    }
    return SA_OK;
}

struct span endport_span(const struct node *node, unsigned number)
{
    return (struct span){number, (node->type == NODE_SWITCH ? node->port_count : number) + 1};
}

struct span match_ports(const struct request *request, uint64_t component, unsigned value,
                        const struct node *node, unsigned endport)
{
    struct span ports = endport_span(node, endport);
    bool means_itself = !value && node->type != NODE_SWITCH && request_has(request, BY_LID);
    if (!request_has(request, component) || means_itself)
        return ports;
    return (struct span){MAX(value, ports.first), MIN(value + 1, ports.end)};
}
