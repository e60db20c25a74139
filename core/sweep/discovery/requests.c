#include "core/sweep/discovery/requests.h"

#include <sys/param.h>

static void enqueue(struct discovery *discovery, enum priority priority,
                    struct read_request request)
{
    struct request_queue *queue = &discovery->queues[priority];
    VECTOR_PUSH(&queue->requests, request);
    queue->is_waiting = queue->is_busy = discovery->has_new_requests = true;
}

static void want(struct discovery *discovery, struct port_ref ref, enum read_depth depth,
                 enum priority priority, epoch_t epoch)
{
    struct device *device = device_at(discovery, ref);
    if (!device->wanted[priority])
        enqueue(discovery, priority,
                (struct read_request){map_endport(discovery->subnet->draft, ref), epoch, false});
    device->wanted[priority] = MAX(device->wanted[priority], depth);
}

void request_device(struct discovery *discovery, struct port_ref ref, enum read_depth depth,
                    enum priority priority)
{
    want(discovery, ref, depth, priority, discovery->epoch);
}

void request_device_at_once(struct discovery *discovery, struct port_ref ref,
                            enum priority priority)
{
    want(discovery, ref, READ_ALL, priority, 0);
}

void request_link(struct discovery *discovery, struct port_ref ref, enum priority priority)
{
    if (!map_is_switch(discovery->subnet->draft, ref.node) || !ref.port ||
        !device_at(discovery, ref)->is_read) {
        request_device(discovery, ref, READ_PORTS, priority);
        return;
    }
    struct link_end *end = link_end_at(discovery, ref);
    if (!(end->queued & 1 << priority))
        enqueue(discovery, priority, (struct read_request){ref, discovery->epoch, true});
    end->queued |= 1 << priority;
}

void request_probe(struct discovery *discovery, struct port_ref ref, enum priority priority)
{
    link_end_at(discovery, ref)->must_probe = can_probe(discovery->subnet->draft, ref);
    request_link(discovery, ref, priority);
}
