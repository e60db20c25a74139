/* LinkRecord: each cable gives two, one from either end. */
#include "sa/records/records.h"

enum { FROM_PORT = 2, TO_PORT = 3, TO_LID = 4, SIZE = 6 };
enum { BY_TO_LID = BIT(3) };

static struct port_ref endport_of(const struct map *map, struct port_ref ref)
{
    return port_ref(ref.node, node_endport(map_node(map, ref.node), ref.port));
}

static void offer_link(struct request *request, struct port_ref from, struct port_ref to)
{
    const struct map *map = request->map;
    const struct port *source = map_port(map, endport_of(map, from));
    const struct port *target = map_port(map, endport_of(map, to));
    if (!source->lid || !target->lid || !request_sees_port(request, endport_of(map, from)) ||
        !request_sees_port(request, endport_of(map, to)))
        return;
    if (request_has(request, BY_TO_LID) &&
        target->guid != map_find_lid_owner(map, load16(request->record + TO_LID)).guid)
        return;
    uint8_t record[SIZE] = {[FROM_PORT] = from.port, [TO_PORT] = to.port};
    store16(record, source->lid);
    store16(record + TO_LID, target->lid);
    answer_offer(request, record);
}

static bool names_only_target(const struct request *request)
{
    return (request->mask & (BY_LID | BY_TO_LID)) == BY_TO_LID;
}

static void offer(struct request *request, const struct node *node, unsigned endport)
{
    struct span ports = endport_span(node, endport);
    for (unsigned number = ports.first; number < ports.end; number++) {
        struct port_ref near = port_ref(node->id, number), far = node->ports[number].peer;
        if (far.node && names_only_target(request))
            offer_link(request, far, near);
        else if (far.node)
            offer_link(request, near, far);
    }
}

static enum sa_status query(struct request *request)
{
    if (!names_only_target(request))
        return visit_endports(request, offer);
    visit_endport(request, map_find_lid(request->map, load16(request->record + TO_LID)), offer);
    return SA_OK;
}

const struct record_type link_record = {
    .name = "LinkRecord",
    .attribute = UMAD_SA_ATTR_LINK_REC,
    .size = SIZE,
    .widths = {16, 8, 8, 16},
    .unmatched = BY_LID | BY_TO_LID,
    .query = query,
};
