#include "core/ha/replication/message.h"

#include "sa/wire.h"

/* Offsets in the attribute. */
enum { TOKEN = 0, TYPE = 16, PART = 17, IS_WHOLE = 18, NUMBER = 20, SEQUENCE = 24, PIECE = 32 };

_Static_assert(SA_HEADER_SIZE + PIECE + PIECE_SIZE == MAD_SIZE, "a piece fills the MAD");

static void encode(uint8_t *data, const struct session *session, const struct message *message)
{
    memcpy(data + TOKEN, session->peer_token, TOKEN_SIZE);
    data[TYPE] = message->type;
    data[PART] = message->part;
    data[IS_WHOLE] = message->is_whole;
    store32(data + NUMBER, message->number);
    store64(data + SEQUENCE, message->sequence);
    memcpy(data + PIECE, message->piece, PIECE_SIZE);
}

void message_ask(const struct session *session, const struct message *message, mad_handler *done)
{
    struct umad_sa_packet request = sa_packet(UMAD_METHOD_GET, STREAM_ATTRIBUTE);
    encode(request.data, session, message);
    pipeline_request(session->replication->identity->pipeline, &session->sm.address, &request,
                     sizeof request, done, session->replication);
}

static struct umad_sa_packet reply_to(const struct mad *request, uint16_t status)
{
    struct umad_sa_packet reply = {.mad_hdr = request->header};
    reply.mad_hdr.method = UMAD_METHOD_GET_RESP;
    reply.mad_hdr.status = htobe16(status);
    return reply;
}

void message_answer(const struct session *session, const struct mad *request,
                    const struct message *message)
{
    struct umad_sa_packet reply = reply_to(request, SA_OK);
    encode(reply.data, session, message);
    pipeline_reply(session->replication->identity->pipeline, request, &reply, sizeof reply);
}

void message_refuse(const struct replication *replication, const struct mad *request)
{
    struct umad_sa_packet reply = reply_to(request, SA_BAD_ATTRIBUTE);
    pipeline_reply(replication->identity->pipeline, request, &reply, sizeof reply);
}

/* It takes the same time wherever they differ. */
static bool tokens_match(const uint8_t *a, const uint8_t *b)
{
    return !((load64(a) ^ load64(b)) | (load64(a + 8) ^ load64(b + 8)));
}

struct session *message_read(const struct replication *replication, const struct mad *mad,
                             struct message *message)
{
    const uint8_t *data = mad->sa.data;
    if (mad->status || mad->header.status || mad->length != MAD_SIZE || data[PART] >= PART_COUNT)
        return NULL;
    *message = (struct message){.type = data[TYPE],
                                .part = data[PART],
                                .is_whole = data[IS_WHOLE],
                                .number = load32(data + NUMBER),
                                .sequence = load64(data + SEQUENCE)};
    memcpy(message->piece, data + PIECE, PIECE_SIZE);
    VECTOR_FOR_EACH(entry, &replication->sessions) {
        struct session *session = *entry;
        if (!session->is_over && session->has_peer_token && session->sm.address.lid &&
            session->sm.address.lid == mad->address.lid &&
            tokens_match(session->own_token, data + TOKEN))
            return session;
    }
    return NULL;
}
