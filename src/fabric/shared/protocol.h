/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The daemon's control socket: SOCK_SEQPACKET, one connection for each process, and one request
 * in flight. A message is a header and then a body; descriptors ride along as SCM_RIGHTS. Both
 * ends come from the same build, which HELLO checks.
 */
#pragma once

#include <stdint.h>

#define FABRIC_SOCKET_NAME "socket"

/* `weft run` sets these, and LD_PRELOAD. */
#define FABRIC_ENV_DIR	"WEFT_DIR"  /* absolute */
#define FABRIC_ENV_HOST "WEFT_HOST" /* the node GUID of weft0, as 0x... */

enum {
	FABRIC_PROTOCOL_VERSION = 1,
	FABRIC_MESSAGE_MAX = 65536,
	FABRIC_FDS_MAX = 4,
	FABRIC_VIEW_ADAPTERS_MAX = 32,
};

/* Each service numbers its own operations, in its own header. */
enum fabric_service {
	FABRIC_CORE,
	FABRIC_MAD,
	FABRIC_VERBS,
	FABRIC_CM,
	FABRIC_SERVICE_COUNT
};

enum {
	FABRIC_NO_REPLY = 1
};

struct fabric_header {
	uint8_t service;
	uint8_t op;
	uint16_t flags;
	int32_t status; /* in a reply: 0 or a negative errno */
};

enum fabric_core_op {
	FABRIC_HELLO, /* fabric_hello -> fabric_view and a descriptor of the fabric_state */
	FABRIC_LOG,   /* a line of text for `weft log`; the daemon adds the host and the process */
	FABRIC_SHOW_COUNTERS, /* renews the view's ports/N/counters -> fabric_counters for each port
			       */
	FABRIC_COMMAND,	 /* JSON -> a descriptor of JSON, and perhaps one more; instead of HELLO */
	FABRIC_STAND_IN, /* fabric_stand_in, from the relay, before all else; no reply */
};

/* The program on another machine that a connection speaks for. */
struct fabric_stand_in {
	uint32_t machine;
	int32_t pid;
	char program[24];
};

struct fabric_hello {
	uint32_t version;
	uint32_t reserved;
	uint64_t adapter_guid;
};

/* What a process sees of its host. */
struct fabric_view {
	uint32_t process; /* its id on this fabric: never 0, never reused */
	uint32_t host;
	uint32_t adapter_count;
	uint32_t adapters[FABRIC_VIEW_ADAPTERS_MAX]; /* the nodes of weft0, weft1 and so on */
	/* A folder in the state folder, holding sys/ and dev/ as this host's kernel would show
	 * them. */
	char root[32];
};
