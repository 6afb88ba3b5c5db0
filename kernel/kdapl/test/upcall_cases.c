// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Event dispatchers, and the policies of their upcalls. */

#include "rig.h"

/* Each case frees its dispatcher before this goes out of scope. */
struct watch {
	struct rig *rig;
	struct dat_evd *evd;
	atomic_t entered, left, with_more;
	int quorum;
};

static u32 post_number(struct dat_evd *evd, uintptr_t number)
{
	struct dat_event event = {
		.event_number = DAT_SOFTWARE_EVENT,
		.event_data.software_event_data.pointer = (void *)number,
	};

	return dat_evd_post_se(evd, &event);
}

static uintptr_t number_of(struct dat_event event)
{
	return (uintptr_t)event.event_data.software_event_data.pointer;
}

/* Queues the events first, so that the upcalls find them all there. */
static void watch_events(struct watch *watch, int count, enum dat_upcall_policy policy,
			 void (*function)(void *, const struct dat_event *, bool))
{
	struct dat_upcall_object upcall = { watch, function };
	struct rig *rig = watch->rig;
	int i;

	watch->evd = new_evd(rig, &rig->client, count, DAT_EVD_SOFTWARE_FLAG);
	for (i = 0; i < count; i++)
		OK(post_number(watch->evd, i));
	OK(dat_evd_modify_upcall(watch->evd, policy, &upcall));
}

static void a_dispatcher_is_a_queue(struct rig *rig)
{
	struct dat_evd *evd = new_evd(rig, &rig->client, 3, DAT_EVD_SOFTWARE_FLAG);
	int i;

	TRUE(is_empty(evd));
	for (i = 0; i < 3; i++)
		OK(post_number(evd, i));
	FAILS(post_number(evd, 9), QUEUE_FULL);
	EQUAL(number_of(await(rig, evd, DAT_SOFTWARE_EVENT)), 0);
	OK(post_number(evd, 3));
	FAILS(dat_evd_resize(evd, 2), INVALID_STATE);
	OK(dat_evd_resize(evd, 4));
	OK(post_number(evd, 4));
	for (i = 1; i <= 4; i++)
		EQUAL(number_of(await(rig, evd, DAT_SOFTWARE_EVENT)), i);
	TRUE(is_empty(evd));
}

static void dispatchers_check_their_arguments(struct rig *rig)
{
	struct dat_evd *evd = rig->client.receives;
	struct dat_ia *ia = rig->client.ia;

	BAD_ARG(dat_evd_kcreate(ia, 0, DAT_UPCALL_DISABLE, NULL, DAT_EVD_DTO_FLAG, &evd), 2);
	BAD_ARG(dat_evd_kcreate(ia, INT_MAX, DAT_UPCALL_DISABLE, NULL, DAT_EVD_DTO_FLAG, &evd), 2);
	BAD_ARG(dat_evd_kcreate(ia, 1, DAT_UPCALL_TEARDOWN, NULL, DAT_EVD_DTO_FLAG, &evd), 3);
	BAD_ARG(dat_evd_kcreate(ia, 1, DAT_UPCALL_MANY, NULL, DAT_EVD_DTO_FLAG, &evd), 4);
	BAD_ARG(dat_evd_kcreate(ia, 1, DAT_UPCALL_DISABLE, NULL, 0, &evd), 5);
	BAD_ARG(dat_evd_kcreate(ia, 1, DAT_UPCALL_DISABLE, NULL, DAT_EVD_DTO_FLAG, NULL), 6);
	BAD_ARG(dat_evd_modify_upcall(evd, 2, DAT_UPCALL_SAME), 2);
	BAD_ARG(dat_evd_modify_upcall(evd, DAT_UPCALL_MANY, &DAT_UPCALL_NULL), 3);
	BAD_ARG(dat_evd_resize(evd, 0), 2);
	BAD_ARG(dat_evd_dequeue(evd, NULL), 2);
	BAD_ARG(dat_evd_post_se(evd, NULL), 2);
	FAILS(post_number(evd, 0), INVALID_HANDLE);
}

static void take_turns(void *instance, const struct dat_event *event, bool more)
{
	struct watch *watch = instance;
	struct rig *rig = watch->rig;

	EQUAL(atomic_fetch_inc(&watch->entered), number_of(*event));
	usleep_range(100, 200);
	atomic_add(more, &watch->with_more);
	EQUAL(atomic_inc_return(&watch->left), atomic_read(&watch->entered));
}

static void single_upcalls_run_in_order(struct rig *rig)
{
	struct watch watch = { rig };

	watch_events(&watch, 50, DAT_UPCALL_SINGLE_INSTANCE, take_turns);
	await_count(rig, &watch.left, 50);
	EQUAL(atomic_read(&watch.with_more), 49);
	OK(dat_evd_free(watch.evd));
}

static void meet(void *instance, const struct dat_event *event, bool more)
{
	struct watch *watch = instance;

	atomic_inc(&watch->entered);
	await_count(watch->rig, &watch->entered, watch->quorum);
	atomic_inc(&watch->left);
}

static void many_upcalls_run_at_once(struct rig *rig)
{
	struct watch watch = { rig, .quorum = 8 };

	watch_events(&watch, 8, DAT_UPCALL_MANY, meet);
	await_count(rig, &watch.left, 8);
	OK(dat_evd_free(watch.evd));
}

static void linger(void *instance, const struct dat_event *event, bool more)
{
	struct watch *watch = instance;

	atomic_inc(&watch->entered);
	msleep(200);
	atomic_inc(&watch->left);
}

static void teardown_and_free_wait_for_upcalls(struct rig *rig)
{
	struct watch watch = { rig };

	watch_events(&watch, 1, DAT_UPCALL_SINGLE_INSTANCE, linger);
	await_count(rig, &watch.entered, 1);
	OK(dat_evd_modify_upcall(watch.evd, DAT_UPCALL_TEARDOWN, DAT_UPCALL_SAME));
	EQUAL(atomic_read(&watch.left), 1);

	OK(post_number(watch.evd, 1));
	msleep(50);
	EQUAL(atomic_read(&watch.entered), 1);
	OK(dat_evd_modify_upcall(watch.evd, DAT_UPCALL_SINGLE_INSTANCE, DAT_UPCALL_SAME));
	await_count(rig, &watch.entered, 2);
	OK(dat_evd_free(watch.evd));
	EQUAL(atomic_read(&watch.left), 2);
}

static void call_back_in(void *instance, const struct dat_event *event, bool more)
{
	struct watch *watch = instance;
	struct rig *rig = watch->rig;

	OK(dat_ep_free(new_ep(rig, &rig->client, NULL)));
	/* Each of these would wait for this very upcall. */
	FAILS(dat_evd_free(event->evd_handle), INVALID_STATE);
	FAILS(dat_evd_modify_upcall(event->evd_handle, DAT_UPCALL_TEARDOWN, NULL), INVALID_STATE);
	FAILS(dat_ia_close(rig->client.ia, DAT_CLOSE_ABRUPT_FLAG), INVALID_STATE);
	OK(dat_evd_modify_upcall(event->evd_handle, DAT_UPCALL_DISABLE, DAT_UPCALL_SAME));
	atomic_inc(&watch->left);
}

static void an_upcall_may_call_and_disable_itself(struct rig *rig)
{
	struct watch watch = { rig };

	watch_events(&watch, 2, DAT_UPCALL_SINGLE_INSTANCE, call_back_in);
	await_count(rig, &watch.left, 1);
	msleep(50);
	EQUAL(number_of(await(rig, watch.evd, DAT_SOFTWARE_EVENT)), 1);
	OK(dat_evd_free(watch.evd));
}

static void count_event(void *instance, const struct dat_event *event, bool more)
{
	atomic_inc(instance);
}

/* Returns once the completion is in the dispatcher. */
static void send_unsignalled(struct rig *rig)
{
	unsigned long start = jiffies;
	bool idle = false;

	OK(post_recv(&rig->server, 0, 0, 1));
	OK(dat_ep_post_send(rig->client.ep, 0, NULL, cookie(1), DAT_COMPLETION_UNSIGNALLED_FLAG));
	while (!idle && rig_pause(rig, start))
		OK(dat_ep_get_status(rig->client.ep, NULL, NULL, &idle));
}

static void unsignalled_completions_start_no_upcall(struct rig *rig)
{
	struct dat_ep_attr attr = {
		.max_request_dtos = 4,
		.max_request_iov = 1,
		.request_completion_flags = DAT_COMPLETION_UNSIGNALLED_FLAG,
	};
	struct side *side = &rig->client;
	atomic_t seen = ATOMIC_INIT(0);
	struct dat_upcall_object upcall = { &seen, count_event };

	side->ep = new_ep(rig, side, &attr);
	join_sides(rig);
	OK(dat_evd_modify_upcall(side->requests, DAT_UPCALL_SINGLE_INSTANCE, &upcall));
	send_unsignalled(rig);
	msleep(50);
	EQUAL(atomic_read(&seen), 0);
	OK(post_recv(&rig->server, 0, 0, 2));
	OK(post_send(side, 0, 0, 2));
	await_count(rig, &seen, 2);

	/* Unless they fill the dispatcher, which could then take no event that would start one. */
	send_unsignalled(rig);
	OK(dat_evd_resize(side->requests, 1));
	await_count(rig, &seen, 3);
	OK(dat_evd_modify_upcall(side->requests, DAT_UPCALL_TEARDOWN, &DAT_UPCALL_NULL));
}

static void an_overflow_is_reported(struct rig *rig)
{
	struct side *side = &rig->client;
	struct dat_event event;
	int i;

	OK(dat_evd_resize(side->receives, 2));
	for (i = 0; i < 4; i++)
		OK(post_recv(side, 0, 1, i));
	OK(dat_ep_free(side->ep));
	event = await(rig, side->async, DAT_ASYNC_ERROR_EVD_OVERFLOW);
	TRUE(event.event_data.asynch_error_event_data.dat_handle == side->receives);
	await_dto(rig, side->receives, 0, DAT_DTO_ERR_FLUSHED);
	await_dto(rig, side->receives, 1, DAT_DTO_ERR_FLUSHED);
	TRUE(is_empty(side->receives) && is_empty(side->async));
}

const struct test_case upcall_cases[] = {
	CASE(a_dispatcher_is_a_queue),
	CASE(dispatchers_check_their_arguments),
	CASE(single_upcalls_run_in_order),
	CASE(many_upcalls_run_at_once),
	CASE(teardown_and_free_wait_for_upcalls),
	CASE(an_upcall_may_call_and_disable_itself),
	CASE(unsignalled_completions_start_no_upcall),
	CASE(an_overflow_is_reported),
	{ }
};
