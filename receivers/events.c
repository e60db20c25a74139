#include "receivers/events.h"

#include "core/pipeline/dispatcher.h"

/* Further events are left to a light sweep, and further Sets to their senders' retries. */
enum { MOST_EVENTS = 1 << 16, MOST_SM_INFO_SETS = 64 };

void event_queue_init(struct event_queue *queue, struct wakeup *wakeup)
{
    *queue = (struct event_queue){.lock = PTHREAD_MUTEX_INITIALIZER, .wakeup = wakeup};
}

void event_queue_destroy(struct event_queue *queue)
{
    VECTOR_FREE(&queue->events);
    VECTOR_FREE(&queue->sm_info_sets);
}

void event_queue_post(struct event_queue *queue, struct event event)
{
    pthread_mutex_lock(&queue->lock);
    if (queue->events.count == MOST_EVENTS)
        VECTOR_PUSH(&queue->events, (struct event){.kind = EVENT_LIGHT_SWEEP});
    if (queue->events.count < MOST_EVENTS || event.kind == EVENT_ADAPTER_RESET)
        VECTOR_PUSH(&queue->events, event);
    pthread_mutex_unlock(&queue->lock);
    dispatcher_wake_soon(queue->wakeup);
}

void event_queue_post_sm_info_set(struct event_queue *queue, const struct mad *request)
{
    pthread_mutex_lock(&queue->lock);
    if (queue->sm_info_sets.count < MOST_SM_INFO_SETS)
        VECTOR_PUSH(&queue->sm_info_sets, (struct mad){.address = request->address,
                                                       .length = sizeof request->smp,
                                                       .smp = request->smp});
    pthread_mutex_unlock(&queue->lock);
    wakeup_signal(queue->wakeup);
}

event_list event_queue_take(struct event_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    event_list taken = queue->events;
    queue->events = (event_list){0};
    pthread_mutex_unlock(&queue->lock);
    return taken;
}

mad_list event_queue_take_sm_info_sets(struct event_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    mad_list taken = queue->sm_info_sets;
    queue->sm_info_sets = (mad_list){0};
    pthread_mutex_unlock(&queue->lock);
    return taken;
}
