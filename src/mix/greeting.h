/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The messages with which the two ends of an MCM connection agree on it, and end it. No I/O. */
#pragma once

#include "base/util.h"

#include <linux/types.h>

enum mix_kind {
	MIX_HST = 1,
	MIX_MSS,
	MIX_MXS,
	MIX_MFO,
};

static inline bool mix_sends_by_proxy(enum mix_kind kind)
{
	return kind != MIX_HST;
}

static inline bool mix_receives_by_proxy(enum mix_kind kind)
{
	return kind >= MIX_MXS;
}

const char *mix_kind_name(enum mix_kind kind);

/* "proxy-direct" and so on. */
const char *mix_path_name(enum mix_kind sender, enum mix_kind receiver);

enum {
	MIX_WIRE_MAGIC = 0x574d434d, /* WMCM */
	MIX_WIRE_VERSION = 1,
	MIX_PRIVATE_MAX = 256,
	MIX_FRAME_HEADER = 64, /* what comes before the payload in a slot */
	MIX_SLOTS_LEAST = 8,
	MIX_SLOTS_MAX = 64,
	MIX_SEGMENT_LEAST = 4096,
	MIX_SEGMENT_MAX = 4 << 20,
};

enum mix_word {
	MIX_REQUEST = 1,
	MIX_REPLY,
	MIX_READY,
	/* The rest are last words. */
	MIX_REJECT, /* by the consumer */
	MIX_REFUSE, /* nobody listens, or there is no room */
	MIX_BYE,
	MIX_ABORT,
	MIX_UNREACHABLE, /* never on the wire */
};

static inline bool mix_is_last_word(enum mix_word word)
{
	return word >= MIX_REJECT;
}

/* One end's half of both channels. */
struct mix_offer {
	uint8_t kind, reserved;
	__be16 slots;	      /* how many frames it can take at once */
	__be32 segment_bytes; /* and the largest payload of one */
	__be32 send_qpn, receive_qpn, psn;
	__be32 receives; /* that its consumer has posted so far */
};

struct mix_greeting {
	__be32 magic;
	uint8_t version, word;
	__be16 data_size;
	__be64 qualifier;
	struct mix_offer offer; /* in a request or a reply */
	__be32 done;		/* in a last word: how many of the peer's requests took effect */
	uint8_t fault;		/* and why the next did not: an enum ibv_wc_status, or 0 */
	uint8_t reserved[3];
	uint8_t data[MIX_PRIVATE_MAX];
};
static_assert(offsetof(struct mix_greeting, data) == 48, "a greeting's header takes 48 bytes");

size_t mix_greeting_size(const struct mix_greeting *greeting);

/* Copies, then checks. -EPROTO. */
int mix_greeting_parse(struct mix_greeting *out, const void *bytes, size_t size);

/* How far a handshake has come. Starts as zeros. */
enum mix_stage {
	MIX_SILENT,
	MIX_ASKED,
	MIX_ANSWERED,
	MIX_AGREED,
	MIX_OVER,
};

/* Advances by a word of the requester or of the listener. False if it is out of turn. */
bool mix_stage_advance(enum mix_stage *stage, enum mix_word word, bool by_requester);

/* The rdma_cm port of a qualifier. It is never a privileged one. */
uint16_t mix_port_of(uint64_t qualifier);
