/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "dat/cma/farewell.h"

#include "base/clock.h"

#include <endian.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum {
	MAGIC = 0x57466279,
	BLOCK_SLOTS = 127,
};

/* What a peer may write. */
struct mailbox {
	struct farewell_offer offer;
	uint64_t mark;
};

struct farewell_slot {
	struct block *block;
	struct mailbox *incoming, *outgoing;
	struct farewell_slot *next_free;
};

/* Only the mailboxes are registered, so a peer can reach no pointer. */
struct block {
	struct mailbox mailboxes[BLOCK_SLOTS][2];
	struct farewell_slot slots[BLOCK_SLOTS];
	struct ibv_mr *mr;
	struct pool *pool;
	struct block *next;
};

/* A protection zone's. */
struct pool {
	struct block *blocks;
	struct farewell_slot *free;
};

static void put_slot(struct farewell_slot *slot)
{
	slot->next_free = slot->block->pool->free;
	slot->block->pool->free = slot;
}

static void add_block(struct dapl_pz *pz, struct pool *pool)
{
	struct block *block = calloc(1, sizeof(*block));

	if (block)
		block->mr = ibv_reg_mr(pz->pd, block->mailboxes, sizeof(block->mailboxes),
				       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	if (!block || !block->mr) {
		free(block);
		return;
	}
	block->pool = pool;
	block->next = pool->blocks;
	pool->blocks = block;
	for (size_t index = 0; index < BLOCK_SLOTS; index++) {
		block->slots[index] = (struct farewell_slot){ block, &block->mailboxes[index][0],
							      &block->mailboxes[index][1], NULL };
		put_slot(&block->slots[index]);
	}
}

static struct farewell_slot *get_slot(struct dapl_pz *pz)
{
	struct pool *pool = pz->state ? pz->state : (pz->state = calloc(1, sizeof(*pool)));
	struct farewell_slot *slot;

	if (pool && !pool->free)
		add_block(pz, pool);
	if (!pool || !(slot = pool->free))
		return NULL;
	pool->free = slot->next_free;
	*slot->incoming = (struct mailbox){ 0 };
	*slot->outgoing = (struct mailbox){ { htobe32(MAGIC), htobe32(slot->block->mr->rkey),
					      htobe64((uintptr_t)slot->incoming) },
					    UINT64_MAX };
	return slot;
}

void farewell_release(struct farewell *farewell)
{
	if (farewell->slot)
		put_slot(farewell->slot);
	farewell->slot = NULL;
}

void farewell_release_pz(struct dapl_pz *pz)
{
	struct pool *pool = pz->state;

	while (pool->blocks) {
		struct block *block = pool->blocks;

		pool->blocks = block->next;
		ibv_dereg_mr(block->mr);
		free(block);
	}
	free(pool);
}

static bool is_offer(const struct farewell_offer *offer)
{
	return offer->magic == htobe32(MAGIC);
}

static bool has_left(const struct farewell *farewell)
{
	return __atomic_load_n(&farewell->slot->incoming->mark, __ATOMIC_ACQUIRE);
}

/* Copies a part of our outgoing mailbox to the same part of the peer's. */
static int write_part(struct farewell *farewell, struct dapl_ep *ep, size_t offset, size_t size)
{
	struct ibv_sge piece = { (uintptr_t)farewell->slot->outgoing + offset, size,
				 farewell->slot->block->mr->lkey };
	struct ibv_send_wr request = {
		.sg_list = &piece,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.wr.rdma = { be64toh(farewell->peer.address) + offset,
			     be32toh(farewell->peer.key) },
	};

	return dapl_ep_post_hidden(ep, &request);
}

bool farewell_offer(struct farewell *farewell, struct dapl_ep *ep, struct farewell_offer *offer)
{
	farewell->slot = get_slot(ep->pz);
	if (farewell->slot)
		*offer = farewell->slot->outgoing->offer;
	return farewell->slot;
}

void farewell_answer(struct farewell *farewell, struct dapl_ep *ep, const void *offer)
{
	memcpy(&farewell->peer, offer, sizeof(farewell->peer));
	if (is_offer(&farewell->peer) && (farewell->slot = get_slot(ep->pz)) &&
	    write_part(farewell, ep, 0, sizeof(struct farewell_offer)))
		farewell_release(farewell);
}

bool farewell_say(struct farewell *farewell, struct dapl_ep *ep, unsigned patience_ms)
{
	uint64_t deadline_ms = clock_now_ms() + patience_ms;

	if (farewell->slot && !is_offer(&farewell->peer))
		farewell->peer = farewell->slot->incoming->offer;
	if (!farewell->slot || !is_offer(&farewell->peer) || has_left(farewell) ||
	    write_part(farewell, ep, offsetof(struct mailbox, mark), sizeof(uint64_t)))
		return true;
	while (dapl_queue_pending(&ep->requests) && ep->requests.hidden && !has_left(farewell)) {
		if (clock_now_ms() > deadline_ms)
			return false;
		sched_yield();
	}
	return true;
}

bool farewell_is_missing(const struct farewell *farewell, struct dapl_ep *ep)
{
	if (!farewell->slot || has_left(farewell))
		return false;
	dapl_queue_pending(&ep->requests);
	return is_offer(&farewell->slot->incoming->offer) || ep->requests.hidden_done;
}
