// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The user-space side of kDAPL's example exchange, built against Debian's uDAPL.
 *
 *   peer serve ADAPTER QUALIFIER
 *   peer connect ADAPTER ADDRESS QUALIFIER ROUNDS
 */
#include <arpa/inet.h>
#include <dat2/udat.h>
#include <endian.h>
#include <err.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "exchange.h"

#define TIMEOUT_US 60000000

static bool server;
static DAT_IA_HANDLE ia;
static DAT_EVD_HANDLE receives, requests, connections;
static DAT_EP_HANDLE ep;
static DAT_LMR_CONTEXT lmr_context;
static struct exchange_hello own, peer;
static uint8_t memory[EXCHANGE_AREAS][EXCHANGE_SIZE];

static void check(const char *call, DAT_RETURN status)
{
	const char *major = "?", *minor = "";

	if (status == DAT_SUCCESS)
		return;
	dat_strerror(status, &major, &minor);
	errx(1, "%s: %s %s", call, major, minor);
}

#define CALL(function, ...) check(#function, function(__VA_ARGS__))

static DAT_EVENT_DATA await(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number)
{
	DAT_EVENT event;
	DAT_COUNT more;

	CALL(dat_evd_wait, evd, TIMEOUT_US, 1, &event, &more);
	if (event.event_number == DAT_CONNECTION_EVENT_PEER_REJECTED)
		errx(1, "rejected");
	if (event.event_number != number)
		errx(1, "event %#x in place of %#x", event.event_number, number);
	return event.event_data;
}

static uint32_t await_transfer(DAT_EVD_HANDLE evd)
{
	DAT_EVENT_DATA data = await(evd, DAT_DTO_COMPLETION_EVENT);

	if (data.dto_completion_event_data.status != DAT_DTO_SUCCESS)
		errx(1, "a transfer ended with status %d", data.dto_completion_event_data.status);
	return data.dto_completion_event_data.transfered_length;
}

/* The area says what kind of transfer it is. */
static void post(enum exchange_area area, uint32_t length)
{
	enum exchange_area target = area == EXCHANGE_READ ? EXCHANGE_OUTBOX : EXCHANGE_INBOX;
	DAT_LMR_TRIPLET iov = { .virtual_address = (uintptr_t)memory[area],
				.segment_length = length,
				.lmr_context = lmr_context };
	DAT_RMR_TRIPLET far = { .virtual_address = be64toh(peer.address) + target * EXCHANGE_SIZE,
				.segment_length = length,
				.rmr_context = be32toh(peer.rmr_context) };
	DAT_DTO_COOKIE cookie = { .as_64 = area };

	if (area == EXCHANGE_WRITTEN)
		CALL(dat_ep_post_rdma_write, ep, 1, &iov, cookie, &far, 0);
	else if (area == EXCHANGE_READ)
		CALL(dat_ep_post_rdma_read, ep, 1, &iov, cookie, &far, 0);
	else if (area == EXCHANGE_SENT)
		CALL(dat_ep_post_send, ep, length > 0, &iov, cookie, 0);
	else
		CALL(dat_ep_post_recv, ep, 1, &iov, cookie, 0);
}

static void post_receives(void)
{
	post(EXCHANGE_RECEIVED, EXCHANGE_SIZE);
	post(EXCHANGE_RECEIVED, 1);
}

static void fill(enum exchange_area area, uint32_t round)
{
	for (uint32_t i = 0; i < exchange_length(round); i++)
		memory[area][i] = exchange_byte(server, area, round, i);
}

static void verify(enum exchange_area area, enum exchange_area source, uint32_t round)
{
	for (uint32_t i = 0; i < exchange_length(round); i++)
		if (memory[area][i] != exchange_byte(!server, source, round, i))
			errx(1, "round %u: area %d differs from byte %u", round, area, i);
}

static void run_round(uint32_t round)
{
	uint32_t length = exchange_length(round);

	fill(EXCHANGE_WRITTEN, round);
	fill(EXCHANGE_OUTBOX, round);
	fill(EXCHANGE_SENT, round);
	/* For the test that the other side really checks. */
	if (getenv("SPOIL_AREA") && round == 2)
		memory[atoi(getenv("SPOIL_AREA"))][length - 1]++;
	post(EXCHANGE_WRITTEN, length);
	post(EXCHANGE_SENT, length);
	if (await_transfer(receives) != length)
		errx(1, "round %u: the message has the wrong length", round);
	verify(EXCHANGE_RECEIVED, EXCHANGE_SENT, round);
	verify(EXCHANGE_INBOX, EXCHANGE_WRITTEN, round);
	post(EXCHANGE_READ, length);
	for (int i = 0; i < 3; i++)
		await_transfer(requests);
	verify(EXCHANGE_READ, EXCHANGE_OUTBOX, round);
	post_receives();
	post(EXCHANGE_SENT, 0);
	await_transfer(receives);
	/* The client may disconnect before it has acknowledged the server's last message. */
	if (!server || round + 1 < be32toh(own.rounds))
		await_transfer(requests);
}

static void set_up(char *adapter)
{
	DAT_EP_ATTR attr = { .service_type = DAT_SERVICE_TYPE_RC,
			     .max_message_size = EXCHANGE_SIZE,
			     .max_rdma_size = EXCHANGE_SIZE,
			     .max_recv_dtos = 8,
			     .max_request_dtos = 8,
			     .max_recv_iov = 1,
			     .max_request_iov = 1,
			     .max_rdma_read_in = 4,
			     .max_rdma_read_out = 4,
			     .max_rdma_read_iov = 1,
			     .max_rdma_write_iov = 1 };
	DAT_REGION_DESCRIPTION region = { .for_va = memory };
	DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
	DAT_RMR_CONTEXT rmr_context;
	DAT_LMR_HANDLE lmr;
	DAT_PZ_HANDLE pz;
	DAT_VADDR address;
	DAT_VLEN size;

	CALL(dat_ia_open, adapter, 8, &async, &ia);
	CALL(dat_pz_create, ia, &pz);
	CALL(dat_evd_create, ia, 16, NULL, DAT_EVD_DTO_FLAG, &receives);
	CALL(dat_evd_create, ia, 16, NULL, DAT_EVD_DTO_FLAG, &requests);
	CALL(dat_evd_create, ia, 16, NULL, DAT_EVD_CONNECTION_FLAG, &connections);
	CALL(dat_lmr_create, ia, DAT_MEM_TYPE_VIRTUAL, region, sizeof(memory), pz,
	     DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, &lmr_context, &rmr_context, &size,
	     &address);
	CALL(dat_ep_create, ia, pz, receives, requests, connections, &attr, &ep);
	own.magic = getenv("SPOIL_HELLO") ? 0 : htobe32(EXCHANGE_MAGIC);
	own.address = htobe64((uintptr_t)memory);
	own.rmr_context = htobe32(rmr_context);
	post_receives();
}

static void take_hello(const void *data, DAT_COUNT size)
{
	if (size >= (DAT_COUNT)sizeof(peer))
		memcpy(&peer, data, sizeof(peer));
	if (be32toh(peer.magic) != EXCHANGE_MAGIC)
		errx(1, "the private data is not a hello");
}

static void accept_one(DAT_CONN_QUAL conn_qual)
{
	DAT_EVD_HANDLE arrivals;
	DAT_CR_PARAM param;
	DAT_PSP_HANDLE psp;
	DAT_CR_HANDLE cr;

	CALL(dat_evd_create, ia, 4, NULL, DAT_EVD_CR_FLAG, &arrivals);
	CALL(dat_psp_create, ia, conn_qual, arrivals, DAT_PSP_CONSUMER_FLAG, &psp);
	puts("listening");
	cr = await(arrivals, DAT_CONNECTION_REQUEST_EVENT).cr_arrival_event_data.cr_handle;
	CALL(dat_cr_query, cr, DAT_CR_FIELD_ALL, &param);
	take_hello(param.private_data, param.private_data_size);
	own.rounds = peer.rounds;
	CALL(dat_cr_accept, cr, ep, sizeof(own), &own);
	await(connections, DAT_CONNECTION_EVENT_ESTABLISHED);
}

static void connect_to(const char *host, DAT_CONN_QUAL conn_qual)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr = { inet_addr(host) } };
	DAT_EVENT_DATA data;

	CALL(dat_ep_connect, ep, (DAT_IA_ADDRESS_PTR)&address, conn_qual, TIMEOUT_US, sizeof(own),
	     &own, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
	data = await(connections, DAT_CONNECTION_EVENT_ESTABLISHED);
	take_hello(data.connect_event_data.private_data, data.connect_event_data.private_data_size);
}

int main(int argc, char **argv)
{
	server = argc == 4 && !strcmp(argv[1], "serve");
	if (!server && (argc != 6 || strcmp(argv[1], "connect")))
		errx(2,
		     "usage: serve ADAPTER QUALIFIER | connect ADAPTER ADDRESS QUALIFIER ROUNDS");
	set_up(argv[2]);
	if (server) {
		accept_one(strtoull(argv[3], NULL, 0));
	} else {
		own.rounds = htobe32(strtoul(argv[5], NULL, 0));
		connect_to(argv[3], strtoull(argv[4], NULL, 0));
	}
	for (uint32_t round = 0; round < be32toh(own.rounds); round++)
		run_round(round);
	if (!server)
		CALL(dat_ep_disconnect, ep, DAT_CLOSE_GRACEFUL_FLAG);
	await(connections, DAT_CONNECTION_EVENT_DISCONNECTED);
	CALL(dat_ia_close, ia, DAT_CLOSE_ABRUPT_FLAG);
	printf("checked %u rounds\n", be32toh(own.rounds));
	return 0;
}
