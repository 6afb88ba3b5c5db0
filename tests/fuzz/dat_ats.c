/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * An adapter publishes a listener, looks it up and withdraws it, while the SA's answers are edited.
 * This plays the adapter's loop, libibumad's device and the SA.
 */
#include "dat/ucm/ats.h"
#include "ib/link.h"
#include "ib/sa.h"
#include "tamper.h"

#include <errno.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>

enum {
	LID = 5,
	QPN = 0x123,
	PORT = 77,
	DEPTH = 16,
	ROUNDS = 3,
};

enum wish {
	GO_ON,
	TIME_OUT,
	FAIL_SEND,
	WISH_COUNT
};

_Atomic uint32_t dapl_log_types = UINT32_MAX;

static struct arrival {
	struct umad_sa_packet packet;
	size_t size;
	bool timed_out;
} queue[DEPTH];
static unsigned queued, taken, waiting, successes;
static struct ib_service_record records[2]; /* the host's and the listener's */
static struct dapl_watch *the_watch;
static struct dapl_timer *the_timer;

void dapl_log_write(const char *format UNUSED, ...)
{
}

int dapl_watch_start(struct dapl_loop *loop UNUSED, struct dapl_watch *watch,
		     uint32_t events UNUSED)
{
	the_watch = watch;
	return 0;
}

void dapl_timer_start(struct dapl_loop *loop UNUSED, struct dapl_timer *timer,
		      uint64_t delay_ns UNUSED)
{
	the_timer = timer;
}

void dapl_timer_stop(struct dapl_loop *loop UNUSED, struct dapl_timer *timer UNUSED)
{
	the_timer = NULL;
}

WRAPPER(rdma_netdev_default, int, bool prefer_ipoib UNUSED, union rdma_address *address)
{
	address->in = (struct sockaddr_in){ .sin_family = AF_INET };
	return 0;
}

WRAPPER(ibv_query_pkey, int, void *context UNUSED, uint8_t port UNUSED, int index UNUSED,
	__be16 *pkey)
{
	*pkey = UINT16_MAX;
	return 0;
}

WRAPPER(umad_open_port, int, void)
{
	return 0;
}

WRAPPER(umad_register, int, void)
{
	return 0;
}

WRAPPER(umad_close_port, int, void)
{
	return 0;
}

static void answer(struct umad_sa_packet *packet)
{
	struct ib_service_record asked, *kept;

	memcpy(&asked, packet->data, sizeof(asked));
	kept = &records[records[0].id && records[0].id != asked.id];
	if (packet->mad_hdr.method == UMAD_METHOD_SET)
		*kept = asked;
	if (kept->id == asked.id)
		memcpy(packet->data, kept, sizeof(*kept));
	else
		packet->mad_hdr.status = htobe16(UMAD_SA_STATUS_NO_RECORDS << 8);
	packet->mad_hdr.method |= UMAD_METHOD_RESP_MASK;
}

WRAPPER(umad_send, int, int fd UNUSED, int agent UNUSED, void *umad, int length)
{
	struct arrival arrival = { .size = sizeof(arrival.packet) };
	unsigned copies;
	enum wish wish;

	check(length == sizeof(arrival.packet));
	memcpy(&arrival.packet, umad_get_mad(umad), arrival.size);
	answer(&arrival.packet);
	copies = tamper(arrival.packet.mad_hdr.method, &arrival.packet, &arrival.size);
	wish = tamper_take_wish() % WISH_COUNT;
	if (wish == FAIL_SEND)
		return -EIO;
	arrival.timed_out = wish == TIME_OUT;
	for (; copies && queued - taken < DEPTH; copies--)
		queue[queued++ % DEPTH] = arrival;
	return 0;
}

WRAPPER(umad_recv, int, int fd UNUSED, struct ib_user_mad *umad, int *length)
{
	const struct arrival *arrival = &queue[taken % DEPTH];

	if (taken == queued)
		return -EAGAIN;
	taken++;
	check(*length >= (int)arrival->size);
	*length = (int)arrival->size;
	umad->status = arrival->timed_out ? ETIMEDOUT : 0;
	memcpy(umad_get_mad(umad), &arrival->packet, arrival->size);
	return 0;
}

/* The handshake sends to whatever address it is given. */
static void resolved(struct ats_query *query, int status, const union dcm_address *address)
{
	check(!query->pending && waiting--);
	if (status)
		return;
	check(address->lid && be16toh(address->lid) <= IB_LID_UNICAST_MAX);
	check(address->qpn && be32toh(address->qpn) < 1 << 24);
	successes += be16toh(address->lid) == LID && be32toh(address->qpn) == QPN;
}

void fuzz_start(void)
{
	tamper_seed(offsetof(struct umad_hdr, status));
	tamper_seed(IB_SA_HEADER_SIZE + offsetof(struct ib_service_record, data16));
	tamper_seed(IB_SA_HEADER_SIZE + offsetof(struct ib_service_record, data32));
	fuzz_one((const uint8_t *)"", 0);
	check(successes == 2 * ROUNDS && !waiting);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	static struct dapl_ia ia = { .settings.use_ats = true,
				     .port.attr = { .lid = LID, .sm_lid = 1 } };
	/* Two share a look-up, and nobody listens for the third. */
	static const uint16_t ports[] = { PORT, PORT, PORT + 1 };
	struct ats_query queries[ARRAY_SIZE(ports)] = { 0 };
	struct ats *ats = ats_create(&ia, QPN);

	check(ats);
	tamper_start(data, size);
	queued = taken = waiting = successes = 0;
	memset(records, 0, sizeof(records));
	ats_publish(ats, PORT);
	for (unsigned round = 0; round < ROUNDS; round++) {
		for (size_t i = 0; i < ARRAY_SIZE(queries); i++) {
			queries[i].done = resolved;
			if (!queries[i].pending)
				waiting += !ats_resolve(ats, (struct in_addr){ 0 }, ports[i],
							&queries[i]);
		}
		the_watch->ready(the_watch);
		the_timer->expired(the_timer);
	}
	ats_withdraw(ats, PORT);
	the_watch->ready(the_watch);
	check(size || !ats_is_withdrawing(ats));
	for (size_t i = 0; i < ARRAY_SIZE(queries); i++)
		ats_cancel(&queries[i]);
	ats_destroy(ats);
	check(!the_timer);
}
