/* Flags, the options file, and the files of the state folder. */
#include <sys/stat.h>
#include <unistd.h>

#include "core/policy/load.h"
#include "core/policy/state_files.h"
#include "test/support/policies.h"
#include "test/support/unit.h"

static char *as_file(const struct options *options)
{
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    options_print_file(out, options);
    fclose(out);
    return text;
}

static bool warns(const struct policy *policy, const char *part)
{
    VECTOR_FOR_EACH(warning, &policy->origin->findings.warnings)
        if (strstr(*warning, part))
            return true;
    return false;
}

static void flags_outrank_the_file_which_outranks_defaults(void **state)
{
    const char *path = scratch_file("a.conf", "\xef\xbb\xbflmc\t2  # two\r\nsm_priority = 5\r\n"
                                              "QOS true\r\nlog_prefix \"a # b\"\r\nm_key 0XAbC");
    const struct policy *policy =
        must_load(FLAGS("-p", "9", "-F", path, "-g", "0002c90300000011", "-vv", "-once", "-eN",
                        "-d1", "--use_mfttop=FALSE"));
    const struct options *options = &policy->options;
    assert_int_equal(options->sm_priority, 9);
    assert_int_equal(options->lmc, 2);
    assert_int_equal(options->m_key, 0xabc);
    assert_int_equal(options->guid, 0x0002c90300000011);
    assert_int_equal(options->log_flags, 0x0f);
    assert_int_equal(options->threads, 1);
    assert_int_equal(options->part_enforce, ENFORCE_OFF);
    assert_int_equal(options->max_wire_smps, 128);
    assert_string_equal(options->log_prefix, "a # b");
    assert_true(options->qos && options->once && !options->accum_log_file && !options->use_mfttop);
    shared_unref(policy);
}

static void mistakes_are_named_with_the_nearest_word(void **state)
{
    static const char *const cases[][2] = {
        {"\nswep_interval 5",
         "bad.conf:2: unknown key 'swep_interval'; did you mean 'sweep_interval'?"},
        {"routing_engine updn,ftre", ":1: unknown routing engine 'ftre'; did you mean 'ftree'?"},
        {"qos TURE", "'TURE'; did you mean 'TRUE'?"},
        {"part_enforce bth", "did you mean 'both'?"},
        {"lmc 8", "lmc: '8' is not a number from 0 to 7"},
        {"lmc", "lmc needs a value"},
        {"sweep_interval 010", "could be octal"},
        {"m_key 0x10000000000000000", "not a 64-bit number"},
        {"qos_sl2vl 0,1,16", "'16'"},
        {"qos_vlarb_low 1:4,2", "'2' is not of the form"},
        {"cc_cct 4:1", "'4'"},
        {"once TRUE", "is a flag"},
        {"lmc 9\nlmc x", "and 1 more"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_refused(FLAGS("-F", scratch_file("bad.conf", "%s", cases[i][0])), cases[i][1]);
    assert_refused(FLAGS("-F", scratch_path("absent.conf")), "absent.conf: No such file");
    assert_refused(FLAGS("--treads", "2"), "did you mean '--threads'?");
    assert_refused(FLAGS("-l"), "-l needs a value");
    assert_refused(FLAGS("--qos", "FALSE"), "unexpected argument 'FALSE'");
}

static void a_written_file_reads_back_the_same(void **state)
{
    const struct policy *first = must_load(
        FLAGS("-R", "ftree,updn,no_fallback", "--qos_ca_vlarb_low", "0:1, 14:255,", "--qos_sl2vl",
              "3,15", "--cc_cct", "0:1,3:16383", "--cc_ca_cong_setting_ccti_timer", "7 300", "-Z",
              "in", "--cc_sw_cong_setting_victim_mask", "0x1fe", "--log_prefix", "x#y"));
    assert_int_equal(first->options.cc_sw.victim_mask[30], 1);
    assert_int_equal(first->options.cc_sw.victim_mask[31], 0xfe);
    assert_int_equal(first->options.cc_cct.delays[1], 0xffff);
    char *text = as_file(&first->options);
    const struct policy *second = must_load(FLAGS("-F", scratch_file("written.conf", "%s", text)));
    char *again = as_file(&second->options);
    assert_string_equal(again, text);
    assert_int_equal(second->options.cc_ca.ccti_timer[7], 300);
    assert_int_equal(second->origin->findings.warnings.count, 0);
    free(text);
    free(again);
    shared_unref(first);
    shared_unref(second);
}

static void each_kind_of_port_inherits_what_it_does_not_set(void **state)
{
    const struct policy *policy = must_load(
        FLAGS("--qos_high_limit", "6", "--qos_ca_high_limit", "0", "--qos_swe_sl2vl", "1"));
    const struct qos_options *kinds = policy->options.qos_by_kind;
    assert_int_equal(kinds[KIND_CA].high_limit, 0);
    assert_int_equal(kinds[KIND_ROUTER].high_limit, 6);
    assert_int_equal(kinds[KIND_CA].sl2vl.vls[15], 7);
    assert_int_equal(kinds[KIND_SWITCH_EXTERNAL].sl2vl.vls[15], 0);
    shared_unref(policy);
}

static void keys_without_effect_say_so_when_they_are_on(void **state)
{
    const char *path =
        scratch_file("nvidia.conf", "shield_mode 2\nsharp_enabled 1\nhm_num_traps 60\n"
                                    "routing_engine ar_updn\nconsole local\n");
    const struct policy *policy = must_load(FLAGS("-F", path));
    assert_true(warns(policy, "nvidia.conf:1: shield_mode has no effect"));
    assert_false(warns(policy, "sharp_enabled"));
    assert_true(warns(policy, "ignoring 3 keys"));
    assert_true(warns(policy, "without adaptive routing"));
    assert_true(warns(policy, "console local has no effect"));
    assert_string_equal(policy->options.routing_engine.names[0], "updn");
    shared_unref(policy);
}

static int keep_folder(void *context, const struct options *options, const char **folder,
                       struct error *error)
{
    *folder = options->cache_dir;
    return 0;
}

static void a_simulation_leaves_the_real_paths_alone(void **state)
{
    const char *path = scratch_file("site.conf", "daemon TRUE\nlog_file /var/log/opensm.log\n"
                                                 "dump_files_dir /var/log/\n");
    unsetenv("OSM_CACHE_DIR");
    unsetenv("OSM_TMP_DIR");
    const struct policy *policy = policy_load(
        5, FLAGS("weftsm", "--simulate", "fattree:4,2", "-F", path), keep_folder, NULL, NULL);
    const struct options *options = &policy->options;
    assert_string_equal(options->log_file, "stdout");
    assert_false(options->daemon || options->cache_dir || options->dump_files_dir ||
                 options->partition_config_file);
    shared_unref(policy);
}

static void the_lease_outlasts_the_sweep_interval(void **state)
{
    const struct policy *policy = must_load(FLAGS("--m_key", "5", "--m_key_lease_period", "4"));
    assert_int_equal(policy->options.m_key_lease_period, 11);
    shared_unref(policy);
    policy = must_load(FLAGS("--m_key", "5", "--m_key_lease_period", "4", "-s", "0"));
    assert_int_equal(policy->options.sweep_interval, 3);
    shared_unref(policy);
}

static void a_reload_is_all_or_nothing(void **state)
{
    const char *path = scratch_file("live.conf", "sm_sl 1\nguid 0x5\nsm_priority 1\n");
    const struct policy *first = must_load(FLAGS("-F", path, "-p", "3"));
    scratch_file("live.conf", "sm_sl 2\nguid 0x6\n");
    struct error error;
    const struct policy *second = policy_reload(first, &error);
    shared_unref(first);
    assert_int_equal(second->options.sm_sl, 2);
    assert_int_equal(second->options.sm_priority, 3);
    assert_int_equal(second->options.guid, 5);
    assert_true(warns(second, "until a restart"));

    scratch_file("live.conf", "sm_sl 3\nlmc 9\n");
    assert_null(policy_reload(second, &error));
    scratch_file("live.conf", "%s", "");
    assert_null(policy_reload(second, &error));
    assert_mentions(error.text, "missing or empty");
    shared_unref(second);
}

static void an_emptied_options_file_lifts_nothing_at_a_restart(void **state)
{
    const char *folder = scratch_path("record");
    const struct policy *policy =
        must_load(FLAGS("--cache_dir", folder, "-F", scratch_file("keys.conf", "m_key 5")));
    record_policy(policy);
    shared_unref(policy);
    static const struct {
        const char *name, *text;
        uint64_t m_key;
    } cases[] = {{"keys.conf", "", 5}, {"other.conf", "", 0}, {"keys.conf", "# defaults", 0}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        policy = must_load(
            FLAGS("--cache_dir", folder, "-F", scratch_file(cases[i].name, "%s", cases[i].text)));
        assert_int_equal(policy->options.m_key, cases[i].m_key);
        shared_unref(policy);
    }
}

static void the_reference_page_is_in_step(void **state)
{
    char *wanted, *page;
    size_t length;
    FILE *out = open_memstream(&wanted, &length);
    options_print_reference(out);
    fclose(out);
    assert_int_equal(file_read_text("docs/options.md", &page, NULL), 0);
    if (strcmp(page, wanted) != 0)
        fail_msg("docs/options.md is out of date: run make docs/options.md");
    free(page);
    free(wanted);
}

static void state_files_keep_their_good_lines(void **state)
{
    const char *folder = scratch_path("state/port");
    struct guid_table *table = NULL;
    guid_table_put(&table, 0x22, lid_range(8, 11));
    guid_table_put(&table, 0x11, lid_range(1, 1));
    assert_int_equal(guid2lid_write(folder, table, NULL), 0);
    assert_int_equal(guid2mkey_write(folder, table, NULL), 0);
    shared_unref(table);
    char *text;
    file_read_text(scratch_path("state/port/guid2lid"), &text, NULL);
    assert_string_equal(text,
                        "0x0000000000000011 0x0001 0x0001\n\n0x0000000000000022 0x0008 0x000b\n\n");
    free(text);
    struct stat status;
    stat(scratch_path("state/port/guid2mkey"), &status);
    assert_int_equal(status.st_mode & 0777, 0600);

    scratch_file("state/port/guid2lid", "0x11 0x1 0x1\r\n0x22 0xc000 0xc000\n0x33 0x5\n0x44 6 7");
    table = guid2lid_read(folder);
    uint64_t range;
    assert_int_equal(guid_table_count(table), 2);
    assert_true(guid_table_find(table, 0x44, &range) && range == lid_range(6, 7));
    assert_int_equal(access(scratch_path("state/port/guid2lid.damaged"), F_OK), 0);
    shared_unref(table);

    neighbor_list neighbors = {0};
    VECTOR_PUSH(&neighbors, (struct neighbor){0x22, 0x11, 36, 1});
    VECTOR_PUSH(&neighbors, (struct neighbor){0x11, 0x22, 1, 36});
    assert_int_equal(neighbors_write(folder, &neighbors, NULL), 0);
    VECTOR_FREE(&neighbors);
    neighbors = neighbors_read(folder);
    assert_int_equal(neighbors_find(&neighbors, 0x11, 1)->peer_port, 36);
    assert_null(neighbors_find(&neighbors, 0x11, 2));
    VECTOR_FREE(&neighbors);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flags_outrank_the_file_which_outranks_defaults),
        cmocka_unit_test(mistakes_are_named_with_the_nearest_word),
        cmocka_unit_test(a_written_file_reads_back_the_same),
        cmocka_unit_test(each_kind_of_port_inherits_what_it_does_not_set),
        cmocka_unit_test(keys_without_effect_say_so_when_they_are_on),
        cmocka_unit_test(a_simulation_leaves_the_real_paths_alone),
        cmocka_unit_test(the_lease_outlasts_the_sweep_interval),
        cmocka_unit_test(a_reload_is_all_or_nothing),
        cmocka_unit_test(an_emptied_options_file_lifts_nothing_at_a_restart),
        cmocka_unit_test(the_reference_page_is_in_step),
        cmocka_unit_test(state_files_keep_their_good_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
