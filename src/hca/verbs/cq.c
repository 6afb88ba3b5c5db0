/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/verbs/cq.h"

#include "hca/control.h"
#include "hca/verbs/command.h"
#include "hca/verbs/device.h"
#include "hca/verbs/hooks.h"

#include <stdlib.h>

/* A queue that never runs dry must not keep the engine from other work for longer than this. */
enum {
	POLLS_PER_PROGRESS = 64
};

static uint32_t index_load(const _Atomic uint32_t *index)
{
	return atomic_load_explicit(index, memory_order_relaxed);
}

static void index_store(_Atomic uint32_t *index, uint32_t value)
{
	atomic_store_explicit(index, value, memory_order_relaxed);
}

/* Returns whether the completion may take the place of the oldest. */
static bool overflow(struct cq *cq)
{
	if (cq->ignore_overrun) {
		index_store(&cq->head, index_load(&cq->head) + 1);
		return true;
	}
	if (!cq->overrun) {
		hca_explain("a completion queue of %u entries overran; poll it more often or make "
			    "it larger",
			    cq->mask);
		object_raise(&cq->object, IBV_EVENT_CQ_ERR);
	}
	cq->overrun = true;
	return false;
}

bool cq_push(struct cq *cq, const struct ibv_wc *completion, bool solicited)
{
	uint32_t tail = index_load(&cq->tail);

	if (unlikely(cq_count(cq) == cq->mask || cq->overrun) && !overflow(cq))
		return false;
	cq->entries[tail & cq->mask] = *completion;
	index_store(&cq->tail, tail + 1);
	if (unlikely(cq->arming) && (cq->arming == CQ_ARMED || solicited || completion->status)) {
		cq->arming = CQ_UNARMED;
		event_file_raise(cq->channel, cq->object.user_handle, 0,
				 &cq->completion_events_read);
	}
	return true;
}

static int take(struct cq *cq, int room, struct ibv_wc *completions)
{
	uint32_t head = index_load(&cq->head), tail = index_load(&cq->tail);
	int taken = 0;

	while (taken < room && head != tail)
		completions[taken++] = cq->entries[head++ & cq->mask];
	/* Starting over keeps a large queue's use within a few cache lines. */
	if (head == tail)
		index_store(&cq->tail, head = 0);
	index_store(&cq->head, head);
	return taken;
}

int cq_poll(struct cq *cq, int room, struct ibv_wc *completions)
{
	size_t handled = 0;
	int taken = 0;

	if (cq_count(cq) || engine_has_work()) {
		engine_lock();
		/* Packets wait in their ring while the program is behind, as credits make them. */
		if (!cq_count(cq) || index_load(&engine.polls) % POLLS_PER_PROGRESS == 0) {
			engine.may_defer = engine.polling;
			handled = engine_progress();
			engine.may_defer = false;
		}
		taken = take(cq, room, completions);
		engine_unlock();
	}
	progress_note_poll(taken || handled);
	return taken;
}

void cq_arm(struct cq *cq, bool solicited_only)
{
	if (!cq->channel)
		return;
	cq->arming = (uint8_t)MAX(cq->arming, solicited_only ? CQ_ARMED_SOLICITED : CQ_ARMED);
	progress_expect_sleep();
}

int command_arm_cq(struct command *command)
{
	const struct ib_uverbs_req_notify_cq *in = command->in;
	struct cq *cq = object_find(command->context, in->cq_handle, OBJECT_CQ);

	if (!cq)
		return -EINVAL;
	cq_arm(cq, in->solicited_only);
	return 0;
}

void cq_purge(struct cq *cq, uint32_t qpn)
{
	uint32_t kept = index_load(&cq->head);

	for (uint32_t i = kept; i != index_load(&cq->tail); i++) {
		if (cq->entries[i & cq->mask].qp_num != qpn)
			cq->entries[kept++ & cq->mask] = cq->entries[i & cq->mask];
	}
	index_store(&cq->tail, kept);
}

static int resize(struct cq *cq, uint32_t wanted)
{
	uint32_t count = cq_count(cq), size;
	struct ibv_wc *entries;

	if (!wanted || wanted > DEVICE_COMPLETIONS_MAX)
		return refuse(-EINVAL, "a completion queue holds from 1 to %d entries, not %d",
			      DEVICE_COMPLETIONS_MAX, (int)wanted);
	if (wanted < count)
		return refuse(-EINVAL,
			      "ibv_resize_cq: the queue holds %u completions, more than %u", count,
			      wanted);
	size = round_up_to_power_of_2(wanted + 1);
	entries = malloc(size * sizeof(*entries));
	if (!entries)
		return -ENOMEM;
	take(cq, (int)count, entries);
	free(cq->entries);
	cq->entries = entries;
	cq->mask = size - 1;
	index_store(&cq->tail, count);
	return 0;
}

/* The extended command is the plain one without its first member, and with flags. */
static struct ib_uverbs_ex_create_cq extended_form(const struct command *command)
{
	const struct ib_uverbs_create_cq *plain = command->in;

	if (command->extended)
		return *(const struct ib_uverbs_ex_create_cq *)command->in;
	return (struct ib_uverbs_ex_create_cq){
		.user_handle = plain->user_handle,
		.cqe = plain->cqe,
		.comp_vector = plain->comp_vector,
		.comp_channel = plain->comp_channel,
	};
}

int command_create_cq(struct command *command)
{
	struct ib_uverbs_ex_create_cq in = extended_form(command);
	struct ib_uverbs_ex_create_cq_resp *out = command->out;
	struct cq *cq;
	int rc;

	if (in.comp_vector >= DEVICE_VECTORS)
		return refuse(-EINVAL, "ibv_create_cq: there is no completion vector %u",
			      in.comp_vector);
	if (in.flags & ~(uint32_t)IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN)
		return refuse(-EOPNOTSUPP,
			      "ibv_create_cq_ex: completion timestamps are not supported");
	cq = object_create(command->context, OBJECT_CQ, sizeof(*cq));
	if (!cq)
		return -ENOMEM;
	pthread_mutex_init(&cq->reader, NULL);
	cq->object.user_handle = in.user_handle;
	cq->ignore_overrun = in.flags;
	cq->channel = event_file_get(in.comp_channel);
	event_file_after_fork(cq->channel);
	rc = in.comp_channel >= 0 && !cq->channel ? -EBADF : resize(cq, in.cqe);
	if (rc) {
		cq_destroy(cq);
		return rc;
	}
	hooks_take_context(((struct ibv_cq *)(uintptr_t)in.user_handle)->context);
	out->base.cq_handle = cq->object.handle;
	out->base.cqe = cq->mask;
	if (command->extended)
		out->response_length = sizeof(*out);
	((struct rxe_create_cq_resp *)command->driver_out)->mi = UNUSED_QUEUE;
	return 0;
}

int command_resize_cq(struct command *command)
{
	const struct ib_uverbs_resize_cq *in = command->in;
	struct ib_uverbs_resize_cq_resp *out = command->out;
	struct cq *cq = object_find(command->context, in->cq_handle, OBJECT_CQ);
	int rc = cq ? resize(cq, in->cqe) : -EINVAL;

	if (rc)
		return rc;
	out->cqe = cq->mask;
	((struct rxe_resize_cq_resp *)command->driver_out)->mi = UNUSED_QUEUE;
	return 0;
}

void cq_destroy(struct cq *cq)
{
	object_withdraw_events(&cq->object);
	if (cq->channel)
		event_file_withdraw(cq->channel, &cq->completion_events_read);
	event_file_put(cq->channel);
	pthread_mutex_destroy(&cq->reader);
	free(cq->entries);
	object_free(&cq->object);
}

int command_destroy_cq(struct command *command)
{
	const struct ib_uverbs_destroy_cq *in = command->in;
	struct ib_uverbs_destroy_cq_resp *out = command->out;
	struct cq *cq = object_find(command->context, in->cq_handle, OBJECT_CQ);

	if (!cq)
		return -EINVAL;
	if (cq->object.users)
		return refuse(-EBUSY,
			      "ibv_destroy_cq: a queue pair still uses the completion queue");
	out->comp_events_reported = cq->completion_events_read;
	out->async_events_reported = cq->object.events_read;
	cq_destroy(cq);
	return 0;
}
