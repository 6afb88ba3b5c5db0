/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#include "hca/control.h"

#include "hca/file.h"
#include "hca/libc.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

/* How long a call holds signals off. Past that the daemon is stuck, and Ctrl-C must work. */
static const struct timeval signal_patience = { .tv_sec = 1 };

static struct {
	char folder[PATH_MAX];
	uint64_t adapter_guid;
	_Atomic bool known;
} environment;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct hca_private_fd connection = { -1 };
static struct hca_host host;
static ino_t state_inode;
static _Atomic bool identified; /* `host` has been filled, perhaps by an ancestor */
static _Atomic bool greeted;	/* by this process; stays set when the daemon goes */

/* What enter() suspended. Belongs to the holder of the lock. */
static sigset_t caller_signals;
static int caller_cancel_state;

/* Read once and early, since programs clear their environment. */
__attribute__((constructor)) static void read_environment(void)
{
	const char *folder, *guid;

	if (environment.known)
		return;
	folder = getenv(FABRIC_ENV_DIR);
	guid = getenv(FABRIC_ENV_HOST);
	if (!folder || !guid || strlen(folder) >= sizeof(environment.folder))
		return;
	memcpy(environment.folder, folder, strlen(folder) + 1);
	environment.adapter_guid = strtoull(guid, NULL, 16);
	environment.known = true;
}

const char *hca_state_folder(void)
{
	read_environment();
	return environment.known ? environment.folder : NULL;
}

/* A call stands in for a system call: no handler runs and no cancellation acts in its middle. */
static void enter(void)
{
	sigset_t blocked, old;
	int cancel_state;

	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);
	sigdelset(&blocked, SIGSYS);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_sigmask(SIG_BLOCK, &blocked, &old);
	pthread_mutex_lock(&lock);
	caller_signals = old;
	caller_cancel_state = cancel_state;
}

static void leave(void)
{
	sigset_t old = caller_signals;
	int cancel_state = caller_cancel_state;

	pthread_mutex_unlock(&lock);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	pthread_setcancelstate(cancel_state, NULL);
}

/* After a failed transfer: whether to try it again. */
static bool should_retry(void)
{
	if (errno != EAGAIN)
		return errno == EINTR;
	pthread_sigmask(SIG_SETMASK, &caller_signals, NULL);
	return true;
}

static int send_request(const struct hca_private_fd *socket, const struct hca_call *call,
			uint16_t flags)
{
	struct fabric_header header = { .service = call->service, .op = call->op, .flags = flags };
	struct iovec parts[] = { { &header, sizeof(header) },
				 { (void *)call->request, call->request_size } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };

	if (call->request_size > FABRIC_MESSAGE_MAX - sizeof(header))
		return -EMSGSIZE;
	while (libc(sendmsg)(socket->fd, &message, MSG_NOSIGNAL) < 0)
		if (!should_retry())
			return errno == EFAULT ? -EFAULT : -ENODEV;
	return 0;
}

static int receive_reply(const struct hca_private_fd *socket, struct hca_call *call)
{
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(call->fds))];
	} control;
	struct fabric_header header;
	struct iovec parts[] = { { &header, sizeof(header) }, { call->reply, call->reply_size } };
	struct msghdr message = { .msg_iov = parts,
				  .msg_iovlen = ARRAY_SIZE(parts),
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	ssize_t size;

	while ((size = libc(recvmsg)(socket->fd, &message, MSG_CMSG_CLOEXEC)) < 0)
		if (!should_retry())
			return errno == EFAULT ? -EFAULT : -ENODEV;
	if ((size_t)size < sizeof(header))
		return -ENODEV;
	call->reply_size = (size_t)size - sizeof(header);
	if (CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS) {
		call->fd_count = (unsigned)((control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int));
		memcpy(call->fds, CMSG_DATA(&control.header), call->fd_count * sizeof(int));
	}
	if (!(message.msg_flags & MSG_CTRUNC))
		return header.status;
	while (call->fd_count)
		libc(close)(call->fds[--call->fd_count]);
	return -EMFILE;
}

static int exchange(const struct hca_private_fd *socket, struct hca_call *call)
{
	int rc = send_request(socket, call, 0);

	return rc ? rc : receive_reply(socket, call);
}

/* A socket address is short, so a folder with a long name is reached through a descriptor. */
static int connect_in_folder(int fd, const char *name)
{
	const char *folder = environment.folder;
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const size_t room = sizeof(address.sun_path);
	int directory = -1, rc;

	if ((size_t)snprintf(address.sun_path, room, "%s/%s", folder, name) >= room) {
		directory = libc(open)(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
		snprintf(address.sun_path, room, "/proc/self/fd/%d/%s", directory, name);
	}
	do
		rc = libc(connect)(fd, (struct sockaddr *)&address, sizeof(address));
	while (rc && should_retry());
	if (directory >= 0)
		libc(close)(directory);
	return rc;
}

static int dial(void)
{
	int fd = libc(socket)(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -1;
	libc(setsockopt)(fd, SOL_SOCKET, SO_RCVTIMEO, &signal_patience, sizeof(signal_patience));
	libc(setsockopt)(fd, SOL_SOCKET, SO_SNDTIMEO, &signal_patience, sizeof(signal_patience));
	if (connect_in_folder(fd, FABRIC_SOCKET_NAME)) {
		libc(close)(fd);
		return -1;
	}
	return fd;
}

/* A forked child keeps its parent's mapping, unless another fabric has taken the folder. */
static bool map_state(int fd)
{
	struct stat status;
	void *state;

	if (libc(fstat)(fd, &status))
		return false;
	if (host.fabric && status.st_ino == state_inode)
		return true;
	state = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, fd, 0);
	if (state == MAP_FAILED)
		return false;
	host.fabric = state;
	state_inode = status.st_ino;
	return true;
}

static bool greet(int fd)
{
	struct fabric_hello hello = { .version = FABRIC_PROTOCOL_VERSION,
				      .adapter_guid = environment.adapter_guid };
	struct fabric_view view;
	struct hca_call call = { .service = FABRIC_CORE,
				 .op = FABRIC_HELLO,
				 .request = &hello,
				 .request_size = sizeof(hello),
				 .reply = &view,
				 .reply_size = sizeof(view) };
	bool welcome = !exchange(&(struct hca_private_fd){ fd }, &call) &&
		       call.reply_size == sizeof(view) && call.fd_count && map_state(call.fds[0]);

	while (call.fd_count)
		libc(close)(call.fds[--call.fd_count]);
	if (welcome) {
		host.view = view;
		identified = true;
	}
	return welcome;
}

static void forget_connection_in_child(void)
{
	hca_private_fd_close(&connection);
	greeted = false;
	leave();
}

static void register_fork_handlers(void)
{
	pthread_atfork(enter, leave, forget_connection_in_child);
}

static void prepare_for_fork(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_fork_handlers);
}

static void connect_once(void)
{
	int fd;

	if (!hca_state_folder())
		return;
	prepare_for_fork();
	enter();
	fd = greeted ? -1 : dial();
	if (fd >= 0 && greet(fd) && !libc_in_vfork_child())
		greeted = !hca_private_fd_adopt(&connection, fd);
	else if (fd >= 0)
		libc(close)(fd);
	leave();
}

const struct hca_host *hca_host(void)
{
	if (unlikely(!greeted))
		connect_once();
	return greeted ? &host : NULL;
}

const struct hca_host *hca_identity(void)
{
	if (unlikely(!identified)) {
		int saved_errno = errno;

		connect_once();
		errno = saved_errno;
	}
	return identified ? &host : NULL;
}

int hca_call(struct hca_call *call)
{
	int rc;

	call->fd_count = 0;
	if (!hca_host())
		return -ENODEV;
	enter();
	rc = exchange(&connection, call);
	leave();
	return rc;
}

void hca_post(enum fabric_service service, uint8_t op, const void *request, size_t size)
{
	struct hca_call call = {
		.service = service, .op = op, .request = request, .request_size = size
	};

	if (!hca_host())
		return;
	enter();
	send_request(&connection, &call, FABRIC_NO_REPLY);
	leave();
}

bool hca_is_cut_off(void)
{
	struct pollfd end = { connection.fd, POLLRDHUP, 0 };

	return syscall(SYS_ppoll, &end, 1, &(struct timespec){ 0 }, NULL, 0) > 0 &&
	       end.revents & (POLLHUP | POLLRDHUP);
}

int hca_ask_relay(const struct fabric_dial *request)
{
	int fd = libc(socket)(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	int32_t status;

	if (fd < 0)
		return -errno;
	if (connect_in_folder(fd, FABRIC_DIAL_SOCKET_NAME) ||
	    libc(sendto)(fd, request, sizeof(*request), MSG_NOSIGNAL, NULL, 0) < 0 ||
	    TEMP_FAILURE_RETRY(libc(read)(fd, &status, sizeof(status))) != sizeof(status))
		status = -EHOSTUNREACH;
	libc(close)(fd);
	return status;
}

void hca_explain(const char *format, ...)
{
	int saved_errno = errno;
	va_list arguments;
	char line[512];

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	hca_post(FABRIC_CORE, FABRIC_LOG, line, strlen(line));
	errno = saved_errno;
}

void hca_at_fork(void (*prepare)(void), void (*parent)(void), void (*child)(void))
{
	/* Handlers registered after ours prepare before them, and run after them in the child. */
	prepare_for_fork();
	pthread_atfork(prepare, parent, child);
}
