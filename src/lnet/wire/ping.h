/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The buffer that a ping fetches and discovery pushes. In the sender's byte order. */
#pragma once

#include "base/error.h"

#include <weft/lnet.h>

#define PING_PORTAL	0
#define PING_MATCH_BITS (UINT64_C(1) << 63)
#define PING_MAGIC	0x70696e67u
#define PING_UP		0x15aac0deu
#define PING_DOWN	0xdeadfaceu

struct ping_head {
	uint32_t magic, features, pid, count;
} PACKED;

/* The first is 0@lo, whose status is a sequence number. */
struct ping_entry {
	uint64_t nid;
	uint32_t status, size;
} PACKED;
static_assert(sizeof(struct ping_head) == 16 && sizeof(struct ping_entry) == 16, "ping buffer");

#define PING_SIZE(nids) (sizeof(struct ping_head) + ((nids) + 1) * sizeof(struct ping_entry))
#define PING_SIZE_MAX	PING_SIZE(LNET_PEER_NIDS_MAX)

/* Keeps the first LNET_PEER_NIDS_MAX entries. */
int ping_decode(struct lnet_peer_info *info, const void *bytes, size_t size, struct error *error);

/* Writes PING_SIZE(info->count) bytes. */
void ping_encode(void *bytes, const struct lnet_peer_info *info);
