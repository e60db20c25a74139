/* SLtoVLMappingTableRecord. A table that the SM has not programmed shows as zeros. */
#include "sa/records/records.h"

enum { INPUT = 2, OUTPUT = 3, TABLE = 8, SIZE = TABLE + SL2VL_SIZE };
enum { BY_INPUT = BIT(1), BY_OUTPUT = BIT(2) };

static void offer(struct request *request, const struct node *node, unsigned endport)
{
    /* An adapter's one table is that of ports 0 and 0. */
    bool is_switch = node->type == NODE_SWITCH;
    unsigned asked = request->record[OUTPUT];
    if (!is_switch && asked && request_has(request, BY_OUTPUT) && !request_has(request, BY_LID))
        return;
    struct span outputs =
        match_ports(request, BY_OUTPUT, is_switch || asked ? asked : endport, node, endport);
    for (unsigned output = outputs.first; output < outputs.end; output++) {
        const uint8_t *rows = node->ports[output].sl2vl;
        struct span inputs = match_span(request, BY_INPUT, request->record[INPUT],
                                        is_switch ? node->port_count + 1 : 1);
        for (unsigned input = inputs.first; input < inputs.end; input++) {
            uint8_t record[SIZE] = {[INPUT] = input, [OUTPUT] = is_switch ? output : 0};
            store16(record, node->ports[endport].lid);
            if ((input + 1) * SL2VL_SIZE <= shared_size(rows))
                memcpy(record + TABLE, rows + input * SL2VL_SIZE, SL2VL_SIZE);
            answer_offer(request, record);
        }
    }
}

static size_t count_rows(const struct node *node, unsigned endport)
{
    struct span ports = endport_span(node, endport);
    return (size_t)(ports.end - ports.first) * (ports.end - ports.first);
}

const struct record_type sl2vl_record = {
    .name = "SL2VLRecord",
    .attribute = UMAD_SA_ATTR_SLVL_REC,
    .size = SIZE,
    .widths = {16, 8, 8, 32, 64},
    .unmatched = BY_LID | BY_OUTPUT | BIT(3),
    .each_endport = offer,
    .count_records = count_rows,
};
