/* The partition file, the QoS policy file, prefix routes and the node name map. */
#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/base/random.h"
#include "core/map/draft.h"
#include "core/map/from_fabric.h"
#include "core/policy/state_files.h"
#include "test/support/policies.h"
#include "test/support/unit.h"

static struct map *map;
static struct port_ref hosts[3], a_switch; /* hosts[0] runs the SM */

static int make_map(void **state)
{
    struct fabric *fabric = fabric_load("fattree:4,2", &(struct fabric_variation){0}, NULL);
    map = map_from_fabric(fabric, 0);
    fabric_free(fabric);
    unsigned count = 0;
    FOR_EACH_NODE(node, map) {
        if (node->type == NODE_SWITCH)
            a_switch = port_ref(node->id, 0);
        else if (count < ARRAY_SIZE(hosts))
            hosts[count++] = port_ref(node->id, 1);
    }
    for (unsigned i = 0; i < count; i++)
        draft_set_port_guid(map, hosts[i], 0xa0 + i);
    map->local = hosts[0];
    return 0;
}

static int free_map(void **state)
{
    shared_unref(map);
    return 0;
}

static const struct policy *with_partitions(const char *text)
{
    return must_load(FLAGS("-Q", "-W", "-P", scratch_file("partitions.conf", "%s", text)));
}

static void assert_keys(const struct policy *policy, struct port_ref port, const char *expected)
{
    struct wanted_pkeys wanted = {0};
    policy_wanted_pkeys(policy, map, port, &wanted);
    char text[256], *end = stpcpy(text, wanted.first_is_pinned ? "!" : "");
    VECTOR_FOR_EACH(key, &wanted.keys)
        end += sprintf(end, "%s%04x", key == wanted.keys.items ? "" : " ", *key);
    VECTOR_FREE(&wanted.keys);
    assert_string_equal(text, expected);
}

static void the_last_mention_of_a_port_counts(void **state)
{
    const struct policy *policy = with_partitions(
        "\xef\xbb\xbf# tenants\r\nDefault=0xFFFF : ALL=limi, ALL_SWITCHES=full ;\r\n"
        "a = 0x8002 ,\tdefmember=FULL :\r\n  0xA1, 162=limited # decimal\r\n  SELF=both;  "
        "b=1: 0xa1=full, ALL_CAS; 0x2 : 0xa2=full;\r\nc=3,indx0:0xa2=both;");
    assert_keys(policy, hosts[0], "ffff 0001 0002 8002");
    assert_keys(policy, hosts[1], "7fff 0001 8002");
    assert_keys(policy, hosts[2], "!8003 0001 8002 0003 7fff");
    assert_keys(policy, a_switch, "ffff");
    assert_string_equal(policy_find_partition(policy, 0x8002)->name, "a");
    shared_unref(policy);

    policy = must_load(FLAGS("-P", scratch_file("partitions.conf", "a=1:ALL=both;")));
    assert_keys(policy, hosts[1], "7fff 8001");
    shared_unref(policy);
}

static void random_files_agree_with_a_plain_model(void **state)
{
    static const char *const words[] = {"0xa0", "0xa1", "0xa2", "ALL", "SELF", "ALL_SWITCHES"};
    static const unsigned reach[] = {1, 2, 4, 15, 1, 8};
    const struct port_ref ports[] = {hosts[0], hosts[1], hosts[2], a_switch};
    for (uint64_t seed = 0; seed < 100; seed++) {
        uint64_t random = seed;
        uint16_t model[4][6] = {0};
        char text[1024], *end = text;
        for (unsigned rule = 0; rule < 20; rule++) {
            unsigned key = 1 + random_below(&random, 5), who = random_below(&random, 6);
            bool full = random_below(&random, 2);
            end += sprintf(end, "p=%u:%s=%s;", key, words[who], full ? "full" : "limited");
            for (unsigned port = 0; port < 4; port++)
                if (reach[who] >> port & 1)
                    model[port][key] = key | (full ? PKEY_FULL : 0);
        }
        const struct policy *policy = with_partitions(text);
        for (unsigned port = 0; port < 4; port++) {
            end = stpcpy(text, port ? "7fff" : "ffff");
            for (unsigned key = 1; key < 6; key++)
                end += model[port][key] ? sprintf(end, " %04x", model[port][key]) : 0;
            assert_keys(policy, ports[port], text);
        }
        shared_unref(policy);
    }
}

static void assert_group(const struct configured_group *group, const char *expected)
{
    char mgid[INET6_ADDRSTRLEN], text[128];
    snprintf(text, sizeof text, "%s qkey %x mtu %u rate %u sl %u",
             inet_ntop(AF_INET6, group->mgid, mgid, sizeof mgid), group->qkey, group->mtu,
             group->rate, group->sl);
    assert_string_equal(text, expected);
}

static void groups_take_their_flags_in_codes_or_units(void **state)
{
    const struct policy *policy =
        with_partitions("net=5, ipoib, mtu=4096, rate=200Gb, sl=2:\n mgid=ff12:601b::16\n"
                        " mgid=ff12:401b::1,mtu=2 # unlike the broadcast group\n"
                        " mgid=ff12::1,sl=1,Q_Key=0xDEADBEEF,rate=3,mtu=2,scope=5,scope=8\n ALL;");
    const struct partition *net = policy_find_partition(policy, 5);
    assert_int_equal(policy_partition(policy, 0)->groups.count, 0);
    assert_int_equal(net->sl, 2);
    assert_int_equal(net->groups.count, 4);
    assert_group(&net->groups.items[0], "ff12:401b:8005::ffff:ffff qkey b1b mtu 5 rate 17 sl 2");
    assert_group(&net->groups.items[1], "ff12:601b:8005::16 qkey b1b mtu 5 rate 17 sl 2");
    assert_group(&net->groups.items[3], "ff18::1 qkey deadbeef mtu 2 rate 3 sl 1");
    shared_unref(policy);
}

static void a_partition_file_with_an_error_is_refused(void **state)
{
    static const char *const cases[][2] = {
        {"a=1 : ALL\nb=2 : ALL;", "p.conf:2: unexpected 'b=2 : ALL'"},
        {"a=1 : ALL=full b=2;", "is a ',' or ';' missing?"},
        {"\n\na=1 ALL;", "p.conf:3: expected 'NAME=PKEY :' before 'a=1 ALL'"},
        {"a=1,ipiob : ALL;", "'ipiob'; did you mean 'ipoib'?"},
        {"a=1 : ALL_CA;", "did you mean 'ALL_CAS'?"},
        {"a=0x10000 : ALL;", "'0x10000'"},
        {"a=0x8000 : ALL;", "low 15 bits"},
        {"a=1 : 0x12g4;", "'0x12g4'"},
        {"a=1 : 0xa1 0xa2;", "'0xa1 0xa2'"},
        {"a=1,mtu=1500 : ALL;", "'1500' is not an MTU"},
        {"a=1,rate=100 : ALL;", "'100' is not a rate"},
        {"a=1 : mgid=fe80::1;", "not a multicast GID"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_refused(FLAGS("-P", scratch_file("p.conf", "%s", cases[i][0])), cases[i][1]);
    assert_refused(FLAGS("-P", "/"), "Is a directory");
}

static void a_chosen_key_is_nobody_elses_and_stays(void **state)
{
    const char *const *flags = FLAGS("--cache_dir", scratch_path("chosen"), "-P",
                                     scratch_file("c.conf", "x : 0xa1; y : 0xa2; z=1 : SELF;"));
    const struct policy *first = must_load(flags);
    assert_keys(first, hosts[1], "7fff 0002");
    assert_keys(first, hosts[2], "7fff 0003");
    scratch_file("c.conf", "w : 0xa1; y : 0xa2;");
    const struct policy *second = policy_reload(first, NULL);
    assert_keys(second, hosts[1], "7fff 0004");
    assert_keys(second, hosts[2], "7fff 0003");
    record_policy(second);
    const struct policy *restarted = must_load(flags);
    assert_keys(restarted, hosts[2], "7fff 0003");
    shared_unref(first);
    shared_unref(second);
    shared_unref(restarted);
}

static void lose(const char *name, unsigned how)
{
    const char *path = scratch_file(name, "%s", how == 1 ? "" : "# nothing\r\n\n");
    if (how == 0)
        unlink(path);
}

static void with_no_record_a_named_file_must_be_there(void **state)
{
    assert_refused(FLAGS("-P", scratch_path("lost.conf")), "lost.conf: No such file");
    assert_refused(FLAGS("-Q", "-Y", scratch_path("lost.conf")), "lost.conf: No such file");
    assert_refused(FLAGS("-F", scratch_file("names.conf", "partition_config_file /absent.conf")),
                   "/absent.conf: No such file");
    for (unsigned how = 1; how < 3; how++) {
        lose("lost.conf", how);
        const struct policy *policy = must_load(FLAGS("-P", scratch_path("lost.conf")));
        assert_false(policy_has_partition_file(policy));
        assert_keys(policy, hosts[1], "ffff");
        assert_group(policy_partition(policy, 0)->groups.items,
                     "ff12:401b:ffff::ffff:ffff qkey b1b mtu 4 rate 3 sl 0");
        shared_unref(policy);
    }
}

static void no_damage_to_the_edits_passes_unnoticed(void **state)
{
    const char *const *flags = FLAGS("--cache_dir", scratch_path("edited"));
    const char *edits = "# revision 12\na=0x0001 : ;\na=0x0001 : 0xa1=full;\n";
    char *saved;
    assert_int_equal(state_file_write_sealed(flags[1], PARTITION_EDITS, edits, NULL), 0);
    assert_int_equal(file_read_text(scratch_path("edited/" PARTITION_EDITS), &saved, NULL), 0);
    for (size_t at = 0; saved[at]; at++) {
        scratch_file("edited/" PARTITION_EDITS, "%.*s", (int)at, saved);
        assert_refused(flags, "partitions.edits is damaged");
        scratch_file("edited/" PARTITION_EDITS, "%.*s~%s", (int)at, saved, saved + at + 1);
        assert_refused(flags, "partitions.edits is damaged");
    }
    /* Release 0.1.0 wrote no checksum. */
    const char *whole[] = {saved, edits};
    for (size_t i = 0; i < ARRAY_SIZE(whole); i++) {
        scratch_file("edited/" PARTITION_EDITS, "%s", whole[i]);
        const struct policy *policy = must_load(flags);
        assert_keys(policy, hosts[1], "ffff 8001");
        shared_unref(policy);
    }
    free(saved);
}

static void a_lost_file_lifts_no_policy(void **state)
{
    const char *const *flags = FLAGS("--cache_dir", scratch_path("state"), "-Q", "-P",
                                     scratch_path("kept.conf"), "-Y", scratch_path("qos.conf"));
    for (unsigned how = 0; how < 6; how++) {
        scratch_file("kept.conf", "a=1 : 0xa1;");
        scratch_file("qos.conf", "qos-ulps\ndefault : 3\nend-qos-ulps");
        const struct policy *policy = must_load(flags);
        record_policy(policy);
        lose(how < 3 ? "kept.conf" : "qos.conf", how % 3);
        struct error error;
        assert_null(policy_reload(policy, &error));
        assert_mentions(error.text, "missing or empty");
        shared_unref(policy);

        const struct policy *restarted = must_load(flags);
        record_policy(restarted);
        policy = policy_reload(restarted, NULL);
        assert_keys(policy, hosts[1], "7fff 0001");
        assert_int_equal(policy_qos_level(policy, map, &(struct qos_query){0}, NULL)->sl, 3);
        shared_unref(restarted);
        shared_unref(policy);
    }
    scratch_file("kept.conf", "Default=0x7fff : ALL=full;");
    const struct policy *opened = must_load(flags);
    assert_keys(opened, hosts[1], "ffff");
    shared_unref(opened);
}

static void the_first_matching_rule_chooses_the_level(void **state)
{
    const char *path = scratch_file(
        "qos.conf",
        "qos-ulps\r\n default:9\n sdp, port-num 10-20 : 4\n rds : 5\n ipoib : 6\n"
        " any, source-target-port-guid 0xa2 : 7\nend-qos-ulps\n"
        "port-groups\n port-group\n name: Storage Nodes\n port-guid: 0x1-0x5, 0xA1\n "
        "end-port-group\n"
        " port-group\n name: Named\n port-name: %s/p1\n end-port-group\n"
        " port-group\n name: Switches\n node-type: switch\n end-port-group\nend-port-groups\n"
        "qos-levels\n qos-level\n name: DEFAULT\n sl: 0\n end-qos-level\n"
        " qos-level\n name: Fast\n sl: 1\n mtu-limit: 2048\n rate-limit: 5\n pkey: 0x8010-0x8012\n"
        " end-qos-level\nend-qos-levels\n"
        "qos-match-rules\n qos-match-rule\n use: backups\n destination: Storage Nodes\n"
        " qos-class: 7-9,11\n qos-level-name: Fast\n end-qos-match-rule\n"
        " qos-match-rule\n source: Named\n destination: Switches\n qos-level-name: Fast\n"
        " end-qos-match-rule\nend-qos-match-rules",
        map_node(map, hosts[1].node)->description);
    const struct policy *policy = must_load(FLAGS("-Q", "-Y", path));
    const struct endpoint ends[] = {endpoint_at(map, hosts[0]), endpoint_at(map, hosts[1]),
                                    endpoint_at(map, hosts[2]), endpoint_at(map, a_switch)};
    const struct {
        struct qos_query query;
        unsigned sl;
        const char *rule;
    } cases[] = {
        {{&ends[0], &ends[1], .has_qos_class = true, .qos_class = 11}, 1, "'backups' at "},
        {{&ends[0], &ends[1], .qos_class = 11}, 0, "qos-level 'DEFAULT'"},
        {{&ends[1], &ends[0], .has_qos_class = true, .qos_class = 11}, 0, "DEFAULT"},
        {{&ends[1], &ends[3]}, 1, "qos.conf:42"},
        {{&ends[0], &ends[3]}, 0, "DEFAULT"},
        {{&ends[0], &ends[1], .has_service_id = true, .service_id = 0x10014}, 4, "qos.conf:3"},
        {{&ends[0], &ends[2], .has_service_id = true, .service_id = 0x10648ca}, 5, "'rds'"},
        {{&ends[0], &ends[1], .has_pkey = true, .pkey = 0xffff}, 6, "'ipoib'"},
        {{&ends[2], &ends[1]}, 7, "qos.conf:6"},
        {{&ends[1], &ends[2]}, 7, "qos.conf:6"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const char *rule;
        assert_int_equal(policy_qos_level(policy, map, &cases[i].query, &rule)->sl, cases[i].sl);
        assert_mentions(rule, cases[i].rule);
    }
    const struct qos_level *fast = policy_qos_level(policy, map, &cases[0].query, NULL);
    assert_int_equal(fast->mtu_limit, 4);
    assert_true(qos_level_allows_pkey(fast, 0x11) && !qos_level_allows_pkey(fast, 0xffff));
    shared_unref(policy);
}

static void a_qos_file_with_an_error_is_refused(void **state)
{
    static const char *const cases[][2] = {
        {"qos-ulp\n", "q.conf:1: unknown section 'qos-ulp'; did you mean 'qos-ulps'?"},
        {"qos-ulps\ndefault : 0\n", "ends before 'end-qos-ulps'"},
        {"qos-ulps\nsdp : 1\nend-qos-ulps", "no qos-level named 'DEFAULT'"},
        {"qos-ulps\ndefault : 16\nend-qos-ulps", "'16'"},
        {"qos-ulps\nsrp : 1\nend-qos-ulps", "'srp' needs a criterion"},
        {"qos-ulps\nsdp, pkey 1 : 1\nend-qos-ulps", "'pkey' does not go with 'sdp'"},
        {"qos-levels\nqos-level\nname: DEFAULT\nmtu-limt: 4\n", ":4: unknown keyword 'mtu-limt'"},
        {"qos-levels\nqos-level\nname: DEFAULT\nend-qos-level\nend-qos-levels\nqos-match-rules\n"
         "qos-match-rule\nqos-level-name: DEFALT\nend-qos-match-rule\nend-qos-match-rules",
         ":7: unknown qos-level 'DEFALT'; did you mean 'DEFAULT'?"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_refused(FLAGS("-Q", "-Y", scratch_file("q.conf", "%s", cases[i][0])), cases[i][1]);
}

static void prefix_routes_pick_the_first_router_that_is_there(void **state)
{
    struct map *routed = draft_from(map);
    for (unsigned i = 1; i < 3; i++) {
        draft_edit_node(routed, hosts[i].node)->type = NODE_ROUTER;
        draft_set_lid(routed, hosts[i], 100 + i, 0);
    }
    const char *path = scratch_file("routes", "fec0000000000001 dead\nFEC0000000000001\t0xa2 # b\n"
                                              "0xfec0000000000002 *\nfec0000000000003 a0");
    const struct policy *policy = must_load(FLAGS("--prefix_routes_file", path));
    assert_int_equal(policy_find_router(policy, routed, 0xfec0000000000001).node, hosts[2].node);
    assert_int_equal(policy_find_router(policy, routed, 0xfec0000000000002).node, hosts[1].node);
    assert_int_equal(policy_find_router(policy, routed, 0xfec0000000000003).node, NO_NODE);
    assert_refused(FLAGS("--prefix_routes_file", scratch_file("routes", "*\n")), "routes:1: ");
    shared_unref(policy);
    shared_unref(routed);
}

static void node_names_are_plain_text(void **state)
{
    const char *path =
        scratch_file("names", "# map\n0x1 \"rack #1\" # note\r\n0x2\tbare name\n0x3 \"\033[2J\"");
    const struct policy *policy = must_load(FLAGS("--node_name_map_name", path));
    assert_string_equal(policy_node_name(policy, 1), "rack #1");
    assert_string_equal(policy_node_name(policy, 2), "bare name");
    assert_string_equal(policy_node_name(policy, 3), "?[2J");
    assert_null(policy_node_name(policy, 4));
    assert_refused(FLAGS("--node_name_map_name", scratch_file("names", "0x1 \"a")),
                   "closing quote");
    shared_unref(policy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_last_mention_of_a_port_counts),
        cmocka_unit_test(random_files_agree_with_a_plain_model),
        cmocka_unit_test(groups_take_their_flags_in_codes_or_units),
        cmocka_unit_test(a_partition_file_with_an_error_is_refused),
        cmocka_unit_test(a_chosen_key_is_nobody_elses_and_stays),
        cmocka_unit_test(with_no_record_a_named_file_must_be_there),
        cmocka_unit_test(no_damage_to_the_edits_passes_unnoticed),
        cmocka_unit_test(a_lost_file_lifts_no_policy),
        cmocka_unit_test(the_first_matching_rule_chooses_the_level),
        cmocka_unit_test(a_qos_file_with_an_error_is_refused),
        cmocka_unit_test(prefix_routes_pick_the_first_router_that_is_there),
        cmocka_unit_test(node_names_are_plain_text),
    };
    return cmocka_run_group_tests(tests, make_map, free_map);
}
