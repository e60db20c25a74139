/* Decides which host is looked at when. */
#include <sys/param.h>

#include "core/sweep/ports/lids.h"
#include "core/sweep/ports/pkeys.h"
#include "core/sweep/virtual/host.h"

/* The first is about a millisecond's work. */
enum { VISITS_PER_TURN = 128, POLLS_PER_TURN = 1024, MOST_FAILURES = 3 };

static bool is_on(const struct virtual_ports *step)
{
    return options_enable_vports(subnet_options(step->subnet));
}

static bool is_host(const struct virtual_ports *step, struct port_ref ref)
{
    return is_on(step) && survey_is_worthwhile(step->subnet, ref);
}

static void clear_fault(const struct visit *visit)
{
    if (visit_port(visit)->agent_faults & AGENT_ODD_VPORTS)
        draft_edit_port(visit->subnet->draft, visit->ref)->agent_faults &= ~AGENT_ODD_VPORTS;
}

static void read_again(const struct visit *visit)
{
    FOR_EACH_INDEX(index, visit) {
        host_notes(visit, index)->needs_info = true;
        host_notes(visit, index)->attempts = 0;
    }
    visit->host->has_info = visit->host->is_resting = visit->host->is_retrying = false;
    host_mark_dirty(visit);
}

/* For a port that is new or may have been reset. */
static void restart(struct virtual_ports *step, struct port_ref ref, bool is_in_map)
{
    struct visit visit = visit_of(step, ref);
    struct host *host = visit.host;
    bool is_running = visit_port(&visit)->state == PORT_ACTIVE;
    if (!is_running) {
        draft_remove_vports(step->subnet->draft, ref);
        clear_fault(&visit);
    }
    VECTOR_FREE(&host->notes);
    *host = (struct host){.is_queued = host->is_queued,
                          .is_waiting = host->is_waiting,
                          .was_named = host->was_named,
                          .is_unknown = is_running && !is_in_map};
    if (host->is_unknown) {
        VECTOR_PUSH(&step->unknown, ref);
        FOR_EACH_INDEX(index, &visit)
            host_notes(&visit, index)->needs_pkeys = true;
    }
    read_again(&visit);
}

/* Calls for each port that may have virtual ports. */
static void for_each_host(struct virtual_ports *step, void (*call)(const struct visit *visit))
{
    for (uint32_t id = 1; is_on(step) && id < step->subnet->draft->node_limit; id++) {
        if (step->subnet->draft->types[id] != NODE_CA)
            continue;
        FOR_EACH_ENDPORT(number, map_node(step->subnet->draft, id)) {
            if (!is_host(step, port_ref(id, number)))
                continue;
            struct visit visit = visit_of(step, port_ref(id, number));
            call(&visit);
        }
    }
}

static void begin(const struct visit *visit)
{
    restart(visit->step, visit->ref, false);
}

static void inherit(const struct visit *visit)
{
    restart(visit->step, visit->ref, true);
}

static void review(const struct visit *visit)
{
    if (host_next_index(visit, 0))
        host_wake(visit);
}

/* They are left as they are, but their keys go from the switch ports. */
static void forget_all(struct virtual_ports *step)
{
    struct map *draft = step->subnet->draft;
    client_cancel(&step->work);
    client_cancel(&step->retry_work);
    port_table_clear(&step->hosts);
    step->queue.count = step->queue_start = step->waiting.count = 0;
    step->unknown.count = step->to_poll.count = 0;
    for (uint32_t id = 1; id < draft->node_limit; id++) {
        if (draft->types[id] != NODE_CA)
            continue;
        FOR_EACH_ENDPORT(number, map_node(draft, id)) {
            struct visit visit = {step, step->subnet, port_ref(id, number), NULL};
            draft_remove_vports(draft, visit.ref);
            clear_fault(&visit);
        }
    }
}

static void follow_policy(struct virtual_ports *step)
{
    const struct policy *before = step->policy;
    bool was_on = before && options_enable_vports(&before->options);
    if (before == step->subnet->policy)
        return;
    step->policy = shared_ref(step->subnet->policy);
    shared_unref(before);
    if (is_on(step))
        for_each_host(step, was_on ? review : begin);
    else if (was_on || guid_table_count(step->subnet->draft->vport_guids))
        forget_all(step);
}

static void query_done(void *context, const struct query *query)
{
    struct virtual_ports *step = context;
    const struct receiver *receiver = query->receiver;
    struct port_ref ref = port_ref((uint32_t)query->sent.tag >> 8, query->sent.tag & UINT8_MAX);
    if (receiver == &pkey_receiver && query->sent.result != RESULT_OK)
        pkeys_distrust(bring_up_pkeys(step->bring_up), query->about);
    if (!is_host(step, ref))
        return;
    struct visit visit = visit_of(step, ref);
    if (visit.host->serial != query->sent.tag >> 32)
        return;
    bool has_ended = query->result <= RESULT_NONSENSE;
    if (receiver == &pkey_receiver)
        has_ended = true;
    else if (has_ended && receiver == &general_info_receiver)
        survey_take_general_info(&visit, query);
    else if (has_ended && receiver == &virtualization_receiver)
        survey_take_virtualization(&visit, query);
    else if (has_ended && receiver == &vport_state_receiver)
        survey_take_states(&visit, query);
    else if (has_ended && receiver == &vport_info_receiver)
        survey_take_vport_info(&visit, query);
    if (vport_modifier_index(query->smp.modifier) && receiver != &pkey_receiver)
        settings_take_reply(&visit, query);
    visit.host->has_failed |= query->result == RESULT_TIMED_OUT && !has_ended;
    visit.host->is_dirty |= !has_ended;
    visit.host->queries--;
    host_wake(&visit);
}

static void poll_done(void *context, const struct query *query)
{
    struct virtual_ports *step = context;
    if (!is_host(step, query->about))
        return;
    struct visit visit = visit_of(step, query->about);
    if (survey_poll_shows_change(&visit, query))
        host_mark_dirty(&visit);
}

static void release_host(void *host)
{
    VECTOR_FREE(&((struct host *)host)->notes);
}

struct virtual_ports *virtual_ports_new(struct subnet *subnet, struct bring_up *bring_up,
                                        struct tables *tables, bool is_inherited)
{
    struct virtual_ports *step = NEW(struct virtual_ports);
    *step = (struct virtual_ports){
        subnet,
        bring_up,
        tables,
        .hosts = {sizeof(struct host), .release = release_host},
        .work = {query_done, step, .priority = PRIORITY_BRING_UP},
        .retry_work = {query_done, step, .priority = PRIORITY_BACKGROUND, .sends_retries = true},
        .polls = {poll_done, step, .priority = PRIORITY_BACKGROUND},
    };
    subnet_open_table(subnet, &step->hosts);
    client_open(subnet, &step->work);
    client_open(subnet, &step->retry_work);
    client_open(subnet, &step->polls);
    if (is_inherited && is_on(step)) {
        step->policy = shared_ref(subnet->policy);
        for_each_host(step, inherit);
    }
    follow_policy(step);
    return step;
}

void virtual_ports_free(struct virtual_ports *step)
{
    client_close(step->subnet, &step->work);
    client_close(step->subnet, &step->retry_work);
    client_close(step->subnet, &step->polls);
    subnet_close_table(&step->hosts);
    VECTOR_FREE(&step->queue);
    VECTOR_FREE(&step->waiting);
    VECTOR_FREE(&step->unknown);
    VECTOR_FREE(&step->to_poll);
    retries_clear(&step->retries);
    VECTOR_FREE(&step->wanted.keys);
    pkey_layout_free(&step->layout);
    shared_unref(step->policy);
    free(step);
}

void virtual_ports_take_changes(struct virtual_ports *step, const struct changes *changes)
{
    if (!is_on(step))
        return;
    VECTOR_FOR_EACH(ref, &changes->reset)
        if (is_host(step, *ref))
            restart(step, *ref, false);
    /* It may have gained the capability. */
    VECTOR_FOR_EACH(ref, &changes->read) {
        if (!is_host(step, *ref))
            continue;
        struct visit visit = visit_of(step, *ref);
        if (visit.host->support != PRESENT)
            host_mark_dirty(&visit);
    }
}

void virtual_ports_take_trap(struct virtual_ports *step, struct port_ref ref,
                             const struct event *trap)
{
    if (!is_host(step, ref))
        return;
    struct visit visit = visit_of(step, ref);
    visit.host->is_retrying &= visit.host->failures >= MOST_FAILURES;
    if (trap->kind == EVENT_VPORT_STATE) {
        host_mark_dirty(&visit);
        return;
    }
    /* A trap that has not been repressed gives way to the next, which may be for another index. */
    FOR_EACH_INDEX(index, &visit) {
        host_notes(&visit, index)->needs_description = true;
        host_notes(&visit, index)->needs_info |= index == trap->index;
    }
    host_wake(&visit);
}

static void queue_poll(const struct visit *visit)
{
    VECTOR_PUSH(&visit->step->to_poll, visit->ref);
}

void virtual_ports_poll(struct virtual_ports *step)
{
    if (!step->to_poll.count && !step->polls.count)
        for_each_host(step, queue_poll);
}

static void read_in_full(const struct visit *visit)
{
    FOR_EACH_INDEX(index, visit) {
        host_notes(visit, index)->needs_description = true;
        host_notes(visit, index)->needs_pkeys = true;
    }
    if (visit->host->support == ABSENT)
        visit->host->support = UNKNOWN;
    visit->host->pkey_index = UNKNOWN;
    read_again(visit);
}

void virtual_ports_read_all(struct virtual_ports *step)
{
    for_each_host(step, read_in_full);
}

void virtual_ports_reregister(struct virtual_ports *step, struct vport_ref ref)
{
    if (!is_host(step, ref.port))
        return;
    struct visit visit = visit_of(step, ref.port);
    host_notes(&visit, ref.index)->must_reregister = true;
    host_wake(&visit);
}

/* Looking at a host. */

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

static void release_waiting(struct virtual_ports *step)
{
    size_t kept = 0;
    VECTOR_FOR_EACH(ref, &step->waiting) {
        if (!is_host(step, *ref))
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
    if (host->has_failed && !note_failure(visit))
        return false;
    if (!can_be_read(visit)) {
        host->is_unknown = false;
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
        clear_fault(visit);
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
        if (!is_host(step, ref) || !visit_of(step, ref).host->is_queued)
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
        if (!is_host(step, ref))
            continue;
        struct visit visit = visit_of(step, ref);
        poll_host(&visit);
    }
}

static void end_rests(struct virtual_ports *step)
{
    port_list due = retries_take_due(&step->retries, step->subnet->draft);
    VECTOR_FOR_EACH(ref, &due) {
        if (!is_host(step, *ref))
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

int64_t virtual_ports_advance(struct virtual_ports *step, bool may_write)
{
    follow_policy(step);
    if (!is_on(step))
        return NEVER;
    /* While other ports are being brought up, each publication is a good time to look. */
    bool has_changed = may_write != step->may_write ||
                       step->generation != step->subnet->draft->generation ||
                       bring_up_is_done(step->bring_up);
    step->may_write = may_write;
    step->generation = step->subnet->draft->generation;
    if (has_changed)
        release_waiting(step);
    end_rests(step);
    bool was_busy = step->queue_start < step->queue.count;
    visit_hosts(step);
    drop_visited(step);
    send_polls(step);
    if (was_busy && virtual_ports_are_done(step))
        pkeys_report_new_shortage(bring_up_pkeys(step->bring_up));
    if ((step->queue_start < step->queue.count && has_room(step)) ||
        (step->to_poll.count && client_has_room(&step->polls)))
        return 0;
    return retries_next(&step->retries);
}

bool virtual_ports_are_unknown(struct virtual_ports *step)
{
    for (port_list *list = &step->unknown; list->count; list->count--) {
        struct port_ref ref = list->items[list->count - 1];
        if (is_host(step, ref) && visit_of(step, ref).host->is_unknown)
            return true;
    }
    return false;
}

bool virtual_ports_are_done(const struct virtual_ports *step)
{
    return step->policy == step->subnet->policy && step->queue_start == step->queue.count &&
           !step->work.count;
}
