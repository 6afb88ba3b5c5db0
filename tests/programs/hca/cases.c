/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "cases.h"

#include <errno.h>
#include <net/if.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	RESOLVE_TIMEOUT_MS = 20000
};

void check_failed(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: %s is false (errno: %m)\n", file, line, condition);
	_exit(1);
}

struct sockaddr *own_address(uint16_t port)
{
	static __thread struct sockaddr_in address;
	struct ifreq request = { .ifr_name = "ib0" };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	CHECK(!ioctl(fd, SIOCGIFADDR, &request));
	close(fd);
	memcpy(&address, &request.ifr_addr, sizeof(address));
	address.sin_port = htons(port);
	return (struct sockaddr *)&address;
}

bool is_readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout_ms) == 1;
}

void reap(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child && !status);
}

struct rdma_cm_id *new_id(enum rdma_port_space space)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_id *id;

	CHECK(channel && !rdma_create_id(channel, &id, NULL, space));
	return id;
}

struct rdma_cm_id *listen_at(enum rdma_port_space space, uint16_t port, int backlog)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(port) };
	struct rdma_cm_id *id = new_id(space);

	CHECK(!rdma_bind_addr(id, (struct sockaddr *)&address));
	CHECK(!rdma_listen(id, backlog));
	return id;
}

const struct rdma_cm_event *expect(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	static __thread struct rdma_cm_event copy;
	static __thread char data[UINT8_MAX];
	struct rdma_cm_event *event;

	while (rdma_get_cm_event(channel, &event))
		CHECK(errno == EINTR);
	copy = *event;
	if (copy.param.conn.private_data_len)
		copy.param.conn.private_data = memcpy(data, copy.param.conn.private_data,
						      copy.param.conn.private_data_len);
	rdma_ack_cm_event(event);
	if (copy.event == RDMA_CM_EVENT_TIMEWAIT_EXIT && type != copy.event)
		return expect(channel, type);
	if (copy.event != type)
		fprintf(stderr, "wanted %s, got %s with status %d\n", rdma_event_str(type),
			rdma_event_str(copy.event), copy.status);
	CHECK(copy.event == type);
	return &copy;
}

struct rdma_cm_id *route_to(struct rdma_cm_id *id, struct sockaddr *address)
{
	CHECK(!rdma_resolve_addr(id, NULL, address, RESOLVE_TIMEOUT_MS));
	expect(id->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	CHECK(!rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
	expect(id->channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
	return id;
}

struct rdma_conn_param *parameters(const char *private_data)
{
	static __thread struct rdma_conn_param param;
	static _Atomic uint32_t next_qpn = 0x800000;

	param = (struct rdma_conn_param){
		.private_data = private_data,
		.private_data_len = private_data ? (uint8_t)(strlen(private_data) + 1) : 0,
		.qp_num = next_qpn++,
	};
	return &param;
}

struct rdma_cm_id *connect_to(struct rdma_cm_id *client, struct rdma_cm_id *listener)
{
	struct rdma_cm_id *server;

	if (!client->route.num_paths)
		route_to(client, own_address(ntohs(rdma_get_src_port(listener))));
	CHECK(!rdma_connect(client, parameters(NULL)));
	server = expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST)->id;
	CHECK(!rdma_accept(server, parameters(NULL)));
	expect(client->channel, RDMA_CM_EVENT_CONNECT_RESPONSE);
	CHECK(!rdma_establish(client));
	expect(server->channel, RDMA_CM_EVENT_ESTABLISHED);
	return server;
}

int main(int argc, char **argv)
{
	for (const struct test_case *test = cases; test->name; test++) {
		if (argc < 2) {
			puts(test->name);
		} else if (!strcmp(argv[1], test->name)) {
			test->run();
			puts("passed");
			return 0;
		}
	}
	return argc < 2 ? 0 : 2;
}
