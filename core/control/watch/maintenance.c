#include "core/control/watch/maintenance.h"

#include "core/base/clock.h"
#include "core/base/journal.h"
#include "core/ha/store/kinds.h"

static void add_ports(struct guid_table **ports, const struct map *map,
                      const struct order_book *book, const char *kind)
{
    drain_list orders = book_port_orders(book, kind);
    VECTOR_FOR_EACH(order, &orders) {
        const struct node *node = map_find_node(map, order->guid);
        unsigned last = order->port ? order->port : node ? node->port_count : MAX_PORTS;
        for (unsigned number = order->port; number <= last; number++) {
            guid_table_put(ports, place_key(order->guid, number), 0);
            const struct port *port = node ? map_port(map, port_ref(node->id, number)) : NULL;
            if (port && port->peer.node)
                guid_table_put(ports,
                               place_key(map_node(map, port->peer.node)->guid, port->peer.port), 0);
        }
    }
    VECTOR_FREE(&orders);
}

void maintenance_update(struct maintenance *maintenance, const struct map *map,
                        const struct order_book *book)
{
    struct guid_table *ports = NULL;
    add_ports(&ports, map, book, KIND_DRAIN);
    add_ports(&ports, map, book, KIND_DISABLE);
    uint64_t key, unused;
    for (size_t cursor = 0; guid_table_next(maintenance->ports, &cursor, &key, &unused);)
        if (!guid_table_find(ports, key, NULL))
            guid_table_put(&maintenance->ended, key, clock_now());
    shared_unref(maintenance->ports);
    maintenance->ports = ports;
}

struct maintenance maintenance_hold(const struct maintenance *maintenance)
{
    return (struct maintenance){shared_ref(maintenance->ports), shared_ref(maintenance->ended)};
}

void maintenance_release(struct maintenance *maintenance)
{
    shared_unref(maintenance->ports);
    shared_unref(maintenance->ended);
}

bool maintenance_covers(const struct maintenance *maintenance, uint64_t guid, unsigned port,
                        int64_t since)
{
    uint64_t key = place_key(guid, port), ended;
    return guid_table_find(maintenance->ports, key, NULL) ||
           (guid_table_find(maintenance->ended, key, &ended) && (int64_t)ended >= since);
}
