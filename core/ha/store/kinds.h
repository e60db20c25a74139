/* The kinds of standing order, and how each is written in the book. */
#pragma once

#include "core/ha/store/book.h"
#include "core/policy/policy.h"

/* Drains. The value is the description of the node, for when it is switched off. */
#define KIND_DRAIN "drain"

struct drain {
    uint64_t guid; /* of the node */
    uint8_t port;  /* 0 for a whole switch */
    const char *name;
};

typedef VECTOR(struct drain) drain_list;

/* The names belong to the book. */
drain_list book_drains(const struct order_book *book);
bool book_has_drain(const struct order_book *book, uint64_t guid, uint8_t port);
/* A drain with no name is ended. */
const struct order_book *book_with_drain(const struct order_book *book, struct drain drain);

/* Ports that are kept disabled. The value describes the cable; see core/control/disabled.h. */
#define KIND_DISABLE "disable"
/* Marks the drain with the same key as the SM's own. The value is the reason. */
#define KIND_AUTO_DRAIN "auto-drain"

/* The same as for drains, for any of these kinds. The name is the order's value. */
drain_list book_port_orders(const struct order_book *book, const char *kind);
const char *book_find_port_order(const struct order_book *book, const char *kind, uint64_t guid,
                                 uint8_t port);
const struct order_book *book_with_port_order(const struct order_book *book, const char *kind,
                                              struct drain order);

/* Partition edits: one order for each line of partition_edits.h. */
#define KIND_PARTITION "partition"

/* The edits, for the caller to free; NULL if there have never been any. */
char *book_partition_edits(const struct order_book *book);
const struct order_book *book_with_partition_change(const struct order_book *book,
                                                    const char *change);
/* The book that stands for a partitions.edits file: its lines, and no others up to its revision. */
const struct order_book *book_from_edits_file(const char *edits);
/* A reference to the policy with the edits of the book, or to itself. NULL if they do not parse. */
const struct policy *policy_with_book(const struct policy *policy, const struct order_book *book,
                                      struct error *error);
/* What a change would make of the policy, without storing it. */
const struct policy *policy_with_partition_change(const struct policy *policy, const char *change,
                                                  struct error *error);

/* The SMs that have held this book, by port GUID. */
#define KIND_SM "sm"

bool book_knows_sm(const struct order_book *book, uint64_t port_guid);
const struct order_book *book_with_sm(const struct order_book *book, uint64_t port_guid);

/* What the administrator has in force, such as "2 drain orders", for the caller to free; or NULL.
 */
char *book_summarize(const struct order_book *book);
