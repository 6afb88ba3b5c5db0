/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A set of associations, and the partition rules that enforce it. No I/O. */
#pragma once

#include "sm/db/smdb.h"

enum {
	CFM_PKEY_FIRST = 0x7000,
	CFM_ASSOCIATIONS_MAX = 65536,
};

/* In the order of the targets' GUIDs, and then the hosts'. Starts as zeros. */
struct cfm_plan {
	struct smdb_association *items;
	size_t count, capacity;
};

void cfm_plan_free(struct cfm_plan *plan);
void cfm_plan_sort(struct cfm_plan *plan);
int cfm_plan_copy(struct cfm_plan *to, const struct cfm_plan *from);
bool cfm_plan_has(const struct cfm_plan *plan, uint64_t target_guid, uint64_t host_guid);

/* Adds an association, or gives it a new label. A new target gets a P_Key that `in_use` lacks. */
int cfm_plan_allow(struct cfm_plan *plan, const struct smdb_association *association,
		   const struct sm_partitions *in_use, struct error *error);

/* Returns whether there was such an association. */
bool cfm_plan_deny(struct cfm_plan *plan, uint64_t target_guid, uint64_t host_guid);

/* As in partitions.conf, from malloc(). NULL without memory. */
char *cfm_plan_rules(const struct cfm_plan *plan);
