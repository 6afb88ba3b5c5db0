/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Every decoder of LNet's wire formats, on the same bytes. What one accepts must encode again. */
#include "fuzz.h"
#include "lnet/wire/frame.h"
#include "lnet/wire/ping.h"
#include "lnet/wire/sock.h"
#include "lnet/wire/srpc.h"

static const struct dialect *const dialects[] = { &o2ib_dialect, &mxlnd_dialect };
static struct error error;
static uint8_t out[1 << 17];

static void read_frame(const struct dialect *dialect, const uint8_t *data, size_t size)
{
	struct frame frame = { 0 }, again;
	size_t head;

	if (!accepted(frame_decode(dialect, &frame, data, size, &error), &error))
		return;
	check(frame.envelope.length <= size && frame.sink.count <= O2IB_FRAGMENTS_MAX);
	for (uint32_t i = 0; i < frame.sink.count; i++)
		o2ib_fragment_at(frame.fragments, i, frame.swapped);
	head = frame_encode(dialect, out, &frame, span_of(&frame.payload, 1), false);
	span_gather(out + head, span_of(&frame.payload, 1));
	check(!frame_decode(dialect, &again, out, head + frame.payload.iov_len, &error));
	check(again.envelope.type == frame.envelope.type);
}

/* Whether a stream's decoder found a whole message. */
static bool took(int rc, size_t size)
{
	check(rc <= (int)size);
	return accepted(MIN(rc, 0), &error) && rc;
}

static void read_stream(const uint8_t *data, size_t size)
{
	struct sock_request request;
	struct sock_hello hello;
	struct sock_frame frame;
	bool swapped;

	took(sock_request_decode(&request, data, size, &error), size);
	if (took(sock_hello_decode(&hello, &swapped, data, size, &error), size)) {
		check(hello.address_count <= SOCK_HELLO_ADDRESSES_MAX);
		sock_hello_encode(out, &hello, swapped);
		check(!memcmp(out, data, offsetof(struct sock_hello, address_count)));
	}
	for (int order = 0; order < 2; order++) {
		int rc = sock_frame_decode(&frame, order, data, size, &error);

		if (took(rc, size))
			check(sock_frame_encode(out, &frame, order) == (size_t)rc);
	}
}

static void seed_frames(const struct dialect *dialect)
{
	const struct o2ib_fragment fragments[2] = { { 4096, 1 << 20 }, { 8, 2 << 20 } };
	struct frame frame = { .header.type = HEADER_PUT, .sink.count = 2, .fragments = fragments };

	for (unsigned type = 0; type < ARRAY_SIZE(dialect->parts); type++) {
		frame.envelope.type = type;
		if (dialect->parts[type])
			fuzz_seed(out,
				  frame_encode(dialect, out, &frame, (struct span){ 0 }, type % 2));
	}
}

void fuzz_start(void)
{
	const struct sock_request request = { SOCK_ACCEPTOR_MAGIC, SOCK_ACCEPTOR_VERSION, 1 };
	const struct sock_hello hello = { .magic = SOCK_HELLO_MAGIC,
					  .version = SOCK_HELLO_VERSION };
	const struct sock_frame frame = { .kind = SOCK_LNET, .header.type = HEADER_GET };
	const struct srpc_message rpc = { .magic = SRPC_MAGIC, .version = SRPC_VERSION };

	for (int order = 0; order < 2; order++) {
		seed_frames(dialects[order]);
		fuzz_seed(out, sock_request_encode(out, &request, order));
		fuzz_seed(out, sock_hello_encode(out, &hello, order));
		fuzz_seed(out, sock_frame_encode(out, &frame, order));
	}
	ping_encode(out, &(struct lnet_peer_info){ .count = 2 });
	fuzz_seed(out, PING_SIZE(2));
	fuzz_seed(&rpc, sizeof(rpc));
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct srpc_message message;
	struct lnet_peer_info info;
	struct o2ib_reject reject;
	bool swapped;

	for (size_t i = 0; i < ARRAY_SIZE(dialects) && size < sizeof(out); i++)
		read_frame(dialects[i], data, size);
	read_stream(data, size);
	o2ib_reject_decode(&reject, data, size);
	if (accepted(ping_decode(&info, data, size, &error), &error))
		check(info.count <= LNET_PEER_NIDS_MAX);
	accepted(srpc_decode(&message, &swapped, data, size, &error), &error);
}
