/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "lnet/selftest/server.h"

#include "base/clock.h"
#include "base/list.h"
#include "base/log.h"
#include "lnet/nid.h"
#include "lnet/selftest/pattern.h"
#include "lnet/selftest/sessions.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
	INBOXES = 256, /* of each portal */
	SINKS_MAX = 256,
	CALLS_MAX = 1 << 16,
	TIMEOUT_MS = 64000,
	PAGE = 4096,
};

/* Takes one request, and is posted again at once, so that none ever waits on the wire. */
struct inbox {
	struct selftest_server *server;
	unsigned portal;
	struct srpc_message message;
};

/* A buffer for data that will be checked. */
struct sink {
	struct list link;
	char *bytes;
};

struct call {
	struct list link;
	struct selftest_server *server;
	struct lnet_id client;
	lnet_nid_t self;
	struct srpc_message request, reply;
	bool swapped;
	struct sink *sink;
	int status;
};

struct selftest_server {
	struct lnet *lnet;
	struct inbox inboxes[2 * INBOXES];
	char *source, *scrap; /* the pattern, and a place for data that nobody checks */

	pthread_mutex_t lock; /* for the rest */
	struct sessions sessions;
	struct sink sinks[SINKS_MAX];
	unsigned sink_count, call_count;
	struct list free_sinks, waiting, free_calls;
	struct selftest_served served;
	struct log_limit log_limit;
};

/* A buffer that cannot stay registered is registered for each transfer. */
static char *make_buffer(struct lnet *lnet)
{
	char *bytes = aligned_alloc(PAGE, LNET_MTU);

	if (bytes)
		lnet_region_add(lnet, bytes, LNET_MTU);
	return bytes;
}

static void note_failure(struct call *call, int status, const char *cause)
{
	struct selftest_server *server = call->server;

	call->status = status;
	pthread_mutex_lock(&server->lock);
	server->served.corrupt += call->reply.reply.status == EBADMSG;
	if (status != -ESHUTDOWN && log_limit_allows(&server->log_limit, clock_now_ms()))
		log_warning("an RPC from %s failed: %s", NID_TEXT(call->client.nid), cause);
	pthread_mutex_unlock(&server->lock);
}

static void end_call(struct call *call)
{
	struct selftest_server *server = call->server;

	pthread_mutex_lock(&server->lock);
	server->served.rpcs++;
	server->served.failed += call->status != 0;
	list_append(server->free_calls.next, &call->link);
	pthread_mutex_unlock(&server->lock);
}

/* The handler gets one event that is `unlinked`, whatever happens; or this returns false. */
static bool move(struct call *call, struct iovec memory, uint64_t bits, bool fetch,
		 lnet_handler_t *handler)
{
	struct lnet *lnet = call->server->lnet;
	const struct lnet_md md = { .start = memory.iov_base,
				    .length = memory.iov_len,
				    .threshold = 1,
				    .options = LNET_MD_AUTO_UNLINK,
				    .handler = handler,
				    .context = call };
	const struct lnet_request request = { .target = call->client,
					      .self = call->self,
					      .portal = SRPC_PORTAL_RESPONSE,
					      .match_bits = bits,
					      .timeout_ms = TIMEOUT_MS };
	lnet_handle_t handle = 0;
	int rc = lnet_md_bind(lnet, &md, &handle);

	if (!rc)
		rc = fetch ? lnet_get(lnet, handle, &request) : lnet_put(lnet, handle, &request);
	if (rc)
		note_failure(call, rc, lnet_error());
	if (rc && handle)
		lnet_md_unlink(lnet, handle);
	return handle;
}

static void reply_moved(const struct lnet_event *event)
{
	struct call *call = event->context;

	if (event->status && !call->status)
		note_failure(call, event->status, event->cause);
	if (event->unlinked)
		end_call(call);
}

static void send_reply(struct call *call)
{
	call->reply.magic = SRPC_MAGIC;
	call->reply.version = SRPC_VERSION;
	call->reply.type = call->request.type + 1;
	if (!move(call, (struct iovec){ &call->reply, sizeof(call->reply) },
		  call->request.request.reply_bits, false, reply_moved))
		end_call(call);
}

static void bulk_moved(const struct lnet_event *event);

/* Returns false if no event will follow. */
static bool move_bulk(struct call *call)
{
	const struct srpc_request *request = &call->request.request;
	bool fetch = request->brw.direction == SRPC_WRITE;
	struct iovec memory = { fetch ? call->server->scrap : call->server->source,
				request->brw.length };

	if (call->sink) {
		memory.iov_base = call->sink->bytes;
		pattern_poison(memory.iov_base, memory.iov_len, request->brw.check);
	}
	return move(call, memory, request->brw.bulk_bits, fetch, bulk_moved);
}

/* Replies, and passes the call's sink on to the next that waits for one. */
static void end_bulk(struct call *call)
{
	struct selftest_server *server = call->server;

	while (call) {
		struct sink *sink = call->sink;
		struct call *next = NULL;

		if (call->status && !call->reply.reply.status)
			call->reply.reply.status = EIO;
		send_reply(call);
		pthread_mutex_lock(&server->lock);
		if (sink && (next = list_first(&server->waiting, struct call, link))) {
			list_remove(&next->link);
			next->sink = sink;
		} else if (sink) {
			list_append(server->free_sinks.next, &sink->link);
		}
		pthread_mutex_unlock(&server->lock);
		call = next && !move_bulk(next) ? next : NULL;
	}
}

static void bulk_moved(const struct lnet_event *event)
{
	struct call *call = event->context;
	struct selftest_server *server = call->server;
	const struct srpc_request *request = &call->request.request;
	bool fetched = event->type == LNET_EVENT_REPLY;

	if (event->status) {
		note_failure(call, event->status, event->cause);
	} else if (fetched && (event->length != request->brw.length ||
			       (call->sink && !pattern_holds(call->sink->bytes, event->length,
							     request->brw.check, call->swapped)))) {
		call->reply.reply.status = EBADMSG;
		note_failure(call, -EBADMSG, "its data is wrong");
	} else if (event->completes) {
		pthread_mutex_lock(&server->lock);
		*(fetched ? &server->served.bytes_fetched : &server->served.bytes_sent) +=
			event->length;
		pthread_mutex_unlock(&server->lock);
	}
	if (event->unlinked)
		end_bulk(call);
}

/* False if the call must wait for one. */
static bool take_sink(struct selftest_server *server, struct call *call)
{
	struct sink *sink;

	pthread_mutex_lock(&server->lock);
	sink = list_first(&server->free_sinks, struct sink, link);
	if (sink) {
		list_remove(&sink->link);
	} else if (server->sink_count < SINKS_MAX) {
		server->sinks[server->sink_count].bytes = make_buffer(server->lnet);
		if (server->sinks[server->sink_count].bytes)
			sink = &server->sinks[server->sink_count++];
	}
	call->sink = sink;
	if (!sink)
		list_append(&server->waiting, &call->link);
	pthread_mutex_unlock(&server->lock);
	return sink;
}

static void serve_brw(struct call *call)
{
	const struct srpc_request *request = &call->request.request;
	uint32_t direction = request->brw.direction, check = request->brw.check;
	bool checked = check == SRPC_CHECK_SIMPLE || check == SRPC_CHECK_FULL;

	if ((direction != SRPC_READ && direction != SRPC_WRITE) || !check ||
	    check > SRPC_CHECK_DISCARD || !request->brw.length || request->brw.length > LNET_MTU) {
		call->reply.reply.status = EINVAL;
		send_reply(call);
	} else if ((direction == SRPC_READ || !checked || take_sink(call->server, call)) &&
		   !move_bulk(call)) {
		end_bulk(call);
	}
}

static void add_statistics(struct selftest_server *server, struct srpc_statistics *statistics)
{
	const struct selftest_served *served = &server->served;
	struct lnet_counters counters;

	lnet_get_counters(server->lnet, &counters, sizeof(counters));
	statistics->brw_errors = served->corrupt;
	statistics->rpcs_received = served->rpcs;
	statistics->rpcs_dropped = served->failed;
	statistics->bulk_fetched = served->bytes_fetched;
	statistics->bulk_sent = served->bytes_sent;
	statistics->errors = counters.errors;
	statistics->sent = counters.sent;
	statistics->received = counters.received;
	statistics->forwarded = counters.forwarded;
	statistics->dropped = counters.dropped;
	statistics->sent_bytes = counters.sent_bytes;
	statistics->received_bytes = counters.received_bytes;
	statistics->forwarded_bytes = counters.forwarded_bytes;
	statistics->dropped_bytes = counters.dropped_bytes;
}

static void serve(struct selftest_server *server, struct call *call)
{
	const struct srpc_message *request = &call->request;
	struct srpc_reply *reply = &call->reply.reply;

	call->reply.features = request->features;
	if (request->version != SRPC_VERSION || (request->features & ~SRPC_FEATURE_BYTES)) {
		call->reply.features = SRPC_FEATURE_BYTES;
		reply->status = EPROTO;
	} else if (request->type == SRPC_BRW) {
		serve_brw(call);
		return;
	} else if (request->type == SRPC_PING) {
		reply->status = request->request.ping.magic == SRPC_PING_MAGIC ? 0 : EINVAL;
		reply->ping.magic = SRPC_PING_MAGIC;
		reply->ping.sequence = request->request.ping.sequence;
	} else {
		pthread_mutex_lock(&server->lock);
		sessions_answer(&server->sessions, request, reply, clock_now_ms());
		if (request->type == SRPC_STAT && !reply->status)
			add_statistics(server, &reply->statistics);
		pthread_mutex_unlock(&server->lock);
	}
	send_reply(call);
}

static struct call *new_call(struct selftest_server *server, const struct lnet_event *event)
{
	struct call *call;

	pthread_mutex_lock(&server->lock);
	call = list_first(&server->free_calls, struct call, link);
	if (call)
		list_remove(&call->link);
	else if (server->call_count < CALLS_MAX && (call = malloc(sizeof(*call))))
		server->call_count++;
	pthread_mutex_unlock(&server->lock);
	if (call)
		*call = (struct call){ .server = server,
				       .client = event->peer,
				       .self = event->self };
	return call;
}

static int post_inbox(struct inbox *inbox);

static void request_arrived(const struct lnet_event *event)
{
	struct inbox *inbox = event->context;
	struct selftest_server *server = inbox->server;
	struct call *call = event->completes && !event->status ? new_call(server, event) : NULL;
	struct error error;
	int rc = 0;

	if (call)
		rc = srpc_decode(&call->request, &call->swapped, &inbox->message, event->length,
				 &error);
	if (call && !rc &&
	    (call->request.type % 2 || srpc_service_of(call->request.type) != event->match_bits))
		rc = error_set(&error, -EBADMSG, "it is not a request for that service");
	if (event->unlinked)
		post_inbox(inbox);
	if (rc) {
		note_failure(call, rc, error.message);
		end_call(call);
	} else if (call) {
		serve(server, call);
	}
}

static int post_inbox(struct inbox *inbox)
{
	const struct lnet_match match = { .portal = inbox->portal,
					  .sender = { LNET_NID_ANY, LNET_PID_ANY },
					  .ignore_bits = UINT64_MAX,
					  .first = true };
	const struct lnet_md md = { .start = &inbox->message,
				    .length = sizeof(inbox->message),
				    .threshold = 1,
				    .options = LNET_MD_OP_PUT | LNET_MD_AUTO_UNLINK,
				    .handler = request_arrived,
				    .context = inbox };

	return lnet_md_attach(inbox->server->lnet, &match, &md, NULL);
}

int selftest_server_start(struct selftest_server **out, struct lnet *lnet, struct error *error)
{
	struct selftest_server *server = calloc(1, sizeof(*server));
	int rc = 0;

	*out = server;
	if (!server)
		return error_set(error, -ENOMEM, "out of memory");
	server->lnet = lnet;
	pthread_mutex_init(&server->lock, NULL);
	list_init(&server->free_sinks);
	list_init(&server->waiting);
	list_init(&server->free_calls);
	server->source = make_buffer(lnet);
	server->scrap = make_buffer(lnet);
	if (!server->source || !server->scrap)
		return error_set(error, -ENOMEM, "out of memory");
	pattern_fill(server->source, LNET_MTU);
	lnet_portal_set_lazy(lnet, SRPC_PORTAL_TEST, true);
	lnet_portal_set_lazy(lnet, SRPC_PORTAL_FRAMEWORK, true);
	for (size_t i = 0; !rc && i < ARRAY_SIZE(server->inboxes); i++) {
		server->inboxes[i].server = server;
		server->inboxes[i].portal = i % 2 ? SRPC_PORTAL_TEST : SRPC_PORTAL_FRAMEWORK;
		rc = post_inbox(&server->inboxes[i]);
	}
	return rc ? error_set(error, rc, "%s", lnet_error()) : 0;
}

struct selftest_served selftest_server_totals(struct selftest_server *server)
{
	struct selftest_served served;

	pthread_mutex_lock(&server->lock);
	served = server->served;
	pthread_mutex_unlock(&server->lock);
	return served;
}

void selftest_server_free(struct selftest_server *server)
{
	if (!server)
		return;
	list_splice(&server->free_calls, &server->waiting);
	list_for_each_safe (struct call, call, &server->free_calls, link)
		free(call);
	for (unsigned i = 0; i < server->sink_count; i++)
		free(server->sinks[i].bytes);
	pthread_mutex_destroy(&server->lock);
	free(server->source);
	free(server->scrap);
	free(server);
}
