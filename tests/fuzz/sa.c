/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Requests to the SA. What they leave in the database must be good enough to restart from. */
#include "fuzz.h"
#include "unit/sa/rig.h"

struct step {
	uint8_t host, wait_s, cut, restart;
	uint8_t mad[IB_MAD_SIZE];
};
const size_t fuzz_step_size = sizeof(struct step);

static void seed_pair(struct umad_sa_packet first, struct umad_sa_packet second)
{
	struct step steps[2] = { { .host = 1 }, { .host = 1 } };

	memcpy(steps[0].mad, &first, IB_MAD_SIZE);
	memcpy(steps[1].mad, &second, IB_MAD_SIZE);
	fuzz_seed(steps, sizeof(steps));
}

void fuzz_start(void)
{
	static const uint16_t attributes[] = { 0x01, 0x11, 0x12, 0x13, 0x14, 0x15, 0x17, 0x18,
					       0x20, 0x30, 0x31, 0x33, 0x35, 0x36, 0x38, 0xf3 };
	const struct umad_sa_packet join = rig_membership(UMAD_METHOD_SET, 1, 7, 1);

	seed_pair(join, rig_membership(UMAD_SA_METHOD_DELETE, 1, 7, 1));
	seed_pair(rig_service(UMAD_METHOD_SET, 1, 5, 9),
		  rig_service(UMAD_SA_METHOD_DELETE, 1, 5, 9));
	seed_pair(rig_subscription(UINT16_MAX, true), join);
	for (size_t i = 0; i < ARRAY_SIZE(attributes); i++)
		seed_pair(rig_packet(UMAD_METHOD_GET, attributes[i], 1, "\0\2", 2),
			  rig_packet(UMAD_SA_METHOD_GET_TABLE, attributes[i], 0, NULL, 0));
}

void fuzz_one(const uint8_t *data, size_t size)
{
	static struct rig *rig;

	if (!rig)
		rig = rig_create((struct rig_options){
			.partitions = "storage=0x11,ipoib : ALL=full;", .lmc = 1 });
	rig->stored_count = 0;
	rig->time = (struct sa_time){ 1000, INT64_C(1700000000000) };
	rig_restart(rig);
	for_each_step (struct step, step, data, size) {
		size_t length = MAX((size_t)IB_MAD_SIZE - step->cut, sizeof(struct umad_hdr));
		_Alignas(uint64_t) uint8_t mad[IB_MAD_SIZE] = { 0 };

		memcpy(mad, step->mad, length);
		rig_send(rig, step->host % RIG_HOSTS, mad, length);
		rig_wait(rig, step->wait_s * UINT64_C(1000));
		if (step->restart % 2)
			rig_restart(rig);
	}
}
