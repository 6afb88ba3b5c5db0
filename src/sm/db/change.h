/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the SA keeps in the database, as a list of changes. Nothing here touches SQLite. */
#pragma once

#include "ib/sa.h"

enum smdb_kind {
	SMDB_GROUP,
	SMDB_MEMBER,
	SMDB_SERVICE,
	SMDB_SUBSCRIPTION,
	SMDB_KIND_COUNT,
};

/* Named by the record's MGID. */
struct smdb_group {
	struct umad_sa_mcmember_record record;
	uint64_t creator; /* a port GUID, or 0 if the policy declares the group */
};

/* Named by its first two fields. */
struct smdb_member {
	uint8_t mgid[IB_GID_SIZE];
	uint64_t port_guid;
	uint64_t requester; /* the port that asked: another one in a proxy join */
	uint8_t join_state;
};

/* Named by the record's ID, GID and P_Key. */
struct smdb_service {
	struct ib_service_record record;
	uint64_t requester;
	int64_t expires_ms; /* since 1970, or 0 for never */
};

/* Named by its first two fields. */
struct smdb_subscription {
	uint64_t port_guid;
	uint16_t number;
	struct ib_inform_info info;
	uint16_t pkey; /* of the request, and so of the reports */
	uint8_t sl;
	bool trusted;
};

struct smdb_change {
	enum smdb_kind kind;
	bool removed;
	union {
		struct smdb_group group;
		struct smdb_member member;
		struct smdb_service service;
		struct smdb_subscription subscription;
	};
};

/* Stored in order, and all or none. Starts as zeros. */
struct smdb_batch {
	struct smdb_change *changes;
	size_t count, capacity;
	bool complete; /* it replaces everything that earlier batches stored */
};
