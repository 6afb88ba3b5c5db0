/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Any MAD, sent into the fabric: its switches' and adapters' agents, and the wire between them. */
#include "fabric/daemon.h"
#include "fuzz.h"
#include "unit/fabric/rig.h"

enum {
	FROM_H1 = 1,
	TO_QP1 = 2,
	WITH_GRH = 4,
};

struct step {
	uint8_t flags, lid, sl, wait;
	uint8_t mad[IB_MAD_SIZE];
};
const size_t fuzz_step_size = sizeof(struct step);

/* A Get and a Set of one attribute, at the switch and at an adapter. */
static void seed_attribute(uint8_t class, uint16_t attribute)
{
	bool subnet =
		class == UMAD_CLASS_SUBN_DIRECTED_ROUTE || class == UMAD_CLASS_SUBN_LID_ROUTED;
	struct step steps[4];

	for (unsigned i = 0; i < ARRAY_SIZE(steps); i++) {
		struct umad_smp mad = { .base_version = UMAD_BASE_VERSION,
					.mgmt_class = class,
					.class_version = 1,
					.method = i % 2 ? UMAD_METHOD_SET : UMAD_METHOD_GET,
					.attr_id = htobe16(attribute) };

		steps[i] = (struct step){ .flags = subnet ? 0 : TO_QP1,
					  .lid = i / 2 ? H1_LID : SWITCH_LID };
		if (class == UMAD_CLASS_SUBN_DIRECTED_ROUTE) {
			steps[i].lid = UINT8_MAX;
			mad.hop_cnt = 1 + i / 2;
			mad.dr_slid = mad.dr_dlid = htobe16(IB_LID_PERMISSIVE);
			memcpy(mad.initial_path + 1, TO_H1, 2);
		}
		memcpy(steps[i].mad, &mad, IB_MAD_SIZE);
	}
	fuzz_seed(steps, sizeof(steps));
}

void fuzz_start(void)
{
	for (uint16_t attribute = 0x10; attribute <= 0x1d; attribute++) {
		seed_attribute(attribute % 2 ? UMAD_CLASS_SUBN_DIRECTED_ROUTE
					     : UMAD_CLASS_SUBN_LID_ROUTED,
			       attribute);
		seed_attribute(UMAD_CLASS_PERF_MGMT, attribute);
	}
	seed_attribute(UMAD_CLASS_PERF_MGMT, UMAD_ATTR_CLASS_PORT_INFO);
	seed_attribute(UMAD_CLASS_DEVICE_MGMT, 0x10);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	uint32_t ports[2];

	fuzz_clock_reset();
	rig_start_active(NULL);
	ports[0] = port_named("h0:1");
	ports[1] = port_named("h1:1");
	for_each_step (struct step, step, data, size) {
		struct wire_packet packet = {
			.source_qpn = !!(step->flags & TO_QP1),
			.destination_qpn = !!(step->flags & TO_QP1),
			.qkey = UMAD_QKEY,
			.slid = step->flags & FROM_H1 ? H1_LID : H0_LID,
			.dlid = step->lid == UINT8_MAX ? IB_LID_PERMISSIVE : step->lid,
			.pkey = IB_PKEY_DEFAULT,
			.sl = step->sl % 16,
			.has_grh = step->flags & WITH_GRH,
		};

		memcpy(packet.bytes, step->mad, IB_MAD_SIZE);
		wire_send(fabric, ports[step->flags & FROM_H1], &packet);
		deliver();
		if (step->wait) {
			fuzz_clock_advance((uint64_t)step->wait * step->wait);
			event_base_loop(fabric->events, EVLOOP_ONCE | EVLOOP_NONBLOCK);
		}
	}
	rig_stop(NULL);
}
