/*
 * LinearForwardingTable. Nothing is recorded here: a table enters the map whole, and once it is
 * written the switch shares the routes' own copy.
 */
#include <string.h>

#include "receivers/receivers.h"

static enum result receive(struct query *query)
{
    bool was_written = query->smp.is_set || query->checks_set;
    if (!was_written || memcmp(query->smp.reply, query->smp.data, query->lft_entries) == 0)
        return RESULT_OK;
    if (query->checks_set)
        return RESULT_NOT_TAKEN;
    /* The reply to a Set may show the block as it was, so only a Get can tell. */
    query_check_set(query);
    return RESULT_OK;
}

const struct receiver lft_receiver = {
    .name = "LinearForwardingTable", .attribute = UMAD_SM_ATTR_LINEAR_FT, .receive = receive};
