/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "lnet/selftest/client.h"

#include "base/clock.h"
#include "lnet/nid.h"
#include "lnet/selftest/pattern.h"
#include "lnet/selftest/rpc.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
	RENEW_SESSION_MS = 20000, /* Lustre drops one after 100 s of silence */
	PAGE = 4096,
};

/* One of the RPCs that run side by side. */
struct lane {
	struct rpc rpc;
	uint64_t started_ns;
};

struct selftest {
	struct lnet *lnet;
	struct selftest_plan plan;
	struct srpc_session session;
	bool has_session;
	uint64_t started_ns, renew_at_ms;
	struct lane *lanes;
	char *buffers;
	int idle_fd;

	pthread_mutex_t lock; /* for the rest */
	uint64_t started;
	unsigned running;
	bool stopping, renewing;
	struct rpc renewal;
	struct selftest_tally tally;
	int status;
	struct error cause;
};

static void prepare_call(const struct selftest *test, struct rpc *rpc, enum srpc_type type)
{
	rpc_init(rpc, test->lnet, test->plan.server, test->plan.timeout_ms);
	rpc->request.type = type;
	rpc->request.request.session = test->session;
}

static int refusal(const struct rpc *rpc, const char *what, struct error *error)
{
	uint32_t number = rpc->reply.reply.status;

	if (!number)
		return 0;
	return error_set(error, -EREMOTEIO, "%s refused %s: %s", NID_TEXT(rpc->server), what,
			 strerror((int)number));
}

static int explain_no_session(const struct rpc *rpc, struct lnet_id self, struct error *error)
{
	/* Lustre pings a stranger before it replies, and on tcp it dials for that. */
	bool unreachable = pid_is_client(self.pid) && net_type(nid_net(self.nid)) == NET_TCP;

	return error_set(error, rpc->status,
			 "%s answers a ping, but made no session: %s; does it run lnet_selftest or "
			 "'weft lnet serve'?%s",
			 NID_TEXT(rpc->server), rpc->cause.message,
			 unreachable ? " Lustre on tcp must also call us back: add --listen" : "");
}

static int check_size(const struct selftest_plan *plan, const struct srpc_reply *session,
		      struct error *error)
{
	if (plan->size % SRPC_LENGTH_UNIT == 0 ||
	    strncmp(session->make.name, SRPC_ANY_LENGTH, SRPC_NAME_SIZE) == 0)
		return 0;
	return error_set(error, -EINVAL,
			 "%s is not a Weft server, and a size of %u would crash Lustre's "
			 "lnet_selftest; give a multiple of %d",
			 NID_TEXT(plan->server), plan->size, SRPC_LENGTH_UNIT);
}

static int make_session(struct selftest *test, struct error *error)
{
	struct lnet_id self;
	struct rpc rpc;

	lnet_get_id(test->lnet, 0, &self);
	test->session =
		(struct srpc_session){ self.nid, (uint64_t)clock_wall_ms() << 22 ^ self.pid };
	prepare_call(test, &rpc, SRPC_MAKE_SESSION);
	rpc.request.request.make.force = test->plan.force;
	snprintf(rpc.request.request.make.name, SRPC_NAME_SIZE, "weft-%d", getpid());
	if (rpc_call(&rpc))
		return explain_no_session(&rpc, self, error);
	if (rpc.reply.reply.status == EBUSY)
		return error_set(error, -EBUSY, "%s is in the session '%.*s'; --force ends that",
				 NID_TEXT(rpc.server), SRPC_NAME_SIZE, rpc.reply.reply.make.name);
	test->has_session = !rpc.reply.reply.status;
	test->renew_at_ms = clock_now_ms() + RENEW_SESSION_MS;
	return test->has_session ? check_size(&test->plan, &rpc.reply.reply, error)
				 : refusal(&rpc, "the session", error);
}

/* Lustre posts buffers for a test's requests only once it has been told of the test. */
static int add_test(struct selftest *test, struct error *error)
{
	const struct selftest_plan *plan = &test->plan;
	struct rpc rpc;
	struct srpc_request *request = &rpc.request.request;

	prepare_call(test, &rpc, SRPC_ADD_TEST);
	memset(request, 0, sizeof(*request));
	request->test.session = test->session;
	request->test.batch = 1;
	request->test.service = plan->service;
	request->test.loop = request->test.concurrency = plan->concurrency;
	if (plan->service == SRPC_SERVICE_BRW) {
		request->test.direction = plan->direction;
		request->test.check = plan->check;
		request->test.length = plan->size;
	}
	if (rpc_call(&rpc))
		return error_set(error, rpc.status, "cannot add the test: %s", rpc.cause.message);
	return refusal(&rpc, "the test", error);
}

static bool checks_here(const struct selftest_plan *plan)
{
	return plan->service == SRPC_SERVICE_BRW && plan->direction == SRPC_READ &&
	       plan->check != SRPC_CHECK_NONE;
}

static void start_lane(struct selftest *test, struct lane *lane, uint64_t sequence)
{
	struct srpc_request *request = &lane->rpc.request.request;

	if (test->plan.service == SRPC_SERVICE_PING) {
		struct timespec now;

		clock_gettime(CLOCK_REALTIME, &now);
		request->ping.magic = SRPC_PING_MAGIC;
		request->ping.sequence = sequence;
		request->ping.seconds = now.tv_sec;
		request->ping.nanoseconds = now.tv_nsec;
	} else if (checks_here(&test->plan)) {
		pattern_poison(lane->rpc.bulk.iov_base, lane->rpc.bulk.iov_len, test->plan.check);
	}
	lane->started_ns = clock_now_ns();
	rpc_start(&lane->rpc);
}

/* -EILSEQ for data that is wrong. */
static int judge(const struct selftest_plan *plan, struct rpc *rpc)
{
	const struct srpc_reply *reply = &rpc->reply.reply;

	if (rpc->status)
		return rpc->status;
	if (reply->status == EBADMSG)
		return error_set(&rpc->cause, -EILSEQ, "the server found the data wrong");
	if (reply->status)
		return refusal(rpc, "an RPC", &rpc->cause);
	if (plan->service == SRPC_SERVICE_PING &&
	    (reply->ping.magic != SRPC_PING_MAGIC ||
	     reply->ping.sequence != rpc->request.request.ping.sequence))
		return error_set(&rpc->cause, -EILSEQ, "the reply to a ping is that to another");
	if (checks_here(plan) &&
	    !pattern_holds(rpc->bulk.iov_base, rpc->bulk.iov_len, plan->check, rpc->swapped))
		return error_set(&rpc->cause, -EILSEQ, "the data from the server is wrong");
	return 0;
}

/* Releases the lock. */
static void end_one(struct selftest *test)
{
	if (!--test->running)
		eventfd_write(test->idle_fd, 1);
	pthread_mutex_unlock(&test->lock);
}

/* Releases the lock. */
static void continue_lane(struct selftest *test, struct lane *lane)
{
	uint64_t sequence = test->started;

	if (test->stopping || (test->plan.count && sequence == test->plan.count)) {
		end_one(test);
		return;
	}
	test->started++;
	pthread_mutex_unlock(&test->lock);
	start_lane(test, lane, sequence);
}

static void lane_done(struct rpc *rpc)
{
	struct lane *lane = container_of(rpc, struct lane, rpc);
	struct selftest *test = rpc->context;
	uint64_t latency_ns = clock_now_ns() - lane->started_ns;
	int status = judge(&test->plan, rpc);

	pthread_mutex_lock(&test->lock);
	if (status) {
		test->tally.failed++;
		test->tally.corrupt += status == -EILSEQ;
		/* After these two, the next RPC would fail before rpc_start() had returned. */
		test->stopping |=
			!test->plan.keep_going || status == -ENOMEM || status == -ESHUTDOWN;
		if (!test->status || status == -EILSEQ)
			test->status = error_set(&test->cause, status, "%s", rpc->cause.message);
	} else {
		test->tally.bytes += rpc->bulk.iov_len;
		histogram_add(&test->tally.latency_ns, latency_ns);
	}
	continue_lane(test, lane);
}

/* Data that is only sent, or never looked at, needs just one buffer. */
static int make_lanes(struct selftest *test, struct error *error)
{
	const struct selftest_plan *plan = &test->plan;
	size_t size = plan->service == SRPC_SERVICE_BRW ? plan->size : 0;
	size_t stride = checks_here(plan) ? ROUND_UP(size, PAGE) : 0;
	size_t total = ROUND_UP(MAX(size, 1), PAGE) + stride * (plan->concurrency - 1);

	test->lanes = calloc(plan->concurrency, sizeof(*test->lanes));
	test->buffers = aligned_alloc(PAGE, total);
	if (!test->lanes || !test->buffers)
		return error_set(error, -ENOMEM, "out of memory");
	pattern_fill(test->buffers, total);
	if (size && lnet_region_add(test->lnet, test->buffers, total))
		return error_set(error, -ENOMEM, "%s", lnet_error());
	for (unsigned i = 0; i < plan->concurrency; i++) {
		struct rpc *rpc = &test->lanes[i].rpc;

		rpc_init(rpc, test->lnet, plan->server, plan->timeout_ms);
		rpc->done = lane_done;
		rpc->context = test;
		rpc->bulk = (struct iovec){ test->buffers + i * stride, size };
		rpc->request.type = size ? SRPC_BRW : SRPC_PING;
		rpc->request.request.brw.direction = plan->direction;
		rpc->request.request.brw.length = size;
		rpc->request.request.brw.check = plan->check;
	}
	return 0;
}

int selftest_start(struct selftest **out, struct lnet *lnet, const struct selftest_plan *plan,
		   struct error *error)
{
	struct selftest *test = calloc(1, sizeof(*test));
	int rc;

	if (!test)
		return error_set(error, -ENOMEM, "out of memory");
	test->lnet = lnet;
	test->plan = *plan;
	pthread_mutex_init(&test->lock, NULL);
	test->idle_fd = eventfd(0, EFD_CLOEXEC);
	rc = test->idle_fd < 0 ? error_set(error, -errno, "cannot make an eventfd: %m")
			       : make_lanes(test, error);
	if (!rc)
		rc = make_session(test, error);
	if (!rc)
		rc = add_test(test, error);
	if (rc) {
		selftest_finish(test, NULL);
		return rc;
	}
	test->running = plan->concurrency;
	test->started_ns = clock_now_ns();
	for (unsigned i = 0; i < plan->concurrency; i++) {
		pthread_mutex_lock(&test->lock);
		continue_lane(test, &test->lanes[i]);
	}
	*out = test;
	return 0;
}

uint64_t selftest_started_ns(const struct selftest *test)
{
	return test->started_ns;
}

int selftest_fd(const struct selftest *test)
{
	return test->idle_fd;
}

void selftest_stop(struct selftest *test)
{
	pthread_mutex_lock(&test->lock);
	test->stopping = true;
	pthread_mutex_unlock(&test->lock);
}

static void renewed(struct rpc *rpc)
{
	struct selftest *test = rpc->context;

	pthread_mutex_lock(&test->lock);
	test->renewing = false;
	end_one(test);
}

void selftest_take_tally(struct selftest *test, struct selftest_tally *tally)
{
	bool renews;

	pthread_mutex_lock(&test->lock);
	*tally = test->tally;
	memset(&test->tally, 0, sizeof(test->tally));
	renews = test->running && !test->renewing && clock_now_ms() >= test->renew_at_ms;
	test->renewing |= renews;
	test->running += renews;
	pthread_mutex_unlock(&test->lock);
	if (!renews)
		return;
	test->renew_at_ms = clock_now_ms() + RENEW_SESSION_MS;
	prepare_call(test, &test->renewal, SRPC_STAT);
	test->renewal.done = renewed;
	test->renewal.context = test;
	rpc_start(&test->renewal);
}

int selftest_finish(struct selftest *test, struct error *error)
{
	enum {
		AFTER_FAILURE_MS = 1000
	};
	struct rpc rpc;
	int rc;

	/* The last RPC's thread may not yet have let go. */
	pthread_mutex_lock(&test->lock);
	rc = test->status ? error_set(error, test->status, "%s", test->cause.message) : 0;
	pthread_mutex_unlock(&test->lock);
	if (test->has_session) {
		prepare_call(test, &rpc, SRPC_REMOVE_SESSION);
		rpc.timeout_ms = rc ? MIN(rpc.timeout_ms, AFTER_FAILURE_MS) : rpc.timeout_ms;
		rpc_call(&rpc);
	}
	lnet_region_remove(test->lnet, test->buffers);
	if (test->idle_fd >= 0)
		close(test->idle_fd);
	pthread_mutex_destroy(&test->lock);
	free(test->buffers);
	free(test->lanes);
	free(test);
	return rc;
}
