/*
 * Greetings, by which two SMs give each other their tokens. Anyone can use QP 1, but only
 * privileged software on the port at the end of a directed path receives an SMP sent there, so a
 * MAD that shows the token comes from that port.
 *
 * A greeting is a Get of SMInfo, the one request that drivers leave to the SM, with the token in
 * the bytes that SMInfo does not use. Other SMs ignore those, and answer without them.
 */
#include <inttypes.h>

#include "core/base/journal.h"
#include "core/ha/replication/session.h"
#include "core/pipeline/parts.h"
#include "core/wire/field.h"

#define MAGIC UINT32_C(0x57656674) /* "Weft" */
#define FOREIGN_INTERVAL (30 * SECOND)

/* Offsets in the SMP's data. A reply has only the first two. */
enum {
    GREETING_MAGIC = 24,
    GREETING_FORMAT = 28,
    GREETING_IS_ANSWER = 30,
    GREETING_TOKEN = 32,
    GREETING_TABLE_WORK = 48
};

struct greeting {
    struct smp smp;
    struct replication *replication;
    uint64_t port_guid;
};

static void sign(uint8_t *data)
{
    store32(data + GREETING_MAGIC, MAGIC);
    store16(data + GREETING_FORMAT, STREAM_FORMAT);
}

/* 0 unless it comes from a Weft that has a stream. */
static unsigned format_of(const uint8_t *data)
{
    return load32(data + GREETING_MAGIC) == MAGIC ? load16(data + GREETING_FORMAT) : 0;
}

static void take_token(struct session *session, const uint8_t *data)
{
    bool is_new = !session->has_peer_token ||
                  memcmp(session->peer_token, data + GREETING_TOKEN, TOKEN_SIZE) != 0;
    memcpy(session->peer_token, data + GREETING_TOKEN, TOKEN_SIZE);
    session->has_peer_token = true;
    session->kind = PEER_WEFT;
    session->needs_greeting = false;
    session->owes_greeting |= !data[GREETING_IS_ANSWER];
    for (enum part part = 0; is_new && part < PART_COUNT; part++) {
        /* It has started anew, so it holds none of our polls and may have lost what it had. */
        session->feeds[part].polled_at = 0;
        session->pulls[part].retry = (struct backoff){0};
    }
    pulls_hurry(session);
    wakeup_signal(&session->replication->wakeup);
}

static void answer_greeting(void *context, const struct umad_smp *request, uint8_t *reply)
{
    struct replication *replication = context;
    const struct identity *identity = replication->identity;
    if (request->mgmt_class != UMAD_CLASS_SUBN_DIRECTED_ROUTE || !format_of(request->data) ||
        be64toh(request->mkey) != identity->m_key ||
        field_get64(request->data, IB_SMINFO_KEY_F) != identity->sm_key)
        return;
    sign(reply);
    if (format_of(request->data) != STREAM_FORMAT)
        return;
    pthread_mutex_lock(&replication->lock);
    struct session *session =
        session_find(replication, field_get64(request->data, IB_SMINFO_GUID_F));
    if (session)
        take_token(session, request->data);
    if (load64(request->data + GREETING_TABLE_WORK))
        replication->warned_of = load64(request->data + GREETING_TABLE_WORK);
    pthread_mutex_unlock(&replication->lock);
}

void greetings_serve(struct replication *replication)
{
    struct identity *identity = replication->identity;
    identity->answer_greeting = answer_greeting;
    identity->greeting_context = replication;
    replication->greeting_meter = dispatcher_meter(identity->pipeline->dispatcher, "Greetings");
}

static void note_reply(const struct greeting *greeting)
{
    struct replication *replication = greeting->replication;
    unsigned format = format_of(greeting->smp.reply);
    enum peer_kind kind = format == STREAM_FORMAT ? PEER_WEFT : PEER_FOREIGN;
    pthread_mutex_lock(&replication->lock);
    struct session *session = session_find(replication, greeting->port_guid);
    if (session && kind == PEER_FOREIGN) {
        session->has_peer_token = false;
        session->greeting.due_at = clock_now() + FOREIGN_INTERVAL;
    }
    if (session && session->kind != kind) {
        if (format && kind == PEER_FOREIGN)
            journal_add(LEVEL_ERROR, "replication", 0, 0,
                        "the SM with port GUID 0x%016" PRIx64 " is another release of Weft, with "
                        "stream format %u where ours is %d, so the two share no orders and no map",
                        greeting->port_guid, format, STREAM_FORMAT);
        session->kind = kind;
        replication_announce(replication);
    }
    pthread_mutex_unlock(&replication->lock);
}

static void end_greeting(struct job *job, bool dropped)
{
    struct greeting *greeting = (struct greeting *)job;
    if (!dropped && greeting->smp.outcome == SMP_ANSWERED)
        note_reply(greeting);
    free(greeting);
}

static void greet(struct session *session, bool is_answer)
{
    struct identity *identity = session->replication->identity;
    struct greeting *greeting = NEW(struct greeting);
    *greeting = (struct greeting){.smp = {.job = {.run = end_greeting,
                                                  .source = session->sm.device,
                                                  .lane = LANE_REPLIES,
                                                  .meter = session->replication->greeting_meter},
                                          .exploring = true,
                                          .once = true,
                                          .attribute = UMAD_SM_ATTR_SM_INFO,
                                          .m_key = identity->m_key,
                                          .path = session->sm.path},
                                  .replication = session->replication,
                                  .port_guid = session->sm.port_guid};
    uint8_t *data = greeting->smp.data;
    identity_encode(identity, data);
    sign(data);
    data[GREETING_IS_ANSWER] = is_answer;
    memcpy(data + GREETING_TOKEN, session->own_token, TOKEN_SIZE);
    const struct summary *summary = session->replication->summary;
    if (summary && session->replication->role == SM_MASTER)
        store64(data + GREETING_TABLE_WORK, summary->table_work.began);

    struct job_list jobs = STAILQ_HEAD_INITIALIZER(jobs);
    STAILQ_INSERT_TAIL(&jobs, &greeting->smp.job, link);
    poller_submit(identity->pipeline->poller, &jobs);
}

void replication_warn_of_writes(struct replication *replication)
{
    pthread_mutex_lock(&replication->lock);
    VECTOR_FOR_EACH(session, &replication->sessions)
        if (replication->role == SM_MASTER && (*session)->kind == PEER_WEFT &&
            !(*session)->is_over && (*session)->feeds[PART_MAP].polled_at)
            greet(*session, true);
    pthread_mutex_unlock(&replication->lock);
}

int64_t greeting_turn(struct session *session)
{
    if (session->owes_greeting)
        greet(session, true);
    session->owes_greeting = false;

    bool is_counterpart = session->replication->role == SM_MASTER || session->sm.state == SM_MASTER;
    if (!is_counterpart || (session->has_peer_token && !session->needs_greeting))
        return NEVER;
    if (clock_now() >= session->greeting.due_at) {
        greet(session, false);
        backoff_defer(&session->greeting);
    }
    return session->greeting.due_at;
}
