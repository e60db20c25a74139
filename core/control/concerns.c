#include "core/control/concerns.h"

#include <infiniband/umad.h>
#include <inttypes.h>

#include "core/control/state.h"
#include "core/control/values.h"
#include "core/policy/policy.h"
#include "sa/inspect.h"

void add_attention(json_t *list, const char *kind, json_t *port, json_t *text)
{
    json_array_append_new(
        list, json_pack("{ss so? sn so}", "kind", kind, "port", port, "peer", "text", text));
}

/* Each port of an adapter may lead to another subnet, where nothing comes up without an SM. */
static void note_unmanaged_host_ports(const struct map *map, json_t *list)
{
    char names[UMAD_MAX_DEVICES][UMAD_CA_NAME_LEN];
    int count = umad_get_cas_names(names, UMAD_MAX_DEVICES);
    for (int i = 0; i < count; i++) {
        umad_ca_t adapter;
        if (umad_get_ca(names[i], &adapter) < 0)
            continue;
        for (int number = 1; number <= adapter.numports && number < UMAD_CA_MAX_PORTS; number++) {
            const umad_port_t *port = adapter.ports[number];
            uint64_t guid = port ? be64toh(port->port_guid) : 0;
            if (port && port->state == PORT_INIT && !map_find_port(map, guid).node)
                add_attention(list, "unmanaged", NULL,
                              json_text("%s port %d of this host is unmanaged: its link leads to "
                                        "another subnet, which needs weftsm -g 0x%016" PRIx64,
                                        names[i], number, guid));
        }
        umad_release_ca(&adapter);
    }
}

static void note_unmanaged_ports(const struct control *control, const struct map *map, json_t *list)
{
    const struct node *local = map ? map_node(map, map->local.node) : NULL;
    if (!local || local->type == NODE_SWITCH)
        return;
    if (!control->settings.policy->options.simulate) {
        note_unmanaged_host_ports(map, list);
        return;
    }
    FOR_EACH_PORT(number, local)
        if (!node_is_endport(local, number))
            add_attention(
                list, "unmanaged", json_port(map, port_ref(local->id, number)),
                json_string("this port of the SM's adapter is unmanaged: if it is cabled, "
                            "it is on another subnet, which needs an SM of its own"));
}

static void note_found_partitions(const struct map *map, json_t *list)
{
    if (map && map->policy && policy_has_found_partitions(map->policy))
        add_attention(list, "partitions", NULL,
                      json_text("there is no partition file, so the partitions found on the fabric "
                                "are kept; weftctl partition list shows them. Name the file with "
                                "-P, or put it in /etc/opensm and reload"));
}

static void note_displaced_partition(const struct map *map, json_t *list)
{
    const char *name = map && map->policy ? policy_displaced_partition(map->policy) : NULL;
    if (name)
        add_attention(list, "partitions", NULL,
                      json_text("the partition '%s' is not in force, because another has its "
                                "P_Key; create it again, or apply its file again",
                                name));
}

static void note_lost_notices(const struct control *control, json_t *list)
{
    struct sa_counters sa;
    sa_read_counters(sm_sa(control->settings.sm), &sa);
    int64_t age = clock_now() - sa.reports.last_loss;
    if (sa.reports.lost && age < 24 * 3600 * SECOND)
        add_attention(list, "notices", NULL,
                      json_text("%" PRIu64 " notices were lost, the last %s ago, because their "
                                "subscribers were too far behind",
                                sa.reports.lost, duration_text(age).text));
}

json_t *list_concerns(const struct control *control, const struct view *view,
                      const struct sm_status *status)
{
    json_t *list = json_array();
    for (unsigned i = 0; i < status->concern_count; i++)
        add_attention(list, "sm", NULL, json_text("%s", status->concerns[i]));
    note_found_partitions(view->map, list);
    note_displaced_partition(view->map, list);
    note_lost_notices(control, list);
    if (!view->is_standby)
        note_unmanaged_ports(control, view->map, list);
    return list;
}
