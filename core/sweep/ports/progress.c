#include "core/sweep/ports/progress.h"

#include "core/base/journal.h"
#include "core/sweep/keys.h"
#include "core/sweep/ports/port_settings.h"

/* One more than the keys need, since a port that refuses tuning does so twice. */
static unsigned most_failures(const struct bring_up *bring_up)
{
    return keys_attempts(bring_up->subnet) + 1;
}

static unsigned cohort_kind(struct bring_up *bring_up, struct port_ref ref)
{
    const struct map *map = bring_up->subnet->draft;
    const struct port_progress *progress = progress_of(bring_up, ref);
    if (progress->failures >= most_failures(bring_up))
        return RETRY_COHORT;
    if (map_port(map, ref)->state == PORT_ACTIVE && progress->was_in_order)
        return PRIORITY_BACKGROUND;
    /* Routes lead into a link that has bounced. */
    return progress->was_in_order && map_joins_switches(map, ref) &&
                   tables_use_link(bring_up->tables, ref)
               ? PRIORITY_REPAIR
               : PRIORITY_BRING_UP;
}

static void clear_exclusion(struct subnet *subnet, struct port_ref ref)
{
    if (exclusion_bars_writes(subnet_port(subnet, ref)->exclusion))
        draft_edit_port(subnet->draft, ref)->exclusion = NOT_EXCLUDED;
}

void progress_queue(struct bring_up *bring_up, struct port_ref ref)
{
    struct subnet *subnet = bring_up->subnet;
    const struct port *port = subnet_port(subnet, ref);
    struct port_progress *progress = progress_of(bring_up, ref);
    progress->is_dirty_again = false;
    if (!port->guid && !port->peer.node) {
        *progress = (struct port_progress){.queries = progress->queries,
                                           .is_listed_as_waiting = progress->is_listed_as_waiting};
        clear_exclusion(subnet, ref);
        subnet_mark_fault(subnet, ref, AGENT_REFUSES_SETTINGS, false);
        port_settings_forget(bring_up->settings, ref, true);
        return;
    }
    if (progress->queries) {
        progress->progress = PROGRESS_STRAGGLING;
        return;
    }
    unsigned kind = cohort_kind(bring_up, ref);
    if (progress->progress != PROGRESS_QUEUED || progress->kind != kind)
        VECTOR_PUSH(&bring_up->queued[kind], ref);
    progress->progress = PROGRESS_QUEUED;
    progress->kind = kind;
}

void progress_queue_all(struct bring_up *bring_up)
{
    FOR_EACH_NODE(node, bring_up->subnet->draft) {
        for (unsigned number = 0; number <= node->port_count; number++) {
            struct port_ref ref = port_ref(node->id, number);
            struct port_progress *progress = progress_of(bring_up, ref);
            if (progress->progress >= FIRST_STAGE)
                progress->is_dirty_again = true;
            else if (progress->progress != PROGRESS_RESTING)
                progress_queue(bring_up, ref);
        }
    }
}

void progress_wait(struct bring_up *bring_up, struct port_ref ref)
{
    struct port_progress *progress = progress_of(bring_up, ref);
    if (progress->is_dirty_again) {
        progress_queue(bring_up, ref);
        return;
    }
    log_debug("%s waits in stage %u", port_name(bring_up->subnet->draft, ref).text,
              progress->progress - FIRST_STAGE + 1);
    if (!progress->is_listed_as_waiting)
        VECTOR_PUSH(&bring_up->waiting, ref);
    progress->is_listed_as_waiting = true;
    progress->progress = PROGRESS_WAITING;
}

void progress_queue_waiting(struct bring_up *bring_up)
{
    VECTOR_FOR_EACH(ref, &bring_up->waiting) {
        if (!subnet_port(bring_up->subnet, *ref))
            continue;
        struct port_progress *progress = progress_of(bring_up, *ref);
        progress->is_listed_as_waiting = false;
        if (progress->progress == PROGRESS_WAITING)
            progress_queue(bring_up, *ref);
    }
    VECTOR_FREE(&bring_up->waiting);
}

static void rest(struct bring_up *bring_up, struct port_ref ref)
{
    const struct node *node = map_node(bring_up->subnet->draft, ref.node);
    struct port_progress *progress = progress_of(bring_up, ref);
    bool forwards = node->type == NODE_SWITCH && node_endport_is_live(node, 0);
    bool is_urgent = forwards || port_ref_equal(ref, bring_up->subnet->draft->local);
    progress->progress = PROGRESS_RESTING;
    retries_add(&bring_up->retries, ref,
                is_urgent ? FIRST_RETRY / 2
                          : backoff(FIRST_RETRY, progress->failures - most_failures(bring_up),
                                    LONGEST_RETRY));
}

void progress_set_aside(struct bring_up *bring_up, struct port_ref ref, enum exclusion exclusion)
{
    struct map *draft = bring_up->subnet->draft;
    struct port_progress *progress = progress_of(bring_up, ref);
    if (!progress->is_set_aside)
        journal_add(LEVEL_ERROR, "set-aside", map_node(draft, ref.node)->guid, ref.port,
                    "%s is left out: %s", port_name(draft, ref).text, exclusion_text(exclusion));
    progress->is_set_aside = true;
    if (progress->failures < most_failures(bring_up))
        progress->failures = most_failures(bring_up);
    else if (exclusion == EXCLUDED_NO_LID)
        progress->failures += progress->failures < UINT8_MAX;
    if (!map_port(draft, ref)->exclusion) {
        draft_edit_port(draft, ref)->exclusion = exclusion;
        draft_set_lid(draft, ref, 0, 0);
        tables_note_loss(bring_up->tables);
    }
    rest(bring_up, ref);
}

void progress_fail(struct bring_up *bring_up, struct port_ref ref)
{
    struct subnet *subnet = bring_up->subnet;
    const struct node *node = map_node(subnet->draft, ref.node);
    const struct port *port = &node->ports[ref.port];
    struct port_progress *progress = progress_of(bring_up, ref);
    progress->has_failed = false;
    /* A switch that takes no LID is at fault as a whole, and port 0 speaks for it. */
    if (node->type == NODE_SWITCH && ref.port && !node->ports[0].lid) {
        progress_wait(bring_up, ref);
        return;
    }
    if (port->state != PORT_ACTIVE && map_joins_switches(subnet->draft, ref))
        tables_withhold_link(bring_up->tables, ref);
    progress->failures += progress->failures < UINT8_MAX;
    if (progress->failures < most_failures(bring_up)) {
        progress_queue(bring_up, ref);
        return;
    }
    bool carries_traffic = ref.port ? port->state == PORT_ACTIVE : node_endport_is_live(node, 0);
    if ((carries_traffic && (port->lid || !port->guid)) ||
        port_ref_equal(ref, subnet->draft->local)) {
        subnet_mark_fault(subnet, ref, AGENT_REFUSES_SETTINGS, true);
        rest(bring_up, ref);
    } else {
        progress_set_aside(bring_up, ref, EXCLUDED_REFUSES_SETS);
    }
}

void progress_finish(struct bring_up *bring_up, struct port_ref ref)
{
    struct subnet *subnet = bring_up->subnet;
    struct port_progress *progress = progress_of(bring_up, ref);
    if (progress->is_set_aside)
        journal_add(LEVEL_INFO, "recovered", map_node(subnet->draft, ref.node)->guid, ref.port,
                    "%s works again", port_name(subnet->draft, ref).text);
    subnet_mark_fault(subnet, ref, AGENT_REFUSES_SETTINGS, false);
    progress->progress = PROGRESS_IN_ORDER;
    progress->failures = 0;
    progress->is_set_aside = false;
    progress->was_in_order = true;
    if (progress->is_dirty_again)
        progress_queue(bring_up, ref);
}
