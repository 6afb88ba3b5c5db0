/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "route/workers.h"

#include <pthread.h>
#include <sched.h>

enum {
	THREADS_MAX = 32 /* beyond this, memory is the limit */
};

struct crew {
	route_worker_fn *worker;
	void *context;
	struct route_jobs jobs;
	atomic_int rc;
};

static void *work(void *argument)
{
	struct crew *crew = argument;
	int rc = crew->worker(crew->context, &crew->jobs);

	if (rc)
		atomic_store(&crew->rc, rc);
	return NULL;
}

static unsigned processor_count(void)
{
	cpu_set_t allowed;

	return sched_getaffinity(0, sizeof(allowed), &allowed) ? 1 : (unsigned)CPU_COUNT(&allowed);
}

int route_workers_run(unsigned threads, unsigned job_count, route_worker_fn *worker, void *context)
{
	struct crew crew = { .worker = worker, .context = context, .jobs.count = job_count };
	pthread_t helpers[THREADS_MAX];
	unsigned started = 0;

	if (!job_count)
		return 0;
	if (!threads)
		threads = processor_count();
	threads = MIN(MIN(threads, job_count), THREADS_MAX);

	/* The jobs of a thread that does not start fall to the others. */
	while (started + 1 < threads && !pthread_create(&helpers[started], NULL, work, &crew))
		started++;
	work(&crew);
	while (started)
		pthread_join(helpers[--started], NULL);
	return atomic_load(&crew.rc);
}
