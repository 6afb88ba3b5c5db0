/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What each case starts with: two sides, each with its own open adapter.
 *
 * A failed expectation is logged and the case goes on, which is safe because a
 * handle that was never made is only another error. After it, nothing waits.
 */
#ifndef _KDAPL_RIG_H
#define _KDAPL_RIG_H

#include <linux/atomic.h>
#include <linux/delay.h>
#include <linux/in6.h>
#include <linux/jiffies.h>
#include <linux/mm.h>
#include <linux/string.h>

#include "test.h"

#define SIDE_PAGES	8
#define SIDE_SIZE	(SIDE_PAGES * PAGE_SIZE)
#define QUALIFIER	7100
#define PATIENCE	(30 * HZ)

struct region {
	struct dat_lmr *lmr;
	u32 lmr_context, rmr_context;
	u64 size, address;
};

/* No dispatcher has an upcall. The region is all of the memory, with every privilege. */
struct side {
	struct dat_ia *ia;
	struct dat_ia_attr attr;
	struct dat_pz *pz;
	struct dat_evd *async, *receives, *requests, *connections, *arrivals;
	struct dat_ep *ep;
	u8 *memory;
	struct region region;
};

struct rig {
	const char *adapter;
	struct side client, server;
	atomic_t failures;
};

struct test_case {
	const char *name;
	void (*run)(struct rig *rig);
};

#define CASE(function)	{ #function, function }

/* Each ends with an empty entry. */
extern const struct test_case object_cases[], upcall_cases[], connection_cases[],
			      transfer_cases[], memory_cases[], fault_cases[];

bool rig_equal(struct rig *rig, u64 got, u64 wanted, const char *what, const char *file, int line);

/* These use the case's own "rig". */
#define EQUAL(got, wanted)	rig_equal(rig, (u64)(got), (u64)(wanted), #got, __FILE__, __LINE__)
#define TRUE(condition)		rig_equal(rig, !!(condition), true, #condition, __FILE__, __LINE__)
#define OK(call)		rig_equal(rig, call, DAT_SUCCESS, #call, __FILE__, __LINE__)
#define FAILS(call, type) \
	rig_equal(rig, DAT_GET_TYPE(call), DAT_##type, #call, __FILE__, __LINE__)
#define BAD_ARG(call, n) \
	rig_equal(rig, call, DAT_ERROR(DAT_INVALID_PARAMETER, DAT_INVALID_ARG##n), #call, \
		  __FILE__, __LINE__)

/* Sleeps a moment. False, and a failure, once the wait that began at @start is hopeless. */
bool rig_pause(struct rig *rig, unsigned long start);
void await_count(struct rig *rig, atomic_t *counter, int count);

/* Each waits for the dispatcher's next event, which must be as described. */
struct dat_event await(struct rig *rig, struct dat_evd *evd, enum dat_event_number number);
struct dat_cr *await_request(struct rig *rig, struct dat_evd *evd);
/* Returns the length that was transferred. */
u64 await_dto(struct rig *rig, struct dat_evd *evd, u64 id, enum dat_dto_completion_status status);

bool is_empty(struct dat_evd *evd);
enum dat_ep_state state_of(struct dat_ep *ep);

struct dat_evd *new_evd(struct rig *rig, struct side *side, int qlen, enum dat_evd_flags flags);
struct dat_ep *new_ep(struct rig *rig, struct side *side, const struct dat_ep_attr *attr);
struct dat_psp *new_psp(struct rig *rig, u64 conn_qual, enum dat_psp_flags flags);
u32 new_region(struct side *side, enum dat_mem_type type, union dat_region_description where,
	       u64 length, enum dat_mem_priv_flags privileges, struct region *region);

/* Asks the server's address for a connection. */
u32 dial(struct rig *rig, struct dat_ep *ep, u64 conn_qual);
void await_established(struct rig *rig);
void join(struct rig *rig, struct dat_ep *client, struct dat_ep *server);
void join_sides(struct rig *rig);

void fill_pattern(u8 *bytes, size_t size, u8 seed);
bool has_pattern(const u8 *bytes, size_t size, u8 seed);

/* One segment of the side's memory, on the side's endpoint. */
u32 post_send(struct side *side, u64 offset, u64 length, u64 id);
u32 post_recv(struct side *side, u64 offset, u64 length, u64 id);
u32 post_write(struct side *side, u64 offset, struct dat_rmr_triplet to, u64 id);
u32 post_read(struct side *side, u64 offset, struct dat_rmr_triplet from, u64 id);

/* Sends a checked message from the client's endpoint to the server's. */
void expect_traffic(struct rig *rig);

static inline union dat_context cookie(u64 id)
{
	return (union dat_context) { .as_64 = id };
}

static inline union dat_region_description at_va(void *address)
{
	return (union dat_region_description) { .for_va = address };
}

static inline struct dat_lmr_triplet local(const struct region *region, u64 offset, u64 length)
{
	return (struct dat_lmr_triplet) {
		region->lmr_context, 0, region->address + offset, length
	};
}

static inline struct dat_rmr_triplet remote(const struct region *region, u64 offset, u64 length)
{
	return (struct dat_rmr_triplet) {
		region->rmr_context, 0, region->address + offset, length
	};
}

#endif
