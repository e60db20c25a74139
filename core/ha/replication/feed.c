/* The side that is pulled from: it holds each poll until the part changes, and then serves it. */
#include <sys/param.h>

#include "core/base/thread.h"
#include "core/ha/replication/message.h"
#include "core/ha/store/kinds.h"
#include "sa/keep/snapshot.h"

/* How often the map and the registries are looked at while a poll is held. */
#define LOOK_INTERVAL (50 * MILLISECOND)
/* An SM that pulls is never silent for this long. */
#define LONGEST_SILENCE (5 * SECOND)
/* What it has pins old tables in our memory, so it is let go. */
#define FEED_LIFE (30 * SECOND)

/* Encoding a part takes at most one part in this many of the thread's time. */
enum { REST_FACTOR = 5 };

static void serve_piece(const struct session *session, const struct mad *request,
                        struct message *message)
{
    const struct feed *feed = &session->feeds[message->part];
    size_t start = (size_t)message->number * PIECE_SIZE;
    bool is_on_offer = message->sequence == feed->offered.sequence && start < feed->frame.count;
    message->type = is_on_offer ? MESSAGE_PIECE : MESSAGE_WITHDRAWN;
    if (is_on_offer)
        memcpy(message->piece, feed->frame.items + start,
               MIN(PIECE_SIZE, feed->frame.count - start));
    message_answer(session, request, message);
}

static void serve(void *context, const struct mad *request)
{
    struct replication *replication = context;
    struct message message;
    pthread_mutex_lock(&replication->lock);
    struct session *session = message_read(replication, request, &message);
    if (session && message.type == MESSAGE_FETCH) {
        serve_piece(session, request, &message);
    } else if (session && message.type == MESSAGE_POLL) {
        struct feed *feed = &session->feeds[message.part];
        feed->poll = *request;
        feed->polled_sequence = message.sequence;
        feed->has_poll = true;
        feed->polled_at = clock_now();
        wakeup_signal(&replication->wakeup);
    } else {
        message_refuse(replication, request);
    }
    pthread_mutex_unlock(&replication->lock);
}

void feeds_serve(struct replication *replication)
{
    pipeline_handle(replication->identity->pipeline, UMAD_CLASS_SUBN_ADM, STREAM_ATTRIBUTE,
                    "Replication", serve, replication);
}

/* Takes the feed's frame and versions away, and frees them without the lock. */
static void discard(struct replication *replication, struct feed *feed, bool keeps_offered)
{
    struct feed old = *feed;
    feed->taken = keeps_offered ? old.offered : (struct part_version){0};
    feed->taken_mark = keeps_offered ? old.offered_mark : 0;
    feed->offered = (struct part_version){0};
    feed->frame = (byte_list){0};
    if (keeps_offered)
        old.offered = (struct part_version){0};
    pthread_mutex_unlock(&replication->lock);
    feed_clear(&old);
    pthread_mutex_lock(&replication->lock);
}

void feed_clear(struct feed *feed)
{
    part_version_clear(&feed->taken);
    part_version_clear(&feed->offered);
    VECTOR_FREE(&feed->frame);
}

bool feed_has_delivered(const struct session *session, uint64_t edition)
{
    const struct feed *feed = &session->feeds[PART_ORDERS];
    return feed->polled_at && clock_now() < feed->polled_at + LONGEST_SILENCE &&
           feed->polled_sequence == feed->taken.sequence && feed->taken_mark >= edition;
}

/* A number that changes when the part does; 0 while there is none to give. */
static uint64_t read_mark(struct replication *replication, enum part part)
{
    if (part == PART_ORDERS)
        return store_edition(replication->store);
    if (replication->role != SM_MASTER || !replication->sa->serving)
        return 0;
    if (part == PART_SUMMARY)
        return (uintptr_t)replication->summary;
    if (part == PART_REGISTRIES)
        return sa_changes(replication->sa) + 1;
    rcu_enter();
    uintptr_t map = (uintptr_t)map_current(replication->identity->maps);
    rcu_leave();
    return map;
}

/* Between terms the registries are emptied, and a standby must not copy that. */
static const struct snapshot *take_registries(struct sa *sa)
{
    unsigned term = sa->terms_ended;
    const struct snapshot *snapshot = sa->serving ? snapshot_take(sa, DEFAULT_GID_PREFIX) : NULL;
    if (sa->serving && sa->terms_ended == term)
        return snapshot;
    shared_unref(snapshot);
    return NULL;
}

static void prepare_offer(struct replication *replication, struct feed *feed, enum part part,
                          uint64_t mark)
{
    struct part_version next = {.sequence = ++replication->last_sequence};
    if (part == PART_SUMMARY)
        next.content = shared_ref(replication->summary);
    pthread_mutex_unlock(&replication->lock);
    thread_busy("encoding a copy for another SM");
    int64_t began = clock_now();
    if (part == PART_ORDERS)
        next.content = store_hold(replication->store, &mark);
    if (part == PART_REGISTRIES)
        next.content = take_registries(replication->sa);
    if (part == PART_MAP)
        mark = (uintptr_t)(next.content = map_hold(replication->identity->maps));
    byte_list frame = next.content ? part_encode(part, &feed->taken, &next) : (byte_list){0};
    int64_t rest = part == PART_ORDERS ? 0 : (clock_now() - began) * REST_FACTOR;
    pthread_mutex_lock(&replication->lock);

    feed->rest_until = began + rest;
    feed->frame = frame;
    feed->offered = next.content ? next : (struct part_version){0};
    feed->offered_mark = mark;
}

/* A master notes who has its orders, since that SM may be the next to add to them. */
static void note_delivery(struct session *session)
{
    struct replication *replication = session->replication;
    replication_announce(replication);
    if (replication->role != SM_MASTER)
        return;
    uint64_t port_guid = session->sm.port_guid;
    pthread_mutex_unlock(&replication->lock);
    const struct order_book *book = store_hold(replication->store, NULL);
    const struct order_book *noted =
        book_knows_sm(book, port_guid) ? NULL : book_with_sm(book, port_guid);
    if (noted)
        store_merge(replication->store, noted);
    shared_unref(noted);
    shared_unref(book);
    pthread_mutex_lock(&replication->lock);
}

static int64_t answer(struct session *session, enum part part, enum message_type type)
{
    struct feed *feed = &session->feeds[part];
    struct message message = {.type = type,
                              .part = part,
                              .is_whole = !feed->taken.sequence,
                              .number = feed->frame.count,
                              .sequence = type == MESSAGE_OFFER ? feed->offered.sequence
                                                                : feed->taken.sequence};
    message_answer(session, &feed->poll, &message);
    feed->has_poll = false;
    return feed->polled_at + FEED_LIFE;
}

int64_t feed_turn(struct session *session, enum part part)
{
    struct replication *replication = session->replication;
    struct feed *feed = &session->feeds[part];
    if (!feed->has_poll) {
        if (!feed->taken.sequence && !feed->offered.sequence)
            return NEVER;
        if (clock_now() < feed->polled_at + FEED_LIFE)
            return feed->polled_at + FEED_LIFE;
        discard(replication, feed, false);
        return 0;
    }

    bool has_taken_offer =
        feed->offered.sequence && feed->polled_sequence == feed->offered.sequence;
    if (has_taken_offer ||
        (feed->taken.sequence && feed->polled_sequence != feed->taken.sequence)) {
        discard(replication, feed, has_taken_offer);
        if (has_taken_offer && part == PART_ORDERS)
            note_delivery(session);
        return 0;
    }
    if (feed->offered.sequence)
        return answer(session, part, MESSAGE_OFFER);

    uint64_t mark = read_mark(replication, part);
    bool is_current = mark && mark == feed->taken_mark;
    if (mark && !is_current && clock_now() >= feed->rest_until) {
        prepare_offer(replication, feed, part, mark);
        return 0;
    }
    int64_t answer_by = feed->polled_at + POLL_HOLD;
    if (clock_now() >= answer_by)
        return answer(session, part, is_current ? MESSAGE_CURRENT : MESSAGE_NOT_READY);
    /* The store says when it changes. */
    return part == PART_ORDERS ? answer_by : MIN(answer_by, clock_now() + LOOK_INTERVAL);
}
