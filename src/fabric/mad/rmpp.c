/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* RMPP: cuts messages into acknowledged segments and puts them together again. */
#include "base/array.h"
#include "fabric/mad/layer.h"
#include "fabric/timer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	WINDOW = 64,
	ASSEMBLY_TIMEOUT_MS = 40000,
	ASSEMBLIES_MAX = 1024, /* for one agent */
};

/* A message of which some segments have arrived. */
struct assembly {
	struct list link;
	struct mad_agent *agent;
	struct event timer;
	struct mad_address address;
	uint32_t received, window;
	uint8_t *bytes; /* the first segment's headers, then the data */
	size_t size, capacity;
};

/* Sends an ACK, STOP or ABORT to the sender of `mad`. */
static void send_control(struct mad_agent *agent, const void *mad, const struct mad_address *to,
			 struct umad_rmpp_hdr control)
{
	struct wire_packet packet = { 0 };

	memcpy(packet.bytes, mad, ib_rmpp_header_size(((const struct umad_hdr *)mad)->mgmt_class));
	packet.header.method ^= UMAD_METHOD_RESP_MASK;
	control.rmpp_version = UMAD_RMPP_VERSION;
	control.rmpp_rtime_flags = IB_RMPP_NO_RESPONSE_TIME | UMAD_RMPP_FLAG_ACTIVE;
	packet.rmpp.rmpp_hdr = control;
	mad_address_packet(agent, to, &packet);
	wire_send(agent->fabric, agent->registration.port, &packet);
}

static void send_ack(struct mad_agent *agent, const struct mad_message *segment, uint32_t number,
		     uint32_t window)
{
	send_control(agent, segment->mad, &segment->address,
		     (struct umad_rmpp_hdr){ .rmpp_type = IB_RMPP_ACK,
					     .seg_num = htobe32(number),
					     .paylen_newwin = htobe32(window) });
}

static void send_abort(struct mad_agent *agent, const void *mad, const struct mad_address *to,
		       enum ib_rmpp_status status)
{
	send_control(agent, mad, to,
		     (struct umad_rmpp_hdr){ .rmpp_type = status == IB_RMPP_NO_RESOURCES
								  ? IB_RMPP_STOP
								  : IB_RMPP_ABORT,
					     .rmpp_status = status });
}

int rmpp_prepare(struct mad_pending *pending)
{
	size_t header_size = ib_rmpp_header_size(pending->packet.header.mgmt_class);

	if (pending->send.size < header_size)
		return -EINVAL;
	pending->segment_count = (uint32_t)MAX(
		1, DIV_ROUND_UP(pending->send.size - header_size, IB_MAD_SIZE - header_size));
	pending->window = 1;
	return 0;
}

/* A payload length counts what follows the RMPP header, so the class's header in each segment. */
static void send_segment(struct mad_pending *pending, uint32_t number)
{
	struct wire_packet *packet = &pending->packet;
	size_t header_size = ib_rmpp_header_size(packet->header.mgmt_class);
	size_t room = IB_MAD_SIZE - header_size, offset = header_size + (number - 1) * room;
	size_t size = MIN(room, pending->send.size - offset);
	size_t padding = pending->segment_count * room - (pending->send.size - header_size);
	bool first = number == 1, last = number == pending->segment_count;
	size_t payload = (size_t)(last ? 1 : pending->segment_count) * UMAD_LEN_RMPP_DATA - padding;

	packet->rmpp.rmpp_hdr = (struct umad_rmpp_hdr){
		.rmpp_version = UMAD_RMPP_VERSION,
		.rmpp_type = IB_RMPP_DATA,
		.rmpp_rtime_flags = IB_RMPP_NO_RESPONSE_TIME | UMAD_RMPP_FLAG_ACTIVE |
				    (first ? IB_RMPP_FIRST : 0) | (last ? IB_RMPP_LAST : 0),
		.seg_num = htobe32(number),
		.paylen_newwin = htobe32(first || last ? (uint32_t)payload : 0),
	};
	memcpy(packet->bytes + header_size, pending->message + offset, size);
	memset(packet->bytes + header_size + size, 0, room - size);
	wire_send(pending->agent->fabric, pending->agent->registration.port, packet);
}

static void fill_window(struct mad_pending *pending)
{
	while (pending->sent < MIN(pending->window, pending->segment_count))
		send_segment(pending, ++pending->sent);
}

void rmpp_resend(struct mad_pending *pending)
{
	pending->sent = pending->acknowledged;
	fill_window(pending);
}

/* The unfinished transfer that an ACK, STOP or ABORT is about. */
static struct mad_pending *find_transfer(struct mad_agent *agent, const struct mad_message *control)
{
	struct mad_pending *pending =
		mad_find_pending(agent->fabric, agent->registration.port, control->mad,
				 control->address.lid, !ib_mad_is_response(control->mad));

	return pending && pending->acknowledged < pending->segment_count ? pending : NULL;
}

static enum ib_rmpp_status receive_ack(struct mad_agent *agent, const struct mad_message *ack)
{
	const struct umad_rmpp_hdr *header = &((const struct umad_rmpp_packet *)ack->mad)->rmpp_hdr;
	uint32_t number = be32toh(header->seg_num), window = be32toh(header->paylen_newwin);
	struct mad_pending *pending = find_transfer(agent, ack);

	if (window < number)
		return IB_RMPP_WINDOW_TOO_SMALL;
	if (!pending || number < pending->acknowledged || window < pending->window)
		return 0;
	if (number > MIN(pending->segment_count, pending->window))
		return IB_RMPP_SEGMENT_TOO_BIG;
	if (number > pending->acknowledged) {
		pending->acknowledged = number;
		pending->sent = MAX(pending->sent, number);
		pending->retries_left = pending->send.retries;
		mad_restart_timer(pending);
	}
	pending->window = window;
	if (number < pending->segment_count)
		fill_window(pending);
	else if (!pending->send.timeout_ms || ib_mad_is_response(&pending->packet.header))
		mad_finish(pending);
	else
		send_ack(agent, ack, 0, 1); /* turns the transfer around for the response */
	return 0;
}

static void free_assembly(struct assembly *assembly)
{
	assembly->agent->assembly_count--;
	list_remove(&assembly->link);
	evtimer_del(&assembly->timer);
	free(assembly->bytes);
	free(assembly);
}

void rmpp_drop_assemblies(struct mad_agent *agent)
{
	list_for_each_safe (struct assembly, assembly, &agent->assemblies, link)
		free_assembly(assembly);
}

static void on_assembly_timeout(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
	struct assembly *assembly = context;

	send_abort(assembly->agent, assembly->bytes, &assembly->address, IB_RMPP_TOO_SLOW);
	free_assembly(assembly);
}

static struct assembly *find_assembly(struct mad_agent *agent, const struct mad_message *segment)
{
	const struct umad_hdr *header = segment->mad;

	list_for_each (struct assembly, assembly, &agent->assemblies, link) {
		const struct umad_hdr *first = (const struct umad_hdr *)assembly->bytes;

		if (first->tid == header->tid && first->mgmt_class == header->mgmt_class &&
		    first->method == header->method &&
		    assembly->address.lid == segment->address.lid &&
		    assembly->address.qpn == segment->address.qpn)
			return assembly;
	}
	return NULL;
}

static bool append(struct assembly *assembly, const uint8_t *bytes, size_t size)
{
	if (assembly->size + size > MAD_MESSAGE_MAX ||
	    array_reserve(assembly->bytes, assembly->capacity, assembly->size + size))
		return false;
	memcpy(assembly->bytes + assembly->size, bytes, size);
	assembly->size += size;
	assembly->received++;
	return true;
}

static enum ib_rmpp_status start_assembly(struct mad_agent *agent,
					  const struct mad_message *segment)
{
	struct assembly *assembly =
		agent->assembly_count < ASSEMBLIES_MAX ? calloc(1, sizeof(*assembly)) : NULL;

	if (!assembly || !append(assembly, segment->mad, IB_MAD_SIZE)) {
		free(assembly);
		return IB_RMPP_NO_RESOURCES;
	}
	assembly->agent = agent;
	assembly->address = segment->address;
	assembly->window = 1 + WINDOW;
	evtimer_assign(&assembly->timer, agent->fabric->events, on_assembly_timeout, assembly);
	timer_start_ms(&assembly->timer, ASSEMBLY_TIMEOUT_MS);
	list_append(&agent->assemblies, &assembly->link);
	agent->assembly_count++;
	send_ack(agent, segment, 1, assembly->window);
	return 0;
}

/* Where the data of a message's last segment ends. A length that makes no sense means "full". */
static size_t last_segment_size(const struct umad_rmpp_packet *packet)
{
	size_t size = IB_MAD_RMPP_SIZE + (size_t)be32toh(packet->rmpp_hdr.paylen_newwin);

	return size < ib_rmpp_header_size(packet->mad_hdr.mgmt_class) || size > IB_MAD_SIZE
		       ? IB_MAD_SIZE
		       : size;
}

static enum ib_rmpp_status continue_assembly(struct assembly *assembly,
					     const struct mad_message *segment)
{
	const struct umad_rmpp_packet *packet = segment->mad;
	size_t header_size = ib_rmpp_header_size(packet->mad_hdr.mgmt_class);
	bool last = packet->rmpp_hdr.rmpp_rtime_flags & IB_RMPP_LAST;
	struct mad_message whole = { .address = assembly->address };
	struct mad_agent *agent = assembly->agent;
	uint8_t *bytes;

	if (!append(assembly, (const uint8_t *)segment->mad + header_size,
		    (last ? last_segment_size(packet) : IB_MAD_SIZE) - header_size))
		return IB_RMPP_NO_RESOURCES;
	if (!last && assembly->received < assembly->window)
		return 0;
	if (!last)
		assembly->window += WINDOW;
	send_ack(agent, segment, assembly->received, assembly->window);
	if (!last)
		return 0;
	/* The owner may unregister in its callback, so nothing of the agent's is in use by then. */
	whole.mad = bytes = assembly->bytes;
	whole.size = assembly->size;
	assembly->bytes = NULL;
	free_assembly(assembly);
	mad_deliver(agent, &whole);
	free(bytes);
	return 0;
}

static enum ib_rmpp_status receive_data(struct mad_agent *agent, const struct mad_message *segment)
{
	const struct umad_rmpp_packet *packet = segment->mad;
	uint32_t number = be32toh(packet->rmpp_hdr.seg_num);
	bool first = packet->rmpp_hdr.rmpp_rtime_flags & IB_RMPP_FIRST;
	bool last = packet->rmpp_hdr.rmpp_rtime_flags & IB_RMPP_LAST;
	struct assembly *assembly = find_assembly(agent, segment);
	struct mad_message whole = *segment;

	if (first != (number == 1))
		return IB_RMPP_BAD_SEGMENT;
	if (assembly && number == assembly->received + 1)
		return continue_assembly(assembly, segment);
	if (assembly) {
		/* The sender has gone back: the last segment that we hold tells it where to go on.
		 */
		if (number == assembly->received)
			send_ack(agent, segment, number, assembly->window);
		return 0;
	}
	if (!last)
		return first ? start_assembly(agent, segment) : 0;
	/* Either a whole message, or the end of one whose last ACK was lost. */
	send_ack(agent, segment, number, number + WINDOW);
	whole.size = last_segment_size(packet);
	if (first)
		mad_deliver(agent, &whole);
	return 0;
}

/* Ends both directions of the transfer that `segment` belongs to. */
static void abandon(struct mad_agent *agent, const struct mad_message *segment)
{
	struct assembly *assembly = find_assembly(agent, segment);
	struct mad_pending *pending = find_transfer(agent, segment);

	if (assembly)
		free_assembly(assembly);
	if (pending)
		mad_finish(pending);
}

void rmpp_receive(struct mad_agent *agent, const struct mad_message *segment)
{
	const struct umad_rmpp_hdr *header =
		&((const struct umad_rmpp_packet *)segment->mad)->rmpp_hdr;
	enum ib_rmpp_status status;

	if (header->rmpp_type == IB_RMPP_STOP || header->rmpp_type == IB_RMPP_ABORT) {
		abandon(agent, segment);
		return;
	}
	if (header->rmpp_version != UMAD_RMPP_VERSION)
		status = IB_RMPP_BAD_VERSION;
	else if (header->rmpp_status)
		status = IB_RMPP_BAD_STATUS;
	else if (header->rmpp_type == IB_RMPP_DATA)
		status = receive_data(agent, segment);
	else
		status = header->rmpp_type == IB_RMPP_ACK ? receive_ack(agent, segment)
							  : IB_RMPP_BAD_TYPE;
	if (status) {
		abandon(agent, segment);
		send_abort(agent, segment->mad, &segment->address, status);
	}
}
