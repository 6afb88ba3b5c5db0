/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/verbs/process.h"

#include "base/array.h"
#include "fabric/message.h"
#include "fabric/shared/verbs.h"

#include <errno.h>
#include <stdlib.h>

/* The first block holds the special queue pairs, and the last the multicast number. */
enum {
	FIRST_BLOCK = 1,
	USABLE_BLOCKS = FABRIC_QPN_BLOCKS - 2
};

struct verbs_process *verbs_find_process(struct fabric *fabric, uint32_t id)
{
	struct fabric_client *client = fabric_find_client(fabric, id);

	return client ? client->services[FABRIC_VERBS] : NULL;
}

static int reply_segment(struct fabric_request *request, const struct verbs_process *process)
{
	return message_add_copy(request->reply_fds, &request->reply_fd_count, process->station.fd);
}

int verbs_attach(struct fabric_request *request)
{
	struct fabric_client *client = request->client;
	struct verbs_process *process = client->services[FABRIC_VERBS];
	int rc;

	/* It may have been out of descriptors or threads the first time. */
	if (process)
		return reply_segment(request, process);
	process = calloc(1, sizeof(*process));
	rc = process ? station_open(&process->station, &verbs_service(client->fabric)->stations,
				    client->view.process, client->pid)
		     : -ENOMEM;
	if (rc) {
		free(process);
		return rc;
	}
	process->client = client;
	client->services[FABRIC_VERBS] = process;
	list_append(&verbs_service(client->fabric)->processes, &process->link);
	return reply_segment(request, process);
}

/* Blocks are given out in turn, so that a stale number does not soon name another queue pair. */
int verbs_take_qpns(struct fabric_request *request)
{
	struct fabric *fabric = request->client->fabric;
	struct verbs_process *process = request->client->services[FABRIC_VERBS];

	if (process->block_count == SEGMENT_QPS / FABRIC_QPN_BLOCK ||
	    array_reserve(process->blocks, process->block_capacity, process->block_count + 1))
		return -ENOMEM;
	for (unsigned tries = 0; tries < USABLE_BLOCKS; tries++) {
		uint32_t number = FIRST_BLOCK + verbs_service(fabric)->next_block++ % USABLE_BLOCKS;
		struct fabric_qpn_block *block = &fabric->state->qpn_blocks[number];

		if (block->process)
			continue;
		block->index = (uint32_t)process->block_count;
		block->process = request->client->view.process;
		process->blocks[process->block_count++] = number;
		if (fabric->state->spans_machines)
			fabric_advance_epoch(fabric); /* which takes the news there */
		*(uint32_t *)request->reply = number * FABRIC_QPN_BLOCK;
		request->reply_size = sizeof(uint32_t);
		return 0;
	}
	fabric_explain(request->client, "ibv_create_qp: the fabric has no queue pair numbers left");
	return -ENOMEM;
}

int verbs_open_peer(struct fabric_request *request)
{
	struct fabric_client *client = request->client;
	struct verbs_process *process = client->services[FABRIC_VERBS];
	uint32_t id = *(const uint32_t *)request->body;
	struct verbs_process *peer = verbs_find_process(client->fabric, id);
	int slot = peer ? station_connect(&process->station, &peer->station) : -ESRCH;

	if (slot == -ENOSPC)
		fabric_explain(peer->client,
			       "packets are lost, because at most %d processes can send to one",
			       SEGMENT_RINGS);
	if (slot < 0)
		return slot;
	*(struct verbs_peer *)request->reply =
		(struct verbs_peer){ peer->client->pid, (uint32_t)slot };
	request->reply_size = sizeof(struct verbs_peer);
	return reply_segment(request, peer);
}

void verbs_process_end(struct verbs_process *process)
{
	struct fabric *fabric = process->client->fabric;

	process->client->services[FABRIC_VERBS] = NULL;
	for (size_t i = 0; i < process->block_count; i++)
		fabric->state->qpn_blocks[process->blocks[i]].process = 0;
	if (process->listeners.count)
		fabric_advance_epoch(fabric);
	if (fabric->stopping) {
		fabric->state->stopped = true;
		station_notify(&process->station);
	}
	station_close(&process->station);
	list_remove(&process->link);
	map_clear(&process->listeners);
	free(process->blocks);
	free(process->settled);
	free(process);
}
