/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * One message over DAT 2.0.
 *
 *	cc hello.c -o hello $(pkg-config --cflags --libs dat2)
 *	./hello ofa-v2-ib0		waits for it
 *	./hello ofa-v2-ib0 ADDRESS	sends it
 */
#include <arpa/inet.h>
#include <dat2/udat.h>
#include <stdio.h>
#include <stdlib.h>

#define QUALIFIER 20000
#define TRY(call) check(call, #call)

static char message[64];
static DAT_EVD_HANDLE connections, completions;

static void check(DAT_RETURN status, const char *call)
{
	const char *type, *subtype;

	if (status == DAT_SUCCESS)
		return;
	dat_strerror(status, &type, &subtype);
	fprintf(stderr, "%s: %s, %s\n", call, type, subtype);
	exit(1);
}

static DAT_EVENT_DATA await(DAT_EVENT_NUMBER number)
{
	DAT_EVENT event;
	DAT_COUNT more;

	TRY(dat_evd_wait(number == DAT_DTO_COMPLETION_EVENT ? completions : connections,
			 DAT_TIMEOUT_INFINITE, 1, &event, &more));
	if (event.event_number == number && (number != DAT_DTO_COMPLETION_EVENT ||
					     !event.event_data.dto_completion_event_data.status))
		return event.event_data;
	fprintf(stderr, "the connection has failed, with event %#x\n", event.event_number);
	exit(1);
}

static void serve(DAT_IA_HANDLE ia, DAT_EP_HANDLE ep, DAT_LMR_TRIPLET *buffer)
{
	DAT_PSP_HANDLE psp;

	TRY(dat_ep_post_recv(ep, 1, buffer, (DAT_DTO_COOKIE){ 0 }, DAT_COMPLETION_DEFAULT_FLAG));
	TRY(dat_psp_create(ia, QUALIFIER, connections, DAT_PSP_CONSUMER_FLAG, &psp));
	puts("listening");
	TRY(dat_cr_accept(await(DAT_CONNECTION_REQUEST_EVENT).cr_arrival_event_data.cr_handle, ep,
			  0, NULL));
	await(DAT_CONNECTION_EVENT_ESTABLISHED);
	await(DAT_DTO_COMPLETION_EVENT);
	printf("received: %.63s\n", message);
	TRY(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
}

static void send_to(const char *address, DAT_EP_HANDLE ep, DAT_LMR_TRIPLET *buffer)
{
	struct sockaddr_in server = { .sin_family = AF_INET };

	if (inet_pton(AF_INET, address, &server.sin_addr) != 1) {
		fprintf(stderr, "%s is not an IPv4 address\n", address);
		exit(2);
	}
	TRY(dat_ep_connect(ep, (DAT_IA_ADDRESS_PTR)&server, QUALIFIER, 5000000, 0, NULL,
			   DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
	await(DAT_CONNECTION_EVENT_ESTABLISHED);
	snprintf(message, sizeof(message), "hello over DAT");
	TRY(dat_ep_post_send(ep, 1, buffer, (DAT_DTO_COOKIE){ 0 }, DAT_COMPLETION_DEFAULT_FLAG));
	await(DAT_CONNECTION_EVENT_DISCONNECTED);
}

int main(int argc, char **argv)
{
	DAT_LMR_TRIPLET buffer = { (DAT_VADDR)(size_t)message, sizeof(message), 0 };
	DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
	DAT_LMR_HANDLE lmr;
	DAT_IA_HANDLE ia;
	DAT_PZ_HANDLE pz;
	DAT_EP_HANDLE ep;

	if (argc != 2 && argc != 3) {
		fputs("usage: hello ADAPTER [ADDRESS]\n", stderr);
		return 2;
	}
	TRY(dat_ia_open(argv[1], 8, &async, &ia));
	TRY(dat_pz_create(ia, &pz));
	TRY(dat_evd_create(ia, 16, DAT_HANDLE_NULL, DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG,
			   &connections));
	TRY(dat_evd_create(ia, 16, DAT_HANDLE_NULL, DAT_EVD_DTO_FLAG, &completions));
	TRY(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){ message },
			   sizeof(message), pz, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr,
			   &buffer.lmr_context, NULL, NULL, NULL));
	TRY(dat_ep_create(ia, pz, completions, completions, connections, NULL, &ep));
	if (argc == 2)
		serve(ia, ep, &buffer);
	else
		send_to(argv[2], ep, &buffer);
	TRY(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
	return 0;
}
