/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Registered memory. The keys are the adapter's own if peers can reach it, and else random. */
#include "dat/mcm/engine.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct region {
	struct ibv_mr base;
	struct ibv_mr *real;
	uint64_t start; /* the address by which its first byte is known */
	unsigned access;
};

/*
 * An adapter refuses memory that lacks the rights; a copy would crash on it much later. Linux
 * before 5.14 can only say whether it is mapped.
 */
static bool is_usable(void *memory, size_t length, unsigned access)
{
	int advice = access & IBV_ACCESS_LOCAL_WRITE ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
	size_t skew = (uintptr_t)memory % sysconf(_SC_PAGESIZE);
	char *start = (char *)memory - skew;

	if (madvise(start, 0, advice) ? !msync(start, length + skew, MS_ASYNC)
				      : !madvise(start, length + skew, advice))
		return true;
	errno = EFAULT;
	return false;
}

static void forget(struct mcm_engine *engine, const struct ibv_mr *mr)
{
	map_remove(&engine->regions, mr->rkey);
	map_remove(&engine->regions, DAPL_LOCAL_KEY | mr->lkey);
}

static bool record(struct mcm_engine *engine, struct region *region)
{
	struct ibv_mr *mr = &region->base;
	DAPL_HOLD(&engine->lock);

	if (region->real) {
		mr->lkey = region->real->lkey;
		mr->rkey = region->real->rkey;
	} else {
		do
			mr->lkey = mr->rkey = mix_secret();
		while (!mr->rkey || map_get_pointer(&engine->regions, mr->rkey));
	}
	if (!map_put_pointer(&engine->regions, mr->rkey, region) &&
	    !map_put_pointer(&engine->regions, DAPL_LOCAL_KEY | mr->lkey, region))
		return true;
	forget(engine, mr);
	return false;
}

static void discard(struct region *region)
{
	if (region->real)
		ibv_dereg_mr(region->real);
	free(region);
}

struct ibv_mr *mcm_region_create(struct ibv_pd *pd, void *memory, size_t length, uint64_t start,
				 unsigned access)
{
	struct ibv_pd *real = container_of(pd, struct mcm_pd, base)->real;
	struct region *region = malloc(sizeof(*region));

	if (!region)
		return NULL;
	*region = (struct region){
		{ .context = pd->context, .pd = pd, .addr = memory, .length = length },
		.start = start,
		.access = access
	};
	/* Atomics are always done by the processor, so that they are atomic with each other. */
	if (real)
		region->real = ibv_reg_mr_iova2(real, memory, length, start,
						access & ~IBV_ACCESS_REMOTE_ATOMIC);
	if ((real ? !!region->real : is_usable(memory, length, access)) &&
	    record(mcm_engine_of(pd->context), region))
		return &region->base;
	discard(region);
	return NULL;
}

int mcm_region_destroy(struct ibv_mr *mr)
{
	struct mcm_engine *engine = mcm_engine_of(mr->context);

	dapl_lock(&engine->lock);
	forget(engine, mr);
	dapl_unlock(&engine->lock);
	discard(container_of(mr, struct region, base));
	return 0;
}

char *mcm_find_memory(const struct mcm_qp *qp, uint64_t key, uint64_t address, uint64_t length,
		      unsigned access)
{
	const struct region *region = map_get_pointer(&qp->engine->regions, key);

	if (!region || region->base.pd != qp->base.pd || access & ~region->access ||
	    !dapl_range_holds(region->start, region->base.length, address, length))
		return NULL;
	return (char *)region->base.addr + (address - region->start);
}

bool mcm_span_find(struct mcm_span *span, const struct mcm_qp *qp, struct mcm_list list,
		   uint32_t offset, uint32_t length, unsigned access)
{
	span->count = 0;
	for (const struct ibv_sge *segment = list.segments;
	     length && segment < list.segments + list.count; segment++) {
		uint32_t size;
		char *memory;

		if (offset >= segment->length) {
			offset -= segment->length;
			continue;
		}
		memory = mcm_find_memory(qp, DAPL_LOCAL_KEY | segment->lkey, segment->addr,
					 segment->length, access);
		if (!memory)
			return false;
		size = MIN(length, segment->length - offset);
		span->memory[span->count] = memory + offset;
		span->pieces[span->count++] =
			(struct ibv_sge){ segment->addr + offset, size, segment->lkey };
		length -= size;
		offset = 0;
	}
	return true;
}

void mcm_span_gather(const struct mcm_span *span, char *to)
{
	for (uint32_t index = 0; index < span->count; index++)
		to = mempcpy(to, span->memory[index], span->pieces[index].length);
}

void mcm_span_scatter(const struct mcm_span *span, const char *from)
{
	for (uint32_t index = 0; index < span->count; from += span->pieces[index++].length)
		memcpy(span->memory[index], from, span->pieces[index].length);
}
