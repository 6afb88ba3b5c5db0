/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The manager's life: start, the main loop, and stop. */
#include "sm/manager.h"

#include "base/clock.h"
#include "sm/control/election.h"
#include "sm/control/files.h"
#include "sm/sweep/smp.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	WAIT_MAX_MS = 10000,
	BURST_MAX = 256, /* MADs to take in before acting on them */
};

const char *sm_event_name(enum sm_event_kind kind)
{
	static const char *const names[SM_EVENT_KIND_COUNT] = {
		[SM_EVENT_SNAPSHOT] = "snapshot",
		[SM_EVENT_MULTICAST] = "multicast",
		[SM_EVENT_NOTICE] = "notice",
		[SM_EVENT_STATE] = "state",
		[SM_EVENT_SUBNET_UP] = "subnet-up",
		[SM_EVENT_ROUTES] = "routes",
		[SM_EVENT_POLICY] = "policy",
		[SM_EVENT_NODE_UP] = "node-up",
		[SM_EVENT_NODE_DOWN] = "node-down",
		[SM_EVENT_LINK_UP] = "link-up",
		[SM_EVENT_LINK_DOWN] = "link-down",
		[SM_EVENT_FLAPPING] = "flapping",
		[SM_EVENT_DUPLICATE_GUID] = "duplicate-guid",
		[SM_EVENT_TRAP] = "trap",
		[SM_EVENT_PROBLEM] = "problem",
	};

	return names[kind];
}

void sm_emit(struct sm *sm, const struct sm_event *event)
{
	for (size_t i = 0; i < sm->service_count; i++) {
		if (sm->options.services[i]->event)
			sm->options.services[i]->event(sm->service_states[i], event);
	}
}

void sm_publish_stats(struct sm *sm)
{
	const struct smp_counts *counts = smp_link_counts(sm->subnet.link);

	sm->stats.state = sm_state(sm);
	sm->stats.activity = sm->subnet.managers[0].activity = (uint32_t)counts->sent;
	sm->stats.smps_sent = counts->sent;
	sm->stats.sets_sent = counts->sets;
	sm->stats.smps_repeated = counts->repeated;
	sm->stats.smps_failed = counts->failed;
	sm->stats.malformed = counts->malformed;
	pthread_mutex_lock(&sm->mailbox.lock);
	sm->mailbox.stats = sm->stats;
	pthread_mutex_unlock(&sm->mailbox.lock);
}

void sm_publish(struct sm *sm)
{
	struct subnet *subnet = &sm->subnet;
	struct sm_snapshot_source source = {
		.topo = subnet->topo,
		.nodes = subnet->nodes,
		.ports = subnet->ports,
		.policy = subnet->policy,
		.managers = subnet->managers,
		.manager_count = subnet->manager_count,
		.local_port = subnet->local_port,
	};
	struct sm_snapshot *previous = sm->mailbox.snapshot, *snapshot;

	sm_publish_stats(sm);
	snapshot = sm_snapshot_create(&source, previous);
	if (!snapshot) {
		subnet_check(subnet, -ENOMEM);
		return;
	}
	pthread_mutex_lock(&sm->mailbox.lock);
	sm->mailbox.snapshot = snapshot;
	pthread_mutex_unlock(&sm->mailbox.lock);
	sm_snapshot_release(previous);
	sm_emit(sm, &(struct sm_event){ .kind = SM_EVENT_SNAPSHOT,
					.state = sm_state(sm),
					.snapshot = snapshot });
}

static void on_request(void *context, const struct mad_received *received)
{
	const struct umad_smp *request = received->mad;
	unsigned attribute = be16toh(request->attr_id);
	struct sm *sm = context;

	if (request->method == UMAD_METHOD_TRAP && attribute == UMAD_ATTR_NOTICE) {
		traps_receive(sm, received);
	} else if (request->method != UMAD_METHOD_GET && request->method != UMAD_METHOD_SET) {
		if (request->method != UMAD_METHOD_TRAP_REPRESS)
			smp_count_malformed(&sm->subnet);
	} else if (attribute == UMAD_SM_ATTR_SM_INFO) {
		election_receive(sm, received);
	} else {
		struct umad_smp response = *request;

		smp_respond(&sm->subnet, received, &response, UMAD_STATUS_ATTR_NOT_SUPPORTED);
	}
}

static void on_event(void *context, const struct sm_event *event)
{
	sm_emit(context, event);
}

static void on_publish(void *context)
{
	sm_publish(context);
}

static void take_identity(struct sm *sm)
{
	struct sm_peer *own = &sm->subnet.managers[0];

	own->guid = sm->device.guid;
	own->sm_key = sm->subnet.config->sm_key;
	own->priority = (uint8_t)sm->subnet.config->sm_priority;
}

static int open_subnet(struct sm *sm, struct sm_policy *policy, struct error *error)
{
	static const struct mad_class classes[] = {
		{ UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1,
		  .methods = { UMAD_METHOD_GET, UMAD_METHOD_SET } },
		{ UMAD_CLASS_SUBN_LID_ROUTED, 1,
		  .methods = { UMAD_METHOD_GET, UMAD_METHOD_SET, UMAD_METHOD_TRAP } },
	};
	struct subnet_hooks hooks = {
		.context = sm,
		.request = on_request,
		.event = on_event,
		.publish = on_publish,
		.requests = &sm->mailbox.requests,
	};
	int rc = mad_device_find(policy->config.guid, &sm->device, error);

	if (!rc)
		rc = mad_port_open(&sm->device, classes, ARRAY_SIZE(classes), &sm->port, error);
	if (rc)
		return rc;
	if (subnet_init(&sm->subnet, &hooks, policy, sm->port))
		return error_set(error, -ENOMEM, "out of memory");
	take_identity(sm);
	sm->subnet.managers[0].state =
		policy->config.sm_inactive ? IB_SM_NOT_ACTIVE : IB_SM_DISCOVERING;
	sm_publish_stats(sm);
	return 0;
}

static int start_services(struct sm *sm, struct error *error)
{
	const struct sm_service *const *services = sm->options.services;
	size_t count = 0;

	while (services && services[count])
		count++;
	sm->service_states = calloc(count + 1, sizeof(void *));
	if (!sm->service_states)
		return error_set(error, -ENOMEM, "out of memory");
	for (; sm->service_count < count; sm->service_count++) {
		int rc = services[sm->service_count]->start(
			sm, &sm->service_states[sm->service_count], error);

		if (rc)
			return rc;
	}
	return 0;
}

static int start(struct sm *sm, struct sm_policy *policy, struct error *error)
{
	int rc = open_subnet(sm, policy, error);

	if (rc)
		return rc;
	if (sm->options.state_dir)
		snprintf(sm->state_dir, sizeof(sm->state_dir), "%s", sm->options.state_dir);
	else
		files_default_state_dir(&sm->device, sm->state_dir);
	sm->options.state_dir = sm->state_dir;
	files_open_log(&policy->config, true);
	rc = start_services(sm, error);
	if (rc)
		return rc;
	/* After the database, so that an edit of guid2lid counts. */
	files_read_lids(&sm->subnet, sm->state_dir);
	sm->issm_fd = mad_device_claim(&sm->device, error);
	return MIN(sm->issm_fd, 0);
}

int sm_create(const struct sm_options *options, struct sm_policy *policy, struct sm **out,
	      struct error *error)
{
	struct sm *sm = calloc(1, sizeof(*sm));
	int rc;

	if (!sm)
		return error_set(error, -ENOMEM, "out of memory");
	sm->options = *options;
	sm->issm_fd = -1;
	mailbox_init(&sm->mailbox, policy);
	rc = start(sm, policy, error);
	if (rc)
		sm_destroy(sm);
	else
		*out = sm;
	return rc;
}

void sm_destroy(struct sm *sm)
{
	if (!sm)
		return;
	if (sm->issm_fd >= 0)
		close(sm->issm_fd);
	while (sm->service_count) {
		sm->service_count--;
		sm->options.services[sm->service_count]->stop(
			sm->service_states[sm->service_count]);
	}
	mailbox_free(&sm->mailbox);
	subnet_free(&sm->subnet);
	mad_port_close(sm->port);
	free(sm->service_states);
	free(sm);
}

static void take_requests(struct sm *sm)
{
	unsigned requests = atomic_fetch_and(&sm->mailbox.requests, SM_REQUEST_STOP);
	struct subnet *subnet = &sm->subnet;
	struct sm_policy *policy;
	struct error error;

	if (requests & SM_REQUEST_STOP)
		subnet_check(subnet, -ECANCELED);
	if (requests & SM_REQUEST_REOPEN_LOG)
		files_open_log(subnet->config, false);
	if ((requests & SM_REQUEST_RELOAD) && sm_reload(sm, NULL, &error))
		subnet_report(subnet, SM_EVENT_PROBLEM, TOPO_NONE, "the old policy stays: %s",
			      error.message);
	sm->schedule.full |= requests & SM_REQUEST_SWEEP;

	policy = mailbox_take_policy(&sm->mailbox);
	if (!policy)
		return;
	subnet_set_policy(subnet, policy);
	sm_policy_release(policy);
	take_identity(sm);
	files_open_log(subnet->config, false);
	sm->schedule.light = true;
	subnet_report(subnet, SM_EVENT_POLICY, TOPO_NONE, "the policy has been read again");
}

static void wait_until(struct sm *sm, uint64_t deadline_ms)
{
	uint64_t now_ms = clock_now_ms(), traps = sm->stats.traps;

	sm_publish_stats(sm);
	smp_wait(&sm->subnet,
		 deadline_ms > now_ms ? (int)MIN(deadline_ms - now_ms, WAIT_MAX_MS) : 0);
	/* One failure brings a trap from each neighbour, and one sweep serves them all. */
	for (unsigned count = 0; count < BURST_MAX && traps != sm->stats.traps; count++) {
		traps = sm->stats.traps;
		smp_wait(&sm->subnet, 0);
	}
}

int sm_run(struct sm *sm, struct error *error)
{
	struct subnet *subnet = &sm->subnet;

	sm->error = error;
	log_info("weft " WEFT_VERSION " manages from %s port %d (0x%016" PRIx64
		 "), with priority %u",
		 sm->device.name, sm->device.number, sm->device.guid, subnet->config->sm_priority);
	subnet_report(subnet, SM_EVENT_STATE, TOPO_NONE, "%s",
		      sm_state(sm) == IB_SM_NOT_ACTIVE ? "NOT ACTIVE: as configured"
						       : "DISCOVERING");
	while (!sm->finished && !subnet->fault) {
		uint64_t next_ms;

		take_requests(sm);
		if (subnet->fault)
			break;
		if (sm_state(sm) == IB_SM_MASTER && !sm->election.handed_to_us)
			next_ms = master_step(sm);
		else
			next_ms = election_step(sm);
		files_trim_log(subnet->config);
		if (!sm->finished && !subnet->fault)
			wait_until(sm, next_ms);
	}
	if (subnet->fault == -ENOMEM)
		return error_set(error, -ENOMEM, "out of memory");
	if (subnet->fault && subnet->fault != -ECANCELED)
		return error_set(error, subnet->fault, "%s port %d has stopped working: %s",
				 sm->device.name, sm->device.number, strerror(-subnet->fault));
	return sm->result;
}

const struct sm_options *sm_get_options(const struct sm *sm)
{
	return &sm->options;
}

const struct mad_device *sm_get_device(const struct sm *sm)
{
	return &sm->device;
}

const struct sm_policy *sm_get_policy(const struct sm *sm)
{
	return sm->subnet.policy;
}

void *sm_get_service(const struct sm *sm, const struct sm_service *service)
{
	for (size_t i = 0; i < sm->service_count; i++) {
		if (sm->options.services[i] == service)
			return sm->service_states[i];
	}
	return NULL;
}

int sm_remember_lid(struct sm *sm, uint64_t port_guid, uint16_t lid, uint8_t lmc)
{
	return lid_pool_remember(&sm->subnet.lids, port_guid, lid, lmc);
}
