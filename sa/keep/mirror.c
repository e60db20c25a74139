#include "sa/keep/mirror.h"

#include <sys/param.h>

#include "core/base/clock.h"
#include "core/base/log.h"

/* A round rests for a second and then for this long per byte, so a large one comes less often. */
#define REST_PER_BYTE (2 * MICROSECOND)
#define LONGEST_REST (30 * SECOND)

struct mirror {
    struct pipeline *pipeline;
    struct timer *timer;
    _Atomic uint64_t copy_count;

    pthread_mutex_t lock;
    struct mad_address master;
    uint64_t sa_key;
    struct snapshot *whole;

    /* The round under way, which has one query in flight. */
    struct snapshot *partial;
    uint16_t asked_lid;
    size_t step, bytes;
    struct guid_table *port_guids; /* by LID, from the first block of each GUIDInfo table */
};

static void keep_member(struct mirror *mirror, const uint8_t *record)
{
    struct umad_sa_mcmember_record member = {0};
    memcpy(&member, record, MCMEMBER_SIZE);
    VECTOR_PUSH(&mirror->partial->members, member);
}

static void keep_service(struct mirror *mirror, const uint8_t *record)
{
    struct service_copy service;
    memcpy(service.record, record, SERVICE_SIZE);
    VECTOR_PUSH(&mirror->partial->services, service);
}

static void keep_subscriber(struct mirror *mirror, const uint8_t *record)
{
    VECTOR_PUSH(&mirror->partial->subscribers, subscriber_from_record(record));
}

static void keep_aliases(struct mirror *mirror, const uint8_t *record)
{
    uint64_t port_guid;
    if (!record[GUID_RECORD_BLOCK])
        guid_table_put(&mirror->port_guids, load16(record), load64(record + GUID_RECORD_GUIDS));
    if (guid_table_find(mirror->port_guids, load16(record), &port_guid))
        snapshot_add_aliases(mirror->partial, port_guid, record);
}

static const struct step {
    uint16_t attribute, size;
    bool is_trusted;
    void (*keep)(struct mirror *mirror, const uint8_t *record);
} steps[] = {
    {UMAD_SA_ATTR_MCMEMBER_REC, MCMEMBER_SIZE, true, keep_member},
    /* OpenSM shows a group that has no members only to an untrusted query. */
    {UMAD_SA_ATTR_MCMEMBER_REC, MCMEMBER_SIZE, false, keep_member},
    {UMAD_SA_ATTR_SERVICE_REC, SERVICE_SIZE, true, keep_service},
    {UMAD_SA_ATTR_INFORM_INFO_REC, INFORM_RECORD_SIZE, true, keep_subscriber},
    {UMAD_SA_ATTR_GUID_INFO_REC, GUID_RECORD_SIZE, true, keep_aliases},
};

static mad_handler receive_table;

static void ask_and_unlock(struct mirror *mirror)
{
    const struct step *step = &steps[mirror->step];
    struct mad_address master = mirror->master;
    struct umad_sa_packet query = sa_packet(UMAD_SA_METHOD_GET_TABLE, step->attribute);
    store64(query.sm_key, step->is_trusted ? mirror->sa_key : 0);
    pthread_mutex_unlock(&mirror->lock);
    pipeline_request(mirror->pipeline, &master, &query, sizeof query, receive_table, mirror);
}

static void begin_round(void *context)
{
    struct mirror *mirror = context;
    pthread_mutex_lock(&mirror->lock);
    if (!mirror->master.lid || mirror->partial) {
        pthread_mutex_unlock(&mirror->lock);
        return;
    }
    mirror->partial = snapshot_new();
    mirror->asked_lid = mirror->master.lid;
    mirror->step = mirror->bytes = 0;
    ask_and_unlock(mirror);
}

/* False unless the reply is a table of whole records. */
static bool keep_table(struct mirror *mirror, const struct mad *reply)
{
    const struct step *step = &steps[mirror->step];
    if (reply->status || reply->length < SA_HEADER_SIZE ||
        be16toh(reply->header.attr_id) != step->attribute)
        return false;
    if (reply->header.status)
        return be16toh(reply->header.status) == SA_NO_RECORDS;
    size_t stride = be16toh(reply->sa.attr_offset) * 8, length = reply->length - SA_HEADER_SIZE;
    if (!stride)
        return true;
    if (stride < step->size || length % stride)
        return false;
    for (size_t at = 0; at < length; at += stride)
        step->keep(mirror, mad_message(reply) + SA_HEADER_SIZE + at);
    mirror->bytes += length;
    return true;
}

static void receive_table(void *context, const struct mad *reply)
{
    struct mirror *mirror = context;
    pthread_mutex_lock(&mirror->lock);
    bool is_sound = mirror->master.lid == mirror->asked_lid && keep_table(mirror, reply);
    if (is_sound && ++mirror->step < ARRAY_SIZE(steps)) {
        ask_and_unlock(mirror);
        return;
    }
    if (is_sound) {
        shared_unref(mirror->whole);
        mirror->whole = mirror->partial;
        if (!mirror->copy_count++)
            log_info("copied the master's SA registries, and will keep the copy up to date");
    } else {
        shared_unref(mirror->partial);
        log_verbose("the master's SA gave no whole answer, so this copy of it is dropped");
    }
    mirror->partial = NULL;
    shared_unref(mirror->port_guids);
    mirror->port_guids = NULL;
    int64_t rest = MIN(SECOND + (int64_t)mirror->bytes * REST_PER_BYTE, LONGEST_REST);
    pthread_mutex_unlock(&mirror->lock);
    timer_fire_by(mirror->timer, clock_now() + rest);
}

struct mirror *mirror_new(struct pipeline *pipeline)
{
    struct mirror *mirror = NEW(struct mirror);
    mirror->pipeline = pipeline;
    mirror->timer = timer_new(pipeline, begin_round, mirror);
    pthread_mutex_init(&mirror->lock, NULL);
    return mirror;
}

void mirror_free(struct mirror *mirror)
{
    if (!mirror)
        return;
    shared_unref(mirror->whole);
    shared_unref(mirror->partial);
    shared_unref(mirror->port_guids);
    pthread_mutex_destroy(&mirror->lock);
    free(mirror);
}

void mirror_follow(struct mirror *mirror, struct mad_address master, uint64_t sa_key)
{
    pthread_mutex_lock(&mirror->lock);
    bool is_new = master.lid && master.lid != mirror->master.lid;
    mirror->master = master;
    mirror->sa_key = sa_key;
    pthread_mutex_unlock(&mirror->lock);
    if (is_new)
        timer_fire_by(mirror->timer, clock_now());
}

struct snapshot *mirror_take(struct mirror *mirror)
{
    pthread_mutex_lock(&mirror->lock);
    struct snapshot *whole = mirror->whole;
    mirror->whole = NULL;
    mirror->master.lid = 0;
    pthread_mutex_unlock(&mirror->lock);
    return whole;
}

uint64_t mirror_copy_count(const struct mirror *mirror)
{
    return mirror->copy_count;
}
