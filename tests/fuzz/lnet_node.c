/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A router with a selftest server, and a peer that talks to it over mx or o2ib. The top half of
 * the input's first byte, which no edit uses, is the mode. A wish is a number of seconds to pass.
 */
#include "lnet/core/node.h"
#include "lnet/selftest/pattern.h"
#include "lnet/selftest/rpc.h"
#include "lnet/selftest/server.h"
#include "lnet/wire/frame.h"
#include "mx/private.h"
#include "tampered_hub.h"

#include <endian.h>

enum mode {
	OVER_MX = 1,
	AS_CLIENT = 2, /* or else the peer listens, and both dial at once */
	MODES = 4,
};

enum {
	SERVER = 0x0a000001,
	PEER,
	PORTAL = 7,
	SMALL = 64,
	LARGE = 6000, /* too much for one message of either driver */
	SEGMENTS = 4,
	TIMEOUT_MS = 30000,
	BUSY_ROUNDS = 64,
	IDLE_ROUNDS = 8, /* long ones, which outlast every timeout */
};

static const struct call {
	enum srpc_type type;
	enum srpc_direction direction;
	uint32_t length;
} calls[] = {
	{ .type = SRPC_MAKE_SESSION },	 { .type = SRPC_ADD_TEST },
	{ .type = SRPC_BATCH },		 { .type = SRPC_PING },
	{ SRPC_BRW, SRPC_READ, SMALL },	 { SRPC_BRW, SRPC_READ, LARGE },
	{ SRPC_BRW, SRPC_WRITE, SMALL }, { SRPC_BRW, SRPC_WRITE, LARGE },
	{ .type = SRPC_STAT },		 { .type = SRPC_DEBUG },
	{ .type = SRPC_REMOVE_SESSION },
};

/* Those with other bits match nothing. */
static const struct operation {
	enum header_type type;
	unsigned portal;
	uint64_t bits;
} operations[] = {
	{ HEADER_GET, PING_PORTAL, PING_MATCH_BITS },
	{ HEADER_PUT, PING_PORTAL, PING_MATCH_BITS },
	{ HEADER_PUT, PORTAL, 0 },
	{ HEADER_GET, PORTAL, 0 },
	{ HEADER_PUT, PORTAL, 1 },
	{ HEADER_GET, PORTAL, 1 },
};

static struct side {
	struct lnet *node;
	struct iovec segments[SEGMENTS];
	char region[2 * LARGE];
} server, peer;

static struct rpc rpcs[ARRAY_SIZE(calls)];
static unsigned mode, unfinished, successes;

/* take_turn() stands in for the threads, and polls the hubs without descriptors. */
WRAPPER(loop_start, int, void)
{
	return 0;
}

WRAPPER(watch_start, int, void)
{
	return 0;
}

void real_pattern_fill(void *buffer, size_t size) __asm__("__real_pattern_fill");

/* Filling the server's whole megabyte would take most of an input's time. */
WRAPPER(pattern_fill, void, void *buffer, size_t size)
{
	real_pattern_fill(buffer, MIN(size, LARGE));
}

static void take_turn(struct lnet *node)
{
	node_enter(node);
	conns_check(node);
	node_settle(node);
	messages_check(node);
	mds_check(node);
	peers_check(node);
	list_for_each (struct station, station, &node->stations, link)
		station->driver->poll(station, false);
	node_settle(node);
	node_reap(node);
	while (delivery_run_next(node))
		;
	node_leave(node);
}

/* Small messages are most of all, so they have a kind for each direction. */
unsigned tampered_hub_kind(const void *message, bool from_caller)
{
	const struct envelope *envelope = message;
	const struct mx_packet *packet = message;
	unsigned type = le64toh(packet->bits) >> 60;

	if (!(mode & OVER_MX))
		return envelope->type == O2IB_IMMEDIATE ? 14 + from_caller
							: 1 + envelope->type - O2IB_NOOP;
	if (le16toh(packet->type) != MX_PACKET_EAGER)
		return 5 + le16toh(packet->type);
	return type == MXLND_EAGER ? 14 + from_caller : type;
}

static lnet_nid_t nid_of(uint32_t address, bool on_mx)
{
	return nid_make((on_mx ? NET_MX : NET_O2IB) << 16, address);
}

static void open_side(struct side *side, uint32_t address, unsigned flags, const char *credits)
{
	const struct lnet_match match = { PORTAL, .sender = { LNET_NID_ANY, LNET_PID_ANY } };
	const struct lnet_md md = { .segments = side->segments,
				    .segment_count = SEGMENTS,
				    .threshold = LNET_MD_THRESHOLD_INFINITE,
				    .options = LNET_MD_OP_PUT | LNET_MD_OP_GET |
					       LNET_MD_MANAGE_REMOTE };
	struct lnet_config *config = lnet_config_new();

	check(config && !lnet_config_set(config, "lnet", "forwarding", "1") &&
	      !lnet_config_set(config, "lnet", "warnings", "1") &&
	      !lnet_config_set(config, "ko2iblnd", "peer_credits", credits) &&
	      !lnet_config_set(config, "kmxlnd", "peer_credits", credits) &&
	      !lnet_config_set(config, "kmxlnd", "max_peers", "1") &&
	      !lnet_config_add_nid(config, nid_of(address, mode & OVER_MX)) &&
	      !lnet_config_add_nid(config, nid_of(address, !(mode & OVER_MX))) &&
	      !lnet_open(config, flags, &side->node));
	lnet_config_free(config);
	/* In a region, segments go out as a list of fragments. */
	memset(side->region, 0, sizeof(side->region));
	for (size_t i = 0; i < SEGMENTS; i++)
		side->segments[i] =
			(struct iovec){ side->region + i * 2 * LARGE / SEGMENTS, LARGE / SEGMENTS };
	check(!lnet_region_add(side->node, side->region, sizeof(side->region)) &&
	      !lnet_md_attach(side->node, &match, &md, NULL));
}

static void operation_event(const struct lnet_event *event)
{
	check(event->length <= LARGE);
	successes += event->completes && !event->status;
	unfinished -= event->completes;
}

static void start_operation(struct side *side, uint32_t target, const struct operation *operation)
{
	const struct lnet_request request = { .target.nid = nid_of(target, mode & OVER_MX),
					      .self = LNET_NID_ANY,
					      .portal = operation->portal,
					      .match_bits = operation->bits,
					      .ack = true,
					      .timeout_ms = TIMEOUT_MS };
	bool pushes = operation->type == HEADER_PUT && operation->portal == PING_PORTAL;
	const struct lnet_md md = { .start = side->node->ping_buffer,
				    .length = PING_SIZE(side->node->interface_count),
				    .segments = pushes ? NULL : side->segments,
				    .segment_count = SEGMENTS,
				    .threshold = 1,
				    .options = LNET_MD_AUTO_UNLINK,
				    .handler = operation_event };
	lnet_handle_t handle;

	check(!lnet_md_bind(side->node, &md, &handle));
	unfinished += !(operation->type == HEADER_PUT ? lnet_put : lnet_get)(side->node, handle,
									     &request);
}

static void call_done(struct rpc *rpc)
{
	successes += !rpc->status && !rpc->reply.reply.status;
	unfinished--;
	free(rpc->bulk.iov_base);
}

static void start_call(struct rpc *rpc, const struct call *call)
{
	struct srpc_request *request = &rpc->request.request;

	rpc_init(rpc, peer.node, nid_of(SERVER, mode & OVER_MX), TIMEOUT_MS);
	rpc->done = call_done;
	rpc->request.type = call->type;
	if (call->type == SRPC_PING) {
		request->ping.magic = SRPC_PING_MAGIC;
	} else if (call->type == SRPC_ADD_TEST) {
		request->test.service = SRPC_SERVICE_BRW;
		request->test.loop = request->test.concurrency = 1;
	} else if (call->type == SRPC_BRW) {
		request->brw.direction = call->direction;
		request->brw.length = call->length;
		request->brw.check = SRPC_CHECK_SIMPLE;
		rpc->bulk = (struct iovec){ malloc(call->length), call->length };
		check(rpc->bulk.iov_base);
		pattern_fill(rpc->bulk.iov_base, call->length);
	}
	unfinished++;
	rpc_start(rpc);
}

static void converse(void)
{
	if (!(mode & AS_CLIENT))
		start_operation(&server, PEER, &operations[0]);
	for (unsigned round = 0; round < BUSY_ROUNDS + IDLE_ROUNDS; round++) {
		if (round < ARRAY_SIZE(operations))
			start_operation(&peer, SERVER, &operations[round]);
		else if (round - ARRAY_SIZE(operations) < ARRAY_SIZE(calls))
			start_call(&rpcs[round - ARRAY_SIZE(operations)],
				   &calls[round - ARRAY_SIZE(operations)]);
		take_turn(server.node);
		take_turn(peer.node);
		fuzz_clock_advance(round < BUSY_ROUNDS ? 50 + 1000 * tamper_take_wish()
						       : TIMEOUT_MS);
	}
}

void fuzz_start(void)
{
	tamper_seed(sizeof(struct envelope));
	tamper_seed(sizeof(struct mx_packet) + FRAME_EAGER_OVERHEAD);
	for (unsigned i = 0; i < MODES; i++) {
		const uint8_t step[8] = { i << 4 };

		fuzz_seed(step, sizeof(step));
		fuzz_one(step, 1);
		check(successes ==
		      ARRAY_SIZE(calls) + ARRAY_SIZE(operations) - 2 + !(mode & AS_CLIENT));
	}
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct selftest_server *selftest;

	mode = size ? (data[0] >> 4) % MODES : 0;
	successes = 0;
	tamper_start(data, size);
	/* On o2ib the server refuses the peer's first offer of credits. */
	open_side(&server, SERVER, 0, "4");
	open_side(&peer, PEER, mode & AS_CLIENT ? LNET_OPEN_CLIENT : 0, "8");
	check(!selftest_server_start(&selftest, server.node, NULL));
	converse();
	/* Whatever the other side sent, each operation has ended by its timeout, and only once. */
	check(!unfinished);
	lnet_close(peer.node);
	lnet_close(server.node);
	selftest_server_free(selftest);
}
