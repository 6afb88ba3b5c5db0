/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Many programs, perftest -R among them, tell their peer to connect and only then listen. That
 * works on a cluster, where each end has cores of its own and the peer needs milliseconds to make
 * its queue pair. Here the scheduler decides. So a request that finds no listener waits a little
 * for one, if some program on that host uses rdma_cm at all.
 */
#include "fabric/cm/cm.h"

#include "base/clock.h"
#include "fabric/timer.h"

#include <stdlib.h>

enum {
	PATIENCE_MS = 500
};

struct early {
	struct list link;
	struct cm *cm;
	uint32_t local_id; /* its connection, which the peer may end meanwhile */
	uint64_t arrived_ns;
	struct event *timer;
	struct ib_cm_mad mad;
};

static void release(struct early *early)
{
	list_remove(&early->link);
	event_free(early->timer);
	free(early);
}

/* NULL if the peer has given up. */
static struct cm_connection *waiting_connection(const struct early *early)
{
	struct cm_connection *connection =
		map_get_pointer(&early->cm->connections, early->local_id);

	if (!connection || (connection->machine.state != CM_REQ_RECEIVED &&
			    connection->machine.state != CM_SIDR_RECEIVED))
		return NULL;
	return connection;
}

static void on_timer(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct early *early = context;
	struct cm_connection *connection = waiting_connection(early);

	if (connection)
		cm_take_request(connection, &early->mad);
	release(early);
}

static bool host_uses_cm(const struct cm *cm, uint32_t host)
{
	map_for_each (entry, &cm->files)
		if (((const struct cm_file *)entry->value)->opener.host == host)
			return true;
	return false;
}

bool cm_hold_if_early(struct cm_connection *connection, const struct ib_cm_mad *mad)
{
	struct cm *cm = connection->port->cm;
	struct early *early;

	if (cm_listener_for(connection, mad) || !host_uses_cm(cm, cm_port_host(connection->port)))
		return false;
	early = malloc(sizeof(*early));
	if (!early)
		return false;
	*early = (struct early){ .cm = cm,
				 .local_id = connection->machine.local_id,
				 .arrived_ns = clock_now_ns(),
				 .timer = evtimer_new(cm->fabric->events, on_timer, early),
				 .mad = *mad };
	if (!early->timer) {
		free(early);
		return false;
	}
	timer_start_ms(early->timer, PATIENCE_MS);
	list_append(&cm->early, &early->link);
	return true;
}

void cm_deliver_early(struct cm_id *listener)
{
	list_for_each_safe (struct early, early, &listener->cm->early, link) {
		struct cm_connection *connection = waiting_connection(early);

		if (!connection || cm_listener_for(connection, &early->mad) != listener)
			continue;
		cm_explain(listener,
			   "a connection request came %.1f ms before rdma_listen(); it was kept, "
			   "but hardware would have rejected it",
			   clock_seconds_since(early->arrived_ns) * 1e3);
		cm_take_request(connection, &early->mad);
		release(early);
	}
}

void cm_drop_early(struct cm *cm)
{
	list_for_each_safe (struct early, early, &cm->early, link)
		release(early);
}
