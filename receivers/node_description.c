/* NodeDescription. A node works without a name, so a failed read is no failure. */
#include "core/map/draft.h"
#include "receivers/receivers.h"

static void record(struct node *node, const struct query *fact)
{
    node_store_description(node, fact->smp.reply);
}

const struct receiver node_description_receiver = {.name = "NodeDescription",
                                                   .attribute = UMAD_SM_ATTR_NODE_DESC,
                                                   .record = record,
                                                   .is_optional = true};
