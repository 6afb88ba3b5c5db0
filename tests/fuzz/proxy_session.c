/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A proxy whose clients, far agents and adapter do as the input says. The clients can call each
 * other. All that they are told must be sound, and in the end the proxy holds nothing.
 */
#include "base/clock.h"
#include "loopback.h"
#include "mix/agent_private.h"
#include "proxy/client.h"

#include <endian.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	CLIENTS = 3,
	QUALIFIER = 5000,
	TURNS_MAX = 100,
	/* In the seeds. */
	SEED_STEPS = 16,
	SEED_VERBS = 80,
	REQUESTERS_QP = 2, /* of its call, which follows its channels */
	LISTENERS_QP,
};

enum action {
	REQUEST,
	COMMAND,
	SCRIBBLE, /* on a mark of the rings */
	LEAVE,
	FORGE,
	DISTURB,
	FAIL,
	TICK,
	ACTIONS,
	HURRY = 0x80, /* a flag: before the next step, the proxy has only a few turns */
	FEW_TURNS = 0x30,
};

struct step {
	uint8_t action, which;
	uint16_t number;   /* a size, a count or a value */
	uint8_t bytes[80]; /* the last of them fills the rest of a message */
} PACKED;

const size_t fuzz_step_size = sizeof(struct step);

static struct client {
	int socket, bell;
	struct mix_rings rings;
	size_t rings_bytes;
} clients[CLIENTS];

static struct proxy_config config;
static struct proxy proxy;
static struct event_base *base;
static unsigned words_heard[MIX_UNREACHABLE + 1], statuses;

unsigned loopback_carry(void *message UNUSED, size_t *size UNUSED)
{
	return 1;
}

static void leave(struct client *client)
{
	if (client->socket >= 0)
		close(client->socket);
	if (client->rings.board) {
		munmap(client->rings.board, client->rings_bytes);
		close(client->bell);
	}
	*client = (struct client){ .socket = -1 };
}

/* The second client is another user's. */
static void arrive(struct client *client)
{
	struct ucred peer = { .uid = client == &clients[1] ? geteuid() + 1 : 0 };
	int ends[2];

	check(!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends));
	client->socket = ends[0];
	proxy_client_create(&proxy, ends[1], &peer);
}

static bool take_answer(struct client *client)
{
	struct mix_answer bytes, answer;
	int files[MIX_FILES_MAX] = { -1, -1 };
	_Alignas(struct cmsghdr) char room[CMSG_SPACE(sizeof(files))];
	struct msghdr message = { .msg_iov = &(struct iovec){ &bytes, sizeof(bytes) },
				  .msg_iovlen = 1,
				  .msg_control = room,
				  .msg_controllen = sizeof(room) };
	ssize_t size = recvmsg(client->socket, &message, 0);
	const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	struct error error;

	if (size <= 0) {
		if (!size || errno != EAGAIN)
			leave(client);
		return false;
	}
	check(!mix_answer_parse(&answer, &bytes, size, &error));
	check(!answer.status || (*answer.reason && !header));
	if (!header)
		return true;
	memcpy(files, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));
	statuses += answer.header.op == MIX_STATUS;
	if (answer.header.op == MIX_HELLO) {
		check(!client->rings.board);
		client->rings_bytes = mix_rings_bytes(&answer.welcome);
		mix_rings_attach(&client->rings, mix_file_map(files[0], client->rings_bytes),
				 &answer.welcome);
		client->bell = files[1];
	}
	close(files[0]);
	return true;
}

static void catch_up(struct client *client)
{
	struct mix_completion completion;
	struct mix_notice notice;

	while (client->socket >= 0 && take_answer(client))
		;
	if (!client->rings.board)
		return;
	while (mix_ring_take(&client->rings.completions, &completion, sizeof(completion)) > 0)
		check(completion.length <= MIX_FRAME_HEADER + config.segment_bytes);
	while (mix_ring_take(&client->rings.notices, &notice, sizeof(notice)) > 0) {
		check(notice.call && notice.greeting.word &&
		      notice.greeting.word <= MIX_UNREACHABLE);
		check(be16toh(notice.greeting.data_size) <= MIX_PRIVATE_MAX);
		words_heard[notice.greeting.word]++;
	}
}

/* As proxy_run() does, until it would sleep. It must come to that. */
static void run(unsigned turns)
{
	for (unsigned turn = 0; turn < turns; turn++) {
		check(turn < TURNS_MAX);
		proxy_pump_all(&proxy, clock_now_ns());
		list_for_each_safe (struct proxy_client, client, &proxy.doomed, doomed)
			proxy_client_drop(client, false);
		event_base_get_max_events(base, EVENT_BASE_COUNT_ACTIVE, true);
		event_base_loop(base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
		if (list_empty(&proxy.awake) &&
		    !event_base_get_max_events(base, EVENT_BASE_COUNT_ACTIVE, false))
			break;
	}
	for (size_t index = 0; index < CLIENTS; index++)
		catch_up(&clients[index]);
}

static void use_rings(struct client *client, enum action action, const struct step *step)
{
	struct mix_board *board = client->rings.board;
	_Atomic uint32_t *marks[] = { &board->commands.written, &board->completions.read,
				      &board->notices.read };

	if (action == SCRIBBLE) {
		*marks[step->bytes[0] % ARRAY_SIZE(marks)] += (int16_t)step->number;
	} else {
		for (unsigned copy = 0; copy <= step->number % 64U; copy++)
			mix_ring_put(&client->rings.commands, step->bytes,
				     sizeof(struct mix_command));
		mix_ring_publish(&client->rings.commands);
	}
	mix_bell_ring(client->bell, &board->proxy_asleep);
}

static void tick(void)
{
	fuzz_clock_advance(MIX_TICK_S * 1000UL);
	list_for_each (struct proxy_client, client, &proxy.clients, link)
		if (client->agent)
			eventfd_write(client->agent->timer_fd, 1);
}

static void take(const struct step *step)
{
	struct client *client = &clients[step->which % CLIENTS];
	enum action action = step->action % ACTIONS;
	uint8_t message[LOOPBACK_MESSAGE_MAX];
	size_t size = step->number % sizeof(message);

	memset(message, step->bytes[sizeof(step->bytes) - 1], sizeof(message));
	memcpy(message, step->bytes, sizeof(step->bytes));
	if (action == REQUEST && client->socket < 0)
		arrive(client);
	if (action == REQUEST)
		send(client->socket, message, size, MSG_NOSIGNAL);
	else if (action == LEAVE)
		leave(client);
	else if (action == FORGE)
		loopback_forge(step->which, step->number >> 15, message, size);
	else if (action == DISTURB)
		loopback_disturb(step->which, step->number);
	else if (action == FAIL)
		loopback_fail(step->which);
	else if (action == TICK)
		tick();
	else if (client->rings.board)
		use_rings(client, action, step);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	fuzz_clock_reset();
	proxy = (struct proxy){ .config = &config, .base = base };
	list_init(&proxy.clients);
	list_init(&proxy.awake);
	list_init(&proxy.doomed);
	for_each_step (struct step, step, data, size) {
		take(step);
		run(step->action & HURRY ? (step->action & FEW_TURNS) >> 4 : UINT_MAX);
	}
	for (size_t index = 0; index < CLIENTS; index++)
		leave(&clients[index]);
	/* Last words that cannot leave are given up. */
	for (unsigned ticks = 0; !list_empty(&proxy.clients); ticks++) {
		check(ticks < 10);
		tick();
		run(UINT_MAX);
	}
	check(!proxy.client_count && !proxy.stranger_count && !proxy.qpns.count);
	map_clear(&proxy.qpns);
	loopback_finish();
}

static struct step step_of(enum action action, uint8_t which, const void *bytes, size_t size)
{
	struct step step = { action, which, .number = action == COMMAND ? 0 : size };

	memcpy(step.bytes, bytes, MIN(size, sizeof(step.bytes)));
	return step;
}

#define ASK(which, op, ...)                                                                        \
	step_of(REQUEST, which, &(struct mix_request){ mix_header_for(op), __VA_ARGS__ },          \
		sizeof(struct mix_request))
#define ORDER(which, ...)                                                                          \
	step_of(COMMAND, which, &(struct mix_command){ 1, __VA_ARGS__ }, sizeof(struct mix_command))

static struct mix_greeting greeting(enum mix_word word)
{
	return (struct mix_greeting){ htobe32(MIX_WIRE_MAGIC), MIX_WIRE_VERSION, word,
				      .qualifier = htobe64(QUALIFIER),
				      .offer = { MIX_HST, 0, htobe16(MIX_SLOTS_LEAST),
						 htobe32(MIX_SEGMENT_LEAST), htobe32(100),
						 htobe32(101), .psn = 0 } };
}

static void seed_with(const struct step *steps, size_t place, struct step extra)
{
	struct step all[SEED_STEPS + 1];

	memcpy(all, steps, place * sizeof(extra));
	all[place] = extra;
	memcpy(all + place + 1, steps + place, (SEED_STEPS - place) * sizeof(extra));
	fuzz_seed(all, sizeof(all));
}

/* Each verb fails in one seed, and each step is interrupted in several. */
static void seed_mishaps(const struct step *steps)
{
	for (unsigned verb = 1; verb <= SEED_VERBS; verb++)
		seed_with(steps, 0, (struct step){ FAIL, verb, .number = 0 });
	for (size_t place = 0; place < SEED_STEPS; place++) {
		struct mix_greeting word = greeting(MIX_REQUEST + place % MIX_ABORT);

		for (uint8_t end = 0; end < 2; end++) {
			seed_with(steps, place, (struct step){ LEAVE, end, .number = 0 });
			seed_with(steps, place, (struct step){ DISTURB, 3 + end, .number = place });
			seed_with(steps, place,
				  step_of(FORGE, REQUESTERS_QP + end, &word,
					  mix_greeting_size(&word)));
		}
	}
}

/* One client calls another, and they exchange data. The goodbye is a far agent's, or the first's.
 */
static void seed(enum mix_kind kind, bool forged)
{
	const struct mix_greeting bye = greeting(MIX_BYE);
	const struct step steps[SEED_STEPS] = {
		ASK(0, MIX_HELLO, .kind = kind),
		ASK(1, MIX_HELLO, .kind = MIX_MFO),
		ASK(1, MIX_LISTEN, .qualifier = QUALIFIER),
		ASK(0, MIX_OPEN, .remote.in.sin_family = AF_INET),
		ASK(0, MIX_SAY, 1, .greeting = greeting(MIX_REQUEST)),
		ASK(1, MIX_OPEN, 1, .qualifier = 0),
		ASK(1, MIX_SAY, 1, .greeting = greeting(MIX_REPLY)),
		ASK(0, MIX_SAY, 1, .greeting = greeting(MIX_READY)),
		ORDER(0, MIX_SEND, .length = MIX_FRAME_HEADER + 10),
		ORDER(0, MIX_WRITE, .length = 20),
		ORDER(1, MIX_RECEIVE, .slot = 0),
		{ .action = TICK },
		ASK(2, MIX_STATUS, .qualifier = 0),
		forged ? step_of(FORGE, LISTENERS_QP, &bye, mix_greeting_size(&bye))
		       : ASK(0, MIX_SAY, 1, .greeting = bye),
		ASK(1, MIX_SAY, 1, .greeting = bye),
		ASK(1, MIX_UNLISTEN, .qualifier = QUALIFIER),
	};

	memset(words_heard, 0, sizeof(words_heard));
	statuses = 0;
	fuzz_seed(steps, sizeof(steps));
	if (forged)
		seed_mishaps(steps);
	fuzz_one((const uint8_t *)steps, sizeof(steps));
	check(proxy.connections_made == 2 && !proxy.clients_expelled && statuses == 1);
	check(proxy.traffic.bytes_out == 30 && proxy.traffic.bytes_in == 10);
	check(words_heard[MIX_READY] == 1 && words_heard[MIX_BYE] == 1);
}

void fuzz_start(void)
{
	proxy_config_init(&config);
	config.clients_max = config.listeners_max = config.connections_max = 2;
	config.segment_bytes = MIX_SEGMENT_LEAST;
	config.send_slots = config.receive_slots = MIX_SLOTS_LEAST;
	config.spin_us = 0;
	base = event_base_new();
	check(base);
	for (size_t index = 0; index < CLIENTS; index++)
		clients[index].socket = -1;
	seed(MIX_MSS, false);
	seed(MIX_MXS, false);
	seed(MIX_MFO, true);
}
