/* What traps and other SMs have told this SM, waiting for the sweeper. */
#pragma once

#include "core/base/clock.h"
#include "core/base/vector.h"
#include "core/wire/mad.h"

enum event_kind {
    EVENT_PORT_STATE,    /* a port of the switch with this LID changed state */
    EVENT_LOCAL_CHANGE,  /* the capabilities, description or SM priority at this LID changed */
    EVENT_SYSTEM_GUID,   /* it has the SystemImageGUID `guid` now */
    EVENT_LINK_ERRORS,   /* its port `port` keeps reporting errors */
    EVENT_BABBLING,      /* and has done so without end */
    EVENT_LIGHT_SWEEP,   /* something that a light sweep should look into */
    EVENT_VPORT_STATE,   /* a virtual port of the port with this LID changed state */
    EVENT_VPORT_CHANGE,  /* the description or capabilities of the one at `index` changed */
    EVENT_ADAPTER_RESET, /* the SM's own adapter was reset, and is open again */
};

struct event {
    enum event_kind kind;
    uint16_t lid;
    uint8_t port;
    bool is_rate_limited; /* its source has sent too many, so it may be put off */
    uint16_t index;
    uint64_t guid;
};

typedef VECTOR(struct event) event_list;
typedef VECTOR(struct mad) mad_list;

struct event_queue {
    pthread_mutex_t lock;
    event_list events;
    mad_list sm_info_sets;
    struct wakeup *wakeup;
};

void event_queue_init(struct event_queue *queue, struct wakeup *wakeup);
void event_queue_destroy(struct event_queue *queue);

/* From any thread. */
void event_queue_post(struct event_queue *queue, struct event event);
void event_queue_post_sm_info_set(struct event_queue *queue, const struct mad *request);

/* Everything posted so far, for the caller to free. */
event_list event_queue_take(struct event_queue *queue);
mad_list event_queue_take_sm_info_sets(struct event_queue *queue);
