/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Consumer notification objects: one place to hear of events on many dispatchers. */
#include "base/clock.h"
#include "dat/core/evd.h"

#include <errno.h>
#include <limits.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
	WAITER_STEP_US = 50
};

struct dapl_cno {
	struct dapl_object object;
	unsigned users;
	int fd; /* readable while `triggered` has members, or -1 */

	struct dapl_lock lock; /* of all below */
	struct list triggered;
	_Atomic uint32_t wakes;
	unsigned waiters;
	bool dying;
	DAT_OS_WAIT_PROXY_AGENT agent, due; /* an agent is called once */
	DAT_EVD_HANDLE due_evd;
};

static void wake(struct dapl_cno *cno, int waiters)
{
	cno->wakes++;
	if (cno->waiters)
		dapl_futex_wake(&cno->wakes, waiters);
}

static void trigger(struct dapl_cno *cno, struct dapl_evd *evd)
{
	if (!list_empty(&evd->triggered))
		return;
	list_append(&cno->triggered, &evd->triggered);
	wake(cno, 1);
	if (cno->fd >= 0)
		eventfd_write(cno->fd, 1);
}

void dapl_cno_notify(struct dapl_evd *evd)
{
	struct dapl_cno *cno = evd->cno;

	if (!cno || evd->disabled || !evd->count)
		return;
	DAPL_HOLD(&cno->lock);
	trigger(cno, evd);
	if (cno->agent.proxy_agent_func && !cno->due.proxy_agent_func) {
		cno->due = cno->agent;
		cno->due_evd = evd->object.handle;
		cno->agent = DAT_OS_WAIT_PROXY_AGENT_NULL;
		dapl_loop_alert(&cno->object.ia->loop);
	}
}

static void untrigger(struct dapl_cno *cno, struct dapl_evd *evd)
{
	eventfd_t unused;

	list_remove(&evd->triggered);
	if (cno->fd >= 0 && list_empty(&cno->triggered))
		eventfd_read(cno->fd, &unused);
}

void dapl_cno_withdraw(struct dapl_evd *evd)
{
	if (!evd->cno)
		return;
	DAPL_HOLD(&evd->cno->lock);
	if (!list_empty(&evd->triggered))
		untrigger(evd->cno, evd);
}

/* A program that takes one event for each notification is told again of those that are left. */
void dapl_cno_dequeued(struct dapl_evd *evd)
{
	DAPL_HOLD(&evd->cno->lock);

	if (evd->count && !evd->disabled)
		trigger(evd->cno, evd);
	else if (!list_empty(&evd->triggered))
		untrigger(evd->cno, evd);
}

int dapl_cno_attach(struct dapl_evd *evd, struct dapl_cno *cno)
{
	struct dapl_cno *old = evd->cno;

	if (cno && dapl_evd_watch(evd))
		return -ENOMEM;
	if (cno)
		cno->users++;
	dapl_lock(&evd->lock);
	dapl_cno_withdraw(evd);
	evd->cno = cno;
	dapl_cno_notify(evd);
	dapl_unlock(&evd->lock);
	if (old) {
		old->users--;
		dapl_evd_unwatch(evd);
	}
	return 0;
}

static bool take_due_agent(struct dapl_ia *ia, DAT_OS_WAIT_PROXY_AGENT *agent, DAT_EVD_HANDLE *evd)
{
	dapl_for_each (struct dapl_cno, cno, ia, CNO) {
		DAPL_HOLD(&cno->lock);

		if (cno->due.proxy_agent_func) {
			*agent = cno->due;
			*evd = cno->due_evd;
			cno->due = DAT_OS_WAIT_PROXY_AGENT_NULL;
			return true;
		}
	}
	return false;
}

/* One at a turn, so that busy agents do not keep the thread from its other work. */
void dapl_cno_run_agents(struct dapl_ia *ia)
{
	DAT_OS_WAIT_PROXY_AGENT agent;
	DAT_EVD_HANDLE evd;

	if (!take_due_agent(ia, &agent, &evd))
		return;
	ia->in_agent = true;
	dapl_unlock(&ia->lock);
	agent.proxy_agent_func(agent.instance_data, evd);
	dapl_lock(&ia->lock);
	ia->in_agent = false;
	dapl_loop_alert(&ia->loop);
}

void dapl_cno_destroy(struct dapl_cno *cno)
{
	dapl_lock(&cno->lock);
	cno->dying = true;
	wake(cno, INT_MAX);
	while (cno->waiters) {
		dapl_unlock(&cno->lock);
		usleep(WAITER_STEP_US);
		dapl_lock(&cno->lock);
	}
	dapl_unlock(&cno->lock);
	if (cno->fd >= 0)
		close(cno->fd);
	dapl_object_destroy(&cno->object);
}

static DAT_RETURN create(DAT_IA_HANDLE ia_handle, DAT_OS_WAIT_PROXY_AGENT agent, DAT_FD *fd,
			 DAT_CNO_HANDLE *handle)
{
	struct dapl_ia *ia = dapl_ia_find(ia_handle);
	struct dapl_cno *cno;

	if (!ia)
		return BAD_HANDLE(IA);
	if (!handle)
		return BAD_ARGUMENT(3);
	DAPL_HOLD(&ia->lock);
	cno = dapl_object_create(ia, DAT_HANDLE_TYPE_CNO, sizeof(*cno));
	if (!cno)
		return OUT_OF(MEMORY);
	list_init(&cno->triggered);
	cno->agent = agent;
	cno->fd = -1;
	if (fd && (*fd = cno->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0) {
		dapl_cno_destroy(cno);
		return OUT_OF(DEVICE);
	}
	*handle = cno->object.handle;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_cno_create(DAT_IA_HANDLE ia, DAT_OS_WAIT_PROXY_AGENT agent, DAT_CNO_HANDLE *handle)
{
	return create(ia, agent, NULL, handle);
}

DAT_RETURN dapl_cno_fd_create(DAT_IA_HANDLE ia, DAT_FD *fd, DAT_CNO_HANDLE *handle)
{
	return fd ? create(ia, DAT_OS_WAIT_PROXY_AGENT_NULL, fd, handle) : BAD_ARGUMENT(2);
}

DAT_RETURN dapl_cno_free(DAT_CNO_HANDLE handle)
{
	struct dapl_cno *cno = dapl_find(CNO, handle);
	bool waited_on;

	if (!cno)
		return BAD_HANDLE(CNO);
	DAPL_HOLD_IA(cno);
	dapl_lock(&cno->lock);
	waited_on = cno->waiters;
	dapl_unlock(&cno->lock);
	if (cno->users || waited_on)
		return BAD_STATE(CNO_IN_USE);
	dapl_cno_destroy(cno);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_cno_query(DAT_CNO_HANDLE handle, DAT_CNO_PARAM_MASK mask, DAT_CNO_PARAM *param)
{
	struct dapl_cno *cno = dapl_find(CNO, handle);

	if (!cno)
		return BAD_HANDLE(CNO);
	if (mask > DAT_CNO_FIELD_ALL || !param)
		return param ? BAD_ARGUMENT(2) : BAD_ARGUMENT(3);
	DAPL_HOLD(&cno->lock);
	*param = (DAT_CNO_PARAM){ dapl_ia_number(cno->object.ia), .proxy.agent = cno->agent };
	if (cno->fd >= 0) {
		param->proxy_type = DAT_PROXY_TYPE_FD;
		param->proxy.fd = cno->fd;
	} else if (cno->agent.proxy_agent_func) {
		param->proxy_type = DAT_PROXY_TYPE_AGENT;
	}
	return DAT_SUCCESS;
}

DAT_RETURN dapl_cno_modify_agent(DAT_CNO_HANDLE handle, DAT_OS_WAIT_PROXY_AGENT agent)
{
	struct dapl_cno *cno = dapl_find(CNO, handle);

	if (!cno)
		return BAD_HANDLE(CNO);
	if (cno->fd >= 0)
		return BAD_STATE(CNO_IN_USE);
	DAPL_HOLD(&cno->lock);
	cno->agent = agent;
	return DAT_SUCCESS;
}

static void block(struct dapl_cno *cno, DAT_TIMEOUT timeout_us)
{
	uint64_t deadline_ns = clock_now_ns() + timeout_us * NS_PER_US, now_ns;
	bool forever = timeout_us == DAT_TIMEOUT_INFINITE;

	cno->waiters++;
	while (list_empty(&cno->triggered) && !cno->dying &&
	       ((now_ns = clock_now_ns()) < deadline_ns || forever)) {
		struct timespec left = clock_timespec(deadline_ns - now_ns);
		uint32_t wakes = cno->wakes;

		dapl_unlock(&cno->lock);
		dapl_futex_wait(&cno->wakes, wakes, forever ? NULL : &left);
		dapl_lock(&cno->lock);
	}
	cno->waiters--;
}

DAT_RETURN dapl_cno_wait(DAT_CNO_HANDLE handle, DAT_TIMEOUT timeout_us, DAT_EVD_HANDLE *evd_handle)
{
	struct dapl_cno *cno = dapl_find(CNO, handle);
	struct dapl_evd *evd;

	if (!cno)
		return BAD_HANDLE(CNO);
	if (!evd_handle)
		return BAD_ARGUMENT(3);
	DAPL_HOLD(&cno->lock);
	block(cno, timeout_us);
	evd = list_first(&cno->triggered, struct dapl_evd, triggered);
	*evd_handle = dapl_handle_of(evd);
	if (!evd)
		return cno->dying ? BAD_STATE(CNO_DEAD) : DAT_QUEUE_EMPTY;
	untrigger(cno, evd);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_cno_trigger(DAT_CNO_HANDLE handle, DAT_EVD_HANDLE *evd)
{
	return evd ? dapl_cno_wait(handle, 0, evd) : BAD_ARGUMENT(2);
}
