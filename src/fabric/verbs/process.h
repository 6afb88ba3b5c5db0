/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the daemon keeps for each process that uses verbs. */
#pragma once

#include "fabric/fabric.h"
#include "fabric/verbs/station.h"

/* How much of a flow has been added to the ports' counters. */
struct settled_flow {
	uint64_t packets, bytes;
};

struct verbs_process {
	struct list link;
	struct fabric_client *client;
	struct station station;
	uint32_t *blocks; /* of queue pair numbers */
	size_t block_count, block_capacity;
	struct map listeners; /* from an adapter and a multicast LID to the number of attachments */
	struct settled_flow *settled;
	size_t settled_capacity;
	struct ring_producer from_daemon; /* its ring is NULL until the first MAD */
};

struct verbs_service {
	struct list processes;
	struct map stations;
	uint32_t next_block;
};

static inline struct verbs_service *verbs_service(const struct fabric *fabric)
{
	return fabric->services[FABRIC_VERBS];
}

/* NULL unless that process lives and has a segment. */
struct verbs_process *verbs_find_process(struct fabric *fabric, uint32_t id);

/* Tells its peers, and frees it. */
void verbs_process_end(struct verbs_process *process);

/* The handlers of the requests of shared/verbs.h. Each body's size has been checked. */
int verbs_attach(struct fabric_request *request);
int verbs_take_qpns(struct fabric_request *request);
int verbs_open_peer(struct fabric_request *request);
