/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "manager_port.h"

#include "fabric/daemon.h"
#include "fabric/device/device.h"
#include "fabric/faults.h"
#include "fabric/mad/agent.h"
#include "topo/load.h"

#include <errno.h>
#include <fcntl.h>

enum {
	QUEUE_SIZE = 512,
	RECEIVES_MAX = 1500,
	LONG_WAITS_MAX = 4,
	LONG_WAIT_MS = 1000,
};

struct arrival {
	struct umad_smp smp;
	size_t size;
	uint16_t lid;
};

static struct mad_port {
	struct mad_agent *routed, *directed;
	struct arrival queue[QUEUE_SIZE];
	unsigned queued, taken, receives, long_waits;
} the_port;

static struct fabric *fabric;
static uint32_t home;

static void arrive(struct arrival arrival)
{
	unsigned copies = tamper(be16toh(arrival.smp.attr_id), &arrival.smp, &arrival.size);

	memset((char *)&arrival.smp + arrival.size, 0, sizeof(arrival.smp) - arrival.size);
	for (; copies && the_port.queued - the_port.taken < QUEUE_SIZE - 1; copies--)
		the_port.queue[the_port.queued++ % QUEUE_SIZE] = arrival;
}

static void on_receive(void *context UNUSED, const struct mad_message *message)
{
	struct arrival arrival = { .size = IB_MAD_SIZE, .lid = message->address.lid };

	memcpy(&arrival.smp, message->mad, IB_MAD_SIZE);
	arrive(arrival);
}

/* Faults bring real traps. The other wishes are a second manager's requests. */
static void grant(uint8_t wish)
{
	static const char *const faults[][4] = {
		{ "link", "down", "h1:1" },
		{ "link", "up", "h1:1" },
		{ "node", "down", "h2" },
		{ "mute", "h1" },
		{ "clear" },
		{ "link", "down", "h0:1" },
	};
	struct error error;

	if (wish % 16 < ARRAY_SIZE(faults)) {
		check(!faults_inject(fabric, faults[wish % 16], false, &error));
		return;
	}
	arrive((struct arrival){ { UMAD_BASE_VERSION, UMAD_CLASS_SUBN_LID_ROUTED, 1,
				   wish % 2 ? UMAD_METHOD_SET : UMAD_METHOD_GET,
				   .attr_id = htobe16(UMAD_SM_ATTR_SM_INFO),
				   .attr_mod = htobe32(wish / 16) },
				 IB_MAD_SIZE,
				 2 });
}

void manager_fabric_start(void)
{
	struct topo *topo;

	check(!topo_load("torus:3,1", &topo, NULL) && !fabric_create(topo, &fabric, NULL));
	check(!topo_resolve_port(fabric->topo, &fabric->topo_hosts, "h0:1", &home, NULL));
}

void manager_fabric_stop(void)
{
	fabric_destroy(fabric);
}

int mad_device_find(uint64_t guid UNUSED, struct mad_device *device, struct error *error UNUSED)
{
	*device = (struct mad_device){ "weft0", 1, fabric->topo->ports[home].guid };
	return 0;
}

int mad_device_claim(const struct mad_device *device UNUSED, struct error *error UNUSED)
{
	device_set_capabilities(fabric, home, IB_CAP_IS_SM, true);
	return open("/dev/null", O_RDONLY | O_CLOEXEC);
}

int mad_port_open(const struct mad_device *device UNUSED, const struct mad_class *classes UNUSED,
		  size_t count UNUSED, struct mad_port **port, struct error *error UNUSED)
{
	struct mad_registration how = {
		.port = home,
		.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
		.class_version = 1,
		.methods = { 1 << UMAD_METHOD_GET | 1 << UMAD_METHOD_SET | 1 << UMAD_METHOD_TRAP },
		.receive = on_receive,
	};

	the_port.queued = the_port.taken = the_port.receives = the_port.long_waits = 0;
	check(!mad_register(fabric, &how, &the_port.routed));
	how.mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE;
	check(!mad_register(fabric, &how, &the_port.directed));
	*port = &the_port;
	return 0;
}

void mad_port_close(struct mad_port *port)
{
	mad_unregister(port->routed);
	mad_unregister(port->directed);
}

int mad_port_send(struct mad_port *port, const ib_mad_addr_t *to, const void *mad, size_t size,
		  unsigned timeout_ms, unsigned retries)
{
	struct mad_agent *agent;
	struct umad_smp smp;

	check(size == sizeof(smp));
	memcpy(&smp, mad, size);
	agent = smp.mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED ? port->routed : port->directed;
	if (timeout_ms)
		smp.tid = htobe64((uint64_t)mad_agent_tid_high(agent) << 32 |
				  (uint32_t)be64toh(smp.tid));
	return mad_send(agent, &(struct mad_send){ .mad = &smp,
						   .size = size,
						   .address.lid = be16toh(to->lid),
						   .timeout_ms = timeout_ms,
						   .retries = retries })
		       ? -EIO
		       : 0;
}

/* Left alone, the manager sees one link fail and return. */
static void idle(struct mad_port *port, int timeout_ms)
{
	check(timeout_ms >= 0);
	if (timeout_ms >= LONG_WAIT_MS && port->long_waits++ < 2)
		grant(port->long_waits - 1);
	else
		fuzz_clock_advance((uint64_t)timeout_ms);
	event_base_loop(fabric->events, EVLOOP_ONCE | EVLOOP_NONBLOCK);
}

int mad_port_receive(struct mad_port *port, struct mad_received *received, int timeout_ms)
{
	const struct arrival *arrival = &port->queue[port->taken % QUEUE_SIZE];
	uint8_t wish = tamper_take_wish();

	if (wish)
		grant(wish);
	if (++port->receives > RECEIVES_MAX || port->long_waits > LONG_WAITS_MAX)
		manager_time_is_up();
	while (port->taken == port->queued && fabric_turn(fabric))
		;
	if (port->taken == port->queued) {
		idle(port, timeout_ms);
		return -EAGAIN;
	}
	port->taken++;
	*received = (struct mad_received){ .mad = &arrival->smp,
					   .size = arrival->size,
					   .from.lid = htobe16(arrival->lid) };
	return arrival->size < sizeof(struct umad_hdr) ? -EBADMSG : 0;
}

void mad_port_wake(struct mad_port *port UNUSED)
{
}
