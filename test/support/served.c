#include "test/support/served.h"

#include <inttypes.h>
#include <sys/param.h>

#include "core/pipeline/parts.h"
#include "sa/reporter.h"
#include "test/support/fuzz.h"
#include "test/support/routed.h"
#include "test/support/unit.h"

static int keep_sent(struct transport *transport, const struct mad_address *to, const void *message,
                     size_t length, unsigned timeout_ms, unsigned retries)
{
    (void)timeout_ms, (void)retries;
    struct served *served = (struct served *)transport;
    const struct umad_sa_packet *packet = message;
    if (served->divert) {
        served->divert(served, to, message, length);
    } else if (packet->mad_hdr.method & UMAD_METHOD_RESP_MASK) {
        free(served->answer);
        served->answer = memcpy(xcalloc(1, MAX(length, MAD_SIZE)), message, length);
        served->length = length;
        served->answered_to = *to;
    } else {
        VECTOR_PUSH(&served->reports, (struct mad){.address = *to, .sa = *packet});
    }
    return 0;
}

static void count_wake(void *context)
{
    ((struct served *)context)->wakes++;
}

void served_apply_policy(struct map *draft, const char *partitions, const char *const *flags)
{
    const char *words[32] = {0};
    size_t count = 0;
    if (partitions) {
        words[count++] = "-P";
        words[count++] = fuzz_file(partitions, strlen(partitions));
    }
    while (flags && *flags)
        words[count++] = *flags++;
    struct error error;
    const struct policy *policy = policy_from_flags(words, &error);
    if (!policy)
        fail_msg("%s", error.text);
    draft_set_policy(draft, policy);
    shared_unref(policy);

    struct wanted_pkeys wanted = {0};
    for (unsigned lid = 1; lid <= draft->top_lid; lid++) {
        struct port_ref ref = map_find_lid(draft, lid);
        if (!ref.node)
            continue;
        policy_wanted_pkeys(policy, draft, ref, &wanted);
        struct port *port = draft_edit_port(draft, ref);
        size_t size = wanted.keys.count * sizeof *port->pkeys;
        port->pkeys = memcpy(shared_edit(port->pkeys, size, 0), wanted.keys.items, size);
    }
    VECTOR_FREE(&wanted.keys);
}

static struct map *make_map(const char *shape, const char *partitions, const char *const *flags)
{
    bool has_lmc = flags && flags[0] && !strcmp(flags[0], "-l");
    struct routed routed =
        route_fabric(load_fabric(shape, 0, 0), has_lmc ? strtoul(flags[1], NULL, 10) : 0);
    struct map *draft = draft_from(routed.map);
    FOR_EACH_NODE(old, routed.map) {
        struct node *node = draft_edit_node(draft, old->id);
        node->lft = shared_ref(routes_lft(routed.routes, node));
        if (node->type == NODE_SWITCH)
            field_set(node->switch_info, IB_SW_MCAST_FDB_CAP_F, TEST_MLID_CAPACITY);
        FOR_EACH_ENDPORT(number, node) {
            struct port *port = &node->ports[number];
            field_set(port->info, IB_PORT_GUID_CAP_F, TEST_GUID_CAPACITY);
            field_set(port->info, IB_PORT_LID_F, port->lid);
            port->capabilities |= CAP_CLIENT_REREGISTER;
        }
    }
    draft_set_routes(draft, routed.routes);
    routed_free(&routed);
    served_apply_policy(draft, partitions, flags);
    return draft;
}

struct served *served_new(const char *shape, const char *partitions, const char *const *flags)
{
    static const struct transport_ops ops = {.send = keep_sent};
    struct served *served = NEW(struct served);
    served->transport.ops = &ops;
    served->qp = 1;
    served->pipeline = pipeline_new(&served->transport, &(struct pipeline_settings){.window = 1});
    served->sa = sa_new(served->pipeline, &served->maps, count_wake, served);
    served_publish(served, make_map(shape, partitions, flags));
    assert_true(port_ref_equal(served->map->local, served_host(served, 0)));
    sa_start_serving(served->sa);
    return served;
}

void served_free(struct served *served)
{
    pipeline_stop(served->pipeline);
    sa_free(served->sa);
    pipeline_free(served->pipeline);
    map_publish(&served->maps, NULL);
    shared_unref(served->map);
    VECTOR_FREE(&served->reports);
    free(served->answer);
    free(served);
}

void served_publish(struct served *served, struct map *draft)
{
    map_publish(&served->maps, draft);
    sa_map_published(served->sa, served->map, draft);
    shared_unref(served->map);
    served->map = draft;
}

struct port_ref served_host(const struct served *served, unsigned number)
{
    FOR_EACH_NODE(node, served->map)
        if (node->type == NODE_CA && !number--)
            return port_ref(node->id, 1);
    abort();
}

const struct port *served_port(const struct served *served, unsigned host)
{
    return map_port(served->map, served_host(served, host));
}

void served_gid(const struct served *served, unsigned host, uint8_t *gid)
{
    gid_store(gid, DEFAULT_GID_PREFIX, served_port(served, host)->guid);
}

struct mad served_request(const struct served *served, unsigned host, uint8_t method,
                          uint16_t attribute, uint64_t mask, const void *record, size_t size)
{
    struct mad mad = {.address = {.qp = served->qp, .lid = served_port(served, host)->lid},
                      .length = MAD_SIZE,
                      .sa = sa_packet(method, attribute)};
    mad.header.attr_mod = htobe32(served->modifier);
    mad.sa.comp_mask = htobe64(mask);
    store64(mad.sa.sm_key, served->key);
    if (record)
        memcpy(mad.sa.data, record, size);
    return mad;
}

int served_handle(struct served *served, const struct mad *mad)
{
    served->length = served->count = 0;
    sa_handle(served->sa, mad);
    if (!served->length)
        return NO_ANSWER;
    const struct umad_sa_packet *answer = served->answer;
    size_t stride = be16toh(answer->attr_offset) * 8;
    if (answer->rmpp_hdr.rmpp_rtime_flags && stride)
        served->count = (served->length - SA_HEADER_SIZE) / stride;
    else
        served->count = stride != 0;
    return be16toh(answer->mad_hdr.status);
}

int served_ask(struct served *served, unsigned host, uint8_t method, uint16_t attribute,
               uint64_t mask, const void *record, size_t size)
{
    struct mad mad = served_request(served, host, method, attribute, mask, record, size);
    return served_handle(served, &mad);
}

size_t served_count(struct served *served, unsigned host, uint16_t attribute, uint64_t mask,
                    const void *record, size_t size)
{
    assert_int_equal(
        served_ask(served, host, UMAD_SA_METHOD_GET_TABLE, attribute, mask, record, size), SA_OK);
    return served->count;
}

uint8_t *served_record(const struct served *served, size_t index)
{
    assert_true(index < served->count);
    return (uint8_t *)served->answer + SA_HEADER_SIZE +
           index * be16toh(served->answer->attr_offset) * 8;
}

struct umad_sa_mcmember_record served_member(const struct served *served, unsigned host,
                                             unsigned group, uint8_t join_state)
{
    struct umad_sa_mcmember_record record = {.pkey = 0xffff, .scope_state = join_state};
    gid_store(record.mgid, group ? 0xff124001ffff0000 : 0xff12401bffff0000,
              group ? group : UINT32_MAX);
    served_gid(served, host, record.portgid);
    return record;
}

int served_join(struct served *served, unsigned host, unsigned group, uint8_t join_state)
{
    struct umad_sa_mcmember_record record = served_member(served, host, group, join_state);
    return served_ask(served, host, UMAD_METHOD_SET, UMAD_SA_ATTR_MCMEMBER_REC,
                      group ? CREATE_MASK : JOIN_MASK, &record, sizeof record);
}

int served_leave(struct served *served, unsigned host, unsigned group, uint8_t join_state)
{
    struct umad_sa_mcmember_record record = served_member(served, host, group, join_state);
    return served_ask(served, host, UMAD_SA_METHOD_DELETE, UMAD_SA_ATTR_MCMEMBER_REC, LEAVE_MASK,
                      &record, sizeof record);
}

void served_inform_info(uint8_t *inform, uint16_t trap, bool subscribe)
{
    inform[INFORM_IS_GENERIC] = 1;
    inform[INFORM_SUBSCRIBE] = subscribe;
    store16(inform + INFORM_FIRST_LID, PERMISSIVE_LID);
    store16(inform + INFORM_TYPE, 0xffff);
    store16(inform + INFORM_TRAP, trap);
    store32(inform + INFORM_PRODUCER, 0xffffff);
}

int served_subscribe(struct served *served, unsigned host, uint16_t trap, bool subscribe)
{
    uint8_t inform[INFORM_SIZE] = {0};
    served_inform_info(inform, trap, subscribe);
    return served_ask(served, host, UMAD_METHOD_SET, UMAD_ATTR_INFORM_INFO, 0, inform,
                      sizeof inform);
}

int served_register(struct served *served, unsigned host, uint64_t id, uint32_t lease)
{
    uint8_t record[SERVICE_SIZE] = {[SERVICE_KEY] = 0x5e, [SERVICE_SIZE - 1] = 0xda};
    store64(record + SERVICE_ID, id);
    served_gid(served, host, record + SERVICE_GID);
    store32(record + SERVICE_LEASE, lease);
    sprintf((char *)record + SERVICE_NAME, "it's\n\\x41 %" PRIu64, id);
    return served_ask(served, host, UMAD_METHOD_SET, UMAD_SA_ATTR_SERVICE_REC, 0x73, record,
                      sizeof record);
}

int served_alias(struct served *served, unsigned host, uint8_t method, unsigned index,
                 uint64_t guid)
{
    uint8_t record[GUID_RECORD_SIZE] = {[GUID_RECORD_BLOCK] = index / GUID_BLOCK_SIZE};
    store16(record, served_port(served, host)->lid);
    store64(record + GUID_RECORD_GUIDS + index % GUID_BLOCK_SIZE * 8, guid);
    return served_ask(served, host, method, UMAD_SA_ATTR_GUID_INFO_REC,
                      3 | BIT(4 + index % GUID_BLOCK_SIZE), record, sizeof record);
}

void served_take_reports(struct served *served)
{
    size_t next = served->reports.count;
    while (reporter_step(served->sa->reporter) || next < served->reports.count) {
        for (; next < served->reports.count; next++) {
            struct own_request request;
            struct mad reply = served->reports.items[next];
            assert_true(requests_take(&served->pipeline->requests, &reply.header, &request));
            request.done(request.context, &reply);
            requests_send_queued(served->pipeline);
        }
    }
}

struct sa_counters served_counters(const struct served *served)
{
    struct sa_counters counters;
    sa_read_counters(served->sa, &counters);
    return counters;
}
