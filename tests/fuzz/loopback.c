/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "loopback.h"

#include "base/list.h"
#include "rdma/port.h"

#include <errno.h>
#include <ifaddrs.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
	OBJECTS_MAX = 1024, /* of a kind, in one input */
	DEPTH_MAX = 64,
	FIRST_NUMBER = 2,
	FIRST_FREE_PORT = 40000,
};

struct cq {
	struct ibv_cq base;
	struct list completions;
	int count;
	bool armed;
};

struct completion {
	struct list link;
	struct ibv_wc wc;
};

struct qp {
	struct ibv_qp base;
	uint32_t peer, depth, posted, used;
	bool of_cm;
	struct {
		uint64_t id;
		struct ibv_sge piece;
	} receives[DEPTH_MAX];
};

struct id {
	struct rdma_cm_id base;
	uint32_t number, peer, peer_qp;
	uint32_t listener; /* until the request is taken */
	bool listens, accepted;
	uint8_t data[8];
};

struct cm_event {
	struct list link;
	struct rdma_cm_event base;
};

struct channel {
	struct rdma_event_channel base;
	struct list events;
};

/* No number is given out twice. */
static struct table {
	uint32_t count;
	void *objects[OBJECTS_MAX];
} regions, qps, ids;

static struct ibv_context adapter;
static unsigned allocations, countdown;

static void *make(size_t size)
{
	void *object = calloc(1, size);

	check(object);
	allocations++;
	return object;
}

static int unmake(void *object)
{
	allocations--;
	free(object);
	return 0;
}

static uint32_t enter(struct table *table, void *object)
{
	check(table->count < OBJECTS_MAX);
	table->objects[table->count] = object;
	return FIRST_NUMBER + table->count++;
}

static void *find(const struct table *table, uint32_t number)
{
	return number - FIRST_NUMBER < table->count ? table->objects[number - FIRST_NUMBER] : NULL;
}

static int erase(struct table *table, uint32_t number)
{
	void *object = find(table, number);

	check(object);
	table->objects[number - FIRST_NUMBER] = NULL;
	return unmake(object);
}

static void *pick(const struct table *table, unsigned any)
{
	return table->count ? table->objects[any % table->count] : NULL;
}

static bool fails(void)
{
	errno = ENOMEM;
	return countdown && !--countdown;
}

void loopback_fail(unsigned ordinal)
{
	countdown = ordinal;
}

void loopback_finish(void)
{
	check(!allocations);
	regions.count = qps.count = ids.count = countdown = 0;
}

static int make_fd(void)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	check(fd >= 0);
	return fd;
}

static bool clear_fd(int fd)
{
	eventfd_t unused;

	return !eventfd_read(fd, &unused);
}

/* A timer that is set for seconds expires only when the target writes to it. */
WRAPPER(timerfd_create, int, int clock UNUSED, int flags UNUSED)
{
	return make_fd();
}

WRAPPER(timerfd_settime, int, int fd, int flags UNUSED, const struct itimerspec *when,
	struct itimerspec *old UNUSED)
{
	clear_fd(fd);
	return when->it_value.tv_nsec ? eventfd_write(fd, 1) : 0;
}

WRAPPER(getifaddrs, int, struct ifaddrs **out)
{
	static struct sockaddr_in address = { .sin_family = AF_INET };
	static struct ifaddrs only = { .ifa_addr = (struct sockaddr *)&address };

	*out = &only;
	return 0;
}

WRAPPER(freeifaddrs, void, struct ifaddrs *all UNUSED)
{
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context UNUSED)
{
	return fails() ? NULL : make(sizeof(struct ibv_pd));
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	return unmake(pd);
}

struct ibv_mr *(ibv_reg_mr)(struct ibv_pd *pd, void *addr, size_t length, int access UNUSED)
{
	struct ibv_mr *mr = fails() ? NULL : make(sizeof(*mr));

	if (mr)
		*mr = (struct ibv_mr){ &adapter, pd, addr, length, .lkey = enter(&regions, mr) };
	return mr;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	return erase(&regions, mr->lkey);
}

static void *memory_of(const struct qp *qp, const struct ibv_sge *piece)
{
	const struct ibv_mr *mr = find(&regions, piece->lkey);

	check(mr && mr->pd == qp->base.pd && piece->addr >= (uintptr_t)mr->addr &&
	      piece->addr + piece->length <= (uintptr_t)mr->addr + mr->length);
	return (void *)(uintptr_t)piece->addr;
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context UNUSED)
{
	struct ibv_comp_channel *channel = make(sizeof(*channel));

	channel->fd = make_fd();
	return channel;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	close(channel->fd);
	return unmake(channel);
}

/* Each channel has one queue, so callers only ask whether there is an event. */
int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context UNUSED)
{
	static struct ibv_cq any;

	*cq = &any;
	return clear_fd(channel->fd) ? 0 : -1;
}

void ibv_ack_cq_events(struct ibv_cq *cq UNUSED, unsigned nevents UNUSED)
{
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context UNUSED,
			     struct ibv_comp_channel *channel, int comp_vector UNUSED)
{
	struct cq *cq = fails() ? NULL : make(sizeof(*cq));

	if (!cq)
		return NULL;
	cq->base = (struct ibv_cq){ context, channel, .cqe = cqe };
	list_init(&cq->completions);
	return &cq->base;
}

int ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
	cq->cqe = cqe;
	return 0;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
	list_for_each_safe (struct completion, one, &((struct cq *)cq)->completions, link)
		unmake(one);
	return unmake(cq);
}

static int arm_cq(struct ibv_cq *cq, int solicited_only UNUSED)
{
	((struct cq *)cq)->armed = true;
	return 0;
}

static int poll_cq(struct ibv_cq *base, int most, struct ibv_wc *out)
{
	struct cq *cq = (struct cq *)base;
	int count = 0;

	list_for_each_safe (struct completion, one, &cq->completions, link) {
		if (count == most)
			break;
		out[count++] = one->wc;
		list_remove(&one->link);
		unmake(one);
	}
	cq->count -= count;
	return count;
}

static void complete(struct qp *qp, uint64_t id, enum ibv_wc_status status, size_t size)
{
	struct cq *cq = (struct cq *)qp->base.send_cq;
	struct completion *one = make(sizeof(*one));

	check(cq->count++ < cq->base.cqe);
	one->wc = (struct ibv_wc){ id, status, .byte_len = size };
	list_append(&cq->completions, &one->link);
	if (cq->armed)
		eventfd_write(cq->base.channel->fd, 1);
	cq->armed = false;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	struct qp *qp = fails() ? NULL : make(sizeof(*qp));

	if (!qp)
		return NULL;
	qp->base = (struct ibv_qp){ &adapter, .pd = pd, .send_cq = qp_init_attr->send_cq,
				    .qp_num = enter(&qps, qp) };
	qp->depth = qp_init_attr->cap.max_recv_wr;
	check(qp->depth <= DEPTH_MAX);
	return &qp->base;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
	return erase(&qps, qp->qp_num);
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	if (attr_mask & IBV_QP_DEST_QPN) {
		check(attr->dest_qp_num >= FIRST_NUMBER && attr->dest_qp_num < 1 << 24);
		check(attr->path_mtu == IBV_MTU_4096);
		((struct qp *)qp)->peer = attr->dest_qp_num;
	}
	return fails() ? ENOMEM : 0;
}

int ibv_query_qp(struct ibv_qp *qp UNUSED, struct ibv_qp_attr *attr, int attr_mask UNUSED,
		 struct ibv_qp_init_attr *init_attr UNUSED)
{
	*attr = (struct ibv_qp_attr){ .path_mtu = IBV_MTU_4096 };
	return fails() ? ENOMEM : 0;
}

static int post_receive(struct ibv_qp *base, struct ibv_recv_wr *work,
			struct ibv_recv_wr **bad UNUSED)
{
	struct qp *qp = (struct qp *)base;

	memory_of(qp, work->sg_list);
	check(qp->posted - qp->used < qp->depth);
	if (fails())
		return ENOMEM;
	qp->receives[qp->posted % DEPTH_MAX].id = work->wr_id;
	qp->receives[qp->posted++ % DEPTH_MAX].piece = *work->sg_list;
	return 0;
}

static void deliver(struct qp *qp, enum ibv_wc_status status, const void *message, size_t size)
{
	const struct ibv_sge *piece = &qp->receives[qp->used % DEPTH_MAX].piece;

	if (qp->used == qp->posted)
		return;
	if (size > piece->length)
		status = IBV_WC_LOC_LEN_ERR;
	if (!status)
		memcpy(memory_of(qp, piece), message, size);
	complete(qp, qp->receives[qp->used++ % DEPTH_MAX].id, status, size);
}

void loopback_forge(unsigned qp, enum ibv_wc_status status, const void *message, size_t size)
{
	struct qp *to = pick(&qps, qp);

	if (to && to->peer)
		deliver(to, status, message, size);
}

/* Work for a peer that is not there is retried for ever. Writes land nowhere. */
static int post_send(struct ibv_qp *base, struct ibv_send_wr *work, struct ibv_send_wr **bad UNUSED)
{
	struct qp *qp = (struct qp *)base, *peer = find(&qps, qp->peer);
	const void *message = work->num_sge ? memory_of(qp, work->sg_list) : "";
	size_t size = work->num_sge ? work->sg_list->length : 0;
	unsigned copies = work->opcode == IBV_WR_SEND;
	uint8_t copy[LOOPBACK_MESSAGE_MAX] = { 0 };

	if (fails())
		return ENOMEM;
	if (!peer || peer->peer != base->qp_num)
		return 0;
	if (copies && qp->of_cm) {
		check(size <= sizeof(copy));
		message = memcpy(copy, message, size);
		copies = loopback_carry(copy, &size);
	}
	while (copies--)
		deliver(peer, IBV_WC_SUCCESS, message, size);
	complete(qp, work->wr_id, fails() ? IBV_WC_RETRY_EXC_ERR : IBV_WC_SUCCESS, 0);
	return 0;
}

WRAPPER(rdma_port_open, int, struct rdma_port *port, const struct rdma_port_choice *choice,
	struct error *error)
{
	static struct ibv_device device = { .name = "loop0" };

	if (choice->device && *choice->device && strcmp(choice->device, device.name) != 0)
		return error_set(error, -ENODEV, "there is no %s", choice->device);
	adapter = (struct ibv_context){ &device, .ops = { .poll_cq = poll_cq,
							  .req_notify_cq = arm_cq,
							  .post_send = post_send,
							  .post_recv = post_receive } };
	*port = (struct rdma_port){ &adapter, "loop0", .number = 1 };
	return 0;
}

WRAPPER(rdma_port_close, void, struct rdma_port *port)
{
	port->context = NULL;
}

struct rdma_event_channel *rdma_create_event_channel(void)
{
	struct channel *channel = make(sizeof(*channel));

	channel->base.fd = make_fd();
	list_init(&channel->events);
	return &channel->base;
}

void rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
	close(channel->fd);
	unmake(channel);
}

static struct rdma_cm_event *raise_event(struct id *id, enum rdma_cm_event_type type)
{
	struct channel *channel = (struct channel *)id->base.channel;
	struct cm_event *event = make(sizeof(*event));

	event->base = (struct rdma_cm_event){ &id->base, .event = type };
	list_append(&channel->events, &event->link);
	eventfd_write(channel->base.fd, 1);
	return &event->base;
}

void loopback_disturb(unsigned id, unsigned how)
{
	static const enum rdma_cm_event_type types[] = {
		RDMA_CM_EVENT_DISCONNECTED, RDMA_CM_EVENT_REJECTED,
		RDMA_CM_EVENT_UNREACHABLE,  RDMA_CM_EVENT_CONNECT_ERROR,
		RDMA_CM_EVENT_ADDR_CHANGE,  RDMA_CM_EVENT_DEVICE_REMOVAL,
	};
	struct id *victim = pick(&ids, id);

	if (victim)
		raise_event(victim, types[how % ARRAY_SIZE(types)]);
}

int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
	struct cm_event *first =
		list_first(&((struct channel *)channel)->events, struct cm_event, link);
	struct id *id;

	if (!first) {
		clear_fd(channel->fd);
		return -1;
	}
	list_remove(&first->link);
	id = (struct id *)first->base.id;
	id->listener = 0;
	/* librdmacm readies a requester's queue pair only now. */
	if (first->base.event == RDMA_CM_EVENT_ESTABLISHED && id->peer_qp)
		((struct qp *)id->base.qp)->peer = id->peer_qp;
	*event = &first->base;
	return 0;
}

int rdma_ack_cm_event(struct rdma_cm_event *event)
{
	return unmake(container_of(event, struct cm_event, base));
}

static struct id *make_id(struct rdma_event_channel *channel, void *context)
{
	struct id *id = make(sizeof(*id));

	id->base = (struct rdma_cm_id){ &adapter, channel, context, .port_num = 1 };
	id->number = enter(&ids, id);
	return id;
}

int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
		   enum rdma_port_space ps UNUSED)
{
	if (fails())
		return -1;
	*id = &make_id(channel, context)->base;
	return 0;
}

static void remove_id(struct id *id)
{
	struct id *peer = find(&ids, id->peer);

	check(!id->base.qp);
	list_for_each_safe (struct cm_event, event, &((struct channel *)id->base.channel)->events,
			    link) {
		if (event->base.id == &id->base) {
			list_remove(&event->link);
			unmake(event);
		}
	}
	if (peer)
		raise_event(peer,
			    id->accepted ? RDMA_CM_EVENT_DISCONNECTED : RDMA_CM_EVENT_REJECTED);
	erase(&ids, id->number);
}

int rdma_destroy_id(struct rdma_cm_id *id)
{
	for (uint32_t index = 0; index < ids.count; index++) {
		struct id *other = ids.objects[index];

		if (other && other->listener == ((struct id *)id)->number)
			remove_id(other);
	}
	remove_id((struct id *)id);
	return 0;
}

static struct id *listener_at(__be16 port)
{
	for (uint32_t index = 0; index < ids.count; index++) {
		struct id *id = ids.objects[index];

		if (id && id->listens && id->base.route.addr.src_sin.sin_port == port)
			return id;
	}
	return NULL;
}

int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr)
{
	struct sockaddr_in *own = &id->route.addr.src_sin;

	memcpy(own, addr, sizeof(*own));
	check(!own->sin_port || ntohs(own->sin_port) >= IPPORT_RESERVED);
	errno = EADDRINUSE;
	if (listener_at(own->sin_port))
		return -1;
	for (uint16_t port = FIRST_FREE_PORT; !own->sin_port || listener_at(own->sin_port); port++)
		own->sin_port = htons(port);
	return 0;
}

__be16 rdma_get_src_port(struct rdma_cm_id *id)
{
	return id->route.addr.src_sin.sin_port;
}

int rdma_listen(struct rdma_cm_id *id, int backlog UNUSED)
{
	((struct id *)id)->listens = true;
	return -fails();
}

int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src_addr UNUSED,
		      struct sockaddr *dst_addr, int timeout_ms UNUSED)
{
	memcpy(&id->route.addr.dst_sin, dst_addr, sizeof(struct sockaddr_in));
	raise_event((struct id *)id,
		    fails() ? RDMA_CM_EVENT_ADDR_ERROR : RDMA_CM_EVENT_ADDR_RESOLVED);
	return 0;
}

int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms UNUSED)
{
	raise_event((struct id *)id, RDMA_CM_EVENT_ROUTE_RESOLVED);
	return -fails();
}

int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	id->qp = ibv_create_qp(pd, qp_init_attr);
	if (!id->qp)
		return -1;
	((struct qp *)id->qp)->of_cm = true;
	return 0;
}

void rdma_destroy_qp(struct rdma_cm_id *id)
{
	ibv_destroy_qp(id->qp);
	id->qp = NULL;
}

int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	struct id *active = (struct id *)id, *passive;
	struct id *listener = listener_at(id->route.addr.dst_sin.sin_port);

	if (!listener) {
		raise_event(active, RDMA_CM_EVENT_REJECTED);
		return 0;
	}
	passive = make_id(listener->base.channel, listener->base.context);
	passive->base.route.addr.dst_sin.sin_family = AF_INET;
	passive->listener = listener->number;
	passive->peer = active->number;
	active->peer = passive->number;
	check(conn_param->private_data_len <= sizeof(passive->data));
	memcpy(passive->data, conn_param->private_data, conn_param->private_data_len);
	passive->data[0] ^= fails(); /* some other protocol's request */
	raise_event(passive, RDMA_CM_EVENT_CONNECT_REQUEST)->param.conn =
		(struct rdma_conn_param){ .private_data = passive->data,
					  .private_data_len = sizeof(passive->data) };
	return 0;
}

int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param UNUSED)
{
	struct id *passive = (struct id *)id, *active = find(&ids, passive->peer);

	if (!active || fails())
		return -1;
	((struct qp *)id->qp)->peer = active->base.qp->qp_num;
	active->peer_qp = id->qp->qp_num;
	active->accepted = passive->accepted = true;
	raise_event(active, RDMA_CM_EVENT_ESTABLISHED);
	raise_event(passive, RDMA_CM_EVENT_ESTABLISHED);
	return 0;
}

/* The peer hears of it when the id is destroyed. */
int rdma_reject(struct rdma_cm_id *id UNUSED, const void *private_data UNUSED,
		uint8_t private_data_len UNUSED)
{
	return 0;
}
