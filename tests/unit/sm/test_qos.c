/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/policy/partitions.h"
#include "sm/policy/qos_policy.h"
#include "texts.h"

static const char sample[] =
	"qos-ulps\n default : 1\n sdp, port-num 30000-30009 : 2\n ipoib, pkey 0x8011 : 3\n"
	" any, source-target-port-guid 0x70 : 4\n rds : 7\nend-qos-ulps\n"
	"qos-match-rules\n qos-match-rule\n  use: anything at all\n  source: hosts\n"
	"  destination: storage, named\n  qos-level-name: bulk\n end-qos-match-rule\n"
	" qos-match-rule\n  qos-class: 7-9, 11\n  qos-level-name: urgent\n end-qos-match-rule\n"
	"end-qos-match-rules\n"
	"port-groups\n port-group\n  name: storage\n  port-guid: 0x10-0x1f, 0x30\n end-port-group\n"
	" port-group\n  name: named\n  port-name: nas 1/P2\n end-port-group\n"
	" port-group\n  name: hosts\n  node-type: CA\n end-port-group\nend-port-groups\n"
	"qos-setup\nend-qos-setup\n"
	"qos-levels\n qos-level\n  name: bulk\n  sl: 5\n  mtu-limit: 2048\n  rate-limit: 40G\n"
	"  packet-life: 12\n end-qos-level\n qos-level\n  name: urgent\n  sl: 6\n end-qos-level\n"
	"end-qos-levels\n";

static struct error error;

static int parse(struct sm_qos_policy *policy, const char *string)
{
	struct sm_partitions none = { 0 };
	struct text text = text_of(string);
	int rc;

	*policy = (struct sm_qos_policy){ 0 };
	rc = sm_qos_policy_parse(policy, &text, &none, &error);
	text_close(&text);
	return rc;
}

#define HOST(...)                                                                                  \
	{                                                                                          \
		.node_type = IB_NODE_ADAPTER, __VA_ARGS__                                          \
	}

static void the_first_rule_that_matches_gives_the_level(UNUSED void **state)
{
	static const struct {
		unsigned sl;
		struct sm_qos_query query;
	} cases[] = {
		{ 1, { .source = HOST(), .destination = HOST(.guid = 0x20) } },
		{ 5, { .source = HOST(), .destination = HOST(.guid = 0x1f) } },
		{ 1, { .source = { .node_type = IB_NODE_SWITCH }, .destination.guid = 0x30 } },
		{ 5,
		  { HOST(), HOST(.description = "nas 1", .number = 2), .qos_class = 8,
		    .has_qos_class = true } },
		{ 6, { .qos_class = 11, .has_qos_class = true } },
		{ 1, { .qos_class = 11 } },
		{ 2, { .service_id = 0x10000 + 30005, .has_service_id = true } },
		{ 7, { .service_id = 0x10648ca, .has_service_id = true } },
		{ 3, { .pkey = 0x11, .has_pkey = true } },
		{ 4, { .source.guid = 0x70 } },
		{ 4, { .destination.guid = 0x70 } },
	};
	struct sm_qos_policy policy;

	assert_int_equal(parse(&policy, sample), 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct sm_qos_query query = cases[i].query;

		query.destination.description = query.destination.description ?: "";
		assert_int_equal(sm_qos_policy_match(&policy, &query)->sl, cases[i].sl);
	}
	assert_true(policy.levels[0].mtu_limit == 4 && policy.levels[0].rate_limit == 7);
	assert_int_equal(policy.levels[0].packet_life, 12);
	sm_qos_policy_free(&policy);
}

static void faults_are_refused_with_line_and_cause(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "\nqos-ulps\ndefault : 1\n", "file:2: this section has no end-qos-ulps" },
		{ "qos-ulp\n", "expected port-groups" },
		{ "qos-ulps\ndefault : 16\nend-qos-ulps", "file:2: a service level" },
		{ "qos-ulps\nnfs : 1\nend-qos-ulps", "expected default" },
		{ "qos-levels\nqos-level\nname: a\nend-qos-level\nend-qos-levels", "has no sl" },
		{ "qos-match-rules\nqos-match-rule\nsource: x\n", "no end-qos-match-rules" },
		{ "qos-match-rules\nqos-match-rule\nsource: x\nend-qos-match-rules",
		  "file:3: no port-group is named 'x'" },
		{ "port-groups\nport-group\npartition: p\n", "no partition is named 'p'" },
	};
	struct sm_qos_policy policy;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_not_equal(parse(&policy, cases[i][0]), 0);
		assert_contains(error.message, cases[i][1]);
		sm_qos_policy_free(&policy);
	}
}

static void a_damaged_file_is_read_or_refused_with_its_line(UNUSED void **state)
{
	struct sm_qos_query query = { HOST(.description = ""), HOST(.description = ""), .pkey = 1 };
	struct sm_qos_policy policy;
	uint64_t seed = 1;

	for (int i = 0; i < 3000; i++) {
		if (parse(&policy, damaged(sample, &seed))) {
			assert_contains(error.message, "file:");
		} else {
			const struct sm_qos_level *level = sm_qos_policy_match(&policy, &query);

			assert_true(!level || level->sl < 16);
		}
		sm_qos_policy_free(&policy);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_first_rule_that_matches_gives_the_level),
		cmocka_unit_test(faults_are_refused_with_line_and_cause),
		cmocka_unit_test(a_damaged_file_is_read_or_refused_with_its_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
