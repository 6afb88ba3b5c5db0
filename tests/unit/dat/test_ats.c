/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Looking up a listener, with a loop and an SA that the test plays. */
#include "dat/ucm/ats.h"
#include "harness/unit.h"
#include "ib/link.h"
#include "ib/sa.h"
#include "rdma/sa.h"

#include <errno.h>
#include <string.h>

_Atomic uint32_t dapl_log_types;

static struct dapl_watch *the_watch;
static struct rdma_sa_answer *waiting;
static uint32_t asked_id;
static union dcm_address found;
static int outcome;

int query_pkey(void *context, uint8_t port, int index,
	       __be16 *pkey) __asm__("__wrap_ibv_query_pkey");
int query_pkey(void *context UNUSED, uint8_t port UNUSED, int index UNUSED, __be16 *pkey)
{
	*pkey = UINT16_MAX;
	return 0;
}

void dapl_log_write(const char *format UNUSED, ...)
{
}

int dapl_watch_start(struct dapl_loop *loop UNUSED, struct dapl_watch *watch,
		     uint32_t events UNUSED)
{
	the_watch = watch;
	return 0;
}

void dapl_timer_start(struct dapl_loop *loop UNUSED, struct dapl_timer *timer UNUSED,
		      uint64_t delay_ns UNUSED)
{
}

void dapl_timer_stop(struct dapl_loop *loop UNUSED, struct dapl_timer *timer UNUSED)
{
}

int rdma_sa_open(struct rdma_sa *sa, const struct rdma_port *port UNUSED,
		 struct error *error UNUSED)
{
	sa->fd = 0;
	return 0;
}

void rdma_sa_close(struct rdma_sa *sa UNUSED)
{
}

int rdma_sa_send(struct rdma_sa *sa UNUSED, const struct rdma_sa_request *request)
{
	asked_id = request->id;
	return 0;
}

bool rdma_sa_receive(struct rdma_sa *sa UNUSED, struct rdma_sa_answer *answer)
{
	if (!waiting)
		return false;
	*answer = *waiting;
	waiting = NULL;
	return true;
}

static void answer_with(uint32_t id, uint16_t lid, uint32_t qpn)
{
	const struct ib_service_record record = { .data16 = { htobe16(lid) },
						  .data32 = { htobe32(qpn) } };
	static struct rdma_sa_answer answer;

	answer.id = id;
	memcpy(answer.record, &record, sizeof(record));
	waiting = &answer;
	the_watch->ready(the_watch);
}

static void resolved(struct ats_query *query UNUSED, int status, const union dcm_address *address)
{
	outcome = status;
	if (!status)
		found = *address;
}

/* The host's record comes `copies` times, and then the listener's. */
static int look_up(unsigned copies, uint16_t lid, uint32_t qpn)
{
	static struct dapl_ia ia = { .settings.use_ats = true };
	struct ats_query query = { .done = resolved };
	struct ats *ats = ats_create(&ia, 9);

	assert_int_equal(ats_resolve(ats, (struct in_addr){ 1 }, 77, &query), 0);
	for (uint32_t first_id = asked_id; copies; copies--)
		answer_with(first_id, 0, 0);
	assert_true(query.pending);
	answer_with(asked_id, lid, qpn);
	assert_false(query.pending);
	ats_destroy(ats);
	return outcome;
}

static void a_repeated_answer_is_not_taken_for_the_next_one(UNUSED void **state)
{
	assert_int_equal(look_up(2, 5, 0x123), 0);
	assert_int_equal(be16toh(found.lid), 5);
	assert_int_equal(be32toh(found.qpn), 0x123);
}

static void a_record_must_name_one_port_and_one_queue_pair(UNUSED void **state)
{
	assert_int_equal(look_up(1, IB_LID_UNICAST_MAX, 0xfffffe), 0);
	assert_int_equal(look_up(1, 0, 0x123), -EPROTO);
	assert_int_equal(look_up(1, IB_LID_MULTICAST_BASE, 0x123), -EPROTO);
	assert_int_equal(look_up(1, 5, 0), -EPROTO);
	assert_int_equal(look_up(1, 5, 0xffffff), -EPROTO);
	assert_int_equal(look_up(1, 5, 0x1000123), -EPROTO);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_repeated_answer_is_not_taken_for_the_next_one),
		cmocka_unit_test(a_record_must_name_one_port_and_one_queue_pair),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
