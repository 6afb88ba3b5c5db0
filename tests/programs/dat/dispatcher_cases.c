/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Event dispatchers and notification objects. */
#include "side.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>

static DAT_RETURN post_number(DAT_EVD_HANDLE evd, uintptr_t number)
{
	return dat_evd_post_se(
		evd, &(DAT_EVENT){ DAT_SOFTWARE_EVENT,
				   .event_data.software_event_data.pointer = (void *)number });
}

static void software_events_thresholds_and_lengths(void)
{
	DAT_EVD_HANDLE evd;
	DAT_EVD_PARAM param;
	DAT_EVENT event;
	DAT_COUNT more;

	open_side(&client);
	evd = new_evd(&client, 2, DAT_EVD_SOFTWARE_FLAG);
	GIVES(dat_evd_dequeue(evd, &event), QUEUE_EMPTY);
	OK(post_number(evd, 0));
	GIVES(dat_evd_wait(evd, MOMENT, 2, &event, &more), TIMEOUT_EXPIRED);
	CHECK(more == 1);
	GIVES(dat_evd_wait(evd, 0, 3, &event, &more), INVALID_PARAMETER);
	OK(post_number(evd, 1));
	GIVES(post_number(evd, 2), QUEUE_FULL);
	GIVES(dat_evd_resize(evd, 1), INVALID_STATE);
	OK(dat_evd_resize(evd, 100));
	OK(dat_evd_query(evd, DAT_EVD_FIELD_ALL, &param));
	CHECK(param.evd_qlen == 100 && param.evd_state & DAT_EVD_STATE_ENABLED);
	for (uintptr_t number = 2; number < 100; number++)
		OK(post_number(evd, number));
	for (uintptr_t number = 0; number < 100; number++) {
		OK(dat_evd_wait(evd, 0, 100 - number, &event, &more));
		CHECK(event.event_data.software_event_data.pointer == (void *)number);
	}
	GIVES(dat_evd_free(client.requests), INVALID_STATE);
	GIVES(dat_evd_free(client.async), INVALID_STATE);
}

static void *wait_for_ever(void *evd)
{
	DAT_RETURN status;
	DAT_EVENT event;
	DAT_COUNT more;

	do
		status = dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &more);
	while (DAT_GET_SUBTYPE(status) == DAT_INVALID_STATE_EVD_WAITER);
	return (void *)(uintptr_t)status;
}

static pthread_t start_waiter(DAT_EVD_HANDLE evd)
{
	pthread_t thread;
	DAT_EVENT event;
	DAT_COUNT more;

	CHECK(!pthread_create(&thread, NULL, wait_for_ever, evd));
	while (DAT_GET_SUBTYPE(dat_evd_wait(evd, 0, 1, &event, &more)) !=
	       DAT_INVALID_STATE_EVD_WAITER)
		usleep(100);
	return thread;
}

static DAT_RETURN result_of(pthread_t thread)
{
	void *status;

	CHECK(!pthread_join(thread, &status));
	return (uintptr_t)status;
}

static void a_waiter_is_woken_in_every_way(void)
{
	open_side(&client);
	for (int with_queue = 0; with_queue < 2; with_queue++) {
		DAT_EVD_HANDLE evd = new_evd(
			&client, 4, DAT_EVD_SOFTWARE_FLAG | (with_queue ? DAT_EVD_DTO_FLAG : 0));
		pthread_t waiter = start_waiter(evd);

		OK(post_number(evd, 1));
		OK(result_of(waiter));
		waiter = start_waiter(evd);
		OK(dat_evd_set_unwaitable(evd));
		OK(dat_evd_clear_unwaitable(evd));
		GIVES(result_of(waiter), INVALID_STATE);
		waiter = start_waiter(evd);
		OK(dat_evd_free(evd));
		GIVES(result_of(waiter), ABORT);
	}
	pthread_t last = start_waiter(client.receives);

	close_side(&client);
	GIVES(result_of(last), ABORT);
}

static void send_one(DAT_COMPLETION_FLAGS flags)
{
	OK(dat_ep_post_recv(server.ep, 1, LOCAL(server, 0, 8), COOKIE(1), 0));
	OK(dat_ep_post_send(client.ep, 1, LOCAL(client, 0, 8), COOKIE(2), flags));
	COMPLETES(client.requests, 2, SUCCESS);
}

static void only_a_solicited_message_wakes_the_waiter(void)
{
	DAT_EP_PARAM param = { .ep_attr.recv_completion_flags =
				       DAT_COMPLETION_SOLICITED_WAIT_FLAG };
	pthread_t waiter;

	open_both();
	OK(dat_ep_modify(server.ep, DAT_EP_FIELD_EP_ATTR_RECV_COMPLETION_FLAGS, &param));
	connect_eps(client.ep, server.ep);
	waiter = start_waiter(server.receives);
	send_one(0);
	usleep(MOMENT);
	CHECK(pthread_tryjoin_np(waiter, NULL));
	send_one(DAT_COMPLETION_SOLICITED_WAIT_FLAG);
	OK(result_of(waiter));
}

static void completions_come_before_the_disconnection(void)
{
	DAT_EVD_HANDLE all;

	open_both();
	all = new_evd(&server, 8, DAT_EVD_DEFAULT_FLAG);
	server.connections = server.receives = all;
	connect_eps(client.ep, server.ep = new_ep(&server, NULL));
	send_one(0);
	OK(dat_ep_disconnect(client.ep, DAT_CLOSE_GRACEFUL_FLAG));
	while (state_of(server.ep) != DAT_EP_STATE_DISCONNECTED)
		usleep(100);
	COMPLETES(all, 1, SUCCESS);
	EXPECT(all, CONNECTION_EVENT_DISCONNECTED);
}

static void a_notification_object_names_the_dispatcher(void)
{
	DAT_EVD_HANDLE triggered, software;
	DAT_CNO_HANDLE cno;
	DAT_EVENT event;

	join();
	OK(dat_cno_create(server.ia, DAT_OS_WAIT_PROXY_AGENT_NULL, &cno));
	OK(dat_evd_create(server.ia, 4, cno, DAT_EVD_SOFTWARE_FLAG, &software));
	OK(dat_evd_modify_cno(server.receives, cno));
	GIVES(dat_cno_wait(cno, MOMENT, &triggered), QUEUE_EMPTY);
	for (int round = 0; round < 20; round++) {
		send_one(0);
		send_one(0);
		for (int taken = 0; taken < 2; taken++) {
			OK(dat_cno_wait(cno, PATIENCE, &triggered));
			CHECK(triggered == server.receives);
			OK(dat_evd_dequeue(triggered, &event));
		}
	}
	OK(dat_evd_disable(software));
	OK(post_number(software, 1));
	GIVES(dat_cno_wait(cno, 0, &triggered), QUEUE_EMPTY);
	OK(dat_evd_enable(software));
	OK(dat_cno_wait(cno, 0, &triggered));
	CHECK(triggered == software);
	GIVES(dat_cno_free(cno), INVALID_STATE);
	OK(dat_evd_free(software));
	OK(dat_evd_modify_cno(server.receives, DAT_HANDLE_NULL));
	OK(dat_cno_free(cno));
	exchange(client.ep, server.ep);
}

static void a_notification_object_with_a_descriptor(void)
{
	struct pollfd watched = { .events = POLLIN };
	DAT_EVD_HANDLE triggered;
	DAT_CNO_PARAM param;
	DAT_CNO_HANDLE cno;

	join();
	OK(dat_cno_fd_create(server.ia, &watched.fd, &cno));
	OK(dat_cno_query(cno, DAT_CNO_FIELD_ALL, &param));
	CHECK(param.proxy_type == DAT_PROXY_TYPE_FD && param.proxy.fd == watched.fd);
	OK(dat_evd_modify_cno(server.receives, cno));
	for (int round = 0; round < 3; round++) {
		CHECK(poll(&watched, 1, 0) == 0);
		send_one(0);
		CHECK(poll(&watched, 1, PATIENCE / 1000) == 1);
		OK(dat_cno_trigger(cno, &triggered));
		COMPLETES(triggered, 1, SUCCESS);
	}
}

static DAT_CNO_HANDLE agents_cno;

static void agent(void *called, DAT_EVD_HANDLE evd)
{
	DAT_EVENT event;

	OK(dat_cno_modify_agent(agents_cno, (DAT_OS_WAIT_PROXY_AGENT){ called, agent }));
	GIVES(dat_ia_close(server.ia, DAT_CLOSE_ABRUPT_FLAG), INVALID_STATE);
	CHECK(state_of(server.ep) == DAT_EP_STATE_CONNECTED);
	while (!dat_evd_dequeue(evd, &event))
		sem_post(called);
}

static void an_agent_is_called_and_may_call(void)
{
	static sem_t called;

	join();
	sem_init(&called, 0, 0);
	OK(dat_cno_create(server.ia, (DAT_OS_WAIT_PROXY_AGENT){ &called, agent }, &agents_cno));
	OK(dat_evd_modify_cno(server.receives, agents_cno));
	for (int round = 0; round < 20; round++) {
		send_one(0);
		CHECK(!sem_wait(&called));
	}
	/* The agent's thread runs this adapter's timers too, so by then it has returned. */
	OK(dat_ep_connect(new_ep(&server, NULL), (void *)&server.address, server.qualifier, 1, 0,
			  NULL, 0, 0));
	EXPECT(server.connections, CONNECTION_EVENT_TIMED_OUT);
}

const struct test_case dispatcher_cases[] = {
	CASE(software_events_thresholds_and_lengths),
	CASE(a_waiter_is_woken_in_every_way),
	CASE(only_a_solicited_message_wakes_the_waiter),
	CASE(completions_come_before_the_disconnection),
	CASE(a_notification_object_names_the_dispatcher),
	CASE(a_notification_object_with_a_descriptor),
	CASE(an_agent_is_called_and_may_call),
	{ 0 },
};
