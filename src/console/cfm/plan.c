/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "console/cfm/plan.h"

#include "base/array.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void cfm_plan_free(struct cfm_plan *plan)
{
	free(plan->items);
	*plan = (struct cfm_plan){ 0 };
}

static int compare(const void *left, const void *right)
{
	const struct smdb_association *a = left, *b = right;

	return COMPARE(a->target_guid, b->target_guid) ?: COMPARE(a->host_guid, b->host_guid);
}

void cfm_plan_sort(struct cfm_plan *plan)
{
	if (plan->count)
		qsort(plan->items, plan->count, sizeof(*plan->items), compare);
}

int cfm_plan_copy(struct cfm_plan *to, const struct cfm_plan *from)
{
	if (array_reserve(to->items, to->capacity, from->count))
		return -ENOMEM;
	for (to->count = 0; to->count < from->count; to->count++)
		to->items[to->count] = from->items[to->count];
	return 0;
}

/* Says whether it is there. `*at` is where it is, or else where it belongs. */
static bool find(const struct cfm_plan *plan, uint64_t target_guid, uint64_t host_guid, size_t *at)
{
	struct smdb_association key = { .target_guid = target_guid, .host_guid = host_guid };
	size_t end = plan->count;

	for (*at = 0; *at < end;) {
		size_t middle = (*at + end) / 2;

		if (compare(&plan->items[middle], &key) < 0)
			*at = middle + 1;
		else
			end = middle;
	}
	return *at < plan->count && !compare(&plan->items[*at], &key);
}

bool cfm_plan_has(const struct cfm_plan *plan, uint64_t target_guid, uint64_t host_guid)
{
	size_t at;

	return find(plan, target_guid, host_guid, &at);
}

/* The target's own, or else a free one, or else 0. */
static uint16_t choose_pkey(const struct cfm_plan *plan, uint64_t target_guid,
			    const struct sm_partitions *in_use)
{
	bool taken[SM_PKEY_DEFAULT + 1] = { 0 };
	uint16_t pkey = CFM_PKEY_FIRST;
	size_t at;

	find(plan, target_guid, 0, &at);
	if (at < plan->count && plan->items[at].target_guid == target_guid)
		return plan->items[at].pkey;
	for (size_t i = 0; i < plan->count; i++)
		taken[plan->items[i].pkey & SM_PKEY_DEFAULT] = true;
	while (pkey < SM_PKEY_HOSTS && (taken[pkey] || sm_partitions_find(in_use, pkey)))
		pkey++;
	return pkey < SM_PKEY_HOSTS ? pkey : 0;
}

int cfm_plan_allow(struct cfm_plan *plan, const struct smdb_association *association,
		   const struct sm_partitions *in_use, struct error *error)
{
	uint16_t pkey = choose_pkey(plan, association->target_guid, in_use);
	size_t at;

	if (association->target_guid == association->host_guid)
		return error_set(error, -EINVAL, "a target cannot be its own host");
	if (find(plan, association->target_guid, association->host_guid, &at)) {
		if (*association->label)
			memcpy(plan->items[at].label, association->label,
			       sizeof(association->label));
		return 0;
	}
	if (!pkey)
		return error_set(error, -ENOSPC,
				 "no P_Key from 0x%04x up is left for another target",
				 CFM_PKEY_FIRST);
	if (plan->count >= CFM_ASSOCIATIONS_MAX)
		return error_set(error, -ENOSPC, "there can be %d associations at most",
				 CFM_ASSOCIATIONS_MAX);
	if (array_reserve(plan->items, plan->capacity, plan->count + 1))
		return error_set(error, -ENOMEM, "out of memory");
	memmove(&plan->items[at + 1], &plan->items[at],
		(plan->count++ - at) * sizeof(*plan->items));
	plan->items[at] = *association;
	plan->items[at].pkey = pkey;
	return 0;
}

bool cfm_plan_deny(struct cfm_plan *plan, uint64_t target_guid, uint64_t host_guid)
{
	size_t at;

	if (!find(plan, target_guid, host_guid, &at))
		return false;
	memmove(&plan->items[at], &plan->items[at + 1],
		(--plan->count - at) * sizeof(*plan->items));
	return true;
}

/* The hosts are limited members, so that a target's partition does not join them to each other. */
char *cfm_plan_rules(const struct cfm_plan *plan)
{
	char *rules = NULL;
	size_t size;
	FILE *out = open_memstream(&rules, &size);
	bool failed;

	if (!out)
		return NULL;
	for (size_t i = 0; i < plan->count; i++) {
		const struct smdb_association *item = &plan->items[i];

		if (!i || item[-1].target_guid != item->target_guid)
			fprintf(out,
				"Default=0x7fff : 0x%016" PRIx64 "=isolated;\n"
				"storage-%016" PRIx64 "=0x%04x, ipoib : 0x%016" PRIx64 "=full",
				item->target_guid, item->target_guid, item->pkey,
				item->target_guid);
		fprintf(out, ",\n\t0x%016" PRIx64 "=limited", item->host_guid);
		if (i + 1 == plan->count || item[1].target_guid != item->target_guid)
			fputs(";\n", out);
	}
	failed = ferror(out);
	if (!fclose(out) && !failed)
		return rules;
	free(rules);
	return NULL;
}
