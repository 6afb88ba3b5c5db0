/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/cm/cm.h"

#include <infiniband/umad_sa.h>
#include <infiniband/umad_sa_mcm.h>
#include <stdlib.h>

enum {
	JOIN_TIMEOUT_MS = 12000,
	LINK_LOCAL_GROUP = 0xff12,
	SIGNATURE_IPV4 = 0x401b,
	SIGNATURE_IPV6 = 0x601b,
	SIGNATURE_ASSIGNED = 0xa01b, /* by the SA */
	UDP_MARK_BYTE = 3, /* of the signature; keeps RDMA_PS_UDP's groups apart from IPoIB's */
};

#define MEMBERSHIP                                                                                 \
	(UMAD_SA_MCM_COMP_MASK_MGID | UMAD_SA_MCM_COMP_MASK_PORT_GID |                             \
	 UMAD_SA_MCM_COMP_MASK_JOIN_STATE)

/* With these the SA creates the group if it must. */
#define CREATION                                                                                   \
	(MEMBERSHIP | UMAD_SA_MCM_COMP_MASK_PKEY | UMAD_SA_MCM_COMP_MASK_QKEY |                    \
	 UMAD_SA_MCM_COMP_MASK_SL | UMAD_SA_MCM_COMP_MASK_FLOW_LABEL |                             \
	 UMAD_SA_MCM_COMP_MASK_TCLASS)

#define SAME_LINK                                                                                  \
	(UMAD_SA_MCM_COMP_MASK_RATE_SEL | UMAD_SA_MCM_COMP_MASK_RATE |                             \
	 UMAD_SA_MCM_COMP_MASK_MTU_SEL | UMAD_SA_MCM_COMP_MASK_MTU |                               \
	 UMAD_SA_MCM_COMP_MASK_HOP_LIMIT)

/* The MGID for an address, as RFC 4391 maps it. Zero, for a wildcard, asks the SA to choose. */
static void map_group(const struct cm_id *id, const union cm_address *group, uint8_t mgid[16])
{
	struct in6_addr gid = group->v6.sin6_addr;
	uint16_t signature = SIGNATURE_IPV6;

	if (group->any.sa_family == AF_IB) {
		memcpy(mgid, &group->ib.sib_addr, sizeof(gid));
		return;
	}
	if (group->any.sa_family == AF_INET) {
		gid = (struct in6_addr){ .s6_addr32[3] =
						 group->v4.sin_addr.s_addr & htonl(0x0fffffff) };
		signature = SIGNATURE_IPV4;
	}
	if (!IN6_IS_ADDR_UNSPECIFIED(&gid) && gid.s6_addr16[1] != htons(SIGNATURE_ASSIGNED)) {
		gid.s6_addr16[0] = htons(LINK_LOCAL_GROUP);
		gid.s6_addr16[1] = htons(signature);
		gid.s6_addr16[2] = id->shown.path.pkey | htons(IB_PKEY_FULL);
		if (id->port_space == RDMA_PS_UDP)
			gid.s6_addr[UDP_MARK_BYTE] = 1;
	}
	memcpy(mgid, &gid, sizeof(gid));
}

/* `like` is the group whose quality of service a new one gets, or NULL. */
static int ask(struct cm_member *member, uint8_t method, uint64_t components,
	       const struct umad_sa_mcmember_record *like, struct cm_sa_query *query)
{
	const struct cm_id *id = member->id;
	struct umad_sa_mcmember_record record = like ? *like : (typeof(record)){ 0 };
	const struct cm_sa_request request = { .method = method,
					       .attribute = UMAD_SA_ATTR_MCMEMBER_REC,
					       .components = components,
					       .record = &record,
					       .size = sizeof(record),
					       .timeout_ms = JOIN_TIMEOUT_MS };

	record.qkey = htobe32(id->shown.qkey);
	record.pkey = id->shown.path.pkey | htobe16(IB_PKEY_FULL);
	record.scope_state = member->join_state;
	memcpy(record.mgid, member->mgid, sizeof(record.mgid));
	memcpy(record.portgid, id->shown.path.sgid.raw, sizeof(record.portgid));
	return cm_sa_ask(id->port, &request, query);
}

static struct cm_event *post(struct cm_member *member, enum cm_event_type type, int status)
{
	struct cm_event *event = cm_event_post(member->id, type, status);

	if (event) {
		event->member = member;
		event->response.uid = member->uid;
		event->response.id = member->handle;
	}
	return event;
}

static void describe_group(const struct cm_id *id, const struct umad_sa_mcmember_record *record,
			   struct rdma_ucm_ud_param *group)
{
	struct ib_uverbs_ah_attr *address = &group->ah_attr;

	group->qp_num = IB_QPN_MULTICAST;
	group->qkey = be32toh(record->qkey);
	*address = (struct ib_uverbs_ah_attr){ .grh.traffic_class = record->tclass,
					       .dlid = be16toh(record->mlid),
					       .static_rate = cm_selected(record->rate),
					       .is_global = true,
					       .port_num = id->shown.port_number };
	memcpy(address->grh.dgid, record->mgid, sizeof(record->mgid));
	umad_sa_mcm_get_sl_flow_hop(record->sl_flow_hop, &address->sl, &address->grh.flow_label,
				    &address->grh.hop_limit);
}

static void on_joined(struct cm_sa_query *query, int status, const void *answer)
{
	struct cm_member *member = container_of(query, struct cm_member, query);
	struct umad_sa_mcmember_record record;
	struct cm_event *event;

	if (status) {
		cm_explain(member->id, "%s",
			   status == -EINVAL ? "the subnet manager refused a multicast join"
					     : "no subnet manager answered a multicast join");
		post(member, CM_EVENT_MULTICAST_ERROR, cm_sa_event_status(status));
		return;
	}
	memcpy(&record, answer, sizeof(record));
	memcpy(member->mgid, record.mgid, sizeof(member->mgid));
	member->joined = true;
	event = post(member, CM_EVENT_MULTICAST_JOIN, 0);
	if (event)
		describe_group(member->id, &record, &event->response.param.ud);
}

/* A partition need not have a broadcast group, so a refusal is no failure. */
static void on_broadcast_group(struct cm_sa_query *query, int status, const void *answer)
{
	struct cm_member *member = container_of(query, struct cm_member, query);
	uint64_t components = CREATION;
	struct umad_sa_mcmember_record like = { 0 };

	if (!status) {
		memcpy(&like, answer, sizeof(like));
		if (member->id->port_space == RDMA_PS_IPOIB)
			components |= SAME_LINK;
	}
	query->done = on_joined;
	if (!status || status == -EINVAL)
		status = ask(member, UMAD_METHOD_SET, components, &like, query);
	if (status)
		on_joined(query, status, NULL);
}

/* Linux models a new group on IPoIB's broadcast group, and the SA may insist on that. */
static int ask_for_broadcast_group(struct cm_member *member)
{
	const struct in6_addr mgid = {
		.s6_addr16 = { htons(LINK_LOCAL_GROUP), htons(SIGNATURE_IPV4),
			       member->id->shown.path.pkey | htons(IB_PKEY_FULL), [6] = UINT16_MAX,
			       UINT16_MAX },
	};
	const struct cm_sa_request request = { .method = UMAD_METHOD_GET,
					       .attribute = UMAD_SA_ATTR_MCMEMBER_REC,
					       .components = UMAD_SA_MCM_COMP_MASK_MGID,
					       .record = &mgid, /* a record starts with it */
					       .size = sizeof(mgid),
					       .timeout_ms = JOIN_TIMEOUT_MS };

	member->query.done = on_broadcast_group;
	return cm_sa_ask(member->id->port, &request, &member->query);
}

static void free_member(struct cm_member *member)
{
	list_remove(&member->id_link);
	list_remove(&member->port_link);
	map_remove(&member->id->cm->members, member->handle);
	free(member);
}

int cm_join(struct cm_id *id, const union cm_address *group, bool send_only, uint64_t uid,
	    uint32_t *handle)
{
	struct cm_member *member;
	int rc;

	if (!id->port || id->shown.qp_type != IBV_QPT_UD || !cm_address_size(group) ||
	    (id->state != CM_ID_BOUND && id->state != CM_ID_ADDRESS_RESOLVED))
		return -EINVAL;
	member = malloc(sizeof(*member));
	if (!member)
		return -ENOMEM;
	*member = (struct cm_member){
		.id = id,
		.handle = cm_new_handle(id->cm, &id->cm->members),
		.uid = uid,
		.join_state = send_only ? UMAD_SA_MCM_JOIN_STATE_SEND_ONLY_FULL_MEMBER
					: UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER,
	};
	map_group(id, group, member->mgid);
	list_append(&id->members, &member->id_link);
	list_append(&id->port->members, &member->port_link);
	rc = map_put_pointer(&id->cm->members, member->handle, member);
	if (!rc)
		rc = ask_for_broadcast_group(member);
	if (rc)
		free_member(member);
	else
		*handle = member->handle;
	return rc;
}

/* The SA knows only ports, so the last of a port's members leaves for them all. */
static bool is_last_on_port(const struct cm_member *member)
{
	list_for_each (struct cm_member, other, &member->id->port->members, port_link)
		if (other != member && other->join_state == member->join_state &&
		    !memcmp(other->mgid, member->mgid, sizeof(member->mgid)))
			return false;
	return true;
}

void cm_leave(struct cm_member *member)
{
	list_for_each_safe (struct cm_event, event, &member->id->events, id_link)
		if (event->member == member)
			cm_event_drop(event);
	cm_sa_cancel(member->id->port, &member->query);
	if (is_last_on_port(member))
		ask(member, UMAD_SA_METHOD_DELETE, MEMBERSHIP, NULL, NULL);
	free_member(member);
}

void cm_memberships_lost(struct cm_port *port)
{
	list_for_each (struct cm_member, member, &port->members, port_link) {
		if (member->joined)
			post(member, CM_EVENT_MULTICAST_ERROR, -ENETRESET);
		member->joined = false;
	}
}
