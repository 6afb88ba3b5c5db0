/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The queue pairs of a connection's two channels, as far as this process holds them. Requests
 * leave by `send` alone and arrive by `receive` alone, so each may be in a process of its own.
 */
#pragma once

#include "mix/greeting.h"
#include "rdma/port.h"

/* The way to a peer, as rdma_cm found it. */
struct mix_route {
	uint8_t gid[16];
	uint16_t lid, pkey_index;
	uint8_t service_level, mtu, global, gid_index, hop_limit, traffic_class, reserved[2];
};

/* Starts as zeros. */
struct mix_channels {
	struct ibv_qp *send, *receive;
	uint32_t psn;
	uint32_t inline_bytes;
};

/* Makes those of the two that `cap` gives any depth. */
int mix_channels_create(struct mix_channels *channels, const struct rdma_port *port,
			struct ibv_pd *pd, struct ibv_cq *cq, const struct ibv_qp_cap *cap);
void mix_channels_describe(const struct mix_channels *channels, struct mix_offer *offer);
int mix_channels_connect(struct mix_channels *channels, const struct rdma_port *port,
			 const struct mix_route *route, const struct mix_offer *peer);

/* Once this returns, the adapter touches no memory on their behalf. Harmless a second time. */
void mix_channels_destroy(struct mix_channels *channels);

/* Grows a completion queue to hold that many. */
int mix_cq_reserve(struct ibv_cq *cq, size_t entries);

/* A queue with a channel of its own, which does not block. NULL with errno set. */
struct ibv_cq *mix_cq_create(struct ibv_context *context, size_t entries);
void mix_cq_destroy(struct ibv_cq *cq);

/* Bits that nobody can guess. */
uint32_t mix_secret(void);
