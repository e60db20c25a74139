#include "sa/reporter.h"

#include <inttypes.h>
#include <sys/param.h>

#include "core/base/clock.h"
#include "core/base/journal.h"
#include "sa/limits.h"
#include "sa/state.h"

enum {
    BATCH_SIZE = 16,
    /* More than the window, which then stays full while batches wait for their last answers. */
    MOST_IN_FLIGHT = 2 * REQUEST_WINDOW,
    MOST_IN_FLIGHT_TO_SILENT = REQUEST_WINDOW / 4,
    /* With rests that double from a second, a subscriber has half a minute to answer. */
    MOST_SILENCES = 6,
    WORK_PER_STEP = 16384, /* in notices compared with a subscription */
    WORK_OF_A_TURN = 64,
    REST_FACTOR = 4,
};

struct report {
    struct feed *feed;
    bool is_answered;
    uint8_t notice[NOTICE_SIZE];
};

/* A subscription that is behind. It gets one batch of Reports at a time. */
struct feed {
    TAILQ_ENTRY(feed) link;
    struct reporter *reporter;
    uint64_t port_guid, subscription;
    uint64_t next; /* the number of the first notice that it has not been considered for */
    bool has_answered;
    unsigned silences; /* batches in a row that got no answer at all */
    int64_t retry_at;
    struct report *batch;
    unsigned batch_count;
    atomic_uint awaited;
};

TAILQ_HEAD(feed_list, feed);

typedef VECTOR(struct notice) notice_list;

struct reporter {
    struct sa *sa;
    struct timer *timer;

    pthread_mutex_t lock;
    notice_list incoming;
    struct feed_list finished; /* their batches have ended */

    /* The rest belongs to the timer thread. */
    notice_list queue;
    uint64_t first; /* the number of the queue's first notice */
    int64_t admit_at;
    struct guid_table *feeds; /* by subscription */
    struct feed_list ready, resting, retrying;
    int64_t next_retry;
    unsigned in_flight, in_flight_to_silent;
    struct log_limit log_limit;

    _Atomic uint64_t delivered, resent, lost, subscriptions_dropped;
    _Atomic int64_t last_loss;
    atomic_size_t queued;
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_FEED(feed_, reporter)                                                             \
    for (size_t cursor = 0, once = 1; once; once = 0)                                              \
        for (struct feed * feed_; (feed_ = next_feed(reporter, &cursor));)
/* NOLINTEND(bugprone-macro-parentheses) */

static struct feed *next_feed(const struct reporter *reporter, size_t *cursor)
{
    uint64_t subscription, feed;
    bool found = guid_table_next(reporter->feeds, cursor, &subscription, &feed);
    return found ? (struct feed *)(uintptr_t)feed : NULL;
}

static uint64_t queue_end(const struct reporter *reporter)
{
    return reporter->first + reporter->queue.count;
}

static void drop_oldest(notice_list *notices, size_t count)
{
    for (size_t i = 0; i < count; i++)
        shared_unref(notices->items[i].subject_pkeys);
    notices->count -= count;
    if (notices->count)
        memmove(notices->items, notices->items + count, notices->count * sizeof *notices->items);
    else
        VECTOR_FREE(notices);
}

static void count_loss(struct reporter *reporter, uint64_t count)
{
    if (!count)
        return;
    reporter->lost += count;
    int64_t now = clock_now(), before = atomic_exchange(&reporter->last_loss, now);
    if (!before || now - before > 60 * SECOND)
        journal_add(LEVEL_ERROR, "notices-lost", 0, 0,
                    "subscribers are more than %d notices behind, so some notices are lost; "
                    "weftctl status counts them",
                    MAX_QUEUED_NOTICES);
}

void reporter_add(struct reporter *reporter, const struct notice *notice)
{
    pthread_mutex_lock(&reporter->lock);
    bool fits = reporter->incoming.count < MAX_QUEUED_NOTICES;
    if (fits) {
        VECTOR_PUSH(&reporter->incoming, *notice);
        shared_ref(notice->subject_pkeys);
        reporter->sa->subscriptions.next_notice++;
    }
    bool is_first = reporter->incoming.count == 1;
    pthread_mutex_unlock(&reporter->lock);
    count_loss(reporter, !fits);
    if (is_first)
        timer_fire_by(reporter->timer, clock_now());
}

/* The feed's subscription and port as they are now. */
struct recipient {
    struct subscriber subscriber;
    const struct map *map;
    struct endpoint endpoint;
};

/* False if the subscription has ended, or its port has left the subnet. */
static bool find_recipient(const struct feed *feed, const struct map *map, struct recipient *to)
{
    rcu_enter();
    const struct subscription *subscription = subscriptions_find_id(
        &feed->reporter->sa->subscriptions, feed->port_guid, feed->subscription);
    if (subscription)
        to->subscriber = subscription->subscriber;
    rcu_leave();
    if (!subscription || !map)
        return false;
    struct mad_address *address = &to->subscriber.address;
    to->map = map;
    to->endpoint = map_find_endpoint(map, feed->port_guid);
    /* The LID that it subscribed from may be another port's by now. */
    if (!endpoint_has_lid(&to->endpoint, address->lid))
        address->lid = to->endpoint.lid;
    /* Without a GRH, a Report to a borrowed LID would reach the lender. */
    if (to->endpoint.vport) {
        address->has_grh = true;
        address->hop_limit = map->policy->options.virt_default_hop_limit;
        gid_store(address->gid, map->policy->options.subnet_prefix, to->endpoint.guid);
    }
    return to->endpoint.lid;
}

/* The notice at the feed's place, if it is for this recipient. */
static const struct notice *notice_due(const struct feed *feed, const struct recipient *to)
{
    const struct reporter *reporter = feed->reporter;
    const struct notice *notice = &reporter->queue.items[feed->next - reporter->first];
    bool is_due = notice_is_wanted(notice, &to->subscriber) &&
                  notice_is_allowed(notice, &to->subscriber, to->map, &to->endpoint);
    return is_due ? notice : NULL;
}

/* The queue outgrows its bound by a quarter first, so that this is rare. */
static void enforce_bound(struct reporter *reporter, const struct map *map)
{
    if (reporter->queue.count <= MAX_QUEUED_NOTICES + MAX_QUEUED_NOTICES / 4)
        return;
    uint64_t first = queue_end(reporter) - MAX_QUEUED_NOTICES, lost = 0;
    FOR_EACH_FEED(feed, reporter)
    {
        struct recipient to;
        if (feed->next < first && find_recipient(feed, map, &to))
            for (; feed->next < first; feed->next++)
                lost += notice_due(feed, &to) != NULL;
        feed->next = MAX(feed->next, first);
    }
    count_loss(reporter, lost);
    drop_oldest(&reporter->queue, first - reporter->first);
    reporter->first = first;
}

static uint64_t trap_bit(unsigned trap)
{
    return trap == ANY_TRAP ? UINT64_MAX : BIT(trap % 61);
}

static void start_feed(struct reporter *reporter, const struct subscription *subscription,
                       uint64_t next)
{
    struct feed *feed = NEW(struct feed);
    feed->reporter = reporter;
    feed->port_guid = subscription->subscriber.port_guid;
    feed->subscription = subscription->id;
    feed->next = next;
    guid_table_put(&reporter->feeds, feed->subscription, (uintptr_t)feed);
    TAILQ_INSERT_TAIL(&reporter->ready, feed, link);
}

static void end_feed(struct feed *feed)
{
    guid_table_remove(&feed->reporter->feeds, feed->subscription);
    free(feed->batch);
    free(feed);
}

/* Queues the new notices, and starts a feed for each subscription that may want one of them. */
static void admit_notices(struct reporter *reporter, const struct map *map)
{
    int64_t began = clock_now();
    if (began < reporter->admit_at)
        return;
    pthread_mutex_lock(&reporter->lock);
    notice_list incoming = reporter->incoming;
    reporter->incoming = (notice_list){0};
    pthread_mutex_unlock(&reporter->lock);
    if (!incoming.count)
        return;

    uint64_t traps = 0, first_new = queue_end(reporter);
    VECTOR_FOR_EACH(notice, &incoming) {
        traps |= trap_bit(load16(notice->wire + NOTICE_TRAP));
        VECTOR_PUSH(&reporter->queue, *notice);
    }
    VECTOR_FREE(&incoming);
    rcu_enter();
    REGISTRY_FOR_EACH(const struct subscription, subscription,
                      &reporter->sa->subscriptions.registry) {
        uint64_t next = MAX(first_new, subscription->first_notice);
        if (traps & trap_bit(load16(subscription->subscriber.inform + INFORM_TRAP)) &&
            next < queue_end(reporter) && !guid_table_find(reporter->feeds, subscription->id, NULL))
            start_feed(reporter, subscription, next);
    }
    rcu_leave();
    enforce_bound(reporter, map);
    reporter->admit_at = clock_now() + (clock_now() - began) * REST_FACTOR;
}

/* On a worker. */
static void report_ended(void *context, const struct mad *reply)
{
    struct report *report = context;
    struct feed *feed = report->feed;
    struct reporter *reporter = feed->reporter;
    report->is_answered = !reply->status;
    if (--feed->awaited)
        return;
    pthread_mutex_lock(&reporter->lock);
    TAILQ_INSERT_TAIL(&reporter->finished, feed, link);
    pthread_mutex_unlock(&reporter->lock);
    timer_fire_by(reporter->timer, clock_now());
}

static void send_batch(struct feed *feed, const struct mad_address *to)
{
    struct reporter *reporter = feed->reporter;
    reporter->in_flight += feed->batch_count;
    reporter->in_flight_to_silent += feed->silences ? feed->batch_count : 0;
    feed->awaited = feed->batch_count;
    for (unsigned i = 0; i < feed->batch_count; i++) {
        struct umad_sa_packet packet = sa_packet(UMAD_METHOD_REPORT, UMAD_ATTR_NOTICE);
        memcpy(packet.data, feed->batch[i].notice, NOTICE_SIZE);
        pipeline_request(reporter->sa->pipeline, to, &packet, sizeof packet, report_ended,
                         &feed->batch[i]);
    }
}

/* A Report that is sent again arrives late, and must not follow a newer one on its subject. */
static bool batch_has_subject(const struct feed *feed, const struct notice *notice)
{
    for (unsigned i = 0; i < feed->batch_count; i++)
        if (!memcmp(feed->batch[i].notice + NOTICE_SUBJECT_GID, notice->wire + NOTICE_SUBJECT_GID,
                    GID_SIZE) &&
            !memcmp(feed->batch[i].notice + NOTICE_ISSUER_GID, notice->wire + NOTICE_ISSUER_GID,
                    GID_SIZE))
            return true;
    return false;
}

/* Returns how many notices it looked at. */
static unsigned fill_batch(struct feed *feed, const struct recipient *to)
{
    unsigned size = feed->has_answered ? BATCH_SIZE : 1, work = 0;
    feed->batch = xreallocarray(feed->batch, size, sizeof *feed->batch);
    for (;
         feed->next < queue_end(feed->reporter) && feed->batch_count < size && work < WORK_PER_STEP;
         feed->next++, work++) {
        const struct notice *notice = notice_due(feed, to);
        if (!notice)
            continue;
        if (batch_has_subject(feed, notice))
            break;
        struct report *report = &feed->batch[feed->batch_count++];
        report->feed = feed;
        memcpy(report->notice, notice->wire, NOTICE_SIZE);
    }
    return work;
}

static void drop_subscription(const struct feed *feed, const struct recipient *to)
{
    struct reporter *reporter = feed->reporter;
    struct subscriptions *subscriptions = &reporter->sa->subscriptions;
    registry_lock(&subscriptions->registry);
    struct subscription *subscription =
        subscriptions_find_id(subscriptions, feed->port_guid, feed->subscription);
    if (subscription)
        subscriptions_remove(subscriptions, subscription);
    registry_unlock(&subscriptions->registry);
    reporter->subscriptions_dropped++;
    if (log_limit_allows(&reporter->log_limit))
        log_info("QP %" PRIu32 " of %s answers no Reports, so its subscription is dropped",
                 to->subscriber.address.qp, endpoint_name(to->map, &to->endpoint).text);
}

/* Sends the feed's next batch, or ends the feed. Returns the work that this took. */
static unsigned give_turn(struct feed *feed, const struct map *map)
{
    struct recipient to;
    bool goes_on = find_recipient(feed, map, &to);
    if (goes_on && feed->silences == MOST_SILENCES) {
        drop_subscription(feed, &to);
        goes_on = false;
    }
    if (goes_on)
        feed->reporter->resent += feed->batch_count;
    unsigned work = goes_on && !feed->batch_count ? fill_batch(feed, &to) : 0;
    if (goes_on && feed->batch_count)
        send_batch(feed, &to.subscriber.address);
    else if (goes_on && feed->next < queue_end(feed->reporter))
        TAILQ_INSERT_TAIL(&feed->reporter->ready, feed, link);
    else
        end_feed(feed);
    return WORK_OF_A_TURN + work;
}

/* Leaves the unanswered Reports in the batch. */
static void review_batch(struct feed *feed)
{
    struct reporter *reporter = feed->reporter;
    unsigned sent = feed->batch_count;
    reporter->in_flight -= sent;
    reporter->in_flight_to_silent -= feed->silences ? sent : 0;
    feed->batch_count = 0;
    for (unsigned i = 0; i < sent; i++)
        if (!feed->batch[i].is_answered)
            feed->batch[feed->batch_count++] = feed->batch[i];
    reporter->delivered += sent - feed->batch_count;
    feed->has_answered = feed->batch_count < sent;
    feed->silences = feed->has_answered ? 0 : feed->silences + 1;
    if (!feed->silences || feed->silences == MOST_SILENCES) {
        TAILQ_INSERT_TAIL(&reporter->ready, feed, link);
        return;
    }
    feed->retry_at = clock_now() + (SECOND << (feed->silences - 1));
    reporter->next_retry = MIN(reporter->next_retry, feed->retry_at);
    TAILQ_INSERT_TAIL(&reporter->resting, feed, link);
}

static void review_batches(struct reporter *reporter)
{
    struct feed_list finished = TAILQ_HEAD_INITIALIZER(finished);
    pthread_mutex_lock(&reporter->lock);
    TAILQ_CONCAT(&finished, &reporter->finished, link);
    pthread_mutex_unlock(&reporter->lock);
    for (struct feed *feed = TAILQ_FIRST(&finished), *next; feed; feed = next) {
        next = TAILQ_NEXT(feed, link);
        review_batch(feed);
    }
}

static void end_rests(struct reporter *reporter)
{
    int64_t now = clock_now();
    if (now < reporter->next_retry)
        return;
    reporter->next_retry = NEVER;
    for (struct feed *feed = TAILQ_FIRST(&reporter->resting), *next; feed; feed = next) {
        next = TAILQ_NEXT(feed, link);
        if (feed->retry_at > now) {
            reporter->next_retry = MIN(reporter->next_retry, feed->retry_at);
            continue;
        }
        TAILQ_REMOVE(&reporter->resting, feed, link);
        TAILQ_INSERT_TAIL(&reporter->retrying, feed, link);
    }
}

/* The list whose first feed may have its turn now, or NULL. */
static struct feed_list *list_with_turn(struct reporter *reporter)
{
    if (reporter->in_flight + BATCH_SIZE > MOST_IN_FLIGHT)
        return NULL;
    if (!TAILQ_EMPTY(&reporter->retrying) &&
        reporter->in_flight_to_silent < MOST_IN_FLIGHT_TO_SILENT)
        return &reporter->retrying;
    return TAILQ_EMPTY(&reporter->ready) ? NULL : &reporter->ready;
}

bool reporter_step(struct reporter *reporter)
{
    const struct map *map = map_hold(reporter->sa->maps);
    review_batches(reporter);
    end_rests(reporter);
    admit_notices(reporter, map);
    struct feed_list *list;
    for (unsigned work = 0; (list = list_with_turn(reporter)) && work < WORK_PER_STEP;) {
        struct feed *feed = TAILQ_FIRST(list);
        TAILQ_REMOVE(list, feed, link);
        work += give_turn(feed, map);
    }
    shared_unref(map);
    if (!guid_table_count(reporter->feeds)) {
        reporter->first = queue_end(reporter);
        drop_oldest(&reporter->queue, reporter->queue.count);
    }
    reporter->queued = reporter->queue.count;

    bool has_incoming = reporter->sa->subscriptions.next_notice > queue_end(reporter);
    int64_t next = MIN(reporter->next_retry, has_incoming ? reporter->admit_at : NEVER);
    timer_fire_by(reporter->timer, list ? clock_now() : next);
    return list || has_incoming;
}

static void run_step(void *reporter)
{
    reporter_step(reporter);
}

struct reporter *reporter_new(struct sa *sa)
{
    struct reporter *reporter = NEW(struct reporter);
    reporter->sa = sa;
    reporter->timer = timer_new(sa->pipeline, run_step, reporter);
    reporter->next_retry = NEVER;
    pthread_mutex_init(&reporter->lock, NULL);
    TAILQ_INIT(&reporter->finished);
    TAILQ_INIT(&reporter->ready);
    TAILQ_INIT(&reporter->resting);
    TAILQ_INIT(&reporter->retrying);
    return reporter;
}

void reporter_free(struct reporter *reporter)
{
    FOR_EACH_FEED(feed, reporter)
    {
        free(feed->batch);
        free(feed);
    }
    shared_unref(reporter->feeds);
    drop_oldest(&reporter->incoming, reporter->incoming.count);
    drop_oldest(&reporter->queue, reporter->queue.count);
    pthread_mutex_destroy(&reporter->lock);
    free(reporter);
}

struct report_counters reporter_counters(const struct reporter *reporter)
{
    return (struct report_counters){.queued_notices = reporter->queued,
                                    .delivered = reporter->delivered,
                                    .resent = reporter->resent,
                                    .lost = reporter->lost,
                                    .last_loss = reporter->last_loss,
                                    .subscriptions_dropped = reporter->subscriptions_dropped};
}
