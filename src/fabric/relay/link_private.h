/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What network.c and link.c share. */
#pragma once

#include "fabric/relay/link.h"

#include <netdb.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

struct network {
	struct event_base *events;
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_eq *queue; /* of connection events */
	struct fid_pep *listener;
	struct event *queue_ready;
	struct list links;
	link_accept_fn *accept;
	void *context;
	char address[LINK_ADDRESS_SIZE];
};

struct link {
	struct network *network;
	struct list link;
	struct fid_domain *domain;
	struct fid_ep *endpoint;
	struct fid_cq *completions;
	struct event *completions_ready;
	link_receive_fn *receive;
	void *context;
	bool registers; /* the provider wants its buffers registered */
	bool connected, trusted;
	uint64_t heard_ms;
	uint64_t next_key;

	struct list unsent, posted, spare; /* buffers */
	size_t buffer_count, sends_posted;
	char *long_payload; /* the FRAME_PARTs so far */
	size_t long_size, long_capacity;
	char peer[NI_MAXHOST];
	char failure[128];
};

/* Makes the endpoint and posts its receives. Returns 0 or libfabric's negative code. */
int link_open(struct network *network, struct fi_info *info, struct link **link);
bool link_poll(struct link *link);
void link_flush(struct link *link);

/* Wakes the loop when a queue has an entry. NULL on failure. */
struct event *network_watch(struct network *network, struct fid *queue, event_callback_fn ready);

static inline void network_release(void *handle)
{
	if (handle)
		fi_close(handle);
}
