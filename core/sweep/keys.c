#include "core/sweep/keys.h"

#include <sys/param.h>

#include "core/base/journal.h"
#include "core/sweep/state.h"
#include "core/wire/field.h"

/* For the disk. Past this the sweep goes on, and ports keep the keys that they have. */
#define SAVE_PATIENCE (5 * SECOND)
#define SAVE_CHECK_INTERVAL (50 * MILLISECOND)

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

static struct candidates candidates_for(const struct sweep *sweep, uint64_t port_guid)
{
    const struct key_ring *ring = &sweep->state->keys;
    struct candidates candidates = {0};
    uint64_t recorded;
    if (guid_table_find(ring->by_port, port_guid, &recorded) && recorded)
        offer(&candidates, recorded);
    if (guid_table_find(ring->replaced, port_guid, &recorded))
        offer(&candidates, recorded);
    if (sweep_options(sweep)->m_key)
        offer(&candidates, sweep_options(sweep)->m_key);
    for (unsigned i = 0; i < ring->past_count; i++)
        offer(&candidates, ring->past[i]);
    /* A port with no key takes any, so 0 is needed only when there is no other. */
    candidates.count = MAX(candidates.count, 1);
    return candidates;
}

uint64_t keys_candidate(const struct sweep *sweep, uint64_t port_guid, unsigned attempt)
{
    struct candidates candidates = candidates_for(sweep, port_guid);
    return candidates.keys[attempt % candidates.count];
}

unsigned keys_attempts(const struct sweep *sweep)
{
    return candidates_for(sweep, 0).count + 1 + (sweep->state->keys.replaced != NULL);
}

uint64_t keys_behind(const struct sweep *sweep, struct port_ref ref, unsigned attempt)
{
    const struct node *node = map_node(sweep->draft, ref.node);
    const struct neighbor *neighbor = neighbors_find(
        &sweep->state->neighbors, node->ports[node_endport(node, ref.port)].guid, ref.port);
    return keys_candidate(sweep, neighbor ? neighbor->peer_guid : 0, attempt);
}

uint64_t keys_first(const struct sweep *sweep, uint64_t port_guid, const struct query *probe)
{
    /* A key that was not the first guess has just proved itself, where the first did not. */
    bool was_retry = !probe->about.node || port_work(sweep, probe->about)->probe_strikes;
    return was_retry ? probe->smp.m_key : keys_candidate(sweep, port_guid, 0);
}

bool keys_try_next(struct sweep *sweep, struct port_ref endport, unsigned failures)
{
    struct port *port = draft_edit_port(sweep->draft, endport);
    struct candidates candidates = candidates_for(sweep, port->guid);
    unsigned at = 0;
    while (at < candidates.count && candidates.keys[at] != port->m_key)
        at++;
    port->m_key = candidates.keys[at < candidates.count ? (at + 1) % candidates.count : 0];
    return failures < keys_attempts(sweep);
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

bool keys_record(struct sweep *sweep)
{
    struct state *state = sweep->state;
    bool has_changed = false;
    FOR_EACH_TOUCHED(node, sweep)
        FOR_EACH_ENDPORT(number, node)
            has_changed |=
                record_port(&state->keys, &node->ports[number], sweep_options(sweep)->m_key);
    if (has_changed)
        state_save_keys_soon(state);

    int64_t end = state->keys_are_postponed ? 0 : clock_now() + SAVE_PATIENCE;
    while (!state_keys_are_saved(state) && !state->keys_have_failed && clock_now() < end &&
           !sweep_is_cancelled(sweep))
        wakeup_wait(&state->progress, clock_now() + SAVE_CHECK_INTERVAL);
    if (state_keys_are_saved(state))
        return true;
    if (!state->keys_are_postponed)
        journal_add(LEVEL_ERROR, "unsaved-key", 0, 0,
                    "ports keep their present M_Keys until the new one is on disk in %s",
                    state->folder);
    state->keys_are_postponed = true;
    return false;
}

bool keys_can_be_set_now(struct sweep *sweep)
{
    if (!sweep->state->keys_are_postponed || !state_keys_are_saved(sweep->state))
        return false;
    sweep->state->keys_are_postponed = false;
    return true;
}

void keys_guard_sm_info(const struct sweep *sweep)
{
    const struct port *own = map_port(sweep->draft, sweep->draft->local);
    uint64_t shown = field_get64(own->info, IB_PORT_MKEY_F);
    unsigned protection = field_get(own->info, IB_PORT_MKEY_PROT_BITS_F);
    sweep->identity->port_key = shown || !protection ? shown : own->m_key;
    sweep->identity->port_protection = protection;
}
