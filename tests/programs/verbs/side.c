/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "side.h"

#include "base/random.h"

#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

bool active;
struct side me;
struct card own, peer;

static int channel_fd;

static void exchange(const void *ours, void *theirs, size_t size)
{
	CHECK(write(channel_fd, ours, size) == (ssize_t)size);
	CHECK(recv(channel_fd, theirs, size, MSG_WAITALL) == (ssize_t)size);
}

uint64_t swap(uint64_t value)
{
	uint64_t theirs;

	exchange(&value, &theirs, sizeof(value));
	return theirs;
}

void meet(void)
{
	swap(0);
}

void swap_cards(void)
{
	exchange(&own, &peer, sizeof(own));
}

void expect_log(const char *text)
{
	printf("log: %s\n", text);
}

void weft(const char *arguments)
{
	pid_t child = fork();
	int status;

	if (!child) {
		execl("/bin/sh", "sh", "-c", "exec \"$WEFT\" $0 >&2", arguments, NULL);
		_exit(1);
	}
	CHECK(waitpid(child, &status, 0) == child && !status);
}

static void create_queues(struct options options)
{
	struct ibv_cq_init_attr_ex cq = { .cqe = options.cq_size,
					  .channel = me.channel,
					  .wc_flags =
						  IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM };
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = options.depth, .max_sge = 4 } };
	struct ibv_qp_init_attr_ex qp = {
		.cap = { options.depth, options.depth, 4, 4, 256 },
		.qp_type = options.type,
		.comp_mask = IBV_QP_INIT_ATTR_PD |
			     (options.extended ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = me.pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM,
	};

	if (options.shared_receives)
		CHECK((me.srq = qp.srq = ibv_create_srq(me.pd, &srq)));
	if (options.extended)
		me.cq = ibv_cq_ex_to_cq(me.extended_cq = ibv_create_cq_ex(me.context, &cq));
	else
		me.cq = ibv_create_cq(me.context, (int)options.cq_size, NULL, me.channel, 0);
	CHECK((qp.send_cq = qp.recv_cq = me.cq));
	CHECK((me.qp = ibv_create_qp_ex(me.context, &qp)));
}

void set_up(struct options options)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_port_attr port;

	options.type = options.type ?: IBV_QPT_RC;
	options.mtu = options.mtu ?: IBV_MTU_4096;
	options.depth = options.depth ?: 64;
	options.cq_size = options.cq_size ?: 2 * options.depth;
	options.timeout = options.timeout ?: 10;
	me.options = options;
	CHECK(devices && devices[0] && (me.context = ibv_open_device(devices[0])));
	ibv_free_device_list(devices);
	CHECK((me.pd = ibv_alloc_pd(me.context)) &&
	      (me.channel = ibv_create_comp_channel(me.context)));
	me.buffer =
		mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK((me.mr = ibv_reg_mr(me.pd, me.buffer, BUFFER_SIZE, ALL_RIGHTS | IBV_ACCESS_MW_BIND)));
	create_queues(options);
	CHECK(!ibv_query_port(me.context, 1, &port));
	/* The sequence numbers wrap within a few packets. */
	own = (struct card){ .address = (uintptr_t)me.buffer,
			     .key = me.mr->rkey,
			     .qpn = me.qp->qp_num,
			     .psn = 0xfffffd - active,
			     .pid = getpid(),
			     .lid = port.lid };
	CHECK(!ibv_query_gid(me.context, 1, 0, &own.gid));
}

void bring_to(enum ibv_qp_state goal)
{
	bool datagrams = me.options.type == IBV_QPT_UD, reliable = me.options.type == IBV_QPT_RC;
	const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT |
				 (datagrams ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS),
		[IBV_QPS_RTR] = (datagrams ? 0
					   : IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
						     IBV_QP_RQ_PSN) |
				(reliable ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0),
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN |
				(reliable ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
						    IBV_QP_MAX_QP_RD_ATOMIC
					  : 0),
	};
	struct ibv_qp_attr attributes = {
		.path_mtu = me.options.mtu,
		.qkey = QKEY,
		.rq_psn = peer.psn,
		.sq_psn = own.psn,
		.dest_qp_num = peer.qpn,
		.qp_access_flags = ALL_RIGHTS & ~me.options.denied_rights,
		.ah_attr = { .dlid = peer.lid, .port_num = 1 },
		.max_rd_atomic = 4,
		.max_dest_rd_atomic = 4,
		.min_rnr_timer = 5,
		.port_num = 1,
		.timeout = (uint8_t)me.options.timeout,
		.retry_cnt = 7,
		.rnr_retry = me.options.no_not_ready_retries ? 0 : 7,
	};

	for (attributes.qp_state = state() + 1; attributes.qp_state <= goal; attributes.qp_state++)
		CHECK(!ibv_modify_qp(me.qp, &attributes,
				     IBV_QP_STATE | masks[attributes.qp_state]));
	if (datagrams && !me.ah)
		CHECK((me.ah = ibv_create_ah(me.pd, &attributes.ah_attr)));
}

void join(struct options options)
{
	set_up(options);
	swap_cards();
	bring_to(IBV_QPS_RTS);
	meet();
}

struct ibv_mr *offer(void *address, size_t size, unsigned rights)
{
	struct ibv_mr *region = ibv_reg_mr(me.pd, address, size, rights);

	CHECK(region);
	own.address = (uintptr_t)address;
	own.key = region->rkey;
	swap_cards();
	return region;
}

struct ibv_sge slice(size_t offset, uint32_t size)
{
	return (struct ibv_sge){ (uintptr_t)me.buffer + offset, size, me.mr->lkey };
}

struct ibv_send_wr request(enum ibv_wr_opcode opcode, struct ibv_sge *sge)
{
	uint64_t offset = sge->addr - (uintptr_t)me.buffer;
	struct ibv_send_wr wr = { .wr_id = offset,
				  .sg_list = sge,
				  .num_sge = 1,
				  .opcode = opcode,
				  .send_flags = IBV_SEND_SIGNALED };

	if (me.options.type == IBV_QPT_UD) {
		wr.wr.ud.ah = me.ah;
		wr.wr.ud.remote_qpn = peer.qpn;
		wr.wr.ud.remote_qkey = QKEY;
	} else if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.wr.atomic.remote_addr = peer.address + offset;
		wr.wr.atomic.rkey = peer.key;
		wr.wr.atomic.compare_add = 1;
	} else {
		wr.wr.rdma.remote_addr = peer.address + offset;
		wr.wr.rdma.rkey = peer.key;
	}
	return wr;
}

int try_post(struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	return ibv_post_send(me.qp, wr, &bad);
}

void post(enum ibv_wr_opcode opcode, size_t offset, uint32_t size)
{
	struct ibv_sge sge = slice(offset, size);
	struct ibv_send_wr wr = request(opcode, &sge);

	CHECK(!try_post(&wr));
}

void post_receive(size_t offset, uint32_t size)
{
	struct ibv_sge sge = slice(offset, size);
	struct ibv_recv_wr *bad, wr = { .wr_id = offset, .sg_list = &sge, .num_sge = 1 };

	CHECK(!(me.srq ? ibv_post_srq_recv(me.srq, &wr, &bad) : ibv_post_recv(me.qp, &wr, &bad)));
}

struct ibv_wc complete(enum ibv_wc_status status)
{
	struct ibv_wc completion;
	int count;

	while (!(count = ibv_poll_cq(me.cq, 1, &completion)))
		;
	CHECK(count == 1);
	if (completion.status != status)
		fprintf(stderr, "wanted %s, got %s\n", ibv_wc_status_str(status),
			ibv_wc_status_str(completion.status));
	CHECK(completion.status == status);
	return completion;
}

bool has_completion(void)
{
	struct ibv_wc completion;

	return ibv_poll_cq(me.cq, 1, &completion);
}

static bool is_port_notice(enum ibv_event_type type)
{
	return type == IBV_EVENT_LID_CHANGE || type == IBV_EVENT_PKEY_CHANGE ||
	       type == IBV_EVENT_SM_CHANGE || type == IBV_EVENT_CLIENT_REREGISTER ||
	       type == IBV_EVENT_GID_CHANGE;
}

void expect_event(enum ibv_event_type type)
{
	struct ibv_async_event event;

	do {
		CHECK(!ibv_get_async_event(me.context, &event));
		ibv_ack_async_event(&event);
	} while (event.event_type != type && is_port_notice(event.event_type));
	if (event.event_type != type)
		fprintf(stderr, "wanted %s, got %s\n", ibv_event_type_str(type),
			ibv_event_type_str(event.event_type));
	CHECK(event.event_type == type);
}

enum ibv_qp_state state(void)
{
	struct ibv_qp_init_attr initial;
	struct ibv_qp_attr attributes;

	CHECK(!ibv_query_qp(me.qp, &attributes, IBV_QP_STATE, &initial));
	return attributes.qp_state;
}

void set_state(enum ibv_qp_state to)
{
	CHECK(!ibv_modify_qp(me.qp, &(struct ibv_qp_attr){ .qp_state = to }, IBV_QP_STATE));
}

/* No byte of a pattern is zero. */
static uint8_t pattern(size_t index, uint64_t seed)
{
	return (uint8_t)(random_mix(seed * BUFFER_SIZE + index / 8) >> index % 8 * 8) | 1;
}

void fill(uint8_t *bytes, size_t size, uint64_t seed)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] = pattern(i, seed);
}

bool holds(const uint8_t *bytes, size_t size, uint64_t seed)
{
	for (size_t i = 0; i < size; i++) {
		if (bytes[i] != pattern(i, seed))
			return false;
	}
	return true;
}

bool is_zero(const uint8_t *bytes, size_t size)
{
	return !size || (!bytes[0] && !memcmp(bytes, bytes + 1, size - 1));
}

void await_byte(const uint8_t *byte)
{
	while (!__atomic_load_n(byte, __ATOMIC_ACQUIRE))
		sched_yield();
}

static void find_other_side(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	channel_fd = fd;
	while (active && connect(fd, (struct sockaddr *)&address, sizeof(address)))
		usleep(500);
	if (active)
		return;
	CHECK(!bind(fd, (struct sockaddr *)&address, sizeof(address)) && !listen(fd, 1));
	CHECK((channel_fd = accept4(fd, NULL, NULL, SOCK_CLOEXEC)) >= 0);
	unlink(path);
}

__attribute__((constructor)) static void take_side(void)
{
	const char *side = getenv("SIDE"), *path = getenv("SOCKET");

	if (!side || !path)
		return;
	setvbuf(stdout, NULL, _IOLBF, 0);
	active = !strcmp(side, "active");
	find_other_side(path);
}
