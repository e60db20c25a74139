/*
 * VPortState only says which virtual ports to ask about, and their own VPortInfo decides. So an
 * adapter whose VPortState makes no sense merely costs more SMPs.
 */
#include <sys/param.h>

#include "core/sweep/virtual/host.h"

/* Writing 1 probably clears VPortStateChange. Writing 0 is tried next, and then a Get. */
enum { MOST_CLEARS = 2, MOST_ENABLES = 2 };

static bool is_mellanox(const struct node *node)
{
    return field_get(node->info, IB_NODE_VENDORID_F) == VENDOR_MELLANOX;
}

bool survey_is_worthwhile(const struct subnet *subnet, struct port_ref ref)
{
    const struct node *node = map_node(subnet->draft, ref.node);
    return node && node->type == NODE_CA && ref.port <= node->port_count &&
           node->ports[ref.port].guid &&
           (node->ports[ref.port].capabilities2 & CAP2_VIRTUAL_PORTS || is_mellanox(node));
}

static bool has_flag(const struct host *host, unsigned flag)
{
    return host->info[VIRTUALIZATION_FLAGS] & flag;
}

static unsigned top_index(const struct host *host)
{
    return MIN(load16(host->info + VIRTUALIZATION_TOP), MAX_VPORT_INDEX);
}

static unsigned state_blocks(const struct host *host)
{
    return top_index(host) / VPORT_STATE_BLOCK_SIZE + 1;
}

bool survey_is_whole(const struct visit *visit)
{
    const struct host *host = visit->host;
    VECTOR_FOR_EACH(notes, &host->notes)
        if (notes->needs_info)
            return false;
    return host->has_info && has_flag(host, VIRTUALIZATION_ENABLE) &&
           load16(host->info + VIRTUALIZATION_TOP) <= MAX_VPORT_INDEX;
}

static bool owes_set(const struct visit *visit)
{
    const struct host *host = visit->host;
    if (!host->has_info)
        return false;
    if (!has_flag(host, VIRTUALIZATION_ENABLE))
        return host->enables < MOST_ENABLES;
    return !visit->subnet->dry_run &&
           (host->must_reregister ||
            (has_flag(host, VIRTUALIZATION_CHANGE) && host->clears < MOST_CLEARS));
}

/* It goes before the states are read, so that no change falls between the two. */
static void set_virtualization(const struct visit *visit)
{
    struct host *host = visit->host;
    uint8_t data[ATTRIBUTE_SIZE] = {0}, flags = VIRTUALIZATION_ENABLE;
    if (!has_flag(host, VIRTUALIZATION_ENABLE))
        host->enables = visit->subnet->dry_run ? MOST_ENABLES : host->enables + 1;
    else if (has_flag(host, VIRTUALIZATION_CHANGE) && host->clears++ == 0)
        flags |= VIRTUALIZATION_CHANGE;
    memcpy(data, host->info, sizeof host->info);
    data[VIRTUALIZATION_FLAGS] = flags | (host->must_reregister ? VIRTUALIZATION_REREGISTER : 0);
    host_set(visit, &virtualization_receiver, 0, data);
}

static void begin_pass(const struct visit *visit)
{
    struct host *host = visit->host;
    host->is_dirty = host->wrote_switch_port = false;
    host->enables = host->clears = 0;
    /* The reply to the Set that clears the flag says all that a Get would. */
    host->has_info &= visit->step->may_write && !visit->subnet->dry_run;
    host->info[VIRTUALIZATION_FLAGS] |= VIRTUALIZATION_CHANGE;
}

static void suspect(const struct visit *visit, unsigned index, bool is_listed)
{
    struct vport_notes *notes = host_notes(visit, index);
    notes->needs_info = notes->is_suspect = true;
    notes->is_listed = is_listed;
}

static void read_states(const struct visit *visit)
{
    struct host *host = visit->host;
    bool is_enabled = has_flag(host, VIRTUALIZATION_ENABLE);
    host->needs_states = false;
    FOR_EACH_INDEX(index, visit)
        if (index > top_index(host) || !is_enabled)
            draft_remove_vport(visit->subnet->draft, visit_vport_ref(visit, index));
    if (!is_enabled || !top_index(host))
        return;
    for (unsigned index = 1; host->distrusts_states && index <= top_index(host); index++)
        suspect(visit, index, false);
    for (unsigned block = 0; !host->distrusts_states && block < state_blocks(host); block++)
        host_get(visit, &vport_state_receiver, block);
}

static void read_infos(const struct visit *visit)
{
    for (unsigned index = 1; index < visit->host->notes.count; index++) {
        struct vport_notes *notes = host_notes(visit, index);
        if (notes->needs_info && notes->attempts < MOST_ATTEMPTS)
            host_get(visit, &vport_info_receiver, vport_modifier(index, 0));
    }
}

/* True once, after the Sets have failed to clear the flag. */
static bool tries_clearing_get(struct host *host)
{
    bool is_time = has_flag(host, VIRTUALIZATION_CHANGE) && host->clears == MOST_CLEARS;
    host->clears += is_time;
    return is_time;
}

void survey_host(const struct visit *visit)
{
    struct host *host = visit->host;
    if (visit_port(visit)->capabilities2 & CAP2_VIRTUAL_PORTS)
        host->support = PRESENT;
    if (host->support == UNKNOWN)
        host_get(visit, &general_info_receiver, GENERAL_CAPABILITIES);
    if (host->support != PRESENT)
        return;
    if (host->is_dirty)
        begin_pass(visit);
    if (host->has_info && visit->step->may_write && owes_set(visit))
        set_virtualization(visit);
    else if (!host->has_info || tries_clearing_get(host))
        host_get(visit, &virtualization_receiver, 0);
    if (!host->queries && host->needs_states)
        read_states(visit);
    if (!host->queries)
        read_infos(visit);
}

void survey_take_general_info(const struct visit *visit, const struct query *query)
{
    struct host *host = visit->host;
    host->has_general_info = true;
    host->general_info = query->result == RESULT_OK ? load32(query->smp.reply) : 0;
    if (host->support == UNKNOWN)
        host->support = host->general_info & GENERAL_VIRTUAL_PORTS ? PRESENT : ABSENT;
}

void survey_take_virtualization(const struct visit *visit, const struct query *query)
{
    struct host *host = visit->host;
    if (query->result != RESULT_OK) {
        host->has_failed = true;
        if (host->failures)
            host_disagrees(visit, "%s VirtualizationInfo",
                           query->result == RESULT_NONSENSE ? "has an unknown form of" : "refuses");
        return;
    }
    memcpy(host->info, query->smp.reply, sizeof host->info);
    host->has_info = host->needs_states = true;
    if (query->smp.is_set && query->smp.data[VIRTUALIZATION_FLAGS] & VIRTUALIZATION_REREGISTER) {
        host->must_reregister = false;
        host->has_reregistered = true;
    }
    if (!has_flag(host, VIRTUALIZATION_ENABLE) && host->enables == MOST_ENABLES)
        host_disagrees(visit, "does not take VirtualizationEnable");
    if (load16(host->info + VIRTUALIZATION_TOP) > MAX_VPORT_INDEX)
        host_disagrees(visit, "has virtual ports above index %d", MAX_VPORT_INDEX);
}

static unsigned state_in_map(const struct visit *visit, unsigned index)
{
    const struct vport *vport = visit_vport(visit, index);
    return vport ? vport_state(vport) : PORT_DOWN;
}

static unsigned state_shown(const struct query *query, unsigned index)
{
    return MAX(vport_state_get(query->smp.reply, index % VPORT_STATE_BLOCK_SIZE), PORT_DOWN);
}

void survey_take_states(const struct visit *visit, const struct query *query)
{
    struct host *host = visit->host;
    if (query->result != RESULT_OK)
        host->distrusts_states = host->needs_states = true;
    unsigned first = query->smp.modifier * VPORT_STATE_BLOCK_SIZE;
    unsigned end = MIN(first + VPORT_STATE_BLOCK_SIZE, top_index(host) + 1);
    for (unsigned index = MAX(first, 1); !host->distrusts_states && index < end; index++) {
        unsigned shown = state_shown(query, index);
        if (shown != state_in_map(visit, index) || (shown != PORT_DOWN && shown != PORT_ACTIVE))
            suspect(visit, index, shown != PORT_DOWN);
    }
}

static void forget_vport(const struct visit *visit, unsigned index)
{
    draft_remove_vport(visit->subnet->draft, visit_vport_ref(visit, index));
    *host_notes(visit, index) = (struct vport_notes){0};
}

static void store_vport_info(const struct visit *visit, unsigned index, const uint8_t *info)
{
    struct map *draft = visit->subnet->draft;
    struct vport_ref ref = visit_vport_ref(visit, index);
    const struct vport *old = visit_vport(visit, index);
    if (old && vport_shown_guid(old) != load64(info + VPORT_GUID))
        forget_vport(visit, index);
    if (!visit_vport(visit, index))
        draft_add_vport(draft, ref);

    struct vport_notes *notes = host_notes(visit, index);
    struct vport shown = *visit_vport(visit, index);
    enum port_state before = vport_state(&shown);
    bool differs = memcmp(shown.info, info, VPORT_INFO_SIZE) != 0;
    memcpy(shown.info, info, VPORT_INFO_SIZE);
    bool is_active = vport_state(&shown) == PORT_ACTIVE;
    bool is_fresh = vport_state(&shown) < before || (notes->is_suspect && !is_active);
    if (differs)
        memcpy(draft_edit_vport(draft, ref)->info, info, VPORT_INFO_SIZE);
    if (is_fresh && shown.pkey_capacity) {
        vport_forget_tables(draft_edit_vport(draft, ref));
        draft_edit_vport(draft, ref)->pkey_capacity = 0;
        notes->was_asked_for_guids = false;
    }
    if (!vport_needs_lid(&shown))
        draft_set_vport_lid(draft, ref, 0);
    notes->needs_info = notes->is_suspect = false;
    /* It registered with another master. */
    visit->host->must_reregister |= is_active && !notes->was_activated &&
                                    !visit->host->has_reregistered &&
                                    !subnet_options(visit->subnet)->no_clients_rereg;
}

void survey_take_vport_info(const struct visit *visit, const struct query *query)
{
    unsigned index = vport_modifier_index(query->smp.modifier);
    bool is_answered = query->result == RESULT_OK;
    if (is_answered && query->smp.reply[VPORT_STATE_AND_FLAGS] >> 4 > PORT_DOWN) {
        store_vport_info(visit, index, query->smp.reply);
    } else if (is_answered || !(query->smp.is_set || host_notes(visit, index)->is_listed)) {
        forget_vport(visit, index);
    } else {
        /* It may just have left. */
        host_notes(visit, index)->needs_info = true;
        host_notes(visit, index)->is_listed = false;
        if (!query->smp.is_set && host_may_attempt(visit, index, "VPortInfo"))
            visit->host->needs_states = true;
    }
}

void survey_poll(const struct visit *visit)
{
    const struct host *host = visit->host;
    struct client *polls = &visit->step->polls;
    for (unsigned block = 0; block < state_blocks(host); block++)
        subnet_get(visit->subnet, polls, &vport_state_receiver, visit->ref, block);
    if (load16(host->info + VIRTUALIZATION_CAP) >= state_blocks(host) * VPORT_STATE_BLOCK_SIZE)
        subnet_get(visit->subnet, polls, &virtualization_receiver, visit->ref, 0);
}

bool survey_poll_shows_change(const struct visit *visit, const struct query *query)
{
    if (query->result != RESULT_OK)
        return query->result <= RESULT_NONSENSE;
    if (query->receiver == &virtualization_receiver)
        return load16(query->smp.reply + VIRTUALIZATION_TOP) !=
               load16(visit->host->info + VIRTUALIZATION_TOP);
    unsigned first = query->smp.modifier * VPORT_STATE_BLOCK_SIZE;
    for (unsigned index = MAX(first, 1); index < first + VPORT_STATE_BLOCK_SIZE; index++)
        if (state_shown(query, index) != state_in_map(visit, index))
            return true;
    return false;
}
