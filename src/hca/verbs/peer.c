/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/verbs/peer.h"

#include "base/map.h"
#include "fabric/shared/verbs.h"
#include "hca/control.h"
#include "hca/verbs/debt.h"
#include "hca/verbs/direct.h"
#include "hca/verbs/link.h"
#include "hca/verbs/mapped.h"
#include "hca/verbs/qp.h"

#include <stdlib.h>
#include <sys/mman.h>

struct list peers = LIST_INITIALIZER(peers);

static struct map peer_by_process;

void *segment_map(int fd, size_t offset, size_t size)
{
	void *address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd,
			     (off_t)offset);

	if (address == MAP_FAILED)
		return NULL;
	madvise(address, size, MADV_DONTFORK);
	madvise(address, size, MADV_DONTDUMP);
	return address;
}

static void peer_free(struct peer *peer)
{
	if (peer->producer.ring)
		munmap(peer->producer.ring, sizeof(struct ring));
	if (peer->segment)
		munmap(peer->segment, sizeof(struct segment));
	mapping_cache_destroy(peer->mappings);
	free(peer);
}

static struct peer *peer_open(uint32_t process)
{
	struct verbs_peer reply;
	struct hca_call call = {
		.service = FABRIC_VERBS,
		.op = VERBS_OPEN_PEER,
		.request = &process,
		.request_size = sizeof(process),
		.reply = &reply,
		.reply_size = sizeof(reply),
	};
	struct peer *peer;

	if (hca_call(&call) || call.fd_count != 1)
		return NULL;
	peer = calloc(1, sizeof(*peer));
	if (peer) {
		peer->segment = segment_map(call.fds[0], 0, sizeof(struct segment));
		peer->producer.ring = segment_map(call.fds[0], segment_ring_offset(reply.slot),
						  sizeof(struct ring));
	}
	syscall(SYS_close, call.fds[0]); /* close() could cancel the thread, which holds the lock */
	if (!peer)
		return NULL;
	if (!peer->segment || !peer->producer.ring || !segment_alive(peer->segment) ||
	    map_put_pointer(&peer_by_process, process, peer)) {
		peer_free(peer);
		return NULL;
	}
	peer->process = process;
	peer->pid = reply.pid;
	peer->cross_memory = direct_probe(peer);
	list_init(&peer->stalled_link);
	list_init(&peer->stalled);
	list_init(&peer->held);
	list_append(&peers, &peer->link);
	return peer;
}

struct peer *peer_get(uint32_t process)
{
	struct peer *peer = map_get_pointer(&peer_by_process, process);

	return peer || !process ? peer : peer_open(process);
}

void peers_reap(void)
{
	list_for_each_safe (struct peer, peer, &peers, link) {
		if (segment_alive(peer->segment))
			continue;
		debt_collect(peer);
		link_drop_peer(peer);
		qps_drop_peer(peer);
		map_remove(&peer_by_process, peer->process);
		list_remove(&peer->link);
		peer_free(peer);
	}
}

void peers_nudge(void)
{
	list_for_each (struct peer, peer, &peers, link) {
		uint32_t tail = peer->producer.tail.cell;

		if (peer->nudged_at == tail)
			continue;
		peer->nudged_at = tail;
		if (!peer_has_read(peer, tail))
			segment_wake(peer->segment, true);
	}
}

void peers_forget(void)
{
	list_for_each_safe (struct peer, peer, &peers, link) {
		link_discard_held(peer);
		peer->segment = NULL;
		peer->producer.ring = NULL;
		peer_free(peer);
	}
	list_init(&peers);
	map_clear(&peer_by_process);
}
