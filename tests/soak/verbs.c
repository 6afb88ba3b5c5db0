/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* wire.h on rdma_cm and verbs. */
#include "wire.h"

#include <poll.h>
#include <rdma/rdma_cma.h>

static struct rdma_event_channel *requests, *events;
static struct rdma_cm_id *listener, *id;
static struct ibv_mr *region;
static struct wire_memory memory;

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, PATIENCE_MS) > 0;
}

/* The id of the next event, if that is of this type. */
static struct rdma_cm_id *await(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *subject;

	if (!is_readable(channel->fd) || rdma_get_cm_event(channel, &event))
		return NULL;
	subject = event->event == type ? event->id : NULL;
	rdma_ack_cm_event(event);
	return subject;
}

bool wire_open(const char *name UNUSED, bool listening)
{
	struct sockaddr_in any = { .sin_family = AF_INET, .sin_port = htons(SOAK_PORT) };

	requests = listening ? rdma_create_event_channel() : NULL;
	return !listening ||
	       (requests && !rdma_create_id(requests, &listener, NULL, RDMA_PS_TCP) &&
		!rdma_bind_addr(listener, (struct sockaddr *)&any) && !rdma_listen(listener, 8));
}

void wire_close(void)
{
	if (listener)
		rdma_destroy_id(listener);
	if (requests)
		rdma_destroy_event_channel(requests);
	listener = NULL;
}

bool wire_is_dead(void)
{
	return false;
}

static bool post_receive(void)
{
	struct ibv_sge piece = { (uintptr_t)memory.inbox, memory.inbox_size, region->lkey };
	struct ibv_recv_wr request = { .sg_list = &piece, .num_sge = 1 }, *bad;

	return !ibv_post_recv(id->qp, &request, &bad);
}

static bool find_peer(const struct sockaddr_in *server)
{
	if (!server)
		return (id = await(requests, RDMA_CM_EVENT_CONNECT_REQUEST)) &&
		       !rdma_migrate_id(id, events);
	return !rdma_create_id(events, &id, NULL, RDMA_PS_TCP) &&
	       !rdma_resolve_addr(id, NULL, (struct sockaddr *)server, PATIENCE_MS) &&
	       await(events, RDMA_CM_EVENT_ADDR_RESOLVED) && !rdma_resolve_route(id, PATIENCE_MS) &&
	       await(events, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

bool wire_join(const struct sockaddr_in *server, const struct wire_memory *given, uint64_t *key)
{
	struct ibv_qp_init_attr shape = { .cap = { 2, 2, 1, 1, 0 }, .qp_type = IBV_QPT_RC };
	struct rdma_conn_param terms = { .responder_resources = 1,
					 .initiator_depth = 1,
					 .retry_count = 7,
					 .rnr_retry_count = 7 };

	memory = *given;
	events = rdma_create_event_channel();
	if (!events || !find_peer(server) || rdma_create_qp(id, NULL, &shape))
		return false;
	region = ibv_reg_mr(id->pd, memory.start, memory.size,
			    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
				    IBV_ACCESS_REMOTE_WRITE);
	if (!region || !post_receive())
		return false;
	*key = region->rkey;
	return !(server ? rdma_connect(id, &terms) : rdma_accept(id, &terms)) &&
	       await(events, RDMA_CM_EVENT_ESTABLISHED);
}

void wire_hang_up(void)
{
	if (id) {
		rdma_disconnect(id);
		if (id->qp)
			rdma_destroy_qp(id);
		if (region)
			ibv_dereg_mr(region);
		rdma_destroy_id(id);
	}
	if (events)
		rdma_destroy_event_channel(events);
	id = NULL;
	region = NULL;
}

/* Any event of the connection's means that it has ended. */
static bool complete(struct ibv_cq *queue, struct ibv_wc *completion)
{
	struct pollfd fds[] = { { queue->channel->fd, POLLIN, 0 }, { events->fd, POLLIN, 0 } };
	void *context;

	while (!ibv_req_notify_cq(queue, 0)) {
		int count = ibv_poll_cq(queue, 1, completion);

		if (count)
			return count > 0 && completion->status == IBV_WC_SUCCESS;
		if (poll(fds, ARRAY_SIZE(fds), PATIENCE_MS) <= 0 || !fds[0].revents ||
		    ibv_get_cq_event(queue->channel, &queue, &context))
			break;
		ibv_ack_cq_events(queue, 1);
	}
	return false;
}

bool wire_transfer(enum wire_operation operation, void *local, size_t size,
		   struct wire_place remote)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_RDMA_READ,
						      IBV_WR_RDMA_WRITE };
	struct ibv_sge piece = { (uintptr_t)local, size, region->lkey };
	struct ibv_send_wr *bad, request = { .sg_list = &piece,
					     .num_sge = 1,
					     .opcode = opcodes[operation],
					     .send_flags = IBV_SEND_SIGNALED,
					     .wr.rdma = { remote.address, remote.key } };
	struct ibv_wc completion;

	return !ibv_post_send(id->qp, &request, &bad) && complete(id->send_cq, &completion);
}

bool wire_receive(size_t *size)
{
	struct ibv_wc completion;

	if (!complete(id->recv_cq, &completion))
		return false;
	*size = completion.byte_len;
	return post_receive();
}
