/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * socklnd's version 3: a request to the acceptor, a hello each way, then frames. All are in the
 * sender's byte order, which for frames is that of its hello.
 *
 * Each decoder returns the number of bytes that it took, 0 if it needs more, or -EPROTO.
 * Each encoder returns the number that it wrote.
 */
#pragma once

#include "lnet/wire/header.h"

#define SOCK_ACCEPTOR_MAGIC	 0xacce7100u
#define SOCK_ACCEPTOR_VERSION	 1
#define SOCK_HELLO_MAGIC	 0x45726963u
#define SOCK_HELLO_VERSION	 3
#define SOCK_HELLO_ADDRESSES_MAX 16
#define SOCK_KEEPALIVE_COOKIE	 1

/* As the sender of the hello sees the socket. */
enum sock_type {
	SOCK_TYPE_REFUSED = -1, /* a lost race, or another version: try again */
	SOCK_TYPE_ANY,
	SOCK_TYPE_CONTROL,
	SOCK_TYPE_BULK_IN,
	SOCK_TYPE_BULK_OUT,
};

enum sock_kind {
	SOCK_NOOP = 0xc0,
	SOCK_LNET = 0xc1,
};

struct sock_request {
	uint32_t magic, version;
	uint64_t nid;
} PACKED;
static_assert(sizeof(struct sock_request) == 16, "the acceptor request is 16 bytes on the wire");

struct sock_hello {
	uint32_t magic, version;
	uint64_t source_nid, target_nid;
	uint32_t source_pid, target_pid;
	uint64_t source_incarnation, target_incarnation;
	int32_t type;
	uint32_t address_count; /* IPv4 addresses follow, which nobody uses any more */
} PACKED;
static_assert(sizeof(struct sock_hello) == 56, "the hello is 56 bytes on the wire");

/* A NOOP ends before the header. The payload follows it. */
struct sock_frame {
	uint32_t kind, checksum;
	uint64_t request_cookie, ack_cookie;
	struct header header;
} PACKED;
static_assert(sizeof(struct sock_frame) == 96, "a frame starts with 96 bytes on the wire");

/* These two return -EPROTONOSUPPORT for another version, which is answered with ours. */
int sock_request_decode(struct sock_request *request, const void *bytes, size_t size,
			struct error *error);
int sock_hello_decode(struct sock_hello *hello, bool *swapped, const void *bytes, size_t size,
		      struct error *error);
int sock_frame_decode(struct sock_frame *frame, bool swapped, const void *bytes, size_t size,
		      struct error *error);

size_t sock_request_encode(void *bytes, const struct sock_request *request, bool swapped);
size_t sock_hello_encode(void *bytes, const struct sock_hello *hello, bool swapped);
size_t sock_frame_encode(void *bytes, const struct sock_frame *frame, bool swapped);

/* A frame's checksum: of its encoded start, then of each piece of the payload in turn. */
uint32_t sock_checksum_start(const void *bytes, size_t size);
uint32_t sock_checksum_add(uint32_t checksum, const void *bytes, size_t size);
