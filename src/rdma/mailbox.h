/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A UD queue pair that sends and receives small messages, unreliably. One thread at a time. */
#pragma once

#include "rdma/port.h"

struct rdma_mailbox;

struct rdma_mailbox_config {
	uint32_t qkey;
	uint32_t depth;	       /* of each direction */
	uint32_t message_size; /* the largest */
};

/* The message holds until this returns. It may send, but not close the mailbox. */
typedef void rdma_mailbox_receiver(void *context, const void *message, size_t size);

/* The port must outlive it. */
int rdma_mailbox_open(struct rdma_mailbox **out, const struct rdma_port *port,
		      const struct rdma_mailbox_config *config, struct error *error);

/* Gives messages already sent a moment to leave. */
void rdma_mailbox_close(struct rdma_mailbox *mailbox);

uint32_t rdma_mailbox_qpn(const struct rdma_mailbox *mailbox);

/* Readable when rdma_mailbox_receive() has something to do. */
int rdma_mailbox_fd(const struct rdma_mailbox *mailbox);
void rdma_mailbox_receive(struct rdma_mailbox *mailbox, rdma_mailbox_receiver *receiver,
			  void *context);

/* Copies the message. -EAGAIN if the queue is full, which is as good as a loss on the wire. */
int rdma_mailbox_send(struct rdma_mailbox *mailbox, const struct rdma_path *path, uint32_t qpn,
		      const void *message, size_t size);
