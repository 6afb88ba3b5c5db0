/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Partitions, as partitions.conf declares them. Any number of threads may read a finished set. */
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "ib/link.h"

enum {
	SM_PKEY_DEFAULT = 0x7fff,
	SM_PKEY_HOSTS = 0x7ffe, /* see isolation.c */
	SM_PARTITION_NAME_SIZE = 64,
	SM_PARTITION_GROUPS_MAX = 1024,
};

/* Bits: a port that is `both` has the key twice in its table. */
enum sm_membership {
	SM_MEMBER_NONE,
	SM_MEMBER_LIMITED,
	SM_MEMBER_FULL,
	SM_MEMBER_BOTH
};

/* A multicast group that exists without members. MTU and rate are the SA's codes. */
struct sm_group_spec {
	uint8_t mgid[16]; /* complete: with its scope and, in an IPoIB group, the P_Key */
	uint32_t qkey;
	uint32_t flow_label;
	uint8_t mtu, rate, sl, scope, traffic_class;
	bool broadcast; /* the partition's IPoIB broadcast group */
};

struct sm_partition {
	char name[SM_PARTITION_NAME_SIZE];
	uint16_t pkey; /* without the membership bit */
	uint8_t sl;
	bool implied; /* no rule has named its P_Key, so one was chosen */
	bool index0;  /* goes first in its members' tables */
	struct sm_group_spec *groups;
	size_t group_count, group_capacity;

	/* Read these through sm_partition_membership(). */
	uint32_t by_type[IB_NODE_ROUTER + 1];
	uint32_t self;
	struct map by_guid;
};

/* Starts as zeros. The default partition always exists, and comes first. */
struct sm_partitions {
	struct sm_partition *items;
	size_t count, capacity;
	struct map by_pkey;
	struct map isolated; /* port GUIDs */
	uint32_t serial;     /* of the last member: a later one overrides an earlier */
};

/*
 * Reads a file's rules. With NULL, or a text without rules, every port is a full member of the
 * default partition, which has an IPoIB group. A second call adds more rules. After a failure the
 * set can only be freed.
 */
int sm_partitions_parse(struct sm_partitions *partitions, struct text *text, struct error *error);
void sm_partitions_free(struct sm_partitions *partitions);

/* Follows the last rule, and gives the members that are `isolated` their meaning. */
int sm_partitions_isolate(struct sm_partitions *partitions, struct error *error);

/* A membership as it is stored: below a serial number, so that it overrides all earlier ones. */
static inline uint32_t sm_partitions_entry(struct sm_partitions *partitions,
					   enum sm_membership membership)
{
	return ++partitions->serial * (SM_MEMBER_BOTH + 1) | membership;
}

static inline bool sm_mgid_is_ip(const uint8_t *mgid)
{
	return (mgid[2] == 0x40 || mgid[2] == 0x60) && mgid[3] == 0x1b;
}

/* Ignores the membership bit. NULL if there is no such partition. */
const struct sm_partition *sm_partitions_find(const struct sm_partitions *partitions,
					      uint16_t pkey);

/* What the rules make of an end port. `self` says that it is the manager's own. */
enum sm_membership sm_partition_membership(const struct sm_partition *partition, uint64_t guid,
					   enum ib_node_type type, bool self);
