/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The scm provider: each connection is agreed over a TCP socket, which stays open to mark its end.
 */
#include "base/clock.h"
#include "dat/wire/message.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	PORT_OFFSET = 1000,
	GOODBYE = 0xdead,
	WORD = 4,  /* the size of that, and of the confirmation */
	EXTRA = 2, /* by which some headers are longer */
	BACKLOG = 4096,
	ACCEPTS_AT_A_TURN = 64,
	REQUEST_TIMEOUT_S = 30,
	OUT_OF_DESCRIPTORS_MS = 100,
	KEEPALIVE_IDLE_S = 60,
	KEEPALIVE_INTERVAL_S = 10,
};

enum stage {
	CONNECTING,
	AWAITING_REPLY,
	AWAITING_REQUEST,
	OFFERED,
	AWAITING_READY,
	CONNECTED,
};

struct scm {
	struct list unconfirmed; /* connections in AWAITING_READY */
};

struct listener {
	struct dapl_watch watch;
	struct dapl_timer pause;
	struct dapl_sp *sp;
	struct list strangers; /* connections in AWAITING_REQUEST */
};

struct conn {
	struct dapl_watch watch;
	struct dapl_timer timer;
	struct dapl_ia *ia;
	struct listener *listener; /* in AWAITING_REQUEST */
	struct dapl_link *link;	   /* in any other stage */
	struct list sibling;
	enum stage stage;
	union rdma_address remote;
	struct dcm_message peer;

	/* All that the peer may ever send. */
	size_t taken, received;
	uint8_t input[sizeof(struct dcm_message) + EXTRA + 2 * WORD];
};

static void ready(struct dapl_watch *watch);

static void destroy(struct conn *conn)
{
	dapl_timer_stop(&conn->ia->loop, &conn->timer);
	dapl_watch_stop(&conn->ia->loop, &conn->watch);
	list_remove(&conn->sibling);
	close(conn->watch.fd);
	free(conn);
}

static void drop_stranger(struct conn *conn, const char *why)
{
	char text[RDMA_ADDRESS_TEXT_MAX];

	dapl_count(conn->ia, CM_ERR_UNEXPECTED);
	dapl_log(DAPL_LOG_CM | DAPL_LOG_CM_WARNING, "dropped a connection from %s, which %s",
		 rdma_address_format(&conn->remote, text), why);
	destroy(conn);
}

static void stranger_timed_out(struct dapl_timer *timer)
{
	drop_stranger(container_of(timer, struct conn, timer), "sent no request");
}

/* Consumes the descriptor, even on failure. */
static struct conn *adopt(struct dapl_ia *ia, int fd, enum stage stage)
{
	struct conn *conn = calloc(1, sizeof(*conn));

	if (!conn) {
		close(fd);
		return NULL;
	}
	conn->ia = ia;
	conn->watch = (struct dapl_watch){ fd, ready };
	conn->timer.expired = stranger_timed_out;
	conn->stage = stage;
	list_init(&conn->sibling);
	return conn;
}

/* An accepted socket inherits these. Keepalives find a peer whose whole host has died. */
static int open_socket(void)
{
	static const int options[][3] = {
		{ IPPROTO_TCP, TCP_NODELAY, 1 },
		{ SOL_SOCKET, SO_KEEPALIVE, 1 },
		{ IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S },
		{ IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S },
		{ SOL_SOCKET, SO_REUSEADDR, 1 },
	};
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	for (size_t index = 0; fd >= 0 && index < ARRAY_SIZE(options); index++)
		setsockopt(fd, options[index][0], options[index][1], &options[index][2],
			   sizeof(int));
	return fd;
}

/* So little is ever sent that it always fits. */
static int send_all(const struct conn *conn, const void *bytes, size_t size)
{
	ssize_t sent = send(conn->watch.fd, bytes, size, MSG_NOSIGNAL);

	return sent < 0 ? -errno : (size_t)sent == size ? 0 : -ENOBUFS;
}

static size_t header_size(const struct dcm_message *peer)
{
	return DCM_HEADER_SIZE +
	       (peer->version && ntohs(peer->version) < DCM_VERSION_SHORT ? EXTRA : 0);
}

static int send_message(const struct conn *conn, enum dcm_op op)
{
	uint8_t bytes[sizeof(struct dcm_message) + EXTRA] = { 0 };
	size_t header = header_size(&conn->peer), size = conn->link->sent.size;
	struct dcm_message message;

	dcm_describe(&message, op, conn->link);
	message.target.socket = conn->ia->address;
	memcpy(bytes, &message, DCM_HEADER_SIZE);
	memcpy(bytes + header, message.data, size);
	return send_all(conn, bytes, header + size);
}

/* 1 once a whole message is in `peer`, 0 while it may yet become one, or -1. */
static int take_message(struct conn *conn)
{
	struct dcm_message *peer = &conn->peer;
	size_t header, size;

	memcpy(peer, conn->input, DCM_HEADER_SIZE);
	if (conn->received < WORD)
		return 0;
	if (ntohs(peer->version) < DCM_VERSION_LEAST || ntohs(peer->op) > DCM_REFUSE)
		return -1;
	header = header_size(peer);
	size = ntohs(peer->data_size);
	if (conn->received < header)
		return 0;
	if (size > DCM_DATA_MAX)
		return -1;
	if (conn->received < header + size)
		return 0;
	memcpy(peer->data, conn->input + header, size);
	conn->taken = header + size;
	return 1;
}

/* When the original tries again it sends the long header, but marked as the short one. */
static bool take_extra(struct conn *conn)
{
	if (conn->received - conn->taken < EXTRA || conn->taken != dcm_size(&conn->peer))
		return false;
	memcpy(conn->peer.data, conn->input + DCM_HEADER_SIZE + EXTRA, ntohs(conn->peer.data_size));
	conn->taken += EXTRA;
	return true;
}

static void take_request(struct conn *conn)
{
	struct dcm_message *peer = &conn->peer;
	int whole = take_message(conn);
	struct dapl_request request = { conn,
					conn->remote,
					ntohs(conn->remote.in.sin_port),
					dcm_is_datagram(peer),
					peer->data,
					ntohs(peer->data_size) };

	if (!whole)
		return;
	take_extra(conn);
	if (whole < 0 || ntohs(peer->op) != DCM_REQUEST || !dcm_names_queue_pair(peer) ||
	    conn->received - conn->taken >= EXTRA) {
		drop_stranger(conn, "does not speak this protocol");
		return;
	}
	dapl_timer_stop(&conn->ia->loop, &conn->timer);
	list_remove(&conn->sibling);
	conn->stage = OFFERED;
	conn->link = dapl_link_arrived(conn->listener->sp, &request);
	if (conn->link)
		return;
	*peer = (struct dcm_message){ .version = htons(DCM_VERSION), .op = htons(DCM_REFUSE) };
	send_all(conn, peer, DCM_HEADER_SIZE);
	destroy(conn);
}

static void end(struct conn *conn, DAT_EVENT_NUMBER why)
{
	dapl_link_ended(conn->link, why);
}

static void take_reply(struct conn *conn)
{
	const __be16 confirmation[] = { htons(DCM_VERSION), htons(DCM_READY) };
	const struct dcm_message *peer = &conn->peer;
	struct dapl_link *link = conn->link;
	int whole = take_message(conn);

	if (!whole)
		return;
	if (whole > 0)
		dapl_link_receive(link, peer->data, ntohs(peer->data_size));
	if (whole > 0 && ntohs(peer->op) == DCM_USER_REJECT) {
		dapl_count(conn->ia, CM_USER_REJ_RX);
		end(conn, DAT_CONNECTION_EVENT_PEER_REJECTED);
	} else if (whole < 0 || ntohs(peer->op) != DCM_REPLY || dcm_connect(link, peer) ||
		   send_all(conn, confirmation, sizeof(confirmation))) {
		dapl_count(conn->ia, CM_ERR_REJ_RX);
		end(conn, DAT_CONNECTION_EVENT_BROKEN);
	} else {
		dapl_count(conn->ia, CM_REP_RX);
		dapl_count(conn->ia, CM_RTU_TX);
		conn->stage = CONNECTED;
		dcm_finish(link, peer);
	}
}

/* The next unread word, or 0 if it is not all there. */
static uint32_t peek_word(const struct conn *conn)
{
	__be32 word = 0;

	if (conn->received - conn->taken >= WORD)
		memcpy(&word, conn->input + conn->taken, WORD);
	return ntohl(word);
}

/* False if the connection has gone. */
static bool take_confirmation(struct conn *conn)
{
	bool datagram = conn->link->datagram;

	if (conn->received - conn->taken >= WORD && (uint16_t)peek_word(conn) != DCM_READY)
		take_extra(conn);
	if (conn->received - conn->taken < WORD)
		return true;
	if ((uint16_t)peek_word(conn) != DCM_READY) {
		end(conn, DAT_CONNECTION_EVENT_BROKEN);
		return false;
	}
	dapl_count(conn->ia, CM_RTU_RX);
	conn->taken += WORD;
	conn->stage = CONNECTED;
	list_remove(&conn->sibling);
	dcm_finish(conn->link, &conn->peer);
	return !datagram;
}

/* Bytes read, 0 for none yet, or -1 at the end. */
static ssize_t read_more(struct conn *conn)
{
	ssize_t size = recv(conn->watch.fd, conn->input + conn->received,
			    sizeof(conn->input) - conn->received, 0);

	if (size > 0)
		conn->received += size;
	return size > 0 ? size : size < 0 && errno == EAGAIN ? 0 : -1;
}

/* Sockets keep no order between them, and programs expect all that is established to come first. */
static void hear_goodbye(struct conn *conn)
{
	struct scm *scm = conn->ia->state;
	bool orderly = peek_word(conn) == GOODBYE;

	list_for_each_safe (struct conn, other, &scm->unconfirmed, sibling) {
		/* No more than the confirmation, so that the socket stays readable for the rest. */
		ssize_t size =
			other->received == other->taken
				? recv(other->watch.fd, other->input + other->received, WORD, 0)
				: 0;

		if (size > 0) {
			other->received += size;
			take_confirmation(other);
		}
	}
	dapl_count(conn->ia, CM_DREQ_RX);
	end(conn, orderly ? DAT_CONNECTION_EVENT_DISCONNECTED : DAT_CONNECTION_EVENT_BROKEN);
}

static void closed_by_peer(struct conn *conn)
{
	if (conn->stage == AWAITING_REQUEST) {
		drop_stranger(conn, "closed before it had sent a request");
	} else if (conn->stage == AWAITING_REPLY && !conn->received) {
		dapl_link_refused(conn->link);
	} else if (conn->stage == CONNECTED && peek_word(conn) == GOODBYE) {
		hear_goodbye(conn); /* it was read together with the reply */
	} else {
		dapl_count(conn->ia, CM_ERR_RESET);
		end(conn, DAT_CONNECTION_EVENT_BROKEN);
	}
}

/* A socket that is still connecting says so, and one that has failed gives its error. */
static int send_request(struct conn *conn)
{
	int rc = send_message(conn, DCM_REQUEST);

	if (rc)
		return rc;
	dapl_count(conn->ia, CM_REQ_TX);
	conn->stage = AWAITING_REPLY;
	return dapl_watch_start(&conn->ia->loop, &conn->watch, EPOLLIN);
}

static void connect_failed(struct conn *conn, int rc)
{
	if (rc == -ECONNREFUSED || rc == -ECONNRESET || rc == -EPIPE)
		dapl_link_refused(conn->link);
	else
		end(conn, DAT_CONNECTION_EVENT_UNREACHABLE);
}

static void ready(struct dapl_watch *watch)
{
	struct conn *conn = container_of(watch, struct conn, watch);
	int rc = conn->stage == CONNECTING ? send_request(conn) : (int)read_more(conn);

	if (rc == -EAGAIN || !rc)
		return;
	if (conn->stage == CONNECTING)
		connect_failed(conn, rc);
	else if (rc < 0)
		closed_by_peer(conn);
	else if (conn->stage == AWAITING_REQUEST)
		take_request(conn);
	else if (conn->stage == AWAITING_REPLY)
		take_reply(conn);
	else if (conn->stage == OFFERED && take_extra(conn))
		dapl_link_receive(conn->link, conn->peer.data, ntohs(conn->peer.data_size));
	else if ((conn->stage != AWAITING_READY || take_confirmation(conn)) &&
		 conn->stage == CONNECTED && conn->received - conn->taken >= WORD)
		hear_goodbye(conn);
}

static int scm_connect(struct dapl_link *link)
{
	union rdma_address target =
		rdma_address_with_port(link->remote, link->remote_port + PORT_OFFSET);
	struct conn *conn;
	int fd, rc;

	if (target.any.sa_family != AF_INET)
		return -EAFNOSUPPORT;
	fd = open_socket();
	if (fd < 0)
		return -errno;
	conn = adopt(link->ia, fd, CONNECTING);
	if (!conn)
		return -ENOMEM;
	conn->link = link;
	rc = connect(fd, &target.any, sizeof(target.in)) ? -errno : 0;
	if (!rc || rc == -EINPROGRESS)
		rc = send_request(conn);
	/* A refusal is met again by the loop, where it can be reported. */
	if (rc == -EAGAIN || rc == -ECONNREFUSED || rc == -ECONNRESET || rc == -EPIPE)
		rc = dapl_watch_start(&link->ia->loop, &conn->watch, EPOLLOUT);
	if (rc)
		destroy(conn);
	else
		link->state = conn;
	return rc;
}

static int scm_accept(struct dapl_link *link)
{
	struct conn *conn = link->state;
	int rc = dcm_connect(link, &conn->peer);

	if (rc || (rc = send_message(conn, DCM_REPLY)))
		return rc;
	dapl_count(link->ia, CM_REP_TX);
	conn->stage = AWAITING_READY;
	list_append(&((struct scm *)link->ia->state)->unconfirmed, &conn->sibling);
	return 0;
}

static void scm_reject(struct dapl_link *link)
{
	send_message(link->state, DCM_USER_REJECT);
	destroy(link->state);
}

static void scm_release(struct dapl_link *link)
{
	const __be32 goodbye = htonl(GOODBYE);
	struct conn *conn = link->state;

	if (conn->stage == OFFERED)
		send_message(conn, DCM_REFUSE);
	if (conn->stage >= AWAITING_READY && link->hung_up && !link->datagram) {
		dapl_count(link->ia, CM_DREQ_TX);
		send_all(conn, &goodbye, sizeof(goodbye));
	}
	destroy(conn);
}

static void admit(struct listener *listener, int fd, const union rdma_address *remote)
{
	struct dapl_ia *ia = listener->sp->object.ia;
	struct conn *conn = adopt(ia, fd, AWAITING_REQUEST);

	if (!conn)
		return;
	conn->listener = listener;
	conn->remote = *remote;
	list_append(&listener->strangers, &conn->sibling);
	dapl_timer_start(&ia->loop, &conn->timer, REQUEST_TIMEOUT_S * NS_PER_S);
	if (dapl_watch_start(&ia->loop, &conn->watch, EPOLLIN))
		destroy(conn);
	else
		ready(&conn->watch);
}

static void resume_listening(struct dapl_timer *timer)
{
	struct listener *listener = container_of(timer, struct listener, pause);

	dapl_watch_start(&listener->sp->object.ia->loop, &listener->watch, EPOLLIN);
}

/* The socket would stay readable, so it is left alone for a while. The oldest stranger makes room.
 */
static void out_of_descriptors(struct listener *listener)
{
	struct conn *oldest = list_first(&listener->strangers, struct conn, sibling);
	struct dapl_ia *ia = listener->sp->object.ia;

	if (!ia->counters[DCNT_IA_CM_ERR_REQ_FULLQ]++)
		dapl_log(DAPL_LOG_WARNING, "cannot accept a connection: %m; scm takes a descriptor "
					   "for each, so raise 'ulimit -n'");
	if (oldest)
		drop_stranger(oldest, "sent no request");
	dapl_watch_stop(&ia->loop, &listener->watch);
	dapl_timer_start(&ia->loop, &listener->pause, OUT_OF_DESCRIPTORS_MS * NS_PER_MS);
}

static void acceptable(struct dapl_watch *watch)
{
	struct listener *listener = container_of(watch, struct listener, watch);

	for (int turn = 0; turn < ACCEPTS_AT_A_TURN; turn++) {
		union rdma_address remote = { 0 };
		socklen_t size = sizeof(remote);
		int fd = accept4(watch->fd, &remote.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd < 0) {
			if (errno != EAGAIN && errno != ECONNABORTED)
				out_of_descriptors(listener);
			return;
		}
		admit(listener, fd, &remote);
	}
}

static int scm_listen(struct dapl_sp *sp, bool any)
{
	struct dapl_ia *ia = sp->object.ia;
	union rdma_address address =
		rdma_address_with_port(ia->address, any ? 0 : sp->qualifier + PORT_OFFSET);
	socklen_t size = sizeof(address.in);
	struct listener *listener;

	if (!any && !address.in.sin_port)
		return -EINVAL;
	sp->state = listener = calloc(1, sizeof(*listener));
	if (!listener)
		return -ENOMEM;
	listener->sp = sp;
	listener->pause.expired = resume_listening;
	listener->watch = (struct dapl_watch){ open_socket(), acceptable };
	list_init(&listener->strangers);
	if (listener->watch.fd < 0 || bind(listener->watch.fd, &address.any, size) ||
	    listen(listener->watch.fd, BACKLOG) ||
	    getsockname(listener->watch.fd, &address.any, &size))
		return -errno;
	if (any)
		sp->qualifier = (uint16_t)(ntohs(address.in.sin_port) - PORT_OFFSET);
	return dapl_watch_start(&ia->loop, &listener->watch, EPOLLIN);
}

static void scm_unlisten(struct dapl_sp *sp)
{
	struct listener *listener = sp->state;

	list_for_each_safe (struct conn, conn, &listener->strangers, sibling)
		destroy(conn);
	dapl_timer_stop(&sp->object.ia->loop, &listener->pause);
	dapl_watch_stop(&sp->object.ia->loop, &listener->watch);
	if (listener->watch.fd >= 0)
		close(listener->watch.fd);
	free(listener);
}

static int scm_open(struct dapl_ia *ia, const char *device, unsigned port, struct error *error)
{
	struct scm *scm = ia->state = calloc(1, sizeof(*scm));
	const char *netdev = ia->settings.scm_netdev;
	struct error cause;
	int rc;

	if (!scm)
		return error_set(error, -ENOMEM, "out of memory");
	list_init(&scm->unconfirmed);
	rc = dcm_open_port(ia, device, port, error);
	if (rc)
		return rc;
	rc = *netdev ? rdma_netdev_address(netdev, &ia->address, &cause)
		     : rdma_netdev_default(false, &ia->address, &cause);
	return rc ? error_set(error, -EADDRNOTAVAIL, "%s; DAPL_SCM_NETDEV names the one to use",
			      cause.message)
		  : 0;
}

static void scm_close(struct dapl_ia *ia)
{
	free(ia->state);
}

const struct dapl_manager dapl_manager = {
	.name = "SCM",
	.inline_bytes = 200,
	.request_data = DCM_DATA_MAX,
	.accept_data = DCM_DATA_MAX,
	.reject_data = DCM_DATA_MAX,
	.datagrams = true,
	.open = scm_open,
	.close = scm_close,
	.listen = scm_listen,
	.unlisten = scm_unlisten,
	.connect = scm_connect,
	.accept = scm_accept,
	.reject = scm_reject,
	.release = scm_release,
};
