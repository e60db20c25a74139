/* What a pipeline is made of, for the pipeline's own files and for the code that sends SMPs. */
#pragma once

#include "core/base/vector.h"
#include "core/pipeline/poller.h"
#include "core/pipeline/pool.h"
#include "core/pipeline/requests.h"
#include "core/pipeline/timers.h"

struct binding {
    uint8_t mgmt_class, meter;
    uint16_t attribute;
    mad_handler *handler;
    void *context;
};

/* A received MAD on its way to a handler. */
struct delivery {
    struct job job;
    struct pool *pool;
    mad_handler *handler;
    void *context;
    struct mad mad;
};

struct pipeline {
    struct transport *transport;
    struct dispatcher *dispatcher;
    struct poller *poller;
    struct timers *timers;
    struct pool deliveries;
    VECTOR(struct binding) bindings;
    mad_look_ahead *look_ahead;
    void *look_ahead_context;

    struct requests requests;
    struct timer *request_timer, *release_timer;
    uint8_t request_meter;

    struct thread *intake;
    struct wakeup intake_wakeup;
    void (*device_returned)(void *context);
    void *device_context;
    _Atomic int64_t intake_busy;
    atomic_bool stopping;
    int64_t started;
    atomic_uint threads, timeout_ms, retries;
    _Atomic uint64_t unhandled, send_errors;
    _Atomic uint64_t local_m_key; /* for the SMP that wakes the intake */
};

void intake_start(struct pipeline *pipeline);
void intake_stop(struct pipeline *pipeline);
/* A timer on the pipeline: tells the owners of overdue requests that they timed out. */
void intake_expire_requests(void *context);
