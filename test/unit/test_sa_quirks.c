/* What the SA does for old or unusual hosts, and with indices that lie past a table. */
#include "core/wire/field.h"
#include "test/support/served.h"
#include "test/support/unit.h"

#define SHAPE "fattree:4,2"

static struct sa_path path_with(const char *flag, unsigned device)
{
    struct served *served = served_new(SHAPE, NULL, (const char *[]){flag, NULL});
    struct map *draft = draft_from(served->map);
    struct port_ref from = served_host(served, 0), to = served_host(served, 1);
    field_set(draft_edit_node(draft, to.node)->info, IB_NODE_DEVID_F, device);
    FOR_EACH_NODE(node, served->map) {
        FOR_EACH_PORT(number, node) {
            struct port *port = draft_edit_port(draft, port_ref(node->id, number));
            port->rate_code = 21;
            port->capabilities2 = CAP2_HDR;
        }
    }
    served_publish(served, draft);
    struct sa_path path;
    sa_explain_path(served->map, endpoint_at(served->map, from), endpoint_at(served->map, to), NULL,
                    &path);
    assert_null(path.failure);
    served_free(served);
    return path;
}

static void old_adapters_get_small_packets_and_known_rates(void **state)
{
    enum { TAVOR = 23108 };
    assert_int_equal(mtu_bytes(path_with(NULL, TAVOR).mtu), 4096);
    assert_int_equal(mtu_bytes(path_with("--enable_quirks", TAVOR).mtu), 1024);
    assert_int_equal(mtu_bytes(path_with("--enable_quirks", TAVOR + 1).mtu), 4096);
    assert_int_equal(path_with(NULL, 0).rate, 21);
    assert_int_equal(path_with("--use_original_extended_sa_rates_only", 0).rate, 18);
    assert_int_equal(path_with("--max_rate_enum=18", 0).rate, 18);
    assert_int_equal(path_with("--max_rate_enum=16", 0).rate, 14);
}

static void each_host_gets_rate_codes_that_it_knows(void **state)
{
    static const struct {
        uint16_t capabilities2;
        uint8_t code, given;
    } cases[] = {{0, 19, 15},
                 {0, 20, 7},
                 {0, 23, 18},
                 {CAP2_WIDTH_2X, 20, 20},
                 {CAP2_HDR, 19, 15},
                 {CAP2_HDR, 20, 20},
                 {CAP2_HDR, 24, 22},
                 {CAP2_NDR, 21, 21},
                 {CAP2_NDR, 26, 24},
                 {CAP2_XDR, 23, 23},
                 {CAP2_XDR, 25, 25},
                 {CAP2_XDR, 26, 26},
                 {CAP2_WIDTH_2X, 21, 18}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        rate_codes known = rates_known(&(struct options){.max_rate_enum = 63},
                                       &(struct port){.capabilities2 = cases[i].capabilities2});
        assert_int_equal(rate_among(known, cases[i].code), cases[i].given);
    }
}

static void xdr_links_have_their_rate_codes(void **state)
{
    static const uint8_t codes[][2] = {{1, 17}, {2, 21}, {4, 23}, {8, 25}, {12, 26}};
    for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
        assert_int_equal(link_rate_code((struct link_rate){codes[i][0], SPEED_XDR}), codes[i][1]);
}

static struct group_parameters create_group_with(const char *const *flags)
{
    struct served *served = served_new(SHAPE, "Default=0x7fff : ALL=full;", flags);
    struct umad_sa_mcmember_record record = served_member(served, 1, 7, JOIN_FULL);
    store16(record.mgid + 2, 0x4001);
    assert_int_equal(served_ask(served, 1, UMAD_METHOD_SET, UMAD_SA_ATTR_MCMEMBER_REC, CREATE_MASK,
                                &record, sizeof record),
                     SA_OK);
    sa_group_list groups = sa_list_groups(served->sa, false);
    assert_int_equal(groups.count, 1);
    struct group_parameters group = groups.items[0].parameters;
    sa_free_groups(&groups);
    served_free(served);
    return group;
}

static void nvidias_keys_shape_a_new_group(void **state)
{
    struct group_parameters group = create_group_with(NULL);
    assert_true(group.mtu == MTU_4096 && group.rate == 17 && group.sl == 0);
    group = create_group_with((const char *[]){"--default_mcg_mtu=3", "--default_mcg_rate=7",
                                               "--override_create_mcg_sl=5", NULL});
    assert_true(group.mtu == 3 && group.rate == 7 && group.sl == 5);
}

static void a_query_for_all_paths_can_be_forbidden(void **state)
{
    struct served *served =
        served_new(SHAPE, NULL, (const char *[]){"--sa_pr_full_world_queries_allowed=FALSE", NULL});
    uint8_t record[PATH_SIZE] = {0};
    store16(record + PATH_SLID, served_port(served, 1)->lid);
    assert_int_equal(served_ask(served, 1, UMAD_SA_METHOD_GET_TABLE, UMAD_SA_ATTR_PATH_REC, 0,
                                record, sizeof record),
                     SA_DENIED);
    assert_true(
        served_count(served, 1, UMAD_SA_ATTR_PATH_REC, PATH_BY_SLID, record, sizeof record) >= 8);
    served_free(served);
}

static void a_configured_group_beyond_the_link_has_no_hop_limit(void **state)
{
    struct served *served =
        served_new(SHAPE, "Default=0x7fff, ipoib, scope=2, scope=5 : ALL=full;", NULL);
    sa_group_list groups = sa_list_groups(served->sa, false);
    assert_int_equal(groups.count, 2);
    VECTOR_FOR_EACH(group, &groups)
        assert_int_equal(group->parameters.hop_limit, group->parameters.scope == 2 ? 0 : 255);
    sa_free_groups(&groups);
    served_free(served);
}

static void a_join_may_carry_the_default_prefix(void **state)
{
    struct served *served =
        served_new(SHAPE, NULL, (const char *[]){"--subnet_prefix", "0xfe80000000000007", NULL});
    static const struct {
        uint64_t prefix;
        int status;
    } cases[] = {{DEFAULT_GID_PREFIX, SA_OK},
                 {DEFAULT_GID_PREFIX + 7, SA_OK},
                 {DEFAULT_GID_PREFIX + 8, SA_INVALID_GID}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct umad_sa_mcmember_record record = served_member(served, 1, 0, JOIN_FULL);
        gid_store(record.portgid, cases[i].prefix, served_port(served, 1)->guid);
        assert_int_equal(served_ask(served, 1, UMAD_METHOD_SET, UMAD_SA_ATTR_MCMEMBER_REC,
                                    JOIN_MASK, &record, sizeof record),
                         cases[i].status);
        assert_memory_equal(served->answer->data + GID_SIZE, record.portgid, GID_SIZE);
    }
    served_free(served);
}

static void each_port_of_an_adapter_has_its_own_node_record(void **state)
{
    enum { INFO = 4, BY_NODE_GUID = 1 << 7, GUID = 0x7700 };
    struct served *served = served_new(SHAPE, NULL, NULL);
    uint8_t record[INFO + NODE_INFO_SIZE] = {0};
    field_set(record + INFO, IB_NODE_TYPE_F, NODE_CA);
    field_set(record + INFO, IB_NODE_NPORTS_F, 2);
    field_set(record + INFO, IB_NODE_PARTITION_CAP_F, 1);
    field_set64(record + INFO, IB_NODE_GUID_F, GUID);
    struct map *draft = draft_from(served->map);
    uint32_t id = draft_add_node(draft, record + INFO)->id;
    for (unsigned number = 1; number <= 2; number++) {
        draft_set_port_guid(draft, port_ref(id, number), GUID + number);
        draft_set_lid(draft, port_ref(id, number), 100 + number, 0);
    }
    served_apply_policy(draft, NULL, NULL);
    served_publish(served, draft);
    assert_int_equal(
        served_count(served, 1, UMAD_SA_ATTR_NODE_REC, BY_NODE_GUID, record, sizeof record), 2);
    for (unsigned number = 1; number <= 2; number++) {
        const uint8_t *info = served_record(served, number - 1) + INFO;
        assert_int_equal(field_get(info, IB_NODE_LOCAL_PORT_F), number);
        assert_int_equal(field_get64(info, IB_NODE_PORT_GUID_F), GUID + number);
    }
    served_free(served);
}

static void a_block_past_the_table_matches_nothing(void **state)
{
    enum { BY_LID_AND_BLOCK = 3 };
    struct served *served = served_new(SHAPE, NULL, NULL);
    served->key = SA_KEY;
    uint16_t host = served_port(served, 1)->lid,
             hub = map_next_switch(served->map, NO_NODE)->ports[0].lid;
    /* GUIDInfoRecord has its block in the first of the two bytes. */
    const struct {
        uint16_t attribute, lid, past_the_end;
    } cases[] = {
        {UMAD_SA_ATTR_LINEAR_FT_REC, hub, 0x0300},
        {UMAD_SA_ATTR_PKEY_TABLE_REC, host, 0x0100},
        {UMAD_SA_ATTR_GUID_INFO_REC, host, (TEST_GUID_CAPACITY / GUID_BLOCK_SIZE + 1) << 8},
    };
    for (size_t i = 0; i < 2 * ARRAY_SIZE(cases); i++) {
        uint8_t record[4];
        store16(record, cases[i / 2].lid);
        store16(record + 2, i % 2 ? cases[i / 2].past_the_end : 0);
        assert_int_equal(served_count(served, 1, cases[i / 2].attribute, BY_LID_AND_BLOCK, record,
                                      sizeof record),
                         i % 2 == 0);
    }
    served_free(served);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(old_adapters_get_small_packets_and_known_rates),
        cmocka_unit_test(each_host_gets_rate_codes_that_it_knows),
        cmocka_unit_test(xdr_links_have_their_rate_codes),
        cmocka_unit_test(nvidias_keys_shape_a_new_group),
        cmocka_unit_test(a_query_for_all_paths_can_be_forbidden),
        cmocka_unit_test(a_configured_group_beyond_the_link_has_no_hop_limit),
        cmocka_unit_test(a_join_may_carry_the_default_prefix),
        cmocka_unit_test(each_port_of_an_adapter_has_its_own_node_record),
        cmocka_unit_test(a_block_past_the_table_matches_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
