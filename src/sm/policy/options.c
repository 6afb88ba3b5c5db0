/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/policy/options.h"

#include "sm/mad/window.h"
#include "sm/monitor/flap.h"
#include "sm/policy/config.h"

#define AT(name)	       #name, offsetof(struct sm_config, name)
#define FLAG(name)	       AT(name), OPTION_FLAG, 0, 0
#define NUMBER(name, min, max) AT(name), OPTION_NUMBER, min, max
#define KEY(name)	       AT(name), OPTION_KEY, 0, 0
#define TEXT(name)	       AT(name), OPTION_TEXT, 0, 0

#define QOS_AT(prefix, scope, name) prefix #name, offsetof(struct sm_config, qos_for[scope].name)
/* clang-format off */
#define QOS(prefix, scope, ports) \
	{ QOS_AT(prefix, scope, max_vls), OPTION_NUMBER, 0, 15, "0", "Data lanes to use on " ports }, \
	{ QOS_AT(prefix, scope, high_limit), OPTION_LIMIT, 0, 255, "-1", "VLHighLimit on " ports }, \
	{ QOS_AT(prefix, scope, vlarb_high), OPTION_WEIGHTS, 0, 0, "(null)", "High-priority VL:WEIGHT pairs on " ports }, \
	{ QOS_AT(prefix, scope, vlarb_low), OPTION_WEIGHTS, 0, 0, "(null)", "Low-priority VL:WEIGHT pairs on " ports }, \
	{ QOS_AT(prefix, scope, sl2vl), OPTION_VL_MAP, 0, 0, "(null)", "The lane of each service level on " ports }

enum { DAY_S = 86400, MINUTE_MS = 60000 };

const struct option_spec sm_options_honoured[] = {
	{ KEY(guid), "0", "The local port; 0 for the first whose link is up" },
	{ KEY(subnet_prefix), "0xfe80000000000000", "The upper half of every GID" },
	{ KEY(m_key), "0", "The management key given to every port" },
	{ KEY(old_m_key), "0", "A key to try on ports that ignore m_key, while changing it" },
	{ NUMBER(m_key_lease_period, 0, UINT16_MAX), "0", "Seconds until a port drops its protection when the manager is gone" },
	{ NUMBER(m_key_protection_level, 0, 3), "0", "0: the key guards Sets; 1: it is hidden too; 2, 3: it guards Gets too" },
	{ KEY(sm_key), "1", "The key that managers share" },
	{ KEY(sa_key), "1", "The key of trusted SA requests" },
	{ NUMBER(sm_priority, 0, 15), "0", "The higher priority is master, and then the lower GUID" },
	{ NUMBER(sm_sl, 0, 15), "0", "The service level on which ports reach the manager" },
	{ NUMBER(lmc, 0, 7), "0", "Each adapter port gets 2^lmc LIDs" },
	{ FLAG(lmc_esp0), "FALSE", "So does a switch's enhanced port 0" },
	{ FLAG(reassign_lids), "FALSE", "Give out all LIDs afresh at the start" },
	{ FLAG(honor_guid2lid_file), "FALSE", "guid2lid wins over the LIDs that ports hold" },
	{ FLAG(ignore_other_sm), "FALSE", "Be master whatever other managers there are" },
	{ FLAG(sm_inactive), "FALSE", "Start as not active, until a master says otherwise" },

	{ NUMBER(packet_life_time, 0, 255), "0x12", "A switch's LifeTimeValue: 4.096 us * 2^N" },
	{ NUMBER(subnet_timeout, 0, 31), "18", "SubnetTimeOut, and the lifetime of paths, likewise" },
	{ NUMBER(vl_stall_count, 0, 7), "7", "VLStallCount between switches" },
	{ NUMBER(leaf_vl_stall_count, 0, 7), "7", "VLStallCount towards adapters" },
	{ NUMBER(head_of_queue_lifetime, 0, 31), "0x12", "HOQLife between switches" },
	{ NUMBER(leaf_head_of_queue_lifetime, 0, 31), "0x10", "HOQLife towards adapters" },
	{ NUMBER(local_phy_errors_threshold, 0, 15), "8", "LocalPhyErrors" },
	{ NUMBER(overrun_errors_threshold, 0, 15), "8", "OverrunErrors" },
	{ NUMBER(max_op_vls, 1, 5), "5", "The most lanes on a link: 1, 2, 3, 4, 5 for 1, 2, 4, 8, 15" },
	{ NUMBER(force_link_speed, 0, 15), "15", "LinkSpeedEnabled; 0 leaves it, 15 allows all" },
	{ NUMBER(force_link_speed_ext, 0, 31), "31", "LinkSpeedExtEnabled; 0 leaves it, 30 allows none, 31 all" },
	{ NUMBER(force_link_width, 0, 255), "255", "LinkWidthEnabled; 0 leaves it, 255 allows all" },
	{ NUMBER(fdr10, 0, 2), "1", "Unless 0, ask Mellanox ports whether QDR is really FDR10" },
	{ FLAG(use_mfttop), "TRUE", "Set MulticastFDBTop" },
	{ FLAG(no_clients_rereg), "FALSE", "Never ask clients to register again" },

	{ AT(routing_engine), OPTION_ENGINES, 0, 0, "(null)", "Engines to try before auto: minhop, updn, ftree, file" },
	{ TEXT(root_guid_file), "(null)", "The root switches for updn and ftree" },
	{ TEXT(lfts_file), "(null)", "The tables for the engine file" },
	{ FLAG(allow_credit_loops), "FALSE", "Install a named engine's routes even if they can deadlock" },
	{ FLAG(adopt_routes), "TRUE", "Keep the sound routes of a subnet that is already running" },
	{ NUMBER(routing_threads, 0, 1024), "0", "Threads for routing; 0 for one on each processor" },

	{ NUMBER(sweep_interval, 0, DAY_S), "10", "Seconds between light sweeps; 0 for none" },
	{ FLAG(sweep_on_trap), "TRUE", "Look at a switch as soon as it reports a change" },
	{ FLAG(force_heavy_sweep), "FALSE", "Make every timed sweep a full one" },
	{ NUMBER(max_wire_smps, 0, INT32_MAX), "16", "SMPs in flight; 0 or more than 256 means 256" },
	{ NUMBER(max_smps_per_node, 1, MAD_WINDOW_MAX), "2", "SMPs in flight to any one node" },
	{ NUMBER(transaction_timeout, 1, MINUTE_MS), "200", "Milliseconds to wait for a response" },
	{ NUMBER(transaction_retries, 0, 100), "3", "How often to repeat a request" },
	{ NUMBER(sminfo_polling_timeout, 1, 60 * MINUTE_MS), "500", "Milliseconds between a standby's polls of the master" },
	{ NUMBER(polling_retry_number, 0, 1000), "2", "Failed polls in a row after which it stands for election" },

	{ TEXT(partition_config_file), "/etc/opensm/partitions.conf", "The partitions" },
	{ AT(part_enforce), OPTION_ENFORCE, 0, 0, "both", "What switches check at the edge: both, in, out or off" },
	{ FLAG(no_partition_enforcement), "FALSE", "The same as part_enforce off" },
	{ FLAG(allow_both_pkeys), "FALSE", "A port may be a full and a limited member at once" },
	{ FLAG(keep_pkey_indexes), "TRUE", "A P_Key keeps its place in a port's table" },
	{ FLAG(qos), "FALSE", "Write SL-to-VL and arbitration tables, and follow the QoS policy" },
	{ TEXT(qos_policy_file), "/etc/opensm/qos-policy.conf", "The QoS policy" },
	{ FLAG(use_optimized_slvl), "FALSE", "Write a port's SL-to-VL tables in one SMP where a switch allows it" },
	QOS("qos_", SM_QOS_ANY, "any port"),
	QOS("qos_ca_", SM_QOS_ADAPTER, "adapters"),
	QOS("qos_sw0_", SM_QOS_SWITCH_PORT0, "a switch's port 0"),
	QOS("qos_swe_", SM_QOS_SWITCH, "a switch's other ports"),
	QOS("qos_rtr_", SM_QOS_ROUTER, "routers"),

	{ FLAG(disable_multicast), "FALSE", "Keep no multicast groups" },
	{ FLAG(drop_event_subscriptions), "FALSE", "End the subscriptions of a port that leaves" },
	{ FLAG(consolidate_ipv6_snm_req), "FALSE", "IPv6 solicited-node groups of a partition share one LID" },
	{ FLAG(ipoib_mcgroup_creation_validation), "TRUE", "A new IPoIB group must agree with its broadcast group" },
	{ FLAG(mcgroup_join_validation), "TRUE", "A join must agree with its group" },
	{ FLAG(use_original_extended_sa_rates_only), "FALSE", "Report no rate code above 18" },

	{ NUMBER(flap_threshold, 0, FLAP_THRESHOLD_MAX), "5", "Failures within flap_window that take routes off a link; 0 for never" },
	{ NUMBER(flap_window, 1, DAY_S), "60", "Seconds; also how long such a link must stay up" },
	{ FLAG(perfmgr), "FALSE", "Poll port counters" },
	{ NUMBER(perfmgr_sweep_time_s, 1, DAY_S), "180", "Seconds between polls" },
	{ NUMBER(perfmgr_max_outstanding_queries, 1, INT32_MAX), "64", "Counter queries in flight; at most 256 are" },
	{ FLAG(perfmgr_ignore_cas), "FALSE", "Poll switches only" },
	{ FLAG(perfmgr_log_errors), "TRUE", "Log error counters that rise" },

	{ TEXT(log_file), "(null)", "The log; standard error if not set" },
	{ NUMBER(log_flags, 0, 255), "0x03", "0x02: progress; 0x08: debugging; 0x40: dump the tables" },
	{ NUMBER(log_max_size, 0, 1 << 20), "0", "Megabytes at which the log starts afresh; 0 for never" },
	{ FLAG(accum_log_file), "TRUE", "Append to the log at the start" },
	{ TEXT(dump_files_dir), "(null)", "Where opensm-subnet.lst and the other dumps go" },
	{ TEXT(node_name_map_name), "(null)", "A file of names for node GUIDs" },
	{ FLAG(daemon), "FALSE", "Run in the background" },
	{ 0 },
};

const struct foreign_option sm_options_foreign[] = {
	/* What these switch on is always so here. */
	{ "connect_roots", NULL }, { "use_ucast_cache", NULL }, { "force_log_flush", NULL },
	{ "nue_include_switches", NULL },

	{ "m_key_lookup", "TRUE" }, { "sm_assigned_guid", "0" }, { "port_profile_switch_nodes", "0" },
	{ "port_prof_ignore_file", "0" }, { "hop_weights_file", "0" },
	{ "port_search_ordering_file", "0" }, { "dimn_ports_file", "0" },
	{ "avoid_throttled_links", "0" }, { "lid_matrix_dump_file", "0" }, { "cn_guid_file", "0" },
	{ "io_guid_file", "0" }, { "quasi_ftree_indexing", "0" }, { "max_reverse_hops", "0" },
	{ "ids_guid_file", "0" }, { "guid_routing_order_file", "0" }, { "do_mesh_analysis", "0" },
	{ "lash_start_vl", "0" }, { "nue_max_num_vls", "1" }, { "port_shifting", "0" },
	{ "scatter_ports", "0" }, { "guid_routing_order_no_scatter", "0" }, { "sa_db_file", "0" },
	{ "sa_db_dump", "0" }, { "torus_config", "torus-2QoS.conf" }, { "max_wire_smps2", "4" },
	{ "max_smps_timeout", "600000" }, { "long_transaction_timeout", "500" },
	{ "max_msg_fifo_timeout", "10000" }, { "single_thread", "0" }, { "babbling_port_policy", "0" },
	{ "fsync_high_avail_files", "TRUE" }, { "perfmgr_redir", "TRUE" },
	{ "perfmgr_rm_nodes", "TRUE" }, { "perfmgr_query_cpi", "TRUE" },
	{ "perfmgr_xmit_wait_log", "0" }, { "perfmgr_xmit_wait_threshold", "65535" },
	{ "event_db_dump_file", "0" }, { "event_plugin_name", "0" }, { "event_plugin_options", "0" },
	{ "per_module_logging_file", "per-module-logging.conf" }, { "enable_quirks", "0" },
	{ "exit_on_fatal", "TRUE" }, { "console", "off" }, { "console_port", "10000" },
	{ "suppress_sl2vl_mad_status_errors", "0" }, { "congestion_control", "0" },
	{ "cc_max_outstanding_mads", "500" }, { "cc_key", "0" }, { "cc_cct", "0" },
	{ "cc_sw_cong_setting_*", "0" }, { "cc_ca_cong_setting_*", "0" },
	{ "prefix_routes_file", "prefix-routes.conf" }, { "log_prefix", "0" },

	/* NVIDIA's. Where a feature has a switch, its other options need no warning of their own. */
	{ "virt_enabled", "2" }, { "virt_*", NULL }, { "sharp_enabled", "0" },
	{ "ar_sl_mask", "0xffff" }, { "ar_mode", "3" }, { "ar_transport_mask", "0x000a" },
	{ "ar_tree_asymmetric_flow", "1" }, { "enable_ar_by_device_cap", "TRUE" },
	{ "enable_ar_group_copy", NULL }, { "cache_ar_group_id", NULL }, { "shield_mode", "3" },
	{ "hbf_sl_mask", "0xffff" }, { "hbf_*", NULL }, { "pfrn_*", NULL },
	{ "adaptive_timeout_sl_mask", "0xffff" }, { "dfp_*", NULL }, { "dor_hyper_cube_mode", "0" },
	{ "hm_unhealthy_ports_checks", "TRUE" }, { "hm_ports_health_policy_file", "0" },
	{ "hm_*", NULL }, { "mlnx_congestion_control", "0" },
	{ "congestion_control_policy_file", "0" }, { "cc_key_*", "0" }, { "vs_key_*", "0" },
	{ "n2n_key_*", "0" }, { "key_mgr_seed", NULL }, { "m_key_per_port", "0" },
	{ "allowed_sm_guids", "0" }, { "sa_enhanced_trust_model", "0" }, { "sa_etm_*", NULL },
	{ "sa_check_sgid_spoofing", "TRUE" }, { "sa_rate_threshold", "0" },
	{ "sa_pr_full_world_queries_allowed", "TRUE" }, { "max_sa_reports_queued", "256" },
	{ "max_sa_reports_on_wire", "256" }, { "drop_subscr_on_report_fail", "0" },
	{ "load_inform_info_from_sadb", NULL }, { "sa_db_dump_file", NULL }, { "sm_db_dump", "0" },
	{ "reports", "2" }, { "master_sm_priority", "15" }, { "max_neighbor_mtu", "0" },
	{ "support_mepi_speeds", NULL }, { "mepi_*", NULL }, { "additional_mepi_force_devices", "0" },
	{ "additional_gi_supporting_devices", "0" }, { "disable_default_gi_support", "0" },
	{ "support_mlnx_enhanced_link", "0" }, { "mlnx_enhanced_link_enable", NULL },
	{ "force_link_speed_ext2", "7" }, { "port_speed_change_action", NULL },
	{ "port_ext_speed_change_action", NULL }, { "port_mepi_speed_change_action", NULL },
	{ "port_mtu_change_action", NULL }, { "port_vl_change_action", NULL },
	{ "port_ame_bit_change_action", NULL }, { "allow_sm_port_reset", NULL },
	{ "max_op_vls_ca", "0" }, { "max_op_vls_sw", "0" }, { "max_op_vls_rtr", "0" },
	{ "enhanced_qos_policy_file", "0" }, { "override_create_mcg_sl", "0xff" },
	{ "default_mcg_mtu", "4" }, { "default_mcg_rate", "3" }, { "const_multicast", "0" },
	{ "consolidate_ipv4_mask", "0xffffffff" }, { "mc_primary_root_guid", "0" },
	{ "mc_secondary_root_guid", "0" }, { "mc_roots_file", "0" }, { "enable_inc_mc_routing", NULL },
	{ "calc_missing_routes", NULL }, { "pgrp_policy_file", "0" }, { "topo_policy_file", "0" },
	{ "rch_policy_file", "0" }, { "max_topologies_per_sw", NULL },
	{ "auto_join_hca_wo_topo", NULL }, { "held_back_sw_file", "0" },
	{ "ftree_ca_order_dump_file", "0" }, { "pqft_structure", "0" },
	{ "updn_lid_tracking_*", "0" }, { "use_scatter_for_switch_lid", "0" },
	{ "offsweep_balancing_enabled", "0" }, { "offsweep_balancing_window", NULL },
	{ "improved_lmc_path_distribution", NULL }, { "routing_threads_num", "0" },
	{ "max_threads_per_core", "0" }, { "max_wire_smps_per_device", "2" },
	{ "max_msg_fifo_len", NULL }, { "max_seq_redisc", NULL }, { "max_alt_dr_path_retries", NULL },
	{ "force_heavy_sweep_window", "-1" }, { "sweep_every_hup_signal", "TRUE" },
	{ "validate_smps", NULL }, { "rereg_on_guid_migr", "0" }, { "aguid_*", NULL },
	{ "sm_assign_guid_func", NULL }, { "rtr_aguid_enable", "0" }, { "rtr_pr_*", NULL },
	{ "router_policy_enabled", "0" }, { "router_policy_file", NULL },
	{ "ca_port_soft_limit", "0" }, { "ca_port_num_limit", "0" }, { "syslog_log_flags", NULL },
	{ "osm_stats_*", NULL }, { "verbose_bypass_policy_file", "0" }, { "enable_crashd", NULL },
	{ "activity_report_subjects", "none" }, { "subnet_lst_file", NULL }, { "pid_file", "0" },
	{ "smp_threads", NULL }, { "smp_trap_threads", NULL }, { "gmp_threads", NULL },
	{ "gmp_trap_threads", NULL }, { "topo_config_enabled", "0" }, { "topo_config_file", NULL },
	{ 0 },
};
/* clang-format on */
