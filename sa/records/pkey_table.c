/*
 * P_KeyTableRecord, for requesters that give the SA key. Unless it is a secret, the keys of other
 * partitions show as 0.
 */
#include <sys/param.h>

#include "sa/records/records.h"

enum { BLOCK = 2, PORT = 4, BY_BLOCK = BIT(1), BY_PORT = BIT(2) };

static void offer_port(struct request *request, const struct node *node, unsigned number)
{
    const struct port *port = &node->ports[number];
    size_t count = port_pkey_count(port);
    struct span blocks = match_span(request, BY_BLOCK, load16(request->record + BLOCK),
                                    howmany(node_pkey_capacity(node, number), PKEY_BLOCK_SIZE));
    for (unsigned block = blocks.first; block < blocks.end; block++) {
        uint8_t record[BLOCK_RECORD_SIZE] = {[PORT] = number};
        store16(record, node->ports[node_endport(node, number)].lid);
        store16(record + BLOCK, block);
        for (size_t i = 0, index = block * PKEY_BLOCK_SIZE; i < PKEY_BLOCK_SIZE && index < count;
             i++, index++)
            if (request->trusted || request_sees_partition(request, port->pkeys[index]))
                store16(record + BLOCK_RECORD_DATA + 2 * i, port->pkeys[index]);
        answer_offer(request, record);
    }
}

static void offer(struct request *request, const struct node *node, unsigned endport)
{
    struct span ports = match_ports(request, BY_PORT, request->record[PORT], node, endport);
    for (unsigned number = ports.first; number < ports.end; number++)
        if (node->ports[number].pkeys)
            offer_port(request, node, number);
}

static enum sa_status query(struct request *request)
{
    return request->gave_key ? visit_endports(request, offer) : SA_INVALID;
}

const struct record_type pkey_table_record = {
    .name = "PKeyTableRecord",
    .attribute = UMAD_SA_ATTR_PKEY_TABLE_REC,
    .size = BLOCK_RECORD_SIZE,
    .widths = {16, 16, 8, 8, 16, 512},
    .unmatched = BY_LID | BY_PORT | BIT(3) | BIT(4),
    .query = query,
};
