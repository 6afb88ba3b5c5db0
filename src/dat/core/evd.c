/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Making, changing and freeing event dispatchers. */
#include "dat/core/evd.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
	COMPLETION_FLAGS = DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG,
	ALL_FLAGS = DAT_EVD_DEFAULT_FLAG | DAT_EVD_SOFTWARE_FLAG | DAT_EVD_EXTENSION_BASE,
	CQ_LEAST = 32,
	WAITER_STEP_US = 50,
};

struct dapl_evd *dapl_evd_find(const struct dapl_ia *ia, DAT_EVD_HANDLE handle, unsigned flags)
{
	struct dapl_evd *evd = dapl_find_in(ia, EVD, handle);

	return evd && evd->flags & flags ? evd : NULL;
}

static void channel_ready(struct dapl_watch *watch)
{
	struct dapl_evd *evd = container_of(watch, struct dapl_evd, watch);
	DAPL_HOLD(&evd->lock);

	evd->counters[DCNT_EVD_DTO_CALLBACK]++;
	dapl_evd_notified(evd);
}

static bool create_cq(struct dapl_evd *evd)
{
	struct dapl_ia *ia = evd->object.ia;
	int size = MIN(MAX(evd->qlen, CQ_LEAST), ia->port.limits.max_cqe);

	evd->channel = ia->device->create_comp_channel(ia->port.context);
	if (!evd->channel || rdma_set_nonblocking(evd->channel->fd))
		return false;
	evd->watch = (struct dapl_watch){ evd->channel->fd, channel_ready };
	evd->cq = ia->device->create_cq(ia->port.context, size, NULL, evd->channel, 0);
	return evd->cq;
}

DAT_RETURN dapl_evd_make(struct dapl_ia *ia, DAT_COUNT qlen, DAT_EVD_FLAGS flags,
			 struct dapl_evd **out)
{
	struct dapl_evd *evd;

	if (qlen > ia->port.limits.max_cqe)
		return OUT_OF(TEVD);
	evd = dapl_object_create(ia, DAT_HANDLE_TYPE_EVD, sizeof(*evd));
	if (!evd)
		return OUT_OF(MEMORY);
	evd->qlen = qlen;
	evd->flags = flags;
	evd->wake_fd = -1;
	evd->spinning_pays = true;
	list_init(&evd->triggered);
	if (flags & COMPLETION_FLAGS && !create_cq(evd)) {
		dapl_resource_failed(ia, OUT_OF(TEVD), "create a completion queue");
		dapl_evd_destroy(evd);
		return OUT_OF(TEVD);
	}
	*out = evd;
	return DAT_SUCCESS;
}

static void abort_waiter(struct dapl_evd *evd)
{
	DAPL_HOLD(&evd->lock);

	evd->dying = true;
	dapl_evd_wake(evd);
	while (evd->threshold) {
		dapl_unlock(&evd->lock);
		usleep(WAITER_STEP_US);
		dapl_lock(&evd->lock);
	}
}

void dapl_evd_destroy(struct dapl_evd *evd)
{
	struct dapl_ia *ia = evd->object.ia;

	/* First, since another adapter may be posting to it by its handle. */
	dapl_handle_retire(&evd->object);
	abort_waiter(evd);
	dapl_cno_attach(evd, NULL);
	if (evd->cq)
		ia->device->destroy_cq(evd->cq);
	if (evd->channel)
		ia->device->destroy_comp_channel(evd->channel);
	if (evd->wake_fd >= 0)
		close(evd->wake_fd);
	free(evd->events);
	dapl_object_destroy(&evd->object);
}

/* With the dispatcher's lock. */
static int grow_cq(struct dapl_evd *evd, uint64_t wanted)
{
	struct dapl_ia *ia = evd->object.ia;
	int size = (int)MIN(wanted, (uint64_t)ia->port.limits.max_cqe);

	return evd->cq && size > evd->cq->cqe ? ia->device->resize_cq(evd->cq, size) : 0;
}

void dapl_evd_expect(struct dapl_evd *evd, int64_t work)
{
	DAPL_HOLD(&evd->lock);

	evd->demand += work;
	if (evd->demand > (uint64_t)evd->cq->cqe)
		grow_cq(evd, MAX(evd->demand, 2 * (uint64_t)evd->cq->cqe));
}

int dapl_evd_watch(struct dapl_evd *evd)
{
	DAPL_HOLD(&evd->lock);

	if (evd->cq && !evd->watchers &&
	    dapl_watch_start(&evd->object.ia->loop, &evd->watch, EPOLLIN))
		return -ENOMEM;
	evd->watchers++;
	if (evd->cq)
		dapl_evd_notified(evd);
	dapl_evd_wake(evd);
	return 0;
}

void dapl_evd_unwatch(struct dapl_evd *evd)
{
	DAPL_HOLD(&evd->lock);

	if (!--evd->watchers && evd->cq)
		dapl_watch_stop(&evd->object.ia->loop, &evd->watch);
	dapl_evd_wake(evd);
}

DAT_RETURN dapl_evd_create(DAT_IA_HANDLE ia_handle, DAT_COUNT qlen, DAT_CNO_HANDLE cno_handle,
			   DAT_EVD_FLAGS flags, DAT_EVD_HANDLE *handle)
{
	struct dapl_ia *ia = dapl_ia_find(ia_handle);
	struct dapl_cno *cno = dapl_find_in(ia, CNO, cno_handle);
	struct dapl_evd *evd;
	DAT_RETURN status;

	if (!ia)
		return BAD_HANDLE(IA);
	if (cno_handle && !cno)
		return BAD_HANDLE(CNO);
	if (qlen <= 0)
		return BAD_ARGUMENT(2);
	if (flags & ~ALL_FLAGS)
		return BAD_ARGUMENT(4);
	if (!handle)
		return BAD_ARGUMENT(5);
	DAPL_HOLD(&ia->lock);
	status = dapl_evd_make(ia, qlen, flags, &evd);
	if (status)
		return status;
	if (dapl_cno_attach(evd, cno)) {
		dapl_evd_destroy(evd);
		return OUT_OF(MEMORY);
	}
	dapl_count(ia, EVD_CREATE);
	*handle = evd->object.handle;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_evd_free(DAT_EVD_HANDLE handle)
{
	struct dapl_evd *evd = dapl_find(EVD, handle);

	if (!evd)
		return BAD_ANY_HANDLE;
	DAPL_HOLD_IA(evd);
	if (evd == evd->object.ia->own_async_evd)
		return BAD_STATE(EVD_ASYNC);
	if (evd->users)
		return BAD_STATE(EVD_IN_USE);
	dapl_count(evd->object.ia, EVD_FREE);
	dapl_evd_destroy(evd);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_evd_query(DAT_EVD_HANDLE handle, DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM *param)
{
	struct dapl_evd *evd = dapl_find(EVD, handle);

	if (!evd)
		return BAD_ANY_HANDLE;
	if (mask & ~DAT_EVD_FIELD_ALL || !param)
		return param ? BAD_ARGUMENT(2) : BAD_ARGUMENT(3);
	DAPL_HOLD(&evd->lock);
	*param = (DAT_EVD_PARAM){
		.ia_handle = dapl_ia_number(evd->object.ia),
		.evd_qlen = evd->qlen,
		.evd_state = (evd->disabled ? DAT_EVD_STATE_DISABLED : DAT_EVD_STATE_ENABLED) |
			     (evd->unwaitable ? DAT_EVD_STATE_UNWAITABLE : DAT_EVD_STATE_WAITABLE) |
			     (evd->solicited_only ? DAT_EVD_STATE_CONFIG_SOLICITED
						  : DAT_EVD_STATE_CONFIG_THRESHOLD),
		.cno_handle = dapl_handle_of(evd->cno),
		.evd_flags = evd->flags,
	};
	return DAT_SUCCESS;
}

DAT_RETURN dapl_evd_resize(DAT_EVD_HANDLE handle, DAT_COUNT qlen)
{
	struct dapl_evd *evd = dapl_find(EVD, handle);

	if (!evd)
		return BAD_ANY_HANDLE;
	if (qlen <= 0)
		return BAD_ARGUMENT(2);
	DAPL_HOLD(&evd->lock);
	dapl_evd_collect_locked(evd, UINT32_MAX);
	if (evd->threshold > (uint32_t)qlen)
		return BAD_STATE(EVD_WAITER);
	if (evd->count > (uint32_t)qlen && qlen < evd->qlen)
		return BAD_STATE(EVD_IN_USE);
	if (qlen > evd->object.ia->port.limits.max_cqe || grow_cq(evd, qlen))
		return OUT_OF(TEVD);
	evd->qlen = qlen;
	return DAT_SUCCESS;
}

DAT_RETURN dapl_evd_modify_cno(DAT_EVD_HANDLE handle, DAT_CNO_HANDLE cno_handle)
{
	struct dapl_evd *evd = dapl_find(EVD, handle);
	struct dapl_cno *cno;

	if (!evd)
		return BAD_ANY_HANDLE;
	DAPL_HOLD_IA(evd);
	cno = dapl_find_in(evd->object.ia, CNO, cno_handle);
	if (cno_handle && !cno)
		return BAD_HANDLE(CNO);
	return dapl_cno_attach(evd, cno) ? OUT_OF(MEMORY) : DAT_SUCCESS;
}

static DAT_RETURN set_disabled(DAT_EVD_HANDLE handle, bool disabled)
{
	struct dapl_evd *evd = dapl_find(EVD, handle);

	if (!evd)
		return BAD_ANY_HANDLE;
	DAPL_HOLD(&evd->lock);
	evd->disabled = disabled;
	if (disabled)
		dapl_cno_withdraw(evd);
	else
		dapl_cno_notify(evd);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_evd_enable(DAT_EVD_HANDLE handle)
{
	return set_disabled(handle, false);
}

DAT_RETURN dapl_evd_disable(DAT_EVD_HANDLE handle)
{
	return set_disabled(handle, true);
}

static DAT_RETURN set_unwaitable(DAT_EVD_HANDLE handle, bool unwaitable)
{
	struct dapl_evd *evd = dapl_find(EVD, handle);

	if (!evd)
		return BAD_ANY_HANDLE;
	DAPL_HOLD(&evd->lock);
	evd->unwaitable = unwaitable;
	evd->interrupted |= unwaitable;
	dapl_evd_wake(evd);
	return DAT_SUCCESS;
}

DAT_RETURN dapl_evd_set_unwaitable(DAT_EVD_HANDLE handle)
{
	return set_unwaitable(handle, true);
}

DAT_RETURN dapl_evd_clear_unwaitable(DAT_EVD_HANDLE handle)
{
	return set_unwaitable(handle, false);
}
