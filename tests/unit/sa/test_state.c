/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Groups, services and subscriptions over time: acknowledgements, leases, restarts and takeovers.
 */
#include "rig.h"

#include "base/random.h"

#include <errno.h>

enum {
	GET = UMAD_METHOD_GET,
	SET = UMAD_METHOD_SET,
	DELETE = UMAD_SA_METHOD_DELETE,
};

static int set_up(void **state)
{
	*state = rig_create((struct rig_options){ 0 });
	return 0;
}

static int tear_down(void **state)
{
	rig_destroy(*state);
	return 0;
}

static void test_nothing_is_acknowledged_before_it_is_stored(void **state)
{
	struct rig *rig = *state;
	const struct umad_sa_packet changes[] = {
		rig_membership(SET, 1, 7, 1),
		rig_membership(DELETE, 1, 7, 1),
		rig_service(SET, 1, 7, IB_SERVICE_LEASE_FOREVER),
		rig_service(DELETE, 1, 7, 0),
		rig_subscription(64, true),
		rig_subscription(64, false),
	};

	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		rig->store_stalled = true;
		assert_int_equal(rig_ask(rig, 1, changes[i]), RIG_NO_ANSWER);
		rig_wait(rig, 10000);
		assert_int_equal(rig->answers[1], i);
		assert_false(
			rig_ask(rig, 2, rig_packet(GET, UMAD_ATTR_CLASS_PORT_INFO, 0, NULL, 0)));
		rig->store_stalled = false;
		rig_run(rig);
		assert_int_equal(rig->answers[1], i + 1);
		assert_false(rig->answer.mad_hdr.status);
	}
}

static void test_a_repeated_join_waits_for_the_first_to_be_stored(void **state)
{
	struct rig *rig = *state;

	rig->store_stalled = true;
	assert_int_equal(rig_ask(rig, 1, rig_membership(SET, 1, 7, 1)), RIG_NO_ANSWER);
	assert_int_equal(rig_ask(rig, 1, rig_membership(SET, 1, 7, 1)), RIG_NO_ANSWER);
	rig->store_stalled = false;
	rig_run(rig);
	assert_int_equal(rig->answers[1], 2);
}

static void test_a_join_waits_for_the_switches_but_not_for_a_sweep(void **state)
{
	struct rig *rig = *state;

	rig->trees_stalled = true;
	assert_int_equal(rig_ask(rig, 1, rig_membership(SET, 1, 7, 1)), RIG_NO_ANSWER);
	assert_int_equal(sa_run(rig->sa), SA_TREE_WAIT_MS);
	rig_wait(rig, SA_TREE_WAIT_MS);
	assert_int_equal(rig->answers[1], 1);
}

static void test_a_database_that_failed_gets_everything_afterwards(void **state)
{
	struct rig *rig = *state;

	assert_false(rig_ask(rig, 1, rig_membership(SET, 1, 1, 1)));
	rig->store_fails = true;
	assert_false(rig_ask(rig, 1, rig_membership(DELETE, 1, 1, 1)));
	assert_false(rig_ask(rig, 1, rig_service(SET, 1, 1, IB_SERVICE_LEASE_FOREVER)));
	rig_wait(rig, SA_STORE_RETRY_MS);
	assert_true(rig_stats(rig).unsaved);
	rig->store_fails = false;
	rig_wait(rig, SA_STORE_RETRY_MS);
	assert_false(rig_stats(rig).unsaved);
	rig_restart(rig);
	assert_int_equal(rig_stats(rig).members, 0);
	assert_int_equal(rig_stats(rig).services, 1);
}

enum {
	MODEL_HOSTS = 4,
	MODEL_GROUPS = 6,
};

static bool has_full_member(const uint8_t states[MODEL_HOSTS])
{
	return (states[0] | states[1] | states[2] | states[3]) & 9;
}

static void change_at_random(struct rig *rig, uint8_t model[][MODEL_HOSTS], uint64_t *seed)
{
	unsigned host = random_below(seed, MODEL_HOSTS), group = random_below(seed, MODEL_GROUPS);
	uint8_t states = random_below(seed, 16), *held = &model[group][host];
	bool joins = random_below(seed, 3) == 0;
	bool valid = states &&
		     (joins ? has_full_member(model[group]) || (states & 9) : !(states & ~*held));

	assert_int_equal(
		rig_ask(rig, host, rig_membership(joins ? SET : DELETE, host, group, states)),
		valid ? 0 : IB_SA_STATUS(REQ_INVALID));
	if (!valid)
		return;
	*held = joins ? *held | states : *held & ~states;
	assert_int_equal(rig->answer.data[offsetof(struct umad_sa_mcmember_record, scope_state)] &
				 15,
			 *held);
	if (!has_full_member(model[group]))
		memset(model[group], 0, MODEL_HOSTS);
}

/* A group lasts while it has a full member, of either kind, and not a moment longer. */
static void test_every_join_state_against_a_model(void **state)
{
	uint8_t model[MODEL_GROUPS][MODEL_HOSTS] = { 0 };
	struct rig *rig = *state;
	uint64_t seed = 1;

	for (int step = 0; step < 20000; step++) {
		size_t groups = 0, members = 0, in_trees = 0;

		change_at_random(rig, model, &seed);
		if (step % 500 == 0)
			rig_restart(rig);
		for (unsigned group = 0; group < MODEL_GROUPS; group++) {
			groups += has_full_member(model[group]);
			in_trees += rig->tree_sizes[1 + group];
			for (unsigned host = 0; host < MODEL_HOSTS; host++)
				members += model[group][host] != 0;
		}
		assert_int_equal(rig_stats(rig).groups, 1 + groups);
		assert_int_equal(rig_stats(rig).members, members);
		assert_int_equal(in_trees, members);
	}
}

static uint32_t lease_left_s(struct rig *rig)
{
	struct ib_service_record record;

	if (rig_ask(rig, 2, rig_service(GET, 1, 7, 0)))
		return 0;
	memcpy(&record, rig->answer.data, sizeof(record));
	return be32toh(record.lease_s);
}

static void test_a_lease_runs_out_unless_it_is_renewed(void **state)
{
	struct rig *rig = *state;

	assert_false(rig_ask(rig, 1, rig_service(SET, 1, 7, 10)));
	rig_wait(rig, 9999);
	assert_int_equal(lease_left_s(rig), 1);
	assert_false(rig_ask(rig, 1, rig_service(SET, 1, 7, 10)));
	rig_wait(rig, 9999);
	assert_int_equal(lease_left_s(rig), 1);
	rig_wait(rig, 1);
	assert_int_equal(lease_left_s(rig), 0);
	rig_wait(rig, 1000);
	assert_int_equal(rig_stats(rig).services, 0);
	assert_int_equal(rig->stored_count, 1); /* the broadcast group */
}

static void test_a_lease_runs_while_the_manager_is_dead(void **state)
{
	struct rig *rig = *state;

	assert_false(rig_ask(rig, 1, rig_service(SET, 1, 7, 100)));
	rig->time.wall_ms += 30000;
	rig_restart(rig);
	assert_int_equal(lease_left_s(rig), 70);
	rig->time.wall_ms -= 3600000;
	rig_restart(rig);
	assert_int_equal(lease_left_s(rig), 100);
	rig->time.wall_ms += 7200000;
	rig_restart(rig);
	assert_int_equal(lease_left_s(rig), 0);
}

static void test_a_mute_subscriber_delays_only_itself(void **state)
{
	struct rig *rig = *state;

	rig->confirms[1] = true;
	for (unsigned host = 1; host <= 2; host++)
		assert_false(rig_ask(rig, host, rig_subscription(66, true)));
	for (uint32_t group = 0; group < 5; group++)
		assert_false(rig_ask(rig, 3, rig_membership(SET, 3, group, 1)));
	assert_int_equal(rig->reports[1], 5);
	assert_int_equal(rig->reports[2], 1);
	rig_wait(rig, (uint64_t)SA_REPORT_TIMEOUT_MS * SA_REPORT_TRIES);
	assert_int_equal(rig_stats(rig).reports_lost, 1);
	rig->confirms[2] = true;
	rig_run(rig);
	assert_int_equal(rig->reports[2], 5);
}

static void notify(struct rig *rig, unsigned issuer, uint16_t trap, unsigned subject)
{
	struct sa_notice event = { .notice.trap = htobe16(trap),
				   .issuer_guid = rig_guid(issuer),
				   .node_guid = rig_guid(subject) << 16,
				   .port_number = 1 };

	ib_set(&event.notice, IB_NOTICE_GENERIC, 1);
	rig_gid(subject, event.notice.gid.gid);
	sa_notify(rig->sa, &event);
	rig_run(rig);
}

static void test_only_the_manager_can_say_that_a_port_is_gone(void **state)
{
	struct rig *rig = *state;

	assert_false(rig_ask(rig, 1, rig_subscription(65, true)));
	assert_false(rig_ask(rig, 2, rig_membership(SET, 2, 7, 1)));
	notify(rig, 3, 65, 2);
	assert_int_equal(rig->reports[1], 0);
	assert_int_equal(rig_stats(rig).members, 1);
	notify(rig, 0, 65, 2);
	assert_int_equal(rig->reports[1], 1);
	assert_int_equal(rig_stats(rig).members, 0);
}

static void test_traps_that_show_keys_need_the_sa_key(void **state)
{
	struct umad_sa_packet trusted = rig_subscription(UINT16_MAX, true);
	struct rig *rig = *state;

	trusted.sm_key[7] = 1;
	assert_int_equal(rig_ask(rig, 1, rig_subscription(256, true)), IB_SA_STATUS(REQ_INVALID));
	assert_false(rig_ask(rig, 1, rig_subscription(UINT16_MAX, true)));
	assert_false(rig_ask(rig, 2, trusted));
	notify(rig, 3, 256, 3);
	assert_int_equal(rig->reports[1], 0);
	assert_int_equal(rig->reports[2], 1);
}

static void test_members_must_join_again_after_another_master(void **state)
{
	struct rig *rig = *state;

	for (unsigned host = 1; host <= 2; host++)
		assert_false(rig_ask(rig, host, rig_membership(SET, host, 7, 1)));
	rig_restart(rig);
	rig_wait(rig, SA_GRACE_MS);
	assert_int_equal(rig_stats(rig).members, 2);

	sa_set_state(rig->sa, IB_SM_STANDBY);
	assert_int_equal(rig_ask(rig, 1, rig_membership(SET, 1, 7, 1)), RIG_NO_ANSWER);
	sa_set_state(rig->sa, IB_SM_MASTER);
	assert_false(rig_ask(rig, 1, rig_membership(SET, 1, 7, 1)));
	rig_wait(rig, SA_GRACE_MS - 1);
	assert_int_equal(rig->tree_sizes[1], 2);
	rig_wait(rig, 1);
	assert_int_equal(rig->tree_sizes[1], 1);
}

static void test_the_time_to_join_again_runs_from_the_first_snapshot(void **state)
{
	struct rig *rig = *state;

	assert_false(rig_ask(rig, 1, rig_membership(SET, 1, 7, 1)));
	sa_set_snapshot(rig->sa, NULL);
	sa_set_state(rig->sa, IB_SM_STANDBY);
	sa_set_state(rig->sa, IB_SM_MASTER);
	rig_wait(rig, SA_GRACE_MS);
	sa_set_snapshot(rig->sa, sm_snapshot_hold(rig->snapshot));
	rig_wait(rig, SA_GRACE_MS - 1);
	assert_int_equal(rig_stats(rig).members, 1);
	rig_wait(rig, 1);
	assert_int_equal(rig_stats(rig).members, 0);
}

static void test_a_stored_group_without_a_partition_is_damage(void **state)
{
	struct smdb_change change = { SMDB_GROUP, .group.record.mlid = htobe16(0xc005) };
	struct rig *rig = *state;

	ib_gid_make(change.group.record.mgid, 0xff12123400000000, 7);
	assert_int_equal(sa_restore(rig->sa, &change), -EINVAL);
	change.group.record.pkey = IB_PKEY_DEFAULT;
	assert_false(sa_restore(rig->sa, &change));
}

static void test_a_manager_that_gives_no_sm_info_has_no_record(void **state)
{
	struct umad_sa_packet query = rig_packet(GET, UMAD_SA_ATTR_SM_INFO_REC, 0, NULL, 0);
	struct rig *rig = *state;

	assert_false(rig_ask(rig, 1, query));
	rig->snapshot->managers[0].state = 0xf;
	assert_int_equal(rig_ask(rig, 1, query), IB_SA_STATUS(NO_RECORDS));
}

static void test_solicited_node_groups_may_share_a_lid(void **state UNUSED)
{
	struct rig *rig = rig_create(
		(struct rig_options){ .option = { "consolidate_ipv6_snm_req", "TRUE" } });

	for (unsigned host = 1; host <= 3; host++) {
		struct umad_sa_packet join = rig_membership(SET, host, 0, 1);

		ib_gid_make(join.data, 0xff12601bffff0000, 0x1ff000000 + host);
		memcpy(join.data + offsetof(struct umad_sa_mcmember_record, qkey),
		       &(__be32){ htobe32(0xb1b) }, sizeof(__be32));
		assert_false(rig_ask(rig, host, join));
	}
	rig_restart(rig);
	assert_int_equal(rig_stats(rig).groups, 4);
	assert_int_equal(rig->tree_sizes[1], 3);
	rig_destroy(rig);
}

#define with_rig(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		with_rig(test_nothing_is_acknowledged_before_it_is_stored),
		with_rig(test_a_repeated_join_waits_for_the_first_to_be_stored),
		with_rig(test_a_join_waits_for_the_switches_but_not_for_a_sweep),
		with_rig(test_a_database_that_failed_gets_everything_afterwards),
		with_rig(test_every_join_state_against_a_model),
		with_rig(test_a_lease_runs_out_unless_it_is_renewed),
		with_rig(test_a_lease_runs_while_the_manager_is_dead),
		with_rig(test_a_mute_subscriber_delays_only_itself),
		with_rig(test_only_the_manager_can_say_that_a_port_is_gone),
		with_rig(test_traps_that_show_keys_need_the_sa_key),
		with_rig(test_members_must_join_again_after_another_master),
		with_rig(test_the_time_to_join_again_runs_from_the_first_snapshot),
		with_rig(test_a_stored_group_without_a_partition_is_damage),
		with_rig(test_a_manager_that_gives_no_sm_info_has_no_record),
		cmocka_unit_test(test_solicited_node_groups_may_share_a_lid),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
