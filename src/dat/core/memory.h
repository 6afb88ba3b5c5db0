/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Protection zones, and local and remote memory regions. */
#pragma once

#include "dat/core/ia.h"

struct dapl_pz {
	struct dapl_object object;
	struct ibv_pd *pd;
	unsigned users;
	bool zero_based; /* it has had such a region, whose addresses are no pointers */
	void *state;	 /* the connection manager's */
};

struct dapl_lmr {
	struct dapl_object object;
	struct dapl_pz *pz;
	struct ibv_mr *mr;
	char *memory;
	DAT_LMR_PARAM param;
	char shared_id[DAT_LMR_COOKIE_SIZE];
	bool takes_windows;
	struct list bound; /* remote regions */
};

/* A memory window, or where the adapter has none that will do, a registration of its own. */
struct dapl_rmr {
	struct dapl_object object;
	struct dapl_pz *pz;
	struct ibv_mw *window;
	struct ibv_mr *mr;
	struct dapl_lmr *lmr; /* NULL unless it is bound */
	struct list binding;  /* among that one's */
	DAT_RMR_PARAM param;
	uint64_t base; /* the address by which peers know its first byte */
	atomic_bool invalidated;
};

/* Marks a local key in the adapter's lmr_keys, which holds the remote ones too. */
#define DAPL_LOCAL_KEY (UINT64_C(1) << 32)

static inline bool dapl_range_holds(uint64_t start, uint64_t size, uint64_t address,
				    uint64_t length)
{
	return address >= start && length <= size && address - start <= size - length;
}

static inline bool dapl_lmr_holds(const struct dapl_lmr *lmr, uint64_t address, uint64_t length)
{
	return dapl_range_holds(lmr->param.registered_address, lmr->param.length, address, length);
}

/* With the adapter's lock. */
void dapl_pz_destroy(struct dapl_pz *pz);
void dapl_lmr_destroy(struct dapl_lmr *lmr);
void dapl_rmr_destroy(struct dapl_rmr *rmr);

/* Unbinds those of its remote regions that peers have invalidated. */
void dapl_rmr_reap(struct dapl_lmr *lmr);

/* Whether a registration there can count from zero. Logs why not. */
bool dapl_can_be_zero_based(const void *memory);

unsigned dapl_access_of(const struct dapl_ia *ia, DAT_MEM_PRIV_FLAGS privileges);

/* These take keys_lock only. The second is false unless a peer could write there. */
void dapl_rmr_invalidated(struct dapl_ia *ia, DAT_RMR_CONTEXT key);
bool dapl_rmr_to_local(struct dapl_ia *ia, const DAT_RMR_TRIPLET *remote, DAT_LMR_TRIPLET *local);
