/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "lnet/selftest/rpc.h"

#include "base/clock.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>

void rpc_init(struct rpc *rpc, struct lnet *lnet, lnet_nid_t server, unsigned timeout_ms)
{
	*rpc = (struct rpc){ .lnet = lnet,
			     .server = server,
			     .timeout_ms = timeout_ms,
			     .request.features = SRPC_FEATURE_BYTES,
			     .lock = PTHREAD_MUTEX_INITIALIZER };
}

/* Seeded with the time, so that a late reply to an earlier process matches nothing. */
static uint64_t next_bits(void)
{
	static _Atomic uint64_t last;
	uint64_t unset = 0;

	if (!atomic_load(&last))
		atomic_compare_exchange_strong(&last, &unset, (uint64_t)clock_wall_ms() << 20);
	return atomic_fetch_add(&last, 1) + 1;
}

/* With the lock. */
static void unlink_parts(struct rpc *rpc)
{
	for (enum rpc_part part = 0; part < RPC_PARTS; part++) {
		if (rpc->parts[part])
			lnet_md_unlink(rpc->lnet, rpc->parts[part]);
	}
}

/* With the lock. The request's failure says more than the timeouts that it causes. */
static void fail(struct rpc *rpc, int status, const char *cause)
{
	if (rpc->status)
		return;
	rpc->status = error_set(&rpc->cause, status, "%s", cause);
	unlink_parts(rpc);
}

/* Releases the lock. */
static void finish_part(struct rpc *rpc)
{
	bool last = !--rpc->unfinished;

	pthread_mutex_unlock(&rpc->lock);
	if (last)
		rpc->done(rpc);
}

static void take_reply(struct rpc *rpc, size_t size)
{
	struct error error;
	int rc = srpc_decode(&rpc->reply, &rpc->swapped, &rpc->received, size, &error);

	if (rc)
		fail(rpc, rc, error.message);
	else if (rpc->reply.version != SRPC_VERSION || rpc->reply.type != rpc->request.type + 1)
		fail(rpc, -EPROTO, "the server's reply is of another type or version");
	else if (rpc->reply.reply.status)
		unlink_parts(rpc);
}

static void on_event(const struct lnet_event *event)
{
	struct rpc *rpc = event->context;

	pthread_mutex_lock(&rpc->lock);
	if (event->type == LNET_EVENT_UNLINK && event->status == -ETIMEDOUT)
		fail(rpc, event->status, "the server gave no reply in time");
	else if (event->status)
		fail(rpc, event->status, event->cause);
	else if (event->md == rpc->parts[RPC_REPLY] && event->type == LNET_EVENT_PUT)
		take_reply(rpc, event->length);
	else if (event->md == rpc->parts[RPC_BULK] && event->completes &&
		 event->length != rpc->bulk.iov_len)
		fail(rpc, -EBADMSG, "the server moved less data than was asked for");
	if (event->unlinked)
		finish_part(rpc);
	else
		pthread_mutex_unlock(&rpc->lock);
}

/* With `options` it is an entry that waits for the server, and with none it is bound. */
static int add_part(struct rpc *rpc, enum rpc_part part, struct iovec memory, unsigned options,
		    uint64_t bits)
{
	const struct lnet_match match = { .portal = SRPC_PORTAL_RESPONSE,
					  .sender = { rpc->server, LNET_PID_ANY },
					  .bits = bits };
	const struct lnet_md md = { .start = memory.iov_base,
				    .length = memory.iov_len,
				    .threshold = 1,
				    .options = options | LNET_MD_AUTO_UNLINK,
				    .timeout_ms = options ? rpc->timeout_ms : 0,
				    .handler = on_event,
				    .context = rpc };
	int rc = options ? lnet_md_attach(rpc->lnet, &match, &md, &rpc->parts[part])
			 : lnet_md_bind(rpc->lnet, &md, &rpc->parts[part]);

	rpc->unfinished += !rc;
	return rc;
}

static int send_request(struct rpc *rpc)
{
	struct srpc_request *body = &rpc->request.request;
	enum srpc_service service = srpc_service_of(rpc->request.type);
	/* A little less, so that the request can say why it failed before the reply times out. */
	const struct lnet_request put = { .target = { rpc->server, LNET_PID_LUSTRE },
					  .portal = srpc_portal_of(service),
					  .match_bits = service,
					  .timeout_ms = rpc->timeout_ms - rpc->timeout_ms / 16 };
	int rc;

	body->reply_bits = next_bits();
	rc = add_part(rpc, RPC_REPLY, (struct iovec){ &rpc->received, sizeof(rpc->received) },
		      LNET_MD_OP_PUT, body->reply_bits);
	if (!rc && rpc->bulk.iov_len) {
		body->brw.bulk_bits = next_bits();
		rc = add_part(rpc, RPC_BULK, rpc->bulk,
			      body->brw.direction == SRPC_READ ? LNET_MD_OP_PUT : LNET_MD_OP_GET,
			      body->brw.bulk_bits);
	}
	if (!rc)
		rc = add_part(rpc, RPC_REQUEST,
			      (struct iovec){ &rpc->request, sizeof(rpc->request) }, 0, 0);
	return rc ? rc : lnet_put(rpc->lnet, rpc->parts[RPC_REQUEST], &put);
}

void rpc_start(struct rpc *rpc)
{
	int rc;

	pthread_mutex_lock(&rpc->lock);
	memset(rpc->parts, 0, sizeof(rpc->parts));
	rpc->request.magic = SRPC_MAGIC;
	rpc->request.version = SRPC_VERSION;
	rpc->status = 0;
	rpc->unfinished = 1;
	rc = send_request(rpc);
	if (rc)
		fail(rpc, rc, lnet_error());
	finish_part(rpc);
}

static void wake_caller(struct rpc *rpc)
{
	sem_post(rpc->context);
}

int rpc_call(struct rpc *rpc)
{
	sem_t done;

	sem_init(&done, 0, 0);
	rpc->done = wake_caller;
	rpc->context = &done;
	rpc_start(rpc);
	while (sem_wait(&done))
		;
	rpc->context = NULL;
	sem_destroy(&done);
	return rpc->status;
}
