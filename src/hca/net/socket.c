/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Each host's own TCP and UDP ports. A wildcard bind becomes a bind to the host's address, and
 * what the host sends to another comes from that address. 127.0.0.1 stays the machine's, so that
 * a host's programs and those outside still reach each other there. What finds no server at
 * 127.0.0.1, or at the address of a host's ib1, is tried again at that host's ib0.
 */
#include "hca/libc.h"
#include "hca/net/net.h"
#include "hca/net/netlink.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

union ip_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static int real_bind(int fd, const struct sockaddr *address, socklen_t size)
{
	return libc(bind)(fd, address, size);
}

static int real_connect(int fd, const struct sockaddr *address, socklen_t size)
{
	return libc(connect)(fd, address, size);
}

static bool is_ip(const struct sockaddr *address, socklen_t size)
{
	if (!address || size < sizeof(struct sockaddr_in))
		return false;
	return address->sa_family == AF_INET ||
	       (address->sa_family == AF_INET6 && size >= sizeof(struct sockaddr_in6));
}

/* The helpers below take only addresses that pass is_ip(). */
static in_port_t port_of(const struct sockaddr *address)
{
	return ((const struct sockaddr_in *)address)->sin_port;
}

static bool is_one_of(const struct sockaddr *address, in_addr_t v4, const struct in6_addr *v6)
{
	struct in_addr ipv4;

	if (net_ipv4_of(address, sizeof(union ip_address), &ipv4))
		return ipv4.s_addr == htonl(v4);
	return IN6_ARE_ADDR_EQUAL(&((const struct sockaddr_in6 *)address)->sin6_addr, v6);
}

static bool is_wildcard(const struct sockaddr *address)
{
	return is_one_of(address, INADDR_ANY, &in6addr_any);
}

static bool is_localhost(const struct sockaddr *address)
{
	return is_one_of(address, INADDR_LOOPBACK, &in6addr_loopback) || is_wildcard(address);
}

static const struct fabric_host *host_of(const struct sockaddr *address)
{
	struct in_addr ipv4;

	return net_ipv4_of(address, sizeof(union ip_address), &ipv4) ? net_host_at(ipv4) : NULL;
}

static int socket_option(int fd, int level, int option)
{
	int value = 0;

	getsockopt(fd, level, option, &value, &(socklen_t){ sizeof(value) });
	return value;
}

/* A host's ib0, in a socket's family. Returns its size, or 0 if the socket cannot use it. */
static socklen_t host_address(int fd, const struct fabric_host *host, const struct sockaddr *like,
			      union ip_address *out)
{
	if (!host || (like->sa_family == AF_INET6 && socket_option(fd, IPPROTO_IPV6, IPV6_V6ONLY)))
		return 0;
	*out = (union ip_address){ .v6 = { like->sa_family, port_of(like) } };
	if (like->sa_family == AF_INET) {
		out->v4.sin_addr.s_addr = htonl(host->address);
		return sizeof(out->v4);
	}
	out->v6.sin6_addr.s6_addr16[5] = UINT16_MAX;
	out->v6.sin6_addr.s6_addr32[3] = htonl(host->address);
	return sizeof(out->v6);
}

/* Where a server is that bound the wildcard, if that differs from `address`, as host_address(). */
static socklen_t wildcard_server(int fd, const struct sockaddr *address, union ip_address *out)
{
	const struct fabric_host *host = is_localhost(address) ? net_own_host() : host_of(address);
	struct in_addr ipv4;

	if (!host ||
	    (net_ipv4_of(address, sizeof(*out), &ipv4) && ipv4.s_addr == htonl(host->address)))
		return 0;
	return host_address(fd, host, address, out);
}

/* Whether the kernel would choose the socket's source address; it would choose 127.0.0.1. */
static bool has_no_source(int fd, union ip_address *local)
{
	socklen_t size = sizeof(*local);

	*local = (union ip_address){ .v6 = { 0 } };
	return !getsockname(fd, &local->any, &size) && is_ip(&local->any, size) &&
	       is_wildcard(&local->any);
}

INTERPOSE(int, socket, int family, int type, int protocol)
{
	int fd;

	/* Given an answer here, rdma-core lists the machine's adapters and never reads sysfs. */
	if (family == AF_NETLINK && protocol == NETLINK_RDMA && hca_state_folder())
		return (int)libc_result(-EPROTONOSUPPORT);
	fd = libc(socket)(family, type, protocol);
	if (fd >= 0 && family == AF_NETLINK && protocol == NETLINK_ROUTE)
		netlink_mark(fd);
	return fd;
}

INTERPOSE(int, bind, int fd, const struct sockaddr *address, socklen_t size)
{
	const struct fabric_host *host;
	union ip_address own;
	socklen_t own_size;

	if (!is_ip(address, size))
		return real_bind(fd, address, size);
	host = host_of(address);
	if (host && host != net_own_host())
		return (int)libc_result(-EADDRNOTAVAIL);
	/* A port that the kernel picks cannot collide, and may be meant for the world. */
	if (!is_wildcard(address) || !port_of(address))
		return real_bind(fd, address, size);
	own_size = host_address(fd, net_own_host(), address, &own);
	return own_size ? real_bind(fd, &own.any, own_size) : real_bind(fd, address, size);
}

static bool file_holds(const char *path, const char *text)
{
	int fd = libc(open)(path, O_RDONLY | O_CLOEXEC);
	size_t length = strlen(text), kept = 0;
	bool found = false;
	char buffer[2048];
	ssize_t size;

	if (fd < 0)
		return false;
	while (!found && (size = libc(read)(fd, buffer + kept, sizeof(buffer) - kept)) > 0) {
		size_t filled = kept + (size_t)size;

		found = memmem(buffer, filled, text, length);
		kept = MIN(filled, length);
		memmove(buffer, buffer + filled - kept, kept);
	}
	libc(close)(fd);
	return found;
}

/*
 * As wildcard_server(), but only if a UDP socket is there. A trial bind would be a quicker test,
 * but could take the port from a server that is just starting.
 */
static socklen_t wildcard_udp_server(int fd, const struct sockaddr *address, union ip_address *out)
{
	socklen_t size = wildcard_server(fd, address, out);
	struct in_addr host;
	char v4[24], v6[48];

	if (!size || !net_ipv4_of(&out->any, size, &host))
		return 0;
	snprintf(v4, sizeof(v4), ": %08X:%04X ", host.s_addr, ntohs(port_of(address)));
	snprintf(v6, sizeof(v6), ": %016X%08X%s", 0, htonl(UINT16_MAX), v4 + strlen(": "));
	return file_holds("/proc/net/udp", v4) || file_holds("/proc/net/udp6", v6) ? size : 0;
}

static int connect_to_host(int fd, const struct sockaddr *address, socklen_t size)
{
	bool datagrams = socket_option(fd, SOL_SOCKET, SO_TYPE) == SOCK_DGRAM;
	union ip_address other;
	socklen_t other_size =
		(datagrams ? wildcard_udp_server : wildcard_server)(fd, address, &other);
	int rc;

	if (!other_size)
		return real_connect(fd, address, size);
	if (datagrams)
		return real_connect(fd, &other.any, other_size);
	rc = real_connect(fd, address, size);
	if (rc && errno == EINPROGRESS && (libc(fcntl)(fd, F_GETFL) & O_NONBLOCK)) {
		/* Loopback has answered by now, and a second call collects the answer. */
		rc = real_connect(fd, address, size);
		if (rc && errno == EALREADY)
			errno = EINPROGRESS;
	}
	return rc && errno == ECONNREFUSED ? real_connect(fd, &other.any, other_size) : rc;
}

static void choose_source(int fd)
{
	union ip_address local, own;
	socklen_t size;

	if (!has_no_source(fd, &local) || port_of(&local.any))
		return;
	size = host_address(fd, net_own_host(), &local.any, &own);
	/* Leaves the port to connect(), which can use one for many destinations. */
	libc(setsockopt)(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){ 1 }, sizeof(int));
	if (size)
		real_bind(fd, &own.any, size);
}

/* For a host on another machine, the port where the relay stands in, or a negative errno. Else 0.
 */
static int prepare_way(int fd, const struct sockaddr *address)
{
	const struct fabric_host *own = net_own_host(), *far = host_of(address);
	struct tcp_info info = { 0 };
	struct in_addr ipv4;

	if (!far || !fabric_must_dial(hca_identity()->fabric, own, far) ||
	    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) }) ||
	    info.tcpi_state != TCP_CLOSE || !net_ipv4_of(address, sizeof(union ip_address), &ipv4))
		return 0;
	return hca_ask_relay(&(struct fabric_dial){ .source = own->address,
						    .address = ntohl(ipv4.s_addr),
						    .port = ntohs(port_of(address)) });
}

INTERPOSE(int, connect, int fd, const struct sockaddr *address, socklen_t size)
{
	union ip_address relay;
	int relay_port;

	if (!is_ip(address, size) || !hca_state_folder())
		return real_connect(fd, address, size);
	relay_port = prepare_way(fd, address);
	if (relay_port < 0)
		return (int)libc_result(relay_port);
	if (host_of(address))
		choose_source(fd);
	else if (!is_localhost(address))
		return real_connect(fd, address, size);
	if (!relay_port)
		return connect_to_host(fd, address, size);
	size = MIN(size, sizeof(relay));
	memcpy(&relay, address, size);
	relay.v4.sin_port = htons((uint16_t)relay_port);
	return real_connect(fd, &relay.any, size);
}

static bool is_for_a_host(int fd, const struct sockaddr *address, socklen_t size)
{
	return is_ip(address, size) && hca_state_folder() &&
	       (is_localhost(address) || host_of(address)) &&
	       socket_option(fd, SOL_SOCKET, SO_TYPE) == SOCK_DGRAM;
}

static ssize_t send_to_host(int fd, struct msghdr message, int flags)
{
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(struct in_pktinfo))];
	} control = { .header = { CMSG_LEN(sizeof(struct in_pktinfo)), IPPROTO_IP, IP_PKTINFO } };
	union ip_address server, local;
	socklen_t size = wildcard_udp_server(fd, message.msg_name, &server);

	if (!is_localhost(message.msg_name) && !message.msg_controllen &&
	    has_no_source(fd, &local)) {
		struct in_pktinfo source = { .ipi_spec_dst = { htonl(net_own_host()->address) } };

		memcpy(CMSG_DATA(&control.header), &source, sizeof(source));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	if (size) {
		message.msg_name = &server;
		message.msg_namelen = size;
	}
	return libc(sendmsg)(fd, &message, flags);
}

INTERPOSE(ssize_t, sendmsg, int fd, const struct msghdr *message, int flags)
{
	ssize_t result;

	if (message && netlink_send(fd, message, flags, &result))
		return result;
	if (message && is_for_a_host(fd, message->msg_name, message->msg_namelen))
		return send_to_host(fd, *message, flags);
	return libc(sendmsg)(fd, message, flags);
}

INTERPOSE(ssize_t, sendto, int fd, const void *data, size_t size, int flags,
	  const struct sockaddr *address, socklen_t address_size)
{
	struct msghdr message = { .msg_name = (void *)address,
				  .msg_namelen = address_size,
				  .msg_iov = &(struct iovec){ (void *)data, size },
				  .msg_iovlen = 1 };
	ssize_t result;

	if (netlink_send(fd, &message, flags, &result))
		return result;
	if (is_for_a_host(fd, address, address_size))
		return send_to_host(fd, message, flags);
	return libc(sendto)(fd, data, size, flags, address, address_size);
}
