/* Writes the alias GUIDs that the SA has given out to their ports' GUIDInfo tables. */
#include "core/sweep/reconcile/steps.h"
#include "core/wire/field.h"

/* A block that was never written and should hold no alias is left as it is. */
static void plan_port(struct sweep *sweep, struct port_ref ref)
{
    const struct port *port = map_port(sweep->draft, ref);
    size_t capacity = field_get(port->info, IB_PORT_GUID_CAP_F);
    size_t known = shared_size(port->guids) / sizeof *port->guids;
    uint64_t wanted[MAX_PORT_GUIDS];
    sa_read_port_guids(sweep->sa, port->guid, wanted);
    for (size_t first = 0; first < capacity; first += GUID_BLOCK_SIZE) {
        uint8_t data[ATTRIBUTE_SIZE];
        bool differs = false;
        for (size_t index = first; index < first + GUID_BLOCK_SIZE; index++) {
            store64(data + (index - first) * sizeof *wanted, wanted[index]);
            differs |= index && wanted[index] != (index < known ? port->guids[index] : 0);
        }
        if (differs)
            sweep_set(sweep, &guid_info_receiver, ref, first / GUID_BLOCK_SIZE, data, sizeof data);
    }
}

bool alias_guids_reconcile(struct sweep *sweep)
{
    sa_take_changed_aliases(sweep->sa, &sweep->stale_aliases);
    uint64_t guid, unused;
    for (size_t cursor = 0; guid_table_next(sweep->stale_aliases, &cursor, &guid, &unused);) {
        struct port_ref ref = map_find_port(sweep->draft, guid);
        if (ref.node && sweep_may_write(sweep, ref))
            plan_port(sweep, ref);
    }
    if (!sweep_commit(sweep))
        return false;
    shared_unref(sweep->stale_aliases);
    sweep->stale_aliases = NULL;
    return true;
}
