#include "core/sweep/election/edit_relay.h"

#include <sys/param.h>

#include "core/policy/partition_edits.h"
#include "core/wire/field.h"

enum {
    ATTRIBUTE = 0xff57,
    SM_KEY_OFFSET = offsetof(struct umad_sa_packet, sm_key),
    DATA_OFFSET = offsetof(struct umad_sa_packet, data),
};

/*
 * Offsets in the attribute. A request holds a piece of a text: the edits at REVISION, or if BASE is
 * not 0, the change that leads there from that revision. In the reply REVISION is the receiver's
 * own, and OFFSET is where to go on, or SEND_WHOLE.
 */
enum { M_KEY = 0, REVISION = 8, BASE = 16, LENGTH = 24, OFFSET = 28, TEXT = 32 };
enum { PIECE_SIZE = MAD_SIZE - DATA_OFFSET - TEXT };

#define SEND_WHOLE UINT32_MAX
#define SENDER_PATIENCE (2 * SECOND)
#define FIRST_RETRY (SECOND / 2)
/* Even an SM that took them is asked again, in case it has lost its state folder since. */
#define LONGEST_RETRY (30 * SECOND)

/* `text` is a shared block that ends in a NUL. */
struct parcel {
    const char *text;
    uint64_t revision, base;
};

struct offer {
    struct edit_relay *relay;
    uint64_t guid;
    struct mad_address address;
    struct parcel parcel; /* its text is NULL unless the offer is running */
    uint32_t offset;
    unsigned setbacks;
    uint64_t taken_revision;
    int64_t due_at, retry_delay; /* the delay is 0 unless the last offer failed */
};

struct edit_relay {
    struct identity *identity;
    struct wakeup *wakeup;
    pthread_mutex_t lock;
    struct parcel whole, change;
    bool has_news;
    VECTOR(struct offer *) offers;

    struct {
        uint64_t revision, base;
        VECTOR(char) text;
        int64_t heard_at;
    } incoming;
};

static void parcel_set(struct parcel *parcel, const char *text, uint64_t base)
{
    shared_unref(parcel->text);
    *parcel = (struct parcel){text ? strcpy(shared_new(strlen(text) + 1, NULL), text) : NULL,
                              edits_revision(text), base};
}

static void adopt_incoming(struct edit_relay *relay)
{
    VECTOR_PUSH(&relay->incoming.text, '\0');
    char *edits =
        edits_apply(relay->incoming.base ? relay->whole.text : NULL, relay->incoming.text.items);
    if (edits_revision(edits) == relay->incoming.revision) {
        parcel_set(&relay->whole, edits, 0);
        parcel_set(&relay->change, NULL, 0);
        relay->has_news = true;
        wakeup_signal(relay->wakeup);
    }
    free(edits);
    VECTOR_FREE(&relay->incoming.text);
}

/* Returns the offset at which the sender should go on. */
static uint32_t take_piece(struct edit_relay *relay, const uint8_t *data)
{
    uint64_t revision = load64(data + REVISION), base = load64(data + BASE);
    uint32_t length = load32(data + LENGTH), offset = load32(data + OFFSET);
    if (revision <= relay->whole.revision || length > MAX_EDITS_SIZE)
        return 0;
    if (base && base != relay->whole.revision)
        return SEND_WHOLE;
    if (revision != relay->incoming.revision || base != relay->incoming.base) {
        if (revision < relay->incoming.revision &&
            clock_now() < relay->incoming.heard_at + SENDER_PATIENCE)
            return 0;
        relay->incoming.revision = revision;
        relay->incoming.base = base;
        relay->incoming.text.count = 0;
    }
    relay->incoming.heard_at = clock_now();
    if (offset != relay->incoming.text.count || offset >= length)
        return relay->incoming.text.count;
    for (size_t i = 0; i < MIN(length - offset, PIECE_SIZE); i++)
        VECTOR_PUSH(&relay->incoming.text, (char)data[TEXT + i]);
    if (relay->incoming.text.count == length)
        adopt_incoming(relay);
    return relay->incoming.text.count;
}

static void serve(void *context, const struct mad *request)
{
    struct edit_relay *relay = context;
    const uint8_t *data = request->bytes + DATA_OFFSET;
    struct mad reply = {.header = request->header};
    reply.header.method = UMAD_METHOD_GET_RESP;
    if (request->header.method != UMAD_METHOD_SET || request->length != MAD_SIZE ||
        load64(request->bytes + SM_KEY_OFFSET) != relay->identity->sm_key ||
        load64(data + M_KEY) != relay->identity->m_key) {
        reply.header.status = htobe16(UMAD_STATUS_ATTR_NOT_SUPPORTED);
    } else {
        pthread_mutex_lock(&relay->lock);
        store32(reply.bytes + DATA_OFFSET + OFFSET, take_piece(relay, data));
        store64(reply.bytes + DATA_OFFSET + REVISION, relay->whole.revision);
        pthread_mutex_unlock(&relay->lock);
    }
    pipeline_reply(relay->identity->pipeline, request, reply.bytes, MAD_SIZE);
}

static void take_reply(void *context, const struct mad *reply);

/* A running offer's parcel belongs to whoever holds its one request, so this needs no lock. */
static void send_piece(struct offer *offer)
{
    struct identity *identity = offer->relay->identity;
    struct mad request = {.header = request_header(UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
                                                   UMAD_METHOD_SET, ATTRIBUTE)};
    uint8_t *data = request.bytes + DATA_OFFSET;
    size_t length = shared_size(offer->parcel.text) - 1;
    store64(request.bytes + SM_KEY_OFFSET, identity->sm_key);
    store64(data + M_KEY, identity->m_key);
    store64(data + REVISION, offer->parcel.revision);
    store64(data + BASE, offer->parcel.base);
    store32(data + LENGTH, length);
    store32(data + OFFSET, offer->offset);
    memcpy(data + TEXT, offer->parcel.text + offer->offset,
           MIN(length - offer->offset, PIECE_SIZE));
    pipeline_request(identity->pipeline, &offer->address, request.bytes, MAD_SIZE, take_reply,
                     offer);
}

static void load_offer(struct offer *offer, const struct parcel *parcel)
{
    shared_unref(offer->parcel.text);
    offer->parcel = *parcel;
    shared_ref(parcel->text);
    offer->offset = 0;
}

static void end_offer(struct offer *offer, bool is_taken)
{
    offer->taken_revision = is_taken ? offer->parcel.revision : 0;
    offer->retry_delay =
        is_taken ? 0 : MIN(MAX(2 * offer->retry_delay, FIRST_RETRY), LONGEST_RETRY);
    offer->due_at = clock_now() + (is_taken ? LONGEST_RETRY : offer->retry_delay);
    load_offer(offer, &(struct parcel){0});
    wakeup_signal(offer->relay->wakeup);
}

static void take_reply(void *context, const struct mad *reply)
{
    enum { MAX_SETBACKS = 3 };
    struct offer *offer = context;
    struct edit_relay *relay = offer->relay;
    uint32_t next = load32(reply->bytes + DATA_OFFSET + OFFSET);
    bool has_failed = reply->status || reply->header.status;

    pthread_mutex_lock(&relay->lock);
    offer->setbacks += next <= offer->offset || next == SEND_WHOLE;
    if (!has_failed && load64(reply->bytes + DATA_OFFSET + REVISION) >= offer->parcel.revision)
        end_offer(offer, true);
    else if (has_failed || offer->setbacks > MAX_SETBACKS)
        end_offer(offer, false);
    else if (next >= shared_size(offer->parcel.text))
        load_offer(offer, &relay->whole);
    else
        offer->offset = next;
    bool goes_on = offer->parcel.text != NULL;
    pthread_mutex_unlock(&relay->lock);
    if (goes_on)
        send_piece(offer);
}

static struct offer *offer_to(struct edit_relay *relay, uint64_t guid)
{
    VECTOR_FOR_EACH(offer, &relay->offers)
        if ((*offer)->guid == guid)
            return *offer;
    struct offer *offer = NEW(struct offer);
    *offer = (struct offer){.relay = relay, .guid = guid};
    VECTOR_PUSH(&relay->offers, offer);
    return offer;
}

int64_t edit_relay_offer(struct edit_relay *relay, uint64_t guid, struct mad_address address,
                         bool insist)
{
    pthread_mutex_lock(&relay->lock);
    struct offer *offer = relay->whole.revision ? offer_to(relay, guid) : NULL;
    bool starts = offer && !offer->parcel.text &&
                  (insist || clock_now() >= offer->due_at ||
                   (!offer->retry_delay && offer->taken_revision != relay->whole.revision));
    if (starts) {
        offer->address = address;
        offer->setbacks = 0;
        offer->retry_delay = insist ? 0 : offer->retry_delay;
        load_offer(offer, relay->change.text ? &relay->change : &relay->whole);
    }
    int64_t due_at = offer && !offer->parcel.text ? offer->due_at : NEVER;
    pthread_mutex_unlock(&relay->lock);
    if (starts)
        send_piece(offer);
    return due_at;
}

enum offer_state edit_relay_state(struct edit_relay *relay, uint64_t guid)
{
    pthread_mutex_lock(&relay->lock);
    const struct offer *offer = offer_to(relay, guid);
    bool is_taken = !offer->parcel.text && offer->taken_revision == relay->whole.revision;
    enum offer_state state = offer->retry_delay ? OFFER_FAILED
                             : is_taken         ? OFFER_TAKEN
                                                : OFFER_RUNNING;
    pthread_mutex_unlock(&relay->lock);
    return state;
}

void edit_relay_set(struct edit_relay *relay, const char *edits, const char *change)
{
    pthread_mutex_lock(&relay->lock);
    /* Later ones may have arrived meanwhile. */
    if (edits_revision(edits) > relay->whole.revision) {
        parcel_set(&relay->change, relay->whole.revision && !relay->has_news ? change : NULL,
                   relay->whole.revision);
        parcel_set(&relay->whole, edits, 0);
        relay->has_news = false;
    }
    pthread_mutex_unlock(&relay->lock);
}

char *edit_relay_take(struct edit_relay *relay)
{
    pthread_mutex_lock(&relay->lock);
    char *edits = relay->has_news ? xstrdup(relay->whole.text) : NULL;
    relay->has_news = false;
    pthread_mutex_unlock(&relay->lock);
    return edits;
}

struct edit_relay *edit_relay_new(struct identity *identity, struct wakeup *wakeup)
{
    struct edit_relay *relay = NEW(struct edit_relay);
    *relay = (struct edit_relay){identity, wakeup, .lock = PTHREAD_MUTEX_INITIALIZER};
    pipeline_handle(identity->pipeline, UMAD_CLASS_SUBN_ADM, ATTRIBUTE, "PartitionEdits", serve,
                    relay);
    return relay;
}

void edit_relay_free(struct edit_relay *relay)
{
    if (!relay)
        return;
    VECTOR_FOR_EACH(offer, &relay->offers) {
        shared_unref((*offer)->parcel.text);
        free(*offer);
    }
    VECTOR_FREE(&relay->offers);
    VECTOR_FREE(&relay->incoming.text);
    shared_unref(relay->whole.text);
    shared_unref(relay->change.text);
    free(relay);
}
