/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What is wrong with the subnet now. */
#pragma once

#include "console/model/history.h"
#include "console/model/view.h"

/* Worst first. The names of both are published, so they stay. */
enum severity {
	SEVERITY_CRITICAL, /* something cannot be reached */
	SEVERITY_WARNING,
	SEVERITY_NOTICE, /* the operator's own doing */
	SEVERITY_COUNT,
};

enum problem_kind {
	PROBLEM_MANAGER,
	PROBLEM_NODE_DOWN,
	PROBLEM_LINK_DOWN,
	PROBLEM_DUPLICATE_GUID,
	PROBLEM_SILENT,
	PROBLEM_REFUSED,
	PROBLEM_FLAPPING,
	PROBLEM_ERRORS,
	PROBLEM_NARROW,
	PROBLEM_SLOW,
	PROBLEM_MISWIRED,
	PROBLEM_MISSING_NODE,
	PROBLEM_MISSING_LINK,
	PROBLEM_UNEXPECTED_NODE,
	PROBLEM_UNEXPECTED_LINK,
	PROBLEM_DRAINED,
	PROBLEM_DISABLED,
	PROBLEM_KIND_COUNT,
};

const char *severity_name(enum severity severity);
const char *problem_kind_name(enum problem_kind kind);

struct problem {
	enum problem_kind kind;
	enum severity severity;
	uint32_t node, port; /* either may be TOPO_NONE */
	char *text;
};

/* Starts as zeros. */
struct problems {
	struct problem *items; /* worst first */
	size_t count, capacity;
	unsigned by_severity[SEVERITY_COUNT], by_kind[PROBLEM_KIND_COUNT];
};

/* The manager's own troubles. */
enum {
	TROUBLE_UNFINISHED = 1 << 0,
	TROUBLE_DATABASE = 1 << 1,
};

/* Replaces the list. */
void problems_find(struct problems *problems, const struct view *view,
		   const struct history *history, unsigned troubles);
void problems_free(struct problems *problems);

/* For the finders. Without memory, a problem is counted and not listed. */
void problems_add(struct problems *problems, struct problem problem, const char *format, ...)
	PRINTF_LIKE(3, 4);
void problems_compare_expected(struct problems *problems, const struct view *view);
