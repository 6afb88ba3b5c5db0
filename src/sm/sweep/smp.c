/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/sweep/smp.h"

#include "base/clock.h"
#include "sm/mad/window.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct smp_link {
	struct mad_port *port;
	struct mad_window *window;
	struct smp_counts counts;
	struct log_limit malformed_limit;
};

static struct mad_limits limits_of(const struct sm_config *config)
{
	unsigned in_flight = config->max_wire_smps;

	return (struct mad_limits){
		/* To OpenSM 0 means no limit. */
		.in_flight = in_flight ? MIN(in_flight, MAD_WINDOW_MAX) : MAD_WINDOW_MAX,
		.per_lane = config->max_smps_per_node,
		.timeout_ms = config->transaction_timeout,
		.retries = config->transaction_retries,
	};
}

struct smp_link *smp_link_create(struct mad_port *port, const struct sm_config *config)
{
	struct smp_link *link = calloc(1, sizeof(*link));
	struct mad_limits limits = limits_of(config);

	if (!link)
		return NULL;
	link->port = port;
	link->window = mad_window_create(&limits);
	if (link->window)
		return link;
	free(link);
	return NULL;
}

void smp_link_destroy(struct smp_link *link)
{
	if (!link)
		return;
	mad_window_destroy(link->window);
	free(link);
}

void smp_link_configure(struct smp_link *link, const struct sm_config *config)
{
	struct mad_limits limits = limits_of(config);

	mad_window_set_limits(link->window, &limits);
}

struct smp_counts *smp_link_counts(struct smp_link *link)
{
	return &link->counts;
}

void smp_submit_run(struct subnet *subnet, const struct smp_op *op, uint32_t port,
		    uint32_t modifier, uint32_t count)
{
	struct mad_request request = {
		.op = op,
		.lane = port == TOPO_NONE ? 0 : subnet_node_of(subnet, port),
		.port = port,
		.modifier = modifier,
		.relayed = op->beyond,
	};

	if (op->method != UMAD_METHOD_GET && subnet_is_dry(subnet))
		return;
	subnet_check(subnet, mad_window_submit(subnet->link->window, &request, count));
}

static void on_port_read(struct subnet *subnet, uint32_t port, UNUSED uint32_t modifier,
			 const void *data)
{
	if (data)
		subnet_store_port_info(subnet, port, data);
}

void smp_read_port(struct subnet *subnet, uint32_t port)
{
	static const struct smp_op op = {
		.method = UMAD_METHOD_GET,
		.attribute = UMAD_SM_ATTR_PORT_INFO,
		.done = on_port_read,
	};

	smp_submit(subnet, &op, port, subnet_port_number(subnet, port));
}

/* The last port that a packet leaves by on its way to `port`, or TOPO_NONE if it stays here. */
static int last_exit(const struct subnet *subnet, uint32_t port, uint32_t *exit)
{
	const struct node_work *work;

	*exit = TOPO_NONE;
	if (port == TOPO_NONE || port == subnet->local_port)
		return 0;
	if (!subnet_on_switch(subnet, port)) {
		*exit = subnet->ports[port].peer;
		return *exit == TOPO_NONE ? -EHOSTUNREACH : 0;
	}
	work = &subnet->node_work[subnet_node_of(subnet, port)];
	*exit = work->via;
	return work->reachable ? 0 : -EHOSTUNREACH;
}

static int write_path(const struct subnet *subnet, const struct mad_request *request,
		      struct umad_smp *smp)
{
	const struct smp_op *op = request->op;
	uint32_t exit = request->port;
	const struct node_work *work;

	if (!op->beyond && last_exit(subnet, request->port, &exit))
		return -EHOSTUNREACH;
	if (exit == TOPO_NONE)
		return 0;
	work = &subnet->node_work[subnet_node_of(subnet, exit)];
	if (!work->reachable)
		return -EHOSTUNREACH;
	smp->hop_cnt = work->depth + 1;
	for (unsigned hop = smp->hop_cnt; hop; hop--) {
		smp->initial_path[hop] = subnet->topo->ports[exit].number;
		exit = subnet->node_work[subnet_node_of(subnet, exit)].via;
	}
	return 0;
}

__be64 smp_key(const struct subnet *subnet, uint32_t port)
{
	__be64 known = 0;

	if (port != TOPO_NONE)
		known = subnet->ports[subnet_end_port(subnet, port)].info.m_key;
	return known ? known : htobe64(subnet->config->m_key);
}

/*
 * A port answers a wrong key with silence. So every other try carries the next best key: the one
 * that a Set with a lost response may have installed, or the one from before a change.
 */
static __be64 choose_key(const struct subnet *subnet, const struct mad_attempt *attempt)
{
	const struct smp_op *op = attempt->request.op;
	uint32_t port =
		attempt->request.port == TOPO_NONE ? subnet->local_port : attempt->request.port;
	__be64 key = smp_key(subnet, op->beyond ? subnet->ports[port].peer : port);

	if (attempt->number % 2 == 0)
		return key;
	if (key != htobe64(subnet->config->m_key))
		return htobe64(subnet->config->m_key);
	return subnet->config->old_m_key ? htobe64(subnet->config->old_m_key) : key;
}

static void send_attempt(struct subnet *subnet, const struct mad_attempt *attempt)
{
	static const ib_mad_addr_t directed = { .lid = IB_LID_PERMISSIVE };
	const struct mad_request *request = &attempt->request;
	const struct smp_op *op = request->op;
	struct smp_link *link = subnet->link;
	struct umad_smp smp = {
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
		.class_version = 1,
		.method = op->method,
		.tid = htobe64(attempt->tid),
		.attr_id = htobe16(op->attribute),
		.attr_mod = htobe32(request->modifier),
		.mkey = choose_key(subnet, attempt),
		.dr_slid = IB_LID_PERMISSIVE,
		.dr_dlid = IB_LID_PERMISSIVE,
	};

	if (op->fill)
		op->fill(subnet, request->port, request->modifier, smp.data);
	if (write_path(subnet, request, &smp) ||
	    mad_port_send(link->port, &directed, &smp, sizeof(smp),
			  subnet->config->transaction_timeout, 0)) {
		mad_window_expire(link->window, attempt);
		return;
	}
	link->counts.sent++;
	link->counts.sets += op->method == UMAD_METHOD_SET;
	link->counts.repeated += attempt->number > 0;
}

static void finish(struct subnet *subnet, const struct mad_request *request, const void *data)
{
	const struct smp_op *op = request->op;

	subnet->link->counts.failed += !data;
	op->done(subnet, request->port, request->modifier, data);
}

void smp_count_malformed(struct subnet *subnet)
{
	subnet->link->counts.malformed++;
	if (log_limit_allows(&subnet->link->malformed_limit, clock_now_ms()))
		log_warning("dropped a malformed management packet (%llu so far)",
			    (unsigned long long)subnet->link->counts.malformed);
}

static void take_response(struct subnet *subnet, const struct mad_received *received)
{
	const struct umad_smp *smp = received->mad;
	struct mad_window *window = subnet->link->window;
	const struct mad_attempt *attempt = mad_window_find(window, (uint32_t)be64toh(smp->tid));
	uint16_t status = be16toh(smp->status) & ~UMAD_SMP_DIRECTION;
	struct mad_request request;

	/* After a fault, the step that asked has returned, and its state is gone. */
	if (!attempt || subnet->fault)
		return;
	request = attempt->request;
	if (received->undelivered) {
		mad_window_expire(window, attempt);
		return;
	}
	if (be16toh(smp->attr_id) != ((const struct smp_op *)request.op)->attribute) {
		smp_count_malformed(subnet);
		return;
	}
	/* A busy agent is asked again when the attempt times out. */
	if (status & UMAD_STATUS_BUSY)
		return;
	mad_window_complete(window, attempt);
	if (status)
		log_debug("attribute 0x%x, modifier 0x%x: status 0x%x", be16toh(smp->attr_id),
			  request.modifier, status);
	finish(subnet, &request, status ? NULL : smp->data);
}

static bool is_sound(const struct mad_received *received)
{
	const struct umad_smp *smp = received->mad;

	return received->size >= offsetof(struct umad_smp, initial_path) &&
	       smp->base_version == UMAD_BASE_VERSION && smp->class_version == 1;
}

void smp_wait(struct subnet *subnet, int timeout_ms)
{
	struct mad_received received;
	int rc = mad_port_receive(subnet->link->port, &received, timeout_ms);

	if (*subnet->hooks.requests & SM_REQUEST_STOP)
		subnet_check(subnet, -ECANCELED);
	if (rc == -EAGAIN)
		return;
	if (rc == -EBADMSG || (!rc && !received.undelivered && !is_sound(&received)))
		smp_count_malformed(subnet);
	else if (rc)
		subnet_check(subnet, rc);
	else if (received.undelivered ||
		 ((const struct umad_smp *)received.mad)->method == UMAD_METHOD_GET_RESP)
		take_response(subnet, &received);
	else
		subnet->hooks.request(subnet->hooks.context, &received);
}

bool smp_drain(struct subnet *subnet)
{
	struct mad_window *window = subnet->link->window;

	while (!subnet->fault && !mad_window_idle(window)) {
		uint64_t now_ms = clock_now_ms();
		struct mad_attempt attempt;

		switch (mad_window_step(window, now_ms, &attempt)) {
		case MAD_SEND:
			send_attempt(subnet, &attempt);
			break;
		case MAD_GIVE_UP:
			finish(subnet, &attempt.request, NULL);
			break;
		case MAD_WAIT:
			smp_wait(subnet, (int)(mad_window_deadline_ms(window) - now_ms));
			break;
		}
	}
	return !subnet->fault;
}

struct job {
	void (*work)(void *argument);
	void *argument;
	struct mad_port *port;
	_Atomic bool done;
};

static void *job_run(void *argument)
{
	struct job *job = argument;

	job->work(job->argument);
	job->done = true;
	mad_port_wake(job->port);
	return NULL;
}

void smp_offload(struct subnet *subnet, void (*work)(void *argument), void *argument)
{
	struct job job = { .work = work, .argument = argument, .port = subnet->link->port };
	pthread_t thread;

	if (pthread_create(&thread, NULL, job_run, &job)) {
		work(argument);
		return;
	}
	while (!job.done && !subnet->fault)
		smp_wait(subnet, -1);
	pthread_join(thread, NULL);
}

void smp_send(struct subnet *subnet, const ib_mad_addr_t *to, const struct umad_smp *smp)
{
	if (!mad_port_send(subnet->link->port, to, smp, sizeof(*smp), 0, 0))
		subnet->link->counts.sent++;
}

void smp_respond(struct subnet *subnet, const struct mad_received *request, struct umad_smp *smp,
		 uint16_t status)
{
	__be16 source = smp->dr_slid;

	smp->method = UMAD_METHOD_GET_RESP;
	if (smp->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE) {
		status |= UMAD_SMP_DIRECTION;
		smp->dr_slid = smp->dr_dlid;
		smp->dr_dlid = source;
	}
	smp->status = htobe16(status);
	smp_send(subnet, &request->from, smp);
}
