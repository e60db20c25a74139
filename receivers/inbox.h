/* What other parties told the SM, waiting for the sweeper. */
#pragma once

#include "core/base/clock.h"
#include "core/base/vector.h"

enum news_kind {
    NEWS_PORT_STATE,   /* a port of the switch with this LID changed state */
    NEWS_LOCAL_CHANGE, /* the capabilities, description or SM priority at this LID changed */
    NEWS_SYSTEM_GUID,  /* it has the SystemImageGUID `guid` now */
    NEWS_LINK_ERRORS,  /* its port `port` keeps reporting errors */
    NEWS_BABBLING,     /* and has done so without end */
    NEWS_SUSPICION,    /* something that a light sweep should look into */
    NEWS_HANDOVER,     /* the SM with port GUID `guid` gave us mastership */
    NEWS_STATE_ORDER,  /* it changed our state in another way */
    NEWS_DEVICE_BACK,  /* the SM's own adapter was reset, and is open again */
};

struct news {
    enum news_kind kind;
    uint16_t lid;
    uint8_t port;
    bool can_wait; /* its source is past the rate limit */
    uint64_t guid;
};

typedef VECTOR(struct news) news_list;

struct inbox {
    pthread_mutex_t lock;
    news_list news;
    atomic_bool has_port_news;
    struct wakeup *wakeup;
};

void inbox_init(struct inbox *inbox, struct wakeup *wakeup);
void inbox_destroy(struct inbox *inbox);
/* From any thread. */
void inbox_post(struct inbox *inbox, struct news news);
/* Everything posted so far, for the caller to free. */
news_list inbox_take(struct inbox *inbox);
