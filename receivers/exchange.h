/*
 * The SMP traffic between the sweeper and the receivers.
 *
 * The sweeper sends a query and goes on with its work. The attribute's receiver gets the reply on a
 * worker, in order with that device's other replies: it checks the reply, and asks for what
 * follows. Every query then returns to the sweeper as a fact, to be recorded in the draft. Workers
 * are never given a node, so the sweeper may edit or publish its draft at any moment.
 */
#pragma once

#include "core/map/map.h"
#include "core/pipeline/parts.h"

struct exchange;

/* From the best to the worst. */
enum result {
    RESULT_OK,
    RESULT_NOT_TAKEN, /* the reply is true, and shows that a Set had no effect */
    RESULT_REFUSED,
    RESULT_NONSENSE,
    RESULT_ABANDONED,
    RESULT_TIMED_OUT,
};

/* What the receiver of PortInfo must know in order to read the rest of a port. */
struct port_reading {
    bool is_on;
    bool wants_description, wants_fdr10;
    bool learns_key; /* an M_Key that the port shows is used from then on */
    uint16_t capabilities2;
    uint32_t capabilities; /* both of its endport */
};

struct query {
    struct smp smp;
    struct exchange *exchange;
    const struct receiver *receiver;
    struct port_ref about;
    struct query *first; /* the sweeper's query from which this one follows, or itself */
    uint8_t counted_priority;

    /* For the receivers. */
    bool is_about_endport;
    struct port_reading reading;
    bool checks_set;     /* this Get follows a Set, whose data it still holds */
    uint8_t lft_entries; /* how many of a written block lie within LinearFDBTop */

    /* For the sweeper, in a fact. */
    uint8_t result; /* enum result */
    uint8_t follow_count;
    bool is_counted_late;

    /* In a first query only. Nothing follows one that is cancelled. */
    atomic_bool is_cancelled;
    struct {
        TAILQ_ENTRY(query) link;
        struct client *client;
        uint32_t incarnation;
        uint64_t tag; /* the client's own */
        uint8_t open; /* the facts that are still to come */
        uint8_t result;
        bool is_late;
        bool is_retry; /* of a device that is known to be sick, so nothing waits for it */
    } sent;            /* see core/sweep/subnet.h */
};

struct receiver {
    const char *name;
    uint16_t attribute;
    /* On a worker, if any: judges a reply with status 0. */
    enum result (*receive)(struct query *query);
    /* On a worker, if any: judges a refusal. */
    enum result (*refused)(struct query *query);
    /* On the sweeper, if any: stores a true reply in the node. */
    void (*record)(struct node *node, const struct query *fact);
    bool is_optional; /* devices may lack it, so no outcome is a failure */
};

static inline enum result result_if_valid(bool is_valid)
{
    return is_valid ? RESULT_OK : RESULT_NONSENSE;
}

/*
 * Call before pipeline_start. `receivers` ends in NULL, and must last. `wakeup` is signalled when
 * there are facts or late queries.
 */
struct exchange *exchange_new(struct pipeline *pipeline, const struct receiver *const *receivers,
                              struct wakeup *wakeup);
/* Call after pipeline_free. */
void exchange_free(struct exchange *exchange);

/* The sweeper's side. */

/* A Get with no device, path or key yet. It may be edited until the next flush. */
struct query *exchange_query(struct exchange *exchange, const struct receiver *receiver,
                             struct port_ref about, uint32_t modifier);
/* Sends the new queries, and withdraws from the poller those that have been cancelled. */
void exchange_flush(struct exchange *exchange);
void exchange_cancel(struct query *first);

typedef VECTOR(struct query *) query_list;

/*
 * Appends the facts that have arrived, for the caller to release, and the queries that have become
 * late. A query is late before it is a fact.
 */
void exchange_take(struct exchange *exchange, struct job_list *facts, query_list *late);
void exchange_release(struct query *query);

/* The receivers' side. */

/* Asks the same port for more, once this receiver returns. */
struct query *query_follow(struct query *query, const struct receiver *receiver, uint32_t modifier);
/* Follows a Set with a Get of the same thing, to see what the device holds. */
struct query *query_check_set(struct query *set);
