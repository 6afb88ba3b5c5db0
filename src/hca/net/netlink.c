/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The host's interfaces as rtnetlink shows them, for `ip addr` and its like. A request about them
 * goes to the kernel with a type that the kernel does not know, and which holds our question. The
 * kernel's refusal quotes that type, and is replaced by the answer as the program receives it. So
 * poll(), dup(), fork() and the order of replies all stay the kernel's business.
 */
#include "hca/net/netlink.h"

#include "base/span.h"
#include "fabric/shared/address.h"
#include "hca/libc.h"
#include "hca/net/interface.h"
#include "hca/net/net.h"

#include <linux/rtnetlink.h>
#include <net/if_arp.h>
#include <string.h>

enum {
	QUESTION_MARK = 0x5600,
	QUESTION_MARK_MASK = 0xfe00,
	ABOUT_ADDRESSES = 0x0100, /* and not links */
	SUBJECT_MASK = 0x00ff,
	/* Any other subject is N of ibN. */
	SUBJECT_ALL = 0xff,
	SUBJECT_NONE = 0xfe,
	SUBJECT_LOOPBACK = 0xfd,

	LOWER_UP = 1 << 16, /* of <linux/if.h>, which clashes with <net/if.h> */
	OPER_UNKNOWN = 0,
	OPER_UP = 6,
	LOOPBACK_MTU = 65536,
	ROOM_EACH = 160,
};
static_assert((int)FABRIC_INTERFACES_MAX < SUBJECT_LOOPBACK, "a subject fits in a byte");

_Atomic int netlink_questions;

/* A bit for each number, modulo 64, that socket() has ever given to an rtnetlink socket. */
static _Atomic uint64_t marks;

struct request {
	struct nlmsghdr header;
	union {
		struct ifinfomsg link;
		struct ifaddrmsg address;
	};
	char attributes[128];
};

struct refusal {
	struct nlmsghdr header;
	struct nlmsgerr error;
};

struct answer {
	struct nlmsghdr like; /* what its messages' headers have in common */
	size_t size, last;    /* `last` is where the message being written starts */
	char bytes[(FABRIC_INTERFACES_MAX + 2) * ROOM_EACH];
};

static void append(struct answer *answer, const void *data, size_t size)
{
	uint32_t length;

	memset(answer->bytes + answer->size, 0, NLMSG_ALIGN(size));
	memcpy(answer->bytes + answer->size, data, size);
	answer->size += NLMSG_ALIGN(size);
	length = (uint32_t)(answer->size - answer->last);
	memcpy(answer->bytes + answer->last, &length, sizeof(length));
}

static void begin(struct answer *answer, uint16_t type, const void *body, size_t size)
{
	answer->last = answer->size;
	answer->like.nlmsg_type = type;
	append(answer, &answer->like, sizeof(answer->like));
	append(answer, body, size);
}

static void put(struct answer *answer, uint16_t type, const void *value, size_t size)
{
	append(answer, &(struct rtattr){ (uint16_t)RTA_LENGTH(size), type }, sizeof(struct rtattr));
	append(answer, value, size);
}

static void put_link(struct answer *answer, const struct interface *interface)
{
	bool ib = interface->index != LOOPBACK_INDEX;
	const struct ifinfomsg link = {
		.ifi_type = ib ? ARPHRD_INFINIBAND : ARPHRD_LOOPBACK,
		.ifi_index = (int)interface->index,
		.ifi_flags = LOWER_UP | (ib ? IB_FLAGS : IFF_UP | IFF_RUNNING | IFF_LOOPBACK),
	};

	begin(answer, RTM_NEWLINK, &link, sizeof(link));
	put(answer, IFLA_IFNAME, interface->name, strlen(interface->name) + 1);
	put(answer, IFLA_MTU, &(uint32_t){ ib ? FABRIC_IB0_MTU : LOOPBACK_MTU }, sizeof(uint32_t));
	put(answer, IFLA_TXQLEN, &(uint32_t){ IB_QUEUE_LENGTH }, sizeof(uint32_t));
	put(answer, IFLA_OPERSTATE, &(uint8_t){ ib ? OPER_UP : OPER_UNKNOWN }, sizeof(uint8_t));
	put(answer, IFLA_ADDRESS, &interface->hardware, ib ? sizeof(interface->hardware) : 6);
}

static void put_address(struct answer *answer, const struct interface *interface)
{
	bool ib = interface->index != LOOPBACK_INDEX;
	const struct ifaddrmsg address = {
		.ifa_family = AF_INET,
		.ifa_prefixlen = (uint8_t)__builtin_popcount(interface->mask.sin_addr.s_addr),
		.ifa_flags = IFA_F_PERMANENT,
		.ifa_scope = ib ? RT_SCOPE_UNIVERSE : RT_SCOPE_HOST,
		.ifa_index = interface->index,
	};

	begin(answer, RTM_NEWADDR, &address, sizeof(address));
	put(answer, IFA_ADDRESS, &interface->address.sin_addr, sizeof(struct in_addr));
	put(answer, IFA_LOCAL, &interface->address.sin_addr, sizeof(struct in_addr));
	if (ib)
		put(answer, IFA_BROADCAST, &interface->broadcast.sin_addr, sizeof(struct in_addr));
	put(answer, IFA_LABEL, interface->name, strlen(interface->name) + 1);
}

static bool is_dump(const struct nlmsghdr *request)
{
	return request->nlmsg_flags & NLM_F_DUMP;
}

static void compose(struct answer *answer, const struct refusal *refusal)
{
	const struct interface loopback = { .name = "lo",
					    .index = LOOPBACK_INDEX,
					    .address.sin_addr = { htonl(INADDR_LOOPBACK) },
					    .mask.sin_addr = { htonl(IN_CLASSA_NET) } },
			       *ib;
	const struct nlmsghdr *question = &refusal->error.msg;
	unsigned subject = question->nlmsg_type & SUBJECT_MASK;
	void (*put_one)(struct answer *, const struct interface *) =
		question->nlmsg_type & ABOUT_ADDRESSES ? put_address : put_link;

	answer->size = 0;
	answer->like = refusal->header;
	answer->like.nlmsg_flags = is_dump(question) ? NLM_F_MULTI : 0;
	if (subject == SUBJECT_ALL || subject == SUBJECT_LOOPBACK)
		put_one(answer, &loopback);
	for (unsigned i = 0; (ib = interface_by_index(FABRIC_IB0_INDEX + i)); i++)
		if (subject == SUBJECT_ALL || subject == i)
			put_one(answer, ib);
	if (is_dump(question))
		begin(answer, NLMSG_DONE, &(int){ 0 }, sizeof(int));
	else if (question->nlmsg_flags & NLM_F_ACK)
		begin(answer, NLMSG_ERROR, &(struct nlmsgerr){ 0, *question },
		      sizeof(struct nlmsgerr));
}

void netlink_mark(int fd)
{
	marks |= UINT64_C(1) << fd % 64;
}

static bool may_be_marked(int fd)
{
	return atomic_load_explicit(&marks, memory_order_relaxed) >> (unsigned)fd % 64 & 1;
}

bool netlink_is_route_socket(int fd)
{
	int family = 0, protocol = -1, saved_errno = errno;

	getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){ sizeof(family) });
	if (family == AF_NETLINK)
		getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol,
			   &(socklen_t){ sizeof(protocol) });
	errno = saved_errno;
	return protocol == NETLINK_ROUTE;
}

static const struct interface *named_link(const struct request *request)
{
	int size = (int)MIN(request->header.nlmsg_len, sizeof(*request)) -
		   (int)offsetof(struct request, attributes);

	for (const struct rtattr *attribute = (const void *)request->attributes;
	     RTA_OK(attribute, size); attribute = RTA_NEXT(attribute, size))
		if (attribute->rta_type == IFLA_IFNAME)
			return interface_by_name(RTA_DATA(attribute), RTA_PAYLOAD(attribute));
	return interface_by_index((unsigned)request->link.ifi_index);
}

/* Our question for a request, or 0 if the kernel should answer it. */
static unsigned question_for(const struct request *request)
{
	const struct nlmsghdr *header = &request->header;
	const struct interface *ib;
	unsigned index;

	if (header->nlmsg_type == RTM_GETLINK) {
		if (is_dump(header))
			return QUESTION_MARK | SUBJECT_ALL;
		ib = named_link(request);
		return ib ? QUESTION_MARK | (ib->index - FABRIC_IB0_INDEX) : 0;
	}
	if (!is_dump(header))
		return 0;
	if (request->address.ifa_family != AF_UNSPEC && request->address.ifa_family != AF_INET)
		return QUESTION_MARK | ABOUT_ADDRESSES | SUBJECT_NONE;
	index = header->nlmsg_len < NLMSG_LENGTH(sizeof(request->address))
			? 0
			: request->address.ifa_index;
	if (interface_by_index(index))
		return QUESTION_MARK | ABOUT_ADDRESSES | (index - FABRIC_IB0_INDEX);
	return index > LOOPBACK_INDEX
		       ? 0
		       : QUESTION_MARK | ABOUT_ADDRESSES | (index ? SUBJECT_LOOPBACK : SUBJECT_ALL);
}

bool netlink_send(int fd, const struct msghdr *message, int flags, ssize_t *result)
{
	struct request request;
	struct nlmsghdr *header = &request.header;
	struct span parts;

	/* Other sockets' data is not ours to read: a bad pointer must give EFAULT. */
	if (likely(!may_be_marked(fd)) || !netlink_is_route_socket(fd))
		return false;
	memset(&request, 0, sizeof(request));
	parts = span_of(message->msg_iov, message->msg_iovlen);
	span_gather(&request, span_slice(parts, 0, MIN(parts.length, sizeof(request))));
	if (parts.length <= sizeof(*header) || header->nlmsg_len > parts.length ||
	    (header->nlmsg_type != RTM_GETLINK && header->nlmsg_type != RTM_GETADDR) ||
	    !net_own_host())
		return false;
	header->nlmsg_type = (uint16_t)question_for(&request);
	if (!header->nlmsg_type)
		return false;
	header->nlmsg_len = sizeof(*header);
	netlink_questions++;
	*result = libc(sendto)(fd, header, sizeof(*header), flags, message->msg_name,
			       message->msg_namelen);
	if (*result < 0)
		netlink_questions--;
	else
		*result = (ssize_t)parts.length;
	return true;
}

static bool quotes_a_question(const struct refusal *refusal, ssize_t size)
{
	return size == sizeof(*refusal) && refusal->header.nlmsg_type == NLMSG_ERROR &&
	       (refusal->error.msg.nlmsg_type & QUESTION_MARK_MASK) == QUESTION_MARK;
}

static ssize_t netlink_receive(int fd, struct msghdr *message, int flags)
{
	size_t count = message->msg_iovlen;
	struct span room;
	struct refusal refusal;
	struct answer answer;
	ssize_t size = libc(recv)(fd, &refusal, sizeof(refusal), (flags & MSG_DONTWAIT) | MSG_PEEK);

	if (size < 0)
		return size;
	if (!quotes_a_question(&refusal, size))
		return libc(recvmsg)(fd, message, flags);
	/* The kernel still fills in the sender and the control data. */
	message->msg_iovlen = 0;
	size = libc(recvmsg)(fd, message, flags);
	message->msg_iovlen = count;
	if (size < 0)
		return size;
	if (!(flags & MSG_PEEK))
		netlink_questions--;
	compose(&answer, &refusal);
	room = span_of(message->msg_iov, count);
	room.length = MIN(room.length, answer.size);
	span_scatter(room, answer.bytes);
	if (room.length == answer.size)
		message->msg_flags &= ~MSG_TRUNC;
	return (ssize_t)(flags & MSG_TRUNC ? answer.size : room.length);
}

INTERPOSE(ssize_t, recvmsg, int fd, struct msghdr *message, int flags)
{
	if (netlink_may_answer(fd) && message)
		return netlink_receive(fd, message, flags);
	return libc(recvmsg)(fd, message, flags);
}

INTERPOSE(ssize_t, recvfrom, int fd, void *data, size_t size, int flags, struct sockaddr *address,
	  socklen_t *address_size)
{
	struct msghdr message = { .msg_name = address_size ? address : NULL,
				  .msg_iov = &(struct iovec){ data, size },
				  .msg_iovlen = 1 };
	ssize_t result;

	if (!netlink_may_answer(fd))
		return libc(recvfrom)(fd, data, size, flags, address, address_size);
	if (address && address_size)
		message.msg_namelen = *address_size;
	result = netlink_receive(fd, &message, flags);
	if (result >= 0 && address && address_size)
		*address_size = message.msg_namelen;
	return result;
}

INTERPOSE(ssize_t, recv, int fd, void *data, size_t size, int flags)
{
	if (netlink_may_answer(fd))
		return interposed_recvfrom(fd, data, size, flags, NULL, NULL);
	return libc(recv)(fd, data, size, flags);
}

INTERPOSE(ssize_t, __recv_chk, int fd, void *data, size_t size, size_t room, int flags)
{
	if (size > room)
		fortify_fail();
	return interposed_recv(fd, data, size, flags);
}

INTERPOSE(ssize_t, __recvfrom_chk, int fd, void *data, size_t size, size_t room, int flags,
	  struct sockaddr *address, socklen_t *address_size)
{
	if (size > room)
		fortify_fail();
	return interposed_recvfrom(fd, data, size, flags, address, address_size);
}

INTERPOSE(ssize_t, send, int fd, const void *data, size_t size, int flags)
{
	const struct msghdr message = { .msg_iov = &(struct iovec){ (void *)data, size },
					.msg_iovlen = 1 };
	ssize_t result;

	return netlink_send(fd, &message, flags, &result) ? result
							  : libc(send)(fd, data, size, flags);
}
