/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Our own PUTs and GETs. The end of the send and the response can come in either order; the
 * program always sees SEND first, and exactly one event that completes.
 */
#include "lnet/core/node.h"

#include <errno.h>

static struct delivery *event_of(struct message *request, enum lnet_event_type type)
{
	struct delivery *delivery = message_event(request, type);

	delivery->event.peer =
		(struct lnet_id){ request->header.target_nid, request->header.target_pid };
	delivery->event.self = request->header.source_nid;
	delivery->event.request_context = request->context;
	return delivery;
}

static void end(struct lnet *node, struct message *request)
{
	if (request->response == RESPONSE_HERE)
		delivery_queue(node, request, &request->deliveries[1]);
	if (request->cookie)
		map_remove(&node->requests, request->cookie);
	message_end(node, request);
}

void request_answered(struct lnet *node, struct message *request, size_t length,
		      const struct failure *failure)
{
	bool is_get = request->header.type == HEADER_GET;
	struct delivery *delivery = event_of(request, is_get ? LNET_EVENT_REPLY : LNET_EVENT_ACK);

	delivery->event.length = length;
	delivery->event.completes = true;
	delivery_set_failure(delivery, failure);
	request->response = RESPONSE_HERE;
	if (request->sent)
		end(node, request);
}

static void sent(struct lnet *node, struct message *request, const struct failure *failure)
{
	struct delivery *delivery = event_of(request, LNET_EVENT_SEND);

	/* A response shows that it arrived, whatever became of the connection afterwards. */
	if (request->response > RESPONSE_DUE)
		failure = NULL;
	if (request->header.type == HEADER_GET)
		delivery->event.length = 0;
	delivery->event.completes = failure || request->response == RESPONSE_NONE;
	delivery_set_failure(delivery, failure);
	delivery_queue(node, request, delivery);
	request->sent = true;
	if (delivery->event.completes || request->response == RESPONSE_HERE) {
		end(node, request);
	} else if (request->response == RESPONSE_DUE) {
		message_move(request, MESSAGE_AWAITING, &request->peer->awaiting);
		if (request->cancelled)
			message_abort(node, request, request->cancelled);
	}
}

void request_cancel(struct lnet *node, struct message *request, int status)
{
	request->cancelled = status;
	if (request->place != MESSAGE_MOVING)
		message_abort(node, request, status);
}

static struct header header_of(const struct lnet *node, enum header_type type, size_t length,
			       const struct lnet_request *request)
{
	uint32_t pid = request->target.pid;
	struct header header = {
		.target_nid = request->target.nid,
		.target_pid = pid && pid != LNET_PID_ANY ? pid : LNET_PID_LUSTRE,
		.source_pid = node->pid,
		.type = type,
		.handle = WIRE_HANDLE_NONE,
		.match_bits = request->match_bits,
	};

	if (type == HEADER_PUT) {
		header.length = length;
		header.put.data = request->header_data;
		header.put.portal = request->portal;
		header.put.offset = request->offset;
	} else {
		header.get.portal = request->portal;
		header.get.offset = request->offset;
		header.get.length = length;
	}
	return header;
}

static int validate(struct lnet *node, const struct md *md, const struct lnet_request *request,
		    struct error *error)
{
	if (node->closing)
		return error_set(error, -ESHUTDOWN, "the node is closing");
	if (!md || md->ended || !md->threshold)
		return error_set(error, -ENOENT, "the descriptor has ended, or is used up");
	if (md->table)
		return error_set(error, -EINVAL, "the descriptor belongs to a match entry");
	if (md->memory.length > LNET_MTU)
		return error_set(error, -EMSGSIZE, "a message has at most %u bytes, not %zu",
				 LNET_MTU, md->memory.length);
	if (request->portal >= LNET_PORTALS)
		return error_set(error, -EINVAL, "there is no portal %u", request->portal);
	if (request->self && request->self != LNET_NID_ANY && !node_interface(node, request->self))
		return error_set(error, -EINVAL, "%s is not one of this node's NIDs",
				 NID_TEXT(request->self));
	return 0;
}

static int await_response(struct lnet *node, struct message *message)
{
	message->cookie = ++node->last_cookie;
	message->response = RESPONSE_DUE;
	message->header.handle = (struct wire_handle){ node->incarnation, message->cookie };
	return map_put_pointer(&node->requests, message->cookie, message);
}

int request_start(struct lnet *node, enum header_type type, lnet_handle_t handle,
		  const struct lnet_request *request, struct error *error)
{
	struct md *md = map_get_pointer(&node->mds, handle);
	int rc = validate(node, md, request, error);
	struct message *message;
	struct header header;

	if (rc)
		return rc;
	header = header_of(node, type, md->memory.length, request);
	message = message_new(node, &header, request->timeout_ms);
	if (!message)
		return error_set(error, -ENOMEM, "out of memory");
	message->finish = sent;
	message->data = md->memory;
	message->context = request->context;
	message->ours = message->may_reroute = true;
	message->pinned = request->self;
	message->self = request->self == LNET_NID_ANY ? 0 : request->self;
	if ((type == HEADER_GET || request->ack) && await_response(node, message))
		rc = error_set(error, -ENOMEM, "out of memory");
	else
		rc = path_send(node, message, NULL, error);
	if (rc) {
		end(node, message);
		return rc;
	}
	message->md = md;
	list_append(&md->requests, &message->in_md);
	md_use(md);
	return 0;
}

static int start(struct lnet *node, enum header_type type, lnet_handle_t md,
		 const struct lnet_request *request)
{
	int rc;

	node_enter(node);
	rc = request_start(node, type, md, request, lnet_thread_error());
	node_leave(node);
	return rc;
}

int lnet_put(struct lnet *lnet, lnet_handle_t md, const struct lnet_request *request)
{
	return start(lnet, HEADER_PUT, md, request);
}

int lnet_get(struct lnet *lnet, lnet_handle_t md, const struct lnet_request *request)
{
	return start(lnet, HEADER_GET, md, request);
}
