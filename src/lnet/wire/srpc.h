/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* lnet_selftest's RPCs. In the sender's byte order. A status is a positive errno. */
#pragma once

#include "base/error.h"

#define SRPC_MAGIC	     0xeeb0f00du
#define SRPC_VERSION	     1
#define SRPC_PING_MAGIC	     0xbabefaceu
#define SRPC_FEATURE_BYTES   1u /* bulk lengths need not be whole pages */
#define SRPC_NAME_SIZE	     32
#define SRPC_CONCURRENCY_MAX 1024

/*
 * Lustre's server asserts that a brw length is a multiple of this, so any other stops its kernel.
 * Ours takes any, and says so in the name of a new session's reply, which Lustre leaves empty.
 */
#define SRPC_LENGTH_UNIT 8
#define SRPC_ANY_LENGTH	 "weft: any length"

enum srpc_portal {
	SRPC_PORTAL_TEST = 50,
	SRPC_PORTAL_FRAMEWORK,
	SRPC_PORTAL_RESPONSE, /* replies and bulk data */
};

/* A request's match bits. */
enum srpc_service {
	SRPC_SERVICE_DEBUG,
	SRPC_SERVICE_MAKE_SESSION,
	SRPC_SERVICE_REMOVE_SESSION,
	SRPC_SERVICE_BATCH,
	SRPC_SERVICE_ADD_TEST,
	SRPC_SERVICE_STAT,
	SRPC_SERVICE_BRW = 11,
	SRPC_SERVICE_PING,
};

/* Of requests. A reply's type is one more. */
enum srpc_type {
	SRPC_MAKE_SESSION = 0,
	SRPC_REMOVE_SESSION = 2,
	SRPC_BATCH = 4,
	SRPC_STAT = 6,
	SRPC_ADD_TEST = 8,
	SRPC_DEBUG = 10,
	SRPC_BRW = 12,
	SRPC_PING = 14,
};

enum srpc_direction {
	SRPC_READ = 1, /* from the server */
	SRPC_WRITE,
};

enum srpc_check {
	SRPC_CHECK_NONE = 1,
	SRPC_CHECK_SIMPLE,
	SRPC_CHECK_FULL,
	SRPC_CHECK_DISCARD,
};

enum srpc_batch_action {
	SRPC_BATCH_RUN = 1,
	SRPC_BATCH_STOP,
	SRPC_BATCH_QUERY,
};

struct srpc_session {
	uint64_t nid, stamp;
} PACKED;

struct srpc_request {
	uint64_t reply_bits;
	union {
		struct srpc_session session; /* remove, stat and debug need no more */
		struct {
			struct srpc_session session;
			uint32_t force;
			char name[SRPC_NAME_SIZE];
		} PACKED make;
		struct {
			struct srpc_session session;
			uint64_t batch;
			uint32_t action, test, argument;
		} PACKED batch;
		struct {
			uint64_t bulk_bits;
			struct srpc_session session;
			uint64_t batch;
			uint32_t service, loop, concurrency;
			uint8_t is_client, stop_on_error;
			uint32_t destinations;
			uint16_t direction, check;
			uint32_t length, offset;
		} PACKED test;
		struct {
			uint64_t bulk_bits;
			uint32_t direction, length, check;
		} PACKED brw;
		struct {
			uint32_t magic, sequence;
			uint64_t seconds, nanoseconds;
		} PACKED ping;
	};
} PACKED;

struct srpc_statistics {
	uint32_t running_ms, active_batches, zombie_sessions, brw_errors, ping_errors;
	uint32_t rpc_errors, rpcs_sent, rpcs_received, rpcs_dropped, rpcs_expired;
	uint64_t bulk_fetched, bulk_sent;
	uint32_t messages, messages_max, errors, sent, received, forwarded, dropped;
	uint64_t sent_bytes, received_bytes, forwarded_bytes, dropped_bytes;
} PACKED;

struct srpc_reply {
	uint32_t status;
	union {
		struct {
			struct srpc_session session;
			union {
				struct {
					uint32_t timeout_s;
					char name[SRPC_NAME_SIZE];
				} PACKED make;
				struct {
					uint32_t timeout_s, batches;
					char name[SRPC_NAME_SIZE];
				} PACKED debug;
				struct srpc_statistics statistics;
			};
		} PACKED;
		struct {
			uint32_t magic, sequence;
		} PACKED ping;
	};
} PACKED;

struct srpc_message {
	uint32_t magic, version, type, reserved[2], features;
	union {
		struct srpc_request request;
		struct srpc_reply reply;
	};
} PACKED;
static_assert(sizeof(struct srpc_message) == 160, "a selftest message is 160 bytes on the wire");

enum srpc_service srpc_service_of(enum srpc_type request_type);

static inline enum srpc_portal srpc_portal_of(enum srpc_service service)
{
	return service >= SRPC_SERVICE_BRW ? SRPC_PORTAL_TEST : SRPC_PORTAL_FRAMEWORK;
}

/* Leaves the version for the caller to judge. */
int srpc_decode(struct srpc_message *message, bool *swapped, const void *bytes, size_t size,
		struct error *error);
