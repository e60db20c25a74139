/* The draft and its publication. */
#include <assert.h>
#include <string.h>

#include "core/base/journal.h"
#include "core/sweep/subnet_books.h"
#include "sa/sa.h"

static void release_agent(void *agent)
{
    free(((struct agent *)agent)->switch_info_sent);
}

void subnet_init(struct subnet *subnet, const struct policy *policy)
{
    subnet->policy = shared_ref(policy);
    struct subnet_books *books = subnet->books = NEW(struct subnet_books);
    books->agents = (struct port_table){sizeof(struct agent), true, .release = release_agent};
    subnet->sweeper = pthread_self();
    subnet_open_table(subnet, &books->agents);
    client_open(subnet, &books->orphans);
    subnet_forget(subnet);
}

void subnet_destroy(struct subnet *subnet)
{
    subnet_take_facts(subnet);
    assert(subnet->books->orphans.count == 0);
    subnet_close_table(&subnet->books->agents);
    VECTOR_FREE(&subnet->books->incarnations);
    free(subnet->books);
    VECTOR_FREE(&subnet->timeouts);
    VECTOR_FREE(&subnet->bounced_ports);
    paths_destroy(&subnet->paths);
    shared_unref(subnet->draft);
    shared_unref(subnet->published);
    shared_unref(subnet->policy);
    shared_unref(subnet->jobs);
    shared_unref(subnet->link_resets);
}

void subnet_open_table(struct subnet *subnet, struct port_table *table)
{
    LIST_INSERT_HEAD(&subnet->books->tables, table, link);
}

void subnet_close_table(struct port_table *table)
{
    LIST_REMOVE(table, link);
    port_table_clear(table);
}

/* An adapter's other ports stay, so the queries about the one that leaves are disowned by name. */
static void disown_queries(struct subnet *subnet, struct port_ref endport)
{
    struct client *client;
    struct query *query;
    LIST_FOREACH(client, &subnet->books->clients, link)
        TAILQ_FOREACH(query, &client->queries, sent.link)
            if (port_ref_equal(query->about, endport))
                query->sent.incarnation--;
}

void subnet_remove_endport(struct subnet *subnet, struct port_ref endport)
{
    struct map *draft = subnet->draft;
    struct port_table *table;
    draft_set_port_guid(draft, endport, 0);
    if (node_next_endport(map_node(draft, endport.node), 0) <= MAX_PORTS) {
        struct port *port = draft_edit_port(draft, endport);
        port_forget_tables(port);
        *port = (struct port){0};
        disown_queries(subnet, endport);
        LIST_FOREACH(table, &subnet->books->tables, link)
            port_table_drop_port(table, endport);
        return;
    }
    paths_remove_switch(&subnet->paths, draft, endport.node);
    draft_remove_node(draft, endport.node);
    ++*incarnation_of(subnet, endport.node);
    LIST_FOREACH(table, &subnet->books->tables, link)
        port_table_drop_node(table, endport.node);
}

void subnet_forget(struct subnet *subnet)
{
    struct client *client;
    struct port_table *table;
    LIST_FOREACH(client, &subnet->books->clients, link)
        client_cancel(client);
    LIST_FOREACH(table, &subnet->books->tables, link)
        port_table_clear(table);
    VECTOR_FOR_EACH(incarnation, &subnet->books->incarnations)
        ++*incarnation;
    subnet->timeouts.count = subnet->bounced_ports.count = 0;
    paths_destroy(&subnet->paths);
    shared_unref(subnet->draft);
    subnet->draft = draft_new();
    draft_set_policy(subnet->draft, subnet->policy);
}

void subnet_set_policy(struct subnet *subnet, const struct policy *policy)
{
    const struct policy *before = subnet->policy;
    subnet->policy = shared_ref(policy);
    draft_set_policy(subnet->draft, policy);
    shared_unref(before);
}

void subnet_publish(struct subnet *subnet)
{
    ASSERT_SWEEPER(subnet);
    const struct map *old = subnet->published;
    if (old && !draft_share_unchanged(subnet->draft, old))
        return;
    subnet->draft->generation = old ? old->generation + 1 : 1;
    subnet->published = subnet->draft;
    subnet->draft = draft_from(subnet->published);
    map_publish(subnet->identity->maps, subnet->published);
    sa_map_published(subnet->sa, old, subnet->published);
    shared_unref(old);
}

void subnet_mark_fault(struct subnet *subnet, struct port_ref ref, enum agent_fault fault,
                       bool is_present)
{
    unsigned before = subnet_port(subnet, ref)->agent_faults;
    unsigned after = is_present ? before | fault : before & ~fault;
    if (after == before)
        return;
    draft_edit_port(subnet->draft, ref)->agent_faults = after;
    uint64_t guid = map_node(subnet->draft, ref.node)->guid;
    if (!before)
        journal_add(LEVEL_ERROR, "sick-agent", guid, ref.port,
                    "%s: %s; its traffic is left to flow", port_name(subnet->draft, ref).text,
                    agent_fault_text(after));
    else if (!after)
        journal_add(LEVEL_INFO, "recovered", guid, ref.port, "%s works again",
                    port_name(subnet->draft, ref).text);
}
