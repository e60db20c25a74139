/* P_Key tables: endports first, then the switch ports that enforce for them. */
#include <sys/param.h>

#include "core/sweep/steps.h"
#include "core/wire/field.h"

/* The endport whose keys this port should hold, if any. */
static struct port_ref key_source(const struct sweep *sweep, const struct node *node,
                                  unsigned number)
{
    struct port_ref peer = node->ports[number].peer;
    if (node_is_endport(node, number))
        return port_ref(node->id, number);
    bool faces_endport =
        node->type == NODE_SWITCH && peer.node && !node_work(sweep, peer.node)->is_switch;
    return faces_endport && sweep_options(sweep)->part_enforce != ENFORCE_OFF
               ? peer
               : port_ref(NO_NODE, 0);
}

static void plan_port(struct sweep *sweep, const struct node *node, unsigned number,
                      const struct wanted_pkeys *wanted)
{
    const struct port *port = &node->ports[number];
    size_t count =
        MIN(MAX(port_pkey_count(port), wanted->keys.count), node_pkey_capacity(node, number));
    for (size_t first = 0; first < count; first += PKEY_BLOCK_SIZE) {
        uint8_t block[ATTRIBUTE_SIZE] = {0};
        bool differs = false;
        for (size_t index = first; index < MIN(first + PKEY_BLOCK_SIZE, count); index++) {
            uint16_t key = index < wanted->keys.count ? wanted->keys.items[index] : 0;
            differs |= key != (index < port_pkey_count(port) ? port->pkeys[index] : 0);
            store16(block + 2 * (index - first), key);
        }
        if (differs)
            sweep_set(sweep, &pkey_receiver, port_ref(node->id, number),
                      pkey_modifier(node, number, first / PKEY_BLOCK_SIZE), block, sizeof block);
    }
}

bool partitions_reconcile(struct sweep *sweep)
{
    FOR_EACH_TOUCHED(node, sweep)
        for (unsigned number = 0; number <= node->port_count; number++)
            if (!node->ports[number].pkeys && key_source(sweep, node, number).node &&
                sweep_may_write(sweep, port_ref(node->id, number)))
                for (unsigned block = 0; block * PKEY_BLOCK_SIZE < node_pkey_capacity(node, number);
                     block++)
                    sweep_get(sweep, &pkey_receiver, port_ref(node->id, number),
                              pkey_modifier(node, number, block));
    if (!sweep_commit(sweep))
        return false;

    struct wanted_pkeys wanted = {0};
    FOR_EACH_TOUCHED(node, sweep) {
        for (unsigned number = 0; number <= node->port_count; number++) {
            struct port_ref ref = port_ref(node->id, number),
                            source = key_source(sweep, node, number);
            bool holds_keys =
                source.node && node->ports[number].pkeys && sweep_may_write(sweep, ref);
            port_work(sweep, ref)->enforce =
                holds_keys ? sweep_options(sweep)->part_enforce : ENFORCE_OFF;
            if (!holds_keys)
                continue;
            policy_wanted_pkeys(sweep->policy, sweep->draft, source, &wanted);
            plan_port(sweep, node, number, &wanted);
        }
    }
    VECTOR_FREE(&wanted.keys);
    return sweep_commit(sweep);
}
