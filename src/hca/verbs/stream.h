/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Which way long writes and reads go when they follow each other without a pause. A cross-memory
 * call copies once but pins every page; the ring copies twice, on two cores at once. Either can be
 * much the faster, by the machine and by what else runs on it, so a stream times both. No I/O.
 */
#pragma once

#include "base/util.h"

/* Starts as zeros. */
struct stream {
	bool by_ring;
	bool prefers_ring;
	uint32_t laps_to_trial, patience;
	uint64_t lap_bytes, lap_start_ns;
	uint64_t end_ns; /* of the last that went directly */
	uint64_t cost;	 /* of the preferred way's last lap, in nanoseconds for each MiB */
};

/* Before each long request. If it says no, the request goes directly or waits for the ring. */
bool stream_takes_ring(struct stream *stream, uint32_t size, bool ring_is_busy, uint64_t now_ns);
void stream_went_directly(struct stream *stream, uint32_t size, uint64_t now_ns);
