#include "core/policy/option_foreign.h"

#include <fnmatch.h>

#include "core/base/text.h"

/* A feature is on when its value is TRUE, a file, or a number of at least `threshold`. */
static const struct feature {
    const char *key;
    unsigned threshold;
    const char *loss;
} features[] = {
    {"virt_enabled", 2,
     "Weft does not manage virtual ports, so virtual functions that need them stay Down"},
    {"sharp_enabled", 2, "Weft does not switch SHARP on"},
    {"shield_mode", 2, "switches will not route around a failed link by themselves; Weft does it"},
    {"mlnx_congestion_control", 2, "NVIDIA's congestion control is not configured"},
    {"m_key_per_port", 1, "every port gets the one m_key"},
    {"cc_key_enable", 2, "no congestion control key is set on devices"},
    {"vs_key_enable", 2, "no vendor-specific key is set on devices"},
    {"n2n_key_enable", 2, "no node-to-node key is set on devices"},
    {"sa_enhanced_trust_model", 1, "the SA applies only the standard rules of trust"},
    {"service_name2key_map_file", 1, "service keys are not checked"},
    {"allowed_sm_guids", 1, "any SM that has the sm_key takes part in elections"},
    {"master_sm_priority", 1, "a master keeps sm_priority, so a higher standby takes over from it"},
    {"tenants_policy_enabled", 1, "tenants are kept apart only by partitions"},
    {"topo_config_enabled", 1, "the fabric is not checked against a planned topology"},
    {"enhanced_qos_policy_file", 1, "rate limits for ports are not set"},
    {"held_back_sw_file", 1, "no switch is held out of the routes; use weftctl drain"},
    {"router_policy_enabled", 1, "routers are chosen only by prefix_routes_file"},
    {"max_op_vls_ca", 1, "max_op_vls limits the VLs of every link"},
    {"max_op_vls_sw", 1, "max_op_vls limits the VLs of every link"},
    {"max_op_vls_rtr", 1, "max_op_vls limits the VLs of every link"},
    {"max_neighbor_mtu", 1, "each link gets the largest MTU that both of its ends support"},
    {"master_sm_lid", 1, "the master keeps the LID of its port; guid2lid can choose that"},
    {"default_mcg_mtu", 1, "a group with no mtu= in the partition file has an MTU of 2048"},
    {"default_mcg_rate", 1, "a group with no rate= in the partition file has a rate of 10 Gb/s"},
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
    "client_rereg_mode",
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
    "force_link_speed_ext2",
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
    "override_create_mcg_sl",
    "pfrn_*",
    "pgrp_policy_file",
    "plugin_name",
    "plugin_options",
    "port_*_change_action",
    "ppcc_*",
    "pqft_*",
    "prism_*",
    "qos_config_vl_enabled",
    "qos_sw2sw_*",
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
    "sa_pr_full_world_queries_allowed",
    "sa_rate_threshold",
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
    if (index >= 0 && is_on(&features[index], value))
        source_warning(source, "%s has no effect: %s", key, features[index].loss);
    for (size_t i = 0; index < 0 && i < ARRAY_SIZE(patterns); i++)
        if (fnmatch(patterns[i], key, FNM_CASEFOLD) == 0)
            return FOREIGN_KEY;
    return index >= 0 ? FOREIGN_FEATURE : NOT_FOREIGN;
}
