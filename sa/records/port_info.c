/* PortInfoRecord. The ports of a switch appear under the LID of its port 0. */
#include "sa/records/records.h"

enum { PORT = 2, OPTIONS = 3, INFO = 4, SIZE = INFO + ATTRIBUTE_SIZE };
enum { KNOWS_EXTENDED_SPEEDS = 0x80, QDR_BIT = 4 };

#define BY_PORT BIT(1)
#define BY_OPTIONS BIT(2)
#define BY_BASE_LID BIT(5)
#define BY_CAPABILITIES BIT(7)
#define BY_CAPABILITIES2 BIT(53)
#define RESERVED (BIT(19) | BIT(44) | BIT(46) | BIT(51) | BIT(56))
/* In the AttributeModifier: a capability mask matches if it has at least the bits asked for. */
#define MODIFIER_AT_LEAST BIT(31)

static bool capabilities_match(const struct request *request, uint64_t component,
                               const uint8_t *info, enum MAD_FIELDS field)
{
    if (!request_has(request, component))
        return true;
    uint32_t wanted = field_get(request->record + INFO, field), held = field_get(info, field);
    bool at_least = be32toh(request->mad->header.attr_mod) & MODIFIER_AT_LEAST;
    return (at_least ? held & wanted : held) == wanted;
}

/* To a client that knows no extended speed, the nearest truth is QDR. */
static void show_as_qdr(uint8_t *info)
{
    static const enum MAD_FIELDS fields[] = {IB_PORT_LINK_SPEED_SUPPORTED_F,
                                             IB_PORT_LINK_SPEED_ENABLED_F};
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        field_set(info, fields[i], field_get(info, fields[i]) | QDR_BIT);
    field_set(info, IB_PORT_LINK_SPEED_ACTIVE_F, QDR_BIT);
}

static void offer_port(struct request *request, const struct node *node, unsigned number)
{
    const struct port *port = &node->ports[number];
    if (!port->state ||
        !capabilities_match(request, BY_CAPABILITIES, port->info, IB_PORT_CAPMASK_F) ||
        !capabilities_match(request, BY_CAPABILITIES2, port->info, IB_PORT_CAPMASK2_F))
        return;
    uint8_t record[SIZE] = {[PORT] = number};
    store16(record, node->ports[node_endport(node, number)].lid);
    memcpy(record + INFO, port->info, ATTRIBUTE_SIZE);
    /* Hidden before matching, or the key could be found by trying. */
    if (!request->trusted)
        field_set64(record + INFO, IB_PORT_MKEY_F, 0);
    bool knows_extended =
        request_has(request, BY_OPTIONS) && request->record[OPTIONS] & KNOWS_EXTENDED_SPEEDS;
    if (!knows_extended && port->rate.speed >= SPEED_FDR)
        show_as_qdr(record + INFO);
    answer_offer(request, record);
}

static void offer(struct request *request, const struct node *node, unsigned endport)
{
    struct span ports = match_ports(request, BY_PORT, request->record[PORT], node, endport);
    for (unsigned number = ports.first; number < ports.end; number++)
        offer_port(request, node, number);
}

static enum sa_status query(struct request *request)
{
    unsigned lid = field_get(request->record + INFO, IB_PORT_LID_F);
    if (!request_has(request, BY_BASE_LID) || !lid)
        return visit_endports(request, offer);
    visit_endport(request, map_find_lid(request->map, lid), offer);
    return SA_OK;
}

const struct record_type port_info_record = {
    .name = "PortInfoRecord",
    .attribute = UMAD_SA_ATTR_PORT_INFO_REC,
    .size = SIZE,
    /* clang-format off */
    .widths = {16, 8,  8,  64, 64, 16, 16, 32, 16, 16, /* 0 */
               8,  8,  8,  8,  4,  4,  4,  4,  2,  3,  /* 10 */
               3,  4,  4,  4,  4,  4,  4,  8,  8,  8,  /* 20 */
               4,  4,  3,  5,  4,  1,  1,  1,  1,  16, /* 30 */
               16, 16, 8,  1,  2,  5,  3,  5,  4,  4,  /* 40 */
               16, 8,  24, 16, 4,  4,  3,  5},         /* 50 */
    /* clang-format on */
    .unmatched = BY_LID | BY_PORT | BY_OPTIONS | BY_CAPABILITIES | BY_CAPABILITIES2 | RESERVED,
    .query = query,
};
