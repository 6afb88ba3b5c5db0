/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the counters have done over time, in a bounded amount of memory. Reads no clock. */
#pragma once

#include "sm/monitor/counters.h"

enum {
	HISTORY_BYTES_MAX = 64 << 20,
	HISTORY_FRAMES_MAX = 360, /* in each span */
	HISTORY_COARSE_MS = 4 * 60 * 1000,
	HISTORY_QUIET_MS = 5 * 60 * 1000, /* after which errors no longer count as rising */
};

enum history_span {
	HISTORY_FINE, /* a frame for each round */
	HISTORY_COARSE,
	HISTORY_SPAN_COUNT
};

/* Means since the frame before; NaN if the port did not answer. */
struct history_sample {
	float sent_bytes_per_s, received_bytes_per_s, wait_ticks_per_s;
	float errors; /* a count */
};

struct history_frame {
	int64_t time_ms; /* since 1970 */
	uint32_t port_count;
	struct history_sample ports[];
};

/* A port's errors since it was last quiet. */
struct history_rise {
	uint64_t last_ms;
	uint64_t count;
	uint32_t counters; /* a bit for each that rose */
};

/* Starts as zeros. */
struct history {
	struct history_ring {
		struct history_frame *frames[HISTORY_FRAMES_MAX];
		size_t first, count, bytes;
		struct sm_counter_round *last; /* where the next frame starts */
	} spans[HISTORY_SPAN_COUNT];
	struct history_rise *rises;
	size_t rise_capacity;
};

void history_free(struct history *history);

/* Takes its own references to the round. */
void history_add(struct history *history, struct sm_counter_round *round, int64_t wall_ms);

/* From the oldest frame, number 0. NULL if the frame has nothing on that port. */
const struct history_sample *history_sample(const struct history *history, enum history_span span,
					    size_t frame, uint32_t port, int64_t *time_ms);

/* These give NULL if there is nothing on that port. */
const struct history_sample *history_latest(const struct history *history, uint32_t port);
const struct sm_port_counters *history_totals(const struct history *history, uint32_t port);
const struct history_rise *history_rising(const struct history *history, uint32_t port);

/* The sum of the counters that point at a bad cable. Others also rise when a good one is pulled. */
uint64_t history_cable_errors(const struct sm_port_counters *counters);
