/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/relay/dial.h"

#include "fabric/relay/stream.h"
#include "fabric/shared/address.h"
#include "fabric/shared/dial.h"
#include "fabric/tcp_ports.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>

static const struct timeval patience = { .tv_sec = 10 };

/*
 * A request that has gone to `next`, and is in the table there. It came from a program here, or
 * from the member `origin`, in whose table it is too.
 */
struct dial {
	struct fabric_dial request;
	struct neighbour *next, *origin;
	uint32_t id, origin_id;
	int program_fd;
	/* Once the far end has accepted, and the program has not connected yet: */
	struct event *arrival;
	int listener_fd;
};

static void dial_destroy(struct dial *dial)
{
	map_remove(&dial->next->dials, dial->id);
	if (dial->origin)
		map_remove(&dial->origin->dials, dial->origin_id);
	relay_unwatch(dial->arrival, dial->listener_fd);
	relay_unwatch(NULL, dial->program_fd);
	free(dial);
}

static void answer_program(int fd, int32_t status)
{
	send(fd, &status, sizeof(status), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static struct sockaddr_in ipv4(uint32_t address, uint16_t port)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons(port),
				     .sin_addr.s_addr = htonl(address) };
}

static int socket_at(uint32_t address)
{
	struct sockaddr_in local = ipv4(address, 0);
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), rc;

	if (fd >= 0 && !setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) &&
	    !bind(fd, (struct sockaddr *)&local, sizeof(local)))
		return fd;
	rc = -errno;
	relay_unwatch(NULL, fd);
	return rc;
}

/* Loopback answers at once, unless the listener's queue is full. A second call collects that. */
static int connect_here(const struct fabric_dial *request, uint32_t address)
{
	struct sockaddr_in remote = ipv4(address, request->port);
	int fd = socket_at(request->source), rc = -EINPROGRESS;

	if (fd < 0)
		return fd;
	for (int tries = 0; tries < 2 && rc == -EINPROGRESS; tries++)
		rc = connect(fd, (struct sockaddr *)&remote, sizeof(remote)) ? -errno : 0;
	if (!rc || rc == -EALREADY)
		return fd;
	close(fd);
	return rc;
}

/* Only hosts' addresses count, so a relay is no way to the rest of a machine. */
static const struct fabric_host *host_at(const struct relay *relay, uint32_t address)
{
	uint32_t interface, host = relay->state ? fabric_host_at(relay->state, address, &interface)
						: FABRIC_NONE;

	return host == FABRIC_NONE ? NULL : &fabric_hosts(relay->state)[host];
}

static int serve_here(struct neighbour *origin, uint32_t id, const struct fabric_dial *request,
		      const struct fabric_host *host)
{
	int fd;

	if (request->only_look)
		return tcp_port_listens(request->address, request->port) ? 0 : -ECONNREFUSED;
	fd = connect_here(request, request->address);
	/* A server on the wildcard address stands at its host's first. */
	if (fd == -ECONNREFUSED && request->address != host->address)
		fd = connect_here(request, host->address);
	return fd < 0 ? fd : stream_open(origin, id, fd, STREAM_DUPLEX);
}

/* On success the dial owns `wanted->program_fd`. */
static int pass_on(struct relay *relay, const struct dial *wanted)
{
	const struct fabric_host *host = host_at(relay, wanted->request.address);
	struct neighbour *next = host ? relay->role->toward(relay, host->machine) : NULL;
	struct dial *dial;

	if (!next || next == wanted->origin)
		return host && !host->machine ? -ECONNREFUSED : -EHOSTUNREACH;
	dial = malloc(sizeof(*dial));
	if (!dial)
		return -ENOMEM;
	*dial = *wanted;
	dial->next = next;
	dial->id = neighbour_new_id(next);
	dial->listener_fd = -1;
	if (map_put_pointer(&next->dials, dial->id, dial) ||
	    (dial->origin && map_put_pointer(&dial->origin->dials, dial->origin_id, dial))) {
		dial->program_fd = -1;
		dial_destroy(dial);
		return -ENOMEM;
	}
	relay_sync(relay);
	link_send(next->link, (struct frame){ FRAME_DIAL, dial->id, 0, sizeof(dial->request) },
		  &dial->request);
	return 0;
}

static void take_dial(struct neighbour *origin, uint32_t id, const struct fabric_dial *request)
{
	struct relay *relay = origin->relay;
	const struct fabric_host *host = host_at(relay, request->address);
	bool here = host && host->machine == relay->machine;
	int rc = -EADDRNOTAVAIL;

	if (request->only_look || host_at(relay, request->source))
		rc = here ? serve_here(origin, id, request, host)
			  : pass_on(relay, &(struct dial){ .request = *request,
							   .origin = origin,
							   .origin_id = id,
							   .program_fd = -1 });
	if (here || rc)
		neighbour_tell(origin, FRAME_DIALED, id, (uint32_t)-rc);
}

static void on_arrival(evutil_socket_t listener, short what, void *context)
{
	struct dial *dial = context;

	stream_attach(dial->next, dial->id,
		      what & EV_READ ? accept4(listener, NULL, NULL, SOCK_CLOEXEC) : -1);
	dial_destroy(dial);
}

/* Returns the port to connect to. */
static int await_program(struct dial *dial)
{
	struct sockaddr_in bound = { 0 };
	int fd = dial->listener_fd = socket_at(dial->request.address);

	if (fd < 0)
		return fd;
	if (listen(fd, 1) ||
	    getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){ sizeof(bound) }))
		return -errno;
	dial->arrival = event_new(dial->next->relay->events, fd, EV_READ, on_arrival, dial);
	if (!dial->arrival || event_add(dial->arrival, &patience))
		return -ENOMEM;
	return stream_open(dial->next, dial->id, -1, STREAM_DUPLEX) ?: ntohs(bound.sin_port);
}

/* The head's part in a connection between two members. */
static int splice_streams(const struct dial *dial)
{
	int pair[2], rc;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		return -errno;
	rc = stream_open(dial->next, dial->id, pair[0], STREAM_DUPLEX);
	if (rc)
		close(pair[1]);
	return rc ?: stream_open(dial->origin, dial->origin_id, pair[1], STREAM_DUPLEX);
}

static void conclude(struct dial *dial, int rc)
{
	if (!rc && !dial->request.only_look) {
		rc = dial->origin ? splice_streams(dial) : await_program(dial);
		if (rc < 0)
			neighbour_tell(dial->next, FRAME_STREAM_END, dial->id, true);
	}
	if (dial->origin)
		neighbour_tell(dial->origin, FRAME_DIALED, dial->origin_id, (uint32_t)-rc);
	else
		answer_program(dial->program_fd, rc);
	if (rc <= 0)
		dial_destroy(dial);
}

int dial_receive(struct neighbour *neighbour, const struct frame *frame, const void *payload)
{
	struct dial *dial = map_get_pointer(&neighbour->dials, frame->id);

	if (frame->type == FRAME_DIAL) {
		/* With an id of our own kind, a later dial would take its place in the table. */
		if (dial || frame->id % 2 == neighbour->last_id % 2 ||
		    frame->size != sizeof(struct fabric_dial))
			return -EPROTO;
		take_dial(neighbour, frame->id, payload);
	} else if (!dial) {
		neighbour_tell(neighbour, FRAME_STREAM_END, frame->id, true);
	} else if (dial->next != neighbour || dial->arrival || frame->argument > INT16_MAX) {
		return -EPROTO;
	} else {
		conclude(dial, -(int)frame->argument);
	}
	return 0;
}

void dials_close(struct neighbour *neighbour)
{
	for (struct map_entry *entry; (entry = map_next(&neighbour->dials, NULL));)
		conclude((struct dial *)entry->value, -EHOSTUNREACH);
	map_clear(&neighbour->dials);
}

static void on_request(evutil_socket_t fd, short what UNUSED, void *context)
{
	struct dial dial = { .program_fd = fd };
	int rc = recv(fd, &dial.request, sizeof(dial.request), MSG_DONTWAIT) == sizeof(dial.request)
			 ? pass_on(context, &dial)
			 : -EINVAL;

	if (!rc)
		return;
	answer_program(fd, rc);
	close(fd);
}

static int await_request(void *context, int fd, pid_t pid UNUSED)
{
	struct relay *relay = context;

	return event_base_once(relay->events, fd, EV_READ, on_request, relay, &patience) ? -ENOMEM
											 : 0;
}

int dial_listen(struct relay *relay, struct listener **listener, struct error *error)
{
	return listener_open(relay->events, &relay->folder, FABRIC_DIAL_SOCKET_NAME, await_request,
			     relay, listener, error);
}
