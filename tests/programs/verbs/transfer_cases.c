/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Operations that succeed. */
#include "side.h"

#include "base/random.h"
#include "base/util.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>

static const uint32_t sizes[] = { 0, 1, 16, 17, 32, 33, 4095, 4096, 4097, 65536, 65537, MIB + 3 };

static void send_every_size(enum ibv_qp_type type)
{
	join((struct options){ .type = type });
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct ibv_wc completion;

		if (active)
			fill(me.buffer + 1, sizes[i], i);
		else
			post_receive(1, 2 * MIB);
		meet();
		if (active)
			post(IBV_WR_SEND, 1, sizes[i]);
		completion = complete(IBV_WC_SUCCESS);
		CHECK(completion.wr_id == 1 && completion.qp_num == own.qpn);
		CHECK(completion.opcode == (active ? IBV_WC_SEND : IBV_WC_RECV));
		CHECK(active || (completion.byte_len == sizes[i] && completion.slid == peer.lid));
		CHECK(holds(me.buffer + 1, sizes[i], i) && !me.buffer[0] &&
		      !me.buffer[sizes[i] + 1]);
	}
}

static void reliable_sends(void)
{
	send_every_size(IBV_QPT_RC);
}

static void unreliable_sends(void)
{
	send_every_size(IBV_QPT_UC);
}

static void write_and_read_every_size(uint8_t *target)
{
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		if (active) {
			fill(me.buffer + 1, sizes[i], i);
			post(IBV_WR_RDMA_WRITE, 1, sizes[i]);
			CHECK(complete(IBV_WC_SUCCESS).opcode == IBV_WC_RDMA_WRITE);
			memset(me.buffer + 1, 0, sizes[i]);
			post(IBV_WR_RDMA_READ, 1, sizes[i]);
			CHECK(complete(IBV_WC_SUCCESS).byte_len == sizes[i]);
		}
		meet();
		CHECK(holds(target + 1, sizes[i], i) && !target[0] && !target[sizes[i] + 1]);
		meet();
	}
}

static void one_sided_while_the_target_sleeps(void)
{
	join((struct options){ 0 });
	write_and_read_every_size(me.buffer);
	CHECK(!has_completion());
}

static void one_sided_to_an_undumpable_target(void)
{
	/* Root may reach any process, but not once it has given up its user. */
	join((struct options){ 0 });
	CHECK(!prctl(PR_SET_DUMPABLE, 0) && (geteuid() || !setuid(65534)));
	meet();
	write_and_read_every_size(me.buffer);
}

static void one_sided_on_shared_memory(void)
{
	int fd = memfd_create("region", 0);
	uint8_t *shared;

	join((struct options){ 0 });
	CHECK(!ftruncate(fd, BUFFER_SIZE + 4096));
	shared = mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 4096);
	offer(shared + 100, BUFFER_SIZE - 100, ALL_RIGHTS);
	for (int i = 0; active && i < 200; i++) {
		post(IBV_WR_RDMA_WRITE, 0, 8);
		complete(IBV_WC_SUCCESS);
	}
	write_and_read_every_size(active ? me.buffer : shared + 100);
}

static void last_byte_lands_last(void)
{
	enum {
		SIZE = 200003
	};

	join((struct options){ 0 });
	for (int round = 0; round < 100; round++) {
		memset(me.buffer, active ? round + 1 : 0, SIZE);
		meet();
		if (active) {
			post(IBV_WR_RDMA_WRITE, 0, SIZE);
			complete(IBV_WC_SUCCESS);
			continue;
		}
		await_byte(me.buffer + SIZE - 1);
		for (size_t back = 2; back <= SIZE; back += 61)
			CHECK(me.buffer[SIZE - back] == round + 1);
	}
	meet();
}

/* Long enough to move from the direct path to the ring. */
static void streams(void)
{
	enum {
		COUNT = 48,
		PIECE = MIB / 2
	};

	join((struct options){ 0 });
	fill(me.buffer + (active ? 0 : 2 * MIB), 2 * MIB, active);
	meet();
	for (int i = 0; active && i < COUNT; i++)
		post(IBV_WR_RDMA_WRITE, (size_t)i % 4 * PIECE, PIECE);
	for (int i = 0; active && i < COUNT; i++) {
		CHECK(complete(IBV_WC_SUCCESS).wr_id == (size_t)i % 4 * PIECE);
		post(IBV_WR_RDMA_READ, 2 * MIB + (size_t)i % 4 * PIECE, PIECE);
	}
	for (int i = 0; active && i < COUNT; i++)
		CHECK(complete(IBV_WC_SUCCESS).opcode == IBV_WC_RDMA_READ);
	meet();
	CHECK(holds(me.buffer, 2 * MIB, true) && holds(me.buffer + 2 * MIB, 2 * MIB, false));
}

static void gathers_and_scatters(void)
{
	struct ibv_sge sges[4];
	struct ibv_recv_wr *bad, receive = { .sg_list = sges, .num_sge = 4 };
	uint8_t whole[9000];
	size_t used = 0;

	join((struct options){ .mtu = IBV_MTU_256 });
	fill(whole, sizeof(whole), 1);
	for (int i = 0; i < 4; i++) {
		sges[i] =
			slice((size_t)(3 - i) * MIB, (active ? (uint32_t[]){ 1, 0, 8996, 3 }
							     : (uint32_t[]){ 300, 7, 0, 8693 })[i]);
		if (active)
			memcpy((void *)sges[i].addr, whole + used, sges[i].length);
		used += sges[i].length;
	}
	CHECK(active || !ibv_post_recv(me.qp, &receive, &bad));
	for (int i = 0; active && i < 2; i++) {
		struct ibv_send_wr wr = request(i ? IBV_WR_SEND : IBV_WR_RDMA_WRITE, sges);

		wr.num_sge = 4;
		wr.wr.rdma.remote_addr = peer.address + MIB / 2;
		CHECK(!try_post(&wr));
		complete(IBV_WC_SUCCESS);
	}
	if (active)
		return;
	CHECK(complete(IBV_WC_SUCCESS).byte_len == sizeof(whole) &&
	      holds(me.buffer + MIB / 2, sizeof(whole), 1));
	used = 0;
	for (int i = 0; i < 4; used += sges[i++].length)
		CHECK(!memcmp((void *)sges[i].addr, whole + used, sges[i].length));
}

static void inline_and_immediate_data(void)
{
	uint8_t unregistered[200];
	struct ibv_sge sge = { (uintptr_t)unregistered, sizeof(unregistered), 0 };

	join((struct options){ 0 });
	for (int writes = 0; active && writes < 2; writes++) {
		struct ibv_send_wr wr =
			request(writes ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_SEND_WITH_IMM, &sge);

		wr.send_flags |= IBV_SEND_INLINE;
		wr.imm_data = htobe32(7U + (unsigned)writes);
		wr.wr.rdma.remote_addr = peer.address + 1000;
		fill(unregistered, sizeof(unregistered), (uint64_t)writes);
		CHECK(!try_post(&wr));
		memset(unregistered, 0, sizeof(unregistered));
	}
	meet();
	for (int writes = 0; writes < 2; writes++) {
		struct ibv_wc completion;

		if (!active)
			post_receive(0, 500);
		completion = complete(IBV_WC_SUCCESS);
		if (active)
			continue;
		CHECK(completion.opcode == (writes ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV));
		CHECK(completion.wc_flags == IBV_WC_WITH_IMM &&
		      be32toh(completion.imm_data) == 7U + (unsigned)writes);
		CHECK(completion.byte_len == 200 &&
		      holds(me.buffer + (writes ? 1000 : 0), 200, (uint64_t)writes));
	}
}

static void atomics(void)
{
	uint64_t *word;

	join((struct options){ 0 });
	word = (uint64_t *)me.buffer;
	for (uint64_t i = 0; active && i < 3; i++) {
		struct ibv_sge sge = slice(0, 8);
		struct ibv_send_wr wr =
			request(i ? IBV_WR_ATOMIC_CMP_AND_SWP : IBV_WR_ATOMIC_FETCH_AND_ADD, &sge);

		wr.wr.atomic.compare_add = 5;
		wr.wr.atomic.swap = 100 + i;
		CHECK(!try_post(&wr));
		CHECK(complete(IBV_WC_SUCCESS).opcode == (i ? IBV_WC_COMP_SWAP : IBV_WC_FETCH_ADD));
		CHECK(*word == ((uint64_t[]){ 0, 5, 101 })[i]);
	}
	meet();
	CHECK(*word == 101);
}

static void fence_waits_for_reads(void)
{
	join((struct options){ 0 });
	if (active) {
		struct ibv_sge sge = slice(0, MIB);
		struct ibv_send_wr wr = request(IBV_WR_SEND, &sge);

		meet();
		/* The atomic keeps the read from being done on the spot. */
		post(IBV_WR_ATOMIC_FETCH_AND_ADD, 3 * MIB, 8);
		post(IBV_WR_RDMA_READ, 0, MIB);
		wr.send_flags |= IBV_SEND_FENCE;
		CHECK(!try_post(&wr));
		for (int i = 0; i < 3; i++)
			complete(IBV_WC_SUCCESS);
	} else {
		fill(me.buffer, MIB, 1);
		post_receive(MIB, MIB);
		meet();
		complete(IBV_WC_SUCCESS);
		CHECK(holds(me.buffer + MIB, MIB, 1));
	}
	meet();
}

static void datagrams(void)
{
	struct ibv_ah_attr global = { .grh.hop_limit = 9, .is_global = 1, .port_num = 1, .sl = 2 };
	struct ibv_wc completion;

	join((struct options){ .type = IBV_QPT_UD });
	post_receive(MIB, GRH_SIZE + 4096);
	post_receive(2 * MIB, GRH_SIZE + 4096);
	fill(me.buffer, 4096, 1);
	meet();
	if (active) {
		post(IBV_WR_SEND, 0, 4096);
		global.dlid = peer.lid;
		global.grh.dgid = peer.gid;
		me.ah = ibv_create_ah(me.pd, &global);
		post(IBV_WR_SEND, 0, 5);
		CHECK(!ibv_destroy_ah(me.ah));
		while (complete(IBV_WC_SUCCESS).opcode != IBV_WC_RECV)
			;
		return;
	}
	completion = complete(IBV_WC_SUCCESS);
	CHECK(completion.byte_len == GRH_SIZE + 4096 && completion.src_qp == peer.qpn &&
	      !completion.wc_flags);
	CHECK(completion.slid == peer.lid && holds(me.buffer + MIB + GRH_SIZE, 4096, 1));
	completion = complete(IBV_WC_SUCCESS);
	CHECK(completion.byte_len == GRH_SIZE + 5 && completion.wc_flags == IBV_WC_GRH &&
	      completion.sl == 2);
	CHECK(!memcmp(&((struct ibv_grh *)(me.buffer + 2 * MIB))->sgid, &peer.gid,
		      sizeof(peer.gid)));
	CHECK((me.ah = ibv_create_ah_from_wc(me.pd, &completion,
					     (struct ibv_grh *)(me.buffer + 2 * MIB), 1)));
	post(IBV_WR_SEND, 0, 0);
	complete(IBV_WC_SUCCESS);
}

static void shared_receives(void)
{
	join((struct options){ .shared_receives = true });
	for (size_t i = 0; !active && i < 4; i++)
		post_receive(i, 1);
	CHECK(active ||
	      !ibv_modify_srq(me.srq, &(struct ibv_srq_attr){ .max_wr = 200, .srq_limit = 2 },
			      IBV_SRQ_LIMIT | IBV_SRQ_MAX_WR));
	for (size_t i = 0; i < 3; i++) {
		CHECK(!is_readable(me.context->async_fd, 0));
		meet();
		if (active)
			post(IBV_WR_SEND, i, 1);
		CHECK(complete(IBV_WC_SUCCESS).wr_id == i);
	}
	if (!active)
		expect_event(IBV_EVENT_SRQ_LIMIT_REACHED);
	set_state(IBV_QPS_ERR);
	expect_event(IBV_EVENT_QP_LAST_WQE_REACHED);
	CHECK(!has_completion() && ibv_destroy_srq(me.srq) == EBUSY);
}

static void on_demand_paging(void)
{
	uint8_t *late;

	join((struct options){ 0 });
	offer(NULL, SIZE_MAX, ALL_RIGHTS | IBV_ACCESS_ON_DEMAND);
	late = mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	peer.address = swap((uintptr_t)late);
	write_and_read_every_size(active ? me.buffer : late);
	CHECK(!mprotect(late, BUFFER_SIZE, PROT_NONE));
	meet();
	if (active) {
		post(IBV_WR_RDMA_WRITE, 0, 8);
		complete(IBV_WC_REM_ACCESS_ERR);
		expect_log("touches on-demand memory that is not mapped for it");
	}
	meet();
}

static void extended_calls(void)
{
	struct ibv_data_buf parts[] = { { "ab", 2 }, { "cde", 3 } };
	struct ibv_poll_cq_attr none = { 0 };
	struct ibv_qp_ex *qp;

	join((struct options){ .extended = true });
	qp = ibv_qp_to_qp_ex(me.qp);
	post_receive(0, 100);
	for (int keep = 0; active && keep < 2; keep++) {
		ibv_wr_start(qp);
		qp->wr_id = 9;
		qp->wr_flags = IBV_SEND_SIGNALED;
		ibv_wr_send_imm(qp, htobe32((uint32_t)keep));
		ibv_wr_set_inline_data_list(qp, 2, parts);
		if (keep)
			CHECK(!ibv_wr_complete(qp));
		else
			ibv_wr_abort(qp);
	}
	while (ibv_start_poll(me.extended_cq, &none) == ENOENT)
		;
	CHECK(!me.extended_cq->status && me.extended_cq->wr_id == (active ? 9 : 0));
	CHECK(active ||
	      (ibv_wc_read_byte_len(me.extended_cq) == 5 && !memcmp(me.buffer, "abcde", 5)));
	CHECK(active || be32toh(ibv_wc_read_imm_data(me.extended_cq)) == 1);
	CHECK(ibv_next_poll(me.extended_cq) == ENOENT);
	ibv_end_poll(me.extended_cq);
	/* A batch that does not fit is refused whole. */
	ibv_wr_start(qp);
	for (int i = 0; i < 65; i++)
		ibv_wr_send(qp);
	CHECK(ibv_wr_complete(qp) == ENOMEM);
	meet();
	CHECK(!has_completion());
}

static void completion_events(void)
{
	struct epoll_event ready = { .events = EPOLLIN };
	int poller = epoll_create1(0);
	struct ibv_cq *cq;
	void *context;

	join((struct options){ 0 });
	post_receive(0, 1);
	post_receive(1, 1);
	CHECK(!fcntl(me.channel->fd, F_SETFL, O_NONBLOCK) &&
	      !epoll_ctl(poller, EPOLL_CTL_ADD, me.channel->fd, &ready));
	CHECK(!ibv_req_notify_cq(me.cq, true));
	for (size_t solicited = 0; solicited < 2; solicited++) {
		struct ibv_sge sge = slice(solicited, 1);
		struct ibv_send_wr wr = request(IBV_WR_SEND, &sge);

		CHECK_FAILS(ibv_get_cq_event(me.channel, &cq, &context), EAGAIN);
		meet();
		wr.send_flags |= solicited ? IBV_SEND_SOLICITED : 0;
		CHECK(!active || !try_post(&wr));
		CHECK(active || !solicited || epoll_wait(poller, &ready, 1, -1) == 1);
		complete(IBV_WC_SUCCESS);
	}
	CHECK(active || (!ibv_get_cq_event(me.channel, &cq, &context) && cq == me.cq));
	ibv_ack_cq_events(me.cq, !active);
	CHECK(!is_readable(me.channel->fd, 0));
	CHECK(!ibv_destroy_qp(me.qp) && !ibv_destroy_cq(me.cq) &&
	      !ibv_destroy_comp_channel(me.channel));
}

enum {
	THREADS = 4,
	ADDITIONS = 2000
};

static void *add_many(UNUSED void *unused)
{
	for (int i = 0; i < ADDITIONS; i++) {
		post(IBV_WR_ATOMIC_FETCH_AND_ADD, active ? 0 : 8, 8);
		complete(IBV_WC_SUCCESS);
	}
	return NULL;
}

static void threads_share_a_queue_pair(void)
{
	pthread_t threads[THREADS];

	join((struct options){ 0 });
	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_create(&threads[i], NULL, add_many, NULL));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	meet();
	CHECK(((uint64_t *)me.buffer)[active] == (uint64_t)THREADS * ADDITIONS);
}

const struct test_case cases[] = {
	CASE(reliable_sends),
	CASE(unreliable_sends),
	CASE(one_sided_while_the_target_sleeps),
	CASE(one_sided_to_an_undumpable_target),
	CASE(one_sided_on_shared_memory),
	CASE(last_byte_lands_last),
	CASE(streams),
	CASE(gathers_and_scatters),
	CASE(inline_and_immediate_data),
	CASE(atomics),
	CASE(fence_waits_for_reads),
	CASE(datagrams),
	CASE(shared_receives),
	CASE(on_demand_paging),
	CASE(extended_calls),
	CASE(completion_events),
	CASE(threads_share_a_queue_pair),
	{ NULL, NULL },
};
