/* Mellanox's ExtendedPortInfo, the only place where FDR10 shows. A failed read means no FDR10. */
#include "core/map/draft.h"
#include "core/wire/field.h"
#include "receivers/receivers.h"

bool node_has_extended_port_info(const struct node *node)
{
    static const struct {
        uint16_t first, last;
    } devices[] = {{0x1003, 0x101b}, {0xa2d2, 0xa2d2}, {0xc738, 0xc73b}, {0xc839, 0xc839},
                   {0xcb20, 0xcb20}, {0xcf08, 0xcf09}, {0xd2f0, 0xd2f0}};
    unsigned device = field_get(node->info, IB_NODE_DEVID_F);
    for (size_t i = 0; i < ARRAY_SIZE(devices); i++)
        if (device >= devices[i].first && device <= devices[i].last)
            return true;
    return false;
}

static void record(struct node *node, const struct query *fact)
{
    const uint8_t *info = fact->smp.reply;
    struct port *port = &node->ports[fact->about.port];
    port->fdr10 = (field_get(info, IB_MLNX_EXT_PORT_LINK_SPEED_SUPPORTED_F) & 1) * FDR10_SUPPORTED |
                  (field_get(info, IB_MLNX_EXT_PORT_LINK_SPEED_ENABLED_F) & 1) * FDR10_ENABLED |
                  (field_get(info, IB_MLNX_EXT_PORT_LINK_SPEED_ACTIVE_F) & 1) * FDR10_ACTIVE;
    /* Decodes the rate again. */
    port_store_info(node, fact->about.port, port->info);
}

const struct receiver extended_port_receiver = {.name = "ExtendedPortInfo",
                                                .attribute = UMAD_SM_ATTR_MLNX_EXT_PORT_INFO,
                                                .record = record,
                                                .is_optional = true};
