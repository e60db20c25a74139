/* Turns switch ports off and on, and keeps off those that the order book names. */
#pragma once

#include "core/ha/store/kinds.h"
#include "core/sweep/sweeper.h"

struct sm;
struct pending_order;

struct port_orders {
    struct client standing_sets, ordered_set;
    VECTOR(struct drained_port) disabled;
    VECTOR(struct drained_port) released; /* whose order has ended, until they are seen to be on */
    int64_t retry_at, release_at;
    bool was_taken; /* the ordered Set */
};

void port_orders_init(struct sm *sm);
void port_orders_destroy(struct sm *sm);
void port_orders_follow_book(struct sm *sm, const struct order_book *book);
/* Brings ports in line with the book, as after a reboot of their switch or a merge. */
void port_orders_enforce(struct sm *sm, enum permission permission);

/* The steps of ORDER_SET_PORT, of which only one may run at a time. */
int port_order_send(struct sm *sm, struct pending_order *pending);
int port_order_await_reply(struct sm *sm, struct pending_order *pending);
