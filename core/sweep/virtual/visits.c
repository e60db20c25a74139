/* Takes the queued hosts in turn, and moves each as far on as it can go. */
#include "core/sweep/ports/lids.h"
#include "core/sweep/ports/pkeys.h"
#include "core/sweep/virtual/host.h"

/* The first is about a millisecond's work. */
enum { VISITS_PER_TURN = 128, POLLS_PER_TURN = 1024 };

static bool can_be_read(const struct visit *visit)
{
    const struct port *port = visit_port(visit);
    return port->state == PORT_ACTIVE && !exclusion_bars_writes(port->exclusion) &&
           subnet_can_send(visit->subnet, visit->ref);
}

static bool can_be_written(const struct visit *visit)
{
    return visit->step->may_write && visit_port(visit)->lid && visit_port(visit)->pkeys;
}

static void wait_for(const struct visit *visit, enum awaited awaited)
{
    if (!visit->host->is_waiting)
        VECTOR_PUSH(&visit->step->waiting, visit->ref);
    visit->host->is_waiting = true;
    visit->host->awaited = awaited;
}

static bool can_go_on(const struct visit *visit)
{
    switch (visit->host->awaited) {
    case AWAITS_PORT:
        return can_be_read(visit);
    case AWAITS_LEAVE_TO_WRITE:
        return can_be_written(visit);
    default:
        return can_be_written(visit) &&
               (settings_readiness(visit) == SOME_ARE_READY || admission_is_open(visit));
    }
}

void visits_release_waiting(struct virtual_ports *step)
{
    size_t kept = 0;
    VECTOR_FOR_EACH(ref, &step->waiting) {
        if (!step_has_host(step, *ref))
            continue;
        struct visit visit = visit_of(step, *ref);
        bool is_idle = visit.host->is_waiting && !visit.host->queries && !visit.host->is_queued;
        if (is_idle && !can_go_on(&visit)) {
            step->waiting.items[kept++] = *ref;
            continue;
        }
        visit.host->is_waiting = false;
        if (is_idle)
            host_wake(&visit);
    }
    step->waiting.count = kept;
}

/* True if it is to be tried again at once. */
static bool note_failure(const struct visit *visit)
{
    struct host *host = visit->host;
    host->has_failed = host->has_info = host->is_unknown = false;
    host->failures += host->failures < UINT8_MAX;
    /* Adapters from before virtual ports may ignore GeneralInfo. */
    if (host->support == UNKNOWN && host->failures >= MOST_FAILURES) {
        host->support = ABSENT;
        host->failures = 0;
    }
    host->is_retrying = host->failures > 0;
    if (host->failures < MOST_FAILURES)
        return true;
    host_disagrees(visit, "does not answer the SMPs for virtual ports");
    host->is_resting = true;
    retries_add(&visit->step->retries, visit->ref,
                backoff(FIRST_RETRY, host->failures - MOST_FAILURES, LONGEST_RETRY));
    return false;
}

/* True once it is known which virtual ports the host has. */
static bool find_vports(const struct visit *visit)
{
    struct host *host = visit->host;
    if (host->has_failed && !note_failure(visit)) {
        settings_guard_switch_port(visit);
        return false;
    }
    if (!can_be_read(visit)) {
        host->is_unknown = false;
        settings_guard_switch_port(visit);
        wait_for(visit, AWAITS_PORT);
        return false;
    }
    survey_host(visit);
    host->is_unknown &= host->support != ABSENT;
    if (host->queries || host->support != PRESENT)
        return false;
    admit_vports(visit);
    return true;
}

static bool has_fault(const struct visit *visit, enum vport_fault least)
{
    FOR_EACH_INDEX(index, visit)
        if (visit_vport(visit, index)->fault >= least)
            return true;
    return false;
}

static void end_pass(const struct visit *visit, enum readiness readiness)
{
    struct host *host = visit->host;
    host->failures = 0;
    host->is_retrying = false;
    if (readiness == SOME_WAIT || has_fault(visit, VPORT_DUPLICATE_GUID))
        wait_for(visit, AWAITS_OTHERS);
    if (survey_is_whole(visit) && host->pkey_index != ABSENT && !has_fault(visit, VPORT_DISAGREES))
        host_clear_fault(visit);
}

/* True if some of its virtual ports lack only their state. */
static bool settle_vports(const struct visit *visit)
{
    struct host *host = visit->host;
    settings_read(visit);
    if (host->queries)
        return false;
    host->is_unknown = false;
    if (!can_be_written(visit)) {
        wait_for(visit, AWAITS_LEAVE_TO_WRITE);
        return false;
    }
    settings_write(visit);
    if (host->queries)
        return false;
    enum readiness readiness = settings_readiness(visit);
    if (readiness != SOME_ARE_READY)
        end_pass(visit, readiness);
    return readiness == SOME_ARE_READY;
}

static bool has_room(struct virtual_ports *step)
{
    /* Late devices must not use up the room of the others. */
    return client_has_room(&step->work) || !client_is_waiting(step->subnet, &step->work);
}

/* The hosts of one turn share a round of LIDs, and a publication. */
static void visit_hosts(struct virtual_ports *step)
{
    struct subnet *subnet = step->subnet;
    VECTOR(struct visit) found = {0};
    port_list applicants = {0};
    size_t sent = 0;
    for (unsigned visits = 0; visits < VISITS_PER_TURN && sent < VISITS_PER_TURN &&
                              step->queue_start < step->queue.count && has_room(step);
         visits++) {
        struct port_ref ref = step->queue.items[step->queue_start++];
        if (!step_has_host(step, ref) || !visit_of(step, ref).host->is_queued)
            continue;
        struct visit visit = visit_of(step, ref);
        visit.host->is_queued = false;
        if (visit.host->queries || !find_vports(&visit))
            continue;
        /* Until the end of the turn, so that nothing queues it twice. */
        visit.host->queries++;
        VECTOR_PUSH(&found, visit);
        sent += visit.host->notes.count / 4;
        if (can_be_written(&visit) && settings_lack_lids(&visit))
            VECTOR_PUSH(&applicants, ref);
    }
    if (lids_assign_virtual(subnet, &applicants))
        tables_note_growth(step->tables);

    size_t ready = 0;
    VECTOR_FOR_EACH(visit, &found) {
        visit->host->queries--;
        if (settle_vports(visit))
            found.items[ready++] = *visit;
    }
    found.count = ready;
    /* A virtual port asks the SA at the instant that it turns Active. */
    if (ready)
        subnet_publish(subnet);
    VECTOR_FOR_EACH(visit, &found) {
        settings_activate(visit);
        if (!visit->host->queries)
            end_pass(visit, NONE_LEFT);
    }
    VECTOR_FREE(&found);
    VECTOR_FREE(&applicants);
}

static void poll_host(const struct visit *visit)
{
    struct host *host = visit->host;
    if (host->support != PRESENT || host->queries || host->is_queued || host->is_resting ||
        !can_be_read(visit))
        return;
    if (survey_is_whole(visit) && !host->distrusts_states &&
        !has_fault(visit, VPORT_DUPLICATE_GUID)) {
        survey_poll(visit);
        return;
    }
    VECTOR_FOR_EACH(notes, &host->notes)
        notes->attempts = 0;
    host->is_retrying = true;
    host_mark_dirty(visit);
}

static void send_polls(struct virtual_ports *step)
{
    for (unsigned count = 0;
         count < POLLS_PER_TURN && step->to_poll.count && client_has_room(&step->polls); count++) {
        struct port_ref ref = step->to_poll.items[--step->to_poll.count];
        if (!step_has_host(step, ref))
            continue;
        struct visit visit = visit_of(step, ref);
        poll_host(&visit);
    }
}

static void end_rests(struct virtual_ports *step)
{
    port_list due = retries_take_due(&step->retries, step->subnet->draft);
    VECTOR_FOR_EACH(ref, &due) {
        if (!step_has_host(step, *ref))
            continue;
        struct visit visit = visit_of(step, *ref);
        visit.host->is_resting = false;
        host_wake(&visit);
    }
    VECTOR_FREE(&due);
}

static void drop_visited(struct virtual_ports *step)
{
    port_list *queue = &step->queue;
    if (!step->queue_start || step->queue_start < queue->count / 2)
        return;
    queue->count -= step->queue_start;
    memmove(queue->items, queue->items + step->queue_start, queue->count * sizeof *queue->items);
    step->queue_start = 0;
}

int64_t visits_advance(struct virtual_ports *step)
{
    step->has_asked_for_review = false;
    end_rests(step);
    bool was_busy = step->queue_start < step->queue.count;
    visit_hosts(step);
    drop_visited(step);
    send_polls(step);
    if (was_busy && step->queue_start == step->queue.count && !step->work.count)
        pkeys_report_new_shortage(bring_up_pkeys(step->bring_up));
    if (step->has_asked_for_review || (step->queue_start < step->queue.count && has_room(step)) ||
        (step->to_poll.count && client_has_room(&step->polls)))
        return 0;
    return retries_next(&step->retries);
}
