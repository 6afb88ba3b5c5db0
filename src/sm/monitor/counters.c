/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/monitor/counters.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "sm/mad/window.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
	QUERIES_PER_NODE = 2,
	CAPABILITIES_KNOWN = 1 << 16,
	SELECT_BITS = 16, /* in counter_select; the rest go in counter_select2 */
};

struct sm_poller {
	struct sm *sm;
	struct mad_port *port;
	pthread_t thread;
	atomic_bool stopping;

	pthread_mutex_t lock; /* guards `latest` */
	struct sm_counter_round *latest;
	pthread_mutex_t listener_lock;
	void (*finished)(void *context);
	void *context;
	_Atomic unsigned interval_ms;

	/* The poller's thread only */
	struct sm_snapshot *snapshot; /* of the round in hand */
	uint64_t round;
	struct mad_window *window;
	struct tally *tallies;
	size_t tally_capacity;
	uint32_t *capabilities; /* by node */
	size_t capability_capacity;
	uint32_t unanswered;
	struct log_limit log_limit;
};

struct query {
	uint8_t method;
	uint16_t attribute;
	void (*done)(struct sm_poller *poller, const struct mad_request *request, const void *data);
};

static void submit(struct sm_poller *poller, const struct query *query, uint32_t port,
		   uint32_t modifier)
{
	struct mad_request request = { query, poller->snapshot->topo->ports[port].node, port,
				       .modifier = modifier };

	poller->unanswered += mad_window_submit(poller->window, &request, 1) != 0;
}

static void on_cleared(struct sm_poller *poller, const struct mad_request *request,
		       const void *data)
{
	struct tally_sample sample = tally_read_basic(data, 0);

	tally_cleared(&poller->tallies[request->port], &sample, request->modifier);
}

static void log_errors(struct sm_poller *poller, uint32_t port,
		       const struct sm_port_counters *before)
{
	const struct sm_port_counters *now = &poller->tallies[port].counters;
	const struct topo *topo = poller->snapshot->topo;
	char rises[512] = "";

	for (unsigned i = 0; i < SM_COUNTER_XMIT_WORDS; i++) {
		if (now->totals[i] != before->totals[i])
			text_append(rises, sizeof(rises), "%s%s +%" PRIu64 " (%" PRIu64 " in all)",
				    *rises ? ", " : "", sm_counter_name(i),
				    now->totals[i] - before->totals[i], now->totals[i]);
	}
	if (*rises && log_limit_allows(&poller->log_limit, clock_now_ms()))
		log_warning("errors at %s: %s",
			    sm_port_name(topo, poller->snapshot->policy, port).text, rises);
}

static void on_basic(struct sm_poller *poller, const struct mad_request *request, const void *data)
{
	static const struct query clear = { UMAD_METHOD_SET, IB_PERF_PORT_COUNTERS, on_cleared };
	const struct sm_config *config = &poller->snapshot->policy->config;
	struct tally *tally = &poller->tallies[request->port];
	struct sm_port_counters before = tally->counters;
	struct tally_sample sample =
		tally_read_basic(data, (uint16_t)poller->capabilities[request->lane]);
	uint32_t full = tally_add(tally, &sample, poller->round);

	tally->counters.sampled_ms = clock_now_ms();
	if (full)
		submit(poller, &clear, request->port, full);
	if (before.sampled_ms && config->perfmgr && config->perfmgr_log_errors)
		log_errors(poller, request->port, &before);
}

static void on_extended(struct sm_poller *poller, const struct mad_request *request,
			const void *data)
{
	struct tally_sample sample = tally_read_extended(data);

	tally_add(&poller->tallies[request->port], &sample, poller->round);
}

static uint16_t lid_of(const struct topo *topo, uint32_t port)
{
	return topo->ports[topo_end_port(topo, port)].lid;
}

static bool is_polled(const struct sm_snapshot *snapshot, uint32_t port)
{
	return sm_snapshot_port(snapshot, port)->peer != TOPO_NONE && lid_of(snapshot->topo, port);
}

static void ask_ports(struct sm_poller *poller, uint32_t node)
{
	static const struct query basic = { UMAD_METHOD_GET, IB_PERF_PORT_COUNTERS, on_basic };
	static const struct query extended = { UMAD_METHOD_GET, IB_PERF_PORT_COUNTERS_EXTENDED,
					       on_extended };

	topo_for_each_port (port, poller->snapshot->topo, node) {
		if (!is_polled(poller->snapshot, port))
			continue;
		submit(poller, &basic, port, 0);
		if (tally_has_extended((uint16_t)poller->capabilities[node]))
			submit(poller, &extended, port, 0);
	}
}

static void on_class_info(struct sm_poller *poller, const struct mad_request *request,
			  const void *data)
{
	const struct umad_class_port_info *info = data;

	poller->capabilities[request->lane] = be16toh(info->cap_mask) | CAPABILITIES_KNOWN;
	ask_ports(poller, request->lane);
}

static void ask_node(struct sm_poller *poller, uint32_t node)
{
	static const struct query class_info = { UMAD_METHOD_GET, UMAD_ATTR_CLASS_PORT_INFO,
						 on_class_info };

	if (poller->capabilities[node]) {
		ask_ports(poller, node);
		return;
	}
	topo_for_each_port (port, poller->snapshot->topo, node) {
		if (is_polled(poller->snapshot, port)) {
			submit(poller, &class_info, port, 0);
			return;
		}
	}
}

static void send_attempt(struct sm_poller *poller, const struct mad_attempt *attempt)
{
	const struct sm_snapshot *snapshot = poller->snapshot;
	const struct mad_request *request = &attempt->request;
	const struct query *query = request->op;
	struct ib_port_counters select = {
		.port_select = snapshot->topo->ports[request->port].number,
		.counter_select = htobe16((uint16_t)request->modifier),
		.counter_select2 = (uint8_t)(request->modifier >> SELECT_BITS),
	};
	struct ib_perf_mad mad = { .header = {
					   .base_version = UMAD_BASE_VERSION,
					   .mgmt_class = UMAD_CLASS_PERF_MGMT,
					   .class_version = 1,
					   .method = query->method,
					   .tid = htobe64(attempt->tid),
					   .attr_id = htobe16(query->attribute),
				   } };
	ib_mad_addr_t to = sm_snapshot_gsi_address(snapshot, lid_of(snapshot->topo, request->port));

	if (query->attribute != UMAD_ATTR_CLASS_PORT_INFO)
		memcpy(mad.data, &select, sizeof(select));
	if (mad_port_send(poller->port, &to, &mad, sizeof(mad),
			  snapshot->policy->config.transaction_timeout, 0))
		mad_window_expire(poller->window, attempt);
}

static void receive(struct sm_poller *poller, int timeout_ms)
{
	const struct mad_attempt *attempt;
	const struct ib_perf_mad *mad;
	struct mad_received received;
	struct mad_request request;
	int rc = mad_port_receive(poller->port, &received, timeout_ms);

	/* The manager's own thread reports a device that is gone. */
	if (rc == -EIO)
		poller->stopping = true;
	if (rc)
		return;
	mad = received.mad;
	attempt = mad_window_find(poller->window, (uint32_t)be64toh(mad->header.tid));
	if (!attempt || (be16toh(mad->header.status) & UMAD_STATUS_BUSY))
		return;
	request = attempt->request;
	if (received.undelivered) {
		mad_window_expire(poller->window, attempt);
		return;
	}
	mad_window_complete(poller->window, attempt);
	if (mad->header.status ||
	    be16toh(mad->header.attr_id) != ((const struct query *)request.op)->attribute)
		poller->unanswered++;
	else
		((const struct query *)request.op)->done(poller, &request, mad->data);
}

static void drain(struct sm_poller *poller)
{
	while (!poller->stopping && !mad_window_idle(poller->window)) {
		uint64_t now_ms = clock_now_ms();
		struct mad_attempt attempt;
		enum mad_step step = mad_window_step(poller->window, now_ms, &attempt);

		if (step == MAD_SEND)
			send_attempt(poller, &attempt);
		else if (step == MAD_GIVE_UP)
			poller->unanswered++;
		else
			receive(poller, (int)(mad_window_deadline_ms(poller->window) - now_ms));
	}
}

static void publish(struct sm_poller *poller, uint64_t start_ns)
{
	uint32_t count = poller->snapshot->topo->port_count;
	struct sm_counter_round *round = malloc(sizeof(*round) + count * sizeof(round->ports[0]));
	struct sm_counter_round *previous = poller->latest;

	if (!round)
		return;
	*round = (struct sm_counter_round){
		.references = 1,
		.serial = previous ? previous->serial + 1 : 1,
		.finished_ms = clock_now_ms(),
		.seconds = clock_seconds_since(start_ns),
		.unanswered = poller->unanswered,
		.port_count = count,
	};
	for (uint32_t port = 0; port < count; port++)
		round->ports[port] = poller->tallies[port].counters;
	log_debug("counters: round %" PRIu64 " took %.3f s, with %u queries unanswered",
		  round->serial, round->seconds, round->unanswered);
	pthread_mutex_lock(&poller->lock);
	poller->latest = round;
	pthread_mutex_unlock(&poller->lock);
	sm_counter_round_release(previous);

	pthread_mutex_lock(&poller->listener_lock);
	if (poller->finished)
		poller->finished(poller->context);
	pthread_mutex_unlock(&poller->listener_lock);
}

static void run_round(struct sm_poller *poller)
{
	const struct sm_config *config = &poller->snapshot->policy->config;
	const struct topo *topo = poller->snapshot->topo;
	struct mad_limits limits = { MIN(config->perfmgr_max_outstanding_queries, MAD_WINDOW_MAX),
				     QUERIES_PER_NODE, config->transaction_timeout,
				     config->transaction_retries };
	uint64_t start_ns = clock_now_ns();

	if (array_reserve(poller->tallies, poller->tally_capacity, topo->port_count) ||
	    array_reserve(poller->capabilities, poller->capability_capacity, topo->node_count))
		return;
	mad_window_set_limits(poller->window, &limits);
	poller->unanswered = 0;
	poller->round++;
	for (uint32_t node = 0; node < topo->node_count; node++) {
		if (topo_is_switch(topo, node) || !config->perfmgr_ignore_cas)
			ask_node(poller, node);
	}
	drain(poller);
	if (!poller->stopping)
		publish(poller, start_ns);
}

/* 0 if nobody wants counters. */
static uint64_t wanted_interval_ms(struct sm_poller *poller)
{
	const struct sm_config *config = &poller->snapshot->policy->config;
	uint64_t configured = config->perfmgr_sweep_time_s * UINT64_C(1000);
	uint64_t asked = poller->interval_ms;

	if (!config->perfmgr)
		return asked;
	return asked ? MIN(asked, configured) : configured;
}

static void *run(void *argument)
{
	struct sm_poller *poller = argument;
	uint64_t last_ms = 0;

	while (!poller->stopping) {
		uint64_t now_ms = clock_now_ms(), every_ms = 0;
		struct sm_stats stats;
		int wait_ms = -1;

		sm_get_stats(poller->sm, &stats);
		poller->snapshot = sm_get_snapshot(poller->sm);
		if (poller->snapshot && stats.state == IB_SM_MASTER && stats.sweeps)
			every_ms = wanted_interval_ms(poller);
		if (every_ms && (!last_ms || now_ms >= last_ms + every_ms)) {
			last_ms = now_ms;
			run_round(poller);
			wait_ms = 0;
		} else if (every_ms) {
			wait_ms = (int)(last_ms + every_ms - now_ms);
		}
		sm_snapshot_release(poller->snapshot);
		poller->snapshot = NULL;
		if (!poller->stopping)
			receive(poller, wait_ms);
	}
	return NULL;
}

static void destroy(struct sm_poller *poller)
{
	sm_counter_round_release(poller->latest);
	mad_window_destroy(poller->window);
	mad_port_close(poller->port);
	free(poller->capabilities);
	free(poller->tallies);
	free(poller);
}

static int start(struct sm *sm, void **state, struct error *error)
{
	static const struct mad_class class = { UMAD_CLASS_PERF_MGMT, .version = 1 };
	struct sm_poller *poller = malloc(sizeof(*poller));
	int rc;

	if (!poller)
		return error_set(error, -ENOMEM, "out of memory");
	*poller = (struct sm_poller){
		.sm = sm,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.listener_lock = PTHREAD_MUTEX_INITIALIZER,
		.window = mad_window_create(&(struct mad_limits){ .in_flight = 1, .per_lane = 1 }),
	};
	rc = mad_port_open(sm_get_device(sm), &class, 1, &poller->port, error);
	if (!rc && (!poller->window || thread_start(&poller->thread, "counters", run, poller)))
		rc = error_set(error, -ENOMEM, "out of memory");
	if (rc)
		destroy(poller);
	else
		*state = poller;
	return rc;
}

static void on_event(void *state, const struct sm_event *event)
{
	struct sm_poller *poller = state;

	if (event->kind == SM_EVENT_SUBNET_UP)
		mad_port_wake(poller->port);
}

static void stop(void *state)
{
	struct sm_poller *poller = state;

	poller->stopping = true;
	mad_port_wake(poller->port);
	pthread_join(poller->thread, NULL);
	destroy(poller);
}

const struct sm_service sm_counter_service = { start, on_event, stop };

struct sm_counter_round *sm_poller_latest(struct sm_poller *poller)
{
	struct sm_counter_round *round;

	pthread_mutex_lock(&poller->lock);
	round = poller->latest;
	if (round)
		round->references++;
	pthread_mutex_unlock(&poller->lock);
	return round;
}

void sm_counter_round_release(struct sm_counter_round *round)
{
	if (round && atomic_fetch_sub(&round->references, 1) == 1)
		free(round);
}

void sm_poller_listen(struct sm_poller *poller, unsigned interval_ms,
		      void (*finished)(void *context), void *context)
{
	pthread_mutex_lock(&poller->listener_lock);
	poller->finished = interval_ms ? finished : NULL;
	poller->context = context;
	poller->interval_ms = MIN(interval_ms, INT32_MAX);
	pthread_mutex_unlock(&poller->listener_lock);
	mad_port_wake(poller->port);
}
