/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The two ends of a DAT connection, each with an adapter of its own, mostly in one process. */
#pragma once

#include "../case.h"
#include "base/util.h"

#include <dat2/dat_ib_extensions.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition)  ((condition) ? (void)0 : failed(__FILE__, __LINE__, #condition, 0))
#define GIVES(call, type) gives(__FILE__, __LINE__, #call, call, DAT_##type)
#define OK(call)	  GIVES(call, SUCCESS)
#define COOKIE(number)	  ((DAT_DTO_COOKIE){ .as_64 = (number) })

#define EXPECT(evd, number)	       expect(__FILE__, __LINE__, evd, DAT_##number)
#define COMPLETES(evd, cookie, status) completes(__FILE__, __LINE__, evd, cookie, DAT_DTO_##status)

enum {
	BUFFER_SIZE = 1 << 16,
	SECOND = 1000000,
	PATIENCE = 60 * SECOND,
	MOMENT = SECOND / 50, /* for what must not come */
	ALL_RIGHTS = DAT_MEM_PRIV_ALL_FLAG | DAT_IB_MEM_PRIV_REMOTE_ATOMIC,
};

struct side {
	DAT_IA_HANDLE ia;
	DAT_PZ_HANDLE pz;
	DAT_EVD_HANDLE async, requests, receives, connections, arrivals;
	DAT_EP_HANDLE ep;
	DAT_PSP_HANDLE psp;
	DAT_CONN_QUAL qualifier;
	DAT_SOCK_ADDR6 address;
	DAT_LMR_HANDLE lmr;
	DAT_LMR_CONTEXT local_key;
	DAT_RMR_CONTEXT remote_key;
	char *buffer;
};

extern const char *adapter;
extern size_t buffer_size; /* of sides that are opened from now on */
extern struct side client, server;

__attribute__((noreturn)) void failed(const char *file, int line, const char *what,
				      DAT_RETURN status);
void gives(const char *file, int line, const char *what, DAT_RETURN status, DAT_RETURN type);
DAT_EVENT expect(const char *file, int line, DAT_EVD_HANDLE evd, int number);
DAT_DTO_COMPLETION_EVENT_DATA completes(const char *file, int line, DAT_EVD_HANDLE evd,
					uint64_t cookie, DAT_DTO_COMPLETION_STATUS status);
bool stays_empty(DAT_EVD_HANDLE evd);

/* Makes all but the service point. */
void open_side(struct side *side);
void close_side(struct side *side);
DAT_EVD_HANDLE new_evd(const struct side *side, DAT_COUNT qlen, DAT_EVD_FLAGS flags);
DAT_EP_HANDLE new_ep(const struct side *side, const DAT_EP_ATTR *attr);
DAT_EP_ATTR attr_of(DAT_EP_HANDLE ep);
DAT_EP_STATE state_of(DAT_EP_HANDLE ep);
void start_listening(struct side *side);

/* For ends in two processes: the server listens and writes the file, which the client reads. */
void swap_address(const char *path, bool serves);

/* Opens both sides, and has the server listen. */
void open_both(void);
void ask(DAT_EP_HANDLE ep, const char *private_data);
DAT_CR_HANDLE next_request(void);
void connect_eps(DAT_EP_HANDLE active, DAT_EP_HANDLE passive);

/* All of that. */
void join(void);

/* These hold until the enclosing block ends. */
#define LOCAL(side, offset, length)                                                                \
	(&(DAT_LMR_TRIPLET){ (uintptr_t)(side).buffer + (offset), length, (side).local_key })
#define REMOTE(side, offset, length)                                                               \
	(&(DAT_RMR_TRIPLET){ (uintptr_t)(side).buffer + (offset), length, (side).remote_key })

/* Sends a few bytes from one endpoint of the client's to one of the server's, and checks them. */
void exchange(DAT_EP_HANDLE from, DAT_EP_HANDLE to);

/* A provider-specific attribute, or NULL. */
const char *attribute(const struct side *side, const char *name);
