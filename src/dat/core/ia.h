/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * An open adapter. Each has its own verbs context, thread and lock.
 *
 * Locks are taken in this order: the adapter's, a work queue's, dapl_handles_lock, a dispatcher's,
 * and last one of a shared queue's, a CNO's or the adapter's keys_lock. Posting and dequeuing never
 * take the adapter's; every other call does, as does its thread. A member with no other lock named
 * is under the adapter's.
 */
#pragma once

#include "dat/core/calls.h"
#include "dat/core/device.h"
#include "dat/core/handle.h"
#include "dat/core/log.h"
#include "dat/core/loop.h"
#include "dat/core/settings.h"
#include "rdma/netdev.h"

enum {
	DAPL_ATTRIBUTES_MAX = 32,
	DAPL_ATTRIBUTE_SIZE = 72,
	DAPL_QOS_ALL =
		DAT_QOS_HIGH_THROUGHPUT | DAT_QOS_LOW_LATENCY | DAT_QOS_ECONOMY | DAT_QOS_PREMIUM,
};

/* What the registry knows as one provider: a line of dat.conf. */
struct dapl_entry {
	DAT_PROVIDER table;
	struct list link;
	DAT_PROVIDER_INFO info;
	char parameters[];
};

struct dapl_ia {
	struct dapl_object object;
	const struct dapl_entry *entry;
	struct dapl_settings settings;
	bool query_only;

	/* The connection manager sets these when it opens. */
	const struct dapl_device *device;
	struct rdma_port port;
	union rdma_address address;
	void *state;

	struct dapl_lock lock;
	struct dapl_loop loop;
	struct dapl_watch async;
	struct list objects[DAPL_HANDLE_TYPES];
	DAT_EVD_HANDLE async_evd; /* may be another adapter's, which may have gone */
	struct dapl_evd *own_async_evd;
	struct dapl_evd *spare_evd; /* for endpoints that lack one; made when needed */

	struct map service_points; /* by qualifier */
	struct list draining; /* endpoints on shared queues, in the order in which they ended */
	atomic_bool alarmed;  /* one of its endpoints is */
	bool in_agent;

	struct dapl_lock keys_lock;
	struct map lmr_keys, rmr_keys; /* regions by their keys; see DAPL_LOCAL_KEY */

	DAT_NAMED_ATTR attributes[DAPL_ATTRIBUTES_MAX];
	char attribute_values[DAPL_ATTRIBUTES_MAX][DAPL_ATTRIBUTE_SIZE];
	DAT_COUNT attribute_count;

	DAT_UINT64 counters[DCNT_IA_ALL_COUNTERS];
	DAT_UINT64 baselines[DCNT_IA_ALL_COUNTERS];
	bool port_counters_run[DCNT_IA_DIAG + 1];
};

#define DAPL_HOLD_IA(owner)  DAPL_HOLD(&(owner)->object.ia->lock)
#define dapl_count(ia, name) ((ia)->counters[DCNT_IA_##name]++)

/* Declares `item`, which the body may destroy. */
#define dapl_for_each(type, item, ia, kind)                                                        \
	list_for_each_safe (type, item, &(ia)->objects[DAT_HANDLE_TYPE_##kind], object.link)

static inline bool dapl_ia_is_iwarp(const struct dapl_ia *ia)
{
	return ia->port.context->device && rdma_port_is_iwarp(&ia->port);
}

static inline bool dapl_ia_has_ep_windows(const struct dapl_ia *ia)
{
	return ia->port.limits.device_cap_flags &
	       (IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B);
}

/* provider.c. It holds for as long as the registry counts an open. */
const struct dapl_entry *dapl_entry_find(const char *name);

/* ia.c */
DAT_RETURN dapl_ia_open_query(const char *name, DAT_IA_HANDLE *handle);

/* The number by which the program knows it. */
DAT_IA_HANDLE dapl_ia_number(const struct dapl_ia *ia);

/* NULL for an adapter that was opened only to be queried, too. */
struct dapl_ia *dapl_ia_find(DAT_IA_HANDLE handle);

/* object.c. Zeros that start with a struct dapl_object and have a handle, or NULL. */
void *dapl_object_create(struct dapl_ia *ia, DAT_HANDLE_TYPE type, size_t size);
void dapl_object_destroy(struct dapl_object *object);

/* Logs, from errno, why `action` failed to get or pin memory. Returns `status`. */
DAT_RETURN dapl_resource_failed(const struct dapl_ia *ia, DAT_RETURN status, const char *action);

/* attributes.c. Adds or replaces a provider-specific attribute. `name` is a literal. */
void dapl_ia_set_attribute(struct dapl_ia *ia, const char *name, const char *format, ...)
	PRINTF_LIKE(3, 4);

enum ibv_mtu dapl_ia_mtu(const struct dapl_ia *ia);

/* The service level that the settings give to a quality of service, or else `fallback`. */
uint8_t dapl_ia_service_level(const struct dapl_ia *ia, DAT_QOS qos, uint8_t fallback);
DAT_COUNT dapl_ia_max_dtos(const struct dapl_ia *ia);

/* async.c */
int dapl_async_start(struct dapl_ia *ia);

/* Needs no lock, and must not be called with a dispatcher's. */
void dapl_async_post(const struct dapl_ia *ia, DAT_EVENT_NUMBER number, DAT_HANDLE about,
		     DAT_COUNT reason);
