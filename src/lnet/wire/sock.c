/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "lnet/wire/sock.h"

#include "lnet/wire/order.h"

#include <errno.h>
#include <isa-l/crc.h>

#define REQUEST_LAYOUT "448"
#define HELLO_LAYOUT   "4488448844"
#define FRAME_LAYOUT   "4488"
#define NOOP_SIZE      offsetof(struct sock_frame, header)

/* Judges the magic and the version as soon as they are there. Returns 1 if both are right. */
static int check_opening(const char *what, uint32_t magic, uint32_t version, bool *swapped,
			 const void *bytes, size_t size, struct error *error)
{
	uint32_t opening[2];

	if (size < sizeof(magic))
		return 0;
	if (!order_detect(bytes, magic, swapped)) {
		memcpy(opening, bytes, sizeof(magic));
		return error_set(error, -EPROTO, "bad magic %#x in the %s", opening[0], what);
	}
	if (size < sizeof(opening))
		return 0;
	order_copy(opening, bytes, sizeof(opening), "44", *swapped);
	if (opening[1] != version)
		return error_set(error, -EPROTONOSUPPORT, "the %s has version %u, not %u", what,
				 opening[1], version);
	return 1;
}

int sock_request_decode(struct sock_request *request, const void *bytes, size_t size,
			struct error *error)
{
	bool swapped = false;
	int rc = check_opening("acceptor request", SOCK_ACCEPTOR_MAGIC, SOCK_ACCEPTOR_VERSION,
			       &swapped, bytes, size, error);

	if (rc <= 0 || size < sizeof(*request))
		return MIN(rc, 0);
	order_copy(request, bytes, sizeof(*request), REQUEST_LAYOUT, swapped);
	return sizeof(*request);
}

int sock_hello_decode(struct sock_hello *hello, bool *swapped, const void *bytes, size_t size,
		      struct error *error)
{
	int rc = check_opening("hello", SOCK_HELLO_MAGIC, SOCK_HELLO_VERSION, swapped, bytes, size,
			       error);
	size_t whole;

	if (rc <= 0 || size < sizeof(*hello))
		return MIN(rc, 0);
	order_copy(hello, bytes, sizeof(*hello), HELLO_LAYOUT, *swapped);
	if (hello->address_count > SOCK_HELLO_ADDRESSES_MAX)
		return error_set(error, -EPROTO, "bad address count %u in the hello",
				 hello->address_count);
	if (hello->type < SOCK_TYPE_REFUSED || hello->type > SOCK_TYPE_BULK_OUT)
		return error_set(error, -EPROTO, "bad connection type %d in the hello",
				 hello->type);
	whole = sizeof(*hello) + hello->address_count * sizeof(uint32_t);
	return size < whole ? 0 : (int)whole;
}

int sock_frame_decode(struct sock_frame *frame, bool swapped, const void *bytes, size_t size,
		      struct error *error)
{
	int rc;

	if (size < NOOP_SIZE)
		return 0;
	order_copy(frame, bytes, NOOP_SIZE, FRAME_LAYOUT, swapped);
	if (frame->kind == SOCK_NOOP)
		return NOOP_SIZE;
	if (frame->kind != SOCK_LNET)
		return error_set(error, -EPROTO, "bad frame kind %#x", frame->kind);
	if (size < sizeof(*frame))
		return 0;
	rc = header_decode(&frame->header, (const char *)bytes + NOOP_SIZE, error);
	return rc ? rc : (int)sizeof(*frame);
}

size_t sock_request_encode(void *bytes, const struct sock_request *request, bool swapped)
{
	order_copy(bytes, request, sizeof(*request), REQUEST_LAYOUT, swapped);
	return sizeof(*request);
}

size_t sock_hello_encode(void *bytes, const struct sock_hello *hello, bool swapped)
{
	order_copy(bytes, hello, sizeof(*hello), HELLO_LAYOUT, swapped);
	return sizeof(*hello);
}

size_t sock_frame_encode(void *bytes, const struct sock_frame *frame, bool swapped)
{
	order_copy(bytes, frame, NOOP_SIZE, FRAME_LAYOUT, swapped);
	if (frame->kind == SOCK_NOOP)
		return NOOP_SIZE;
	header_encode((char *)bytes + NOOP_SIZE, &frame->header);
	return sizeof(*frame);
}

/* Linux's crc32_le() is gzip's CRC without the inversions at either end. */
uint32_t sock_checksum_add(uint32_t checksum, const void *bytes, size_t size)
{
	return ~crc32_gzip_refl(~checksum, bytes, size);
}

uint32_t sock_checksum_start(const void *bytes, size_t size)
{
	struct sock_frame copy;

	assert(size <= sizeof(copy));
	memcpy(&copy, bytes, size);
	copy.checksum = 0;
	return sock_checksum_add(UINT32_MAX, &copy, size);
}
