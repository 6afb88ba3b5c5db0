/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The two ends of the demo's transfer: ordinary libibverbs code, which knows nothing of the
 * fabric. The sender writes numbered messages into a ring of slots at the receiver, which checks
 * every byte and then hands the slot back with an empty send.
 */
#include "cli/demo/transfer.h"

#include "base/clock.h"
#include "base/random.h"
#include "rdma/qp.h"

#include <endian.h>
#include <err.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	SLOTS = DEMO_WINDOW,
	WORDS = DEMO_MESSAGE_SIZE / sizeof(uint64_t),
};

struct connection {
	struct demo_board *board;
	struct demo_end *self, *peer;
	struct rdma_port port;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint64_t *slots;
	unsigned sends_pending;
};

static void *must_have(void *object, const char *call)
{
	if (!object)
		err(EXIT_FAILURE, "%s", call);
	return object;
}

static void must_do(int rc, const char *call)
{
	if (rc)
		errx(EXIT_FAILURE, "%s: %s", call, strerror(abs(rc)));
}

static void wait_for(const _Atomic bool *flag)
{
	while (!*flag)
		usleep(200);
}

static void open_adapter(struct connection *c)
{
	struct ibv_qp_init_attr init = { .cap = { 2 * SLOTS, SLOTS, 1, 1, 0 },
					 .qp_type = IBV_QPT_RC,
					 .sq_sig_all = 1 };
	size_t size = (size_t)SLOTS * DEMO_MESSAGE_SIZE;
	struct error error;
	struct ibv_pd *pd;

	if (rdma_port_open(&c->port, &(struct rdma_port_choice){ 0 }, &error))
		errx(EXIT_FAILURE, "%s", error.message);
	pd = must_have(ibv_alloc_pd(c->port.context), "ibv_alloc_pd");
	c->slots = must_have(aligned_alloc(4096, size), "aligned_alloc");
	c->mr = must_have(
		ibv_reg_mr(pd, c->slots, size, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE),
		"ibv_reg_mr");
	c->cq = must_have(ibv_create_cq(c->port.context, 4 * SLOTS, NULL, NULL, 0),
			  "ibv_create_cq");
	init.send_cq = init.recv_cq = c->cq;
	c->qp = must_have(ibv_create_qp(pd, &init), "ibv_create_qp");
	c->self->address = (uintptr_t)c->slots;
	c->self->rkey = c->mr->rkey;
	c->self->qpn = c->qp->qp_num;
	c->self->lid = c->port.attr.lid;
	c->self->described = true;
}

static void post_receive(struct connection *c)
{
	struct ibv_recv_wr request = { 0 }, *refused;

	must_do(ibv_post_recv(c->qp, &request, &refused), "ibv_post_recv");
}

static void connect_peer(struct connection *c)
{
	struct rdma_rc_link link = { .mtu = c->port.attr.active_mtu,
				     .ack_timer = DEMO_ACK_TIMEOUT,
				     .ack_retries = 7,
				     .rnr_timer = 1,
				     .rnr_retries = 7 };

	wait_for(&c->peer->described);
	link.peer_qpn = c->peer->qpn;
	link.path.lid = c->peer->lid;
	must_do(rdma_rc_init(c->qp, &c->port), "ibv_modify_qp");
	for (int slot = 0; slot < SLOTS; slot++)
		post_receive(c);
	must_do(rdma_rc_connect(c->qp, &c->port, &link), "ibv_modify_qp");
	c->self->connected = true;
	wait_for(&c->peer->connected);
}

/* Takes at most one completion, and returns whether it was a receive. */
static bool poll_receive(struct connection *c, struct ibv_wc *completion)
{
	int count = ibv_poll_cq(c->cq, 1, completion);

	if (count < 0)
		errx(EXIT_FAILURE, "ibv_poll_cq failed");
	if (!count) {
		sched_yield(); /* the manager needs a core too */
		return false;
	}
	if (completion->status != IBV_WC_SUCCESS)
		errx(EXIT_FAILURE, "%s", ibv_wc_status_str(completion->status));
	if (completion->opcode & IBV_WC_RECV) {
		post_receive(c);
		return true;
	}
	c->sends_pending--;
	return false;
}

static void post_send(struct connection *c, struct ibv_send_wr *request)
{
	struct ibv_send_wr *refused;

	must_do(ibv_post_send(c->qp, request, &refused), "ibv_post_send");
	c->sends_pending++;
}

static void send_message(struct connection *c, uint64_t number)
{
	uint64_t *slot = c->slots + number % SLOTS * WORDS, first = random_mix(number + 1);
	struct ibv_sge payload = { (uintptr_t)slot, DEMO_MESSAGE_SIZE, c->mr->lkey };
	struct ibv_send_wr request = {
		.opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
		.imm_data = htobe32((uint32_t)number),
		.sg_list = &payload,
		.num_sge = 1,
		.wr.rdma = { c->peer->address + number % SLOTS * DEMO_MESSAGE_SIZE, c->peer->rkey },
	};

	for (size_t word = 0; word < WORDS; word++)
		slot[word] = first + word;
	post_send(c, &request);
}

static void run_sender(struct connection *c)
{
	uint64_t sent = 0, returned = 0;
	struct ibv_wc completion;

	while (!c->board->stop || returned < sent) {
		if (!c->board->stop && sent - returned < SLOTS && c->sends_pending < SLOTS)
			send_message(c, sent++);
		else
			returned += poll_receive(c, &completion);
	}
	c->board->sent = sent;
}

static void check_message(const struct connection *c, const struct ibv_wc *completion,
			  uint64_t number)
{
	const uint64_t *slot = c->slots + number % SLOTS * WORDS;
	uint64_t first = random_mix(number + 1), wrong = 0;

	for (size_t word = 0; word < WORDS; word++)
		wrong |= slot[word] ^ (first + word);
	if (wrong || be32toh(completion->imm_data) != (uint32_t)number ||
	    completion->byte_len != DEMO_MESSAGE_SIZE)
		errx(EXIT_FAILURE, "message %llu arrived damaged", (unsigned long long)number);
}

static void run_receiver(struct connection *c)
{
	uint64_t last_ns = clock_now_ns(), number = 0, owed = 0;
	struct ibv_wc completion;

	while (!c->board->sent) {
		uint64_t now_ns;

		for (; owed && c->sends_pending < SLOTS; owed--)
			post_send(c, &(struct ibv_send_wr){ .opcode = IBV_WR_SEND });
		if (!poll_receive(c, &completion))
			continue;
		check_message(c, &completion, number);
		owed++;
		now_ns = clock_now_ns();
		if (now_ns - last_ns > c->board->longest_pause_ns)
			c->board->longest_pause_ns = now_ns - last_ns;
		last_ns = now_ns;
		c->board->checked = ++number;
	}
}

struct demo_board *demo_board_map(int fd)
{
	void *board =
		mmap(NULL, sizeof(struct demo_board), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	return board == MAP_FAILED ? NULL : board;
}

void demo_transfer(struct demo_board *board, enum demo_role role)
{
	struct connection c = { .board = board,
				.self = &board->ends[role],
				.peer = &board->ends[!role] };

	open_adapter(&c);
	connect_peer(&c);
	if (role == DEMO_SENDER) {
		run_sender(&c);
		/* Its queue pair must outlive the receiver's last send. */
		while (c.peer->connected)
			usleep(200);
	} else {
		run_receiver(&c);
		c.self->connected = false;
	}
	exit(EXIT_SUCCESS);
}
