/* Finds who is asking and for what, applies the rules common to all records, and answers. */
#include "sa/dispatch.h"

#include "sa/look_ahead.h"
#include "sa/records/records.h"

static const struct record_type unknown_record = {.name = "other SA", .attribute = ANY_ATTRIBUTE};

/* The most asked for come first. */
static const struct record_type *const record_types[] = {
    &path_record,        &mcmember_record,  &class_port_info,    &node_record,
    &port_info_record,   &service_record,   &inform_info,        &inform_info_record,
    &guid_info_record,   &link_record,      &switch_info_record, &lft_record,
    &mft_record,         &sm_info_record,   &pkey_table_record,  &sl2vl_record,
    &arbitration_record, &multipath_record, &unknown_record,
};

static const struct record_type *find_type(uint16_t attribute)
{
    for (size_t i = 0; i < ARRAY_SIZE(record_types); i++)
        if (record_types[i]->attribute == attribute)
            return record_types[i];
    return &unknown_record;
}

/*
 * Virtual ports may share a LID, and then only the GRH tells them apart. A GID counts only on the
 * port that it belongs to, and from a virtual port's own LID only if it uses that LID. Where there
 * can be no virtual ports, the LID alone decides.
 */
static struct endpoint find_sender(const struct request *request)
{
    const struct mad_address *from = &request->mad->address;
    struct endpoint by_lid = map_find_lid_owner(request->map, from->lid);
    if (!from->has_grh || !by_lid.guid || request->map->types[by_lid.ref.node] != NODE_CA ||
        !(options_enable_vports(request->options) ||
          by_lid.port->capabilities2 & CAP2_VIRTUAL_PORTS))
        return by_lid;
    struct endpoint by_gid = sa_find_endpoint(request->sa, request->map, gid_guid(from->gid));
    bool belongs = gid_is_local(request->map, from->gid) && by_gid.port == by_lid.port &&
                   (!by_lid.vport || by_gid.lid == by_lid.lid);
    return belongs ? by_gid : (struct endpoint){0};
}

/* False if the request gets no answer at all. */
static bool identify_requester(struct request *request)
{
    uint64_t key = load64(request->mad->sa.sm_key);
    request->options = &request->map->policy->options;
    request->requester = find_sender(request);
    if (!request->requester.guid || (key && key != request->options->sa_key))
        return false;
    request->gave_key = key != 0;
    request->trusted = sa_key_is_secret(key);
    return true;
}

static enum sa_status query_each_endport(struct request *request)
{
    return visit_endports(request, request->type->each_endport);
}

static enum sa_status run_handler(struct request *request)
{
    const struct record_type *type = request->type;
    const struct umad_hdr *header = &request->mad->header;
    if (header->base_version != UMAD_BASE_VERSION || header->class_version != UMAD_SA_CLASS_VERSION)
        return SA_BAD_VERSION;

    request_handler *handler, *query = type->each_endport ? query_each_endport : type->query;
    switch (request->method) {
    case UMAD_METHOD_GET:
        handler = query;
        break;
    case UMAD_SA_METHOD_GET_TABLE:
        handler = type->single ? NULL : query;
        break;
    case UMAD_METHOD_SET:
        handler = type->set;
        break;
    case UMAD_SA_METHOD_DELETE:
        handler = type->remove;
        break;
    case UMAD_SA_METHOD_GET_MULTI:
        handler = type->get_multi;
        break;
    default:
        return SA_BAD_METHOD;
    }
    if (!handler)
        return SA_BAD_ATTRIBUTE;
    bool needs_record = request->mask || handler != query;
    if (needs_record && request->mad->length < (size_t)SA_HEADER_SIZE + type->size)
        return SA_INVALID;
    match_prepare(request);
    return handler(request);
}

static void release_map(struct request *request)
{
    if (request->holds_map)
        shared_unref(request->map);
    else
        rcu_leave();
}

void sa_handle(struct sa *sa, const struct mad *mad)
{
    /* No initialiser: the large fields are filled where they are needed. */
    struct request request;
    request.sa = sa;
    request.mad = mad;
    request.method = mad->header.method;
    bool is_request = mad->length >= SA_HEADER_SIZE && !(request.method & UMAD_METHOD_RESP_MASK);
    request.awaits_policy = sa->awaits_policy;
    request.holds_map = false;
    rcu_enter();
    request.map = is_request && sa->serving ? map_current(sa->maps) : NULL;

    /* A host repeats a request that met silence, but takes any error as final. */
    if (request.map && identify_requester(&request)) {
        request.type = find_type(be16toh(mad->header.attr_id));
        request.mask = be64toh(mad->sa.comp_mask);
        request.record = mad_message(mad) + SA_HEADER_SIZE;
        answer_begin(&request);
        enum sa_status status = run_handler(&request);
        release_map(&request);
        answer_send(&request, status);
    } else {
        release_map(&request);
        sa->ignored++;
    }
}

static void handle(void *sa, const struct mad *mad)
{
    sa_handle(sa, mad);
}

void sa_register_records(struct sa *sa)
{
    pipeline_look_ahead(sa->pipeline, sa_look_ahead, sa);
    for (size_t i = 0; i < ARRAY_SIZE(record_types); i++)
        pipeline_handle(sa->pipeline, UMAD_CLASS_SUBN_ADM, record_types[i]->attribute,
                        record_types[i]->name, handle, sa);
}
