/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Members of the default partition that are `isolated`. To make a port limited there keeps only
 * other limited members from it. So where every adapter is a full member, they all become limited,
 * and a copy of the partition without the isolated ports takes its place at index 0.
 */
#include "sm/policy/partitions.h"

#include "base/array.h"

#include <errno.h>
#include <stdio.h>

/* An IP group is named after its partition, so both have one. Any other can be in only one. */
static int share_groups(struct sm_partition *from, struct sm_partition *to)
{
	size_t kept = 0;

	if (array_reserve(to->groups, to->group_capacity, from->group_count))
		return -ENOMEM;
	for (size_t i = 0; i < from->group_count; i++) {
		struct sm_group_spec *group = &to->groups[to->group_count++];

		*group = from->groups[i];
		if (!sm_mgid_is_ip(group->mgid))
			continue;
		from->groups[kept++] = *group;
		group->mgid[4] = (to->pkey | IB_PKEY_FULL) >> 8;
		group->mgid[5] = (uint8_t)to->pkey;
	}
	from->group_count = kept;
	return 0;
}

static int override_isolated(struct sm_partitions *partitions, struct sm_partition *partition,
			     enum sm_membership membership)
{
	map_for_each (entry, &partitions->isolated) {
		if (map_put(&partition->by_guid, entry->key,
			    sm_partitions_entry(partitions, membership)))
			return -ENOMEM;
	}
	return 0;
}

static int move_hosts(struct sm_partitions *partitions)
{
	struct sm_partition *usual, *hosts;

	if (array_reserve(partitions->items, partitions->capacity, partitions->count + 1) ||
	    map_put(&partitions->by_pkey, SM_PKEY_HOSTS, partitions->count))
		return -ENOMEM;
	usual = &partitions->items[0];
	hosts = &partitions->items[partitions->count++];
	*hosts = (struct sm_partition){ "Hosts", SM_PKEY_HOSTS, usual->sl, .index0 = true,
					.self = sm_partitions_entry(partitions, SM_MEMBER_FULL) };
	usual->index0 = false;
	for (int type = IB_NODE_ADAPTER; type <= IB_NODE_ROUTER; type++) {
		hosts->by_type[type] = usual->by_type[type];
		if (type != IB_NODE_SWITCH)
			usual->by_type[type] = (usual->by_type[type] & ~(uint32_t)SM_MEMBER_BOTH) |
					       SM_MEMBER_LIMITED;
	}
	map_for_each (entry, &usual->by_guid) {
		if (map_put(&hosts->by_guid, entry->key, entry->value))
			return -ENOMEM;
	}
	return share_groups(usual, hosts) ?: override_isolated(partitions, hosts, SM_MEMBER_NONE);
}

int sm_partitions_isolate(struct sm_partitions *partitions, struct error *error)
{
	bool open = partitions->items[0].by_type[IB_NODE_ADAPTER] & SM_MEMBER_FULL;

	if (!partitions->isolated.count)
		return 0;
	if (open && sm_partitions_find(partitions, SM_PKEY_HOSTS))
		return error_set(
			error, -EINVAL,
			"isolating a port needs the P_Key 0x%04x for the other hosts; give the "
			"partition '%s' another",
			SM_PKEY_HOSTS, sm_partitions_find(partitions, SM_PKEY_HOSTS)->name);
	if ((open && move_hosts(partitions)) ||
	    override_isolated(partitions, &partitions->items[0], SM_MEMBER_LIMITED))
		return error_set(error, -ENOMEM, "out of memory");
	return 0;
}
