/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Posting work, its completions, shared queues and watermarks. */
#include "side.h"

#include <pthread.h>

enum {
	THREADS = 4,
	ROUNDS = 500,
};

static void segments_are_gathered_and_scattered(void)
{
	join();
	DAT_LMR_TRIPLET from[] = { *LOCAL(client, 4, 4), *LOCAL(client, 0, 4) };
	DAT_LMR_TRIPLET to[] = { *LOCAL(server, 0, 2), *LOCAL(server, 100, 60) };

	strcpy(client.buffer, "5678"
			      "1234");
	OK(dat_ep_post_recv(server.ep, 2, to, COOKIE(1), 0));
	OK(dat_ep_post_send(client.ep, 2, from, COOKIE(2), 0));
	CHECK(COMPLETES(server.receives, 1, SUCCESS).transfered_length == 8);
	CHECK(COMPLETES(client.requests, 2, SUCCESS).operation == DAT_DTO_SEND);
	CHECK(!strcmp(server.buffer, "12") && !strcmp(server.buffer + 100, "345678"));
	OK(dat_ep_post_rdma_write(client.ep, 2, from, COOKIE(3), REMOTE(server, 200, 8), 0));
	OK(dat_ep_post_rdma_read(client.ep, 1, LOCAL(client, 300, 8), COOKIE(4),
				 REMOTE(server, 200, 8), DAT_COMPLETION_BARRIER_FENCE_FLAG));
	CHECK(COMPLETES(client.requests, 3, SUCCESS).operation == DAT_DTO_RDMA_WRITE);
	CHECK(COMPLETES(client.requests, 4, SUCCESS).transfered_length == 8);
	CHECK(!strcmp(client.buffer + 300, "12345678"));
	OK(dat_ep_post_recv(server.ep, 0, NULL, COOKIE(5), 0));
	OK(dat_ep_post_send(client.ep, 0, NULL, COOKIE(6), 0));
	CHECK(COMPLETES(server.receives, 5, SUCCESS).transfered_length == 0);
}

static void bad_posts_are_refused(void)
{
	DAT_COUNT depth;

	join();
	GIVES(dat_ep_post_send(client.ep, -1, LOCAL(client, 0, 1), COOKIE(0), 0),
	      INVALID_PARAMETER);
	GIVES(dat_ep_post_send(client.ep, 1000, LOCAL(client, 0, 1), COOKIE(0), 0),
	      INVALID_PARAMETER);
	GIVES(dat_ep_post_send(client.ep, 1, NULL, COOKIE(0), 0), INVALID_PARAMETER);
	GIVES(dat_ep_post_recv(client.ep, 1, NULL, COOKIE(0), 0), INVALID_PARAMETER);
	GIVES(dat_ep_post_send(client.ep, 1, LOCAL(client, 0, 1), COOKIE(0), 1 << 20),
	      INVALID_PARAMETER);
	GIVES(dat_ep_post_rdma_read(client.ep, 1, LOCAL(client, 0, 1), COOKIE(0), NULL, 0),
	      INVALID_PARAMETER);
	GIVES(dat_ep_post_send(client.ep, 1, LOCAL(client, 0, UINT32_MAX), COOKIE(0), 0),
	      LENGTH_ERROR);
	depth = attr_of(client.ep).max_recv_dtos;
	for (DAT_COUNT index = 0; index < depth; index++) {
		OK(dat_ep_post_recv(client.ep, 1, LOCAL(client, 0, 8), COOKIE(index), 0));
		OK(dat_ep_post_send(client.ep, 1, LOCAL(client, 0, 8), COOKIE(index), 0));
	}
	GIVES(dat_ep_post_recv(client.ep, 1, LOCAL(client, 0, 8), COOKIE(0), 0),
	      INSUFFICIENT_RESOURCES);
	GIVES(dat_ep_post_send(client.ep, 1, LOCAL(client, 0, 8), COOKIE(0), 0),
	      INSUFFICIENT_RESOURCES);
	OK(dat_ep_free(client.ep));
	for (DAT_COUNT index = 0; index < depth; index++) {
		COMPLETES(client.receives, index, ERR_FLUSHED);
		COMPLETES(client.requests, index, ERR_FLUSHED);
	}
}

static void suppressed_work_never_fills_the_queue(void)
{
	DAT_BOOLEAN idle = DAT_FALSE;

	join();
	for (unsigned done = 0; done < 1000;) {
		DAT_RETURN status =
			dat_ep_post_rdma_write(client.ep, 1, LOCAL(client, 0, 8), COOKIE(0),
					       REMOTE(server, 0, 8), DAT_COMPLETION_SUPPRESS_FLAG);

		CHECK(!status || DAT_GET_TYPE(status) == DAT_INSUFFICIENT_RESOURCES);
		done += !status;
	}
	while (!idle)
		OK(dat_ep_get_status(client.ep, NULL, NULL, &idle));
	CHECK(stays_empty(client.requests));
}

static void a_failure_breaks_the_connection(void)
{
	DAT_EVENT event;
	DAT_COUNT more;

	join();
	OK(dat_ep_post_recv(client.ep, 1, LOCAL(client, 0, 8), COOKIE(1), 0));
	OK(dat_ep_post_rdma_write(client.ep, 1, LOCAL(client, 0, 8), COOKIE(2),
				  REMOTE(server, BUFFER_SIZE - 4, 8),
				  DAT_COMPLETION_SUPPRESS_FLAG));
	COMPLETES(client.requests, 2, ERR_REMOTE_ACCESS);
	COMPLETES(client.receives, 1, ERR_FLUSHED);
	OK(dat_evd_wait(client.connections, PATIENCE, 1, &event, &more));
	CHECK(state_of(client.ep) == DAT_EP_STATE_DISCONNECTED);
	OK(dat_evd_wait(server.connections, PATIENCE, 1, &event, &more));
	CHECK(state_of(server.ep) == DAT_EP_STATE_DISCONNECTED);
}

static void an_endpoint_is_changed_before_it_connects(void)
{
	DAT_EP_PARAM param = { .ep_attr.max_recv_dtos = 100 };

	open_both();
	OK(dat_ep_modify(server.ep, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &param));
	for (int index = 0; index < 99; index++)
		OK(dat_ep_post_recv(server.ep, 1, LOCAL(server, 0, 8), COOKIE(index), 0));
	param.ep_attr.max_recv_dtos = 200;
	GIVES(dat_ep_modify(server.ep, DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &param), INVALID_STATE);
	GIVES(dat_ep_modify(server.ep, DAT_EP_FIELD_EP_STATE, &param), INVALID_PARAMETER);
	param.ep_attr.max_request_dtos = INT32_MAX;
	GIVES(dat_ep_modify(client.ep, DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_DTOS, &param),
	      INVALID_PARAMETER);
	connect_eps(client.ep, server.ep);
	/* More than the dispatcher is long, and none is lost. */
	for (int index = 0; index < 99; index++) {
		OK(dat_ep_post_send(client.ep, 1, LOCAL(client, 0, 8), COOKIE(index), 0));
		COMPLETES(client.requests, index, SUCCESS);
	}
	for (int index = 0; index < 99; index++)
		COMPLETES(server.receives, index, SUCCESS);
}

static DAT_SRQ_HANDLE join_shared(DAT_COUNT buffers)
{
	DAT_SRQ_HANDLE srq;

	open_both();
	OK(dat_srq_create(server.ia, server.pz, &(DAT_SRQ_ATTR){ buffers, 1, 0 }, &srq));
	OK(dat_ep_create_with_srq(server.ia, server.pz, server.receives, server.requests,
				  server.connections, srq, NULL, &server.ep));
	for (DAT_COUNT index = 0; index < buffers; index++)
		OK(dat_srq_post_recv(srq, 1, LOCAL(server, 8 * index, 8), COOKIE(index)));
	connect_eps(client.ep, server.ep);
	return srq;
}

static void send_some(unsigned count)
{
	while (count--) {
		OK(dat_ep_post_send(client.ep, 1, LOCAL(client, 0, 8), COOKIE(0), 0));
		COMPLETES(client.requests, 0, SUCCESS);
	}
}

static DAT_ASYNCH_ERROR_EVENT_DATA next_warning(void)
{
	return EXPECT(server.async, ASYNC_ERROR_PROVIDER_INTERNAL_ERROR)
		.event_data.asynch_error_event_data;
}

static void a_shared_queue_is_counted_and_resized(void)
{
	DAT_SRQ_HANDLE srq = join_shared(4);
	DAT_SRQ_PARAM param;
	DAT_COUNT held;

	GIVES(dat_srq_post_recv(srq, 1, LOCAL(server, 0, 8), COOKIE(4)), INSUFFICIENT_RESOURCES);
	GIVES(dat_ep_post_recv(server.ep, 1, LOCAL(server, 0, 8), COOKIE(4), 0), INVALID_STATE);
	send_some(3);
	CHECK(COMPLETES(server.receives, 0, SUCCESS).ep_handle == server.ep);
	do
		OK(dat_ep_recv_query(server.ep, &held, NULL));
	while (held < 2);
	OK(dat_srq_query(srq, DAT_SRQ_FIELD_ALL, &param));
	CHECK(held == 2 && param.available_dto_count == 1 && param.outstanding_dto_count == 3);
	GIVES(dat_srq_resize(srq, 2), INVALID_STATE);
	OK(dat_srq_resize(srq, 100));
	for (int index = 4; index < 100; index++)
		OK(dat_srq_post_recv(srq, 1, LOCAL(server, 0, 8), COOKIE(index)));
	send_some(97);
	GIVES(dat_srq_free(srq), INVALID_STATE);
	OK(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
	CHECK(EXPECT(server.async, ASYNC_ERROR_EP_BROKEN)
		      .event_data.asynch_error_event_data.dat_handle == server.ep);
	OK(dat_ep_free(server.ep));
	OK(dat_srq_free(srq));
	for (int index = 1; index < 100; index++)
		COMPLETES(server.receives, index, SUCCESS);
}

static void a_shared_queue_runs_low(void)
{
	DAT_SRQ_HANDLE srq = join_shared(8);
	DAT_ASYNCH_ERROR_EVENT_DATA warning;

	GIVES(dat_srq_set_lw(srq, 9), INVALID_PARAMETER);
	OK(dat_srq_set_lw(srq, 4));
	send_some(4);
	CHECK(stays_empty(server.async));
	send_some(2);
	warning = next_warning();
	CHECK(warning.dat_handle == srq && warning.reason == DAT_SRQ_LOW_WATERMARK_EVENT);
	CHECK(stays_empty(server.async));
	OK(dat_srq_set_lw(srq, 4));
	CHECK(next_warning().dat_handle == srq);
}

static void an_endpoint_takes_too_many_shared_buffers(void)
{
	DAT_ASYNCH_ERROR_EVENT_DATA warning;

	join_shared(8);
	OK(dat_ep_set_watermark(server.ep, 2, 4));
	send_some(2);
	CHECK(stays_empty(server.async));
	send_some(2);
	warning = next_warning();
	CHECK(warning.dat_handle == server.ep &&
	      warning.reason == DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
	CHECK(stays_empty(server.async) && stays_empty(server.connections));
	OK(dat_ep_post_send(client.ep, 1, LOCAL(client, 0, 8), COOKIE(0), 0));
	EXPECT(server.connections, CONNECTION_EVENT_BROKEN);
}

static void watermarks_count_an_endpoints_own_buffers(void)
{
	DAT_COUNT buffers, span;

	join();
	OK(dat_ep_set_watermark(server.ep, 1, DAT_WATERMARK_INFINITE));
	for (int index = 0; index < 2; index++)
		OK(dat_ep_post_recv(server.ep, 1, LOCAL(server, 0, 8), COOKIE(index), 0));
	CHECK(next_warning().reason == DAT_SRQ_SOFT_HIGH_WATERMARK_EVENT);
	OK(dat_ep_recv_query(server.ep, &buffers, &span));
	CHECK(buffers == 2 && span == 2);
}

static _Atomic unsigned seen[THREADS * ROUNDS], seen_count;

/* Every thread posts to one endpoint, dequeues from one dispatcher, and makes objects meanwhile. */
static void *post_and_dequeue(void *argument)
{
	uintptr_t first = (uintptr_t)argument * ROUNDS, next = first;
	DAT_EVENT event;

	while (seen_count < ARRAY_SIZE(seen)) {
		if (next < first + ROUNDS &&
		    !dat_ep_post_rdma_write(client.ep, 1, LOCAL(client, 0, 512), COOKIE(next),
					    REMOTE(server, 0, 512), 0) &&
		    ++next % 50 == 0)
			OK(dat_ep_free(new_ep(&client, NULL)));
		if (dat_evd_dequeue(client.requests, &event))
			continue;
		CHECK(!event.event_data.dto_completion_event_data.status);
		CHECK(!seen[event.event_data.dto_completion_event_data.user_cookie.as_64]++);
		seen_count++;
	}
	return NULL;
}

static void threads_share_an_endpoint(void)
{
	pthread_t threads[THREADS];

	join();
	for (uintptr_t index = 0; index < THREADS; index++)
		CHECK(!pthread_create(&threads[index], NULL, post_and_dequeue, (void *)index));
	for (size_t index = 0; index < THREADS; index++)
		pthread_join(threads[index], NULL);
	CHECK(stays_empty(client.requests));
}

const struct test_case transfer_cases[] = {
	CASE(segments_are_gathered_and_scattered),
	CASE(bad_posts_are_refused),
	CASE(suppressed_work_never_fills_the_queue),
	CASE(a_failure_breaks_the_connection),
	CASE(an_endpoint_is_changed_before_it_connects),
	CASE(a_shared_queue_is_counted_and_resized),
	CASE(a_shared_queue_runs_low),
	CASE(an_endpoint_takes_too_many_shared_buffers),
	CASE(watermarks_count_an_endpoints_own_buffers),
	CASE(threads_share_an_endpoint),
	{ 0 },
};
