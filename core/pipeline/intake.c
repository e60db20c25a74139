/* The intake thread: reads the transport in batches, and sorts what comes into the lanes. */
#include <endian.h>
#include <errno.h>

#include "core/base/journal.h"
#include "core/base/thread.h"
#include "core/pipeline/parts.h"

enum { READS_PER_BATCH = 64, REPLIES_PER_HANDOVER = 96, IDLE_WAIT_MS = 1000 };

#define LONGEST_HOLD MILLISECOND
#define GATHERING_TIME (75 * MICROSECOND)

struct batch {
    struct job_list jobs;
    unsigned replies;
    bool is_pressing; /* it holds something other than SMP replies */
    int64_t began;
    int64_t read_at; /* when the present run of reads found its first MAD, or 0 */
};

static void run_delivery(struct job *job, bool dropped)
{
    struct delivery *delivery = (struct delivery *)job;
    if (!dropped && delivery->handler)
        delivery->handler(delivery->context, &delivery->mad);
    if (!dropped && dispatcher_keeps_job())
        return;
    free(delivery->mad.whole);
    pool_give(delivery->pool, delivery);
}

static void deliver(struct pipeline *pipeline, const struct mad *mad, enum lane lane,
                    const struct binding *binding, struct batch *batch)
{
    struct delivery *delivery = pool_take(&pipeline->deliveries);
    delivery->job = (struct job){.run = run_delivery,
                                 .queued_at = batch->read_at,
                                 .source = mad->address.lid,
                                 .lane = lane,
                                 .meter = binding->meter};
    if (lane == LANE_SA)
        delivery->job.size = sizeof *delivery + (mad->whole ? mad->length : 0);
    delivery->pool = &pipeline->deliveries;
    delivery->handler = binding->handler;
    delivery->context = binding->context;
    delivery->mad = *mad;
    STAILQ_INSERT_TAIL(&batch->jobs, &delivery->job, link);
}

static void deliver_answer(struct pipeline *pipeline, const struct mad *mad,
                           const struct own_request *request, struct batch *batch)
{
    struct binding owner = {
        .meter = pipeline->request_meter, .handler = request->done, .context = request->context};
    deliver(pipeline, mad, LANE_REPLIES, &owner, batch);
}

void intake_expire_requests(void *context)
{
    struct pipeline *pipeline = context;
    struct batch batch = {.jobs = STAILQ_HEAD_INITIALIZER(batch.jobs), .read_at = clock_now()};
    struct own_request request;
    int64_t next;
    while (requests_take_overdue(&pipeline->requests, &request, &next)) {
        struct mad mad = {
            .status = ETIMEDOUT, .length = sizeof mad.header, .header = request.header};
        deliver_answer(pipeline, &mad, &request, &batch);
    }
    dispatcher_submit(pipeline->dispatcher, &batch.jobs);
    requests_send_queued(pipeline);
    timer_fire_by(pipeline->request_timer, next);
}

static const struct binding *find_binding(const struct pipeline *pipeline, const struct mad *mad)
{
    const struct binding *fallback = NULL;
    bool is_smp = mad_class_is_smp(mad->header.mgmt_class);
    VECTOR_FOR_EACH(binding, &pipeline->bindings) {
        if (is_smp ? !mad_class_is_smp(binding->mgmt_class)
                   : binding->mgmt_class != mad->header.mgmt_class)
            continue;
        if (binding->attribute == be16toh(mad->header.attr_id))
            return binding;
        if (binding->attribute == ANY_ATTRIBUTE)
            fallback = binding;
    }
    return fallback;
}

/* True if a delivery took the MAD over. */
static bool sort_mad(struct pipeline *pipeline, const struct mad *mad, struct batch *batch)
{
    bool is_smp = mad_class_is_smp(mad->header.mgmt_class);
    bool has_reply_method = mad->header.method & UMAD_METHOD_RESP_MASK;
    /* One of our own long replies, which its requester stopped acknowledging. */
    if (mad->status && has_reply_method)
        return false;

    if (is_smp && (mad->status || has_reply_method)) {
        if (mad->header.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
            poller_receive(pipeline->poller, mad, &batch->jobs);
        batch->replies++;
        return false;
    }

    batch->is_pressing = true;
    if (mad->status || has_reply_method) {
        struct own_request request;
        bool is_awaited = requests_take(&pipeline->requests, &mad->header, &request);
        if (!is_awaited)
            return false;
        deliver_answer(pipeline, mad, &request, batch);
        requests_send_queued(pipeline);
        return true;
    }

    const struct binding *binding = find_binding(pipeline, mad);
    enum lane smp_lane = mad->header.method == UMAD_METHOD_TRAP ? LANE_TRAPS : LANE_SM_INFO;
    if (binding)
        deliver(pipeline, mad, is_smp ? smp_lane : LANE_SA, binding, batch);
    else
        pipeline->unhandled++;
    return binding != NULL;
}

static int read_batch(struct pipeline *pipeline, struct batch *batch)
{
    struct transport *transport = pipeline->transport;
    unsigned wait_ms = STAILQ_EMPTY(&batch->jobs) ? IDLE_WAIT_MS : LONGEST_HOLD / MILLISECOND;
    batch->read_at = 0;
    for (unsigned reads = 0; reads < READS_PER_BATCH; reads++, wait_ms = 0) {
        struct mad mad;
        int code = transport->ops->receive(transport, &mad, wait_ms);
        if (code)
            return code;
        if (!reads)
            batch->read_at = clock_now();
        if (STAILQ_EMPTY(&batch->jobs))
            batch->began = batch->read_at;
        if (!sort_mad(pipeline, &mad, batch))
            free(mad.whole);
    }
    return 0;
}

void pipeline_watch_device(struct pipeline *pipeline, void (*returned)(void *context),
                           void *context)
{
    pipeline->device_returned = returned;
    pipeline->device_context = context;
}

static void wait_for_device(struct pipeline *pipeline)
{
    struct transport *transport = pipeline->transport;
    struct error error;
    journal_add(LEVEL_ERROR, "device-removed", transport->port_guid, transport->port_number,
                "%s was removed; waiting for it to return", transport->name);
    while (!pipeline->stopping) {
        if (transport->ops->reopen(transport, &error) == 0) {
            journal_add(LEVEL_INFO, "device-returned", transport->port_guid, transport->port_number,
                        "%s is back", transport->name);
            if (pipeline->device_returned)
                pipeline->device_returned(pipeline->device_context);
            return;
        }
        log_debug("%s", error.text);
        wakeup_wait(&pipeline->intake_wakeup, clock_now() + SECOND / 4);
    }
}

static void run_intake(void *context)
{
    struct pipeline *pipeline = context;
    struct batch batch = {.jobs = STAILQ_HEAD_INITIALIZER(batch.jobs)};
    while (!pipeline->stopping) {
        unsigned replies_before = batch.replies;
        int code = read_batch(pipeline, &batch);
        thread_busy("handing over MADs");
        unsigned replies_read = batch.replies - replies_before;
        bool saturated = replies_read && poller_pump(pipeline->poller);
        bool is_trickle = saturated && replies_read < READS_PER_BATCH && !batch.is_pressing;

        /* While the window stays full nothing waits for these replies, so let them gather. */
        if (!saturated || batch.is_pressing || batch.replies >= REPLIES_PER_HANDOVER ||
            clock_now() - batch.began >= LONGEST_HOLD) {
            dispatcher_submit(pipeline->dispatcher, &batch.jobs);
            batch.replies = 0;
            batch.is_pressing = false;
        }
        if (batch.read_at)
            pipeline->intake_busy += clock_now() - batch.read_at;
        thread_idle();
        /* Waking for each reply of a full window costs more than all the work on it. */
        if (is_trickle)
            clock_nap(GATHERING_TIME);
        if (code == ENODEV)
            wait_for_device(pipeline);
    }
    dispatcher_submit(pipeline->dispatcher, &batch.jobs);
}

void intake_start(struct pipeline *pipeline)
{
    pipeline->intake = thread_start("intake", run_intake, pipeline);
}

void intake_stop(struct pipeline *pipeline)
{
    /* Only a MAD ends a wait on a umad descriptor early, so ask the local port for one. */
    static const struct mad_address directed = {.lid = PERMISSIVE_LID};
    struct umad_smp wake_up = {
        .base_version = UMAD_BASE_VERSION,
        .mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
        .class_version = 1,
        .method = UMAD_METHOD_GET,
        .attr_id = htobe16(UMAD_SM_ATTR_NODE_INFO),
        .mkey = htobe64(pipeline->local_m_key),
        .dr_slid = htobe16(PERMISSIVE_LID),
        .dr_dlid = htobe16(PERMISSIVE_LID),
    };
    pipeline->stopping = true;
    if (!pipeline->intake)
        return;
    pipeline->transport->ops->send(pipeline->transport, &directed, &wake_up, sizeof wake_up, 1, 0);
    wakeup_signal(&pipeline->intake_wakeup);
    thread_join(pipeline->intake);
    pipeline->intake = NULL;
}
