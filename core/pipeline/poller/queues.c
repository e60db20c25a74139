/* The SMPs that wait: a queue for each device and priority, and the turns that devices take. */
#include <sys/param.h>

#include "core/pipeline/poller/state.h"

static struct device *device_of(struct poller *poller, const struct smp *smp)
{
    while (poller->devices.count <= smp->job.source)
        VECTOR_PUSH(&poller->devices, NULL);
    struct device **device = &poller->devices.items[smp->job.source];
    if (!*device) {
        *device = NEW(struct device);
        for (unsigned priority = 0; priority < PRIORITY_COUNT; priority++)
            STAILQ_INIT(&(*device)->waiting[priority]);
        TAILQ_INIT(&(*device)->transactions);
        (*device)->window.size = FIRST_DEVICE_WINDOW;
    }
    return *device;
}

static struct smp *next_of(const struct device *device)
{
    for (unsigned priority = 0; priority < PRIORITY_COUNT; priority++)
        if (!STAILQ_EMPTY(&device->waiting[priority]))
            return (struct smp *)STAILQ_FIRST(&device->waiting[priority]);
    return NULL;
}

bool queues_hold_any(const struct device *device)
{
    return next_of(device) != NULL;
}

static bool must_follow(const struct smp *next, const struct transaction *earlier)
{
    /* Behind long work it would only look lost. */
    const struct smp *smp = earlier->smp;
    if (smp && smp->is_slow && !smp->was_late && next->priority >= smp->priority)
        return true;
    return next->is_set && earlier->is_set && next->attribute == earlier->attribute &&
           next->modifier == earlier->modifier;
}

static bool may_go(const struct poller *poller, const struct device *device, const struct smp *next)
{
    unsigned in_flight = 0;
    const struct transaction *earlier;
    TAILQ_FOREACH(earlier, &device->transactions, device_link) {
        if (must_follow(next, earlier))
            return false;
        /* What is stuck on one path must not bar another. */
        bool is_stuck = !earlier->smp || earlier->smp->was_late;
        in_flight +=
            earlier->occupies_device && (!is_stuck || paths_are_equal(&earlier->path, &next->path));
    }
    return in_flight < MIN(device->window.size, poller->stats.device_window);
}

static void set_ready(struct device *device, struct device_list *list)
{
    if (device->ready_in == list)
        return;
    if (device->ready_in)
        TAILQ_REMOVE(device->ready_in, device, link);
    device->ready_in = list;
    if (list)
        TAILQ_INSERT_TAIL(list, device, link);
}

void queues_offer(struct poller *poller, struct device *device)
{
    const struct smp *next = next_of(device);
    set_ready(device, next && may_go(poller, device, next) ? &poller->ready[next->priority] : NULL);
}

void queues_add(struct poller *poller, struct smp *smp)
{
    struct device *device = device_of(poller, smp);
    STAILQ_INSERT_TAIL(&device->waiting[smp->priority], &smp->job, link);
    poller->stats.queued++;
    if (next_of(device) == smp)
        queues_offer(poller, device);
}

static struct device *next_ready(const struct poller *poller)
{
    for (unsigned priority = 0; priority < PRIORITY_COUNT; priority++)
        if (!TAILQ_EMPTY(&poller->ready[priority]))
            return TAILQ_FIRST(&poller->ready[priority]);
    return NULL;
}

bool queues_have_ready(const struct poller *poller)
{
    return next_ready(poller) != NULL;
}

struct smp *queues_take(struct poller *poller)
{
    struct device *device = next_ready(poller);
    if (!device)
        return NULL;
    struct smp *smp = next_of(device);
    STAILQ_REMOVE_HEAD(&device->waiting[smp->priority], link);
    poller->stats.queued--;
    set_ready(device, NULL);
    return smp;
}

void queues_promote(struct poller *poller, struct device *device, enum priority priority)
{
    for (unsigned lower = priority + 1; lower < PRIORITY_COUNT; lower++) {
        struct job *job;
        STAILQ_FOREACH(job, &device->waiting[lower], link)
            ((struct smp *)job)->priority = priority;
        STAILQ_CONCAT(&device->waiting[priority], &device->waiting[lower]);
    }
    queues_offer(poller, device);
}

void queues_abandon(struct poller *poller, struct device *device, smp_filter *matches,
                    void *context, struct job_list *ended)
{
    for (unsigned priority = 0; priority < PRIORITY_COUNT; priority++) {
        struct job_list *waiting = &device->waiting[priority];
        struct job *job = STAILQ_FIRST(waiting);
        STAILQ_INIT(waiting);
        for (struct job *next; job; job = next) {
            next = STAILQ_NEXT(job, link);
            if (matches((struct smp *)job, context)) {
                poller->stats.queued--;
                smp_end((struct smp *)job, SMP_ABANDONED, ended);
            } else {
                STAILQ_INSERT_TAIL(waiting, job, link);
            }
        }
    }
    queues_offer(poller, device);
}
