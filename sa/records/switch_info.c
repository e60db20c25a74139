/* SwitchInfoRecord. */
#include "sa/records/records.h"

enum { INFO = 4, SIZE = INFO + SWITCH_INFO_SIZE };

static void offer(struct request *request, const struct node *node, unsigned endport)
{
    if (node->type != NODE_SWITCH)
        return;
    uint8_t record[SIZE] = {0};
    store16(record, node->ports[endport].lid);
    memcpy(record + INFO, node->switch_info, SWITCH_INFO_SIZE);
    answer_offer(request, record);
}

const struct record_type switch_info_record = {
    .name = "SwitchInfoRecord",
    .attribute = UMAD_SA_ATTR_SWITCH_INFO_REC,
    .size = SIZE,
    .widths = {16, 16, 16, 16, 16, 16, 8, 8, 8, 5, 1, 2, 16, 16, 1, 1, 1, 1, 1, 11, 16},
    .unmatched = BY_LID | BIT(1) | BIT(19),
    .each_endport = offer,
};
