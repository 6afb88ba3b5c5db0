/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Memory descriptors, and the delivery of their events. */
#include "lnet/core/node.h"

#include <errno.h>
#include <string.h>

#define KNOWN_OPTIONS                                                                              \
	(LNET_MD_OP_PUT | LNET_MD_OP_GET | LNET_MD_MANAGE_REMOTE | LNET_MD_TRUNCATE |              \
	 LNET_MD_ACK_DISABLE | LNET_MD_MAX_SIZE | LNET_MD_AUTO_UNLINK)

static int validate(const struct lnet_match *match, const struct lnet_md *md, struct error *error)
{
	const struct iovec single = { md->start, md->length };
	const struct iovec *segments = md->segments ? md->segments : &single;
	unsigned count = md->segments ? md->segment_count : 1;
	size_t length = 0;

	if (count > LNET_SEGMENTS_MAX)
		return error_set(error, -E2BIG, "a descriptor has at most %d segments, not %u",
				 LNET_SEGMENTS_MAX, count);
	for (unsigned i = 0; i < count; i++) {
		if ((segments[i].iov_len && !segments[i].iov_base) ||
		    __builtin_add_overflow(length, segments[i].iov_len, &length))
			return error_set(error, -EINVAL, "a descriptor has a length but no memory");
	}
	if (md->options & ~KNOWN_OPTIONS)
		return error_set(error, -EINVAL, "unknown options %#x",
				 md->options & ~KNOWN_OPTIONS);
	if (!md->threshold || md->threshold < LNET_MD_THRESHOLD_INFINITE)
		return error_set(error, -EINVAL,
				 "a threshold is 1 or more, or LNET_MD_THRESHOLD_INFINITE");
	if ((md->options & LNET_MD_MAX_SIZE) && md->max_size > length)
		return error_set(error, -EINVAL, "max_size is larger than the descriptor");
	if (match && !(md->options & (LNET_MD_OP_PUT | LNET_MD_OP_GET)))
		return error_set(error, -EINVAL,
				 "a match entry needs LNET_MD_OP_PUT or LNET_MD_OP_GET");
	return 0;
}

static int prepare_portal(struct portal *portal)
{
	if (portal->table)
		return 0;
	portal->table = malloc(sizeof(*portal->table));
	if (!portal->table)
		return -ENOMEM;
	match_init(portal->table);
	return 0;
}

static void md_free(struct lnet *node, struct md *md)
{
	map_remove(&node->mds, md->handle);
	free(md->segments);
	pool_give(&node->md_pool, md);
}

static struct md *md_new(struct lnet *node, const struct lnet_md *given)
{
	struct md *md = pool_take(&node->md_pool);

	if (!md)
		return NULL;
	*md = (struct md){ .handle = ++node->last_handle,
			   .single = { given->start, given->length },
			   .threshold = given->threshold,
			   .max_size = given->max_size,
			   .options = given->options,
			   .handler = given->handler,
			   .context = given->context };
	list_init(&md->timed);
	list_init(&md->requests);
	md->memory = span_of(&md->single, !given->segments);
	if (given->segments) {
		md->segments = calloc(given->segment_count + 1, sizeof(*md->segments));
		if (!md->segments)
			goto err_free;
		memcpy(md->segments, given->segments, given->segment_count * sizeof(*md->segments));
		md->memory = span_of(md->segments, given->segment_count);
	}
	if (!map_put_pointer(&node->mds, md->handle, md))
		return md;
err_free:
	md_free(node, md);
	return NULL;
}

int md_create(struct lnet *node, const struct lnet_match *match, const struct lnet_md *given,
	      lnet_handle_t *handle, struct error *error)
{
	struct portal *portal = match ? &node->portals[match->portal] : NULL;
	int rc = validate(match, given, error);
	struct md *md;

	if (rc)
		return rc;
	if (node->closing)
		return error_set(error, -ESHUTDOWN, "the node is closing");
	md = portal && prepare_portal(portal) ? NULL : md_new(node, given);
	if (!md)
		return error_set(error, -ENOMEM, "out of memory");
	if (handle)
		*handle = md->handle;
	if (given->timeout_ms) {
		md->deadline_ms = node->now_ms + given->timeout_ms;
		list_append(&node->timed_mds, &md->timed);
		node_check_by(node, md->deadline_ms);
	}
	if (portal) {
		md->sender = match->sender;
		md->table = portal->table;
		md->entry.bits = match->bits;
		md->entry.mask = ~match->ignore_bits;
		match_add(md->table, &md->entry, match->first);
		receive_retry_parked(node, portal);
	}
	return 0;
}

bool md_is_used_up(const struct md *md)
{
	return !md->threshold ||
	       ((md->options & LNET_MD_MAX_SIZE) && md->memory.length - md->offset < md->max_size);
}

/* No new message finds it from now on. */
static void retire(struct md *md, int status)
{
	if (md->ended)
		return;
	md->ended = true;
	md->end_status = status;
	list_remove(&md->timed);
	if (md->table)
		match_remove(md->table, &md->entry);
}

void md_use(struct md *md)
{
	md->users++;
	if (md->threshold > 0)
		md->threshold--;
	if ((md->options & LNET_MD_AUTO_UNLINK) && md_is_used_up(md))
		retire(md, 0);
}

void md_release(struct lnet *node, struct md *md)
{
	if (--md->users || !md->ended)
		return;
	md->last = (struct delivery){ .md = md, .event = { .type = LNET_EVENT_UNLINK } };
	md->last.event.status = md->end_status;
	md->last.event.step = md->end_status ? LNET_STEP_RESPONSE : LNET_STEP_NONE;
	md->users++;
	list_append(&node->deliveries, &md->last.link);
}

void md_end(struct lnet *node, struct md *md, int status)
{
	if (md->ended && !md->users)
		return;
	md->users++;
	retire(md, status);
	list_for_each_safe (struct message, request, &md->requests, in_md)
		request_cancel(node, request, status ? status : -ECANCELED);
	md_release(node, md);
}

void mds_check(struct lnet *node)
{
	list_for_each_safe (struct md, md, &node->timed_mds, timed) {
		if (md->deadline_ms <= node->now_ms)
			md_end(node, md, -ETIMEDOUT);
		else
			node_check_by(node, md->deadline_ms);
	}
}

void delivery_set_failure(struct delivery *delivery, const struct failure *failure)
{
	if (!failure)
		return;
	delivery->event.status = failure->status;
	delivery->event.step = failure->step;
	delivery->event.length = 0;
	delivery->cause = failure->cause ? strdup(failure->cause) : NULL;
}

void delivery_queue(struct lnet *node, struct message *message, struct delivery *delivery)
{
	delivery->md = message->md;
	delivery->message = message;
	message->holds++;
	message->md->users++;
	list_append(&node->deliveries, &delivery->link);
}

static void call_handler(struct lnet *node, struct md *md, struct delivery *delivery)
{
	/* The descriptor's own delivery may be queued while the handler runs, so pass a copy. */
	struct lnet_event event = delivery->event;

	event.md = md->handle;
	event.context = md->context;
	event.cause = delivery->cause ? delivery->cause
		      : event.status  ? strerror(-event.status)
				      : "";
	md->in_handler = true;
	node_leave(node);
	md->handler(&event);
	node_enter(node);
	md->in_handler = false;
}

struct delivery *delivery_next(const struct lnet *node)
{
	list_for_each (struct delivery, delivery, &node->deliveries, link) {
		if (!delivery->md->in_handler)
			return delivery;
	}
	return NULL;
}

bool delivery_run_next(struct lnet *node)
{
	struct delivery *delivery = delivery_next(node);
	struct md *md;
	bool unlinked;

	if (!delivery)
		return false;
	md = delivery->md;
	list_remove(&delivery->link);
	unlinked = !--md->users && md->ended;
	delivery->event.unlinked = unlinked;
	if (md->handler)
		call_handler(node, md, delivery);
	free(delivery->cause);
	if (delivery->message)
		message_release(node, delivery->message);
	if (unlinked)
		md_free(node, md);
	return true;
}

static int check_portal(unsigned portal)
{
	if (portal != PING_PORTAL && portal < LNET_PORTALS)
		return 0;
	return error_set(lnet_thread_error(), -EINVAL, "a portal is from 1 to %d, not %u",
			 LNET_PORTALS - 1, portal);
}

int lnet_md_attach(struct lnet *lnet, const struct lnet_match *match, const struct lnet_md *md,
		   lnet_handle_t *handle)
{
	int rc = check_portal(match->portal);

	if (rc)
		return rc;
	node_enter(lnet);
	rc = md_create(lnet, match, md, handle, lnet_thread_error());
	node_leave(lnet);
	return rc;
}

int lnet_md_bind(struct lnet *lnet, const struct lnet_md *md, lnet_handle_t *handle)
{
	int rc;

	node_enter(lnet);
	rc = md_create(lnet, NULL, md, handle, lnet_thread_error());
	node_leave(lnet);
	return rc;
}

int lnet_md_unlink(struct lnet *lnet, lnet_handle_t handle)
{
	struct md *md;
	int rc = 0;

	node_enter(lnet);
	md = map_get_pointer(&lnet->mds, handle);
	if (md && (!md->ended || !list_empty(&md->requests)))
		md_end(lnet, md, 0);
	else
		rc = error_set(lnet_thread_error(), -ENOENT, "the descriptor has ended");
	node_leave(lnet);
	return rc;
}

int lnet_portal_set_lazy(struct lnet *lnet, unsigned portal, bool lazy)
{
	int rc = check_portal(portal);

	if (rc)
		return rc;
	node_enter(lnet);
	lnet->portals[portal].lazy = lazy;
	receive_retry_parked(lnet, &lnet->portals[portal]);
	node_leave(lnet);
	return 0;
}
