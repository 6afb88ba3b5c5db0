/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The MX layer, between two endpoints of this host. */
#include "harness/unit.h"
#include "mx/mx.h"

#include <errno.h>

enum {
	LARGE = 300000,
	SERVER_ID = 9,
};

static struct mx_endpoint *server, *client;
static struct mx_peer *to_server, *to_client;
static struct mx_request requests[8];
static char source[LARGE], sink[LARGE + 1];
static struct iovec source_piece = { source, LARGE }, sink_piece = { sink, LARGE };
static enum mx_verdict verdict;
static unsigned unexpected_count;
static int lost_status;

static struct span of(struct iovec *piece, size_t offset, size_t length)
{
	return span_slice(span_of(piece, 1), offset, length);
}

static bool called(void *context UNUSED, struct mx_peer *peer)
{
	to_client = peer;
	return true;
}

static void lost(void *context UNUSED, struct mx_peer *peer UNUSED,
		 const struct rdma_failure *failure)
{
	lost_status = failure->status;
}

/* Posts a receive for the bits 0xf00. */
static enum mx_verdict unexpected(void *context UNUSED, struct mx_peer *peer, uint64_t bits,
				  const void *data, size_t length)
{
	unexpected_count++;
	assert_true(data ? memcmp(data, source, length) == 0 : length > 4096);
	if (bits == 0xf00)
		mx_receive(&requests[7], server,
			   &(struct mx_match){ bits, UINT64_MAX, peer, false },
			   of(&sink_piece, 0, length));
	return verdict;
}

static int set_up(void **state UNUSED)
{
	struct mx_config config = { .id = SERVER_ID,
				    .handlers = { called, NULL, lost, unexpected } };
	struct error error;

	for (size_t i = 0; i < LARGE; i++)
		source[i] = (char)(1 + i % 251);
	memset(sink, 0, sizeof(sink));
	memset(requests, 0, sizeof(requests));
	verdict = MX_KEEP;
	unexpected_count = lost_status = 0;
	assert_int_equal(mx_open(&server, &config, &error), 0);
	config = (struct mx_config){ .board = MX_ANY_BOARD,
				     .id = MX_ANY_ENDPOINT,
				     .eager_size = 8192 };
	assert_int_equal(mx_open(&client, &config, &error), 0);
	return mx_connect(&to_server, client, mx_config_of(server)->address, SERVER_ID, 2000,
			  &error);
}

static int tear_down(void **state UNUSED)
{
	mx_close(client);
	mx_close(server);
	return 0;
}

/* Lets both sides work, without collecting anything. */
static void turn(void)
{
	struct mx_request never = { 0 };

	mx_wait(client, &never, 1);
	mx_test(server, &never);
}

static void finish(struct mx_endpoint *endpoint, struct mx_request *request, int status,
		   size_t moved)
{
	for (int turns = 0; !mx_collect(endpoint, request); turns++) {
		assert_true(turns < 30000);
		turn();
	}
	assert_int_equal(request->status, status);
	assert_int_equal(request->moved, moved);
}

static void receive(struct mx_request *request, uint64_t bits, uint64_t mask, size_t length)
{
	mx_receive(request, server, &(struct mx_match){ .bits = bits, .mask = mask },
		   of(&sink_piece, 0, length));
}

static void an_id_in_use_is_named(void **state UNUSED)
{
	struct mx_endpoint *other;
	struct error error;

	assert_int_equal(mx_open(&other, &(struct mx_config){ .id = SERVER_ID }, &error),
			 -EADDRINUSE);
	assert_string_equal(error.message, "endpoint 9 of board 0 is in use");
	assert_int_equal(mx_open(&other, &(struct mx_config){ .board = 7 }, &error), -ENODEV);
	assert_contains(error.message, "no adapter 7");
	assert_int_equal(mx_open(&other, &(struct mx_config){ .id = MX_ANY_ENDPOINT }, &error), 0);
	assert_true(mx_config_of(other)->id >= MX_FIRST_FREE_ENDPOINT);
	assert_int_not_equal(mx_config_of(other)->id, mx_config_of(client)->id);
	mx_close(other);
}

static void masks_and_order_decide(void **state UNUSED)
{
	receive(&requests[0], 0x100, 0xf00, 10);
	receive(&requests[1], 0x205, UINT64_MAX, 10);
	receive(&requests[2], 0, 0, 10);
	mx_send(&requests[3], to_server, 0x205, of(&source_piece, 0, 1));
	mx_send(&requests[4], to_server, 0x205, of(&source_piece, 0, 2));
	mx_send(&requests[5], to_server, 0x8000000000000177, of(&source_piece, 0, 3));
	finish(server, &requests[0], 0, 3);
	assert_int_equal(requests[0].bits, 0x8000000000000177);
	assert_int_equal(mx_peer_endpoint(requests[0].peer), mx_config_of(client)->id);
	assert_ptr_equal(mx_test(server, NULL), &requests[1]);
	assert_ptr_equal(mx_wait(server, NULL, 1000), &requests[2]);
	assert_true(requests[1].moved == 1 && requests[2].moved == 2);
	assert_null(mx_wait(server, NULL, 5));
}

static void messages_scatter_and_are_cut(void **state UNUSED)
{
	static const size_t lengths[] = { 200, 4096, 4097, 8192, LARGE };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		size_t length = lengths[i];
		struct iovec from[] = { { source, 7 }, { NULL, 0 }, { source + 7, length - 7 } };
		struct iovec to[] = { { sink + length - 101, 100 }, { sink, length - 101 } };

		memset(sink, 0, sizeof(sink));
		mx_receive(&requests[0], server, &(struct mx_match){ 0 }, span_of(to, 2));
		mx_send(&requests[1], to_server, 1, span_of(from, 3));
		finish(server, &requests[0], 0, length - 1);
		finish(client, &requests[1], 0, length - (length > 4096));
		assert_int_equal(requests[0].length, length);
		assert_memory_equal(to[0].iov_base, source, 100);
		assert_memory_equal(sink, source + 100, length - 101);
		assert_int_equal(sink[length - 1], 0);
	}
}

static void unexpected_messages_wait_in_order(void **state UNUSED)
{
	mx_send(&requests[0], to_server, 1, of(&source_piece, 0, LARGE));
	mx_send(&requests[1], to_server, 1, of(&source_piece, 0, 50));
	while (unexpected_count < 2)
		turn();
	assert_false(mx_cancel(client, &requests[0]));
	receive(&requests[2], 1, 1, LARGE);
	finish(server, &requests[2], 0, LARGE);
	assert_memory_equal(sink, source, LARGE);
	receive(&requests[2], 1, 1, LARGE);
	finish(server, &requests[2], 0, 50);
}

static void the_handler_receives_or_discards(void **state UNUSED)
{
	for (size_t length = 30; length <= LARGE; length *= 10000) {
		verdict = MX_KEEP;
		mx_send(&requests[0], to_server, 0xf00, of(&source_piece, 0, length));
		finish(server, &requests[7], 0, length);
		finish(client, &requests[0], 0, length);
		verdict = MX_DISCARD;
		mx_send(&requests[0], to_server, 2, of(&source_piece, 0, length));
		finish(client, &requests[0], 0, length < LARGE ? length : 0);
		while (unexpected_count % 2)
			turn();
	}
	receive(&requests[1], 0, 0, LARGE);
	assert_true(mx_cancel(server, &requests[1]));
	finish(server, &requests[1], -ECANCELED, 0);
}

static void a_cancelled_send_never_arrives(void **state UNUSED)
{
	mx_send(&requests[0], to_server, 1, of(&source_piece, 0, 1));
	mx_send(&requests[1], to_server, 2, of(&source_piece, 0, 2));
	assert_true(mx_cancel(client, &requests[0]));
	finish(client, &requests[0], -ECANCELED, 0);
	receive(&requests[2], 0, 0, 10);
	finish(server, &requests[2], 0, 2);
	assert_false(mx_cancel(server, &requests[2]));
}

static void a_lost_peer_fails_its_requests(void **state UNUSED)
{
	mx_send(&requests[0], to_server, 1, of(&source_piece, 0, LARGE));
	while (!unexpected_count)
		turn();
	mx_receive(&requests[1], server, &(struct mx_match){ 2, 2, to_client, false },
		   of(&sink_piece, 0, 1));
	mx_disconnect(to_server);
	finish(client, &requests[0], -ECONNABORTED, 0);
	assert_null(requests[0].peer);
	finish(server, &requests[1], -ECONNRESET, 0);
	assert_int_equal(lost_status, -ECONNRESET);
	mx_send(&requests[2], to_client, 1, of(&source_piece, 0, 1));
	finish(server, &requests[2], -ECONNRESET, 0);
}

static void unexpected_messages_are_limited(void **state UNUSED)
{
	struct mx_request never = { 0 };

	while (!lost_status) {
		mx_send(&requests[0], to_server, 1, of(&source_piece, 0, 4096));
		while (!mx_test(client, &requests[0]))
			mx_test(server, &never);
	}
	assert_int_equal(lost_status, -ENOBUFS);
	assert_in_range(unexpected_count, MX_UNEXPECTED_MAX / 4200, MX_UNEXPECTED_MAX / 4096);
}

int main(void)
{
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		CASE(an_id_in_use_is_named),
		CASE(masks_and_order_decide),
		CASE(messages_scatter_and_are_cut),
		CASE(unexpected_messages_wait_in_order),
		CASE(the_handler_receives_or_discards),
		CASE(a_cancelled_send_never_arrives),
		CASE(a_lost_peer_fails_its_requests),
		CASE(unexpected_messages_are_limited),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
