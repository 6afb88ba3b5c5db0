/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The parts of a QoS policy that only its parser and its matcher see. */
#pragma once

#include "sm/policy/qos_policy.h"

enum {
	QOS_NAME_SIZE = 64,
	QOS_TYPE_SELF = 1 /* bit 0 of `types`; the others are by enum ib_node_type */
};

/* A port belongs if any one of these names it. */
struct sm_qos_group {
	char name[QOS_NAME_SIZE];
	struct sm_ranges guids, pkeys;
	unsigned types;
	char **port_names; /* "DESCRIPTION/Pn" */
	size_t port_name_count, port_name_capacity;
};

/* A query matches if it meets every criterion that is not empty. */
struct sm_qos_rule {
	struct sm_ranges sources, destinations, either; /* of group indexes */
	struct sm_ranges service_ids, classes, pkeys;
	size_t level;
};
