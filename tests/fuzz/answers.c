/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The counter poller and the search for I/O units, on a switch with one host whose answers are
 * edited. The thread of each runs in this one, until its MAD port reports that the device is gone.
 */
#include "console/cfm/units.h"
#include "sm/monitor/counters.h"
#include "tamper.h"

#include <errno.h>
#include <pthread.h>

enum {
	SWITCH_PORT = 1, /* each node has a port 0 as well */
	HOST_PORT = 3,
	PORTS = 4,
	ROUNDS = 4,
	DEPTH = 16,
	INTERVAL_MS = 10000,
	ERRORS_PER_ROUND = 40000, /* enough to need clearing */
};

enum wish {
	GO_ON,
	UNDELIVERED,
	FAIL_SEND,
	UNPLUG,
	WISH_COUNT
};

/* Device management has its data at the same offset. */
static struct mad_port {
	struct ib_perf_mad queue[DEPTH];
	struct mad_received arrivals[DEPTH];
	unsigned queued, taken, long_waits;
	bool gone;
} the_port;

static struct sm_snapshot *snapshot;
static void *(*thread_run)(void *), *thread_argument;
static struct sm_port_counters counters[PORTS];
static size_t services;

WRAPPER(pthread_create, int, pthread_t *thread, void *attributes UNUSED, void *(*run)(void *),
	void *argument)
{
	*thread = 0;
	thread_run = run;
	thread_argument = argument;
	return 0;
}

WRAPPER(pthread_setname_np, int, void)
{
	return 0;
}

WRAPPER(pthread_join, int, void)
{
	return 0;
}

const struct mad_device *sm_get_device(const struct sm *sm UNUSED)
{
	return NULL;
}

struct sm_snapshot *sm_get_snapshot(struct sm *sm UNUSED)
{
	return sm_snapshot_hold(snapshot);
}

void sm_get_stats(struct sm *sm UNUSED, struct sm_stats *stats)
{
	*stats = (struct sm_stats){ .state = IB_SM_MASTER, .sweeps = 1 };
}

/* The switch has wide counters, and the host has not. */
static void answer_performance(struct ib_perf_mad *mad, bool is_switch)
{
	uint16_t attribute = be16toh(mad->header.attr_id);

	if (attribute == UMAD_ATTR_CLASS_PORT_INFO && is_switch)
		((struct umad_class_port_info *)mad->data)->cap_mask =
			htobe16(IB_PERF_CAP_EXTENDED | IB_PERF_CAP_XMIT_WAIT);
	else if (attribute == IB_PERF_PORT_COUNTERS && mad->header.method == UMAD_METHOD_GET)
		((struct ib_port_counters *)mad->data)->symbol_errors = htobe16(ERRORS_PER_ROUND);
	else if (attribute == IB_PERF_PORT_COUNTERS_EXTENDED)
		((struct ib_port_counters_extended *)mad->data)->counters[0] = htobe64(1);
}

/* Two controllers, with a service each. */
static void answer_device(struct ib_perf_mad *mad)
{
	if (be16toh(mad->header.attr_id) == IB_DM_IO_UNIT_INFO)
		*(struct ib_io_unit_info *)mad->data =
			(struct ib_io_unit_info){ .slot_count = 3, .slots = { 0x10, 0x10 } };
	else if (be16toh(mad->header.attr_id) == IB_DM_CONTROLLER_PROFILE)
		((struct ib_controller_profile *)mad->data)->service_count = 1;
}

int mad_port_open(const struct mad_device *device UNUSED, const struct mad_class *classes UNUSED,
		  size_t count UNUSED, struct mad_port **port, struct error *error UNUSED)
{
	the_port = (struct mad_port){ 0 };
	*port = &the_port;
	return 0;
}

void mad_port_close(struct mad_port *port UNUSED)
{
}

void mad_port_wake(struct mad_port *port UNUSED)
{
}

int mad_port_send(struct mad_port *port, const ib_mad_addr_t *to, const void *request, size_t size,
		  unsigned timeout_ms UNUSED, unsigned retries UNUSED)
{
	struct ib_perf_mad mad;
	unsigned kind, copies;
	enum wish wish;

	check(size == sizeof(mad));
	memcpy(&mad, request, size);
	kind = be16toh(mad.header.attr_id) + 2U * mad.header.mgmt_class + mad.header.method;
	if (mad.header.mgmt_class == UMAD_CLASS_PERF_MGMT)
		answer_performance(&mad, be16toh(to->lid) == 1);
	else
		answer_device(&mad);
	mad.header.method = UMAD_METHOD_GET_RESP;
	copies = tamper(kind, &mad, &size);
	memset((char *)&mad + size, 0, sizeof(mad) - size);
	wish = tamper_take_wish() % WISH_COUNT;
	port->gone |= wish == UNPLUG;
	if (wish == FAIL_SEND)
		return -EIO;
	for (; copies && port->queued - port->taken < DEPTH - 1; copies--) {
		unsigned at = port->queued++ % DEPTH;

		port->queue[at] = mad;
		port->arrivals[at] = (struct mad_received){ &port->queue[at], size,
							    .undelivered = wish == UNDELIVERED };
	}
	return 0;
}

int mad_port_receive(struct mad_port *port, struct mad_received *received, int timeout_ms)
{
	check(timeout_ms >= 0);
	if (port->gone)
		return -EIO;
	if (port->taken != port->queued) {
		*received = port->arrivals[port->taken++ % DEPTH];
		return received->size < sizeof(struct umad_hdr) ? -EBADMSG : 0;
	}
	if (timeout_ms >= INTERVAL_MS / 2 && ++port->long_waits == ROUNDS)
		return -EIO;
	fuzz_clock_advance((uint64_t)timeout_ms);
	return -EAGAIN;
}

static void round_finished(void *poller)
{
	struct sm_counter_round *round = sm_poller_latest(poller);

	check(round && round->port_count == PORTS);
	for (unsigned port = 0; port < PORTS; port++) {
		for (unsigned i = 0; i < SM_COUNTER_COUNT; i++)
			check(round->ports[port].totals[i] >= counters[port].totals[i]);
		check(round->ports[port].resets <= round->serial);
		counters[port] = round->ports[port];
	}
	sm_counter_round_release(round);
}

static void poll_counters(void)
{
	void *poller;

	memset(counters, 0, sizeof(counters));
	check(!sm_counter_service.start(NULL, &poller, NULL));
	sm_poller_listen(poller, INTERVAL_MS, round_finished, poller);
	thread_run(thread_argument);
	sm_counter_service.stop(poller);
}

static void find_units(void)
{
	struct cfm_controller *found;
	struct unit_finder *finder;
	size_t count;

	check(!unit_finder_start(NULL, &finder, NULL));
	unit_finder_wake(finder);
	thread_run(thread_argument);
	check(!unit_finder_list(finder, &found, &count));
	services = 0;
	for (size_t i = 0; i < count; i++) {
		check(found[i].slot > (i ? found[i - 1].slot : 0));
		check(found[i].service_count <= ARRAY_SIZE(found[i].services.entries));
		services += found[i].service_count;
	}
	free(found);
	unit_finder_stop(finder);
}

static void take_snapshot(void)
{
	static const struct sm_override overrides[] = { { "partition_config_file", "/dev/null" },
							{ "qos_policy_file", "/dev/null" },
							{ "perfmgr", "TRUE" } };
	const struct sm_policy_source source = { .config_file = "/dev/null",
						 .overrides = overrides,
						 .override_count = ARRAY_SIZE(overrides) };
	const struct sm_node nodes[] = { { .present = true }, { .present = true } };
	struct sm_port ports[PORTS] = { { .peer = TOPO_NONE },
					{ .peer = HOST_PORT },
					{ .peer = TOPO_NONE },
					{ .peer = SWITCH_PORT } };
	struct topo *topo = topo_create();
	struct sm_policy *policy;

	check(topo && !sm_policy_load(&source, &policy, NULL));
	check(topo_add_node(topo, IB_NODE_SWITCH, 1, 1) == 0);
	check(topo_add_node(topo, IB_NODE_ADAPTER, 2, 1) == 1 && topo->port_count == PORTS);
	topo->ports[0].lid = 1;
	topo->ports[HOST_PORT].lid = 2;
	ports[HOST_PORT].info.capabilities = htobe32(IB_CAP_DEVICE_MANAGEMENT);
	snapshot = sm_snapshot_create(&(struct sm_snapshot_source){ topo, nodes, ports, policy,
								    &(struct sm_peer){ 0 }, 1, 0 },
				      NULL);
	check(snapshot);
	sm_policy_release(policy);
	topo_destroy(topo);
}

void fuzz_start(void)
{
	take_snapshot();
	tamper_seed(offsetof(struct umad_hdr, status));
	tamper_seed(offsetof(struct ib_perf_mad, data) + 2);
	tamper_seed(offsetof(struct ib_perf_mad, data) + 8);
	fuzz_one((const uint8_t *)"", 0);
	check(counters[SWITCH_PORT].totals[SM_COUNTER_XMIT_WORDS] == 1);
	check(counters[HOST_PORT].totals[SM_COUNTER_SYMBOL_ERRORS] ==
	      (uint64_t)ROUNDS * ERRORS_PER_ROUND);
	check(services == 2);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	tamper_start(data, size);
	poll_counters();
	find_units();
}
