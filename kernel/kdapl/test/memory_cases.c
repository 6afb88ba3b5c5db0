// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Each type of memory, and the checks on its use. */

#include <linux/dma-mapping.h>
#include <linux/io.h>
#include <linux/scatterlist.h>
#include <linux/vmalloc.h>

#include "rig.h"

/* The client writes all of the server's new region and reads it back, and the server sends it. */
static void exercise(struct rig *rig, enum dat_mem_type type, union dat_region_description where,
		     u64 length, u64 size)
{
	struct side *client = &rig->client, *server = &rig->server;
	struct dat_lmr_triplet iov;
	struct region region;

	OK(new_region(server, type, where, length, DAT_MEM_PRIV_ALL_FLAG, &region));
	EQUAL(region.size, size);
	join_sides(rig);
	fill_pattern(client->memory, size, 9);
	OK(post_write(client, 0, remote(&region, 0, size), 1));
	OK(post_read(client, size, remote(&region, 0, size), 2));
	await_dto(rig, client->requests, 1, DAT_DTO_SUCCESS);
	await_dto(rig, client->requests, 2, DAT_DTO_SUCCESS);
	TRUE(has_pattern(client->memory + size, size, 9));

	memset(client->memory, 0, size);
	iov = local(&region, 0, size);
	OK(dat_lmr_sync_rdma_write(server->ia, &iov, 1));
	OK(post_recv(client, 0, size, 3));
	OK(dat_ep_post_send(server->ep, 1, &iov, cookie(4), 0));
	await_dto(rig, client->receives, 3, DAT_DTO_SUCCESS);
	await_dto(rig, server->requests, 4, DAT_DTO_SUCCESS);
	TRUE(has_pattern(client->memory, size, 9));
	OK(dat_lmr_free(region.lmr));
}

static void vmalloc_memory_is_registered(struct rig *rig)
{
	u8 *memory = vzalloc(4 * PAGE_SIZE);

	if (!TRUE(memory))
		return;
	exercise(rig, DAT_MEM_TYPE_VIRTUAL, at_va(memory + 4001), 9000, 9000);
	TRUE(has_pattern(memory + 4001, 9000, 9) && !memory[4000] && !memory[13001]);
	vfree(memory);
}

static void physical_pages_are_registered(struct rig *rig)
{
	u8 *low = rig->server.memory + PAGE_SIZE, *high = low + 4 * PAGE_SIZE;
	phys_addr_t pages[] = { virt_to_phys(high), virt_to_phys(low) };
	union dat_region_description where = { .for_array = pages };

	exercise(rig, DAT_MEM_TYPE_PHYSICAL, where, 2, 2 * PAGE_SIZE);
	TRUE(!memcmp(high, rig->client.memory, PAGE_SIZE));
	TRUE(!memcmp(low, rig->client.memory + PAGE_SIZE, PAGE_SIZE));
}

static void a_scatterlist_is_registered(struct rig *rig)
{
	u8 *low = rig->server.memory, *high = low + 5 * PAGE_SIZE - 100;
	struct scatterlist list[2];
	union dat_region_description where = { .for_platform = list };
	struct region region;

	sg_init_table(list, 2);
	sg_set_buf(&list[0], high, 99);
	sg_set_buf(&list[1], low, 6000);
	BAD_ARG(new_region(&rig->server, DAT_MEM_TYPE_PLATFORM, where, 5100, 0, &region), 3);
	sg_set_buf(&list[0], high, 100);
	BAD_ARG(new_region(&rig->server, DAT_MEM_TYPE_PLATFORM, where, 6101, 0, &region), 3);
	exercise(rig, DAT_MEM_TYPE_PLATFORM, where, 5100, 5100);
	TRUE(has_pattern(high, 100, 9) && !memcmp(low, rig->client.memory + 100, 5000));
	TRUE(!low[5000]);
}

static void dma_addresses_are_registered_or_used_bare(struct rig *rig)
{
	struct side *side = &rig->server;
	struct device *device = side->attr.dma_device;
	union dat_region_description where = { .for_ia = (uintptr_t)side->memory };
	struct dat_lmr_triplet iov = { .segment_length = 5000 };
	struct dat_lmr *reserved = NULL;

	if (device) {
		where.for_ia = dma_map_single(device, side->memory, 5000, DMA_BIDIRECTIONAL);
		if (!OK(dma_mapping_error(device, where.for_ia)))
			return;
	}
	exercise(rig, DAT_MEM_TYPE_IA, where, 5000, 5000);
	TRUE(has_pattern(side->memory, 5000, 9));

	OK(dat_ia_reserved_lmr(side->ia, &reserved, &iov.lmr_context));
	FAILS(dat_lmr_free(reserved), INVALID_STATE);
	iov.virtual_address = where.for_ia;
	fill_pattern(rig->client.memory, 5000, 10);
	OK(dat_ep_post_recv(side->ep, 1, &iov, cookie(5), 0));
	OK(post_send(&rig->client, 0, 5000, 6));
	await_dto(rig, side->receives, 5, DAT_DTO_SUCCESS);
	if (device)
		dma_unmap_single(device, where.for_ia, 5000, DMA_BIDIRECTIONAL);
	TRUE(has_pattern(side->memory, 5000, 10));
}

static void a_region_outlives_the_one_it_was_made_from(struct rig *rig)
{
	struct side *side = &rig->server;
	union dat_region_description where;
	struct region first, second;

	OK(new_region(side, DAT_MEM_TYPE_VIRTUAL, at_va(side->memory + 7), 5000, 0, &first));
	where.for_lmr_handle = first.lmr;
	OK(new_region(side, DAT_MEM_TYPE_LMR, where, 0, 0, &second));
	OK(dat_lmr_free(first.lmr));
	FAILS(new_region(side, DAT_MEM_TYPE_LMR, where, 0, 0, &first), INVALID_HANDLE);
	where.for_lmr_handle = second.lmr;
	exercise(rig, DAT_MEM_TYPE_LMR, where, 0, 5000);
	TRUE(has_pattern(side->memory + 7, 5000, 9));
}

static void registering_checks_its_arguments(struct rig *rig)
{
	struct side *side = &rig->client;
	union dat_region_description good = at_va(side->memory), none = { };
	phys_addr_t page = virt_to_phys(side->memory) + 1;
	union dat_region_description crooked = { .for_array = &page };
	u64 length = 0, alignment = 0;
	struct region region;

	BAD_ARG(new_region(side, 3, good, 1, 0, &region), 2);
	BAD_ARG(new_region(side, DAT_MEM_TYPE_VIRTUAL, none, 1, 0, &region), 3);
	BAD_ARG(new_region(side, DAT_MEM_TYPE_VIRTUAL, at_va(&region), 1, 0, &region), 3);
	BAD_ARG(new_region(side, DAT_MEM_TYPE_PHYSICAL, none, 1, 0, &region), 3);
	BAD_ARG(new_region(side, DAT_MEM_TYPE_PHYSICAL, crooked, 1, 0, &region), 3);
	BAD_ARG(new_region(side, DAT_MEM_TYPE_PLATFORM, none, 1, 0, &region), 3);
	BAD_ARG(new_region(side, DAT_MEM_TYPE_VIRTUAL, good, 0, 0, &region), 4);
	BAD_ARG(new_region(side, DAT_MEM_TYPE_VIRTUAL, good, U64_MAX, 0, &region), 4);
	BAD_ARG(new_region(side, DAT_MEM_TYPE_PHYSICAL, crooked, BIT_ULL(52) + 1, 0, &region), 4);
	BAD_ARG(new_region(side, DAT_MEM_TYPE_VIRTUAL, good, 1, 0x100, &region), 6);
	OK(dat_ia_memtype_hint(side->ia, DAT_MEM_TYPE_VIRTUAL, U64_MAX, 0, &length, &alignment));
	EQUAL(length, side->attr.max_lmr_block_size);
	EQUAL(alignment, PAGE_SIZE);
}

static void local_privileges_and_zones_are_checked(struct rig *rig)
{
	struct side *side = &rig->client;

	join_sides(rig);
	OK(new_region(side, DAT_MEM_TYPE_VIRTUAL, at_va(side->memory), 100,
		      DAT_MEM_PRIV_LOCAL_READ_FLAG, &side->region));
	EQUAL(side->region.rmr_context, 0);
	FAILS(post_recv(side, 0, 1, 0), PRIVILEGES_VIOLATION);
	FAILS(post_read(side, 0, remote(&rig->server.region, 0, 1), 0), PRIVILEGES_VIOLATION);
	expect_traffic(rig);
	OK(dat_lmr_free(side->region.lmr));
	FAILS(post_send(side, 0, 1, 0), PRIVILEGES_VIOLATION);

	OK(dat_pz_create(side->ia, &side->pz));
	OK(new_region(side, DAT_MEM_TYPE_VIRTUAL, at_va(side->memory), 100, DAT_MEM_PRIV_ALL_FLAG,
		      &side->region));
	FAILS(post_send(side, 0, 1, 0), PROTECTION_VIOLATION);
}

/* Fills the server's fast region with @length bytes of its memory. */
static u32 fill_fast(struct rig *rig, struct region *fast, u64 offset, u64 length, u64 id)
{
	struct side *side = &rig->server;

	fast->address = (uintptr_t)side->memory + offset;
	return dat_lmr_fmr(fast->lmr, DAT_MEM_TYPE_VIRTUAL, at_va(side->memory + offset), length,
			   DAT_MEM_PRIV_ALL_FLAG, side->ep, cookie(id), 0, &fast->lmr_context,
			   &fast->rmr_context);
}

static void a_fast_region_is_filled_and_emptied(struct rig *rig)
{
	struct side *client = &rig->client, *server = &rig->server;
	struct region fast = { }, stale = { };
	struct dat_lmr_triplet iov;
	int i;

	OK(dat_lmr_allocate(server->ia, server->pz, 2, DAT_LMR_SCOPE_PZ, &fast.lmr));
	join_sides(rig);
	for (i = 0; i < 3; i++) {
		/* The send need not wait for the registration. */
		fill_pattern(server->memory + i * 9000, 5000, i);
		OK(post_recv(client, 0, 5000, 1));
		OK(fill_fast(rig, &fast, i * 9000, 5000, 2));
		TRUE(fast.rmr_context != stale.rmr_context);
		iov = local(&fast, 0, 5000);
		OK(dat_ep_post_send(server->ep, 1, &iov, cookie(3), 0));
		await_dto(rig, server->requests, 2, DAT_DTO_SUCCESS);
		await_dto(rig, server->requests, 3, DAT_DTO_SUCCESS);
		await_dto(rig, client->receives, 1, DAT_DTO_SUCCESS);
		OK(post_read(client, 5000, remote(&fast, 0, 5000), 4));
		await_dto(rig, client->requests, 4, DAT_DTO_SUCCESS);
		TRUE(has_pattern(client->memory, 5000, i));
		TRUE(has_pattern(client->memory + 5000, 5000, i));

		stale = fast;
		FAILS(fill_fast(rig, &fast, 0, 1, 0), INVALID_STATE);
		OK(dat_lmr_invalidate(fast.lmr, server->ep, cookie(5), 0));
		await_dto(rig, server->requests, 5, DAT_DTO_SUCCESS);
		FAILS(dat_ep_post_send(server->ep, 1, &iov, cookie(0), 0), PRIVILEGES_VIOLATION);
	}
	OK(post_read(client, 0, remote(&stale, 0, 1), 6));
	await_dto(rig, client->requests, 6, DAT_DTO_ERR_REMOTE_ACCESS);
	OK(dat_lmr_free(fast.lmr));
}

static void a_fast_region_survives_a_flush(struct rig *rig)
{
	struct side *client = &rig->client, *server = &rig->server;
	struct region fast = { };

	OK(dat_lmr_allocate(server->ia, server->pz, 1, DAT_LMR_SCOPE_PZ, &fast.lmr));
	join_sides(rig);
	/* A send that finds no receive holds back the completions behind it. */
	OK(post_send(server, 0, 1, 1));
	OK(fill_fast(rig, &fast, 0, 100, 2));
	FAILS(dat_lmr_free(fast.lmr), INVALID_STATE);
	OK(dat_ep_free(server->ep));
	await_dto(rig, server->requests, 1, DAT_DTO_ERR_FLUSHED);
	await_dto(rig, server->requests, 2, DAT_DTO_ERR_FLUSHED);
	await(rig, client->connections, DAT_CONNECTION_EVENT_DISCONNECTED);

	OK(dat_ep_reset(client->ep));
	server->ep = new_ep(rig, server, NULL);
	join_sides(rig);
	OK(fill_fast(rig, &fast, 200, 100, 3));
	await_dto(rig, server->requests, 3, DAT_DTO_SUCCESS);
	fill_pattern(client->memory, 100, 8);
	OK(post_write(client, 0, remote(&fast, 0, 100), 4));
	await_dto(rig, client->requests, 4, DAT_DTO_SUCCESS);
	TRUE(has_pattern(server->memory + 200, 100, 8));
}

static void fast_registration_checks_its_arguments(struct rig *rig)
{
	struct side *side = &rig->server;
	union dat_region_description where;
	struct region fast = { }, copy;

	BAD_ARG(dat_lmr_allocate(side->ia, side->pz, 0, DAT_LMR_SCOPE_PZ, &fast.lmr), 3);
	BAD_ARG(dat_lmr_allocate(side->ia, side->pz, INT_MAX, DAT_LMR_SCOPE_PZ, &fast.lmr), 3);
	FAILS(dat_lmr_allocate(side->ia, side->pz, 1, DAT_LMR_SCOPE_EP, &fast.lmr),
	      MODEL_NOT_SUPPORTED);
	OK(dat_lmr_allocate(side->ia, side->pz, 1, DAT_LMR_SCOPE_PZ, &fast.lmr));
	FAILS(fill_fast(rig, &fast, 0, 1, 0), INVALID_STATE);
	join_sides(rig);
	BAD_ARG(fill_fast(rig, &fast, 1, PAGE_SIZE, 0), 4);
	FAILS(dat_lmr_invalidate(fast.lmr, side->ep, cookie(0), 0), INVALID_STATE);
	FAILS(dat_lmr_invalidate(side->region.lmr, side->ep, cookie(0), 0), INVALID_HANDLE);
	where.for_lmr_handle = fast.lmr;
	FAILS(new_region(side, DAT_MEM_TYPE_LMR, where, 0, 0, &copy), MODEL_NOT_SUPPORTED);
	OK(fill_fast(rig, &fast, 0, PAGE_SIZE, 1));
	await_dto(rig, side->requests, 1, DAT_DTO_SUCCESS);

	OK(dat_pz_create(side->ia, &side->pz));
	OK(dat_lmr_allocate(side->ia, side->pz, 1, DAT_LMR_SCOPE_PZ, &fast.lmr));
	FAILS(fill_fast(rig, &fast, 0, 1, 0), PROTECTION_VIOLATION);
}

const struct test_case memory_cases[] = {
	CASE(vmalloc_memory_is_registered),
	CASE(physical_pages_are_registered),
	CASE(a_scatterlist_is_registered),
	CASE(dma_addresses_are_registered_or_used_bare),
	CASE(a_region_outlives_the_one_it_was_made_from),
	CASE(registering_checks_its_arguments),
	CASE(local_privileges_and_zones_are_checked),
	CASE(a_fast_region_is_filled_and_emptied),
	CASE(a_fast_region_survives_a_flush),
	CASE(fast_registration_checks_its_arguments),
	{ }
};
