/*
 * What the sweeper's steps share: the draft map, and the way to send SMPs about it. All of it
 * belongs to the sweeper thread, which is asserted.
 *
 * Nothing here waits. A step sends queries as a client, and returns. Each reply is recorded in the
 * draft whenever it arrives, and the client is told once a query and all that follows from it have
 * ended. A query is late when its device takes clearly longer than the others do. A step that needs
 * its queries to end goes on without the late ones, so no device can hold up the rest.
 */
#pragma once

#include "core/map/draft.h"
#include "core/policy/policy.h"
#include "core/sweep/paths.h"
#include "receivers/identity.h"
#include "receivers/receivers.h"

struct client {
    /* Not called for a node that has left. query->sent.result is the worst of its results. */
    void (*done)(void *context, const struct query *query);
    void *context;
    enum priority priority;
    bool sends_retries; /* all its queries are retries, for which only the client itself waits */
    uint64_t tag;       /* what its next queries have in sent.tag */

    TAILQ_HEAD(, query) queries;
    unsigned count, retry_count;
    LIST_ENTRY(client) link;
};

/* An SMP that got no answer. */
struct timeout {
    struct port_ref endport;
    struct directed_path path;
    uint64_t m_key;
    bool was_retry;
};

struct subnet {
    /* These last as long as the SM. */
    struct identity *identity;
    struct exchange *exchange;
    struct sa *sa;
    struct state *state;
    struct dry_run *dry_run; /* if not NULL, Sets go there and not to the fabric */
    pthread_t sweeper;

    const struct policy *policy;
    const struct jobs *jobs; /* shared, or NULL */
    /* Shared, or NULL. The thread that checks a drain puts it here, and the next update takes it.
     */
    const struct foresight *_Atomic foresight;
    struct map *draft;
    const struct map *published;
    struct paths paths;

    /* What replies have shown, for discovery to take. */
    VECTOR(struct timeout) timeouts;
    port_list bounced_ports; /* they have been Down since they were last seen */

    /* By port GUID: the size for which an adapter's link was reset, until it is Active. */
    struct guid_table *link_resets;
    uint64_t sets, lft_blocks; /* those that were sent, retries aside */
    struct subnet_books *books;
};

static inline const struct options *subnet_options(const struct subnet *subnet)
{
    return &subnet->policy->options;
}

static inline const struct port *subnet_port(const struct subnet *subnet, struct port_ref ref)
{
    return map_port(subnet->draft, ref);
}

/* The caller fills in the first group of fields. */
void subnet_init(struct subnet *subnet, const struct policy *policy);
/* Call after pipeline_free, once every client and table has been closed. */
void subnet_destroy(struct subnet *subnet);

/* The map. */

/* The table's entries are dropped with their ports from now on. */
void subnet_open_table(struct subnet *subnet, struct port_table *table);
void subnet_close_table(struct port_table *table);

/* Takes an endport out of the subnet, and its node too if that has no other. */
void subnet_remove_endport(struct subnet *subnet, struct port_ref endport);
/* Starts again from an empty draft. The published map stays until there is a new one. */
void subnet_forget(struct subnet *subnet);
/* Takes a reference. */
void subnet_set_policy(struct subnet *subnet, const struct policy *policy);
void subnet_publish(struct subnet *subnet);

/* Sets or clears a fault, and logs when the port gets its first or loses its last. */
void subnet_mark_fault(struct subnet *subnet, struct port_ref ref, enum agent_fault fault,
                       bool is_present);

/* Directed paths, and the management agents at their ends. */

/* Brings subnet->paths up to date. `forced` is as in struct path_search. */
void subnet_find_paths(struct subnet *subnet, port_list *forced);
bool subnet_reaches(struct subnet *subnet, struct port_ref ref);
/* Call after a link has left the draft: cancels the queries that were to cross it. */
void subnet_cancel_stranded(struct subnet *subnet);

bool subnet_is_late(struct subnet *subnet, struct port_ref ref);
/* From a timeout until discovery has had an answer again. */
bool subnet_is_silent(struct subnet *subnet, struct port_ref ref);
void subnet_note_timeout(struct subnet *subnet, const struct query *query);
void subnet_end_silence(struct subnet *subnet, struct port_ref ref);

/* Whether a step should send to the port now. If not, discovery will tell when to try again. */
static inline bool subnet_can_send(struct subnet *subnet, struct port_ref ref)
{
    return subnet_reaches(subnet, ref) && !subnet_is_silent(subnet, ref);
}

/* Queries. */

void client_open(struct subnet *subnet, struct client *client);
/* Cancels its queries, and hears no more of them. */
void client_close(struct subnet *subnet, struct client *client);
void client_cancel(struct client *client);

/* False once so many queries are out that a step should wait before it makes more. */
static inline bool client_has_room(const struct client *client)
{
    return client->count < 2048;
}

/* Whether any query is out, other than retries. */
static inline bool client_is_busy(const struct client *client)
{
    return client->count > client->retry_count;
}

/* False if the port that a query is about has left the subnet. */
bool query_is_current(struct subnet *subnet, const struct query *first);
/* Whether a query is no retry, and neither late nor behind one that is. */
bool query_is_awaited(struct subnet *subnet, const struct query *query);
/* Whether any of the client's is. */
bool client_is_waiting(struct subnet *subnet, const struct client *client);

/* The port must be reachable. The query may be edited until the next one is made. */
struct query *subnet_get(struct subnet *subnet, struct client *client,
                         const struct receiver *receiver, struct port_ref about, uint32_t modifier);
/* The same for a Set. In a dry run it is only noted, and the result is NULL. */
struct query *subnet_set(struct subnet *subnet, struct client *client,
                         const struct receiver *receiver, struct port_ref about, uint32_t modifier,
                         const void *data, size_t size);
/* Asks for the NodeInfo behind a port, or with no port for the SM's own. */
struct query *subnet_probe(struct subnet *subnet, struct client *client, struct port_ref through,
                           uint64_t m_key);
/* Marks a query, which may be NULL, as a retry. */
void subnet_mark_retry(struct subnet *subnet, struct query *query);
/* The SMPs that wait for the port's device become at least this urgent. */
void subnet_promote(struct subnet *subnet, struct port_ref ref, enum priority priority);

/*
 * What a Set of SwitchInfo must start from, since it has no field mask and several steps send one:
 * the Set that is still on its way, or else what the switch last showed. PortStateChange is 0.
 */
void subnet_copy_switch_info(struct subnet *subnet, uint32_t id, uint8_t *data);

/* Records the facts that have arrived, and tells their clients. */
void subnet_take_facts(struct subnet *subnet);
/* Sends the queries that have been made. */
void subnet_flush(struct subnet *subnet);
