/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/verbs/datagram.h"

#include "hca/control.h"
#include "hca/verbs/capture.h"
#include "hca/verbs/command.h"
#include "hca/verbs/link.h"
#include "ib/packet.h"

#include <string.h>

/* A request whose Q_Key has this bit uses its queue pair's instead. */
#define QKEY_CONTROLLED UINT32_C(0x80000000)

enum {
	SL_MAX = 15,
	QPN_GENERAL_SERVICES = 1
};

/* A datagram on its way out. */
struct outgoing {
	struct packet header;
	const struct address *address;
	struct ib_grh grh;
	struct iovec pieces[DEVICE_SGES_MAX];
	int piece_count;
	uint32_t grh_size;
};

int address_check(const struct context *context, const struct address *address, const char *call)
{
	const struct fabric_port *port;

	if (!context_has_port(context, address->port_number))
		return refuse(-EINVAL, "%s: the address names port %u, and the adapter has %u",
			      call, address->port_number, context->node->port_count);
	if (address->sl > SL_MAX)
		return refuse(-EINVAL, "%s: there is no service level %u", call, address->sl);
	port = port_at(context->node->first_port + address->port_number);
	if (address->global &&
	    (address->sgid_index >= FABRIC_GUIDS || !port->guids[address->sgid_index]))
		return refuse(-EINVAL, "%s: the port has no GID at index %u", call,
			      address->sgid_index);
	return 0;
}

int command_create_ah(struct command *command)
{
	const struct ib_uverbs_create_ah *in = command->in;
	struct ib_uverbs_create_ah_resp *out = command->out;
	struct object *domain = object_find(command->context, in->pd_handle, OBJECT_DOMAIN);
	struct address_handle *handle;
	struct address address = {
		.flow_label = in->attr.grh.flow_label,
		.dlid = in->attr.dlid,
		.sl = in->attr.sl,
		.path_bits = in->attr.src_path_bits,
		.static_rate = in->attr.static_rate,
		.port_number = in->attr.port_num,
		.sgid_index = in->attr.grh.sgid_index,
		.hop_limit = in->attr.grh.hop_limit,
		.traffic_class = in->attr.grh.traffic_class,
		.global = in->attr.is_global,
	};
	int rc = domain ? address_check(command->context, &address, "ibv_create_ah") : -EINVAL;

	if (rc)
		return rc;
	handle = object_create(command->context, OBJECT_ADDRESS, sizeof(*handle));
	if (!handle)
		return -ENOMEM;
	memcpy(&address.dgid, in->attr.grh.dgid, sizeof(address.dgid));
	handle->address = address;
	handle->domain = domain;
	domain->users++;
	out->ah_handle = handle->object.handle;
	/* With a number of 0 the provider would look for an Ethernet address. */
	((struct rxe_create_ah_resp *)command->driver_out)->ah_num = handle->object.handle;
	return 0;
}

void address_handle_destroy(struct address_handle *handle)
{
	handle->domain->users--;
	object_free(&handle->object);
}

int command_destroy_ah(struct command *command)
{
	const struct ib_uverbs_destroy_ah *in = command->in;
	struct address_handle *handle =
		object_find(command->context, in->ah_handle, OBJECT_ADDRESS);

	if (!handle)
		return -EINVAL;
	address_handle_destroy(handle);
	return 0;
}

int datagram_address(const struct qp *qp, struct send *send, const struct ibv_ah *handle,
		     uint32_t qpn, uint32_t qkey)
{
	const struct address_handle *found =
		handle ? object_find(qp->object.context, handle->handle, OBJECT_ADDRESS) : NULL;

	if (unlikely(!found))
		return refuse(-EINVAL,
			      "QP %#x: a datagram needs an address handle of the same device",
			      qp->qpn);
	*send_address(&qp->sends, send) = found->address;
	send->datagram.qpn = qpn & IB_24_BITS;
	send->datagram.qkey = qkey;
	return 0;
}

static void fill(void *payload, const struct outgoing *outgoing)
{
	if (outgoing->grh_size)
		memcpy(payload, &outgoing->grh, sizeof(outgoing->grh));
	pieces_gather((char *)payload + outgoing->grh_size, outgoing->pieces,
		      outgoing->piece_count);
}

/* Sends a copy down the queue pair's path. False if it must wait for room. */
static bool deliver(struct qp *qp, const struct outgoing *outgoing)
{
	void *payload = link_reserve(&qp->path, PACKET_DATAGRAM, outgoing->header.length);

	if (unlikely(!payload)) {
		if (link_is_deaf(qp->path.peer))
			return true;
		link_stall(qp->path.peer, &qp->run_link);
		return false;
	}
	fill(payload, outgoing);
	link_commit(&qp->path, &outgoing->header);
	return true;
}

static void capture(const struct qp *qp, const struct outgoing *outgoing)
{
	static uint8_t payload[4096];

	pieces_gather(payload, outgoing->pieces, outgoing->piece_count);
	capture_packet(&outgoing->header, payload, outgoing->header.length - outgoing->grh_size,
		       qp->port, outgoing->address);
}

static void account(const struct qp *qp, const struct route *route, const struct outgoing *outgoing)
{
	route_count(route, 1,
		    ROUND_UP(outgoing->header.length, 4) + WIRE_OVERHEAD + sizeof(struct ib_deth));
	if (unlikely(capture_is_on()))
		capture(qp, outgoing);
}

/* The queue pair keeps the path of its last datagram. */
static bool aim(struct qp *qp, const struct address *address, uint32_t qpn)
{
	if (likely(path_is_current(&qp->path) && qp->peer_qpn == qpn && !address->global &&
		   !qp->address.global && qp->address.dlid == address->dlid))
		return true;
	qp->address = *address;
	qp->peer_qpn = qpn;
	return path_resolve(&qp->path, qp->port, qp_pkey(qp), address, qpn, port_at(qp->port)->mtu);
}

static enum send_step send_to_one(struct qp *qp, const struct outgoing *outgoing)
{
	if (unlikely(!aim(qp, outgoing->address, outgoing->header.qpn)))
		return SEND_FAILED;
	if (!deliver(qp, outgoing))
		return SEND_BLOCKED;
	account(qp, qp->path.route, outgoing);
	return SEND_DONE;
}

static enum send_step send_to_group(struct qp *qp, struct outgoing *outgoing)
{
	struct route *route = route_get(qp->port, outgoing->header.dlid, outgoing->header.pkey);
	uint32_t *next = &qp->requester.next_member;

	if (!route)
		return SEND_FAILED;
	qp->address = *outgoing->address;
	for (; *next < route->member_count; ++*next) {
		const struct verbs_member *member = &route->members[*next];

		qp->path = (struct path){ .route = route,
					  .peer = peer_get(member->process),
					  .arrives = true,
					  .fast = true };
		outgoing->header.datagram.port = member->port;
		if (qp->path.peer && !deliver(qp, outgoing))
			return SEND_BLOCKED;
	}
	*next = 0;
	qp->path = (struct path){ 0 };
	account(qp, route, outgoing);
	return SEND_DONE;
}

/* The daemon plays the kernel, which owns every port's queue pair 1. */
static enum send_step send_to_agent(const struct qp *qp, const struct outgoing *outgoing)
{
	struct verbs_mad mad = { .port = qp->port };

	if (outgoing->header.length - outgoing->grh_size > sizeof(mad.payload) - PACKET_GRH_SIZE)
		return SEND_DONE;
	memcpy(&mad.header, &outgoing->header, sizeof(mad.header));
	fill(mad.payload, outgoing);
	hca_post(FABRIC_VERBS, VERBS_SEND_MAD, &mad, sizeof(mad));
	return SEND_DONE;
}

static void address_packet(const struct qp *qp, const struct send *send, struct outgoing *outgoing)
{
	const struct address *address = outgoing->address;
	const struct fabric_port *port = port_at(qp->port);

	outgoing->grh_size = address->global ? PACKET_GRH_SIZE : 0;
	outgoing->header = (struct packet){
		.opcode = PACKET_DATAGRAM,
		.flags = (uint8_t)(PACKET_FIRST | PACKET_LAST |
				   operations[send->opcode].packet_flags |
				   (address->global ? PACKET_GLOBAL : 0) |
				   (send->flags & IBV_SEND_SOLICITED ? PACKET_SOLICITED : 0)),
		.sl = address->sl,
		.qpn = send->datagram.qpn,
		.psn = send->first_psn,
		.length = outgoing->grh_size + send->size,
		.slid = port->lid | port_path_bits(port, address->path_bits),
		.dlid = address->dlid,
		.pkey = qp_pkey(qp),
		.immediate = send->immediate,
		.datagram = { send->datagram.qkey & QKEY_CONTROLLED ? qp->qkey
								    : send->datagram.qkey,
			      qp->qpn, 0 },
	};
	if (address->global)
		grh_fill(&outgoing->grh, qp->port, address,
			 packet_transport_size(&outgoing->header, send->size));
}

enum send_step datagram_transmit(struct qp *qp, struct send *send)
{
	struct outgoing outgoing;
	enum send_step step;

	outgoing.address = send_address(&qp->sends, send);
	outgoing.piece_count = send_resolve(qp, send, 0, send->size, outgoing.pieces);
	if (unlikely(outgoing.piece_count < 0)) {
		send->status = IBV_WC_LOC_PROT_ERR;
		return SEND_FAILED;
	}
	address_packet(qp, send, &outgoing);
	if (ib_lid_is_multicast(outgoing.header.dlid))
		step = send_to_group(qp, &outgoing);
	else if (unlikely(outgoing.header.qpn == QPN_GENERAL_SERVICES))
		step = send_to_agent(qp, &outgoing);
	else
		step = send_to_one(qp, &outgoing);
	if (likely(step == SEND_DONE))
		qp->requester.acked = qp->requester.psn = send->first_psn + 1;
	else if (step == SEND_FAILED)
		send->status = IBV_WC_GENERAL_ERR;
	return step;
}

static enum ibv_wc_status store(const struct qp *qp, const struct receive *receive,
				const struct packet *packet, const void *payload)
{
	struct buffers buffers = {
		receive->sges, receive->sge_count, qp->receives->domain, { "receive", qp->qpn }
	};
	uint32_t offset = packet->flags & PACKET_GLOBAL ? 0 : PACKET_GRH_SIZE;

	if (unlikely(offset + packet->length > receive->size))
		return refuse(IBV_WC_LOC_LEN_ERR,
			      "QP %#x: a datagram of %u bytes, after the 40 that are kept for a "
			      "GRH, does not fit the receive of %u bytes",
			      qp->qpn, offset + packet->length - PACKET_GRH_SIZE, receive->size);
	return buffers_scatter(&buffers, offset, payload, packet->length) ? IBV_WC_SUCCESS
									  : IBV_WC_LOC_PROT_ERR;
}

void datagram_receive(struct qp *qp, const struct packet *packet, const void *payload)
{
	bool global = packet->flags & PACKET_GLOBAL, immediate = packet->flags & PACKET_IMMEDIATE;
	const struct receive *receive;
	struct ibv_wc completion;

	if (unlikely(!qp_admits_pkey(qp, packet)))
		return;
	if (unlikely(packet->datagram.qkey != qp->qkey)) {
		qp_report_violation(qp, packet, true);
		return;
	}
	receive = receive_queue_take(qp->receives);
	if (unlikely(!receive)) {
		if (qp_may_explain_drop())
			hca_explain("QP %#x: dropped a datagram, because no receive was posted",
				    qp->qpn);
		return;
	}
	completion = (struct ibv_wc){
		.wr_id = receive->wr_id,
		.status = store(qp, receive, packet, payload),
		.opcode = IBV_WC_RECV,
		.byte_len = packet->length + (global ? 0 : PACKET_GRH_SIZE),
		.imm_data = immediate ? packet->immediate : 0,
		.qp_num = qp->qpn,
		.src_qp = packet->datagram.source_qpn,
		.wc_flags = (global ? IBV_WC_GRH : 0U) | (immediate ? IBV_WC_WITH_IMM : 0U),
		.pkey_index = qp->pkey_index,
		.slid = packet->slid,
		.sl = packet->sl,
		.dlid_path_bits =
			(uint8_t)(ib_lid_is_multicast(packet->dlid)
					  ? 0
					  : port_path_bits(port_at(qp->port), packet->dlid)),
	};
	qp_complete(qp, qp->recv_cq, &completion, packet->flags & PACKET_SOLICITED);
	if (unlikely(completion.status))
		qp_enter_error(qp);
}
