#include "core/policy/option_table.h"

#include <stddef.h>

#include "core/policy/engine_names.h"

/* clang-format off */
#define FIELD(name, kind, field, preset_, least_, most_, ...) \
    {.key = (name), .type = &kind##_type, .offset = offsetof(struct options, field), \
     .preset = (preset_), .least = (least_), .most = (most_), .help = __VA_ARGS__}
#define BOOLEAN(key, preset, ...) FIELD(#key, boolean, key, #preset, 0, 0, __VA_ARGS__)
#define NUMBER(key, preset, least, most, ...) \
    FIELD(#key, number, key, #preset, least, most, __VA_ARGS__)
#define GUID(key, preset, ...) FIELD(#key, guid, key, #preset, 0, UINT64_MAX, __VA_ARGS__)
#define PATH(key, preset, ...) FIELD(#key, path, key, preset, 0, 0, __VA_ARGS__)
#define ROUTING_FILE(key, ...) PATH(key, NULL, __VA_ARGS__, .traits = INPUT_FILE)
#define NVIDIA(key, preset, most, help) NUMBER(key, preset, 0, most, help, .traits = WEFT_ONLY)
#define UNUSED(name, kind, preset_, traits_, ...) \
    {.key = #name, .type = &kind##_type, .preset = (preset_), .most = UINT32_MAX, \
     .traits = NO_EFFECT | (traits_), .help = __VA_ARGS__}

enum { COMMAND = FLAG_ONLY | WEFT_ONLY, PROCESS = LIVE_ONLY | NEEDS_RESTART, DAY = 86400, HOUR_MS = 3600000 };

static const struct option_row running[] = {
    BOOLEAN(help, FALSE, "Print the options and exit.", .letter = 'h', .traits = FLAG_ONLY),
    BOOLEAN(version, FALSE, "Print the version and exit.", .traits = FLAG_ONLY),
    PATH(config, "/etc/opensm/opensm.conf", "The options file. Only the default one may be absent.",
         .letter = 'F', .traits = FLAG_ONLY | SITE_DEFAULT),
    FIELD("create-config", path, create_config, NULL, 0, 0,
          "Write the current options as an options file, and exit.",
          .letter = 'c', .traits = FLAG_ONLY),
    FIELD("check-config", boolean, check_config, NULL, 0, 0,
          "Check every file, report every error, and exit. Needs no fabric and no root.",
          .traits = COMMAND),
    FIELD("dry-run", boolean, dry_run, NULL, 0, 0,
          "Read the fabric, write nothing, and judge what would change.", .traits = COMMAND),
    BOOLEAN(details, FALSE, "With --dry-run, also list every change.", .traits = COMMAND),
    BOOLEAN(json, FALSE, "With --dry-run, print the verdict as JSON.", .traits = COMMAND),
    BOOLEAN(once, FALSE, "Bring the subnet up, then exit: with status 0 only if it came up.",
            .letter = 'o', .traits = FLAG_ONLY),
    FIELD("dump-json", path, dump_json, NULL, 0, 0, "Write the subnet to this file as JSON.",
          .traits = COMMAND),
    PATH(capture, NULL, "Write every MAD to this file for Wireshark, with keys blanked.",
         .traits = COMMAND),
    FIELD("capture-size", number, capture_size, "100", 1, UINT16_MAX,
          "The megabytes at which a capture ends.", .traits = COMMAND),
    FIELD("simulate", text, simulate, NULL, 0, 0,
          "Manage an emulated fabric: a topology file, or a shape such as fattree:8,3.",
          .traits = COMMAND),
    FIELD("cut", percent, cut, NULL, 0, 0,
          "With --simulate, remove this share of the cables between switches.", .traits = COMMAND),
    BOOLEAN(shuffle, FALSE, "With --simulate, scramble GUIDs and port numbers.", .traits = COMMAND),
    GUID(seed, 1, "With --simulate, the seed of every random choice.", .traits = COMMAND),
};

static const struct option_row process[] = {
    GUID(guid, 0, "The GUID of the local port to manage from; 0 picks one.",
         .letter = 'g', .traits = HEX_FLAG | PROCESS),
    BOOLEAN(daemon, FALSE, "Run in the background.", .letter = 'B', .traits = PROCESS),
    PATH(pidfile, NULL, "Keep the process ID in this file.", .letter = 'J', .traits = PROCESS),
    PATH(cache_dir, "/var/cache/opensm", "The state folder. OSM_CACHE_DIR also sets it.",
         .traits = COMMAND | SITE_DEFAULT),
    PATH(dump_files_dir, "/var/log/", "The folder for dump files. OSM_TMP_DIR also sets it.",
         .traits = SITE_DEFAULT | LIVE_ONLY),
    PATH(control, NULL, "The socket on which weftctl reaches the daemon.",
         .traits = WEFT_ONLY | PROCESS),
    FIELD("control_read_group", text, control_read_group, NULL, 0, 0,
          "The group whose members may ask on that socket.", .traits = WEFT_ONLY | PROCESS),
    FIELD("control_order_group", text, control_order_group, NULL, 0, 0,
          "The group whose members may also give orders there.", .traits = WEFT_ONLY | PROCESS),
    BOOLEAN(check_cabling, TRUE, "Point out the cables that break the pattern of their rail or tier.",
            .traits = WEFT_ONLY),
    PATH(metrics_file, NULL, "Keep Prometheus metrics in this file, for a textfile collector.",
         .flag = "metrics-file", .traits = WEFT_ONLY | LIVE_ONLY),
    BOOLEAN(metrics_links, TRUE, "Put the series of every link in that file.", .traits = WEFT_ONLY),
    NUMBER(threads, 0, 0, 64, "Worker threads; 0 follows the CPUs.", .traits = WEFT_ONLY),
    BOOLEAN(single_thread, FALSE, "The same as threads 1."),
    UNUSED(exit_on_fatal, boolean, "TRUE", 0,
           "A duplicate GUID never stops Weft: it names the device and brings the rest up."),
    UNUSED(fsync_high_avail_files, boolean, "TRUE", 0, "State files are always synced."),
    UNUSED(console, text, "off", MISSED, "There is no console; weftctl does its work.",
           .letter = 'q'),
    UNUSED(console_port, number, "10000", 0, "There is no console to listen for.",
           .flag = "console-port", .letter = 'C'),
    UNUSED(event_plugin_name, text, NULL, MISSED,
           "Plugins are built on OpenSM's internals; weftctl follows events instead."),
    UNUSED(event_plugin_options, text, NULL, 0, "No plugins are loaded."),
};

static const struct option_row logging[] = {
    PATH(log_file, "/var/log/opensm.log", "The log: a file, or stdout, stderr or syslog.",
         .letter = 'f', .traits = SITE_DEFAULT | PROCESS),
    FIELD("log_flags", mask, log_flags, "0x03", 0, 0xff,
          "What to log, as a sum: 0x01 errors, 0x02 events, 0x04 detail, 0x08 debugging, "
          "0x20 packets, 0x40 routing dump files.", .flag = "D", .letter = 'D'),
    NUMBER(log_max_size, 0, 0, UINT32_MAX, "Start the log again at this many megabytes; 0 never.",
           .flag = "log_limit", .letter = 'L', .traits = NEEDS_RESTART),
    BOOLEAN(accum_log_file, TRUE, "Add to the log of earlier runs.", .traits = NEEDS_RESTART),
    FIELD("log_prefix", text, log_prefix, NULL, 0, 0, "Text to put before each syslog message.",
          .traits = NEEDS_RESTART),
    NUMBER(history_days, 35, 0, 3650, "Days of events and counters to keep; 0 writes none.",
           .traits = WEFT_ONLY | NEEDS_RESTART),
    NUMBER(history_max_size, 1024, 1, UINT32_MAX, "The megabytes that this history may take.",
           .traits = WEFT_ONLY | NEEDS_RESTART),
    PATH(node_name_map_name, NULL, "A file of node GUIDs and the names to show for them."),
    UNUSED(force_log_flush, boolean, "FALSE", 0, "Every line is written at once anyway."),
    UNUSED(per_module_logging_file, path, NULL, 0, "It names source files of OpenSM."),
};

static const struct option_row keys[] = {
    GUID(m_key, 0, "The key that a port demands before it accepts changes; 0 for none."),
    NUMBER(m_key_protection_level, 0, 0, 3,
           "What a reader without the M_Key gets: 0 everything, 1 all but the key, 2 or 3 nothing."),
    NUMBER(m_key_lease_period, 0, 0, UINT16_MAX,
           "Seconds from a wrong M_Key, with no right one, until protection ends; 0 never."),
    BOOLEAN(m_key_lookup, TRUE, "Also try the M_Key saved for each port in guid2mkey."),
    GUID(sm_key, 1, "The key by which subnet managers know each other.",
         .flag = "smkey", .letter = 'k', .traits = HEX_FLAG),
    GUID(sa_key, 1, "The key of trusted SA queries. Only a value other than 1 gives full trust."),
};

static const struct option_row ports[] = {
    GUID(subnet_prefix, 0xfe80000000000000, "The top half of every GID.", .traits = HEX_FLAG),
    NUMBER(lmc, 0, 0, 7, "Give each adapter port 2^lmc LIDs.", .letter = 'l'),
    BOOLEAN(lmc_esp0, FALSE, "Apply lmc to enhanced switch ports 0 too."),
    BOOLEAN(reassign_lids, FALSE, "Give out all LIDs afresh at the start. This breaks connections.",
            .letter = 'r'),
    BOOLEAN(honor_guid2lid_file, FALSE, "On taking over, prefer saved LIDs to those on the ports.",
            .flag = "honor_guid2lid", .letter = 'x'),
    BOOLEAN(no_clients_rereg, FALSE, "Never ask hosts to register with the SA again."),
    NVIDIA(client_rereg_mode, 1, 2, "0 is the same as no_clients_rereg; 1 and 2 both ask."),
    NVIDIA(virt_enabled, 0, 2,
           "With 2, bring up virtual ports (SR-IOV, Socket Direct). With 0 or 1, leave them alone."),
    NVIDIA(virt_default_hop_limit, 2, 255, "The HopLimit of a path from or to a virtual port."),
    NUMBER(sm_sl, 0, 0, 15, "The SL on which ports reach the SM and the SA."),
    NUMBER(subnet_timeout, 18, 0, 31, "The longest trip through the subnet: 4.096 us x 2^N."),
    NUMBER(packet_life_time, 18, 0, 31,
           "How long a packet may stay in a switch: 4.096 us x 2^N; 20 or more is for ever."),
    NUMBER(head_of_queue_lifetime, 18, 0, 31,
           "How long a packet may block a port between switches, in the same units."),
    NUMBER(leaf_head_of_queue_lifetime, 16, 0, 31, "The same for a port that faces a host."),
    NUMBER(vl_stall_count, 7, 0, 7, "Drops in a row that stall a VL between switches."),
    NUMBER(leaf_vl_stall_count, 7, 0, 7, "The same for a port that faces a host."),
    NUMBER(max_op_vls, 5, 1, 255, "The most data VLs on a link: 1 to 5 mean 1, 2, 4, 8 and 15."),
    NVIDIA(max_op_vls_ca, 0, 255, "The same for links of adapters; 0 follows max_op_vls."),
    NVIDIA(max_op_vls_sw, 0, 255, "The same for switches. A link gets the lower limit of its ends."),
    NVIDIA(max_op_vls_rtr, 0, 255, "The same for routers."),
    NVIDIA(max_neighbor_mtu, 0, 5, "The largest MTU of a link: 1 to 5 mean 256 to 4096; 0 for any."),
    NUMBER(force_link_speed, 15, 0, 15,
           "Speeds to enable, as a sum: 1 SDR, 2 DDR, 4 QDR. 15 is all; 0 changes nothing."),
    NUMBER(force_link_speed_ext, 31, 0, 31,
           "Likewise: 1 FDR, 2 EDR, 4 HDR, 8 NDR. 31 is all, 30 none; 0 changes nothing."),
    NVIDIA(force_link_speed_ext2, 7, 7, "Likewise: 1 XDR. 7 is all; 0 changes nothing."),
    NUMBER(force_link_width, 255, 0, 255,
           "Widths, likewise: 1 1x, 2 4x, 4 8x, 8 12x, 16 2x. 255 is all; 0 changes nothing."),
    FIELD("fdr10", fdr10, fdr10, "1", 0, 255, "FDR10: 1 enables it, 2 disables it, 0 never asks."),
    NUMBER(local_phy_errors_threshold, 8, 0, 15, "Link errors at which a port sends trap 129."),
    NUMBER(overrun_errors_threshold, 8, 0, 15, "Buffer overruns at which a port sends trap 130."),
    BOOLEAN(use_mfttop, TRUE, "Tell switches that support it the highest multicast LID in use."),
};

static const struct option_row sweeps[] = {
    NUMBER(sweep_interval, 10, 0, UINT32_MAX, "Seconds between checks of the fabric; 0 for none.",
           .flag = "sweep", .letter = 's'),
    BOOLEAN(force_heavy_sweep, FALSE, "Read the whole fabric at every check."),
    BOOLEAN(sweep_on_trap, TRUE, "React to a trap at once, not at the next check."),
    BOOLEAN(babbling_port_policy, FALSE, "Disable a switch port that floods the SM with traps."),
    NUMBER(link_hold_down, 2000, 0, HOUR_MS,
           "Milliseconds for which a returning link must stay up before routes use it again.",
           .traits = WEFT_ONLY),
    NUMBER(max_wire_smps, 128, 0, UINT32_MAX, "The most SMPs in flight overall; Linux allows 128.",
           .flag = "maxsmps", .letter = 'n'),
    NUMBER(max_wire_smps_per_device, 4, 0, UINT32_MAX,
           "The most SMPs in flight to one device; 0 for no limit of its own.", .traits = WEFT_ONLY),
    NUMBER(transaction_timeout, 200, 1, HOUR_MS, "Milliseconds to wait for a reply.",
           .flag = "timeout", .letter = 't'),
    NUMBER(transaction_retries, 3, 0, 1000, "Times to send a request again.", .flag = "retries"),
    NUMBER(long_transaction_timeout, 1000, 0, HOUR_MS,
           "Milliseconds to wait for a Set of a switch's port 0, or of SL2VL for all its ports."),
    UNUSED(max_wire_smps2, number, "4", 0, "A silent device fills only its own window."),
    UNUSED(max_smps_timeout, number, "600000", 0, "It times max_wire_smps2."),
};

static const struct option_row failover[] = {
    NUMBER(sm_priority, 0, 0, 15, "The SM with the highest priority becomes master.",
           .flag = "priority", .letter = 'p'),
    NVIDIA(master_sm_priority, 0, 15, "The priority while it is master, if that is higher."),
    NVIDIA(master_sm_lid, 0, MAX_UNICAST_LID, "The LID that it takes as master; 0 keeps its own."),
    FIELD("allowed_sm_guids", allowed_sms, allowed_sm_guids, NULL, 0, 0,
          "If set, SMs on ports with other GUIDs are ignored; 0 ignores them all.",
          .traits = WEFT_ONLY),
    BOOLEAN(ignore_other_sm, FALSE, "Act as master whatever other SMs there are. For tests only."),
    BOOLEAN(sm_inactive, FALSE, "Start in the NotActive state.", .flag = "inactive", .letter = 'I'),
    NUMBER(sminfo_polling_timeout, 10000, 1, HOUR_MS,
           "Milliseconds between a standby's polls of the master."),
    NUMBER(polling_retry_number, 4, 0, 1000, "Unanswered polls after which a standby takes over."),
};

static const struct option_row routing[] = {
    FIELD("routing_engine", engines, routing_engine, NULL, 0, 0,
          "Engines to try in turn: auto (the default)" ENGINE_NAMES_TEXT
          ". auto follows them unless no_fallback is listed.",
          .letter = 'R'),
    ROUTING_FILE(root_guid_file, "GUIDs of the root switches, one to a line.", .letter = 'a'),
    ROUTING_FILE(cn_guid_file, "Port GUIDs of the compute nodes.", .letter = 'u'),
    ROUTING_FILE(io_guid_file, "Port GUIDs of the I/O nodes.", .letter = 'G'),
    ROUTING_FILE(ids_guid_file, "Numbers that rank switches for updn, in place of their GUIDs.",
                 .letter = 'm'),
    ROUTING_FILE(guid_routing_order_file, "Port GUIDs to route first, in order.", .letter = 'X'),
    ROUTING_FILE(port_prof_ignore_file, "Ports to leave out when counting load.",
                 .flag = "ignore_guids", .letter = 'i'),
    ROUTING_FILE(hop_weights_file, "The cost of a hop through each switch port.", .letter = 'w'),
    ROUTING_FILE(port_search_ordering_file, "The order in which to try each switch's ports.",
                 .letter = 'O'),
    ROUTING_FILE(lfts_file, "Forwarding tables for the file engine.", .letter = 'U'),
    ROUTING_FILE(lid_matrix_dump_file, "Hop counts for the file engine.",
                 .flag = "lid_matrix_file", .letter = 'M'),
    PATH(torus_config, "/etc/opensm/torus-2QoS.conf", "The shape of the torus, for torus-2QoS.",
         .traits = SITE_DEFAULT),
    UNUSED(connect_roots, boolean, "FALSE", 0, "Every engine routes between root switches.",
           .letter = 'z'),
    UNUSED(max_reverse_hops, number, "0", 0, "ftree always connects every I/O node.",
           .letter = 'H'),
    BOOLEAN(port_profile_switch_nodes, FALSE, "Count routes to switches as load."),
    UNUSED(avoid_throttled_links, boolean, "FALSE", 0,
           "sssp, dfsssp and nue always give a slow link fewer routes."),
    UNUSED(quasi_ftree_indexing, boolean, "FALSE", 0,
           "ftree balances by the load on links, and does not number switches."),
    BOOLEAN(port_shifting, FALSE, "Rotate the choice of output port from switch to switch.",
            .flag = "port-shifting"),
    NUMBER(scatter_ports, 0, 0, UINT32_MAX, "Pick among equal output ports at random, from this seed.",
           .flag = "scatter-ports"),
    BOOLEAN(guid_routing_order_no_scatter, FALSE, "Exempt guid_routing_order_file from scattering."),
    BOOLEAN(do_mesh_analysis, FALSE, "Have lash look for a mesh."),
    NUMBER(lash_start_vl, 0, 0, 14, "The first VL that lash uses."),
    NUMBER(nue_max_num_vls, 1, 0, 255, "The most VLs that nue uses; 0 for all."),
    UNUSED(nue_include_switches, boolean, "FALSE", 0,
           "Traffic to and from switches always counts toward credit loops."),
    UNUSED(use_ucast_cache, boolean, "FALSE", 0, "Routes that still work are always kept.",
           .flag = "ucast_cache", .letter = 'A'),
};

static const struct option_row administration[] = {
    PATH(sa_db_file, NULL, "Load multicast groups, services and subscriptions from this dump.",
         .flag = "sadb_file", .letter = 'S', .traits = INPUT_FILE),
    BOOLEAN(sa_db_dump, FALSE, "Keep such a dump in dump_files_dir."),
    PATH(prefix_routes_file, "/etc/opensm/prefix-routes.conf", "The routers to other subnets.",
         .traits = SITE_DEFAULT),
    NUMBER(max_msg_fifo_timeout, 10000, 0, UINT32_MAX,
           "Drop an SA request that has waited this many milliseconds."),
    BOOLEAN(drop_event_subscriptions, FALSE, "Drop a port's subscriptions when it leaves."),
    FIELD("sm_assigned_guid", mask, sm_assigned_guid, NULL, 0, 0xff,
          "The byte that marks the alias GUIDs which this subnet makes."),
    BOOLEAN(use_original_extended_sa_rates_only, FALSE, "Report no rate code above 18."),
    NUMBER(max_rate_enum, 63, 2, 63, "Report no rate code above this."),
    BOOLEAN(sa_pr_full_world_queries_allowed, TRUE, "Answer a query for the paths of all pairs.",
            .traits = WEFT_ONLY),
    BOOLEAN(enable_quirks, FALSE, "Offer an MTU of 1024 to Tavor adapters, which it speeds up."),
    BOOLEAN(disable_multicast, FALSE, "Program no multicast routes."),
    BOOLEAN(consolidate_ipv6_snm_req, FALSE, "Let IPv6 solicited-node groups share one MLID."),
    NVIDIA(default_mcg_mtu, 0, 5, "The MTU code of a group that a host creates without naming one."),
    NVIDIA(default_mcg_rate, 0, 63, "Likewise its rate code. With 0, both follow the host's link."),
    NVIDIA(override_create_mcg_sl, 255, 255,
           "The SL of each group that a host creates, IPoIB's aside; 255 leaves it to the host."),
    BOOLEAN(ipoib_mcgroup_creation_validation, TRUE,
            "Refuse an IPoIB group that disagrees with its broadcast group."),
    BOOLEAN(mcgroup_join_validation, TRUE, "Refuse a join that disagrees with its group."),
};

static const struct option_row partitions[] = {
    PATH(partition_config_file, "/etc/opensm/partitions.conf", "The partitions.",
         .flag = "Pconfig", .letter = 'P', .traits = SITE_DEFAULT),
    FIELD("part_enforce", enforcement, part_enforce, "both", 0, 0,
          "Which packets a switch port that faces a host checks.", .letter = 'Z'),
    BOOLEAN(no_partition_enforcement, FALSE, "The same as part_enforce off.",
            .flag = "no_part_enforce", .letter = 'N'),
    BOOLEAN(allow_both_pkeys, FALSE, "Let a port hold a partition's full and limited keys at once.",
            .letter = 'W'),
    UNUSED(keep_pkey_indexes, boolean, "TRUE", MISSED,
           "Keys always keep their indices, since queue pairs refer to them."),
};

#define QOS_ROWS(prefix, kind, ports, traits_) \
    {.key = prefix "max_vls", .type = &number_type, .most = UINT32_MAX, \
     .traits = NO_EFFECT | (traits_), .help = "OpenSM does not use it either; max_op_vls limits the VLs."}, \
    FIELD(prefix "high_limit", limit, qos_by_kind[kind].high_limit, "-1", 0, 255, \
          "High-priority data between low-priority packets on " ports ", in 4 KiB; -1 is not set.", \
          .traits = (traits_)), \
    FIELD(prefix "vlarb_high", arbitration, qos_by_kind[kind].vlarb_high, NULL, 0, 0, \
          "The high-priority arbitration table of " ports ".", .traits = (traits_)), \
    FIELD(prefix "vlarb_low", arbitration, qos_by_kind[kind].vlarb_low, NULL, 0, 0, \
          "The low-priority arbitration table of " ports ".", .traits = (traits_)), \
    FIELD(prefix "sl2vl", sl2vl, qos_by_kind[kind].sl2vl, NULL, 0, 0, \
          "The VL of each SL on " ports "; VL 15 drops.", .traits = (traits_))

static const struct option_row qos[] = {
    BOOLEAN(qos, FALSE, "Program SL2VL and arbitration tables, and apply the QoS policy.",
            .letter = 'Q'),
    PATH(qos_policy_file, "/etc/opensm/qos-policy.conf", "The rules that give paths their SL.",
         .letter = 'Y', .traits = SITE_DEFAULT),
    BOOLEAN(use_optimized_slvl, FALSE, "Write many SL2VL tables at once on switches that can."),
    BOOLEAN(suppress_sl2vl_mad_status_errors, FALSE, "Say nothing when a port refuses SL2VL."),
    QOS_ROWS("qos_", KIND_ANY, "any port", 0),
    QOS_ROWS("qos_ca_", KIND_CA, "adapters", 0),
    QOS_ROWS("qos_sw0_", KIND_SWITCH_PORT0, "a switch's port 0", 0),
    QOS_ROWS("qos_swe_", KIND_SWITCH_EXTERNAL, "a switch's other ports", 0),
    QOS_ROWS("qos_sw2sw_", KIND_BETWEEN_SWITCHES, "ports between switches", WEFT_ONLY),
    QOS_ROWS("qos_rtr_", KIND_ROUTER, "routers", 0),
};

#define SWITCH_CC(field, kind, most, help) \
    FIELD("cc_sw_cong_setting_" #field, kind, cc_sw.field, NULL, 0, most, help)
#define CA_CC(field, kind, most, help) \
    FIELD("cc_ca_cong_setting_" #field, kind, cc_ca.field, NULL, 0, most, help)

static const struct option_row congestion[] = {
    BOOLEAN(congestion_control, FALSE, "Write the settings below to devices that support them."),
    GUID(cc_key, 0, "The key to present with them."),
    NUMBER(cc_max_outstanding_mads, 500, 1, UINT32_MAX, "Such requests in flight."),
    SWITCH_CC(control_map, mask, UINT32_MAX,
              "Which switch settings apply, as a sum: 1 victim mask, 2 credit mask, 4 threshold "
              "and packet size, 8 credit starvation, 16 marking rate."),
    SWITCH_CC(victim_mask, port_mask, 0, "Ports that mark packets even as victims; bit N is port N."),
    SWITCH_CC(credit_mask, port_mask, 0, "Ports that apply credit starvation."),
    SWITCH_CC(threshold, mask, 15, "How readily to mark, from 0 (never) to 15."),
    SWITCH_CC(packet_size, number, 255, "The smallest packet to mark, in credits."),
    SWITCH_CC(credit_starvation_threshold, mask, 15, "How readily to starve, from 0 to 15."),
    SWITCH_CC(credit_starvation_return_delay, delay, 0, "How long to hold credits back."),
    SWITCH_CC(marking_rate, number, UINT16_MAX, "Packets between marks, on average."),
    CA_CC(port_control, mask, UINT16_MAX, "Slow down each queue pair (0) or each SL (1)."),
    CA_CC(control_map, mask, UINT16_MAX, "The SLs to configure; bit N is SL N."),
    CA_CC(ccti_timer, per_sl, UINT16_MAX, "How often an SL steps back down the delay table."),
    CA_CC(ccti_increase, per_sl, 255, "Steps up the delay table for each notification."),
    CA_CC(trigger_threshold, per_sl, 255, "The step at which the adapter logs an event."),
    CA_CC(ccti_min, per_sl, 255, "The lowest step."),
    FIELD("cc_cct", delays, cc_cct, NULL, 0, 0, "The adapters' delay table."),
};

static const struct option_row counters[] = {
    BOOLEAN(perfmgr, FALSE, "Read every port's counters regularly."),
    NUMBER(perfmgr_sweep_time_s, 180, 1, DAY, "Seconds between readings."),
    NUMBER(perfmgr_max_outstanding_queries, 500, 1, UINT32_MAX, "Counter queries in flight."),
    BOOLEAN(perfmgr_redir, TRUE, "Follow a device that redirects the queries."),
    BOOLEAN(perfmgr_ignore_cas, FALSE, "Read switches only."),
    BOOLEAN(perfmgr_rm_nodes, TRUE, "Forget the counters of nodes that leave."),
    BOOLEAN(perfmgr_log_errors, TRUE, "Log error counters that rise."),
    BOOLEAN(perfmgr_query_cpi, TRUE, "Ask each device whether it has 64-bit counters."),
    BOOLEAN(perfmgr_xmit_wait_log, FALSE, "Log ports that wait to send."),
    NUMBER(perfmgr_xmit_wait_threshold, 65535, 0, UINT32_MAX, "The rise in waiting to log."),
    PATH(event_db_dump_file, NULL, "The file for dumps of the counters.", .traits = LIVE_ONLY),
    NUMBER(auto_drain_errors, 60, 0, UINT32_MAX,
           "Drain a link between switches at this many errors a minute; 0 never.", .traits = WEFT_ONLY),
    NUMBER(auto_drain_max_percent, 25, 0, 50,
           "Drain no link by itself if more than this share of capacity would be out.", .traits = WEFT_ONLY),
};

#define SECTION(title, rows) {title, rows, ARRAY_SIZE(rows)}

const struct option_section option_sections[] = {
    SECTION("Running", running),
    SECTION("The process", process),
    SECTION("Logging", logging),
    SECTION("Keys", keys),
    SECTION("Ports and switches", ports),
    SECTION("Sweeps", sweeps),
    SECTION("Failover", failover),
    SECTION("Routing", routing),
    SECTION("The SA and multicast", administration),
    SECTION("Partitions", partitions),
    SECTION("QoS", qos),
    SECTION("Congestion control", congestion),
    SECTION("Port counters", counters),
    {0},
};

const struct shorthand shorthands[] = {
    {"verbose", 'v', NULL, "Log one more level; may be repeated.", NULL, NULL},
    {"V", 'V', NULL, "Log everything.", "log_flags", "0xff"},
    {"debug", 'd', "N", "0 sets ignore_other_sm, 1 single_thread, 2 force_log_flush and "
                        "3 disable_multicast.", NULL, NULL},
    {"erase_log_file", 'e', NULL, "Start with an empty log.", "accum_log_file", "FALSE"},
    {"stay_on_fatal", 'y', NULL, "The same as exit_on_fatal FALSE.", "exit_on_fatal", "FALSE"},
    {"dimn_ports_file", 0, "FILE", "The old name of port_search_ordering_file.",
     "port_search_ordering_file", NULL},
    {0},
};
/* clang-format on */

const struct option_row *option_find(const char *key)
{
    FOR_EACH_SECTION(section) {
        int index =
            words_find((struct words){section->rows, section->count, sizeof *section->rows}, key);
        if (index >= 0)
            return &section->rows[index];
    }
    return NULL;
}
