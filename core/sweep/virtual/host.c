#include "core/sweep/virtual/host.h"

#include <stdarg.h>

#include "core/base/journal.h"

unsigned host_next_index(const struct visit *visit, unsigned after)
{
    const struct node *node = map_node(visit->subnet->draft, visit->ref.node);
    size_t position = node_vport_position(node, visit->ref.port, after + 1);
    return position < node_vport_count(node) && node->vports[position].port == visit->ref.port
               ? node->vports[position].index
               : 0;
}

struct vport_notes *host_notes(const struct visit *visit, unsigned index)
{
    while (visit->host->notes.count <= index)
        VECTOR_PUSH(&visit->host->notes, (struct vport_notes){0});
    return &visit->host->notes.items[index];
}

void host_wake(const struct visit *visit)
{
    struct host *host = visit->host;
    if (host->is_queued || host->queries || host->is_resting)
        return;
    host->is_queued = true;
    VECTOR_PUSH(&visit->step->queue, visit->ref);
}

void host_mark_dirty(const struct visit *visit)
{
    visit->host->is_dirty = true;
    host_wake(visit);
}

struct client *host_client(const struct visit *visit)
{
    struct virtual_ports *step = visit->step;
    struct host *host = visit->host;
    struct client *client = host->is_retrying ? &step->retry_work : &step->work;
    if (!host->serial)
        host->serial = ++step->last_serial;
    client->tag = (uint64_t)host->serial << 32 | (uint32_t)visit->ref.node << 8 | visit->ref.port;
    return client;
}

void host_get(const struct visit *visit, const struct receiver *receiver, uint32_t modifier)
{
    subnet_get(visit->subnet, host_client(visit), receiver, visit->ref, modifier);
    visit->host->queries++;
}

void host_set(const struct visit *visit, const struct receiver *receiver, uint32_t modifier,
              const uint8_t *data)
{
    if (subnet_set(visit->subnet, host_client(visit), receiver, visit->ref, modifier, data,
                   ATTRIBUTE_SIZE))
        visit->host->queries++;
}

void host_disagrees(const struct visit *visit, const char *format, ...)
{
    struct map *draft = visit->subnet->draft;
    if (!(visit_port(visit)->agent_faults & AGENT_ODD_VPORTS))
        draft_edit_port(draft, visit->ref)->agent_faults |= AGENT_ODD_VPORTS;
    if (visit->host->was_named)
        return;
    visit->host->was_named = true;
    char what[160];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    journal_add(LEVEL_ERROR, "vports-unmanaged", map_node(draft, visit->ref.node)->guid,
                visit->ref.port,
                "%s %s, so its virtual ports may stay down; the physical port is not affected",
                port_name(draft, visit->ref).text, what);
}

void host_clear_fault(const struct visit *visit)
{
    if (visit_port(visit)->agent_faults & AGENT_ODD_VPORTS)
        draft_edit_port(visit->subnet->draft, visit->ref)->agent_faults &= ~AGENT_ODD_VPORTS;
}

void host_set_fault(const struct visit *visit, unsigned index, enum vport_fault fault)
{
    const struct vport *vport = visit_vport(visit, index);
    if (vport && vport->fault != fault)
        draft_edit_vport(visit->subnet->draft, visit_vport_ref(visit, index))->fault = fault;
}

bool host_may_attempt(const struct visit *visit, unsigned index, const char *what)
{
    struct vport_notes *notes = host_notes(visit, index);
    notes->attempts += notes->attempts < MOST_ATTEMPTS;
    if (notes->attempts < MOST_ATTEMPTS)
        return true;
    host_set_fault(visit, index, VPORT_DISAGREES);
    host_disagrees(visit, "does not take or give the %s of virtual port %u", what, index);
    return false;
}
