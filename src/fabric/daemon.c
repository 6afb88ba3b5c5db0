/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/daemon.h"

#include "base/clock.h"
#include "fabric/capture.h"
#include "fabric/channel.h"
#include "fabric/counters.h"
#include "fabric/device/device.h"
#include "fabric/device/trap.h"
#include "fabric/faults.h"
#include "fabric/machines.h"
#include "fabric/mad/agent.h"
#include "fabric/manager.h"
#include "fabric/multicast.h"
#include "fabric/publish.h"
#include "fabric/server.h"
#include "fabric/sysfs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	SPIN_NS = 30000,	    /* how long to watch the rings before asking for a doorbell */
	SPIN_PENALTY_MAX = 64,	    /* sleeps between spins, while spinning finds nothing */
	EVENTS_INTERVAL_NS = 200000 /* how long busy rings may keep sockets and timers waiting */
};

const struct fabric_service_ops *const fabric_services[FABRIC_SERVICE_COUNT] = {
	[FABRIC_CORE] = &fabric_core_service,
	[FABRIC_MAD] = &fabric_mad_service,
	[FABRIC_VERBS] = &fabric_verbs_service,
	[FABRIC_CM] = &fabric_cm_service,
};

void fabric_settle_traffic(struct fabric *fabric)
{
	if (fabric->settled)
		return;
	fabric->settled = true;
	for (unsigned i = 0; i < fabric->services_started; i++) {
		if (fabric_services[i]->settle_traffic)
			fabric_services[i]->settle_traffic(fabric);
	}
}

void fabric_port_changed(struct fabric *fabric, uint32_t port, unsigned events)
{
	for (unsigned event = 0; events >> event; event++)
		fabric->ports[port].events[event] += (events >> event) & 1;
	fabric_advance_epoch(fabric);
	if (fabric_on_switch(fabric, port))
		return;
	sysfs_update_port(fabric, port);
	for (unsigned i = 0; events && i < fabric->services_started; i++) {
		if (fabric_services[i]->port_changed)
			fabric_services[i]->port_changed(fabric, port, events);
	}
}

struct event_base *fabric_create_event_base(void)
{
	struct event_config *config = event_config_new();
	struct event_base *base;

	if (!config)
		return NULL;
	event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_PRECISE_TIMER |
					      EVENT_BASE_FLAG_IGNORE_ENV);
	base = event_base_new_with_config(config);
	event_config_free(config);
	return base;
}

static int start_services(struct fabric *fabric)
{
	for (; fabric->services_started < FABRIC_SERVICE_COUNT; fabric->services_started++) {
		const struct fabric_service_ops *ops = fabric_services[fabric->services_started];
		int rc = ops->start ? ops->start(fabric) : 0;

		if (rc)
			return rc;
	}
	return 0;
}

static int start_parts(struct fabric *fabric, struct error *error)
{
	static int (*const steps[])(
		struct fabric *) = { wire_start,  mad_layer_start, traps_start,	  devices_start,
				     flood_start, faults_start,	   start_services };
	int rc;

	fabric->events = fabric_create_event_base();
	fabric->counters = calloc(fabric->topo->port_count, sizeof(*fabric->counters));
	if (!fabric->events || !fabric->counters ||
	    topo_hosts_build(fabric->topo, &fabric->topo_hosts))
		return error_set(error, -ENOMEM, "out of memory");
	rc = publish_start(fabric, error);
	for (size_t i = 0; !rc && i < ARRAY_SIZE(steps); i++) {
		rc = steps[i](fabric);
		if (rc)
			error_set(error, rc, "cannot start the fabric: %s", strerror(-rc));
	}
	return rc;
}

int fabric_create(struct topo *topo, struct fabric **created, struct error *error)
{
	struct fabric *fabric = calloc(1, sizeof(*fabric));
	int rc;

	if (!fabric) {
		topo_destroy(topo);
		return error_set(error, -ENOMEM, "out of memory");
	}
	fabric->topo = topo;
	fabric->folder_fd = fabric->state_fd = fabric->address_claim_fd = -1;
	fabric->started_ns = clock_now_ns();
	list_init(&fabric->busy_channels);
	list_init(&fabric->dirty_channels);
	rc = start_parts(fabric, error);
	if (rc) {
		fabric_destroy(fabric);
		return rc;
	}
	*created = fabric;
	return 0;
}

int fabric_listen(struct fabric *fabric, const struct folder *folder, struct error *error)
{
	int rc;

	fabric->folder_fd = folder->fd;
	rc = sysfs_start(fabric);
	if (rc)
		return error_set(error, rc, "cannot write to %s: %s", folder->path, strerror(-rc));
	return server_start(fabric, folder, error);
}

bool fabric_turn(struct fabric *fabric)
{
	bool worked;

	fabric->settled = false;
	worked = channels_poll(fabric);
	worked |= wire_flush(fabric);
	channels_publish(fabric);
	fabric->settled = false;
	return worked;
}

/*
 * Spinning saves a doorbell and a wake-up when the client runs on another core, and only delays
 * a client that shares this one. So each spin that finds nothing makes the next one rarer.
 */
struct spinner {
	unsigned penalty, skips;
};

static bool spin(struct fabric *fabric, struct spinner *spinner)
{
	uint64_t deadline_ns;

	if (spinner->skips) {
		spinner->skips--;
		return false;
	}
	for (deadline_ns = clock_now_ns() + SPIN_NS; clock_now_ns() < deadline_ns;) {
		if (fabric_turn(fabric)) {
			spinner->penalty = 0;
			return true;
		}
	}
	spinner->skips = spinner->penalty;
	spinner->penalty = MIN(spinner->penalty * 2 + 1, SPIN_PENALTY_MAX);
	return false;
}

void fabric_run(struct fabric *fabric)
{
	struct spinner spinner = { 0 };
	uint64_t events_due_ns = 0;

	while (!fabric->stopping) {
		bool busy = fabric_turn(fabric) ||
			    (!list_empty(&fabric->busy_channels) && spin(fabric, &spinner)) ||
			    !channels_sleep(fabric);

		manager_check_progress(fabric);
		if (fabric->stopping || (busy && clock_now_ns() < events_due_ns))
			continue;
		machines_announce(fabric);
		event_base_loop(fabric->events, EVLOOP_ONCE | (busy ? EVLOOP_NONBLOCK : 0));
		events_due_ns = clock_now_ns() + EVENTS_INTERVAL_NS;
	}
}

void fabric_destroy(struct fabric *fabric)
{
	if (!fabric)
		return;
	manager_dismiss(fabric);
	if (fabric->state) {
		fabric->state->stopped = true;
		fabric_advance_epoch(fabric);
	}
	server_stop(fabric);
	machines_stop(fabric);
	while (fabric->services_started) {
		const struct fabric_service_ops *ops = fabric_services[--fabric->services_started];

		if (ops->stop)
			ops->stop(fabric);
	}
	manager_stop(fabric);
	capture_stop(fabric);
	sysfs_stop(fabric);
	faults_stop(fabric);
	flood_stop(fabric);
	devices_stop(fabric);
	traps_stop(fabric);
	mad_layer_stop(fabric);
	wire_stop(fabric);
	publish_stop(fabric);
	if (fabric->events)
		event_base_free(fabric->events);
	topo_hosts_free(&fabric->topo_hosts);
	topo_destroy(fabric->topo);
	free(fabric->counters);
	free(fabric);
}
