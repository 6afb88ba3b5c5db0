/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Single-packet requests to the subnet administrator, through libibumad, without blocking. One
 * thread at a time.
 */
#pragma once

#include "rdma/port.h"

#include <infiniband/umad_sa.h>

struct rdma_sa {
	const struct rdma_port *port;
	int fd; /* readable when rdma_sa_receive() has an answer */
	int agent;
};

struct rdma_sa_request {
	uint32_t id; /* comes back in the answer; Linux refuses one that is still outstanding */
	uint8_t method;
	uint16_t attribute;
	uint64_t components;
	const void *record;
	size_t record_size;
};

struct rdma_sa_answer {
	uint32_t id;
	int status; /* 0, -ENOENT for no record, -ETIMEDOUT, or -EREMOTEIO for any other refusal */
	_Alignas(uint64_t) uint8_t record[UMAD_LEN_SA_DATA];
};

/* Needs access to the port's umad device. The port must outlive it. */
int rdma_sa_open(struct rdma_sa *sa, const struct rdma_port *port, struct error *error);
void rdma_sa_close(struct rdma_sa *sa);

/* A request that is sent gets exactly one answer, if only -ETIMEDOUT. */
int rdma_sa_send(struct rdma_sa *sa, const struct rdma_sa_request *request);

/* False if no answer waits. */
bool rdma_sa_receive(struct rdma_sa *sa, struct rdma_sa_answer *answer);
