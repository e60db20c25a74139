/* The edits of weftctl partition, on the sweeper's side: saved, programmed, then passed on. */
#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#include "core/base/journal.h"
#include "core/policy/partition_edits.h"
#include "core/sweep/election/edit_relay.h"
#include "core/sweep/manager.h"
#include "core/sweep/reconcile/partitions.h"
#include "sa/state.h"

void edits_start(struct sm *sm)
{
    const char *edits = policy_edits(sm->sweep.policy);
    sm->relay = edit_relay_new(&sm->identity, &sm->wakeup);
    edit_relay_set(sm->relay, edits, NULL);
    if (edits_count(edits))
        log_info("changes made with weftctl partition, which override the partition file: %zu",
                 edits_count(edits));
}

static void put_in_force(struct sm *sm, const struct policy *policy)
{
    struct sweep *sweep = &sm->sweep;
    const struct policy *before = sweep->policy;
    sweep->policy = policy;
    draft_set_policy(sweep->draft, policy);
    if (sweep->role == SM_MASTER) {
        partitions_touch_changed(sweep, before);
        sweeper_schedule(sm, "a change of partitions");
    }
    shared_unref(before);
}

int edits_change(struct sm *sm, const char *change, struct error *error)
{
    /* By the clock, so that of two masters that lost touch, the one edited last wins. */
    const char *old = policy_edits(sm->sweep.policy);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t revision =
        MAX(edits_revision(old) + 1, (uint64_t)(now.tv_sec * SECOND + now.tv_nsec) / MICROSECOND);
    char *revised = xasprintf(EDITS_REVISION "%" PRIu64 "\n%s", revision, change);
    char *edits = edits_apply(old, revised);
    const struct policy *policy = policy_with_edits(sm->sweep.policy, edits, error);
    int code = policy ? policy_save_edits(policy, error) : EINVAL;
    if (code) {
        shared_unref(policy);
    } else {
        put_in_force(sm, policy);
        edit_relay_set(sm->relay, edits, revised);
    }
    free(edits);
    free(revised);
    return code;
}

void edits_take_news(struct sm *sm)
{
    char *edits = edit_relay_take(sm->relay);
    if (!edits)
        return;
    struct error error;
    const struct policy *policy = policy_with_edits(sm->sweep.policy, edits, &error);
    if (!policy || policy_save_edits(policy, &error))
        log_warning("partition changes from another SM: %s", error.text);
    if (policy) {
        journal_add(LEVEL_INFO, "partitions", 0, 0,
                    "took the latest partition changes from another SM");
        put_in_force(sm, policy);
    }
    free(edits);
}

/* A master's counterparts are its standbys, and a standby's is the master. */
static uint16_t counterpart_lid(const struct sm *sm, const struct peer *peer)
{
    const struct map *map = sm->sweep.draft;
    const struct port *port = map_port(map, map_find_port(map, peer->sm.port_guid));
    bool is_master = sm->sweep.role == SM_MASTER;
    bool is_counterpart = (is_master || sm->sweep.role == SM_STANDBY) &&
                          peer->sm.state == (is_master ? SM_STANDBY : SM_MASTER);
    return is_counterpart && !peer->sm.key_differs && port && port->state == PORT_ACTIVE &&
                   !sweep_options(&sm->sweep)->dry_run
               ? port->lid
               : 0;
}

static int64_t offer(struct sm *sm, const struct peer *peer, bool insist)
{
    uint16_t lid = counterpart_lid(sm, peer);
    return lid ? edit_relay_offer(sm->relay, peer->sm.port_guid,
                                  sa_default_address(sm->sweep.draft, lid), insist)
               : NEVER;
}

int64_t edits_offer(struct sm *sm)
{
    int64_t next = NEVER;
    VECTOR_FOR_EACH(peer, &sm->election.peers) {
        int64_t due = offer(sm, peer, false);
        next = MIN(next, due);
    }
    return next;
}

bool edits_deliver(struct sm *sm, const struct peer *peer, bool insist)
{
    if (!counterpart_lid(sm, peer))
        return true;
    enum offer_state state;
    for (offer(sm, peer, insist);
         (state = edit_relay_state(sm->relay, peer->sm.port_guid)) == OFFER_RUNNING &&
         !sweep_is_cancelled(&sm->sweep);
         offer(sm, peer, false))
        wakeup_wait(&sm->wakeup, clock_now() + SECOND);
    /* The ring may have been meant for the main loop. */
    wakeup_signal(&sm->wakeup);
    return state == OFFER_TAKEN;
}

int edits_deliver_to_all(struct sm *sm, struct error *error)
{
    int code = 0;
    edits_offer(sm);
    VECTOR_FOR_EACH(peer, &sm->election.peers)
        if (!edits_deliver(sm, peer, false))
            code = error_set(
                error, EHOSTUNREACH,
                "the standby at %s did not take it, and would undo it by taking over",
                port_name(sm->sweep.draft, map_find_port(sm->sweep.draft, peer->sm.port_guid))
                    .text);
    return code;
}
