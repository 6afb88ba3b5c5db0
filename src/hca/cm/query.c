/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/cm/query.h"

#include <errno.h>

/* Makes librdmacm find the adapter by its GUID. */
#define NO_DEVICE_INDEX UINT32_MAX

enum {
	SELECTOR_EXACTLY = 2
};

/* Newer kernels have lengthened some responses; a caller may leave room for only `least`. */
static int respond(void *response, size_t room, const void *value, size_t size, size_t least)
{
	if (room < least)
		return -ENOSPC;
	memcpy(response, value, MIN(room, size));
	return 0;
}

static union cm_address as_ib_address(const union cm_address *address, const union ibv_gid *gid,
				      __be16 pkey)
{
	union cm_address ib = { .ib = { .sib_family = AF_IB, .sib_pkey = pkey } };

	if (address->any.sa_family == AF_IB)
		return *address;
	memcpy(&ib.ib.sib_addr, gid, sizeof(*gid));
	return ib;
}

static int query_addresses(const struct cm_description *id, bool as_gids, void *response,
			   size_t room)
{
	union cm_address source = id->source, destination = id->destination;
	struct rdma_ucm_query_addr_resp answer = { .node_guid = id->node_guid,
						   .port_num = id->port_number,
						   .pkey = id->path.pkey,
						   .ibdev_index = NO_DEVICE_INDEX };

	if (as_gids) {
		source = as_ib_address(&source, &id->path.sgid, id->path.pkey);
		destination = as_ib_address(&destination, &id->path.dgid, id->path.pkey);
	}
	answer.src_size = cm_address_size(&source);
	answer.dst_size = cm_address_size(&destination);
	memcpy(&answer.src_addr, &source, answer.src_size);
	memcpy(&answer.dst_addr, &destination, answer.dst_size);
	return respond(response, room, &answer, sizeof(answer),
		       offsetof(struct rdma_ucm_query_addr_resp, ibdev_index));
}

static int query_path(const struct cm_description *id, void *response, size_t room)
{
	struct {
		uint32_t count, reserved;
		struct ib_path_rec_data path;
	} answer = { .count = id->has_path,
		     .path.flags = IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL };

	memcpy(answer.path.path_rec, &id->path, sizeof(answer.path.path_rec));
	return respond(response, room, &answer, sizeof(answer),
		       sizeof(struct rdma_ucm_query_path_resp));
}

static int query_route(const struct cm_description *id, void *response, size_t room)
{
	const struct ibv_path_record *path = &id->path;
	struct rdma_ucm_query_route_resp answer = {
		.node_guid = id->node_guid,
		.ib_route[0] = { .dlid = path->dlid,
				 .slid = path->slid,
				 .flow_label = htobe32(cm_path_flow_label(path)),
				 .reversible = id->has_path,
				 .mtu = cm_selected(path->mtu),
				 .pkey = path->pkey,
				 .hop_limit = cm_path_hop_limit(path),
				 .traffic_class = path->tclass,
				 .numb_path = id->has_path,
				 .sl = cm_path_sl(path),
				 .mtu_selector = SELECTOR_EXACTLY,
				 .rate_selector = SELECTOR_EXACTLY,
				 .rate = cm_selected(path->rate),
				 .packet_life_time_selector = SELECTOR_EXACTLY,
				 .packet_life_time = cm_selected(path->packetlifetime) },
		.src_addr = id->source.v6,
		.dst_addr = id->destination.v6,
		.num_paths = id->has_path,
		.port_num = id->port_number,
		.ibdev_index = NO_DEVICE_INDEX,
	};

	memcpy(answer.ib_route[0].dgid, &path->dgid, sizeof(path->dgid));
	memcpy(answer.ib_route[0].sgid, &path->sgid, sizeof(path->sgid));
	return respond(response, room, &answer, sizeof(answer),
		       offsetof(struct rdma_ucm_query_route_resp, ibdev_index));
}

static void attributes_for_init(const struct cm_description *id, struct ib_uverbs_qp_attr *attr)
{
	attr->qp_attr_mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			      (id->qp_type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	attr->pkey_index = id->pkey_index;
	attr->port_num = id->port_number;
	attr->qkey = id->qkey;
	if (id->has_terms)
		attr->qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
	if (id->has_terms && id->terms.responder_resources)
		attr->qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
}

static void attributes_for_rtr(const struct cm_description *id, struct ib_uverbs_qp_attr *attr)
{
	attr->qp_attr_mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	if (id->qp_type == IBV_QPT_RC)
		attr->qp_attr_mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	attr->ah_attr = cm_path_address(id, &id->path);
	attr->path_mtu = cm_selected(id->path.mtu);
	attr->dest_qp_num = id->terms.remote_qpn;
	attr->rq_psn = id->terms.receive_psn;
	attr->max_dest_rd_atomic = id->terms.responder_resources;
}

static void attributes_for_rts(const struct cm_description *id, struct ib_uverbs_qp_attr *attr)
{
	attr->qp_attr_mask |= IBV_QP_SQ_PSN;
	if (id->qp_type == IBV_QPT_RC)
		attr->qp_attr_mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				      IBV_QP_MAX_QP_RD_ATOMIC;
	attr->sq_psn = id->terms.send_psn;
	attr->timeout = id->terms.ack_timeout;
	attr->retry_cnt = id->terms.retries;
	attr->rnr_retry = id->terms.rnr_retries;
	attr->max_rd_atomic = id->terms.initiator_depth;
}

static int query_qp_attributes(const struct cm_description *id, uint32_t state, void *response,
			       size_t room)
{
	struct ib_uverbs_qp_attr attr = { .qp_attr_mask = IBV_QP_STATE, .qp_state = state };

	if (!id->node_guid || state > IBV_QPS_ERR)
		return -EINVAL;
	if (state == IBV_QPS_INIT || !id->has_terms)
		attributes_for_init(id, &attr);
	else if (state == IBV_QPS_RTR)
		attributes_for_rtr(id, &attr);
	else if (state == IBV_QPS_RTS)
		attributes_for_rts(id, &attr);
	else
		return -EINVAL;
	return respond(response, room, &attr, sizeof(attr), sizeof(attr));
}

int cm_answer_query(const struct cm_description *id, unsigned operation,
		    const union cm_command *command, void *response, size_t room)
{
	if (operation == RDMA_USER_CM_CMD_INIT_QP_ATTR)
		return query_qp_attributes(id, command->init_qp_attr.qp_state, response, room);
	if (operation == RDMA_USER_CM_CMD_QUERY_ROUTE)
		return query_route(id, response, room);
	switch (command->query.option) {
	case RDMA_USER_CM_QUERY_ADDR:
		return query_addresses(id, false, response, room);
	case RDMA_USER_CM_QUERY_GID:
		return query_addresses(id, true, response, room);
	case RDMA_USER_CM_QUERY_PATH:
		return query_path(id, response, room);
	default:
		return -ENOSYS;
	}
}
