/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "dat/mcm/frame.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

static bool is_sound(const struct mcm_frame *frame, size_t payload)
{
	uint32_t offset = be32toh(frame->offset), total = be32toh(frame->total);

	switch (frame->op) {
	case MCM_NEWS:
	case MCM_READ:
		return !payload;
	case MCM_FETCH_ADD:
	case MCM_COMPARE_SWAP:
		return !payload && total == sizeof(uint64_t);
	case MCM_SEND:
	case MCM_WRITE:
	case MCM_RESPONSE:
		return offset <= total && payload <= total - offset;
	default:
		return false;
	}
}

int mcm_frame_parse(struct mcm_frame *out, const void *bytes, size_t size)
{
	if (size < sizeof(*out))
		return -EPROTO;
	memcpy(out, bytes, sizeof(*out));
	return is_sound(out, size - sizeof(*out)) ? 0 : -EPROTO;
}
