/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* From associations, through the partition rules, to who may talk to whom. */
#include "base/random.h"
#include "console/cfm/plan.h"
#include "harness/unit.h"

#include <errno.h>
#include <stdlib.h>

enum {
	TARGETS = 3, /* GUIDs from 1; the hosts follow */
	PORTS = 9,
};

static struct error error;

static int load(struct sm_partitions *partitions, const char *site, const char *rules)
{
	const char *texts[] = { site, rules };
	int rc = 0;

	*partitions = (struct sm_partitions){ 0 };
	for (size_t i = 0; !rc && i < ARRAY_SIZE(texts); i++) {
		struct text text;

		assert_int_equal(
			text_from_bytes(&text, "rules", texts[i], strlen(texts[i]), &error), 0);
		rc = sm_partitions_parse(partitions, &text, &error);
		text_close(&text);
	}
	return rc ?: sm_partitions_isolate(partitions, &error);
}

static bool may_talk(const struct sm_partitions *partitions, uint64_t a, uint64_t b)
{
	for (size_t i = 0; i < partitions->count; i++) {
		unsigned first =
			sm_partition_membership(&partitions->items[i], a, IB_NODE_ADAPTER, false);
		unsigned second =
			sm_partition_membership(&partitions->items[i], b, IB_NODE_ADAPTER, false);

		if (first && second && ((first | second) & SM_MEMBER_FULL))
			return true;
	}
	return false;
}

static void check(const char *site, const struct cfm_plan *plan, bool allowed[][PORTS + 1])
{
	char *rules = cfm_plan_rules(plan);
	struct sm_partitions before, after;
	bool closed[PORTS + 1] = { 0 };

	assert_int_equal(load(&before, site, "") | load(&after, site, rules), 0);
	for (size_t i = 0; i < plan->count; i++)
		closed[plan->items[i].target_guid] = true;
	for (uint64_t a = 1; a <= PORTS; a++) {
		for (uint64_t b = a + 1; b <= PORTS; b++)
			assert_int_equal(may_talk(&after, a, b), closed[a] || closed[b]
									 ? allowed[a][b]
									 : may_talk(&before, a, b));
	}
	sm_partitions_free(&before);
	sm_partitions_free(&after);
	free(rules);
}

static void targets_close_and_nothing_else_changes(UNUSED void **state)
{
	static const char *const sites[] = {
		"",
		"Default=0x7fff : ALL=full, 7=limited, 8=limited;",
		"Default=0x7fff : ALL=limited; mine=0x7000 : 5=full, 6=full;",
	};
	uint64_t seed = 9;

	for (size_t i = 0; i < ARRAY_SIZE(sites); i++) {
		bool allowed[PORTS + 1][PORTS + 1] = { 0 };
		struct cfm_plan plan = { 0 };
		struct sm_partitions in_use;

		assert_int_equal(load(&in_use, sites[i], ""), 0);
		for (unsigned step = 0; step < 300; step++) {
			struct smdb_association item = { .target_guid =
								 1 + random_next(&seed) % TARGETS };
			bool allow = random_next(&seed) % 4 == 0, *own;

			item.host_guid = PORTS - random_next(&seed) % (PORTS - TARGETS);
			own = &allowed[item.target_guid][item.host_guid];
			if (allow)
				assert_int_equal(cfm_plan_allow(&plan, &item, &in_use, &error), 0);
			else
				assert_int_equal(
					cfm_plan_deny(&plan, item.target_guid, item.host_guid),
					*own);
			*own = allow;
			check(sites[i], &plan, allowed);
		}
		sm_partitions_free(&in_use);
		cfm_plan_free(&plan);
	}
}

static void the_hosts_take_the_groups_along(UNUSED void **state)
{
	struct sm_partitions all;
	const struct sm_partition *hosts;

	assert_int_equal(load(&all, "Default=0x7fff, ipoib : mgid=ff12::1\nALL=full;",
			      "0x7fff : 1=isolated;"),
			 0);
	hosts = sm_partitions_find(&all, SM_PKEY_HOSTS);
	assert_true(hosts->index0 && hosts->group_count == 2 && all.items[0].group_count == 1);
	assert_memory_equal(hosts->groups[0].mgid, "\xff\x12\x40\x1b\xff\xfe", 6);
	assert_memory_equal(all.items[0].groups[0].mgid, "\xff\x12\x40\x1b\xff\xff", 6);
	sm_partitions_free(&all);
}

static void what_cannot_be_isolated_is_refused(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "a=1 : 1=isolated;", "only in the default partition" },
		{ "0x7fff : ALL=isolated;", "only a port GUID" },
		{ "mine=0x7ffe : 2; 0x7fff : 1=isolated;", "give the partition 'mine' another" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct sm_partitions all;

		assert_int_equal(load(&all, "", cases[i][0]), -EINVAL);
		assert_contains(error.message, cases[i][1]);
		sm_partitions_free(&all);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(targets_close_and_nothing_else_changes),
		cmocka_unit_test(the_hosts_take_the_groups_along),
		cmocka_unit_test(what_cannot_be_isolated_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
