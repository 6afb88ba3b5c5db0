/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Service points, requests and the states of endpoints. These depend on the connection manager. */
#include "side.h"

#include <arpa/inet.h>

static DAT_CONNECTION_EVENT_DATA data_of(DAT_EVENT event)
{
	return event.event_data.connect_event_data;
}

static void both_establish(void)
{
	EXPECT(client.connections, CONNECTION_EVENT_ESTABLISHED);
	EXPECT(server.connections, CONNECTION_EVENT_ESTABLISHED);
}

static void both_disconnect(void)
{
	EXPECT(client.connections, CONNECTION_EVENT_DISCONNECTED);
	EXPECT(server.connections, CONNECTION_EVENT_DISCONNECTED);
}

static void states_and_private_data(void)
{
	DAT_CR_ARRIVAL_EVENT_DATA arrival;
	DAT_CR_PARAM request;
	DAT_EP_PARAM param;

	open_both();
	CHECK(state_of(client.ep) == DAT_EP_STATE_UNCONNECTED);
	GIVES(dat_ep_post_send(client.ep, 0, NULL, COOKIE(0), 0), INVALID_STATE);
	GIVES(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG), INVALID_STATE);
	ask(client.ep, "knock");
	arrival =
		EXPECT(server.arrivals, CONNECTION_REQUEST_EVENT).event_data.cr_arrival_event_data;
	CHECK(arrival.conn_qual == server.qualifier && arrival.sp_handle.psp_handle == server.psp);
	CHECK(state_of(client.ep) == DAT_EP_STATE_ACTIVE_CONNECTION_PENDING);
	OK(dat_cr_query(arrival.cr_handle, DAT_CR_FIELD_ALL, &request));
	CHECK(request.private_data_size >= 6 && !strcmp(request.private_data, "knock"));
	CHECK(request.remote_ia_address_ptr->sa_family == client.address.sin6_family);
	OK(dat_cr_accept(arrival.cr_handle, server.ep, 6, "enter"));
	GIVES(dat_cr_reject(arrival.cr_handle, 0, NULL), INVALID_HANDLE);
	CHECK(!strcmp(
		data_of(EXPECT(client.connections, CONNECTION_EVENT_ESTABLISHED)).private_data,
		"enter"));
	CHECK(data_of(EXPECT(server.connections, CONNECTION_EVENT_ESTABLISHED)).ep_handle ==
	      server.ep);
	OK(dat_ep_query(client.ep, DAT_EP_FIELD_ALL, &param));
	CHECK(param.ep_state == DAT_EP_STATE_CONNECTED &&
	      param.remote_port_qual == server.qualifier);
	CHECK(param.ia_handle == client.ia && param.pz_handle == client.pz);
	GIVES(dat_ep_reset(client.ep), INVALID_STATE);
	GIVES(dat_ep_modify(client.ep, DAT_EP_FIELD_PZ_HANDLE, &param), INVALID_STATE);
	exchange(client.ep, server.ep);
}

static void the_most_private_data(void)
{
	char data[256] = { 0 };
	DAT_PROVIDER_ATTR attr;
	DAT_CR_PARAM request;

	open_both();
	OK(dat_ia_query(client.ia, NULL, 0, NULL, DAT_PROVIDER_FIELD_ALL, &attr));
	memset(data, 'x', attr.max_private_data_size - 1);
	GIVES(dat_ep_connect(client.ep, (DAT_IA_ADDRESS_PTR)&server.address, server.qualifier,
			     PATIENCE, attr.max_private_data_size + 1, data, 0, 0),
	      INVALID_PARAMETER);
	ask(client.ep, data);
	OK(dat_cr_query(next_request(), DAT_CR_FIELD_ALL, &request));
	CHECK(!strcmp(request.private_data, data));
}

static void either_end_disconnects_and_both_start_again(void)
{
	join();
	for (int round = 0; round < 4; round++) {
		OK(dat_ep_post_recv(server.ep, 1, LOCAL(server, 0, 8), COOKIE(7), 0));
		OK(dat_ep_disconnect(round % 2 ? server.ep : client.ep,
				     round / 2 ? DAT_CLOSE_GRACEFUL_FLAG : DAT_CLOSE_ABRUPT_FLAG));
		both_disconnect();
		COMPLETES(server.receives, 7, ERR_FLUSHED);
		CHECK(state_of(server.ep) == DAT_EP_STATE_DISCONNECTED);
		OK(dat_ep_post_send(client.ep, 1, LOCAL(client, 0, 8), COOKIE(8), 0));
		COMPLETES(client.requests, 8, ERR_FLUSHED);
		OK(dat_ep_reset(client.ep));
		OK(dat_ep_reset(server.ep));
		connect_eps(client.ep, server.ep);
		exchange(client.ep, server.ep);
	}
}

static void both_ends_disconnect_at_once(void)
{
	join();
	OK(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
	OK(dat_ep_disconnect(server.ep, DAT_CLOSE_ABRUPT_FLAG));
	both_disconnect();
	CHECK(stays_empty(client.connections) && stays_empty(server.connections));
}

static void freeing_and_closing_disconnect(void)
{
	DAT_EP_HANDLE second;

	join();
	second = new_ep(&client, NULL);
	connect_eps(second, new_ep(&server, NULL));
	OK(dat_ep_free(server.ep));
	CHECK(data_of(EXPECT(client.connections, CONNECTION_EVENT_DISCONNECTED)).ep_handle ==
	      client.ep);
	close_side(&server);
	CHECK(data_of(EXPECT(client.connections, CONNECTION_EVENT_DISCONNECTED)).ep_handle ==
	      second);
}

static void a_graceful_disconnect_waits_for_sends(void)
{
	join();
	strcpy(client.buffer, "last words");
	OK(dat_ep_post_send(client.ep, 1, LOCAL(client, 0, 16), COOKIE(1),
			    DAT_COMPLETION_SUPPRESS_FLAG));
	OK(dat_ep_disconnect(client.ep, DAT_CLOSE_GRACEFUL_FLAG));
	CHECK(stays_empty(client.connections));
	CHECK(state_of(client.ep) == DAT_EP_STATE_DISCONNECT_PENDING);
	GIVES(dat_ep_post_send(client.ep, 0, NULL, COOKIE(2), 0), INVALID_STATE);
	OK(dat_ep_post_recv(server.ep, 1, LOCAL(server, 0, 16), COOKIE(3), 0));
	COMPLETES(server.receives, 3, SUCCESS);
	CHECK(!strcmp(server.buffer, "last words"));
	both_disconnect();
	CHECK(stays_empty(client.requests));
}

static void rejection_carries_private_data(void)
{
	open_both();
	ask(client.ep, NULL);
	OK(dat_cr_reject(next_request(), 5, "busy"));
	CHECK(!strcmp(
		data_of(EXPECT(client.connections, CONNECTION_EVENT_PEER_REJECTED)).private_data,
		"busy"));
	CHECK(state_of(client.ep) == DAT_EP_STATE_DISCONNECTED);
}

static void nobody_listens(void)
{
	DAT_UINT64 counters[DCNT_IA_ALL_COUNTERS];

	setenv("DAPL_CM_REFUSED_RETRY_MS", "10", 1);
	open_both();
	unsetenv("DAPL_CM_REFUSED_RETRY_MS");
	OK(dat_psp_free(server.psp));
	ask(client.ep, NULL);
	EXPECT(client.connections, CONNECTION_EVENT_NON_PEER_REJECTED);
	OK(dat_ib_query_counters(client.ia, DCNT_IA_ALL_COUNTERS, counters, false));
	CHECK(counters[DCNT_IA_CM_ERR_REFUSED] >= 1 && counters[DCNT_IA_CM_ERR_REFUSED] <= 4);
}

static void the_listener_comes_late(void)
{
	setenv("DAPL_CM_REFUSED_RETRY_MS", "60000", 1);
	open_both();
	unsetenv("DAPL_CM_REFUSED_RETRY_MS");
	OK(dat_psp_free(server.psp));
	ask(client.ep, NULL);
	CHECK(stays_empty(client.connections));
	OK(dat_psp_create(server.ia, server.qualifier, server.arrivals, 0, &server.psp));
	GIVES(dat_psp_create(server.ia, server.qualifier, server.arrivals, 0, &server.psp),
	      CONN_QUAL_IN_USE);
	OK(dat_cr_accept(next_request(), server.ep, 0, NULL));
	both_establish();
}

static void an_accept_after_the_requester_has_gone(void)
{
	DAT_CR_HANDLE request;

	open_both();
	ask(client.ep, NULL);
	request = next_request();
	OK(dat_ep_disconnect(client.ep, DAT_CLOSE_ABRUPT_FLAG));
	EXPECT(client.connections, CONNECTION_EVENT_DISCONNECTED);
	OK(dat_cr_accept(request, server.ep, 0, NULL));
	EXPECT(server.connections, CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR);
}

static void an_unanswered_request_times_out(void)
{
	open_both();
	OK(dat_ep_connect(client.ep, (DAT_IA_ADDRESS_PTR)&server.address, server.qualifier, MOMENT,
			  0, NULL, 0, 0));
	EXPECT(client.connections, CONNECTION_EVENT_TIMED_OUT);
}

static void a_request_outlives_its_service_point(void)
{
	DAT_CR_HANDLE request;

	open_both();
	ask(client.ep, NULL);
	request = next_request();
	OK(dat_psp_free(server.psp));
	OK(dat_cr_accept(request, server.ep, 0, NULL));
	both_establish();
}

static void a_reserved_service_point(void)
{
	DAT_RSP_HANDLE rsp;
	DAT_RSP_PARAM param;
	DAT_CR_HANDLE request;

	setenv("DAPL_CM_REFUSED_RETRY_MS", "10", 1);
	open_both();
	unsetenv("DAPL_CM_REFUSED_RETRY_MS");
	OK(dat_psp_free(server.psp));
	OK(dat_rsp_create(server.ia, server.qualifier, server.ep, server.arrivals, &rsp));
	OK(dat_rsp_query(rsp, DAT_RSP_FIELD_ALL, &param));
	CHECK(param.ep_handle == server.ep && state_of(server.ep) == DAT_EP_STATE_RESERVED);
	GIVES(dat_ep_free(server.ep), INVALID_STATE);
	ask(client.ep, NULL);
	request = next_request();
	CHECK(state_of(server.ep) == DAT_EP_STATE_PASSIVE_CONNECTION_PENDING);
	OK(dat_cr_accept(request, DAT_HANDLE_NULL, 0, NULL));
	both_establish();
	ask(new_ep(&client, NULL), NULL);
	EXPECT(client.connections, CONNECTION_EVENT_NON_PEER_REJECTED);
	OK(dat_rsp_free(rsp));
	exchange(client.ep, server.ep);
}

static void a_service_point_that_makes_endpoints(void)
{
	DAT_EP_PARAM parts;
	DAT_CR_PARAM param;
	DAT_CR_HANDLE request;

	open_both();
	OK(dat_psp_create_any(server.ia, &server.qualifier, server.arrivals, DAT_PSP_PROVIDER_FLAG,
			      &server.psp));
	ask(new_ep(&client, NULL), NULL);
	OK(dat_cr_query(request = next_request(), DAT_CR_FIELD_ALL, &param));
	OK(dat_cr_reject(request, 0, NULL));
	GIVES(dat_ep_free(param.local_ep_handle), INVALID_HANDLE);
	EXPECT(client.connections, CONNECTION_EVENT_PEER_REJECTED);

	ask(client.ep, NULL);
	OK(dat_cr_query(request = next_request(), DAT_CR_FIELD_ALL, &param));
	CHECK(state_of(param.local_ep_handle) == DAT_EP_STATE_UNCONFIGURED_TENTATIVE);
	GIVES(dat_cr_accept(request, DAT_HANDLE_NULL, 0, NULL), INVALID_STATE);
	OK(dat_ep_query(server.ep, DAT_EP_FIELD_ALL, &parts));
	OK(dat_ep_modify(param.local_ep_handle,
			 DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE |
				 DAT_EP_FIELD_REQUEST_EVD_HANDLE | DAT_EP_FIELD_CONNECT_EVD_HANDLE,
			 &parts));
	CHECK(state_of(param.local_ep_handle) == DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING);
	OK(dat_cr_accept(request, DAT_HANDLE_NULL, 0, NULL));
	both_establish();
	exchange(client.ep, param.local_ep_handle);
}

static void a_common_service_point(void)
{
	DAT_COMM comm = { AF_INET, SOCK_DGRAM, 0 };
	struct sockaddr_in address = { .sin_family = AF_INET };
	DAT_UINT64 counters[DCNT_IA_ALL_COUNTERS];
	DAT_CSP_HANDLE csp, second;
	DAT_CSP_PARAM param;

	open_both();
	GIVES(dat_csp_create(server.ia, &comm, (void *)&address, server.arrivals, &csp),
	      COMM_NOT_SUPPORTED);
	comm.type = SOCK_STREAM;
	OK(dat_csp_create(server.ia, &comm, (void *)&address, server.arrivals, &csp));
	OK(dat_csp_query(csp, DAT_CSP_FIELD_ALL, &param));
	memcpy(&address, param.address_ptr, sizeof(address));
	GIVES(dat_csp_create(server.ia, &comm, (void *)&address, server.arrivals, &second),
	      PORT_IN_USE);
	CHECK(inet_aton(getenv("OWN_ADDRESS"), &address.sin_addr));
	OK(dat_ep_common_connect(client.ep, (void *)&address, PATIENCE, 0, NULL));
	OK(dat_cr_accept(next_request(), server.ep, 0, NULL));
	both_establish();
	OK(dat_csp_free(csp));
	exchange(client.ep, server.ep);
	OK(dat_psp_free(server.psp));
	OK(dat_ib_query_counters(server.ia, DCNT_IA_ALL_COUNTERS, counters, false));
	CHECK(counters[DCNT_IA_PSP_CREATE] + counters[DCNT_IA_PSP_CREATE_ANY] ==
	      counters[DCNT_IA_PSP_FREE]);
}

static void a_request_is_handed_off(void)
{
	DAT_CR_ARRIVAL_EVENT_DATA arrival;
	DAT_EVD_HANDLE elsewhere;
	DAT_CONN_QUAL qualifier;
	DAT_CR_HANDLE request;
	DAT_CR_PARAM param;
	DAT_PSP_HANDLE psp;

	open_both();
	elsewhere = new_evd(&server, 1, DAT_EVD_CR_FLAG);
	OK(dat_psp_create_any(server.ia, &qualifier, elsewhere, 0, &psp));
	ask(client.ep, "pass me on");
	request = next_request();
	GIVES(dat_cr_handoff(request, 1), INVALID_PARAMETER);
	OK(dat_cr_handoff(request, qualifier));
	GIVES(dat_cr_query(request, DAT_CR_FIELD_ALL, &param), INVALID_HANDLE);
	arrival = EXPECT(elsewhere, CONNECTION_REQUEST_EVENT).event_data.cr_arrival_event_data;
	OK(dat_cr_query(arrival.cr_handle, DAT_CR_FIELD_ALL, &param));
	CHECK(arrival.conn_qual == qualifier && !strcmp(param.private_data, "pass me on"));
	OK(dat_cr_accept(arrival.cr_handle, server.ep, 0, NULL));
	both_establish();
	exchange(client.ep, server.ep);
}

static void a_duplicate_connection(void)
{
	DAT_EP_HANDLE active, passive;

	join();
	active = new_ep(&client, NULL);
	passive = new_ep(&server, NULL);
	GIVES(dat_ep_dup_connect(client.ep, active, PATIENCE, 0, NULL, 0), INVALID_STATE);
	OK(dat_ep_dup_connect(active, client.ep, PATIENCE, 0, NULL, DAT_QOS_LOW_LATENCY));
	OK(dat_cr_accept(next_request(), passive, 0, NULL));
	both_establish();
	exchange(active, passive);
}

static void bad_addresses(void)
{
	struct sockaddr local = { .sa_family = AF_UNIX };

	open_both();
	GIVES(dat_ep_connect(client.ep, &local, 1, PATIENCE, 0, NULL, 0, 0), INVALID_ADDRESS);
	GIVES(dat_ep_connect(client.ep, NULL, 1, PATIENCE, 0, NULL, 0, 0), INVALID_ADDRESS);
	GIVES(dat_ep_connect(client.ep, (void *)&server.address, 1, PATIENCE, 0, NULL, 0,
			     DAT_CONNECT_MULTIPATH_REQUIRED_FLAG),
	      MODEL_NOT_SUPPORTED);
	connect_eps(client.ep, server.ep);
}

const struct test_case connection_cases[] = {
	CASE(states_and_private_data),
	CASE(the_most_private_data),
	CASE(either_end_disconnects_and_both_start_again),
	CASE(both_ends_disconnect_at_once),
	CASE(freeing_and_closing_disconnect),
	CASE(a_graceful_disconnect_waits_for_sends),
	CASE(rejection_carries_private_data),
	CASE(nobody_listens),
	CASE(the_listener_comes_late),
	CASE(an_accept_after_the_requester_has_gone),
	CASE(an_unanswered_request_times_out),
	CASE(a_request_outlives_its_service_point),
	CASE(a_reserved_service_point),
	CASE(a_service_point_that_makes_endpoints),
	CASE(a_common_service_point),
	CASE(a_request_is_handed_off),
	CASE(a_duplicate_connection),
	CASE(bad_addresses),
	{ 0 },
};
