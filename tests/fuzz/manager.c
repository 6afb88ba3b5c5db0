/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The whole manager, on a small fabric whose answers and traps are edited. Afterwards an SA must be
 * able to list what the manager has come to believe.
 */
#include "manager_port.h"
#include "sm/sa/sa.h"

#include <errno.h>

static struct sm_policy *policy;
static struct sm *sm;
static struct sm_stats stats;
static unsigned answers;

/* The manager then routes on its own thread, and each run is the same. */
WRAPPER(pthread_create, int, void)
{
	return EAGAIN;
}

void manager_time_is_up(void)
{
	sm_request(sm, SM_REQUEST_STOP);
}

static void on_send(void *context UNUSED, const ib_mad_addr_t *to UNUSED, const void *mad,
		    size_t size)
{
	free(fuzz_string(mad, size));
	answers++;
}

static int64_t on_set_multicast(void *context UNUSED, uint16_t mlid UNUSED,
				const uint64_t *guids UNUSED, size_t count UNUSED)
{
	return 0;
}

static int64_t on_store(void *context UNUSED, struct smdb_batch *batch)
{
	free(batch->changes);
	*batch = (struct smdb_batch){ 0 };
	return 0;
}

static void list_records(struct sm_snapshot *snapshot)
{
	static const uint16_t attributes[] = { 0x11, 0x12, 0x13, 0x14, 0x15, 0x17,
					       0x18, 0x20, 0x30, 0x33, 0x35, 0x36 };
	const struct sa_io io = { NULL, on_send, on_set_multicast, on_store };
	struct sa *sa = sa_create(&io, policy, (struct sa_time){ 1000, 1000 });
	uint16_t lid = snapshot->topo->ports[snapshot->local_port].lid;

	check(sa);
	sa_start(sa);
	sa_set_state(sa, IB_SM_MASTER);
	sa_set_snapshot(sa, snapshot);
	for (size_t i = 0; i < ARRAY_SIZE(attributes); i++) {
		const struct umad_sa_packet query = {
			.mad_hdr = { UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
				     UMAD_SA_METHOD_GET_TABLE, .tid = i,
				     .attr_id = htobe16(attributes[i]) },
			.sm_key = { [7] = 1 },
		};

		sa_receive(sa, &(struct mad_received){ .mad = &query,
						       .size = sizeof(query),
						       .from.lid = htobe16(lid) });
		while (!sa_run(sa))
			;
	}
	sa_destroy(sa);
}

void fuzz_start(void)
{
	static const struct sm_override overrides[] = { { "partition_config_file", "/dev/null" },
							{ "qos_policy_file", "/dev/null" },
							{ "qos", "TRUE" },
							{ "routing_threads", "1" } };
	const struct sm_policy_source source = { .config_file = "/dev/null",
						 .overrides = overrides,
						 .override_count = ARRAY_SIZE(overrides) };

	check(!sm_policy_load(&source, &policy, NULL));
	tamper_seed(80);
	fuzz_one((const uint8_t *)"", 0);
	check(stats.subnet_up && stats.traps && answers);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	const struct sm_options options = { .state_dir = "/dev/null/nowhere" };
	struct sm_snapshot *snapshot;
	struct error error = { "" };

	tamper_start(data, size);
	manager_fabric_start();
	check(!sm_create(&options, policy, &sm, &error));
	check(!sm_run(sm, &error));
	sm_get_stats(sm, &stats);
	snapshot = sm_get_snapshot(sm);
	if (snapshot)
		list_records(snapshot);
	sm_destroy(sm);
	manager_fabric_stop();
}
