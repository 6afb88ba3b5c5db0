/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "dat/wire/message.h"

#include "rdma/qp.h"

#include <errno.h>
#include <string.h>

enum {
	FIRST_PSN = 1,
	QPN_MAX = 0xffffff,
};

int dcm_open_port(struct dapl_ia *ia, const char *device, unsigned port, struct error *error)
{
	int rc = dapl_ia_open_port(ia, device, port, error);

	if (!rc && dapl_ia_is_iwarp(ia))
		return error_set(error, -ENODEV, "%s is an iWARP adapter, which needs cma", device);
	return rc;
}

union dcm_address dcm_own_address(const struct dapl_ia *ia)
{
	union dcm_address address = { .lid = htons(ia->port.attr.lid) };

	memcpy(address.gid, &ia->port.gid, sizeof(address.gid));
	return address;
}

void dcm_describe(struct dcm_message *message, enum dcm_op op, const struct dapl_link *link)
{
	const struct dapl_ep *ep = link->ep;

	*message = (struct dcm_message){
		.version = htons(DCM_VERSION),
		.op = htons(op),
		.data_size = htons(link->sent.size),
		.reads_in = ep ? ep->attr.max_rdma_read_in : 0,
		.mtu = dapl_ia_mtu(link->ia),
		.source = dcm_own_address(link->ia),
	};
	message->source.qpn = ep ? htonl(ep->qp->qp_num) : 0;
	message->source.qp_type = link->datagram ? IBV_QPT_UD : IBV_QPT_RC;
	memcpy(message->data, link->sent.bytes, link->sent.size);
}

bool dcm_names_queue_pair(const struct dcm_message *message)
{
	uint32_t qpn = ntohl(message->source.qpn);

	return qpn && qpn <= QPN_MAX &&
	       (message->source.qp_type == IBV_QPT_RC || dcm_is_datagram(message));
}

struct rdma_path dcm_path(const struct dapl_ia *ia, DAT_QOS qos, const union dcm_address *peer)
{
	const struct dapl_settings *settings = &ia->settings;
	struct rdma_path path = {
		.lid = rdma_port_is_ethernet(&ia->port) ? 0 : ntohs(peer->lid),
		.service_level = dapl_ia_service_level(ia, qos, settings->service_level),
		.hop_limit = settings->hop_limit,
		.traffic_class = settings->traffic_class,
		.global = settings->global_routing,
	};

	memcpy(&path.gid, peer->gid, sizeof(path.gid));
	return path;
}

int dcm_connect(struct dapl_link *link, const struct dcm_message *peer)
{
	const struct dapl_settings *settings = &link->ia->settings;
	const DAT_EP_ATTR *attr = &link->ep->attr;
	unsigned version = ntohs(peer->version);
	enum ibv_mtu mtu = version >= DCM_VERSION && peer->mtu ? peer->mtu : IBV_MTU_2048;
	struct rdma_rc_link plan = {
		.path = dcm_path(link->ia, link->qos, &peer->source),
		.peer_qpn = ntohl(peer->source.qpn),
		.send_psn = FIRST_PSN,
		.receive_psn = FIRST_PSN,
		.mtu = MIN(mtu, dapl_ia_mtu(link->ia)),
		.reads_in = attr->max_rdma_read_in,
		.reads_out = version >= DCM_VERSION_READS
				     ? MIN(attr->max_rdma_read_out, peer->reads_in)
				     : attr->max_rdma_read_out,
		.ack_timer = settings->ack_timer,
		.ack_retries = settings->ack_retries,
		.rnr_timer = settings->rnr_timer,
		.rnr_retries = settings->rnr_retries,
	};
	int rc;

	if (!dcm_names_queue_pair(peer) || dcm_is_datagram(peer) != link->datagram)
		return -EPROTO;
	rc = link->datagram ? 0 : rdma_rc_connect(link->ep->qp, &link->ia->port, &plan);
	if (rc)
		dapl_log(DAPL_LOG_WARNING, "cannot connect to queue pair %#x at LID %#x: %s",
			 plan.peer_qpn, plan.path.lid, strerror(-rc));
	return rc;
}

void dcm_finish(struct dapl_link *link, const struct dcm_message *peer)
{
	struct rdma_path path = dcm_path(link->ia, link->qos, &peer->source);

	if (link->datagram)
		dapl_link_resolved(link, &path, ntohl(peer->source.qpn));
	else
		dapl_link_established(link);
}
