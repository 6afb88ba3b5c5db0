/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * mcm's handshake between two hosts, each with its agent. Every endpoint has a receive and a send
 * under way, which must complete exactly once whatever the peer's last word says of them.
 */
#include "dat/mcm/mcm.h"
#include "loopback.h"
#include "tamper.h"

enum {
	CALLS_MAX = 4,
	WORK = 2,
};

struct host {
	struct mcm mcm;
	struct ibv_pd *pd;
};

static uint64_t hosts_closed;

unsigned loopback_carry(void *message, size_t *size)
{
	return tamper(((const struct mix_greeting *)message)->word, message, size);
}

void dapl_ep_alarm(struct dapl_ep *ep UNUSED, enum dapl_alarm alarm UNUSED)
{
}

int mcm_tether_window(struct mcm *mcm UNUSED, uint32_t *call UNUSED,
		      const union rdma_address *remote UNUSED, char **buffer UNUSED,
		      struct mix_window *window UNUSED, struct error *error UNUSED)
{
	fuzz_fail(__FILE__, __LINE__, "a host needs no proxy");
}

void mcm_tether_say(struct mcm *mcm UNUSED, uint32_t call UNUSED,
		    const struct mix_greeting *greeting UNUSED)
{
	fuzz_fail(__FILE__, __LINE__, "a host needs no proxy");
}

static void agent_ready(struct dapl_watch *watch)
{
	mix_agent_work(container_of(watch, struct mcm, agent_watch)->agent);
}

/* dat_core.c's own seeds edit only the magic number. */
static void seed(void)
{
	tamper_seed(offsetof(struct mix_greeting, word));
	tamper_seed(offsetof(struct mix_greeting, offer.kind));
	tamper_seed(offsetof(struct mix_greeting, fault) - 1); /* the low byte of `done` */
	tamper_seed(offsetof(struct mix_greeting, fault));
}

/* As mcm.c does, but with no thread. */
static int open_host(struct dapl_ia *ia, const char *device UNUSED, unsigned port UNUSED,
		     struct error *error)
{
	struct host *host = calloc(1, sizeof(*host));
	struct mcm_engine *engine;
	struct mcm *mcm;

	check(host);
	ia->state = mcm = &host->mcm;
	engine = &mcm->engine;
	mcm->ia = ia;
	engine->kind = MIX_HST;
	engine->window = (struct mix_window){ MIX_SEGMENT_LEAST, MIX_SLOTS_LEAST, MIX_SLOTS_LEAST };
	list_init(&engine->restless);
	check(!rdma_port_open(&engine->port, &(struct rdma_port_choice){ 0 }, error));
	check(!mix_agent_open(&mcm->agent, &engine->port,
			      &(struct mix_agent_config){ mcm_heard, mcm, CALLS_MAX, 1, 1 },
			      error));
	mcm_context_init(engine);
	engine->cq = mix_cq_create(engine->port.context, 1);
	host->pd = mcm_device.alloc_pd(&engine->context);
	ia->address = mix_agent_address(mcm->agent);
	mcm->agent_watch.ready = agent_ready;
	return dapl_watch_start(NULL, &mcm->agent_watch, 0);
}

static void close_host(struct dapl_ia *ia)
{
	struct host *host = ia->state;
	struct mcm *mcm = &host->mcm;

	check(!mcm->calls.count && !mcm->engine.qps.count);
	mix_agent_close(mcm->agent);
	mix_cq_destroy(mcm->engine.cq);
	mcm_device.dealloc_pd(host->pd);
	map_clear(&mcm->calls);
	map_clear(&mcm->engine.qps);
	free(host);
	if (++hosts_closed == 1)
		seed();
	if (hosts_closed % 2 == 0)
		loopback_finish();
}

static int listen_on(struct dapl_sp *sp, bool any)
{
	struct dapl_ia *ia = sp->object.ia;
	uint64_t qualifier = sp->qualifier;

	check(!map_put_pointer(&ia->service_points, qualifier, sp));
	return mix_agent_listen(((struct mcm *)ia->state)->agent, &qualifier, any);
}

static void unlisten(struct dapl_sp *sp)
{
	map_clear(&sp->object.ia->service_points);
}

/* mcm needs a queue pair of its own kind, and has no datagrams. */
static struct dapl_link *with_endpoint(struct dapl_link *link)
{
	struct host *host = link->ia->state;
	struct ibv_cq *cq = mcm_cq_create(host->pd->context, WORK, NULL, NULL, 0);
	struct ibv_qp_init_attr attr = { .send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1, 0 } };

	link->datagram = false;
	link->ep = calloc(1, sizeof(*link->ep));
	check(cq && link->ep && (link->ep->qp = mcm_qp_create(host->pd, &attr)));
	check(!mcm_post_receive(link->ep->qp, &(struct ibv_recv_wr){ 0 }, NULL));
	check(!mcm_post_send(
		link->ep->qp,
		&(struct ibv_send_wr){ .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED },
		NULL));
	return link;
}

static int connect_link(struct dapl_link *link)
{
	return mcm_connect(with_endpoint(link));
}

static int accept_link(struct dapl_link *link)
{
	return mcm_accept(with_endpoint(link));
}

static void release_link(struct dapl_link *link)
{
	struct ibv_wc completions[WORK + 1];
	struct ibv_cq *cq;

	mcm_release(link);
	if (!link->ep)
		return;
	cq = link->ep->qp->send_cq;
	mcm_qp_flush(link->ep->qp);
	check(mcm_cq_poll(cq, WORK + 1, completions) == WORK);
	mcm_qp_destroy(link->ep->qp);
	mcm_cq_destroy(cq);
	free(link->ep);
}

const struct dapl_manager dapl_manager = {
	.open = open_host,
	.close = close_host,
	.listen = listen_on,
	.unlisten = unlisten,
	.connect = connect_link,
	.accept = accept_link,
	.reject = mcm_reject,
	.release = release_link,
};
