/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/mad/window.h"

#include "base/array.h"
#include "base/list.h"

#include <errno.h>
#include <stdlib.h>

/* Queues are linked by index plus one, so that zeros mean empty and arrays may move. */
struct fifo {
	uint32_t head, tail;
};

struct run {
	struct mad_request request;
	uint32_t count;
	uint32_t next;
};

struct lane {
	struct fifo runs;
	uint32_t next_ready;
	uint16_t in_flight;
	uint8_t abandoned; /* in a row */
	bool ready;
};

struct slot {
	struct mad_attempt attempt;
	struct list link; /* in `flying`, by deadline, or in `spare` */
	uint64_t deadline_ms;
	bool flying;
};

struct mad_window {
	struct mad_limits limits;
	struct slot slots[MAD_WINDOW_MAX]; /* by the low bits of the transaction ID */
	struct list flying, spare;
	unsigned in_flight;
	uint32_t serial;

	struct lane *lanes;
	size_t lane_capacity;
	struct fifo ready; /* lanes that have both work and room */

	struct run *runs;
	size_t run_capacity;
	uint32_t run_count;
	uint32_t spare_run;
};

struct mad_window *mad_window_create(const struct mad_limits *limits)
{
	struct mad_window *window = calloc(1, sizeof(*window));

	if (!window)
		return NULL;
	list_init(&window->flying);
	list_init(&window->spare);
	for (size_t i = 0; i < MAD_WINDOW_MAX; i++)
		list_append(&window->spare, &window->slots[i].link);
	mad_window_set_limits(window, limits);
	return window;
}

void mad_window_destroy(struct mad_window *window)
{
	if (!window)
		return;
	free(window->runs);
	free(window->lanes);
	free(window);
}

void mad_window_set_limits(struct mad_window *window, const struct mad_limits *limits)
{
	assert(limits->in_flight && limits->in_flight <= MAD_WINDOW_MAX && limits->per_lane);
	window->limits = *limits;
}

static void lane_offer(struct mad_window *window, uint32_t index)
{
	struct lane *lane = &window->lanes[index];

	if (lane->ready || !lane->runs.head || lane->in_flight >= window->limits.per_lane)
		return;
	lane->ready = true;
	lane->next_ready = 0;
	if (window->ready.head)
		window->lanes[window->ready.tail - 1].next_ready = index + 1;
	else
		window->ready.head = index + 1;
	window->ready.tail = index + 1;
}

int mad_window_submit(struct mad_window *window, const struct mad_request *request, uint32_t count)
{
	uint32_t run = window->spare_run;
	struct lane *lane;

	if (!count)
		return 0;
	if (array_reserve(window->lanes, window->lane_capacity, (size_t)request->lane + 1))
		return -ENOMEM;
	if (run) {
		window->spare_run = window->runs[run - 1].next;
	} else {
		if (array_reserve(window->runs, window->run_capacity,
				  (size_t)window->run_count + 1))
			return -ENOMEM;
		run = ++window->run_count;
	}
	window->runs[run - 1] = (struct run){ .request = *request, .count = count };

	lane = &window->lanes[request->lane];
	if (!lane->runs.head && !lane->in_flight)
		lane->abandoned = 0;
	if (lane->runs.head)
		window->runs[lane->runs.tail - 1].next = run;
	else
		lane->runs.head = run;
	lane->runs.tail = run;
	lane_offer(window, request->lane);
	return 0;
}

/* Takes the first request of the lane whose turn it is. */
static struct mad_request take_request(struct mad_window *window)
{
	struct lane *lane = &window->lanes[window->ready.head - 1];
	uint32_t index = lane->runs.head;
	struct run *run = &window->runs[index - 1];
	struct mad_request request = run->request;

	window->ready.head = lane->next_ready;
	lane->ready = false;
	run->request.modifier++;
	if (!--run->count) {
		lane->runs.head = run->next;
		run->next = window->spare_run;
		window->spare_run = index;
	}
	return request;
}

static enum mad_step slot_launch(struct mad_window *window, struct slot *slot, uint64_t now_ms,
				 struct mad_attempt *attempt)
{
	slot->attempt.tid = ++window->serial * MAD_WINDOW_MAX + (uint32_t)(slot - window->slots);
	slot->deadline_ms = now_ms + window->limits.timeout_ms;
	slot->flying = true;
	list_remove(&slot->link);
	list_append(&window->flying, &slot->link);
	*attempt = slot->attempt;
	return MAD_SEND;
}

static void slot_release(struct mad_window *window, struct slot *slot)
{
	slot->flying = false;
	list_remove(&slot->link);
	list_append(&window->spare, &slot->link);
	window->in_flight--;
	window->lanes[slot->attempt.request.lane].in_flight--;
	lane_offer(window, slot->attempt.request.lane);
}

static enum mad_step step_expired(struct mad_window *window, struct slot *slot, uint64_t now_ms,
				  struct mad_attempt *attempt)
{
	struct lane *lane = &window->lanes[slot->attempt.request.lane];

	if (slot->attempt.number < window->limits.retries) {
		slot->attempt.number++;
		return slot_launch(window, slot, now_ms, attempt);
	}
	if (lane->abandoned < MAD_WINDOW_MUTE_AFTER && !slot->attempt.request.relayed)
		lane->abandoned++;
	*attempt = slot->attempt;
	slot_release(window, slot);
	return MAD_GIVE_UP;
}

enum mad_step mad_window_step(struct mad_window *window, uint64_t now_ms,
			      struct mad_attempt *attempt)
{
	struct slot *slot = list_first(&window->flying, struct slot, link);
	struct lane *lane;

	if (slot && slot->deadline_ms <= now_ms)
		return step_expired(window, slot, now_ms, attempt);
	if (!window->ready.head || window->in_flight >= window->limits.in_flight)
		return MAD_WAIT;

	*attempt = (struct mad_attempt){ .request = take_request(window) };
	lane = &window->lanes[attempt->request.lane];
	if (lane->abandoned == MAD_WINDOW_MUTE_AFTER) {
		lane_offer(window, attempt->request.lane);
		return MAD_GIVE_UP;
	}
	lane->in_flight++;
	window->in_flight++;
	lane_offer(window, attempt->request.lane);
	slot = list_first(&window->spare, struct slot, link);
	slot->attempt = *attempt;
	return slot_launch(window, slot, now_ms, attempt);
}

const struct mad_attempt *mad_window_find(const struct mad_window *window, uint32_t tid)
{
	const struct slot *slot = &window->slots[tid % MAD_WINDOW_MAX];

	return slot->flying && slot->attempt.tid == tid ? &slot->attempt : NULL;
}

void mad_window_complete(struct mad_window *window, const struct mad_attempt *attempt)
{
	window->lanes[attempt->request.lane].abandoned = 0;
	slot_release(window, &window->slots[attempt->tid % MAD_WINDOW_MAX]);
}

void mad_window_expire(struct mad_window *window, const struct mad_attempt *attempt)
{
	struct slot *slot = &window->slots[attempt->tid % MAD_WINDOW_MAX];

	slot->deadline_ms = 0;
	list_remove(&slot->link);
	list_append(window->flying.next, &slot->link);
}

uint64_t mad_window_deadline_ms(const struct mad_window *window)
{
	const struct slot *slot = list_first(&window->flying, struct slot, link);

	return slot ? slot->deadline_ms : UINT64_MAX;
}

bool mad_window_idle(const struct mad_window *window)
{
	return !window->in_flight && !window->ready.head;
}
