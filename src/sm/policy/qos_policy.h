/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The QoS policy file: which service level, and which limits, a path gets. */
#pragma once

#include "base/text.h"
#include "ib/link.h"

/* Inclusive ranges of numbers. Starts as zeros. */
struct sm_ranges {
	struct sm_range {
		uint64_t first, last;
	} * items;
	size_t count, capacity;
};

bool sm_ranges_contain(const struct sm_ranges *ranges, uint64_t value);

struct sm_qos_level {
	char name[64];
	uint8_t sl;
	uint8_t mtu_limit;	/* the SA's code; 0 for none */
	uint8_t rate_limit;	/* the SA's code; 0 for none */
	int packet_life;	/* -1 if not set */
	struct sm_ranges pkeys; /* without the membership bit; if any, a path must use one */
};

/* One end of a path. */
struct sm_qos_port {
	uint64_t guid;
	const char *description; /* of its node */
	const uint16_t *pkeys;
	size_t pkey_count;
	uint8_t number;
	uint8_t node_type;
	bool self; /* the manager's own port */
};

/* A path query. Each `has_` says whether the query gave that component. */
struct sm_qos_query {
	struct sm_qos_port source, destination;
	uint64_t service_id;
	uint16_t qos_class, pkey;
	bool has_service_id, has_qos_class, has_pkey;
};

/* Starts as zeros, which match nothing. Any number of threads may read a finished policy. */
struct sm_qos_policy {
	struct sm_qos_group *groups;
	size_t group_count, group_capacity;
	struct sm_qos_level *levels;
	size_t level_count, level_capacity;
	struct sm_qos_rule *rules;
	size_t rule_count, rule_capacity;
	const struct sm_qos_level *fallback; /* the default level, or NULL */
};

struct sm_partitions;

/* After a failure the policy can only be freed. */
int sm_qos_policy_parse(struct sm_qos_policy *policy, struct text *text,
			const struct sm_partitions *partitions, struct error *error);
void sm_qos_policy_free(struct sm_qos_policy *policy);

/* The level of the first rule that matches, else the default level, else NULL. */
const struct sm_qos_level *sm_qos_policy_match(const struct sm_qos_policy *policy,
					       const struct sm_qos_query *query);
