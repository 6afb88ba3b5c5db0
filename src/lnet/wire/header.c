/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "lnet/wire/header.h"

#include "lnet/wire/order.h"

#include <errno.h>

#define COMMON_LAYOUT "88444488"

static const char *const layouts[] = {
	[HEADER_ACK] = COMMON_LAYOUT "84",
	[HEADER_PUT] = COMMON_LAYOUT "8844",
	[HEADER_GET] = COMMON_LAYOUT "8444",
	[HEADER_REPLY] = COMMON_LAYOUT,
};

int header_decode(struct header *header, const void *bytes, struct error *error)
{
	uint32_t type = le32toh(((const struct header *)bytes)->type);

	if (type >= ARRAY_SIZE(layouts))
		return error_set(error, -EPROTO, "bad LNet message type %u", type);
	order_copy(header, bytes, sizeof(*header), layouts[type], HOST_IS_BIG_ENDIAN);
	if (header->length > (type == HEADER_PUT || type == HEADER_REPLY ? LNET_MTU : 0))
		return error_set(error, -EPROTO, "bad length %u for LNet message type %u",
				 header->length, type);
	return 0;
}

void header_encode(void *bytes, const struct header *header)
{
	order_copy(bytes, header, sizeof(*header), layouts[header->type], HOST_IS_BIG_ENDIAN);
}
