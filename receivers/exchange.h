/*
 * The SMP traffic between the sweeper and the receivers.
 *
 * The sweeper lends a node of its draft by sending a query about it. Each reply is handled by the
 * attribute's receiver on a worker, in order with that node's other replies: it checks the reply,
 * records it in the node, and asks for what follows. Until the node's queries have ended the
 * sweeper touches only its links and troubles, which receivers leave alone. Queries that the
 * sweeper must hear of come back to it as facts.
 */
#pragma once

#include "core/map/map.h"
#include "core/pipeline/parts.h"

struct exchange;

/* How much of a node to read. Each depth includes the ones before it. */
enum read_depth {
    READ_NOTHING,
    READ_IF_CHANGED,  /* a switch's ports only if it shows PortStateChange */
    READ_BEYOND_INIT, /* every port that was not in Init */
    READ_PORTS,
    READ_ALL, /* the description too, and what is behind each port */
};

struct lft_block {
    uint16_t number;
    uint8_t exits[LFT_BLOCK_SIZE];
};

/* One node's queries. */
struct visit {
    struct node *node;
    atomic_uint outstanding;
    /*
     * While this is not READ_NOTHING, receivers go on to that depth and the last query is a fact.
     */
    enum read_depth depth;
    bool clears_change;                      /* PortStateChange may be cleared */
    bool learns_key;                         /* an M_Key that the port shows is used from then on */
    bool read_ports;                         /* set by the receivers: the ports were read */
    VECTOR(struct lft_block) written_blocks; /* acknowledged, and not in node->lft yet */
};

struct query {
    struct smp smp;
    struct exchange *exchange;
    const struct receiver *receiver;
    struct visit *visit; /* NULL for probes and SMInfo, which record nothing and are always facts */
    struct port_ref about;
    bool checks_set; /* this Get follows a refused Set, whose data it still holds */

    /* For facts. */
    bool failed, ends_visit;
};

struct receiver {
    const char *name;
    uint16_t attribute;
    /* Handles a reply with status 0. False if the reply makes no sense. */
    bool (*receive)(struct query *query);
    /* If any: handles a refusal. True if that settles it, so that it is no failure. */
    bool (*refused)(struct query *query);
    /*
     * If any: drops what a failed query leaves in doubt. The sweeper calls it, with the node back.
     */
    void (*forget)(struct query *query);
    bool is_optional; /* devices may lack it, so no outcome is a failure */
};

/* Call before pipeline_start. `wakeup` rings when there are facts, or few queries left. */
struct exchange *exchange_new(struct pipeline *pipeline, struct wakeup *wakeup);
/* Call after pipeline_free. */
void exchange_free(struct exchange *exchange);

/* The sweeper's side. */

/* Past this many outstanding queries the sweeper waits, so that a large sweep is never queued. */
enum { EXCHANGE_BACKLOG = 4096 };

/* A Get with no path or key yet. */
struct query *exchange_query(struct exchange *exchange, const struct receiver *receiver,
                             struct visit *visit, struct port_ref about, uint32_t modifier);
/* Queries are sent in batches, at the latest by exchange_flush. */
void exchange_send(struct exchange *exchange, struct query *query);
/* Ends the query as SMP_ABANDONED, without sending it. */
void exchange_abandon(struct exchange *exchange, struct query *query);
void exchange_flush(struct exchange *exchange);

/* Read this before taking facts: at 0, every fact has been posted and every node is back. */
unsigned exchange_outstanding(const struct exchange *exchange);
/* The oldest fact, for the caller to release; or NULL. */
struct query *exchange_take_fact(struct exchange *exchange);
void exchange_release(struct query *query);

/* The receivers' side. */

/* Asks the same device for more, once this receiver returns. The caller may make it a Set. */
struct query *query_follow(struct query *query, const struct receiver *receiver, unsigned port,
                           uint32_t modifier);

static inline void query_make_set(struct query *query, const void *data, size_t size)
{
    query->smp.is_set = true;
    __builtin_memcpy(query->smp.data, data, size);
}

static inline struct port *query_port(const struct query *query)
{
    return &query->visit->node->ports[query->about.port];
}
