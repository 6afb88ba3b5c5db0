// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Memory regions: finding the pages, mapping and registering them, and checking their use. */

#include <linux/mm.h>
#include <linux/random.h>
#include <linux/scatterlist.h>
#include <linux/sched/task_stack.h>
#include <linux/vmalloc.h>

#include "kdapl_ib.h"

#define BAD_REGION	DAT_BAD_ARG(3)
#define BAD_LENGTH	DAT_BAD_ARG(4)

/* Memory as the device sees it. Regions of DAT_MEM_TYPE_LMR share their source's. */
struct mapping {
	struct kref ref;
	struct ib_device *device;
	struct sg_table table;
	bool mapped;
	u64 address;
	u64 length;
};

struct region {
	struct dat_object obj;
	struct dat_lmr_param param;
	u32 lkey;
	struct mapping *mapping;
	struct ib_mr *mr;
	int max_pages;		/* 0 unless it is for fast registration */
	bool in_doubt;		/* a request on @mr failed, so its state is unknown */
};

static struct region *to_region(struct dat_object *obj)
{
	return container_of(obj, struct region, obj);
}

static u64 pages_spanned(u64 address, u64 length)
{
	return DIV_ROUND_UP_ULL(offset_in_page(address) + length, PAGE_SIZE);
}

/* A software device would dereference the address, so it must at least be memory. */
static bool dma_range_valid(const struct kdapl_ia *ia, u64 address, u64 length)
{
	u64 last = address + length - 1;

	if (last < address)
		return false;
	return !ia->software || (virt_addr_valid((void *)(uintptr_t)address) &&
				 virt_addr_valid((void *)(uintptr_t)last));
}

static u32 alloc_table(struct mapping *map, unsigned int entries)
{
	return sg_alloc_table(&map->table, entries, GFP_KERNEL) ? DAT_OUT_OF(MEMORY) : DAT_SUCCESS;
}

static struct page *page_at(const void *address)
{
	if (object_is_on_stack(address))
		return NULL;
	if (is_vmalloc_addr(address))
		return vmalloc_to_page(address);
	return virt_addr_valid(address) ? virt_to_page(address) : NULL;
}

static u32 gather_virtual(struct mapping *map, const u8 *address)
{
	size_t left = map->length;
	struct scatterlist *sg;
	u32 ret;
	int i;

	map->address = (uintptr_t)address;
	ret = alloc_table(map, pages_spanned(map->address, left));
	if (ret)
		return ret;
	for_each_sgtable_sg(&map->table, sg, i) {
		size_t length = min_t(size_t, left, PAGE_SIZE - offset_in_page(address));
		struct page *page = page_at(address);

		if (!page)
			return BAD_REGION;
		sg_set_page(sg, page, length, offset_in_page(address));
		address += length;
		left -= length;
	}
	return DAT_SUCCESS;
}

static u32 gather_physical(struct mapping *map, const phys_addr_t *pages)
{
	struct scatterlist *sg;
	u32 ret;
	int i;

	if (!pages)
		return BAD_REGION;
	map->address = pages[0];
	ret = alloc_table(map, map->length >> PAGE_SHIFT);
	if (ret)
		return ret;
	for_each_sgtable_sg(&map->table, sg, i) {
		if (offset_in_page(pages[i]) || !pfn_valid(PHYS_PFN(pages[i])))
			return BAD_REGION;
		sg_set_page(sg, pfn_to_page(PHYS_PFN(pages[i])), PAGE_SIZE, 0);
	}
	return DAT_SUCCESS;
}

static u32 gather_scatterlist(struct mapping *map, struct scatterlist *from)
{
	size_t left = map->length;
	struct scatterlist *sg;
	int entries, i;
	u32 ret;

	entries = from ? sg_nents_for_len(from, left) : 0;
	if (entries <= 0)
		return BAD_REGION;
	ret = alloc_table(map, entries);
	if (ret)
		return ret;
	for_each_sgtable_sg(&map->table, sg, i) {
		size_t length = min_t(size_t, left, from->length);

		left -= length;
		if (!length || !sg_page(from) || (i && offset_in_page(from->offset)) ||
		    (left && offset_in_page(from->offset + length)))
			return BAD_REGION;
		sg_set_page(sg, sg_page(from), length, from->offset);
		from = sg_next(from);
	}
	map->address = sg_phys(map->table.sgl);
	return DAT_SUCCESS;
}

static u32 gather_dma(struct kdapl_ia *ia, struct mapping *map, dma_addr_t address)
{
	u32 ret;

	if (!dma_range_valid(ia, address, map->length))
		return BAD_REGION;
	map->address = address;
	ret = alloc_table(map, 1);
	if (ret)
		return ret;
	sg_dma_address(map->table.sgl) = address;
	sg_dma_len(map->table.sgl) = map->length;
	return DAT_SUCCESS;
}

static u32 gather(struct kdapl_ia *ia, struct mapping *map, const struct dat_lmr_param *param)
{
	switch (param->mem_type) {
	case DAT_MEM_TYPE_VIRTUAL:
		return gather_virtual(map, param->region_desc.for_va);
	case DAT_MEM_TYPE_PHYSICAL:
		return gather_physical(map, param->region_desc.for_array);
	case DAT_MEM_TYPE_PLATFORM:
		return gather_scatterlist(map, param->region_desc.for_platform);
	default:
		return gather_dma(ia, map, param->region_desc.for_ia);
	}
}

/* The CPU and the device share a region for all its life, which bounce buffers cannot do. */
static bool is_coherent(struct mapping *map)
{
	struct scatterlist *sg;
	int i;

	if (ib_uses_virt_dma(map->device))
		return true;
	for_each_sgtable_dma_sg(&map->table, sg, i)
		if (dma_need_sync(map->device->dma_device, sg_dma_address(sg)))
			return false;
	return true;
}

static u32 map_memory(struct kdapl_ia *ia, struct region *lmr, const struct dat_lmr_param *param)
{
	unsigned int shift = param->mem_type == DAT_MEM_TYPE_PHYSICAL ? PAGE_SHIFT : 0;
	u64 limit = (u64)lmr->max_pages * PAGE_SIZE ?: ia->base.attr.max_lmr_block_size;
	struct mapping *map;
	u32 ret;

	if (!param->length || param->length > limit >> shift)
		return BAD_LENGTH;
	map = kzalloc(sizeof(*map), GFP_KERNEL);
	if (!map)
		return DAT_OUT_OF(MEMORY);
	lmr->mapping = map;
	kref_init(&map->ref);
	map->device = ia->device;
	map->length = param->length << shift;

	ret = gather(ia, map, param);
	if (ret)
		return ret;
	if (offset_in_page(map->address) + map->length > limit)
		return BAD_LENGTH;
	if (param->mem_type != DAT_MEM_TYPE_IA) {
		if (ib_dma_map_sgtable_attrs(ia->device, &map->table, DMA_BIDIRECTIONAL, 0))
			return DAT_OUT_OF(MEMORY_REGION);
		map->mapped = true;
	}
	return is_coherent(map) ? DAT_SUCCESS : DAT_UNSUPPORTED;
}

static void mapping_release(struct kref *ref)
{
	struct mapping *map = container_of(ref, struct mapping, ref);

	if (map->mapped)
		ib_dma_unmap_sgtable_attrs(map->device, &map->table, DMA_BIDIRECTIONAL, 0);
	sg_free_table(&map->table);
	kfree(map);
}

static int access_flags(enum dat_mem_priv_flags privileges)
{
	return (privileges & DAT_MEM_PRIV_WRITE_FLAG ? IB_ACCESS_LOCAL_WRITE : 0) |
	       (privileges & DAT_MEM_PRIV_REMOTE_WRITE_FLAG ? IB_ACCESS_REMOTE_WRITE : 0) |
	       (privileges & DAT_MEM_PRIV_REMOTE_READ_FLAG ? IB_ACCESS_REMOTE_READ : 0);
}

static u32 alloc_mr(struct region *lmr, u32 pages)
{
	struct ib_mr *mr;

	mr = ib_alloc_mr(to_pz(lmr->obj.uses[DAT_ROLE_PZ])->pd, IB_MR_TYPE_MEM_REG, pages);
	if (IS_ERR(mr))
		return DAT_OUT_OF(MEMORY_REGION);
	ib_update_fast_reg_key(mr, get_random_u32());
	if (lmr->mr)
		ib_dereg_mr(lmr->mr);
	lmr->mr = mr;
	lmr->in_doubt = false;
	return DAT_SUCCESS;
}

/* Readies the region for a request to register it, under a new key, and completes @param. */
static u32 load_mr(struct region *lmr, struct dat_lmr_param *param)
{
	struct mapping *map = lmr->mapping;
	struct ib_mr *mr = lmr->mr;

	if (ib_map_mr_sg(mr, map->table.sgl, map->table.nents, NULL, PAGE_SIZE) != map->table.nents)
		return BAD_REGION;
	mr->iova = map->address;
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	lmr->lkey = mr->lkey;
	param->rmr_context = access_flags(param->mem_priv) & ~IB_ACCESS_LOCAL_WRITE ? mr->rkey : 0;
	param->registered_address = map->address;
	param->registered_size = map->length;
	return DAT_SUCCESS;
}

static u32 register_memory(struct kdapl_pz *pz, struct region *lmr, struct dat_lmr_param *param)
{
	struct mapping *map = lmr->mapping;
	u32 ret;

	ret = alloc_mr(lmr, pages_spanned(map->address, map->length)) ?: load_mr(lmr, param);
	if (!ret && kdapl_pz_register(pz, lmr->mr, access_flags(param->mem_priv)))
		ret = DAT_OUT_OF(MEMORY_REGION);
	return ret;
}

static void drop_mapping(struct region *lmr)
{
	if (lmr->mapping)
		kref_put(&lmr->mapping->ref, mapping_release);
	lmr->mapping = NULL;
}

static void region_stop(struct dat_object *obj)
{
	struct region *lmr = to_region(obj);

	if (lmr->mr)
		ib_dereg_mr(lmr->mr);
	lmr->mr = NULL;
	drop_mapping(lmr);
}

static const struct dat_object_ops region_ops = {
	.stop = region_stop,
};

u32 kdapl_lmr_create(struct dat_object *pz, struct dat_object *source, struct dat_lmr_param *param,
		     struct dat_object **result)
{
	u32 ret = DAT_SUCCESS;
	struct region *lmr;

	if (source && to_region(source)->max_pages)
		return DAT_UNSUPPORTED;
	lmr = kdapl_object_new(pz->ia, sizeof(*lmr), &region_ops);
	if (!lmr)
		return DAT_OUT_OF(MEMORY);
	dat_object_use(&lmr->obj, DAT_ROLE_PZ, pz);
	if (source) {
		lmr->mapping = to_region(source)->mapping;
		kref_get(&lmr->mapping->ref);
	} else {
		ret = map_memory(to_ia(pz->ia), lmr, param);
	}
	if (!ret)
		ret = register_memory(to_pz(pz), lmr, param);
	lmr->param = *param;
	return kdapl_object_finish(&lmr->obj, DAT_HANDLE_TYPE_LMR, ret, result);
}

u32 kdapl_lmr_allocate(struct dat_object *pz, int max_pages, struct dat_object **result)
{
	struct region *lmr = kdapl_object_new(pz->ia, sizeof(*lmr), &region_ops);

	if (!lmr)
		return DAT_OUT_OF(MEMORY);
	dat_object_use(&lmr->obj, DAT_ROLE_PZ, pz);
	lmr->max_pages = max_pages;
	return kdapl_object_finish(&lmr->obj, DAT_HANDLE_TYPE_LMR, alloc_mr(lmr, max_pages),
				   result);
}

u32 kdapl_lmr_fill(struct dat_object *obj, struct dat_lmr_param *param, struct dat_object *ep,
		   const struct dat_dto *dto)
{
	struct ib_reg_wr wr = { .wr.opcode = IB_WR_REG_MR };
	struct region *lmr = to_region(obj);
	u32 ret;

	if (!lmr->max_pages)
		return DAT_BAD_HANDLE(LMR);
	/* Pairs with kdapl_lmr_settle(). */
	if (atomic_read_acquire(&obj->posted) || (lmr->param.length && !lmr->in_doubt))
		return DAT_BAD_STATE(LMR_IN_USE);
	ret = lmr->in_doubt ? alloc_mr(lmr, lmr->max_pages) : DAT_SUCCESS;
	if (ret)
		return ret;
	memset(&lmr->param, 0, sizeof(lmr->param));
	/* The last mapping has stayed until now, because a completion cannot sleep. */
	drop_mapping(lmr);
	ret = map_memory(to_ia(obj->ia), lmr, param) ?: load_mr(lmr, param);
	if (ret)
		return ret;

	wr.mr = lmr->mr;
	wr.key = lmr->mr->rkey;
	wr.access = access_flags(param->mem_priv);
	/* Before the request, whose upcall may already want to use the region. */
	lmr->param = *param;
	ret = kdapl_ep_post_region(to_ep(ep), dto, obj, &wr.wr);
	if (ret)
		memset(&lmr->param, 0, sizeof(lmr->param));
	return ret;
}

u32 kdapl_lmr_invalidate(struct dat_object *obj, struct dat_object *ep, const struct dat_dto *dto)
{
	struct ib_send_wr wr = { .opcode = IB_WR_LOCAL_INV };
	struct region *lmr = to_region(obj);
	u32 ret;

	if (!lmr->max_pages)
		return DAT_BAD_HANDLE(LMR);
	if (!lmr->param.length || READ_ONCE(lmr->in_doubt))
		return DAT_ERROR(DAT_INVALID_STATE, DAT_NO_SUBTYPE);
	wr.ex.invalidate_rkey = lmr->mr->rkey;
	ret = kdapl_ep_post_region(to_ep(ep), dto, obj, &wr);
	if (!ret)
		memset(&lmr->param, 0, sizeof(lmr->param));
	return ret;
}

void kdapl_lmr_settle(struct dat_object *obj, bool failed)
{
	if (failed)
		WRITE_ONCE(to_region(obj)->in_doubt, true);
	atomic_dec_return_release(&obj->posted);
}

struct dat_object *kdapl_lmr_reserved(struct dat_adapter *ia)
{
	struct region *lmr = kdapl_object_new(ia, sizeof(*lmr), &region_ops);

	if (!lmr)
		return NULL;
	lmr->param.mem_type = DAT_MEM_TYPE_IA;
	lmr->param.mem_priv = DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG;
	lmr->param.length = U64_MAX;
	lmr->param.registered_size = U64_MAX;
	return &lmr->obj;
}

void kdapl_lmr_query(struct dat_object *obj, struct dat_lmr_param *param)
{
	*param = to_region(obj)->param;
}

static struct region *find_region(struct dat_adapter *ia, const struct dat_lmr_triplet *segment)
{
	struct dat_object *obj;

	obj = dat_object_find(ia, (void *)(uintptr_t)segment->lmr_context, DAT_HANDLE_TYPE_LMR);
	return obj ? to_region(obj) : NULL;
}

static bool region_holds(const struct region *lmr, const struct dat_lmr_triplet *segment)
{
	u64 offset = segment->virtual_address - lmr->param.registered_address;
	u64 size = lmr->param.registered_size;

	if (&lmr->obj == lmr->obj.ia->reserved_lmr)
		return segment->segment_length <= U32_MAX &&
		       dma_range_valid(to_ia(lmr->obj.ia), segment->virtual_address,
				       segment->segment_length);
	return offset < size && segment->segment_length <= size - offset;
}

/* Regions are coherent, so there is nothing to do but check. */
u32 kdapl_lmr_sync(struct dat_adapter *ia, const struct dat_lmr_triplet *segment)
{
	struct region *lmr = find_region(ia, segment);

	if (segment->segment_length && !(lmr && region_holds(lmr, segment)))
		return DAT_BAD_ARG(2);
	return DAT_SUCCESS;
}

u32 kdapl_translate(struct kdapl_pz *pz, const struct dat_dto *dto, struct kdapl_iov *iov)
{
	bool writes = dto->op == DAT_OP_RECV || dto->op == DAT_OP_RDMA_READ;
	u32 privilege = writes ? DAT_MEM_PRIV_LOCAL_WRITE_FLAG : DAT_MEM_PRIV_LOCAL_READ_FLAG;
	struct dat_adapter *ia = pz->obj.ia;
	int i;

	iov->count = 0;
	iov->length = 0;
	for (i = 0; i < dto->count; i++) {
		const struct dat_lmr_triplet *segment = &dto->iov[i];
		struct region *lmr;
		bool reserved;

		if (!segment->segment_length)
			continue;
		lmr = find_region(ia, segment);
		if (!lmr || !(lmr->param.mem_priv & privilege))
			return DAT_ERROR(DAT_PRIVILEGES_VIOLATION,
					 writes ? DAT_PRIVILEGES_WRITE : DAT_PRIVILEGES_READ);
		reserved = &lmr->obj == ia->reserved_lmr;
		if (!reserved && READ_ONCE(lmr->obj.uses[DAT_ROLE_PZ]) != &pz->obj)
			return DAT_ERROR(DAT_PROTECTION_VIOLATION,
					 writes ? DAT_PROTECTION_WRITE : DAT_PROTECTION_READ);
		if (!region_holds(lmr, segment))
			return DAT_BAD_ARG(3);

		iov->sges[iov->count++] = (struct ib_sge) {
			.addr = segment->virtual_address,
			.length = segment->segment_length,
			.lkey = reserved ? pz->dma_lkey : lmr->lkey,
		};
		iov->length += segment->segment_length;
	}
	return DAT_SUCCESS;
}
