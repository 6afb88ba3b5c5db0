/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Carries 256-byte MADs between ports, by LID or by directed route. */
#pragma once

#include "fabric/fabric.h"
#include "ib/packet.h"
#include "ib/smp.h"

struct wire_grh {
	uint8_t source_gid[16], destination_gid[16];
	uint32_t flow_label;
	uint8_t traffic_class, hop_limit;
};

/* Host byte order, but for the MAD. */
struct wire_packet {
	union {
		uint8_t bytes[IB_MAD_SIZE];
		struct umad_hdr header;
		struct umad_smp smp;
		struct umad_rmpp_packet rmpp;
	};
	uint32_t source_qpn, destination_qpn, qkey;
	uint16_t slid, dlid, pkey;
	uint8_t sl;
	bool has_grh;
	struct wire_grh grh;
};

/* The header as a MAD carries it on a cable. */
struct ib_grh wire_encode_grh(const struct wire_grh *grh);

/*
 * Sends a copy of `packet` from an adapter's port or a switch's port 0, counting and capturing
 * it. It arrives after the current callback returns. This is also how a MAD that a verbs queue
 * pair addressed to QP1 gets in.
 */
void wire_send(struct fabric *fabric, uint32_t port, const struct wire_packet *packet);

/* Turns a request that came in by `port` into its GetResp, and sends that back. */
void wire_respond(struct fabric *fabric, uint32_t port, struct wire_packet *packet,
		  uint16_t status);

/* Retrains a link once what has been sent so far has crossed it. */
void wire_then_retrain(struct fabric *fabric, uint32_t port);

/* Delivers what has been sent, up to a bound. Returns true if there was anything. */
bool wire_flush(struct fabric *fabric);

/* Counts the batches in which packets arrive. Those of one batch were in flight together. */
uint64_t wire_round(const struct fabric *fabric);

/* Draws from the seeded sequence: true `ppm` times in a million. */
bool wire_draw(struct fabric *fabric, uint32_t ppm);
void wire_seed(struct fabric *fabric, uint64_t seed);

int wire_start(struct fabric *fabric);
void wire_stop(struct fabric *fabric);
