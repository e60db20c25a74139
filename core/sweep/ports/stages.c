#include "core/sweep/ports/stages.h"

#include "core/base/journal.h"
#include "core/sweep/keys.h"
#include "core/sweep/ports/lids.h"
#include "core/sweep/ports/pkeys.h"
#include "core/sweep/ports/port_settings.h"
#include "core/sweep/ports/qos.h"
#include "core/sweep/state.h"
#include "core/wire/field.h"

/* For the disk. Past this the ports come up with the keys that they have. */
#define SAVE_PATIENCE (5 * SECOND)

enum { FDR10_LEAVE, FDR10_ENABLE, FDR10_DISABLE };

static struct subnet *subnet_of(const struct cohort *cohort)
{
    return cohort->bring_up->subnet;
}

static const struct port *port_of(const struct cohort *cohort, struct port_ref ref)
{
    return subnet_port(subnet_of(cohort), ref);
}

static bool is_on_switch(const struct cohort *cohort, struct port_ref ref)
{
    return map_is_switch(subnet_of(cohort)->draft, ref.node);
}

/* The SM's own port, or the switch that it sits in. */
static bool is_local(const struct cohort *cohort, struct port_ref ref)
{
    return port_ref_equal(ref, subnet_of(cohort)->draft->local);
}

/* The SA reads the published map, and a host asks it at the instant that it has a reason to. */
static void publish(const struct cohort *cohort)
{
    if (subnet_of(cohort)->draft->routes && tables_have_reached(cohort->bring_up->tables, 1))
        subnet_publish(subnet_of(cohort));
}

/* P_Keys. */

/*
 * LIDs are chosen before anything can fail, so that a port that is in use keeps its routes whatever
 * its device does.
 */
static bool choose_lids(struct cohort *cohort)
{
    struct bring_up *bring_up = cohort->bring_up;
    struct subnet *subnet = bring_up->subnet;
    bool afresh = !bring_up->has_assigned_lids && subnet_options(subnet)->reassign_lids;
    bring_up->has_assigned_lids = true;
    if (lids_assign(subnet, &cohort->ports, afresh))
        tables_note_growth(bring_up->tables);
    keys_record(subnet, &cohort->ports);
    cohort->wait_until = clock_now() + SAVE_PATIENCE;
    VECTOR_FOR_EACH(ref, &cohort->ports)
        if (port_of(cohort, *ref)->state == PORT_ACTIVE && ref->port)
            tables_admit_link(bring_up->tables, *ref);
    return true;
}

static enum verdict read_pkeys(struct cohort *cohort, struct port_ref ref)
{
    struct bring_up *bring_up = cohort->bring_up;
    const struct node *node = map_node(bring_up->subnet->draft, ref.node);
    if (!discovery_is_sure(bring_up->discovery, ref) ||
        (ref.port && exclusion_bars_writes(node->ports[0].exclusion)))
        return MUST_WAIT;
    if (node->ports[ref.port].guid && !lids_granted(bring_up->subnet, ref).lid) {
        progress_set_aside(bring_up, ref, EXCLUDED_NO_LID);
        return HAS_LEFT;
    }
    pkeys_read(bring_up->pkeys, &cohort->client, ref);
    return GOES_ON;
}

void stages_keep_found_partitions(struct subnet *subnet, const port_list *endports)
{
    VECTOR(struct endpoint) endpoints = {0};
    if (policy_has_partition_file(subnet->policy))
        return;
    VECTOR_FOR_EACH(ref, endports)
        FOR_EACH_ENDPOINT(endpoint, map_node(subnet->draft, ref->node))
            if (endpoint.ref.port == ref->port)
                VECTOR_PUSH(&endpoints, endpoint);
    const struct policy *policy = state_keep_found_partitions(
        subnet->state, subnet->policy, subnet->draft, endpoints.items, endpoints.count);
    if (policy)
        subnet_set_policy(subnet, policy);
    shared_unref(policy);
    VECTOR_FREE(&endpoints);
}

static bool keep_found_partitions(struct cohort *cohort)
{
    port_list endports = {0};
    VECTOR_FOR_EACH(ref, &cohort->ports)
        if (cohort_has(cohort, *ref) && port_of(cohort, *ref)->guid)
            VECTOR_PUSH(&endports, *ref);
    stages_keep_found_partitions(subnet_of(cohort), &endports);
    VECTOR_FREE(&endports);
    return true;
}

static enum verdict write_endport_pkeys(struct cohort *cohort, struct port_ref ref)
{
    if (port_of(cohort, ref)->guid)
        pkeys_write(cohort->bring_up->pkeys, &cohort->client, ref);
    return GOES_ON;
}

static bool publish_pkeys(struct cohort *cohort)
{
    if (subnet_of(cohort)->sets != cohort->sets_before)
        publish(cohort);
    return true;
}

/* A switch port that cannot hold all of its host's keys takes those that the host has been given.
 */
static enum verdict write_switch_pkeys(struct cohort *cohort, struct port_ref ref)
{
    if (!port_of(cohort, ref)->guid)
        pkeys_write(cohort->bring_up->pkeys, &cohort->client, ref);
    return GOES_ON;
}

/* LIDs and settings. */

static bool await_saved_keys(struct cohort *cohort)
{
    struct state *state = subnet_of(cohort)->state;
    if (state_keys_are_saved(state) || state->keys_are_postponed || cohort->kind == PRIORITY_REPAIR)
        return true;
    if (!state->keys_have_failed && clock_now() < cohort->wait_until)
        return false;
    journal_add(LEVEL_ERROR, "unsaved-key", 0, 0,
                "ports keep their present M_Keys until the new one is on disk in %s",
                state->folder);
    state->keys_are_postponed = true;
    return true;
}

/* Nothing is routed to a LID that its port has not acknowledged. */
static void confirm_lid(struct bring_up *bring_up, struct port_ref ref)
{
    struct subnet *subnet = bring_up->subnet;
    if (!lids_confirm(subnet, ref))
        return;
    tables_note_growth(bring_up->tables);
    if (port_ref_equal(ref, subnet->draft->local) && subnet->draft->routes)
        progress_queue_all(bring_up);
    else if (port_ref_equal(ref, subnet->draft->local) || !ref.port)
        bring_up->must_resume = true;
}

static enum verdict write_endport(struct cohort *cohort, struct port_ref ref)
{
    struct bring_up *bring_up = cohort->bring_up;
    if (!lids_granted(bring_up->subnet, ref).lid)
        return HAS_FAILED;
    port_settings_write_endport(bring_up->settings, &cohort->client, ref);
    if (bring_up->subnet->dry_run)
        confirm_lid(bring_up, ref);
    return GOES_ON;
}

/* The SM's own port goes first: the others send it traps as soon as they know its LID. */
static enum verdict write_own_lid(struct cohort *cohort, struct port_ref ref)
{
    struct port_progress *progress = progress_of(cohort->bring_up, ref);
    progress->has_pkeys = pkeys_are_in_place(cohort->bring_up->pkeys, ref);
    progress->has_failed |= !progress->has_pkeys;
    if (!progress->has_pkeys && port_of(cohort, ref)->state != PORT_ACTIVE)
        return HAS_FAILED;
    return is_local(cohort, ref) ? write_endport(cohort, ref) : GOES_ON;
}

static enum verdict write_lid(struct cohort *cohort, struct port_ref ref)
{
    if (!port_of(cohort, ref)->guid || is_local(cohort, ref))
        return GOES_ON;
    if (!port_of(cohort, subnet_of(cohort)->draft->local)->lid)
        return MUST_WAIT;
    return write_endport(cohort, ref);
}

/* It takes effect when the link next trains. */
static void write_fdr10(struct cohort *cohort, struct port_ref ref)
{
    const struct port *port = port_of(cohort, ref);
    unsigned option = subnet_options(subnet_of(cohort))->fdr10;
    bool wanted = option == FDR10_ENABLE;
    if (option == FDR10_LEAVE || !(port->fdr10 & FDR10_SUPPORTED) ||
        wanted == !!(port->fdr10 & FDR10_ENABLED))
        return;
    uint8_t data[ATTRIBUTE_SIZE] = {0};
    field_set(data, IB_MLNX_EXT_PORT_STATE_CHG_ENABLE_F, 1);
    field_set(data, IB_MLNX_EXT_PORT_LINK_SPEED_ENABLED_F, wanted);
    subnet_set(subnet_of(cohort), &cohort->client, &extended_port_receiver, ref, ref.port, data,
               sizeof data);
}

static bool has_lid(const struct cohort *cohort, struct port_ref ref)
{
    return port_of(cohort, map_endport(subnet_of(cohort)->draft, ref))->lid;
}

/* The size of a link depends on both of its ends. */
static bool knows_far_end(const struct cohort *cohort, struct port_ref ref)
{
    struct port_ref peer = port_of(cohort, ref)->peer;
    return peer.node && discovery_is_sure(cohort->bring_up->discovery, peer) &&
           port_of(cohort, peer)->state >= PORT_INIT;
}

static enum verdict write_switch_settings(struct cohort *cohort, struct port_ref ref)
{
    if (!has_lid(cohort, ref))
        return MUST_WAIT;
    if (!ref.port)
        return GOES_ON;
    if (!knows_far_end(cohort, ref))
        return MUST_WAIT;
    write_fdr10(cohort, ref);
    if (is_on_switch(cohort, ref))
        port_settings_write_switch_port(cohort->bring_up->settings, &cohort->client, ref,
                                        progress_of(cohort->bring_up, ref)->has_pkeys);
    return GOES_ON;
}

static enum verdict write_adapter_size(struct cohort *cohort, struct port_ref ref)
{
    if (is_on_switch(cohort, ref) || !port_of(cohort, ref)->peer.node ||
        !port_settings_resize_adapter(cohort->bring_up->settings, &cohort->client, ref))
        return GOES_ON;
    progress_of(cohort->bring_up, ref)->is_resetting = true;
    return MUST_WAIT;
}

/* Routes and QoS. */

/* Whether the far end has come as far as this one. */
static bool far_end_keeps_up(const struct cohort *cohort, struct port_ref ref)
{
    struct port_ref peer = port_of(cohort, ref)->peer;
    return !ref.port ||
           (peer.node && (cohort_has(cohort, peer) || port_of(cohort, peer)->state == PORT_ACTIVE));
}

static bool readmit_ports(struct cohort *cohort)
{
    struct bring_up *bring_up = cohort->bring_up;
    VECTOR_FOR_EACH(ref, &cohort->ports) {
        if (!cohort_has(cohort, *ref) || !exclusion_bars_writes(port_of(cohort, *ref)->exclusion))
            continue;
        draft_edit_port(bring_up->subnet->draft, *ref)->exclusion = NOT_EXCLUDED;
        tables_note_growth(bring_up->tables);
        bring_up->must_resume = true;
    }
    return true;
}

static enum verdict admit_link(struct cohort *cohort, struct port_ref ref)
{
    const struct port *port = port_of(cohort, ref);
    if (port->state == PORT_ACTIVE || !ref.port)
        return GOES_ON;
    if (!far_end_keeps_up(cohort, ref) || !map_link_is_usable(subnet_of(cohort)->draft, ref) ||
        !has_lid(cohort, port->peer))
        return MUST_WAIT;
    return tables_admit_link(cohort->bring_up->tables, ref) ? GOES_ON : MUST_WAIT;
}

static bool await_routes(struct cohort *cohort)
{
    struct tables *tables = cohort->bring_up->tables;
    if (!cohort->routes_ticket)
        cohort->routes_ticket = tables_ticket(tables);
    return cohort->kind == PRIORITY_REPAIR || tables_have_reached(tables, cohort->routes_ticket);
}

static enum verdict read_qos(struct cohort *cohort, struct port_ref ref)
{
    /* Only now is the SL of its route to the SM known. */
    if (port_of(cohort, ref)->lid && subnet_options(subnet_of(cohort))->routing_engine.count)
        port_settings_write_endport(cohort->bring_up->settings, &cohort->client, ref);
    struct port_progress *progress = progress_of(cohort->bring_up, ref);
    if (progress->distrusts_qos)
        port_forget_qos(draft_edit_port(subnet_of(cohort)->draft, ref));
    progress->distrusts_qos = false;
    qos_read(subnet_of(cohort), &cohort->client, ref);
    return GOES_ON;
}

static enum verdict write_qos(struct cohort *cohort, struct port_ref ref)
{
    qos_write(subnet_of(cohort), &cohort->client, ref);
    return GOES_ON;
}

static bool report_qos_refusals(struct cohort *cohort)
{
    struct bring_up *bring_up = cohort->bring_up;
    unsigned count = bring_up->qos_refusals;
    if (count && !subnet_options(bring_up->subnet)->suppress_sl2vl_mad_status_errors)
        journal_add(LEVEL_ERROR, "qos-refused", 0, 0,
                    "%u port%s refused an SL2VL or arbitration table, such as %s", count,
                    count == 1 ? "" : "s", bring_up->qos_refuser.text);
    bring_up->qos_refusals = 0;
    return true;
}

/* States. */

static bool end_is_ready(const struct cohort *cohort, struct port_ref end)
{
    const struct bring_up *bring_up = cohort->bring_up;
    return has_lid(cohort, end) && discovery_is_sure(bring_up->discovery, end) &&
           (!is_on_switch(cohort, end) || tables_cover_switch(bring_up->tables, end.node));
}

/* Whether the port may go on to Active. An enhanced port 0 is a link with one end. */
static bool belongs_up(const struct cohort *cohort, struct port_ref ref)
{
    struct port_ref peer = port_of(cohort, ref)->peer;
    if (!ref.port)
        return end_is_ready(cohort, ref);
    return far_end_keeps_up(cohort, ref) && map_link_is_usable(subnet_of(cohort)->draft, ref) &&
           end_is_ready(cohort, ref) && end_is_ready(cohort, peer) &&
           tables_allow_link(cohort->bring_up->tables, ref);
}

static enum verdict arm(struct cohort *cohort, struct port_ref ref)
{
    struct subnet *subnet = subnet_of(cohort);
    const struct port *port = port_of(cohort, ref), *peer = port_of(cohort, port->peer);
    /* A link without QoS is better than none, unless the routes need its VLs against deadlock. */
    if (port->refuses_qos && qos_routes_use_sls(subnet) && is_on_switch(cohort, ref)) {
        draft_edit_port(subnet->draft, ref)->refuses_qos = false;
        return HAS_FAILED;
    }
    if (port->state == PORT_ACTIVE)
        return GOES_ON;
    if (!belongs_up(cohort, ref))
        return MUST_WAIT;
    if (peer && (peer->mtu != port->mtu || peer->vls != port->vls) && !subnet->dry_run)
        return HAS_FAILED;
    if (port->state == PORT_INIT) {
        port_settings_write_state(subnet, &cohort->client, ref, PORT_ARMED);
        progress_of(cohort->bring_up, ref)->is_unchecked = is_on_switch(cohort, ref);
    }
    return GOES_ON;
}

/*
 * A device that was reset after its tables were written can be armed like any other, but its
 * switch shows a change. One that is reset later cannot be made Active. So this is when to look.
 */
static enum verdict look_for_reset(struct cohort *cohort, struct port_ref ref)
{
    struct port_ref port0 = port_ref(ref.node, 0);
    if (!progress_of(cohort->bring_up, ref)->is_unchecked || subnet_of(cohort)->dry_run)
        return GOES_ON;
    struct port_progress *whole = progress_of(cohort->bring_up, port0);
    if (whole->checked_by != cohort->number)
        subnet_get(subnet_of(cohort), &cohort->client, &switch_info_receiver, ref, 0);
    whole->checked_by = cohort->number;
    return GOES_ON;
}

static void look_done(struct cohort *cohort, const struct query *query)
{
    struct bring_up *bring_up = cohort->bring_up;
    const struct node *node = map_node(bring_up->subnet->draft, query->about.node);
    if (field_get(query->smp.reply, IB_SW_STATE_CHANGE_F)) {
        discovery_read(bring_up->discovery, query->about, READ_IF_CHANGED, cohort->client.priority);
        return;
    }
    for (unsigned number = 0; number <= node->port_count; number++)
        if (node->ports[number].state >= PORT_ARMED)
            progress_of(bring_up, port_ref(node->id, number))->is_unchecked = false;
    bring_up->must_resume |= cohort->stage > PROGRESS_LOOK_FOR_RESET;
}

static bool is_host(const struct cohort *cohort, struct port_ref ref)
{
    return !is_on_switch(cohort, ref) && !is_local(cohort, ref);
}

static enum verdict activate(struct cohort *cohort, struct port_ref ref)
{
    struct bring_up *bring_up = cohort->bring_up;
    const struct port *port = port_of(cohort, ref), *peer = port_of(cohort, port->peer);
    if (port->state == PORT_ACTIVE || bring_up->subnet->dry_run)
        return GOES_ON;
    if (port->state != PORT_ARMED || !belongs_up(cohort, ref) ||
        progress_of(bring_up, ref)->is_unchecked ||
        (peer && (peer->state < PORT_ARMED || progress_of(bring_up, port->peer)->is_unchecked)))
        return MUST_WAIT;
    port_settings_write_state(bring_up->subnet, &cohort->client, ref, PORT_ACTIVE);
    cohort->has_activated = true;
    return GOES_ON;
}

/* A host asks the SA at the instant that it turns Active, so the way there must be open by then. */
static enum verdict activate_backbone(struct cohort *cohort, struct port_ref ref)
{
    cohort->has_hosts_to_activate |=
        !is_on_switch(cohort, ref) && port_of(cohort, ref)->state != PORT_ACTIVE;
    return is_host(cohort, ref) ? GOES_ON : activate(cohort, ref);
}

static bool publish_hosts(struct cohort *cohort)
{
    if (cohort->has_hosts_to_activate)
        publish(cohort);
    return true;
}

static enum verdict activate_host(struct cohort *cohort, struct port_ref ref)
{
    return is_host(cohort, ref) ? activate(cohort, ref) : GOES_ON;
}

static enum verdict review(struct cohort *cohort, struct port_ref ref)
{
    struct bring_up *bring_up = cohort->bring_up;
    if (progress_of(bring_up, ref)->has_failed)
        return HAS_FAILED;
    if (port_settings_review(bring_up->settings, ref) && port_of(cohort, ref)->guid)
        VECTOR_PUSH(&bring_up->written, ref);
    progress_finish(bring_up, ref);
    return HAS_LEFT;
}

static bool report(struct cohort *cohort)
{
    if (cohort->has_activated)
        publish(cohort);
    tables_note_activation(cohort->bring_up->tables);
    port_settings_report(cohort->bring_up->settings);
    pkeys_report_shortage(cohort->bring_up->pkeys);
    return true;
}

const struct stage *stage_of(enum progress progress)
{
    static const struct stage stages[PROGRESS_END] = {
        [PROGRESS_READ_PKEYS] = {choose_lids, read_pkeys, NULL},
        [PROGRESS_ENDPORT_PKEYS] = {keep_found_partitions, write_endport_pkeys, publish_pkeys},
        [PROGRESS_SWITCH_PKEYS] = {NULL, write_switch_pkeys, NULL},
        [PROGRESS_OWN_LID] = {await_saved_keys, write_own_lid, NULL},
        [PROGRESS_LID] = {NULL, write_lid, NULL},
        [PROGRESS_SWITCH_SETTINGS] = {NULL, write_switch_settings, NULL},
        [PROGRESS_ADAPTER_SIZE] = {NULL, write_adapter_size, NULL},
        [PROGRESS_ROUTES] = {readmit_ports, admit_link, await_routes},
        [PROGRESS_READ_QOS] = {NULL, read_qos, NULL},
        [PROGRESS_QOS] = {NULL, write_qos, report_qos_refusals},
        [PROGRESS_ARM] = {NULL, arm, NULL},
        [PROGRESS_LOOK_FOR_RESET] = {NULL, look_for_reset, NULL},
        [PROGRESS_ACTIVATE_BACKBONE] = {NULL, activate_backbone, NULL},
        [PROGRESS_ACTIVATE_HOSTS] = {publish_hosts, activate_host, NULL},
        [PROGRESS_REVIEW] = {NULL, review, report},
    };
    return &stages[progress];
}

static bool qos_done(struct bring_up *bring_up, const struct query *query)
{
    struct port_ref ref = query->about;
    if (query->sent.result != RESULT_REFUSED) {
        progress_of(bring_up, ref)->distrusts_qos |= query->sent.result != RESULT_OK;
        return query->sent.result == RESULT_OK;
    }
    struct port *port = draft_edit_port(bring_up->subnet->draft, ref);
    if (!port->refuses_qos && !progress_of(bring_up, ref)->failures && !bring_up->qos_refusals++)
        bring_up->qos_refuser = port_name(bring_up->subnet->draft, ref);
    port->refuses_qos = true;
    port_forget_qos(port);
    return true;
}

static bool port_info_done(struct bring_up *bring_up, const struct query *set)
{
    struct port_ref ref = set->about;
    struct port_progress *progress = progress_of(bring_up, ref);
    const struct port *port = subnet_port(bring_up->subnet, ref);
    if (!port_settings_done(bring_up->settings, set))
        return false;
    if (progress->is_resetting && port->peer.node)
        discovery_read_link(bring_up->discovery,
                            map_is_switch(bring_up->subnet->draft, port->peer.node) &&
                                    !port_ref_equal(ref, bring_up->subnet->draft->local)
                                ? port->peer
                                : bring_up->subnet->draft->local,
                            PRIORITY_BRING_UP);
    progress->is_resetting = false;
    if (port->guid &&
        field_get(port->info, IB_PORT_LID_F) == lids_granted(bring_up->subnet, ref).lid)
        confirm_lid(bring_up, ref);
    return true;
}

bool stages_query_done(struct cohort *cohort, const struct query *query)
{
    struct bring_up *bring_up = cohort->bring_up;
    bool has_succeeded = query->sent.result == RESULT_OK;
    if (query->receiver == &port_info_receiver)
        return port_info_done(bring_up, query);
    if (query->receiver == &sl2vl_receiver || query->receiver == &arbitration_receiver)
        return qos_done(bring_up, query);
    if (query->receiver == &pkey_receiver && !has_succeeded)
        pkeys_distrust(bring_up->pkeys, query->about);
    if (query->receiver == &switch_info_receiver && has_succeeded)
        look_done(cohort, query);
    return has_succeeded;
}
