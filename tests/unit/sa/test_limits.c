/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Malformed requests, and ports that ask for too much. */
#include "rig.h"

#include "base/random.h"

enum {
	GET = UMAD_METHOD_GET,
	SET = UMAD_METHOD_SET,
	GET_TABLE = UMAD_SA_METHOD_GET_TABLE,
	DELETE = UMAD_SA_METHOD_DELETE,
	NO_RESOURCES = IB_SA_STATUS(NO_RESOURCES),
};

/* A LID of 0 leaves that end open. */
static struct umad_sa_packet paths(uint8_t method, uint16_t slid, uint16_t dlid)
{
	const struct ibv_path_record record = { .slid = htobe16(slid), .dlid = htobe16(dlid) };

	return rig_packet(method, UMAD_SA_ATTR_PATH_REC,
			  (slid ? IB_PATH_BY_SLID : 0) | (dlid ? IB_PATH_BY_DLID : 0), &record,
			  sizeof(record));
}

static void test_malformed_mads_are_dropped_and_counted(void **state UNUSED)
{
	struct rig *rig = rig_create((struct rig_options){ 0 });
	struct umad_sa_packet good[64] = { paths(GET, 1, 2) },
			      bad[] = { *good, *good, *good, *good };

	bad[0].mad_hdr.base_version = 2;
	bad[1].mad_hdr.class_version = 1;
	bad[2].mad_hdr.mgmt_class = UMAD_CLASS_CM;
	bad[3].mad_hdr.method = UMAD_METHOD_GET_RESP;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		rig_send(rig, 1, &bad[i], IB_MAD_SIZE);
	rig_send(rig, 1, good, IB_SA_HEADER_SIZE - 1);
	rig_send(rig, 1, good, IB_MAD_SIZE + 1);
	rig_send(rig, 500, good, IB_MAD_SIZE);
	good->mad_hdr.method = UMAD_SA_METHOD_GET_MULTI;
	rig_send(rig, 1, good, sizeof(good));
	good->sm_key[7] = 2;
	assert_int_equal(rig_ask(rig, 1, *good), RIG_NO_ANSWER);
	assert_int_equal(rig_stats(rig).malformed, 8);
	assert_int_equal(rig_stats(rig).wrong_keys, 1);
	assert_int_equal(rig_stats(rig).requests, 0);
	assert_false(rig_ask(rig, 1, paths(GET, 1, 2)));
	rig_destroy(rig);
}

static struct umad_sa_packet random_valid_request(unsigned host, uint64_t *seed)
{
	static const uint16_t tables[] = { 0x01, 0x11, 0x12, 0x13, 0x14, 0x15, 0x17, 0x18,
					   0x20, 0x30, 0x31, 0x33, 0x36, 0x38, 0xf3 };
	uint8_t change = random_below(seed, 3) ? SET : DELETE;
	struct umad_sa_packet packet;

	switch (random_below(seed, 6)) {
	case 0:
		return rig_membership(change, host, random_below(seed, 4), random_below(seed, 16));
	case 1:
		return rig_service(change, host, random_below(seed, 4), random_below(seed, 4));
	case 2:
		return rig_subscription(66 + random_below(seed, 2), change == SET);
	case 3:
		return paths(GET_TABLE, random_below(seed, 9), 2 + random_below(seed, 9));
	case 4:
		packet = rig_packet(
			UMAD_SA_METHOD_GET_MULTI, UMAD_SA_ATTR_MULTI_PATH_REC,
			IB_MULTIPATH_BY_GID_COUNTS,
			&(struct ib_multipath_record){ .sgid_count = 2, .dgid_count = 2 },
			sizeof(struct ib_multipath_record));
		for (size_t i = 0; i < 4; i++)
			rig_gid(i,
				packet.data + sizeof(struct ib_multipath_record) + i * IB_GID_SIZE);
		return packet;
	default:
		return rig_packet(GET_TABLE, tables[random_below(seed, ARRAY_SIZE(tables))], 0,
				  NULL, 0);
	}
}

/* Each is answered or counted, and whatever they leave in the database loads again. */
static void test_damaged_requests_do_no_harm(void **state UNUSED)
{
	struct rig *rig = rig_create((struct rig_options){ .lmc = 1 });
	size_t answered = 0, succeeded = 0, total = 20000;
	struct sa_stats stats;
	uint64_t seed = 1;

	for (size_t i = 0; i < total; i++) {
		unsigned host = random_below(&seed, 4);
		struct umad_sa_packet packet = random_valid_request(host, &seed);
		int status;

		packet.sm_key[7] = random_below(&seed, 2);
		packet.comp_mask ^= htobe64(UINT64_C(1) << random_below(&seed, 64));
		for (unsigned damage = random_below(&seed, 5); damage; damage--)
			((uint8_t *)&packet)[random_below(&seed, 128)] = random_next(&seed);
		if (packet.mad_hdr.method == UMAD_METHOD_REPORT_RESP) /* which needs no answer */
			packet.mad_hdr.method = UMAD_METHOD_REPORT;
		status = rig_ask(rig, host, packet);
		answered += status != RIG_NO_ANSWER;
		succeeded += !status;
		rig_wait(rig, 10);
	}
	rig_wait(rig, 2000);
	stats = rig_stats(rig);
	assert_int_equal(answered + stats.malformed + stats.wrong_keys, total);
	assert_int_equal(stats.waiting, 0);
	assert_true(succeeded > total / 4);
	rig_restart(rig);
	assert_int_equal(rig_stats(rig).groups, stats.groups);
	assert_int_equal(rig_stats(rig).members, stats.members);
	assert_int_equal(rig_stats(rig).services, stats.services);
	assert_int_equal(rig_stats(rig).subscriptions, stats.subscriptions);
	rig_destroy(rig);
}

static void flood(struct rig *rig, unsigned host, struct umad_sa_packet packet, size_t count)
{
	while (count--)
		rig_send(rig, host, &packet, sizeof(packet));
}

static void test_a_flood_fills_only_its_own_queue(void **state UNUSED)
{
	struct rig *rig = rig_create((struct rig_options){ 0 });

	flood(rig, 1, paths(GET_TABLE, 0, 0), SA_PORT_WAITING_MAX + 10);
	assert_int_equal(rig_stats(rig).overflows, 10);
	flood(rig, 2, paths(GET, 1, 2), 8);
	sa_run(rig->sa);
	assert_int_equal(rig->answers[2], 8);
	assert_int_equal(rig->answers[1], 0);
	rig_destroy(rig);
}

static void test_a_port_is_served_while_many_others_flood(void **state UNUSED)
{
	struct rig *rig = rig_create((struct rig_options){ 0 });

	for (unsigned host = 2; host < 20; host++)
		flood(rig, host, paths(GET, 1, 2), SA_PORT_WAITING_MAX);
	assert_in_range(rig_stats(rig).waiting, SA_WAITING_MAX, SA_WAITING_MAX + 20);
	flood(rig, 1, paths(GET, 1, 2), 1);
	sa_run(rig->sa);
	assert_int_equal(rig->answers[1], 1);
	rig_destroy(rig);
}

/* With 128 LIDs for each port, one pair of ports has 16,384 paths. */
static void test_one_wide_search_takes_short_turns(void **state UNUSED)
{
	struct rig *rig = rig_create((struct rig_options){ .lmc = 7 });
	struct ibv_path_record ends = { 0 };
	size_t runs = 0;

	rig_gid(1, ends.sgid.raw);
	rig_gid(2, ends.dgid.raw);
	flood(rig, 1,
	      rig_packet(GET_TABLE, UMAD_SA_ATTR_PATH_REC, IB_PATH_BY_SGID | IB_PATH_BY_DGID, &ends,
			 sizeof(ends)),
	      32);
	flood(rig, 2, paths(GET, 128, 256), 16);
	for (; rig->answers[2] < 16; runs++)
		sa_run(rig->sa);
	assert_int_equal(runs, 1);
	assert_int_equal(rig->answers[1], 0);
	rig_run(rig);
	assert_int_equal(rig->answer_size, IB_SA_HEADER_SIZE + 16384 * sizeof(ends));
	rig_destroy(rig);
}

/* Many small ones count as much as a few large ones. */
static void test_tables_are_bounded(void **state UNUSED)
{
	struct rig *rig = rig_create((struct rig_options){ .lmc = 4 });
	struct umad_sa_packet ports = rig_packet(GET_TABLE, UMAD_SA_ATTR_PORT_INFO_REC, 0, NULL, 0);
	size_t bytes = 0;

	assert_int_equal(rig_ask(rig, 1, paths(GET_TABLE, 0, 0)), NO_RESOURCES);
	while (!rig_ask(rig, 1, ports) && bytes < 2 * (size_t)SA_PORT_TABLE_BYTES_BURST)
		bytes += rig->answer_size;
	assert_in_range(bytes, SA_PORT_TABLE_BYTES_BURST - (1 << 20), SA_PORT_TABLE_BYTES_BURST);
	assert_false(rig_ask(rig, 1, paths(GET, 16, 32)));
	assert_false(rig_ask(rig, 2, ports));
	rig_wait(rig, 100);
	assert_false(rig_ask(rig, 1, ports));
	rig_destroy(rig);
}

static void test_a_search_of_too_many_pairs_is_refused_at_once(void **state UNUSED)
{
	struct rig *rig = rig_create((struct rig_options){ .lmc = 7 });

	flood(rig, 1, paths(GET_TABLE, 0, 0), 1);
	sa_run(rig->sa);
	assert_int_equal(be16toh(rig->answer.mad_hdr.status), NO_RESOURCES);
	rig_destroy(rig);
}

static void test_a_port_gets_half_of_the_multicast_lids(void **state UNUSED)
{
	struct rig *rig = rig_create((struct rig_options){ 0 });
	uint32_t group = 0;

	while (!rig_ask(rig, 1, rig_membership(SET, 1, group, 1)))
		group++;
	assert_int_equal(group, RIG_MULTICAST_CAPACITY / 2);
	assert_int_equal(be16toh(rig->answer.mad_hdr.status), NO_RESOURCES);
	while (!rig_ask(rig, 2, rig_membership(SET, 2, group, 1)))
		group++;
	assert_int_equal(rig_stats(rig).groups, RIG_MULTICAST_CAPACITY);
	assert_false(rig_ask(rig, 1, rig_membership(DELETE, 1, 0, 1)));
	assert_false(rig_ask(rig, 1, rig_membership(SET, 1, group, 1)));
	rig_destroy(rig);
}

static void test_proxy_joins_count_against_the_requester(void **state UNUSED)
{
	struct rig *rig = rig_create((struct rig_options){ 0 });
	uint32_t joins = 0;

	rig->store_fails = true; /* the rig's store is slow */
	while (!rig_ask(rig, 1, rig_membership(SET, joins % RIG_HOSTS, joins / RIG_HOSTS, 1)))
		joins++;
	assert_int_equal(joins, SA_PORT_MEMBERS_MAX);
	assert_false(rig_ask(rig, 2, rig_membership(SET, 2, 1000, 1)));
	rig_destroy(rig);
}

static void test_services_and_subscriptions_are_bounded(void **state UNUSED)
{
	struct rig *rig = rig_create((struct rig_options){ 0 });
	uint16_t services = 0, subscriptions = 0;

	while (!rig_ask(rig, 1, rig_service(SET, 1, services, 10)))
		services++;
	while (!rig_ask(rig, 1, rig_subscription(subscriptions, true)))
		subscriptions++;
	assert_int_equal(services, SA_PORT_SERVICES_MAX);
	assert_int_equal(subscriptions, SA_PORT_SUBSCRIPTIONS_MAX);
	assert_false(rig_ask(rig, 1, rig_service(SET, 1, 0, 10)));
	assert_false(rig_ask(rig, 2, rig_service(SET, 2, 0, 10)));
	assert_false(rig_ask(rig, 2, rig_subscription(64, true)));
	rig_restart(rig);
	assert_int_equal(rig_ask(rig, 1, rig_service(SET, 1, services, 10)), NO_RESOURCES);
	rig_wait(rig, 10000);
	assert_false(rig_ask(rig, 1, rig_service(SET, 1, services, 10)));
	rig_destroy(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_malformed_mads_are_dropped_and_counted),
		cmocka_unit_test(test_damaged_requests_do_no_harm),
		cmocka_unit_test(test_a_flood_fills_only_its_own_queue),
		cmocka_unit_test(test_a_port_is_served_while_many_others_flood),
		cmocka_unit_test(test_one_wide_search_takes_short_turns),
		cmocka_unit_test(test_tables_are_bounded),
		cmocka_unit_test(test_a_search_of_too_many_pairs_is_refused_at_once),
		cmocka_unit_test(test_a_port_gets_half_of_the_multicast_lids),
		cmocka_unit_test(test_proxy_joins_count_against_the_requester),
		cmocka_unit_test(test_services_and_subscriptions_are_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
