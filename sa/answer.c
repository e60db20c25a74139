/* The reply builder. An answer that fits one MAD is built in place, with no allocation. */
#include <sys/param.h>

#include "sa/limits.h"
#include "sa/request.h"

enum { WORK_BETWEEN_PAUSES = 256, RMPP_TYPE_DATA = 1 };

void answer_begin(struct request *request)
{
    const struct record_type *type = request->type;
    request->stride = type->answer_size ? type->answer_size : roundup(type->size, 8);
    request->answer = (uint8_t *)&request->packet;
    request->capacity = sizeof request->packet;
    request->count = request->work = 0;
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

static void grow(struct request *request)
{
    request->capacity = MIN(request->capacity * 4, MAX_ANSWER_SIZE);
    if (is_in_place(request))
        request->answer = memcpy(xmalloc(request->capacity), request->answer, MAD_SIZE);
    else
        request->answer = xreallocarray(request->answer, request->capacity, 1);
}

uint8_t *answer_add(struct request *request)
{
    if (answer_length(request) + request->stride > MAX_ANSWER_SIZE) {
        /* Nothing will be sent, so the last record's room serves again. */
        request->too_large = true;
        request->count--;
    }
    if (answer_length(request) + request->stride > request->capacity)
        grow(request);
    uint8_t *record = request->answer + answer_length(request);
    request->count++;
    request->work++;
    return memset(record, 0, request->stride);
}

uint8_t *answer_offer(struct request *request, const void *record)
{
    request->work++;
    if (!match_record(request, record))
        return NULL;
    return memcpy(answer_add(request), record, request->type->size);
}

bool answer_wants_more(const struct request *request)
{
    return !request->too_large && !request->abandoned &&
           (request->method != UMAD_METHOD_GET || request->count < 2);
}

bool answer_continues(struct request *request)
{
    if (++request->work >= WORK_BETWEEN_PAUSES && !request->abandoned) {
        request->work = 0;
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
    if (status)
        send_error(request, status);
    else if (!request->abandoned)
        send_records(request);
    if (!is_in_place(request))
        free(request->answer);
}
