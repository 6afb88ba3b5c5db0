/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The caller's side of one selftest RPC: a PUT of the request, an entry for the reply, and for brw
 * an entry for the data, which the server moves.
 */
#pragma once

#include "lnet/wire/srpc.h"

#include <pthread.h>
#include <weft/lnet.h>

enum rpc_part {
	RPC_REPLY,
	RPC_BULK,
	RPC_REQUEST,
	RPC_PARTS
};

struct rpc {
	/* The caller's */
	struct lnet *lnet;
	lnet_nid_t server;
	unsigned timeout_ms;
	struct srpc_message request; /* but for its magic, version and match bits */
	struct iovec bulk;	     /* may be empty */
	void (*done)(struct rpc *rpc);
	void *context;
	/* The result. The reply's own status is the caller's to judge. */
	int status;
	struct error cause;
	struct srpc_message reply;
	bool swapped;
	/* Private */
	pthread_mutex_t lock;
	unsigned unfinished;
	lnet_handle_t parts[RPC_PARTS];
	struct srpc_message received;
};

void rpc_init(struct rpc *rpc, struct lnet *lnet, lnet_nid_t server, unsigned timeout_ms);

/* `done` is called once, on a completion thread or before this returns. */
void rpc_start(struct rpc *rpc);

/* The same, but blocks, and returns the status. */
int rpc_call(struct rpc *rpc);
