/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What switches and adapters hold beyond the published state, and how their links train. */
#pragma once

#include "fabric/fabric.h"
#include "ib/smp.h"

enum {
	DEVICE_MULTICAST_CAP = 4096,
	DEVICE_VL_CAP = 4, /* VL0 to VL7 */
	DEVICE_VL_ARB_CAP = 8,
	DEVICE_SL2VL_SIZE = 8,
	DEVICE_RESPONSE_TIME = 16, /* 4.096 us times 2 to this power */
	DEVICE_SMP_QUEUE = 8,	   /* requests that a switch's agent can hold */
	DEVICE_MASK_PORTS = 16,	   /* in one entry of the multicast table */
	DEVICE_EXT2_XDR = 2,	   /* in PortInfo's second set of extended speeds */
};

struct device_port {
	/* Fields that fabric_port also has are stale here; see port_info_get(). */
	struct ib_port_info info;
	uint64_t lease_expiry_ms; /* 0 unless the M_Key's lease is running */
	uint64_t smp_round;	  /* of the wire, in which its own buffer last took an SMP */
	uint8_t *sl2vl; /* for each input port, when leaving by this one; NULL until set */
	uint8_t vl_arbitration[2][2 * DEVICE_VL_ARB_CAP];
	uint8_t cable_lanes, cable_speed;
	uint8_t lane_limit; /* injected; 0 for none */
	bool fdr10_enabled;
	bool unplugged;
};

struct device_node {
	struct ib_switch_info info;
	__be16 *multicast; /* blocks of IB_MFT_BLOCK masks, by block and then by position */
	size_t multicast_capacity;
	uint64_t smp_round; /* of the wire, in which `smps_queued` arrived */
	uint32_t smp_loss_ppm;
	uint16_t smps_queued, smp_queue_depth; /* the depth is 0 unless injected */
	uint16_t controller_changes;
	uint8_t controllers; /* of an I/O unit */
	bool mute;
	bool off;
	bool cut_off;
	bool led;
};

/* Powers everything on: cabled ports reach Init, with the topology's LIDs. */
int devices_start(struct fabric *fabric);
void devices_stop(struct fabric *fabric);

/* Pulls or restores the cable of a port that has one. */
void device_plug(struct fabric *fabric, uint32_t port, bool plugged);

/* Pulls or restores all cables of an adapter whose machine has gone, beside any injected fault. */
void device_cut_off(struct fabric *fabric, uint32_t node, bool cut);

/* A switch comes back as from a reboot, with no LID and empty tables. */
void device_power(struct fabric *fabric, uint32_t node, bool on);

/* Takes a link down, and up again to Init if both ends allow it, at the best common rate. */
void device_retrain(struct fabric *fabric, uint32_t port);

/* Moves a port to another logical state. Returns the events for fabric_port_changed(). */
unsigned device_set_state(struct fabric *fabric, uint32_t port, enum ib_port_state state);

/* Sets or clears capability bits on behalf of the host's software. */
void device_set_capabilities(struct fabric *fabric, uint32_t port, uint32_t bits, bool on);

/* One block of a switch's multicast table, or NULL if it has never been set. */
__be16 *device_multicast_block(const struct fabric *fabric, uint32_t node, unsigned block,
			       unsigned position);
int device_grow_multicast(struct fabric *fabric, uint32_t node, unsigned block);
bool device_forwards_multicast(const struct fabric *fabric, uint32_t port, uint16_t mlid);
