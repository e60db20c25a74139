#include "core/sweep/election/policy_watch.h"

#include "core/base/journal.h"
#include "core/sweep/reconcile/lanes.h"
#include "core/sweep/reconcile/partitions.h"
#include "core/wire/field.h"

/* Small slices leave the standby free to poll the master. */
enum { SLICE_PORTS = 256, POLLS_BETWEEN_QUIET_LAPS = 6 };

static bool is_own(const struct sweep *sweep, struct port_ref ref)
{
    return port_ref_equal(ref, sweep->draft->local);
}

/* Ports that are not Active may not have been programmed yet. */
static port_list next_slice(struct sweep *sweep, struct policy_watch *watch, bool own_port_only)
{
    port_list ports = {0};
    const struct map *map = sweep->draft;
    for (; watch->next_node < map->node_limit && ports.count < SLICE_PORTS; watch->next_node++) {
        const struct node *node = map_node(map, watch->next_node);
        if (!node || (node->type == NODE_SWITCH && !node->ports[0].lid))
            continue;
        FOR_EACH_ENDPORT(number, node) {
            struct port_ref ref = port_ref(node->id, number);
            if (node->ports[number].state == PORT_ACTIVE && sweep_may_write(sweep, ref) &&
                (!own_port_only || is_own(sweep, ref)))
                VECTOR_PUSH(&ports, ref);
        }
    }
    return ports;
}

static void read_slice(struct sweep *sweep, const port_list *ports)
{
    VECTOR_FOR_EACH(ref, ports) {
        const struct node *node = map_node(sweep->draft, ref->node);
        partitions_plan_read(sweep, *ref);
        if (is_own(sweep, *ref) && sweep_options(sweep)->qos && node->type != NODE_SWITCH &&
            (node->ports[ref->port].capabilities & CAP_SL_MAPPING))
            sweep_get(sweep, &sl2vl_receiver, *ref, 0);
    }
    sweep_commit(sweep);
    sweep->suspects.count = 0;
}

/* What differs on the port, or NULL. */
static const char *compare(const struct sweep *sweep, const struct map *as_master,
                           struct port_ref ref, struct pkey_layout *layout)
{
    const struct node *node = map_node(as_master, ref.node);
    const struct port *port = &node->ports[ref.port];
    struct wanted_pkeys wanted = {0};
    policy_wanted_pkeys(sweep->policy, as_master, ref, &wanted);
    pkey_layout_make(layout, port->pkeys, port_pkey_count(port), node_pkey_capacity(node, ref.port),
                     &wanted);
    VECTOR_FREE(&wanted.keys);
    if (policy_has_partition_file(sweep->policy) && port->pkeys &&
        !partitions_port_matches(port, layout))
        return "P_Keys";
    if (!is_own(sweep, ref))
        return NULL;

    const struct options *options = sweep_options(sweep);
    uint8_t row[SL2VL_SIZE];
    lanes_configured_row(sweep->policy, node, ref.port, row);
    if (port->sl2vl && !port->refuses_qos && memcmp(port->sl2vl, row, sizeof row) != 0)
        return "SL2VL table";
    if (field_get64(port->info, IB_PORT_GID_PREFIX_F) != options->subnet_prefix)
        return "subnet prefix";
    if (port->m_key != options->m_key)
        return "M_Key";
    return node->type != NODE_SWITCH && field_get(port->info, IB_PORT_LMC_F) != options->lmc ? "LMC"
                                                                                             : NULL;
}

static void compare_slice(struct sweep *sweep, struct policy_watch *watch, const port_list *ports,
                          uint64_t master)
{
    /* SELF is whichever SM is master. */
    struct map as_master = *sweep->draft;
    as_master.local = map_find_port(sweep->draft, master);
    struct pkey_layout layout = {0};
    VECTOR_FOR_EACH(ref, ports) {
        const char *difference = compare(sweep, &as_master, *ref, &layout);
        watch->compared++;
        if (difference && watch->differing++ == 0)
            snprintf(watch->example, sizeof watch->example, "the %s of %s", difference,
                     port_name(sweep->draft, *ref).text);
    }
    pkey_layout_free(&layout);
    /* The master may change these tables at any time. */
    VECTOR_FOR_EACH(ref, ports)
        port_forget_tables(draft_edit_port(sweep->draft, *ref));
}

static void end_lap(const struct sweep *sweep, struct policy_watch *watch)
{
    char finding[sizeof watch->finding] = "";
    if (watch->differing)
        snprintf(finding, sizeof finding,
                 "this standby's policy differs from the master's: taking over would change %u "
                 "port%s, such as %s",
                 watch->differing, watch->differing == 1 ? "" : "s", watch->example);
    if (strcmp(finding, watch->finding) != 0)
        journal_add(*finding ? LEVEL_ERROR : LEVEL_INFO, "standby-policy", 0, 0, "%s",
                    *finding ? finding : "this standby's policy agrees with the master's again");
    memcpy(watch->finding, finding, sizeof finding);
    bool is_quiet = watch->compared && !watch->differing;
    watch->next_lap_at = clock_now() + MILLISECOND * sweep_options(sweep)->sminfo_polling_timeout *
                                           (is_quiet ? POLLS_BETWEEN_QUIET_LAPS : 1);
    watch->next_node = 0;
}

void policy_watch_step(struct sweep *sweep, struct policy_watch *watch, uint64_t master,
                       bool own_port_only)
{
    if (watch->policy != sweep->policy ||
        (!watch->next_node && clock_now() >= watch->next_lap_at)) {
        shared_unref(watch->policy);
        watch->policy = shared_ref(sweep->policy);
        watch->next_node = 1;
        watch->compared = watch->differing = 0;
    }
    if (!watch->next_node)
        return;
    port_list ports = next_slice(sweep, watch, own_port_only);
    read_slice(sweep, &ports);
    compare_slice(sweep, watch, &ports, master);
    VECTOR_FREE(&ports);
    if (watch->next_node >= sweep->draft->node_limit)
        end_lap(sweep, watch);
}

void policy_watch_reset(struct policy_watch *watch)
{
    shared_unref(watch->policy);
    *watch = (struct policy_watch){0};
}
