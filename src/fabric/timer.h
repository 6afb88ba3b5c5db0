/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* libevent's timers, in plain units. */
#pragma once

#include <event2/event.h>
#include <stdint.h>

/* Starts the timer, or moves it if it is running. */
static inline void timer_start_us(struct event *timer, uint64_t delay_us)
{
	struct timeval delay = { .tv_sec = (time_t)(delay_us / 1000000),
				 .tv_usec = (suseconds_t)(delay_us % 1000000) };

	evtimer_add(timer, &delay);
}

static inline void timer_start_ms(struct event *timer, uint64_t delay_ms)
{
	timer_start_us(timer, delay_ms * 1000);
}
