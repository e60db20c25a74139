/* NodeDescription. A node works without a name, so a failed read is no failure. */
#include "core/map/draft.h"
#include "receivers/receivers.h"

static bool receive(struct query *query)
{
    node_store_description(query->visit->node, query->smp.reply);
    return true;
}

const struct receiver node_description_receiver = {.name = "NodeDescription",
                                                   .attribute = UMAD_SM_ATTR_NODE_DESC,
                                                   .receive = receive,
                                                   .is_optional = true};
