/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "console/model/history.h"

#include "base/array.h"

#include <math.h>
#include <stdlib.h>

static const enum sm_counter cable_errors[] = {
	SM_COUNTER_SYMBOL_ERRORS,    SM_COUNTER_LINK_RECOVERIES, SM_COUNTER_RCV_ERRORS,
	SM_COUNTER_INTEGRITY_ERRORS, SM_COUNTER_BUFFER_OVERRUNS,
};

uint64_t history_cable_errors(const struct sm_port_counters *counters)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < ARRAY_SIZE(cable_errors); i++)
		sum += counters->totals[cable_errors[i]];
	return sum;
}

static size_t frame_size(uint32_t port_count)
{
	return sizeof(struct history_frame) + port_count * sizeof(struct history_sample);
}

static void drop_oldest(struct history_ring *ring)
{
	struct history_frame *frame = ring->frames[ring->first];

	ring->bytes -= frame_size(frame->port_count);
	ring->first = (ring->first + 1) % HISTORY_FRAMES_MAX;
	ring->count--;
	free(frame);
}

void history_free(struct history *history)
{
	for (size_t span = 0; span < HISTORY_SPAN_COUNT; span++) {
		while (history->spans[span].count)
			drop_oldest(&history->spans[span]);
		sm_counter_round_release(history->spans[span].last);
	}
	free(history->rises);
	*history = (struct history){ 0 };
}

static struct history_sample measure(const struct sm_port_counters *before,
				     const struct sm_port_counters *now)
{
	float per_s;

	if (!before->sampled_ms || now->sampled_ms <= before->sampled_ms)
		return (struct history_sample){ NAN, NAN, NAN, NAN };
	per_s = 1000.0F / (float)(now->sampled_ms - before->sampled_ms);
#define RISE(counter) (float)(now->totals[counter] - before->totals[counter])
	return (struct history_sample){
		RISE(SM_COUNTER_XMIT_WORDS) * 4 * per_s,
		RISE(SM_COUNTER_RCV_WORDS) * 4 * per_s,
		RISE(SM_COUNTER_XMIT_WAIT) * per_s,
		(float)(history_cable_errors(now) - history_cable_errors(before)),
	};
#undef RISE
}

static void add_frame(struct history_ring *ring, const struct sm_counter_round *round,
		      int64_t wall_ms)
{
	uint32_t count = MIN(round->port_count, ring->last->port_count);
	struct history_frame *frame;

	while (ring->count == HISTORY_FRAMES_MAX ||
	       (ring->count &&
		ring->bytes + frame_size(count) > HISTORY_BYTES_MAX / HISTORY_SPAN_COUNT))
		drop_oldest(ring);
	frame = malloc(frame_size(count));
	if (!frame)
		return;
	frame->time_ms = wall_ms;
	frame->port_count = count;
	for (uint32_t port = 0; port < count; port++)
		frame->ports[port] = measure(&ring->last->ports[port], &round->ports[port]);
	ring->frames[(ring->first + ring->count++) % HISTORY_FRAMES_MAX] = frame;
	ring->bytes += frame_size(count);
}

static void note_rises(struct history *history, const struct sm_counter_round *before,
		       const struct sm_counter_round *round)
{
	uint32_t count = MIN(round->port_count, before->port_count);

	if (array_reserve(history->rises, history->rise_capacity, count))
		return;
	for (uint32_t port = 0; port < count; port++) {
		struct history_rise *rise = &history->rises[port];

		if (rise->count && round->finished_ms - rise->last_ms >= HISTORY_QUIET_MS)
			*rise = (struct history_rise){ 0 };
		/* What a port held when it was first read may be years old. */
		for (size_t i = 0; before->ports[port].sampled_ms && i < ARRAY_SIZE(cable_errors);
		     i++) {
			uint64_t more = round->ports[port].totals[cable_errors[i]] -
					before->ports[port].totals[cable_errors[i]];

			if (!more)
				continue;
			rise->last_ms = round->finished_ms;
			rise->count += more;
			rise->counters |= 1U << cable_errors[i];
		}
	}
}

void history_add(struct history *history, struct sm_counter_round *round, int64_t wall_ms)
{
	if (history->spans[HISTORY_FINE].last)
		note_rises(history, history->spans[HISTORY_FINE].last, round);
	for (size_t span = 0; span < HISTORY_SPAN_COUNT; span++) {
		struct history_ring *ring = &history->spans[span];

		if (ring->last && span == HISTORY_COARSE &&
		    round->finished_ms - ring->last->finished_ms < HISTORY_COARSE_MS)
			continue;
		if (ring->last)
			add_frame(ring, round, wall_ms);
		round->references++;
		sm_counter_round_release(ring->last);
		ring->last = round;
	}
}

const struct history_sample *history_sample(const struct history *history, enum history_span span,
					    size_t index, uint32_t port, int64_t *time_ms)
{
	const struct history_ring *ring = &history->spans[span];
	const struct history_frame *frame;

	if (index >= ring->count)
		return NULL;
	frame = ring->frames[(ring->first + index) % HISTORY_FRAMES_MAX];
	*time_ms = frame->time_ms;
	return port < frame->port_count && !isnan(frame->ports[port].errors) ? &frame->ports[port]
									     : NULL;
}

const struct history_sample *history_latest(const struct history *history, uint32_t port)
{
	int64_t time_ms;

	return history_sample(history, HISTORY_FINE, history->spans[HISTORY_FINE].count - 1, port,
			      &time_ms);
}

const struct sm_port_counters *history_totals(const struct history *history, uint32_t port)
{
	const struct sm_counter_round *round = history->spans[HISTORY_FINE].last;

	return round && port < round->port_count && round->ports[port].sampled_ms
		       ? &round->ports[port]
		       : NULL;
}

const struct history_rise *history_rising(const struct history *history, uint32_t port)
{
	return port < history->rise_capacity && history->rises[port].count ? &history->rises[port]
									   : NULL;
}
