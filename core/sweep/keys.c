#include "core/sweep/keys.h"

#include <sys/param.h>

#include "core/base/log.h"
#include "core/sweep/state.h"
#include "core/wire/field.h"

struct candidates {
    unsigned count;
    uint64_t keys[MAX_PAST_KEYS + 2];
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
    const struct state *state = sweep->state;
    struct candidates candidates = {0};
    uint64_t recorded;
    if (guid_table_find(state->keys, port_guid, &recorded) && recorded)
        offer(&candidates, recorded);
    if (sweep_options(sweep)->m_key)
        offer(&candidates, sweep_options(sweep)->m_key);
    for (unsigned i = 0; i < state->past_key_count; i++)
        offer(&candidates, state->past_keys[i]);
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
    return candidates_for(sweep, 0).count + 1;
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

bool keys_record(struct sweep *sweep)
{
    uint64_t key = sweep_options(sweep)->m_key;
    struct guid_table *keys = shared_ref(sweep->state->keys);
    FOR_EACH_TOUCHED(node, sweep)
        FOR_EACH_ENDPORT(number, node)
            if (key || guid_table_find(keys, node->ports[number].guid, NULL))
                guid_table_put(&keys, node->ports[number].guid, key);

    struct error error;
    int code = keys == sweep->state->keys ? 0 : state_save_keys(sweep->state, keys, key, &error);
    shared_unref(keys);
    if (code && log_limit_allows(&sweep->state->log_limit))
        log_error("%s; ports keep their present M_Keys until the new one is on disk", error.text);
    return code == 0;
}
