/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "mix/channel.h"

#include "base/clock.h"
#include "base/random.h"
#include "rdma/qp.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/random.h>

enum {
	PSN_MASK = 0xffffff,
	READS_MAX = 16,
	ACK_TIMER = 18, /* about a second */
	RNR_TIMER = 12,
	RETRIES = 7,
};

uint32_t mix_secret(void)
{
	uint32_t bits;

	if (getrandom(&bits, sizeof(bits), 0) != sizeof(bits))
		bits = random_mix(clock_now_ns());
	return bits;
}

static int create(struct ibv_qp **out, const struct rdma_port *port, struct ibv_pd *pd,
		  struct ibv_cq *cq, struct ibv_qp_cap cap)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = cq, .recv_cq = cq, .cap = cap, .qp_type = IBV_QPT_RC, .sq_sig_all = 1
	};

	*out = ibv_create_qp(pd, &attr);
	if (!*out)
		return errno ? -errno : -ENOMEM;
	return rdma_rc_init(*out, port);
}

int mix_channels_create(struct mix_channels *channels, const struct rdma_port *port,
			struct ibv_pd *pd, struct ibv_cq *cq, const struct ibv_qp_cap *cap)
{
	struct ibv_qp_cap out = { cap->max_send_wr, 1, cap->max_send_sge, 1, cap->max_inline_data };
	struct ibv_qp_cap in = { 1, cap->max_recv_wr, 1, cap->max_recv_sge, 0 };
	int rc = cap->max_send_wr ? create(&channels->send, port, pd, cq, out) : 0;

	/* No query gives an adapter's limit on inline data. */
	if (rc && !channels->send && out.max_inline_data) {
		out.max_inline_data = 0;
		rc = create(&channels->send, port, pd, cq, out);
	}
	if (!rc && cap->max_recv_wr)
		rc = create(&channels->receive, port, pd, cq, in);
	channels->inline_bytes = out.max_inline_data;
	channels->psn = mix_secret() & PSN_MASK;
	if (rc)
		mix_channels_destroy(channels);
	return rc;
}

void mix_channels_describe(const struct mix_channels *channels, struct mix_offer *offer)
{
	if (channels->send) {
		offer->send_qpn = htobe32(channels->send->qp_num);
		offer->psn = htobe32(channels->psn);
	}
	if (channels->receive)
		offer->receive_qpn = htobe32(channels->receive->qp_num);
}

static int connect_one(struct ibv_qp *qp, const struct rdma_port *port, struct rdma_rc_link *link,
		       __be32 peer_qpn)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .pkey_index = port->pkey_index };

	if (!qp)
		return 0;
	if (port->pkey_index && ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX))
		return -EINVAL;
	link->peer_qpn = be32toh(peer_qpn);
	return rdma_rc_connect(qp, port, link);
}

int mix_channels_connect(struct mix_channels *channels, const struct rdma_port *port,
			 const struct mix_route *route, const struct mix_offer *peer)
{
	struct rdma_port source = *port;
	struct rdma_rc_link link = {
		.path = { .lid = route->lid,
			  .service_level = route->service_level,
			  .hop_limit = route->hop_limit,
			  .traffic_class = route->traffic_class,
			  .global = route->global },
		.send_psn = channels->psn,
		.receive_psn = be32toh(peer->psn),
		.mtu = route->mtu,
		.reads_in = MIN(port->limits.max_qp_rd_atom, READS_MAX),
		.reads_out = MIN(port->limits.max_qp_init_rd_atom, READS_MAX),
		.ack_timer = ACK_TIMER,
		.ack_retries = RETRIES,
		.rnr_timer = RNR_TIMER,
		.rnr_retries = RETRIES,
	};
	int rc;

	memcpy(&link.path.gid, route->gid, sizeof(route->gid));
	source.gid_index = route->gid_index;
	source.pkey_index = route->pkey_index;
	rc = connect_one(channels->receive, &source, &link, peer->send_qpn);
	return rc ? rc : connect_one(channels->send, &source, &link, peer->receive_qpn);
}

void mix_channels_destroy(struct mix_channels *channels)
{
	if (channels->send)
		ibv_destroy_qp(channels->send);
	if (channels->receive)
		ibv_destroy_qp(channels->receive);
	channels->send = channels->receive = NULL;
}

int mix_cq_reserve(struct ibv_cq *cq, size_t entries)
{
	if (entries <= (size_t)cq->cqe || !ibv_resize_cq(cq, (int)(2 * entries)))
		return 0;
	return ibv_resize_cq(cq, (int)entries) ? -ENOMEM : 0;
}

struct ibv_cq *mix_cq_create(struct ibv_context *context, size_t entries)
{
	struct ibv_comp_channel *channel = ibv_create_comp_channel(context);
	struct ibv_cq *cq = NULL;
	int cause;

	if (!channel)
		return NULL;
	if (!rdma_set_nonblocking(channel->fd))
		cq = ibv_create_cq(context, (int)entries, NULL, channel, 0);
	cause = errno;
	if (!cq)
		ibv_destroy_comp_channel(channel);
	errno = cause;
	return cq;
}

void mix_cq_destroy(struct ibv_cq *cq)
{
	struct ibv_comp_channel *channel = cq ? cq->channel : NULL;

	if (!cq)
		return;
	ibv_destroy_cq(cq);
	ibv_destroy_comp_channel(channel);
}
