/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "dat/core/handle.h"

#include "dat/core/calls.h"

#include <errno.h>

struct dapl_lock dapl_handles_lock;

/* Only the pages that are used take memory. */
static struct dapl_slot slots[DAPL_HANDLES_MAX];
static _Atomic uint32_t slots_used;
static uint32_t oldest_free, newest_free, free_count;

static struct dapl_slot *take_slot(void)
{
	struct dapl_slot *slot = &slots[oldest_free];

	if (free_count <= DAPL_HANDLE_QUARANTINE && slots_used < DAPL_HANDLES_MAX)
		return &slots[slots_used];
	if (!free_count)
		return NULL;
	free_count--;
	oldest_free = slot->next_free;
	return slot;
}

int dapl_handle_issue(struct dapl_object *object, DAT_HANDLE_TYPE type,
		      const DAT_PROVIDER *provider)
{
	DAPL_HOLD(&dapl_handles_lock);
	struct dapl_slot *slot = take_slot();

	if (!slot)
		return -ENOMEM;
	slot->provider = provider;
	slot->object = object;
	slot->type = (int)type;
	if (slot == &slots[slots_used])
		slots_used++;
	object->handle = slot;
	return 0;
}

void dapl_handle_retire(struct dapl_object *object)
{
	DAPL_HOLD(&dapl_handles_lock);
	struct dapl_slot *slot = object->handle;
	uint32_t index = slot - slots;

	if (slot->object != object || slot->type == DAPL_HANDLE_FREED)
		return;
	slot->type = DAPL_HANDLE_FREED;
	/* An adapter's own table, which has its name, goes when the provider is finished. */
	if (slot->provider != &dapl_table)
		slot->provider = &dapl_table;
	if (free_count++)
		slots[newest_free].next_free = index;
	else
		oldest_free = index;
	newest_free = index;
}

int dapl_handle_type(DAT_HANDLE handle)
{
	uintptr_t offset = (uintptr_t)handle - (uintptr_t)slots;

	if (offset % sizeof(*slots) || offset / sizeof(*slots) >= slots_used)
		return DAPL_HANDLE_FREED;
	return ((struct dapl_slot *)handle)->type;
}

void *dapl_handle_find(DAT_HANDLE handle, DAT_HANDLE_TYPE type)
{
	return dapl_handle_type(handle) == (int)type ? dapl_handle_object(handle) : NULL;
}

void *dapl_handle_find_in(const struct dapl_ia *ia, DAT_HANDLE handle, DAT_HANDLE_TYPE type)
{
	struct dapl_object *object = dapl_handle_find(handle, type);

	return object && object->ia == ia ? object : NULL;
}
