#include "core/sweep/forwarding/link_drops.h"

#include "core/base/journal.h"
#include "core/sweep/ports/port_settings.h"

/* Long enough to try a few directed paths, in case it is a switch on the way that drops the SMPs.
 */
#define PATIENCE (3 * SECOND)

void link_drops_init(struct link_drops *drops, struct subnet *subnet)
{
    *drops = (struct link_drops){subnet, .client.priority = PRIORITY_REPAIR};
    client_open(subnet, &drops->client);
}

void link_drops_destroy(struct link_drops *drops)
{
    client_close(drops->subnet, &drops->client);
}

void link_drops_propose(struct link_drops *drops, const struct change *change)
{
    drops->proposal = *change;
    if (!change->drop_count || !drops->due)
        drops->due = change->drop_count ? clock_now() + PATIENCE : 0;
}

int64_t link_drops_advance(struct link_drops *drops, struct lft_writer *writer)
{
    struct subnet *subnet = drops->subnet;
    if (!drops->due || clock_now() < drops->due)
        return drops->due ? drops->due : NEVER;
    drops->due = 0;
    for (unsigned i = 0; i < drops->proposal.drop_count; i++) {
        struct port_ref end = drops->proposal.links_to_drop[i];
        if (!map_joins_switches(subnet->draft, end) || !subnet_can_send(subnet, end) ||
            subnet_port(subnet, end)->state <= PORT_INIT ||
            !lft_writer_is_fixed(writer, subnet_port(subnet, end)->peer.node))
            continue;
        journal_add(LEVEL_ERROR, "link-dropped", map_node(subnet->draft, end.node)->guid, end.port,
                    "taking down the link of %s: %s", port_name(subnet->draft, end).text,
                    drops->proposal.reason);
        port_settings_write_state(subnet, &drops->client, end, PORT_DOWN);
    }
    return NEVER;
}
