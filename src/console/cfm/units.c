/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "console/cfm/units.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/thread.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
	REFRESH_MS = 60000,
	SETTLE_MS = 100, /* so that a burst of sweeps brings one round */
	TIMEOUT_MS = 200,
	TRIES = 3,
};

struct controllers {
	struct cfm_controller *items;
	size_t count, capacity;
};

struct unit_finder {
	struct sm *sm;
	struct mad_port *port;
	pthread_t thread;
	atomic_bool stopping, woken;
	pthread_mutex_t lock; /* guards `latest` */
	struct controllers latest;

	/* Its own thread only */
	struct sm_snapshot *snapshot;
	uint32_t tid;
};

static int await_response(struct unit_finder *finder, void *data, size_t size)
{
	uint64_t deadline_ms = clock_now_ms() + UINT64_C(2) * TIMEOUT_MS;

	for (uint64_t now_ms; !finder->stopping && (now_ms = clock_now_ms()) < deadline_ms;) {
		const struct umad_dm_packet *mad;
		struct mad_received received;
		int rc = mad_port_receive(finder->port, &received, (int)(deadline_ms - now_ms));

		if (rc == -EIO)
			finder->stopping = true;
		mad = rc ? NULL : received.mad;
		if (!mad || (uint32_t)be64toh(mad->mad_hdr.tid) != finder->tid)
			continue;
		if (received.undelivered || (be16toh(mad->mad_hdr.status) & UMAD_STATUS_BUSY))
			break;
		memcpy(data, mad->data, size);
		return mad->mad_hdr.status ? -EPROTO : 0;
	}
	return -ETIMEDOUT;
}

static int ask(struct unit_finder *finder, uint32_t port, uint16_t attribute, uint32_t modifier,
	       void *data, size_t size)
{
	struct umad_dm_packet mad = { .mad_hdr = {
					      .base_version = UMAD_BASE_VERSION,
					      .mgmt_class = UMAD_CLASS_DEVICE_MGMT,
					      .class_version = 1,
					      .method = UMAD_METHOD_GET,
					      .attr_id = htobe16(attribute),
					      .attr_mod = htobe32(modifier),
				      } };
	ib_mad_addr_t to =
		sm_snapshot_gsi_address(finder->snapshot, finder->snapshot->topo->ports[port].lid);
	int rc = -ETIMEDOUT;

	for (unsigned try = 0; rc == -ETIMEDOUT && try < TRIES && !finder->stopping; try++) {
		mad.mad_hdr.tid = htobe64(++finder->tid);
		rc = mad_port_send(finder->port, &to, &mad, sizeof(mad), TIMEOUT_MS, 0)
			     ?: await_response(finder, data, size);
	}
	return rc;
}

static int read_controller(struct unit_finder *finder, uint32_t port, struct cfm_controller *found)
{
	int rc = ask(finder, port, IB_DM_CONTROLLER_PROFILE, found->slot, &found->profile,
		     sizeof(found->profile));
	uint8_t count = MIN(found->profile.service_count, ARRAY_SIZE(found->services.entries));

	if (rc || !count)
		return rc;
	rc = ask(finder, port, IB_DM_SERVICE_ENTRIES,
		 (uint32_t)found->slot << 16 | (count - 1U) << 8, &found->services,
		 sizeof(found->services));
	found->service_count = rc ? 0 : count;
	return rc == -EPROTO ? 0 : rc;
}

/* A unit that falls silent is not asked about its other slots. */
static void read_unit(struct unit_finder *finder, uint32_t port, struct controllers *list)
{
	struct ib_io_unit_info unit;
	int rc = 0;

	if (ask(finder, port, IB_DM_IO_UNIT_INFO, 0, &unit, sizeof(unit)))
		return;
	for (unsigned i = 0; i < unit.slot_count && rc != -ETIMEDOUT; i++) {
		struct cfm_controller found = { finder->snapshot->topo->ports[port].guid,
						.slot = (uint8_t)(i + 1) };

		if (ib_bits_get(unit.slots[i / 2], i % 2 ? 0x0f : 0xf0) != IB_DM_SLOT_PRESENT ||
		    list->count == CFM_CONTROLLERS_MAX)
			continue;
		rc = read_controller(finder, port, &found);
		if (!rc && !array_reserve(list->items, list->capacity, list->count + 1))
			list->items[list->count++] = found;
	}
}

static void run_round(struct unit_finder *finder)
{
	struct controllers list = { 0 };
	struct sm_stats stats;

	sm_get_stats(finder->sm, &stats);
	finder->snapshot = stats.state == IB_SM_MASTER ? sm_get_snapshot(finder->sm) : NULL;
	for (uint32_t port = 0; finder->snapshot && port < finder->snapshot->topo->port_count;
	     port++) {
		if (finder->snapshot->topo->ports[port].lid &&
		    (be32toh(sm_snapshot_port(finder->snapshot, port)->info.capabilities) &
		     IB_CAP_DEVICE_MANAGEMENT))
			read_unit(finder, port, &list);
	}
	sm_snapshot_release(finder->snapshot);
	pthread_mutex_lock(&finder->lock);
	free(finder->latest.items);
	finder->latest = list;
	pthread_mutex_unlock(&finder->lock);
}

static void *run(void *argument)
{
	struct unit_finder *finder = argument;
	uint64_t due_ms = UINT64_MAX;

	while (!finder->stopping) {
		uint64_t now_ms = clock_now_ms();
		struct mad_received stray;

		if (atomic_exchange(&finder->woken, false))
			due_ms = MIN(due_ms, now_ms + SETTLE_MS);
		if (now_ms >= due_ms) {
			run_round(finder);
			due_ms = clock_now_ms() + REFRESH_MS;
		} else if (mad_port_receive(finder->port, &stray,
					    (int)MIN(due_ms - now_ms, REFRESH_MS)) == -EIO) {
			break;
		}
	}
	return NULL;
}

int unit_finder_start(struct sm *sm, struct unit_finder **out, struct error *error)
{
	static const struct mad_class class = { UMAD_CLASS_DEVICE_MGMT, .version = 1 };
	struct unit_finder *finder = malloc(sizeof(*finder));
	int rc;

	if (!finder)
		return error_set(error, -ENOMEM, "out of memory");
	*finder = (struct unit_finder){ .sm = sm, .lock = PTHREAD_MUTEX_INITIALIZER };
	rc = mad_port_open(sm_get_device(sm), &class, 1, &finder->port, error);
	if (!rc && thread_start(&finder->thread, "units", run, finder))
		rc = error_set(error, -ENOMEM, "cannot start the search for storage targets");
	if (rc) {
		mad_port_close(finder->port);
		free(finder);
		return rc;
	}
	*out = finder;
	return 0;
}

void unit_finder_stop(struct unit_finder *finder)
{
	if (!finder)
		return;
	finder->stopping = true;
	mad_port_wake(finder->port);
	pthread_join(finder->thread, NULL);
	mad_port_close(finder->port);
	free(finder->latest.items);
	free(finder);
}

void unit_finder_wake(struct unit_finder *finder)
{
	finder->woken = true;
	mad_port_wake(finder->port);
}

int unit_finder_list(struct unit_finder *finder, struct cfm_controller **controllers, size_t *count)
{
	pthread_mutex_lock(&finder->lock);
	*controllers = calloc(finder->latest.count + 1, sizeof(**controllers));
	for (*count = 0; *controllers && *count < finder->latest.count; ++*count)
		(*controllers)[*count] = finder->latest.items[*count];
	pthread_mutex_unlock(&finder->lock);
	return *controllers ? 0 : -ENOMEM;
}
