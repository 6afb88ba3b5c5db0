/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Starting a thread that signals do not reach. */
#pragma once

#include <pthread.h>
#include <signal.h>

/* Tools such as top show `name`, of up to 15 bytes. Returns 0 or a negative errno. */
static inline int thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
			       void *argument)
{
	sigset_t all, previous;
	int rc;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	rc = pthread_create(thread, NULL, run, argument);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	if (!rc)
		pthread_setname_np(*thread, name);
	return -rc;
}
