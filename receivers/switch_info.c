/* SwitchInfo, with which the reading of a switch begins. */
#include "core/map/draft.h"
#include "core/wire/field.h"
#include "receivers/receivers.h"

static bool receive(struct query *query)
{
    struct visit *visit = query->visit;
    struct node *node = visit->node;
    if (field_get(query->smp.reply, IB_SW_LINEAR_FDB_CAP_F) == 0)
        return false;
    node_store_switch_info(node, query->smp.reply);
    if (visit->depth == READ_NOTHING)
        return true;

    bool was_cleared = query->smp.is_set;
    bool has_changed = field_get(node->switch_info, IB_SW_STATE_CHANGE_F);
    if (has_changed && !was_cleared && visit->clears_change) {
        /* Writing the 1 back clears it. Clearing first lets any later change set it again. */
        struct query *clear = query_follow(query, &switch_info_receiver, 0, 0);
        query_make_set(clear, node->switch_info, sizeof node->switch_info);
    } else if (has_changed || was_cleared || visit->depth > READ_IF_CHANGED) {
        query_follow(query, &port_info_receiver, 0, port_info_modifier(node, 0));
    }
    return true;
}

const struct receiver switch_info_receiver = {
    .name = "SwitchInfo", .attribute = UMAD_SM_ATTR_SWITCH_INFO, .receive = receive};

static bool carry_on(struct query *query)
{
    (void)query;
    return true;
}

/* Some switches claim to have MulticastFDBTop and then refuse it, and work all the same. */
const struct receiver multicast_top_receiver = {.name = "MulticastFDBTop",
                                                .attribute = UMAD_SM_ATTR_SWITCH_INFO,
                                                .receive = receive,
                                                .refused = carry_on};
