/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/sa/groups.h"

#include "base/array.h"
#include "sm/sa/reports.h"
#include "sm/sa/selector.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>

struct sa_groups {
	void *by_mgid; /* a tsearch() tree */
	struct sa_group *by_mlid[SA_MLID_COUNT];
	size_t top;

	bool is_changed[SA_MLID_COUNT];
	uint16_t changed[SA_MLID_COUNT];
	size_t changed_count;

	uint64_t *guids; /* scratch */
	size_t guid_capacity;
};

/* Declares `group`, which the body may free. */
#define for_each_group(group, sa)                                                                  \
	for (size_t index_ = 0; index_ < (sa)->groups->top; index_++)                              \
		for (struct sa_group *group = (sa)->groups->by_mlid[index_], *next_;               \
		     group && (next_ = group->next, true); group = next_)

static int compare_mgids(const void *a, const void *b)
{
	return memcmp(a, b, IB_GID_SIZE);
}

struct sa_groups *sa_groups_create(void)
{
	return calloc(1, sizeof(struct sa_groups));
}

static void free_group(void *pointer)
{
	struct sa_group *group = pointer;

	list_for_each_safe (struct sa_member, member, &group->members, group_link)
		free(member);
	map_clear(&group->by_guid);
	free(group);
}

void sa_groups_destroy(struct sa_groups *groups)
{
	if (!groups)
		return;
	tdestroy(groups->by_mgid, free_group);
	free(groups->guids);
	free(groups);
}

struct sa_group *sa_group_find(const struct sa *sa, const uint8_t mgid[IB_GID_SIZE])
{
	struct sa_group **found = tfind(mgid, &sa->groups->by_mgid, compare_mgids);

	return found ? *found : NULL;
}

struct sa_group *sa_groups_at(const struct sa *sa, size_t index)
{
	return sa->groups->by_mlid[index];
}

size_t sa_groups_top(const struct sa *sa)
{
	return sa->groups->top;
}

static size_t mlid_index(const struct umad_sa_mcmember_record *record)
{
	return (uint16_t)(be16toh(record->mlid) - IB_LID_MULTICAST_BASE);
}

/* IPv6 gives each host such a group, ff1S:601b:PKEY::1:ffXX:XXXX, so a large subnet runs out. */
static bool is_solicited_node(const uint8_t mgid[IB_GID_SIZE])
{
	return (ib_gid_prefix(mgid) & 0xfff0ffff0000ffff) == 0xff10601b00000000 &&
	       ib_gid_guid(mgid) >> 24 == 0x1ff;
}

static bool may_share_mlid(const struct sa_group *group, const uint8_t mgid[IB_GID_SIZE])
{
	return group && is_solicited_node(group->record.mgid) &&
	       ib_gid_prefix(group->record.mgid) == ib_gid_prefix(mgid);
}

uint16_t sa_groups_choose_mlid(struct sa *sa, const struct umad_sa_mcmember_record *record)
{
	struct sa_groups *groups = sa->groups;
	size_t capacity = sa->snapshot ? sa->snapshot->multicast_capacity : SA_MLID_COUNT;

	if (mlid_index(record) < capacity && !groups->by_mlid[mlid_index(record)])
		return be16toh(record->mlid);
	if (sa->policy->config.consolidate_ipv6_snm_req && is_solicited_node(record->mgid)) {
		for (size_t i = 0; i < groups->top; i++) {
			if (may_share_mlid(groups->by_mlid[i], record->mgid))
				return (uint16_t)(IB_LID_MULTICAST_BASE + i);
		}
	}
	for (size_t i = 0; i < capacity; i++) {
		if (!groups->by_mlid[i])
			return (uint16_t)(IB_LID_MULTICAST_BASE + i);
	}
	return 0;
}

static struct smdb_change group_change(const struct sa_group *group, bool removed)
{
	return (struct smdb_change){ SMDB_GROUP, removed,
				     .group = { group->record,
						group->creator ? group->creator->guid : 0 } };
}

static struct smdb_change member_change(const struct sa_member *member)
{
	struct smdb_change change = { SMDB_MEMBER, !member->join_state,
				      .member = { .port_guid = member->port->guid,
						  .requester = member->requester->guid,
						  .join_state = member->join_state } };

	memcpy(change.member.mgid, member->group->record.mgid, IB_GID_SIZE);
	return change;
}

static void save_group(struct sa *sa, const struct sa_group *group, bool removed)
{
	struct smdb_change change = group_change(group, removed);

	sa_record_change(sa, &change);
}

static void mark_changed(struct sa_groups *groups, size_t index)
{
	if (!groups->is_changed[index])
		groups->changed[groups->changed_count++] = (uint16_t)index;
	groups->is_changed[index] = true;
}

struct sa_group *sa_group_create(struct sa *sa, const struct umad_sa_mcmember_record *record,
				 struct sa_client *creator)
{
	struct sa_groups *groups = sa->groups;
	struct sa_group *group = calloc(1, sizeof(*group));
	size_t index = mlid_index(record);

	if (!group)
		return NULL;
	group->record = *record;
	if (!tsearch(group, &groups->by_mgid, compare_mgids)) {
		free(group);
		return NULL;
	}
	list_init(&group->members);
	group->next = groups->by_mlid[index];
	groups->by_mlid[index] = group;
	groups->top = MAX(groups->top, index + 1);
	group->creator = creator;
	if (creator)
		creator->groups++;
	sa->stats.groups++;
	save_group(sa, group, false);
	sa_reports_post_group(sa, UMAD_SM_MGID_CREATED_TRAP, record);
	return group;
}

/* Frees a member that is left with no state. */
static void set_state(struct sa *sa, struct sa_member *member, uint8_t join_state)
{
	struct sa_group *group = member->group;
	struct smdb_change change;

	if (join_state == member->join_state)
		return;
	if (!join_state || !member->join_state)
		mark_changed(sa->groups, mlid_index(&group->record));
	group->full_members += !!(join_state & SA_JOIN_FULL);
	group->full_members -= !!(member->join_state & SA_JOIN_FULL);
	member->join_state = join_state;
	change = member_change(member);
	sa_record_change(sa, &change);
	if (join_state)
		return;
	list_remove(&member->group_link);
	list_remove(&member->port_link);
	map_remove(&group->by_guid, member->port->guid);
	member->requester->members--;
	sa->stats.members--;
	free(member);
}

static void remove_if_unused(struct sa *sa, struct sa_group *group)
{
	struct sa_group **link = &sa->groups->by_mlid[mlid_index(&group->record)];

	if (group->full_members || group->declared)
		return;
	list_for_each_safe (struct sa_member, member, &group->members, group_link)
		set_state(sa, member, 0);
	save_group(sa, group, true);
	sa_reports_post_group(sa, UMAD_SM_MGID_DESTROYED_TRAP, &group->record);
	while (*link != group)
		link = &(*link)->next;
	*link = group->next;
	tdelete(group, &sa->groups->by_mgid, compare_mgids);
	if (group->creator)
		group->creator->groups--;
	sa->stats.groups--;
	map_clear(&group->by_guid);
	free(group);
}

static struct sa_member *add_member(struct sa *sa, struct sa_group *group, uint64_t guid,
				    struct sa_client *requester)
{
	struct sa_client *port = sa_client(sa, guid);
	struct sa_member *member = malloc(sizeof(*member));

	if (!port || !member || map_put_pointer(&group->by_guid, guid, member)) {
		free(member);
		return NULL;
	}
	*member = (struct sa_member){ .group = group, .port = port, .requester = requester };
	list_append(&group->members, &member->group_link);
	list_append(&port->memberships, &member->port_link);
	requester->members++;
	sa->stats.members++;
	return member;
}

struct sa_member *sa_group_join(struct sa *sa, struct sa_group *group, uint64_t guid,
				struct sa_client *requester, uint8_t join_state)
{
	struct sa_member *member = sa_group_member(group, guid);

	assert(join_state);
	if (!member)
		member = add_member(sa, group, guid, requester);
	if (!member) {
		remove_if_unused(sa, group);
		return NULL;
	}
	member->doubted = false;
	set_state(sa, member, member->join_state | join_state);
	return member;
}

void sa_group_leave(struct sa *sa, struct sa_member *member, uint8_t join_state)
{
	struct sa_group *group = member->group;

	set_state(sa, member, member->join_state & ~join_state);
	remove_if_unused(sa, group);
}

static void declare(struct sa *sa, const struct sm_partition *partition,
		    const struct sm_group_spec *spec)
{
	struct sa_group *group = sa_group_find(sa, spec->mgid);
	uint8_t hop_limit = spec->scope == UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL ? 0 : UINT8_MAX;
	struct umad_sa_mcmember_record record = {
		.qkey = htobe32(spec->qkey),
		.mtu = sa_exactly(spec->mtu),
		.tclass = spec->traffic_class,
		.pkey = htobe16(partition->pkey | IB_PKEY_FULL),
		.rate = sa_exactly(spec->rate),
		.pkt_life = sa_exactly(sa->policy->config.subnet_timeout),
		.sl_flow_hop = umad_sa_mcm_set_sl_flow_hop(spec->sl, spec->flow_label, hop_limit),
		.scope_state = umad_sa_mcm_set_scope_state(spec->scope, 0),
	};

	memcpy(record.mgid, spec->mgid, IB_GID_SIZE);
	record.mlid = group ? group->record.mlid : htobe16(sa_groups_choose_mlid(sa, &record));
	if (!group && record.mlid)
		group = sa_group_create(sa, &record, NULL);
	if (!group) {
		log_error("there is no room for a multicast group of partition %s",
			  partition->name);
		return;
	}
	group->declared = true;
	if (memcmp(&group->record, &record, sizeof(record))) {
		group->record = record;
		save_group(sa, group, false);
	}
}

void sa_groups_apply_policy(struct sa *sa)
{
	const struct sm_partitions *partitions = &sa->policy->partitions;

	for_each_group (group, sa)
		group->declared = false;
	for (size_t i = 0; i < partitions->count && !sa->policy->config.disable_multicast; i++) {
		for (size_t j = 0; j < partitions->items[i].group_count; j++)
			declare(sa, &partitions->items[i], &partitions->items[i].groups[j]);
	}
	for_each_group (group, sa)
		remove_if_unused(sa, group);
}

void sa_groups_drop_port(struct sa *sa, struct sa_client *port)
{
	list_for_each_safe (struct sa_member, member, &port->memberships, port_link)
		sa_group_leave(sa, member, SA_JOIN_STATES);
}

static void drop_members(struct sa *sa, bool (*goes)(const struct sa *, const struct sa_member *))
{
	for_each_group (group, sa) {
		list_for_each_safe (struct sa_member, member, &group->members, group_link) {
			if (goes(sa, member))
				set_state(sa, member, 0);
		}
		remove_if_unused(sa, group);
	}
}

/* By the policy, since a port's table may lag behind it. */
static bool is_outsider(const struct sa *sa, const struct sa_member *member)
{
	const struct sm_snapshot *snapshot = sa->snapshot;
	const struct sm_partition *partition =
		sm_partitions_find(&sa->policy->partitions, be16toh(member->group->record.pkey));
	uint32_t port = sm_snapshot_find_guid(snapshot, member->port->guid);

	if (!partition || sa->policy->config.disable_multicast)
		return true;
	return port != TOPO_NONE &&
	       !sm_partition_membership(
		       partition, member->port->guid,
		       snapshot->topo->nodes[snapshot->topo->ports[port].node].type,
		       port == snapshot->local_port);
}

void sa_groups_drop_outsiders(struct sa *sa)
{
	drop_members(sa, is_outsider);
}

static bool is_doubted(const struct sa *sa UNUSED, const struct sa_member *member)
{
	return member->doubted;
}

void sa_groups_drop_doubted(struct sa *sa)
{
	drop_members(sa, is_doubted);
}

void sa_groups_doubt_members(struct sa *sa)
{
	for_each_group (group, sa) {
		list_for_each (struct sa_member, member, &group->members, group_link)
			member->doubted = true;
	}
}

static int64_t program(struct sa *sa, size_t index)
{
	struct sa_groups *groups = sa->groups;
	size_t count = 0;

	for (struct sa_group *group = groups->by_mlid[index]; group; group = group->next) {
		if (array_reserve(groups->guids, groups->guid_capacity,
				  count + group->by_guid.count))
			return -ENOMEM;
		map_for_each (entry, &group->by_guid)
			groups->guids[count++] = entry->key;
	}
	return sa->io.set_multicast(sa->io.context, (uint16_t)(IB_LID_MULTICAST_BASE + index),
				    groups->guids, count);
}

void sa_groups_program(struct sa *sa)
{
	struct sa_groups *groups = sa->groups;

	for (; groups->changed_count; groups->changed_count--) {
		size_t index = groups->changed[groups->changed_count - 1];
		int64_t ticket = program(sa, index);

		if (ticket < 0)
			return;
		sa->tree_ticket = (uint64_t)ticket;
		groups->is_changed[index] = false;
	}
}

static int restore_group(struct sa *sa, const struct smdb_group *saved)
{
	struct sa_client *creator = saved->creator ? sa_client(sa, saved->creator) : NULL;

	if (mlid_index(&saved->record) >= SA_MLID_COUNT ||
	    !(be16toh(saved->record.pkey) & ~IB_PKEY_FULL) || sa_group_find(sa, saved->record.mgid))
		return -EINVAL;
	return sa_group_create(sa, &saved->record, creator) ? 0 : -ENOMEM;
}

static int restore_member(struct sa *sa, const struct smdb_member *saved)
{
	struct sa_group *group = sa_group_find(sa, saved->mgid);
	struct sa_client *requester = sa_client(sa, saved->requester);

	if (!group || !saved->join_state || saved->join_state > SA_JOIN_STATES)
		return -EINVAL;
	if (!requester || !sa_group_join(sa, group, saved->port_guid, requester, saved->join_state))
		return -ENOMEM;
	return 0;
}

int sa_groups_restore(struct sa *sa, const struct smdb_change *change)
{
	return change->kind == SMDB_GROUP ? restore_group(sa, &change->group)
					  : restore_member(sa, &change->member);
}

static int export_members(const struct sa_group *group, struct smdb_batch *batch)
{
	list_for_each (struct sa_member, member, &group->members, group_link) {
		struct smdb_change change = member_change(member);

		if (sa_batch_add(batch, &change))
			return -ENOMEM;
	}
	return 0;
}

int sa_groups_export(const struct sa *sa, enum smdb_kind kind, struct smdb_batch *batch)
{
	for_each_group (group, sa) {
		struct smdb_change change = group_change(group, false);

		if (kind == SMDB_GROUP ? sa_batch_add(batch, &change)
				       : export_members(group, batch))
			return -ENOMEM;
	}
	return 0;
}
