/* SwitchInfo. */
#include "core/map/draft.h"
#include "core/wire/field.h"
#include "receivers/receivers.h"

static enum result receive(struct query *query)
{
    return result_if_valid(field_get(query->smp.reply, IB_SW_LINEAR_FDB_CAP_F) != 0);
}

static void record(struct node *node, const struct query *fact)
{
    node_store_switch_info(node, fact->smp.reply);
}

const struct receiver switch_info_receiver = {.name = "SwitchInfo",
                                              .attribute = UMAD_SM_ATTR_SWITCH_INFO,
                                              .receive = receive,
                                              .record = record};
