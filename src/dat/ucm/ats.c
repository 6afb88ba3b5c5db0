/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "dat/ucm/ats.h"

#include "base/clock.h"
#include "ib/link.h"
#include "ib/packet.h"
#include "ib/sa.h"
#include "rdma/sa.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define ATS_ID	      UINT64_C(0x10000CE100415453)
#define ATS_NAME      "DAPL Address Translation Service"
#define LISTENER_ID   UINT64_C(0x0257454654550000) /* locally administered; the port is added */
#define LISTENER_NAME "Weft uDAPL ucm listener"

enum {
	ATS_HOST_OFFSET = 12,
	LEASE_S = 300, /* what a killed process published stays for no longer */
	RENEW_S = 100,
	RETRY_S = 2,
	BY_KEY = IB_SERVICE_BY_ID | IB_SERVICE_BY_GID | IB_SERVICE_BY_PKEY,
};

/* In the top bits of a request's number. */
enum purpose {
	PUBLISH,
	WITHDRAW,
	LOOK_UP,
};

#define PURPOSE_SHIFT 30
#define SERIAL_MASK   ((1U << PURPOSE_SHIFT) - 1)

/* Serves every query for one listener that comes while it is under way. */
struct lookup {
	uint64_t key;
	uint32_t id;
	uint16_t port;
	bool has_gid;
	struct list queries;
};

struct ats {
	struct dapl_ia *ia;
	struct rdma_sa sa;
	struct dapl_watch watch;
	struct dapl_timer renewal;
	uint32_t qpn, serial;
	uint16_t pkey;
	union rdma_address host; /* zeros if it has none */
	struct map ports;	 /* those published */
	struct map lookups, lookups_by_id;
	unsigned withdrawing;
};

/* Linux refuses a request that has the number of one which is still outstanding. */
static uint32_t next_id(struct ats *ats, enum purpose purpose)
{
	return (uint32_t)purpose << PURPOSE_SHIFT | (++ats->serial & SERIAL_MASK);
}

static int ask(struct ats *ats, uint32_t id, uint8_t method, uint64_t components,
	       const struct ib_service_record *record)
{
	struct rdma_sa_request request = { id,	       method, UMAD_SA_ATTR_SERVICE_REC,
					   components, record, sizeof(*record) };

	return rdma_sa_send(&ats->sa, &request);
}

static struct ib_service_record own_record(const struct ats *ats, uint64_t id)
{
	struct ib_service_record record = { .id = htobe64(id),
					    .pkey = htobe16(ats->pkey),
					    .lease_s = htobe32(LEASE_S) };

	memcpy(record.gid, &ats->ia->port.gid, sizeof(record.gid));
	return record;
}

static void publish_record(struct ats *ats, const struct ib_service_record *record)
{
	/* From the lease to the last word of data. */
	const uint64_t rest =
		((UINT64_C(1) << 37) - 1) & ~UINT64_C(0xf) & ~(uint64_t)IB_SERVICE_BY_KEY;

	if (ask(ats, next_id(ats, PUBLISH), UMAD_METHOD_SET, BY_KEY | rest, record))
		dapl_timer_start(&ats->ia->loop, &ats->renewal, RETRY_S * NS_PER_S);
}

static void publish_host(struct ats *ats)
{
	struct ib_service_record record = own_record(ats, ATS_ID);

	memcpy(record.name, ATS_NAME, sizeof(ATS_NAME));
	memcpy(record.data8 + ATS_HOST_OFFSET, &ats->host.in.sin_addr, sizeof(struct in_addr));
	dapl_timer_start(&ats->ia->loop, &ats->renewal, RENEW_S * NS_PER_S);
	publish_record(ats, &record);
}

static void publish_listener(struct ats *ats, uint16_t port)
{
	struct ib_service_record record = own_record(ats, LISTENER_ID + port);

	memcpy(record.name, LISTENER_NAME, sizeof(LISTENER_NAME));
	record.data16[0] = htobe16(ats->ia->port.attr.lid);
	record.data32[0] = htobe32(ats->qpn);
	publish_record(ats, &record);
}

void ats_publish_again(struct ats *ats)
{
	if (ats->ports.count)
		publish_host(ats);
	map_for_each (entry, &ats->ports)
		publish_listener(ats, entry->key);
}

static void renew(struct dapl_timer *timer)
{
	ats_publish_again(container_of(timer, struct ats, renewal));
}

static void finish(struct ats *ats, struct lookup *lookup, int status,
		   const union dcm_address *address)
{
	struct ats_query *query;

	map_remove(&ats->lookups, lookup->key);
	map_remove(&ats->lookups_by_id, lookup->id);
	while ((query = list_first(&lookup->queries, struct ats_query, link))) {
		ats_cancel(query);
		query->done(query, status, address);
	}
	free(lookup);
}

/* Each question has a number of its own, since the SA may answer the one before it twice. */
static int ask_for(struct ats *ats, struct lookup *lookup, uint64_t components,
		   const struct ib_service_record *wanted)
{
	map_remove(&ats->lookups_by_id, lookup->id);
	lookup->id = next_id(ats, LOOK_UP);
	return map_put_pointer(&ats->lookups_by_id, lookup->id, lookup)
		       ?: ask(ats, lookup->id, UMAD_METHOD_GET, components, wanted);
}

/* The SA keeps a record's data as it was given. */
static bool names_listener(const struct ib_service_record *record)
{
	uint16_t lid = be16toh(record->data16[0]);
	uint32_t qpn = be32toh(record->data32[0]);

	return lid && lid <= IB_LID_UNICAST_MAX && qpn && qpn < IB_QPN_MULTICAST;
}

static void advance(struct ats *ats, struct lookup *lookup, const struct rdma_sa_answer *answer)
{
	struct ib_service_record found, wanted = { .id = htobe64(LISTENER_ID + lookup->port) };
	union dcm_address address = { .family = AF_INET6 };
	int status = answer->status;

	memcpy(&found, answer->record, sizeof(found));
	if (!status && !lookup->has_gid) {
		lookup->has_gid = true;
		memcpy(wanted.gid, found.gid, sizeof(wanted.gid));
		wanted.pkey = htobe16(ats->pkey);
		status = ask_for(ats, lookup, BY_KEY, &wanted);
		if (!status)
			return;
	}
	if (!status && !names_listener(&found))
		status = -EPROTO;
	address.lid = found.data16[0];
	address.qpn = found.data32[0];
	memcpy(address.gid, found.gid, sizeof(address.gid));
	finish(ats, lookup, status, &address);
}

static void readable(struct dapl_watch *watch)
{
	struct ats *ats = container_of(watch, struct ats, watch);
	struct rdma_sa_answer answer;

	while (rdma_sa_receive(&ats->sa, &answer)) {
		struct lookup *lookup = map_get_pointer(&ats->lookups_by_id, answer.id);

		if (lookup) {
			advance(ats, lookup, &answer);
		} else if (answer.id >> PURPOSE_SHIFT == WITHDRAW) {
			ats->withdrawing -= ats->withdrawing > 0;
		} else if (answer.status) {
			dapl_log(DAPL_LOG_CM | DAPL_LOG_CM_WARNING,
				 "the SA did not take an ATS record: %s", strerror(-answer.status));
			if (answer.status == -ETIMEDOUT)
				dapl_timer_start(&ats->ia->loop, &ats->renewal, RETRY_S * NS_PER_S);
		}
	}
}

static int start(struct ats *ats, struct error *error)
{
	struct dapl_ia *ia = ats->ia;
	__be16 pkey;
	int rc;

	if (ats->sa.fd >= 0)
		return 0;
	if (!ia->settings.use_ats || rdma_port_is_ethernet(&ia->port))
		return error_set(error, -EAFNOSUPPORT, "%s",
				 ia->settings.use_ats ? "Ethernet has no SA" : "DAPL_UCM_ATS is 0");
	if (ibv_query_pkey(ia->port.context, ia->port.number, ia->port.pkey_index, &pkey))
		return error_set(error, -EIO, "cannot read the port's partition key");
	ats->pkey = be16toh(pkey) | 0x8000;
	rc = rdma_sa_open(&ats->sa, &ia->port, error);
	if (rc)
		return rc;
	ats->watch = (struct dapl_watch){ ats->sa.fd, readable };
	rc = dapl_watch_start(&ia->loop, &ats->watch, EPOLLIN);
	if (rc)
		rdma_sa_close(&ats->sa);
	return rc ? error_set(error, rc, "out of memory") : 0;
}

static int find_host(struct ats *ats, struct error *error)
{
	const char *netdev = ats->ia->settings.ucm_netdev;

	if (ats->host.any.sa_family)
		return 0;
	return *netdev ? rdma_netdev_address(netdev, &ats->host, error)
		       : rdma_netdev_default(true, &ats->host, error);
}

void ats_publish(struct ats *ats, uint16_t port)
{
	struct error error;

	if (find_host(ats, &error) || start(ats, &error)) {
		dapl_log(*ats->ia->settings.ucm_netdev ? DAPL_LOG_WARNING : DAPL_LOG_CM,
			 "peers cannot find this listener by IP address: %s", error.message);
		return;
	}
	if (!ats->ports.count)
		publish_host(ats);
	if (!map_put(&ats->ports, port, 0))
		publish_listener(ats, port);
}

/* The host's record is every local process's, and is left to run out. */
void ats_withdraw(struct ats *ats, uint16_t port)
{
	struct ib_service_record record = own_record(ats, LISTENER_ID + port);

	if (map_remove(&ats->ports, port) &&
	    !ask(ats, next_id(ats, WITHDRAW), UMAD_SA_METHOD_DELETE, BY_KEY, &record))
		ats->withdrawing++;
}

bool ats_is_withdrawing(const struct ats *ats)
{
	return ats->withdrawing;
}

static int start_lookup(struct ats *ats, struct in_addr host, uint16_t port, uint64_t key)
{
	struct ib_service_record wanted = { .id = htobe64(ATS_ID), .pkey = htobe16(ats->pkey) };
	struct lookup *lookup = calloc(1, sizeof(*lookup));
	int rc;

	if (!lookup)
		return -ENOMEM;
	lookup->key = key;
	lookup->port = port;
	list_init(&lookup->queries);
	memcpy(wanted.data8 + ATS_HOST_OFFSET, &host, sizeof(host));
	if ((rc = map_put_pointer(&ats->lookups, key, lookup)) ||
	    (rc = ask_for(ats, lookup, IB_SERVICE_BY_ID | IB_SERVICE_BY_PKEY | IB_SERVICE_BY_DATA8,
			  &wanted)))
		finish(ats, lookup, rc, NULL);
	return rc == -ENETDOWN ? -ENETUNREACH : rc;
}

int ats_resolve(struct ats *ats, struct in_addr host, uint16_t port, struct ats_query *query)
{
	uint64_t key = (uint64_t)port << 32 | host.s_addr;
	struct error error;
	int rc;

	if (start(ats, &error)) {
		dapl_log(DAPL_LOG_ERROR,
			 "ucm cannot find a peer by its IP address: %s; pass the "
			 "address that dat_ia_query() gives the peer",
			 error.message);
		return -EAFNOSUPPORT;
	}
	if (!map_get_pointer(&ats->lookups, key) && (rc = start_lookup(ats, host, port, key)))
		return rc;
	list_append(&((struct lookup *)map_get_pointer(&ats->lookups, key))->queries, &query->link);
	query->pending = true;
	return 0;
}

void ats_cancel(struct ats_query *query)
{
	if (query->pending)
		list_remove(&query->link);
	query->pending = false;
}

struct ats *ats_create(struct dapl_ia *ia, uint32_t qpn)
{
	struct ats *ats = calloc(1, sizeof(*ats));

	if (ats)
		*ats = (struct ats){ .ia = ia, .sa.fd = -1, .renewal.expired = renew, .qpn = qpn };
	return ats;
}

void ats_destroy(struct ats *ats)
{
	if (!ats)
		return;
	dapl_timer_stop(&ats->ia->loop, &ats->renewal);
	map_for_each (entry, &ats->lookups)
		free((void *)entry->value);
	map_clear(&ats->lookups);
	map_clear(&ats->lookups_by_id);
	map_clear(&ats->ports);
	rdma_sa_close(&ats->sa);
	free(ats);
}
