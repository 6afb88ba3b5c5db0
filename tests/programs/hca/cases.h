/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What the programs of this folder share. Each runs the case that its argument names and prints
 * "passed", or with no argument lists its cases.
 */
#pragma once

#include "../case.h"

#include <rdma/rdma_cma.h>
#include <stdbool.h>

#define CHECK(condition)	 ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))
#define CHECK_FAILS(call, error) CHECK((call) == -1 && errno == (error))

/* The program's own; ends with a NULL name. */
extern const struct test_case cases[];

__attribute__((noreturn)) void check_failed(const char *file, int line, const char *condition);

/* The address of ib0. */
struct sockaddr *own_address(uint16_t port);
bool is_readable(int fd, int timeout_ms);

/* Waits for a child, which must succeed. */
void reap(pid_t child);

/* An id on a channel of its own. */
struct rdma_cm_id *new_id(enum rdma_port_space space);
struct rdma_cm_id *listen_at(enum rdma_port_space space, uint16_t port, int backlog);

/* Gives a new id an address and a route. */
struct rdma_cm_id *route_to(struct rdma_cm_id *id, struct sockaddr *address);

/* Takes the next event, which must be of that type. The result holds until the next call. */
const struct rdma_cm_event *expect(struct rdma_event_channel *channel,
				   enum rdma_cm_event_type type);

/* Connects, with no queue pairs. Returns the listener's new id. */
struct rdma_cm_id *connect_to(struct rdma_cm_id *client, struct rdma_cm_id *listener);

/* Parameters that name a queue pair which no other connection has used. */
struct rdma_conn_param *parameters(const char *private_data);
