/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* General services between two hosts: matching, timeouts, retries, keys and RMPP. */
#include "base/random.h"
#include "fabric/counters.h"
#include "fabric/device/general.h"
#include "ib/perf.h"
#include "rig.h"

#include <errno.h>

enum {
	CLASS = UMAD_CLASS_SUBN_ADM,
	LONG_MS = 1000000,
};

static struct inbox client, server;
static union {
	uint8_t bytes[sizeof(client.bytes)];
	struct umad_rmpp_packet packet;
} message;

static const struct mad_address to_server = { .qpn = 1, .qkey = UMAD_QKEY, .lid = H1_LID };

static struct mad_registration serving(const char *port)
{
	return (struct mad_registration){ .port = port_named(port),
					  .qpn = 1,
					  .mgmt_class = CLASS,
					  .class_version = 2,
					  .methods = { 1 << UMAD_METHOD_GET },
					  .rmpp_version = 1 };
}

static void open_both(void)
{
	open_inbox(&client, (struct mad_registration){
				    .port = port_named("h0:1"), .qpn = 1, .rmpp_version = 1 });
	open_inbox(&server, serving("h1:1"));
}

/* A request with seeded contents; one that is not 256 bytes long goes by RMPP. */
static struct mad_send request(size_t size, uint32_t timeout_ms, uint32_t retries)
{
	static uint64_t seed, sequence;

	for (size_t i = 0; i < size; i++)
		message.bytes[i] = (uint8_t)random_next(&seed);
	message.packet.mad_hdr = (struct umad_hdr){
		.base_version = 1,
		.mgmt_class = CLASS,
		.class_version = 2,
		.method = UMAD_METHOD_GET,
		.tid = htobe64((uint64_t)mad_agent_tid_high(client.agent) << 32 | ++sequence)
	};
	message.packet.rmpp_hdr = (struct umad_rmpp_hdr){ .rmpp_rtime_flags = size != IB_MAD_SIZE };
	return (struct mad_send){ message.bytes, size, to_server, timeout_ms, retries, NULL };
}

static void ask(struct mad_send send)
{
	assert_int_equal(mad_send(client.agent, &send), 0);
	deliver();
}

static void echo(uint32_t timeout_ms, uint32_t retries)
{
	server.smp.method = UMAD_METHOD_GET_RESP;
	assert_int_equal(
		mad_send(server.agent, &(struct mad_send){ server.bytes, server.size, server.from,
							   timeout_ms, retries, NULL }),
		0);
	deliver();
}

static void assert_has_message(const struct inbox *inbox, size_t size)
{
	assert_int_equal(inbox->size, size);
	assert_memory_equal(inbox->bytes + IB_MAD_RMPP_SIZE, message.bytes + IB_MAD_RMPP_SIZE,
			    size - IB_MAD_RMPP_SIZE);
}

static void test_all_256_bytes_go_and_return_once(void **state UNUSED)
{
	open_both();
	ask(request(IB_MAD_SIZE, LONG_MS, 0));
	assert_has_message(&server, IB_MAD_SIZE);
	assert_int_equal(server.from.lid, H0_LID);
	echo(0, 0);
	echo(0, 0);
	assert_has_message(&client, IB_MAD_SIZE);
	assert_int_equal(client.received, 1);
}

static void test_retries_and_then_one_timeout(void **state UNUSED)
{
	open_both();
	ask(request(IB_MAD_SIZE, 1, 3));
	run_until(&client.timeouts, 1);
	assert_int_equal(server.received, 4);
	echo(0, 0);
	assert_int_equal(client.received, 0);
}

static void test_a_tid_is_free_again_once_answered(void **state UNUSED)
{
	struct mad_send send;

	open_inbox(&client, (struct mad_registration){
				    .port = port_named("h0:1"), .qpn = 1, .distinct_tids = true });
	open_inbox(&server, serving("h1:1"));
	send = request(IB_MAD_SIZE, LONG_MS, 0);
	ask(send);
	assert_int_equal(mad_send(client.agent, &send), -EINVAL);
	echo(0, 0);
	ask(send);
	assert_int_equal(server.received, 2);
}

static void test_a_long_response_is_not_queued_twice(void **state UNUSED)
{
	struct mad_registration how = serving("h1:1");
	struct mad_send send;

	how.distinct_tids = true;
	open_inbox(&client, (struct mad_registration){ .port = port_named("h0:1"), .qpn = 1 });
	open_inbox(&server, how);
	send = request(1000, 0, 0);
	message.packet.mad_hdr.method = UMAD_METHOD_GET_RESP;
	send.address.lid = H0_LID;
	assert_int_equal(mad_send(server.agent, &send), 0);
	assert_int_equal(mad_send(server.agent, &send), -EINVAL);
	send.address.lid = SWITCH_LID;
	assert_int_equal(mad_send(server.agent, &send), 0);
}

static void test_a_method_has_one_owner(void **state UNUSED)
{
	struct mad_registration second = serving("h1:1");
	struct mad_agent *agent;

	open_both();
	assert_int_equal(mad_register(fabric, &second, &agent), -EBUSY);
	second.qpn = 0;
	assert_int_equal(mad_register(fabric, &second, &agent), -EINVAL);
	mad_unregister(server.agent);
	server.agent = NULL;
	ask(request(IB_MAD_SIZE, LONG_MS, 0));
	assert_int_equal(be16toh(client.smp.status), UMAD_STATUS_ATTR_NOT_SUPPORTED);
}

static void test_keys_are_checked(void **state UNUSED)
{
	struct fabric_port *h0 = &fabric->ports[port_named("h0:1")],
			   *h1 = &fabric->ports[port_named("h1:1")];
	struct mad_send send;

	open_both();
	send = request(IB_MAD_SIZE, 0, 0);
	send.address.qkey++;
	ask(send);
	assert_int_equal(h1->q_key_violations, 1);
	h0->pkeys[0] = h1->pkeys[0] = 0x7fff;
	ask(request(IB_MAD_SIZE, 0, 0));
	assert_int_equal(h1->p_key_violations, 1);
	assert_int_equal(server.received, 0);
	h1->pkeys[5] = 0xffff;
	ask(request(IB_MAD_SIZE, 0, 0));
	assert_int_equal(server.from.pkey_index, 5);
}

static void test_nothing_general_passes_in_init(void **state UNUSED)
{
	open_both();
	assert_int_equal(set_state(TO_H1, 1, IB_PORT_DOWN), 0);
	ask(request(IB_MAD_SIZE, 0, 0));
	assert_int_equal(server.received, 0);
}

static void test_rmpp_keeps_every_length_both_ways(void **state UNUSED)
{
	open_both();
	for (size_t size = IB_SA_HEADER_SIZE; size < sizeof(message);
	     size += size < 900 ? 1 : 6400) {
		ask(request(size, LONG_MS, 0));
		assert_has_message(&server, size);
		echo(0, 0);
		assert_has_message(&client, size);
	}
	assert_int_equal(client.received, server.received);
}

static void test_rmpp_survives_loss_and_delay(void **state UNUSED)
{
	open_both();
	inject("loss h1:1 2%");
	inject("delay h0:1 100us");
	for (unsigned round = 1; round <= 5; round++) {
		ask(request(40000, 2, 100000));
		run_until(&server.received, round);
		assert_has_message(&server, 40000);
	}
	assert_int_not_equal(fabric->counters[port_named("h1:1")].values[FABRIC_RCV_ERRORS], 0);
}

static void test_delay_keeps_order(void **state UNUSED)
{
	open_both();
	inject("delay all 1ms");
	ask(request(100000, LONG_MS, 0));
	assert_int_equal(server.received, 0);
	/* A segment out of order would wait for the sender's timer. */
	run_until(&server.received, 1);
	assert_has_message(&server, 100000);
	assert_in_range(fabric->counters[port_named("h0:1")].values[FABRIC_XMIT_PACKETS], 500, 560);
}

static struct ib_port_counters ask_counters(uint8_t method, uint16_t select)
{
	struct ib_perf_mad *mad = (struct ib_perf_mad *)message.bytes;
	struct mad_send send = request(IB_MAD_SIZE, LONG_MS, 0);
	struct ib_port_counters counters = { .port_select = 1, .counter_select = htobe16(select) };

	mad->header.mgmt_class = UMAD_CLASS_PERF_MGMT;
	mad->header.class_version = 1;
	mad->header.method = method;
	mad->header.attr_id = htobe16(IB_PERF_PORT_COUNTERS);
	memcpy(mad->data, &counters, sizeof(counters));
	ask(send);
	assert_int_equal(client.smp.status, 0);
	memcpy(&counters, client.bytes + offsetof(struct ib_perf_mad, data), sizeof(counters));
	return counters;
}

static void test_counters_saturate_and_clear_singly(void **state UNUSED)
{
	struct ib_port_counters counters;

	open_both();
	inject("symbol-errors h1:1 70000");
	fabric_count(fabric, port_named("h1:1"), FABRIC_XMIT_BYTES, UINT64_C(1) << 40);
	counters = ask_counters(UMAD_METHOD_GET, 0xffff);
	assert_int_equal(counters.symbol_errors, UINT16_MAX);
	counters = ask_counters(UMAD_METHOD_SET, 1);
	assert_int_equal(counters.symbol_errors, 0);
	assert_int_equal(counters.xmit_data, UINT32_MAX);
}

/* Segments that make no sense, and requests for the device's own agents, from a raw sender. */
static void test_random_mads_do_no_harm(void **state UNUSED)
{
	static const uint8_t classes[] = { CLASS, CLASS, UMAD_CLASS_PERF_MGMT,
					   UMAD_CLASS_DEVICE_MGMT };
	struct umad_hdr *header = &message.packet.mad_hdr;
	uint64_t seed = 2;

	open_inbox(&client, (struct mad_registration){
				    .port = port_named("h0:1"), .qpn = 1, .user_rmpp = true });
	open_inbox(&server, serving("h1:1"));
	io_unit_set(fabric, fabric->hosts[1].first_adapter, 3);
	for (int round = 0; round < 50000; round++) {
		struct mad_send send = request(IB_MAD_SIZE, 0, 0);

		header->mgmt_class = classes[random_below(&seed, ARRAY_SIZE(classes))];
		header->class_version = header->mgmt_class == CLASS ? 2 : 1;
		header->method = (uint8_t)(1 + random_below(&seed, 2));
		header->tid = htobe64(random_below(&seed, 3));
		header->attr_id = htobe16((uint16_t)random_below(&seed, 0x20));
		header->attr_mod = htobe32(random_below(&seed, 5) << random_below(&seed, 3) * 8);
		message.packet.rmpp_hdr = (struct umad_rmpp_hdr){
			.rmpp_version = 1,
			.rmpp_type = (uint8_t)(round % 4 ? IB_RMPP_DATA : random_below(&seed, 6)),
			.rmpp_rtime_flags = (uint8_t)(random_below(&seed, 8) | 1),
			.seg_num = htobe32(random_below(&seed, 4)),
			.paylen_newwin = htobe32(random_below(&seed, 300))
		};
		ask(send);
	}
	assert_int_not_equal(server.received, 0);
	ask(request(IB_MAD_SIZE, 0, 0));
	assert_has_message(&server, IB_MAD_SIZE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_ACTIVE_TEST(test_all_256_bytes_go_and_return_once),
		RIG_ACTIVE_TEST(test_retries_and_then_one_timeout),
		RIG_ACTIVE_TEST(test_a_tid_is_free_again_once_answered),
		RIG_ACTIVE_TEST(test_a_long_response_is_not_queued_twice),
		RIG_ACTIVE_TEST(test_a_method_has_one_owner),
		RIG_ACTIVE_TEST(test_keys_are_checked),
		RIG_ACTIVE_TEST(test_nothing_general_passes_in_init),
		RIG_ACTIVE_TEST(test_rmpp_keeps_every_length_both_ways),
		RIG_ACTIVE_TEST(test_rmpp_survives_loss_and_delay),
		RIG_ACTIVE_TEST(test_delay_keeps_order),
		RIG_ACTIVE_TEST(test_counters_saturate_and_clear_singly),
		RIG_ACTIVE_TEST(test_random_mads_do_no_harm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
