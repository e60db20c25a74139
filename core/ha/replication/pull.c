/* The side that pulls: it polls, fetches the frame that it is offered, decodes it and polls again.
 */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/journal.h"
#include "core/base/thread.h"
#include "core/ha/replication/message.h"

/* Long enough for a held poll, and for the encoding of a large map ahead of it. */
#define POLL_PATIENCE (POLL_HOLD + SECOND)
#define PIECE_PATIENCE (200 * MILLISECOND)
#define FETCH_PATIENCE (3 * SECOND)
/* Between polls to or from a standby that is not next in line, so that a hundred cost little. */
#define FURTHER_BACK_REST (20 * SECOND)

enum { PIECES_IN_FLIGHT = 16 };

static mad_handler take_reply;

static size_t piece_count(const struct pull *pull)
{
    return howmany(pull->size, PIECE_SIZE);
}

static void end_fetch(struct pull *pull)
{
    free(pull->frame);
    free(pull->has_piece);
    pull->frame = NULL;
    pull->has_piece = NULL;
    pull->state = PULL_RESTING;
}

void pulls_hurry(struct session *session)
{
    for (enum part part = 0; part < PART_COUNT; part++)
        if (session->pulls[part].state == PULL_RESTING)
            session->pulls[part].retry.due_at = 0;
}

static bool session_is_with_next(const struct session *session)
{
    const struct replication *replication = session->replication;
    return replication->role == SM_MASTER ? session->sm.is_next : replication->is_next;
}

void pull_clear(struct pull *pull)
{
    end_fetch(pull);
    part_version_clear(&pull->held);
}

static void send_poll(struct session *session, enum part part)
{
    struct pull *pull = &session->pulls[part];
    pull->state = PULL_POLLING;
    if (!pull->polls++)
        pull->first_polled_at = clock_now();
    pull->retry.due_at = clock_now() + POLL_PATIENCE;
    message_ask(session, &(struct message){MESSAGE_POLL, part, .sequence = pull->held.sequence},
                take_reply);
}

static void ask_for_pieces(struct session *session, enum part part, unsigned count)
{
    struct pull *pull = &session->pulls[part];
    pull->retry.due_at = clock_now() + PIECE_PATIENCE;
    for (; count && pull->next_piece < piece_count(pull); pull->next_piece++) {
        if (pull->has_piece[pull->next_piece])
            continue;
        message_ask(session,
                    &(struct message){MESSAGE_FETCH, part, .number = pull->next_piece,
                                      .sequence = pull->sequence},
                    take_reply);
        count--;
    }
}

static void take_offer(struct session *session, const struct message *offer)
{
    struct pull *pull = &session->pulls[offer->part];
    /* It may answer an earlier poll, made when we held something else. */
    bool fits = offer->sequence != pull->held.sequence && (offer->is_whole || pull->held.sequence);
    if (!fits || !offer->number || offer->number > MAX_FRAME_SIZE)
        return;
    pull->state = PULL_FETCHING;
    pull->sequence = offer->sequence;
    pull->is_whole = offer->is_whole;
    pull->size = offer->number;
    pull->missing = piece_count(pull);
    pull->frame = xmalloc(pull->missing * PIECE_SIZE);
    pull->has_piece = NEW_ARRAY(bool, pull->missing);
    pull->next_piece = 0;
    pull->progress_at = clock_now();
    /* After a loss, the frame that was made for the first poll is offered again. */
    pull->offered_at = pull->polls > 1 ? pull->first_polled_at : clock_now();
    ask_for_pieces(session, offer->part, PIECES_IN_FLIGHT);
}

/* False if the thread has nothing to do about it. */
static bool take_piece(struct session *session, const struct message *piece)
{
    struct pull *pull = &session->pulls[piece->part];
    if (piece->number >= piece_count(pull) || pull->has_piece[piece->number])
        return false;
    memcpy(pull->frame + (size_t)piece->number * PIECE_SIZE, piece->piece, PIECE_SIZE);
    pull->has_piece[piece->number] = true;
    pull->progress_at = clock_now();
    ask_for_pieces(session, piece->part, 1);
    if (!--pull->missing)
        pull->state = PULL_FETCHED;
    return !pull->missing;
}

static bool take_message(struct session *session, const struct message *message)
{
    struct pull *pull = &session->pulls[message->part];
    if (pull->state == PULL_FETCHING && message->sequence == pull->sequence) {
        if (message->type == MESSAGE_PIECE)
            return take_piece(session, message);
        if (message->type == MESSAGE_WITHDRAWN)
            end_fetch(pull);
    } else if (pull->state == PULL_POLLING && message->type == MESSAGE_OFFER) {
        take_offer(session, message);
    } else if (pull->state == PULL_POLLING &&
               (message->type == MESSAGE_CURRENT || message->type == MESSAGE_NOT_READY)) {
        if (message->type == MESSAGE_CURRENT && message->sequence == pull->held.sequence)
            replication_keep(session, message->part, clock_now());
        pull->state = PULL_RESTING;
        pull->polls = 0;
        pull->retry = session->greeting = (struct backoff){0};
        if (!session_is_with_next(session))
            pull->retry.due_at = clock_now() + FURTHER_BACK_REST;
    }
    return true;
}

/* The other SM may have started anew, or not have verified us yet. */
static void give_up_poll(struct session *session, struct pull *pull)
{
    session->needs_greeting = true;
    pull->state = PULL_RESTING;
    backoff_defer(&pull->retry);
}

static void note_refusal(struct replication *replication, uint16_t lid)
{
    VECTOR_FOR_EACH(session, &replication->sessions)
        for (enum part part = 0; (*session)->sm.address.lid == lid && part < PART_COUNT; part++)
            if ((*session)->pulls[part].state == PULL_POLLING)
                give_up_poll(*session, &(*session)->pulls[part]);
}

static void take_reply(void *context, const struct mad *reply)
{
    struct replication *replication = context;
    struct message message;
    if (reply->status)
        return;
    pthread_mutex_lock(&replication->lock);
    struct session *session = message_read(replication, reply, &message);
    if (!session)
        note_refusal(replication, reply->address.lid);
    if (!session || take_message(session, &message))
        wakeup_signal(&replication->wakeup);
    pthread_mutex_unlock(&replication->lock);
}

/* Only this thread touches a pull that is fetched, so it needs no lock. */
static int decode(struct session *session, enum part part, const struct policy *policy,
                  struct part_version *next, struct error *error)
{
    struct pull *pull = &session->pulls[part];
    thread_busy("decoding a copy from another SM");
    struct decoding decoding = {part, pull->is_whole ? &(struct part_version){0} : &pull->held,
                                pull->sequence, policy, 0};
    int code = part_decode(&decoding, pull->frame, pull->size, next, error);
    if (!code && part == PART_ORDERS)
        store_merge(session->replication->store, next->content);
    return code;
}

static void take_frame(struct session *session, enum part part)
{
    struct replication *replication = session->replication;
    struct pull *pull = &session->pulls[part];
    struct part_version next, old = pull->held;
    struct error error;
    const struct policy *policy = shared_ref(replication->policy);
    pthread_mutex_unlock(&replication->lock);
    int code = decode(session, part, policy, &next, &error);
    shared_unref(policy);
    pthread_mutex_lock(&replication->lock);

    end_fetch(pull);
    pull->held = next;
    pull->polls = 0;
    if (code && !pull->has_failed)
        journal_add(LEVEL_ERROR, "replication", 0, 0,
                    "a copy of the %s from the SM with port GUID 0x%016" PRIx64
                    " is not used, and a whole one is asked for: %s",
                    part_name(part), session->sm.port_guid, error.text);
    pull->has_failed = code;
    if (code) {
        backoff_defer(&pull->retry);
    } else {
        pull->retry = (struct backoff){0};
        replication_keep(session, part, pull->offered_at);
    }
    pthread_mutex_unlock(&replication->lock);
    part_version_clear(&old);
    pthread_mutex_lock(&replication->lock);
}

static bool is_wanted(const struct session *session, enum part part)
{
    const struct replication *replication = session->replication;
    bool is_master = session->sm.state == SM_MASTER;
    if (replication->role != SM_MASTER)
        return is_master && replication->role != SM_NOT_ACTIVE &&
               (part == PART_ORDERS || replication->is_next);
    return part == PART_ORDERS &&
           (guid_table_find(replication->may_have_led, session->sm.port_guid, NULL) ||
            replication_passes_orders(replication->policy));
}

int64_t pull_turn(struct session *session, enum part part)
{
    struct pull *pull = &session->pulls[part];
    if (pull->state == PULL_FETCHED) {
        take_frame(session, part);
        return 0;
    }
    if (!is_wanted(session, part) || !session->has_peer_token || !session->sm.address.lid) {
        end_fetch(pull);
        /* A master that is silent may answer again, and then has only changes to send. */
        if (session->replication->role == SM_MASTER || !session->replication->is_next)
            part_version_clear(&pull->held);
        pull->retry = (struct backoff){0};
        return NEVER;
    }
    if (clock_now() < pull->retry.due_at)
        return pull->retry.due_at;

    if (pull->state == PULL_POLLING) {
        give_up_poll(session, pull);
        return 0;
    }
    if (pull->state == PULL_FETCHING && clock_now() < pull->progress_at + FETCH_PATIENCE) {
        pull->next_piece = 0;
        ask_for_pieces(session, part, PIECES_IN_FLIGHT);
    } else {
        end_fetch(pull);
        send_poll(session, part);
    }
    return pull->retry.due_at;
}
