#include "core/sweep/keys.h"

#include <sys/param.h>

#include "core/sweep/state.h"
#include "core/wire/field.h"

struct candidates {
    unsigned count;
    uint64_t keys[MAX_PAST_KEYS + 3];
};

static void offer(struct candidates *candidates, uint64_t key)
{
    for (unsigned i = 0; i < candidates->count; i++)
        if (candidates->keys[i] == key)
            return;
    candidates->keys[candidates->count++] = key;
}

static struct candidates candidates_for(const struct subnet *subnet, uint64_t port_guid)
{
    const struct key_ring *ring = &subnet->state->keys;
    struct candidates candidates = {0};
    uint64_t recorded;
    if (guid_table_find(ring->by_port, port_guid, &recorded) && recorded)
        offer(&candidates, recorded);
    if (guid_table_find(ring->replaced, port_guid, &recorded))
        offer(&candidates, recorded);
    if (subnet_options(subnet)->m_key)
        offer(&candidates, subnet_options(subnet)->m_key);
    for (unsigned i = 0; i < ring->past_count; i++)
        offer(&candidates, ring->past[i]);
    /* A port with no key takes any, so 0 is needed only when there is no other. */
    candidates.count = MAX(candidates.count, 1);
    return candidates;
}

uint64_t keys_candidate(const struct subnet *subnet, uint64_t port_guid, unsigned attempt)
{
    struct candidates candidates = candidates_for(subnet, port_guid);
    return candidates.keys[attempt % candidates.count];
}

unsigned keys_attempts(const struct subnet *subnet)
{
    return candidates_for(subnet, 0).count + 1 + (subnet->state->keys.replaced != NULL);
}

uint64_t keys_behind(const struct subnet *subnet, struct port_ref ref, unsigned attempt)
{
    const struct node *node = map_node(subnet->draft, ref.node);
    const struct neighbor *neighbor = neighbors_find(
        &subnet->state->neighbors, node->ports[node_endport(node, ref.port)].guid, ref.port);
    return keys_candidate(subnet, neighbor ? neighbor->peer_guid : 0, attempt);
}

void keys_try_next(struct subnet *subnet, struct port_ref endport, uint64_t failed_key)
{
    if (subnet_port(subnet, endport)->m_key != failed_key)
        return;
    struct port *port = draft_edit_port(subnet->draft, endport);
    struct candidates candidates = candidates_for(subnet, port->guid);
    unsigned at = 0;
    while (at < candidates.count && candidates.keys[at] != port->m_key)
        at++;
    port->m_key = candidates.keys[at < candidates.count ? (at + 1) % candidates.count : 0];
}

/* False if the record needed no change. */
static bool record_port(struct key_ring *ring, const struct port *port, uint64_t key)
{
    uint64_t recorded = 0;
    guid_table_find(ring->by_port, port->guid, &recorded);
    if (recorded == key)
        return false;
    key_ring_remember(ring, key);
    if (port->m_key && !key_ring_remembers(ring, port->m_key))
        guid_table_put(&ring->replaced, port->guid, port->m_key);
    guid_table_put(&ring->by_port, port->guid, key);
    return true;
}

void keys_record(struct subnet *subnet, const port_list *ports)
{
    bool has_changed = false;
    VECTOR_FOR_EACH(ref, ports)
        if (subnet_port(subnet, *ref)->guid)
            has_changed |= record_port(&subnet->state->keys, subnet_port(subnet, *ref),
                                       subnet_options(subnet)->m_key);
    if (has_changed)
        state_save_keys_soon(subnet->state);
}

void keys_guard_sm_info(const struct subnet *subnet)
{
    const struct port *own = map_port(subnet->draft, subnet->draft->local);
    uint64_t shown = field_get64(own->info, IB_PORT_MKEY_F);
    unsigned protection = field_get(own->info, IB_PORT_MKEY_PROT_BITS_F);
    subnet->identity->port_key = shown || !protection ? shown : own->m_key;
    subnet->identity->port_protection = protection;
}
