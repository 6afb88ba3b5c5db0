/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/verbs/process.h"

#include "base/array.h"
#include "fabric/shared/verbs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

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

void verbs_notify(struct verbs_process *process)
{
	process->segment->notices++;
	segment_wake_thread(process->segment);
}

static int reply_segment(struct fabric_request *request, const struct verbs_process *process)
{
	int fd = fcntl(process->segment_fd, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	request->reply_fds[request->reply_fd_count++] = fd;
	return 0;
}

static int create_segment(struct verbs_process *process)
{
	int fd = memfd_create("weft-segment", MFD_CLOEXEC | MFD_ALLOW_SEALING), rc;

	if (fd < 0)
		return -errno;
	if (ftruncate(fd, (off_t)segment_size()) || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK))
		goto err_close;
	process->segment = mmap(NULL, segment_size(), PROT_READ | PROT_WRITE,
				MAP_SHARED | MAP_NORESERVE, fd, 0);
	if (process->segment == MAP_FAILED)
		goto err_close;
	madvise(process->segment, segment_size(), MADV_DONTDUMP);
	process->segment_fd = fd;
	return 0;

err_close:
	rc = -errno;
	close(fd);
	return rc;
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
	rc = process ? create_segment(process) : -ENOMEM;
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
		*(uint32_t *)request->reply = number * FABRIC_QPN_BLOCK;
		request->reply_size = sizeof(uint32_t);
		return 0;
	}
	fabric_explain(request->client, "ibv_create_qp: the fabric has no queue pair numbers left");
	return -ENOMEM;
}

int verbs_take_slot(struct verbs_process *process, uint32_t producer, pid_t pid)
{
	struct segment *segment = process->segment;

	for (uint32_t slot = 0; slot < SEGMENT_RINGS; slot++) {
		if (segment->slots[slot].process)
			continue;
		segment->slots[slot].pid = pid;
		segment->slots[slot].process = producer;
		if (slot >= segment->slot_count)
			segment->slot_count = slot + 1;
		return (int)slot;
	}
	fabric_explain(process->client,
		       "packets are lost, because at most %d processes can send to one",
		       SEGMENT_RINGS);
	return -ENOSPC;
}

int verbs_open_peer(struct fabric_request *request)
{
	struct fabric_client *client = request->client;
	struct verbs_process *process = client->services[FABRIC_VERBS];
	uint32_t id = *(const uint32_t *)request->body;
	struct verbs_process *peer = verbs_find_process(client->fabric, id);
	uintptr_t slot;

	if (!peer)
		return -ESRCH;
	if (!map_get(&process->slots, id, &slot)) {
		int taken = verbs_take_slot(peer, client->view.process, client->pid);

		if (taken < 0)
			return taken;
		slot = (uintptr_t)taken;
		if (map_put(&process->slots, id, slot)) {
			peer->segment->slots[slot].process = 0;
			return -ENOMEM;
		}
	}
	*(struct verbs_peer *)request->reply =
		(struct verbs_peer){ peer->client->pid, (uint32_t)slot };
	request->reply_size = sizeof(struct verbs_peer);
	return reply_segment(request, peer);
}

static void tell_peers(struct verbs_process *process)
{
	struct fabric *fabric = process->client->fabric;
	uint32_t id = process->client->view.process;

	process->segment->life |= FUTEX_OWNER_DIED;
	map_for_each (entry, &process->slots) {
		struct verbs_process *receiver = verbs_find_process(fabric, (uint32_t)entry->key);

		if (receiver) {
			receiver->segment->slots[entry->value].closed = true;
			verbs_notify(receiver);
		}
	}
	for (uint32_t slot = 0; slot < MIN(process->segment->slot_count, SEGMENT_RINGS); slot++) {
		struct verbs_process *sender =
			verbs_find_process(fabric, process->segment->slots[slot].process);

		if (sender) {
			map_remove(&sender->slots, id);
			verbs_notify(sender);
		}
	}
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
		verbs_notify(process);
	} else {
		tell_peers(process);
	}
	list_remove(&process->link);
	munmap(process->segment, segment_size());
	close(process->segment_fd);
	map_clear(&process->slots);
	map_clear(&process->listeners);
	free(process->blocks);
	free(process->settled);
	free(process);
}
