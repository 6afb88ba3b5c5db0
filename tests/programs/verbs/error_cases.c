/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The specification's rules, and what the log says when a program breaks them. */
#include "side.h"

#include <sys/resource.h>

/* The active side's request fails, and both queue pairs with it. */
static void is_refused(enum ibv_wr_opcode opcode, size_t offset, uint32_t size,
		       enum ibv_wc_status status, const char *why)
{
	meet();
	if (active) {
		fill(me.buffer, 8192, 1);
		post(opcode, offset, size);
		post(IBV_WR_RDMA_WRITE, 0, 1);
		CHECK(complete(status).wr_id == offset);
		complete(IBV_WC_WR_FLUSH_ERR);
		expect_log(why);
	} else {
		expect_event(status == IBV_WC_REM_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR
							     : IBV_EVENT_QP_REQ_ERR);
		CHECK(is_zero(me.buffer, 8192));
	}
	CHECK(state() == IBV_QPS_ERR);
	meet();
}

static void write_past_the_region(void)
{
	join((struct options){ .mtu = IBV_MTU_1024 });
	offer(me.buffer, 4000, ALL_RIGHTS);
	is_refused(IBV_WR_RDMA_WRITE, 0, 4096, IBV_WC_REM_ACCESS_ERR,
		   "RDMA write of 4096 bytes ends 96 bytes past its region");
}

static void read_before_the_region(void)
{
	join((struct options){ 0 });
	offer(me.buffer + 16, 4000, ALL_RIGHTS);
	peer.address -= 16;
	is_refused(IBV_WR_RDMA_READ, 6, 100, IBV_WC_REM_ACCESS_ERR,
		   "RDMA read of 100 bytes starts 10 bytes before its region");
}

static void write_without_the_right(void)
{
	join((struct options){ 0 });
	offer(me.buffer, 4096, IBV_ACCESS_REMOTE_READ);
	is_refused(IBV_WR_RDMA_WRITE, 0, 8, IBV_WC_REM_ACCESS_ERR,
		   "needs IBV_ACCESS_REMOTE_WRITE, which its region lacks");
}

static void read_that_the_queue_pair_forbids(void)
{
	join((struct options){ .denied_rights = IBV_ACCESS_REMOTE_READ });
	is_refused(IBV_WR_RDMA_READ, 0, 8, IBV_WC_REM_ACCESS_ERR,
		   "its qp_access_flags do not allow it");
}

static void write_with_a_withdrawn_key(void)
{
	join((struct options){ 0 });
	CHECK(!ibv_dereg_mr(offer(me.buffer, 4096, ALL_RIGHTS)));
	CHECK(ibv_reg_mr(me.pd, me.buffer, 4096, ALL_RIGHTS));
	is_refused(IBV_WR_RDMA_WRITE, 0, 8, IBV_WC_REM_ACCESS_ERR,
		   "has not registered, or has withdrawn");
}

static void write_into_another_domain(void)
{
	join((struct options){ 0 });
	me.pd = ibv_alloc_pd(me.context);
	offer(me.buffer, 4096, ALL_RIGHTS);
	is_refused(IBV_WR_RDMA_WRITE, 0, 8, IBV_WC_REM_ACCESS_ERR,
		   "uses a region of another protection domain");
}

static void unaligned_atomic(void)
{
	join((struct options){ 0 });
	is_refused(IBV_WR_ATOMIC_FETCH_AND_ADD, 4, 8, IBV_WC_REM_INV_REQ_ERR,
		   "is not a multiple of 8");
}

static void unequal_path_mtus(void)
{
	join((struct options){ .mtu = active ? IBV_MTU_4096 : IBV_MTU_1024 });
	is_refused(IBV_WR_RDMA_WRITE, 0, 2000, IBV_WC_REM_INV_REQ_ERR,
		   "its path MTU is 1024 and its peer's 4096");
}

static void send_past_its_own_region(void)
{
	join((struct options){ 0 });
	post_receive(0, 100);
	meet();
	if (active) {
		post(IBV_WR_SEND, BUFFER_SIZE - 10, 30);
		complete(IBV_WC_LOC_PROT_ERR);
		complete(IBV_WC_WR_FLUSH_ERR);
		expect_log("send of 30 bytes ends 20 bytes past its region");
	}
	meet();
	CHECK(!has_completion() && state() == (active ? IBV_QPS_ERR : IBV_QPS_RTS));
}

static void receive_too_small(void)
{
	join((struct options){ 0 });
	if (active)
		post(IBV_WR_SEND, 0, 101);
	else
		post_receive(0, 100);
	complete(active ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_LOC_LEN_ERR);
	expect_log("an incoming send of 101 bytes does not fit the receive of 100 bytes");
	CHECK(state() == IBV_QPS_ERR);
}

static void receiver_never_ready(void)
{
	join((struct options){ .no_not_ready_retries = true });
	if (active) {
		post(IBV_WR_SEND, 0, 1);
		complete(IBV_WC_RNR_RETRY_EXC_ERR);
		expect_log("found no receive posted");
	}
	meet();
}

static void receiver_ready_late(void)
{
	join((struct options){ 0 });
	for (size_t i = 0; active && i < 20; i++)
		post(IBV_WR_SEND, i, 100000);
	meet();
	for (size_t i = 0; i < 20; i++) {
		if (!active) {
			usleep(500);
			post_receive(i, 100000);
		}
		CHECK(complete(IBV_WC_SUCCESS).wr_id == i);
	}
}

static void is_unanswered(const char *why)
{
	meet();
	if (active) {
		post(IBV_WR_RDMA_WRITE, 0, 8);
		complete(IBV_WC_RETRY_EXC_ERR);
		expect_log(why);
	}
	meet();
}

static void peer_still_in_init(void)
{
	set_up((struct options){ .timeout = 6 });
	swap_cards();
	bring_to(active ? IBV_QPS_RTS : IBV_QPS_INIT);
	is_unanswered("queue pair in state INIT");
}

static void unequal_sequence_numbers(void)
{
	set_up((struct options){ .timeout = 6 });
	swap_cards();
	peer.psn -= 1000;
	bring_to(IBV_QPS_RTS);
	is_unanswered("its rq_psn must equal our sq_psn");
}

static void peer_destroyed(void)
{
	join((struct options){ .timeout = 6 });
	CHECK(active || !ibv_destroy_qp(me.qp));
	is_unanswered("that queue pair does not exist");
}

static void state_rules(void)
{
	struct ibv_qp_attr attributes = { .qp_state = IBV_QPS_RTS, .port_num = 1 };
	struct ibv_recv_wr *bad, receive = { 0 };
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND };

	set_up((struct options){ 0 });
	swap_cards();
	CHECK(ibv_post_recv(me.qp, &receive, &bad) == EINVAL && bad == &receive);
	CHECK(ibv_modify_qp(me.qp, &attributes, IBV_QP_STATE) == EINVAL);
	expect_log("cannot go from RESET to RTS");
	attributes.qp_state = IBV_QPS_INIT;
	CHECK(ibv_modify_qp(me.qp, &attributes, IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX) ==
	      EINVAL);
	expect_log("from RESET to INIT on RC also needs IBV_QP_ACCESS_FLAGS");
	bring_to(IBV_QPS_RTR);
	CHECK(try_post(&wr) == EINVAL);
	expect_log("cannot send in state RTR");
	post_receive(0, 1);
	meet();
	if (active) {
		bring_to(IBV_QPS_RTS);
		post(IBV_WR_SEND, 0, 1);
	} else {
		expect_event(IBV_EVENT_COMM_EST);
	}
	complete(IBV_WC_SUCCESS);
}

static void flush_and_reuse(void)
{
	join((struct options){ 0 });
	for (size_t i = 0; i < 3; i++)
		post_receive(i, 1);
	set_state(IBV_QPS_ERR);
	post(IBV_WR_SEND, 3, 1);
	post_receive(4, 1);
	for (size_t i = 0; i < 5; i++)
		CHECK(complete(IBV_WC_WR_FLUSH_ERR).wr_id == i);
	set_state(IBV_QPS_RESET);
	bring_to(IBV_QPS_RTS);
	meet();
	post(IBV_WR_RDMA_WRITE, active, 1);
	complete(IBV_WC_SUCCESS);
	meet();
}

static void drained_send_queue(void)
{
	struct ibv_qp_attr drain = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };

	join((struct options){ 0 });
	post_receive(0, 1);
	if (active) {
		CHECK(!ibv_modify_qp(me.qp, &drain, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
		expect_event(IBV_EVENT_SQ_DRAINED);
		post(IBV_WR_SEND, 0, 1);
	}
	meet();
	CHECK(!has_completion());
	meet();
	if (active)
		set_state(IBV_QPS_RTS);
	complete(IBV_WC_SUCCESS);
}

static void unsignalled_requests_fill_the_queue(void)
{
	struct ibv_sge sge;
	struct ibv_send_wr wr;

	join((struct options){ .depth = 4 });
	sge = slice(0, 1);
	wr = request(IBV_WR_RDMA_WRITE, &sge);
	wr.send_flags = 0;
	for (int i = 0; i < 4; i++)
		CHECK(!try_post(&wr));
	CHECK(try_post(&wr) == ENOMEM && !has_completion());
	expect_log("none of its last 4 requests was signalled");
	meet();
}

static void completion_queue_overrun(void)
{
	join((struct options){ .cq_size = 3 });
	for (int i = 0; active && i <= me.cq->cqe; i++)
		post(IBV_WR_RDMA_WRITE, 0, 1);
	if (active) {
		expect_event(IBV_EVENT_CQ_ERR);
		expect_event(IBV_EVENT_QP_FATAL);
		CHECK(state() == IBV_QPS_ERR);
		expect_log("a completion queue of 3 entries overran");
	}
	meet();
}

static void datagram_rules(void)
{
	struct ibv_port_attr before, after;

	join((struct options){ .type = IBV_QPT_UD });
	CHECK(!ibv_query_port(me.context, 1, &before));
	if (!active)
		post_receive(0, 100);
	meet();
	if (active) {
		struct ibv_sge sge = slice(0, 1);
		struct ibv_send_wr wr = request(IBV_WR_SEND, &sge);

		wr.wr.ud.remote_qkey = QKEY + 1;
		CHECK(!try_post(&wr));
		complete(IBV_WC_SUCCESS);
		expect_log("whose Q_Key 0x1235 does not match our 0x1234");
		wr.opcode = IBV_WR_RDMA_WRITE;
		CHECK(try_post(&wr) == EINVAL);
		post(IBV_WR_SEND, 0, 4097);
		complete(IBV_WC_LOC_LEN_ERR);
		expect_log("send of 4097 bytes is over the port's MTU of 4096");
		CHECK(state() == IBV_QPS_SQE);
		set_state(IBV_QPS_RTS);
		post(IBV_WR_SEND, 0, 2);
	}
	CHECK(complete(IBV_WC_SUCCESS).byte_len == (active ? 2 : GRH_SIZE + 2));
	do
		CHECK(!ibv_query_port(me.context, 1, &after));
	while (!active && after.qkey_viol_cntr == before.qkey_viol_cntr);
}

static void bind_window(struct ibv_mw *window)
{
	struct ibv_mw_bind bind = { .send_flags = IBV_SEND_SIGNALED,
				    .bind_info = { me.mr, (uintptr_t)me.buffer + 8192, 100,
						   IBV_ACCESS_REMOTE_WRITE } };
	struct ibv_send_wr wr = { .opcode = IBV_WR_BIND_MW,
				  .send_flags = IBV_SEND_SIGNALED,
				  .bind_mw = { window, ibv_inc_rkey(window->rkey),
					       bind.bind_info } };

	CHECK(!(window->type == IBV_MW_TYPE_1 ? ibv_bind_mw(me.qp, window, &bind) : try_post(&wr)));
	CHECK(complete(IBV_WC_SUCCESS).opcode == IBV_WC_BIND_MW);
	own.key = wr.bind_mw.rkey;
	swap_cards();
	if (active) {
		fill(me.buffer + 8192, 100, 1);
		post(IBV_WR_RDMA_WRITE, 8192, 100);
		complete(IBV_WC_SUCCESS);
	}
	meet();
	CHECK(holds(me.buffer + 8192, 100, 1));
}

static void window_has_bounds(void)
{
	join((struct options){ 0 });
	bind_window(ibv_alloc_mw(me.pd, IBV_MW_TYPE_1));
	CHECK(ibv_dereg_mr(me.mr) == EBUSY);
	is_refused(IBV_WR_RDMA_WRITE, 8192, 101, IBV_WC_REM_ACCESS_ERR,
		   "ends 1 byte past its window");
}

static void window_invalidated_by_a_send(void)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND_WITH_INV, .send_flags = IBV_SEND_SIGNALED };
	struct ibv_wc completion;

	join((struct options){ 0 });
	bind_window(ibv_alloc_mw(me.pd, IBV_MW_TYPE_2));
	wr.invalidate_rkey = peer.key;
	if (active)
		CHECK(!try_post(&wr));
	else
		post_receive(0, 0);
	completion = complete(IBV_WC_SUCCESS);
	CHECK(active ||
	      (completion.wc_flags == IBV_WC_WITH_INV && completion.invalidated_rkey == own.key));
	is_refused(IBV_WR_RDMA_WRITE, 8192, 1, IBV_WC_REM_ACCESS_ERR, "has withdrawn");
}

#define IS_UNSUPPORTED(call) (errno = 0, !(call) && errno == EOPNOTSUPP)

/* Those that the manual lists. */
static void missing_features(void)
{
	struct ibv_qp_init_attr raw = { .qp_type = IBV_QPT_RAW_PACKET };
	struct ibv_qp_init_attr_ex flagged = { .qp_type = IBV_QPT_UD,
					       .comp_mask = IBV_QP_INIT_ATTR_PD |
							    IBV_QP_INIT_ATTR_CREATE_FLAGS,
					       .create_flags = IBV_QP_CREATE_BLOCK_SELF_MCAST_LB };
	struct ibv_xrcd_init_attr domain = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, .fd = -1
	};
	struct ibv_cq_init_attr_ex stamped = { .cqe = 1,
					       .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP };
	struct ibv_qp_attr migration = { .path_mig_state = IBV_MIG_REARM };

	join((struct options){ 0 });
	raw.send_cq = raw.recv_cq = flagged.send_cq = flagged.recv_cq = me.cq;
	flagged.pd = me.pd;
	CHECK(IS_UNSUPPORTED(ibv_create_qp(me.pd, &raw)));
	CHECK(IS_UNSUPPORTED(ibv_create_qp_ex(me.context, &flagged)));
	CHECK(IS_UNSUPPORTED(ibv_open_xrcd(me.context, &domain)));
	CHECK(IS_UNSUPPORTED(ibv_create_cq_ex(me.context, &stamped)));
	CHECK(IS_UNSUPPORTED(ibv_create_wq(me.context, &(struct ibv_wq_init_attr){ 0 })));
	CHECK(IS_UNSUPPORTED(ibv_create_flow(me.qp, &(struct ibv_flow_attr){ 0 })));
	CHECK(IS_UNSUPPORTED(ibv_alloc_dm(me.context, &(struct ibv_alloc_dm_attr){ 0 })));
	CHECK(IS_UNSUPPORTED(ibv_reg_dmabuf_mr(me.pd, 0, 4096, 0, 0, 0)));
	CHECK(IS_UNSUPPORTED(
		ibv_create_counters(me.context, &(struct ibv_counters_init_attr){ 0 })));
	CHECK(ibv_modify_qp(me.qp, &migration, IBV_QP_PATH_MIG_STATE) == EOPNOTSUPP);
	CHECK(ibv_modify_qp_rate_limit(me.qp, &(struct ibv_qp_rate_limit_attr){ 0 }) == EOPNOTSUPP);
}

static void refused_calls(void)
{
	set_up((struct options){ 0 });
	CHECK(!ibv_reg_mr(me.pd, (void *)4096, 4096, 0) && errno == EFAULT);
	CHECK(!ibv_reg_mr(me.pd, me.buffer, 4096, IBV_ACCESS_REMOTE_WRITE) && errno == EINVAL);
	expect_log("need IBV_ACCESS_LOCAL_WRITE");
	CHECK(!ibv_create_cq(me.context, INT32_MAX, NULL, NULL, 0) && errno == EINVAL);
	CHECK(ibv_dealloc_pd(me.pd) == EBUSY && ibv_destroy_cq(me.cq) == EBUSY);
}

static void lock_limit_on_request(void)
{
	set_up((struct options){ 0 });
	CHECK(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 0 }));
	setenv("WEFT_MEMLOCK", "0", true);
	CHECK(ibv_reg_mr(me.pd, me.buffer, 4096, 0));
	setenv("WEFT_MEMLOCK", "1", true);
	CHECK(!ibv_reg_mr(me.pd, me.buffer, 4096, 0) && errno == ENOMEM);
	expect_log("4096 more bytes would pass the memlock limit of 0");
}

const struct test_case cases[] = {
	CASE(write_past_the_region),
	CASE(read_before_the_region),
	CASE(write_without_the_right),
	CASE(read_that_the_queue_pair_forbids),
	CASE(write_with_a_withdrawn_key),
	CASE(write_into_another_domain),
	CASE(unaligned_atomic),
	CASE(unequal_path_mtus),
	CASE(send_past_its_own_region),
	CASE(receive_too_small),
	CASE(receiver_never_ready),
	CASE(receiver_ready_late),
	CASE(peer_still_in_init),
	CASE(unequal_sequence_numbers),
	CASE(peer_destroyed),
	CASE(state_rules),
	CASE(flush_and_reuse),
	CASE(drained_send_queue),
	CASE(unsignalled_requests_fill_the_queue),
	CASE(completion_queue_overrun),
	CASE(datagram_rules),
	CASE(window_has_bounds),
	CASE(window_invalidated_by_a_send),
	CASE(missing_features),
	CASE(refused_calls),
	CASE(lock_limit_on_request),
	{ NULL, NULL },
};
