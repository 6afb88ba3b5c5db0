/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Answers rtnetlink's requests about links and addresses. Any thread may call. */
#pragma once

#include "base/util.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/socket.h>

/* How many answers this process has yet to receive. */
extern _Atomic int netlink_questions;

/* Tells of a new rtnetlink socket. Sends on other numbers cost no system call of ours. */
void netlink_mark(int fd);
bool netlink_is_route_socket(int fd);

/* As sendmsg(), into `*result`. False if the call is the kernel's after all. */
bool netlink_send(int fd, const struct msghdr *message, int flags, ssize_t *result);

/* Whether the next message may be an answer of ours, which only the replaced recv() calls give. */
static inline bool netlink_may_answer(int fd)
{
	return unlikely(atomic_load_explicit(&netlink_questions, memory_order_relaxed) > 0) &&
	       netlink_is_route_socket(fd);
}
