/* Orders to keep a port disabled. Each names its cable, since a map forgets one that is down. */
#pragma once

#include "core/control/history/event_tables.h"
#include "core/ha/store/store.h"

/* Each is disabled at its `at` end, and has a `peer` if it had a cable. The caller frees them. */
lost_cable_list book_disabled_cables(const struct order_book *book);
/* `peer` may be all zeros. */
void store_disable(struct store *store, const struct place *at, const struct place *peer);
/* Sets an order about a port, such as KIND_DISABLE, or with NULL ends it. False if it was so. */
bool store_port_order(struct store *store, const char *kind, uint64_t guid, uint8_t port,
                      const char *value);
