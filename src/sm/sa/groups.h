/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Multicast groups and their members. Each change reaches the database and the switches. */
#pragma once

#include "sm/sa/state.h"

enum {
	SA_MLID_COUNT = IB_LID_PERMISSIVE - IB_LID_MULTICAST_BASE,
	/* The states that keep a group alive. */
	SA_JOIN_FULL =
		UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER | UMAD_SA_MCM_JOIN_STATE_SEND_ONLY_FULL_MEMBER,
	SA_JOIN_STATES = 0x0f,
};

struct sa_group {
	/* First, so that a group is its MGID's key. It has no port GID and no join state. */
	struct umad_sa_mcmember_record record;
	struct sa_client *creator; /* NULL if the policy declared it */
	bool declared;		   /* and still does: it exists without members */
	struct sa_group *next;	   /* with the same MLID */
	struct list members;
	struct map by_guid;
	size_t full_members;
};

struct sa_member {
	struct sa_group *group;
	struct sa_client *port, *requester;
	struct list group_link, port_link;
	uint8_t join_state;
	bool doubted; /* it has not joined since another manager was master */
};

struct sa_groups *sa_groups_create(void);
void sa_groups_destroy(struct sa_groups *groups);

struct sa_group *sa_group_find(const struct sa *sa, const uint8_t mgid[IB_GID_SIZE]);

/* The groups at a multicast LID, counted from the first, through `next`. */
struct sa_group *sa_groups_at(const struct sa *sa, size_t index);

/* One more than the highest index that has had a group. */
size_t sa_groups_top(const struct sa *sa);

static inline struct sa_member *sa_group_member(const struct sa_group *group, uint64_t guid)
{
	return map_get_pointer(&group->by_guid, guid);
}

/* The multicast LID for a new group: the record's if that is free, else another; or 0. */
uint16_t sa_groups_choose_mlid(struct sa *sa, const struct umad_sa_mcmember_record *record);

/* Creates a group, which needs a full member at once. NULL without memory. */
struct sa_group *sa_group_create(struct sa *sa, const struct umad_sa_mcmember_record *record,
				 struct sa_client *creator);

/* Adds join states. NULL without memory, and then a group that was just created is gone. */
struct sa_member *sa_group_join(struct sa *sa, struct sa_group *group, uint64_t guid,
				struct sa_client *requester, uint8_t join_state);

/* Removes join states. With its last state goes the member, and with its last full one the group.
 */
void sa_group_leave(struct sa *sa, struct sa_member *member, uint8_t join_state);

/* Creates and updates the groups that the partitions declare, and lets go of the others. */
void sa_groups_apply_policy(struct sa *sa);

/* These remove the members that are a given port; that are not in their group's partition; ... */
void sa_groups_drop_port(struct sa *sa, struct sa_client *port);
void sa_groups_drop_outsiders(struct sa *sa);
/* ... and that have not joined again since sa_groups_doubt_members(). */
void sa_groups_drop_doubted(struct sa *sa);
void sa_groups_doubt_members(struct sa *sa);

/* Tells the manager of each multicast LID whose members have changed. */
void sa_groups_program(struct sa *sa);

int sa_groups_restore(struct sa *sa, const struct smdb_change *change);
int sa_groups_export(const struct sa *sa, enum smdb_kind kind, struct smdb_batch *batch);
