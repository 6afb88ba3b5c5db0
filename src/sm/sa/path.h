/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Follows the forwarding tables between two ports, and describes what the path can carry. */
#pragma once

#include "sm/sa/request.h"

/* The conditions of a PathRecord or a MultiPathRecord, as a PathRecord. Its ends do not count. */
struct sa_path_query {
	const struct ibv_path_record *record;
	uint64_t components;
};

/* Comes before any sa_path_describe(). 0, or the status for a query that makes no sense. */
int sa_path_prepare(struct sa_request *request, const struct sa_path_query *query);

struct sa_path_end {
	uint32_t port;
	uint16_t lid;
};

/* Fills `path`, unless there is none that the requester may know and that meets the query. */
bool sa_path_describe(struct sa_request *request, const struct sa_path_query *query,
		      struct sa_path_end source, struct sa_path_end destination,
		      struct ibv_path_record *path);
