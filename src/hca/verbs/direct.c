/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/verbs/direct.h"

#include "base/clock.h"
#include "hca/verbs/link.h"
#include "hca/verbs/mapped.h"
#include "hca/verbs/proc.h"

#include <errno.h>
#include <sched.h>

/* For a peer of which /proc says nothing. The longest copy takes less. */
#define UNSEEN_PATIENCE_NS (2 * NS_PER_S)

enum {
	REVOKE_SPINS = 1000
};

/* Not through libc, where a sanitizer would take the copy for the program's own. */
static bool cross(pid_t pid, bool writes, const struct iovec *local, int local_count,
		  const struct iovec *remote, int remote_count, size_t size)
{
	return syscall(writes ? SYS_process_vm_writev : SYS_process_vm_readv, pid, local,
		       local_count, remote, remote_count, 0) == (long)size;
}

bool direct_probe(const struct peer *peer)
{
	uint64_t cookie;
	struct iovec local = { &cookie, sizeof(cookie) };
	struct iovec remote = { (void *)(uintptr_t)peer->segment->cookie_address, sizeof(cookie) };

	/* The cookie proves that the id names the same process in our namespace as in the daemon's.
	 */
	return engine.cross_memory && remote.iov_base &&
	       cross(peer->pid, false, &local, 1, &remote, 1, sizeof(cookie)) &&
	       cookie == peer->segment->cookie;
}

static int32_t own_thread(void)
{
	static __thread int32_t thread;
	static __thread uint32_t generation;

	if (unlikely(!thread || generation != engine.generation)) {
		thread = gettid();
		generation = engine.generation;
	}
	return thread;
}

/* Whether the far queue pair would take this request and its answer would come back. */
static bool would_accept(const struct qp *qp, const struct segment_qp *far, uint32_t right)
{
	const struct path *path = &qp->path;

	return atomic_load_explicit(&far->open, memory_order_acquire) == qp->peer_qpn &&
	       direct_has_caught_up(qp) && far->peer_qpn == qp->qpn &&
	       far->peer_lid == path->slid && far->port == path->route->end &&
	       far->type == qp->type && far->mtu == qp->mtu && (far->access & right) &&
	       (right == IBV_ACCESS_REMOTE_WRITE || far->read_depth) &&
	       port_at(far->port)->pkeys[far->pkey_index] == path->back->pkey;
}

static void count_traffic(const struct qp *qp, const struct send *send, bool writes)
{
	link_count(qp->path.route, writes ? send->size : 0, qp->mtu);
	if (qp->type == IBV_QPT_RC)
		link_count(qp->path.back, writes ? 0 : send->size, qp->mtu);
}

static bool copy(struct peer *peer, const struct ring_claim *claim, char *mapped, bool writes,
		 const struct iovec *pieces, int count)
{
	size_t size = claim->target[0].iov_len + claim->target[1].iov_len;
	int saved_errno = errno;
	bool copied;

	if (mapped)
		return mapped_copy(mapped, claim, writes, pieces, count);
	copied = cross(peer->pid, writes, pieces, count, claim->target, 2, size);
	/* A process can close itself to us at any time, by changing its user for instance. */
	if (unlikely(!copied))
		peer->cross_memory = direct_probe(peer);
	errno = saved_errno;
	return copied;
}

enum send_step direct_transfer(struct qp *qp, struct send *send)
{
	bool writes = send->opcode == IBV_WR_RDMA_WRITE, copied;
	struct peer *peer = qp->path.peer;
	struct segment_qp *far = &peer->segment->qps[qp->path.peer_index];
	const struct segment_key *entry = &peer->segment->keys[segment_key_index(send->key)];
	struct ring_claim *claim = &peer->producer.ring->claim;
	struct access access = { send->remote_address,
				 send->size,
				 send->key,
				 far->domain,
				 qp->peer_qpn,
				 writes ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_REMOTE_READ };
	uint32_t serial = __atomic_load_n(&entry->serial, __ATOMIC_ACQUIRE);
	struct iovec pieces[DEVICE_SGES_MAX];
	char *address, *mapped;
	size_t tail;
	int count;

	if (unlikely(!peer->cross_memory || !send->size || !would_accept(qp, far, access.rights) ||
		     key_check(entry, &access) != KEY_OK))
		return SEND_BLOCKED;
	count = send_resolve(qp, send, 0, send->size, pieces);
	if (unlikely(count < 0)) {
		send->status = IBV_WC_LOC_PROT_ERR;
		return SEND_FAILED;
	}
	address = (char *)key_address(entry, access.start);
	mapped = mapped_find(peer, entry, serial, (uintptr_t)address, send->size);
	tail = writes ? write_tail_size((uintptr_t)address, send->size) : 0;
	claim->key = send->key;
	claim->qpn = qp->peer_qpn;
	claim->target[0] = (struct iovec){ address, send->size - tail };
	claim->target[1] = (struct iovec){ address + send->size - tail, tail };
	/* Either we see the withdrawal after this, or the owner sees the claim. */
	claim->thread = own_thread();
	copied = entry->key == send->key && entry->serial == serial && far->open == qp->peer_qpn &&
		 segment_alive(peer->segment) && copy(peer, claim, mapped, writes, pieces, count);
	if (likely(copied))
		atomic_store_explicit(&far->expected_psn, send->first_psn + send->psn_count,
				      memory_order_relaxed);
	atomic_store_explicit(&claim->thread, 0, memory_order_release);
	if (unlikely(!copied))
		return SEND_BLOCKED;
	count_traffic(qp, send, writes);
	return SEND_DONE;
}

bool direct_is_mapped(const struct qp *qp, const struct send *send)
{
	return mapped_has(qp->path.peer, segment_key_index(send->key));
}

static bool claims(const struct ring_claim *claim, uint32_t key, uint32_t qpn)
{
	return claim->thread && (key ? __atomic_load_n(&claim->key, __ATOMIC_RELAXED) == key
				     : __atomic_load_n(&claim->qpn, __ATOMIC_RELAXED) == qpn);
}

/*
 * A copy that has not begun will fail on the spoilt addresses. One that has begun runs to its end,
 * since a thread cannot be stopped inside it; so a thread that is not running is not copying.
 */
static void cancel(uint32_t slot, uint32_t key, uint32_t qpn)
{
	const struct segment_slot *holder = &engine.segment->slots[slot];
	struct ring_claim *claim = link_claim(slot);
	uint64_t deadline_ns = clock_now_ns() + UNSEEN_PATIENCE_NS;

	for (unsigned spins = 0; claims(claim, key, qpn) && !holder->closed; spins++) {
		enum proc_activity activity;

		if (spins < REVOKE_SPINS) {
			cpu_relax();
			continue;
		}
		__atomic_store_n(&claim->target[0].iov_base, NULL, __ATOMIC_SEQ_CST);
		__atomic_store_n(&claim->target[1].iov_base, NULL, __ATOMIC_SEQ_CST);
		activity = proc_thread_activity(holder->pid, claim->thread);
		if (activity == PROC_RESTING ||
		    (activity == PROC_UNSEEN && clock_now_ns() > deadline_ns))
			return;
		sched_yield();
	}
}

void direct_revoke(uint32_t key, uint32_t qpn)
{
	for (uint32_t slot = 0; slot < engine.segment->slot_count; slot++) {
		if (unlikely(claims(link_claim(slot), key, qpn)))
			cancel(slot, key, qpn);
	}
}
