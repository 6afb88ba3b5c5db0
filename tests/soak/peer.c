/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Paced traffic of which every byte is checked: `soak_X ADAPTER SEED [SERVER]`. In a round the
 * client sends a message, the server reads from the client and writes to it, and then answers.
 * Connections may break, and are made again. It prints a line for each round, and ends only on a
 * wrong byte.
 */
#include "base/random.h"
#include "wire.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	TEXT_BITS = 13,
	BULK_BITS = 20,
	GUARD = 64,
	GUARD_BYTE = 0xa5,
	ROUNDS_MAX = 100, /* of one connection */
	PAUSE_US = 100000,
};

/* Each part of a round has a pattern of its own. */
enum part {
	REQUEST,
	READ,
	WRITTEN,
	ANSWER
};

struct message {
	uint64_t seed, text_size, bulk_size;
	struct wire_place source, sink;
	uint8_t text[1 << TEXT_BITS];
};

static struct area {
	struct message in, out;
	uint8_t source[1 << BULK_BITS], sink[(1 << BULK_BITS) + GUARD];
} * area;

static uint64_t state, key;

static void insist(bool holds, const char *what, size_t offset)
{
	if (holds)
		return;
	printf("WRONG: %s, at byte %zu\n", what, offset);
	exit(1);
}

static void fill(uint8_t *bytes, size_t size, uint64_t seed, enum part part)
{
	for (size_t at = 0; at < size; at += sizeof(seed)) {
		uint64_t word = random_mix(seed + at + part);

		memcpy(bytes + at, &word, MIN(sizeof(word), size - at));
	}
}

static void verify(const uint8_t *bytes, size_t size, uint64_t seed, enum part part)
{
	static const char *const names[] = { "a request", "a read", "a write", "an answer" };
	static uint8_t expected[1 << BULK_BITS];
	size_t at = 0;

	fill(expected, size, seed, part);
	if (!memcmp(bytes, expected, size))
		return;
	while (bytes[at] == expected[at])
		at++;
	insist(false, names[part], at);
}

static void verify_sink(const struct message *round, enum part part)
{
	verify(area->sink, round->bulk_size, round->seed, part);
	for (size_t at = round->bulk_size; at < round->bulk_size + GUARD; at++)
		insist(area->sink[at] == GUARD_BYTE, "past the end of a transfer", at);
}

static bool send_text(enum part part)
{
	struct message *out = &area->out;

	fill(out->text, out->text_size, out->seed, part);
	return wire_transfer(WIRE_SEND, out, offsetof(struct message, text) + out->text_size,
			     (struct wire_place){ 0 });
}

static bool receive_text(enum part part)
{
	const struct message *in = &area->in;
	size_t size;

	if (!wire_receive(&size))
		return false;
	insist(size == offsetof(struct message, text) + in->text_size &&
		       in->bulk_size <= sizeof(area->source),
	       "a message's size", size);
	verify(in->text, in->text_size, in->seed, part);
	return true;
}

/* Small sizes are as likely as large ones. */
static uint64_t any_size(unsigned bits)
{
	return 1 + random_below(&state, 2U << random_below(&state, bits));
}

static bool ask(void)
{
	struct message *out = &area->out;

	out->seed = random_next(&state);
	out->text_size = any_size(TEXT_BITS);
	out->bulk_size = any_size(BULK_BITS);
	out->source = (struct wire_place){ (uintptr_t)area->source, key };
	out->sink = (struct wire_place){ (uintptr_t)area->sink, key };
	fill(area->source, out->bulk_size, out->seed, READ);
	memset(area->sink, GUARD_BYTE, out->bulk_size + GUARD);
	if (!send_text(REQUEST) || !receive_text(ANSWER))
		return false;
	insist(!memcmp(&area->in, out, offsetof(struct message, text)), "another round's answer",
	       0);
	verify_sink(out, WRITTEN);
	printf("checked %" PRIu64 "\n", 2 * (out->text_size + out->bulk_size));
	return true;
}

static bool answer(void)
{
	struct message *out = &area->out;

	if (!receive_text(REQUEST))
		return false;
	memcpy(out, &area->in, offsetof(struct message, text));
	memset(area->sink, GUARD_BYTE, out->bulk_size + GUARD);
	if (!wire_transfer(WIRE_READ, area->sink, out->bulk_size, out->source))
		return false;
	verify_sink(out, READ);
	fill(area->source, out->bulk_size, out->seed, WRITTEN);
	return wire_transfer(WIRE_WRITE, area->source, out->bulk_size, out->sink) &&
	       send_text(ANSWER);
}

static void converse(const struct sockaddr_in *server)
{
	const struct wire_memory memory = { area, &area->in, sizeof(*area), sizeof(area->in) };
	bool joined = wire_join(server, &memory, &key);

	for (int left = 1 + (int)random_below(&state, ROUNDS_MAX); joined && server && left;
	     left--) {
		joined = ask();
		usleep(PAUSE_US);
	}
	while (joined && !server)
		joined = answer();
	wire_hang_up();
	if (server && !joined) {
		puts("broken");
		usleep(PAUSE_US);
	}
}

int main(int argc, char **argv)
{
	struct sockaddr_in server = { .sin_family = AF_INET, .sin_port = htons(SOAK_PORT) };
	bool listening = argc == 3;

	if (!listening && (argc != 4 || !inet_aton(argv[3], &server.sin_addr))) {
		fprintf(stderr, "usage: %s ADAPTER SEED [SERVER]\n", argv[0]);
		return 2;
	}
	setlinebuf(stdout);
	state = strtoull(argv[2], NULL, 0);
	/* All of it counts from the start, so that no growth is ours. */
	area = mmap(NULL, sizeof(*area), PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (area == MAP_FAILED)
		return 2;
	fill(area->source, sizeof(area->source), 0, READ);
	verify(area->source, sizeof(area->source), 0, READ);
	for (;; usleep(5 * PAUSE_US)) {
		if (wire_open(argv[1], listening)) {
			while (!wire_is_dead())
				converse(listening ? NULL : &server);
		}
		wire_close();
	}
}
