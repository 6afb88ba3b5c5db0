/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One request, from its arrival to its answer, and what a record type must provide to serve it. */
#pragma once

#include "sm/sa/state.h"

enum {
	SA_RECORD_MAX = sizeof(struct ib_service_record)
};

struct sa_request;

/* Handlers return the status of a MAD, in host order. */
struct sa_record_type {
	const char *name;
	uint16_t attribute;
	uint16_t size;		/* of a record in the answer */
	const uint16_t *widths; /* of its components in bits, up to a 0; or NULL */

	/* Get and GetTable. find() sets the range of units, and list() offers one unit's records.
	 */
	int (*find)(struct sa_request *request);
	void (*list)(struct sa_request *request, size_t unit);

	/* Set and Delete, which add one record or fail. */
	int (*set)(struct sa_request *request);
	int (*remove)(struct sa_request *request);
};

struct sa_request {
	struct list link;
	struct sa *sa;
	struct sa_client *client;
	const struct sa_record_type *type; /* NULL for an attribute that the SA does not have */
	ib_mad_addr_t from;
	size_t size;
	uint64_t components;
	bool trusted; /* it gave the SA's key */

	/* From its first turn */
	struct sm_snapshot *snapshot;
	uint32_t port; /* the requester's */
	size_t next_unit, end_unit;
	size_t resume_at;  /* list() sets this to get the same unit again in the next turn */
	size_t unit_count; /* for list(): the count of records when the unit began */
	size_t work, turn_ends;
	size_t enough;		      /* a search may stop at this many records; 0 for no limit */
	uint32_t source, destination; /* for find() to tell list() which ports were named */
	uint64_t ignored;	      /* components */
	bool has_mask;

	/* The answer */
	uint16_t status;
	struct umad_sa_packet *reply; /* `short_reply`, until a table outgrows that */
	size_t count, capacity;
	uint64_t store_ticket, tree_ticket, tree_deadline_ms;

	/* From here on a new request is not zeroed. */
	uint8_t mask[SA_RECORD_MAX]; /* the bits of the query that count */
	struct umad_sa_packet short_reply;
	struct umad_sa_packet query; /* longer than this for a MultiPathRecord */
};

extern const struct sa_record_type sa_class_port_info, sa_node_records, sa_port_info_records,
	sa_link_records, sa_switch_info_records, sa_sm_info_records, sa_guid_info_records,
	sa_pkey_records, sa_sl2vl_records, sa_vl_arbitration_records, sa_lft_records,
	sa_mft_records, sa_path_records, sa_multipath_records, sa_member_records,
	sa_service_records, sa_inform_info, sa_inform_records;

/* For the queue. */

/* NULL without memory. */
struct sa_request *sa_request_create(struct sa *sa, const struct mad_received *received);
void sa_request_destroy(struct sa_request *request);

/* Takes one turn. Returns whether the answer is ready. */
bool sa_request_step(struct sa_request *request);
void sa_request_answer(struct sa_request *request);

/* For handlers. */

/* The query's record, aligned for any of them. Handlers may change it. */
static inline void *sa_query(struct sa_request *request)
{
	return request->query.data;
}

static inline bool sa_gives(const struct sa_request *request, uint64_t components)
{
	return (request->components & components) == components;
}

/* Makes sa_matches() pass over components that the handler compares in its own way. */
void sa_ignore(struct sa_request *request, uint64_t components);

/* Whether the record equals the query in every component that the query gives. */
bool sa_matches(struct sa_request *request, const void *record);

/* Puts a record in the answer. If there is no room for it the request fails. */
void sa_add(struct sa_request *request, const void *record);

static inline void sa_offer(struct sa_request *request, const void *record)
{
	if (sa_matches(request, record))
		sa_add(request, record);
}

/* Whether a search has failed, or found all that it needs. */
static inline bool sa_is_done(const struct sa_request *request)
{
	return request->status || (request->enough && request->count >= request->enough);
}

static inline bool sa_turn_is_over(const struct sa_request *request)
{
	return request->work >= request->turn_ends;
}

/* Logs why, within limits, and returns `status`. */
int sa_refuse(struct sa_request *request, int status, const char *format, ...) PRINTF_LIKE(3, 4);
