/* Forms the cohorts, and moves them through the stages. */
#include <sys/param.h>

#include "core/sweep/ports/pkeys.h"
#include "core/sweep/ports/port_settings.h"
#include "core/sweep/ports/stages.h"

/* About a millisecond's work, after which more urgent things get their turn. */
enum { VISITS_PER_TURN = 1024 };

struct bring_up *bring_up_new(struct subnet *subnet, struct discovery *discovery,
                              struct tables *tables)
{
    struct bring_up *bring_up = NEW(struct bring_up);
    *bring_up = (struct bring_up){subnet,
                                  discovery,
                                  tables,
                                  pkeys_new(subnet),
                                  port_settings_new(subnet),
                                  .progress.entry_size = sizeof(struct port_progress)};
    subnet_open_table(subnet, &bring_up->progress);
    return bring_up;
}

static void cohort_free(struct cohort *cohort)
{
    client_close(cohort->bring_up->subnet, &cohort->client);
    VECTOR_FREE(&cohort->ports);
    free(cohort);
}

void bring_up_free(struct bring_up *bring_up)
{
    if (!bring_up)
        return;
    VECTOR_FOR_EACH(cohort, &bring_up->cohorts)
        cohort_free(*cohort);
    VECTOR_FREE(&bring_up->cohorts);
    for (unsigned kind = 0; kind < COHORT_KINDS; kind++)
        VECTOR_FREE(&bring_up->queued[kind]);
    VECTOR_FREE(&bring_up->waiting);
    VECTOR_FREE(&bring_up->written);
    retries_clear(&bring_up->retries);
    subnet_close_table(&bring_up->progress);
    pkeys_free(bring_up->pkeys);
    port_settings_free(bring_up->settings);
    free(bring_up);
}

void bring_up_review(struct bring_up *bring_up, struct port_ref ref)
{
    struct port_progress *progress = progress_of(bring_up, ref);
    if (progress->progress >= FIRST_STAGE)
        progress->is_dirty_again = true;
    else if (progress->progress != PROGRESS_RESTING)
        progress_queue(bring_up, ref);

    /* The far end may be waiting to hear of this one. */
    struct port_ref peer = subnet_port(bring_up->subnet, ref)->peer;
    if (peer.node && progress_of(bring_up, peer)->progress == PROGRESS_WAITING)
        progress_queue(bring_up, peer);
}

void bring_up_review_all(struct bring_up *bring_up)
{
    progress_queue_all(bring_up);
}

void bring_up_restart(struct bring_up *bring_up, struct port_ref ref)
{
    struct port_progress *progress = progress_of(bring_up, ref);
    progress->is_unchecked = false;
    port_settings_forget(bring_up->settings, ref, false);
    /* Replies to what was sent before the reset may yet be recorded. */
    if (progress->queries) {
        pkeys_distrust(bring_up->pkeys, ref);
        progress->distrusts_qos = true;
    }
    progress_queue(bring_up, ref);
}

void bring_up_reregister(struct bring_up *bring_up, struct port_ref endport)
{
    port_settings_reregister(bring_up->settings, endport);
    bring_up_review(bring_up, endport);
}

void bring_up_note_introduced(struct bring_up *bring_up, struct port_ref endport)
{
    port_settings_note_introduced(bring_up->settings, endport);
}

void bring_up_inherit(struct bring_up *bring_up)
{
    port_list endports = {0};
    FOR_EACH_NODE(node, bring_up->subnet->draft) {
        for (unsigned number = 0; number <= node->port_count; number++) {
            struct port_ref ref = port_ref(node->id, number);
            progress_of(bring_up, ref)->was_in_order = node->ports[number].state == PORT_ACTIVE;
            pkeys_distrust(bring_up->pkeys, ref);
            if (node->ports[number].guid)
                VECTOR_PUSH(&endports, ref);
        }
    }
    stages_keep_found_partitions(bring_up->subnet, &endports);
    VECTOR_FREE(&endports);
}

void bring_up_resume(struct bring_up *bring_up)
{
    bring_up->must_resume = true;
}

static void query_done(void *context, const struct query *query)
{
    struct cohort *cohort = context;
    struct bring_up *bring_up = cohort->bring_up;
    struct port_ref ref = query->about;
    struct port_progress *progress = progress_of(bring_up, ref);
    bool has_succeeded = stages_query_done(cohort, query);
    progress->queries--;
    progress->has_failed |= !has_succeeded && !query->is_cancelled;
    /* What was cancelled has not been done, through no fault of the port's. */
    if (!has_succeeded && query->is_cancelled && progress->progress >= FIRST_STAGE)
        progress->progress = PROGRESS_STRAGGLING;
    if (progress->queries || progress->progress >= FIRST_STAGE)
        return;
    if (progress->has_failed && progress->progress != PROGRESS_IN_ORDER)
        progress_fail(bring_up, ref);
    else if (progress->progress == PROGRESS_STRAGGLING)
        progress_queue(bring_up, ref);
}

static void enlist(struct cohort *cohort, struct port_ref ref)
{
    struct port_progress *progress = progress_of(cohort->bring_up, ref);
    progress->progress = FIRST_STAGE;
    progress->cohort = cohort->number;
    progress->has_failed = progress->is_dirty_again = false;
    VECTOR_PUSH(&cohort->ports, ref);
}

/* The ends of a link that is not Active must be armed together. */
static void enlist_far_end(struct cohort *cohort, struct port_ref ref)
{
    const struct subnet *subnet = cohort->bring_up->subnet;
    const struct port *port = subnet_port(subnet, ref), *peer = subnet_port(subnet, port->peer);
    if (!peer || (port->state == PORT_ACTIVE && peer->state == PORT_ACTIVE))
        return;
    const struct port_progress *other = progress_of(cohort->bring_up, port->peer);
    if (!cohort_has(cohort, port->peer) && !other->queries && other->progress != PROGRESS_RESTING)
        enlist(cohort, port->peer);
    else if (other->progress >= FIRST_STAGE && !cohort_has(cohort, port->peer))
        progress_of(cohort->bring_up, port->peer)->is_dirty_again = true;
}

/* Port by port across all nodes, so that the switches work side by side. */
static void interleave(port_list *ports)
{
    size_t starts[UINT8_MAX + 2] = {0};
    VECTOR_FOR_EACH(ref, ports)
        starts[ref->port + 1]++;
    for (size_t number = 1; number < ARRAY_SIZE(starts); number++)
        starts[number] += starts[number - 1];
    struct port_ref *sorted = NEW_ARRAY(struct port_ref, ports->count);
    VECTOR_FOR_EACH(ref, ports)
        sorted[starts[ref->port]++] = *ref;
    free(ports->items);
    *ports = (port_list){sorted, ports->count, ports->count};
}

static void form_cohort(struct bring_up *bring_up, unsigned kind)
{
    struct cohort *cohort = NEW(struct cohort);
    *cohort = (struct cohort){
        .bring_up = bring_up,
        .number = ++bring_up->last_cohort,
        .kind = kind,
        .client = {query_done, cohort, kind == RETRY_COHORT ? PRIORITY_BRING_UP : kind,
                   .sends_retries = kind == RETRY_COHORT},
        .stage = FIRST_STAGE,
    };
    client_open(bring_up->subnet, &cohort->client);
    VECTOR_FOR_EACH(ref, &bring_up->queued[kind]) {
        const struct port_progress *progress =
            subnet_port(bring_up->subnet, *ref) ? progress_of(bring_up, *ref) : NULL;
        if (!progress || progress->progress != PROGRESS_QUEUED || progress->kind != kind)
            continue;
        enlist(cohort, *ref);
        enlist_far_end(cohort, *ref);
    }
    VECTOR_FREE(&bring_up->queued[kind]);
    interleave(&cohort->ports);
    VECTOR_PUSH(&bring_up->cohorts, cohort);
}

/* Routes lead into a link that has bounced, so they must leave it if it cannot come up at once. */
static void note_delay(struct cohort *cohort, struct port_ref ref)
{
    if (cohort->kind == PRIORITY_REPAIR &&
        subnet_port(cohort->bring_up->subnet, ref)->state != PORT_ACTIVE)
        tables_withhold_link(cohort->bring_up->tables, ref);
}

static void visit(struct cohort *cohort, struct port_ref ref)
{
    struct bring_up *bring_up = cohort->bring_up;
    if (!cohort_has(cohort, ref))
        return;
    struct port_progress *progress = progress_of(bring_up, ref);
    unsigned before = cohort->client.count;
    progress->progress = cohort->stage;
    enum verdict verdict = subnet_can_send(bring_up->subnet, ref)
                               ? stage_of(cohort->stage)->visit(cohort, ref)
                               : MUST_WAIT;
    progress->queries += cohort->client.count - before;
    if (verdict == MUST_WAIT)
        note_delay(cohort, ref);
    if (verdict == HAS_FAILED || (verdict == MUST_WAIT && progress->has_failed))
        progress_fail(bring_up, ref);
    else if (verdict == MUST_WAIT)
        progress_wait(bring_up, ref);
}

/* A port that is in use goes on after a failure, since it needs the rest all the same. */
static void drop_stragglers(struct cohort *cohort)
{
    struct bring_up *bring_up = cohort->bring_up;
    size_t kept = 0;
    VECTOR_FOR_EACH(ref, &cohort->ports) {
        if (!cohort_has(cohort, *ref))
            continue;
        const struct node *node = map_node(bring_up->subnet->draft, ref->node);
        struct port_progress *progress = progress_of(bring_up, *ref);
        bool is_in_use =
            ref->port ? node->ports[ref->port].state == PORT_ACTIVE : node_endport_is_live(node, 0);
        if (progress->queries) {
            progress->progress = PROGRESS_STRAGGLING;
            note_delay(cohort, *ref);
        } else if (progress->has_failed && !is_in_use) {
            progress_fail(bring_up, *ref);
        } else {
            cohort->ports.items[kept++] = *ref;
        }
    }
    cohort->ports.count = kept;
}

/* True if there is more to do at once. */
static bool advance_cohort(struct cohort *cohort)
{
    struct subnet *subnet = cohort->bring_up->subnet;
    for (unsigned visits = 0; cohort->stage < PROGRESS_END;) {
        const struct stage *stage = stage_of(cohort->stage);
        if (!cohort->has_begun_stage) {
            if (stage->begin && !stage->begin(cohort))
                return false;
            cohort->has_begun_stage = true;
            cohort->sets_before = subnet->sets;
        }
        for (; cohort->next_port < cohort->ports.count; visits++) {
            /* Late devices must not use up the room of the others. */
            if (!client_has_room(&cohort->client) && client_is_waiting(subnet, &cohort->client))
                return false;
            if (visits == VISITS_PER_TURN)
                return true;
            visit(cohort, cohort->ports.items[cohort->next_port++]);
        }
        if (client_is_waiting(subnet, &cohort->client) || (stage->end && !stage->end(cohort)))
            return false;
        drop_stragglers(cohort);
        cohort->stage = cohort->ports.count ? cohort->stage + 1 : PROGRESS_END;
        cohort->has_begun_stage = false;
        cohort->next_port = 0;
    }
    return false;
}

static bool is_running(const struct bring_up *bring_up, unsigned kind)
{
    VECTOR_FOR_EACH(cohort, &bring_up->cohorts)
        if ((*cohort)->kind == kind && (*cohort)->stage < PROGRESS_END)
            return true;
    return false;
}

static bool may_form(struct bring_up *bring_up, unsigned kind, bool may_begin)
{
    if (!bring_up->queued[kind].count)
        return false;
    if (kind == PRIORITY_REPAIR)
        return discovery_is_quiet(bring_up->discovery, PRIORITY_REPAIR);
    /* Reviews can wait for each other, and so come in large cohorts. */
    return may_begin && !(kind == PRIORITY_BACKGROUND && is_running(bring_up, kind));
}

static void release_retries(struct bring_up *bring_up)
{
    port_list due = retries_take_due(&bring_up->retries, bring_up->subnet->draft);
    VECTOR_FOR_EACH(ref, &due)
        if (progress_of(bring_up, *ref)->progress == PROGRESS_RESTING)
            progress_queue(bring_up, *ref);
    VECTOR_FREE(&due);
}

int64_t bring_up_advance(struct bring_up *bring_up, bool may_begin)
{
    release_retries(bring_up);
    if (bring_up->must_resume)
        progress_queue_waiting(bring_up);
    bring_up->must_resume = false;
    for (unsigned kind = 0; kind < COHORT_KINDS; kind++)
        if (may_form(bring_up, kind, may_begin))
            form_cohort(bring_up, kind);

    int64_t next = NEVER;
    size_t kept = 0;
    VECTOR_FOR_EACH(entry, &bring_up->cohorts) {
        struct cohort *cohort = *entry;
        if (advance_cohort(cohort))
            next = 0;
        if (cohort->stage == PROGRESS_OWN_LID && !cohort->has_begun_stage)
            next = MIN(next, cohort->wait_until);
        if (cohort->stage == PROGRESS_END && !cohort->client.count)
            cohort_free(cohort);
        else
            bring_up->cohorts.items[kept++] = cohort;
    }
    bring_up->cohorts.count = kept;

    for (unsigned kind = 0; kind < COHORT_KINDS; kind++)
        if (may_form(bring_up, kind, may_begin) || bring_up->must_resume)
            return 0;
    int64_t resets_end = port_settings_await_resets(bring_up->settings);
    return MIN(MIN(next, resets_end ? resets_end : NEVER), retries_next(&bring_up->retries));
}

bool bring_up_has_arrivals(struct bring_up *bring_up)
{
    VECTOR_FOR_EACH(entry, &bring_up->cohorts) {
        const struct cohort *cohort = *entry;
        if (cohort->kind != PRIORITY_BACKGROUND && cohort->stage <= PROGRESS_ROUTES &&
            !cohort->routes_ticket)
            return true;
    }
    return bring_up->queued[PRIORITY_BRING_UP].count;
}

bool bring_up_is_done(struct bring_up *bring_up)
{
    VECTOR_FOR_EACH(cohort, &bring_up->cohorts)
        if ((*cohort)->kind != RETRY_COHORT)
            return false;
    for (enum priority priority = 0; priority < PRIORITY_COUNT; priority++)
        if (bring_up->queued[priority].count)
            return false;
    return !bring_up->must_resume && !port_settings_await_resets(bring_up->settings);
}

enum bring_up_work bring_up_work(const struct bring_up *bring_up)
{
    VECTOR_FOR_EACH(entry, &bring_up->cohorts) {
        enum progress stage = (*entry)->stage;
        if (stage != PROGRESS_ROUTES && stage != PROGRESS_END)
            return stage < PROGRESS_OWN_LID ? WORKS_ON_PKEYS
                   : stage <= PROGRESS_LID  ? WORKS_ON_LIDS
                                            : WORKS_ON_LINKS;
    }
    return WORKS_ON_NOTHING;
}

port_list bring_up_take_written(struct bring_up *bring_up)
{
    port_list written = bring_up->written;
    bring_up->written = (port_list){0};
    return written;
}

struct pkeys *bring_up_pkeys(const struct bring_up *bring_up)
{
    return bring_up->pkeys;
}

const char *bring_up_pkey_shortage(const struct bring_up *bring_up)
{
    return pkeys_shortage(bring_up->pkeys);
}
