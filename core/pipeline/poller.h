/*
 * The VL15 poller: sends directed-route SMPs within two windows and sees each one to its end.
 *
 * VL15 has no flow control and a switch's management CPU is slow, so each device has a narrow
 * window, devices take turns, and both windows shrink on loss. The poller sends a request again
 * itself, and keeps its own deadline on it, because not every loss is reported. Whichever thread
 * opens the window sends next; the poller's own thread wakes only for deadlines.
 */
#pragma once

#include "core/pipeline/dispatcher.h"

enum smp_outcome {
    SMP_ANSWERED,
    SMP_REFUSED,   /* the reply has a non-zero status */
    SMP_TIMED_OUT, /* after every retry */
    SMP_ABANDONED, /* by poller_abandon, by the fence, or because its device timed out */
};

struct smp {
    struct job job; /* run on a worker once there is an outcome; job.source is the device */

    bool is_set;
    bool exploring; /* nobody may be there, so a timeout says nothing of the device or the load */
    bool once;      /* no retries */
    uint16_t attribute;
    uint32_t modifier;
    uint64_t m_key;
    struct directed_path path;
    uint8_t data[ATTRIBUTE_SIZE];

    uint8_t outcome; /* enum smp_outcome */
    uint8_t attempts;
    uint16_t status;
    uint8_t reply[ATTRIBUTE_SIZE];
};

enum { MAX_WINDOW = 1024 };

struct poller;

struct poller *poller_new(struct transport *transport, struct dispatcher *dispatcher);
void poller_configure(struct poller *poller, const struct pipeline_settings *settings);
/* Abandons what is left, into the dispatcher. */
void poller_free(struct poller *poller);

/* Takes a list of the jobs of SMPs. Device numbers must be small: they index an array. */
void poller_submit(struct poller *poller, struct job_list *smps);
/* Ends every SMP that has not been sent yet, and if asked, those that wait for a reply. */
void poller_abandon(struct poller *poller, bool in_flight_too);
/* While it is shut, the poller abandons every SMP at once. */
void poller_shut(struct poller *poller, bool is_shut);

/*
 * Sets are sent only while `allows_sets`, which must be quick, says so. It stops a master that
 * was paused from writing over its successor.
 */
void poller_set_fence(struct poller *poller, bool (*allows_sets)(void *context), void *context);

/* For the intake: matches a reply or a returned request, and appends what ended to `ended`. */
void poller_receive(struct poller *poller, const struct mad *mad, struct job_list *ended);
/* Sends what the windows allow. True if SMPs are left waiting for a full overall window. */
bool poller_pump(struct poller *poller);

void poller_read_stats(struct poller *poller, struct smp_stats *stats);
