/*
 * The MAD pipeline of one port, as its users see it.
 *
 * An intake thread reads the transport and sorts MADs into lanes, which worker threads serve in
 * this order: SMInfo; traps; replies to our own requests; SA requests, the quick ones first. Within
 * a lane, MADs from one node are handled in order by one worker at a time, and nodes take turns.
 */
#pragma once

#include "core/wire/mad.h"
#include "vendor/transport.h"

struct pipeline;

enum { MAX_WORKERS = 64 };

struct pipeline_settings {
    unsigned threads;       /* 0 follows the CPUs that the process may use */
    unsigned window;        /* SMPs in flight overall */
    unsigned device_window; /* and to any one device */
    unsigned timeout_ms, retries;
    unsigned sa_patience_ms;  /* an SA request that has waited longer than this is dropped */
    unsigned long_timeout_ms; /* for SMPs that a device may work on for long */
};

/* Borrows the transport. Register handlers, then start. */
struct pipeline *pipeline_new(struct transport *transport,
                              const struct pipeline_settings *settings);
void pipeline_start(struct pipeline *pipeline);
/* After this no handler, callback or timer runs; requests still pending are dropped. */
void pipeline_stop(struct pipeline *pipeline);
void pipeline_free(struct pipeline *pipeline);

/* Applies new settings while running, the number of workers included. No MAD is lost. */
void pipeline_configure(struct pipeline *pipeline, const struct pipeline_settings *settings);

/* The same for the number of workers alone; 0 follows the CPUs. */
void pipeline_set_threads(struct pipeline *pipeline, unsigned threads);

typedef void mad_handler(void *context, const struct mad *mad);

enum { ANY_ATTRIBUTE = 0 };

/*
 * Routes incoming requests for an attribute to a handler, and counts them under `name`.
 * ANY_ATTRIBUTE takes those that no other handler of the class does. Either SM class means both.
 */
void pipeline_handle(struct pipeline *pipeline, uint8_t mgmt_class, uint16_t attribute,
                     const char *name, mad_handler *handler, void *context);

enum { MOST_LOOK_AHEAD = 32 };
typedef void mad_look_ahead(void *context, const struct mad *const *mads, unsigned count);

/* Shows a batch of quick SA requests just before they are handled, so that it can prefetch. */
void pipeline_look_ahead(struct pipeline *pipeline, mad_look_ahead *look, void *context);

/* `returned` runs on the intake thread each time that a removed device has been opened again. */
void pipeline_watch_device(struct pipeline *pipeline, void (*returned)(void *context),
                           void *context);

/* Sends a reply or a TrapRepress, of any length, to where the request came from. */
void pipeline_reply(struct pipeline *pipeline, const struct mad *request, const void *message,
                    size_t length);

/* Our own requests on QP 1 that may be in flight, all kinds together. */
enum { REQUEST_WINDOW = 128 };

/*
 * Sends a request on QP 1, with a TID of the pipeline's choice, once the window has room; it never
 * waits. `done`, which may be NULL, runs once on a worker with the reply, or with a MAD whose
 * status is ETIMEDOUT. A caller with many requests keeps only a window or two of them here.
 */
void pipeline_request(struct pipeline *pipeline, const struct mad_address *to, const void *message,
                      size_t length, mad_handler *done, void *context);

/* For the handlers of SA requests. Each request starts as a quick one. */
enum effort { EFFORT_QUICK, EFFORT_LONG, EFFORT_LONGEST };

/*
 * The request turns out to take this much. True means that the handler must return with nothing
 * changed or sent: it will get the request again, once no request of less effort waits.
 */
bool pipeline_postpone(enum effort effort);

/*
 * A handler with long work calls this every 100 microseconds or so, holding no lock and outside
 * any RCU section. Waiting MADs of less effort are then handled on this thread, so the handler
 * must be re-entrant. False means that the pipeline is stopping: give up.
 */
bool pipeline_yield(struct pipeline *pipeline);

/*
 * The request has come too early. True means that the handler must return with nothing changed or
 * sent: it will get the request again after the next pipeline_release, or within a second. False
 * means that the request is two seconds old, or that too many are held.
 */
bool pipeline_hold(struct pipeline *pipeline);
/* From any thread, in constant time. */
void pipeline_release(struct pipeline *pipeline);

/* The bytes that all SA requests in hand, and the answers being built for them, may take. */
enum { SA_MEMORY_BUDGET = 256 << 20 };

/* For an answer. False if the budget does not have that much. */
bool pipeline_take_memory(struct pipeline *pipeline, size_t size);
void pipeline_return_memory(struct pipeline *pipeline, size_t size);

/* A callback on the timer thread, which must not block. The pipeline frees it. */
struct timer;

struct timer *timer_new(struct pipeline *pipeline, void (*fire)(void *context), void *context);
/* From any thread: fires once at the deadline, or at an earlier one that is already set. */
void timer_fire_by(struct timer *timer, int64_t deadline);

enum { MAX_RECEIVERS = 64, WAIT_CLASSES = 28 };

/* Waits are counted by class. Each holds those that are shorter than this and fit no lower one. */
static inline int64_t wait_class_limit(unsigned wait_class)
{
    return INT64_C(1024) << wait_class;
}

/* Totals since the start. Times are in nanoseconds. */
struct pipeline_stats {
    int64_t uptime, intake_busy;
    unsigned receiver_count, worker_count;
    struct receiver_stats {
        const char *name;
        uint64_t count;
        int64_t wait, worst_wait, service;
        uint32_t waits[WAIT_CLASSES]; /* these wrap */
    } receivers[MAX_RECEIVERS];
    struct worker_stats {
        uint64_t count;
        int64_t busy, started, age;
    } workers[MAX_WORKERS];
    struct smp_stats {
        unsigned window, window_limit, device_window, in_flight, late, queued;
        uint64_t gets, sets, retries, timeouts;
    } smps;
    unsigned sa_queued;
    bool sa_is_held;        /* its requests wait on purpose */
    size_t sa_memory;       /* taken from the budget */
    uint64_t traps_dropped; /* and SMInfo requests, from a full lane */
    uint64_t sa_dropped_full, sa_dropped_stale;
    uint64_t unhandled, send_errors;
};

void pipeline_read_stats(struct pipeline *pipeline, struct pipeline_stats *stats);

/* What the SA requests from one LID have cost since the start. */
struct sa_load {
    uint64_t requests, dropped;
    int64_t service;
};

/* Fills in the loads of the LIDs below `end`. */
void pipeline_read_sa_loads(struct pipeline *pipeline, struct sa_load *loads, unsigned end);
