/*
 * Every setting, named after its key in opensm.conf. option_table.c gives each one's flag, range,
 * default and meaning. A text is NULL when it is not set. A key that has no meaning in Weft has no
 * field here.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/wire/ib.h"

enum { MAX_ENGINES = 16 };

/* The directions in which switch ports check P_Keys. */
enum enforcement { ENFORCE_OFF, ENFORCE_IN, ENFORCE_OUT, ENFORCE_BOTH };

struct engine_list {
    unsigned count;                 /* 0 means auto */
    const char *names[MAX_ENGINES]; /* constants, spelt as in the manual; ar_updn reads as updn */
    bool no_fallback;
};

enum port_kind {
    KIND_ANY,
    KIND_CA,
    KIND_SWITCH_PORT0,
    KIND_SWITCH_EXTERNAL,
    KIND_BETWEEN_SWITCHES, /* it inherits from the one before */
    KIND_ROUTER,
    KIND_COUNT
};

enum { MAX_ARBITRATION_ENTRIES = 64 };

/* In each of these lists a count of 0 means "not set". */
struct arbitration_list {
    unsigned count;
    struct arbitration_entry {
        uint8_t vl, weight;
    } entries[MAX_ARBITRATION_ENTRIES];
};

struct sl2vl_list {
    unsigned count;
    uint8_t vls[SL_COUNT];
};

struct qos_options {
    int high_limit; /* -1 if not set */
    struct arbitration_list vlarb_high, vlarb_low;
    struct sl2vl_list sl2vl;
};

enum { PORT_MASK_SIZE = 32, MAX_CONGESTION_DELAYS = 128 };

/* A delay is in wire form: a shift in the top 2 bits of 16, and a multiplier below them. */
struct delay_list {
    unsigned count;
    uint16_t delays[MAX_CONGESTION_DELAYS];
};

/* The cc_sw_cong_setting_* keys. */
struct switch_congestion {
    unsigned control_map;
    uint8_t victim_mask[PORT_MASK_SIZE], credit_mask[PORT_MASK_SIZE]; /* wire form */
    unsigned threshold, packet_size, credit_starvation_threshold, credit_starvation_return_delay;
    unsigned marking_rate;
};

/* The cc_ca_cong_setting_* keys. */
struct ca_congestion {
    unsigned port_control, control_map;
    unsigned ccti_timer[SL_COUNT], ccti_increase[SL_COUNT];
    unsigned trigger_threshold[SL_COUNT], ccti_min[SL_COUNT];
};

enum { MAX_ALLOWED_SMS = 256 };

struct allowed_sms {
    bool is_set; /* if not, every SM is allowed */
    unsigned count;
    uint64_t port_guids[MAX_ALLOWED_SMS];
};

struct options {
    /* What this run does. These come from flags alone. */
    const char *config, *create_config;
    bool help, version, check_config, dry_run, once;
    bool details, json;   /* of a dry run */
    const char *simulate; /* a topology file or a shape */
    double cut;           /* percent */
    bool shuffle;
    uint64_t seed;
    const char *dump_json, *capture;
    uint32_t capture_size;

    /* The process. With --simulate, each path is NULL unless a flag or a variable names it. */
    const char *cache_dir;      /* the state folder: OSM_CACHE_DIR. NULL keeps no state */
    const char *dump_files_dir; /* OSM_TMP_DIR */
    const char *control;        /* the control socket; NULL for the default */
    const char *control_read_group, *control_order_group;
    const char *metrics_file, *pidfile;
    bool check_cabling;
    bool daemon;
    unsigned threads; /* 0 follows the CPUs; single_thread makes it 1 */
    bool single_thread;

    /* The log. */
    const char *log_file; /* never NULL; may be "stdout" or "stderr" */
    const char *log_prefix;
    unsigned log_flags;
    unsigned log_max_size; /* megabytes; 0 for no limit */
    bool accum_log_file;
    const char *node_name_map_name;

    /* The port, and keys. */
    uint64_t guid;
    uint64_t m_key, sm_key, sa_key;
    unsigned m_key_lease_period; /* seconds */
    unsigned m_key_protection_level;
    bool m_key_lookup;

    /* What ports and switches are given. */
    uint64_t subnet_prefix;
    unsigned lmc;
    bool lmc_esp0, reassign_lids, honor_guid2lid_file, no_clients_rereg;
    unsigned client_rereg_mode; /* 0 sets no_clients_rereg */
    unsigned sm_sl, subnet_timeout, packet_life_time;
    unsigned virt_enabled, virt_default_hop_limit;
    unsigned vl_stall_count, leaf_vl_stall_count;
    unsigned head_of_queue_lifetime, leaf_head_of_queue_lifetime;
    unsigned max_op_vls;                                   /* a code: 1 to 5 */
    unsigned max_op_vls_ca, max_op_vls_sw, max_op_vls_rtr; /* see options_max_vls */
    unsigned max_neighbor_mtu;                             /* a code, or 0 */
    unsigned force_link_speed, force_link_speed_ext, force_link_speed_ext2, force_link_width;
    unsigned fdr10; /* 0 leaves it alone, 1 enables it, 2 disables it */
    unsigned local_phy_errors_threshold, overrun_errors_threshold;
    bool use_mfttop;

    /* Sweeps. */
    unsigned sweep_interval; /* seconds; 0 for no periodic sweeps */
    bool force_heavy_sweep, sweep_on_trap, babbling_port_policy;
    unsigned link_hold_down; /* milliseconds */

    /* Other SMs. */
    unsigned sm_priority, master_sm_priority, master_sm_lid;
    struct allowed_sms allowed_sm_guids;
    bool ignore_other_sm, sm_inactive;
    unsigned sminfo_polling_timeout; /* milliseconds */
    unsigned polling_retry_number;

    /* The wire. Times are in milliseconds. */
    unsigned max_wire_smps; /* never 0 */
    unsigned max_wire_smps_per_device;
    unsigned transaction_timeout, long_transaction_timeout, transaction_retries;
    unsigned max_msg_fifo_timeout;

    /* Routing. */
    struct engine_list routing_engine;
    const char *root_guid_file, *cn_guid_file, *io_guid_file, *ids_guid_file;
    const char *guid_routing_order_file, *port_prof_ignore_file, *hop_weights_file;
    const char *port_search_ordering_file, *lid_matrix_dump_file, *lfts_file, *torus_config;
    bool port_profile_switch_nodes, do_mesh_analysis, port_shifting, guid_routing_order_no_scatter;
    unsigned lash_start_vl, nue_max_num_vls, scatter_ports;

    /* The SA, and multicast. */
    const char *sa_db_file, *prefix_routes_file;
    unsigned max_rate_enum;
    bool sa_db_dump, drop_event_subscriptions, use_original_extended_sa_rates_only, enable_quirks;
    unsigned sm_assigned_guid;
    unsigned default_mcg_mtu, default_mcg_rate; /* codes, or 0 */
    unsigned override_create_mcg_sl;            /* past the last SL for none */
    bool sa_pr_full_world_queries_allowed;
    bool disable_multicast, consolidate_ipv6_snm_req;
    bool ipoib_mcgroup_creation_validation, mcgroup_join_validation;

    /* Partitions. */
    const char *partition_config_file;
    unsigned part_enforce; /* enum enforcement; no_partition_enforcement makes it ENFORCE_OFF */
    bool no_partition_enforcement, allow_both_pkeys;

    /* QoS. After loading, every kind of port has a complete set, with the defaults filled in. */
    bool qos;
    const char *qos_policy_file;
    bool suppress_sl2vl_mad_status_errors, use_optimized_slvl;
    struct qos_options qos_by_kind[KIND_COUNT];

    /* Congestion control. */
    bool congestion_control;
    uint64_t cc_key;
    unsigned cc_max_outstanding_mads;
    struct switch_congestion cc_sw;
    struct ca_congestion cc_ca;
    struct delay_list cc_cct;

    /* The performance manager. */
    bool perfmgr, perfmgr_redir, perfmgr_ignore_cas, perfmgr_rm_nodes, perfmgr_log_errors;
    bool perfmgr_query_cpi, perfmgr_xmit_wait_log;
    unsigned perfmgr_sweep_time_s, perfmgr_max_outstanding_queries, perfmgr_xmit_wait_threshold;
    const char *event_db_dump_file;
    unsigned auto_drain_errors, auto_drain_max_percent, history_days, history_max_size;
    bool metrics_links;
};

static inline bool options_enable_vports(const struct options *options)
{
    return options->virt_enabled == 2;
}

/* The most VLs, as a code, on the links of a kind of node. */
static inline unsigned options_max_vls(const struct options *options, enum node_type type)
{
    unsigned own = type == NODE_SWITCH   ? options->max_op_vls_sw
                   : type == NODE_ROUTER ? options->max_op_vls_rtr
                                         : options->max_op_vls_ca;
    return own ? own : options->max_op_vls;
}

static inline bool options_allow_sm(const struct options *options, uint64_t port_guid)
{
    const struct allowed_sms *allowed = &options->allowed_sm_guids;
    for (unsigned i = 0; i < allowed->count; i++)
        if (allowed->port_guids[i] == port_guid)
            return true;
    return !allowed->is_set;
}
