/* The reply builder. An answer that fits one MAD is built in place, with no allocation. */
#include <sys/param.h>

#include "sa/limits.h"
#include "sa/request.h"

enum { WORK_BETWEEN_PAUSES = 256, RMPP_TYPE_DATA = 1 };
/* Roughly 100 microseconds, and 10 ms. Only the longest answers, of which few are built at once,
 * are large. */
enum { MOST_QUICK_WORK = 1024, MOST_LONG_WORK = 1 << 18, MOST_LONG_SIZE = 4 << 20 };

void answer_begin(struct request *request)
{
    const struct record_type *type = request->type;
    request->stride = type->answer_size ? type->answer_size : roundup(type->size, 8);
    request->answer = (uint8_t *)&request->packet;
    request->capacity = sizeof request->packet;
    request->count = request->work = 0;
    request->pause_at = WORK_BETWEEN_PAUSES;
    request->effort = EFFORT_QUICK;
    request->too_large = request->abandoned = false;
    memset(&request->packet, 0, sizeof request->packet);
}

static size_t answer_length(const struct request *request)
{
    return SA_HEADER_SIZE + request->count * request->stride;
}

static bool is_in_place(const struct request *request)
{
    return request->answer == (const uint8_t *)&request->packet;
}

/* Only a query can be begun again, since it changes nothing. */
static void raise_effort(struct request *request, enum effort effort)
{
    if (effort <= request->effort || request->method == UMAD_METHOD_SET ||
        request->method == UMAD_SA_METHOD_DELETE)
        return;
    request->effort = effort;
    request->abandoned |= pipeline_postpone(effort);
}

void answer_expect(struct request *request, size_t work)
{
    work += request->work;
    if (work > MOST_QUICK_WORK)
        raise_effort(request, work > MOST_LONG_WORK ? EFFORT_LONGEST : EFFORT_LONG);
}

void answer_count_work(struct request *request)
{
    if (++request->work % WORK_BETWEEN_PAUSES == 0)
        answer_expect(request, 0);
}

/* What the answer has taken from the budget. */
static size_t memory_taken(const struct request *request)
{
    return is_in_place(request) ? 0 : request->capacity;
}

static bool grow(struct request *request, size_t capacity)
{
    if (capacity > MOST_LONG_SIZE)
        raise_effort(request, EFFORT_LONGEST);
    if (request->abandoned || capacity <= request->capacity ||
        !pipeline_take_memory(request->sa->pipeline, capacity - memory_taken(request)))
        return false;
    if (is_in_place(request))
        request->answer = memcpy(xmalloc(capacity), request->answer, MAD_SIZE);
    else
        request->answer = xreallocarray(request->answer, capacity, 1);
    request->capacity = capacity;
    return true;
}

void answer_reserve(struct request *request, size_t count)
{
    size_t size = answer_length(request) + count * request->stride;
    answer_expect(request, count);
    if (size > MAX_ANSWER_SIZE || (size > request->capacity && !grow(request, size)))
        request->too_large = true;
}

uint8_t *answer_add(struct request *request)
{
    if (answer_length(request) + request->stride > request->capacity &&
        !grow(request, MIN(request->capacity * 2, MAX_ANSWER_SIZE))) {
        /* No record will be sent, so the last one's room serves again. */
        request->too_large = true;
        request->count--;
    }
    uint8_t *record = request->answer + answer_length(request);
    request->count++;
    answer_count_work(request);
    return memset(record, 0, request->stride);
}

uint8_t *answer_offer(struct request *request, const void *record)
{
    answer_count_work(request);
    if (!match_record(request, record))
        return NULL;
    return memcpy(answer_add(request), record, request->type->size);
}

bool answer_wants_more(const struct request *request)
{
    return !request->too_large && !request->abandoned &&
           (request->method != UMAD_METHOD_GET || request->count < 2);
}

static void hold_map(struct request *request)
{
    if (request->holds_map)
        return;
    shared_ref(request->map);
    request->holds_map = true;
    rcu_leave();
}

bool answer_continues(struct request *request)
{
    answer_count_work(request);
    if (request->work >= request->pause_at && !request->abandoned) {
        request->pause_at = request->work + WORK_BETWEEN_PAUSES;
        hold_map(request);
        request->abandoned = !pipeline_yield(request->sa->pipeline);
    }
    return answer_wants_more(request);
}

static enum sa_status judge_count(const struct request *request)
{
    if (request->too_large)
        return SA_NO_RESOURCES;
    if (request->method != UMAD_METHOD_GET || request->count == 1)
        return SA_OK;
    return request->count ? SA_TOO_MANY_RECORDS : SA_NO_RECORDS;
}

static void fill_header(const struct request *request, struct umad_sa_packet *reply)
{
    reply->mad_hdr = request->mad->header;
    reply->mad_hdr.method = request->method == UMAD_METHOD_SET
                                ? UMAD_METHOD_GET_RESP
                                : request->method | UMAD_METHOD_RESP_MASK;
    reply->mad_hdr.status = 0;
    reply->comp_mask = request->mad->sa.comp_mask;
}

static void send_error(const struct request *request, enum sa_status status)
{
    struct sa *sa = request->sa;
    struct umad_sa_packet reply = {0};
    fill_header(request, &reply);
    reply.mad_hdr.status = htobe16(status);
    memcpy(reply.data, request->record, MIN(request->mad->length, MAD_SIZE) - SA_HEADER_SIZE);
    sa->errors += status != SA_NO_RECORDS;
    sa->over_limit += status == SA_NO_RESOURCES;
    pipeline_reply(sa->pipeline, request->mad, &reply, sizeof reply);
}

static void send_records(const struct request *request)
{
    struct umad_sa_packet *reply = (struct umad_sa_packet *)request->answer;
    size_t length = MAD_SIZE;
    fill_header(request, reply);
    reply->attr_offset = htobe16(request->count ? request->stride / 8 : 0);
    if (request->method == UMAD_SA_METHOD_GET_MULTI)
        reply->mad_hdr.attr_id = htobe16(UMAD_SA_ATTR_PATH_REC);
    if (request->method == UMAD_SA_METHOD_GET_MULTI ||
        request->method == UMAD_SA_METHOD_GET_TABLE) {
        /* Clients count the records by the length, so it is never rounded up. */
        length = answer_length(request);
        reply->rmpp_hdr = (struct umad_rmpp_hdr){.rmpp_version = UMAD_RMPP_VERSION,
                                                 .rmpp_type = RMPP_TYPE_DATA,
                                                 .rmpp_rtime_flags = UMAD_RMPP_FLAG_ACTIVE};
    }
    pipeline_reply(request->sa->pipeline, request->mad, reply, length);
}

void answer_send(struct request *request, enum sa_status status)
{
    if (!status)
        status = judge_count(request);
    if (status && !request->abandoned)
        send_error(request, status);
    else if (!request->abandoned)
        send_records(request);
    pipeline_return_memory(request->sa->pipeline, memory_taken(request));
    if (!is_in_place(request))
        free(request->answer);
}
