/* Takes what the sweeper learns, and queues the hosts that it concerns. */
#include "core/sweep/ports/pkeys.h"
#include "core/sweep/virtual/host.h"

static bool is_on(const struct virtual_ports *step)
{
    return options_enable_vports(subnet_options(step->subnet));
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
        host_clear_fault(&visit);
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
            if (!step_has_host(step, port_ref(id, number)))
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
            host_clear_fault(&visit);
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
    if (!step_has_host(step, ref))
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
    if (!step_has_host(step, query->about))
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
        if (step_has_host(step, *ref))
            restart(step, *ref, false);
    /* It may have gained the capability. */
    VECTOR_FOR_EACH(ref, &changes->read) {
        if (!step_has_host(step, *ref))
            continue;
        struct visit visit = visit_of(step, *ref);
        if (visit.host->support != PRESENT)
            host_mark_dirty(&visit);
    }
}

void virtual_ports_take_trap(struct virtual_ports *step, struct port_ref ref,
                             const struct event *trap)
{
    if (!step_has_host(step, ref))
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
    if (!step_has_host(step, ref.port))
        return;
    struct visit visit = visit_of(step, ref.port);
    host_notes(&visit, ref.index)->must_reregister = true;
    host_wake(&visit);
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
        visits_release_waiting(step);
    return visits_advance(step);
}

bool virtual_ports_are_unknown(struct virtual_ports *step)
{
    for (port_list *list = &step->unknown; list->count; list->count--) {
        struct port_ref ref = list->items[list->count - 1];
        if (step_has_host(step, ref) && visit_of(step, ref).host->is_unknown)
            return true;
    }
    return false;
}

bool virtual_ports_are_done(const struct virtual_ports *step)
{
    return step->policy == step->subnet->policy && step->queue_start == step->queue.count &&
           !step->work.count;
}
