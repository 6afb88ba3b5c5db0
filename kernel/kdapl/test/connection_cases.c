// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Service points, and the ways in which connections begin and end. */

#include "rig.h"

static void private_data_crosses_both_ways(struct rig *rig)
{
	struct sockaddr *address = rig->server.attr.ia_address_ptr;
	struct dat_connection_event_data *reply;
	struct dat_cr_param request = { };
	struct dat_ep_param client = { };
	struct dat_event event;
	struct dat_cr *cr;
	u8 data[197];

	fill_pattern(data, sizeof(data), 1);
	new_psp(rig, QUALIFIER, DAT_PSP_CONSUMER_FLAG);
	BAD_ARG(dat_ep_connect(rig->client.ep, address, QUALIFIER, U32_MAX, 57, data, 0, 0), 5);
	OK(dat_ep_connect(rig->client.ep, address, QUALIFIER, U32_MAX, 56, data, 0, 0));
	cr = await_request(rig, rig->server.arrivals);
	EQUAL(state_of(rig->client.ep), DAT_EP_STATE_ACTIVE_CONNECTION_PENDING);
	OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &request));
	TRUE(request.private_data_size == 56 && has_pattern(request.private_data, 56, 1));

	fill_pattern(data, sizeof(data), 2);
	BAD_ARG(dat_cr_accept(cr, rig->server.ep, 197, data), 3);
	BAD_ARG(dat_cr_accept(cr, rig->server.ep, 1, NULL), 4);
	FAILS(dat_cr_accept(cr, rig->client.ep, 0, NULL), INVALID_HANDLE);
	OK(dat_cr_accept(cr, rig->server.ep, 196, data));
	FAILS(dat_cr_reject(cr), INVALID_HANDLE);
	event = await(rig, rig->client.connections, DAT_CONNECTION_EVENT_ESTABLISHED);
	reply = &event.event_data.connect_event_data;
	TRUE(reply->private_data_size == 196 && has_pattern(reply->private_data, 196, 2));
	OK(dat_ep_query(rig->client.ep, DAT_EP_FIELD_ALL, &client));
	EQUAL(client.remote_port_qual, QUALIFIER);
	EQUAL(client.local_port_qual, request.remote_port_qual);
}

static void connecting_checks_its_arguments(struct rig *rig)
{
	struct sockaddr *address = rig->server.attr.ia_address_ptr;
	struct sockaddr_in6 nowhere = { .sin6_family = address->sa_family };
	struct sockaddr strange = { .sa_family = AF_UNIX };
	struct dat_ep *ep = rig->client.ep;

	BAD_ARG(dat_ep_connect(ep, NULL, QUALIFIER, 1, 0, NULL, 0, 0), 2);
	BAD_ARG(dat_ep_connect(ep, address, 0, 1, 0, NULL, 0, 0), 3);
	BAD_ARG(dat_ep_connect(ep, address, QUALIFIER, 0, 0, NULL, 0, 0), 4);
	BAD_ARG(dat_ep_connect(ep, address, QUALIFIER, 1, -1, NULL, 0, 0), 5);
	BAD_ARG(dat_ep_connect(ep, address, QUALIFIER, 1, 1, NULL, 0, 0), 6);
	BAD_ARG(dat_ep_connect(ep, address, QUALIFIER, 1, 0, NULL, 0, 9), 8);
	FAILS(dat_ep_connect(ep, address, QUALIFIER, 1, 0, NULL, DAT_QOS_PREMIUM, 0),
	      MODEL_NOT_SUPPORTED);
	FAILS(dat_ep_connect(ep, &strange, QUALIFIER, 1, 0, NULL, 0, 0), INVALID_ADDRESS);
	FAILS(dat_ep_connect(ep, (void *)&nowhere, QUALIFIER, 1, 0, NULL, 0, 0), INVALID_ADDRESS);
	FAILS(dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG), INVALID_STATE);
	join_sides(rig);
	FAILS(dial(rig, ep, QUALIFIER), INVALID_STATE);
	FAILS(dat_ep_reset(ep), INVALID_STATE);
	BAD_ARG(dat_ep_disconnect(ep, 9), 2);
}

static void qualifiers_are_exclusive(struct rig *rig)
{
	struct side *side = &rig->server;
	struct dat_psp_param param = { };
	struct dat_psp *psp = NULL, *other;
	struct dat_cr *cr;
	u64 chosen = 0;

	BAD_ARG(dat_psp_create(side->ia, 0, side->arrivals, 0, &psp), 2);
	BAD_ARG(dat_psp_create(side->ia, QUALIFIER, side->arrivals, 9, &psp), 4);
	FAILS(dat_psp_create(side->ia, QUALIFIER, side->receives, 0, &psp), INVALID_HANDLE);
	OK(dat_psp_create_any(side->ia, &chosen, side->arrivals, 0, &psp));
	OK(dat_psp_query(psp, DAT_PSP_FIELD_ALL, &param));
	TRUE(chosen && param.conn_qual == chosen && param.evd_handle == side->arrivals);
	FAILS(dat_psp_create(side->ia, chosen, side->arrivals, 0, &other), CONN_QUAL_IN_USE);
	FAILS(dat_evd_free(side->arrivals), INVALID_STATE);

	/* A request outlives its service point. */
	OK(dial(rig, rig->client.ep, chosen));
	cr = await_request(rig, side->arrivals);
	OK(dat_psp_free(psp));
	OK(dat_cr_accept(cr, side->ep, 0, NULL));
	await_established(rig);
	expect_traffic(rig);
}

/* An attempt that fails flushes the receives, and leaves an endpoint that can be reset. */
static void expect_failure(struct rig *rig, enum dat_event_number number)
{
	struct side *side = &rig->client;

	await(rig, side->connections, number);
	await_dto(rig, side->receives, 1, DAT_DTO_ERR_FLUSHED);
	EQUAL(state_of(side->ep), DAT_EP_STATE_DISCONNECTED);
	OK(dat_ep_reset(side->ep));
	OK(post_recv(side, 0, 1, 1));
}

static void each_failure_to_connect_has_its_event(struct rig *rig)
{
	struct side *side = &rig->client;
	struct dat_cr *cr;

	OK(post_recv(side, 0, 1, 1));
	OK(dial(rig, side->ep, QUALIFIER));
	expect_failure(rig, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);

	new_psp(rig, QUALIFIER, DAT_PSP_CONSUMER_FLAG);
	OK(dial(rig, side->ep, QUALIFIER));
	OK(dat_cr_reject(await_request(rig, rig->server.arrivals)));
	expect_failure(rig, DAT_CONNECTION_EVENT_PEER_REJECTED);

	OK(dial(rig, side->ep, QUALIFIER));
	cr = await_request(rig, rig->server.arrivals);
	OK(dat_ep_disconnect(side->ep, DAT_CLOSE_ABRUPT_FLAG));
	expect_failure(rig, DAT_CONNECTION_EVENT_DISCONNECTED);
	OK(dat_cr_accept(cr, rig->server.ep, 0, NULL));
	await(rig, rig->server.connections, DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);

	OK(dat_ep_connect(side->ep, rig->server.attr.ia_address_ptr, QUALIFIER, 100000, 0, NULL, 0,
			  0));
	expect_failure(rig, DAT_CONNECTION_EVENT_TIMED_OUT);
}

static void a_full_dispatcher_refuses_requests(struct rig *rig)
{
	OK(dat_evd_resize(rig->server.arrivals, 1));
	new_psp(rig, QUALIFIER, DAT_PSP_PROVIDER_FLAG);
	OK(dial(rig, rig->client.ep, QUALIFIER));
	OK(dial(rig, new_ep(rig, &rig->client, NULL), QUALIFIER));
	await(rig, rig->client.connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
	await_request(rig, rig->server.arrivals);
	TRUE(is_empty(rig->server.async) && is_empty(rig->client.connections));
}

static void a_reserved_service_point_serves_once(struct rig *rig)
{
	struct side *side = &rig->server;
	struct dat_rsp_param param = { };
	struct dat_rsp *rsp = NULL;
	struct dat_cr *cr;

	OK(dat_rsp_create(side->ia, QUALIFIER, side->ep, side->arrivals, &rsp));
	EQUAL(state_of(side->ep), DAT_EP_STATE_RESERVED);
	FAILS(dat_ep_free(side->ep), INVALID_STATE);
	OK(dat_rsp_free(rsp));
	EQUAL(state_of(side->ep), DAT_EP_STATE_UNCONNECTED);

	OK(dat_rsp_create(side->ia, QUALIFIER, side->ep, side->arrivals, &rsp));
	OK(dat_rsp_query(rsp, DAT_RSP_FIELD_ALL, &param));
	TRUE(param.ep_handle == side->ep && param.conn_qual == QUALIFIER);
	OK(dial(rig, rig->client.ep, QUALIFIER));
	cr = await_request(rig, side->arrivals);
	EQUAL(state_of(side->ep), DAT_EP_STATE_PASSIVE_CONNECTION_PENDING);
	OK(dat_cr_accept(cr, NULL, 0, NULL));
	await_established(rig);
	expect_traffic(rig);
	OK(dial(rig, new_ep(rig, &rig->client, NULL), QUALIFIER));
	await(rig, rig->client.connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

static void a_request_is_handed_to_a_provider_made_endpoint(struct rig *rig)
{
	struct side *side = &rig->server;
	struct dat_ep_param param = {
		.pz_handle = side->pz,
		.recv_evd_handle = side->receives,
		.connect_evd_handle = side->connections,
	};
	struct dat_cr_param request = { };
	struct dat_cr *cr;

	new_psp(rig, QUALIFIER, DAT_PSP_CONSUMER_FLAG);
	new_psp(rig, QUALIFIER + 1, DAT_PSP_PROVIDER_FLAG);
	OK(dial(rig, rig->client.ep, QUALIFIER));
	cr = await_request(rig, side->arrivals);
	BAD_ARG(dat_cr_handoff(cr, QUALIFIER + 2), 2);
	OK(dat_cr_handoff(cr, QUALIFIER + 1));
	cr = await_request(rig, side->arrivals);

	OK(dat_cr_query(cr, DAT_CR_FIELD_ALL, &request));
	side->ep = request.local_ep_handle;
	EQUAL(state_of(side->ep), DAT_EP_STATE_UNCONFIGURED_TENTATIVE);
	FAILS(dat_cr_accept(cr, NULL, 0, NULL), INVALID_STATE);
	OK(dat_ep_modify(side->ep, DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE |
			 DAT_EP_FIELD_CONNECT_EVD_HANDLE, &param));
	OK(dat_cr_accept(cr, NULL, 0, NULL));
	await_established(rig);
	expect_traffic(rig);
}

static void a_connection_is_duplicated(struct rig *rig)
{
	struct dat_ep *first = rig->client.ep;

	rig->client.ep = new_ep(rig, &rig->client, NULL);
	FAILS(dat_ep_dup_connect(rig->client.ep, first, U32_MAX, 0, NULL, 0), INVALID_STATE);
	join(rig, first, new_ep(rig, &rig->server, NULL));
	new_psp(rig, QUALIFIER, DAT_PSP_CONSUMER_FLAG);
	OK(dat_ep_dup_connect(rig->client.ep, first, U32_MAX, 0, NULL, 0));
	OK(dat_cr_accept(await_request(rig, rig->server.arrivals), rig->server.ep, 0, NULL));
	await_established(rig);
	expect_traffic(rig);
}

static void a_graceful_disconnect_waits_for_sends(struct rig *rig)
{
	struct side *client = &rig->client, *server = &rig->server;

	join_sides(rig);
	OK(post_send(client, 0, 10, 1));
	OK(dat_ep_disconnect(client->ep, DAT_CLOSE_GRACEFUL_FLAG));
	EQUAL(state_of(client->ep), DAT_EP_STATE_DISCONNECT_PENDING);
	FAILS(post_send(client, 0, 10, 2), INVALID_STATE);
	OK(post_recv(server, 0, 10, 3));
	await_dto(rig, client->requests, 1, DAT_DTO_SUCCESS);
	await_dto(rig, server->receives, 3, DAT_DTO_SUCCESS);
	await(rig, client->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
	await(rig, server->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
}

static void an_abrupt_disconnect_flushes_and_allows_another(struct rig *rig)
{
	struct side *client = &rig->client, *server = &rig->server;
	int i;

	for (i = 0; i < 4; i++) {
		join_sides(rig);
		expect_traffic(rig);
		OK(post_send(client, 0, 10, 1));
		OK(dat_ep_disconnect(i % 2 ? client->ep : server->ep, DAT_CLOSE_ABRUPT_FLAG));
		await(rig, client->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
		await(rig, server->connections, DAT_CONNECTION_EVENT_DISCONNECTED);
		await_dto(rig, client->requests, 1, DAT_DTO_ERR_FLUSHED);
		OK(post_recv(server, 0, 10, 2));
		await_dto(rig, server->receives, 2, DAT_DTO_ERR_FLUSHED);
		OK(dat_ep_reset(client->ep));
		OK(dat_ep_reset(server->ep));
	}
}

const struct test_case connection_cases[] = {
	CASE(private_data_crosses_both_ways),
	CASE(connecting_checks_its_arguments),
	CASE(qualifiers_are_exclusive),
	CASE(each_failure_to_connect_has_its_event),
	CASE(a_full_dispatcher_refuses_requests),
	CASE(a_reserved_service_point_serves_once),
	CASE(a_request_is_handed_to_a_provider_made_endpoint),
	CASE(a_connection_is_duplicated),
	CASE(a_graceful_disconnect_waits_for_sends),
	CASE(an_abrupt_disconnect_flushes_and_allows_another),
	{ }
};
