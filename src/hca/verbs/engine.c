/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/verbs/engine.h"

#include "base/clock.h"
#include "base/random.h"
#include "fabric/shared/verbs.h"
#include "hca/control.h"
#include "hca/verbs/debt.h"
#include "hca/verbs/device.h"
#include "hca/verbs/group.h"
#include "hca/verbs/link.h"
#include "hca/verbs/memory.h"
#include "hca/verbs/qp.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

enum {
	LOCK_SPINS = 100
};

struct engine engine = {
	.lock = PTHREAD_MUTEX_INITIALIZER,
	.ready = LIST_INITIALIZER(engine.ready),
	.waiting = LIST_INITIALIZER(engine.waiting),
};

void *(*dma_copy)(void *to, const void *from, size_t size) = memcpy;

static uint64_t cookie;

void engine_lock_contended(void)
{
	engine.contenders++;
	for (unsigned spins = 0; pthread_mutex_trylock(&engine.lock); spins++) {
		if (spins == LOCK_SPINS) {
			pthread_mutex_lock(&engine.lock);
			break;
		}
		cpu_relax();
	}
	engine.contenders--;
}

void engine_finish(void)
{
	struct qp *qp;

	while ((qp = list_first(&engine.ready, struct qp, run_link))) {
		list_remove(&qp->run_link);
		qp_run(qp);
	}
	link_flush();
}

size_t engine_progress(void)
{
	size_t handled;

	if (unlikely(!engine.segment))
		return 0;
	debt_pay();
	if (unlikely(engine.backlog))
		link_resume();
	handled = link_receive();
	engine_finish();
	return handled;
}

bool engine_has_work(void)
{
	return atomic_load_explicit(&engine.backlog, memory_order_relaxed) ||
	       atomic_load_explicit(&engine.debtor, memory_order_relaxed) || link_has_packet();
}

/*
 * The child keeps the objects that are plain memory. Queue pairs and regions stay with the
 * parent, as they do on hardware, and the child joins the fabric anew when it makes its own.
 */
static void become_child(void)
{
	engine = (struct engine){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.fabric = engine.fabric,
		.generation = engine.generation + 1,
		.ready = LIST_INITIALIZER(engine.ready),
		.waiting = LIST_INITIALIZER(engine.waiting),
	};
	link_forget();
	peers_forget();
	routes_forget();
	qps_forget();
	keys_forget();
	groups_forget();
	contexts_after_fork();
}

static void set_up_process(void)
{
	void *libc_handle = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
	void *copy = libc_handle ? dlsym(libc_handle, "memcpy") : NULL;

	if (copy)
		dma_copy = copy;
	hca_at_fork(engine_lock, engine_unlock, become_child);
}

void engine_prepare(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, set_up_process);
}

static void offer_cross_memory(struct segment *segment)
{
	const char *transport = getenv("WEFT_TRANSPORT");

	engine.cross_memory = !transport || strcmp(transport, "rings") != 0;
	if (!engine.cross_memory)
		return;
	/* Yama's scope 1 admits only ancestors otherwise. Without Yama this fails, harmlessly. */
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
	cookie = random_mix(clock_now_ns() ^ engine.process);
	segment->cookie = cookie;
	segment->cookie_address = (uintptr_t)&cookie;
}

int engine_start(void)
{
	struct hca_call call = { .service = FABRIC_VERBS, .op = VERBS_ATTACH };
	const struct hca_host *host;
	struct segment *segment;
	int rc;

	if (engine.segment)
		return 0;
	host = hca_host();
	rc = host ? hca_call(&call) : -ENODEV;
	if (rc)
		return rc;
	if (call.fd_count != 1)
		return -EMFILE;
	segment = segment_map(call.fds[0], 0, segment_size());
	close(call.fds[0]);
	if (!segment)
		return -ENOMEM;
	engine.fabric = host->fabric;
	engine.process = host->view.process;
	engine.segment = segment;
	offer_cross_memory(segment);
	rc = progress_start();
	if (rc) {
		engine.segment = NULL;
		munmap(segment, segment_size());
	}
	return rc;
}
