/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The FABRIC_CM service, which carries the kernel's rdma_cm commands to the daemon.
 *
 * A file's descriptor is one end of a socket pair. Events wait in the daemon, which sends one
 * byte whenever the file's queue stops being empty. When a command empties the queue, its reply
 * tells the caller to take that byte. So poll, select and epoll tell the truth unaided.
 *
 * A reply also describes the id that it concerns. librdmacm follows most commands and events with
 * several queries, and the library answers those from the description without asking again.
 */
#pragma once

#include "base/util.h"

#include <infiniband/ib.h>
#include <infiniband/sa.h>
#include <netinet/in.h>
#include <rdma/rdma_user_cm.h>
#include <string.h>

/* Besides these, every RDMA_USER_CM_CMD_* that changes something is an operation. */
enum {
	CM_OP_OPEN = 32, /* nothing -> the file's uint32_t handle, and its descriptor */
	CM_OP_DESCRIBE,	 /* with `id` */
};

enum {
	CM_OPTION_MAX = 4 * sizeof(struct ib_path_rec_data)
};

union cm_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
	struct sockaddr_ib ib;
};

/* 0 for a family that rdma_cm does not know. */
static inline uint16_t cm_address_size(const union cm_address *address)
{
	switch (address->any.sa_family) {
	case AF_INET:
		return sizeof(address->v4);
	case AF_INET6:
		return sizeof(address->v6);
	case AF_IB:
		return sizeof(address->ib);
	default:
		return 0;
	}
}

union cm_command {
	uint32_t id;
	struct rdma_ucm_create_id create_id;
	struct rdma_ucm_destroy_id destroy_id; /* also leaves a multicast group */
	struct rdma_ucm_bind_ip bind_ip;
	struct rdma_ucm_bind bind;
	struct rdma_ucm_resolve_ip resolve_ip;
	struct rdma_ucm_resolve_addr resolve_addr;
	struct rdma_ucm_resolve_route resolve_route;
	struct rdma_ucm_query query;
	struct rdma_ucm_connect connect;
	struct rdma_ucm_listen listen;
	struct rdma_ucm_accept accept;
	struct rdma_ucm_reject reject;
	struct rdma_ucm_disconnect disconnect;
	struct rdma_ucm_init_qp_attr init_qp_attr;
	struct rdma_ucm_notify notify;
	struct rdma_ucm_join_ip_mcast join_ip;
	struct rdma_ucm_join_mcast join;
	struct rdma_ucm_get_event get_event;
	struct rdma_ucm_migrate_id migrate_id; /* with a file's handle as `fd` */
	struct {
		struct rdma_ucm_set_option set_option;
		uint8_t option_value[CM_OPTION_MAX];
	};
};

struct cm_request {
	uint32_t file;
	uint32_t reserved;
	union cm_command command;
};

/* What the two ends have agreed about their queue pairs, from this end's side. */
struct cm_terms {
	uint32_t remote_qpn;
	uint32_t send_psn, receive_psn;
	uint8_t responder_resources, initiator_depth;
	uint8_t retries, rnr_retries;
	uint8_t ack_timeout;
};

struct cm_description {
	uint64_t version; /* rises with every description that the daemon gives */
	uint32_t id;	  /* 0 if the reply concerns none */
	uint32_t qkey;
	union cm_address source, destination;
	__be64 node_guid; /* 0 until the id has an adapter */
	uint8_t port_number;
	uint8_t path_bits;
	uint8_t qp_type;
	uint16_t pkey_index;
	bool has_path; /* otherwise `path` holds only the GIDs and the P_Key known so far */
	bool has_terms;
	struct ibv_path_record path;
	struct cm_terms terms;
};

struct cm_reply {
	struct cm_description description;
	bool emptied;	     /* the queue of the request's file */
	bool emptied_former; /* that of the file which an id has migrated from */
	union {
		uint32_t number; /* a new handle, or how many events an id has had */
		struct rdma_ucm_event_resp event;
	} response;
};

static inline uint8_t cm_path_sl(const struct ibv_path_record *path)
{
	return be16toh(path->qosclass_sl) & 0xf;
}

static inline uint32_t cm_path_flow_label(const struct ibv_path_record *path)
{
	return be32toh(path->flowlabel_hoplimit) >> 8 & 0xfffff;
}

static inline uint8_t cm_path_hop_limit(const struct ibv_path_record *path)
{
	return (uint8_t)be32toh(path->flowlabel_hoplimit);
}

/* A record's MTU, rate or packet lifetime, without its selector. */
static inline uint8_t cm_selected(uint8_t field)
{
	return field & 0x3f;
}

/* The address of the far end of `path`, as seen from an id's port. */
static inline struct ib_uverbs_ah_attr cm_path_address(const struct cm_description *id,
						       const struct ibv_path_record *path)
{
	struct ib_uverbs_ah_attr address = {
		.grh = { .flow_label = cm_path_flow_label(path),
			 .hop_limit = cm_path_hop_limit(path),
			 .traffic_class = path->tclass },
		.dlid = be16toh(path->dlid),
		.sl = cm_path_sl(path),
		.src_path_bits = id->path_bits,
		.static_rate = cm_selected(path->rate),
		.is_global = cm_path_hop_limit(path) > 1,
		.port_num = id->port_number,
	};

	memcpy(address.grh.dgid, path->dgid.raw, sizeof(address.grh.dgid));
	return address;
}
