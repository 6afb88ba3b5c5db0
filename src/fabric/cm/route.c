/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * On hardware the partition follows from the IPoIB interface that holds the address. A port here
 * has one address, so we ask the SA about each of the port's P_Keys until one gives a path.
 */
#include "fabric/cm/cm.h"

#include "ib/sa.h"

int cm_use_path(struct cm_id *id, const struct ibv_path_record *path)
{
	int pkey_index = cm_port_pkey_index(id->port, be16toh(path->pkey));
	const struct fabric_port *port = id->port->state;

	if (pkey_index < 0)
		return -EINVAL;
	id->shown.path = *path;
	id->shown.path.pkey = htobe16(port->pkeys[pkey_index]);
	id->shown.pkey_index = (uint16_t)pkey_index;
	id->shown.path_bits = (uint8_t)(be16toh(path->slid) & ((1U << port->lmc) - 1));
	id->shown.has_path = true;
	return 0;
}

/* An AF_IB address may name its partition. */
static bool may_use(const struct cm_id *id, uint16_t pkey)
{
	const union cm_address *destination = &id->shown.destination;
	uint16_t named =
		destination->any.sa_family == AF_IB ? be16toh(destination->ib.sib_pkey) : 0;

	return ib_pkey_match(pkey, (named ? named : pkey) | IB_PKEY_FULL);
}

static int ask_for_path(struct cm_id *id, uint16_t pkey)
{
	struct ibv_path_record record = {
		.service_id = htobe64(cm_service_id(id, &id->shown.destination)),
		.dgid = id->shown.path.dgid,
		.sgid = id->shown.path.sgid,
		.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1,
		.pkey = htobe16(pkey),
	};
	struct cm_sa_request request = {
		.method = UMAD_METHOD_GET,
		.attribute = UMAD_SA_ATTR_PATH_REC,
		.components = IB_PATH_BY_SERVICE_ID | IB_PATH_BY_DGID | IB_PATH_BY_SGID |
			      IB_PATH_BY_REVERSIBLE | IB_PATH_BY_COUNT | IB_PATH_BY_PKEY,
		.record = &record,
		.size = sizeof(record),
		.timeout_ms = id->route_timeout_ms,
	};

	if (id->tos && id->shown.source.any.sa_family == AF_INET) {
		record.qosclass_sl = htobe16((uint16_t)(id->tos << 4));
		request.components |= IB_PATH_BY_QOS_CLASS;
	} else if (id->tos) {
		record.tclass = id->tos;
		request.components |= IB_PATH_BY_TRAFFIC_CLASS;
	}
	return cm_sa_ask(id->port, &request, &id->route_query);
}

/* Returns -EINVAL, as the SA's refusal does, when no key is left to try. */
static int try_next_pkey(struct cm_id *id)
{
	while (id->next_pkey_index < FABRIC_PKEYS) {
		uint16_t pkey = id->port->state->pkeys[id->next_pkey_index++];

		if (may_use(id, pkey))
			return ask_for_path(id, pkey);
	}
	return -EINVAL;
}

static void fail(struct cm_id *id, int status)
{
	if (status == -EINVAL)
		cm_explain(id, "the subnet manager has no path to the peer in any of this port's "
			       "partitions");
	else if (status == -ETIMEDOUT || status == -ECONNREFUSED)
		cm_explain(id, "no subnet manager answered the path query at LID %u",
			   id->port->state->sm_lid);
	else
		cm_explain(id, "the path query failed: %s", strerror(-status));
	id->state = CM_ID_ADDRESS_RESOLVED;
	cm_event_post(id, CM_EVENT_ROUTE_ERROR, cm_sa_event_status(status));
}

static void on_answer(struct cm_sa_query *query, int status, const void *record)
{
	struct cm_id *id = container_of(query, struct cm_id, route_query);
	struct ibv_path_record path;

	if (!status) {
		memcpy(&path, record, sizeof(path));
		status = cm_use_path(id, &path);
	}
	if (!status) {
		id->state = CM_ID_ROUTE_RESOLVED;
		cm_event_post(id, CM_EVENT_ROUTE_RESOLVED, 0);
		return;
	}
	if (status == -EINVAL)
		status = try_next_pkey(id);
	if (status)
		fail(id, status);
}

int cm_resolve_route(struct cm_id *id, uint32_t timeout_ms)
{
	int rc;

	if (id->state != CM_ID_ADDRESS_RESOLVED)
		return -EINVAL;
	id->state = CM_ID_ROUTE_QUERY;
	id->route_query.done = on_answer;
	id->route_timeout_ms = timeout_ms;
	id->next_pkey_index = 0;
	rc = try_next_pkey(id);
	if (rc)
		fail(id, rc);
	return 0;
}
