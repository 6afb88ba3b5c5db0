/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Takes the place of libc's clock, for libevent too, so that timeouts cost no time. */
#include "base/clock.h"
#include "fuzz.h"

#include <sys/syscall.h>
#include <unistd.h>

static uint64_t now_ns = 1000 * NS_PER_S;

int clock_gettime(clockid_t clock, struct timespec *time)
{
	if (clock != CLOCK_MONOTONIC && clock != CLOCK_MONOTONIC_COARSE)
		return (int)syscall(SYS_clock_gettime, clock, time);
	*time = clock_timespec(now_ns);
	return 0;
}

void fuzz_clock_reset(void)
{
	now_ns = 1000 * NS_PER_S;
}

void fuzz_clock_advance(uint64_t ms)
{
	now_ns += ms * NS_PER_MS;
}
