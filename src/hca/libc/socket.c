/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The calls on sockets. */
#include "hca/control.h"
#include "hca/libc.h"

#include <linux/netlink.h>
#include <sys/socket.h>

INTERPOSE(int, socket, int family, int type, int protocol)
{
	/* Given an answer here, rdma-core would list the machine's adapters and never read sysfs.
	 */
	if (family == AF_NETLINK && protocol == NETLINK_RDMA && hca_state_folder())
		return (int)libc_result(-EPROTONOSUPPORT);
	return libc(socket)(family, type, protocol);
}
