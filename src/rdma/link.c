/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A link's queues, and the messages that pass through them. */
#include "rdma/hub_private.h"
#include "rdma/port.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	POLL_BATCH = 16,
	SEND_ID = 0, /* a receive's is its buffer */
	BUFFER_ALIGNMENT = 64,
	PAGE_ALIGNMENT = 4096,
};

static size_t buffer_stride(const struct rdma_link *link)
{
	return ROUND_UP((size_t)link->config.message_size, BUFFER_ALIGNMENT);
}

static char *buffer_at(const struct rdma_link *link, size_t index)
{
	return link->buffers + index * buffer_stride(link);
}

static int make_queues(struct rdma_link *link, struct error *error)
{
	unsigned receives = link->config.receives;
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.cap = { .max_send_wr = REQUESTS_MAX + 2 * link->config.sends,
			 .max_recv_wr = receives,
			 .max_send_sge = 1,
			 .max_recv_sge = 1 },
	};

	link->room = attr.cap.max_send_wr;
	/* An error completes even the requests that did not ask for it. */
	link->cq = ibv_create_cq(link->id->verbs, (int)(link->room + receives), link,
				 link->hub->completions, 0);
	if (!link->cq || ibv_req_notify_cq(link->cq, 0))
		return rdma_pinning_failed(error, "create a completion queue");
	attr.send_cq = attr.recv_cq = link->cq;
	if (rdma_create_qp(link->id, link->hub->domain.pd, &attr))
		return rdma_pinning_failed(error, "create a queue pair");
	return 0;
}

int hub_link_equip(struct rdma_link *link, struct error *error)
{
	const struct rdma_link_config *config = &link->config;
	size_t size =
		ROUND_UP(buffer_stride(link) * (config->receives + config->sends), PAGE_ALIGNMENT);
	int rc;

	if (link->id->verbs != link->hub->id->verbs)
		return error_set(error, -ENETUNREACH,
				 "the way to it leads through another adapter");
	link->sends = calloc(config->sends, sizeof(*link->sends));
	link->buffers = aligned_alloc(PAGE_ALIGNMENT, size);
	if (!link->sends || !link->buffers)
		return error_set(error, -ENOMEM, "out of memory");
	link->mr = ibv_reg_mr(link->hub->domain.pd, link->buffers, size, IBV_ACCESS_LOCAL_WRITE);
	if (!link->mr)
		return rdma_pinning_failed(error, "register %zu bytes", size);
	rc = make_queues(link, error);
	for (unsigned i = 0; !rc && i < config->receives; i++)
		rdma_link_repost(link, buffer_at(link, i));
	return rc;
}

void rdma_link_close(struct rdma_link *link)
{
	if (!link)
		return;
	if (link->id->qp) {
		if (link->state >= LINK_UP)
			rdma_disconnect(link->id);
		rdma_destroy_qp(link->id);
	}
	if (link->cq)
		ibv_destroy_cq(link->cq);
	if (link->mr)
		ibv_dereg_mr(link->mr);
	rdma_destroy_id(link->id);
	link->state = LINK_CLOSED;
	link->hub->link_count--;
	list_remove(&link->link);
	list_append(&link->hub->closed, &link->link);
}

void hub_link_free(struct rdma_link *link)
{
	free(link->buffers);
	free(link->sends);
	free(link);
}

void hub_link_wake(struct rdma_link *link)
{
	list_append_once(&link->hub->awake, &link->link);
}

void hub_link_establish(struct rdma_link *link, const void *answer, size_t size)
{
	if (link->state >= LINK_UP)
		return;
	link->state = LINK_UP;
	link->hub->handlers->established(link->config.owner, answer, size);
}

void hub_link_fail(struct rdma_link *link, struct rdma_failure failure)
{
	if (link->state >= LINK_FAILED)
		return;
	if (link->state == LINK_RESOLVING)
		failure.stage = RDMA_STAGE_RESOLVE;
	else
		failure.stage = link->state == LINK_UP ? RDMA_STAGE_TRANSFER : RDMA_STAGE_CONNECT;
	link->state = LINK_FAILED;
	link->hub->handlers->failed(link->config.owner, &failure);
}

static struct rdma_failure failure_of(enum ibv_wc_status status)
{
	struct rdma_failure failure = { .status = -EIO, .cause = ibv_wc_status_str(status) };

	if (status == IBV_WC_RETRY_EXC_ERR) {
		failure.status = -EHOSTUNREACH;
		failure.cause = "its adapter stopped answering; a link or the host may be down";
	} else if (status == IBV_WC_WR_FLUSH_ERR) {
		failure.status = -ECONNRESET;
		failure.cause = "the connection broke";
	} else if (status == IBV_WC_LOC_LEN_ERR) {
		failure.status = -EPROTO;
		failure.cause = "bad length: a message is larger than agreed";
	}
	return failure;
}

static void complete(struct rdma_link *link, const struct ibv_wc *completion)
{
	const struct rdma_hub_handlers *handlers = link->hub->handlers;

	if (unlikely(completion->status != IBV_WC_SUCCESS)) {
		hub_link_fail(link, failure_of(completion->status));
	} else if (completion->wr_id == SEND_ID) {
		const struct link_send *send = &link->sends[link->completed++ % link->config.sends];

		link->room += send->requests;
		handlers->sent(link->config.owner, send->token);
	} else {
		handlers->received(link->config.owner, (void *)(uintptr_t)completion->wr_id,
				   completion->byte_len);
	}
}

bool hub_link_poll(struct rdma_link *link)
{
	struct ibv_wc completions[POLL_BATCH];
	int count;

	/* A caller's messages wait until the answer to its greeting has been handled. */
	if (link->state != LINK_UP && link->state != LINK_ACCEPTING)
		return false;
	count = ibv_poll_cq(link->cq, POLL_BATCH, completions);
	if (unlikely(count < 0 || (!count && link->post_error))) {
		hub_link_fail(link,
			      (struct rdma_failure){ .status = -EIO,
						     .cause = "the adapter refused a request" });
		return true;
	}
	/* The first message may overtake the end of the handshake. */
	if (unlikely(count && link->state == LINK_ACCEPTING &&
		     completions[0].status == IBV_WC_SUCCESS)) {
		rdma_notify(link->id, IBV_EVENT_COMM_EST);
		hub_link_establish(link, NULL, 0);
	}
	for (int i = 0; i < count && link->state < LINK_FAILED; i++)
		complete(link, &completions[i]);
	return count;
}

static void note_post(struct rdma_link *link, int result)
{
	if (likely(!result))
		return;
	link->post_error = result;
	hub_link_wake(link);
}

void rdma_link_repost(struct rdma_link *link, void *buffer)
{
	struct ibv_sge piece = { (uintptr_t)buffer, link->config.message_size, 0 };
	struct ibv_recv_wr request = { .wr_id = piece.addr, .sg_list = &piece, .num_sge = 1 }, *bad;

	if (link->state >= LINK_FAILED)
		return;
	piece.lkey = link->mr->lkey;
	note_post(link, ibv_post_recv(link->id->qp, &request, &bad));
}

static char *send_buffer(const struct rdma_link *link)
{
	return buffer_at(link, link->config.receives + link->posted % link->config.sends);
}

void *rdma_link_begin(struct rdma_link *link, bool writes)
{
	if (link->state != LINK_UP || link->post_error ||
	    link->posted - link->completed == link->config.sends ||
	    link->room < (writes ? REQUESTS_MAX : 1))
		return NULL;
	link->hub->staged = 0;
	return send_buffer(link);
}

static struct ibv_send_wr *stage(struct rdma_hub *hub, enum ibv_wr_opcode opcode,
				 struct iovec piece, uint32_t lkey)
{
	unsigned index = hub->staged++;

	assert(index < REQUESTS_MAX);
	hub->pieces[index] = (struct ibv_sge){ (uintptr_t)piece.iov_base, piece.iov_len, lkey };
	hub->requests[index] = (struct ibv_send_wr){ .wr_id = SEND_ID,
						     .next = &hub->requests[index + 1],
						     .sg_list = &hub->pieces[index],
						     .num_sge = 1,
						     .opcode = opcode };
	return &hub->requests[index];
}

void rdma_link_write(struct rdma_link *link, struct span *source, uint32_t lkey, uint64_t address,
		     uint32_t rkey, size_t length)
{
	struct span part = span_slice(*source, 0, MIN(length, source->length));
	size_t rest = source->length - part.length;

	for (struct iovec piece; span_next(&part, &piece); address += piece.iov_len) {
		struct ibv_send_wr *request = stage(link->hub, IBV_WR_RDMA_WRITE, piece, lkey);

		request->wr.rdma.remote_addr = address;
		request->wr.rdma.rkey = rkey;
	}
	*source = (struct span){ part.segments, part.offset, rest };
}

void rdma_link_send(struct rdma_link *link, size_t size, void *token)
{
	struct rdma_hub *hub = link->hub;
	struct ibv_send_wr *bad,
		*last = stage(hub, IBV_WR_SEND, (struct iovec){ send_buffer(link), size },
			      link->mr->lkey);

	last->next = NULL;
	last->send_flags = IBV_SEND_SIGNALED;
	link->sends[link->posted++ % link->config.sends] = (struct link_send){ token, hub->staged };
	link->room -= hub->staged;
	note_post(link, ibv_post_send(link->id->qp, hub->requests, &bad));
}
