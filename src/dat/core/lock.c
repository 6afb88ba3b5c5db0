/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "dat/core/lock.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void dapl_futex_wait(_Atomic uint32_t *word, uint32_t value, const struct timespec *timeout)
{
	int saved_errno = errno;

	syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, timeout, NULL, 0);
	errno = saved_errno;
}

void dapl_futex_wake(_Atomic uint32_t *word, int sleepers)
{
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, sleepers, NULL, NULL, 0);
}

/* The failed attempt may have overwritten WANTED, so this must put it back whatever happens. */
void dapl_lock_contended(struct dapl_lock *lock)
{
	while (atomic_exchange_explicit(&lock->word, DAPL_LOCK_WANTED, memory_order_acquire))
		dapl_futex_wait(&lock->word, DAPL_LOCK_WANTED, NULL);
}

void dapl_unlock_contended(struct dapl_lock *lock)
{
	dapl_futex_wake(&lock->word, 1);
}
