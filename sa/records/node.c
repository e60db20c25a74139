/* NodeRecord: one for each switch, and one for each port of another node. */
#include "sa/records/records.h"

enum { INFO = 4, DESCRIPTION = INFO + NODE_INFO_SIZE, SIZE = DESCRIPTION + DESCRIPTION_SIZE };
enum { BY_NODE_GUID = BIT(7), BY_PORT_GUID = BIT(8), BY_DESCRIPTION = BIT(14) };

static void offer(struct request *request, const struct node *node, unsigned number)
{
    /* Whatever follows the end of a description is no part of it. */
    if (request_has(request, BY_DESCRIPTION) &&
        strncmp((const char *)node->raw_description, (const char *)request->record + DESCRIPTION,
                DESCRIPTION_SIZE) != 0)
        return;
    uint8_t record[SIZE] = {0};
    store16(record, node->ports[number].lid);
    memcpy(record + INFO, node->info, NODE_INFO_SIZE);
    field_set64(record + INFO, IB_NODE_PORT_GUID_F, node->ports[number].guid);
    field_set(record + INFO, IB_NODE_LOCAL_PORT_F, number);
    memcpy(record + DESCRIPTION, node->raw_description, DESCRIPTION_SIZE);
    answer_offer(request, record);
}

static enum sa_status query(struct request *request)
{
    const uint8_t *info = request->record + INFO;
    if (request_has(request, BY_PORT_GUID)) {
        uint64_t guid = field_get64(info, IB_NODE_PORT_GUID_F);
        visit_endport(request, map_find_port(request->map, guid), offer);
        return SA_OK;
    }
    if (!request_has(request, BY_NODE_GUID))
        return visit_endports(request, offer);
    const struct node *node = map_find_node(request->map, field_get64(info, IB_NODE_GUID_F));
    if (node)
        FOR_EACH_ENDPORT(number, node)
            visit_endport(request, port_ref(node->id, number), offer);
    return SA_OK;
}

const struct record_type node_record = {
    .name = "NodeRecord",
    .attribute = UMAD_SA_ATTR_NODE_REC,
    .size = SIZE,
    .widths = {16, 16, 8, 8, 8, 8, 64, 64, 64, 16, 16, 32, 8, 24, 512},
    .unmatched = BY_LID | BIT(1) | BY_DESCRIPTION,
    .query = query,
};
