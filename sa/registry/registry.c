#include "sa/registry/registry.h"

#include "core/base/alloc.h"

void registry_init(struct registry *registry)
{
    registry->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    rcu_table_init(&registry->by_port, sizeof(uint64_t), PORT_BUCKETS);
}

void registry_destroy(struct registry *registry)
{
    rcu_table_destroy(&registry->by_port);
    pthread_mutex_destroy(&registry->lock);
}

void registry_lock(struct registry *registry)
{
    pthread_mutex_lock(&registry->lock);
    rcu_enter();
}

void registry_unlock(struct registry *registry)
{
    rcu_leave();
    pthread_mutex_unlock(&registry->lock);
}

void registry_add(struct registry *registry, uint64_t guid, struct cds_list_head *link)
{
    struct port_entries *port = rcu_table_find(&registry->by_port, &guid);
    if (!port) {
        port = NEW(struct port_entries);
        port->guid = guid;
        CDS_INIT_LIST_HEAD(&port->list);
        rcu_table_add(&registry->by_port, port);
    }
    rcu_list_add(&port->list, link);
    port->count++;
    registry->count++;
    registry->changes++;
}

void registry_remove(struct registry *registry, uint64_t guid, struct cds_list_head *link)
{
    struct port_entries *port = rcu_table_find(&registry->by_port, &guid);
    rcu_list_remove(link);
    if (!--port->count) {
        rcu_table_remove(&registry->by_port, port);
        rcu_retire(port, free);
    }
    registry->count--;
    registry->changes++;
}

const struct cds_list_head *registry_of_port(const struct registry *registry, uint64_t guid)
{
    static CDS_LIST_HEAD(empty);
    const struct port_entries *port = rcu_table_find(&registry->by_port, &guid);
    return port ? &port->list : &empty;
}

unsigned registry_port_count(const struct registry *registry, uint64_t guid)
{
    const struct port_entries *port = rcu_table_find(&registry->by_port, &guid);
    return port ? port->count : 0;
}
