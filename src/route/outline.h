/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What routing makes of a fabric's cabling, and what looks wrong with it. */
#pragma once

#include "route/shape.h"

enum route_oddity_kind {
	ROUTE_ODD_ISLAND,	 /* `found` switches are cut off from the largest part */
	ROUTE_ODD_SLOW_CABLE,	 /* `found` and `usual` are Mb/s */
	ROUTE_ODD_FEW_UPLINKS,	 /* fewer than is usual on the switch's level */
	ROUTE_ODD_UNEVEN_CABLES, /* `found` to one switch above, `usual` to another */
	ROUTE_ODD_LEVEL_CABLE,	 /* between two switches of one level */
	ROUTE_ODD_LOOPBACK,
	ROUTE_ODD_SPINE_HOSTS, /* `found` adapters above the leaves */
	ROUTE_ODD_COUNT,
};

struct route_oddity {
	enum route_oddity_kind kind;
	uint32_t port; /* port 0 where the switch as a whole is meant */
	uint32_t found, usual;
};

struct route_outline {
	enum route_shape_kind kind;
	uint32_t switches, adapters;
	uint32_t cables;       /* between switches */
	uint32_t *level_sizes; /* for a tree, leaves first */
	uint32_t level_count;
	struct route_oddity *oddities;
	size_t oddity_count, oddity_capacity;
};

/* Only ports with LIDs count. Returns 0 or -ENOMEM; either way the outline is to be freed. */
int route_outline_draw(struct route_outline *outline, const struct topo *topo);
void route_outline_free(struct route_outline *outline);
