/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The subnet management agent of every switch and adapter. */
#pragma once

#include "fabric/device/device.h"
#include "fabric/mad/wire.h"

/* One Get or Set. A Set that fails changes nothing. Either way `data` ends as a Get would give. */
struct sma_request {
	struct fabric *fabric;
	uint32_t node;
	uint32_t arrival; /* the port that it came in by */
	uint32_t modifier;
	bool set;
	bool hide_m_key;
	bool retrain; /* asked of `target`, for once the response has left */
	uint32_t target;
	uint8_t *data;
	const char *refusal; /* why the status is not 0, for `weft log`; may stay NULL */
};

/* Takes an SMP that has come in by `port`. Returns false if it is for the host's software. */
bool sma_receive(struct fabric *fabric, uint32_t port, struct wire_packet *packet);

/* The port that a modifier's port number means, or FABRIC_NONE. */
uint32_t sma_port(const struct sma_request *request, unsigned number);

static inline uint16_t sma_refuse(struct sma_request *request, const char *why)
{
	request->refusal = why;
	return UMAD_STATUS_INVALID_ATTR_VALUE;
}

/* Each attribute returns a MAD status. */
uint16_t sma_port_info(struct sma_request *request);
uint16_t sma_vendor_port_info(struct sma_request *request);
uint16_t sma_guid_info(struct sma_request *request);
uint16_t sma_pkey_table(struct sma_request *request);
uint16_t sma_sl2vl_table(struct sma_request *request);
uint16_t sma_vl_arbitration(struct sma_request *request);
uint16_t sma_linear_table(struct sma_request *request);
uint16_t sma_multicast_table(struct sma_request *request);
