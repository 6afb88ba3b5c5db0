/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * mixed ADAPTER SEED ROUNDS LARGEST FILE serve|ask: both ends post seeded bursts of sends and
 * writes at once, to places that overlap, so the peer's memory is right only if their order held.
 * Each then reads some of it back, counts with an atomic, and watches a write's last byte.
 */
#include "side.h"

#include "base/random.h"

#include <sched.h>

enum {
	BURST = 6,
	SLACK = 4096,
	COUNTER = 0, /* places in a side's own small buffer */
	FOUND = 8,
};

enum kind {
	SEND,
	WRITE,
	WRITE_WITH_IMMEDIATE,
	KINDS
};

struct step {
	enum kind kind;
	uint32_t from, to, size;
};

struct area {
	char *memory;
	DAT_LMR_CONTEXT local_key;
	DAT_RMR_CONTEXT remote_key;
};

/* What an end tells its peer. */
static struct card {
	struct area arena, small;
} mine, theirs;

static struct side *own;
static struct area source, copy;
static char *own_model, *peer_model;
static uint32_t largest;

static struct area new_area(void)
{
	struct area area = { calloc(1, largest + SLACK), 0, 0 };
	DAT_LMR_HANDLE lmr;

	OK(dat_lmr_create(own->ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){ area.memory },
			  largest + SLACK, own->pz, (DAT_MEM_PRIV_FLAGS)ALL_RIGHTS, DAT_VA_TYPE_VA,
			  &lmr, &area.local_key, &area.remote_key, NULL, NULL));
	return area;
}

#define HERE(area, offset, size)                                                                   \
	(&(DAT_LMR_TRIPLET){ (uintptr_t)(area).memory + (offset), size, (area).local_key })
#define THERE(area, offset, size)                                                                  \
	(&(DAT_RMR_TRIPLET){ (uintptr_t)(area).memory + (offset), size, (area).remote_key })

static uint32_t draw(uint64_t *state, uint32_t bound)
{
	return random_mix(++*state) % bound;
}

/* Every power of two is as likely as the next, and the first burst has both extremes. */
static void plan(struct step *steps, uint64_t state, unsigned round)
{
	for (struct step *step = steps; step < steps + BURST; step++) {
		uint32_t bound = largest >> draw(&state, 32 - __builtin_clz(largest));

		step->kind = round ? draw(&state, KINDS) : (step - steps) / 2;
		step->size = round ? 1 + draw(&state, bound) : (step - steps) % 2 ? 1 : largest;
		step->from = draw(&state, SLACK);
		step->to = draw(&state, MIN(step->size, SLACK));
	}
}

static DAT_EVENT next_success(DAT_EVD_HANDLE evd, uint64_t cookie)
{
	DAT_EVENT event;
	DAT_COUNT more;

	OK(dat_evd_wait(evd, PATIENCE, 1, &event, &more));
	if (event.event_data.dto_completion_event_data.status) {
		EXPECT(own->connections, CONNECTION_EVENT_BROKEN);
		puts("broken");
		exit(3);
	}
	CHECK(event.event_data.dto_completion_event_data.user_cookie.as_64 == cookie);
	return event;
}

/* Posts on a connection that has broken are flushed, so next_success() tells of that. */
static void meet(void)
{
	OK(dat_ep_post_recv(own->ep, 0, NULL, COOKIE(BURST), 0));
	OK(dat_ep_post_send(own->ep, 0, NULL, COOKIE(BURST), 0));
	next_success(own->requests, BURST);
	next_success(own->receives, BURST);
}

/* In two segments. */
static void post(const struct step *step, unsigned index)
{
	uint32_t half = step->size / 2;
	DAT_LMR_TRIPLET local[] = { *HERE(source, step->from, half),
				    *HERE(source, step->from + half, step->size - half) };
	DAT_RMR_TRIPLET *remote = THERE(theirs.arena, step->to, step->size);

	if (step->kind == SEND)
		OK(dat_ep_post_send(own->ep, 2, local, COOKIE(index), 0));
	else if (step->kind == WRITE)
		OK(dat_ep_post_rdma_write(own->ep, 2, local, COOKIE(index), remote, 0));
	else
		OK(dat_ib_post_rdma_write_immed(own->ep, 2, local, COOKIE(index), remote,
						step->from, DAT_COMPLETION_DEFAULT_FLAG));
	memcpy(peer_model + step->to, source.memory + step->from, step->size);
}

static void await(const struct step *step, unsigned index)
{
	DAT_EVENT event;

	memcpy(own_model + step->to, source.memory + step->from, step->size);
	if (step->kind == WRITE)
		return;
	event = next_success(own->receives, index);
	CHECK(event.event_data.dto_completion_event_data.transfered_length == step->size);
	CHECK(step->kind == SEND ||
	      ((DAT_IB_EXTENSION_EVENT_DATA *)event.event_extension_data)->val.immed.data ==
		      step->from);
}

static void burst(const struct step *out, const struct step *in)
{
	for (unsigned index = 0; index < BURST; index++)
		if (in[index].kind != WRITE)
			OK(dat_ep_post_recv(own->ep, 1,
					    HERE(mine.arena, in[index].to, in[index].size),
					    COOKIE(index), 0));
	for (unsigned index = 0; index < BURST; index++)
		post(&out[index], index);
	for (unsigned index = 0; index < BURST; index++) {
		await(&in[index], index);
		next_success(own->requests, index);
	}
	meet();
	CHECK(!memcmp(mine.arena.memory, own_model, largest + SLACK));
}

static void fetch(const struct step *step, uint64_t round)
{
	OK(dat_ep_post_rdma_read(own->ep, 1, HERE(copy, 0, step->size), COOKIE(0),
				 THERE(theirs.arena, step->to, step->size), 0));
	OK(dat_ib_post_fetch_and_add(own->ep, (DAT_UINT64)1, HERE(mine.small, FOUND, 8), COOKIE(1),
				     THERE(theirs.small, COUNTER, 8), DAT_COMPLETION_DEFAULT_FLAG));
	next_success(own->requests, 0);
	next_success(own->requests, 1);
	CHECK(!memcmp(copy.memory, peer_model + step->to, step->size));
	CHECK(!memcmp(own->buffer + FOUND, &round, sizeof(round)));
	meet();
}

/* With no call that could move the data. */
static void watch_the_last_byte(void)
{
	volatile char *last = mine.arena.memory + largest - 1;

	memset(mine.arena.memory, 0, largest);
	source.memory[largest - 1] = 1;
	meet();
	OK(dat_ep_post_rdma_write(own->ep, 1, HERE(source, 0, largest), COOKIE(0),
				  THERE(theirs.arena, 0, largest), 0));
	while (!*last && state_of(own->ep) == DAT_EP_STATE_CONNECTED)
		sched_yield();
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	for (uint32_t end = largest; *last && end; end -= MIN(end, SLACK))
		CHECK(!memcmp(mine.arena.memory + end - MIN(end, SLACK),
			      source.memory + end - MIN(end, SLACK), MIN(end, SLACK)));
	next_success(own->requests, 0);
	meet();
}

static void swap_cards(void)
{
	memcpy(own->buffer + 64, &mine, sizeof(mine));
	OK(dat_ep_post_recv(own->ep, 1, LOCAL(*own, 1024, sizeof(theirs)), COOKIE(0), 0));
	OK(dat_ep_post_send(own->ep, 1, LOCAL(*own, 64, sizeof(mine)), COOKIE(0), 0));
	next_success(own->requests, 0);
	next_success(own->receives, 0);
	memcpy(&theirs, own->buffer + 1024, sizeof(theirs));
}

static void set_up(const char *path, bool serves)
{
	own = serves ? &server : &client;
	open_side(own);
	mine = (struct card){ new_area(), { own->buffer, own->local_key, own->remote_key } };
	source = new_area();
	copy = new_area();
	own_model = calloc(1, largest + SLACK);
	peer_model = calloc(1, largest + SLACK);
	for (uint32_t index = 0; index < (largest + SLACK) / sizeof(uint64_t); index++)
		((uint64_t *)source.memory)[index] = random_mix(index);
	swap_address(path, serves);
	if (serves)
		OK(dat_cr_accept(next_request(), own->ep, 0, NULL));
	else
		ask(own->ep, NULL);
	EXPECT(own->connections, CONNECTION_EVENT_ESTABLISHED);
	swap_cards();
	printf("connected as %s\n", attribute(own, "DAT_IB_MCM_MODE") ?: adapter);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	struct step steps[2][BURST];
	uint64_t seed, rounds;
	bool serves;

	CHECK(argc == 7);
	adapter = argv[1];
	seed = strtoull(argv[2], NULL, 10);
	rounds = strtoull(argv[3], NULL, 10);
	largest = strtoul(argv[4], NULL, 10);
	serves = !strcmp(argv[6], "serve");
	set_up(argv[5], serves);
	for (uint64_t round = 0; round < rounds; round++) {
		for (uint64_t end = 0; end < 2; end++)
			plan(steps[end], random_mix(seed << 32 | round << 1 | end), round);
		burst(steps[serves], steps[!serves]);
		fetch(&steps[serves][0], round);
	}
	watch_the_last_byte();
	OK(dat_ep_disconnect(own->ep, DAT_CLOSE_GRACEFUL_FLAG));
	EXPECT(own->connections, CONNECTION_EVENT_DISCONNECTED);
	close_side(own);
	puts("passed");
	return 0;
}
