/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* rdma_cm's rules, seen through librdmacm, between ids of one host. */
#include "cases.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/ib.h>
#include <string.h>

enum {
	PORT = 7000,
	REJECTED_NO_LISTENER = 8,
	REJECTED_STALE = 10,
	REJECTED_BY_CONSUMER = 28,
};

static struct rdma_cm_id *client_of(enum rdma_port_space space)
{
	return route_to(new_id(space), own_address(PORT));
}

static struct ibv_qp_attr attributes(struct rdma_cm_id *id, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask;

	CHECK(!rdma_init_qp_attr(id, &attr, &mask));
	return attr;
}

static void parameters_reach_the_peer(void)
{
	struct rdma_cm_id *listener = listen_at(RDMA_PS_TCP, PORT, 1), *server;
	struct rdma_cm_id *client = client_of(RDMA_PS_TCP);
	struct rdma_conn_param asked = *parameters("hello"), given = *parameters("welcome");
	const struct rdma_cm_event *event;

	asked.responder_resources = given.initiator_depth = 2;
	asked.initiator_depth = given.responder_resources = 1;
	asked.retry_count = 5;
	asked.rnr_retry_count = 4;
	given.rnr_retry_count = 3;
	CHECK(!rdma_connect(client, &asked));
	event = expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	server = event->id;
	CHECK(event->param.conn.private_data_len == 56);
	CHECK(!strcmp(event->param.conn.private_data, "hello"));
	CHECK(event->param.conn.initiator_depth == 2 && event->param.conn.responder_resources == 1);
	CHECK(!memcmp(rdma_get_peer_addr(server), rdma_get_local_addr(client),
		      sizeof(struct sockaddr_in)));
	CHECK(!memcmp(rdma_get_local_addr(server), own_address(PORT), sizeof(struct sockaddr_in)));
	CHECK(!rdma_accept(server, &given));
	event = expect(client->channel, RDMA_CM_EVENT_CONNECT_RESPONSE);
	CHECK(event->param.conn.private_data_len == 196);
	CHECK(!strcmp(event->param.conn.private_data, "welcome"));

	CHECK(attributes(client, IBV_QPS_RTR).dest_qp_num == given.qp_num);
	CHECK(attributes(server, IBV_QPS_RTR).dest_qp_num == asked.qp_num);
	CHECK(attributes(client, IBV_QPS_RTR).rq_psn == attributes(server, IBV_QPS_RTS).sq_psn);
	CHECK(attributes(server, IBV_QPS_RTR).rq_psn == attributes(client, IBV_QPS_RTS).sq_psn);
	CHECK(attributes(client, IBV_QPS_RTR).max_dest_rd_atomic == 2);
	CHECK(attributes(client, IBV_QPS_RTS).rnr_retry == 3);
	CHECK(attributes(server, IBV_QPS_RTS).rnr_retry == 4);
	CHECK(attributes(server, IBV_QPS_RTS).retry_cnt == 5);
}

static void private_data_has_a_limit(void)
{
	static const char data[UINT8_MAX];
	struct rdma_cm_id *listener = listen_at(RDMA_PS_TCP, PORT, 1), *server;
	struct rdma_cm_id *client = client_of(RDMA_PS_TCP);
	struct rdma_conn_param param = { .private_data = data,
					 .private_data_len = 57,
					 .qp_num = 9 };

	CHECK_FAILS(rdma_connect(client, &param), EINVAL);
	param.private_data_len = 56;
	CHECK(!rdma_connect(client, &param));
	server = expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST)->id;
	param.private_data_len = 197;
	CHECK_FAILS(rdma_accept(server, &param), EINVAL);
	CHECK_FAILS(rdma_reject(server, data, 149), EINVAL);
	CHECK(!rdma_reject(server, data, 148));
}

static void rejections_say_why(void)
{
	struct rdma_cm_id *client = client_of(RDMA_PS_TCP), *listener;
	const struct rdma_cm_event *event;

	CHECK(!rdma_connect(client, parameters(NULL)));
	CHECK(expect(client->channel, RDMA_CM_EVENT_REJECTED)->status == REJECTED_NO_LISTENER);

	listener = listen_at(RDMA_PS_TCP, PORT, 1);
	client = client_of(RDMA_PS_TCP);
	CHECK(!rdma_connect(client, parameters(NULL)));
	CHECK(!rdma_reject(expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST)->id, "busy",
			   5));
	event = expect(client->channel, RDMA_CM_EVENT_REJECTED);
	CHECK(event->status == REJECTED_BY_CONSUMER &&
	      !strcmp(event->param.conn.private_data, "busy"));
}

static void a_request_just_before_its_listener_is_kept(void)
{
	struct rdma_cm_id *listener = new_id(RDMA_PS_TCP),
			  *other = listen_at(RDMA_PS_TCP, PORT + 1, 1);
	struct rdma_cm_id *client = client_of(RDMA_PS_TCP), *impatient = client_of(RDMA_PS_TCP);

	CHECK(!rdma_bind_addr(listener, own_address(PORT)));
	CHECK(!rdma_connect(impatient, parameters("gone")) && !rdma_destroy_id(impatient));
	CHECK(!rdma_connect(client, parameters("early")));
	/* Once a later request has arrived, so have those. */
	connect_to(new_id(RDMA_PS_TCP), other);
	CHECK(!rdma_listen(listener, 2));
	CHECK(!strcmp(
		expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST)->param.conn.private_data,
		"early"));
	CHECK(!is_readable(listener->channel->fd, 0));
}

static void a_backlog_fills_and_goes_with_its_listener(void)
{
	struct rdma_cm_id *listener = listen_at(RDMA_PS_TCP, PORT, 1);
	struct rdma_cm_id *first = client_of(RDMA_PS_TCP), *second = client_of(RDMA_PS_TCP);
	struct rdma_event_channel *channel = listener->channel;

	CHECK(!rdma_connect(first, parameters(NULL)));
	CHECK(is_readable(channel->fd, -1));
	CHECK(!rdma_connect(second, parameters(NULL)));
	expect(second->channel, RDMA_CM_EVENT_REJECTED);
	CHECK(!rdma_destroy_id(listener));
	CHECK(!is_readable(channel->fd, 0));
	expect(first->channel, RDMA_CM_EVENT_REJECTED);
}

static void both_ends_see_a_disconnect_and_timewait(void)
{
	struct rdma_cm_id *client = new_id(RDMA_PS_TCP);
	struct rdma_cm_id *server = connect_to(client, listen_at(RDMA_PS_TCP, PORT, 1));

	CHECK(!rdma_disconnect(server));
	expect(client->channel, RDMA_CM_EVENT_DISCONNECTED);
	CHECK(!rdma_disconnect(client));
	CHECK(!expect(server->channel, RDMA_CM_EVENT_DISCONNECTED)->status);
	expect(server->channel, RDMA_CM_EVENT_TIMEWAIT_EXIT);
}

static void a_reused_queue_pair_ends_its_stale_connection(void)
{
	struct rdma_cm_id *listener = listen_at(RDMA_PS_TCP, PORT, 1);
	struct rdma_cm_id *first = new_id(RDMA_PS_TCP), *second = client_of(RDMA_PS_TCP);
	struct rdma_cm_id *server = connect_to(first, listener);
	struct rdma_conn_param again = { .qp_num = attributes(server, IBV_QPS_RTR).dest_qp_num };

	CHECK(!rdma_connect(second, &again));
	CHECK(expect(second->channel, RDMA_CM_EVENT_REJECTED)->status == REJECTED_STALE);
	expect(first->channel, RDMA_CM_EVENT_DISCONNECTED);
}

static void events_follow_a_migrated_id(void)
{
	struct rdma_cm_id *listener = listen_at(RDMA_PS_TCP, PORT, 1);
	struct rdma_event_channel *former = listener->channel, *next = rdma_create_event_channel();
	struct rdma_cm_event *event;

	CHECK(!rdma_connect(client_of(RDMA_PS_TCP), parameters(NULL)));
	CHECK(is_readable(former->fd, -1));
	CHECK(!rdma_migrate_id(listener, next));
	CHECK(!is_readable(former->fd, 0) && is_readable(next->fd, 0));
	CHECK(!rdma_accept(expect(next, RDMA_CM_EVENT_CONNECT_REQUEST)->id, parameters(NULL)));
	CHECK(!fcntl(next->fd, F_SETFL, O_NONBLOCK));
	CHECK_FAILS(rdma_get_cm_event(next, &event), EAGAIN);
}

static struct rdma_cm_id *with_option(int name)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);

	CHECK(!rdma_set_option(id, RDMA_OPTION_ID, name, &(int){ 1 }, sizeof(int)));
	return id;
}

static void ports_are_exclusive_unless_shared(void)
{
	struct sockaddr_in6 any6 = { .sin6_family = AF_INET6, .sin6_port = htons(PORT) };
	struct rdma_cm_id *first = with_option(RDMA_OPTION_ID_REUSEADDR);
	struct rdma_cm_id *second = with_option(RDMA_OPTION_ID_REUSEADDR);

	CHECK(!rdma_bind_addr(first, own_address(PORT)));
	CHECK_FAILS(rdma_bind_addr(new_id(RDMA_PS_TCP), own_address(PORT)), EADDRINUSE);
	CHECK(!rdma_bind_addr(new_id(RDMA_PS_UDP), own_address(PORT)));
	CHECK(!rdma_bind_addr(second, own_address(PORT)));
	CHECK_FAILS(rdma_listen(second, 1), EADDRINUSE);
	CHECK(!rdma_destroy_id(first));
	CHECK(!rdma_listen(second, 1));
	CHECK_FAILS(rdma_bind_addr(new_id(RDMA_PS_TCP), (struct sockaddr *)&any6), EADDRINUSE);
	CHECK(!rdma_bind_addr(with_option(RDMA_OPTION_ID_AFONLY), (struct sockaddr *)&any6));

	rdma_destroy_event_channel(listen_at(RDMA_PS_TCP, PORT + 1, 1)->channel);
	listen_at(RDMA_PS_TCP, PORT + 1, 1);
}

static void only_a_hosts_address_names_an_adapter(void)
{
	struct sockaddr_in loopback = { .sin_family = AF_INET,
					.sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_in nobody = { .sin_family = AF_INET,
				      .sin_addr = { inet_addr("127.255.0.1") } };
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);

	CHECK(!rdma_bind_addr(id, (struct sockaddr *)&loopback) && !id->verbs);
	id = new_id(RDMA_PS_TCP);
	CHECK_FAILS(rdma_bind_addr(id, (struct sockaddr *)&nobody), EADDRNOTAVAIL);
	CHECK(!rdma_bind_addr(id, own_address(0)) && rdma_get_src_port(id));
	CHECK(!strcmp(ibv_get_device_name(id->verbs->device), "weft0") && id->port_num == 1);
	CHECK(!rdma_resolve_addr(id, NULL, (struct sockaddr *)&nobody, 1000));
	CHECK(expect(id->channel, RDMA_CM_EVENT_ADDR_ERROR)->status == -EHOSTUNREACH);
}

static void an_ipv6_listener_hears_both_families(void)
{
	struct sockaddr_in6 address = { .sin6_family = AF_INET6, .sin6_port = htons(PORT) };
	struct rdma_cm_id *listener = new_id(RDMA_PS_TCP), *client;

	CHECK(!rdma_bind_addr(listener, (struct sockaddr *)&address) && !rdma_listen(listener, 1));
	CHECK(rdma_get_peer_addr(connect_to(new_id(RDMA_PS_TCP), listener))->sa_family == AF_INET);
	address.sin6_addr = in6addr_loopback;
	client = route_to(new_id(RDMA_PS_TCP), (struct sockaddr *)&address);
	CHECK(rdma_get_peer_addr(connect_to(client, listener))->sa_family == AF_INET6);
}

static void gids_serve_as_addresses(void)
{
	struct sockaddr_ib address = { .sib_family = AF_IB,
				       .sib_pkey = 0xffff,
				       .sib_sid = htobe64(RDMA_IB_PS_IB + PORT),
				       .sib_sid_mask = UINT64_MAX };
	struct rdma_cm_id *listener, *client;
	struct rdma_addrinfo info = { .ai_flags = RAI_PASSIVE,
				      .ai_family = AF_IB,
				      .ai_qp_type = IBV_QPT_RC,
				      .ai_port_space = RDMA_PS_IB,
				      .ai_src_len = sizeof(address),
				      .ai_src_addr = (struct sockaddr *)&address };
	const struct rdma_cm_event *event;

	CHECK(!ibv_query_gid(rdma_get_devices(NULL)[0], 1, 0, (union ibv_gid *)&address.sib_addr));
	CHECK(!rdma_create_ep(&listener, &info, NULL, NULL) && !rdma_listen(listener, 1));
	CHECK(!rdma_migrate_id(listener, rdma_create_event_channel()));
	client = route_to(new_id(RDMA_PS_IB), info.ai_src_addr);
	CHECK(!rdma_connect(client, parameters("by GID")));
	event = expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	CHECK(event->param.conn.private_data_len == 92 &&
	      !strcmp(event->param.conn.private_data, "by GID"));
	CHECK(rdma_get_peer_addr(event->id)->sa_family == AF_IB);
}

static void a_program_may_bring_its_own_path_and_timeout(void)
{
	const struct ibv_sa_path_rec *found = client_of(RDMA_PS_TCP)->route.path_rec;
	struct rdma_cm_id *client = new_id(RDMA_PS_TCP), *server;
	struct ibv_path_data path = {
		.flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL,
		.path = { .dgid = found->dgid,
			  .sgid = found->sgid,
			  .dlid = found->dlid,
			  .slid = found->slid,
			  .pkey = found->pkey,
			  .mtu = IBV_MTU_512 },
	};

	CHECK(!rdma_set_option(client, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &(uint8_t){ 9 },
			       1));
	CHECK(!rdma_resolve_addr(client, NULL, own_address(PORT), 1000));
	expect(client->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	CHECK(!rdma_set_option(client, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, &path, sizeof(path)));
	expect(client->channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
	server = connect_to(client, listen_at(RDMA_PS_TCP, PORT, 1));
	CHECK(attributes(server, IBV_QPS_RTR).path_mtu == IBV_MTU_512);
	CHECK(attributes(client, IBV_QPS_RTS).timeout == 9);
}

static void a_datagram_service_is_resolved(void)
{
	struct rdma_cm_id *client = client_of(RDMA_PS_UDP), *listener;
	struct rdma_conn_param given = *parameters("here");
	const struct rdma_cm_event *event;

	CHECK(!rdma_connect(client, parameters(NULL)));
	expect(client->channel, RDMA_CM_EVENT_UNREACHABLE);
	listener = listen_at(RDMA_PS_UDP, PORT, 1);
	client = client_of(RDMA_PS_UDP);
	CHECK(!rdma_connect(client, parameters("where?")));
	event = expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	CHECK(event->param.ud.private_data_len == 180 &&
	      !strcmp(event->param.ud.private_data, "where?"));
	CHECK(!rdma_accept(event->id, &given));
	event = expect(client->channel, RDMA_CM_EVENT_ESTABLISHED);
	CHECK(event->param.ud.qp_num == given.qp_num && event->param.ud.qkey == RDMA_UDP_QKEY);
	CHECK(!strcmp(event->param.ud.private_data, "here"));
}

const struct test_case cases[] = {
	CASE(parameters_reach_the_peer),
	CASE(private_data_has_a_limit),
	CASE(rejections_say_why),
	CASE(a_request_just_before_its_listener_is_kept),
	CASE(a_backlog_fills_and_goes_with_its_listener),
	CASE(both_ends_see_a_disconnect_and_timewait),
	CASE(a_reused_queue_pair_ends_its_stale_connection),
	CASE(events_follow_a_migrated_id),
	CASE(ports_are_exclusive_unless_shared),
	CASE(only_a_hosts_address_names_an_adapter),
	CASE(an_ipv6_listener_hears_both_families),
	CASE(gids_serve_as_addresses),
	CASE(a_program_may_bring_its_own_path_and_timeout),
	CASE(a_datagram_service_is_resolved),
	{ NULL, NULL },
};
