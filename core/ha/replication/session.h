/*
 * The inside of replication. There is a session with each verified SM, which has a feed for each
 * part that the SM may pull from us, and a pull for each that we may take from it.
 *
 * One lock guards it all. Workers hold it for one MAD, and the thread lets go of it for all that
 * takes long: encoding, decoding and merging.
 */
#pragma once

#include "core/ha/replication/parts.h"
#include "core/ha/replication/replication.h"

enum { TOKEN_SIZE = 16 };

#define FIRST_RETRY_DELAY (50 * MILLISECOND)
#define LAST_RETRY_DELAY (2 * SECOND)
/* A poll is answered when the part changes, or else after this long. */
#define POLL_HOLD (400 * MILLISECOND)

/* Attempts that fail come at doubling intervals. */
struct backoff {
    int64_t due_at, delay;
};

static inline void backoff_defer(struct backoff *backoff)
{
    backoff->delay = backoff->delay ? backoff->delay * 2 : FIRST_RETRY_DELAY;
    backoff->delay = backoff->delay < LAST_RETRY_DELAY ? backoff->delay : LAST_RETRY_DELAY;
    backoff->due_at = clock_now() + backoff->delay;
}

struct feed {
    struct part_version taken, offered; /* what the peer has, and what `frame` makes of that */
    uint64_t taken_mark, offered_mark;  /* these change whenever the part does */
    byte_list frame;
    bool has_poll;
    struct mad poll;
    uint64_t polled_sequence;
    int64_t polled_at, rest_until;
};

enum pull_state { PULL_RESTING, PULL_POLLING, PULL_FETCHING, PULL_FETCHED };

struct pull {
    enum pull_state state;
    struct backoff retry; /* due_at also ends the wait for a reply */
    struct part_version held;
    bool has_failed; /* a frame was refused, and none has been taken since */
    unsigned polls;  /* since the last that came to an end */
    int64_t first_polled_at;

    /* The frame that is being fetched. */
    uint64_t sequence;
    bool is_whole;
    uint8_t *frame;
    size_t size;
    bool *has_piece;
    size_t next_piece, missing;
    int64_t offered_at, progress_at;
};

struct session {
    struct replication *replication;
    struct verified_sm sm;
    bool is_over; /* the SM has left the view, and the thread will free this */
    enum peer_kind kind;

    uint8_t own_token[TOKEN_SIZE];  /* what its MADs must show */
    uint8_t peer_token[TOKEN_SIZE]; /* what ours show */
    bool has_peer_token, owes_greeting, needs_greeting;
    struct backoff greeting;

    struct feed feeds[PART_COUNT];
    struct pull pulls[PART_COUNT];
};

struct waiter {
    LIST_ENTRY(waiter) link;
    struct wakeup wakeup;
};

struct replication {
    struct identity *identity;
    struct sa *sa;
    struct store *store;
    struct wakeup *owner;
    struct thread *thread;
    struct wakeup wakeup;
    uint8_t greeting_meter;

    pthread_mutex_t lock;
    bool is_stopping;
    enum sm_state role;
    bool is_next;
    const struct policy *policy;
    const struct order_book *book_before_term; /* as it was when we last became master */
    struct guid_table *may_have_led; /* SMs that may hold orders given to them as master */
    VECTOR(struct session *) sessions;
    LIST_HEAD(, waiter) waiters;

    uint64_t last_sequence;
    const struct summary *summary;
    uint64_t copied_master;
    uint64_t warned_of; /* the beginning of a master's table work, from its last warning */
    struct copied_part {
        const void *content;
        int64_t current_at;
    } copy[PART_COUNT];
};

static inline void replace_block(const void *field, const void *block)
{
    const void **place = (const void **)field, *old = *place;
    *place = block;
    shared_unref(old);
}

/* Each of these is called with the lock, and a `_turn` returns when to come again. */

/* session.c */
struct session *session_find(const struct replication *replication, uint64_t port_guid);
/* Tells the owner, and those who wait for orders, to look again. */
void replication_announce(struct replication *replication);

/* copy.c */
/* Records that a part of the master's state was its latest at that time. */
void replication_keep(struct session *session, enum part part, int64_t current_at);

/* greeting.c */
void greetings_serve(struct replication *replication);
int64_t greeting_turn(struct session *session);

/* feed.c */
void feeds_serve(struct replication *replication);
int64_t feed_turn(struct session *session, enum part part);
void feed_clear(struct feed *feed);
/* Whether the SM is pulling orders, and has this edition of the book or a later one. */
bool feed_has_delivered(const struct session *session, uint64_t edition);

/* pull.c */
int64_t pull_turn(struct session *session, enum part part);
/* Ends the rest between polls. */
void pulls_hurry(struct session *session);
void pull_clear(struct pull *pull);
