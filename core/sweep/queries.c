/* Sending the sweeper's queries, and recording their facts. */
#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "core/base/log.h"
#include "core/sweep/dry_run.h"
#include "core/sweep/subnet_books.h"
#include "core/wire/field.h"

enum { SEND_BATCH = 64, PROBE_DEVICES = 1024 };

void client_open(struct subnet *subnet, struct client *client)
{
    TAILQ_INIT(&client->queries);
    LIST_INSERT_HEAD(&subnet->books->clients, client, link);
}

void client_cancel(struct client *client)
{
    struct query *query;
    TAILQ_FOREACH(query, &client->queries, sent.link)
        exchange_cancel(query);
}

void client_close(struct subnet *subnet, struct client *client)
{
    struct client *orphans = &subnet->books->orphans;
    struct query *query;
    client_cancel(client);
    TAILQ_FOREACH(query, &client->queries, sent.link)
        query->sent.client = orphans;
    TAILQ_CONCAT(&orphans->queries, &client->queries, sent.link);
    orphans->count += client->count;
    orphans->retry_count += client->retry_count;
    client->count = client->retry_count = 0;
    LIST_REMOVE(client, link);
}

bool query_is_current(struct subnet *subnet, const struct query *first)
{
    return first->sent.incarnation == *incarnation_of(subnet, first->about.node);
}

/* A probe is for whatever is behind the port, and an SM is a program, not the port's agent. */
static bool asks_agent(const struct query *first)
{
    return first->receiver != &node_info_receiver && first->receiver != &sm_info_receiver;
}

bool query_is_awaited(struct subnet *subnet, const struct query *query)
{
    return !query->sent.is_retry && !query->sent.is_late && query_is_current(subnet, query) &&
           !(asks_agent(query) && subnet_is_late(subnet, query->about));
}

bool client_is_waiting(struct subnet *subnet, const struct client *client)
{
    const struct query *query;
    TAILQ_FOREACH(query, &client->queries, sent.link)
        if (query_is_awaited(subnet, query))
            return true;
    return false;
}

void subnet_cancel_stranded(struct subnet *subnet)
{
    subnet->books->has_stranded = true;
}

static void cancel_stranded(struct subnet *subnet)
{
    struct client *client;
    struct query *query;
    LIST_FOREACH(client, &subnet->books->clients, link) {
        TAILQ_FOREACH(query, &client->queries, sent.link) {
            const struct directed_path *path = &query->smp.path;
            unsigned hops = path->hops - (query->receiver == &node_info_receiver);
            if (path->hops && !path_leads_to(subnet->draft, path, hops, query->about.node))
                exchange_cancel(query);
        }
    }
    subnet->books->has_stranded = false;
}

void subnet_flush(struct subnet *subnet)
{
    if (subnet->books->has_stranded)
        cancel_stranded(subnet);
    subnet->books->unflushed = 0;
    exchange_flush(subnet->exchange);
}

/* The poller's devices: even numbers for nodes, and odd ones in turn for what is not known yet. */
static uint32_t device_of(struct port_ref ref)
{
    return 2 * ref.node;
}

static uint32_t any_device(struct subnet *subnet)
{
    return 2 * (subnet->books->probes++ % PROBE_DEVICES) + 1;
}

static struct query *make_query(struct subnet *subnet, struct client *client,
                                const struct receiver *receiver, struct port_ref about,
                                uint32_t modifier)
{
    ASSERT_SWEEPER(subnet);
    if (++subnet->books->unflushed > SEND_BATCH) {
        subnet->books->unflushed = 1;
        exchange_flush(subnet->exchange);
    }
    struct query *query = exchange_query(subnet->exchange, receiver, about, modifier);
    query->smp.priority = client->priority;
    query->sent.client = client;
    query->sent.tag = client->tag;
    query->sent.incarnation = *incarnation_of(subnet, about.node);
    query->sent.open = 1;
    TAILQ_INSERT_TAIL(&client->queries, query, sent.link);
    client->count++;
    if (about.node) {
        subnet_find_paths(subnet, NULL);
        paths_find(&subnet->paths, subnet->draft, about, &query->smp.path);
    }
    return query;
}

struct query *subnet_get(struct subnet *subnet, struct client *client,
                         const struct receiver *receiver, struct port_ref about, uint32_t modifier)
{
    struct query *query = make_query(subnet, client, receiver, about, modifier);
    struct port_ref endport = map_endport(subnet->draft, about);
    query->smp.job.source = asks_agent(query) ? device_of(about) : any_device(subnet);
    query->smp.exploring |= !asks_agent(query);
    query->smp.m_key = subnet_port(subnet, endport)->m_key;
    query->is_about_endport = port_ref_equal(about, endport);
    return query;
}

struct query *subnet_probe(struct subnet *subnet, struct client *client, struct port_ref through,
                           uint64_t m_key)
{
    struct query *probe = make_query(subnet, client, &node_info_receiver, through, 0);
    if (through.node)
        probe->smp.path.ports[++probe->smp.path.hops] = through.port;
    probe->smp.job.source = any_device(subnet);
    probe->smp.exploring = true;
    probe->smp.m_key = m_key;
    return probe;
}

void subnet_copy_switch_info(struct subnet *subnet, uint32_t id, uint8_t *data)
{
    const struct agent *agent = agent_at(subnet, port_ref(id, 0));
    memcpy(data,
           agent->switch_info_sets ? agent->switch_info_sent
                                   : map_node(subnet->draft, id)->switch_info,
           SWITCH_INFO_SIZE);
    /* A 1 would erase a change that has not been looked at. */
    field_set(data, IB_SW_STATE_CHANGE_F, 0);
}

/* One priority for all of them keeps them in order. */
static void note_switch_info_set(struct subnet *subnet, struct query *set)
{
    struct agent *agent = agent_at(subnet, set->about);
    free(agent->switch_info_sent);
    agent->switch_info_sent = xmemdup(set->smp.data, SWITCH_INFO_SIZE);
    agent->switch_info_sets++;
    set->smp.priority = PRIORITY_REPAIR;
}

struct query *subnet_set(struct subnet *subnet, struct client *client,
                         const struct receiver *receiver, struct port_ref about, uint32_t modifier,
                         const void *data, size_t size)
{
    if (subnet->dry_run) {
        struct noted_set set = {receiver, about, modifier, {0}};
        memcpy(set.data, data, size);
        dry_run_note(subnet->dry_run, subnet->draft, &set);
        return NULL;
    }
    struct query *query = subnet_get(subnet, client, receiver, about, modifier);
    log_debug("a Set of %s at %s, modifier 0x%x", receiver->name,
              port_name(subnet->draft, about).text, modifier);
    query->smp.is_set = true;
    memcpy(query->smp.data, data, size);
    /* NVIDIA's SM allows these two five times as long as the rest. */
    query->smp.is_slow = (receiver == &port_info_receiver && about.port == 0) ||
                         (receiver == &sl2vl_receiver && modifier & SL2VL_ALL_INPUTS);
    if (receiver == &switch_info_receiver)
        note_switch_info_set(subnet, query);
    subnet->sets += asks_agent(query) && !client->sends_retries;
    return query;
}

void subnet_mark_retry(struct subnet *subnet, struct query *query)
{
    if (!query)
        return;
    query->sent.is_retry = true;
    query->sent.client->retry_count++;
    subnet->sets -= query->smp.is_set;
}

void subnet_promote(struct subnet *subnet, struct port_ref ref, enum priority priority)
{
    subnet_flush(subnet);
    poller_promote(subnet->identity->pipeline->poller, device_of(ref), priority);
}

static bool changes_nothing(const struct node *node, const struct query *fact)
{
    return fact->receiver == &switch_info_receiver &&
           memcmp(node->switch_info, fact->smp.reply, SWITCH_INFO_SIZE) == 0;
}

static void record(struct subnet *subnet, const struct query *fact)
{
    /* A light sweep should not copy every switch of the map. */
    if (changes_nothing(map_node(subnet->draft, fact->about.node), fact))
        return;
    struct node *node = draft_edit_node(subnet->draft, fact->about.node);
    const struct port *port = &node->ports[fact->about.port];
    unsigned before = port->state;
    fact->receiver->record(node, fact);
    if (port->state < before && port->state <= PORT_INIT && fact->about.port)
        VECTOR_PUSH(&subnet->bounced_ports, fact->about);
}

static void note_failure(struct subnet *subnet, const struct query *fact)
{
    log_verbose("a %s of %s failed at node 0x%016" PRIx64 " port %u: %s (status 0x%04x)",
                fact->smp.is_set || fact->checks_set ? "Set" : "Get", fact->receiver->name,
                map_node(subnet->draft, fact->about.node)->guid, (unsigned)fact->about.port,
                fact->result == RESULT_TIMED_OUT ? "no answer" : "refused", fact->smp.status);
    if (fact->result == RESULT_TIMED_OUT && !fact->smp.exploring)
        subnet_note_timeout(subnet, fact);
}

static void heed_fact(struct subnet *subnet, struct query *fact)
{
    struct query *first = fact->first;
    /* What was sent into a cut cable says nothing of the device. */
    if (fact->result == RESULT_TIMED_OUT && first->is_cancelled)
        fact->result = RESULT_ABANDONED;
    if (fact->result > first->sent.result && !fact->receiver->is_optional)
        first->sent.result = fact->result;
    if (!asks_agent(first))
        return;

    struct agent *agent = agent_at(subnet, fact->about);
    agent->late_smps -= fact->is_counted_late;
    agent->switch_info_sets -= fact->receiver == &switch_info_receiver && fact->smp.is_set;
    if (fact->smp.outcome == SMP_ANSWERED && fact->result != RESULT_NONSENSE &&
        fact->receiver->record)
        record(subnet, fact);
    if (fact->result != RESULT_OK && fact->result != RESULT_ABANDONED)
        note_failure(subnet, fact);
}

static void take_fact(struct subnet *subnet, struct query *fact)
{
    struct query *first = fact->first;
    bool matters = query_is_current(subnet, first);
    if (matters)
        heed_fact(subnet, fact);
    first->sent.open += fact->follow_count - 1;
    if (fact != first)
        exchange_release(fact);
    if (first->sent.open)
        return;

    struct client *client = first->sent.client;
    TAILQ_REMOVE(&client->queries, first, sent.link);
    client->count--;
    client->retry_count -= first->sent.is_retry;
    if (matters && client->done)
        client->done(client->context, first);
    exchange_release(first);
}

void subnet_take_facts(struct subnet *subnet)
{
    ASSERT_SWEEPER(subnet);
    struct job_list facts = STAILQ_HEAD_INITIALIZER(facts);
    query_list late = {0};
    exchange_take(subnet->exchange, &facts, &late);
    VECTOR_FOR_EACH(entry, &late) {
        struct query *query = *entry, *first = query->first;
        first->sent.is_late = true;
        if (query_is_current(subnet, first) && asks_agent(first)) {
            query->is_counted_late = true;
            subnet->paths.is_stale |= agent_at(subnet, query->about)->late_smps++ == 0 &&
                                      paths_pass_through(&subnet->paths, query->about.node);
        }
    }
    VECTOR_FREE(&late);
    for (struct job *job = STAILQ_FIRST(&facts), *next; job; job = next) {
        next = STAILQ_NEXT(job, link);
        take_fact(subnet, (struct query *)job);
    }
}
