/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "sm/sa/services.h"

#include "base/array.h"
#include "sm/sa/ports.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>

enum {
	NAME_SIZE = offsetof(struct ib_service_record, reserved), /* the ID, GID and P_Key */
	MS_PER_S = 1000,
};

struct service {
	struct ib_service_record record; /* first, so that a service is its name's key */
	struct sa_client *requester;
	uint64_t expires_ms; /* or 0 */
	size_t slot;
};

struct sa_services {
	void *by_name; /* a tsearch() tree */
	/* A service never moves, so a search that takes several turns meets it once. */
	struct service **slots;
	size_t slot_count, slot_capacity, first_free;
	uint64_t next_sweep_ms;
};

static int compare_names(const void *a, const void *b)
{
	return memcmp(a, b, NAME_SIZE);
}

struct sa_services *sa_services_create(void)
{
	return calloc(1, sizeof(struct sa_services));
}

void sa_services_destroy(struct sa_services *services)
{
	if (!services)
		return;
	tdestroy(services->by_name, free);
	free(services->slots);
	free(services);
}

static bool has_expired(const struct sa *sa, const struct service *service)
{
	return service->expires_ms && service->expires_ms <= sa->time.now_ms;
}

/* With the lease that is left. */
static struct ib_service_record current_record(const struct sa *sa, const struct service *service)
{
	struct ib_service_record record = service->record;
	uint64_t left_ms = has_expired(sa, service) ? 0 : service->expires_ms - sa->time.now_ms;

	if (service->expires_ms)
		record.lease_s = htobe32((uint32_t)DIV_ROUND_UP(left_ms, MS_PER_S));
	return record;
}

static struct smdb_change as_change(const struct sa *sa, const struct service *service,
				    bool removed)
{
	int64_t left_ms = (int64_t)(service->expires_ms - sa->time.now_ms);

	return (struct smdb_change){
		SMDB_SERVICE, removed,
		.service = { current_record(sa, service), service->requester->guid,
			     service->expires_ms ? sa->time.wall_ms + left_ms : 0 }
	};
}

static void discard(struct sa *sa, struct service *service)
{
	struct sa_services *services = sa->services;
	struct smdb_change change = as_change(sa, service, true);

	sa_record_change(sa, &change);
	tdelete(service, &services->by_name, compare_names);
	services->slots[service->slot] = NULL;
	services->first_free = MIN(services->first_free, service->slot);
	service->requester->services--;
	sa->stats.services--;
	free(service);
}

static struct service *look_up(struct sa *sa, const struct ib_service_record *name)
{
	struct service **found = tfind(name, &sa->services->by_name, compare_names);

	if (found && has_expired(sa, *found)) {
		discard(sa, *found);
		return NULL;
	}
	return found ? *found : NULL;
}

static struct service *create(struct sa *sa, const struct ib_service_record *record,
			      struct sa_client *requester)
{
	struct sa_services *services = sa->services;
	struct service *service = malloc(sizeof(*service));
	size_t slot = services->first_free;

	if (!service)
		return NULL;
	while (slot < services->slot_count && services->slots[slot])
		slot++;
	*service = (struct service){ .record = *record, .requester = requester, .slot = slot };
	if (array_reserve(services->slots, services->slot_capacity, slot + 1) ||
	    !tsearch(service, &services->by_name, compare_names)) {
		free(service);
		return NULL;
	}
	services->slots[slot] = service;
	services->slot_count = MAX(services->slot_count, slot + 1);
	services->first_free = slot + 1;
	requester->services++;
	sa->stats.services++;
	return service;
}

static void set_expiry(struct sa *sa, struct service *service, uint64_t left_ms)
{
	service->expires_ms = sa->time.now_ms + left_ms;
	sa->services->next_sweep_ms =
		sa_sooner(sa->services->next_sweep_ms, sa->time.now_ms + MAX(left_ms, MS_PER_S));
}

/* Searches pass over expired services, so it is enough to free them once a second. */
uint64_t sa_services_expire(struct sa *sa)
{
	struct sa_services *services = sa->services;
	uint64_t next_ms = 0;

	if (!services->next_sweep_ms || services->next_sweep_ms > sa->time.now_ms)
		return services->next_sweep_ms;
	for (size_t i = 0; i < services->slot_count; i++) {
		struct service *service = services->slots[i];

		if (service && has_expired(sa, service))
			discard(sa, service);
		else if (service)
			next_ms = sa_sooner(next_ms, service->expires_ms);
	}
	services->next_sweep_ms = next_ms ? MAX(next_ms, sa->time.now_ms + MS_PER_S) : 0;
	return services->next_sweep_ms;
}

static void add_record(struct sa_request *request, const struct service *service)
{
	struct ib_service_record record = current_record(request->sa, service);

	if (!request->trusted)
		memset(record.key, 0, sizeof(record.key));
	sa_add(request, &record);
}

/* A service with no valid P_Key is in no partition, and everybody may know of it. */
static bool is_partitioned(const struct ib_service_record *record)
{
	return be16toh(record->pkey) & ~IB_PKEY_FULL;
}

static bool may_know(const struct sa_request *request, const struct ib_service_record *record)
{
	return !is_partitioned(record) || sa_is_member(request, be16toh(record->pkey));
}

/* Whoever registers a service with a key keeps other ports from changing it without. */
static int check_change(struct sa_request *request, const struct service *service)
{
	static const uint8_t no_key[sizeof(service->record.key)];
	const struct ib_service_record *query = sa_query(request);

	if (!may_know(request, query))
		return sa_refuse(request, IB_SA_STATUS(REQ_INVALID),
				 "it is not in partition 0x%04x", be16toh(query->pkey));
	if (service && !request->trusted && service->requester != request->client &&
	    memcmp(service->record.key, no_key, sizeof(no_key)) &&
	    memcmp(service->record.key, query->key, sizeof(no_key)))
		return sa_refuse(request, IB_SA_STATUS(REQ_DENIED), "the ServiceKey is wrong");
	return 0;
}

static int check_provider(struct sa_request *request)
{
	const struct ib_service_record *query = sa_query(request);
	/* By the GUID alone: osmtest, for one, gives the prefix in the wrong byte order. */
	uint32_t port = sm_snapshot_find_guid(request->snapshot, ib_gid_guid(query->gid));

	if (!is_partitioned(query) || ib_gid_is_multicast(query->gid) ||
	    (port != TOPO_NONE &&
	     sm_pkeys_find(sa_port_pkeys(request->snapshot, port), be16toh(query->pkey))))
		return 0;
	return sa_refuse(request, IB_SA_STATUS(REQ_INVALID),
			 "no port in partition 0x%04x has the service's GID", be16toh(query->pkey));
}

static int register_service(struct sa_request *request)
{
	struct ib_service_record *query = sa_query(request);
	struct sa *sa = request->sa;
	struct service *service = look_up(sa, query);
	struct smdb_change change;
	int status;

	if (!sa_gives(request, IB_SERVICE_BY_ID | IB_SERVICE_BY_GID))
		return sa_refuse(request, IB_SA_STATUS(INSUF_COMPS), "it lacks the ID or the GID");
	status = check_change(request, service);
	if (!status)
		status = check_provider(request);
	if (status)
		return status;
	if (!service && (request->client->services >= SA_PORT_SERVICES_MAX ||
			 sa->stats.services >= SA_SERVICES_MAX))
		return sa_refuse(request, IB_SA_STATUS(NO_RESOURCES), "too many services");
	if (!sa_gives(request, IB_SERVICE_BY_LEASE))
		query->lease_s = htobe32(IB_SERVICE_LEASE_FOREVER);
	if (!service && !(service = create(sa, query, request->client)))
		return IB_SA_STATUS(NO_RESOURCES);
	service->record = *query;
	service->expires_ms = 0;
	if (be32toh(query->lease_s) != IB_SERVICE_LEASE_FOREVER)
		set_expiry(sa, service, (uint64_t)be32toh(query->lease_s) * MS_PER_S);
	change = as_change(sa, service, false);
	sa_record_change(sa, &change);
	add_record(request, service);
	return 0;
}

static int remove_service(struct sa_request *request)
{
	struct service *service = look_up(request->sa, sa_query(request));
	int status = check_change(request, service);

	if (status || !service)
		return status ? status : IB_SA_STATUS(NO_RECORDS);
	add_record(request, service);
	discard(request->sa, service);
	return 0;
}

static int find_services(struct sa_request *request)
{
	sa_ignore(request, IB_SERVICE_BY_LEASE);
	request->end_unit = request->sa->services->slot_count;
	return 0;
}

static void list_service(struct sa_request *request, size_t slot)
{
	const struct service *service = request->sa->services->slots[slot];

	if (service && sa_matches(request, &service->record) &&
	    !has_expired(request->sa, service) && may_know(request, &service->record))
		add_record(request, service);
}

const struct sa_record_type sa_service_records = {
	.name = "ServiceRecord",
	.attribute = UMAD_SA_ATTR_SERVICE_REC,
	.size = sizeof(struct ib_service_record),
	.widths =
		(const uint16_t[]){ 64, 128, 16, 16, 32, 128, 512, /* to the name */
				    8,	8,   8,	 8,  8,	 8,   8,   8,  8,  8,  8,  8,  8,  8,  8, 8,
				    16, 16,  16, 16, 16, 16,  16,  16, 32, 32, 32, 32, 64, 64, 0 },
	.find = find_services,
	.list = list_service,
	.set = register_service,
	.remove = remove_service,
};

int sa_services_restore(struct sa *sa, const struct smdb_service *saved)
{
	struct sa_client *requester = sa_client(sa, saved->requester);
	int64_t lease_ms = (int64_t)be32toh(saved->record.lease_s) * MS_PER_S;
	int64_t left_ms = MAX(saved->expires_ms, sa->time.wall_ms) - sa->time.wall_ms;
	struct service *service;

	if (tfind(&saved->record, &sa->services->by_name, compare_names))
		return -EINVAL;
	service = requester ? create(sa, &saved->record, requester) : NULL;
	if (!service)
		return -ENOMEM;
	/* A clock that was set back must not lengthen a lease. */
	if (saved->expires_ms)
		set_expiry(sa, service, (uint64_t)MIN(left_ms, lease_ms));
	return 0;
}

int sa_services_export(const struct sa *sa, struct smdb_batch *batch)
{
	for (size_t i = 0; i < sa->services->slot_count; i++) {
		const struct service *service = sa->services->slots[i];
		struct smdb_change change;

		if (!service || has_expired(sa, service))
			continue;
		change = as_change(sa, service, false);
		if (sa_batch_add(batch, &change))
			return -ENOMEM;
	}
	return 0;
}
