/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* socklnd's frames. Payloads go between the socket and their descriptors without a copy of ours. */
#include "base/array.h"
#include "lnet/core/node.h"
#include "lnet/driver/tcp.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>

enum {
	PIECES_MAX = 300, /* of one system call */
	READS_PER_TURN = 16,
	NOTICES_MAX = 1 << 20,
};

static struct tcp_transfer *own_of(struct transfer *transfer)
{
	return container_of(transfer, struct tcp_transfer, transfer);
}

void tcp_notify(struct tcp_conn *conn, const void *bytes, size_t size)
{
	if (conn->notices_size > NOTICES_MAX ||
	    array_reserve(conn->notices, conn->notices_capacity, conn->notices_size + size)) {
		conn_fail(&conn->conn, -ENOBUFS, "it asks for acknowledgements but reads none");
		return;
	}
	memcpy(conn->notices + conn->notices_size, bytes, size);
	conn->notices_size += size;
	conn_stir(&conn->conn);
}

static size_t encode_frame(const struct conn *conn, char *bytes, struct sock_frame *frame,
			   struct span payload)
{
	size_t size = sock_frame_encode(bytes, frame, false);

	if (!conn->interface->tunables.checksum)
		return size;
	frame->checksum = sock_checksum_start(bytes, size);
	for (struct iovec piece; span_next(&payload, &piece);)
		frame->checksum = sock_checksum_add(frame->checksum, piece.iov_base, piece.iov_len);
	return sock_frame_encode(bytes, frame, false);
}

static void send_noop(struct tcp_conn *conn, uint64_t ack_cookie)
{
	struct sock_frame frame = { .kind = SOCK_NOOP, .ack_cookie = ack_cookie };
	char bytes[sizeof(frame)];

	conn->conn.interface->node->counters.noops++;
	tcp_notify(conn, bytes, encode_frame(&conn->conn, bytes, &frame, (struct span){ 0 }));
}

void tcp_keep_alive(struct conn *conn)
{
	send_noop(tcp_conn_of(conn), SOCK_KEEPALIVE_COOKIE);
}

/* Lustre keeps the pages of a zero-copy send until this comes, by choice where no data blocks it.
 */
static void acknowledge(struct tcp_conn *conn, uint64_t cookie)
{
	list_for_each (struct conn, other, &conn->conn.peer->conns, in_peer) {
		if (other->state == CONN_READY && tcp_conn_of(other)->type == SOCK_TYPE_BULK_IN)
			conn = tcp_conn_of(other);
	}
	send_noop(conn, cookie);
}

/* Writing */

void tcp_send(struct transfer *transfer)
{
	struct sock_frame frame = { .kind = SOCK_LNET, .header = transfer->header };
	struct tcp_transfer *own = own_of(transfer);

	transfer->direct = false;
	own->sent = 0;
	encode_frame(transfer->conn, own->head, &frame, transfer_payload(transfer));
	list_append(&tcp_conn_of(transfer->conn)->sends, &transfer->queue);
}

static size_t size_left(struct transfer *transfer)
{
	return sizeof(struct sock_frame) + transfer->header.length - own_of(transfer)->sent;
}

/* Lists what the queued transfers have still to send. With `one`, only the first's. */
static size_t gather(struct tcp_conn *conn, struct iovec *pieces, bool one)
{
	size_t count = 0;

	list_for_each (struct transfer, transfer, &conn->sends, queue) {
		struct tcp_transfer *own = own_of(transfer);
		size_t head_sent = MIN(own->sent, sizeof(own->head)), done = own->sent - head_sent;

		if (head_sent < sizeof(own->head))
			pieces[count++] = (struct iovec){ own->head + head_sent,
							  sizeof(own->head) - head_sent };
		count += span_pieces(
			span_slice(transfer->data, done, transfer->header.length - done),
			pieces + count, PIECES_MAX - count);
		if (one || count == PIECES_MAX)
			break;
	}
	return count;
}

static void advance(struct tcp_conn *conn, size_t size)
{
	while (size) {
		struct transfer *transfer = list_first(&conn->sends, struct transfer, queue);
		size_t part = MIN(size, size_left(transfer));

		transfer->started = true;
		own_of(transfer)->sent += part;
		size -= part;
		if (!size_left(transfer))
			transfer_end(transfer, 0);
	}
}

/* Returns how many bytes the socket took. */
static size_t write_pieces(struct tcp_conn *conn, struct iovec *pieces, size_t count)
{
	const struct msghdr message = { .msg_iov = pieces, .msg_iovlen = count };
	ssize_t written = sendmsg(conn->watch.fd, &message, MSG_NOSIGNAL);

	conn->blocked = written < (ssize_t)span_of(pieces, count).length;
	if (written < 0 && errno != EAGAIN)
		tcp_broke(conn, errno);
	conn->conn.last_send_ms = conn->conn.interface->node->now_ms;
	return MAX(written, 0);
}

void tcp_write(struct tcp_conn *conn)
{
	struct iovec pieces[PIECES_MAX];

	while (!conn->blocked) {
		struct transfer *first = list_first(&conn->sends, struct transfer, queue);

		if (conn->notices_size && (!first || !first->started)) {
			pieces[0] = (struct iovec){ conn->notices + conn->notices_sent,
						    conn->notices_size - conn->notices_sent };
			conn->notices_sent += write_pieces(conn, pieces, 1);
			if (conn->notices_sent == conn->notices_size)
				conn->notices_sent = conn->notices_size = 0;
		} else if (first) {
			advance(conn, write_pieces(conn, pieces,
						   gather(conn, pieces, conn->notices_size)));
		} else {
			break;
		}
	}
}

/* Reading */

void tcp_receive(struct transfer *transfer)
{
	struct tcp_conn *conn = tcp_conn_of(transfer->conn);

	conn->decided = true;
	conn->wanted = transfer->data;
	conn_stir(transfer->conn);
}

/* While the core has no place for a message, the socket holds the sender back. */
static bool is_reading(const struct tcp_conn *conn)
{
	return conn->conn.state != CONN_FAILED && conn->phase != TCP_CONNECTING &&
	       (!conn->incoming || conn->decided);
}

static void sum(struct tcp_conn *conn, const void *bytes, size_t size)
{
	if (conn->expected_checksum)
		conn->checksum = sock_checksum_add(conn->checksum, bytes, size);
}

static bool sum_is_right(struct tcp_conn *conn)
{
	if (conn->expected_checksum && conn->checksum != conn->expected_checksum)
		conn_fail(&conn->conn, -EPROTO, "bad checksum %#x", conn->expected_checksum);
	return conn->conn.state != CONN_FAILED;
}

static size_t take_frame(struct tcp_conn *conn, const char *bytes, size_t size)
{
	struct sock_frame frame;
	struct error error;
	int rc = sock_frame_decode(&frame, conn->swapped, bytes, size, &error);

	if (rc < 0)
		conn_fail(&conn->conn, rc, "%s", error.message);
	if (rc <= 0)
		return 0;
	conn->expected_checksum = frame.checksum;
	conn->checksum = frame.checksum ? sock_checksum_start(bytes, rc) : 0;
	/* A message that is all header takes effect at once, so it must be checked first. */
	if ((frame.kind == SOCK_NOOP || !frame.header.length) && !sum_is_right(conn))
		return 0;
	if (frame.kind == SOCK_NOOP)
		return rc;
	conn->ack_cookie = frame.request_cookie;
	conn->left = frame.header.length;
	conn->decided = false;
	conn->incoming = transfer_new(&conn->conn, &frame.header);
	if (conn->incoming)
		transfer_deliver(conn->incoming);
	return rc;
}

/* Takes so many bytes off the front of what is wanted, and returns them. */
static struct span fill(struct tcp_conn *conn, size_t size)
{
	struct span filled = span_slice(conn->wanted, 0, size);

	conn->wanted = span_slice(conn->wanted, size, conn->wanted.length - size);
	return filled;
}

static size_t take_payload(struct tcp_conn *conn, const char *bytes, size_t size)
{
	size = MIN(size, conn->left);
	span_scatter(fill(conn, MIN(size, conn->wanted.length)), bytes);
	sum(conn, bytes, size);
	conn->left -= size;
	if (conn->left || !sum_is_right(conn))
		return size;
	if (conn->ack_cookie)
		acknowledge(conn, conn->ack_cookie);
	transfer_end(conn->incoming, 0);
	conn->incoming = NULL;
	return size;
}

static void take_input(struct tcp_conn *conn)
{
	while (is_reading(conn)) {
		const char *bytes = conn->input + conn->input_start;
		size_t size = conn->input_end - conn->input_start, taken;
		bool in_payload = conn->incoming;

		if (in_payload)
			taken = take_payload(conn, bytes, size);
		else if (conn->phase == TCP_STREAMING)
			taken = take_frame(conn, bytes, size);
		else
			taken = tcp_greet(conn, bytes, size);
		conn->input_start += taken;
		if (in_payload ? conn->incoming != NULL : !taken)
			break;
	}
}

/* Reads the rest of a payload into its place, and what follows into `input`. False once drained. */
static bool read_once(struct tcp_conn *conn)
{
	struct iovec pieces[LNET_SEGMENTS_MAX + 1];
	size_t count = conn->incoming ? span_pieces(conn->wanted, pieces, LNET_SEGMENTS_MAX) : 0;
	size_t direct = span_of(pieces, count).length;
	struct span filled;
	ssize_t size;

	conn->input_end -= conn->input_start;
	memmove(conn->input, conn->input + conn->input_start, conn->input_end);
	conn->input_start = 0;
	pieces[count] = (struct iovec){ conn->input + conn->input_end,
					sizeof(conn->input) - conn->input_end };
	size = readv(conn->watch.fd, pieces, (int)count + 1);
	if (size <= 0) {
		if (!size || errno != EAGAIN)
			tcp_broke(conn, size ? errno : 0);
		return false;
	}
	filled = fill(conn, MIN((size_t)size, direct));
	conn->left -= filled.length;
	conn->input_end += size - filled.length;
	for (struct iovec piece; conn->expected_checksum && span_next(&filled, &piece);)
		sum(conn, piece.iov_base, piece.iov_len);
	return (size_t)size == direct + pieces[count].iov_len;
}

void tcp_read(struct tcp_conn *conn)
{
	bool more = true;

	take_input(conn);
	for (int i = 0; more && i < READS_PER_TURN && is_reading(conn); i++) {
		more = read_once(conn);
		take_input(conn);
	}
}

void tcp_flush(struct conn *base)
{
	struct tcp_conn *conn = tcp_conn_of(base);

	if (conn->incoming)
		take_input(conn);
	tcp_write(conn);
	if (base->state != CONN_FAILED)
		watch_change(base->interface->node, &conn->watch,
			     (is_reading(conn) ? EPOLLIN : 0) | (conn->blocked ? EPOLLOUT : 0));
}
