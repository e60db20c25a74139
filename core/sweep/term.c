#include "core/sweep/term.h"

#include <sys/param.h>

#include "core/sweep/forwarding/lft_audit.h"
#include "core/sweep/forwarding/multicast.h"
#include "core/sweep/ports/alias_guids.h"
#include "core/sweep/ports/congestion.h"
#include "core/sweep/state.h"
#include "sa/sa.h"

struct term *term_begin(struct subnet *subnet, struct discovery *discovery, struct holds *holds,
                        struct congestion *congestion, struct routing_jobs *abandoned,
                        struct restore *restore, struct wakeup *wakeup)
{
    struct term *term = NEW(struct term);
    *term = (struct term){subnet, discovery, holds, congestion, .topology_has_changed = true};
    term->mft_blocks = mft_blocks_new(subnet);
    term->multicast = multicast_new(subnet, term->mft_blocks);
    term->tables = tables_new(subnet, term->mft_blocks, abandoned, wakeup);
    term->bring_up = bring_up_new(subnet, discovery, term->tables);
    term->aliases = alias_guids_new(subnet);
    /* The broadcast groups of a fabric that was running have trees already. */
    mft_blocks_use(term->mft_blocks, !subnet_options(subnet)->disable_multicast, false);
    found_partitions_survey_again(&subnet->state->found);
    term->restore = restore;
    bool is_trusted = restore && restore_trusts_tables(restore);
    term->virtual_ports = virtual_ports_new(subnet, term->bring_up, term->tables, is_trusted);
    if (is_trusted) {
        term->audit = lft_audit_new(subnet, term->tables);
        bring_up_inherit(term->bring_up);
    }
    FOR_EACH_SWITCH(node, subnet->draft)
        FOR_EACH_PORT(number, node)
            if (!is_trusted || node->ports[number].state != PORT_ACTIVE)
                tables_add_link(term->tables, port_ref(node->id, number));
    bring_up_review_all(term->bring_up);
    return term;
}

void term_end(struct term *term)
{
    if (!term)
        return;
    lft_audit_free(term->audit);
    virtual_ports_free(term->virtual_ports);
    alias_guids_free(term->aliases);
    bring_up_free(term->bring_up);
    tables_free(term->tables);
    multicast_free(term->multicast);
    mft_blocks_free(term->mft_blocks);
    free(term);
}

void term_take_changes(struct term *term, const struct changes *changes)
{
    const struct map *map = term->subnet->draft;
    VECTOR_FOR_EACH(end, &changes->new_links)
        tables_add_link(term->tables, *end);
    VECTOR_FOR_EACH(id, &changes->reset_switches)
        if (map_is_switch(map, *id))
            tables_note_reset(term->tables, *id);
    VECTOR_FOR_EACH(flap, &changes->flaps)
        holds_note_flap(term->holds, flap->a, flap->b);
    VECTOR_FOR_EACH(ref, &changes->reset)
        if (map_port(map, *ref))
            bring_up_restart(term->bring_up, *ref);
    VECTOR_FOR_EACH(ref, &changes->read)
        if (map_port(map, *ref))
            bring_up_review(term->bring_up, *ref);

    virtual_ports_take_changes(term->virtual_ports, changes);
    if (changes->has_lost)
        tables_note_loss(term->tables);
    if (changes->has_moved_endports)
        tables_note_growth(term->tables);
    if (changes->has_recovered) {
        bring_up_resume(term->bring_up);
        mft_blocks_note_recovery(term->mft_blocks);
    }
    term->topology_has_changed |=
        changes->has_lost || changes->new_links.count || changes->reset.count;
}

static void apply_holds(struct term *term)
{
    port_list changed = {0};
    holds_apply(term->holds, term->topology_has_changed, &changed);
    term->topology_has_changed = false;
    if (changed.count) {
        tables_note_holds(term->tables);
        bring_up_resume(term->bring_up);
    }
    VECTOR_FREE(&changed);
}

static void publish_and_serve(struct term *term)
{
    struct subnet *subnet = term->subnet;
    subnet_publish(subnet);
    /* In a dry run the SA stays off, or it would report to hosts and overwrite its database. */
    if (!term->is_serving && !subnet->dry_run) {
        sa_start_serving(subnet->sa);
        dispatcher_hold_sa(subnet->identity->pipeline->dispatcher, false);
        term->is_serving = term->has_sa_changes = true;
    }
}

static void follow_written_plan(struct term *term, const struct tables_progress *progress)
{
    publish_and_serve(term);
    if (progress->has_new_tree)
        multicast_mark_dirty(term->multicast, 0, MFT_BLOCK_COUNT);
    bring_up_resume(term->bring_up);
    /* New routes may change the SL2VL rows of any switch, and any port's SL to the SM. */
    if (progress->has_new_sls)
        bring_up_review_all(term->bring_up);
}

/* For the members of groups whose parameters have changed. */
static bool reregister_ports(struct term *term)
{
    struct guid_table *ports = NULL;
    sa_take_reregistrations(term->subnet->sa, &ports);
    uint64_t guid, unused;
    for (size_t cursor = 0; guid_table_next(ports, &cursor, &guid, &unused);) {
        struct port_ref ref = map_find_port(term->subnet->draft, guid);
        if (ref.node)
            bring_up_reregister(term->bring_up, ref);
        else
            virtual_ports_reregister(term->virtual_ports,
                                     map_find_vport(term->subnet->draft, guid));
    }
    bool has_any = guid_table_count(ports) > 0;
    shared_unref(ports);
    return has_any;
}

static void follow_sa(struct term *term, int64_t *next)
{
    struct subnet *subnet = term->subnet;
    if (!term->is_serving)
        return;
    if (term->has_sa_changes && reregister_ports(term))
        *next = 0;
    alias_guids_advance(term->aliases);
    if (!tables_are_current(term->tables) || subnet_options(subnet)->disable_multicast)
        return;
    int64_t due = multicast_advance(term->multicast, term->has_sa_changes);
    *next = MIN(*next, due);
    term->has_sa_changes = false;
}

static void advance_mft_blocks(struct term *term, int64_t *next)
{
    struct mft_progress progress = mft_blocks_advance(term->mft_blocks);
    multicast_mark_dirty(term->multicast, progress.first_dirty, progress.dirty_end);
    if (progress.has_cleaned)
        bring_up_resume(term->bring_up);
    *next = MIN(*next, progress.next);
}

/* These settings travel by LID, so they follow once ports are Active. */
static void configure_congestion(struct term *term)
{
    if (!term->has_configured_congestion &&
        !(bring_up_is_done(term->bring_up) && tables_are_current(term->tables)))
        return;
    port_list written = bring_up_take_written(term->bring_up);
    if (written.count || !term->has_configured_congestion || term->has_new_policy)
        congestion_configure(term->congestion, term->subnet->draft,
                             !term->has_configured_congestion, written.items, written.count);
    term->has_configured_congestion = true;
    term->has_new_policy = false;
    VECTOR_FREE(&written);
}

/* Hosts wait for this, so nothing else is done meanwhile. True once it is over. */
static bool take_over(struct term *term)
{
    if (!term->is_serving) {
        apply_holds(term);
        publish_and_serve(term);
    }
    if (!restore_announce(term->restore, term->bring_up))
        return false;
    discovery_claim_switches(term->discovery);
    restore_read_back(term->restore);
    term->restore = NULL;
    return true;
}

static void advance_audit(struct term *term, int64_t *next)
{
    if (!term->audit || !lft_audit_advance(term->audit))
        return;
    lft_audit_free(term->audit);
    term->audit = NULL;
    *next = 0;
}

/* They ask the SA as soon as they are up, and give way to a repair. */
static int64_t advance_virtual_ports(struct term *term, enum permission permission)
{
    bool were_unknown = virtual_ports_are_unknown(term->virtual_ports);
    int64_t due = virtual_ports_advance(
        term->virtual_ports, permission == MAY_WRITE_ALL && tables_are_current(term->tables) &&
                                 (term->is_serving || term->subnet->dry_run));
    return were_unknown && !virtual_ports_are_unknown(term->virtual_ports) ? 0 : due;
}

void term_advance(struct term *term, enum permission permission, int64_t *next)
{
    struct discovery *discovery = term->discovery;
    if (permission == MAY_WRITE_NOTHING ||
        (term->restore && (permission != MAY_WRITE_ALL || !take_over(term))))
        return;
    if (permission == MAY_WRITE_ALL && discovery_is_quiet(discovery, PRIORITY_BRING_UP))
        discovery_claim_switches(discovery);
    bool is_quiet = permission == MAY_WRITE_ALL && discovery_is_quiet(discovery, PRIORITY_BRING_UP);
    /* Which links are held must be known before any is brought up or routed. */
    if (is_quiet || tables_ticket(term->tables) != term->held_ticket ||
        clock_now() >= holds_next_due(term->holds))
        apply_holds(term);
    term->held_ticket = tables_ticket(term->tables);

    advance_mft_blocks(term, next);
    struct tables_progress progress =
        tables_advance(term->tables, is_quiet && !bring_up_has_arrivals(term->bring_up) &&
                                         !virtual_ports_are_unknown(term->virtual_ports));
    if (progress.has_written)
        follow_written_plan(term, &progress);
    advance_mft_blocks(term, next);

    bool had_arrivals = bring_up_has_arrivals(term->bring_up);
    uint64_t ticket = tables_ticket(term->tables);
    int64_t due = bring_up_advance(term->bring_up,
                                   is_quiet && !virtual_ports_are_unknown(term->virtual_ports));
    int64_t vports_due = advance_virtual_ports(term, permission);
    due = MIN(due, vports_due);
    if (ticket != tables_ticket(term->tables) ||
        had_arrivals != bring_up_has_arrivals(term->bring_up))
        due = 0;
    follow_sa(term, next);
    configure_congestion(term);
    advance_audit(term, next);
    *next = MIN(MIN(*next, due), MIN(progress.next, holds_next_due(term->holds)));
}

bool term_multicast_is_done(const struct term *term)
{
    bool has_trees = term->is_serving && !subnet_options(term->subnet)->disable_multicast;
    return has_trees ? multicast_is_done(term->multicast) : mft_blocks_is_done(term->mft_blocks);
}
