/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The credits of one connection. A request spends one, which its receiver holds while it works on
 * the request, then owes, and returns in the envelope of whatever it sends next. Answers and NOOPs
 * are free, so credits can always go home.
 */
#pragma once

#include "base/util.h"

struct window {
	unsigned depth, high_water;
	unsigned credits;    /* ours to spend */
	unsigned held, owed; /* the peer's */
};

/* The high water mark follows the depth that was agreed, not the one that we offered. */
static inline struct window window_open(unsigned depth, unsigned high_water)
{
	return (struct window){
		.depth = depth,
		.high_water =
			high_water && high_water < depth ? high_water : DIV_ROUND_UP(depth, 2),
		.credits = depth,
	};
}

/* False if the peer returns more than we have spent. */
static inline bool window_refill(struct window *window, unsigned returned)
{
	window->credits += returned;
	return window->credits <= window->depth;
}

/* For a request that has come. False if the peer had no credit for it. */
static inline bool window_hold(struct window *window)
{
	return ++window->held + window->owed <= window->depth;
}

static inline void window_owe(struct window *window)
{
	window->held--;
	window->owed++;
}

/* Returns the credits for an envelope. */
static inline unsigned window_repay(struct window *window)
{
	unsigned owed = window->owed;

	window->owed = 0;
	return owed;
}

/* Whether to send one, given that nothing else can leave. Also when the peer is left with none. */
static inline bool window_needs_noop(const struct window *window)
{
	return window->owed >= window->high_water ||
	       (window->owed && window->owed + window->held == window->depth);
}
