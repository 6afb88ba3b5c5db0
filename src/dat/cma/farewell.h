/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Telling a peer that hung up from one that died. rdma_cm reports both alike, so one that hangs up
 * first writes a mark in the other's memory. The passive end says where in an offer that follows
 * the consumer's private data, and the active end answers with a write. A peer that does neither
 * is never expected to take its leave. Call with the adapter's lock.
 */
#pragma once

#include "dat/core/manager.h"

#include <linux/types.h>

struct farewell_offer {
	__be32 magic, key;
	__be64 address;
};
static_assert(sizeof(struct farewell_offer) == 16, "an offer takes 16 bytes");

/* Starts as zeros. */
struct farewell {
	struct farewell_slot *slot;
	struct farewell_offer peer;
};

/* For the passive end. False if there is no offer to make. */
bool farewell_offer(struct farewell *farewell, struct dapl_ep *ep, struct farewell_offer *offer);

/* For the active end, once its queue pair can send. `offer` may be any 16 bytes. */
void farewell_answer(struct farewell *farewell, struct dapl_ep *ep, const void *offer);

/* Returns once the mark is written, or false after `patience_ms`. */
bool farewell_say(struct farewell *farewell, struct dapl_ep *ep, unsigned patience_ms);

/* Whether a peer that has gone would have taken its leave, and did not. */
bool farewell_is_missing(const struct farewell *farewell, struct dapl_ep *ep);

void farewell_release(struct farewell *farewell);
void farewell_release_pz(struct dapl_pz *pz);
