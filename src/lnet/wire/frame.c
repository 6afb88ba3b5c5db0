/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "lnet/wire/frame.h"

#include "lnet/wire/order.h"

#include <errno.h>

#define ENVELOPE_LAYOUT "4211448888"

/* In the order in which they follow the envelope. */
enum part {
	PART_HEADER = 1 << 0,
	PART_O2IB_TERMS = 1 << 1,
	PART_MXLND_TERMS = 1 << 2,
	PART_COOKIE = 1 << 3,
	PART_SINK_COOKIE = 1 << 4,
	PART_STATUS = 1 << 5,
	PART_SINK = 1 << 6, /* and its fragments */
	PART_PAYLOAD = 1 << 7,
	PART_NOTHING = 1 << 8,
	PART_ASKS = 1 << 9, /* its header is a GET's */
};

#define FIELD(name) offsetof(struct frame, name), sizeof(((struct frame *)0)->name)

static const struct plain_part {
	enum part part;
	size_t offset, size;
	const char *layout;
} plain_parts[] = {
	{ PART_O2IB_TERMS, FIELD(o2ib_terms), "224" },
	{ PART_MXLND_TERMS, FIELD(mxlnd_terms), "44" },
	{ PART_COOKIE, FIELD(cookie), "8" },
	{ PART_SINK_COOKIE, FIELD(sink_cookie), "8" },
	{ PART_STATUS, FIELD(status), "4" },
	{ PART_SINK, FIELD(sink), "44" },
};

const struct dialect o2ib_dialect = {
	.magic = 0x0be91b91,
	.version = 0x12,
	.parts = {
		[O2IB_CONNREQ] = PART_O2IB_TERMS,
		[O2IB_CONNACK] = PART_O2IB_TERMS,
		[O2IB_NOOP] = PART_NOTHING,
		[O2IB_IMMEDIATE] = PART_HEADER | PART_PAYLOAD,
		[O2IB_PUT_REQ] = PART_HEADER | PART_COOKIE,
		[O2IB_PUT_NAK] = PART_COOKIE | PART_STATUS,
		[O2IB_PUT_ACK] = PART_COOKIE | PART_SINK_COOKIE | PART_SINK,
		[O2IB_PUT_DONE] = PART_COOKIE | PART_STATUS,
		[O2IB_GET_REQ] = PART_HEADER | PART_ASKS | PART_COOKIE | PART_SINK,
		[O2IB_GET_DONE] = PART_COOKIE | PART_STATUS,
	},
};

const struct dialect mxlnd_dialect = {
	.magic = 0x4d583130,
	.version = 3,
	.parts = {
		[MXLND_NOOP] = PART_NOTHING,
		[MXLND_PUT_REQ] = PART_HEADER | PART_COOKIE,
		[MXLND_PUT_ACK] = PART_COOKIE | PART_SINK_COOKIE,
		[MXLND_GET_REQ] = PART_HEADER | PART_ASKS | PART_COOKIE,
		[MXLND_CONN_ACK] = PART_MXLND_TERMS,
		[MXLND_CONN_REQ] = PART_MXLND_TERMS,
		[MXLND_BYE] = PART_NOTHING,
		[MXLND_EAGER] = PART_HEADER | PART_PAYLOAD,
	},
};

/*
 * Lustre adds each byte as a plain char, which is signed on x86 and, before Linux 6.2, unsigned
 * on Arm and POWER; since then it is unsigned in every kernel. We send the signed sum, and accept
 * either.
 */
static uint32_t sum_bytes(uint32_t sum, const void *bytes, size_t size, bool is_signed)
{
	for (const uint8_t *byte = bytes; size--; byte++)
		sum = (sum << 1 | sum >> 31) + (is_signed ? (uint32_t)(int8_t)*byte : *byte);
	return sum;
}

static uint32_t checksum_of(const void *bytes, size_t size, struct span payload, bool is_signed)
{
	struct envelope envelope = *(const struct envelope *)bytes;
	uint32_t sum;

	envelope.checksum = 0;
	sum = sum_bytes(0, &envelope, sizeof(envelope), is_signed);
	sum = sum_bytes(sum, (const char *)bytes + sizeof(envelope), size - sizeof(envelope),
			is_signed);
	for (struct iovec piece; span_next(&payload, &piece);)
		sum = sum_bytes(sum, piece.iov_base, piece.iov_len, is_signed);
	return sum ? sum : 1;
}

static int decode_envelope(const struct dialect *dialect, struct frame *frame, const void *bytes,
			   size_t size, struct error *error)
{
	struct envelope *envelope = &frame->envelope;
	const struct span none = { 0 };

	if (size < sizeof(*envelope))
		return error_set(error, -EPROTO, "bad length: a message of only %zu bytes", size);
	if (!order_detect(bytes, dialect->magic, &frame->swapped))
		return error_set(error, -EPROTO, "bad magic %#x",
				 ((const struct envelope *)bytes)->magic);
	order_copy(envelope, bytes, sizeof(*envelope), ENVELOPE_LAYOUT, frame->swapped);
	if (envelope->version != dialect->version)
		return error_set(error, -EPROTONOSUPPORT, "protocol version %#x, not %#x",
				 envelope->version, dialect->version);
	if (envelope->length < sizeof(*envelope) || envelope->length > size)
		return error_set(error, -EPROTO, "bad length %u in a message of %zu bytes",
				 envelope->length, size);
	if (envelope->checksum &&
	    envelope->checksum != checksum_of(bytes, envelope->length, none, true) &&
	    envelope->checksum != checksum_of(bytes, envelope->length, none, false))
		return error_set(error, -EPROTO, "bad checksum %#x", envelope->checksum);
	if (!dialect->parts[envelope->type])
		return error_set(error, -EPROTO, "bad message type %#x", envelope->type);
	return 0;
}

static int too_short(const struct frame *frame, struct error *error)
{
	return error_set(error, -EPROTO, "bad length %u for a message of type %#x",
			 frame->envelope.length, frame->envelope.type);
}

/* Only a GET may ask for data, and only what has a payload may offer some. */
static int decode_header(struct frame *frame, unsigned parts, const char *bytes, size_t size,
			 struct error *error)
{
	int rc = size < sizeof(frame->header) ? too_short(frame, error)
					      : header_decode(&frame->header, bytes, error);
	uint32_t type = frame->header.type;

	if (rc || (parts & PART_PAYLOAD) ||
	    (parts & PART_ASKS ? type == HEADER_GET : type == HEADER_PUT || type == HEADER_REPLY))
		return rc;
	return error_set(error, -EPROTO, "bad LNet message type %u in a message of type %#x", type,
			 frame->envelope.type);
}

int frame_decode(const struct dialect *dialect, struct frame *frame, const void *bytes, size_t size,
		 struct error *error)
{
	int rc = decode_envelope(dialect, frame, bytes, size, error);
	const char *at, *end;
	unsigned parts;

	if (rc)
		return rc;
	at = (const char *)bytes + sizeof(frame->envelope);
	end = (const char *)bytes + frame->envelope.length;
	parts = dialect->parts[frame->envelope.type];
	if (parts & PART_HEADER) {
		rc = decode_header(frame, parts, at, end - at, error);
		if (rc)
			return rc;
		at += sizeof(frame->header);
	}
	for (size_t i = 0; i < ARRAY_SIZE(plain_parts); i++) {
		const struct plain_part *part = &plain_parts[i];

		if (!(parts & part->part))
			continue;
		if ((size_t)(end - at) < part->size)
			return too_short(frame, error);
		order_copy((char *)frame + part->offset, at, part->size, part->layout,
			   frame->swapped);
		at += part->size;
	}
	frame->fragments = (const void *)at;
	frame->payload =
		(struct iovec){ (void *)at, parts & PART_PAYLOAD ? frame->header.length : 0 };
	if ((parts & PART_SINK) && (!frame->sink.count || frame->sink.count > O2IB_FRAGMENTS_MAX))
		return error_set(error, -EPROTO, "bad fragment count %u", frame->sink.count);
	if ((size_t)(end - at) < (parts & PART_SINK
					  ? frame->sink.count * sizeof(struct o2ib_fragment)
					  : frame->payload.iov_len))
		return too_short(frame, error);
	return 0;
}

size_t frame_encode(const struct dialect *dialect, void *bytes, const struct frame *frame,
		    struct span payload, bool checksum)
{
	unsigned parts = dialect->parts[frame->envelope.type];
	struct envelope envelope = frame->envelope;
	char *at = (char *)bytes + sizeof(envelope);
	size_t size;

	if (parts & PART_HEADER) {
		header_encode(at, &frame->header);
		at += sizeof(frame->header);
	}
	for (size_t i = 0; i < ARRAY_SIZE(plain_parts); i++) {
		const struct plain_part *part = &plain_parts[i];

		if (!(parts & part->part))
			continue;
		order_copy(at, (const char *)frame + part->offset, part->size, part->layout,
			   frame->swapped);
		at += part->size;
	}
	if (parts & PART_SINK)
		at = mempcpy(at, frame->fragments, frame->sink.count * sizeof(*frame->fragments));
	size = at - (char *)bytes;
	envelope.magic = dialect->magic;
	envelope.version = dialect->version;
	envelope.length = size + payload.length;
	envelope.checksum = 0;
	order_copy(bytes, &envelope, sizeof(envelope), ENVELOPE_LAYOUT, frame->swapped);
	if (checksum) {
		uint32_t sum = checksum_of(bytes, size, payload, true);

		((struct envelope *)bytes)->checksum = frame->swapped ? bswap_32(sum) : sum;
	}
	return size;
}

struct o2ib_fragment o2ib_fragment_at(const struct o2ib_fragment *fragments, uint32_t index,
				      bool swapped)
{
	struct o2ib_fragment fragment;

	order_copy(&fragment, &fragments[index], sizeof(fragment), "48", swapped);
	return fragment;
}

int o2ib_reject_decode(struct o2ib_reject *reject, const void *bytes, size_t size)
{
	bool swapped;

	if (size < sizeof(*reject) || !order_detect(bytes, o2ib_dialect.magic, &swapped))
		return -EPROTO;
	order_copy(reject, bytes, sizeof(*reject), "42118224", swapped);
	return 0;
}
