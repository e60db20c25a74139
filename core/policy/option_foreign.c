#include "core/policy/option_foreign.h"

#include <fnmatch.h>

#include "core/base/text.h"

/* A feature is on when its value is TRUE, a file, or a number of at least `threshold`. */
static const struct feature {
    const char *key;
    unsigned threshold;
    const char *loss;
    const char *off; /* for a guard, without which the SM must not start: the value that ends it */
} features[] = {
    {"m_key_per_port", 1, "every port gets the one m_key", "FALSE"},
    {"cc_key_enable", 2, "no congestion control key is set on devices", "0"},
    {"vs_key_enable", 2, "no vendor-specific key is set on devices", "0"},
    {"n2n_key_enable", 2, "no node-to-node key is set on devices", "0"},
    {"sa_enhanced_trust_model", 1, "the SA applies only its own rules of trust", "FALSE"},
    {"service_name2key_map_file", 1, "service keys are not checked", "(null)"},
    {"tenants_policy_enabled", 1, "tenants are kept apart only by partitions", "FALSE"},
    {"fast_recovery_enabled", 2, "NVIDIA's fast recovery is not configured", NULL},
    {"sa_rate_threshold", 1, "no rate of SA requests is enforced; hosts are served in turn", NULL},
    {"enable_virt_rec_ext", 1, "virtual ports have no NodeRecord or PortInfoRecord", NULL},
    {"sharp_enabled", 2, "Weft does not switch SHARP on", NULL},
    {"shield_mode", 2, "switches will not route around a failed link by themselves; Weft does it",
     NULL},
    {"mlnx_congestion_control", 2, "NVIDIA's congestion control is not configured", NULL},
    {"topo_config_enabled", 1, "the fabric is not checked against a planned topology", NULL},
    {"enhanced_qos_policy_file", 1, "rate limits for ports are not set", NULL},
    {"held_back_sw_file", 1, "no switch is held out of the routes; use weftctl drain", NULL},
    {"router_policy_enabled", 1, "routers are chosen only by prefix_routes_file", NULL},
};

static const char *const patterns[] = {
    "activity_report_*",
    "adaptive_timeout_*",
    "additional_*_devices",
    "adv_routing_*",
    "aguid_*",
    "allow_sm_port_reset",
    "ar_*",
    "*_ar",
    "*_ar_*",
    "auto_join_*",
    "calculate_missing_routes",
    "cc_key_lease_period",
    "cc_key_protect_bit",
    "congestion_control_policy_file",
    "consolidate_ipv4_mask",
    "device_configuration_file",
    "dfp_*",
    "disable_default_gi_support",
    "dor_hyper_cube_mode",
    "drop_subscr_on_report_fail",
    "drop_unreachable_event_subscriptions",
    "enable_crashd",
    "enable_inc_mc_routing",
    "enable_performance_logging",
    "enable_queries_during_routing",
    "enable_sm_port_failover",
    "*subnet_lst*",
    "enable_virt_*",
    "enable_vl_packing",
    "enhanced_qos_*",
    "fabric_mode_*",
    "fast_recovery_*",
    "find_roots_color_algorithm",
    "force_heavy_sweep_window",
    "ftree_ca_order_dump_file",
    "get_mft_tables",
    "gmp_*",
    "hbf_*",
    "hm_*",
    "improved_lmc_path_distribution",
    "issu_*",
    "key_mgr_seed",
    "lids_per_rtr",
    "load_inform_info_from_sadb",
    "max_alt_dr_path_retries",
    "max_cas_on_spine",
    "max_msg_fifo_len",
    "max_sa_reports_*",
    "max_seq_redisc",
    "max_threads_per_core",
    "max_topologies_per_sw",
    "mc_*root*",
    "*mepi_*",
    "*mlnx_*",
    "multicast_optimization",
    "n2n_*",
    "offsweep_*",
    "osm_*",
    "pfrn_*",
    "pgrp_policy_file",
    "plugin_name",
    "plugin_options",
    "port_*_change_action",
    "ppcc_*",
    "pqft_*",
    "prism_*",
    "qos_config_vl_enabled",
    "rch_policy_file",
    "reply_lid_smps_in_dr",
    "reports",
    "rereg_on_guid_migr",
    "respond_unknown_lid_traps",
    "router_policy_*",
    "routing_flags",
    "routing_threads_num",
    "rtr_*",
    "sa_check_sgid_spoofing",
    "sa_db_dump_file",
    "sa_etm_*",
    "sm_assign_guid_func",
    "sm_db_dump",
    "smp_threads",
    "standalone",
    "suppress_mc_pkey_traps",
    "sweep_every_hup_signal",
    "syslog_log_flags",
    "tenants_*",
    "topo_*",
    "updn_lid_tracking_*",
    "use_optimized_port_mask_slvl",
    "use_scatter_for_switch_lid",
    "validate_smps",
    "verbose_bypass_policy_file",
    "virt_*",
    "vs_*",
};

bool option_value_is_off(const char *value)
{
    static const char *const off[] = {"", "FALSE", "(null)", "-1"};
    uint64_t number;
    return text_number(value, 0, &number) || words_find(WORDS(off), value) >= 0;
}

static bool is_on(const struct feature *feature, const char *value)
{
    uint64_t number;
    return text_number(value, UINT64_MAX, &number) ? number >= feature->threshold
                                                   : !option_value_is_off(value);
}

enum foreign_kind foreign_key_check(const struct source *source, const char *key, const char *value)
{
    int index = words_find(WORDS(features), key);
    const struct feature *on =
        index >= 0 && is_on(&features[index], value) ? &features[index] : NULL;
    if (on && on->off)
        source_error(source,
                     "%s protects the subnet, and Weft cannot honour it: %s. To run without that "
                     "protection, write '%s %s'",
                     on->key, on->loss, on->key, on->off);
    else if (on)
        source_loss(source, "%s has no effect: %s", on->key, on->loss);
    for (size_t i = 0; index < 0 && i < ARRAY_SIZE(patterns); i++)
        if (fnmatch(patterns[i], key, FNM_CASEFOLD) == 0)
            return FOREIGN_KEY;
    return index >= 0 ? FOREIGN_FEATURE : NOT_FOREIGN;
}
