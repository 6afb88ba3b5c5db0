/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "base/random.h"
#include "fabric/cm/machine.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum {
	ACTIVE_QPN = 0x111,
	PASSIVE_QPN = 0x222,
	ACK_TIME = 14,
};

static struct cm_machine active, passive;
static uint64_t now_ms;

static void reset(void)
{
	active = (struct cm_machine){ .local_id = 1, .local_guid = 0xa, .tid_high = 7 };
	passive = (struct cm_machine){ .local_id = 2, .local_guid = 0xb, .tid_high = 8 };
	now_ms = 1000;
}

static void request(void)
{
	struct ib_cm_req req = { 0 };

	reset();
	ib_cm_set24(req.qpn, ACTIVE_QPN);
	ib_set(&req, IB_CM_REQ_REMOTE_TIMEOUT, CM_RESPONSE_TIME);
	ib_set(&req, IB_CM_REQ_LOCAL_TIMEOUT, CM_RESPONSE_TIME);
	ib_set(&req, IB_CM_REQ_CM_RETRIES, CM_RETRIES);
	ib_set(&req.primary, IB_CM_PATH_ACK_TIMEOUT, ACK_TIME);
	assert_int_equal(cm_machine_request(&active, &req, now_ms), 0);
}

static int reply(void)
{
	struct ib_cm_rep rep = { 0 };

	ib_cm_set24(rep.qpn, PASSIVE_QPN);
	return cm_machine_reply(&passive, &rep, now_ms);
}

static void lose(struct cm_machine *from, uint16_t attribute)
{
	assert_true(from->must_send);
	assert_int_equal(be16toh(from->message.header.attr_id), attribute);
	from->must_send = false;
}

static void deliver(struct cm_machine *from, uint16_t attribute, enum cm_news news)
{
	lose(from, attribute);
	assert_int_equal(
		cm_machine_receive(from == &active ? &passive : &active, &from->message, now_ms),
		news);
}

static enum cm_news wait_out(struct cm_machine *machine)
{
	assert_true(machine->deadline_ms > now_ms);
	assert_int_equal(cm_machine_expire(machine, machine->deadline_ms - 1), CM_NO_NEWS);
	assert_false(machine->must_send);
	now_ms = machine->deadline_ms;
	return cm_machine_expire(machine, now_ms);
}

static void connect_up_to_rtu(void)
{
	request();
	deliver(&active, UMAD_CM_ATTR_REQ, CM_NEWS_REQUEST);
	assert_int_equal(reply(), 0);
	deliver(&passive, UMAD_CM_ATTR_REP, CM_NEWS_REPLY);
	assert_int_equal(cm_machine_confirm(&active), 0);
}

static void connect_both(void)
{
	connect_up_to_rtu();
	deliver(&active, UMAD_CM_ATTR_RTU, CM_NEWS_ESTABLISHED);
}

static void connects_and_disconnects(UNUSED void **state)
{
	connect_both();
	assert_int_equal(active.remote_qpn, PASSIVE_QPN);
	assert_int_equal(passive.remote_qpn, ACTIVE_QPN);
	assert_int_equal(active.deadline_ms | passive.deadline_ms, 0);
	assert_int_equal(cm_machine_disconnect(&passive, now_ms), 0);
	deliver(&passive, UMAD_CM_ATTR_DREQ, CM_NEWS_DISCONNECTED);
	assert_false(active.must_send);
	assert_int_equal(cm_machine_disconnect(&active, now_ms), 0);
	assert_true(active.message.header.tid == passive.message.header.tid);
	deliver(&active, UMAD_CM_ATTR_DREP, CM_NEWS_DISCONNECTED);
	assert_int_equal(passive.deadline_ms, now_ms + ib_cm_time_ms(ACK_TIME));
	assert_int_equal(wait_out(&passive), CM_NEWS_TIMEWAIT_OVER);
	assert_int_equal(passive.state, CM_IDLE);
}

static void gives_up_after_its_retries(UNUSED void **state)
{
	request();
	for (int tries = 0; tries < CM_RETRIES; tries++) {
		lose(&active, UMAD_CM_ATTR_REQ);
		assert_int_equal(wait_out(&active), CM_NO_NEWS);
	}
	lose(&active, UMAD_CM_ATTR_REQ);
	assert_int_equal(wait_out(&active), CM_NEWS_UNREACHABLE);
}

static void a_slow_listener_asks_for_patience(UNUSED void **state)
{
	request();
	deliver(&active, UMAD_CM_ATTR_REQ, CM_NEWS_REQUEST);
	wait_out(&active);
	deliver(&active, UMAD_CM_ATTR_REQ, CM_NO_NEWS);
	deliver(&passive, UMAD_CM_ATTR_MRA, CM_NO_NEWS);
	assert_true(active.deadline_ms >= now_ms + ib_cm_time_ms(CM_MRA_SERVICE_TIME));
	assert_int_equal(reply(), 0);
	deliver(&passive, UMAD_CM_ATTR_REP, CM_NEWS_REPLY);
}

static void a_lost_rtu_is_repeated(UNUSED void **state)
{
	connect_up_to_rtu();
	lose(&active, UMAD_CM_ATTR_RTU);
	wait_out(&passive);
	deliver(&passive, UMAD_CM_ATTR_REP, CM_NO_NEWS);
	deliver(&active, UMAD_CM_ATTR_RTU, CM_NEWS_ESTABLISHED);
}

static void data_may_overtake_the_rtu(UNUSED void **state)
{
	connect_up_to_rtu();
	assert_int_equal(cm_machine_establish(&passive), 0);
	deliver(&active, UMAD_CM_ATTR_RTU, CM_NO_NEWS);
	assert_int_equal(cm_machine_establish(&passive), -EISCONN);
}

static void a_lost_rejection_is_repeated(UNUSED void **state)
{
	const char too_long[sizeof(passive.message.rej.private_data) + 1] = "";

	request();
	deliver(&active, UMAD_CM_ATTR_REQ, CM_NEWS_REQUEST);
	assert_int_equal(
		cm_machine_reject(&passive, IB_CM_REJ_CONSUMER, too_long, sizeof(too_long), now_ms),
		-EINVAL);
	assert_int_equal(cm_machine_reject(&passive, IB_CM_REJ_CONSUMER, "no", 3, now_ms), 0);
	lose(&passive, UMAD_CM_ATTR_REJ);
	wait_out(&active);
	assert_true(now_ms < passive.deadline_ms);
	deliver(&active, UMAD_CM_ATTR_REQ, CM_NO_NEWS);
	deliver(&passive, UMAD_CM_ATTR_REJ, CM_NEWS_REJECTED);
	assert_string_equal((char *)passive.message.rej.private_data, "no");
}

static void disconnects_may_cross(UNUSED void **state)
{
	struct ib_cm_mad crossing;

	connect_both();
	cm_machine_disconnect(&active, now_ms);
	cm_machine_disconnect(&passive, now_ms);
	crossing = passive.message;
	deliver(&active, UMAD_CM_ATTR_DREQ, CM_NEWS_DISCONNECTED);
	assert_int_equal(cm_machine_receive(&active, &crossing, now_ms), CM_NEWS_DISCONNECTED);
	deliver(&passive, UMAD_CM_ATTR_DREP, CM_NO_NEWS);
	assert_int_equal(active.state, CM_TIMEWAIT);
	assert_int_equal(passive.state, CM_TIMEWAIT);
}

static void ignores_another_connections_dreq(UNUSED void **state)
{
	connect_both();
	cm_machine_disconnect(&active, now_ms);
	ib_cm_set24(active.message.dreq.remote_qpn, PASSIVE_QPN + 1);
	deliver(&active, UMAD_CM_ATTR_DREQ, CM_NO_NEWS);
	assert_int_equal(passive.state, CM_ESTABLISHED);
}

static void an_abandoned_end_tells_its_peer(UNUSED void **state)
{
	request();
	deliver(&active, UMAD_CM_ATTR_REQ, CM_NEWS_REQUEST);
	cm_machine_abandon(&active, now_ms);
	deliver(&active, UMAD_CM_ATTR_REJ, CM_NEWS_REJECTED);
	assert_int_equal(reply(), -EINVAL);

	connect_both();
	cm_machine_abandon(&active, now_ms);
	deliver(&active, UMAD_CM_ATTR_DREQ, CM_NEWS_DISCONNECTED);
	cm_machine_abandon(&passive, now_ms);
	deliver(&passive, UMAD_CM_ATTR_DREP, CM_NEWS_DISCONNECTED);
}

static void a_forgotten_connection_still_answers_dreq(UNUSED void **state)
{
	struct ib_cm_mad answer;

	connect_both();
	assert_false(cm_answer_stray(&active.message, &answer));
	cm_machine_disconnect(&active, now_ms);
	assert_true(cm_answer_stray(&active.message, &answer));
	assert_int_equal(cm_machine_receive(&active, &answer, now_ms), CM_NEWS_DISCONNECTED);
}

static void resolves_a_service_despite_a_lost_reply(UNUSED void **state)
{
	reset();
	assert_int_equal(cm_machine_sidr_request(&active, &(struct ib_cm_sidr_req){ 0 }, now_ms),
			 0);
	deliver(&active, UMAD_CM_ATTR_SIDR_REQ, CM_NEWS_REQUEST);
	assert_int_equal(cm_machine_sidr_reply(&passive, &(struct ib_cm_sidr_rep){ 0 }, now_ms), 0);
	lose(&passive, UMAD_CM_ATTR_SIDR_REP);
	wait_out(&active);
	deliver(&active, UMAD_CM_ATTR_SIDR_REQ, CM_NO_NEWS);
	deliver(&passive, UMAD_CM_ATTR_SIDR_REP, CM_NEWS_REPLY);
	assert_int_equal(active.deadline_ms, 0);
}

/* An owner that connects and then disconnects at once. Returns whether it has heard the end. */
static bool play_owner(struct cm_machine *machine, enum cm_news news)
{
	if (news == CM_NEWS_REQUEST)
		assert_int_equal(reply(), 0);
	if (news == CM_NEWS_REPLY)
		assert_int_equal(cm_machine_confirm(machine), 0);
	if (news == CM_NEWS_ESTABLISHED || news == CM_NEWS_DISCONNECTED)
		cm_machine_disconnect(machine, now_ms);
	return news == CM_NEWS_DISCONNECTED || news == CM_NEWS_DISCONNECT_TIMED_OUT ||
	       news == CM_NEWS_REJECTED || news == CM_NEWS_UNREACHABLE;
}

/* A wire that loses, repeats and reorders. */
static struct {
	struct {
		struct ib_cm_mad mad;
		unsigned to;
	} packets[64];
	unsigned count;
} wire;

static void take_output(struct cm_machine *machine, unsigned to, uint64_t *seed)
{
	for (unsigned copies = random_below(seed, 3); machine->must_send && copies; copies--) {
		assert_true(wire.count < ARRAY_SIZE(wire.packets));
		wire.packets[wire.count].mad = machine->message;
		wire.packets[wire.count++].to = to;
	}
	machine->must_send = false;
}

static void each_end_hears_the_end_once_on_a_bad_wire(UNUSED void **state)
{
	struct cm_machine *ends[] = { &active, &passive };

	for (uint64_t trial = 0; trial < 2000; trial++) {
		unsigned endings[2] = { 0 }, end;
		uint64_t seed = trial;
		enum cm_news news;

		request();
		take_output(&active, 1, &seed);
		while (wire.count || active.deadline_ms || passive.deadline_ms) {
			if (wire.count) {
				unsigned next = random_below(&seed, wire.count);

				end = wire.packets[next].to;
				news = cm_machine_receive(ends[end], &wire.packets[next].mad,
							  now_ms);
				wire.packets[next] = wire.packets[--wire.count];
			} else {
				end = passive.deadline_ms - 1 < active.deadline_ms - 1;
				now_ms = ends[end]->deadline_ms;
				news = cm_machine_expire(ends[end], now_ms);
			}
			endings[end] += play_owner(ends[end], news);
			take_output(ends[end], !end, &seed);
		}
		assert_int_equal(endings[0], 1);
		assert_int_equal(endings[1], 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(connects_and_disconnects),
		cmocka_unit_test(gives_up_after_its_retries),
		cmocka_unit_test(a_slow_listener_asks_for_patience),
		cmocka_unit_test(a_lost_rtu_is_repeated),
		cmocka_unit_test(data_may_overtake_the_rtu),
		cmocka_unit_test(a_lost_rejection_is_repeated),
		cmocka_unit_test(disconnects_may_cross),
		cmocka_unit_test(ignores_another_connections_dreq),
		cmocka_unit_test(an_abandoned_end_tells_its_peer),
		cmocka_unit_test(a_forgotten_connection_still_answers_dreq),
		cmocka_unit_test(resolves_a_service_despite_a_lost_reply),
		cmocka_unit_test(each_end_hears_the_end_once_on_a_bad_wire),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
