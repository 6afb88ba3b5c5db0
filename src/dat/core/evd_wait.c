/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Waiting for events. The waiter sleeps on the completion channel itself, unless the adapter's
 * thread watches that, and first polls for a moment if recent waits have been short.
 */
#include "base/clock.h"
#include "dat/core/evd.h"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>

enum {
	SHORT_WAIT_SPINS = 5, /* a wait is short if it takes less than this many spins */
};

static bool is_over(const struct dapl_evd *evd)
{
	return evd->count >= evd->threshold || evd->dying || evd->interrupted || evd->overflowed;
}

static void spin(struct dapl_evd *evd, uint64_t until_ns)
{
	while (!is_over(evd) && clock_now_ns() < until_ns) {
		dapl_unlock(&evd->lock);
		sched_yield();
		dapl_lock(&evd->lock);
		dapl_evd_collect_locked(evd, evd->threshold);
	}
}

static void sleep_on_futex(struct dapl_evd *evd, const struct timespec *timeout)
{
	uint32_t wakes = evd->wakes;

	evd->sleeper = DAPL_ON_FUTEX;
	dapl_unlock(&evd->lock);
	dapl_futex_wait(&evd->wakes, wakes, timeout);
	dapl_lock(&evd->lock);
}

static void sleep_on_descriptors(struct dapl_evd *evd, const struct timespec *timeout)
{
	struct pollfd fds[] = { { evd->channel->fd, POLLIN, 0 }, { evd->wake_fd, POLLIN, 0 } };
	eventfd_t unused;

	evd->sleeper = DAPL_ON_DESCRIPTORS;
	dapl_unlock(&evd->lock);
	ppoll(fds, ARRAY_SIZE(fds), timeout, NULL);
	dapl_lock(&evd->lock);
	if (evd->sleeper == DAPL_AWAKE)
		eventfd_read(evd->wake_fd, &unused);
	evd->sleeper = DAPL_AWAKE;
	if (fds[0].revents) {
		evd->counters[DCNT_EVD_WAIT_NOTIFY]++;
		dapl_evd_notified(evd);
	}
}

/* Returns after any reason to look again. False if it cannot sleep. */
static bool sleep_once(struct dapl_evd *evd, const struct timespec *timeout)
{
	if (!evd->cq || evd->watchers) {
		sleep_on_futex(evd, timeout);
		evd->sleeper = DAPL_AWAKE;
	} else if (!evd->armed) {
		dapl_evd_arm(evd);
		return evd->armed;
	} else {
		if (evd->wake_fd < 0 && (evd->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
			return false;
		sleep_on_descriptors(evd, timeout);
	}
	return true;
}

static DAT_RETURN block(struct dapl_evd *evd, DAT_TIMEOUT timeout_us)
{
	uint64_t spin_ns = evd->object.ia->settings.spin_us * NS_PER_US;
	uint64_t start_ns = clock_now_ns(), now_ns = start_ns;
	uint64_t deadline_ns = start_ns + timeout_us * NS_PER_US;
	bool forever = timeout_us == DAT_TIMEOUT_INFINITE;

	evd->counters[DCNT_EVD_WAIT_BLOCKED]++;
	if (evd->cq && evd->spinning_pays && !evd->solicited_only)
		spin(evd, MIN(start_ns + spin_ns, deadline_ns));
	while (!is_over(evd) && ((now_ns = clock_now_ns()) < deadline_ns || forever)) {
		struct timespec left = clock_timespec(deadline_ns - now_ns);

		if (!sleep_once(evd, forever ? NULL : &left))
			return OUT_OF(DEVICE);
		dapl_evd_collect_locked(evd, evd->threshold);
	}
	evd->spinning_pays =
		now_ns == start_ns || clock_now_ns() - start_ns < SHORT_WAIT_SPINS * spin_ns;
	return DAT_SUCCESS;
}

static DAT_RETURN outcome(const struct dapl_evd *evd)
{
	if (evd->dying)
		return FAILURE(ABORT, NO_SUBTYPE);
	if (evd->interrupted)
		return BAD_STATE(EVD_UNWAITABLE);
	if (evd->count >= evd->threshold)
		return DAT_SUCCESS;
	return evd->overflowed ? FAILURE(QUEUE_FULL, NO_SUBTYPE)
			       : dapl_evd_lacks(evd, DAT_TIMEOUT_EXPIRED);
}

DAT_RETURN dapl_evd_wait(DAT_EVD_HANDLE handle, DAT_TIMEOUT timeout_us, DAT_COUNT threshold,
			 DAT_EVENT *event, DAT_COUNT *more)
{
	struct dapl_evd *evd = dapl_handle_object(handle);
	DAT_RETURN status = DAT_SUCCESS;

	if (!dapl_handle_is(handle, DAT_HANDLE_TYPE_EVD))
		return BAD_ANY_HANDLE;
	if (!event || !more)
		return event ? BAD_ARGUMENT(5) : BAD_ARGUMENT(4);
	DAPL_HOLD(&evd->lock);
	if (threshold < 1 || threshold > evd->qlen)
		return BAD_ARGUMENT(3);
	if (evd->threshold)
		return BAD_STATE(EVD_WAITER);
	evd->counters[DCNT_EVD_WAIT]++;
	evd->interrupted = evd->unwaitable;
	evd->threshold = threshold;
	dapl_evd_collect_locked(evd, threshold);
	if (!is_over(evd) && timeout_us)
		status = block(evd, timeout_us);
	if (!status)
		status = outcome(evd);
	evd->threshold = 0;
	if (!status)
		dapl_evd_pop(evd, event);
	*more = (DAT_COUNT)evd->count;
	return status;
}
