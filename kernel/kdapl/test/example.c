// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* An example consumer: both sides of the exchange that exchange.h describes. */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>
#include <linux/wait.h>

#include "exchange.h"
#include "test.h"

#define REGION_SIZE		(EXCHANGE_AREAS * EXCHANGE_SIZE)
#define CONNECT_TIMEOUT_US	(30 * USEC_PER_SEC)

struct consumer {
	bool server;
	const char *role;
	u8 *memory;
	struct dat_ia *ia;
	struct dat_evd *evd;
	struct dat_ep *ep;
	u32 lmr_context;
	struct exchange_hello own;
	u32 round;
	u64 requests_posted, receives_posted;

	/* The upcall writes what follows, under this queue's lock. */
	wait_queue_head_t changed;
	struct exchange_hello peer;
	struct dat_cr *request;
	bool connected;
	const char *ending;
	u64 requests_done, receives_done, flushed, failed;
	u64 message_length;
};

/* A transfer's cookie. */
enum { REQUEST, MESSAGE, DONE };

static int check(struct consumer *c, const char *call, u32 status)
{
	const char *major = "?", *minor = "";

	if (status == DAT_SUCCESS)
		return 0;
	dat_strerror(status, &major, &minor);
	pr_info("%s: %s: %s %s\n", c->role, call, major, minor);
	return -EIO;
}

#define CALL(c, function, ...)	check(c, #function, function(__VA_ARGS__))

static void completed(struct consumer *c, const struct dat_dto_completion_event_data *dto)
{
	if (dto->status == DAT_DTO_ERR_FLUSHED)
		c->flushed++;
	else if (dto->status != DAT_DTO_SUCCESS)
		c->failed++;
	else if (dto->user_cookie.as_64 == REQUEST)
		c->requests_done++;
	else
		c->receives_done++;
	if (dto->user_cookie.as_64 == MESSAGE && dto->status == DAT_DTO_SUCCESS)
		c->message_length = dto->transfered_length;
}

static const char *ending_name(enum dat_event_number number)
{
	switch (number) {
	case DAT_CONNECTION_EVENT_DISCONNECTED:
		return "disconnected";
	case DAT_CONNECTION_EVENT_PEER_REJECTED:
		return "rejected";
	case DAT_CONNECTION_EVENT_NON_PEER_REJECTED:
		return "refused";
	case DAT_CONNECTION_EVENT_TIMED_OUT:
		return "timed out";
	case DAT_CONNECTION_EVENT_UNREACHABLE:
		return "unreachable";
	default:
		return "broken";
	}
}

/* Transfers, connections and requests for them share one dispatcher, and so one order. */
static void upcall(void *instance, const struct dat_event *event, bool more_events)
{
	const union dat_event_data *data = &event->event_data;
	struct consumer *c = instance;
	struct dat_cr *surplus = NULL;

	spin_lock(&c->changed.lock);
	switch (event->event_number) {
	case DAT_DTO_COMPLETION_EVENT:
		completed(c, &data->dto_completion_event_data);
		break;
	case DAT_CONNECTION_REQUEST_EVENT:
		if (c->request)
			surplus = data->cr_arrival_event_data.cr_handle;
		else
			c->request = data->cr_arrival_event_data.cr_handle;
		break;
	case DAT_CONNECTION_EVENT_ESTABLISHED:
		if (data->connect_event_data.private_data_size >= sizeof(c->peer))
			memcpy(&c->peer, data->connect_event_data.private_data, sizeof(c->peer));
		c->connected = true;
		break;
	default:
		c->ending = ending_name(event->event_number);
	}
	wake_up_locked(&c->changed);
	spin_unlock(&c->changed.lock);

	/* An upcall may make calls that sleep. */
	if (surplus)
		dat_cr_reject(surplus);
}

static void async_upcall(void *instance, const struct dat_event *event, bool more_events)
{
	struct consumer *c = instance;

	if (event->event_number != DAT_ASYNC_ERROR_IA_CATASTROPHIC)
		return;
	pr_info("%s: the adapter is gone\n", c->role);
	/* A connection ends with an event of its own, but a service point just goes quiet. */
	spin_lock(&c->changed.lock);
	if (c->server && !c->request)
		c->ending = "abandoned";
	wake_up_locked(&c->changed);
	spin_unlock(&c->changed.lock);
}

enum goal { REQUESTED, CONNECTED, REQUESTS_DONE, MESSAGE_IN, DONE_IN, ENDED };

static bool reached(const struct consumer *c, enum goal goal)
{
	switch (goal) {
	case REQUESTED:
		return c->request;
	case CONNECTED:
		return c->connected;
	case REQUESTS_DONE:
		return c->requests_done == c->requests_posted;
	case MESSAGE_IN:
		return c->receives_done >= 2ULL * c->round + 1;
	case DONE_IN:
		return c->receives_done >= 2ULL * c->round + 2;
	default:
		return c->ending;
	}
}

static int wait_for(struct consumer *c, enum goal goal)
{
	int ret;

	spin_lock(&c->changed.lock);
	ret = wait_event_interruptible_locked(c->changed, reached(c, goal) || c->ending);
	if (!ret && !reached(c, goal))
		ret = -ECONNRESET;
	spin_unlock(&c->changed.lock);
	return ret == -ERESTARTSYS ? -EINTR : ret;
}

static u8 *area_at(struct consumer *c, enum exchange_area area)
{
	return c->memory + area * EXCHANGE_SIZE;
}

static struct dat_lmr_triplet local(struct consumer *c, enum exchange_area area, u32 length)
{
	return (struct dat_lmr_triplet) {
		.lmr_context = c->lmr_context,
		.virtual_address = (uintptr_t)area_at(c, area),
		.segment_length = length,
	};
}

static struct dat_rmr_triplet remote(struct consumer *c, enum exchange_area area, u32 length)
{
	return (struct dat_rmr_triplet) {
		.rmr_context = be32_to_cpu(c->peer.rmr_context),
		.target_address = be64_to_cpu(c->peer.address) + area * EXCHANGE_SIZE,
		.segment_length = length,
	};
}

static int post_receive(struct consumer *c, u64 kind, u32 length)
{
	struct dat_lmr_triplet iov = local(c, EXCHANGE_RECEIVED, length);
	union dat_context cookie = { .as_64 = kind };
	int ret = CALL(c, dat_ep_post_recv, c->ep, 1, &iov, cookie, 0);

	c->receives_posted += !ret;
	return ret;
}

static int post_receives(struct consumer *c)
{
	return post_receive(c, MESSAGE, EXCHANGE_SIZE) ?: post_receive(c, DONE, 0);
}

/* The area says what kind of transfer it is. */
static int post_request(struct consumer *c, enum exchange_area area, u32 length)
{
	struct dat_lmr_triplet iov = local(c, area, length);
	union dat_context cookie = { .as_64 = REQUEST };
	struct dat_rmr_triplet far;
	int ret;

	if (area == EXCHANGE_WRITTEN) {
		far = remote(c, EXCHANGE_INBOX, length);
		ret = CALL(c, dat_ep_post_rdma_write, c->ep, 1, &iov, cookie, &far, 0);
	} else if (area == EXCHANGE_READ) {
		far = remote(c, EXCHANGE_OUTBOX, length);
		ret = CALL(c, dat_ep_post_rdma_read, c->ep, 1, &iov, cookie, &far, 0);
	} else {
		ret = CALL(c, dat_ep_post_send, c->ep, 1, &iov, cookie, 0);
	}
	c->requests_posted += !ret;
	return ret;
}

static void fill(struct consumer *c, enum exchange_area area)
{
	u32 i, length = exchange_length(c->round);

	for (i = 0; i < length; i++)
		area_at(c, area)[i] = exchange_byte(c->server, area, c->round, i);
}

static int verify(struct consumer *c, enum exchange_area area, enum exchange_area source)
{
	u32 i, length = exchange_length(c->round);

	for (i = 0; i < length; i++)
		if (area_at(c, area)[i] != exchange_byte(!c->server, source, c->round, i))
			break;
	if (i == length && c->message_length == length)
		return 0;
	pr_err("%s: round %u: area %d differs from byte %u, after a message of %llu\n", c->role,
	       c->round, area, i, c->message_length);
	return -EBADMSG;
}

static int run_round(struct consumer *c)
{
	u32 length = exchange_length(c->round);

	fill(c, EXCHANGE_WRITTEN);
	fill(c, EXCHANGE_OUTBOX);
	fill(c, EXCHANGE_SENT);
	return post_request(c, EXCHANGE_WRITTEN, length) ?:
	       post_request(c, EXCHANGE_SENT, length) ?:
	       wait_for(c, MESSAGE_IN) ?:
	       verify(c, EXCHANGE_RECEIVED, EXCHANGE_SENT) ?:
	       verify(c, EXCHANGE_INBOX, EXCHANGE_WRITTEN) ?:
	       post_request(c, EXCHANGE_READ, length) ?:
	       wait_for(c, REQUESTS_DONE) ?:
	       verify(c, EXCHANGE_READ, EXCHANGE_OUTBOX) ?:
	       post_receives(c) ?:
	       post_request(c, EXCHANGE_SENT, 0) ?:
	       wait_for(c, DONE_IN);
}

static int run_rounds(struct consumer *c)
{
	int ret = wait_for(c, CONNECTED);

	if (ret)
		return ret;
	if (be32_to_cpu(c->peer.magic) != EXCHANGE_MAGIC)
		return -EPROTO;
	for (; c->round < be32_to_cpu(c->own.rounds); c->round++) {
		ret = run_round(c);
		if (ret)
			return ret;
		if (!c->round)
			pr_info("%s: exchanging\n", c->role);
	}
	return 0;
}

static int set_up(struct consumer *c, const char *adapter)
{
	struct dat_upcall_object on_event = { c, upcall }, on_async = { c, async_upcall };
	union dat_region_description region;
	struct dat_evd *async = NULL;
	struct dat_lmr *lmr;
	struct dat_pz *pz;
	u32 rmr_context;
	u64 address;
	int ret;

	c->role = c->server ? "server" : "client";
	init_waitqueue_head(&c->changed);
	c->memory = vzalloc(REGION_SIZE);
	if (!c->memory)
		return -ENOMEM;
	region.for_va = c->memory;

	ret = CALL(c, dat_ia_open, adapter, 8, &async, &c->ia) ?:
	      CALL(c, dat_evd_modify_upcall, async, DAT_UPCALL_SINGLE_INSTANCE, &on_async) ?:
	      CALL(c, dat_evd_kcreate, c->ia, 64, DAT_UPCALL_SINGLE_INSTANCE, &on_event,
		   DAT_EVD_DTO_FLAG | DAT_EVD_CONNECTION_FLAG | DAT_EVD_CR_FLAG, &c->evd) ?:
	      CALL(c, dat_pz_create, c->ia, &pz) ?:
	      CALL(c, dat_lmr_kcreate, c->ia, DAT_MEM_TYPE_VIRTUAL, region, REGION_SIZE, pz,
		   DAT_MEM_PRIV_ALL_FLAG, DAT_MEM_OPTIMIZE_DONT_CARE, &lmr, &c->lmr_context,
		   &rmr_context, NULL, &address) ?:
	      CALL(c, dat_ep_create, c->ia, pz, c->evd, c->evd, c->evd, NULL, &c->ep);
	if (ret)
		return ret;
	c->own.magic = cpu_to_be32(EXCHANGE_MAGIC);
	c->own.address = cpu_to_be64(address);
	c->own.rmr_context = cpu_to_be32(rmr_context);
	/* Before there is a connection, so that the peer's first message finds a buffer. */
	return post_receives(c);
}

static int tear_down(struct consumer *c, int ret)
{
	struct dat_event event;

	/* Ends all transfers. Then stops the upcalls, and counts what they had not reached. */
	dat_ep_disconnect(c->ep, DAT_CLOSE_ABRUPT_FLAG);
	dat_evd_modify_upcall(c->evd, DAT_UPCALL_TEARDOWN, DAT_UPCALL_SAME);
	while (dat_evd_dequeue(c->evd, &event) == DAT_SUCCESS)
		upcall(c, &event, false);
	/* An abrupt close frees all that was made on the adapter. */
	dat_ia_close(c->ia, DAT_CLOSE_ABRUPT_FLAG);
	vfree(c->memory);

	pr_info("%s: %s after %u rounds: %llu posted, %llu done, %llu flushed, %llu failed\n",
		c->role, c->ending ?: "stopped", c->round, c->requests_posted + c->receives_posted,
		c->requests_done + c->receives_done, c->flushed, c->failed);
	return ret;
}

static int accept_one(struct consumer *c, u64 conn_qual)
{
	struct dat_cr_param param;
	struct dat_psp *psp;
	int ret;

	ret = CALL(c, dat_psp_create, c->ia, conn_qual, c->evd, DAT_PSP_CONSUMER_FLAG, &psp);
	if (ret)
		return ret;
	pr_info("server: listening\n");
	ret = wait_for(c, REQUESTED) ?:
	      CALL(c, dat_psp_free, psp) ?:
	      CALL(c, dat_cr_query, c->request, DAT_CR_FIELD_ALL, &param);
	if (ret)
		return ret;

	memcpy(&c->peer, param.private_data, min_t(int, param.private_data_size, sizeof(c->peer)));
	if (be32_to_cpu(c->peer.magic) != EXCHANGE_MAGIC) {
		dat_cr_reject(c->request);
		return -EPROTO;
	}
	c->own.rounds = c->peer.rounds;
	return CALL(c, dat_cr_accept, c->request, c->ep, sizeof(c->own), &c->own);
}

int example_serve(const char *adapter, u64 conn_qual)
{
	struct consumer c = { .server = true };
	int ret;

	ret = set_up(&c, adapter) ?:
	      accept_one(&c, conn_qual) ?:
	      run_rounds(&c) ?:
	      wait_for(&c, ENDED);
	return tear_down(&c, ret);
}

int example_connect(const char *adapter, const struct sockaddr *server, u64 conn_qual, u32 rounds)
{
	struct consumer c = { .own.rounds = cpu_to_be32(rounds) };
	int ret;

	/* A graceful disconnect waits for the last send. */
	ret = set_up(&c, adapter) ?:
	      CALL(&c, dat_ep_connect, c.ep, server, conn_qual, CONNECT_TIMEOUT_US, sizeof(c.own),
		   &c.own, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG) ?:
	      run_rounds(&c) ?:
	      CALL(&c, dat_ep_disconnect, c.ep, DAT_CLOSE_GRACEFUL_FLAG) ?:
	      wait_for(&c, ENDED);
	return tear_down(&c, ret);
}
