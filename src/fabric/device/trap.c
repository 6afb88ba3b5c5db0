/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/device/trap.h"

#include "fabric/device/device.h"
#include "fabric/mad/wire.h"
#include "fabric/timer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	TRIES = 60, /* hardware never gives up, but a fabric without a manager should fall idle */
	INTERVAL_MIN_US = 50000,
	INTERVAL_MAX_US = 4000000,
	TID_NUMBER_BITS = 16, /* a TID ends in the trap's number, by which a repress finds it */
};

/* A port has at most one of each number. */
struct trap {
	struct fabric *fabric;
	struct event *timer;
	struct ib_notice notice;
	uint32_t port, tid;
	unsigned tries_left;
};

struct traps {
	struct map pending;
	uint16_t sequence;
};

static uint64_t key_of(uint32_t port, uint16_t number)
{
	return (uint64_t)port << TID_NUMBER_BITS | number;
}

static void forget(struct trap *trap)
{
	map_remove(&trap->fabric->traps->pending, key_of(trap->port, (uint16_t)trap->tid));
	event_free(trap->timer);
	free(trap);
}

static void on_due(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
	struct trap *trap = context;
	const struct fabric_port *port = &trap->fabric->ports[trap->port];
	uint64_t interval_us = (UINT64_C(4096) << port->subnet_timeout) / 1000;
	struct wire_packet packet = {
		.smp = {
			.base_version = UMAD_BASE_VERSION,
			.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
			.class_version = 1,
			.method = UMAD_METHOD_TRAP,
			.tid = htobe64(trap->tid),
			.attr_id = htobe16(UMAD_ATTR_NOTICE),
		},
		.slid = port->lid,
		.dlid = port->sm_lid,
		.pkey = IB_PKEY_DEFAULT,
	};

	if (!port->sm_lid || !trap->tries_left--) {
		forget(trap);
		return;
	}
	trap->notice.issuer_lid = htobe16(port->lid);
	memcpy(packet.smp.data, &trap->notice, sizeof(trap->notice));
	wire_send(trap->fabric, trap->port, &packet);
	timer_start_us(trap->timer, MIN(MAX(interval_us, INTERVAL_MIN_US), INTERVAL_MAX_US));
}

static struct trap *add_trap(struct fabric *fabric, uint32_t port, uint16_t number)
{
	struct trap *trap = calloc(1, sizeof(*trap));

	if (!trap)
		return NULL;
	*trap = (struct trap){ .fabric = fabric, .port = port, .tid = number };
	trap->timer = evtimer_new(fabric->events, on_due, trap);
	if (!trap->timer) {
		free(trap);
		return NULL;
	}
	if (map_put_pointer(&fabric->traps->pending, key_of(port, number), trap)) {
		forget(trap);
		return NULL;
	}
	return trap;
}

static enum ib_notice_type type_of(uint16_t number)
{
	if (number >= UMAD_SM_BAD_MKEY_TRAP)
		return IB_NOTICE_SECURITY;
	return number >= UMAD_SM_LOCAL_CHANGES_TRAP ? IB_NOTICE_INFO : IB_NOTICE_URGENT;
}

void trap_raise(struct fabric *fabric, uint32_t port, uint16_t number,
		const struct ib_notice *details)
{
	struct trap *trap;

	if (!fabric->ports[port].sm_lid || fabric->device_nodes[fabric->ports[port].node].mute)
		return;
	trap = map_get_pointer(&fabric->traps->pending, key_of(port, number));
	/* A stream of violations must not become a stream of traps. */
	if (trap && type_of(number) == IB_NOTICE_SECURITY)
		return;
	if (!trap)
		trap = add_trap(fabric, port, number);
	if (!trap)
		return;
	trap->notice = *details;
	ib_set(&trap->notice, IB_NOTICE_GENERIC, 1);
	ib_set(&trap->notice, IB_NOTICE_TYPE, type_of(number));
	trap->notice.producer[2] = fabric->nodes[fabric->ports[port].node].type;
	trap->notice.trap = htobe16(number);
	trap->tid = (uint32_t)++fabric->traps->sequence << TID_NUMBER_BITS | number;
	trap->tries_left = TRIES;
	/* From the loop, so that changes made together raise one trap. */
	timer_start_us(trap->timer, 0);
}

void trap_repress(struct fabric *fabric, uint32_t port, const struct umad_smp *smp)
{
	uint64_t tid = be64toh(smp->tid);
	struct trap *trap = map_get_pointer(&fabric->traps->pending, key_of(port, (uint16_t)tid));

	if (trap && trap->tid == tid)
		forget(trap);
}

int traps_start(struct fabric *fabric)
{
	fabric->traps = calloc(1, sizeof(*fabric->traps));
	return fabric->traps ? 0 : -ENOMEM;
}

void traps_stop(struct fabric *fabric)
{
	if (!fabric->traps)
		return;
	map_for_each (entry, &fabric->traps->pending) {
		struct trap *trap = (struct trap *)entry->value;

		event_free(trap->timer);
		free(trap);
	}
	map_clear(&fabric->traps->pending);
	free(fabric->traps);
}
