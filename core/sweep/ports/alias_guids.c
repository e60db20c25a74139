#include "core/sweep/ports/alias_guids.h"

#include "core/wire/field.h"
#include "sa/sa.h"

struct alias_guids {
    struct subnet *subnet;
    struct client client;
    struct guid_table *dirty; /* by port GUID */
};

/* A port works without its aliases, so only a Set that never reached it is sent again. */
static void set_done(void *context, const struct query *set)
{
    struct alias_guids *aliases = context;
    if (set->smp.outcome == SMP_ABANDONED)
        guid_table_put(&aliases->dirty, set->sent.tag, 1);
}

struct alias_guids *alias_guids_new(struct subnet *subnet)
{
    struct alias_guids *aliases = NEW(struct alias_guids);
    *aliases = (struct alias_guids){
        subnet, .client = {.done = set_done, .context = aliases, .priority = PRIORITY_BRING_UP}};
    client_open(subnet, &aliases->client);
    return aliases;
}

void alias_guids_free(struct alias_guids *aliases)
{
    client_close(aliases->subnet, &aliases->client);
    shared_unref(aliases->dirty);
    free(aliases);
}

/* A block that was never written and should hold no alias is left as it is. */
static void write_port(struct alias_guids *aliases, const struct endpoint *port)
{
    struct subnet *subnet = aliases->subnet;
    const uint64_t *held = endpoint_guids(port);
    size_t capacity = endpoint_guid_capacity(port), known = shared_size(held) / sizeof *held;
    aliases->client.tag = port->guid;
    uint64_t wanted[MAX_PORT_GUIDS];
    sa_read_port_guids(subnet->sa, port->guid, wanted);
    for (size_t first = 0; first < capacity; first += GUID_BLOCK_SIZE) {
        uint8_t data[ATTRIBUTE_SIZE];
        bool differs = false;
        for (size_t index = first; index < first + GUID_BLOCK_SIZE; index++) {
            store64(data + (index - first) * sizeof *wanted, wanted[index]);
            differs |= index && wanted[index] != (index < known ? held[index] : 0);
        }
        if (differs)
            subnet_set(
                subnet, &aliases->client, port->vport ? &vport_guid_receiver : &guid_info_receiver,
                port->ref,
                vport_modifier(port->vport ? port->vport->index : 0, first / GUID_BLOCK_SIZE), data,
                sizeof data);
    }
}

void alias_guids_advance(struct alias_guids *aliases)
{
    struct subnet *subnet = aliases->subnet;
    /* What a port holds is known only once the last writes have ended. */
    if (client_is_waiting(subnet, &aliases->client))
        return;
    sa_take_changed_aliases(subnet->sa, &aliases->dirty);
    struct guid_table *dirty = aliases->dirty;
    aliases->dirty = NULL;
    uint64_t guid, unused;
    for (size_t cursor = 0; guid_table_next(dirty, &cursor, &guid, &unused);) {
        struct endpoint endpoint = map_find_endpoint(subnet->draft, guid);
        struct port_ref ref = endpoint.ref;
        if (ref.node && subnet_can_send(subnet, ref) && !subnet_is_late(subnet, ref))
            write_port(aliases, &endpoint);
        else if (ref.node)
            guid_table_put(&aliases->dirty, guid, 1);
    }
    shared_unref(dirty);
}
