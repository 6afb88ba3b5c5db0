/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "rdma/mailbox.h"

#include "base/clock.h"
#include "base/map.h"
#include "rdma/cq.h"
#include "rdma/qp.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	BATCH = 32,
	LINGER_MS = 100,
};

struct rdma_mailbox {
	const struct rdma_port *port;
	struct rdma_mailbox_config config;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *send_cq, *receive_cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	char *slots; /* `depth` for receiving, then as many for sending */
	size_t slot_size;
	uint64_t sent, send_completions;
	struct map addresses; /* by rdma_path_key() */
};

static char *slot_at(const struct rdma_mailbox *mailbox, uint64_t index)
{
	return mailbox->slots + index * mailbox->slot_size;
}

static int post_receive(struct rdma_mailbox *mailbox, uint64_t index)
{
	struct ibv_sge piece = { (uintptr_t)slot_at(mailbox, index), mailbox->slot_size,
				 mailbox->mr->lkey };
	struct ibv_recv_wr request = { .wr_id = index, .sg_list = &piece, .num_sge = 1 }, *bad;

	return -ibv_post_recv(mailbox->qp, &request, &bad);
}

/* False with errno set. */
static bool create_objects(struct rdma_mailbox *mailbox)
{
	struct ibv_context *context = mailbox->port->context;
	uint32_t depth = mailbox->config.depth;
	struct ibv_qp_init_attr attr = {
		.cap = { .max_send_wr = depth,
			 .max_recv_wr = depth,
			 .max_send_sge = 1,
			 .max_recv_sge = 1 },
		.qp_type = IBV_QPT_UD,
		.sq_sig_all = 1,
	};

	if (!(mailbox->slots = calloc(2 * (size_t)depth, mailbox->slot_size)) ||
	    !(mailbox->pd = ibv_alloc_pd(context)) ||
	    !(mailbox->mr = ibv_reg_mr(mailbox->pd, mailbox->slots, 2 * mailbox->slot_size * depth,
				       IBV_ACCESS_LOCAL_WRITE)) ||
	    !(mailbox->channel = ibv_create_comp_channel(context)) ||
	    !(mailbox->send_cq = ibv_create_cq(context, depth, NULL, NULL, 0)) ||
	    !(mailbox->receive_cq = ibv_create_cq(context, depth, NULL, mailbox->channel, 0)))
		return false;
	attr.send_cq = mailbox->send_cq;
	attr.recv_cq = mailbox->receive_cq;
	mailbox->qp = ibv_create_qp(mailbox->pd, &attr);
	return mailbox->qp;
}

static int start(struct rdma_mailbox *mailbox)
{
	int rc = rdma_set_nonblocking(mailbox->channel->fd);

	if (!rc)
		rc = rdma_ud_start(mailbox->qp, mailbox->port, mailbox->config.qkey);
	for (uint32_t index = 0; !rc && index < mailbox->config.depth; index++)
		rc = post_receive(mailbox, index);
	return rc ? rc : -ibv_req_notify_cq(mailbox->receive_cq, 0);
}

int rdma_mailbox_open(struct rdma_mailbox **out, const struct rdma_port *port,
		      const struct rdma_mailbox_config *config, struct error *error)
{
	struct rdma_mailbox *mailbox = calloc(1, sizeof(*mailbox));
	int rc;

	if (!mailbox)
		return error_set(error, -ENOMEM, "out of memory");
	mailbox->port = port;
	mailbox->config = *config;
	mailbox->config.depth = MIN(config->depth, (uint32_t)port->limits.max_qp_wr);
	mailbox->slot_size =
		ROUND_UP(sizeof(struct ibv_grh) + config->message_size, sizeof(uint64_t));
	if (!create_objects(mailbox))
		rc = rdma_pinning_failed(error, "create a UD queue pair on %s", port->device);
	else if ((rc = start(mailbox)))
		error_set(error, rc, "cannot start a UD queue pair on %s: %s", port->device,
			  strerror(-rc));
	if (rc)
		rdma_mailbox_close(mailbox);
	else
		*out = mailbox;
	return rc;
}

/* Returns how many sends are still under way. */
static uint64_t reap_sends(struct rdma_mailbox *mailbox)
{
	struct ibv_wc completions[BATCH];
	int count;

	while ((count = ibv_poll_cq(mailbox->send_cq, BATCH, completions)) > 0)
		mailbox->send_completions += count;
	return mailbox->sent - mailbox->send_completions;
}

void rdma_mailbox_close(struct rdma_mailbox *mailbox)
{
	uint64_t deadline_ms = clock_now_ms() + LINGER_MS;

	if (!mailbox)
		return;
	while (mailbox->sent && reap_sends(mailbox) && clock_now_ms() < deadline_ms)
		usleep(100);
	if (mailbox->qp)
		ibv_destroy_qp(mailbox->qp);
	map_for_each (entry, &mailbox->addresses)
		ibv_destroy_ah((struct ibv_ah *)entry->value);
	map_clear(&mailbox->addresses);
	if (mailbox->receive_cq)
		ibv_destroy_cq(mailbox->receive_cq);
	if (mailbox->send_cq)
		ibv_destroy_cq(mailbox->send_cq);
	if (mailbox->channel)
		ibv_destroy_comp_channel(mailbox->channel);
	if (mailbox->mr)
		ibv_dereg_mr(mailbox->mr);
	if (mailbox->pd)
		ibv_dealloc_pd(mailbox->pd);
	free(mailbox->slots);
	free(mailbox);
}

uint32_t rdma_mailbox_qpn(const struct rdma_mailbox *mailbox)
{
	return mailbox->qp->qp_num;
}

int rdma_mailbox_fd(const struct rdma_mailbox *mailbox)
{
	return mailbox->channel->fd;
}

void rdma_mailbox_receive(struct rdma_mailbox *mailbox, rdma_mailbox_receiver *receiver,
			  void *context)
{
	const size_t skipped = sizeof(struct ibv_grh);
	struct ibv_wc completions[BATCH];
	int count;

	rdma_cq_take_event(mailbox->channel);
	ibv_req_notify_cq(mailbox->receive_cq, 0);
	/* Whatever arrives from here on raises an event, so one queue's worth is enough. */
	for (uint32_t taken = 0; taken < mailbox->config.depth; taken += count) {
		count = ibv_poll_cq(mailbox->receive_cq, BATCH, completions);
		if (count <= 0)
			break;
		for (struct ibv_wc *each = completions; each < completions + count; each++) {
			if (each->status == IBV_WC_SUCCESS && each->byte_len >= skipped)
				receiver(context, slot_at(mailbox, each->wr_id) + skipped,
					 each->byte_len - skipped);
			if (each->status != IBV_WC_WR_FLUSH_ERR)
				post_receive(mailbox, each->wr_id);
		}
	}
}

static struct ibv_ah *find_address(struct rdma_mailbox *mailbox, const struct rdma_path *path)
{
	struct ibv_ah *address = map_get_pointer(&mailbox->addresses, rdma_path_key(path));
	struct ibv_ah_attr attr;

	if (address)
		return address;
	attr = rdma_path_address(mailbox->port, path);
	address = ibv_create_ah(mailbox->pd, &attr);
	if (address && map_put_pointer(&mailbox->addresses, rdma_path_key(path), address)) {
		ibv_destroy_ah(address);
		return NULL;
	}
	return address;
}

int rdma_mailbox_send(struct rdma_mailbox *mailbox, const struct rdma_path *path, uint32_t qpn,
		      const void *message, size_t size)
{
	uint32_t depth = mailbox->config.depth;
	char *slot = slot_at(mailbox, depth + mailbox->sent % depth);
	struct ibv_sge piece = { (uintptr_t)slot, size, mailbox->mr->lkey };
	struct ibv_send_wr *bad, request = {
		.sg_list = &piece,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.wr.ud = { find_address(mailbox, path), qpn, mailbox->config.qkey },
	};
	int rc;

	assert(size <= mailbox->config.message_size);
	if (!request.wr.ud.ah)
		return -EHOSTUNREACH;
	if (mailbox->sent - mailbox->send_completions >= depth / 2 && reap_sends(mailbox) == depth)
		return -EAGAIN;
	memcpy(slot, message, size);
	rc = ibv_post_send(mailbox->qp, &request, &bad);
	mailbox->sent += !rc;
	return -rc;
}
