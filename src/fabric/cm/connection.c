/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/cm/cm.h"

#include "base/clock.h"
#include "fabric/timer.h"

#include <stdlib.h>

/* A number of the peer's, such as its communication ID, is unique between two LIDs. Never 0. */
static uint64_t peer_key(const struct cm_port *port, const struct mad_address *peer,
			 uint32_t number)
{
	return (uint64_t)(port->state->lid | peer->path_bits) << 48 | (uint64_t)peer->lid << 32 |
	       number;
}

static void unindex(struct map *map, uint64_t key, const struct cm_connection *connection)
{
	if (key && map_get_pointer(map, key) == connection)
		map_remove(map, key);
}

void cm_connection_free(struct cm_connection *connection)
{
	struct cm *cm = connection->port->cm;

	unindex(&cm->by_peer_qpn, connection->peer_qpn_key, connection);
	unindex(&cm->by_peer_id, connection->peer_id_key, connection);
	map_remove(&cm->connections, connection->machine.local_id);
	if (connection->timer)
		event_free(connection->timer);
	free(connection);
}

static void set_timer(struct cm_connection *connection)
{
	uint64_t deadline_ms = connection->machine.deadline_ms, now_ms;

	if (deadline_ms == connection->timer_ms)
		return;
	connection->timer_ms = deadline_ms;
	if (!deadline_ms) {
		evtimer_del(connection->timer);
		return;
	}
	now_ms = clock_now_ms();
	timer_start_ms(connection->timer, deadline_ms > now_ms ? deadline_ms - now_ms : 0);
}

void cm_connection_settle(struct cm_connection *connection)
{
	struct cm_machine *machine = &connection->machine;

	if (machine->must_send)
		cm_port_send(connection->port, &machine->message, &connection->peer);
	machine->must_send = false;
	if (machine->state == CM_IDLE && !connection->id)
		cm_connection_free(connection);
	else
		set_timer(connection);
}

static void settle_and_tell(struct cm_connection *connection, enum cm_news news,
			    const struct ib_cm_mad *mad)
{
	struct cm_id *id = connection->id;

	cm_connection_settle(connection);
	if (id && news != CM_NO_NEWS)
		cm_take_news(id, news, mad);
}

static void on_timer(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct cm_connection *connection = context;

	connection->timer_ms = 0;
	settle_and_tell(connection, cm_machine_expire(&connection->machine, clock_now_ms()), NULL);
}

struct cm_connection *cm_connection_create(struct cm_port *port, const struct mad_address *peer)
{
	struct cm_connection *connection = calloc(1, sizeof(*connection));
	struct cm *cm = port->cm;

	if (!connection)
		return NULL;
	while (!++cm->last_local_id || map_get_pointer(&cm->connections, cm->last_local_id))
		;
	connection->machine.local_id = cm->last_local_id;
	connection->machine.local_guid = cm->fabric->nodes[port->state->node].guid;
	connection->machine.tid_high = mad_agent_tid_high(port->cm_agent);
	connection->port = port;
	connection->peer = *peer;
	connection->timer = evtimer_new(cm->fabric->events, on_timer, connection);
	if (!connection->timer ||
	    map_put_pointer(&cm->connections, cm->last_local_id, connection)) {
		cm_connection_free(connection);
		return NULL;
	}
	return connection;
}

/*
 * A queue pair that asks for a second connection has lost its first, without our hearing of it.
 * Both are ended, and the peer's next try succeeds.
 */
static bool end_if_stale(struct cm_connection *connection, uint64_t now_ms)
{
	struct cm *cm = connection->port->cm;
	uint64_t key =
		peer_key(connection->port, &connection->peer, connection->machine.remote_qpn);
	struct cm_connection *former = map_get_pointer(&cm->by_peer_qpn, key);

	if (!former || former->machine.state != CM_ESTABLISHED) {
		if (!map_put_pointer(&cm->by_peer_qpn, key, connection))
			connection->peer_qpn_key = key;
		return false;
	}
	cm_machine_disconnect(&former->machine, now_ms);
	cm_connection_settle(former);
	cm_machine_reject(&connection->machine, IB_CM_REJ_STALE_CONNECTION, NULL, 0, now_ms);
	cm_connection_settle(connection);
	return true;
}

static void receive_first(struct cm_port *port, const struct ib_cm_mad *mad,
			  const struct mad_address *from, uint64_t key)
{
	struct cm_connection *connection = cm_connection_create(port, from);
	uint64_t now_ms = clock_now_ms();

	if (!connection)
		return;
	if (map_put_pointer(&port->cm->by_peer_id, key, connection)) {
		cm_connection_free(connection);
		return;
	}
	connection->peer_id_key = key;
	cm_machine_receive(&connection->machine, mad, now_ms);
	if (connection->machine.state != CM_SIDR_RECEIVED && end_if_stale(connection, now_ms))
		return;
	if (!cm_hold_if_early(connection, mad))
		cm_take_request(connection, mad);
}

static bool opens_connection(const struct ib_cm_mad *mad)
{
	return mad->header.attr_id == htobe16(UMAD_CM_ATTR_REQ) ||
	       mad->header.attr_id == htobe16(UMAD_CM_ATTR_SIDR_REQ);
}

/* Our communication ID as the message gives it; 0 if its sender does not know it yet. */
static uint32_t addressee(const struct ib_cm_mad *mad)
{
	if (opens_connection(mad))
		return 0;
	if (mad->header.attr_id == htobe16(UMAD_CM_ATTR_SIDR_REP))
		return be32toh(mad->sidr_rep.request_id);
	return be32toh(mad->ids.remote);
}

void cm_connection_receive(struct cm_port *port, const struct ib_cm_mad *mad,
			   const struct mad_address *from)
{
	uint64_t key = peer_key(port, from, be32toh(mad->ids.local));
	uint32_t local_id = addressee(mad);
	struct cm_connection *connection =
		local_id ? map_get_pointer(&port->cm->connections, local_id)
			 : map_get_pointer(&port->cm->by_peer_id, key);
	struct ib_cm_mad answer;

	if (connection && connection->port == port) {
		/* An id that has seen its connection end takes no second one. */
		if (connection->machine.state != CM_IDLE || !opens_connection(mad))
			settle_and_tell(
				connection,
				cm_machine_receive(&connection->machine, mad, clock_now_ms()), mad);
	} else if (opens_connection(mad)) {
		receive_first(port, mad, from, key);
	} else if (cm_answer_stray(mad, &answer)) {
		cm_port_send(port, &answer, from);
	}
}
