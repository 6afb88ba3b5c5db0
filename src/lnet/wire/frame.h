/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The messages of o2iblnd and of mxlnd, which are two dialects of one format: the same 48-byte
 * envelope, then parts that depend on the type. In the sender's byte order.
 */
#pragma once

#include "base/span.h"
#include "lnet/wire/header.h"

enum o2ib_type {
	O2IB_CONNREQ = 0xc0,
	O2IB_CONNACK,
	O2IB_NOOP = 0xd0,
	O2IB_IMMEDIATE,
	O2IB_PUT_REQ,
	O2IB_PUT_NAK,
	O2IB_PUT_ACK,
	O2IB_PUT_DONE,
	O2IB_GET_REQ,
	O2IB_GET_DONE,
};

enum mxlnd_type {
	MXLND_NOOP = 1,
	MXLND_PUT_REQ,
	MXLND_PUT_ACK,
	MXLND_PUT_DATA, /* the two kinds of data have no envelope */
	MXLND_GET_REQ,
	MXLND_GET_DATA,
	MXLND_CONN_ACK = 0xa,
	MXLND_CONN_REQ = 0xc,
	MXLND_BYE,
	MXLND_EAGER,
};

enum {
	O2IB_MESSAGE_SIZE = 4096,
	O2IB_FRAGMENTS_MAX = 257,
	FRAME_CHECKSUM_SIZE_MAX = 4096,
};

struct envelope {
	uint32_t magic;
	uint16_t version;
	uint8_t type;
	uint8_t credits; /* returned */
	uint32_t length; /* of the whole message */
	uint32_t checksum;
	uint64_t source_nid, source_incarnation;
	uint64_t target_nid, target_incarnation;
} PACKED;
static_assert(sizeof(struct envelope) == 48, "the envelope is 48 bytes on the wire");

/* What comes before the payload of an eager message. */
#define FRAME_EAGER_OVERHEAD (sizeof(struct envelope) + sizeof(struct header))

struct o2ib_terms {
	uint16_t depth, fragments;
	uint32_t message_size;
} PACKED;

struct mxlnd_terms {
	uint32_t depth, message_size;
} PACKED;

struct o2ib_fragment {
	uint32_t length;
	uint64_t address;
} PACKED;
static_assert(sizeof(struct o2ib_fragment) == 12, "a fragment is 12 bytes on the wire");

/* A message taken apart. Only the parts of its type have a meaning. */
struct frame {
	struct envelope envelope;
	bool swapped;
	struct o2ib_terms o2ib_terms;
	struct mxlnd_terms mxlnd_terms;
	struct header header;
	uint64_t cookie, sink_cookie;
	int32_t status; /* a length, or a negative errno */
	struct {
		uint32_t key, count;
	} sink;
	const struct o2ib_fragment *fragments; /* borrowed, and in wire order */
	struct iovec payload;		       /* borrowed; only frame_decode() sets it */
};

struct dialect {
	uint32_t magic;
	uint16_t version;
	uint16_t parts[256]; /* by type */
};

extern const struct dialect o2ib_dialect, mxlnd_dialect;

/* Returns 0, -EPROTONOSUPPORT for another version, or -EPROTO. Bytes may follow the message. */
int frame_decode(const struct dialect *dialect, struct frame *frame, const void *bytes, size_t size,
		 struct error *error);

/*
 * Writes all but the payload, which the caller sends behind it, and returns that size. Fills in
 * the magic, the version, the length, and if asked the checksum.
 */
size_t frame_encode(const struct dialect *dialect, void *bytes, const struct frame *frame,
		    struct span payload, bool checksum);

struct o2ib_fragment o2ib_fragment_at(const struct o2ib_fragment *fragments, uint32_t index,
				      bool swapped);

/* The private data of an o2ib refusal. */
enum o2ib_reason {
	O2IB_REJECT_RACE = 1,
	O2IB_REJECT_RESOURCES,
	O2IB_REJECT_FATAL,
	O2IB_REJECT_VERSION,
	O2IB_REJECT_STALE,
	O2IB_REJECT_FRAGMENTS,
	O2IB_REJECT_DEPTH,
	O2IB_REJECT_SERVICE,
	O2IB_REJECT_EARLY,
};

struct o2ib_reject {
	uint32_t magic;
	uint16_t version;
	uint8_t reason, padding;
	uint64_t incarnation;
	struct o2ib_terms terms; /* what would be accepted */
} PACKED;
static_assert(sizeof(struct o2ib_reject) == 24, "a refusal is 24 bytes on the wire");

int o2ib_reject_decode(struct o2ib_reject *reject, const void *bytes, size_t size);

/* mxlnd's match bits: a type, an errno and a cookie, which is 0 where there is an envelope. */
#define MXLND_COOKIE_MASK ((UINT64_C(1) << 52) - 1)
#define MXLND_ERRNO_MASK  (UINT64_C(0xff) << 52)

static inline uint64_t mxlnd_bits(unsigned type, int status, uint64_t cookie)
{
	return (uint64_t)type << 60 | ((uint64_t)-status << 52 & MXLND_ERRNO_MASK) | cookie;
}

static inline int mxlnd_status(uint64_t bits)
{
	return -(int)((bits & MXLND_ERRNO_MASK) >> 52);
}
