/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Runs one of lnet_selftest's tests against a server, as lst's console and a test node in one. */
#pragma once

#include "lnet/selftest/histogram.h"
#include "lnet/wire/srpc.h"

#include <weft/lnet.h>

struct selftest_plan {
	lnet_nid_t server;
	enum srpc_service service; /* ping or brw */
	enum srpc_direction direction;
	enum srpc_check check;
	uint32_t size;
	unsigned concurrency;
	uint64_t count; /* of RPCs in all; 0 for no limit */
	unsigned timeout_ms;
	bool keep_going; /* after an RPC fails */
	bool force;	 /* end a session that the server has with somebody else */
};

struct selftest_tally {
	uint64_t failed;  /* RPCs, including the next */
	uint64_t corrupt; /* those whose data was wrong */
	uint64_t bytes;
	struct histogram latency_ns; /* of those that succeeded */
};

struct selftest;

/* Makes a session with the server, adds the test there, and starts the RPCs. Blocks. */
int selftest_start(struct selftest **out, struct lnet *lnet, const struct selftest_plan *plan,
		   struct error *error);

/* When the first RPC began. */
uint64_t selftest_started_ns(const struct selftest *test);

/* Readable once no RPC is left. */
int selftest_fd(const struct selftest *test);

/* Starts no more RPCs. */
void selftest_stop(struct selftest *test);

/* What has happened since the last call. Call it every few seconds: it keeps the session alive. */
void selftest_take_tally(struct selftest *test, struct selftest_tally *tally);

/* Once no RPC is left: ends the session and frees the test. Returns its first failure. Blocks. */
int selftest_finish(struct selftest *test, struct error *error);
