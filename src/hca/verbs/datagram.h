/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Unreliable datagrams: address handles, sending and receiving. */
#pragma once

#include "hca/verbs/qp.h"

struct address_handle {
	struct object object;
	struct object *domain;
	struct address address;
};

void address_handle_destroy(struct address_handle *handle);

/* Logs what is wrong with an address, in the name of `call`. */
int address_check(const struct context *context, const struct address *address, const char *call);

/* Copies the address into the request, so that the handle may go at once. Needs no lock. */
int datagram_address(const struct qp *qp, struct send *send, const struct ibv_ah *handle,
		     uint32_t qpn, uint32_t qkey);

enum send_step datagram_transmit(struct qp *qp, struct send *send);
void datagram_receive(struct qp *qp, const struct packet *packet, const void *payload);
