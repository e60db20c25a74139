/*
 * LIDs. Connections have them built in, so a port that is in use keeps the LID that it shows. Next
 * comes the LID on record for the port, then any other that it shows, then a free one. The LIDs of
 * absent ports stay reserved until nothing else is left.
 */
#include <sys/param.h>

#include "core/sweep/holds.h"
#include "core/sweep/reconcile/port_settings.h"
#include "core/sweep/reconcile/steps.h"
#include "core/sweep/state.h"
#include "core/wire/field.h"

struct applicant {
    struct port_ref ref;
    uint64_t place; /* the GUID of its switch */
    uint8_t place_port, lmc;
    bool is_local;
};

struct allocator {
    struct sweep *sweep;
    VECTOR(struct applicant) applicants;
    unsigned limit;     /* every LID is below it */
    uint64_t *reserved; /* by LID: the port GUID on record */
    unsigned next_free[2][MAX_LMC + 1];
};

enum source { LIVE_AND_RECORDED, LIVE, RECORDED, SHOWN, FREE, RESERVED_BY_ABSENT, SOURCE_COUNT };

bool lids_port_is_live(const struct node *node, unsigned endport)
{
    FOR_EACH_PORT(number, node)
        if (node_endport(node, number) == endport && node->ports[number].state == PORT_ACTIVE)
            return true;
    return false;
}

static unsigned wanted_lmc(const struct sweep *sweep, const struct node *node)
{
    bool takes_lmc =
        node->type != NODE_SWITCH || (node->enhanced_port0 && sweep_options(sweep)->lmc_esp0);
    return takes_lmc ? sweep_options(sweep)->lmc : 0;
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

static bool is_available(const struct allocator *allocator, const struct applicant *applicant,
                         unsigned lid, bool overrides_records)
{
    const struct map *map = allocator->sweep->draft;
    if (!range_is_unowned(map, lid, applicant->lmc, allocator->limit))
        return false;
    uint64_t guid = map_port(map, applicant->ref)->guid;
    for (unsigned i = 0; !overrides_records && i < 1U << applicant->lmc; i++)
        if (allocator->reserved[lid + i] && allocator->reserved[lid + i] != guid)
            return false;
    return true;
}

static unsigned first_available(struct allocator *allocator, const struct applicant *applicant,
                                bool overrides_records)
{
    unsigned *lid = &allocator->next_free[overrides_records][applicant->lmc];
    while (*lid < allocator->limit && !is_available(allocator, applicant, *lid, overrides_records))
        *lid += 1U << applicant->lmc;
    return *lid;
}

/* The LID that a source offers the port, or 0. */
static unsigned offer(struct allocator *allocator, const struct applicant *applicant,
                      enum source source)
{
    const struct sweep *sweep = allocator->sweep;
    const struct node *node = map_node(sweep->draft, applicant->ref.node);
    const struct port *port = &node->ports[applicant->ref.port];
    uint64_t range = 0;
    guid_table_find(sweep->state->lids, port->guid, &range);
    unsigned recorded = lid_range_first(range), shown = field_get(port->info, IB_PORT_LID_F),
             lid = 0;
    if (source < FREE && sweep->is_first && sweep_options(sweep)->reassign_lids)
        return 0;

    if (source >= FREE)
        lid = first_available(allocator, applicant, source == RESERVED_BY_ABSENT);
    else if (source == RECORDED)
        lid = recorded;
    else if (source == SHOWN)
        lid = shown;
    else if (source == LIVE ? !sweep_options(sweep)->honor_guid2lid_file : shown == recorded)
        lid = lids_port_is_live(node, applicant->ref.port) ? shown : 0;
    return is_available(allocator, applicant, lid, source != SHOWN && source != FREE) ? lid : 0;
}

static void grant(struct allocator *allocator, const struct applicant *applicant, unsigned lid)
{
    struct sweep *sweep = allocator->sweep;
    uint64_t guid = map_port(sweep->draft, applicant->ref)->guid;
    unsigned last = lid + (1U << applicant->lmc) - 1;
    for (unsigned at = lid; at <= last; at++) {
        uint64_t other = allocator->reserved[at], range;
        if (other != guid && guid_table_find(sweep->state->lids, other, &range) &&
            lid_range_first(range) <= at && at <= lid_range_last(range))
            guid_table_remove(&sweep->state->lids, other);
        allocator->reserved[at] = guid;
    }
    guid_table_put(&sweep->state->lids, guid, lid_range(lid, last));
    draft_set_lid(sweep->draft, applicant->ref, lid, applicant->lmc);
    port_work(sweep, applicant->ref)->lid_is_new = true;
    sweep->topology_changed = true;
}

/* A switch and its hosts get neighbouring LIDs, so that a repair changes few table blocks. */
static int compare_applicants(const void *left, const void *right)
{
    const struct applicant *a = left, *b = right;
    if (a->is_local != b->is_local)
        return b->is_local - a->is_local;
    return a->place != b->place ? COMPARE(a->place, b->place)
                                : COMPARE(a->place_port, b->place_port);
}

static void find_applicants(struct allocator *allocator)
{
    struct sweep *sweep = allocator->sweep;
    FOR_EACH_TOUCHED(node, sweep) {
        uint32_t id = node->id;
        unsigned lmc = wanted_lmc(sweep, node);
        FOR_EACH_ENDPORT(number, node = map_node(sweep->draft, id)) {
            struct port_ref ref = port_ref(id, number);
            const struct port *port = &node->ports[number];
            if ((port->lid && port->lmc == lmc) || !sweep_may_write(sweep, ref))
                continue;
            struct port_ref place = port->peer.node ? port->peer : ref;
            VECTOR_PUSH(&allocator->applicants,
                        (struct applicant){ref, map_node(sweep->draft, place.node)->guid,
                                           place.port, lmc,
                                           port_ref_equal(ref, sweep->draft->local)});
            draft_set_lid(sweep->draft, ref, 0, 0);
        }
    }
    VECTOR_SORT(&allocator->applicants, compare_applicants);
}

/* The smallest table sets the limit, but a switch too small for the LIDs in use cannot join. */
static unsigned find_limit(struct sweep *sweep)
{
    unsigned limit = MAX_UNICAST_LID + 1;
    FOR_EACH_SWITCH(node, sweep->draft) {
        unsigned capacity = field_get(node->switch_info, IB_SW_LINEAR_FDB_CAP_F);
        if (exclusion_bars_writes(node->ports[0].exclusion))
            continue;
        if (capacity > sweep->draft->top_lid)
            limit = MIN(limit, capacity);
        else
            holds_set_aside(sweep, port_ref(node->id, 0), EXCLUDED_NO_LID,
                            "its forwarding table is too small for the LIDs in use");
    }
    return limit;
}

static void read_records(struct allocator *allocator)
{
    struct sweep *sweep = allocator->sweep;
    allocator->reserved = NEW_ARRAY(uint64_t, MAX_UNICAST_LID + 1);
    if (sweep->is_first && sweep_options(sweep)->reassign_lids)
        return;
    uint64_t guid, range;
    for (size_t cursor = 0; guid_table_next(sweep->state->lids, &cursor, &guid, &range);)
        for (unsigned lid = lid_range_first(range);
             lid <= MIN(lid_range_last(range), MAX_UNICAST_LID); lid++)
            allocator->reserved[lid] = guid;
}

static void assign(struct sweep *sweep)
{
    struct allocator allocator = {.sweep = sweep};
    find_applicants(&allocator);
    if (!allocator.applicants.count)
        return;
    allocator.limit = find_limit(sweep);
    read_records(&allocator);
    const struct guid_table *records_before = shared_ref(sweep->state->lids);

    for (enum source source = 0; source <= SOURCE_COUNT; source++) {
        VECTOR_FOR_EACH(applicant, &allocator.applicants) {
            if (map_port(sweep->draft, applicant->ref)->lid ||
                !sweep_may_write(sweep, applicant->ref))
                continue;
            unsigned lid = source < SOURCE_COUNT ? offer(&allocator, applicant, source) : 0;
            if (lid)
                grant(&allocator, applicant, lid);
            else if (source == SOURCE_COUNT)
                holds_set_aside(sweep, applicant->ref, EXCLUDED_NO_LID, NULL);
        }
    }
    if (sweep->state->lids != records_before)
        state_save_lids_soon(sweep->state);
    shared_unref(records_before);
    free(allocator.reserved);
    VECTOR_FREE(&allocator.applicants);
}

/* Nothing is routed to a LID that its port has not acknowledged. */
static void confirm(struct sweep *sweep, struct port_ref ref)
{
    const struct port *port = map_port(sweep->draft, ref);
    struct port_work *work = port_work(sweep, ref);
    if (!port->lid || (sweep_options(sweep)->dry_run))
        return;
    bool shows_it = field_get(port->info, IB_PORT_LID_F) == port->lid;
    if (!shows_it && !work->failed)
        sweep_blame(sweep, ref);
    if (!work->failed)
        work->introduced = true;
    else if (work->lid_is_new || !shows_it)
        draft_set_lid(sweep->draft, ref, 0, 0);
    work->lid_is_new = false;
}

bool lids_reconcile(struct sweep *sweep)
{
    uint16_t sm_lid = map_port(sweep->draft, sweep->draft->local)->lid;
    assign(sweep);
    if (!map_port(sweep->draft, sweep->draft->local)->lid)
        return false;
    if (map_port(sweep->draft, sweep->draft->local)->lid != sm_lid)
        sweep_touch_all(sweep);

    /* The SM's own port goes first: the others send it traps as soon as they know its LID. */
    port_settings_plan_endport(sweep, sweep->draft->local);
    bool is_local_set = sweep_commit(sweep);
    FOR_EACH_TOUCHED(node, sweep) {
        FOR_EACH_ENDPORT(number, node) {
            struct port_ref ref = port_ref(node->id, number);
            if (port_ref_equal(ref, sweep->draft->local) || !node->ports[number].lid)
                continue;
            sweep->is_interrupted |= !is_local_set;
            port_settings_plan_endport(sweep, ref);
        }
    }
    sweep_commit(sweep);
    FOR_EACH_TOUCHED(node, sweep) {
        uint32_t id = node->id;
        FOR_EACH_ENDPORT(number, map_node(sweep->draft, id))
            confirm(sweep, port_ref(id, number));
    }
    return sweep_commit(sweep);
}

void lids_observe(struct sweep *sweep)
{
    for (unsigned pass = 0; pass < 2; pass++) {
        FOR_EACH_TOUCHED(node, sweep) {
            uint32_t id = node->id;
            FOR_EACH_ENDPORT(number, map_node(sweep->draft, id)) {
                const struct port *port = map_port(sweep->draft, port_ref(id, number));
                unsigned lid = field_get(port->info, IB_PORT_LID_F);
                unsigned lmc = field_get(port->info, IB_PORT_LMC_F);
                if (pass == 0 && (lid != port->lid || lmc != port->lmc))
                    draft_set_lid(sweep->draft, port_ref(id, number), 0, 0);
                else if (pass == 1 && range_is_unowned(sweep->draft, lid, lmc, MAX_UNICAST_LID + 1))
                    draft_set_lid(sweep->draft, port_ref(id, number), lid, lmc);
            }
        }
    }
}
