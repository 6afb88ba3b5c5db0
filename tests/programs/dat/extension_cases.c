/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The InfiniBand extensions. */
#include "side.h"

static DAT_IB_EXTENSION_EVENT_DATA extension_of(DAT_EVENT event)
{
	DAT_IB_EXTENSION_EVENT_DATA data;

	memcpy(&data, event.event_extension_data, sizeof(data));
	return data;
}

static void atomics_and_immediate_data(void)
{
	DAT_IB_EXTENSION_EVENT_DATA data;
	uint64_t *target, *result;

	join();
	target = (uint64_t *)server.buffer;
	result = (uint64_t *)client.buffer;
	*target = 40;
	OK(dat_ib_post_fetch_and_add(client.ep, 2, LOCAL(client, 0, 8), COOKIE(1),
				     REMOTE(server, 0, 8), 0));
	CHECK(extension_of(EXPECT(client.requests, IB_DTO_EVENT)).type == DAT_IB_FETCH_AND_ADD);
	CHECK(*result == 40 && *target == 42);
	OK(dat_ib_post_cmp_and_swap(client.ep, 42, 7, LOCAL(client, 0, 8), COOKIE(2),
				    REMOTE(server, 0, 8), 0));
	CHECK(extension_of(EXPECT(client.requests, IB_DTO_EVENT)).type == DAT_IB_CMP_AND_SWAP);
	CHECK(*result == 42 && *target == 7);
	GIVES(dat_ib_post_fetch_and_add(client.ep, 2, LOCAL(client, 0, 8), COOKIE(1),
					REMOTE(server, 4, 8), 0),
	      INVALID_PARAMETER);
	OK(dat_ep_post_recv(server.ep, 0, NULL, COOKIE(3), 0));
	OK(dat_ib_post_rdma_write_immed(client.ep, 1, LOCAL(client, 0, 8), COOKIE(4),
					REMOTE(server, 0, 8), 0x11223344, 0));
	data = extension_of(EXPECT(server.receives, IB_DTO_EVENT));
	CHECK(data.type == DAT_IB_RDMA_WRITE_IMMED_DATA && data.val.immed.data == 0x11223344);
	CHECK(*target == 42);
}

static void counters_count_and_reset(void)
{
	DAT_UINT64 values[DCNT_IA_ALL_COUNTERS];

	join();
	exchange(client.ep, server.ep);
	exchange(client.ep, server.ep);
	OK(dat_ib_query_counters(client.ep, DCNT_EP_ALL_COUNTERS, values, true));
	CHECK(values[DCNT_EP_POST_SEND] == 2 && values[DCNT_EP_POST_SEND_DATA] == 64);
	CHECK(values[DCNT_EP_CONNECT] == 1 && !values[DCNT_EP_POST_WRITE]);
	exchange(client.ep, server.ep);
	OK(dat_ib_query_counters(client.ep, DCNT_EP_POST_SEND, values, false));
	CHECK(values[DCNT_EP_POST_SEND] == 1);
	OK(dat_ib_query_counters(server.ep, DCNT_EP_ALL_COUNTERS, values, false));
	CHECK(values[DCNT_EP_RECV] == 3 && values[DCNT_EP_RECV_DATA] == 96);
	OK(dat_ib_query_counters(server.receives, DCNT_EVD_ALL_COUNTERS, values, false));
	CHECK(values[DCNT_EVD_WAIT] == 3);
	OK(dat_ib_start_counter(server.ia, DCNT_IA_LNK));
	OK(dat_ib_stop_counter(server.ia, DCNT_IA_LNK));
	OK(dat_ib_query_counters(server.ia, DCNT_IA_ALL_COUNTERS, values, false));
	CHECK(values[DCNT_IA_SP_CR_ACCEPTED] == 1 && values[DCNT_IA_CM_PASSIVE_EST] == 1);
	CHECK(values[DCNT_IA_CM_REQ_RX] == 1);
	CHECK(values[DCNT_IA_EVD_CREATE] == 4 && !values[DCNT_IA_LNK_ERR_RCV]);
	GIVES(dat_ib_query_counters(server.pz, 0, values, false), INVALID_HANDLE);
	GIVES(dat_ib_query_counters(server.ep, 1000, values, false), INVALID_PARAMETER);
}

static void a_light_open_and_no_collectives(void)
{
	DAT_PROVIDER_ATTR provider;
	DAT_IA_HANDLE ia;
	DAT_PZ_HANDLE pz;
	DAT_IA_ATTR attr;

	OK(dat_ib_open_query(adapter, &ia, DAT_IA_FIELD_ALL, &attr, DAT_PROVIDER_FIELD_ALL,
			     &provider));
	CHECK(attr.max_eps > 0 && !strcmp(provider.provider_name, adapter));
	GIVES(dat_pz_create(ia, &pz), INVALID_HANDLE);
	OK(dat_ib_close_query(ia));
	GIVES(dat_ib_close_query(ia), INVALID_HANDLE);
	open_side(&client);
	for (int op = DAT_IB_COLLECTIVE_CREATE_MEMBER_OP; op <= DAT_IB_COLLECTIVE_BARRIER_OP; op++)
		GIVES(dat_extension_op(client.ia, op), NOT_IMPLEMENTED);
}

const struct test_case extension_cases[] = {
	CASE(atomics_and_immediate_data),
	CASE(counters_count_and_reset),
	CASE(a_light_open_and_no_collectives),
	{ 0 },
};

static DAT_CR_HANDLE ask_for_an_address(void)
{
	DAT_EP_ATTR attr;

	open_both();
	attr = attr_of(client.ep);
	attr.service_type = (DAT_SERVICE_TYPE)DAT_IB_SERVICE_TYPE_UD;
	client.ep = new_ep(&client, &attr);
	server.ep = new_ep(&server, &attr);
	ask(client.ep, "where?");
	return EXPECT(server.arrivals, IB_UD_CONNECTION_REQUEST_EVENT)
		.event_data.cr_arrival_event_data.cr_handle;
}

static void send_datagram(struct side *from, struct side *to, DAT_IB_EXTENSION_EVENT_DATA *found)
{
	DAT_EVENT event;

	strcpy(from->buffer, "datagram");
	OK(dat_ib_post_recv_ud(to->ep, 1, LOCAL(*to, 100, 100), COOKIE(1), 0));
	OK(dat_ib_post_send_ud(from->ep, 1, LOCAL(*from, 0, 9), &found->remote_ah, COOKIE(2), 0));
	CHECK(extension_of(EXPECT(from->requests, IB_DTO_EVENT)).type == DAT_IB_UD_SEND);
	event = EXPECT(to->receives, IB_DTO_EVENT);
	CHECK(extension_of(event).type == DAT_IB_UD_RECV && !strcmp(to->buffer + 140, "datagram"));
	CHECK(event.event_data.dto_completion_event_data.transfered_length == 49);
	GIVES(dat_ib_post_send_ud(from->ep, 1, LOCAL(*from, 0, 5000), &found->remote_ah, COOKIE(2),
				  0),
	      LENGTH_ERROR);
	OK(dat_ib_ud_cm_free(from->ep, found->context));
	GIVES(dat_ib_ud_cm_free(from->ep, found->context), INVALID_PARAMETER);
	OK(dat_ib_ud_ah_free(from->ep, &found->remote_ah));
	GIVES(dat_ib_ud_ah_free(from->ep, &found->remote_ah), INVALID_PARAMETER);
}

static void datagrams_go_both_ways(void)
{
	DAT_CR_HANDLE request = ask_for_an_address();
	DAT_IB_EXTENSION_EVENT_DATA active, passive;

	GIVES(dat_cr_accept(request, new_ep(&server, NULL), 0, NULL), INVALID_HANDLE);
	OK(dat_cr_accept(request, server.ep, 0, NULL));
	active = extension_of(EXPECT(client.connections, IB_UD_CONNECTION_EVENT_ESTABLISHED));
	passive = extension_of(EXPECT(server.connections, IB_UD_CONNECTION_EVENT_ESTABLISHED));
	CHECK(active.type == DAT_IB_UD_REMOTE_AH && passive.type == DAT_IB_UD_PASSIVE_REMOTE_AH);
	GIVES(dat_ep_post_send(client.ep, 1, LOCAL(client, 0, 8), COOKIE(0), 0), INVALID_HANDLE);
	send_datagram(&client, &server, &active);
	send_datagram(&server, &client, &passive);
}

static void a_request_for_an_address_is_rejected(void)
{
	OK(dat_cr_reject(ask_for_an_address(), 0, NULL));
	CHECK(extension_of(EXPECT(client.connections, IB_UD_CONNECTION_REJECT_EVENT)).type ==
	      DAT_IB_UD_CONNECT_REJECT);
}

const struct test_case datagram_cases[] = {
	CASE(datagrams_go_both_ways),
	CASE(a_request_for_an_address_is_rejected),
	{ 0 },
};
