/*
 * The stream's messages: Gets of an SA attribute of Weft's own, and their replies. Each is one MAD,
 * since not every transport has RMPP, and shows the token that its receiver gave to its sender.
 */
#pragma once

#include "core/ha/replication/session.h"

enum { STREAM_ATTRIBUTE = 0xff58, PIECE_SIZE = 168 };

enum message_type {
    MESSAGE_POLL = 1,  /* "I have `sequence`"; one of the next three answers it */
    MESSAGE_CURRENT,   /* `sequence` is the latest */
    MESSAGE_NOT_READY, /* there is nothing to be had just now */
    MESSAGE_OFFER,     /* frame `sequence` has `number` bytes */
    MESSAGE_FETCH,     /* "send piece `number` of frame `sequence`"; one of the next two answers */
    MESSAGE_PIECE,
    MESSAGE_WITHDRAWN,
};

struct message {
    enum message_type type;
    enum part part;
    bool is_whole; /* of an offer: the frame is no change to the one in the poll */
    uint32_t number;
    uint64_t sequence;
    uint8_t piece[PIECE_SIZE];
};

void message_ask(const struct session *session, const struct message *message, mad_handler *done);
void message_answer(const struct session *session, const struct mad *request,
                    const struct message *message);
/* Answers as any SA does that does not know the attribute. */
void message_refuse(const struct replication *replication, const struct mad *request);

/* The session that a MAD belongs to by its LID and its token, with its message; or NULL. */
struct session *message_read(const struct replication *replication, const struct mad *mad,
                             struct message *message);
