/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The data path's lock. It does what a pthread mutex does, but inline, in a tenth of the
 * instructions. Starts as zeros.
 */
#pragma once

#include "base/util.h"

#include <stdatomic.h>
#include <time.h>

enum {
	DAPL_LOCK_FREE,
	DAPL_LOCK_HELD,
	DAPL_LOCK_WANTED
};

struct dapl_lock {
	_Atomic uint32_t word;
};

/* Sleeps while the word holds `value`, until woken or for `timeout`, which may be NULL. */
void dapl_futex_wait(_Atomic uint32_t *word, uint32_t value, const struct timespec *timeout);
void dapl_futex_wake(_Atomic uint32_t *word, int sleepers);

__attribute__((cold)) void dapl_lock_contended(struct dapl_lock *lock);
__attribute__((cold)) void dapl_unlock_contended(struct dapl_lock *lock);

static inline void dapl_lock(struct dapl_lock *lock)
{
	if (unlikely(atomic_exchange_explicit(&lock->word, DAPL_LOCK_HELD, memory_order_acquire)))
		dapl_lock_contended(lock);
}

static inline bool dapl_try_lock(struct dapl_lock *lock)
{
	uint32_t expected = DAPL_LOCK_FREE;

	return atomic_compare_exchange_strong_explicit(&lock->word, &expected, DAPL_LOCK_HELD,
						       memory_order_acquire, memory_order_relaxed);
}

static inline void dapl_unlock(struct dapl_lock *lock)
{
	if (unlikely(atomic_exchange_explicit(&lock->word, DAPL_LOCK_FREE, memory_order_release) ==
		     DAPL_LOCK_WANTED))
		dapl_unlock_contended(lock);
}

static inline void dapl_unlock_at_exit(struct dapl_lock *const *lock)
{
	dapl_unlock(*lock);
}

/* Holds the lock until the enclosing block ends. */
#define DAPL_HOLD(lock)                                                                            \
	struct dapl_lock *const held_lock __attribute__((cleanup(dapl_unlock_at_exit))) = (lock);  \
	dapl_lock(held_lock)
