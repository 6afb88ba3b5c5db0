/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "tampered_wire.h"

#include "fabric/daemon.h"

enum {
	TURNS_MAX = 100
};

void real_send(struct fabric *into, uint32_t port,
	       const struct wire_packet *packet) __asm__("__real_wire_send");

WRAPPER(wire_send, void, struct fabric *into, uint32_t port, const struct wire_packet *packet)
{
	unsigned kind = packet->header.mgmt_class == UMAD_CLASS_CM
				? be16toh(packet->header.attr_id)
				: 10U + packet->rmpp.rmpp_hdr.rmpp_type;
	struct wire_packet copy = *packet;
	size_t size = sizeof(copy.bytes);

	for (unsigned copies = copy.destination_qpn ? tamper(kind, copy.bytes, &size) : 1; copies;
	     copies--)
		real_send(into, port, &copy);
}

void wire_settle(void)
{
	for (int turn = 0; turn < TURNS_MAX && fabric_turn(fabric); turn++)
		;
}

void wire_wait(uint64_t ms)
{
	fuzz_clock_advance(ms);
	event_base_loop(fabric->events, EVLOOP_ONCE | EVLOOP_NONBLOCK);
	wire_settle();
}
