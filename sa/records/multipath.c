/* MultiPathRecord: paths between two lists of GIDs, spread over the pairs. */
#include "sa/records/path.h"

/* The record begins with the fields of a PathRecord from its raw bit to its packet life. */
enum {
    SHARED_BYTES = PATH_PREFERENCE - PATH_FLOW_AND_HOPS,
    SERVICE_ID_HIGH = 13,
    SOURCE_COUNT = 15,
    DESTINATION_COUNT = 16,
    SERVICE_ID_LOW = 17,
    GIDS = 24,
};

enum {
    SHARED_COMPONENTS = 0xffff,
    BY_SERVICE_ID_HIGH = BIT(16),
    BY_COUNTS = BIT(19) | BIT(20),
    BY_SERVICE_ID_LOW = BIT(21),
};

static enum sa_status read_order(const struct request *request, struct path_order *order)
{
    uint8_t record[PATH_SIZE] = {[PATH_SERVICE_ID] = request->record[SERVICE_ID_HIGH]};
    memcpy(record + PATH_SERVICE_ID + 1, request->record + SERVICE_ID_LOW, GIDS - SERVICE_ID_LOW);
    memcpy(record + PATH_FLOW_AND_HOPS, request->record, SHARED_BYTES);
    uint64_t mask = (request->mask & SHARED_COMPONENTS) * PATH_BY_RAW |
                    (request_has(request, BY_SERVICE_ID_HIGH) ? BIT(0) : 0) |
                    (request_has(request, BY_SERVICE_ID_LOW) ? BIT(1) : 0);
    return path_order_read(record, mask, order);
}

static enum sa_status get_multi(struct request *request)
{
    unsigned sources = request->record[SOURCE_COUNT];
    unsigned destinations = request->record[DESTINATION_COUNT];
    if (!request_has(request, BY_COUNTS))
        return SA_INSUFFICIENT_COMPONENTS;
    if (!sources || !destinations ||
        request->mad->length < SA_HEADER_SIZE + GIDS + (size_t)(sources + destinations) * GID_SIZE)
        return SA_INVALID;
    struct path_order order;
    enum sa_status status = read_order(request, &order);
    if (status)
        return status;

    struct path_end ends[2 * UINT8_MAX];
    for (unsigned i = 0; i < sources + destinations; i++) {
        ends[i] = path_end_by_gid(request, request->record + GIDS + i * GID_SIZE, i >= sources);
        if (!ends[i].endpoint.guid)
            return SA_INVALID_GID;
    }
    /* Each round pairs every source with another destination, so early paths share no end. */
    unsigned wanted = order.limit, pairs = sources * destinations;
    for (unsigned i = 0; i < pairs && request->count < wanted && answer_continues(request); i++) {
        unsigned source = i % sources, destination = (source + i / sources) % destinations;
        order.limit = 1 + (wanted - request->count - 1) / (pairs - i);
        path_add_between(request, &order, &ends[source], &ends[sources + destination]);
    }
    return SA_OK;
}

const struct record_type multipath_record = {
    .name = "MultiPathRecord",
    .attribute = UMAD_SA_ATTR_MULTI_PATH_REC,
    .size = GIDS,
    .answer_size = PATH_SIZE,
    .get_multi = get_multi,
};
