/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* ucm's handshake, between two mailboxes in memory, and with no SA. */
#include "dat/ucm/ucm.h"
#include "tamper.h"

#include <errno.h>

enum {
	DEPTH = 32,
	FIRST_QPN = 10,
};

static struct rdma_mailbox {
	bool open;
	unsigned queued, taken;
	struct {
		size_t size;
		uint8_t bytes[TAMPER_MESSAGE_MAX];
	} queue[DEPTH];
} mailboxes[2];

int rdma_mailbox_open(struct rdma_mailbox **out, const struct rdma_port *port UNUSED,
		      const struct rdma_mailbox_config *config UNUSED, struct error *error UNUSED)
{
	*out = &mailboxes[mailboxes[0].open];
	(*out)->open = true;
	(*out)->queued = (*out)->taken = 0;
	return 0;
}

void rdma_mailbox_close(struct rdma_mailbox *mailbox)
{
	mailbox->open = false;
}

uint32_t rdma_mailbox_qpn(const struct rdma_mailbox *mailbox)
{
	return FIRST_QPN + (uint32_t)(mailbox - mailboxes);
}

int rdma_mailbox_fd(const struct rdma_mailbox *mailbox UNUSED)
{
	return -1;
}

void rdma_mailbox_receive(struct rdma_mailbox *mailbox, rdma_mailbox_receiver *receiver,
			  void *context)
{
	for (unsigned end = mailbox->queued; mailbox->taken != end; mailbox->taken++) {
		size_t size = mailbox->queue[mailbox->taken % DEPTH].size;
		char *exact = fuzz_string(mailbox->queue[mailbox->taken % DEPTH].bytes, size);

		receiver(context, exact, size);
		free(exact);
	}
}

int rdma_mailbox_send(struct rdma_mailbox *mailbox UNUSED, const struct rdma_path *path UNUSED,
		      uint32_t qpn, const void *message, size_t size)
{
	struct rdma_mailbox *to = &mailboxes[qpn != FIRST_QPN];
	uint8_t copy[TAMPER_MESSAGE_MAX] = { 0 };

	check(size <= sizeof(struct dcm_message));
	memcpy(copy, message, size);
	for (unsigned copies = tamper(copy[3], copy, &size);
	     copies && to->queued - to->taken < DEPTH; copies--, to->queued++) {
		to->queue[to->queued % DEPTH].size = size;
		memcpy(to->queue[to->queued % DEPTH].bytes, copy, size);
	}
	return 0;
}

struct ats *ats_create(struct dapl_ia *ia, uint32_t qpn UNUSED)
{
	return (struct ats *)ia;
}

void ats_destroy(struct ats *ats UNUSED)
{
}

void ats_publish(struct ats *ats UNUSED, uint16_t port UNUSED)
{
}

void ats_withdraw(struct ats *ats UNUSED, uint16_t port UNUSED)
{
}

void ats_publish_again(struct ats *ats UNUSED)
{
}

bool ats_is_withdrawing(const struct ats *ats UNUSED)
{
	return false;
}

int ats_resolve(struct ats *ats UNUSED, struct in_addr host UNUSED, uint16_t port UNUSED,
		struct ats_query *query UNUSED)
{
	return -ENOENT;
}

void ats_cancel(struct ats_query *query UNUSED)
{
}
