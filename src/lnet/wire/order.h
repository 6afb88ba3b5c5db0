/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Byte order. Most of LNet travels in the sender's order, which the receiver tells from a magic
 * number, so its structures have plain integers and a layout: a string of their fields' widths.
 */
#pragma once

#include "base/util.h"

#include <byteswap.h>
#include <endian.h>
#include <string.h>

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER == __BIG_ENDIAN)

static inline void order_swap(void *fields, const char *layout)
{
	for (uint8_t *field = fields; *layout; field += *layout++ - '0') {
		for (uint8_t *low = field, *high = field + (*layout - '1'); low < high;
		     low++, high--) {
			uint8_t byte = *low;

			*low = *high;
			*high = byte;
		}
	}
}

/* Copies a structure to or from the wire. */
static inline void order_copy(void *to, const void *from, size_t size, const char *layout,
			      bool swapped)
{
	memcpy(to, from, size);
	if (unlikely(swapped))
		order_swap(to, layout);
}

/* Whether four bytes are `magic` in either order, and in which. */
static inline bool order_detect(const void *bytes, uint32_t magic, bool *swapped)
{
	uint32_t found;

	memcpy(&found, bytes, sizeof(found));
	*swapped = found != magic;
	return found == magic || found == bswap_32(magic);
}
