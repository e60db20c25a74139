/* What traps and other SMs have told us, turned into doubts for the next survey. */
#include "core/base/journal.h"
#include "core/sweep/holds.h"
#include "core/sweep/manager.h"
#include "core/sweep/reconcile/port_settings.h"
#include "core/sweep/survey/survey.h"
#include "core/wire/field.h"

/* A source that is past its rate limit is looked at no more often than this. */
#define DEFERRAL SECOND

static void doubt_everything_lightly(struct sm *sm, const char *cause)
{
    survey_doubt_all(&sm->sweep, READ_IF_CHANGED);
    sweeper_schedule(sm, "%s", cause);
}

/* A disabled port can be turned on again only if it is a switch's, and on our side of the link. */
static void disable_babbler(struct sweep *sweep, struct port_ref ref)
{
    struct port_ref peer = map_port(sweep->draft, ref)->peer;
    const struct node_work *work = node_work(sweep, ref.node);
    if (peer.node && (!work->is_switch || port_ref_equal(work->via, peer)))
        ref = peer;
    if (!node_work(sweep, ref.node)->is_switch ||
        port_ref_equal(map_port(sweep->draft, ref)->peer, sweep->draft->local))
        return;
    journal_add(LEVEL_ERROR, "disabled", map_node(sweep->draft, ref.node)->guid, ref.port,
                "disabling %s, whose link reports errors without end; enable it with ibportstate",
                port_name(sweep->draft, ref).text);
    port_settings_plan_disable(sweep, ref);
    sweep_commit(sweep);
    survey_doubt(sweep, ref, READ_PORTS);
}

static void heed_trap(struct sm *sm, const struct news *news)
{
    struct sweep *sweep = &sm->sweep;
    struct port_ref source = map_find_lid(sweep->draft, news->lid);
    const struct node *node = map_node(sweep->draft, source.node);
    if (!node || news->kind == NEWS_SUSPICION) {
        sm->agenda.has_suspicion = true;
        return;
    }
    struct name name = node_name(node);
    struct port_ref port = node->type == NODE_SWITCH ? port_ref(node->id, news->port) : source;
    bool names_a_link = port.port >= 1 && port.port <= node->port_count;

    if (news->kind == NEWS_SYSTEM_GUID)
        field_set64(draft_edit_node(sweep->draft, node->id)->info, IB_NODE_SYSTEM_GUID_F,
                    news->guid);
    else if (news->kind == NEWS_BABBLING && names_a_link &&
             sweep_options(sweep)->babbling_port_policy)
        disable_babbler(sweep, port);
    else if (news->kind == NEWS_LINK_ERRORS && names_a_link)
        holds_note_errors(sweep, port);
    else if (news->kind == NEWS_PORT_STATE || news->kind == NEWS_LOCAL_CHANGE)
        survey_doubt(sweep, source, news->kind == NEWS_PORT_STATE ? READ_PORTS : READ_ALL);
    sweeper_schedule(sm, "a trap from %s", name.text);
}

static void defer(struct agenda *agenda, const struct news *news)
{
    VECTOR_FOR_EACH(earlier, &agenda->deferred)
        if (earlier->kind == news->kind && earlier->lid == news->lid && earlier->port == news->port)
            return;
    if (!agenda->deferred.count)
        agenda->deferred_at = clock_now() + DEFERRAL;
    VECTOR_PUSH(&agenda->deferred, *news);
}

static void heed_handover(struct sm *sm, uint64_t from)
{
    if (sm->sweep.role == SM_MASTER) {
        sm->predecessor = from;
        snprintf(sm->master_reason, sizeof sm->master_reason,
                 "the former master handed over to it");
    }
    if (sm->sweep.draft->local.node)
        role_start_over(sm, "a handover");
}

/* The port has lost its LID, so no trap about it can arrive. */
static void heed_device_return(struct sm *sm)
{
    if (sm->sweep.role != SM_MASTER || !sm->sweep.draft->local.node)
        return;
    survey_doubt(&sm->sweep, sm->sweep.draft->local, READ_PORTS);
    sweeper_schedule(sm, "the return of the local device");
}

void news_read(struct sm *sm)
{
    struct agenda *agenda = &sm->agenda;
    news_list news = inbox_take(&sm->inbox);
    role_follow_state(sm);
    if (clock_now() >= agenda->deferred_at) {
        VECTOR_FOR_EACH(item, &agenda->deferred) {
            item->can_wait = false;
            VECTOR_PUSH(&news, *item);
        }
        VECTOR_FREE(&agenda->deferred);
        agenda->deferred_at = NEVER;
    }
    bool heeds_traps = sm->sweep.role == SM_MASTER && sweep_options(&sm->sweep)->sweep_on_trap;
    VECTOR_FOR_EACH(item, &news) {
        if (item->kind == NEWS_HANDOVER)
            heed_handover(sm, item->guid);
        else if (item->kind == NEWS_DEVICE_BACK)
            heed_device_return(sm);
        else if (item->kind == NEWS_STATE_ORDER || !heeds_traps)
            continue;
        else if (item->can_wait && item->kind != NEWS_BABBLING)
            defer(agenda, item);
        else
            heed_trap(sm, item);
    }
    VECTOR_FREE(&news);

    /*
     * Any host can cause a violation trap, so these bring the next light sweep forward only so far.
     */
    if (agenda->has_suspicion && clock_now() >= agenda->suspicion_at) {
        agenda->has_suspicion = false;
        agenda->suspicion_at = clock_now() + DEFERRAL;
        doubt_everything_lightly(sm, "a trap");
    }
}
