/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "lnet/selftest/sessions.h"

#include <errno.h>
#include <string.h>
#include <weft/lnet.h>

/* The live one with that id, or for NULL a free one. */
static struct session *find(struct sessions *sessions, const struct srpc_session *id,
			    uint64_t now_ms)
{
	for (struct session *entry = sessions->entries; entry < sessions->entries + SESSIONS_MAX;
	     entry++) {
		bool live = entry->expires_ms > now_ms;

		if (id ? live && memcmp(&entry->id, id, sizeof(*id)) == 0 : !live)
			return entry;
	}
	return NULL;
}

static struct session *make(struct sessions *sessions, const struct srpc_request *request,
			    uint64_t now_ms)
{
	struct session *session = find(sessions, NULL, now_ms);

	if (session) {
		*session = (struct session){ .id = request->session, .started_ms = now_ms };
		memcpy(session->name, request->make.name, SRPC_NAME_SIZE - 1);
	}
	return session;
}

static uint32_t add_test(struct session *session, const struct srpc_request *request)
{
	if (!request->test.loop || !request->test.concurrency ||
	    request->test.concurrency > SRPC_CONCURRENCY_MAX)
		return EINVAL;
	if (request->test.service != SRPC_SERVICE_BRW && request->test.service != SRPC_SERVICE_PING)
		return ENOENT;
	if (request->test.is_client)
		return EOPNOTSUPP;
	session->batches = 1;
	return 0;
}

static void answer(struct session *session, const struct srpc_message *request,
		   struct srpc_reply *reply, uint64_t now_ms)
{
	reply->session = session->id;
	session->expires_ms = now_ms + SESSION_TIMEOUT_S * 1000ULL;
	switch (request->type) {
	case SRPC_MAKE_SESSION:
		reply->make.timeout_s = SESSION_TIMEOUT_S;
		memcpy(reply->make.name, SRPC_ANY_LENGTH, sizeof(SRPC_ANY_LENGTH));
		break;
	case SRPC_REMOVE_SESSION:
		session->expires_ms = 0;
		reply->session = (struct srpc_session){ LNET_NID_ANY, UINT64_MAX };
		break;
	case SRPC_ADD_TEST:
		reply->status = add_test(session, &request->request);
		break;
	case SRPC_BATCH:
		/* A batch of servers' tests has nothing to start, and is never active. */
		reply->status = session->batches ? 0 : ENOENT;
		break;
	case SRPC_STAT:
		reply->statistics.running_ms = now_ms - session->started_ms;
		break;
	default:
		reply->debug.timeout_s = SESSION_TIMEOUT_S;
		reply->debug.batches = session->batches;
		memcpy(reply->debug.name, session->name, SRPC_NAME_SIZE);
	}
}

void sessions_answer(struct sessions *sessions, const struct srpc_message *request,
		     struct srpc_reply *reply, uint64_t now_ms)
{
	const struct srpc_request *body = &request->request;
	const struct srpc_session id =
		request->type == SRPC_ADD_TEST ? body->test.session : body->session;
	struct session *session = find(sessions, &id, now_ms);
	bool makes = request->type == SRPC_MAKE_SESSION;

	if (!session && makes && id.nid != LNET_NID_ANY)
		session = make(sessions, body, now_ms);
	if (session) {
		answer(session, request, reply, now_ms);
		return;
	}
	reply->session = (struct srpc_session){ LNET_NID_ANY, UINT64_MAX };
	if (id.nid == LNET_NID_ANY)
		reply->status = EINVAL;
	else if (makes)
		reply->status = EUSERS;
	else
		reply->status = request->type == SRPC_ADD_TEST ? ENOENT : ESRCH;
}
