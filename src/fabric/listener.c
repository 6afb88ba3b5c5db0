/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "fabric/listener.h"

#include "base/clock.h"
#include "base/log.h"
#include "fabric/message.h"
#include "fabric/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct listener {
	struct event *event;
	listener_accept_fn *accept;
	void *context;
	struct log_limit refusals;
	int fd;
	int spare_fd; /* given up to refuse a client once descriptors have run out */
};

static int admit(const struct listener *listener, int fd)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		return -errno;
	return peer.uid == geteuid() ? listener->accept(listener->context, fd, peer.pid) : -EACCES;
}

static void on_connect(evutil_socket_t listening_fd, short what UNUSED, void *context)
{
	struct listener *listener = context;
	int fd = accept4(listening_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	int rc = fd < 0 ? -errno : admit(listener, fd);

	if (!rc || rc == -EAGAIN)
		return;
	if (log_limit_allows(&listener->refusals, clock_now_ms()))
		log_warning("refused a client: %s", strerror(-rc));
	if (fd >= 0) {
		close(fd);
	} else if (rc == -EMFILE || rc == -ENFILE) {
		close(listener->spare_fd);
		close(accept4(listening_fd, NULL, NULL, SOCK_CLOEXEC));
		listener->spare_fd = fcntl(listening_fd, F_DUPFD_CLOEXEC, 0);
	}
}

int listener_open(struct event_base *events, const struct folder *folder, const char *name,
		  listener_accept_fn *accept, void *context, struct listener **opened,
		  struct error *error)
{
	int fd = folder_listen(folder, name, error);
	struct listener *listener;

	if (fd < 0)
		return fd;
	listener = malloc(sizeof(*listener));
	if (!listener)
		goto err_close;
	*listener = (struct listener){ .event = watch_start(events, fd, on_connect, listener),
				       .accept = accept,
				       .context = context,
				       .fd = fd };
	if (!listener->event)
		goto err_free;
	listener->spare_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	*opened = listener;
	return 0;

err_free:
	free(listener);
err_close:
	close(fd);
	return error_set(error, -ENOMEM, "out of memory");
}

void listener_close(struct listener *listener)
{
	if (!listener)
		return;
	event_free(listener->event);
	message_close_fds((int[]){ listener->fd, listener->spare_fd }, 2);
	free(listener);
}
