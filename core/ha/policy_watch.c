#include "core/ha/policy_watch.h"

#include <string.h>

#include "core/base/journal.h"
#include "core/sweep/ports/pkeys.h"
#include "core/sweep/ports/qos.h"
#include "core/wire/field.h"

/* Small slices leave the standby free to poll the master. */
enum { SLICE_PORTS = 256, POLLS_BETWEEN_QUIET_LAPS = 6 };

static bool is_own(const struct subnet *subnet, struct port_ref ref)
{
    return port_ref_equal(ref, subnet->draft->local);
}

/* Ports that are not Active may not have been programmed yet. */
static port_list next_slice(struct subnet *subnet, struct policy_watch *watch, bool own_port_only)
{
    port_list ports = {0};
    const struct map *map = subnet->draft;
    for (; watch->next_node < map->node_limit && ports.count < SLICE_PORTS; watch->next_node++) {
        const struct node *node = map_node(map, watch->next_node);
        if (!node || (node->type == NODE_SWITCH && !node->ports[0].lid))
            continue;
        FOR_EACH_ENDPORT(number, node) {
            struct port_ref ref = port_ref(node->id, number);
            if (node->ports[number].state == PORT_ACTIVE && subnet_can_send(subnet, ref) &&
                (!own_port_only || is_own(subnet, ref)))
                VECTOR_PUSH(&ports, ref);
        }
    }
    return ports;
}

static void read_slice(struct subnet *subnet, struct client *client, const port_list *ports)
{
    VECTOR_FOR_EACH(ref, ports) {
        const struct node *node = map_node(subnet->draft, ref->node);
        pkeys_get_table(subnet, client, *ref);
        if (is_own(subnet, *ref) && subnet_options(subnet)->qos && node->type != NODE_SWITCH &&
            (node->ports[ref->port].capabilities & CAP_SL_MAPPING))
            subnet_get(subnet, client, &sl2vl_receiver, *ref, 0);
    }
}

/* What differs on the port, or NULL. */
static const char *compare(const struct subnet *subnet, const struct map *as_master,
                           struct port_ref ref, struct pkey_layout *layout)
{
    const struct node *node = map_node(as_master, ref.node);
    const struct port *port = &node->ports[ref.port];
    struct wanted_pkeys wanted = {0};
    policy_wanted_pkeys(subnet->policy, as_master, ref, &wanted);
    pkey_layout_make(layout, port->pkeys, port_pkey_count(port), node_pkey_capacity(node, ref.port),
                     &wanted);
    VECTOR_FREE(&wanted.keys);
    if (policy_has_partition_file(subnet->policy) && port->pkeys &&
        !pkey_blocks_match(port->pkeys, layout))
        return "P_Keys";
    if (!is_own(subnet, ref))
        return NULL;

    const struct options *options = subnet_options(subnet);
    uint8_t row[SL2VL_SIZE];
    qos_configured_row(subnet->draft, node, ref.port, row);
    if (port->sl2vl && !port->refuses_qos && memcmp(port->sl2vl, row, sizeof row) != 0)
        return "SL2VL table";
    if (field_get64(port->info, IB_PORT_GID_PREFIX_F) != options->subnet_prefix)
        return "subnet prefix";
    if (port->m_key != options->m_key)
        return "M_Key";
    return node->type != NODE_SWITCH && field_get(port->info, IB_PORT_LMC_F) != options->lmc ? "LMC"
                                                                                             : NULL;
}

static void compare_slice(struct subnet *subnet, struct policy_watch *watch, const port_list *ports,
                          uint64_t master)
{
    /* SELF is whichever SM is master. */
    struct map as_master = *subnet->draft;
    as_master.local = map_find_port(subnet->draft, master);
    struct pkey_layout layout = {0};
    VECTOR_FOR_EACH(ref, ports) {
        if (!subnet_port(subnet, *ref) || !subnet_port(subnet, *ref)->guid)
            continue;
        const char *difference = compare(subnet, &as_master, *ref, &layout);
        watch->compared++;
        if (difference && watch->differing++ == 0)
            snprintf(watch->example, sizeof watch->example, "the %s of %s", difference,
                     port_name(subnet->draft, *ref).text);
    }
    pkey_layout_free(&layout);
    /* The master may change these tables at any time. */
    VECTOR_FOR_EACH(ref, ports)
        if (subnet_port(subnet, *ref) && !is_own(subnet, *ref))
            port_forget_tables(draft_edit_port(subnet->draft, *ref));
}

static void end_lap(const struct subnet *subnet, struct policy_watch *watch)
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
    watch->next_lap_at = clock_now() + MILLISECOND *
                                           subnet_options(subnet)->sminfo_polling_timeout *
                                           (is_quiet ? POLLS_BETWEEN_QUIET_LAPS : 1);
    watch->next_node = 0;
}

static void end_slice(struct policy_watch *watch)
{
    struct subnet *subnet = watch->subnet;
    if (!watch->next_node)
        return;
    if (!watch->has_failed)
        compare_slice(subnet, watch, &watch->slice, watch->master_guid);
    VECTOR_FREE(&watch->slice);
    if (watch->next_node >= subnet->draft->node_limit)
        end_lap(subnet, watch);
}

static void query_done(void *context, const struct query *query)
{
    struct policy_watch *watch = context;
    watch->has_failed |= query->sent.result > RESULT_REFUSED;
    if (!watch->client.count)
        end_slice(watch);
}

void policy_watch_step(struct policy_watch *watch, uint64_t master_guid, bool own_port_only)
{
    struct subnet *subnet = watch->subnet;
    if (watch->client.count)
        return;
    if (watch->policy != subnet->policy ||
        (!watch->next_node && clock_now() >= watch->next_lap_at)) {
        shared_unref(watch->policy);
        watch->policy = shared_ref(subnet->policy);
        watch->next_node = 1;
        watch->compared = watch->differing = 0;
    }
    if (!watch->next_node)
        return;
    VECTOR_FREE(&watch->slice);
    watch->slice = next_slice(subnet, watch, own_port_only);
    watch->master_guid = master_guid;
    watch->has_failed = false;
    read_slice(subnet, &watch->client, &watch->slice);
    if (!watch->client.count)
        end_slice(watch);
}

void policy_watch_init(struct policy_watch *watch, struct subnet *subnet)
{
    *watch = (struct policy_watch){.subnet = subnet,
                                   .client = {query_done, watch, .priority = PRIORITY_BACKGROUND}};
    client_open(subnet, &watch->client);
}

void policy_watch_destroy(struct policy_watch *watch)
{
    client_close(watch->subnet, &watch->client);
    VECTOR_FREE(&watch->slice);
    shared_unref(watch->policy);
}

void policy_watch_reset(struct policy_watch *watch)
{
    policy_watch_destroy(watch);
    policy_watch_init(watch, watch->subnet);
}
