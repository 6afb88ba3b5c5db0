// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Sends, receives, writes and reads. */

#include "rig.h"

static void segments_are_gathered_and_scattered(struct rig *rig)
{
	struct side *client = &rig->client, *server = &rig->server;
	struct dat_lmr_triplet from[] = {
		local(&client->region, 0, 1), { }, local(&client->region, 1, 8999),
	};
	struct dat_lmr_triplet into[] = {
		local(&server->region, 20000, 5000), local(&server->region, 3, 6000),
	};
	struct dat_rmr_triplet far = remote(&client->region, 0, 9000);

	fill_pattern(client->memory, 9000, 5);
	OK(dat_ep_post_recv(server->ep, 2, into, cookie(1), 0));
	join_sides(rig);
	OK(dat_ep_post_send(client->ep, 3, from, cookie(2), 0));
	EQUAL(await_dto(rig, client->requests, 2, DAT_DTO_SUCCESS), 9000);
	EQUAL(await_dto(rig, server->receives, 1, DAT_DTO_SUCCESS), 9000);
	TRUE(!memcmp(server->memory + 20000, client->memory, 5000));
	TRUE(!memcmp(server->memory + 3, client->memory + 5000, 4001));

	fill_pattern(client->memory, 9000, 6);
	OK(dat_ep_post_rdma_read(server->ep, 2, into, cookie(3), &far, 0));
	EQUAL(await_dto(rig, server->requests, 3, DAT_DTO_SUCCESS), 9000);
	TRUE(!memcmp(server->memory + 20000, client->memory, 5000));
	TRUE(!memcmp(server->memory + 3, client->memory + 5000, 4001));

	far = remote(&server->region, 10000, 9500);
	OK(dat_ep_post_rdma_write(client->ep, 3, from, cookie(4), &far, 0));
	EQUAL(await_dto(rig, client->requests, 4, DAT_DTO_SUCCESS), 9000);
	TRUE(has_pattern(server->memory + 10000, 9000, 6) && !server->memory[19000]);
}

static void posting_checks_its_arguments(struct rig *rig)
{
	struct side *side = &rig->client;
	struct dat_lmr_triplet iov[5] = { local(&side->region, 0, 10) };
	struct dat_rmr_triplet far = remote(&rig->server.region, 0, 9);

	FAILS(post_send(side, 0, 1, 0), INVALID_STATE);
	join_sides(rig);
	BAD_ARG(dat_ep_post_send(side->ep, -1, iov, cookie(0), 0), 2);
	BAD_ARG(dat_ep_post_send(side->ep, 5, iov, cookie(0), 0), 2);
	BAD_ARG(dat_ep_post_recv(side->ep, 5, iov, cookie(0), 0), 2);
	BAD_ARG(dat_ep_post_send(side->ep, 1, NULL, cookie(0), 0), 3);
	BAD_ARG(dat_ep_post_send(side->ep, 1, iov, cookie(0), 0x80), 5);
	BAD_ARG(dat_ep_post_recv(side->ep, 1, iov, cookie(0), DAT_COMPLETION_SUPPRESS_FLAG), 5);
	BAD_ARG(dat_ep_post_rdma_read(side->ep, 1, iov, cookie(0), NULL, 0), 5);
	BAD_ARG(post_send(side, SIDE_SIZE - 1, 2, 0), 3);
	BAD_ARG(post_send(side, -1, 2, 0), 3);
	BAD_ARG(post_recv(side, 1, U64_MAX, 0), 3);
	FAILS(dat_ep_post_rdma_write(side->ep, 1, iov, cookie(0), &far, 0), LENGTH_ERROR);
	far.segment_length = 11;
	FAILS(dat_ep_post_rdma_read(side->ep, 1, iov, cookie(0), &far, 0), LENGTH_ERROR);
	expect_traffic(rig);
}

static void queues_fill_and_wrap_in_order(struct rig *rig)
{
	struct side *client = &rig->client, *server = &rig->server;
	int allocated = 0, lap, i;

	join_sides(rig);
	for (lap = 0; lap < 3; lap++) {
		for (i = 0; i < 64; i++)
			OK(post_recv(server, i * 100, 100, i));
		FAILS(post_recv(server, 0, 1, 64), INSUFFICIENT_RESOURCES);
		OK(dat_ep_recv_query(server->ep, &allocated, NULL));
		EQUAL(allocated, 64);
		fill_pattern(client->memory, 100, lap);
		for (i = 0; i < 64; i++)
			OK(post_send(client, 0, i, i));
		for (i = 0; i < 64; i++) {
			EQUAL(await_dto(rig, server->receives, i, DAT_DTO_SUCCESS), i);
			await_dto(rig, client->requests, i, DAT_DTO_SUCCESS);
			TRUE(has_pattern(server->memory + i * 100, i, lap));
		}
	}
	/* With no receive to take them, these stay. */
	for (i = 0; i < 64; i++)
		OK(post_send(client, 0, 1, i));
	FAILS(post_send(client, 0, 1, 64), INSUFFICIENT_RESOURCES);
}

static void completion_flags_are_honoured(struct rig *rig)
{
	struct dat_ep_attr attr = {
		.max_recv_dtos = 2,
		.max_recv_iov = 1,
		.recv_completion_flags = DAT_COMPLETION_SOLICITED_WAIT_FLAG,
	};
	struct side *client = &rig->client, *server = &rig->server;

	server->ep = new_ep(rig, server, &attr);
	join_sides(rig);
	OK(post_recv(server, 0, 0, 1));
	OK(post_recv(server, 0, 0, 2));
	OK(dat_ep_post_send(client->ep, 0, NULL, cookie(3), DAT_COMPLETION_SUPPRESS_FLAG));
	OK(dat_ep_post_send(client->ep, 0, NULL, cookie(4), DAT_COMPLETION_SOLICITED_WAIT_FLAG |
			    DAT_COMPLETION_BARRIER_FENCE_FLAG));
	await_dto(rig, client->requests, 4, DAT_DTO_SUCCESS);
	await_dto(rig, server->receives, 1, DAT_DTO_SUCCESS);
	await_dto(rig, server->receives, 2, DAT_DTO_SUCCESS);

	/* The server has allowed no reads. */
	FAILS(post_read(client, 0, remote(&server->region, 0, 1), 5), INSUFFICIENT_RESOURCES);
	/* A failure is never suppressed. */
	OK(dat_ep_post_send(client->ep, 0, NULL, cookie(6), DAT_COMPLETION_SUPPRESS_FLAG));
	OK(dat_ep_disconnect(client->ep, DAT_CLOSE_ABRUPT_FLAG));
	await_dto(rig, client->requests, 6, DAT_DTO_ERR_FLUSHED);
}

static void endpoints_share_a_receive_queue(struct rig *rig)
{
	struct dat_srq_attr attr = { .max_recv_dtos = 3, .max_recv_iov = 1 };
	struct side *client = &rig->client, *server = &rig->server;
	struct dat_srq_param param = { };
	struct dat_srq *srq = NULL;
	struct dat_lmr_triplet iov;
	struct dat_event event;
	int i;

	OK(dat_srq_create(server->ia, server->pz, &attr, &srq));
	for (i = 0; i < 3; i++) {
		iov = local(&server->region, i * 100, 100);
		OK(dat_srq_post_recv(srq, 1, &iov, cookie(i)));
	}
	FAILS(dat_srq_post_recv(srq, 1, &iov, cookie(3)), INSUFFICIENT_RESOURCES);
	FAILS(dat_srq_resize(srq, 2), INVALID_STATE);
	BAD_ARG(dat_srq_set_lw(srq, 4), 2);
	OK(dat_srq_set_lw(srq, 2));

	for (i = 0; i < 2; i++) {
		TRUE(is_empty(server->async));
		client->ep = new_ep(rig, client, NULL);
		OK(dat_ep_create_with_srq(server->ia, server->pz, server->receives, NULL,
					  server->connections, srq, NULL, &server->ep));
		join_sides(rig);
		fill_pattern(client->memory, 50, i);
		OK(post_send(client, 0, 50, i));
		EQUAL(await_dto(rig, server->receives, i, DAT_DTO_SUCCESS), 50);
		TRUE(has_pattern(server->memory + i * 100, 50, i));
	}
	event = await(rig, server->async, DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR);
	EQUAL(event.event_data.asynch_error_event_data.reason, DAT_SRQ_LOW_WATERMARK_EVENT);
	FAILS(post_recv(server, 0, 1, 0), INVALID_STATE);
	FAILS(dat_srq_free(srq), INVALID_STATE);
	OK(dat_ep_free(server->ep));
	OK(dat_srq_resize(srq, 2));
	OK(dat_srq_query(srq, DAT_SRQ_FIELD_ALL, &param));
	TRUE(param.outstanding_dto_count == 1 && param.max_recv_dtos == 2);
}

const struct test_case transfer_cases[] = {
	CASE(segments_are_gathered_and_scattered),
	CASE(posting_checks_its_arguments),
	CASE(queues_fill_and_wrap_in_order),
	CASE(completion_flags_are_honoured),
	CASE(endpoints_share_a_receive_queue),
	{ }
};
