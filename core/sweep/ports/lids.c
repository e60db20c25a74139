#include "core/sweep/ports/lids.h"

#include <sys/param.h>

#include "core/base/bitset.h"
#include "core/sweep/state.h"
#include "core/wire/field.h"

/* So much of the LID space is left to physical ports, since a host can make virtual ones at will.
 */
enum { PHYSICAL_SHARE = 32 };

struct applicant {
    struct port_ref ref;
    uint16_t index; /* of a virtual port, or 0 */
    uint16_t shown;
    uint64_t guid;
    uint64_t place; /* the GUID of its switch */
    uint8_t place_port, lmc;
    bool is_local, is_live, is_granted;
};

struct allocator {
    struct subnet *subnet;
    VECTOR(struct applicant) applicants;
    unsigned limit;                             /* every LID is below it */
    uint64_t *reserved;                         /* by LID: the port GUID on record */
    uint64_t granted[MAX_UNICAST_LID / 64 + 1]; /* bits: in this call */
    bool afresh, has_changed;
    unsigned next_free[2][MAX_LMC + 1];
};

enum source {
    FOR_MASTER,
    LIVE_AND_RECORDED,
    LIVE,
    RECORDED,
    SHOWN,
    FREE,
    RESERVED_BY_ABSENT,
    SOURCE_COUNT
};

static unsigned wanted_lmc(const struct subnet *subnet, const struct node *node)
{
    bool takes_lmc =
        node->type != NODE_SWITCH || (node->enhanced_port0 && subnet_options(subnet)->lmc_esp0);
    return takes_lmc ? subnet_options(subnet)->lmc : 0;
}

static bool range_is_unowned(const struct map *map, unsigned lid, unsigned lmc, unsigned limit)
{
    unsigned count = 1U << lmc;
    if (!lid || lid % count || lid + count > limit)
        return false;
    while (count--)
        if (map_find_lid(map, lid + count).node)
            return false;
    return true;
}

static bool is_awaiting_lid(const struct map *map, uint64_t port_guid)
{
    const struct port *port = port_guid ? map_port(map, map_find_port(map, port_guid)) : NULL;
    return port && !port->lid && !port->exclusion;
}

static bool is_available(const struct allocator *allocator, const struct applicant *applicant,
                         unsigned lid, enum source source)
{
    const struct map *map = allocator->subnet->draft;
    if (!range_is_unowned(map, lid, applicant->lmc, allocator->limit))
        return false;
    uint64_t guid = applicant->guid;
    for (unsigned at = lid; at < lid + (1U << applicant->lmc); at++) {
        uint64_t other = allocator->reserved[at] == guid ? 0 : allocator->reserved[at];
        /* A port that is present may have been granted it, and be about to take it. */
        bool is_kept = source == RESERVED_BY_ABSENT ? is_awaiting_lid(map, other)
                                                    : other && (source == SHOWN || source == FREE);
        if (is_kept || bitset_has(allocator->granted, at))
            return false;
    }
    return true;
}

static unsigned first_available(struct allocator *allocator, const struct applicant *applicant,
                                enum source source)
{
    unsigned *lid = &allocator->next_free[source == FREE][applicant->lmc];
    while (*lid < allocator->limit && !is_available(allocator, applicant, *lid, source))
        *lid += 1U << applicant->lmc;
    return *lid;
}

/* The LID that a source offers the port, or 0. */
static unsigned offer(struct allocator *allocator, const struct applicant *applicant,
                      enum source source)
{
    const struct subnet *subnet = allocator->subnet;
    uint64_t range = 0;
    guid_table_find(subnet->state->lids, applicant->guid, &range);
    unsigned recorded = lid_range_first(range), shown = applicant->shown, lid = 0;
    if (source > FOR_MASTER && source < FREE && allocator->afresh)
        return 0;

    if (source >= FREE)
        lid = first_available(allocator, applicant, source);
    else if (source == FOR_MASTER)
        lid = applicant->is_local ? subnet_options(subnet)->master_sm_lid : 0;
    else if (source == RECORDED)
        lid = recorded;
    else if (source == SHOWN)
        lid = shown;
    else if (source == LIVE ? !subnet_options(subnet)->honor_guid2lid_file : shown == recorded)
        lid = applicant->is_live ? shown : 0;
    if (applicant->index && source >= FREE &&
        lid >= allocator->limit - allocator->limit / PHYSICAL_SHARE)
        return 0;
    return is_available(allocator, applicant, lid, source) ? lid : 0;
}

static void record_range(struct allocator *allocator, uint64_t guid, unsigned lid, unsigned lmc)
{
    struct subnet *subnet = allocator->subnet;
    unsigned last = lid + (1U << lmc) - 1;
    for (unsigned at = lid; at <= last; at++) {
        uint64_t other = allocator->reserved[at], range;
        if (other != guid && guid_table_find(subnet->state->lids, other, &range) &&
            lid_range_first(range) <= at && at <= lid_range_last(range))
            guid_table_remove(&subnet->state->lids, other);
        allocator->reserved[at] = guid;
        bitset_add(allocator->granted, at);
    }
    guid_table_put(&subnet->state->lids, guid, lid_range(lid, last));
}

static void grant(struct allocator *allocator, struct applicant *applicant, unsigned lid)
{
    struct subnet *subnet = allocator->subnet;
    record_range(allocator, applicant->guid, lid, applicant->lmc);
    applicant->is_granted = true;

    if (applicant->index) {
        draft_set_vport_lid(subnet->draft, (struct vport_ref){applicant->ref, applicant->index},
                            lid);
        allocator->has_changed = true;
    } else if (applicant->is_live && applicant->shown == lid &&
               field_get(subnet_port(subnet, applicant->ref)->info, IB_PORT_LMC_F) ==
                   applicant->lmc) {
        allocator->has_changed |= lids_confirm(subnet, applicant->ref);
    }
}

/* A switch and its hosts get neighbouring LIDs, so that a repair changes few table blocks. */
static int compare_applicants(const void *left, const void *right)
{
    const struct applicant *a = left, *b = right;
    if (a->is_local != b->is_local)
        return b->is_local - a->is_local;
    if (!a->index != !b->index)
        return COMPARE(a->index, b->index);
    return a->place != b->place
               ? COMPARE(a->place, b->place)
               : COMPARE(a->place_port << 16 | a->index, b->place_port << 16 | b->index);
}

static struct applicant applicant_at(const struct map *map, struct port_ref ref)
{
    struct port_ref peer = map_port(map, ref)->peer, place = peer.node ? peer : ref;
    return (struct applicant){ref, .place = map_node(map, place.node)->guid,
                              .place_port = place.port};
}

static void find_virtual_applicants(struct allocator *allocator, const port_list *ports)
{
    const struct map *draft = allocator->subnet->draft;
    VECTOR_FOR_EACH(ref, ports) {
        FOR_EACH_VPORT(vport, map_node(draft, ref->node)) {
            if (vport->port != ref->port || !vport->guid || vport->lid || !vport_needs_lid(vport))
                continue;
            struct applicant applicant = applicant_at(draft, *ref);
            applicant.index = vport->index;
            applicant.guid = vport->guid;
            applicant.shown = load16(vport->info + VPORT_LID);
            applicant.is_live = vport_state(vport) == PORT_ACTIVE;
            VECTOR_PUSH(&allocator->applicants, applicant);
        }
    }
}

/* Whether master_sm_lid wants another LID for the SM's port, or this one from another port. */
static bool defies_master_lid(const struct subnet *subnet, struct port_ref ref)
{
    unsigned wanted = subnet_options(subnet)->master_sm_lid, lid = subnet_port(subnet, ref)->lid;
    if (port_ref_equal(ref, subnet->draft->local))
        return wanted && lid != wanted;
    return wanted && lid - wanted < 1U << subnet_options(subnet)->lmc;
}

static void find_applicants(struct allocator *allocator, const port_list *ports)
{
    struct map *draft = allocator->subnet->draft;
    VECTOR_FOR_EACH(ref, ports) {
        const struct port *port = map_port(draft, *ref);
        if (!port->guid)
            continue;
        unsigned lmc = wanted_lmc(allocator->subnet, map_node(draft, ref->node));
        if (port->lid && port->lmc == lmc && !defies_master_lid(allocator->subnet, *ref))
            continue;
        struct applicant applicant = applicant_at(draft, *ref);
        applicant.guid = port->guid;
        applicant.shown = field_get(port->info, IB_PORT_LID_F);
        applicant.lmc = lmc;
        applicant.is_local = port_ref_equal(*ref, draft->local);
        applicant.is_live = node_endport_is_live(map_node(draft, ref->node), ref->port);
        VECTOR_PUSH(&allocator->applicants, applicant);
        allocator->has_changed |= port->lid != 0;
        draft_set_lid(draft, *ref, 0, 0);
    }
}

/* A switch whose table is too small for the LIDs in use cannot join. */
static bool is_too_small(const struct map *map, const struct node *node)
{
    return node->type == NODE_SWITCH &&
           field_get(node->switch_info, IB_SW_LINEAR_FDB_CAP_F) <= map->top_lid;
}

/* The smallest table sets the limit. */
static unsigned find_limit(const struct map *map)
{
    unsigned limit = MAX_UNICAST_LID + 1;
    FOR_EACH_SWITCH(node, map)
        if (!exclusion_bars_writes(node->ports[0].exclusion) && !is_too_small(map, node))
            limit = MIN(limit, field_get(node->switch_info, IB_SW_LINEAR_FDB_CAP_F));
    return limit;
}

static void read_records(struct allocator *allocator)
{
    struct subnet *subnet = allocator->subnet;
    allocator->reserved = NEW_ARRAY(uint64_t, MAX_UNICAST_LID + 1);
    if (allocator->afresh)
        return;
    uint64_t guid, range;
    for (size_t cursor = 0; guid_table_next(subnet->state->lids, &cursor, &guid, &range);)
        for (unsigned lid = lid_range_first(range);
             lid <= MIN(lid_range_last(range), MAX_UNICAST_LID); lid++)
            allocator->reserved[lid] = guid;
}

static bool assign(struct subnet *subnet, const port_list *ports, bool afresh, bool only_virtual)
{
    struct allocator allocator = {.subnet = subnet, .afresh = afresh};
    if (!only_virtual)
        find_applicants(&allocator, ports);
    if (guid_table_count(subnet->draft->vport_guids))
        find_virtual_applicants(&allocator, ports);
    if (!allocator.applicants.count)
        return false;
    VECTOR_SORT(&allocator.applicants, compare_applicants);
    allocator.limit = find_limit(subnet->draft);
    read_records(&allocator);
    const struct guid_table *records_before = shared_ref(subnet->state->lids);

    for (enum source source = 0; source < SOURCE_COUNT; source++) {
        VECTOR_FOR_EACH(applicant, &allocator.applicants) {
            if (applicant->is_granted ||
                is_too_small(subnet->draft, map_node(subnet->draft, applicant->ref.node)))
                continue;
            unsigned lid = offer(&allocator, applicant, source);
            if (lid)
                grant(&allocator, applicant, lid);
        }
    }
    VECTOR_FOR_EACH(applicant, &allocator.applicants)
        if (!applicant->is_granted)
            guid_table_remove(&subnet->state->lids, applicant->guid);
    if (subnet->state->lids != records_before)
        state_save_lids_soon(subnet->state);
    shared_unref(records_before);
    free(allocator.reserved);
    VECTOR_FREE(&allocator.applicants);
    return allocator.has_changed;
}

void lids_record_all(struct subnet *subnet)
{
    struct allocator allocator = {.subnet = subnet};
    read_records(&allocator);
    FOR_EACH_NODE(node, subnet->draft) {
        FOR_EACH_ENDPOINT(endpoint, node)
            if (endpoint.lid && !endpoint_borrows_lid(&endpoint))
                record_range(&allocator, endpoint.guid, endpoint.lid, endpoint.lmc);
    }
    state_save_lids_soon(subnet->state);
    free(allocator.reserved);
}

bool lids_assign(struct subnet *subnet, const port_list *ports, bool afresh)
{
    return assign(subnet, ports, afresh, false);
}

bool lids_assign_virtual(struct subnet *subnet, const port_list *ports)
{
    return ports->count && assign(subnet, ports, false, true);
}

struct lid_grant lids_granted(const struct subnet *subnet, struct port_ref endport)
{
    const struct port *port = subnet_port(subnet, endport);
    if (port->lid)
        return (struct lid_grant){port->lid, port->lmc};
    uint64_t range = 0;
    unsigned lmc = wanted_lmc(subnet, map_node(subnet->draft, endport.node));
    guid_table_find(subnet->state->lids, port->guid, &range);
    bool is_free =
        range_is_unowned(subnet->draft, lid_range_first(range), lmc, MAX_UNICAST_LID + 1);
    return (struct lid_grant){is_free ? lid_range_first(range) : 0, lmc};
}

bool lids_confirm(struct subnet *subnet, struct port_ref endport)
{
    struct lid_grant grant = lids_granted(subnet, endport);
    bool is_new = grant.lid != subnet_port(subnet, endport)->lid;
    draft_set_lid(subnet->draft, endport, grant.lid, grant.lmc);
    return is_new;
}

void lids_observe(struct subnet *subnet, const port_list *ports)
{
    for (unsigned pass = 0; pass < 2; pass++) {
        VECTOR_FOR_EACH(ref, ports) {
            const struct port *port = subnet_port(subnet, *ref);
            if (!port || !port->guid)
                continue;
            unsigned lid = field_get(port->info, IB_PORT_LID_F);
            unsigned lmc = field_get(port->info, IB_PORT_LMC_F);
            if (pass == 0 && (lid != port->lid || lmc != port->lmc))
                draft_set_lid(subnet->draft, *ref, 0, 0);
            else if (pass == 1 && range_is_unowned(subnet->draft, lid, lmc, MAX_UNICAST_LID + 1))
                draft_set_lid(subnet->draft, *ref, lid, lmc);
        }
    }
}
