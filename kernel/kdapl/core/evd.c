// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Event dispatchers: a ring of events, and the workers that make upcalls from it. */

#include <linux/export.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/spinlock.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "core.h"

/* How many upcalls DAT_UPCALL_MANY runs at once. */
#define RUNNERS	8

struct runner {
	struct work_struct work;
	struct dispatcher *evd;
};

struct dispatcher {
	struct dat_object obj;
	enum dat_evd_flags flags;
	struct kref ref;	/* the handle, and each thread in wait_idle() */
	wait_queue_head_t idle;
	struct runner runners[RUNNERS];

	spinlock_t lock;	/* protects all that follows */
	struct dat_event *ring;
	unsigned int size, first, count;
	enum dat_upcall_policy policy;
	struct dat_upcall_object upcall;
	unsigned long busy;	/* a bit for each runner that is queued or running */
	bool overflowed;	/* and reported, since an event was last taken */
	bool retired;
};

static struct workqueue_struct *upcall_wq;

static struct dispatcher *to_dispatcher(struct dat_object *obj)
{
	return obj ? container_of(obj, struct dispatcher, obj) : NULL;
}

static struct dispatcher *lookup(struct dat_evd *handle)
{
	return to_dispatcher(dat_object_lookup(handle, DAT_HANDLE_TYPE_EVD));
}

static struct dat_event *nth_event(struct dispatcher *evd, unsigned int n)
{
	n += evd->first;
	return &evd->ring[n < evd->size ? n : n - evd->size];
}

static void take_event(struct dispatcher *evd, struct dat_event *event)
{
	*event = *nth_event(evd, 0);
	if (++evd->first == evd->size)
		evd->first = 0;
	evd->count--;
	evd->overflowed = false;
}

static unsigned int runners_allowed(const struct dispatcher *evd)
{
	if (evd->retired)
		return 0;
	if (evd->policy == DAT_UPCALL_MANY)
		return RUNNERS;
	return evd->policy == DAT_UPCALL_SINGLE_INSTANCE;
}

static void start_runner(struct dispatcher *evd)
{
	unsigned int n;

	if (!evd->count || hweight_long(evd->busy) >= runners_allowed(evd))
		return;
	n = ffz(evd->busy);
	__set_bit(n, &evd->busy);
	queue_work(upcall_wq, &evd->runners[n].work);
}

static void run_upcalls(struct work_struct *work)
{
	struct runner *runner = container_of(work, struct runner, work);
	struct dispatcher *evd = runner->evd;

	spin_lock_irq(&evd->lock);
	while (evd->count && hweight_long(evd->busy) <= runners_allowed(evd)) {
		struct dat_upcall_object upcall = evd->upcall;
		struct dat_event event;
		bool more;

		take_event(evd, &event);
		more = evd->count;
		start_runner(evd);
		spin_unlock_irq(&evd->lock);

		upcall.upcall_func(upcall.instance_data, &event, more);
		cond_resched();
		spin_lock_irq(&evd->lock);
	}
	__clear_bit(runner - evd->runners, &evd->busy);
	if (!evd->busy)
		wake_up_all(&evd->idle);
	spin_unlock_irq(&evd->lock);
}

bool dat_in_upcall(void)
{
	struct work_struct *work = current_work();

	return work && work->func == run_upcalls;
}

/* A full ring must be emptied, even if no event in it asked for an upcall. */
static void start_runner_if_full(struct dispatcher *evd)
{
	if (evd->count == evd->size)
		start_runner(evd);
}

static bool push_event(struct dispatcher *evd, const struct dat_event *event, bool notify)
{
	struct dat_event *slot;

	if (evd->count == evd->size)
		return false;
	slot = nth_event(evd, evd->count++);
	*slot = *event;
	slot->evd_handle = dat_handle(&evd->obj);
	if (notify)
		start_runner(evd);
	else
		start_runner_if_full(evd);
	return true;
}

bool dat_evd_offer(struct dat_object *obj, const struct dat_event *event)
{
	struct dispatcher *evd = to_dispatcher(obj);
	unsigned long flags;
	bool taken;

	spin_lock_irqsave(&evd->lock, flags);
	taken = !evd->retired && push_event(evd, event, true);
	spin_unlock_irqrestore(&evd->lock, flags);
	return taken;
}
EXPORT_SYMBOL_NS(dat_evd_offer, KDAT_PROVIDER);

void dat_evd_deliver(struct dat_object *obj, const struct dat_event *event, bool notify)
{
	struct dispatcher *evd = to_dispatcher(obj);
	bool report = false;
	unsigned long flags;

	spin_lock_irqsave(&evd->lock, flags);
	if (!evd->retired && !push_event(evd, event, notify)) {
		report = !evd->overflowed;
		evd->overflowed = true;
	}
	spin_unlock_irqrestore(&evd->lock, flags);

	if (report)
		dat_async_deliver(obj, DAT_ASYNC_ERROR_EVD_OVERFLOW, DAT_EVD_OVERFLOW_ERROR);
}
EXPORT_SYMBOL_NS(dat_evd_deliver, KDAT_PROVIDER);

void dat_async_deliver(struct dat_object *about, enum dat_event_number number, int reason)
{
	/* Pairs with adapter_populate(). */
	struct dat_object *evd = smp_load_acquire(&about->ia->async_evd);
	struct dat_event event = {
		.event_number = number,
		.event_data.asynch_error_event_data = {
			.dat_handle = dat_handle(about),
			.reason = reason,
		},
	};

	if (evd)
		dat_evd_offer(evd, &event);
}
EXPORT_SYMBOL_NS(dat_async_deliver, KDAT_PROVIDER);

void dat_evd_forget(struct dat_object *obj, const void *private_data)
{
	struct dispatcher *evd = to_dispatcher(obj);
	unsigned int i;

	spin_lock_irq(&evd->lock);
	for (i = 0; i < evd->count; i++) {
		struct dat_event *event = nth_event(evd, i);
		struct dat_connection_event_data *data = &event->event_data.connect_event_data;

		if (event->event_number == DAT_CONNECTION_EVENT_ESTABLISHED &&
		    data->private_data == private_data) {
			data->private_data = NULL;
			data->private_data_size = 0;
		}
	}
	spin_unlock_irq(&evd->lock);
}
EXPORT_SYMBOL_NS(dat_evd_forget, KDAT_PROVIDER);

static void dispatcher_release(struct kref *ref)
{
	struct dispatcher *evd = container_of(ref, struct dispatcher, ref);

	kvfree(evd->ring);
	kfree_rcu(evd, obj.rcu);
}

/* Waits for the runners, and drops a reference. */
static void wait_idle(struct dispatcher *evd)
{
	spin_lock_irq(&evd->lock);
	wait_event_lock_irq(evd->idle, !evd->busy, evd->lock);
	spin_unlock_irq(&evd->lock);
	kref_put(&evd->ref, dispatcher_release);
}

u32 dat_evd_new(struct dat_adapter *ia, int qlen, enum dat_evd_flags flags,
		struct dat_object **result)
{
	struct dispatcher *evd = kzalloc(sizeof(*evd), GFP_KERNEL);
	int i;

	if (!evd)
		return DAT_OUT_OF(MEMORY);
	evd->flags = flags;
	evd->size = qlen;
	kref_init(&evd->ref);
	init_waitqueue_head(&evd->idle);
	spin_lock_init(&evd->lock);
	for (i = 0; i < RUNNERS; i++) {
		INIT_WORK(&evd->runners[i].work, run_upcalls);
		evd->runners[i].evd = evd;
	}

	evd->ring = kvmalloc_array(qlen, sizeof(*evd->ring), GFP_KERNEL);
	if (!evd->ring || dat_object_add(ia, &evd->obj, DAT_HANDLE_TYPE_EVD)) {
		kref_put(&evd->ref, dispatcher_release);
		return DAT_OUT_OF(MEMORY);
	}
	*result = &evd->obj;
	return DAT_SUCCESS;
}

struct dat_object *dat_evd_find(struct dat_adapter *ia, struct dat_evd *handle,
				enum dat_evd_flags flag)
{
	struct dat_object *obj = dat_object_find(ia, handle, DAT_HANDLE_TYPE_EVD);

	return obj && (to_dispatcher(obj)->flags & flag) ? obj : NULL;
}

void dat_evd_retire(struct dat_object *obj, struct list_head *retired)
{
	struct dispatcher *evd = to_dispatcher(obj);

	dat_object_remove(obj);
	list_add(&obj->node, retired);
	spin_lock_irq(&evd->lock);
	evd->retired = true;
	evd->count = 0;
	spin_unlock_irq(&evd->lock);
}

void dat_evd_reap(struct list_head *retired)
{
	struct dispatcher *evd, *next;

	list_for_each_entry_safe(evd, next, retired, obj.node)
		wait_idle(evd);
}

static bool policy_valid(enum dat_upcall_policy policy)
{
	return policy == DAT_UPCALL_DISABLE || policy == DAT_UPCALL_SINGLE_INSTANCE ||
	       policy == DAT_UPCALL_MANY;
}

static bool set_upcall(struct dispatcher *evd, enum dat_upcall_policy policy,
		       const struct dat_upcall_object *upcall)
{
	unsigned long flags;
	bool valid;

	spin_lock_irqsave(&evd->lock, flags);
	if (!upcall)
		upcall = &evd->upcall;
	valid = policy <= DAT_UPCALL_DISABLE || upcall->upcall_func;
	if (valid) {
		evd->upcall = *upcall;
		evd->policy = policy;
		start_runner(evd);
	}
	spin_unlock_irqrestore(&evd->lock, flags);
	return valid;
}

u32 dat_evd_kcreate(struct dat_ia *ia, int qlen, enum dat_upcall_policy policy,
		    const struct dat_upcall_object *upcall, enum dat_evd_flags flags,
		    struct dat_evd **handle)
{
	CLASS(dat_call, call)(ia, DAT_HANDLE_TYPE_IA);
	struct dat_object *obj;
	u32 ret;

	if (!call.obj)
		return DAT_BAD_HANDLE(IA);
	if (qlen < 1 || qlen > DAT_MAX_EVD_QLEN)
		return DAT_BAD_ARG(2);
	if (!policy_valid(policy))
		return DAT_BAD_ARG(3);
	if (policy != DAT_UPCALL_DISABLE && !(upcall && upcall->upcall_func))
		return DAT_BAD_ARG(4);
	if (!flags || (flags & ~(DAT_EVD_DEFAULT_FLAG | DAT_EVD_SOFTWARE_FLAG)))
		return DAT_BAD_ARG(5);
	if (!handle)
		return DAT_BAD_ARG(6);

	ret = dat_evd_new(call.ia, qlen, flags, &obj);
	if (ret)
		return ret;
	set_upcall(to_dispatcher(obj), policy, upcall);
	*handle = dat_handle(obj);
	return DAT_SUCCESS;
}
EXPORT_SYMBOL(dat_evd_kcreate);

u32 dat_evd_modify_upcall(struct dat_evd *handle, enum dat_upcall_policy policy,
			  const struct dat_upcall_object *upcall)
{
	bool teardown = policy == DAT_UPCALL_TEARDOWN;
	u32 ret = DAT_SUCCESS;
	struct dispatcher *evd;

	if (!teardown && !policy_valid(policy))
		return DAT_BAD_ARG(2);
	if (teardown && dat_in_upcall())
		return DAT_BAD_STATE(EVD_IN_USE);

	rcu_read_lock();
	evd = lookup(handle);
	if (!evd || (teardown && !kref_get_unless_zero(&evd->ref)))
		ret = DAT_BAD_FIRST_HANDLE;
	else if (!set_upcall(evd, policy, upcall))
		ret = DAT_BAD_ARG(3);
	rcu_read_unlock();

	if (teardown && !ret)
		wait_idle(evd);
	return ret;
}
EXPORT_SYMBOL(dat_evd_modify_upcall);

u32 dat_evd_query(struct dat_evd *handle, u64 mask, struct dat_evd_param *param)
{
	CLASS(dat_call, call)(handle, DAT_HANDLE_TYPE_EVD);
	struct dispatcher *evd = to_dispatcher(call.obj);

	if (!evd)
		return DAT_BAD_FIRST_HANDLE;
	if (mask & ~DAT_EVD_FIELD_ALL)
		return DAT_BAD_ARG(2);
	if (!param)
		return DAT_BAD_ARG(3);

	spin_lock_irq(&evd->lock);
	param->ia_handle = dat_handle(&call.ia->obj);
	param->evd_qlen = evd->size;
	param->upcall_policy = evd->policy;
	param->upcall = evd->upcall;
	param->evd_flags = evd->flags;
	spin_unlock_irq(&evd->lock);
	return DAT_SUCCESS;
}
EXPORT_SYMBOL(dat_evd_query);

u32 dat_evd_resize(struct dat_evd *handle, int qlen)
{
	CLASS(dat_call, call)(handle, DAT_HANDLE_TYPE_EVD);
	struct dispatcher *evd = to_dispatcher(call.obj);
	struct dat_event *ring;
	unsigned int i;
	bool fits;

	if (!evd)
		return DAT_BAD_FIRST_HANDLE;
	if (qlen < 1 || qlen > DAT_MAX_EVD_QLEN)
		return DAT_BAD_ARG(2);
	ring = kvmalloc_array(qlen, sizeof(*ring), GFP_KERNEL);
	if (!ring)
		return DAT_OUT_OF(MEMORY);

	spin_lock_irq(&evd->lock);
	fits = evd->count <= qlen;
	if (fits) {
		for (i = 0; i < evd->count; i++)
			ring[i] = *nth_event(evd, i);
		swap(evd->ring, ring);
		evd->size = qlen;
		evd->first = 0;
		start_runner_if_full(evd);
	}
	spin_unlock_irq(&evd->lock);

	kvfree(ring);
	return fits ? DAT_SUCCESS : DAT_BAD_STATE(EVD_IN_USE);
}
EXPORT_SYMBOL(dat_evd_resize);

u32 dat_evd_post_se(struct dat_evd *handle, const struct dat_event *event)
{
	struct dispatcher *evd;
	u32 ret = DAT_SUCCESS;

	if (!event || event->event_number != DAT_SOFTWARE_EVENT)
		return DAT_BAD_ARG(2);

	rcu_read_lock();
	evd = lookup(handle);
	if (!evd || !(evd->flags & DAT_EVD_SOFTWARE_FLAG))
		ret = DAT_BAD_FIRST_HANDLE;
	else if (!dat_evd_offer(&evd->obj, event))
		ret = DAT_ERROR(DAT_QUEUE_FULL, DAT_NO_SUBTYPE);
	rcu_read_unlock();
	return ret;
}
EXPORT_SYMBOL(dat_evd_post_se);

static u32 dequeue(struct dispatcher *evd, struct dat_event *event)
{
	unsigned long flags;
	bool any;

	spin_lock_irqsave(&evd->lock, flags);
	any = evd->count;
	if (any)
		take_event(evd, event);
	spin_unlock_irqrestore(&evd->lock, flags);
	return any ? DAT_SUCCESS : DAT_ERROR(DAT_QUEUE_EMPTY, DAT_NO_SUBTYPE);
}

u32 dat_evd_dequeue(struct dat_evd *handle, struct dat_event *event)
{
	struct dispatcher *evd;
	u32 ret;

	if (!event)
		return DAT_BAD_ARG(2);

	rcu_read_lock();
	evd = lookup(handle);
	ret = evd ? dequeue(evd, event) : DAT_BAD_FIRST_HANDLE;
	rcu_read_unlock();
	return ret;
}
EXPORT_SYMBOL(dat_evd_dequeue);

static u32 retire_handle(struct dat_evd *handle, struct list_head *retired)
{
	CLASS(dat_call, call)(handle, DAT_HANDLE_TYPE_EVD);

	if (!call.obj)
		return DAT_BAD_FIRST_HANDLE;
	if (call.obj == call.ia->async_evd)
		return DAT_BAD_STATE(EVD_ASYNC);
	if (call.obj->users || dat_in_upcall())
		return DAT_BAD_STATE(EVD_IN_USE);
	dat_evd_retire(call.obj, retired);
	return DAT_SUCCESS;
}

u32 dat_evd_free(struct dat_evd *handle)
{
	LIST_HEAD(retired);
	u32 ret = retire_handle(handle, &retired);

	dat_evd_reap(&retired);
	return ret;
}
EXPORT_SYMBOL(dat_evd_free);

int dat_evd_init(void)
{
	upcall_wq = alloc_workqueue("kdat_upcall", WQ_UNBOUND | WQ_HIGHPRI, 0);
	return upcall_wq ? 0 : -ENOMEM;
}

void dat_evd_exit(void)
{
	destroy_workqueue(upcall_wq);
}
