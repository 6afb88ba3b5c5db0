/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* socklnd: tcp_connect.c makes its connections, and tcp_stream.c moves frames over them. */
#pragma once

#include "lnet/core/driver.h"
#include "lnet/wire/sock.h"

enum {
	TCP_INPUT_SIZE = 8192
};

enum tcp_phase {
	TCP_CONNECTING,
	TCP_AWAITS_REQUEST,
	TCP_AWAITS_HELLO,
	TCP_STREAMING,
};

struct tcp_conn {
	struct conn conn;
	struct watch watch;
	enum tcp_phase phase;
	enum sock_type type; /* as we see it */
	struct sockaddr_in caller;
	bool privileged; /* the caller's port, whichever side that is */
	bool swapped;

	struct list sends;
	bool blocked; /* the socket takes no more */
	/* Greetings and NOOPs, which go out between two transfers. */
	char *notices;
	size_t notices_size, notices_sent, notices_capacity;

	struct transfer *incoming;
	bool decided;	    /* the core has said where its payload goes */
	struct span wanted; /* what is still to be filled */
	size_t left;	    /* of the payload, wanted or not */
	uint32_t checksum, expected_checksum;
	uint64_t ack_cookie;
	size_t input_start, input_end;
	char input[TCP_INPUT_SIZE];
};

struct tcp_transfer {
	struct transfer transfer;
	size_t sent;
	char head[sizeof(struct sock_frame)];
};

static inline struct tcp_conn *tcp_conn_of(const struct conn *conn)
{
	return container_of(conn, struct tcp_conn, conn);
}

/* tcp_connect.c */

/* Takes one greeting, and returns its size: 0 if it is not all there, or the connection failed. */
size_t tcp_greet(struct tcp_conn *conn, const void *bytes, size_t size);

/* For the end of the stream, or an errno from the socket. */
void tcp_broke(struct tcp_conn *conn, int number);

/* tcp_stream.c */
void tcp_notify(struct tcp_conn *conn, const void *bytes, size_t size);
void tcp_read(struct tcp_conn *conn);
void tcp_write(struct tcp_conn *conn);
void tcp_send(struct transfer *transfer);
void tcp_receive(struct transfer *transfer);
void tcp_flush(struct conn *conn);
void tcp_keep_alive(struct conn *conn);
