#include "core/pipeline/pipeline.h"

#include <errno.h>
#include <sys/param.h>

#include "core/base/thread.h"
#include "core/pipeline/parts.h"

enum { RMPP_RETRIES = 3, DEFAULT_WORKER_LIMIT = 8 };

/* Linux gives up on a join after 3 s. */
#define LONGEST_HOLD (2 * SECOND)

static void release_held(void *dispatcher)
{
    dispatcher_release_jobs(dispatcher);
}

struct pipeline *pipeline_new(struct transport *transport, const struct pipeline_settings *settings)
{
    struct pipeline *pipeline = NEW(struct pipeline);
    pipeline->transport = transport;
    pipeline->dispatcher = dispatcher_new();
    pipeline->poller = poller_new(transport, pipeline->dispatcher);
    pipeline->timers = timers_new();
    pool_init(&pipeline->deliveries, sizeof(struct delivery));
    requests_init(&pipeline->requests);
    pipeline->request_timer = timer_new(pipeline, intake_expire_requests, pipeline);
    pipeline->release_timer = timer_new(pipeline, release_held, pipeline->dispatcher);
    pipeline->request_meter = dispatcher_meter(pipeline->dispatcher, "QP 1 replies");
    wakeup_init(&pipeline->intake_wakeup);
    pipeline_configure(pipeline, settings);
    return pipeline;
}

void pipeline_set_threads(struct pipeline *pipeline, unsigned threads)
{
    pipeline->threads =
        threads ? MIN(threads, MAX_WORKERS) : MIN(thread_cpu_count(), DEFAULT_WORKER_LIMIT);
    if (pipeline->started && !pipeline->stopping)
        dispatcher_resize(pipeline->dispatcher, pipeline->threads);
}

void pipeline_configure(struct pipeline *pipeline, const struct pipeline_settings *settings)
{
    pipeline->timeout_ms = MAX(settings->timeout_ms, 1);
    pipeline->retries = settings->retries;
    poller_configure(pipeline->poller, settings);
    dispatcher_set_patience(pipeline->dispatcher, settings->sa_patience_ms
                                                      ? settings->sa_patience_ms * MILLISECOND
                                                      : NEVER);
    pipeline_set_threads(pipeline, settings->threads);
}

void pipeline_start(struct pipeline *pipeline)
{
    pipeline->started = clock_now();
    dispatcher_resize(pipeline->dispatcher, pipeline->threads);
    timers_start(pipeline->timers);
    intake_start(pipeline);
}

void pipeline_stop(struct pipeline *pipeline)
{
    intake_stop(pipeline);
    timers_stop(pipeline->timers);
    dispatcher_resize(pipeline->dispatcher, 0);
}

void pipeline_free(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    pipeline_stop(pipeline);
    poller_free(pipeline->poller);
    dispatcher_free(pipeline->dispatcher);
    timers_free(pipeline->timers);
    requests_destroy(&pipeline->requests);
    pool_destroy(&pipeline->deliveries);
    VECTOR_FREE(&pipeline->bindings);
    wakeup_destroy(&pipeline->intake_wakeup);
    free(pipeline);
}

void pipeline_handle(struct pipeline *pipeline, uint8_t mgmt_class, uint16_t attribute,
                     const char *name, mad_handler *handler, void *context)
{
    uint8_t meter = dispatcher_meter(pipeline->dispatcher, name);
    VECTOR_PUSH(&pipeline->bindings,
                (struct binding){mgmt_class, meter, attribute, handler, context});
}

static void show_mads(void *context, struct job *const *jobs, unsigned count)
{
    const struct pipeline *pipeline = context;
    const struct mad *mads[MOST_LOOK_AHEAD];
    for (unsigned i = 0; i < count; i++)
        mads[i] = &((const struct delivery *)jobs[i])->mad;
    pipeline->look_ahead(pipeline->look_ahead_context, mads, count);
}

void pipeline_look_ahead(struct pipeline *pipeline, mad_look_ahead *look, void *context)
{
    pipeline->look_ahead = look;
    pipeline->look_ahead_context = context;
    dispatcher_look_ahead(pipeline->dispatcher, show_mads, pipeline);
}

void pipeline_reply(struct pipeline *pipeline, const struct mad *request, const void *message,
                    size_t length)
{
    struct mad_address to = request->address;
    if (request->header.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
        to.lid = PERMISSIVE_LID;
    unsigned retries = mad_class_is_smp(request->header.mgmt_class) ? 0 : RMPP_RETRIES;
    int code =
        pipeline->transport->ops->send(pipeline->transport, &to, message, length, 0, retries);
    /* EINVAL: the requester asked again while the same answer is still on its way. */
    if (code && code != EINVAL)
        pipeline->send_errors++;
}

bool pipeline_yield(struct pipeline *pipeline)
{
    return dispatcher_yield(pipeline->dispatcher);
}

bool pipeline_postpone(enum effort effort)
{
    return dispatcher_postpone(effort);
}

bool pipeline_hold(struct pipeline *pipeline)
{
    bool is_held = dispatcher_hold_job(LONGEST_HOLD);
    if (is_held)
        timer_fire_by(pipeline->release_timer, clock_now() + LONGEST_HOLD / 4);
    return is_held;
}

void pipeline_release(struct pipeline *pipeline)
{
    timer_fire_by(pipeline->release_timer, clock_now());
}

bool pipeline_take_memory(struct pipeline *pipeline, size_t size)
{
    return dispatcher_take_memory(pipeline->dispatcher, size);
}

void pipeline_return_memory(struct pipeline *pipeline, size_t size)
{
    dispatcher_return_memory(pipeline->dispatcher, size);
}

struct timer *timer_new(struct pipeline *pipeline, void (*fire)(void *context), void *context)
{
    return timers_add(pipeline->timers, fire, context);
}

void pipeline_read_stats(struct pipeline *pipeline, struct pipeline_stats *stats)
{
    stats->uptime = clock_now() - pipeline->started;
    stats->intake_busy = pipeline->intake_busy;
    stats->unhandled = pipeline->unhandled;
    stats->send_errors = pipeline->send_errors;
    dispatcher_read_stats(pipeline->dispatcher, stats);
    poller_read_stats(pipeline->poller, &stats->smps);
}

void pipeline_read_sa_loads(struct pipeline *pipeline, struct sa_load *loads, unsigned end)
{
    dispatcher_read_sa_loads(pipeline->dispatcher, loads, end);
}
