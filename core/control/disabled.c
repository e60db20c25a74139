#include "core/control/disabled.h"

#include <string.h>

#include "core/base/text.h"
#include "core/control/times.h"
#include "core/ha/store/kinds.h"

static json_t *pack_place(const struct place *place)
{
    return json_pack("{so so si si si ss}", "guid", json_guid(place->guid), "port_guid",
                     json_guid(place->port_guid), "port", place->port, "ports", place->port_count,
                     "type", place->type, "name", place->name);
}

static struct place unpack_place(const json_t *object)
{
    struct place place = {.port = json_integer_value(json_object_get(object, "port")),
                          .port_count = json_integer_value(json_object_get(object, "ports")),
                          .type = json_integer_value(json_object_get(object, "type"))};
    text_guid(member_text(object, "guid"), &place.guid);
    text_guid(member_text(object, "port_guid"), &place.port_guid);
    text_sanitize(place.name, member_text(object, "name"), sizeof place.name - 1);
    return place;
}

lost_cable_list book_disabled_cables(const struct order_book *book)
{
    lost_cable_list cables = {0};
    drain_list orders = book_port_orders(book, KIND_DISABLE);
    VECTOR_FOR_EACH(order, &orders) {
        json_t *value = json_loads(order->name, 0, NULL);
        struct lost_cable cable = {json_integer_value(json_object_get(value, "time")),
                                   unpack_place(json_object_get(value, "at")),
                                   unpack_place(json_object_get(value, "peer"))};
        cable.at.guid = order->guid;
        cable.at.port = order->port;
        VECTOR_PUSH(&cables, cable);
        json_decref(value);
    }
    VECTOR_FREE(&orders);
    return cables;
}

bool store_port_order(struct store *store, const char *kind, uint64_t guid, uint8_t port,
                      const char *value)
{
    const struct order_book *book = store_hold(store, NULL);
    bool differs = !book_find_port_order(book, kind, guid, port) != !value;
    if (differs) {
        const struct order_book *amended =
            book_with_port_order(book, kind, (struct drain){guid, port, value});
        store_merge(store, amended);
        shared_unref(amended);
    }
    shared_unref(book);
    return differs;
}

void store_disable(struct store *store, const struct place *at, const struct place *peer)
{
    json_t *value = json_pack("{sI so so}", "time", (json_int_t)wall_now(), "at", pack_place(at),
                              "peer", pack_place(peer));
    char *text = json_dumps(value, JSON_COMPACT);
    store_port_order(store, KIND_DISABLE, at->guid, at->port, text);
    free(text);
    json_decref(value);
}
