/* The records that come from the map, the rules common to all records, and paths. */
#include "core/base/random.h"
#include "sa/look_ahead.h"
#include "test/support/served.h"
#include "test/support/unit.h"

/* 8 hosts under 4 leaves and 2 spines, with 16 cables. */
#define SHAPE "fattree:4,2"
enum { HOSTS = 8, SWITCHES = 6, CABLES = 16 };
enum { GET = UMAD_METHOD_GET, TABLE = UMAD_SA_METHOD_GET_TABLE, PATH = UMAD_SA_ATTR_PATH_REC };
enum { BY_GIDS = PATH_BY_SGID | PATH_BY_DGID };

static int set_up(void **state)
{
    *state = served_new(SHAPE, NULL, NULL);
    return 0;
}

static int tear_down(void **state)
{
    served_free(*state);
    return 0;
}

static void name_ends(const struct served *served, uint8_t *record, unsigned from, unsigned to)
{
    memset(record, 0, PATH_SIZE);
    served_gid(served, from, record + PATH_SGID);
    served_gid(served, to, record + PATH_DGID);
    store16(record + PATH_SLID, served_port(served, from)->lid);
    store16(record + PATH_DLID, served_port(served, to)->lid);
    record[PATH_REVERSIBLE_AND_COUNT] = PATH_REVERSIBLE | 1;
    store16(record + PATH_PKEY, 0xffff);
}

static void replies_keep_the_wire_contract(void **state)
{
    struct served *served = *state;
    served->key = SA_KEY;
    struct mad mad = served_request(served, 3, TABLE, UMAD_SA_ATTR_NODE_REC, 0, NULL, 0);
    mad.header.tid = htobe64(0xab00000100000007);
    mad.address.qp = 77;
    mad.address.pkey_index = 5;
    mad.address.has_grh = true;
    assert_int_equal(served_handle(served, &mad), SA_OK);
    assert_int_equal(served->length, 56 + (HOSTS + SWITCHES) * 112);
    assert_int_equal(served->answer->mad_hdr.method, 0x92);
    assert_int_equal(served->answer->mad_hdr.tid, mad.header.tid);
    assert_int_equal(load64(served->answer->sm_key), 0);
    assert_true(served->answered_to.qp == 77 && served->answered_to.pkey_index == 5 &&
                served->answered_to.has_grh);

    assert_int_equal(served_count(served, 3, UMAD_SA_ATTR_SERVICE_REC, 0, NULL, 0), 0);
    assert_true(served->length == 56 && !served->answer->attr_offset &&
                served->answer->rmpp_hdr.rmpp_rtime_flags == UMAD_RMPP_FLAG_ACTIVE);
}

static void bad_requests_get_the_right_status(void **state)
{
    static const struct {
        uint8_t method;
        uint16_t attribute;
        uint64_t mask;
        int status;
    } cases[] = {
        {GET, UMAD_SA_ATTR_NODE_REC, 0, SA_TOO_MANY_RECORDS},
        {GET, UMAD_SA_ATTR_NODE_REC, 1, SA_NO_RECORDS},
        {UMAD_METHOD_SET, UMAD_SA_ATTR_NODE_REC, 0, SA_BAD_ATTRIBUTE},
        {GET, UMAD_SA_ATTR_TRACE_REC, 0, SA_BAD_ATTRIBUTE},
        {GET, UMAD_ATTR_INFORM_INFO, 0, SA_BAD_ATTRIBUTE},
        {TABLE, UMAD_ATTR_CLASS_PORT_INFO, 0, SA_BAD_ATTRIBUTE},
        {0x33, PATH, 0, SA_BAD_METHOD},
        {UMAD_METHOD_GET_RESP, PATH, 0, NO_ANSWER},
        {GET, PATH, 1, SA_INSUFFICIENT_COMPONENTS},
        {GET, PATH, PATH_BY_MTU | PATH_BY_MTU_SELECTOR, SA_INVALID},
        {GET, PATH, PATH_BY_RATE | PATH_BY_RATE_SELECTOR, SA_INVALID},
        {TABLE, UMAD_SA_ATTR_PKEY_TABLE_REC, 0, SA_INVALID},
        {UMAD_SA_METHOD_GET_MULTI, UMAD_SA_ATTR_MULTI_PATH_REC, 0, SA_INSUFFICIENT_COMPONENTS},
        {UMAD_METHOD_SET, UMAD_SA_ATTR_SERVICE_REC, 1, SA_INVALID},
        {UMAD_METHOD_SET, UMAD_SA_ATTR_GUID_INFO_REC, 1, SA_INSUFFICIENT_COMPONENTS},
        {UMAD_METHOD_SET, UMAD_SA_ATTR_MCMEMBER_REC, 3, SA_INSUFFICIENT_COMPONENTS},
        {UMAD_METHOD_SET, UMAD_SA_ATTR_MCMEMBER_REC, LEAVE_MASK, SA_INVALID_GID},
    };
    struct served *served = *state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_int_equal(
            served_ask(served, 1, cases[i].method, cases[i].attribute, cases[i].mask, NULL, 0),
            cases[i].status);

    struct mad good = served_request(served, 1, GET, PATH, PATH_BY_SL, NULL, 0), mad = good;
    assert_int_equal(served_handle(served, &good), SA_OK);
    mad.header.class_version = 1;
    assert_int_equal(served_handle(served, &mad), SA_BAD_VERSION);
    mad = good, mad.length = 60;
    assert_int_equal(served_handle(served, &mad), SA_INVALID);
    mad = good, mad.address.lid = 999;
    assert_int_equal(served_handle(served, &mad), NO_ANSWER);
    mad = good, mad.sa.sm_key[0] = 9;
    assert_int_equal(served_handle(served, &mad), NO_ANSWER);
    sa_stop_serving(served->sa);
    assert_int_equal(served_handle(served, &good), NO_ANSWER);
}

/* Gives every port tables of its own, so that each record type has something to show. */
static void fill_tables(struct served *served)
{
    uint64_t seed = 1;
    struct map *draft = draft_from(served->map);
    FOR_EACH_NODE(old, served->map) {
        struct node *node = draft_edit_node(draft, old->id);
        bool is_switch = node->type == NODE_SWITCH;
        if (is_switch)
            node->mft = shared_edit(NULL, 2 * ATTRIBUTE_SIZE, (int)node->id);
        for (unsigned number = !is_switch; number <= node->port_count; number++) {
            struct port *port = &node->ports[number];
            unsigned rows = is_switch ? node->port_count + 1 : 1;
            port->sl2vl = shared_edit(NULL, rows * SL2VL_SIZE, (int)random_below(&seed, 8));
            port->arbitration = shared_edit(NULL, 4 * ATTRIBUTE_SIZE, (int)random_below(&seed, 8));
            field_set64(port->info, IB_PORT_MKEY_F, 0x5ec2e7);
        }
    }
    served_publish(served, draft);
    struct sa_known_sm sms[] = {{served_port(served, 0)->guid, 9, 3, SM_MASTER},
                                {served_port(served, 5)->guid, 7, 1, SM_NOT_ACTIVE}};
    sa_set_known_sms(served->sa, sms, 2);
}

static bool bits_equal(const uint8_t *a, const uint8_t *b, unsigned first, unsigned count)
{
    for (unsigned bit = first; bit < first + count; bit++)
        if ((a[bit / 8] ^ b[bit / 8]) & 0x80 >> bit % 8)
            return false;
    return true;
}

/* Any components of a record, with rubbish in the rest, select just the records that share them. */
static void check_components(struct served *served, const struct record_type *type, size_t total,
                             uint64_t reserved)
{
    assert_int_equal(served_count(served, 0, type->attribute, 0, NULL, 0), total);
    size_t stride = be16toh(served->answer->attr_offset) * 8;
    uint8_t *all = xmemdup(served_record(served, 0), total * stride);
    unsigned components = 0, bits = 0;
    for (; type->widths[components]; components++)
        bits += type->widths[components];
    assert_int_equal(bits, type->size * 8);

    for (uint64_t seed = 0, round = 0; round < 6 * components; round++) {
        uint64_t mask = BIT(round % components) | BIT(random_below(&seed, components));
        const uint8_t *model = all + random_below(&seed, total) * stride;
        uint8_t record[UMAD_LEN_SA_DATA];
        bool *differs = NEW_ARRAY(bool, total);
        memcpy(record, model, type->size);
        for (unsigned i = 0, first = 0; i < components; first += type->widths[i++]) {
            bool counts = mask & ~reserved & BIT(i);
            for (unsigned bit = first; !counts && bit < first + type->widths[i]; bit++)
                record[bit / 8] ^= random_below(&seed, 2) << (7 - bit % 8);
            for (size_t other = 0; counts && other < total; other++)
                differs[other] |= !bits_equal(all + other * stride, model, first, type->widths[i]);
        }
        size_t expected = 0;
        for (size_t other = 0; other < total; other++)
            expected += !differs[other];
        free(differs);
        if (served_count(served, 0, type->attribute, mask, record, type->size) != expected)
            fail_msg("%s, mask %#lx: %zu records, not %zu", type->name, mask, served->count,
                     expected);
    }
    free(all);
}

static void every_component_selects(void **state)
{
    struct served *served = *state;
    fill_tables(served);
    struct map *draft = draft_from(served->map);
    served_apply_policy(draft, NULL, (const char *[]){TRUSTING, NULL});
    served_publish(served, draft);
    served->key = SECRET_SA_KEY;
    for (unsigned host = 0; host < 4; host++) {
        assert_int_equal(served_register(served, host, host % 2, ENDLESS_LEASE), SA_OK);
        assert_int_equal(served_subscribe(served, host, 64 + host % 3, true), SA_OK);
    }
    size_t endports = HOSTS + SWITCHES, ports = HOSTS + SWITCHES * 5;
    check_components(served, &node_record, endports, BIT(1));
    check_components(served, &switch_info_record, SWITCHES, BIT(1) | BIT(19));
    check_components(served, &link_record, 2 * CABLES, 0);
    check_components(served, &lft_record, SWITCHES, BIT(2));
    check_components(served, &mft_record, 2 * SWITCHES, BIT(2) | BIT(4));
    check_components(served, &sm_info_record, 2, BIT(1));
    check_components(served, &pkey_table_record, endports * 4, BIT(3) | BIT(4));
    check_components(served, &sl2vl_record, HOSTS + SWITCHES * 25, BIT(3));
    check_components(served, &arbitration_record, ports * 4, BIT(3));
    check_components(served, &guid_info_record, endports * 3, BIT(2) | BIT(3));
    check_components(served, &service_record, 4, BIT(3));
    check_components(served, &inform_info_record, 4, BIT(2) | BIT(6) | BIT(12) | BIT(14));
    check_components(served, &port_info_record, ports,
                     BIT(2) | BIT(19) | BIT(44) | BIT(46) | BIT(51) | BIT(56));
}

static void keys_are_hidden_from_the_untrusted(void **state)
{
    struct served *served = *state;
    fill_tables(served);
    uint8_t record[68] = {0};
    store16(record, served_port(served, 2)->lid);
    store64(record + 4, 0x5ec2e7);
    served_register(served, 2, 7, ENDLESS_LEASE);
    served_subscribe(served, 2, 64, true);
    static const uint64_t keys[] = {0, SA_KEY, SECRET_SA_KEY};
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        served->key = keys[i];
        bool gives_key = keys[i] != 0, trusted = keys[i] == SECRET_SA_KEY;
        struct map *draft = draft_from(served->map);
        served_apply_policy(draft, NULL, trusted ? (const char *[]){TRUSTING, NULL} : NULL);
        served_publish(served, draft);
        assert_int_equal(served_count(served, 1, UMAD_SA_ATTR_PORT_INFO_REC, 1, record, 68), 1);
        assert_int_equal(load64(served_record(served, 0) + 4), trusted ? 0x5ec2e7 : 0);
        assert_int_equal(served_count(served, 1, UMAD_SA_ATTR_PORT_INFO_REC, 9, record, 68),
                         trusted);
        assert_int_equal(served_subscribe(served, 1, 256, true), trusted ? SA_OK : SA_INVALID);
        served_count(served, 1, UMAD_SA_ATTR_SERVICE_REC, 0, NULL, 0);
        assert_int_equal(served_record(served, 0)[SERVICE_KEY], gives_key ? 0x5e : 0);
        served_count(served, 1, UMAD_SA_ATTR_INFORM_INFO_REC, 0, NULL, 0);
        assert_int_equal(load32(served_record(served, 0) + 24 + INFORM_QPN) >> 8, gives_key);
        served_count(served, 1, UMAD_SA_ATTR_SM_INFO_REC, 0, NULL, 0);
        assert_int_equal(load64(served_record(served, 0) + 12), 0);
    }
}

static void linux_queries_are_answered(void **state)
{
    struct served *served = *state;
    assert_int_equal(served_ask(served, 1, GET, UMAD_ATTR_CLASS_PORT_INFO, 0, NULL, 0), SA_OK);
    assert_true(load16(served_record(served, 0) + 2) & BIT(13));
    assert_true(load32(served_record(served, 0) + 4) >> 5 & BIT(12));

    /* IPoIB, rdma_cm over IPv4 and IPv6, SRP, srp_daemon twice, and ibacm. */
    static const uint64_t masks[] = {0x340c, 0x780f, 0x3c0f, 0x300f, 0x2030, 0x124c, 0x283c};
    for (size_t i = 0; i < ARRAY_SIZE(masks); i++) {
        unsigned to = masks[i] & PATH_BY_RAW ? 1 : 6;
        uint8_t wanted[PATH_SIZE], asked[PATH_SIZE];
        name_ends(served, wanted, 1, to);
        store64(wanted, masks[i] & 3 ? 0x1060016 : 0);
        store16(wanted + PATH_CLASS_AND_SL, masks[i] & PATH_BY_QOS_CLASS ? 106 << 4 : 0);
        wanted[PATH_TRAFFIC_CLASS] = masks[i] & PATH_BY_TRAFFIC_CLASS ? 40 : 0;
        memcpy(asked, wanted, PATH_SIZE);
        wanted[PATH_REVERSIBLE_AND_COUNT] = PATH_REVERSIBLE;
        wanted[PATH_MTU] = 0x85;
        wanted[PATH_RATE] = 0x80 | served_port(served, 1)->rate_code;
        wanted[PATH_LIFE] = to == 1 ? 0x80 : 0x92;
        assert_int_equal(served_ask(served, 1, GET, PATH, masks[i], asked, PATH_SIZE), SA_OK);
        assert_memory_equal(served_record(served, 0), wanted, PATH_SIZE);
    }

    /* srp_daemon looks for targets by a capability bit, then asks about each by its LID. */
    struct map *draft = draft_from(served->map);
    uint8_t *info = draft_edit_port(draft, served_host(served, 4))->info, record[68] = {0};
    field_set(info, IB_PORT_CAPMASK_F, CAP_DEVICE_MANAGEMENT | CAP_TRAPS);
    served_publish(served, draft);
    field_set(record + 4, IB_PORT_CAPMASK_F, CAP_DEVICE_MANAGEMENT);
    assert_int_equal(served_count(served, 1, UMAD_SA_ATTR_PORT_INFO_REC, 0x80, record, 68), 0);
    served->modifier = BIT(31);
    assert_int_equal(served_count(served, 1, UMAD_SA_ATTR_PORT_INFO_REC, 0x80, record, 68), 1);
    store16(record, load16(served_record(served, 0)));
    assert_int_equal(served_ask(served, 1, GET, UMAD_SA_ATTR_PORT_INFO_REC, 1, record, 2), SA_OK);
    assert_int_equal(served_ask(served, 1, GET, UMAD_SA_ATTR_NODE_REC, 1, record, 2), SA_OK);
    assert_int_equal(load64(served_record(served, 0) + 24), served_port(served, 4)->guid);
}

static struct sa_path explain(const struct served *served, unsigned from, unsigned to)
{
    struct sa_path path;
    sa_explain_path(served->map, endpoint_at(served->map, served_host(served, from)),
                    endpoint_at(served->map, served_host(served, to)), NULL, &path);
    return path;
}

static void paths_meet_their_constraints(void **state)
{
    struct served *served = *state;
    struct sa_path path = explain(served, 1, 6);
    assert_null(path.failure);
    assert_int_equal(path.hop_count, 4);
    struct map *draft = draft_from(served->map);
    struct port *slow = draft_edit_port(draft, path.hops[2].from);
    slow->mtu = 4;
    slow->rate_code = 7;
    served_publish(served, draft);

    static const struct {
        uint8_t field, asked, given; /* 0 for no path */
    } cases[] = {
        {PATH_MTU, 0xc0, 0x84},  {PATH_MTU, 0x03, 0x84},  {PATH_MTU, 0x04, 0},
        {PATH_MTU, 0x44, 0x83},  {PATH_MTU, 0x41, 0},     {PATH_MTU, 0x82, 0x82},
        {PATH_MTU, 0x85, 0},     {PATH_RATE, 0xc0, 0x87}, {PATH_RATE, 0x0f, 0x87},
        {PATH_RATE, 0x0c, 0},    {PATH_RATE, 0x46, 0x8b}, {PATH_RATE, 0x42, 0},
        {PATH_RATE, 0x87, 0x87}, {PATH_RATE, 0x83, 0},    {PATH_LIFE, 0x12, 0},
        {PATH_LIFE, 0x4a, 0x89}, {PATH_LIFE, 0x85, 0x85}, {PATH_LIFE, 0x93, 0},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        uint8_t record[PATH_SIZE];
        name_ends(served, record, 1, 6);
        record[cases[i].field] = cases[i].asked;
        uint64_t mask = BY_GIDS | 3 * PATH_BY_MTU_SELECTOR << 2 * (cases[i].field - PATH_MTU);
        size_t count = served_count(served, 1, PATH, mask, record, PATH_SIZE);
        assert_int_equal(count ? served_record(served, 0)[cases[i].field] : 0, cases[i].given);
    }
    /* The way back crosses the small link too, or a connection would lose its large packets. */
    assert_int_equal(explain(served, 6, 1).mtu, 4);
}

static void only_programmed_paths_are_offered(void **state)
{
    struct served *served = *state;
    struct sa_path path = explain(served, 1, 6);
    struct sa_hop hop = path.hops[1];
    uint8_t out_ports[] = {NO_ROUTE, 0, 200, hop.to.port}, record[PATH_SIZE];
    for (size_t i = 0; i < ARRAY_SIZE(out_ports); i++) {
        struct map *draft = draft_from(served->map);
        struct node *spine = draft_edit_node(draft, hop.to.node);
        spine->lft = shared_edit(spine->lft, shared_size(spine->lft), 0);
        spine->lft[path.destination_lid] = out_ports[i];
        served_publish(served, draft);
        assert_non_null(explain(served, 1, 6).failure);
        name_ends(served, record, 6, 1);
        assert_int_equal(served_count(served, 6, PATH, BY_GIDS, record, PATH_SIZE), 1);
        assert_int_equal(served_record(served, 0)[PATH_REVERSIBLE_AND_COUNT], 0);
        assert_int_equal(
            served_count(served, 6, PATH, BY_GIDS | PATH_BY_REVERSIBLE, record, PATH_SIZE), 0);
    }

    struct map *draft = draft_from(served->map);
    uint8_t *vls = draft_edit_port(draft, served_host(served, 2))->sl2vl = shared_new(8, NULL);
    vls[1] = 0xef;
    served_publish(served, draft);
    name_ends(served, record, 2, 3);
    for (unsigned sl = 0; sl < SL_COUNT; sl++) {
        record[PATH_CLASS_AND_SL + 1] = sl;
        assert_int_equal(served_count(served, 2, PATH, BY_GIDS | PATH_BY_SL, record, PATH_SIZE),
                         sl != 3);
    }
}

static void ends_are_paired(void **state)
{
    struct served *served = served_new(SHAPE, NULL, (const char *[]){"-l", "2", NULL});
    uint8_t record[PATH_SIZE];
    name_ends(served, record, 1, 6);
    assert_int_equal(served_count(served, 1, PATH, BY_GIDS, record, PATH_SIZE), 16);
    for (unsigned i = 0; i < 16; i++)
        assert_int_equal(served_record(served, i)[PATH_PREFERENCE], i < 4 ? 0 : 2);
    assert_int_equal(served_count(served, 1, PATH, PATH_BY_SGID | PATH_BY_COUNT, record, PATH_SIZE),
                     HOSTS + SWITCHES);
    assert_int_equal(served_count(served, 1, PATH, 0, NULL, 0), 38 * 38);
    record[PATH_DLID + 1] += 3;
    assert_int_equal(served_count(served, 1, PATH, BY_GIDS | PATH_BY_DLID, record, PATH_SIZE), 4);
    assert_memory_equal(served_record(served, 0) + PATH_DLID, record + PATH_DLID, 2);
    store16(record + PATH_DLID, served_port(served, 5)->lid);
    assert_int_equal(served_ask(served, 1, GET, PATH, BY_GIDS | PATH_BY_DLID, record, PATH_SIZE),
                     SA_INVALID);

    uint8_t multi[24 + 4 * GID_SIZE] = {[5] = 2, [15] = 2, [16] = 2};
    for (unsigned i = 0; i < 4; i++)
        served_gid(served, 2 * i, multi + 24 + i * GID_SIZE);
    assert_int_equal(served_ask(served, 1, UMAD_SA_METHOD_GET_MULTI, UMAD_SA_ATTR_MULTI_PATH_REC,
                                BIT(6) | BIT(19) | BIT(20), multi, sizeof multi),
                     SA_OK);
    assert_true(served->count == 2 && be16toh(served->answer->mad_hdr.attr_id) == PATH);
    for (unsigned i = 0; i < 2; i++) {
        assert_memory_equal(served_record(served, i) + PATH_SGID, multi + 24 + i * 16, 16);
        assert_memory_equal(served_record(served, i) + PATH_DGID, multi + 56 + i * 16, 16);
    }
    served_free(served);
}

static void partitions_limit_what_is_seen(void **state)
{
    struct served *served = *state;
    char *text = xasprintf("Default=0x7fff : ALL=limited, SELF=full;\n"
                           "storage=0x12, sl=3 : %#lx=full, %#lx, %#lx;\n",
                           served_port(served, 1)->guid, served_port(served, 2)->guid,
                           served_port(served, 3)->guid);
    struct map *draft = draft_from(served->map);
    served_apply_policy(draft, text, (const char *[]){"-Q", NULL});
    served_publish(served, draft);
    free(text);

    static const size_t visible[] = {HOSTS + SWITCHES, 4, 3, 3, 2};
    for (served->key = 0; served->key <= SA_KEY; served->key++)
        for (unsigned host = 0; host < ARRAY_SIZE(visible); host++)
            assert_int_equal(served_count(served, host, UMAD_SA_ATTR_NODE_REC, 0, NULL, 0),
                             visible[host]);
    uint8_t record[PATH_SIZE];
    served->key = 0;
    name_ends(served, record, 2, 1);
    assert_int_equal(served_count(served, 4, PATH, BY_GIDS, record, PATH_SIZE), 0);
    assert_int_equal(served_count(served, 2, PATH, BY_GIDS | PATH_BY_PKEY, record, PATH_SIZE), 0);
    assert_int_equal(served_count(served, 2, PATH, BY_GIDS, record, PATH_SIZE), 1);
    assert_int_equal(load32(served_record(served, 0) + PATH_PKEY), 0x00120003);
    assert_string_equal(explain(served, 2, 1).sl_rule, "partition \"storage\"");
    assert_non_null(explain(served, 2, 3).failure);
}

static void too_large_an_answer_is_refused(void **state)
{
    struct served *served = served_new(SHAPE, NULL, (const char *[]){"-l", "7", NULL});
    assert_int_equal(served_ask(served, 1, TABLE, PATH, 0, NULL, 0), SA_NO_RESOURCES);
    assert_int_equal(served_counters(served).over_limit, 1);
    assert_int_equal(served_ask(served, 1, GET, PATH, 0, NULL, 0), SA_OK);
    served_free(served);
}

/* Requests are looked at before they are checked, so they may name anything. */
static void looking_ahead_at_any_requests_changes_no_answer(void **state)
{
    struct served *served = served_new(SHAPE, NULL, (const char *[]){"-l", "7", NULL});
    uint64_t seed = 1;
    for (unsigned round = 0; round < 100; round++) {
        struct mad mads[MOST_LOOK_AHEAD];
        const struct mad *batch[MOST_LOOK_AHEAD];
        for (unsigned i = 0; i < MOST_LOOK_AHEAD; i++) {
            uint8_t record[PATH_SIZE] = {0};
            store16(record + PATH_DLID, random_below(&seed, 2 * served->map->top_lid));
            served_gid(served, random_below(&seed, HOSTS), record + PATH_DGID);
            mads[i] = served_request(served, 0, GET, i % 4 ? PATH : UMAD_SA_ATTR_MCMEMBER_REC,
                                     random_next(&seed), record, sizeof record);
            mads[i].address.lid = random_below(&seed, 2 * served->map->top_lid);
            batch[i] = &mads[i];
        }
        int status = served_handle(served, &mads[1]);
        sa_look_ahead(served->sa, batch, MOST_LOOK_AHEAD);
        assert_int_equal(served_handle(served, &mads[1]), status);
    }
    served_free(served);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(replies_keep_the_wire_contract),
        TEST(bad_requests_get_the_right_status),
        TEST(every_component_selects),
        TEST(keys_are_hidden_from_the_untrusted),
        TEST(linux_queries_are_answered),
        TEST(paths_meet_their_constraints),
        TEST(only_programmed_paths_are_offered),
        TEST(partitions_limit_what_is_seen),
        cmocka_unit_test(ends_are_paired),
        cmocka_unit_test(looking_ahead_at_any_requests_changes_no_answer),
        cmocka_unit_test(too_large_an_answer_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
