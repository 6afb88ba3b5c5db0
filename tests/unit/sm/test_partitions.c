/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/policy/partitions.h"
#include "texts.h"

static const char sample[] =
	"Default=0x7fff, ipoib, mtu=4096, rate=100G : ALL=limited, ALL_SWITCHES=full;\n"
	"storage=0x8011, ipoib, defmember=full, scope=2, scope=5 : # two groups\n"
	"    mgid=ff12::1, sl=1, Q_Key=0x1234\n"
	"    0x21, 0x22=limi,\n"
	"    0x23=both;\n"
	"again=0x11, indx0 : 0x21=limited, SELF; unnamed : ALL_CAS=full;\n";

static struct error error;

static int parse(struct sm_partitions *partitions, const char *string)
{
	struct text text = text_of(string);
	int rc;

	*partitions = (struct sm_partitions){ 0 };
	rc = sm_partitions_parse(partitions, &text, &error);
	text_close(&text);
	return rc;
}

static enum sm_membership of_adapter(const struct sm_partitions *all, uint16_t pkey, uint64_t guid)
{
	return sm_partition_membership(sm_partitions_find(all, pkey), guid, IB_NODE_ADAPTER, false);
}

static void rules_merge_and_later_ones_win(UNUSED void **state)
{
	struct sm_partitions all;

	assert_int_equal(parse(&all, sample), 0);
	assert_int_equal(all.count, 3);
	assert_int_equal(of_adapter(&all, 0x7fff, 0x21), SM_MEMBER_LIMITED);
	assert_int_equal(sm_partition_membership(all.items, 5, IB_NODE_SWITCH, false),
			 SM_MEMBER_FULL);
	assert_int_equal(sm_partition_membership(all.items, 5, IB_NODE_ADAPTER, true),
			 SM_MEMBER_FULL);
	assert_int_equal(of_adapter(&all, 0x11, 0x21), SM_MEMBER_LIMITED);
	assert_int_equal(of_adapter(&all, 0x11, 0x22), SM_MEMBER_LIMITED);
	assert_int_equal(of_adapter(&all, 0x8011, 0x23), SM_MEMBER_BOTH);
	assert_int_equal(of_adapter(&all, 0x11, 0x24), SM_MEMBER_NONE);
	assert_int_equal(of_adapter(&all, 1, 0x24), SM_MEMBER_FULL);
	assert_true(sm_partitions_find(&all, 0x11)->index0);
	sm_partitions_free(&all);
}

static void groups_get_their_scopes_keys_and_limits(UNUSED void **state)
{
	static const uint8_t site_wide[16] = { 0xff, 0x15,	  0x40, 0x1b, 0x80,
					       0x11, [12] = 0xff, 0xff, 0xff, 0xff };
	const struct sm_partition *storage;
	struct sm_partitions all;

	assert_int_equal(parse(&all, sample), 0);
	assert_true(all.items[0].groups[0].mtu == 5 && all.items[0].groups[0].rate == 16);
	storage = sm_partitions_find(&all, 0x11);
	assert_int_equal(storage->group_count, 3);
	assert_memory_equal(storage->groups[1].mgid, site_wide, sizeof(site_wide));
	assert_int_equal(storage->groups[1].qkey, 0x0b1b);
	assert_true(storage->groups[2].sl == 1 && storage->groups[2].qkey == 0x1234);
	sm_partitions_free(&all);
}

static void only_a_file_without_rules_opens_the_default_partition(UNUSED void **state)
{
	struct sm_partitions all;

	assert_int_equal(parse(&all, "\n# none\n"), 0);
	assert_int_equal(of_adapter(&all, 0x7fff, 1), SM_MEMBER_FULL);
	assert_int_equal(all.items[0].group_count, 1);
	sm_partitions_free(&all);
	assert_int_equal(parse(&all, "a=1 : ;"), 0);
	assert_int_equal(of_adapter(&all, 0x7fff, 1), SM_MEMBER_LIMITED);
	sm_partitions_free(&all);
}

static void faults_are_refused_with_line_and_cause(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "a=1 : ALL=full\nb=2 : ALL;", "file:2: 'b' is not a port GUID" },
		{ "\na=1 :\nALL", "file:2: this rule has no closing ';'" },
		{ "a=1 ALL;", "has no ':'" },
		{ "a=0x8000 : ALL;", "a P_Key is a number" },
		{ "a=0x10001 : ALL;", "a P_Key is a number" },
		{ "a=1 : ALL=fully;", "full, limited or both" },
		{ "a=1 : 2c903000;", "not a port GUID" },
		{ "a=1, ipiob : ALL;", "did you mean ipoib" },
		{ "a=1, mtu=1500 : ALL;", "mtu takes" },
		{ "a=1, sl=16 : ALL;", "from 0 to 15" },
		{ "a=1 : mgid=fe80::1\n;", "a multicast GID" },
		{ "a=1 : mgid=ff12:401b:8002::1\n;", "of another partition" },
		{ "a : ALL; b=1 : ALL;", "was chosen for the partition 'a'" },
	};
	struct sm_partitions all;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_not_equal(parse(&all, cases[i][0]), 0);
		assert_contains(error.message, cases[i][1]);
		sm_partitions_free(&all);
	}
}

static void a_damaged_file_is_read_or_refused_with_its_line(UNUSED void **state)
{
	struct sm_partitions all;
	uint64_t seed = 1;

	for (int i = 0; i < 5000; i++) {
		if (parse(&all, damaged(sample, &seed)))
			assert_contains(error.message, "file:");
		else
			assert_int_equal(all.items[0].pkey, SM_PKEY_DEFAULT);
		sm_partitions_free(&all);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rules_merge_and_later_ones_win),
		cmocka_unit_test(groups_get_their_scopes_keys_and_limits),
		cmocka_unit_test(only_a_file_without_rules_opens_the_default_partition),
		cmocka_unit_test(faults_are_refused_with_line_and_cause),
		cmocka_unit_test(a_damaged_file_is_read_or_refused_with_its_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
