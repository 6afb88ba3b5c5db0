/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * RDMA writes and reads that skip the peer's engine: the requester judges them by the peer's
 * segment and copies by itself. Whatever it cannot do so goes by the ring, and the responder
 * gives the verdict.
 */
#pragma once

#include "hca/verbs/qp.h"

/* Whether the kernel lets us reach the peer's memory. */
bool direct_probe(const struct peer *peer);

/* Whether the far queue pair has carried out all that this one has sent. */
static inline bool direct_has_caught_up(const struct qp *qp)
{
	const struct segment_qp *far = &qp->path.peer->segment->qps[qp->path.peer_index];

	return atomic_load_explicit(&far->expected_psn, memory_order_acquire) == qp->requester.psn;
}

/* Whether the request's target is mapped into this process. */
bool direct_is_mapped(const struct qp *qp, const struct send *send);

/* SEND_BLOCKED means that the request must go by the ring. */
enum send_step direct_transfer(struct qp *qp, struct send *send);

/* Having withdrawn a key or closed a queue pair, waits until no peer can still copy through it. */
void direct_revoke(uint32_t key, uint32_t qpn);
