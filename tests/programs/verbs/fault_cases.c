/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Traffic on a fabric that loses, delays or cannot deliver it. */
#include "side.h"

#include "base/random.h"

#include <signal.h>

enum {
	ROUNDS = 40,
	SLOTS = 16,
	SLOT_SIZE = 96 << 10,
	INBOX = 2 * MIB,
	COUNTER = BUFFER_SIZE - 8
};

struct step {
	enum ibv_wr_opcode opcode;
	uint32_t size;
};

/* Both sides can work out any step of either. */
static struct step step_of(bool sender, int round, size_t slot)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_RDMA_WRITE,
						      IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ,
						      IBV_WR_ATOMIC_FETCH_AND_ADD };
	uint64_t random = random_mix((uint64_t)round * 1000 + slot * 2 + sender + 1);
	struct step step = { opcodes[random_below(&random, 5)], 8 };

	if (step.opcode != IBV_WR_ATOMIC_FETCH_AND_ADD)
		step.size = (uint32_t)random_below(&random, SLOT_SIZE >> random_below(&random, 14));
	return step;
}

static uint64_t seed_of(bool sender, int round, size_t slot)
{
	return ((uint64_t)round * SLOTS + slot) * 2 + sender;
}

/* Returns the completions to expect. */
static int prepare(int round)
{
	int count = SLOTS;

	for (size_t slot = 0; slot < SLOTS; slot++) {
		struct step ours = step_of(active, round, slot),
			    theirs = step_of(!active, round, slot);

		if (ours.opcode != IBV_WR_RDMA_READ)
			fill(me.buffer + slot * SLOT_SIZE, ours.size, seed_of(active, round, slot));
		if (theirs.opcode == IBV_WR_RDMA_READ)
			fill(me.buffer + INBOX + slot * SLOT_SIZE, theirs.size,
			     seed_of(!active, round, slot));
		if (theirs.opcode == IBV_WR_SEND || theirs.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
			post_receive(INBOX + slot * SLOT_SIZE, SLOT_SIZE);
			count++;
		}
	}
	return count;
}

static void post_round(int round)
{
	for (size_t slot = 0; slot < SLOTS; slot++) {
		struct step step = step_of(active, round, slot);
		struct ibv_sge sge = slice(slot * SLOT_SIZE, step.size);
		struct ibv_send_wr wr = request(step.opcode, &sge);

		if (step.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
			wr.wr.atomic.remote_addr = peer.address + COUNTER;
		else
			wr.wr.rdma.remote_addr += INBOX;
		CHECK(!try_post(&wr));
	}
}

/* Every operation, both ways at once, must happen exactly once and in order. */
static void mix_traffic(unsigned timeout, const char *halfway)
{
	uint64_t additions = 0;

	join((struct options){ .mtu = IBV_MTU_2048, .timeout = timeout });
	for (int round = 0; round < ROUNDS; round++) {
		int count = prepare(round);
		size_t next = 0;

		meet();
		if (halfway && active && round == ROUNDS / 2)
			weft(halfway);
		post_round(round);
		while (count--) {
			struct ibv_wc completion = complete(IBV_WC_SUCCESS);

			CHECK((completion.opcode & IBV_WC_RECV) ||
			      completion.wr_id == next++ * SLOT_SIZE);
		}
		meet();
		for (size_t slot = 0; slot < SLOTS; slot++) {
			struct step ours = step_of(active, round, slot),
				    theirs = step_of(!active, round, slot);
			const uint8_t *local = me.buffer + slot * SLOT_SIZE;

			if (ours.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
				CHECK(*(const uint64_t *)local == additions++);
			else
				CHECK(holds(local, ours.size, seed_of(active, round, slot)));
			CHECK(theirs.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ||
			      holds(local + INBOX, theirs.size, seed_of(!active, round, slot)));
		}
	}
	CHECK(swap(*(uint64_t *)(me.buffer + COUNTER)) == additions);
}

static void mixed_traffic(void)
{
	mix_traffic(9, NULL);
}

/* The retries last long enough for a manager on a busy machine. */
static void traffic_through_a_change(void)
{
	mix_traffic(16, getenv("CHANGE"));
}

/* The link has a delay, so the receiver is stopped with its acknowledgement still in hand. */
static void receiver_stopped_with_an_answer(void)
{
	join((struct options){ .timeout = 13 });
	post_receive(0, 8);
	meet();
	if (active)
		post(IBV_WR_SEND, 0, 8);
	else
		complete(IBV_WC_SUCCESS);
	meet();
	if (active) {
		CHECK(!kill(peer.pid, SIGSTOP));
		usleep(500000);
		CHECK(!kill(peer.pid, SIGCONT));
		complete(IBV_WC_SUCCESS);
	}
	meet();
}

/*
 * The link delays by 50 ms, so several tries are on their way. The first finds no receive, and a
 * later one is acknowledged while the requester is still pausing for that.
 */
static void acknowledged_during_a_pause(void)
{
	join((struct options){ .timeout = 13 });
	CHECK(!ibv_modify_qp(me.qp, &(struct ibv_qp_attr){ .min_rnr_timer = 0 },
			     IBV_QP_MIN_RNR_TIMER));
	meet();
	if (!active)
		usleep(70000);
	for (size_t offset = 0; offset < 16; offset += 8) {
		if (active) {
			fill(me.buffer + offset, 8, offset);
			post(IBV_WR_SEND, offset, 8);
		} else {
			post_receive(offset, 8);
		}
		complete(IBV_WC_SUCCESS);
		CHECK(holds(me.buffer + offset, 8, offset));
		if (active) {
			weft("fault clear");
			usleep(100000); /* for the tries that are still held */
		}
	}
	meet();
}

static void only_cable_pulled(void)
{
	join((struct options){ .timeout = 8 });
	post(IBV_WR_RDMA_WRITE, active, 1);
	complete(IBV_WC_SUCCESS);
	meet();
	if (!active) {
		weft("link down h1:1");
		expect_event(IBV_EVENT_PORT_ERR);
	}
	meet();
	fill(me.buffer + (active ? 100 : 200), 8, 1);
	post(IBV_WR_RDMA_WRITE, active ? 100 : 200, 8);
	complete(IBV_WC_RETRY_EXC_ERR);
	expect_log("the link is not active at");
	meet();
	CHECK(is_zero(me.buffer + (active ? 200 : 100), 8));
	if (!active) {
		weft("link up h1:1");
		expect_event(IBV_EVENT_PORT_ACTIVE);
	}
}

static void nothing_passes(void)
{
	struct ibv_port_attr port;

	join((struct options){ .timeout = 6 });
	CHECK(!ibv_query_port(me.context, 1, &port) && port.state == IBV_PORT_INIT);
	fill(me.buffer + (active ? 0 : 8), 8, 1);
	post(IBV_WR_RDMA_WRITE, active ? 0 : 8, 8);
	complete(IBV_WC_RETRY_EXC_ERR);
	meet();
	CHECK(is_zero(me.buffer + (active ? 8 : 0), 8));
}

/* The harness puts the two hosts in one partition, index 1, as limited members. */
static void limited_members_cannot_talk(void)
{
	set_up((struct options){ .timeout = 6 });
	swap_cards();
	bring_to(IBV_QPS_INIT);
	CHECK(!ibv_modify_qp(me.qp, &(struct ibv_qp_attr){ .pkey_index = 1 }, IBV_QP_PKEY_INDEX));
	bring_to(IBV_QPS_RTS);
	meet();
	post(IBV_WR_RDMA_WRITE, 0, 8);
	complete(IBV_WC_RETRY_EXC_ERR);
	expect_log("P_Key");
	meet();
}

/* The harness has lowered the MTU of one direction to 1024. OPCODE needs that direction. */
static void path_mtu_above_a_links(void)
{
	enum ibv_wr_opcode opcode =
		strcmp(getenv("OPCODE"), "read") ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ;

	join((struct options){ .timeout = 6 });
	if (active) {
		post(opcode, 0, 1024);
		complete(IBV_WC_SUCCESS);
		post(opcode, 0, 1025);
		complete(IBV_WC_RETRY_EXC_ERR);
		expect_log("a link on the way has an MTU of 1024, and path_mtu is 4096");
	}
	meet();
}

static void fabric_stops(void)
{
	join((struct options){ 0 });
	post_receive(0, 8);
	meet();
	if (active)
		weft("down");
	complete(IBV_WC_WR_FLUSH_ERR);
	expect_event(IBV_EVENT_DEVICE_FATAL);
	CHECK(!ibv_destroy_qp(me.qp) && !ibv_close_device(me.context));
}

const struct test_case cases[] = {
	CASE(mixed_traffic),
	CASE(traffic_through_a_change),
	CASE(receiver_stopped_with_an_answer),
	CASE(acknowledged_during_a_pause),
	CASE(only_cable_pulled),
	CASE(nothing_passes),
	CASE(limited_members_cannot_talk),
	CASE(path_mtu_above_a_links),
	CASE(fabric_stops),
	{ NULL, NULL },
};
