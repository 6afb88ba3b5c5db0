/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* All that the operator's files and flags say, as one immutable, reference-counted value. */
#pragma once

#include "sm/policy/config.h"
#include "sm/policy/partitions.h"
#include "sm/policy/qos_policy.h"

/* An option from the command line, which wins over the file. */
struct sm_override {
	const char *name;
	const char *value;
};

/* Where policy comes from. It is read again on each reload. */
struct sm_policy_source {
	const char *config_file;  /* NULL for /etc/opensm/opensm.conf, if that exists */
	struct text *config_text; /* if set, it is read in place of that file, and used up */
	const struct sm_override *overrides;
	size_t override_count;
	const char *extra_partitions; /* rules that follow the partition file's; may be NULL */
};

struct sm_policy {
	_Atomic unsigned references;
	struct sm_config config;
	struct sm_partitions partitions;
	bool has_partition_file;
	struct sm_qos_policy qos; /* empty unless config.qos is set */
	struct map node_names;	  /* node GUID to char *, from node_name_map_name */
};

/* Only the options, as they were given. Either way sm_config_free() must follow. */
int sm_policy_read_config(const struct sm_policy_source *source, struct sm_config *config,
			  struct error *error);

/* Reads every file. Any fault in any of them fails the whole. */
int sm_policy_load(const struct sm_policy_source *source, struct sm_policy **policy,
		   struct error *error);

/* Any thread. */
struct sm_policy *sm_policy_hold(struct sm_policy *policy);
void sm_policy_release(struct sm_policy *policy);
