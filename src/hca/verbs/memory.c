/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/verbs/memory.h"

#include "base/map.h"
#include "hca/control.h"
#include "hca/verbs/command.h"
#include "hca/verbs/direct.h"
#include "hca/verbs/pool.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum {
	REGION_RIGHTS = IBV_ACCESS_LOCAL_WRITE | ACCESS_REMOTE | IBV_ACCESS_MW_BIND |
			IBV_ACCESS_ZERO_BASED | IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB,
	OPTIONAL_RIGHTS = 0x3ff * IBV_ACCESS_OPTIONAL_FIRST, /* hints that a device may ignore */
	RIGHTS_THAT_WRITE = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
	KEY_TAG = 0xff,
};

static struct pool key_indexes = { .limit = SEGMENT_KEYS };
static struct map owner_by_index;
static uint32_t windows_on_qps; /* bound windows of type 2 */
static uint64_t locked_bytes;

static struct segment_key *entry_of(uint32_t key)
{
	return &engine.segment->keys[segment_key_index(key)];
}

/* Returns 0 on failure. Keys differ between processes, so that using one's own for a peer's fails.
 */
static uint32_t key_take(struct object *owner)
{
	uint32_t index = pool_take(&key_indexes);

	if (!index)
		return 0;
	if (map_put_pointer(&owner_by_index, index, owner)) {
		pool_give_back(&key_indexes, index);
		return 0;
	}
	return (engine.process * SEGMENT_KEYS + index) << 8 |
	       (engine.segment->keys[index].serial & KEY_TAG);
}

static void key_publish(uint32_t key, const struct segment_key *value)
{
	struct segment_key *entry = entry_of(key);

	entry->domain = value->domain;
	entry->access = value->access;
	entry->qpn = value->qpn;
	entry->start = value->start;
	entry->size = value->size;
	entry->address = value->address;
	entry->window = value->window;
	entry->serial++;
	atomic_store_explicit(&entry->key, key, memory_order_release);
}

static void key_withdraw(uint32_t key)
{
	struct segment_key *entry = entry_of(key);

	entry->key = 0;
	if (entry->access & ACCESS_REMOTE)
		direct_revoke(key, 0);
}

static void key_give_back(uint32_t key)
{
	map_remove(&owner_by_index, segment_key_index(key));
	pool_give_back(&key_indexes, segment_key_index(key));
}

static void *key_owner(uint32_t key, enum object_type type)
{
	struct object *owner = map_get_pointer(&owner_by_index, segment_key_index(key));

	return owner && owner->type == type ? owner : NULL;
}

void keys_forget(void)
{
	pool_reset(&key_indexes);
	map_clear(&owner_by_index);
	windows_on_qps = 0;
	locked_bytes = 0;
}

int command_alloc_pd(struct command *command)
{
	struct object *domain = object_create(command->context, OBJECT_DOMAIN, sizeof(*domain));
	struct ib_uverbs_alloc_pd_resp *out = command->out;

	if (!domain)
		return -ENOMEM;
	out->pd_handle = domain->handle;
	return 0;
}

int command_dealloc_pd(struct command *command)
{
	const struct ib_uverbs_dealloc_pd *in = command->in;
	struct object *domain = object_find(command->context, in->pd_handle, OBJECT_DOMAIN);

	if (!domain)
		return -EINVAL;
	if (domain->users)
		return refuse(-EBUSY,
			      "ibv_dealloc_pd: %u objects still belong to the protection domain",
			      domain->users);
	object_free(domain);
	return 0;
}

/* Nothing is really locked, and the usual limit is small, so it applies only on request. */
static int check_lock_limit(uint64_t size)
{
	const char *setting = getenv("WEFT_MEMLOCK");
	struct rlimit limit;

	if (!setting || strcmp(setting, "1") != 0 || getrlimit(RLIMIT_MEMLOCK, &limit) ||
	    (size <= limit.rlim_cur && locked_bytes <= limit.rlim_cur - size))
		return 0;
	return refuse(-ENOMEM,
		      "ibv_reg_mr: %" PRIu64 " more bytes would pass the memlock limit of %" PRIu64,
		      size, (uint64_t)limit.rlim_cur);
}

static int check_region(const struct ib_uverbs_reg_mr *in)
{
	uint32_t rights = in->access_flags;
	int rc;

	if (rights & ~(uint32_t)(REGION_RIGHTS | OPTIONAL_RIGHTS))
		return refuse(-EINVAL, "ibv_reg_mr: unknown access flags in %#x", rights);
	if ((rights & RIGHTS_THAT_WRITE) && !(rights & IBV_ACCESS_LOCAL_WRITE))
		return refuse(
			-EINVAL,
			"ibv_reg_mr: remote write and atomic access need IBV_ACCESS_LOCAL_WRITE");
	if (!in->length || in->length > UINT64_MAX - in->start)
		return refuse(-EINVAL, "ibv_reg_mr: a length of %llu is not valid at %#llx",
			      in->length, in->start);
	if ((in->start ^ in->hca_va) & ((uint64_t)getpagesize() - 1))
		return refuse(-EINVAL, "ibv_reg_mr: the iova and the address differ within a page");
	if (rights & IBV_ACCESS_ON_DEMAND)
		return 0;
	rc = check_lock_limit(in->length);
	if (!rc && !memory_touch(in->start, in->length,
				 rights & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)))
		return refuse(-EFAULT, "ibv_reg_mr: the %llu bytes at %#llx are not all mapped%s",
			      in->length, in->start,
			      rights & IBV_ACCESS_LOCAL_WRITE ? " for writing" : "");
	return rc;
}

/* Creates a region or a window, and takes its key. */
static int create_keyed(struct command *command, uint32_t domain_handle, enum object_type type,
			size_t size, struct keyed **result)
{
	struct object *domain = object_find(command->context, domain_handle, OBJECT_DOMAIN);
	struct keyed *keyed;
	int rc = domain ? engine_start() : -EINVAL;

	if (rc)
		return rc;
	keyed = object_create(command->context, type, size);
	if (!keyed)
		return -ENOMEM;
	keyed->key = key_take(&keyed->object);
	if (!keyed->key) {
		object_free(&keyed->object);
		return refuse(-ENOMEM, "a process can have %d regions and windows",
			      SEGMENT_KEYS - 1);
	}
	keyed->domain = domain;
	domain->users++;
	*result = keyed;
	return 0;
}

static void destroy_keyed(struct keyed *keyed)
{
	if (!object_inherited(&keyed->object))
		key_give_back(keyed->key);
	keyed->domain->users--;
	object_free(&keyed->object);
}

int command_reg_mr(struct command *command)
{
	const struct ib_uverbs_reg_mr *in = command->in;
	struct ib_uverbs_reg_mr_resp *out = command->out;
	struct region *region;
	struct keyed *keyed;
	int rc = check_region(in);

	if (!rc)
		rc = create_keyed(command, in->pd_handle, OBJECT_REGION, sizeof(*region), &keyed);
	if (rc)
		return rc;
	region = container_of(keyed, struct region, keyed);
	region->locked_bytes = in->access_flags & IBV_ACCESS_ON_DEMAND ? 0 : in->length;
	locked_bytes += region->locked_bytes;
	key_publish(keyed->key,
		    &(struct segment_key){
			    .domain = in->pd_handle,
			    .access = in->access_flags & REGION_RIGHTS,
			    .start = in->access_flags & IBV_ACCESS_ZERO_BASED ? 0 : in->hca_va,
			    .size = in->length,
			    .address = in->start,
		    });
	out->mr_handle = keyed->object.handle;
	out->lkey = out->rkey = keyed->key;
	return 0;
}

void region_destroy(struct region *region)
{
	if (!object_inherited(&region->keyed.object)) {
		key_withdraw(region->keyed.key);
		locked_bytes -= region->locked_bytes;
	}
	destroy_keyed(&region->keyed);
}

int command_dereg_mr(struct command *command)
{
	const struct ib_uverbs_dereg_mr *in = command->in;
	struct region *region = object_find(command->context, in->mr_handle, OBJECT_REGION);

	if (!region)
		return -EINVAL;
	if (region->keyed.object.users)
		return refuse(-EBUSY, "ibv_dereg_mr: %u windows are still bound to the region",
			      region->keyed.object.users);
	region_destroy(region);
	return 0;
}

int command_alloc_mw(struct command *command)
{
	const struct ib_uverbs_alloc_mw *in = command->in;
	struct ib_uverbs_alloc_mw_resp *out = command->out;
	struct keyed *keyed;
	int rc;

	if (in->mw_type != IBV_MW_TYPE_1 && in->mw_type != IBV_MW_TYPE_2)
		return -EINVAL;
	rc = create_keyed(command, in->pd_handle, OBJECT_WINDOW, sizeof(struct window), &keyed);
	if (rc)
		return rc;
	container_of(keyed, struct window, keyed)->type = in->mw_type;
	out->mw_handle = keyed->object.handle;
	out->rkey = keyed->key;
	return 0;
}

static void unbind(struct window *window)
{
	if (!window->region)
		return;
	if (!object_inherited(&window->keyed.object)) {
		key_withdraw(window->keyed.key);
		windows_on_qps -= window->type == IBV_MW_TYPE_2;
	}
	window->region->keyed.object.users--;
	window->region = NULL;
}

void window_destroy(struct window *window)
{
	unbind(window);
	destroy_keyed(&window->keyed);
}

int command_dealloc_mw(struct command *command)
{
	const struct ib_uverbs_dealloc_mw *in = command->in;
	struct window *window = object_find(command->context, in->mw_handle, OBJECT_WINDOW);

	if (!window)
		return -EINVAL;
	window_destroy(window);
	return 0;
}

/* NULL if the window may be bound. */
static const char *binding_fault(const struct window *window, const struct window_binding *binding)
{
	const struct segment_key *region = entry_of(binding->region_key);
	struct access range = {
		.start = binding->start,
		.size = binding->size,
		.key = binding->region_key,
		.domain = binding->domain,
	};

	if (!window || window->keyed.domain->handle != binding->domain)
		return "there is no such window in the queue pair's protection domain";
	if (binding->rights &
	    ~(uint32_t)(ACCESS_REMOTE | IBV_ACCESS_ZERO_BASED | IBV_ACCESS_LOCAL_WRITE))
		return "it has unknown access flags";
	if (window->type == IBV_MW_TYPE_2 && window->region)
		return "a type 2 window must be invalidated before it is bound again";
	if (!binding->size)
		return window->type == IBV_MW_TYPE_2 ? "a type 2 window cannot be empty" : NULL;
	switch (key_check(region, &range)) {
	case KEY_OK:
		break;
	case KEY_BEFORE:
	case KEY_AFTER:
		return "the window does not lie within its region";
	default:
		return "there is no such region in the queue pair's protection domain";
	}
	if (!(region->access & IBV_ACCESS_MW_BIND))
		return "its region lacks IBV_ACCESS_MW_BIND";
	if ((binding->rights & RIGHTS_THAT_WRITE) && !(region->access & IBV_ACCESS_LOCAL_WRITE))
		return "a writable window needs a region with IBV_ACCESS_LOCAL_WRITE";
	return NULL;
}

bool window_bind(const struct window_binding *binding)
{
	struct window *window = key_owner(binding->window_key, OBJECT_WINDOW);
	const struct segment_key *region = entry_of(binding->region_key);
	const char *fault = binding_fault(window, binding);

	if (fault)
		return refuse(false, "QP %#x: cannot bind window %#x: %s", binding->qpn,
			      binding->window_key, fault);
	unbind(window);
	window->keyed.key = (window->keyed.key & ~(uint32_t)KEY_TAG) | (binding->new_key & KEY_TAG);
	if (!binding->size)
		return true;
	window->region = key_owner(binding->region_key, OBJECT_REGION);
	window->region->keyed.object.users++;
	windows_on_qps += window->type == IBV_MW_TYPE_2;
	key_publish(window->keyed.key,
		    &(struct segment_key){
			    .domain = binding->domain,
			    .access = (binding->rights & ACCESS_REMOTE) |
				      (region->access & IBV_ACCESS_ON_DEMAND),
			    .qpn = window->type == IBV_MW_TYPE_2 ? binding->qpn : 0,
			    .start = binding->rights & IBV_ACCESS_ZERO_BASED ? 0 : binding->start,
			    .size = binding->size,
			    .address = key_address(region, binding->start),
			    .window = true,
		    });
	return true;
}

bool window_invalidate(uint32_t key, uint32_t domain, uint32_t qpn)
{
	struct window *window = key_owner(key, OBJECT_WINDOW);

	if (!window || window->type != IBV_MW_TYPE_2 || window->keyed.key != key ||
	    window->keyed.domain->handle != domain)
		return refuse(false,
			      "QP %#x: cannot invalidate key %#x, which names no type 2 window in "
			      "its protection domain",
			      qpn, key);
	unbind(window);
	return true;
}

void windows_leave_qp(uint32_t qpn)
{
	if (!windows_on_qps)
		return;
	map_for_each (entry, &owner_by_index) {
		struct object *owner = (struct object *)entry->value;

		if (owner->type == OBJECT_WINDOW && engine.segment->keys[entry->key].qpn == qpn)
			unbind((struct window *)owner);
	}
}
