/* PathRecord: names the ends, pairs their LIDs, and leaves each pair to the path walk. */
#include "sa/records/path.h"

#include <limits.h>
#include <sys/param.h>

#include "sa/limits.h"

enum { FLOW_LABEL_MASK = 0x0fffff00, ROUTED_HOP_LIMIT = 255, OVERLAPPING_PREFERENCE = 2 };

/* As many other candidates can be looked at in the time of one walk. */
enum { WORK_OF_A_PATH = 4 };

typedef VECTOR(struct path_end) path_ends;

enum sa_status path_order_read(const uint8_t *record, uint64_t mask, struct path_order *order)
{
    unsigned class_and_sl = load16(record + PATH_CLASS_AND_SL);
    unsigned count = record[PATH_REVERSIBLE_AND_COUNT] & ~PATH_REVERSIBLE;
    *order = (struct path_order){
        .query = {.qos = {.has_service_id = mask & PATH_BY_SERVICE_ID,
                          .has_qos_class = mask & PATH_BY_QOS_CLASS,
                          .has_pkey = mask & PATH_BY_PKEY,
                          .service_id = load64(record + PATH_SERVICE_ID),
                          .qos_class = class_and_sl >> 4,
                          .pkey = load16(record + PATH_PKEY)},
                  .has_sl = mask & PATH_BY_SL,
                  .must_reverse = mask & PATH_BY_REVERSIBLE &&
                                  record[PATH_REVERSIBLE_AND_COUNT] & PATH_REVERSIBLE,
                  .sl = class_and_sl & 0xf,
                  .mtu = constraint_given(mask, PATH_BY_MTU_SELECTOR, record[PATH_MTU]),
                  .rate = constraint_given(mask, PATH_BY_RATE_SELECTOR, record[PATH_RATE]),
                  .life = constraint_given(mask, PATH_BY_LIFE_SELECTOR, record[PATH_LIFE])},
        .limit = mask & PATH_BY_COUNT && count ? count : UINT_MAX,
    };
    const struct path_query *query = &order->query;
    if (query->qos.has_service_id)
        store64(order->echoed + PATH_SERVICE_ID, query->qos.service_id);
    if (query->qos.has_qos_class)
        store16(order->echoed + PATH_CLASS_AND_SL, query->qos.qos_class << 4);
    if (mask & PATH_BY_FLOW_LABEL)
        store32(order->echoed + PATH_FLOW_AND_HOPS,
                load32(record + PATH_FLOW_AND_HOPS) & FLOW_LABEL_MASK);
    if (mask & PATH_BY_TRAFFIC_CLASS)
        order->echoed[PATH_TRAFFIC_CLASS] = record[PATH_TRAFFIC_CLASS];

    if (query->qos.has_service_id && (mask & PATH_BY_SERVICE_ID) != PATH_BY_SERVICE_ID)
        return SA_INSUFFICIENT_COMPONENTS;
    return constraint_is_valid(QUANTITY_MTU, query->mtu) &&
                   constraint_is_valid(QUANTITY_RATE, query->rate)
               ? SA_OK
               : SA_INVALID;
}

static struct path_end end_at(const struct request *request, struct endpoint endpoint)
{
    if (!endpoint.lid || !request_sees(request, &endpoint))
        return (struct path_end){0};
    return (struct path_end){.endpoint = endpoint,
                             .prefix = request->options->subnet_prefix,
                             .guid = endpoint.guid,
                             .first_lid = endpoint.lid,
                             .lid_count = 1U << endpoint.lmc};
}

struct path_end path_end_by_gid(const struct request *request, const uint8_t *gid,
                                bool is_destination)
{
    const struct map *map = request->map;
    if (gid_is_local(map, gid))
        return end_at(request, request_find_endpoint(request, gid_guid(gid)));
    if (!is_destination || gid_is_multicast(gid) || !gid_prefix(gid))
        return (struct path_end){0};
    struct path_end end =
        end_at(request, endpoint_at(map, policy_find_router(map->policy, map, gid_prefix(gid))));
    end.prefix = gid_prefix(gid);
    end.guid = gid_guid(gid);
    end.is_router = true;
    return end;
}

static void store_path(uint8_t *record, const struct path *path)
{
    record[PATH_REVERSIBLE_AND_COUNT] = path->reversible ? PATH_REVERSIBLE : 0;
    store16(record + PATH_PKEY, path->pkey);
    record[PATH_CLASS_AND_SL + 1] |= path->sl;
    record[PATH_MTU] = exactly(path->mtu);
    record[PATH_RATE] = exactly(path->rate);
    record[PATH_LIFE] = exactly(path->life);
}

/* Linux sends a GRH, without which a virtual port may not be reached, if this is above 1. */
static uint8_t hop_limit(const struct request *request, const struct path_end *source,
                         const struct path_end *destination)
{
    if (destination->is_router)
        return ROUTED_HOP_LIMIT;
    bool is_virtual = source->endpoint.vport || destination->endpoint.vport;
    return is_virtual ? request->options->virt_default_hop_limit : 0;
}

static bool add_path(struct request *request, const struct path_order *order,
                     const struct path_end *source, unsigned source_offset,
                     const struct path_end *destination, unsigned destination_offset)
{
    unsigned source_lid = source->first_lid + source_offset;
    unsigned destination_lid = destination->first_lid + destination_offset;
    struct path path;
    answer_count_work(request);
    if (path_find(request->map, &order->query, source_lid, destination_lid, &path, NULL))
        return false;
    uint8_t *record = memcpy(answer_add(request), order->echoed, PATH_SIZE);
    gid_store(record + PATH_DGID, destination->prefix, destination->guid);
    gid_store(record + PATH_SGID, source->prefix, source->guid);
    store16(record + PATH_DLID, destination_lid);
    store16(record + PATH_SLID, source_lid);
    record[PATH_FLOW_AND_HOPS + 3] = hop_limit(request, source, destination);
    record[PATH_PREFERENCE] = source_offset == destination_offset ? 0 : OVERLAPPING_PREFERENCE;
    store_path(record, &path);
    return true;
}

void path_add_between(struct request *request, struct path_order *order,
                      const struct path_end *source, const struct path_end *destination)
{
    order->query.qos.source = &source->endpoint;
    order->query.qos.destination = &destination->endpoint;
    bool is_own = request_speaks_for(request, &source->endpoint);
    order->query.viewer = is_own ? NULL : &request->requester;
    /* LIDs of equal offset come first: no two such pairs share a LID. */
    unsigned left = order->limit;
    for (unsigned at = 0; left && at < MIN(source->lid_count, destination->lid_count); at++)
        left -= add_path(request, order, source, at, destination, at);
    for (unsigned from = 0; left && from < source->lid_count; from++)
        for (unsigned to = 0; left && to < destination->lid_count && answer_continues(request);
             to++)
            left -= from != to && add_path(request, order, source, from, destination, to);
}

/* Where a record names one of its ends. */
static const struct end_fields {
    uint64_t by_gid, by_lid;
    unsigned gid, lid;
} source_fields = {PATH_BY_SGID, PATH_BY_SLID, PATH_SGID, PATH_SLID},
  destination_fields = {PATH_BY_DGID, PATH_BY_DLID, PATH_DGID, PATH_DLID};

static bool names_end(const struct request *request, const struct end_fields *fields)
{
    return request->mask & (fields->by_gid | fields->by_lid);
}

static enum sa_status read_end(const struct request *request, const struct end_fields *fields,
                               struct path_end *end)
{
    *end = (struct path_end){0};
    if (request_has(request, fields->by_gid))
        *end = path_end_by_gid(request, request->record + fields->gid, fields != &source_fields);
    if (!request_has(request, fields->by_lid))
        return SA_OK;
    unsigned lid = load16(request->record + fields->lid);
    if (!endpoint_has_lid(&end->endpoint, lid)) {
        /* A virtual port that borrows a LID means itself by it, and not the lender. */
        bool is_own = fields == &source_fields && endpoint_borrows_lid(&request->requester) &&
                      request->requester.lid == lid;
        struct path_end by_lid =
            end_at(request, is_own ? request->requester : map_find_lid_owner(request->map, lid));
        if (by_lid.guid && request_has(request, fields->by_gid))
            return end->endpoint.guid ? SA_INVALID : SA_OK;
        *end = by_lid;
    }
    end->first_lid = lid;
    end->lid_count = end->endpoint.guid != 0;
    return SA_OK;
}

/* Adds the endpoint with its aliases, if it could be an end. Returns how many LIDs they have. */
static uint64_t list_gids(const struct request *request, const struct path_order *order,
                          struct endpoint endpoint, path_ends *ends)
{
    struct path_end end = end_at(request, endpoint);
    if (!end.guid ||
        (order->query.qos.has_pkey && !endpoint_partition_key(&endpoint, order->query.qos.pkey)))
        return 0;
    size_t before = ends->count;
    VECTOR_PUSH(ends, end);
    rcu_enter();
    RCU_LIST_FOR_EACH(const struct alias, alias,
                      registry_of_port(&request->sa->aliases.registry, endpoint.guid), link)
        VECTOR_PUSH(ends, end_at(request, endpoint_alias(endpoint, alias->slot.guid)));
    rcu_leave();
    return (ends->count - before) * end.lid_count;
}

/* The named end, or else every GID that could be one. Returns how many LIDs they have. */
static uint64_t list_ends(const struct request *request, const struct path_order *order,
                          const struct path_end *named, path_ends *ends)
{
    if (named) {
        if (named->endpoint.guid)
            VECTOR_PUSH(ends, *named);
        return named->lid_count;
    }
    uint64_t lids = 0;
    for (unsigned lid = 1; lid <= request->map->top_lid; lid++) {
        struct endpoint endport = endpoint_at(request->map, map_find_lid(request->map, lid));
        if (endport.lid != lid)
            continue;
        const struct node *node = map_node(request->map, endport.ref.node);
        FOR_EACH_ENDPOINT(endpoint, node)
            if (endpoint.port == endport.port)
                lids += list_gids(request, order, endpoint, ends);
    }
    return lids;
}

/* An end that is NULL stands for every port. */
static enum sa_status add_many(struct request *request, struct path_order *order,
                               const struct path_end *source, const struct path_end *destination)
{
    path_ends sources = {0}, destinations = {0};
    answer_expect(request, request->map->top_lid + guid_table_count(request->map->vport_guids));
    if (!answer_wants_more(request))
        return SA_OK;
    uint64_t lid_pairs = list_ends(request, order, source, &sources) *
                         list_ends(request, order, destination, &destinations);
    uint64_t most = MIN(lid_pairs, (uint64_t)sources.count * destinations.count * order->limit);
    bool wants_one = request->method == UMAD_METHOD_GET;
    request->too_large = !wants_one && most > (MAX_ANSWER_SIZE - SA_HEADER_SIZE) / PATH_SIZE;

    /* A Get takes the first path, and gives up after as many tries as a table could hold. */
    size_t pairs = MIN(sources.count * destinations.count, MAX_ANSWER_SIZE / PATH_SIZE);
    if (!wants_one && !request->too_large)
        answer_expect(request, most * WORK_OF_A_PATH);
    for (size_t i = 0; i < pairs && !(wants_one && request->count) && answer_continues(request);
         i++)
        path_add_between(request, order, &sources.items[i / destinations.count],
                         &destinations.items[i % destinations.count]);
    VECTOR_FREE(&sources);
    VECTOR_FREE(&destinations);
    return SA_OK;
}

static void add_group_path(struct request *request, const struct path_order *order,
                           const struct group *group, const struct path_end *source)
{
    const struct group_parameters *parameters = group_parameters(group);
    const struct path_query *query = &order->query;
    if (!request_sees_partition(request, parameters->pkey) ||
        (source &&
         !groups_find_member(&request->sa->groups, group, source->guid, source->endpoint.holder)) ||
        (query->qos.has_pkey && (query->qos.pkey ^ parameters->pkey) & PKEY_BASE) ||
        (query->has_sl && query->sl != parameters->sl) ||
        !constraint_holds(QUANTITY_MTU, query->mtu, parameters->mtu) ||
        !constraint_holds(QUANTITY_RATE, query->rate, parameters->rate))
        return;
    uint8_t record[PATH_SIZE] = {[PATH_TRAFFIC_CLASS] = parameters->traffic_class};
    memcpy(record + PATH_DGID, parameters->mgid, GID_SIZE);
    store16(record + PATH_DLID, parameters->mlid);
    if (source) {
        gid_store(record + PATH_SGID, source->prefix, source->guid);
        store16(record + PATH_SLID, source->first_lid);
    }
    store32(record + PATH_FLOW_AND_HOPS, parameters->flow_label << 8 | parameters->hop_limit);
    store_path(record, &(struct path){.pkey = parameters->pkey,
                                      .mtu = parameters->mtu,
                                      .rate = parameters->rate,
                                      .life = parameters->life,
                                      .sl = parameters->sl});
    answer_offer(request, record);
}

static enum sa_status query(struct request *request)
{
    struct path_order order;
    struct path_end source, destination;
    enum sa_status status;
    if ((status = path_order_read(request->record, request->mask, &order)) ||
        (status = read_end(request, &source_fields, &source)))
        return status;
    if (request->method == UMAD_METHOD_GET)
        order.limit = 1;
    bool has_source = names_end(request, &source_fields);
    bool has_destination = names_end(request, &destination_fields);

    if (request_has(request, PATH_BY_DGID) && gid_is_multicast(request->record + PATH_DGID)) {
        rcu_enter();
        const struct group *group = groups_find(&request->sa->groups, request->record + PATH_DGID);
        if (group && (!has_source || source.endpoint.guid))
            add_group_path(request, &order, group, has_source ? &source : NULL);
        rcu_leave();
        return SA_OK;
    }
    if ((status = read_end(request, &destination_fields, &destination)))
        return status;
    if (!has_source && !has_destination && !request->options->sa_pr_full_world_queries_allowed)
        return SA_DENIED;
    if (!has_source || !has_destination)
        return add_many(request, &order, has_source ? &source : NULL,
                        has_destination ? &destination : NULL);
    if (source.endpoint.guid && destination.endpoint.guid)
        path_add_between(request, &order, &source, &destination);
    if (!request->count)
        request_hold_if_early(request);
    return SA_OK;
}

const struct record_type path_record = {
    .name = "PathRecord",
    .attribute = UMAD_SA_ATTR_PATH_REC,
    .size = PATH_SIZE,
    .widths = {8, 56, 128, 128, 16, 16, 1, 3, 20, 8, 8, 1, 7, 16, 12, 4, 2, 6, 2, 6, 2, 6, 8},
    /* The matcher sees only a group's path, which has these for its own. */
    .unmatched =
        ~(uint64_t)(PATH_BY_DLID | PATH_BY_FLOW_LABEL | PATH_BY_HOP_LIMIT | PATH_BY_TRAFFIC_CLASS),
    .query = query,
};
