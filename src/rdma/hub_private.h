/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What hub.c, which connects links, shares with link.c, which moves their data. */
#pragma once

#include "base/list.h"
#include "rdma/hub.h"

#include <rdma/rdma_cma.h>

enum {
	REQUESTS_MAX = 2 * RDMA_PIECES_MAX + 1 /* work requests of one message */
};

struct rdma_hub {
	const struct rdma_hub_handlers *handlers;
	void *context;
	struct sockaddr_in address;
	struct rdma_event_channel *events;
	struct rdma_cm_id *id;
	struct ibv_comp_channel *completions;
	struct rdma_domain domain;
	struct list awake;  /* links whose queue is polled, not armed */
	struct list closed; /* links to free once no handler runs */
	unsigned link_count;
	uint16_t next_source_port;
	bool lacks_privilege;
	/* The message being put together */
	unsigned staged;
	struct ibv_send_wr requests[REQUESTS_MAX];
	struct ibv_sge pieces[REQUESTS_MAX];
};

enum link_state {
	LINK_RESOLVING,
	LINK_CALLING,
	LINK_ACCEPTING,
	LINK_UP,
	LINK_FAILED,
	LINK_CLOSED,
};

/* Each has a completion queue of its own, so that no completion outlives it. */
struct rdma_link {
	struct list link;
	struct rdma_hub *hub;
	enum link_state state;
	struct rdma_link_config config;
	uint8_t greeting[RDMA_GREETING_MAX];
	struct rdma_cm_id *id;
	struct ibv_cq *cq;
	char *buffers; /* those that receive, then those that send */
	struct ibv_mr *mr;
	struct link_send {
		void *token;
		unsigned requests;
	} * sends;
	uint64_t posted, completed; /* messages */
	unsigned room;		    /* work requests */
	int post_error;
};

/* Makes the queues and posts the receives. */
int hub_link_equip(struct rdma_link *link, struct error *error);

/* Handles a batch of completions, and says whether there were any. */
bool hub_link_poll(struct rdma_link *link);

void hub_link_establish(struct rdma_link *link, const void *answer, size_t size);
void hub_link_fail(struct rdma_link *link, struct rdma_failure failure);
void hub_link_wake(struct rdma_link *link);
void hub_link_free(struct rdma_link *link);
