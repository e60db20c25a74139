/* What one tenant can learn of another, or do to it, through the SA. */
#include <inttypes.h>
#include <sys/param.h>

#include "core/base/random.h"
#include "sa/limits.h"
#include "test/support/scratch.h"
#include "test/support/served.h"
#include "test/support/testbed.h"
#include "test/support/unit.h"

enum { GET = UMAD_METHOD_GET, SET = UMAD_METHOD_SET, TABLE = UMAD_SA_METHOD_GET_TABLE };
enum { DELETE = UMAD_SA_METHOD_DELETE, MEMBER = UMAD_SA_ATTR_MCMEMBER_REC };
enum { SERVICE = UMAD_SA_ATTR_SERVICE_REC, ALIAS = UMAD_SA_ATTR_GUID_INFO_REC };

/* The storage host is a full member everywhere, so the guest sees it, and the switches too. */
enum { GUEST, TENANT, STORAGE, CLIENT_COUNT };
enum { TENANT_PKEY = 0xda5b };

#define M_KEY UINT64_C(0x5ec2e75ec2e70001)
#define TENANT_ALIAS UINT64_C(0xa11a5a11a5a11a51)
#define TENANT_SERVICE UINT64_C(0x5e271ce5e271ce01)

static struct testbed *bed;
static VECTOR(struct umad_sa_packet) asked; /* by TID */

static struct client {
    struct sim_listener listener;
    struct sim_port *port;
    struct sim_port_status status;
    unsigned answers, granted;
    uint64_t digest;
} clients[CLIENT_COUNT];

/* The records that the tenant was shown. They make the guest's best guesses. */
static VECTOR(struct umad_sa_packet) tenant_records;
static char leak[200];

static bool holds(const void *bytes, size_t length, uint64_t secret, size_t size)
{
    uint8_t wire[8];
    store64(wire, secret);
    return memmem(bytes, length, wire + 8 - size, size);
}

static void note_leak(const struct umad_sa_packet *request, const char *what)
{
    snprintf(leak, sizeof leak, "method %#x, attribute %#x, mask %#" PRIx64 " shows %s",
             request->mad_hdr.method, be16toh(request->mad_hdr.attr_id),
             be64toh(request->comp_mask), what);
}

static void check_record(const struct umad_sa_packet *request, const uint8_t *record, size_t size)
{
    unsigned lid = clients[TENANT].status.lid, attribute = be16toh(request->mad_hdr.attr_id);
    const struct {
        uint64_t value;
        size_t size;
        const char *name;
    } secrets[] = {
        {clients[TENANT].status.guid, 8, "the tenant's GUID"},
        {TENANT_ALIAS, 8, "its alias"},
        {TENANT_SERVICE, 8, "its service"},
        {TENANT_PKEY, 2, "its P_Key"},
        {TENANT_PKEY & PKEY_BASE, 2, "its P_Key"},
        {M_KEY, 8, "the M_Key"},
    };
    /* A Set is answered with what it said. */
    bool is_query = request->mad_hdr.method != SET && request->mad_hdr.method != DELETE;
    for (size_t i = 0; i < ARRAY_SIZE(secrets); i++)
        if (holds(record, size, secrets[i].value, secrets[i].size) &&
            (is_query ||
             !holds(request->data, sizeof request->data, secrets[i].value, secrets[i].size)))
            note_leak(request, secrets[i].name);
    bool is_by_lid = attribute >= UMAD_SA_ATTR_NODE_REC && attribute <= ALIAS;
    if ((is_by_lid && load16(record) == lid) ||
        (attribute == UMAD_SA_ATTR_LINK_REC && load16(record + 4) == lid) ||
        (attribute == UMAD_SA_ATTR_LINEAR_FT_REC && record[BLOCK_RECORD_DATA + lid] != NO_ROUTE))
        note_leak(request, "the tenant's LID");
    if (attribute == UMAD_SA_ATTR_MCAST_FT_REC)
        note_leak(request, "a tree, though the guest has none");
}

static bool take_answer(struct sim_listener *listener, const struct sim_packet *packet)
{
    struct client *client = (struct client *)listener;
    const struct umad_sa_packet *answer = (const void *)packet->message;
    if (answer->mad_hdr.mgmt_class != UMAD_CLASS_SUBN_ADM ||
        !(answer->mad_hdr.method & UMAD_METHOD_RESP_MASK))
        return false;
    const struct umad_sa_packet *request = &asked.items[(uint32_t)be64toh(answer->mad_hdr.tid)];
    client->answers++;
    client->granted += !answer->mad_hdr.status;
    if (answer->mad_hdr.status) {
        for (size_t at = 0; at < sizeof answer->data; at++)
            if (answer->data[at] && answer->data[at] != request->data[at])
                note_leak(request, "more than an error should");
        return true;
    }
    size_t length = packet->length - SA_HEADER_SIZE, stride = be16toh(answer->attr_offset) * 8;
    if (!answer->rmpp_hdr.rmpp_rtime_flags)
        stride = length;
    for (size_t at = 0; stride && at + stride <= length; at += stride) {
        const uint8_t *record = packet->message + SA_HEADER_SIZE + at;
        uint64_t hash = 0;
        for (size_t word = 0; word < stride / 8; word++)
            hash = hash64(hash + load64(record + word * 8));
        client->digest += hash;
        if (client == &clients[GUEST]) {
            check_record(request, record, stride);
        } else {
            VECTOR_PUSH(&tenant_records, *request);
            memcpy(tenant_records.items[tenant_records.count - 1].data, record, stride);
        }
    }
    return true;
}

/* The listeners run under the emulator's lock. */
static void await_answers(void)
{
    testbed_quiesce();
    sim_lock(bed->sim);
    sim_unlock(bed->sim);
}

static void send_sa(unsigned from, uint8_t method, uint16_t attribute, uint64_t mask, uint64_t key,
                    const void *record, size_t size)
{
    struct umad_sa_packet packet = sa_packet(method, attribute);
    packet.comp_mask = htobe64(mask);
    store64(packet.sm_key, key);
    memcpy(packet.data, record, size);
    sim_lock(bed->sim);
    packet.mad_hdr.tid = htobe64(asked.count);
    VECTOR_PUSH(&asked, packet);
    sim_send(bed->sim, clients[from].port,
             &(struct sim_packet){
                 {.qp = 1, .lid = clients[from].status.sm_lid}, 1, (uint8_t *)&packet, MAD_SIZE});
    sim_unlock(bed->sim);
    if (asked.count % 1024 == 0)
        await_answers();
}

static void register_everything(unsigned host)
{
    uint64_t guid = clients[host].status.guid;
    struct umad_sa_mcmember_record member = {.pkey = htobe16(TENANT_PKEY),
                                             .scope_state = JOIN_FULL};
    gid_store(member.mgid, 0xff12401b00000000 | (uint32_t)TENANT_PKEY << 16, UINT32_MAX);
    gid_store(member.portgid, DEFAULT_GID_PREFIX, guid);
    send_sa(host, SET, MEMBER, JOIN_MASK, 0, &member, sizeof member);

    uint8_t service[SERVICE_SIZE] = {0};
    store64(service + SERVICE_ID, TENANT_SERVICE);
    gid_store(service + SERVICE_GID, DEFAULT_GID_PREFIX, guid);
    store16(service + SERVICE_PKEY, TENANT_PKEY);
    send_sa(host, SET, SERVICE, 7, 0, service, sizeof service);
    store64(service + SERVICE_ID, host == TENANT ? TENANT_SERVICE : 1);
    send_sa(host, SET, SERVICE, 3, 0, service, sizeof service);

    uint8_t alias[GUID_RECORD_SIZE] = {0};
    store16(alias, clients[host].status.lid);
    store64(alias + GUID_RECORD_GUIDS + 8, host == TENANT ? TENANT_ALIAS : 0);
    send_sa(host, SET, ALIAS, 0x23, 0, alias, sizeof alias);

    uint8_t inform[INFORM_SIZE] = {[INFORM_IS_GENERIC] = 1, [INFORM_SUBSCRIBE] = 1};
    gid_store(inform + INFORM_GID, DEFAULT_GID_PREFIX, clients[TENANT].status.guid);
    send_sa(host, SET, UMAD_ATTR_INFORM_INFO, 0, 0, inform, sizeof inform);
    testbed_pass(SECOND);
    await_answers();
    assert_int_equal(clients[host].granted, 5);
}

static uint64_t read_tables(unsigned host, const uint16_t *attributes, size_t count)
{
    clients[host].digest = 0;
    for (size_t i = 0; i < count; i++)
        send_sa(host, TABLE, attributes[i], 0, SA_KEY, "", 0);
    await_answers();
    return clients[host].digest;
}

static uint64_t digest_pkey_tables(void)
{
    uint64_t hash = 0;
    for (uint32_t node = 0; node < sim_node_count(bed->sim); node++)
        for (unsigned number = 1; number <= sim_node(bed->sim, node)->port_count; number++)
            for (unsigned index = 0; index < 8; index++)
                hash =
                    hash64(hash + sim_port_pkey(bed->sim, sim_port(bed->sim, node, number), index));
    return hash;
}

static void start_tenants(void)
{
    static const char *const names[] = {"node00003 HCA-1", "node00004 HCA-1", "node00007 HCA-1"};
    bed = testbed_new("fattree:4,2", NULL);
    uint64_t guids[CLIENT_COUNT];
    for (unsigned i = 0; i < CLIENT_COUNT; i++)
        guids[i] = testbed_port(bed, names[i], 1).guid;
    const char *file = scratch_file(
        "partitions",
        "Default=0x7fff : ALL=limited, SELF=full, ALL_SWITCHES=full, %#" PRIx64 "=full;\n"
        "tenant=%#x, ipoib : %#" PRIx64 "=full, %#" PRIx64 "=full, SELF=full;\n",
        guids[STORAGE], TENANT_PKEY & PKEY_BASE, guids[TENANT], guids[STORAGE]);
    testbed_await_up(
        bed, testbed_start_sm(bed, NULL, "-P", file, "--m_key", "0x5ec2e75ec2e70001", NULL));
    for (unsigned i = 0; i < CLIENT_COUNT; i++) {
        struct sim_port_status status = testbed_port(bed, names[i], 1);
        clients[i] = (struct client){{take_answer}, sim_port(bed->sim, status.node, 1), status};
        sim_listen(bed->sim, clients[i].port, &clients[i].listener);
    }
    register_everything(TENANT);
    register_everything(STORAGE);
}

/* With each key, masks that real clients use and random ones, and its own GID in some places. */
static void try_records(const uint8_t *methods, size_t method_count, size_t record_count)
{
    static const uint64_t masks[] = {0, 1, 3, 7, 0x23, 0x30, 0xc, 0x200c, JOIN_MASK, CREATE_MASK};
    uint64_t seed = 1;
    for (size_t i = 0; i < record_count * method_count * 2 * ARRAY_SIZE(masks); i++) {
        struct umad_sa_packet guess = tenant_records.items[i % record_count];
        size_t round = i / record_count, choice = round / method_count;
        uint16_t attribute = be16toh(guess.mad_hdr.attr_id);
        uint64_t sparse = random_next(&seed);
        uint64_t mask = choice < ARRAY_SIZE(masks) ? masks[choice] : sparse & random_next(&seed);
        if (attribute == MEMBER && random_below(&seed, 2))
            gid_store(guess.data + GID_SIZE, DEFAULT_GID_PREFIX, clients[GUEST].status.guid);
        send_sa(GUEST, methods[round % method_count], attribute, mask, random_below(&seed, 2),
                guess.data, sizeof guess.data);
    }
    await_answers();
}

static void a_limited_host_learns_and_changes_nothing(void **state)
{
    static const uint16_t registries[] = {MEMBER, SERVICE, UMAD_SA_ATTR_INFORM_INFO_REC};
    static const uint8_t queries[] = {GET, TABLE}, changes[] = {SET, DELETE};
    start_tenants();
    for (uint16_t attribute = 0; attribute <= 0xff; attribute++)
        if (attribute != UMAD_SA_ATTR_SLVL_REC && attribute != UMAD_SA_ATTR_VL_ARB_REC)
            send_sa(TENANT, TABLE, attribute, 0, SA_KEY, "", 0);
    await_answers();
    size_t known = tenant_records.count;
    uint64_t tables = digest_pkey_tables(), registered = read_tables(STORAGE, registries, 3);
    assert_true(known > 100 && registered);

    /* SA attributes of the specification, and those that vendors and Weft take from the top. */
    for (unsigned method = 0; method < UMAD_METHOD_RESP_MASK; method++) {
        bool is_defined = method <= DELETE;
        for (unsigned low = 0; low <= 0x1ff; low += is_defined ? 1 : 7) {
            const uint8_t *data = tenant_records.items[(method + low) % known].data;
            send_sa(GUEST, method, low > 0xff ? 0xfe00 + low : low, 0, SA_KEY,
                    method == SET ? (const uint8_t[200]){0} : data, 200);
        }
    }
    try_records(queries, 2, known);
    assert_string_equal(leak, "");
    try_records(changes, 2, known);
    testbed_pass(11 * SECOND);
    assert_string_equal(leak, "");

    assert_true(clients[GUEST].granted > 1000 && clients[GUEST].answers > 10000);
    assert_int_equal(digest_pkey_tables(), tables);
    assert_int_equal(read_tables(STORAGE, registries, 3), registered);
    assert_int_equal(sim_port_guid(bed->sim, clients[TENANT].port, 1), TENANT_ALIAS);
    assert_int_equal(sim_port_guid(bed->sim, clients[STORAGE].port, 1) >> 40, UMAD_OPENIB_OUI);
    testbed_free(bed);
    VECTOR_FREE(&asked);
    VECTOR_FREE(&tenant_records);
}

#define LIMITED "Default=0x7fff, ipoib : ALL=limited, SELF=full; blue=5, ipoib : SELF=full;"

static void another_sm_sees_at_most_its_fellow_standbys(void **state)
{
    struct served *served = served_new("fattree:4,2", LIMITED, NULL);
    struct sa_known_sm sms[] = {{served_port(served, 3)->guid, 1, 0, SM_STANDBY, false},
                                {served_port(served, 5)->guid, 1, 0, SM_STANDBY, true},
                                {served_port(served, 6)->guid, 1, 0, SM_STANDBY, true}};
    sa_set_known_sms(served->sa, sms, 3);
    served_join(served, 4, 0, JOIN_FULL);
    served->key = SA_KEY;
    for (unsigned host = 3; host <= 5; host += 2) {
        assert_int_equal(served_count(served, host, UMAD_SA_ATTR_NODE_REC, 0, NULL, 0), 2);
        assert_int_equal(served_count(served, host, MEMBER, 0, NULL, 0), 0);
        assert_int_equal(served_count(served, host, UMAD_SA_ATTR_SM_INFO_REC, 0, NULL, 0),
                         host == 3 ? 1 : 2);
    }
    served_free(served);
}

static void an_ip_group_belongs_to_the_partition_in_its_mgid(void **state)
{
    static const uint16_t signatures[] = {0x401b, 0x601b, 0x4001, 0x6001};
    struct served *served = served_new("fattree:4,2", LIMITED, NULL);
    for (size_t i = 0; i < 2 * ARRAY_SIZE(signatures); i++) {
        struct umad_sa_mcmember_record record = served_member(served, 3, 1, JOIN_FULL);
        record.qkey = htobe32(0xb1b);
        store16(record.mgid + MGID_SIGNATURE, signatures[i / 2]);
        store16(record.mgid + MGID_PKEY, i % 2 ? 0x8005 : 0xffff);
        assert_int_equal(served_ask(served, 3, SET, MEMBER, CREATE_MASK, &record, sizeof record),
                         i % 2 ? SA_INVALID : SA_OK);
    }
    served_free(served);
}

static void an_inherited_group_gives_way_only_within_its_partition(void **state)
{
    struct served *served = served_new("fattree:4,2", LIMITED, NULL);
    struct umad_sa_mcmember_record record = served_member(served, 0, 1, JOIN_FULL);
    store16(record.mgid + MGID_SIGNATURE, 0x1234);
    record.pkey = htobe16(0x8005);
    assert_int_equal(served_ask(served, 0, SET, MEMBER, CREATE_MASK, &record, sizeof record),
                     SA_OK);
    served_alias(served, 0, SET, 1, 0xa11a5);
    sa_stop_serving(served->sa);
    sa_start_serving(served->sa);
    record.pkey = 0xffff;
    served_gid(served, 3, record.portgid);
    assert_int_equal(served_ask(served, 3, SET, MEMBER, CREATE_MASK, &record, sizeof record),
                     SA_INVALID);
    served_alias(served, 3, SET, 1, 0xa11a5);
    assert_int_equal(load64(served_record(served, 0) + GUID_RECORD_GUIDS + 8), 0);
    served_free(served);
}

static void only_a_secret_key_changes_what_another_port_registered(void **state)
{
    for (unsigned trusted = 0; trusted <= 1; trusted++) {
        struct served *served =
            served_new("fattree:4,2", NULL, trusted ? (const char *[]){TRUSTING, NULL} : NULL);
        uint8_t own[SERVICE_SIZE] = {1}, shared[SERVICE_SIZE] = {2, [SERVICE_GID] = 0xff};
        uint8_t alias[GUID_RECORD_SIZE] = {[GUID_RECORD_GUIDS + 8] = 7};
        served_gid(served, 1, own + SERVICE_GID);
        store16(alias, served_port(served, 1)->lid);
        static const struct {
            unsigned host, method;
        } steps[] = {{1, SET}, {2, SET}, {2, DELETE}};
        served->key = trusted ? SECRET_SA_KEY : SA_KEY;
        for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
            unsigned host = steps[i].host, method = steps[i].method;
            int status = host == 1 || trusted ? SA_OK : SA_DENIED;
            assert_int_equal(served_ask(served, host, method, SERVICE, 3, own, sizeof own), status);
            assert_int_equal(served_ask(served, host, method, SERVICE, 3, shared, sizeof shared),
                             status);
            assert_int_equal(served_ask(served, host, method, ALIAS, 0x23, alias, sizeof alias),
                             status);
        }
        assert_int_equal(served_counters(served).services, trusted ? 0 : 2);
        assert_int_equal(served_counters(served).alias_guids, !trusted);
        served_free(served);
    }
}

/* Joins new groups in a port's name until one is refused, and returns how many were granted. */
static unsigned create_groups(struct served *served, unsigned requester, unsigned host)
{
    static unsigned group;
    for (unsigned count = 0;; count++) {
        struct umad_sa_mcmember_record record = served_member(served, host, ++group, JOIN_FULL);
        int status =
            served_ask(served, requester, SET, MEMBER, CREATE_MASK, &record, sizeof record);
        if (status) {
            assert_int_equal(status, SA_NO_RESOURCES);
            return count;
        }
    }
}

static void one_host_cannot_use_up_what_others_need(void **state)
{
    struct served *served = served_new("fattree:4,2", NULL, NULL);
    struct map *draft = draft_from(served->map);
    field_set(draft_edit_node(draft, served_port(served, 1)->peer.node)->switch_info,
              IB_SW_MCAST_FDB_CAP_F, 1024);
    served_publish(served, draft);
    assert_int_equal(create_groups(served, 1, 2), FEW_MEMBERSHIPS);
    assert_int_equal(served_join(served, 2, 0, JOIN_FULL), SA_OK);
    assert_int_equal(create_groups(served, 1, 1), 1024 - 128 - FEW_MEMBERSHIPS - 1);
    assert_int_equal(create_groups(served, 1, 3), 0);
    assert_int_equal(create_groups(served, 3, 3), FEW_MEMBERSHIPS);

    uint8_t service[SERVICE_SIZE] = {[SERVICE_GID] = 0xff};
    for (unsigned id = 1; id <= MAX_PORT_SERVICES; id++) {
        store64(service + SERVICE_ID, id);
        assert_int_equal(served_ask(served, 1, SET, SERVICE, 3, service, sizeof service),
                         id <= MAX_PORT_MULTICAST_SERVICES ? SA_OK : SA_NO_RESOURCES);
    }
    assert_int_equal(served_ask(served, 2, SET, SERVICE, 3, service, sizeof service), SA_OK);
    served_free(served);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_limited_host_learns_and_changes_nothing),
        cmocka_unit_test(another_sm_sees_at_most_its_fellow_standbys),
        cmocka_unit_test(an_ip_group_belongs_to_the_partition_in_its_mgid),
        cmocka_unit_test(an_inherited_group_gives_way_only_within_its_partition),
        cmocka_unit_test(one_host_cannot_use_up_what_others_need),
        cmocka_unit_test(only_a_secret_key_changes_what_another_port_registered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
