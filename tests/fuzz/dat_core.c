/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Plays the DAT core for a connection manager: two adapters, of which one connects to the other.
 * dat_scm.c and dat_ucm.c supply the wire.
 */
#include "base/clock.h"
#include "dat/wire/message.h"
#include "rdma/qp.h"
#include "tamper.h"

enum {
	QUALIFIER = 77,
	LINKS_MAX = 8,
	SLOTS = 64,
	ROUNDS = 24,
};

enum wish {
	GO_ON,
	REJECT,
	IGNORE,
	CLOSE,
	WISH_COUNT
};

_Atomic uint32_t dapl_log_types, dapl_log_destinations;

static struct dapl_ia adapters[2];
static struct dapl_link *links[LINKS_MAX];
static struct dapl_watch *watches[SLOTS];
static struct dapl_timer *timers[SLOTS];
static struct ibv_qp queue_pair = { .qp_num = 0x123 };
static struct dapl_ep endpoint = { .qp = &queue_pair };
static unsigned successes;

#define REPLACE(slots, old, new)                                                                   \
	for (size_t slot = 0; slot < ARRAY_SIZE(slots); slot++) {                                  \
		if ((slots)[slot] == (old)) {                                                      \
			(slots)[slot] = (new);                                                     \
			break;                                                                     \
		}                                                                                  \
	}

int dapl_watch_start(struct dapl_loop *loop, struct dapl_watch *watch, uint32_t events UNUSED)
{
	dapl_watch_stop(loop, watch);
	REPLACE(watches, NULL, watch)
	return 0;
}

void dapl_watch_stop(struct dapl_loop *loop UNUSED, struct dapl_watch *watch)
{
	REPLACE(watches, watch, NULL)
}

void dapl_timer_start(struct dapl_loop *loop, struct dapl_timer *timer, uint64_t delay_ns)
{
	dapl_timer_stop(loop, timer);
	timer->deadline_ns = clock_now_ns() + delay_ns;
	REPLACE(timers, NULL, timer)
}

void dapl_timer_stop(struct dapl_loop *loop UNUSED, struct dapl_timer *timer)
{
	timer->deadline_ns = 0;
	REPLACE(timers, timer, NULL)
}

void dapl_log_write(const char *format UNUSED, ...)
{
}

int dapl_ia_open_port(struct dapl_ia *ia, const char *device UNUSED, unsigned port,
		      struct error *error UNUSED)
{
	static struct ibv_context context;

	ia->port.context = &context;
	ia->port.attr.lid = port;
	return 0;
}

enum ibv_mtu dapl_ia_mtu(const struct dapl_ia *ia UNUSED)
{
	return IBV_MTU_4096;
}

uint8_t dapl_ia_service_level(const struct dapl_ia *ia UNUSED, DAT_QOS qos UNUSED, uint8_t fallback)
{
	return fallback;
}

uint32_t dapl_ep_pending_requests(struct dapl_ep *ep UNUSED)
{
	return 0;
}

int dapl_ep_probe(struct dapl_ep *ep UNUSED)
{
	return 0;
}

WRAPPER(rdma_rc_connect, int, struct ibv_qp *qp UNUSED, const struct rdma_port *port UNUSED,
	const struct rdma_rc_link *plan)
{
	check(plan->peer_qpn && plan->peer_qpn < 1 << 24);
	check(plan->mtu >= IBV_MTU_256 && plan->mtu <= IBV_MTU_4096);
	return 0;
}

static struct dapl_link *add_link(struct dapl_ia *ia, bool datagram)
{
	for (size_t i = 0; i < LINKS_MAX; i++) {
		if (links[i])
			continue;
		check((links[i] = calloc(1, sizeof(*links[i]))));
		*links[i] = (struct dapl_link){ .ia = ia, .datagram = datagram, .sent.size = 20 };
		return links[i];
	}
	return NULL;
}

struct dapl_link *dapl_link_arrived(struct dapl_sp *sp, const struct dapl_request *request)
{
	struct dapl_link *link = add_link(sp->object.ia, request->datagram);

	if (link) {
		link->state = request->state;
		dapl_link_receive(link, request->data, request->size);
	}
	return link;
}

void dapl_link_receive(struct dapl_link *link, const void *data, size_t size)
{
	check(size <= DCM_DATA_MAX);
	memcpy(link->received.bytes, data, size);
}

void dapl_link_established(struct dapl_link *link)
{
	check(link->ep && !link->established && !link->datagram);
	link->established = true;
	successes++;
}

void dapl_link_refused(struct dapl_link *link)
{
	if (link->state)
		dapl_manager.release(link);
	REPLACE(links, link, NULL)
	free(link);
}

void dapl_link_resolved(struct dapl_link *link, const struct rdma_path *path UNUSED,
			uint32_t qpn UNUSED)
{
	check(link->ep && link->datagram);
	successes++;
	dapl_link_refused(link);
}

void dapl_link_ended(struct dapl_link *link, DAT_EVENT_NUMBER why UNUSED)
{
	dapl_link_refused(link);
}

/* The consumer accepts each request, and hangs up some time after it has connected. */
static void consume(struct dapl_link *link, bool late)
{
	enum wish wish = tamper_take_wish() % WISH_COUNT;

	if (wish == CLOSE || (late && link->established && link->active)) {
		link->hung_up = true;
		dapl_link_refused(link);
	} else if (!link->ep && wish == REJECT) {
		dapl_manager.reject(link);
		link->state = NULL;
		dapl_link_refused(link);
	} else if (!link->ep && wish == GO_ON) {
		link->ep = &endpoint;
		if (dapl_manager.accept(link))
			dapl_link_refused(link);
	}
}

static void take_turn(unsigned round)
{
	for (size_t i = 0; i < SLOTS; i++) {
		if (watches[i])
			watches[i]->ready(watches[i]);
	}
	for (size_t i = 0; i < LINKS_MAX; i++) {
		if (links[i])
			consume(links[i], round > ROUNDS / 2);
	}
	fuzz_clock_advance((uint64_t)round * round * round);
	for (size_t i = 0; i < SLOTS; i++) {
		struct dapl_timer *timer = timers[i];

		if (timer && timer->deadline_ns <= clock_now_ns()) {
			dapl_timer_stop(NULL, timer);
			timer->expired(timer);
		}
	}
}

void fuzz_start(void)
{
	tamper_seed(3);
	fuzz_one((const uint8_t *)"", 0);
	check(successes == 4);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct dapl_sp sp = { .object.ia = &adapters[1], .qualifier = QUALIFIER };

	tamper_start(data, size);
	for (unsigned i = 0; i < ARRAY_SIZE(adapters); i++) {
		memset(&adapters[i], 0, sizeof(adapters[i]));
		dapl_settings_read(&adapters[i].settings);
		check(!dapl_manager.open(&adapters[i], "", 1 + i, NULL));
	}
	check(!dapl_manager.listen(&sp, false));
	for (int datagram = 0; datagram < 2; datagram++) {
		struct dapl_link *link = add_link(&adapters[0], datagram);

		link->ep = &endpoint;
		link->active = true;
		link->remote = adapters[1].address;
		link->remote_port = QUALIFIER;
		check(!dapl_manager.connect(link));
	}
	for (unsigned round = 0; round < ROUNDS; round++)
		take_turn(round);
	for (size_t i = 0; i < LINKS_MAX; i++) {
		if (links[i])
			dapl_link_refused(links[i]);
	}
	dapl_manager.unlisten(&sp);
	for (unsigned i = 0; i < ARRAY_SIZE(adapters); i++)
		dapl_manager.close(&adapters[i]);
	for (size_t i = 0; i < SLOTS; i++)
		check(!timers[i]);
	memset(watches, 0, sizeof(watches));
}
