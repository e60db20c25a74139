#include "core/pipeline/dispatcher.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/alloc.h"
#include "core/base/cache.h"
#include "core/base/thread.h"
#include "core/pipeline/lane.h"
#include "core/pipeline/meter.h"

enum {
    JOBS_PER_TURN = MOST_LOOK_AHEAD,
    LEAST_SHARE = 8, /* of quick SA requests: fewer take less time than waking another worker */
    JOBS_PER_WAKEUP = 128,
    /* Replies are so quick to handle that fewer than this do not repay waking a second worker. */
    REPLIES_PER_WORKER = 256,
    MOST_LONGEST_AT_ONCE = 2,
    MOST_HELD_JOBS = 65536,
    /* Answers leave this much of the budget to requests, so that tables shut nobody out. */
    MEMORY_KEPT_FOR_REQUESTS = SA_MEMORY_BUDGET / 4,
};

/* By then Linux has given up. A program that asks for a table may wait much longer. */
#define LONGEST_QUICK_WAIT (4 * SECOND)

/* A job while it runs. */
struct run {
    struct job *job;
    enum lane lane;
    enum { RUN_ENDS, RUN_POSTPONED, RUN_HELD } outcome;
    unsigned releases_before;
};

struct worker {
    struct dispatcher *dispatcher;
    struct thread *thread;
    struct wakeup wakeup;
    bool idle, leaving;
    struct run *run; /* the innermost */
    enum lane first_lane;
    unsigned jobs_since_wakeup;
    struct wakeup *owed_wakeup;
    size_t owed_memory; /* of finished jobs, to be returned at the end of the turn */
    int64_t nested_time, started;
    _Atomic int64_t count, busy;
    struct meter meters[MAX_RECEIVERS];
};

struct dispatcher {
    pthread_mutex_t lock, resize_lock;
    struct lane_queue lanes[LANE_COUNT];
    bool sa_held;
    struct job_list held_jobs;
    atomic_size_t memory; /* taken from the SA's budget */
    unsigned cpus, worker_count, awake;
    _Atomic uint64_t dropped_full, dropped_stale, dropped_smps;
    struct worker workers[MAX_WORKERS];

    /* Each job reads these, so they lie far from what each turn writes. */
    atomic_uint held_count, releases, most_workers;
    unsigned meter_count;
    const char *meter_names[MAX_RECEIVERS];
    _Atomic int64_t patience;
    job_look_ahead *look_ahead;
    void *look_ahead_context;
};

static _Thread_local struct worker *self;

struct dispatcher *dispatcher_new(void)
{
    struct dispatcher *dispatcher = NEW(struct dispatcher);
    /* It is held for less time than it takes to fall asleep. */
    dispatcher->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    pthread_mutex_init(&dispatcher->resize_lock, NULL);
    for (unsigned lane = 0; lane < LANE_COUNT; lane++)
        lane_init(&dispatcher->lanes[lane], lane);
    STAILQ_INIT(&dispatcher->held_jobs);
    for (unsigned i = 0; i < MAX_WORKERS; i++) {
        dispatcher->workers[i].dispatcher = dispatcher;
        wakeup_init(&dispatcher->workers[i].wakeup);
    }
    dispatcher->cpus = thread_cpu_count();
    dispatcher->patience = NEVER;
    return dispatcher;
}

void dispatcher_free(struct dispatcher *dispatcher)
{
    if (!dispatcher)
        return;
    dispatcher_resize(dispatcher, 0);
    for (enum lane lane = 0; lane < LANE_COUNT; lane++)
        lane_destroy(&dispatcher->lanes[lane]);
    jobs_drop(STAILQ_FIRST(&dispatcher->held_jobs));
    for (unsigned i = 0; i < MAX_WORKERS; i++)
        wakeup_destroy(&dispatcher->workers[i].wakeup);
    free(dispatcher);
}

uint8_t dispatcher_meter(struct dispatcher *dispatcher, const char *name)
{
    for (unsigned meter = 0; meter < dispatcher->meter_count; meter++)
        if (strcmp(dispatcher->meter_names[meter], name) == 0)
            return meter;
    assert(dispatcher->meter_count < MAX_RECEIVERS);
    dispatcher->meter_names[dispatcher->meter_count] = name;
    return dispatcher->meter_count++;
}

void dispatcher_look_ahead(struct dispatcher *dispatcher, job_look_ahead *look, void *context)
{
    dispatcher->look_ahead = look;
    dispatcher->look_ahead_context = context;
}

static bool has_ready(const struct dispatcher *dispatcher, enum lane lane)
{
    const struct lane_queue *queue = &dispatcher->lanes[lane];
    if (!queue->first_ready || (lane >= LANE_SA && dispatcher->sa_held))
        return false;
    /* Sending a huge answer cannot yield, so some workers stay clear of them. */
    return lane != LANE_SA_LONGEST ||
           queue->claimed < MIN(MAX(dispatcher->worker_count / 2, 1), MOST_LONGEST_AT_ONCE);
}

static bool has_ready_requests(const struct dispatcher *dispatcher)
{
    for (enum lane lane = 0; lane < LANE_COUNT; lane++)
        if (lane != LANE_REPLIES && has_ready(dispatcher, lane))
            return true;
    return false;
}

static bool take_memory(struct dispatcher *dispatcher, size_t size, size_t limit)
{
    for (size_t taken = dispatcher->memory; taken + size <= limit;)
        if (atomic_compare_exchange_weak(&dispatcher->memory, &taken, taken + size))
            return true;
    return false;
}

bool dispatcher_take_memory(struct dispatcher *dispatcher, size_t size)
{
    return take_memory(dispatcher, size, SA_MEMORY_BUDGET - MEMORY_KEPT_FOR_REQUESTS);
}

void dispatcher_return_memory(struct dispatcher *dispatcher, size_t size)
{
    if (size)
        dispatcher->memory -= size;
}

/* The lowest idle worker, so that the same few stay warm. The caller wakes it, unlocked. */
static struct wakeup *rouse(struct dispatcher *dispatcher, bool beyond_cpus)
{
    if (dispatcher->awake >= dispatcher->cpus && !beyond_cpus)
        return NULL;
    for (unsigned i = 0; i < dispatcher->worker_count; i++) {
        struct worker *worker = &dispatcher->workers[i];
        if (worker->idle) {
            worker->idle = false;
            dispatcher->awake++;
            return &worker->wakeup;
        }
    }
    return NULL;
}

static void unlock_and_wake(struct dispatcher *dispatcher, struct wakeup *wakeup)
{
    pthread_mutex_unlock(&dispatcher->lock);
    if (wakeup)
        wakeup_signal(wakeup);
}

/* So that a few long requests cannot use up the budget, they get only what answers may have. */
static bool fits_budget(struct dispatcher *dispatcher, const struct job *job)
{
    return !job->size ||
           take_memory(dispatcher, job->size,
                       job->size > 4 * MAD_SIZE ? SA_MEMORY_BUDGET - MEMORY_KEPT_FOR_REQUESTS
                                                : SA_MEMORY_BUDGET);
}

static struct sa_load *load_of(struct dispatcher *dispatcher, uint32_t source)
{
    return &lane_strand(&dispatcher->lanes[LANE_SA], source)->load;
}

void dispatcher_submit(struct dispatcher *dispatcher, struct job_list *jobs)
{
    if (STAILQ_EMPTY(jobs))
        return;
    struct job *refused = NULL;
    bool more_to_do = false, urgent = false;
    pthread_mutex_lock(&dispatcher->lock);
    for (struct job *job = STAILQ_FIRST(jobs), *next; job; job = next) {
        next = STAILQ_NEXT(job, link);
        struct lane_queue *lane = &dispatcher->lanes[job->lane];
        struct strand *strand = lane_strand(lane, job->source);
        if (!lane_has_room(lane, strand) || !fits_budget(dispatcher, job)) {
            ++*(job->lane >= LANE_SA ? &dispatcher->dropped_full : &dispatcher->dropped_smps);
            if (job->lane >= LANE_SA)
                load_of(dispatcher, job->source)->dropped++;
            STAILQ_NEXT(job, link) = refused;
            refused = job;
        } else if (lane_add(lane, strand, job)) {
            more_to_do = true;
            /* More workers than CPUs do not help, unless they are busy with something long. */
            urgent |= job->lane < LANE_REPLIES || dispatcher->lanes[LANE_SA_LONGEST].claimed;
        }
    }
    unlock_and_wake(dispatcher, more_to_do ? rouse(dispatcher, urgent) : NULL);
    STAILQ_INIT(jobs);
    jobs_drop(refused);
}

static void pay_owed_wakeup(struct worker *worker)
{
    if (worker->owed_wakeup)
        wakeup_signal(worker->owed_wakeup);
    worker->owed_wakeup = NULL;
    worker->jobs_since_wakeup = 0;
}

bool dispatcher_postpone(enum effort effort)
{
    struct run *run = self ? self->run : NULL;
    if (!run || run->lane < LANE_SA || run->lane >= LANE_SA + effort)
        return false;
    run->job->lane = LANE_SA + effort;
    run->outcome = RUN_POSTPONED;
    return true;
}

bool dispatcher_hold_job(int64_t patience)
{
    struct run *run = self ? self->run : NULL;
    if (!run || run->lane < LANE_SA || clock_now() - run->job->queued_at >= patience ||
        self->dispatcher->held_count >= MOST_HELD_JOBS)
        return false;
    run->outcome = RUN_HELD;
    return true;
}

bool dispatcher_keeps_job(void)
{
    return self && self->run && self->run->outcome != RUN_ENDS;
}

void dispatcher_release_jobs(struct dispatcher *dispatcher)
{
    struct job_list jobs = STAILQ_HEAD_INITIALIZER(jobs);
    pthread_mutex_lock(&dispatcher->lock);
    dispatcher->releases++;
    dispatcher->held_count = 0;
    STAILQ_CONCAT(&jobs, &dispatcher->held_jobs);
    pthread_mutex_unlock(&dispatcher->lock);
    for (struct job *job = STAILQ_FIRST(&jobs); job; job = STAILQ_NEXT(job, link))
        dispatcher_return_memory(dispatcher, job->size);
    dispatcher_submit(dispatcher, &jobs);
}

/* False if what the job waits for may have happened while it ran. */
static bool hold(struct dispatcher *dispatcher, const struct run *run)
{
    pthread_mutex_lock(&dispatcher->lock);
    bool is_held = dispatcher->releases == run->releases_before;
    if (is_held) {
        STAILQ_INSERT_TAIL(&dispatcher->held_jobs, run->job, link);
        dispatcher->held_count++;
    }
    pthread_mutex_unlock(&dispatcher->lock);
    return is_held;
}

/* False if the job was dropped, or will run again. */
static bool run_job(struct worker *worker, struct job *job, int64_t wait, struct sa_load *load)
{
    struct dispatcher *dispatcher = worker->dispatcher;
    struct run run = {job, job->lane, RUN_ENDS, dispatcher->releases}, *outer = worker->run;
    size_t size = job->size;
    bool is_stale = job->lane >= LANE_SA && (wait > dispatcher->patience ||
                                             (job->lane == LANE_SA && wait > LONGEST_QUICK_WAIT));
    if (is_stale)
        dispatcher->dropped_stale++;
    load->dropped += is_stale;
    worker->run = &run;
    job->run(job, is_stale);
    worker->run = NULL;
    if (run.outcome == RUN_ENDS) {
        worker->owed_memory += size;
    } else if (run.outcome != RUN_HELD || !hold(dispatcher, &run)) {
        dispatcher_return_memory(dispatcher, size);
        struct job_list again = STAILQ_HEAD_INITIALIZER(again);
        STAILQ_INSERT_TAIL(&again, job, link);
        dispatcher_submit(dispatcher, &again);
    }
    worker->run = outer;
    return !is_stale && run.outcome == RUN_ENDS;
}

/* The thread that wrote the job is most likely on another CPU. */
__attribute__((always_inline)) static inline void prefetch_job(const struct job *job)
{
    prefetch(job, sizeof *job + sizeof(struct mad));
}

/* Takes the time now, and returns it as it is afterwards. */
static int64_t run_jobs(struct worker *worker, struct claim *claim, int64_t now)
{
    struct dispatcher *dispatcher = worker->dispatcher;
    claim->source = claim->jobs->source;
    for (struct job *job = claim->jobs, *next; job; job = next) {
        next = STAILQ_NEXT(job, link);
        int64_t started = now, wait = MAX(now - job->queued_at, 0);
        struct meter *meter = &worker->meters[job->meter];
        int64_t nested_before = worker->nested_time;
        thread_busy(dispatcher->meter_names[job->meter]);
        bool is_done = run_job(worker, job, wait, &claim->load);
        now = clock_now();

        int64_t service = now - started - (worker->nested_time - nested_before);
        worker->nested_time += service;
        count_up(&meter->service, service);
        count_up(&worker->busy, service);
        claim->load.service += service;
        if (!is_done)
            continue;
        claim->load.requests++;
        meter_count_job(meter, wait);
        count_up(&worker->count, 1);
        if (++worker->jobs_since_wakeup >= JOBS_PER_WAKEUP)
            pay_owed_wakeup(worker);
    }
    return now;
}

/* Returns how many strands it claimed for one turn. A share is left for each other worker. */
static unsigned claim_strands(struct dispatcher *dispatcher, enum lane index, struct claim *claims)
{
    struct lane_queue *lane = &dispatcher->lanes[index];
    unsigned share =
        index == LANE_SA ? MAX(lane->queued / MAX(dispatcher->worker_count, 1), LEAST_SHARE) : 0;
    unsigned room = index > LANE_SA ? 1 : JOBS_PER_TURN, count = 0, taken = 0;
    do
        taken += lane_claim(lane, room - taken, &claims[count++]);
    while (lane->first_ready && taken < MIN(share, room));
    return count;
}

static void look_ahead(const struct dispatcher *dispatcher, const struct claim *claims,
                       unsigned count)
{
    struct job *jobs[JOBS_PER_TURN];
    for (unsigned i = 0; i < count; i++)
        prefetch_job(jobs[i] = claims[i].jobs);
    /* The first job of each strand, then the second of each, so that they are loaded together. */
    for (unsigned i = 0; i < count; i++)
        if (STAILQ_NEXT(jobs[i], link))
            prefetch_job(jobs[count++] = STAILQ_NEXT(jobs[i], link));
    if (count > 1)
        dispatcher->look_ahead(dispatcher->look_ahead_context, jobs, count);
}

static void end_claim(struct dispatcher *dispatcher, enum lane index, const struct claim *claim)
{
    lane_release(&dispatcher->lanes[index], claim->strand);
    if (index < LANE_SA)
        return;
    struct sa_load *load = load_of(dispatcher, claim->source);
    load->requests += claim->load.requests;
    load->dropped += claim->load.dropped;
    load->service += claim->load.service;
}

/* One of the lanes before `end` that has work, or else `end`. */
static enum lane choose_lane(struct worker *worker, enum lane end)
{
    for (unsigned tried = 0; tried < LANE_COUNT; tried++) {
        enum lane lane = (worker->first_lane + tried) % LANE_COUNT;
        if (lane < end && has_ready(worker->dispatcher, lane)) {
            worker->first_lane = lane < LANE_REPLIES ? lane + 1 : 0;
            return lane;
        }
    }
    return end;
}

/*
 * Takes one turn in the lanes before `end`, and returns how many strands it served. Called and left
 * with the lock held.
 */
static unsigned take_turn(struct worker *worker, enum lane end)
{
    struct dispatcher *dispatcher = worker->dispatcher;
    enum lane index = choose_lane(worker, end);
    if (index == end)
        return 0;

    struct claim claims[JOBS_PER_TURN];
    unsigned count = claim_strands(dispatcher, index, claims);
    bool needs_help = has_ready_requests(dispatcher) ||
                      dispatcher->lanes[LANE_REPLIES].queued > REPLIES_PER_WORKER;
    unlock_and_wake(dispatcher, needs_help ? rouse(dispatcher, false) : NULL);

    if (index >= LANE_SA)
        pay_owed_wakeup(worker);
    int64_t now = clock_now();
    if (index == LANE_SA && dispatcher->look_ahead)
        look_ahead(dispatcher, claims, count);
    for (unsigned i = 0; i < count; i++)
        now = run_jobs(worker, &claims[i], now);

    pthread_mutex_lock(&dispatcher->lock);
    dispatcher_return_memory(dispatcher, worker->owed_memory);
    worker->owed_memory = 0;
    for (unsigned i = 0; i < count; i++)
        end_claim(dispatcher, index, &claims[i]);
    return count;
}

static void run_worker(void *context)
{
    struct worker *worker = self = context;
    struct dispatcher *dispatcher = worker->dispatcher;
    pthread_mutex_lock(&dispatcher->lock);
    while (!worker->leaving) {
        if (take_turn(worker, LANE_COUNT))
            continue;
        dispatcher->awake -= !worker->idle;
        worker->idle = true;
        pthread_mutex_unlock(&dispatcher->lock);
        pay_owed_wakeup(worker);
        thread_idle();
        wakeup_wait(&worker->wakeup, NEVER);
        pthread_mutex_lock(&dispatcher->lock);
        dispatcher->awake += worker->idle;
        worker->idle = false;
    }
    dispatcher->awake--;
    /* This worker may have been the one that was woken for the last batch. */
    unlock_and_wake(dispatcher, rouse(dispatcher, true));
    pay_owed_wakeup(worker);
}

bool dispatcher_yield(struct dispatcher *dispatcher)
{
    struct worker *worker = self;
    if (!worker)
        return true;
    enum lane end = worker->run->lane;
    pthread_mutex_lock(&dispatcher->lock);
    /* One round of the strands that wait now, so that the long job has its turn too. */
    unsigned strands = 0;
    for (enum lane lane = 0; lane < end; lane++)
        strands += dispatcher->lanes[lane].scheduled;
    for (unsigned served = 1; strands && served; strands -= MIN(served, strands))
        served = take_turn(worker, end);
    bool running = dispatcher->worker_count > 0;
    pthread_mutex_unlock(&dispatcher->lock);
    pay_owed_wakeup(worker);
    thread_busy("building a long answer");
    return running;
}

void dispatcher_wake_soon(struct wakeup *wakeup)
{
    if (self && (!self->owed_wakeup || self->owed_wakeup == wakeup))
        self->owed_wakeup = wakeup;
    else
        wakeup_signal(wakeup);
}

void dispatcher_resize(struct dispatcher *dispatcher, unsigned count)
{
    pthread_mutex_lock(&dispatcher->resize_lock);
    pthread_mutex_lock(&dispatcher->lock);
    unsigned before = dispatcher->worker_count;
    dispatcher->worker_count = count;
    dispatcher->most_workers = MAX(dispatcher->most_workers, count);
    for (unsigned i = count; i < before; i++)
        dispatcher->workers[i].leaving = true;
    for (unsigned i = before; i < count; i++) {
        struct worker *worker = &dispatcher->workers[i];
        worker->leaving = worker->idle = false;
        worker->count = worker->busy = 0;
        worker->started = clock_now();
        dispatcher->awake++;
    }
    pthread_mutex_unlock(&dispatcher->lock);

    for (unsigned i = before; i < count; i++) {
        char name[16];
        snprintf(name, sizeof name, "worker-%u", i + 1);
        dispatcher->workers[i].thread = thread_start(name, run_worker, &dispatcher->workers[i]);
    }
    for (unsigned i = count; i < before; i++) {
        wakeup_signal(&dispatcher->workers[i].wakeup);
        thread_join(dispatcher->workers[i].thread);
    }
    pthread_mutex_unlock(&dispatcher->resize_lock);
}

void dispatcher_set_patience(struct dispatcher *dispatcher, int64_t patience)
{
    dispatcher->patience = patience;
}

void dispatcher_hold_sa(struct dispatcher *dispatcher, bool held)
{
    pthread_mutex_lock(&dispatcher->lock);
    dispatcher->sa_held = held;
    unlock_and_wake(dispatcher, has_ready_requests(dispatcher) ? rouse(dispatcher, true) : NULL);
}

void dispatcher_read_stats(struct dispatcher *dispatcher, struct pipeline_stats *stats)
{
    stats->receiver_count = dispatcher->meter_count;
    for (unsigned index = 0; index < dispatcher->meter_count; index++) {
        struct receiver_stats sum = {.name = dispatcher->meter_names[index]};
        for (unsigned i = 0; i < dispatcher->most_workers; i++)
            meter_add_to(&dispatcher->workers[i].meters[index], &sum);
        stats->receivers[index] = sum;
    }
    stats->sa_dropped_full = dispatcher->dropped_full;
    stats->sa_dropped_stale = dispatcher->dropped_stale;
    stats->traps_dropped = dispatcher->dropped_smps;
    stats->sa_memory = dispatcher->memory;

    pthread_mutex_lock(&dispatcher->lock);
    stats->sa_queued = 0;
    for (enum lane lane = LANE_SA; lane < LANE_COUNT; lane++)
        stats->sa_queued += dispatcher->lanes[lane].queued;
    stats->sa_is_held = dispatcher->sa_held;
    stats->worker_count = dispatcher->worker_count;
    for (unsigned i = 0; i < dispatcher->worker_count; i++) {
        const struct worker *worker = &dispatcher->workers[i];
        stats->workers[i] = (struct worker_stats){worker->count, worker->busy, worker->started,
                                                  clock_now() - worker->started};
    }
    pthread_mutex_unlock(&dispatcher->lock);
}

void dispatcher_read_sa_loads(struct dispatcher *dispatcher, struct sa_load *loads, unsigned end)
{
    enum { LIDS_PER_LOCK = 256 };
    for (unsigned first = 0; first < end; first += LIDS_PER_LOCK) {
        pthread_mutex_lock(&dispatcher->lock);
        for (unsigned lid = first; lid < MIN(first + LIDS_PER_LOCK, end); lid++)
            loads[lid] = *load_of(dispatcher, lid);
        pthread_mutex_unlock(&dispatcher->lock);
    }
}
