/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The engine as the core's device. */
#include "dat/mcm/engine.h"

#include <stdlib.h>
#include <sys/eventfd.h>

static struct ibv_pd *alloc_pd(struct ibv_context *context)
{
	struct ibv_context *real = mcm_engine_of(context)->port.context;
	struct mcm_pd *pd = calloc(1, sizeof(*pd));

	if (!pd || (real && !(pd->real = ibv_alloc_pd(real)))) {
		free(pd);
		return NULL;
	}
	pd->base.context = context;
	return &pd->base;
}

static int dealloc_pd(struct ibv_pd *base)
{
	struct mcm_pd *pd = container_of(base, struct mcm_pd, base);
	int rc = pd->real ? ibv_dealloc_pd(pd->real) : 0;

	free(pd);
	return rc;
}

static bool take_cq_event(struct ibv_comp_channel *channel)
{
	eventfd_t unused;

	return !eventfd_read(channel->fd, &unused);
}

static int start_qp(struct ibv_qp *qp UNUSED, const struct rdma_port *port UNUSED)
{
	return 0;
}

/* The core knows none of the channels' objects, so it passes over their events. */
static int get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	return ibv_get_async_event(mcm_engine_of(context)->port.context, event);
}

static int refresh_port(struct rdma_port *port)
{
	struct mcm_engine *engine = mcm_engine_of(port->context);
	DAPL_HOLD(&engine->lock);
	int rc = rdma_port_refresh(&engine->port);

	port->attr.state = engine->port.attr.state;
	port->attr.lid = engine->port.attr.lid;
	port->gid = engine->port.gid;
	return rc;
}

/* The connection manager owns the real one. */
static void close_port(struct rdma_port *port)
{
	port->context = NULL;
}

const struct dapl_device mcm_device = {
	.alloc_pd = alloc_pd,
	.dealloc_pd = dealloc_pd,
	.reg_mr = mcm_region_create,
	.dereg_mr = mcm_region_destroy,
	.create_comp_channel = mcm_channel_create,
	.destroy_comp_channel = mcm_channel_destroy,
	.create_cq = mcm_cq_create,
	.resize_cq = mcm_cq_resize,
	.destroy_cq = mcm_cq_destroy,
	.take_cq_event = take_cq_event,
	.create_qp = mcm_qp_create,
	.start_qp = start_qp,
	.flush_qp = mcm_qp_flush,
	.destroy_qp = mcm_qp_destroy,
	.get_async_event = get_async_event,
	.ack_async_event = ibv_ack_async_event,
	.refresh_port = refresh_port,
	.close_port = close_port,
};

void mcm_context_init(struct mcm_engine *engine)
{
	struct ibv_context *context = &engine->context;

	context->async_fd = engine->port.context ? engine->port.context->async_fd : -1;
	context->ops.poll_cq = mcm_cq_poll;
	context->ops.req_notify_cq = mcm_cq_arm;
	context->ops.post_send = mcm_post_send;
	context->ops.post_recv = mcm_post_receive;
}
