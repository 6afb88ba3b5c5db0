/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/verbs/stream.h"

enum {
	PAUSE_NS = 5000,
	LAP_BYTES = 16 << 20,
	PATIENCE_MAX = 64, /* laps of the preferred way between trials of the other */
};

static void end_lap(struct stream *stream, uint64_t now_ns)
{
	uint64_t cost = ((now_ns - stream->lap_start_ns) << 20) / stream->lap_bytes;

	if (stream->by_ring == stream->prefers_ring) {
		stream->cost = cost;
		stream->by_ring ^= !stream->laps_to_trial;
		stream->laps_to_trial -= !!stream->laps_to_trial;
	} else if (cost < stream->cost) {
		/* Perhaps by luck, so the loser soon has another turn. */
		stream->prefers_ring = stream->by_ring;
		stream->laps_to_trial = stream->patience = 1;
	} else {
		stream->by_ring = stream->prefers_ring;
		stream->laps_to_trial = stream->patience =
			MIN(4 * stream->patience + 4, PATIENCE_MAX);
	}
	stream->lap_bytes = 0;
}

bool stream_takes_ring(struct stream *stream, uint32_t size, bool ring_is_busy, uint64_t now_ns)
{
	/* A lone transfer is quickest directly, and the peer's thread need not wake for it. */
	if (!ring_is_busy && now_ns - stream->end_ns >= PAUSE_NS) {
		stream->by_ring = false;
		stream->lap_bytes = 0;
	} else if (stream->lap_bytes >= LAP_BYTES) {
		end_lap(stream, now_ns);
	}
	if (!stream->lap_bytes)
		stream->lap_start_ns = now_ns;
	if (stream->by_ring)
		stream->lap_bytes += size;
	return stream->by_ring;
}

void stream_went_directly(struct stream *stream, uint32_t size, uint64_t now_ns)
{
	stream->lap_bytes += size;
	stream->end_ns = now_ns;
}
