/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The public interface, between a server and a client in one process. Over tcp on loopback, unless
 * LNET_TEST_NID names another NID of this host, as the system tests do for o2ib and mx.
 */
#include "base/random.h"
#include "harness/unit.h"
#include "lnet/nid.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	PORTAL = 7,
	EVENTS_MAX = 1024,
	LARGE = 100000,
};

/* The events of some descriptors, in order. */
struct log {
	struct lnet_event events[EVENTS_MAX];
	char cause[512];
	unsigned count, taken;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t logged = PTHREAD_COND_INITIALIZER;
static struct log at_server, at_client;
static struct lnet *server, *client;
static lnet_nid_t nid;
static char port[8];
static char source[LNET_MTU], sink[2 * LNET_MTU];

static void record(const struct lnet_event *event)
{
	struct log *log = event->context;

	pthread_mutex_lock(&lock);
	log->events[log->count++ % EVENTS_MAX] = *event;
	if (event->status)
		snprintf(log->cause, sizeof(log->cause), "%s", event->cause);
	pthread_cond_broadcast(&logged);
	pthread_mutex_unlock(&lock);
}

static struct lnet_event next(struct log *log)
{
	const struct timespec deadline = { .tv_sec = time(NULL) + 30 };
	int rc = 0;

	pthread_mutex_lock(&lock);
	while (!rc && log->taken == log->count)
		rc = pthread_cond_timedwait(&logged, &lock, &deadline);
	pthread_mutex_unlock(&lock);
	assert_int_equal(rc, 0);
	return log->events[log->taken++ % EVENTS_MAX];
}

static struct lnet_event expect(struct log *log, enum lnet_event_type type, int status)
{
	struct lnet_event event = next(log);

	if (event.type != type || event.status != status)
		fail_msg("event %d with status %d, not %d with %d: %s", event.type, event.status,
			 type, status, log->cause);
	return event;
}

/* `options` are triples of module, name and value. */
static struct lnet *open_node(unsigned flags, const char *const *options)
{
	struct lnet_config *config = lnet_config_new();
	struct lnet *node = NULL;

	assert_int_equal(lnet_config_set(config, "lnet", "accept_port", port), 0);
	for (; options && *options; options += 3)
		assert_int_equal(lnet_config_set(config, options[0], options[1], options[2]), 0);
	assert_int_equal(lnet_config_add_nid(config, nid), 0);
	if (lnet_open(config, flags, &node))
		fail_msg("%s", lnet_error());
	lnet_config_free(config);
	return node;
}

static int set_up(void **state)
{
	const char *text = getenv("LNET_TEST_NID");
	struct sockaddr_in address = nid_socket_address(INADDR_LOOPBACK, 0);
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);
	uint64_t seed = 1;

	assert_int_equal(bind(fd, (struct sockaddr *)&address, size), 0);
	getsockname(fd, (struct sockaddr *)&address, &size);
	close(fd);
	snprintf(port, sizeof(port), "%u", ntohs(address.sin_port));
	assert_int_equal(lnet_nid_parse(text ? text : "127.0.0.1@tcp", &nid), 0);
	for (size_t i = 0; i < sizeof(source); i++)
		source[i] = (char)(1 + random_below(&seed, 255));
	memset(sink, 0, sizeof(sink));
	at_server.count = at_server.taken = at_client.count = at_client.taken = 0;
	server = open_node(0, *state);
	client = open_node(LNET_OPEN_CLIENT, *state);
	return 0;
}

static int tear_down(void **state UNUSED)
{
	lnet_close(client);
	lnet_close(server);
	return 0;
}

/* Unless told otherwise a descriptor is used once, and then unlinks itself. */
static struct lnet_md logging(struct lnet_md md, struct log *log)
{
	md.options |= md.threshold ? 0 : LNET_MD_AUTO_UNLINK;
	md.threshold = md.threshold ? md.threshold : 1;
	md.handler = record;
	md.context = log;
	return md;
}

static lnet_handle_t attach_as(struct lnet_match match, struct lnet_md md)
{
	lnet_handle_t handle;

	match.portal = PORTAL;
	if (!match.sender.nid)
		match.sender = (struct lnet_id){ LNET_NID_ANY, LNET_PID_ANY };
	md = logging(md, &at_server);
	assert_int_equal(lnet_md_attach(server, &match, &md, &handle), 0);
	return handle;
}

static lnet_handle_t attach(void *start, size_t length, unsigned options)
{
	return attach_as((struct lnet_match){ 0 },
			 (struct lnet_md){ start, length, .options = options });
}

static lnet_handle_t start(int (*operation)(struct lnet *, lnet_handle_t,
					    const struct lnet_request *),
			   struct lnet_md md, struct lnet_request request)
{
	lnet_handle_t handle;

	md = logging(md, &at_client);
	request.target.nid = request.target.nid ? request.target.nid : nid;
	request.portal = PORTAL;
	assert_int_equal(lnet_md_bind(client, &md, &handle), 0);
	assert_int_equal(operation(client, handle, &request), 0);
	return handle;
}

static lnet_handle_t put(size_t length, struct lnet_request request)
{
	lnet_handle_t handle =
		start(lnet_put, (struct lnet_md){ .start = source, length }, request);

	assert_int_equal(expect(&at_client, LNET_EVENT_SEND, 0).completes, !request.ack);
	return handle;
}

static void get(size_t length, struct lnet_request request)
{
	start(lnet_get, (struct lnet_md){ .start = sink, length }, request);
	assert_false(expect(&at_client, LNET_EVENT_SEND, 0).completes);
}

static void assert_sink_holds(size_t length)
{
	assert_true(memcmp(sink, source, length) == 0);
	assert_int_equal(sink[length], 0);
	memset(sink, 0, length);
}

/* Everything that was sent before has then been handled, if it was small. */
static void ping(void)
{
	struct lnet_peer_info info;

	if (lnet_ping(client, nid, 0, &info))
		fail_msg("%s", lnet_error());
	assert_true(info.count == 1 && info.nids[0].nid == nid && info.pid == LNET_PID_LUSTRE);
}

static struct lnet_counters counters_of(struct lnet *node)
{
	struct lnet_counters counters;

	lnet_get_counters(node, &counters, sizeof(counters));
	return counters;
}

static void await_drops(uint64_t count)
{
	for (int i = 0; i < 30000 && counters_of(server).dropped < count; i++)
		usleep(1000);
	assert_int_equal(counters_of(server).dropped, count);
}

static void every_size_moves_both_ways(void **state UNUSED)
{
	static const size_t sizes[] = { 0,    1,    135,  137,	927,   928,	3975,
					3976, 3977, 4097, 8192, 65537, LNET_MTU };
	struct lnet_event event;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		attach(sink, sizeof(sink), LNET_MD_OP_PUT);
		put(sizes[i],
		    (struct lnet_request){ .ack = true, .header_data = 42, .context = sink });
		event = expect(&at_client, LNET_EVENT_ACK, 0);
		assert_true(event.completes && event.unlinked && event.request_context == sink);
		assert_int_equal(event.length, sizes[i]);
		event = expect(&at_server, LNET_EVENT_PUT, 0);
		assert_true(event.length == sizes[i] && event.header_data == 42 && event.unlinked);
		assert_true(event.peer.nid == nid && pid_is_client(event.peer.pid) &&
			    event.self == nid);
		assert_sink_holds(sizes[i]);

		attach(source, sizeof(source), LNET_MD_OP_GET);
		get(sizes[i], (struct lnet_request){ 0 });
		assert_int_equal(expect(&at_client, LNET_EVENT_REPLY, 0).length, sizes[i]);
		assert_int_equal(expect(&at_server, LNET_EVENT_GET, 0).length, sizes[i]);
		assert_sink_holds(sizes[i]);
	}
}

/* Cuts memory into pieces, some of them empty, with a byte between each two if asked. */
static struct lnet_md cut(struct iovec *pieces, char *memory, size_t length, size_t gap,
			  uint64_t seed)
{
	for (unsigned i = 0; i < LNET_SEGMENTS_MAX; i++) {
		size_t size =
			i % 50 ? random_below(&seed, 2 * length / (LNET_SEGMENTS_MAX - i)) : 0;

		size = i == LNET_SEGMENTS_MAX - 1 ? length : size;
		pieces[i] = (struct iovec){ memory, size };
		memory += size + gap;
		length -= size;
	}
	return (struct lnet_md){ .segments = pieces, .segment_count = LNET_SEGMENTS_MAX };
}

/* With few fragments allowed this is LU-7650: the two sides cut the same data differently. */
static void scattered_memory_moves_whole(void **state UNUSED)
{
	for (int round = 0; round < 8; round++) {
		size_t length = round & 2 ? 3000 : LNET_MTU, at = 0;
		struct iovec from[LNET_SEGMENTS_MAX], to[LNET_SEGMENTS_MAX];
		struct lnet_md giver = cut(from, source, length, 0, round),
			       taker = cut(to, sink, length, 1, ~round);
		struct lnet_md *passive = round & 1 ? &giver : &taker;

		for (int i = 0; round == 4 && i < 2; i++) {
			assert_int_equal(
				lnet_region_add(i ? server : client, source, sizeof(source)), 0);
			assert_int_equal(lnet_region_add(i ? server : client, sink, sizeof(sink)),
					 0);
		}
		memset(sink, 0, sizeof(sink));
		passive->options = LNET_MD_OP_GET | LNET_MD_OP_PUT;
		attach_as((struct lnet_match){ 0 }, *passive);
		start(round & 1 ? lnet_get : lnet_put, round & 1 ? taker : giver,
		      (struct lnet_request){ .ack = true });
		expect(&at_client, LNET_EVENT_SEND, 0);
		assert_int_equal(
			expect(&at_client, round & 1 ? LNET_EVENT_REPLY : LNET_EVENT_ACK, 0).length,
			length);
		assert_true(next(&at_server).unlinked);
		for (unsigned i = 0; i < LNET_SEGMENTS_MAX; at += to[i++].iov_len) {
			assert_true(memcmp(to[i].iov_base, source + at, to[i].iov_len) == 0);
			assert_int_equal(((char *)to[i].iov_base)[to[i].iov_len], 0);
		}
	}
}

static void the_first_entry_that_matches_takes_it(void **state UNUSED)
{
	const struct lnet_md md = { sink, 8, .options = LNET_MD_OP_PUT };
	lnet_handle_t loose, exact, front;

	attach_as((struct lnet_match){ .bits = 0x12, .sender = { nid + 1, LNET_PID_ANY } }, md);
	attach_as((struct lnet_match){ .bits = 0x12, .sender = { nid, 99 } }, md);
	attach_as((struct lnet_match){ .bits = 0x12 },
		  (struct lnet_md){ sink, 8, .options = LNET_MD_OP_GET });
	attach_as((struct lnet_match){ .bits = 0x22, .ignore_bits = 0xf }, md);
	loose = attach_as((struct lnet_match){ .bits = 0x10, .ignore_bits = 0xf }, md);
	exact = attach_as((struct lnet_match){ .bits = 0x12, .sender = { nid, LNET_PID_ANY } }, md);
	front = attach_as((struct lnet_match){ .bits = 0x12, .first = true }, md);
	for (int i = 0; i < 4; i++)
		put(8, (struct lnet_request){ .match_bits = 0x12 });
	assert_int_equal(expect(&at_server, LNET_EVENT_PUT, 0).md, front);
	assert_int_equal(expect(&at_server, LNET_EVENT_PUT, 0).md, loose);
	assert_int_equal(expect(&at_server, LNET_EVENT_PUT, 0).md, exact);
	await_drops(1);
}

static void a_long_message_is_cut_or_dropped(void **state UNUSED)
{
	for (size_t length = 100, drops = 1; length <= LARGE; length *= 1000, drops++) {
		lnet_handle_t strict = attach(sink, length / 2, LNET_MD_OP_PUT);
		struct lnet_event event;

		put(length, (struct lnet_request){ 0 });
		await_drops(drops);
		assert_int_equal(lnet_md_unlink(server, strict), 0);
		expect(&at_server, LNET_EVENT_UNLINK, 0);
		attach(sink, length / 2, LNET_MD_OP_PUT | LNET_MD_TRUNCATE);
		put(length, (struct lnet_request){ .ack = true });
		assert_int_equal(expect(&at_client, LNET_EVENT_ACK, 0).length, length / 2);
		event = expect(&at_server, LNET_EVENT_PUT, 0);
		assert_true(event.requested == length && event.length == length / 2);
		assert_sink_holds(length / 2);

		attach(source, length / 2, LNET_MD_OP_GET | LNET_MD_TRUNCATE);
		get(length, (struct lnet_request){ 0 });
		assert_int_equal(expect(&at_client, LNET_EVENT_REPLY, 0).length, length / 2);
		expect(&at_server, LNET_EVENT_GET, 0);
		assert_sink_holds(length / 2);
	}
}

static void offsets_advance_or_are_the_senders(void **state UNUSED)
{
	attach_as((struct lnet_match){ 0 },
		  (struct lnet_md){
			  sink, 250, .threshold = LNET_MD_THRESHOLD_INFINITE, .max_size = 100,
			  .options = LNET_MD_OP_PUT | LNET_MD_MAX_SIZE | LNET_MD_AUTO_UNLINK });
	for (size_t offset = 0; offset <= 120; offset += 60) {
		struct lnet_event event;

		put(60, (struct lnet_request){ .offset = 5 });
		event = expect(&at_server, LNET_EVENT_PUT, 0);
		assert_true(event.offset == offset && event.unlinked == (offset == 120));
		assert_memory_equal(sink + offset, source, 60);
	}
	attach(source, 1000, LNET_MD_OP_GET | LNET_MD_MANAGE_REMOTE | LNET_MD_TRUNCATE);
	get(100, (struct lnet_request){ .offset = 950 });
	assert_int_equal(expect(&at_client, LNET_EVENT_REPLY, 0).length, 50);
	assert_memory_equal(sink, source + 950, 50);
	attach(source, 1000, LNET_MD_OP_GET | LNET_MD_MANAGE_REMOTE | LNET_MD_TRUNCATE);
	get(LARGE, (struct lnet_request){ .offset = UINT32_MAX });
	assert_int_equal(expect(&at_client, LNET_EVENT_REPLY, 0).length, 0);
}

static void a_response_that_never_comes_is_one_failure(void **state UNUSED)
{
	struct lnet_event event;
	lnet_handle_t handle;

	ping();
	attach(sink, 8, LNET_MD_OP_PUT | LNET_MD_ACK_DISABLE);
	put(8, (struct lnet_request){ .ack = true, .timeout_ms = 400 });
	event = expect(&at_client, LNET_EVENT_ACK, -ETIMEDOUT);
	assert_true(event.completes && event.unlinked && event.step == LNET_STEP_RESPONSE);
	assert_contains(at_client.cause, "no response in 0.4 s");

	handle = put(LARGE, (struct lnet_request){ .ack = true });
	assert_int_equal(lnet_md_unlink(client, handle), 0);
	assert_true(expect(&at_client, LNET_EVENT_ACK, -ECANCELED).unlinked);
	assert_int_equal(lnet_md_unlink(client, handle), -ENOENT);
	if (net_type(nid_net(nid)) != NET_TCP) {
		get(LARGE, (struct lnet_request){ 0 });
		assert_true(expect(&at_client, LNET_EVENT_REPLY, -ENODATA).unlinked);
	}
	ping();
	assert_int_equal(at_client.count, at_client.taken);
}

static void a_descriptor_can_time_out(void **state UNUSED)
{
	attach_as((struct lnet_match){ 0 },
		  (struct lnet_md){ sink, 8, .options = LNET_MD_OP_PUT, .timeout_ms = 10 });
	assert_true(expect(&at_server, LNET_EVENT_UNLINK, -ETIMEDOUT).unlinked);
}

static void a_lazy_portal_keeps_puts(void **state UNUSED)
{
	assert_int_equal(lnet_portal_set_lazy(server, PORTAL, true), 0);
	for (size_t length = 100, count = 1; length <= LARGE; length *= 1000, count++) {
		start(lnet_put, (struct lnet_md){ .start = source, length },
		      (struct lnet_request){ .ack = true });
		for (int i = 0; i < 30000 && counters_of(server).received < count; i++)
			usleep(1000);
		attach(sink, LARGE, LNET_MD_OP_PUT);
		expect(&at_client, LNET_EVENT_SEND, 0);
		expect(&at_client, LNET_EVENT_ACK, 0);
		expect(&at_server, LNET_EVENT_PUT, 0);
		assert_sink_holds(length);
	}
	put(8, (struct lnet_request){ 0 });
	assert_int_equal(lnet_portal_set_lazy(server, PORTAL, false), 0);
	await_drops(1);
	ping();
}

/* Starts operations that cannot finish: some parked, some without credits, some still queued. */
static unsigned stall(void)
{
	enum {
		COUNT = 40
	};

	lnet_portal_set_lazy(server, PORTAL, true);
	ping();
	for (unsigned i = 0; i < COUNT; i++)
		start(i % 3 ? lnet_put : lnet_get,
		      (struct lnet_md){ .start = sink, i % 2 ? LARGE : 8 },
		      (struct lnet_request){ .ack = true, .context = &source[i] });
	return COUNT;
}

static void assert_each_fails_once(unsigned count)
{
	uint64_t seen = 0;

	for (unsigned unlinked = 0; unlinked < count;) {
		struct lnet_event event = next(&at_client);
		uint64_t bit = event.completes
				       ? UINT64_C(1) << ((char *)event.request_context - source)
				       : 0;

		assert_false(seen & bit);
		assert_true(!bit || event.status);
		seen |= bit;
		unlinked += event.unlinked;
	}
	assert_int_equal(seen, (UINT64_C(1) << count) - 1);
}

static void closing_ends_every_operation(void **state UNUSED)
{
	unsigned count = stall();

	lnet_close(client);
	client = NULL;
	assert_each_fails_once(count);
	assert_int_equal(at_client.count, at_client.taken);
}

static void a_server_that_restarts_is_recognised(void **state UNUSED)
{
	unsigned count = stall();

	lnet_close(server);
	assert_each_fails_once(count);
	server = open_node(0, NULL);
	ping();
	assert_int_equal(counters_of(client).peer_restarts, 1);
}

static void a_node_reaches_itself(void **state UNUSED)
{
	struct lnet *real_client = client;

	client = server;
	for (int i = 0; i < 2; i++) {
		attach(sink, LARGE, LNET_MD_OP_PUT);
		put(LARGE, (struct lnet_request){ .target.nid = i ? nid : NID_LO, .ack = true });
		expect(&at_client, LNET_EVENT_ACK, 0);
		assert_sink_holds(LARGE);
	}
	ping();
	client = real_client;
}

static void wrong_calls_say_why(void **state UNUSED)
{
	struct lnet_md md = logging((struct lnet_md){ .start = sink, LNET_MTU + 1 }, &at_client);
	struct lnet_request request = { .target.nid =
						nid_make(NET_TCP << 16 | 9, INADDR_LOOPBACK) };
	lnet_handle_t handle;

	assert_int_equal(lnet_md_attach(client, &(struct lnet_match){ .portal = 0 }, &md, NULL),
			 -EINVAL);
	assert_int_equal(lnet_md_attach(client, &(struct lnet_match){ .portal = 1 }, &md, NULL),
			 -EINVAL);
	assert_contains(lnet_error(), "LNET_MD_OP_PUT");
	assert_int_equal(lnet_md_bind(client, &md, &handle), 0);
	assert_int_equal(lnet_put(client, handle, &request), -EMSGSIZE);
	md.length = 1;
	assert_int_equal(lnet_md_bind(client, &md, &handle), 0);
	assert_int_equal(lnet_get(client, handle, &request), -EHOSTUNREACH);
	assert_contains(lnet_error(), "no interface on tcp9, and no route");
	assert_int_equal(lnet_get(client, handle + 100, &request), -ENOENT);
	ping();
	assert_int_equal(at_client.count, 0);
}

int main(void)
{
	static const char *frugal[] = { "ko2iblnd",
					"max_frags",
					"3",
					"ko2iblnd",
					"peer_credits",
					"2",
					"ko2iblnd",
					"cksum",
					"1",
					"kmxlnd",
					"eager_size",
					"256",
					"kmxlnd",
					"credits",
					"1",
					"kmxlnd",
					"cksum",
					"1",
					"ksocklnd",
					"enable_csum",
					"1",
					"ksocklnd",
					"use_privileged_port",
					"0",
					NULL };
	static const char *threaded[] = { "ko2iblnd",	"n_waitd",  "3",       "kmxlnd", "n_waitd",
					  "3",		"ksocklnd", "n_waitd", "3",	 "kmxlnd",
					  "eager_size", "65536",    NULL };
#define CASE(name, variant, options)                                                               \
	{                                                                                          \
#name variant, name, set_up, tear_down, options                                    \
	}
	const struct CMUnitTest tests[] = {
		CASE(every_size_moves_both_ways, "", NULL),
		CASE(every_size_moves_both_ways, "_frugal", frugal),
		CASE(every_size_moves_both_ways, "_threaded", threaded),
		CASE(scattered_memory_moves_whole, "", NULL),
		CASE(scattered_memory_moves_whole, "_frugal", frugal),
		CASE(the_first_entry_that_matches_takes_it, "", NULL),
		CASE(a_long_message_is_cut_or_dropped, "", NULL),
		CASE(offsets_advance_or_are_the_senders, "", NULL),
		CASE(a_response_that_never_comes_is_one_failure, "", NULL),
		CASE(a_descriptor_can_time_out, "", NULL),
		CASE(a_lazy_portal_keeps_puts, "", NULL),
		CASE(closing_ends_every_operation, "", NULL),
		CASE(closing_ends_every_operation, "_threaded", threaded),
		CASE(a_server_that_restarts_is_recognised, "", NULL),
		CASE(a_node_reaches_itself, "", NULL),
		CASE(wrong_calls_say_why, "", NULL),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
