/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/verbs/capture.h"

#include "hca/control.h"
#include "ib/packet.h"

#include <endian.h>
#include <string.h>

enum {
	HEADERS_MAX = 128
};

struct frame {
	uint8_t bytes[HEADERS_MAX + 4096];
	size_t size;
};

/* Which extension headers follow the BTH. */
static bool has_reth(const struct packet *header)
{
	return header->opcode == PACKET_READ ||
	       (header->opcode == PACKET_WRITE && (header->flags & PACKET_FIRST));
}

static bool has_atomic_eth(const struct packet *header)
{
	return header->opcode == PACKET_COMPARE_SWAP || header->opcode == PACKET_FETCH_ADD;
}

static bool has_aeth(const struct packet *header)
{
	if (header->opcode == PACKET_READ_RESPONSE)
		return header->flags & (PACKET_FIRST | PACKET_LAST);
	return packet_is_answer(header->opcode);
}

static bool has_immediate(const struct packet *header)
{
	return header->flags & (PACKET_IMMEDIATE | PACKET_INVALIDATE);
}

uint32_t packet_transport_size(const struct packet *header, uint32_t length)
{
	size_t size = sizeof(struct ib_bth) + ROUND_UP(length, 4) + IB_ICRC_SIZE;

	size += header->opcode == PACKET_DATAGRAM ? sizeof(struct ib_deth) : 0;
	size += has_reth(header) ? sizeof(struct ib_reth) : 0;
	size += has_atomic_eth(header) ? sizeof(struct ib_atomic_eth) : 0;
	size += has_aeth(header) ? sizeof(__be32) : 0;
	size += header->opcode == PACKET_ATOMIC_RESPONSE ? sizeof(__be64) : 0;
	return (uint32_t)(size + (has_immediate(header) ? sizeof(__be32) : 0));
}

void grh_fill(struct ib_grh *grh, uint32_t port, const struct address *address,
	      uint32_t transport_size)
{
	const struct fabric_port *source = port_at(port);
	__be64 gid[] = { htobe64(source->gid_prefix), htobe64(source->guids[address->sgid_index]) };

	*grh = ib_grh_make(address->traffic_class, address->flow_label, address->hop_limit,
			   transport_size);
	memcpy(grh->source_gid, gid, sizeof(gid));
	memcpy(grh->destination_gid, &address->dgid, sizeof(address->dgid));
}

/* Sends and writes order their six opcodes alike. */
static unsigned piece_operation(const struct packet *header)
{
	bool first = header->flags & PACKET_FIRST;

	if (!(header->flags & PACKET_LAST))
		return first ? IB_BTH_SEND_FIRST : IB_BTH_SEND_MIDDLE;
	if (header->flags & PACKET_INVALIDATE)
		return first ? IB_BTH_SEND_ONLY_INVALIDATE : IB_BTH_SEND_LAST_INVALIDATE;
	if (header->flags & PACKET_IMMEDIATE)
		return first ? IB_BTH_SEND_ONLY_IMMEDIATE : IB_BTH_SEND_LAST_IMMEDIATE;
	return first ? IB_BTH_SEND_ONLY : IB_BTH_SEND_LAST;
}

static unsigned wire_opcode(const struct packet *header)
{
	static const uint8_t whole[] = {
		[PACKET_READ] = IB_BTH_READ_REQUEST,
		[PACKET_COMPARE_SWAP] = IB_BTH_COMPARE_SWAP,
		[PACKET_FETCH_ADD] = IB_BTH_FETCH_ADD,
		[PACKET_ACKNOWLEDGE] = IB_BTH_ACKNOWLEDGE,
		[PACKET_ATOMIC_RESPONSE] = IB_BTH_ATOMIC_ACKNOWLEDGE,
	};
	static const uint8_t responses[] = {
		[0] = IB_BTH_READ_RESPONSE_MIDDLE,
		[PACKET_FIRST] = IB_BTH_READ_RESPONSE_FIRST,
		[PACKET_LAST] = IB_BTH_READ_RESPONSE_LAST,
		[PACKET_FIRST | PACKET_LAST] = IB_BTH_READ_RESPONSE_ONLY,
	};
	unsigned transport = header->flags & PACKET_UNRELIABLE ? IB_BTH_UC : IB_BTH_RC;

	switch (header->opcode) {
	case PACKET_DATAGRAM:
		return IB_BTH_UD + piece_operation(header);
	case PACKET_SEND:
		return transport + piece_operation(header);
	case PACKET_WRITE:
		return transport + IB_BTH_WRITE_FIRST + piece_operation(header);
	case PACKET_READ_RESPONSE:
		return responses[header->flags & (PACKET_FIRST | PACKET_LAST)];
	default:
		return whole[header->opcode];
	}
}

static void append(struct frame *frame, const void *bytes, size_t size)
{
	if (size)
		memcpy(frame->bytes + frame->size, bytes, size);
	frame->size += size;
}

#define APPEND(frame, type, ...) append(frame, &(type){ __VA_ARGS__ }, sizeof(type))

static void append_extensions(struct frame *frame, const struct packet *header)
{
	if (header->opcode == PACKET_DATAGRAM)
		APPEND(frame, struct ib_deth, htobe32(header->datagram.qkey),
		       htobe32(header->datagram.source_qpn));
	if (has_reth(header))
		APPEND(frame, struct ib_reth, htobe64(header->rdma.address),
		       htobe32(header->rdma.key), htobe32(header->rdma.size));
	if (has_atomic_eth(header))
		APPEND(frame, struct ib_atomic_eth, htobe64(header->rdma.address),
		       htobe32(header->rdma.key), htobe64(header->rdma.swap_add),
		       htobe64(header->rdma.compare));
	if (has_aeth(header))
		APPEND(frame, __be32, htobe32((uint32_t)header->syndrome << 24));
	if (header->opcode == PACKET_ATOMIC_RESPONSE)
		APPEND(frame, __be64, htobe64(header->original));
	if (has_immediate(header))
		APPEND(frame, __be32,
		       header->flags & PACKET_IMMEDIATE ? header->immediate
							: htobe32(header->immediate));
}

void capture_packet(const struct packet *header, const void *payload, uint32_t length,
		    uint32_t port, const struct address *address)
{
	static const uint8_t zeros[3 + IB_ICRC_SIZE + IB_VCRC_SIZE];
	static struct frame frame;
	uint32_t size = packet_transport_size(header, length), padding = -length % 4;
	bool asks = header->opcode < PACKET_DATAGRAM &&
		    (header->flags & (PACKET_LAST | PACKET_UNRELIABLE)) == PACKET_LAST;
	struct ib_grh grh;

	frame.size = 0;
	APPEND(&frame, struct ib_lrh,
	       .sl_next = (uint8_t)(header->sl << 4 |
				    (address->global ? IB_LRH_NEXT_GRH : IB_LRH_NEXT_BTH)),
	       .dlid = htobe16(header->dlid), .slid = htobe16(header->slid),
	       .words = htobe16((uint16_t)((sizeof(struct ib_lrh) +
					    (address->global ? sizeof(grh) : 0) + size) /
					   4)));
	if (address->global) {
		grh_fill(&grh, port, address, size);
		append(&frame, &grh, sizeof(grh));
	}
	APPEND(&frame, struct ib_bth, .opcode = (uint8_t)wire_opcode(header),
	       .solicited_migrated_pad_version =
		       (uint8_t)((header->flags & PACKET_SOLICITED ? IB_BTH_SOLICITED : 0) |
				 IB_BTH_MIGRATED | padding << IB_BTH_PAD_SHIFT),
	       .pkey = htobe16(header->pkey), .qpn = htobe32(header->qpn),
	       .ack_psn = htobe32((asks ? IB_BTH_ACK_REQUEST : 0) | (header->psn & IB_24_BITS)));
	append_extensions(&frame, header);
	append(&frame, payload, length);
	append(&frame, zeros, padding + IB_ICRC_SIZE + IB_VCRC_SIZE);
	hca_post(FABRIC_VERBS, VERBS_CAPTURE, frame.bytes, frame.size);
}
