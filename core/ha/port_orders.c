#include "core/ha/port_orders.h"

#include <errno.h>
#include <sys/param.h>

#include "core/ha/manager.h"
#include "core/sweep/ports/port_settings.h"
#include "core/wire/field.h"

#define RETRY_INTERVAL SECOND

static void read_link_again(void *context, const struct query *set)
{
    discovery_read_link(sm_discovery(context), set->about, PRIORITY_REPAIR);
}

static void take_reply(void *context, const struct query *set)
{
    struct sm *sm = context;
    sm->port_orders.was_taken |= set->sent.result == RESULT_OK;
    read_link_again(sm, set);
}

void port_orders_init(struct sm *sm)
{
    struct port_orders *orders = &sm->port_orders;
    orders->standing_sets = (struct client){read_link_again, sm, .priority = PRIORITY_REPAIR};
    orders->ordered_set = (struct client){take_reply, sm, .priority = PRIORITY_REPAIR};
    client_open(sm->subnet, &orders->standing_sets);
    client_open(sm->subnet, &orders->ordered_set);
}

void port_orders_destroy(struct sm *sm)
{
    client_close(sm->subnet, &sm->port_orders.standing_sets);
    client_close(sm->subnet, &sm->port_orders.ordered_set);
    VECTOR_FREE(&sm->port_orders.disabled);
    VECTOR_FREE(&sm->port_orders.released);
}

void port_orders_follow_book(struct sm *sm, const struct order_book *book)
{
    struct port_orders *orders = &sm->port_orders;
    size_t kept = 0;
    VECTOR_FOR_EACH(port, &orders->disabled)
        VECTOR_PUSH(&orders->released, *port);
    VECTOR_FOR_EACH(port, &orders->released)
        if (sm->role == ROLE_MASTER &&
            !book_find_port_order(book, KIND_DISABLE, port->guid, port->port))
            orders->released.items[kept++] = *port;
    orders->released.count = kept;
    /* A command that ends an order enables the port itself, and goes first. */
    if (kept)
        orders->release_at = clock_now() + RETRY_INTERVAL;

    drain_list ports = book_port_orders(book, KIND_DISABLE);
    orders->disabled.count = 0;
    VECTOR_FOR_EACH(port, &ports)
        VECTOR_PUSH(&orders->disabled, (struct drained_port){port->guid, port->port});
    VECTOR_FREE(&ports);
}

/* None unless it is a port of a switch that can be written to. */
static struct port_ref locate(struct subnet *subnet, uint64_t guid, unsigned number)
{
    const struct node *node = map_find_node(subnet->draft, guid);
    bool is_known = node && node->type == NODE_SWITCH && number && number <= node->port_count &&
                    node->ports[number].state != PORT_NO_CHANGE;
    return is_known && subnet_can_send(subnet, port_ref(node->id, number))
               ? port_ref(node->id, number)
               : port_ref(NO_NODE, 0);
}

static bool is_disabled(const struct port *port)
{
    return field_get(port->info, IB_PORT_PHYS_STATE_F) == PHYSICAL_DISABLED;
}

/* Then no reply can come back, and neither can a Set that would undo it. */
static bool is_way_in(struct subnet *subnet, struct port_ref ref)
{
    struct port_ref peer = subnet_port(subnet, ref)->peer;
    return peer.node && port_ref_equal(paths_last_link(&subnet->paths, subnet->draft, ref), peer);
}

static void enable_released_ports(struct sm *sm)
{
    struct port_orders *orders = &sm->port_orders;
    size_t kept = 0;
    VECTOR_FOR_EACH(released, &orders->released) {
        struct port_ref ref = locate(sm->subnet, released->guid, released->port);
        const struct port *port = subnet_port(sm->subnet, ref);
        if (port && !is_disabled(port))
            continue;
        orders->released.items[kept++] = *released;
        if (port && sm_is_due(sm, MAX(orders->retry_at, orders->release_at)))
            port_settings_write_physical(sm->subnet, &orders->standing_sets, ref, PHYSICAL_POLLING);
    }
    orders->released.count = kept;
}

void port_orders_enforce(struct sm *sm, enum permission permission)
{
    struct port_orders *orders = &sm->port_orders;
    struct subnet *subnet = sm->subnet;
    if (permission != MAY_WRITE_ALL || subnet->dry_run || orders->standing_sets.count ||
        orders->ordered_set.count)
        return;
    VECTOR_FOR_EACH(order, &orders->disabled) {
        struct port_ref ref = locate(subnet, order->guid, order->port);
        const struct port *port = subnet_port(subnet, ref);
        if (!port || is_disabled(port) || is_way_in(subnet, ref))
            continue;
        /* Routes leave a link between switches first. Of a new link, the far end must be known. */
        bool is_ready =
            map_is_switch(subnet->draft, port->peer.node)
                ? sweeper_is_done(sm->sweeper, SWEEP_UPDATE)
                : port->peer.node || discovery_is_quiet(sm_discovery(sm), PRIORITY_BRING_UP);
        if (is_ready && sm_is_due(sm, orders->retry_at))
            port_settings_write_physical(subnet, &orders->standing_sets, ref, PHYSICAL_DISABLED);
    }
    enable_released_ports(sm);
    if (!orders->standing_sets.count)
        return;
    orders->retry_at = clock_now() + RETRY_INTERVAL;
    subnet_flush(subnet);
}

int port_order_send(struct sm *sm, struct pending_order *pending)
{
    const struct sm_order *order = pending->order;
    struct port_orders *orders = &sm->port_orders;
    struct subnet *subnet = sm->subnet;
    if (orders->standing_sets.count)
        return EINPROGRESS;
    struct port_ref ref = locate(subnet, order->guid, order->port);
    const struct port *port = subnet_port(subnet, ref);
    if (sm->role != ROLE_MASTER || !port)
        return error_set(pending->error, EAGAIN, "%s",
                         port ? "another SM has just become master"
                              : "its switch is not in the subnet, or does not answer");
    bool is_so = order->action == PORT_DISABLE
                     ? is_disabled(port)
                     : order->action == PORT_ENABLE && port->state > PORT_DOWN;
    bool loses_reply = is_way_in(subnet, ref);
    orders->was_taken = is_so || loses_reply;
    if (is_so)
        return 0;
    struct query *set = port_settings_write_physical(
        subnet, &orders->ordered_set, ref,
        order->action == PORT_DISABLE ? PHYSICAL_DISABLED : PHYSICAL_POLLING);
    if (set && loses_reply)
        set->smp.once = set->smp.exploring = true;
    subnet_flush(subnet);
    return 0;
}

int port_order_await_reply(struct sm *sm, struct pending_order *pending)
{
    if (sm->port_orders.ordered_set.count)
        return EINPROGRESS;
    return sm->port_orders.was_taken
               ? 0
               : error_set(pending->error, EIO, "its switch did not take the Set");
}
