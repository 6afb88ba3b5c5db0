/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The decoders on bare buffers: round trips, both byte orders, and damage. */
#include "base/random.h"
#include "harness/unit.h"
#include "lnet/nid.h"
#include "lnet/wire/frame.h"
#include "lnet/wire/ping.h"
#include "lnet/wire/sock.h"
#include "lnet/wire/srpc.h"

#include <errno.h>
#include <stdlib.h>

enum {
	ROOM = 4096
};

static const struct dialect *const dialects[] = { &o2ib_dialect, &mxlnd_dialect };

/* A well-formed frame of any type that the dialect has. */
static size_t random_frame(const struct dialect *dialect, uint64_t *seed, char *bytes,
			   bool checksum)
{
	static const struct o2ib_fragment fragments[3] = { { 1, 2 }, { 3, 4 }, { 5, 6 } };
	static char text[] = "a payload with a high byte: \xf0";
	const struct iovec piece = { text, sizeof(text) };
	struct frame frame = { .swapped = random_below(seed, 2),
			       .cookie = random_next(seed),
			       .sink_cookie = random_next(seed),
			       .sink = { 77, 1 + random_below(seed, 3) },
			       .fragments = fragments,
			       .header.match_bits = random_next(seed) };
	struct span payload = { 0 };
	size_t size;
	uint8_t type;

	while (!dialect->parts[type = random_below(seed, 256)])
		;
	frame.envelope = (struct envelope){ .type = type, .source_nid = random_next(seed) };
	frame.header.type = type == O2IB_GET_REQ || type == MXLND_GET_REQ ? HEADER_GET : HEADER_PUT;
	if (type == O2IB_IMMEDIATE || type == MXLND_EAGER)
		payload = span_of(&piece, 1);
	frame.header.length = payload.length;
	size = frame_encode(dialect, bytes, &frame, payload, checksum);
	span_gather(bytes + size, payload);
	return size + payload.length;
}

/* In a buffer of exactly its size, so that the sanitizer sees any read beyond it. */
static int decode_exactly(const struct dialect *dialect, const char *bytes, size_t size)
{
	char *copy = memcpy(malloc(MAX(size, 1)), bytes, size);
	struct frame frame;
	int rc = frame_decode(dialect, &frame, copy, size, NULL);

	free(copy);
	return rc;
}

static void frames_survive_a_round_trip(void **state UNUSED)
{
	uint64_t seed = 1;

	for (int i = 0; i < 2000; i++) {
		const struct dialect *dialect = dialects[i % 2];
		char bytes[ROOM], again[ROOM];
		size_t size = random_frame(dialect, &seed, bytes, i % 3), head;
		struct frame frame = { 0 };

		assert_int_equal(frame_decode(dialect, &frame, bytes, size, NULL), 0);
		head = frame_encode(dialect, again, &frame, span_of(&frame.payload, 1), i % 3);
		assert_int_equal(head + frame.payload.iov_len, size);
		assert_memory_equal(bytes, again, head);
	}
}

static void a_cut_frame_is_refused(void **state UNUSED)
{
	uint64_t seed = 2;

	for (int i = 0; i < 200; i++) {
		char bytes[ROOM];
		size_t size = random_frame(dialects[i % 2], &seed, bytes, false);

		while (size--) {
			struct envelope *envelope = (void *)bytes;

			assert_int_equal(decode_exactly(dialects[i % 2], bytes, size), -EPROTO);
			envelope->length = envelope->magic == dialects[i % 2]->magic
						   ? size
						   : __builtin_bswap32(size);
			assert_int_equal(decode_exactly(dialects[i % 2], bytes, size), -EPROTO);
		}
	}
}

static void the_checksum_catches_a_flipped_bit(void **state UNUSED)
{
	uint64_t seed = 3;

	for (int i = 0; i < 5000; i++) {
		char bytes[ROOM];
		size_t size = random_frame(dialects[i % 2], &seed, bytes, true);

		bytes[random_below(&seed, size)] ^= 1 << random_below(&seed, 7);
		assert_true(decode_exactly(dialects[i % 2], bytes, size) < 0);
	}
}

static void damage_never_leads_outside_the_buffer(void **state UNUSED)
{
	uint64_t seed = 4;
	int accepted = 0;

	for (int i = 0; i < 50000; i++) {
		char bytes[ROOM];
		size_t size = random_frame(dialects[i % 2], &seed, bytes, false);
		struct frame frame = { 0 };

		for (int flips = 0; flips < 3; flips++)
			bytes[random_below(&seed, size)] = (char)random_next(&seed);
		if (decode_exactly(dialects[i % 2], bytes, size))
			continue;
		frame_decode(dialects[i % 2], &frame, bytes, size, NULL);
		assert_true((char *)frame.payload.iov_base + frame.payload.iov_len <= bytes + size);
		assert_true((const char *)(frame.fragments + frame.sink.count) <= bytes + size);
		accepted++;
	}
	assert_in_range(accepted, 1000, 49000);
}

static void a_request_must_suit_its_header(void **state UNUSED)
{
	struct frame frame = { .envelope.type = O2IB_PUT_REQ, .header.type = HEADER_GET };
	struct error error;
	char bytes[ROOM];
	size_t size = frame_encode(&o2ib_dialect, bytes, &frame, (struct span){ 0 }, false);

	assert_int_equal(frame_decode(&o2ib_dialect, &frame, bytes, size, &error), -EPROTO);
	assert_contains(error.message, "bad LNet message type");
}

static void stream_decoders_wait_for_the_whole(void **state UNUSED)
{
	struct sock_hello hello = { .magic = SOCK_HELLO_MAGIC, .version = 3, .source_pid = 7 },
			  read;
	struct sock_frame frame = { .kind = SOCK_LNET,
				    .request_cookie = 9,
				    .header.type = HEADER_PUT };
	char bytes[ROOM];
	bool swapped;
	size_t size = sock_hello_encode(bytes, &hello, true);

	for (size_t i = 0; i <= size; i++)
		assert_int_equal(sock_hello_decode(&read, &swapped, bytes, i, NULL),
				 i == size ? size : 0);
	assert_true(swapped);
	assert_memory_equal(&hello, &read, sizeof(hello));
	size = sock_frame_encode(bytes, &frame, true);
	for (size_t i = 0; i <= size; i++)
		assert_int_equal(sock_frame_decode(&frame, true, bytes, i, NULL),
				 i == size ? size : 0);
	assert_int_equal(frame.request_cookie, 9);
	frame.header.length = LNET_MTU + 1;
	sock_frame_encode(bytes, &frame, false);
	assert_int_equal(sock_frame_decode(&frame, false, bytes, size, NULL), -EPROTO);
}

static void a_ping_buffer_cannot_claim_more_than_it_holds(void **state UNUSED)
{
	struct lnet_peer_info info = { .pid = 5,
				       .count = 2,
				       .nids = { { 11, true }, { 12, false } } },
			      read;
	char bytes[PING_SIZE(2)];

	ping_encode(bytes, &info);
	assert_int_equal(ping_decode(&read, bytes, sizeof(bytes), NULL), 0);
	assert_true(read.count == 2 && read.nids[1].nid == 12 && read.nids[0].up &&
		    !read.nids[1].up);
	for (size_t size = 0; size < sizeof(bytes); size++)
		assert_int_equal(ping_decode(&read, bytes, size, NULL), -EPROTO);
	((struct ping_head *)bytes)->count = UINT32_MAX;
	assert_int_equal(ping_decode(&read, bytes, sizeof(bytes), NULL), -EPROTO);
}

static void selftest_messages_of_any_type_stay_in_bounds(void **state UNUSED)
{
	for (uint32_t type = 0; type < 20; type++) {
		struct srpc_message sent = { .magic = __builtin_bswap32(SRPC_MAGIC),
					     .type = __builtin_bswap32(type) };
		struct srpc_message read;
		bool swapped;

		assert_int_equal(srpc_decode(&read, &swapped, &sent, sizeof(sent), NULL),
				 type <= SRPC_PING + 1 ? 0 : -EBADMSG);
		assert_true(swapped);
	}
}

static void nids_are_read_and_written(void **state UNUSED)
{
	static const char *const good[][2] = {
		{ "10.0.0.1", "10.0.0.1@tcp" },
		{ "10.0.0.1@tcp0", "10.0.0.1@tcp" },
		{ "10.1.0.2@O2IB12", "10.1.0.2@o2ib12" },
		{ "0@lo", "0@lo" },
		{ "17@gni3", "17@gni3" },
	};
	static const char *const bad[][2] = {
		{ "", "not a NID" },
		{ "10.0.0@tcp", "not an IPv4" },
		{ "10.0.0.256@mx", "not an IPv4" },
		{ "10.0.0.1@ib", "unknown network" },
		{ "10.0.0.1@tcp70000", "over 65535" },
		{ "fe80::1@tcp", "IPv6" },
	};
	lnet_nid_t nid;

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_int_equal(lnet_nid_parse(good[i][0], &nid), 0);
		assert_string_equal(NID_TEXT(nid), good[i][1]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_int_equal(lnet_nid_parse(bad[i][0], &nid), -EINVAL);
		assert_contains(lnet_error(), bad[i][1]);
	}
	assert_int_equal(lnet_nid_parse("10.1.0.2@o2ib1", &nid), 0);
	assert_int_equal(nid, 0x000500010a010002);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(frames_survive_a_round_trip),
		cmocka_unit_test(a_cut_frame_is_refused),
		cmocka_unit_test(the_checksum_catches_a_flipped_bit),
		cmocka_unit_test(damage_never_leads_outside_the_buffer),
		cmocka_unit_test(a_request_must_suit_its_header),
		cmocka_unit_test(stream_decoders_wait_for_the_whole),
		cmocka_unit_test(a_ping_buffer_cannot_claim_more_than_it_holds),
		cmocka_unit_test(selftest_messages_of_any_type_stay_in_bounds),
		cmocka_unit_test(nids_are_read_and_written),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
