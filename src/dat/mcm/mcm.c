/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* libdaplomcm: opening and closing an adapter, and listening. */
#include "dat/mcm/mcm.h"

#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>

enum {
	FIRST_CQ_SIZE = 256,
	OBJECTS_MAX = 1 << 20,
	WORK_MAX = 1 << 16,
	MESSAGE_MAX = 1 << 30,
};

static void agent_ready(struct dapl_watch *watch)
{
	mix_agent_work(container_of(watch, struct mcm, agent_watch)->agent);
}

/* The port, as the proxy has described it. */
static void borrow_port(struct rdma_port *port, const struct mix_welcome *welcome)
{
	*port = (struct rdma_port){ .number = welcome->port,
				    .limits = { .node_guid = welcome->node_guid,
						.vendor_id = welcome->vendor },
				    .attr = { .state = welcome->port_state,
					      .active_mtu = welcome->mtu,
					      .link_layer = welcome->link_layer,
					      .lid = welcome->lid,
					      .max_msg_sz = welcome->message_max } };
	memcpy(port->device, welcome->device, sizeof(port->device));
	memcpy(&port->gid, welcome->gid, sizeof(port->gid));
}

/* What the core is told: the real port's identity, and the engine's limits. */
static void present(struct mcm *mcm)
{
	struct dapl_ia *ia = mcm->ia;
	struct ibv_device_attr *limits = &ia->port.limits;
	int segments = MCM_SEGMENTS_MAX;

	if (mcm->agent) {
		ia->port = mcm->engine.port;
		ia->port.attr.max_msg_sz = MIN(ia->port.attr.max_msg_sz, MESSAGE_MAX);
		ia->address = mix_agent_address(mcm->agent);
		segments = MIN(segments, limits->max_sge - 1); /* one is for the frame */
	} else {
		borrow_port(&ia->port, &mcm->welcome);
		ia->address = mcm->welcome.address;
	}
	limits->max_qp = mcm->agent ? limits->max_qp / 3 : (int)mcm->welcome.connections_max;
	limits->max_cq = limits->max_cqe = limits->max_mr = limits->max_pd = OBJECTS_MAX;
	limits->max_mr_size = UINT64_MAX;
	limits->max_qp_wr = WORK_MAX;
	limits->max_sge = segments;
	limits->max_qp_rd_atom = limits->max_qp_init_rd_atom = MCM_FETCHES_MAX;
	limits->atomic_cap = IBV_ATOMIC_GLOB;
	limits->device_cap_flags = limits->max_mw = limits->max_ah = 0;
	limits->max_srq = limits->max_srq_wr = 0;
	mcm_context_init(&mcm->engine);
	ia->port.context = &mcm->engine.context;
	dapl_ia_set_attribute(ia, "DAT_IB_CONNECTIVITY_MODE", mcm->agent ? "DIRECT" : "PROXY");
	dapl_ia_set_attribute(ia, "DAT_IB_MCM_MODE", "%s", mix_kind_name(mcm->engine.kind));
}

static int start(struct mcm *mcm, struct error *error)
{
	const struct dapl_settings *settings = &mcm->ia->settings;
	struct mcm_engine *engine = &mcm->engine;
	uint16_t slots = power_of_two_from(settings->mcm_slots);
	int rc = 0;

	engine->spin_ns = settings->spin_us * NS_PER_US;
	engine->window =
		(struct mix_window){ ROUND_UP(settings->mcm_segment_bytes, MIX_FRAME_HEADER),
				     mcm->agent ? slots : 0, slots };
	if (engine->port.context &&
	    !(engine->cq = mix_cq_create(engine->port.context, FIRST_CQ_SIZE)))
		return rdma_pinning_failed(error, "create a completion queue");
	if (mcm->agent) {
		mcm->agent_watch = (struct dapl_watch){ mix_agent_fd(mcm->agent), agent_ready };
		rc = dapl_watch_start(&mcm->ia->loop, &mcm->agent_watch, EPOLLIN);
	}
	if (!rc)
		rc = mcm_engine_start(engine);
	return rc ? error_set(error, rc, "cannot start a thread: %s", strerror(-rc)) : 0;
}

static int open_ia(struct dapl_ia *ia, const char *device, unsigned port, struct error *error)
{
	struct mcm *mcm = calloc(1, sizeof(*mcm));
	int rc;

	if (!mcm)
		return error_set(error, -ENOMEM, "out of memory");
	ia->state = mcm;
	ia->device = &mcm_device;
	mcm->ia = ia;
	mcm->socket = mcm->engine.bell = mcm->engine.notice_fd = -1;
	list_init(&mcm->engine.restless);
	rc = mcm_choose_kind(mcm, strcmp(device, "any") ? device : NULL, port, error);
	if (rc)
		return rc;
	present(mcm);
	dapl_log(DAPL_LOG_ADAPTER, "%s: this endpoint is %s", ia->entry->info.ia_name,
		 mix_kind_name(mcm->engine.kind));
	return ia->query_only ? 0 : start(mcm, error);
}

static bool is_busy(struct dapl_ia *ia)
{
	const struct mcm *mcm = ia->state;

	return mcm->agent && mix_agent_is_busy(mcm->agent);
}

static void close_ia(struct dapl_ia *ia)
{
	struct mcm *mcm = ia->state;

	if (!mcm)
		return;
	mcm_engine_stop(&mcm->engine);
	mix_agent_close(mcm->agent);
	mcm_tether_close(mcm);
	mix_cq_destroy(mcm->engine.cq);
	rdma_port_close(&mcm->engine.port);
	map_clear(&mcm->engine.regions);
	map_clear(&mcm->engine.qps);
	map_clear(&mcm->calls);
	free(mcm);
}

static int listen_on(struct dapl_sp *sp, bool any)
{
	struct mcm *mcm = sp->object.ia->state;
	uint64_t qualifier = sp->qualifier;
	int rc = mcm->agent ? mix_agent_listen(mcm->agent, &qualifier, any)
			    : mcm_tether_listen(mcm, &qualifier, any);

	if (!rc) {
		sp->qualifier = qualifier;
		sp->state = mcm;
	}
	return rc;
}

static void unlisten(struct dapl_sp *sp)
{
	struct mcm *mcm = sp->state;

	if (mcm->agent)
		mix_agent_unlisten(mcm->agent, sp->qualifier);
	else
		mcm_tether_unlisten(mcm, sp->qualifier);
}

const struct dapl_manager dapl_manager = {
	.name = "mcm",
	.request_data = MIX_PRIVATE_MAX,
	.accept_data = MIX_PRIVATE_MAX,
	.reject_data = MIX_PRIVATE_MAX,
	.open = open_ia,
	.is_busy = is_busy,
	.close = close_ia,
	.listen = listen_on,
	.unlisten = unlisten,
	.connect = mcm_connect,
	.accept = mcm_accept,
	.is_sending = mcm_is_sending,
	.reject = mcm_reject,
	.release = mcm_release,
};
