/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* socklnd's acceptor, its calls, and the exchange of hellos. */
#include "lnet/core/node.h"
#include "lnet/driver/tcp.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
	ACCEPT_BATCH = 64,
	ACCEPT_PAUSE_MS = 100,
	LUSTRE_PORT = 988,
};

struct tcp_station {
	struct station station;
	struct watch listener; /* -1 on a node that does not listen */
	uint64_t resume_ms;    /* when to accept again, after running out of descriptors */
	enum accept_mode mode;
	unsigned next_source_port;
	bool lacks_privilege;
};

static struct tcp_station *tcp_station_of(const struct conn *conn)
{
	return container_of(conn->interface->station, struct tcp_station, station);
}

static enum sock_type opposite(enum sock_type type)
{
	if (type == SOCK_TYPE_BULK_IN || type == SOCK_TYPE_BULK_OUT)
		return type == SOCK_TYPE_BULK_IN ? SOCK_TYPE_BULK_OUT : SOCK_TYPE_BULK_IN;
	return type;
}

static int new_socket(void)
{
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), on = 1;

	/* Accepted sockets inherit these. */
	if (fd >= 0) {
		setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
		setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	}
	return fd;
}

static void send_hello(struct tcp_conn *conn, lnet_nid_t target, enum sock_type type)
{
	const struct interface *interface = conn->conn.interface;
	const struct sock_hello hello = { .magic = SOCK_HELLO_MAGIC,
					  .version = SOCK_HELLO_VERSION,
					  .source_nid = interface->nid,
					  .target_nid = target,
					  .source_pid = interface->node->pid,
					  .source_incarnation = interface->node->incarnation,
					  .type = type };
	char bytes[sizeof(hello)];

	tcp_notify(conn, bytes, sock_hello_encode(bytes, &hello, false));
}

static void send_request(struct tcp_conn *conn, lnet_nid_t target)
{
	const struct sock_request request = { SOCK_ACCEPTOR_MAGIC, SOCK_ACCEPTOR_VERSION, target };
	char bytes[sizeof(request)];

	tcp_notify(conn, bytes, sock_request_encode(bytes, &request, false));
}

void tcp_broke(struct tcp_conn *conn, int number)
{
	struct conn *base = &conn->conn;
	int port = base->interface->node->tunables.accept_port;
	bool hung_up = !number || number == ECONNRESET || number == EPIPE;

	if (number == ECONNREFUSED)
		conn_fail(base, -number,
			  "nothing listens on TCP port %d; is LNet up there, on that port?", port);
	else if (!hung_up)
		conn_fail(base, -number, "%s", strerror(number));
	else if (!base->dialed || base->state != CONN_OPENING)
		conn_fail(base, -ECONNRESET, "it closed the connection");
	else
		conn_fail(
			base, -ECONNRESET,
			"it hung up on our hello; it may have another NID or network number, or no "
			"room%s",
			conn->privileged
				? ""
				: ". By default LNet also refuses calls from ports above 1023, "
				  "like ours: run as root, give this program cap_net_bind_service "
				  "with setcap, or set accept=all on the server");
}

static void socket_ready(struct watch *watch, uint32_t events)
{
	struct tcp_conn *conn = container_of(watch, struct tcp_conn, watch);
	socklen_t size = sizeof(int);
	int number = 0;

	if (conn->conn.state == CONN_FAILED)
		return;
	/* Otherwise a read finds the error, behind the peer's last words. */
	if ((events & (EPOLLERR | EPOLLHUP)) && !(watch->events & EPOLLIN)) {
		getsockopt(watch->fd, SOL_SOCKET, SO_ERROR, &number, &size);
		tcp_broke(conn, number);
		return;
	}
	if (conn->phase == TCP_CONNECTING) {
		conn->phase = TCP_AWAITS_HELLO;
		conn->conn.step = LNET_STEP_HANDSHAKE;
	}
	if (events & EPOLLOUT)
		conn->blocked = false;
	if (events & ~EPOLLOUT)
		tcp_read(conn);
	conn_stir(&conn->conn);
}

static void attach(struct tcp_conn *conn, int fd, uint32_t events)
{
	conn->watch = (struct watch){ .fd = fd, .ready = socket_ready };
	if (watch_start(conn->conn.interface->node, &conn->watch, events))
		conn_fail(&conn->conn, -errno, "cannot watch a socket: %m");
}

/* Returns a socket, or a negative errno. */
static int connect_from(const struct conn *conn, unsigned port)
{
	const struct sockaddr_in source = nid_socket_address(conn->interface->nid, port);
	const struct sockaddr_in target =
		nid_socket_address(conn->peer->id.nid, conn->interface->node->tunables.accept_port);
	int fd = new_socket(), rc;

	if (fd < 0)
		return -errno;
	if (!bind(fd, (const struct sockaddr *)&source, sizeof(source)) &&
	    (!connect(fd, (const struct sockaddr *)&target, sizeof(target)) ||
	     errno == EINPROGRESS))
		return fd;
	rc = -errno;
	close(fd);
	return rc;
}

static int connect_privileged(struct tcp_conn *conn)
{
	enum {
		COUNT = PRIVILEGED_PORT_MAX - PRIVILEGED_PORT_MIN + 1
	};
	struct tcp_station *station = tcp_station_of(&conn->conn);
	const struct interface *interface = conn->conn.interface;
	int rc = -EADDRINUSE;

	if (station->lacks_privilege || !interface->tunables.use_privileged_port)
		return -EACCES;
	for (int i = 0; i < COUNT && (rc == -EADDRINUSE || rc == -EADDRNOTAVAIL); i++) {
		int port = PRIVILEGED_PORT_MAX - (int)(station->next_source_port++ % COUNT);

		if (port != LUSTRE_PORT && port != interface->node->tunables.accept_port)
			rc = connect_from(&conn->conn, port);
	}
	station->lacks_privilege = rc == -EACCES;
	return rc;
}

static void call(struct tcp_conn *conn, enum sock_type type)
{
	struct conn *base = &conn->conn;
	int fd = connect_privileged(conn);

	list_init(&conn->sends);
	conn->type = type;
	conn->privileged = fd >= 0;
	if (fd < 0 && !base->spare)
		fd = connect_from(base, 0);
	if (fd < 0) {
		tcp_broke(conn, -fd);
		return;
	}
	conn->blocked = true;
	attach(conn, fd, EPOLLOUT);
	send_request(conn, base->peer->id.nid);
	send_hello(conn, base->peer->id.nid, type);
}

static void tcp_dial(struct conn *conn)
{
	call(tcp_conn_of(conn), SOCK_TYPE_CONTROL);
}

/* Only from privileged ports: to Lustre each call from another port is a different client. */
static void add_bulk_sockets(struct tcp_conn *control)
{
	struct peer *peer = control->conn.peer;

	if (!control->privileged || !peer->interface->tunables.typed_connections)
		return;
	for (enum sock_type type = SOCK_TYPE_BULK_IN; type <= SOCK_TYPE_BULK_OUT; type++) {
		struct conn *added = NULL;

		list_for_each (struct conn, other, &peer->conns, in_peer) {
			if (other->state != CONN_FAILED && tcp_conn_of(other)->type == type)
				added = other;
		}
		if (!added && (added = conn_dial(peer, true)))
			call(tcp_conn_of(added), type);
	}
}

static void take_answer(struct tcp_conn *conn, const struct sock_hello *hello)
{
	struct conn *base = &conn->conn;

	if (hello->source_nid != base->peer->id.nid) {
		conn_fail(base, -EPROTO, "it says that it is %s", NID_TEXT(hello->source_nid));
	} else if (hello->type == SOCK_TYPE_REFUSED) {
		conn_lose_race(base);
	} else if (opposite(hello->type) != conn->type) {
		conn_fail(base, -EPROTO, "bad connection type %d in the hello", hello->type);
	} else {
		conn_ready(base, hello->source_incarnation);
		if (!base->spare)
			add_bulk_sockets(conn);
	}
}

/* Says why if it can, then hangs up. */
static void refuse(struct tcp_conn *conn, int status, const char *why)
{
	tcp_write(conn);
	conn->conn.redial = status == -ECONNREFUSED;
	conn_fail(&conn->conn, status, "%s", why);
}

static void take_call(struct tcp_conn *conn, const struct sock_hello *hello)
{
	struct conn *base = &conn->conn;
	struct lnet_id caller = { hello->source_nid, hello->source_pid };
	enum admission admission;

	if (!conn->privileged && tcp_station_of(base)->mode != ACCEPT_TRUSTING) {
		caller.nid = nid_make(nid_net(base->interface->nid),
				      ntohl(conn->caller.sin_addr.s_addr));
		caller.pid = LNET_PID_CLIENT | ntohs(conn->caller.sin_port);
	}
	if (hello->type == SOCK_TYPE_REFUSED) {
		conn_fail(base, -EPROTO, "bad connection type %d in the hello", hello->type);
		return;
	}
	conn->type = opposite(hello->type);
	admission = conn_admit(base, base->interface->nid, caller, hello->source_incarnation);
	if (admission == ADMITTED || admission == ADMISSION_RACE)
		send_hello(conn, hello->source_nid,
			   admission == ADMITTED ? conn->type : SOCK_TYPE_REFUSED);
	if (admission == ADMITTED)
		conn_ready(base, hello->source_incarnation);
	else
		refuse(conn, -ECONNREFUSED, "refused");
}

static size_t take_request(struct tcp_conn *conn, const void *bytes, size_t size)
{
	struct conn *base = &conn->conn;
	struct interface *wanted;
	struct sock_request request;
	struct error error;
	int rc = sock_request_decode(&request, bytes, size, &error);

	if (rc == -EPROTONOSUPPORT)
		send_request(conn, 0);
	if (rc < 0)
		refuse(conn, -EPROTO, error.message);
	if (rc <= 0)
		return 0;
	wanted = node_interface(base->interface->node, request.nid);
	if (!wanted || wanted->station != base->interface->station) {
		conn_fail(base, -ENXIO, "it asked for %s at %s", NID_TEXT(request.nid),
			  NID_TEXT(base->interface->nid));
		return 0;
	}
	base->interface = wanted;
	conn->phase = TCP_AWAITS_HELLO;
	return rc;
}

size_t tcp_greet(struct tcp_conn *conn, const void *bytes, size_t size)
{
	struct sock_hello hello;
	struct error error;
	int rc;

	if (conn->phase == TCP_AWAITS_REQUEST)
		return take_request(conn, bytes, size);
	rc = sock_hello_decode(&hello, &conn->swapped, bytes, size, &error);
	if (rc == -EPROTONOSUPPORT && !conn->conn.dialed)
		send_hello(conn, conn->conn.interface->nid, SOCK_TYPE_REFUSED);
	if (rc < 0)
		refuse(conn, -EPROTO, error.message);
	if (rc <= 0)
		return 0;
	conn->phase = TCP_STREAMING;
	if (conn->conn.dialed)
		take_answer(conn, &hello);
	else
		take_call(conn, &hello);
	return rc;
}

static void take_socket(struct tcp_station *station, int fd, const struct sockaddr_in *caller)
{
	bool privileged = ntohs(caller->sin_port) <= PRIVILEGED_PORT_MAX;
	struct conn *base = NULL;
	struct tcp_conn *conn;

	if (privileged || station->mode != ACCEPT_SECURE)
		base = conn_accept(&station->station);
	else
		node_warn(station->station.node,
			  "refused a call from %s port %u, which is not privileged; accept=all "
			  "allows it",
			  ADDRESS_TEXT(ntohl(caller->sin_addr.s_addr)), ntohs(caller->sin_port));
	if (!base) {
		close(fd);
		return;
	}
	conn = tcp_conn_of(base);
	list_init(&conn->sends);
	conn->phase = TCP_AWAITS_REQUEST;
	conn->caller = *caller;
	conn->privileged = privileged;
	attach(conn, fd, EPOLLIN);
}

static void listener_ready(struct watch *watch, uint32_t events UNUSED)
{
	struct tcp_station *station = container_of(watch, struct tcp_station, listener);
	struct lnet *node = station->station.node;

	for (int i = 0; i < ACCEPT_BATCH; i++) {
		struct sockaddr_in caller = { 0 };
		socklen_t size = sizeof(caller);
		int fd = accept4(watch->fd, (struct sockaddr *)&caller, &size,
				 SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd >= 0) {
			take_socket(station, fd, &caller);
			continue;
		}
		if (errno != EAGAIN && errno != ECONNABORTED) {
			node_warn(node, "cannot accept a call: %m");
			station->resume_ms = node->now_ms + ACCEPT_PAUSE_MS;
			watch_change(node, watch, 0);
		}
		return;
	}
}

static bool tcp_poll(struct station *base, bool arm UNUSED)
{
	struct tcp_station *station = container_of(base, struct tcp_station, station);

	if (unlikely(station->resume_ms) && base->node->now_ms >= station->resume_ms) {
		station->resume_ms = 0;
		watch_change(base->node, &station->listener, EPOLLIN);
	} else if (unlikely(station->resume_ms)) {
		node_check_by(base->node, station->resume_ms);
	}
	return false;
}

static void tcp_close(struct station *base)
{
	struct tcp_station *station = container_of(base, struct tcp_station, station);

	if (station->listener.fd >= 0)
		close(station->listener.fd);
	free(station);
}

/* A node that does not listen binds too, to learn now whether the address is this host's. */
static int take_address(struct tcp_station *station, struct error *error)
{
	struct lnet *node = station->station.node;
	lnet_nid_t nid = station->station.interface->nid;
	int port = station->mode == ACCEPT_NONE ? 0 : node->tunables.accept_port;
	const struct sockaddr_in address = nid_socket_address(nid, port);
	int fd = new_socket(), rc;

	station->listener = (struct watch){ .fd = fd, .ready = listener_ready };
	if (fd >= 0 && !bind(fd, (const struct sockaddr *)&address, sizeof(address)) &&
	    (!port || (!listen(fd, SOMAXCONN) && !watch_start(node, &station->listener, EPOLLIN))))
		return 0;
	if (errno == EADDRNOTAVAIL)
		return error_set(error, -ENODEV, "no interface of this host has the address %s",
				 ADDRESS_TEXT(nid));
	rc = error_set(error, -errno, "cannot listen on TCP port %d: %m", port);
	return explain_port(rc, "TCP", port, "lnet's accept_port", error);
}

static int tcp_open(struct interface *interface, struct station **out, struct error *error)
{
	const struct lnet *node = interface->node;
	struct tcp_station *station = calloc(1, sizeof(*station));
	int rc;

	if (!station)
		return error_set(error, -ENOMEM, "out of memory");
	station->station = station_of(interface);
	/* Where anybody may be the server, a caller's low port proves little. */
	station->mode =
		node->tunables.accept_port > PRIVILEGED_PORT_MAX ? ACCEPT_TRUSTING : ACCEPT_SECURE;
	if (node->tunables.accept != CONFIG_UNSET)
		station->mode = node->tunables.accept;
	if (pid_is_client(node->pid))
		station->mode = ACCEPT_NONE;
	rc = take_address(station, error);
	if (rc)
		tcp_close(&station->station);
	else
		*out = &station->station;
	return rc;
}

/* Lustre's rule, except that we also send on an untyped socket. */
static int tcp_suits(const struct conn *conn, size_t length)
{
	enum sock_type type = tcp_conn_of(conn)->type;
	bool bulk =
		sizeof(struct sock_frame) + length >= (size_t)conn->interface->tunables.min_bulk;

	if (type == SOCK_TYPE_BULK_IN)
		return 0;
	return 1 + (type == (bulk ? SOCK_TYPE_BULK_OUT : SOCK_TYPE_CONTROL));
}

static void tcp_hang_up(struct conn *base)
{
	struct tcp_conn *conn = tcp_conn_of(base);

	if (conn->watch.ready) {
		watch_stop(base->interface->node, &conn->watch);
		close(conn->watch.fd);
	}
	free(conn->notices);
}

const struct driver tcp_driver = {
	.conn_size = sizeof(struct tcp_conn),
	.transfer_size = sizeof(struct tcp_transfer),
	.open = tcp_open,
	.close = tcp_close,
	.poll = tcp_poll,
	.dial = tcp_dial,
	.suits = tcp_suits,
	.hang_up = tcp_hang_up,
	.send = tcp_send,
	.receive = tcp_receive,
	.flush = tcp_flush,
	.keep_alive = tcp_keep_alive,
};
