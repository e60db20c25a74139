/*
 * P_Keys, LIDs and states. As on a physical port, a LID goes in a Set that leaves the state alone.
 * Whether Armed must come before Active is not known, so a host is given whichever it takes.
 */
#include <sys/param.h>

#include "core/base/journal.h"
#include "core/sweep/ports/pkeys.h"
#include "core/sweep/virtual/host.h"

enum { MOST_HOPS = 64 };

/* NULL unless it is admitted, and has not been given up. */
static const struct vport *in_hand(const struct visit *visit, unsigned index)
{
    const struct vport *vport = visit_vport(visit, index);
    const struct vport_notes *notes = host_notes(visit, index);
    return vport && vport->guid && !notes->needs_info && notes->attempts < MOST_ATTEMPTS ? vport
                                                                                         : NULL;
}

static struct endpoint endpoint_of(const struct visit *visit, const struct vport *vport)
{
    return endpoint_of_vport(map_node(visit->subnet->draft, visit->ref.node), vport);
}

bool settings_lack_lids(const struct visit *visit)
{
    FOR_EACH_INDEX(index, visit) {
        const struct vport *vport = in_hand(visit, index);
        if (vport && vport_needs_lid(vport) && !vport->lid)
            return true;
    }
    return false;
}

/* Reading. */

static bool may_have_aliases(const struct visit *visit, const struct vport *vport)
{
    return vport->info[VPORT_GUID_CAP] > 1 && !vport->guids &&
           !host_notes(visit, vport->index)->was_asked_for_guids;
}

static void read_vport(const struct visit *visit, const struct vport *vport)
{
    struct vport_notes *notes = host_notes(visit, vport->index);
    uint32_t modifier = vport_modifier(vport->index, 0);
    if (!vport->pkey_capacity || notes->needs_description)
        host_get(visit, &vnode_description_receiver, modifier);
    notes->needs_description = false;
    if (!vport->pkey_capacity) {
        host_get(visit, &vnode_info_receiver, modifier);
        return;
    }
    if (!vport->pkeys || notes->needs_pkeys)
        for (unsigned block = 0; block * PKEY_BLOCK_SIZE < vport->pkey_capacity; block++)
            host_get(visit, &vport_pkey_receiver, modifier | block);
    notes->needs_pkeys = false;
    if (may_have_aliases(visit, vport) && visit->host->has_general_info) {
        notes->was_asked_for_guids = true;
        if (visit->host->general_info & GENERAL_VPORT_GUIDS)
            host_get(visit, &vport_guid_receiver, modifier);
    }
}

static bool table_shows_in(const uint16_t *table, const uint8_t *block)
{
    for (size_t i = 0; i < PKEY_BLOCK_SIZE; i++) {
        uint16_t held = i < shared_size(table) / sizeof *table ? table[i] : 0;
        if ((held | load16(block + 2 * i)) & PKEY_BASE && held != load16(block + 2 * i))
            return false;
    }
    return true;
}

static unsigned absent_index(const struct host *host)
{
    return MIN(load16(host->info + VIRTUALIZATION_CAP) + 1, UINT16_MAX);
}

/*
 * If the adapter took no notice of the index, a Set would change the physical port's keys. Such a
 * one shows that port's table for an index that cannot exist.
 */
static void check_pkey_index(const struct visit *visit)
{
    if (visit->host->pkey_index == UNKNOWN)
        host_get(visit, &vport_pkey_receiver, vport_modifier(absent_index(visit->host), 0));
}

static void take_index_check(const struct visit *visit, const struct query *query)
{
    bool is_ignored =
        query->result == RESULT_OK && table_shows_in(visit_port(visit)->pkeys, query->smp.reply);
    visit->host->pkey_index = is_ignored ? ABSENT : PRESENT;
    if (is_ignored)
        host_disagrees(visit, "answers VPortPKeyTable with the physical port's table");
}

void settings_read(const struct visit *visit)
{
    bool has_any = false, needs_general_info = false;
    FOR_EACH_INDEX(index, visit) {
        const struct vport *vport = in_hand(visit, index);
        if (!vport)
            continue;
        has_any = true;
        needs_general_info |= may_have_aliases(visit, vport) && !visit->host->has_general_info;
        if (visit->host->pkey_index == ABSENT)
            host_set_fault(visit, index, VPORT_DISAGREES);
        else
            read_vport(visit, vport);
    }
    if (needs_general_info)
        host_get(visit, &general_info_receiver, GENERAL_CAPABILITIES);
    /* The physical port's own keys are known by then. */
    if (has_any && visit->step->may_write)
        check_pkey_index(visit);
}

/* Writing. */

static void set_vport_info(const struct visit *visit, const struct vport *vport,
                           enum port_state state, unsigned flags)
{
    uint8_t data[ATTRIBUTE_SIZE] = {0};
    memcpy(data, vport->info, VPORT_INFO_SIZE);
    data[VPORT_STATE_AND_FLAGS] =
        state << 4 | flags | (vport_needs_lid(vport) ? VPORT_NEEDS_LID : 0);
    if (vport_needs_lid(vport))
        store16(data + VPORT_LID, vport->lid);
    host_set(visit, &vport_info_receiver, vport_modifier(vport->index, 0), data);
}

static bool lacks_its_lid(const struct vport *vport)
{
    return vport->lid && load16(vport->info + VPORT_LID) != vport->lid;
}

static void note_lid(const struct visit *visit, unsigned index)
{
    const struct vport *vport = visit_vport(visit, index);
    struct vport_notes *notes = host_notes(visit, index);
    if (notes->ticketed_lid != vport->lid)
        notes->routes_ticket = tables_ticket(visit->step->tables);
    notes->ticketed_lid = vport->lid;
    bool has_none = vport_needs_lid(vport) && !vport->lid;
    if (has_none && vport->fault != VPORT_NO_LID)
        journal_add(LEVEL_ERROR, "vport-refused",
                    map_node(visit->subnet->draft, visit->ref.node)->guid, visit->ref.port,
                    "%s is left out: %s",
                    vport_name(visit->subnet->draft, visit_vport_ref(visit, index)).text,
                    vport_fault_text(VPORT_NO_LID));
    if (has_none || vport->fault == VPORT_NO_LID)
        host_set_fault(visit, index, has_none ? VPORT_NO_LID : VPORT_IN_ORDER);
}

static void write_vport(const struct visit *visit, unsigned index)
{
    struct virtual_ports *step = visit->step;
    const struct vport *vport = visit_vport(visit, index);
    struct vport_notes *notes = host_notes(visit, index);
    struct endpoint endpoint = endpoint_of(visit, vport);
    policy_endpoint_pkeys(visit->subnet->policy, visit->subnet->draft, &endpoint, &step->wanted);
    pkey_layout_make(&step->layout, vport->pkeys, endpoint_pkey_count(&endpoint),
                     vport->pkey_capacity, &step->wanted);
    bool has_keys = pkey_blocks_match(vport->pkeys, &step->layout);
    if (has_keys && !lacks_its_lid(vport) && !notes->must_reregister) {
        if (vport_state(vport) == PORT_ACTIVE && endpoint.lid) {
            notes->attempts = 0;
            host_set_fault(visit, index, VPORT_IN_ORDER);
        }
        return;
    }
    if (!host_may_attempt(visit, index, has_keys ? "LID" : "P_Keys"))
        return;
    visit->host->queries +=
        pkey_blocks_write(visit->subnet, host_client(visit), &vport_pkey_receiver, visit->ref,
                          vport_modifier(index, 0), vport->pkeys, &step->layout);
    if (lacks_its_lid(vport) || notes->must_reregister)
        set_vport_info(visit, vport, PORT_NO_CHANGE, notes->must_reregister ? VPORT_REREGISTER : 0);
    notes->must_reregister = false;
}

static bool switch_port_is_right(const struct visit *visit)
{
    struct port_ref facing = visit_port(visit)->peer;
    return !facing.node || !pkeys_are_enforced(visit->subnet, facing) ||
           pkeys_are_right(bring_up_pkeys(visit->step->bring_up), facing);
}

static void review_switch_port(const struct visit *visit)
{
    bring_up_review(visit->step->bring_up, visit_port(visit)->peer);
    visit->step->has_asked_for_review = true;
}

void settings_guard_switch_port(const struct visit *visit)
{
    if (host_next_index(visit, 0) && !visit->subnet->dry_run && !switch_port_is_right(visit))
        review_switch_port(visit);
}

/* A switch that does not take the keys at once is left to the bring-up of its port. */
static void write_switch_port(const struct visit *visit)
{
    struct port_ref facing = visit_port(visit)->peer;
    struct pkeys *pkeys = bring_up_pkeys(visit->step->bring_up);
    if (switch_port_is_right(visit)) {
        visit->host->wrote_switch_port = false;
        return;
    }
    struct client *client = host_client(visit);
    unsigned before = client->count;
    if (!visit->host->wrote_switch_port && subnet_port(visit->subnet, facing)->pkeys &&
        subnet_can_send(visit->subnet, facing))
        pkeys_write(pkeys, client, facing);
    visit->host->wrote_switch_port = true;
    visit->host->queries += client->count - before;
    if (client->count == before && !visit->subnet->dry_run)
        review_switch_port(visit);
}

void settings_write(const struct visit *visit)
{
    FOR_EACH_INDEX(index, visit) {
        if (!in_hand(visit, index) || visit->host->pkey_index != PRESENT)
            continue;
        note_lid(visit, index);
        write_vport(visit, index);
    }
    write_switch_port(visit);
}

/* Activating. */

/* By the tables that the switches have acknowledged. */
static bool sm_reaches(const struct visit *visit, uint16_t lid)
{
    const struct map *draft = visit->subnet->draft;
    struct port_ref at = draft->local;
    if (!map_is_switch(draft, at.node))
        at = map_port(draft, at)->peer;
    for (unsigned hops = 0; hops < MOST_HOPS && map_is_switch(draft, at.node); hops++) {
        const struct port *output =
            map_port(draft, port_ref(at.node, node_out_port(map_node(draft, at.node), lid)));
        if (!output || output->state != PORT_ACTIVE)
            return false;
        at = output->peer;
    }
    return port_ref_equal(at, visit->ref);
}

/* A fault during the writes may have cut its way, and spared that of the physical port. */
static bool is_routed(const struct visit *visit, uint16_t lid)
{
    const struct map *draft = visit->subnet->draft;
    struct endpoint owner = map_find_lid_owner(draft, lid);
    struct port_ref facing = visit_port(visit)->peer;
    if (!owner.vport)
        return owner.guid;
    return tables_have_reached(visit->step->tables,
                               host_notes(visit, owner.vport->index)->routes_ticket) &&
           (!map_is_switch(draft, facing.node) ||
            node_out_port(map_node(draft, facing.node), lid) == facing.port) &&
           (sm_reaches(visit, lid) || !sm_reaches(visit, visit_port(visit)->lid));
}

static enum readiness readiness_of(const struct visit *visit, unsigned index)
{
    const struct vport *vport = in_hand(visit, index);
    if (!vport || vport_state(vport) == PORT_ACTIVE || visit->host->pkey_index != PRESENT)
        return NONE_LEFT;
    uint16_t lid = endpoint_of(visit, vport).lid;
    if (!lid)
        return NONE_LEFT;
    return visit->subnet->dry_run || is_routed(visit, lid) ? SOME_ARE_READY : SOME_WAIT;
}

enum readiness settings_readiness(const struct visit *visit)
{
    enum readiness best = NONE_LEFT;
    FOR_EACH_INDEX(index, visit) {
        enum readiness own = readiness_of(visit, index);
        best = MAX(best, own);
    }
    bool is_blocked =
        best == SOME_ARE_READY && !visit->subnet->dry_run && !switch_port_is_right(visit);
    return is_blocked ? SOME_WAIT : best;
}

void settings_activate(const struct visit *visit)
{
    FOR_EACH_INDEX(index, visit) {
        if (readiness_of(visit, index) != SOME_ARE_READY ||
            !host_may_attempt(visit, index, "state"))
            continue;
        const struct vport *vport = visit_vport(visit, index);
        bool arms = visit->host->arms_first && vport_state(vport) == PORT_INIT;
        host_notes(visit, index)->was_activated = true;
        set_vport_info(visit, vport, arms ? PORT_ARMED : PORT_ACTIVE, 0);
    }
}

static void learn_from_state_set(const struct visit *visit, const struct query *set)
{
    unsigned index = vport_modifier_index(set->smp.modifier);
    unsigned wanted = set->smp.data[VPORT_STATE_AND_FLAGS] >> 4;
    const struct vport *vport = visit_vport(visit, index);
    if (!wanted || !vport || vport_state(vport) >= wanted)
        return;
    /* A reply may lag behind the state, and a Set that was sent twice is refused. */
    host_notes(visit, index)->needs_info = true;
    if (vport_state(vport) == PORT_INIT)
        visit->host->arms_first = wanted == PORT_ACTIVE;
}

void settings_take_reply(const struct visit *visit, const struct query *query)
{
    const struct receiver *receiver = query->receiver;
    unsigned index = vport_modifier_index(query->smp.modifier);
    bool has_ended = query->result <= RESULT_NONSENSE;
    if (receiver == &vport_info_receiver) {
        if (query->smp.is_set && has_ended)
            learn_from_state_set(visit, query);
        else if (query->smp.is_set)
            host_notes(visit, index)->needs_info = true;
    } else if (receiver == &vport_pkey_receiver && index == absent_index(visit->host)) {
        if (has_ended)
            take_index_check(visit, query);
    } else if (query->result != RESULT_OK && index <= MAX_VPORT_INDEX) {
        struct vport_notes *notes = host_notes(visit, index);
        /* It works without a name or aliases. */
        notes->needs_description |= receiver == &vnode_description_receiver && !has_ended;
        notes->was_asked_for_guids &= receiver != &vport_guid_receiver || has_ended;
        notes->needs_pkeys |= receiver == &vport_pkey_receiver;
        bool is_needed = receiver == &vport_pkey_receiver || receiver == &vnode_info_receiver;
        if (has_ended && is_needed && !notes->needs_info) {
            notes->needs_info = true;
            notes->is_listed = false;
            host_may_attempt(visit, index, receiver->name);
        }
    }
}
