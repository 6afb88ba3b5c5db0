/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The writes that take switches from one set of tables to another. They come in waves: the writes
 * of a wave may land in any order, and a wave starts when the one before is acknowledged. Then no
 * packet meets a forwarding loop on the way. A block may appear in more than one wave.
 */
#pragma once

#include "route/tables.h"

struct route_write {
	uint32_t node;
	uint16_t block;
	uint8_t ports[ROUTE_BLOCK_LIDS];
};

/* Starts as zeros. */
struct route_plan {
	struct route_write *writes;
	size_t write_count;
	size_t write_capacity;
	size_t *wave_ends; /* wave N is the writes from wave_ends[N - 1], or 0, to wave_ends[N] */
	size_t wave_count;
	size_t wave_capacity;
	uint64_t entries_changed;
};

/*
 * Replaces `plan` by the way from `installed` to `wanted` over the cables of `topo`. What
 * `installed` lacks counts as IB_PORT_NONE. Switches without a LID get no writes. Returns 0 or
 * -ENOMEM.
 */
int route_plan_build(struct route_plan *plan, const struct topo *topo,
		     const struct route_tables *installed, const struct route_tables *wanted);

/* Leaves the plan empty and usable. */
void route_plan_free(struct route_plan *plan);
