/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "mix/greeting.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

enum {
	HEADER_SIZE = offsetof(struct mix_greeting, data),
	NUMBER_MAX = 0xffffff, /* of a queue pair or a packet */
	FIRST_PORT = 1024,
};

const char *mix_kind_name(enum mix_kind kind)
{
	static const char *const names[] = { "unknown", "hst", "mss", "mxs", "mfo" };

	return names[kind <= MIX_MFO ? kind : 0];
}

const char *mix_path_name(enum mix_kind sender, enum mix_kind receiver)
{
	static const char *const names[2][2] = { { "direct-direct", "direct-proxy" },
						 { "proxy-direct", "proxy-proxy" } };

	return names[mix_sends_by_proxy(sender)][mix_receives_by_proxy(receiver)];
}

size_t mix_greeting_size(const struct mix_greeting *greeting)
{
	return HEADER_SIZE + be16toh(greeting->data_size);
}

static bool within(uint32_t value, uint32_t least, uint32_t most)
{
	return value >= least && value <= most;
}

static bool is_sound(const struct mix_offer *offer)
{
	return within(offer->kind, MIX_HST, MIX_MFO) &&
	       within(be16toh(offer->slots), MIX_SLOTS_LEAST, MIX_SLOTS_MAX) &&
	       within(be32toh(offer->segment_bytes), MIX_SEGMENT_LEAST, MIX_SEGMENT_MAX) &&
	       within(be32toh(offer->send_qpn), 2, NUMBER_MAX) &&
	       within(be32toh(offer->receive_qpn), 2, NUMBER_MAX) &&
	       be32toh(offer->psn) <= NUMBER_MAX;
}

int mix_greeting_parse(struct mix_greeting *out, const void *bytes, size_t size)
{
	if (size < HEADER_SIZE || size > sizeof(*out))
		return -EPROTO;
	memset(out, 0, sizeof(*out));
	memcpy(out, bytes, size);
	if (be32toh(out->magic) != MIX_WIRE_MAGIC || out->version != MIX_WIRE_VERSION ||
	    mix_greeting_size(out) != size || !within(out->word, MIX_REQUEST, MIX_ABORT))
		return -EPROTO;
	return out->word > MIX_REPLY || is_sound(&out->offer) ? 0 : -EPROTO;
}

bool mix_stage_advance(enum mix_stage *stage, enum mix_word word, bool by_requester)
{
	bool allowed;

	switch (word) {
	case MIX_REQUEST:
		allowed = by_requester && *stage == MIX_SILENT;
		break;
	case MIX_REPLY:
	case MIX_REJECT:
	case MIX_REFUSE:
		allowed = !by_requester && *stage == MIX_ASKED;
		break;
	case MIX_READY:
		allowed = by_requester && *stage == MIX_ANSWERED;
		break;
	default:
		allowed = (word == MIX_BYE || word == MIX_ABORT) && *stage != MIX_SILENT &&
			  *stage != MIX_OVER;
	}
	if (allowed)
		*stage = mix_is_last_word(word) ? MIX_OVER : *stage + 1;
	return allowed;
}

uint16_t mix_port_of(uint64_t qualifier)
{
	if (qualifier >= FIRST_PORT && qualifier <= UINT16_MAX)
		return qualifier;
	return FIRST_PORT + qualifier % (UINT16_MAX + 1 - FIRST_PORT);
}
