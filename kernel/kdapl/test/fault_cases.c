// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Transfers that fail, and peers and devices that go away. */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/workqueue.h>
#include <rdma/rdma_cm.h>

#include "rig.h"

/* The write must fail, leave the server's memory alone, and break the connection. */
static void expect_denied(struct rig *rig, struct dat_rmr_triplet target)
{
	struct side *client = &rig->client, *server = &rig->server;
	unsigned long start = jiffies;
	struct dat_event event;

	join_sides(rig);
	memset(client->memory, 1, target.segment_length);
	OK(post_recv(client, 0, 1, 1));
	OK(post_write(client, 0, target, 2));
	await_dto(rig, client->requests, 2, DAT_DTO_ERR_REMOTE_ACCESS);
	await_dto(rig, client->receives, 1, DAT_DTO_ERR_FLUSHED);
	await(rig, client->connections, DAT_CONNECTION_EVENT_BROKEN);
	/* Whether the server hears first from its device or from the client is open. */
	while (dat_evd_dequeue(server->connections, &event) && rig_pause(rig, start))
		;
	TRUE(!memchr_inv(server->memory, 0, SIDE_SIZE));
	OK(dat_ep_reset(client->ep));
	OK(dat_ep_reset(server->ep));
}

static void forbidden_writes_break_the_connection(struct rig *rig)
{
	struct side *side = &rig->server;
	struct region region;

	OK(new_region(side, DAT_MEM_TYPE_VIRTUAL, at_va(side->memory), 100, DAT_MEM_PRIV_READ_FLAG,
		      &region));
	expect_denied(rig, remote(&region, 0, 100));
	OK(new_region(side, DAT_MEM_TYPE_VIRTUAL, at_va(side->memory), 100, DAT_MEM_PRIV_ALL_FLAG,
		      &region));
	expect_denied(rig, remote(&region, 1, 100));
	OK(dat_lmr_free(region.lmr));
	expect_denied(rig, remote(&region, 0, 100));
}

static void a_long_message_breaks_the_connection(struct rig *rig)
{
	struct side *client = &rig->client, *server = &rig->server;
	struct dat_event event;

	join_sides(rig);
	memset(client->memory, 1, 11);
	OK(post_recv(server, 0, 10, 1));
	OK(post_recv(server, 0, 10, 2));
	OK(post_send(client, 0, 11, 3));
	await(rig, server->connections, DAT_CONNECTION_EVENT_BROKEN);
	/* Drivers differ in what they call it. */
	event = await(rig, server->receives, DAT_DTO_COMPLETION_EVENT);
	TRUE(event.event_data.dto_completion_event_data.status > DAT_DTO_ERR_FLUSHED);
	await_dto(rig, server->receives, 2, DAT_DTO_ERR_FLUSHED);
	event = await(rig, client->requests, DAT_DTO_COMPLETION_EVENT);
	TRUE(event.event_data.dto_completion_event_data.status != DAT_DTO_SUCCESS);
	TRUE(!server->memory[10]);
}

static void closing_an_adapter_disconnects_its_peers(struct rig *rig)
{
	struct side *client = &rig->client, *server = &rig->server;

	join_sides(rig);
	OK(post_recv(client, 0, 10, 1));
	OK(dat_ia_close(server->ia, DAT_CLOSE_ABRUPT_FLAG));
	server->ia = NULL;
	await(rig, client->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
	await_dto(rig, client->receives, 1, DAT_DTO_ERR_FLUSHED);
}

static int count_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	atomic_inc(id->context);
	return 0;
}

/* A bare rdma_cm client, whose queue pair can go without a word. Its timeouts bind both sides. */
static void connect_and_fall_silent(struct rig *rig, struct rdma_cm_id *id)
{
	struct ib_qp_init_attr init = { .cap = { 1, 1, 1, 1 }, .qp_type = IB_QPT_RC };
	struct rdma_conn_param terms = { .retry_count = 2 };
	struct ib_pd *pd;

	pd = ib_alloc_pd(id->device, 0);
	if (!TRUE(!IS_ERR(pd)))
		return;
	init.send_cq = ib_alloc_cq_any(id->device, NULL, 2, IB_POLL_DIRECT);
	if (!TRUE(!IS_ERR(init.send_cq)))
		goto out_free_pd;
	init.recv_cq = init.send_cq;
	if (!OK(rdma_create_qp(id, pd, &init)))
		goto out_free_cq;

	OK(rdma_connect(id, &terms));
	OK(dat_cr_accept(await_request(rig, rig->server.arrivals), rig->server.ep, 0, NULL));
	await(rig, rig->server.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
	rdma_destroy_qp(id);
out_free_cq:
	ib_free_cq(init.send_cq);
out_free_pd:
	ib_dealloc_pd(pd);
}

static void a_silent_peer_breaks_the_connection(struct rig *rig)
{
	struct side *side = &rig->server;
	atomic_t events = ATOMIC_INIT(0);
	struct sockaddr_in6 address;
	struct rdma_cm_id *id;

	/* Both families have their port in the same place. */
	memcpy(&address, side->attr.ia_address_ptr, sizeof(address));
	address.sin6_port = htons(QUALIFIER);
	new_psp(rig, QUALIFIER, DAT_PSP_CONSUMER_FLAG);
	id = rdma_create_id(&init_net, count_cm_event, &events, RDMA_PS_TCP, IB_QPT_RC);
	if (!TRUE(!IS_ERR(id)))
		return;
	OK(rdma_set_ack_timeout(id, 14));
	OK(rdma_resolve_addr(id, side->attr.ia_address_ptr, (struct sockaddr *)&address, 2000));
	await_count(rig, &events, 1);
	if (OK(rdma_resolve_route(id, 2000))) {
		await_count(rig, &events, 2);
		connect_and_fall_silent(rig, id);
	}

	OK(post_recv(side, 0, 10, 1));
	OK(post_send(side, 0, 10, 2));
	OK(post_send(side, 0, 10, 3));
	await(rig, side->connections, DAT_CONNECTION_EVENT_BROKEN);
	await_dto(rig, side->requests, 2, DAT_DTO_ERR_TRANSPORT);
	await_dto(rig, side->requests, 3, DAT_DTO_ERR_FLUSHED);
	await_dto(rig, side->receives, 1, DAT_DTO_ERR_FLUSHED);
	rdma_destroy_id(id);
}

struct poster {
	struct work_struct work;
	struct rig *rig;
	atomic_t posted, completed;
};

static void post_until_freed(struct work_struct *work)
{
	struct poster *poster = container_of(work, struct poster, work);
	struct rig *rig = poster->rig;
	unsigned long flags;
	u32 ret;

	do {
		/* As an interrupt handler would. */
		local_irq_save(flags);
		ret = post_write(&rig->client, 0, remote(&rig->server.region, 0, 2000), 0);
		local_irq_restore(flags);
		atomic_add(!ret, &poster->posted);
		usleep_range(20, 50);
	} while (DAT_GET_TYPE(ret) != DAT_INVALID_HANDLE);
}

static void count_completion(void *instance, const struct dat_event *event, bool more)
{
	atomic_inc(instance);
}

static void freeing_a_busy_endpoint_completes_each_transfer_once(struct rig *rig)
{
	struct side *client = &rig->client, *server = &rig->server;
	struct poster poster = { .rig = rig };
	struct dat_upcall_object upcall = { &poster.completed, count_completion };
	int i;

	INIT_WORK_ONSTACK(&poster.work, post_until_freed);
	OK(dat_evd_resize(client->requests, 1 << 16));
	OK(dat_evd_modify_upcall(client->requests, DAT_UPCALL_MANY, &upcall));
	for (i = 1; i <= 10; i++) {
		unsigned long start = jiffies;
		int goal = atomic_read(&poster.posted) + 10 * i;

		join_sides(rig);
		queue_work(system_unbound_wq, &poster.work);
		while (atomic_read(&poster.posted) < goal && rig_pause(rig, start))
			;
		OK(dat_ep_free(client->ep));
		flush_work(&poster.work);
		await_count(rig, &poster.completed, atomic_read(&poster.posted));
		await(rig, server->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
		OK(dat_ep_reset(server->ep));
		client->ep = new_ep(rig, client, NULL);
	}
	OK(dat_evd_modify_upcall(client->requests, DAT_UPCALL_TEARDOWN, &DAT_UPCALL_NULL));
	destroy_work_on_stack(&poster.work);
}

/* Completion queues go while their notifications are under way. The guest poisons freed memory. */
static void many_connections_end_amid_completions(struct rig *rig)
{
	struct side *client = &rig->client, *server = &rig->server;
	struct dat_event event;
	int i, n;

	for (i = 0; i < 150; i++) {
		join_sides(rig);
		for (n = 0; n < 8; n++) {
			OK(post_recv(client, 0, 1, n));
			OK(post_recv(server, 0, 1, n));
			OK(post_write(client, 0, remote(&server->region, 0, 3000), n));
		}
		OK(dat_ep_disconnect(client->ep, DAT_CLOSE_ABRUPT_FLAG));
		await(rig, client->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
		await(rig, server->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
		for (n = 0; n < 8; n++) {
			await_dto(rig, client->receives, n, DAT_DTO_ERR_FLUSHED);
			await_dto(rig, server->receives, n, DAT_DTO_ERR_FLUSHED);
			event = await(rig, client->requests, DAT_DTO_COMPLETION_EVENT);
			EQUAL(event.event_data.dto_completion_event_data.user_cookie.as_64, n);
		}
		OK(dat_ep_reset(client->ep));
		OK(dat_ep_reset(server->ep));
	}
}

static void expect_no_device(struct rig *rig, struct side *side)
{
	struct dat_psp *psp;
	struct region region;
	struct dat_pz *pz;

	await(rig, side->async, DAT_ASYNC_ERROR_IA_CATASTROPHIC);
	FAILS(dat_pz_create(side->ia, &pz), INSUFFICIENT_RESOURCES);
	FAILS(new_region(side, DAT_MEM_TYPE_VIRTUAL, at_va(side->memory), 1, 0, &region),
	      INSUFFICIENT_RESOURCES);
	FAILS(dat_psp_create(side->ia, QUALIFIER, side->arrivals, 0, &psp), INSUFFICIENT_RESOURCES);
	FAILS(dat_ep_reset(side->ep), INSUFFICIENT_RESOURCES);
	EQUAL(state_of(side->ep), DAT_EP_STATE_DISCONNECTED);
	OK(post_send(side, 0, 1, 9));
	await_dto(rig, side->requests, 9, DAT_DTO_ERR_FLUSHED);
	OK(dat_ep_free(side->ep));
	OK(dat_lmr_free(side->region.lmr));
}

/* Whoever runs this case must remove the device when it asks. */
static void handles_outlive_their_device(struct rig *rig)
{
	struct dat_srq_attr attr = { .max_recv_dtos = 1, .max_recv_iov = 1 };
	struct side *client = &rig->client, *server = &rig->server;
	struct dat_evd *async = NULL;
	struct dat_srq *srq = NULL;
	struct dat_psp *psp;
	struct dat_cr *cr;
	struct dat_ia *ia;

	join_sides(rig);
	OK(post_recv(client, 0, 1, 1));
	OK(post_send(client, 0, 1, 2));
	OK(dat_srq_create(server->ia, server->pz, &attr, &srq));
	psp = new_psp(rig, QUALIFIER, DAT_PSP_PROVIDER_FLAG);
	OK(dial(rig, new_ep(rig, client, NULL), QUALIFIER));
	cr = await_request(rig, server->arrivals);
	pr_info("remove the device\n");

	await_dto(rig, client->receives, 1, DAT_DTO_ERR_FLUSHED);
	await_dto(rig, client->requests, 2, DAT_DTO_ERR_FLUSHED);
	await(rig, client->connections, DAT_CONNECTION_EVENT_BROKEN);
	await(rig, client->connections, DAT_CONNECTION_EVENT_BROKEN);
	expect_no_device(rig, client);
	expect_no_device(rig, server);
	FAILS(dat_ia_open(rig->adapter, 1, &async, &ia), PROVIDER_NOT_FOUND);
	FAILS(dat_srq_post_recv(srq, 0, NULL, cookie(0)), INVALID_STATE);
	FAILS(dat_cr_accept(cr, NULL, 0, NULL), INSUFFICIENT_RESOURCES);
	OK(dat_cr_reject(cr));
	OK(dat_psp_free(psp));
	OK(dat_srq_free(srq));
	OK(dat_pz_free(server->pz));
}

const struct test_case fault_cases[] = {
	CASE(forbidden_writes_break_the_connection),
	CASE(a_long_message_breaks_the_connection),
	CASE(closing_an_adapter_disconnects_its_peers),
	CASE(a_silent_peer_breaks_the_connection),
	CASE(freeing_a_busy_endpoint_completes_each_transfer_once),
	CASE(many_connections_end_amid_completions),
	CASE(handles_outlive_their_device),
	{ }
};
