/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The server's side of selftest's framework RPCs. Lustre keeps one session at a time; we keep many,
 * so that clients need not take turns. We serve tests, and do not run them for a console.
 */
#pragma once

#include "lnet/wire/srpc.h"

enum {
	SESSIONS_MAX = 4096,
	SESSION_TIMEOUT_S = 100,
};

/* Starts as zeros. */
struct sessions {
	struct session {
		struct srpc_session id;
		uint64_t started_ms, expires_ms;
		uint32_t batches;
		char name[SRPC_NAME_SIZE];
	} entries[SESSIONS_MAX];
};

/* Fills in the reply's body, which is zeros. Leaves all statistics but the running time. */
void sessions_answer(struct sessions *sessions, const struct srpc_message *request,
		     struct srpc_reply *reply, uint64_t now_ms);
