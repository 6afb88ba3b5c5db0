/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "lnet/wire/srpc.h"

#include "lnet/wire/order.h"

#include <errno.h>

#define SESSION "88"

static const struct {
	enum srpc_service service;
	const char *layouts[2]; /* of the request's body and the reply's */
} kinds[] = {
	[SRPC_MAKE_SESSION / 2] = { SRPC_SERVICE_MAKE_SESSION,
				    { "8" SESSION "4", "4" SESSION "4" } },
	[SRPC_REMOVE_SESSION / 2] = { SRPC_SERVICE_REMOVE_SESSION, { "8" SESSION, "4" SESSION } },
	[SRPC_BATCH / 2] = { SRPC_SERVICE_BATCH, { "8" SESSION "8444", "4" SESSION "44" } },
	[SRPC_STAT / 2] = { SRPC_SERVICE_STAT,
			    { "8" SESSION "4", "4" SESSION "44444444448844444448888" } },
	[SRPC_ADD_TEST / 2] = { SRPC_SERVICE_ADD_TEST,
				{ "88" SESSION "84441142244", "4" SESSION } },
	[SRPC_DEBUG / 2] = { SRPC_SERVICE_DEBUG, { "8" SESSION "4", "4" SESSION "44" } },
	[SRPC_BRW / 2] = { SRPC_SERVICE_BRW, { "88444", "4" } },
	[SRPC_PING / 2] = { SRPC_SERVICE_PING, { "84488", "444" } },
};

enum srpc_service srpc_service_of(enum srpc_type request_type)
{
	return kinds[request_type / 2].service;
}

int srpc_decode(struct srpc_message *message, bool *swapped, const void *bytes, size_t size,
		struct error *error)
{
	if (size != sizeof(*message))
		return error_set(error, -EBADMSG, "a selftest message of %zu bytes, not %zu", size,
				 sizeof(*message));
	if (!order_detect(bytes, SRPC_MAGIC, swapped))
		return error_set(error, -EBADMSG, "bad magic in a selftest message");
	order_copy(message, bytes, size, "444444", *swapped);
	if (message->type / 2 >= ARRAY_SIZE(kinds))
		return error_set(error, -EBADMSG, "bad selftest message type %u", message->type);
	if (*swapped)
		order_swap(&message->request, kinds[message->type / 2].layouts[message->type % 2]);
	return 0;
}
