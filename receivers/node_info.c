/*
 * NodeInfo answers a probe. Only the sweeper can place the node, so this checks and passes it on.
 */
#include "core/wire/field.h"
#include "receivers/receivers.h"

static enum result receive(struct query *query)
{
    const uint8_t *info = query->smp.reply;
    unsigned type = field_get(info, IB_NODE_TYPE_F);
    unsigned port_count = field_get(info, IB_NODE_NPORTS_F);
    unsigned arrival = field_get(info, IB_NODE_LOCAL_PORT_F);
    bool may_be_port0 = type == NODE_SWITCH && query->smp.path.hops == 0;

    return result_if_valid(type >= NODE_CA && type <= NODE_ROUTER && port_count >= 1 &&
                           port_count <= MAX_PORTS && arrival <= port_count &&
                           (arrival > 0 || may_be_port0) && field_get64(info, IB_NODE_GUID_F) &&
                           field_get64(info, IB_NODE_PORT_GUID_F));
}

const struct receiver node_info_receiver = {
    .name = "NodeInfo", .attribute = UMAD_SM_ATTR_NODE_INFO, .receive = receive};
