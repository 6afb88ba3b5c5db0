/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The manager's options, under the names that opensm.conf gives them. */
#pragma once

#include "base/text.h"
#include "route/router.h"

#include <stdio.h>

enum {
	SM_SL_COUNT = 16,
	SM_VL_ARB_MAX = 64,
};

/* Bits of `part_enforce`. */
enum {
	SM_ENFORCE_IN = 1,
	SM_ENFORCE_OUT = 2
};

/* Bits of `log_flags`. */
enum {
	SM_LOG_INFO = 0x02,
	SM_LOG_DEBUG = 0x08,
	SM_LOG_ROUTING = 0x40,
};

/* The kinds of port that may each have QoS settings of their own. */
enum sm_qos_scope {
	SM_QOS_ANY,
	SM_QOS_ADAPTER,
	SM_QOS_SWITCH_PORT0,
	SM_QOS_SWITCH,
	SM_QOS_ROUTER,
	SM_QOS_SCOPE_COUNT,
};

/* As on the wire. */
struct sm_vl_weight {
	uint8_t vl;
	uint8_t weight;
};

/* In all of these a count of 0 means that the option is not set. */
struct sm_vl_weights {
	unsigned count;
	struct sm_vl_weight entries[SM_VL_ARB_MAX];
};

struct sm_vl_map {
	unsigned count;
	uint8_t vls[SM_SL_COUNT];
};

struct sm_qos_config {
	unsigned max_vls; /* 0 if not set */
	int high_limit;	  /* -1 if not set */
	struct sm_vl_weights vlarb_high, vlarb_low;
	struct sm_vl_map sl2vl;
};

/* Keys and GUIDs are in host order. A string that is not set is NULL. */
struct sm_config {
	/* Identity */
	uint64_t guid, subnet_prefix;
	uint64_t m_key, old_m_key, sm_key, sa_key;
	unsigned m_key_lease_period, m_key_protection_level;
	unsigned sm_priority, sm_sl, lmc;
	bool lmc_esp0, reassign_lids, honor_guid2lid_file, ignore_other_sm, sm_inactive;

	/* Ports and switches */
	unsigned packet_life_time, subnet_timeout;
	unsigned vl_stall_count, leaf_vl_stall_count;
	unsigned head_of_queue_lifetime, leaf_head_of_queue_lifetime;
	unsigned local_phy_errors_threshold, overrun_errors_threshold;
	unsigned max_op_vls, fdr10;
	unsigned force_link_speed, force_link_speed_ext, force_link_width;
	bool use_mfttop, no_clients_rereg;

	/* Routing */
	struct route_options routing;
	char *routing_engine, *root_guid_file, *lfts_file;
	bool allow_credit_loops, adopt_routes;
	unsigned routing_threads;

	/* Timing */
	unsigned sweep_interval;
	bool sweep_on_trap, force_heavy_sweep;
	unsigned max_wire_smps, max_smps_per_node, transaction_timeout, transaction_retries;
	unsigned sminfo_polling_timeout, polling_retry_number;

	/* Policy */
	char *partition_config_file, *qos_policy_file;
	unsigned part_enforce;
	bool no_partition_enforcement, allow_both_pkeys, keep_pkey_indexes;
	bool qos, use_optimized_slvl;
	struct sm_qos_config qos_for[SM_QOS_SCOPE_COUNT];

	/* Subnet administration */
	bool disable_multicast, drop_event_subscriptions, consolidate_ipv6_snm_req;
	bool ipoib_mcgroup_creation_validation, mcgroup_join_validation;
	bool use_original_extended_sa_rates_only;

	/* Monitoring */
	unsigned flap_threshold, flap_window;
	bool perfmgr, perfmgr_ignore_cas, perfmgr_log_errors;
	unsigned perfmgr_sweep_time_s, perfmgr_max_outstanding_queries;

	/* Operation */
	char *log_file, *dump_files_dir, *node_name_map_name;
	unsigned log_flags, log_max_size;
	bool accum_log_file, daemon;

	struct map unhonoured; /* the options that have had their warning, by a hash of the name */
};

/* Fills in the defaults. Returns 0 or -ENOMEM; either way sm_config_free() may follow. */
int sm_config_init(struct sm_config *config);
void sm_config_free(struct sm_config *config);

/*
 * Sets one option from its text. An option that Weft knows but does not honour logs a warning,
 * unless the value is its default. An unknown one gives -EINVAL and the nearest names.
 */
int sm_config_set(struct sm_config *config, const char *name, const char *value,
		  struct error *error);

/* Sets the options of a file in the format of opensm.conf. */
int sm_config_parse(struct sm_config *config, struct text *text, struct error *error);

/*
 * After the last option: derives `routing`, with only the files that its engines read, and
 * `part_enforce` and each kind of port's QoS settings.
 */
void sm_config_finish(struct sm_config *config);

bool sm_config_names_engine(const struct sm_config *config, enum route_engine engine);

/* Whether OpenSM or Weft has an option of this name. */
bool sm_config_knows(const char *name);

/* Writes every honoured option, with its help, in the same format. */
void sm_config_write(const struct sm_config *config, FILE *out);
