#include "core/pipeline/poller.h"

#include <string.h>
#include <sys/param.h>

#include "core/base/log.h"
#include "core/base/thread.h"
#include "core/base/vector.h"

enum { SEND_BATCH = 16, SUCCESSES_PER_WIDENING = 16 };

/* Lets the kernel's own report of a timeout come first, so that the TID is free again. */
#define DEADLINE_SLACK (50 * MILLISECOND)

struct device {
    struct job_list waiting;
    STAILQ_ENTRY(device) link;
    unsigned in_flight, narrowed_by, successes;
    bool is_ready;
};

struct slot {
    TAILQ_ENTRY(slot) link;
    struct smp *smp;
    uint32_t tid; /* the slot's index, and above it a count of its uses */
    int64_t deadline;
};

TAILQ_HEAD(slot_list, slot);

struct poller {
    struct transport *transport;
    struct dispatcher *dispatcher;
    struct thread *thread;
    struct wakeup wakeup;

    pthread_mutex_t lock;
    bool stopping, sleeping, is_shut;
    unsigned timeout_ms, retries, successes;
    int64_t next_narrowing;
    struct smp_stats stats;
    bool (*allows_sets)(void *context);
    void *fence_context;

    VECTOR(struct device *) devices;
    STAILQ_HEAD(, device) ready;
    struct slot_list free_slots, to_resend, sent; /* `sent` is in order of deadline */
    struct slot slots[MAX_WINDOW];
};

static struct smp *smp_of(struct job *job)
{
    return (struct smp *)job;
}

static struct device *device_of(struct poller *poller, const struct smp *smp)
{
    while (poller->devices.count <= smp->job.source)
        VECTOR_PUSH(&poller->devices, NULL);
    struct device **device = &poller->devices.items[smp->job.source];
    if (!*device) {
        *device = NEW(struct device);
        STAILQ_INIT(&(*device)->waiting);
    }
    return *device;
}

static bool has_room(const struct poller *poller, const struct device *device)
{
    return !device->in_flight ||
           device->in_flight + device->narrowed_by < poller->stats.device_window;
}

static void offer(struct poller *poller, struct device *device)
{
    if (device->is_ready || STAILQ_EMPTY(&device->waiting) || !has_room(poller, device))
        return;
    device->is_ready = true;
    STAILQ_INSERT_TAIL(&poller->ready, device, link);
}

static void end_smp(struct smp *smp, enum smp_outcome outcome, struct job_list *ended)
{
    smp->outcome = outcome;
    smp->job.queued_at = clock_now();
    STAILQ_INSERT_TAIL(ended, &smp->job, link);
}

static struct smp *next_waiting(struct poller *poller, struct device *device)
{
    struct job *job = STAILQ_FIRST(&device->waiting);
    if (job) {
        STAILQ_REMOVE_HEAD(&device->waiting, link);
        poller->stats.queued--;
    }
    return smp_of(job);
}

static void abandon_waiting(struct poller *poller, struct device *device, struct job_list *ended)
{
    for (struct smp *smp; device && (smp = next_waiting(poller, device));)
        end_smp(smp, SMP_ABANDONED, ended);
}

static void unlist(struct poller *poller, struct slot *slot)
{
    TAILQ_REMOVE(slot->deadline ? &poller->sent : &poller->to_resend, slot, link);
}

/* The slot must be in no list. */
static void release_slot(struct poller *poller, struct slot *slot, enum smp_outcome outcome,
                         struct job_list *ended)
{
    struct device *device = device_of(poller, slot->smp);
    device->in_flight--;
    poller->stats.in_flight--;
    end_smp(slot->smp, outcome, ended);
    slot->smp = NULL;
    TAILQ_INSERT_HEAD(&poller->free_slots, slot, link);
    offer(poller, device);
}

/*
 * Only an SMP that got through at a later attempt shows congestion; a dead device must not slow
 * the others. The losses of one burst all show within one timeout, and count once.
 */
static void adapt_windows(struct poller *poller, struct device *device, const struct smp *answered)
{
    struct smp_stats *stats = &poller->stats;
    if (answered->attempts == 1) {
        if (device->narrowed_by && ++device->successes % SUCCESSES_PER_WIDENING == 0)
            device->narrowed_by--;
        if (stats->window < stats->window_limit &&
            ++poller->successes % SUCCESSES_PER_WIDENING == 0)
            stats->window++;
    } else if (clock_now() >= poller->next_narrowing) {
        poller->next_narrowing = clock_now() + poller->timeout_ms * MILLISECOND;
        stats->window = MAX(stats->window * 3 / 4, howmany(stats->window_limit, 4));
    }
}

static void note_loss(struct poller *poller, struct slot *slot, struct job_list *ended)
{
    struct smp *smp = slot->smp;
    struct device *device = device_of(poller, smp);
    TAILQ_REMOVE(&poller->sent, slot, link);
    slot->deadline = 0;
    if (!smp->exploring)
        device->narrowed_by = (device->narrowed_by + poller->stats.device_window) / 2;
    if (!smp->once && smp->attempts <= poller->retries) {
        poller->stats.retries++;
        TAILQ_INSERT_TAIL(&poller->to_resend, slot, link);
        return;
    }
    poller->stats.timeouts++;
    if (!smp->exploring)
        abandon_waiting(poller, device, ended);
    release_slot(poller, slot, SMP_TIMED_OUT, ended);
}

void poller_receive(struct poller *poller, const struct mad *mad, struct job_list *ended)
{
    uint32_t tid = be64toh(mad->smp.tid);
    uint16_t status = be16toh(mad->smp.status) & ~UMAD_SMP_DIRECTION;
    struct slot *slot = &poller->slots[tid % MAX_WINDOW];

    pthread_mutex_lock(&poller->lock);
    struct smp *smp = slot->smp;
    bool matches = smp && slot->tid == tid && be16toh(mad->smp.attr_id) == smp->attribute &&
                   be32toh(mad->smp.attr_mod) == smp->modifier;
    if (matches && mad->status && slot->deadline) {
        note_loss(poller, slot, ended);
    } else if (matches && !mad->status && status != UMAD_STATUS_BUSY) {
        /* A busy device is left to the deadline, which asks it again. */
        unlist(poller, slot);
        smp->status = status;
        memcpy(smp->reply, mad->smp.data, sizeof smp->reply);
        adapt_windows(poller, device_of(poller, smp), smp);
        release_slot(poller, slot, status ? SMP_REFUSED : SMP_ANSWERED, ended);
    }
    pthread_mutex_unlock(&poller->lock);
}

/* The slot of the next SMP that may be sent, taken out of its list. */
static struct slot *next_to_send(struct poller *poller)
{
    struct slot *slot = TAILQ_FIRST(&poller->to_resend);
    if (slot) {
        TAILQ_REMOVE(&poller->to_resend, slot, link);
        return slot;
    }
    while (poller->stats.in_flight < poller->stats.window && !STAILQ_EMPTY(&poller->ready)) {
        struct device *device = STAILQ_FIRST(&poller->ready);
        STAILQ_REMOVE_HEAD(&poller->ready, link);
        device->is_ready = false;
        struct smp *smp = next_waiting(poller, device);
        if (!smp)
            continue;
        slot = TAILQ_FIRST(&poller->free_slots);
        TAILQ_REMOVE(&poller->free_slots, slot, link);
        slot->smp = smp;
        slot->tid += MAX_WINDOW;
        smp->attempts = 0;
        device->in_flight++;
        poller->stats.in_flight++;
        offer(poller, device);
        return slot;
    }
    return NULL;
}

static void encode(struct umad_smp *wire, const struct smp *smp, uint32_t tid)
{
    *wire = (struct umad_smp){
        .base_version = UMAD_BASE_VERSION,
        .mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
        .class_version = 1,
        .method = smp->is_set ? UMAD_METHOD_SET : UMAD_METHOD_GET,
        .hop_cnt = smp->path.hops,
        .tid = htobe64(tid),
        .attr_id = htobe16(smp->attribute),
        .attr_mod = htobe32(smp->modifier),
        .mkey = htobe64(smp->m_key),
        .dr_slid = htobe16(PERMISSIVE_LID),
        .dr_dlid = htobe16(PERMISSIVE_LID),
    };
    memcpy(wire->initial_path + 1, smp->path.ports + 1, smp->path.hops);
    if (smp->is_set)
        memcpy(wire->data, smp->data, sizeof wire->data);
}

static unsigned encode_batch(struct poller *poller, struct umad_smp *batch, struct job_list *ended)
{
    int64_t deadline = clock_now() + poller->timeout_ms * MILLISECOND + DEADLINE_SLACK;
    bool allows_sets = !poller->allows_sets || poller->allows_sets(poller->fence_context);
    unsigned count = 0;
    for (struct slot *slot; count < SEND_BATCH && (slot = next_to_send(poller));) {
        struct smp *smp = slot->smp;
        if (smp->is_set && !allows_sets && smp->attribute != UMAD_SM_ATTR_SM_INFO) {
            release_slot(poller, slot, SMP_ABANDONED, ended);
            continue;
        }
        smp->attempts++;
        *(smp->is_set ? &poller->stats.sets : &poller->stats.gets) += 1;
        slot->deadline = deadline;
        TAILQ_INSERT_TAIL(&poller->sent, slot, link);
        encode(&batch[count++], smp, slot->tid);
    }
    return count;
}

bool poller_pump(struct poller *poller)
{
    static const struct mad_address directed = {.lid = PERMISSIVE_LID};
    struct job_list ended = STAILQ_HEAD_INITIALIZER(ended);
    struct umad_smp batch[SEND_BATCH];
    unsigned count;
    bool saturated;
    do {
        pthread_mutex_lock(&poller->lock);
        count = encode_batch(poller, batch, &ended);
        saturated = !STAILQ_EMPTY(&poller->ready);
        unsigned timeout_ms = poller->timeout_ms;
        bool has_new_deadline = count && poller->sleeping;
        poller->sleeping &= !count;
        pthread_mutex_unlock(&poller->lock);

        /* A send that fails is as good as lost, and its deadline deals with it. */
        for (struct umad_smp *wire = batch; wire < batch + count; wire++) {
            LOG_AT(LEVEL_FRAMES, "", "SMP %s attribute 0x%04x modifier 0x%x, %u hops",
                   wire->method == UMAD_METHOD_SET ? "Set" : "Get", be16toh(wire->attr_id),
                   be32toh(wire->attr_mod), wire->hop_cnt);
            poller->transport->ops->send(poller->transport, &directed, wire, sizeof *wire,
                                         timeout_ms, 0);
        }
        if (has_new_deadline)
            wakeup_signal(&poller->wakeup);
    } while (count == SEND_BATCH);
    dispatcher_submit(poller->dispatcher, &ended);
    return saturated;
}

void poller_submit(struct poller *poller, struct job_list *smps)
{
    if (STAILQ_EMPTY(smps))
        return;
    pthread_mutex_lock(&poller->lock);
    for (struct job *job = STAILQ_FIRST(smps), *next; job; job = next) {
        next = STAILQ_NEXT(job, link);
        struct device *device = device_of(poller, smp_of(job));
        STAILQ_INSERT_TAIL(&device->waiting, job, link);
        poller->stats.queued++;
        offer(poller, device);
    }
    bool window_is_open = poller->stats.in_flight < poller->stats.window, is_shut = poller->is_shut;
    pthread_mutex_unlock(&poller->lock);
    STAILQ_INIT(smps);
    if (is_shut)
        poller_abandon(poller, true);
    else if (window_is_open)
        poller_pump(poller);
}

void poller_abandon(struct poller *poller, bool in_flight_too)
{
    struct job_list ended = STAILQ_HEAD_INITIALIZER(ended);
    pthread_mutex_lock(&poller->lock);
    for (struct slot *slot = poller->slots; in_flight_too && slot < poller->slots + MAX_WINDOW;
         slot++) {
        if (slot->smp) {
            unlist(poller, slot);
            release_slot(poller, slot, SMP_ABANDONED, &ended);
        }
    }
    VECTOR_FOR_EACH(device, &poller->devices)
        abandon_waiting(poller, *device, &ended);
    pthread_mutex_unlock(&poller->lock);
    dispatcher_submit(poller->dispatcher, &ended);
}

void poller_shut(struct poller *poller, bool is_shut)
{
    pthread_mutex_lock(&poller->lock);
    poller->is_shut = is_shut;
    pthread_mutex_unlock(&poller->lock);
    if (is_shut)
        poller_abandon(poller, true);
}

static void watch_deadlines(void *context)
{
    struct poller *poller = context;
    for (bool stopping = false; !stopping;) {
        struct job_list ended = STAILQ_HEAD_INITIALIZER(ended);
        struct slot *oldest;
        thread_busy("sending SMPs again");
        pthread_mutex_lock(&poller->lock);
        while ((oldest = TAILQ_FIRST(&poller->sent)) && oldest->deadline <= clock_now())
            note_loss(poller, oldest, &ended);
        int64_t next = oldest ? oldest->deadline : NEVER;
        poller->sleeping = !oldest;
        stopping = poller->stopping;
        pthread_mutex_unlock(&poller->lock);

        dispatcher_submit(poller->dispatcher, &ended);
        if (stopping)
            break;
        poller_pump(poller);
        thread_idle();
        wakeup_wait(&poller->wakeup, next);
    }
}

struct poller *poller_new(struct transport *transport, struct dispatcher *dispatcher)
{
    struct poller *poller = NEW(struct poller);
    poller->transport = transport;
    poller->dispatcher = dispatcher;
    pthread_mutex_init(&poller->lock, NULL);
    wakeup_init(&poller->wakeup);
    STAILQ_INIT(&poller->ready);
    TAILQ_INIT(&poller->free_slots);
    TAILQ_INIT(&poller->to_resend);
    TAILQ_INIT(&poller->sent);
    for (unsigned i = 0; i < MAX_WINDOW; i++) {
        poller->slots[i].tid = i;
        TAILQ_INSERT_TAIL(&poller->free_slots, &poller->slots[i], link);
    }
    poller->thread = thread_start("poller", watch_deadlines, poller);
    return poller;
}

void poller_configure(struct poller *poller, const struct pipeline_settings *settings)
{
    pthread_mutex_lock(&poller->lock);
    poller->stats.window_limit = settings->window ? MIN(settings->window, MAX_WINDOW) : MAX_WINDOW;
    poller->stats.window = poller->stats.window_limit;
    poller->stats.device_window = MAX(settings->device_window, 1);
    poller->timeout_ms = MAX(settings->timeout_ms, 1);
    poller->retries = MIN(settings->retries, UINT8_MAX - 1);
    pthread_mutex_unlock(&poller->lock);
}

void poller_set_fence(struct poller *poller, bool (*allows_sets)(void *context), void *context)
{
    pthread_mutex_lock(&poller->lock);
    poller->allows_sets = allows_sets;
    poller->fence_context = context;
    pthread_mutex_unlock(&poller->lock);
}

void poller_free(struct poller *poller)
{
    if (!poller)
        return;
    pthread_mutex_lock(&poller->lock);
    poller->stopping = true;
    pthread_mutex_unlock(&poller->lock);
    wakeup_signal(&poller->wakeup);
    thread_join(poller->thread);

    poller_abandon(poller, true);
    VECTOR_FOR_EACH(device, &poller->devices)
        free(*device);
    VECTOR_FREE(&poller->devices);
    wakeup_destroy(&poller->wakeup);
    free(poller);
}

void poller_read_stats(struct poller *poller, struct smp_stats *stats)
{
    pthread_mutex_lock(&poller->lock);
    *stats = poller->stats;
    pthread_mutex_unlock(&poller->lock);
}
