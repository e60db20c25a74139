/* The management agents of the devices, and the directed paths to them. */
#include "core/sweep/subnet_books.h"

/* A switch whose own agent hangs may not pass SMPs on either. */
static bool is_unfit_for_transit(void *subnet, uint32_t id)
{
    const struct agent *agent = agent_at(subnet, port_ref(id, 0));
    return agent->is_silent || agent->late_smps;
}

void subnet_find_paths(struct subnet *subnet, port_list *forced)
{
    if (subnet->paths.is_stale || forced)
        paths_rebuild(&subnet->paths, subnet->draft,
                      &(struct path_search){is_unfit_for_transit, subnet, forced});
}

bool subnet_reaches(struct subnet *subnet, struct port_ref ref)
{
    subnet_find_paths(subnet, NULL);
    return paths_reach(&subnet->paths, subnet->draft, ref);
}

bool subnet_is_late(struct subnet *subnet, struct port_ref ref)
{
    return agent_at(subnet, ref)->late_smps;
}

bool subnet_is_silent(struct subnet *subnet, struct port_ref ref)
{
    return agent_at(subnet, ref)->is_silent;
}

void subnet_note_timeout(struct subnet *subnet, const struct query *query)
{
    bool was_retry = query->first->sent.is_retry || query->first->sent.client->sends_retries;
    agent_at(subnet, query->about)->is_silent = true;
    VECTOR_PUSH(&subnet->timeouts, (struct timeout){map_endport(subnet->draft, query->about),
                                                    query->smp.path, query->smp.m_key, was_retry});
}

void subnet_end_silence(struct subnet *subnet, struct port_ref ref)
{
    agent_at(subnet, ref)->is_silent = false;
}
